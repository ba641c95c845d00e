"""Checks of `mcmc` that take too long for the tests. Name the ones to run, or run all."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import logsumexp

import choicegym as cg
from choicegym.fitting.likelihood.problem import independent_problems
from choicegym.support.progress import progress

TWO_BLOCKS = cg.ReversalTask(conditions=["LVLN", "LVHN"])
PAPERS = {"correlated": False, "guessers": False}


def each(name, count):
    with progress(name, count) as advance:
        for number in range(count):
            yield number, np.random.default_rng([count, number])
            advance(1)


def verdicts():
    """Default fits of real data, and of simulated cohorts with true SDs of 0."""
    cases = [
        ("reiter2017", read("reiter2017"), "fu_rp_ip", None),
        ("radulescu2020", read("radulescu2020"), "hybrid", None),
        ("vrizzi2025", read("vrizzi2025"), "rw", "domain"),
    ]
    flat = dict.fromkeys(["learning_rate_pos", "inverse_temperature"], cg.Normal(sigma=0))
    for seed in range(5):
        for task, model, n in (
            (cg.ReversalTask(conditions=["HVHN"]), "fu_rp_ip", 152),
            ("risk", "hybrid", 51),
        ):
            trials = cg.simulate(task, model, n, population=flat, seed=seed).trials
            cases.append(("simulated, two SDs of 0", trials, model, None))
    for name, trials, model, by in cases:
        fit = cg.fit(trials, model, "mcmc", by=by)
        found, sampler = fit.diagnostics, fit.parts[0].estimate.sampler
        print(
            f"{name}, {fit.name}: {fit.problems or 'passes'}; draws {sampler['n_steps'].shape}, "
            f"steps {sampler['n_steps'].mean():.0f}, R-hat {found['r_hat'].max():.3f}, "
            f"ESS {found[['ess_bulk', 'ess_tail']].min().min():.0f}"
        )


def reference():
    """Distance from hBayesDM's posterior means, in combined Monte Carlo standard errors."""
    table = pd.read_csv(SHARED / "reference/hbayesdm_posterior.csv")
    for model, rows in table.groupby("model"):
        fit = cg.fit(read("reiter2017"), model, "mcmc", priors="hbayesdm")
        ours = fit.diagnostics.loc[rows["quantity"] + " " + rows["parameter"]].set_index(rows.index)
        distance = abs(ours["mean"] - rows["mean"]) / np.hypot(ours["mcse"], rows["mcse"])
        print(f"{model}: at most {distance.max():.1f}; {fit.problems or 'passes'}")


def calibration(count=600):
    """Simulation-based calibration (Talts et al. 2018), under priors that keep to human values."""
    model, n, ranks, everyone, failed = cg.get_model("fu_rp"), 16, [], [], 0
    # The default priors also draw nearly deterministic players, with whom NUTS diverges.
    centre, spread = np.array([-0.4, -0.4, 0.6]), np.array([0.7, 0.7, 0.35])
    chosen = {
        name: cg.Prior(mu=(mean, sd), sigma=sd, effect=sd)
        for name, mean, sd in zip(model.parameter_names, centre, spread, strict=True)
    }
    for number, rng in each("Calibration", count):
        mu, sigma = rng.normal(centre, spread), abs(rng.normal(0, spread))
        effect, slope_sigma = rng.normal(0, spread), abs(rng.normal(0, spread[0]))
        own, slope = rng.normal(mu, sigma, (n, 3)), rng.normal(effect[0], slope_sigma, n)
        rows = design(n)
        for place, parameter in enumerate(model.parameters):
            linked = (
                own[rows["number"], place] + (place == 0) * slope[rows["number"]] * rows["code"]
            )
            rows[parameter.name] = parameter.link.to_natural(linked)
        trials = cg.simulate(TWO_BLOCKS, model, parameters=rows, seed=number).trials
        fit = cg.fit(
            trials,
            model,
            "mcmc",
            formula={"learning_rate_pos": "~ noise"},
            priors=chosen,
            chains=2,
            seed=number,
            **PAPERS,
        )
        failed += not fit.converged
        tree = fit.to_datatree()["posterior"]
        draws = [tree[name].values for name in ("mu", "sigma", "effect", "slope_sigma")]
        draws = np.concatenate([*draws, tree["individual"].values[:, :, 0]], axis=-1)
        truth = [*mu, *sigma, effect[0], slope_sigma, own[0, 0], slope[0], *own[0, 1:]]
        ranks.append((draws < truth).mean(axis=(0, 1)))
        people = np.column_stack([own[:, 0], slope, own[:, 1:]])
        everyone.append((tree["individual"].values < people).mean(axis=(0, 1)))
    names = [f"{kind} {name}" for kind in ("mu", "sigma") for name in model.parameter_names]
    names += ["effect", "slope sigma", *(f"one person's {c}" for c in tree["component"].values)]
    counts = [np.histogram(column, 10, (0, 1))[0] for column in np.transpose(ranks)]
    p_values = pd.Series([stats.chisquare(c).pvalue for c in counts], names)
    print(f"{count} simulated cohorts, {failed} not converged. p for uniform ranks:")
    print(p_values.round(3).to_string())
    print(f"Least p, times {len(names)} quantities: {min(1, p_values.min() * len(names)):.2f}")
    print("Every participant's ranks, as shares of each tenth:")
    shares = [np.histogram(r, 10, (0, 1))[0] / r.size for r in np.moveaxis(everyone, -1, 0)]
    print(pd.DataFrame(shares, tree["component"].values).round(3).to_string())


def design(n):
    people = pd.DataFrame({"number": np.arange(n)}).assign(participant=lambda t: t["number"])
    return people.merge(pd.DataFrame({"noise": ["low", "high"], "code": [-0.5, 0.5]}), how="cross")


def trait_study(n, trait_effect, rng):
    """A learning rate whose condition effect varies between people around 0."""
    rows, anxiety = design(n), rng.normal(50, 10, n)
    own = rng.normal(-0.4 + trait_effect * (anxiety - 50), 0.6)
    linked = own[rows["number"]] + rng.normal(0, 0.5, n)[rows["number"]] * rows["code"]
    rows["learning_rate"] = cg.Link("logit").to_natural(linked)
    rows["inverse_temperature"] = np.exp(rng.normal(0.3, 0.4, n))[rows["number"]]
    trials = cg.simulate(TWO_BLOCKS, "rw", parameters=rows, seed=int(rng.integers(2**32))).trials
    return trials.assign(anxiety=anxiety[trials["participant"].astype(int)]), anxiety


def effects(trials, method, seed):
    options = {"chains": 2} if method == "mcmc" else {}
    fit = cg.fit(
        trials,
        "rw",
        method,
        formula={"learning_rate": "~ noise + anxiety"},
        seed=seed,
        **options,
        **PAPERS,
    )
    return fit.effects.set_index("term").assign(converged=fit.converged)


def coverage(count=200):
    """How often the 89% intervals cover 0 where there is no effect."""
    found = {"mcmc": [], "em": []}
    for number, rng in each("Null cohorts", count):
        trials, _ = trait_study(40, 0.0, rng)
        for method, tables in found.items():
            tables.append(effects(trials, method, number).loc[["noise[high-low]", "anxiety"]])
    low, high = np.array(stats.binom.interval(0.95, count, 0.89)) / count
    print(f"{count} simulated null cohorts of 40. Sampling error allows {low:.3f} to {high:.3f}.")
    for method, tables in found.items():
        table = pd.concat(tables).assign(covers=lambda t: (t["low"] < 0) & (t["high"] > 0))
        print(method, table.groupby("term")[["covers", "converged"]].mean().to_string(), sep="\n")


def attenuation(count=60, planted=0.03):
    """A planted trait effect, estimated inside the hierarchy and in two steps."""
    slopes = []
    for number, rng in each("Planted effects", count):
        trials, anxiety = trait_study(40, planted, rng)
        row = {m: effects(trials, m, number).loc["anxiety", "estimate"] for m in ("mcmc", "em")}
        shrunken = cg.fit(trials, "rw", "mcmc", chains=2, **PAPERS, seed=number).individuals[
            "learning_rate"
        ]
        row["two steps"] = stats.linregress(anxiety, cg.Link("logit").to_linked(shrunken)).slope
        slopes.append(row)
    print(f"Planted {planted} a point, in {count} simulated cohorts of 40:")
    print(pd.DataFrame(slopes).agg(["mean", "sem"]).round(4).to_string())


def loo():
    """Integrated LOO beside refitting without each participant, on reiter2017."""
    trials, rng = read("reiter2017"), np.random.default_rng(0)
    for model, priors in (("rw", None), ("fu_rp_ip", None), ("fu_rp_ip", "hbayesdm")):
        table = cg.fit(trials, model, "mcmc", **PAPERS, priors=priors).loo()
        for participant in table.index:
            mine = trials["participant"] == participant
            # An unusual participant's prediction rests on the tails, so it takes more draws.
            draws = 20_000 if table.loc[participant, "refitted"] else 1000
            refit = cg.fit(trials[~mine], model, "mcmc", **PAPERS, priors=priors, draws=draws)
            tree = refit.to_datatree()["posterior"]
            mu, sigma = (
                tree[name].values.reshape(-1, tree.sizes["parameter"]) for name in ("mu", "sigma")
            )
            alone = cg.fit(trials[mine], model, "map", priors=priors)
            (problem,) = independent_problems(alone.design, alone.choices)
            # Plain Monte Carlo from the refitted population shares nothing with the estimator.
            people = rng.normal(mu, sigma, (128 + 2**21 // len(mu), *mu.shape)).reshape(
                -1, problem.size
            )
            values = problem.around(problem.units, 0 * mu[:1], np.eye(problem.size), people)
            table.loc[participant, "exact"] = logsumexp(values) - np.log(values.size)
        gaps = abs(table["elpd"] - table["exact"])[table["pareto_k"] < 0.7]
        print(
            f"{model}, {priors or 'default'} priors: k under 0.7 for {len(gaps)} of {len(table)}; "
            f"gap mean {gaps.mean():.3f}, largest {gaps.max():.3f}"
        )


def priors():
    """What the default priors imply for a participant's parameters and behaviour."""
    rng = np.random.default_rng(0)
    for task, name in (("risk", "hybrid"), ("reversal", "fu_rp_ip")):
        people = pd.DataFrame(index=range(4000))
        for p in cg.get_model(name).parameters:
            mu, sigma = rng.normal(p.centre, p.spread, 4000), abs(rng.normal(0, p.spread, 4000))
            people[p.name] = p.link.to_natural(rng.normal(mu, sigma))
        behaviour = cg.measures(cg.simulate(task, name, parameters=people, seed=0).trials)
        shown = behaviour.filter(["accuracy", "risky_choice", "win_stay", "lose_shift"])
        for table in (people, shown):
            print(table.quantile([0.055, 0.5, 0.945]).T.round(2).to_string())


def read(name):
    return cg.read_trials(SHARED / "data" / name / "trials.csv")


CHECKS = {
    f.__name__: f for f in (reference, verdicts, calibration, coverage, attenuation, loo, priors)
}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("checks", nargs="*", default=list(CHECKS), help=", ".join(CHECKS))
parser.add_argument("--shared", type=Path, default=Path(__file__).resolve().parents[2] / "shared")
arguments = parser.parse_args()
SHARED = arguments.shared
for check in arguments.checks:
    print(f"\n{check}: {CHECKS[check].__doc__}")
    CHECKS[check]()
