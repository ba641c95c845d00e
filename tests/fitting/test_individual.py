"""`mle` and `map` against grids over likelihoods written apart from the library."""

import math

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit

import choicegym as cg

ALLOWED_LOSS = stats.chi2.ppf(0.89, 1) / 2
RATES = expit(np.linspace(-9.2, 9.2, 4001))


def greedy_preference(p, a, b):
    if a.value == b.value:
        return 0.0
    odds = math.log((2 - p.lapse) / p.lapse)
    return odds if a.value > b.value else -odds


def learn(p, chosen, other, outcome):
    chosen.value += p.learning_rate * (outcome - chosen.value)


GREEDY = cg.Model("greedy", ["learning_rate", "lapse"], {"value": 0.0}, greedy_preference, learn)


def leads(trials, rates):
    """[trial, rate]: the chosen option's value less the other's."""
    found = []
    answered = trials.dropna(subset="choice")
    for _, block in answered.groupby(answered.get("block", "participant"), observed=True):
        values = {option: np.zeros(len(rates)) for option in trials["choice"].dropna().unique()}
        for choice, outcome in zip(block["choice"], block["outcome"], strict=True):
            found.append(2 * values[choice] - sum(values.values()))
            values[choice] = values[choice] + rates * (outcome - values[choice])
    return np.array(found)


def log_chance(logits):
    """As scipy.special.log_expit, in a fraction of its time."""
    return np.minimum(logits, 0) - np.log1p(np.exp(-np.minimum(abs(logits), 50)))


def greedy_surface(trials, lapses):
    """[rate, lapse]"""
    signs = np.sign(leads(trials, RATES))
    ahead, tied, behind = ((signs == sign).sum(axis=0)[:, None] for sign in (1, 0, -1))
    return ahead * np.log(1 - lapses / 2) + behind * np.log(lapses / 2) - tied * np.log(2)


@pytest.fixture(scope="module")
def greedy_trials():
    population = {
        "learning_rate": cg.Normal(median=0.15, sigma=0.5),
        "lapse": cg.Normal(median=0.2, sigma=0.3),
    }
    return cg.simulate("reversal", GREEDY, n=20, seed=3, population=population).trials


@pytest.mark.parametrize("method", ["mle", "map"])
def test_a_likelihood_that_jumps_is_maximised_and_profiled(greedy_trials, method):
    prior = cg.Prior(mu=(0.0, 3.0), sigma=4.0)
    priors = dict.fromkeys(GREEDY.parameter_names, prior) if method == "map" else None
    fit = cg.fit(greedy_trials, GREEDY, method, priors=priors)
    assert fit.converged
    assert "jumps as 'learning_rate' changes" in fit.notes[0]

    def penalty(values):
        return (method == "map") * logit(values) ** 2 / 50

    lapses = np.linspace(0.02, 0.6, 200)
    for name, trials in greedy_trials.groupby("participant"):
        surface = greedy_surface(trials, lapses) - penalty(lapses) - penalty(RATES)[:, None]
        found = fit.participants.loc[name, "log_likelihood"]
        found -= penalty(fit.individuals.loc[name]).sum()
        assert found > surface.max() - 0.05
        good = RATES[surface.max(axis=1) > found - ALLOWED_LOSS + 0.05]
        interval = fit.individual_intervals.loc[(name, "learning_rate")]
        assert ((good >= interval["low"] - 1e-3) & (good <= interval["high"] + 1e-3)).all()


@pytest.mark.parametrize("model", ["rw", "asymmetric", "fu_rp_ip"])
def test_smooth_and_kinked_likelihoods_are_not_taken_to_jump(reversals, model):
    assert not cg.fit(reversals, model, "mle").notes


def test_mle_intervals_end_where_the_profile_likelihood_does(reversals):
    intervals = cg.fit(reversals, "rw", "mle").individual_intervals
    rates, betas = expit(np.linspace(-7, 14, 260)), np.geomspace(0.1, 1e6, 200)
    for name, trials in reversals.groupby("participant"):
        surface = sum(log_chance(np.outer(lead, betas)) for lead in leads(trials, rates))
        good = surface > surface.max() - ALLOWED_LOSS
        for parameter, grid, inside, link in [
            ("learning_rate", rates, good.any(axis=1), logit),
            ("inverse_temperature", betas, good.any(axis=0), np.log),
        ]:
            found = link(intervals.loc[(name, parameter), ["low", "high"]].to_numpy(float))
            # An end beyond the search's bound is reported as open.
            bound = link(0.9999 if link is logit else 1805)
            ends = link(grid)[inside][[0, -1]]
            np.testing.assert_allclose(found.clip(max=bound), ends.clip(max=bound), atol=0.15)


def test_a_flat_likelihood_gives_the_whole_range():
    trials = cg.simulate("reversal", "rw", n=3, seed=0).trials.assign(outcome=0.0)
    intervals = cg.fit(trials, "rw", "mle").individual_intervals
    assert (intervals["low"] == 0).all()
    assert intervals["high"].tolist() == [1, np.inf] * 3


def test_a_rate_of_zero_is_inside_its_interval():
    parameters = {"learning_rate": 0.0, "inverse_temperature": 3.0}
    trials = cg.simulate("reversal", "rw", n=40, parameters=parameters, seed=0).trials
    fit = cg.fit(trials, "rw", "mle", fixed={"inverse_temperature": 3.0})
    rates = fit.individual_intervals.xs("learning_rate", level="parameter")
    assert (rates["low"] == 0).mean() >= 0.8
    assert rates["high"].between(2e-4, 0.1).all()


@pytest.mark.parametrize("method", ["mle", "map"])
def test_the_median_is_that_of_the_estimates(reversals, method):
    fit = cg.fit(reversals, "rw", method)
    np.testing.assert_allclose(fit.population["median"], fit.individuals.median())
    np.testing.assert_allclose(fit.draws().median(), fit.individuals.median(), rtol=0.03)
    # The sign test's 89% interval for 22 people lies between these order statistics.
    ordered = np.sort(fit.individuals, axis=0)
    for column, (below, above) in {"median_low": (6, 7), "median_high": (14, 15)}.items():
        assert fit.population[column].between(ordered[below], ordered[above]).all()
