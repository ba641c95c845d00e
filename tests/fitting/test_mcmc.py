import ctypes
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp

import choicegym as cg
from choicegym.fitting.design.priors import resolve
from choicegym.fitting.likelihood.problem import independent_problems
from choicegym.fitting.mcmc import sampling as mcmc
from choicegym.fitting.mcmc.chains import Run
from choicegym.fitting.mcmc.convergence import shortfalls, split_r_hat
from choicegym.fitting.mcmc.density import density_callback
from choicegym.fitting.mcmc.density_arrays import table_of


@pytest.fixture(scope="module")
def trials():
    return cg.simulate(cg.ReversalTask(conditions=["LVLN", "LVHN"]), "rw", n=19, seed=0).trials


@pytest.fixture(scope="module")
def fit(trials):
    return cg.fit(trials, "rw", "mcmc")


@pytest.mark.parametrize("model", ["rw", "rp", "ewa", "fu", "fu_rp", "fu_rp_ip"])
def test_matches_hbayesdm(shared, reiter, model):
    reference = pd.read_csv(shared / "reference/hbayesdm_posterior.csv").query("model == @model")
    fit = cg.fit(reiter, model, "mcmc", priors="hbayesdm")
    ours = fit.diagnostics.loc[reference["quantity"] + " " + reference["parameter"]]
    errors = np.hypot(ours["mcse"].to_numpy(), reference["mcse"].to_numpy())
    assert fit.converged
    assert (abs(ours["mean"].to_numpy() - reference["mean"].to_numpy()) < 4 * errors).all()
    np.testing.assert_allclose(ours["sd"], reference["sd"], rtol=0.1)


def check_gradient(trials, model, priors=None, **options):
    start = cg.fit(trials, model, "laplace-em", priors=priors, **options)
    (problem,) = independent_problems(start.design, start.choices)
    chains = mcmc.Chains(
        problem, resolve(start.model, priors, None)[1], 1, np.random.default_rng(0)
    )
    x = chains.positions[0]
    run = Run(chains.shared, x, 10, 10, 0.8, 0)
    table, pointer = table_of(run.arrays), ctypes.POINTER(ctypes.c_double)

    def density(x):
        gradient, value = np.empty(len(x)), np.empty(1)
        arrays = (array.ctypes.data_as(pointer) for array in (x, gradient, value))
        assert density_callback.ctypes(len(x), *arrays, table.ctypes.data) == 0
        return value[0], gradient

    differences = [(density(x + s)[0] - density(x - s)[0]) / 2e-6 for s in 1e-6 * np.eye(len(x))]
    np.testing.assert_allclose(density(x)[1], differences, atol=2e-4, rtol=1e-5)
    return chains


@pytest.mark.filterwarnings("ignore::choicegym.ConvergenceWarning")
@pytest.mark.parametrize(
    ("task", "model", "options"),
    [
        ("reversal", "fu_rp_ip", {"priors": "hbayesdm"}),
        ("reversal", "vkf", {}),
        ("reversal", "kalman+ddm", {}),
        ("reversal", "ewa", {"formula": "~ noise * age", "correlated": "all"}),
        ("reversal", "rw", {"formula": "~ noise * age", "random": "~ 1", "guessers": True}),
        (
            "reversal",
            "rw",
            {"formula": "~ noise + volatility", "random": "~ noise", "correlated": True},
        ),
        (
            "risk",
            "hybrid+trace+initial_value",
            {"by": {"utility_weight": "domain"}, "fixed": {"trace_rate": 0.3}},
        ),
    ],
)
def test_the_gradient_matches_differences_on_ragged_data(task, model, options):
    trials = cg.simulate(task, model, n=18, seed=0).trials.sample(frac=0.6, random_state=0)
    trials = trials[(trials["participant"] != "sim002") | (trials["block_index"] == 1)]
    trials["trial"] = trials.groupby(["participant", "block"])["trial"].rank().astype(int)
    trials["age"] = trials["participant"].str[3:].astype(int)
    if options.get("guessers"):
        # So that some are in doubt.
        trials = trials[trials["trial"] <= 30]
    trials.loc[trials["trial"] % 11 == 0, "choice"] = None
    trials.loc[trials["trial"] % 13 == 0, "outcome"] = np.nan
    trials.loc[(trials["trial"] % 7 == 0) & (trials["choice"] == trials["left"]), "right"] = None
    check_gradient(trials, model, **options)


@pytest.mark.filterwarnings("ignore::choicegym.ConvergenceWarning")
@pytest.mark.parametrize(
    ("model", "missing"), [("hgf+ddm(bias)", 0), ("pearce_hall+ddm(bias)", 0.2)]
)
def test_the_gradient_matches_differences_with_a_start_point(model, missing):
    trials = cg.simulate(cg.ReversalTask(conditions=["LVLN"]), model, n=6, seed=0).trials
    untimed = np.random.default_rng(0).random(len(trials)) < missing
    check_gradient(trials.assign(rt=trials["rt"].mask(untimed)), model)


@pytest.mark.parametrize("guessers", [False, True])
def test_the_gradient_matches_differences_with_two_modes(reversals, guessers):
    assert check_gradient(reversals, "rw", guessers=guessers).shared.twin_picks.shape[1] > 0


def test_with_uninformative_data_the_draws_are_the_prior(trials):
    # With nothing ever paid, every choice has probability one half whatever the parameters.
    priors = {"learning_rate": cg.Prior(mu=(1.0, 0.5), sigma=0.3, effect=0.2)}
    fit = cg.fit(
        trials.assign(outcome=0.0), "rw", "mcmc", formula="~ noise", correlated="all", priors=priors
    )
    posterior = fit.to_datatree()["posterior"]
    for draws, prior in [
        (posterior["mu"].sel(parameter="learning_rate"), stats.norm(1, 0.5)),
        (posterior["sigma"].sel(parameter="learning_rate"), stats.halfnorm(0, 0.3)),
        (posterior["sigma"].sel(parameter="inverse_temperature"), stats.halfnorm(0, 0.8)),
        (posterior["effect"][..., 0], stats.norm(0, 0.2)),
        # The margins of LKJ(2) in four dimensions.
        (posterior["correlation"][..., 0], stats.beta(3, 3, -1, 2)),
        (posterior["correlation"][..., -1], stats.beta(3, 3, -1, 2)),
    ]:
        assert stats.kstest(draws.values.ravel(), prior.cdf).statistic < 0.04


def test_default_fits_of_a_cohort_with_an_sd_of_zero_pass():
    population = dict.fromkeys(["learning_rate_pos", "indecision_point"], cg.Normal(sigma=0))
    task = cg.ReversalTask(conditions=["HVLN"])
    fit = cg.fit(
        cg.simulate(task, "fu_rp_ip", 40, population=population, seed=0).trials, "fu_rp_ip", "mcmc"
    )
    assert fit.converged
    assert fit.population.loc["indecision_point", "sigma"] < 0.06


def test_a_short_fit_samples_further_unless_told_not_to(trials):
    extended = cg.fit(trials, "rw", "mcmc", chains=2, draws=100)
    assert extended.converged
    assert extended.to_datatree()["posterior"].sizes["draw"] > 100
    with pytest.warns(cg.ConvergenceWarning, match="ESS is"):
        assert not cg.fit(trials, "rw", "mcmc", chains=2, draws=100, extend=False).converged


def test_divergences_bring_smaller_steps_and_then_failure(trials, monkeypatch):
    monkeypatch.setattr(mcmc, "TARGET_ACCEPTS", (0.02, 0.9))
    assert cg.fit(trials, "rw", "mcmc").converged
    monkeypatch.setattr(mcmc, "TARGET_ACCEPTS", (0.02,))
    with pytest.warns(cg.ConvergenceWarning, match="diverged"):
        cg.fit(trials, "rw", "mcmc")


def test_chains_stop_at_a_divergence_and_start_again_alike_on_any_threads(trials, monkeypatch):
    monkeypatch.setattr(mcmc, "TARGET_ACCEPTS", (0.02, 0.9))
    made, run_all = [], mcmc.run_all

    def counted(runs, *more):
        run_all(runs, *more)
        made.append([run.done for run in runs])

    monkeypatch.setattr(mcmc, "run_all", counted)
    alone, shared = (cg.fit(trials, "rw", "mcmc", draws=300, workers=n) for n in (1, 2))
    assert made[0][1:] == [0, 0, 0]
    assert alone.converged
    pd.testing.assert_frame_equal(alone.population, shared.population)


def test_each_part_of_the_verdict_can_fail():
    good = pd.DataFrame({"r_hat": [1.0], "ess_bulk": [401.0], "ess_tail": [401.0]}, index=["mu"])
    assert not shortfalls(good, np.array([1.04]), 0)
    for change in ({"r_hat": 1.01}, {"ess_bulk": 400.0}, {"ess_tail": np.nan}):
        assert len(shortfalls(good.assign(**change), np.array([1.0]), 0)) == 1
    chains = np.random.default_rng(0).standard_normal((2, 1000, 2))
    chains[0, :, 1] += 1
    assert shortfalls(good, split_r_hat(chains), 0) == [
        "R-hat is not under 1.05 for 1 participants."
    ]


def test_arviz_reads_the_datatree(fit):
    with warnings.catch_warnings(action="ignore"):
        import arviz

    tree = fit.to_datatree()
    assert tree["posterior"]["sigma"].dims == ("chain", "draw", "parameter")
    data = arviz.from_datatree(tree) if hasattr(arviz, "from_datatree") else tree
    ess = arviz.ess(data, var_names=["mu"])["mu"]
    np.testing.assert_allclose(ess, fit.diagnostics["ess_bulk"].iloc[:2], rtol=0.01)


def test_integrated_loo_matches_refitting_without_the_participant(trials, fit):
    loo, rng = fit.loo(), np.random.default_rng(0)
    for participant in loo.index[:2]:
        mine = trials["participant"] == participant
        posterior = cg.fit(trials[~mine], "rw", "mcmc").to_datatree()["posterior"]
        mu, sigma = (
            np.tile(posterior[name].values.reshape(-1, 2), (25, 1)) for name in ("mu", "sigma")
        )
        alone = cg.fit(trials[mine], "rw", "map")
        (problem,) = independent_problems(alone.design, alone.choices)
        values = problem.around(problem.units, np.zeros((1, 2)), np.eye(2), rng.normal(mu, sigma))
        assert loo.loc[participant, "pareto_k"] < 0.7
        assert loo.loc[participant, "elpd"] == pytest.approx(
            logsumexp(values) - np.log(values.size), abs=0.1
        )
    assert cg.compare([fit])["looic"].item() == pytest.approx(-2 * loo["elpd"].sum())


def test_hbayesdms_looic_is_near_its_own(reiter):
    # Its own value is rough, as nearly every Pareto k is high.
    table = cg.compare([cg.fit(reiter, "fu_rp_ip", "mcmc", priors="hbayesdm")], loo="hbayesdm")
    assert table["looic"].item() == pytest.approx(1954, abs=15)
    assert table["high_pareto_k"].item() >= 18
