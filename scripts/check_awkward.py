"""How often an effect is significant at 0.05, in simulated samples that break the papers' model.

Each cohort has 80 people, in two groups or with a trait. The table is printed again as it grows.
Exits with 1 if a null effect is significant more often than is consistent with 8%.
"""

import argparse
import sys

import numpy as np
import pandas as pd
from scipy import stats

import choicegym as cg

PEOPLE, MOST_FALSE = 80, 0.08
BETA = "inverse_temperature"
NULLS = ("plain", "guessers", "unequal groups", "skewed trait", "correlated")
KINDS = (*NULLS, "true rate effect", "true low-beta effect")
# The task, the split, and each parameter's mean and SD on its link scale.
STUDIES = {
    "rw": (
        cg.ReversalTask(conditions=["HVLN"]),
        None,
        {"learning_rate": (-0.4, 1.0), BETA: (0.9, 0.5)},
    ),
    "fu_rp_ip": (
        cg.ReversalTask(conditions=["LVLN"]),
        None,
        {
            "learning_rate_pos": (0.1, 0.8),
            "learning_rate_neg": (-0.7, 0.7),
            "indecision_point": (0.0, 0.2),
            BETA: (0.4, 0.6),
        },
    ),
    "hybrid": (
        cg.RiskTask(),
        "domain",
        {
            "learning_rate_pos": (-0.9, 0.6),
            "learning_rate_neg": (-0.6, 0.7),
            "utility_weight": (-0.15, 0.45),
            BETA: (1.15, 0.35),
        },
    ),
}


def cohort(model, kind, seed):
    """The trials, with the group or trait as `x`; and the parameter that `x` truly changes."""
    task, _, population = STUDIES[model]
    rng, who = np.random.default_rng([seed, KINDS.index(kind)]), np.arange(PEOPLE)
    second = who >= (60 if kind == "unequal groups" else 40)
    x, scores = np.where(second, "b", "a"), rng.standard_normal((len(population), PEOPLE))
    shifts, changed = dict.fromkeys(population, 0.0), None
    match kind:
        case "unequal groups":
            scores *= np.where(second, 1.4, 0.7)
        case "skewed trait":
            x = rng.lognormal(size=PEOPLE)
            scores *= 0.6 + np.minimum(x, 5) / 3.75
        case "correlated":
            scores[-1] = 0.8 * scores[-1] - 0.6 * scores[0]
            shifts[changed := BETA] = -0.7 * second
        case "true rate effect":
            shifts[changed := next(iter(population))] = 0.65 * second
        case "true low-beta effect":
            shifts[changed := BETA] = -0.9 - 0.45 * second
    links = {parameter.name: parameter.link for parameter in cg.get_model(model).parameters}
    values = {
        name: links[name].to_natural(mu + shifts[name] + sigma * own)
        for (name, (mu, sigma)), own in zip(population.items(), scores, strict=True)
    }
    if kind == "guessers":
        values[BETA][second & (who % 5 == 0)] = 1e-9
    trials = cg.simulate(task, model, PEOPLE, parameters=values, seed=seed).trials
    return trials.assign(x=x[pd.factorize(trials["participant"])[0]]), changed


def summary(rows):
    table = pd.DataFrame(rows, columns=["kind", "parameter", "null", "significant", "converged"])
    return table.groupby(["kind", "parameter", "null"], sort=False).agg(
        tests=("significant", "size"),
        significant=("significant", "mean"),
        converged=("converged", "mean"),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=STUDIES)
    parser.add_argument("--method", default="em")
    parser.add_argument("--cohorts", type=int, default=400)
    parser.add_argument("--first", type=int, default=0, help="Carry on from this cohort.")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--papers", action="store_true", help="Fit the papers' model instead.")
    asked, rows = parser.parse_args(), []
    options = {"correlated": False, "guessers": False} if asked.papers else {}
    options |= {"by": STUDIES[asked.model][1], "formula": "~ x"}
    for seed in range(asked.first, asked.cohorts):
        for kind in asked.kinds:
            trials, changed = cohort(asked.model, kind, seed)
            fit = cg.fit(trials, asked.model, asked.method, **options, reset="block", seed=seed)
            rows += [
                (kind, e.parameter, e.parameter != changed, e.p_direction > 0.975, fit.converged)
                for e in fit.effects.query("term != 'intercept'").itertuples()
            ]
        if seed % 10 == 9 or seed + 1 == asked.cohorts:
            print(
                f"\nSimulated cohorts {asked.first} to {seed}",
                summary(rows).round(3).to_string(),
                sep="\n",
                flush=True,
            )
    nulls = summary(rows).query("null")
    found = (nulls["significant"] * nulls["tests"]).round()
    return bool((stats.binom.sf(found - 1, nulls["tests"], MOST_FALSE) < 0.01).any())


if __name__ == "__main__":
    sys.exit(main())
