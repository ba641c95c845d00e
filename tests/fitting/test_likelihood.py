import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import choicegym as cg

RW = {"learning_rate": 0.3, "inverse_temperature": 2.0}


def table(choices, outcomes, participant="p", **more):
    columns = {"choice": list(choices), "outcome": outcomes, "left": "a", "right": "b"} | more
    return pd.DataFrame(columns).assign(participant=participant, trial=lambda t: t.index + 1)


def test_matches_hbayesdm(shared, reiter):
    reference = pd.read_csv(shared / "reference/hbayesdm_log_likelihood.csv")
    assert reference["model"].nunique() == 6
    for model, rows in reference.groupby("model"):
        found = cg.log_likelihood(reiter, model, rows.set_index("participant"))
        np.testing.assert_allclose(
            found[rows["participant"]], rows["log_likelihood"], atol=1e-8, rtol=0
        )


def test_a_contrary_choice_at_a_huge_beta_is_not_clipped():
    found = cg.log_likelihood(
        table("ab", [10, 0]), "rw", {"learning_rate": 1, "inverse_temperature": 100}
    )
    assert found.item() == pytest.approx(math.log(0.5) - 1000, abs=1e-10)


def test_a_block_of_5000_coin_tosses_does_not_overflow():
    found = cg.log_likelihood(table("ab" * 2500, 0), "rw", RW)
    assert found.item() == pytest.approx(5000 * math.log(0.5), abs=1e-9)


def test_missed_forced_and_unpaid_trials():
    trials = table(
        ["a", None, "a", "b", "b"], [1, -2, 1, np.nan, 0], right=["b", "b", None, "b", "b"]
    )
    parameters = {"learning_rate": 0.5, "inverse_temperature": 1.0}
    # The forced trial teaches, so a is worth 0.75 when b is twice chosen over it.
    expected = math.log(0.5) - 2 * math.log(1 + math.exp(0.75))
    assert cg.log_likelihood(trials, "rw", parameters).item() == pytest.approx(expected)
    scored = cg.regressors(trials, "rw", parameters)["log_likelihood"].notna()
    assert scored.tolist() == [True, False, False, True, True]


@given(st.lists(st.integers(1, 135), min_size=2, max_size=4), st.integers(0, 99))
def test_each_participant_scores_as_they_would_alone_in_any_row_order(lengths, seed):
    cohort = cg.simulate("reversal", "ewa", n=len(lengths), seed=seed)
    people = [
        t[t["trial"] <= n]
        for (_, t), n in zip(cohort.trials.groupby("participant"), lengths, strict=True)
    ]
    shuffled = pd.concat(people).sample(frac=1, random_state=seed)
    together = cg.log_likelihood(shuffled, "ewa", cohort.parameters)
    assert together.tolist() == [
        cg.log_likelihood(t, "ewa", cohort.parameters).item() for t in people
    ]


def test_new_stimuli_in_every_block_change_nothing():
    cohort = cg.simulate("risk", "hybrid+trace", n=3, seed=0)
    trials = cohort.trials
    renamed = trials.assign(
        **{
            c: trials["participant"] + trials["block"] + trials[c]
            for c in ("left", "right", "choice", "best")
        }
    )
    a, b = (cg.log_likelihood(t, "hybrid+trace", cohort.parameters) for t in (trials, renamed))
    pd.testing.assert_series_equal(a, b)


def test_regressors_follow_the_rows_as_given():
    trials = cg.simulate("risk", "rw", n=3, seed=0).trials
    shuffled = trials.sample(frac=1, random_state=0)
    found = cg.regressors(shuffled, "rw", RW)
    assert found.index.equals(shuffled.index)
    pd.testing.assert_frame_equal(found.sort_index(), cg.regressors(trials, "rw", RW))
    np.testing.assert_allclose(
        found["prediction_error"], shuffled["outcome"] - found["value_chosen"]
    )


def test_every_way_to_give_parameters_by_condition_agrees():
    given = RW | {"learning_rate": {"gain": 0.1, "loss": 0.6}}
    cohort = cg.simulate("risk", "rw", n=2, parameters=given, seed=0)
    by_level = {"gain": RW | {"learning_rate": 0.1}, "loss": RW | {"learning_rate": 0.6}}
    parts = [cg.log_likelihood(t, "rw", by_level[d]) for d, t in cohort.trials.groupby("domain")]
    for form in (given, by_level, cohort.parameters, cohort.parameters.reset_index()):
        np.testing.assert_allclose(cg.log_likelihood(cohort.trials, "rw", form), sum(parts))


def test_bad_parameters_are_refused():
    cohort = cg.simulate("reversal", "rw", n=3, seed=0)
    for parameters, message in [
        (cohort.parameters.iloc[:2], "no row for 'sim003'"),
        (cohort.parameters.iloc[[0, 0, 1, 2]], "more than one row"),
        (cohort.parameters.assign(learning_rate=np.nan), "finite"),
        (RW | {"learning_rate": {"low": 0.1, "high": 0.2}}, "volatility or noise"),
    ]:
        with pytest.raises(ValueError, match=message):
            cg.log_likelihood(cohort.trials, "rw", parameters)
