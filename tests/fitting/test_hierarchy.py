"""The default hierarchy, on simulated people who break the papers' assumptions."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import expit, logit, logsumexp

import choicegym as cg

TASK = cg.ReversalTask(conditions=["LVLN"])
PAPERS = {"correlated": False, "guessers": False}
METHODS = ["em", "mcmc"]
# Short chains are precise enough for these checks, but not for the verdict.
SHORT = {"chains": 1, "draws": 500, "warmup": 200, "extend": False}
pytestmark = pytest.mark.filterwarnings("ignore::choicegym.ConvergenceWarning")


def quick_fit(trials, method, **options):
    return cg.fit(trials, "rw", method, **options, **SHORT if method == "mcmc" else {})


def people(n, seed, *, r=0.0, spread=1.0, guess=False):
    z = np.random.default_rng(seed).multivariate_normal([0, 0], [[1, r], [r, 1]], n).T * spread
    beta = np.where(guess, 1e-9, np.exp(1.0 + 0.4 * z[1]))
    return {"learning_rate": expit(-0.4 + 0.8 * z[0]), "inverse_temperature": beta}


def play(parameters, seed, **columns):
    n = len(parameters["learning_rate"])
    trials = cg.simulate(TASK, "rw", n, parameters=parameters, seed=seed).trials
    owner = pd.factorize(trials["participant"])[0]
    return trials.assign(**{name: np.asarray(at)[owner] for name, at in columns.items()})


class Quadrature:
    """The default model of `rw`, written out on a grid."""

    def __init__(self, trials):
        self.points = np.stack(np.meshgrid(np.arange(-7, 7, 0.1), np.arange(-3, 4, 0.05)), axis=-1)
        rate, beta = expit(self.points[..., 0]), np.exp(self.points[..., 1])
        surfaces = []
        for _, own in trials.groupby("participant"):
            values, total = np.zeros((2, *rate.shape)), 0.0
            for c, outcome in zip(pd.factorize(own["choice"])[0], own["outcome"], strict=True):
                total = total - np.logaddexp(0, -beta * (values[c] - values[1 - c]))
                values[c] += rate * (outcome - values[c])
            surfaces.append(total)
        self.surfaces, self.chance = np.array(surfaces), -np.log(2) * len(own)

    def terms(self, mu, factor, log_odds):
        """[(trying, guessing), participant]: the joint log probability."""
        prior = stats.multivariate_normal.logpdf(self.points, mu, factor @ factor.T)
        trying = logsumexp(self.surfaces + prior, axis=(1, 2)) + np.log(0.1 * 0.05)
        guessing = np.full(len(trying), self.chance + log_odds)
        return np.array([trying, guessing]) - np.logaddexp(0, log_odds)


@pytest.fixture(scope="module")
def mixed():
    return play(people(24, 0, r=-0.6, guess=np.arange(24) < 4), 0)


@pytest.fixture(scope="module")
def exact(mixed):
    return Quadrature(mixed)


def test_em_finds_the_maximum_that_quadrature_finds(mixed, exact):
    fit = cg.fit(mixed, "rw")
    found = fit.parts[0].estimate.population
    terms = exact.terms(found.coefficients, found.factor, found.guessing[0])
    evidence = logsumexp(terms, axis=0)
    np.testing.assert_allclose(fit.participants["log_evidence"], evidence, atol=0.02)
    np.testing.assert_allclose(
        fit.participants["p_guessing"], np.exp(terms[1] - evidence), atol=0.01
    )

    def loss(x):
        factor = np.array([[x[2], 0], [x[3], x[4]]])
        smoothed = factor @ factor.T + np.diag([0.12, 0.08]) ** 2
        penalty = np.log(1 - smoothed[0, 1] ** 2 / smoothed.diagonal().prod())
        penalty += stats.norm.logpdf([x[5], x[0]], [-3, logit(0.4)], [1.5, 6]).sum()
        return -logsumexp(exact.terms(x[:2], factor, x[5]), axis=0).sum() - penalty

    ours = np.concatenate([found.coefficients, found.factor[np.tril_indices(2)], found.guessing])
    assert loss(ours) - optimize.minimize(loss, ours, tol=1e-2).fun < 0.02


def test_mcmc_and_its_loo_agree_with_quadrature(mixed, exact):
    fit = quick_fit(mixed, "mcmc")
    draws = fit.parts[0].estimate.population_draws
    every = zip(draws.coefficients[0], draws.factor[0], draws.guessing[0, :, 0], strict=True)
    terms = np.array([exact.terms(*draw) for draw in list(every)[::2]])
    evidence = logsumexp(terms, axis=1)
    guessing = np.exp(terms[:, 1] - evidence).mean(axis=0)
    np.testing.assert_allclose(fit.participants["p_guessing"], guessing, atol=0.03)
    # Under the posterior, the slope of the log density in the guessers' log-odds averages 0.
    log_odds = draws.guessing.ravel()
    slope = guessing.sum() - 24 * expit(log_odds).mean() - (log_odds.mean() + 3) / 1.5**2
    assert abs(slope) < 0.4
    left_out = np.log(len(terms)) - logsumexp(-evidence, axis=0)
    assert np.median(abs(fit.loo()["elpd"] - left_out)) < 0.05


@pytest.mark.parametrize("method", METHODS)
def test_guessers_are_named_and_kept(mixed, method):
    fit = quick_fit(mixed, method)
    chances = fit.participants["p_guessing"].to_numpy()
    assert (chances[:4] > 0.5).all() and (chances[4:] < 0.05).all()
    assert fit.flags.str.contains("probably guessing").sum() == 4
    assert len(fit.individuals.dropna()) == 24
    assert "p_guessing" not in quick_fit(mixed, method, **PAPERS).participants


@pytest.mark.parametrize("method", METHODS)
def test_guessers_in_one_group_leave_the_effect_as_it_is_without_them(method):
    who = np.arange(80)
    guess = (who >= 40) & (who % 3 == 0)
    trials = play(people(80, 1, guess=guess), 1, group=np.where(who < 40, "a", "b"), guess=guess)

    def effects(table, **options):
        found = quick_fit(table, method, formula="~ group", **options).effects
        return found.query("term != 'intercept'").set_index("parameter")

    clean = effects(trials[~trials["guess"]])
    assert (abs(effects(trials)["estimate"] - clean["estimate"]) < 0.5 * clean["se"]).all()
    assert (abs(effects(trials, **PAPERS)["estimate"] - clean["estimate"]) > 2 * clean["se"]).any()


@pytest.mark.parametrize("method", METHODS)
def test_the_error_of_unequal_groups_is_welchs(method):
    small = np.arange(100) >= 80
    true = people(100, 2, spread=np.where(small, 1.5, 0.5))
    true["inverse_temperature"] = np.full(100, 4.0)
    long = pd.concat(
        [play(true, k, group=np.where(small, "b", "a")).assign(block=k) for k in (2, 3, 4)]
    )
    rates = logit(true["learning_rate"])
    welch = np.hypot(stats.sem(rates[small]), stats.sem(rates[~small]))

    def error(**options):
        fit = quick_fit(long, method, formula={"learning_rate": "~ group"}, **options)
        return fit.effects.set_index("term").loc["group[b-a]", "se"]

    assert error() == pytest.approx(welch, rel=0.2)
    assert error(**PAPERS) < 0.75 * welch


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("levels", [2, 3])
def test_a_contrast_after_a_split_is_paired(method, levels):
    true = people(40, 3)
    trials = pd.concat(play(true, k).assign(block=k, wave=k) for k in range(1, levels + 1))

    def width(method, **options):
        found = quick_fit(trials, method, **options).contrast("wave", 2, 1)
        return found["high"] - found["low"]

    by = width(method, by="wave")
    np.testing.assert_allclose(by, width("em", formula="~ C(wave)"), rtol=0.3)
    assert (by < 0.7 * width("em", by="wave", **PAPERS)).all()


def test_pairing_keeps_each_levels_own_draws():
    true = people(20, 4)
    fit = cg.fit(pd.concat(play(true, k).assign(block=k) for k in (1, 2, 3)), "rw", by="block")
    own = fit.parts[1].estimate.population_draws.coefficients[0, :, 0]
    np.testing.assert_allclose(np.sort(fit.draws(block=2)["learning_rate"]), expit(np.sort(own)))


def test_a_cohort_from_a_fit_has_its_correlation():
    fit = cg.fit(play(people(100, 5, r=-0.8), 5), "rw")
    found = fit.correlations.loc[0]
    assert found["low"] < -0.7 and found["high"] < -0.4
    drawn = cg.simulate(TASK, "rw", 3000, population=fit, seed=0).parameters
    linked = np.array([logit(drawn["learning_rate"]), np.log(drawn["inverse_temperature"])])
    assert np.corrcoef(linked)[0, 1] == pytest.approx(found["estimate"], abs=0.04)
    np.testing.assert_allclose(linked.std(axis=1), fit.population["sigma"], rtol=0.05)


def test_an_sd_of_zero_lies_in_its_own_interval():
    fits = [
        cg.fit(play(people(30, seed, spread=0.0), seed), "rw", method, **options).population
        for seed in range(3)
        for method, options in (("em", {}), ("em", PAPERS), ("laplace-em", {}))
    ]
    table = pd.concat(fits)
    assert (table["sigma"] < 0.01).sum() > 3
    assert table["sigma"].between(table["sigma_low"], table["sigma_high"]).all()


def test_a_ridge_of_rates_and_betas_settles_and_has_finite_errors(shared):
    # A third of these people have posteriors wider than the population, so their sites are flat.
    fit = cg.fit(cg.read_trials(shared / "data/radulescu2020/trials.csv"), "rw")
    assert fit.converged and fit.parts[0].estimate.iterations < 20
    assert fit.correlations.loc[0, "high"] < -0.8
    assert fit.population["mu_se"].between(0.05, 0.3).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_rate_at_its_bound_needs_no_restarts_and_keeps_a_narrow_interval(seed, monkeypatch):
    monkeypatch.setattr("choicegym.fitting.em.iteration.RESTARTS", None)
    bound = {"learning_rate_pos": 1.0}
    fit = cg.fit(
        cg.simulate(TASK, "asymmetric", 60, parameters=bound, seed=seed).trials, "asymmetric"
    )
    assert fit.converged
    assert fit.population.loc["learning_rate_pos", "median_low"] > 0.7


def test_reliability_is_given_only_where_the_levels_could_correlate():
    true = people(30, 6)
    trials = pd.concat(play(true, k).assign(block=k) for k in (1, 2))
    assert (cg.fit(trials, "rw", by="block").reliability("block")["estimate"] > 0.7).all()
    with pytest.raises(ValueError, match="Refit with correlated='all'"):
        cg.fit(trials, "rw", formula="~ C(block)").reliability("block")
    joined = cg.fit(trials, "rw", formula="~ C(block)", correlated="all")
    assert (joined.reliability("block")["estimate"] > 0.7).all()
