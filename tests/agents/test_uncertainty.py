"""The learners that track their uncertainty, against arithmetic, a closed form and pyhgf."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import choicegym as cg

NAMES = ("pearce_hall", "kalman", "hgf")


def table(choices, outcomes, **more):
    columns = {"participant": "p", "trial": np.arange(len(choices)) + 1, "left": "A", "right": "B"}
    return pd.DataFrame(columns | {"choice": list(choices), "outcome": outcomes} | more)


def test_pearce_hall_by_hand():
    values = {"learning_rate": 0.5, "associability_rate": 0.5, "inverse_temperature": 1}
    found = cg.regressors(table("AABAA", [0, 10, 30, 0, 10]), "pearce_hall", values)
    # Surprises of 0, 10/10 and 2.5/20 take A's associability from 1 to 0.5, 0.75 and 0.4375.
    assert found["uncertainty"].tolist() == pytest.approx([1, 0.5, 1, 0.75, 0.4375])
    assert found["value_chosen"].tolist() == pytest.approx([0, 0, 0, 2.5, 1.5625])
    assert found["effective_learning_rate"].tolist() == pytest.approx(found["uncertainty"] / 2)


def test_kalman_is_the_posterior_of_a_random_walk():
    rng, count, drift = np.random.default_rng(0), 30, 0.2
    choices, outcomes = rng.choice(list("ABC"), count), rng.normal(0, 2, count)
    others = np.where(choices == "C", "B", "C")
    trials = table(choices, outcomes, left=choices, right=others)
    values = {"drift_variance": drift, "exploration_bonus": 0.7, "inverse_temperature": 1.5}
    found = cg.regressors(trials, "kalman", values)
    walk = 1 + drift * np.minimum.outer(np.arange(count), np.arange(count))

    def logit(option, now):
        seen = np.flatnonzero(choices[:now] == option)
        noisy = walk[np.ix_(seen, seen)] + (1 - drift) * np.eye(len(seen))
        weights = np.linalg.solve(noisy, walk[seen, now])
        sd = np.sqrt(walk[now, now] - weights @ walk[seen, now])
        return 1.5 * (weights @ outcomes[seen] + 0.7 * sd)

    leads = np.array([logit(choices[now], now) - logit(others[now], now) for now in range(count)])
    np.testing.assert_allclose(found["log_likelihood"], -np.logaddexp(0, -leads))


def test_hgf_gives_pyhgfs_numbers():
    """From scripts/check_learners.py, which holds whole trajectories against pyhgf 0.2.12."""
    wins = np.tile([1, 1, 0, 1, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 0, 0], 4)
    choices = np.tile(list("ABA"), 22)[:64]
    trials = table(choices, np.where((choices == "A") == wins, 1, -1))
    values = {"tonic_volatility": -1.5, "meta_volatility": -3.0, "inverse_temperature": 1}
    found = cg.regressors(trials, "hgf", values)
    columns = ["value_left", "variance", "volatility", "volatility_variance"]
    theirs = [
        [0.614993481, 0.936702799, -0.005143971, 1.028393275],
        [0.677605897, 1.005546109, -0.011901822, 1.230700261],
        [0.267975431, 0.874790208, -0.029730139, 1.531620758],
    ]
    np.testing.assert_allclose(found.loc[[1, 9, 63], columns], theirs, atol=1e-8)


@given(st.floats(-12, 8), st.floats(-10, 6), st.integers(0, 100))
def test_hgf_gives_numbers_wherever_the_published_update_breaks_down(tonic, meta, seed):
    rng = np.random.default_rng(seed)
    wins = np.repeat(rng.choice([-1, 1], 60), rng.integers(1, 40, 60))
    values = {"tonic_volatility": tonic, "meta_volatility": meta, "inverse_temperature": 5}
    trials = table("A" * len(wins), wins)
    found = cg.regressors(trials, "hgf", values)
    assert np.isfinite(found.select_dtypes("number")).all(axis=None)
    assert (found[["variance", "volatility_variance"]] > 0).all(axis=None)
    assert np.isfinite(cg.log_likelihood(trials, "hgf", values)).all()


@pytest.mark.parametrize(
    ("name", "calm", "wild"),
    [
        ("hgf", {"tonic_volatility": -3, "meta_volatility": -5}, {"tonic_volatility": 1.5}),
        ("pearce_hall", {"learning_rate": 0.3, "associability_rate": 0.5}, {"learning_rate": 0.95}),
    ],
)
def test_a_fit_flags_those_for_whom_a_rule_is_held_at_its_limit(name, calm, wild):
    trials = cg.simulate("reversal", "rw", 2, seed=0).trials
    for fixed, held in ((calm, False), (calm | wild, True)):
        flags = cg.fit(trials, name, "map", fixed=fixed, reset="block").participants["flags"]
        assert (flags.str.contains("held at its limit") == held).all()


@pytest.mark.parametrize("name", NAMES)
def test_em_converges_on_real_data_whatever_the_outcomes_unit(reiter, name):
    plain, scaled = (
        cg.fit(reiter.assign(outcome=reiter["outcome"] * unit), name) for unit in (1, 25)
    )
    assert plain.converged
    assert scaled.ibic == pytest.approx(plain.ibic, abs=0.5)
    rates = [fit.regressors()["effective_learning_rate"].mean() for fit in (plain, scaled)]
    assert rates[0] == pytest.approx(rates[1], abs=0.01)


def test_mcmc_converges_within_the_range_that_it_states(reiter):
    fit = cg.fit(reiter, "kalman", "mcmc")
    assert fit.converged
    assert "keeps drift_variance from 0.01 to 1" in " ".join(fit.notes)
    assert fit.individual_intervals["low"].xs("drift_variance", level="parameter").min() > 0.01
