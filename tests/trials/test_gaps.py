"""Trials that the table lacks."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import choicegym as cg
from choicegym.trials.gaps import check_gaps, find_gaps
from choicegym.trials.index import index_trials


def table(trial, **columns):
    frame = pd.DataFrame({"participant": "a", "trial": trial, "outcome": 1} | columns)
    return frame.assign(choice=np.resize([*"xy"], len(frame)))


@given(st.sets(st.integers(2, 29)), st.sets(st.integers(2, 29)), st.booleans())
def test_the_absent_trials_are_counted(first, second, runs_on):
    numbers = [[n for n in range(1, 31) if n not in absent] for absent in (first, second)]
    trial = [*numbers[0], *(n + 100 * runs_on for n in numbers[1])]
    frame = table(trial, block=np.repeat([1, 2], [*map(len, numbers)]))
    gaps = find_gaps(index_trials(frame.sample(frac=1, random_state=0)))
    assert (gaps.absent if gaps else 0) == len(first) + len(second)


def test_blocks_that_alternate_and_times_for_numbers_have_no_gaps():
    pairs = np.random.default_rng(0).integers(3, size=60)
    sessions = [table(range(60), block=pairs + 3 * session) for session in (0, 1)]
    for frame in (sessions[0], pd.concat(sessions), table([0.5, 4.2, 9])):
        assert find_gaps(index_trials(frame)) is None


def test_a_few_are_told_and_many_are_refused():
    whole = pd.concat([table(range(40)), table(range(40), participant="b")], ignore_index=True)
    with warnings.catch_warnings(action="error"):
        check_gaps(index_trials(whole))
    few = cg.read_trials(whole.drop(index=[50, 60]))
    told = "2 of 80 trials are absent, from 1 participant (most from 'b', 5%)"
    assert told in str(cg.reading_summary(few))
    with pytest.warns(UserWarning, match="2 of 80 trials are absent"):
        check_gaps(index_trials(few))
    odd = cg.read_trials(whole[1::2])
    assert "A fit will be refused" in str(cg.reading_summary(odd))
    with pytest.raises(ValueError, match=r"'scored'.*renumber=True"):
        check_gaps(index_trials(odd))


@pytest.mark.parametrize(
    ("trial", "expected"),
    [([30, 10, 20, 5], [4, 2, 3, 1]), ([30, 10, 30, 10], [2, 1, 2, 1])],
)
def test_renumbering_keeps_the_order_of_trials_and_blocks(trial, expected):
    frame = table(trial, block=[*"uuvv"])
    trials = cg.read_trials(frame, renumber=True)
    assert (trials["trial"].tolist(), trials["trial_logged"].tolist()) == (expected, trial)
    assert find_gaps(index_trials(trials)) is None


def test_the_odd_trials_are_fitted_by_a_mask_and_not_by_dropping_rows():
    truth = {"learning_rate": 0.6, "inverse_temperature": 3.0}
    rng, rows = np.random.default_rng(0), []
    for person in range(20):
        value = np.zeros(2)
        for trial in range(200):
            choice = int(rng.random() < 1 / (1 + np.exp(3 * (value[0] - value[1]))))
            paid = int(rng.random() < (0.8 if choice == trial // 20 % 2 else 0.2))
            value[choice] += 0.6 * (paid - value[choice])
            rows.append((person, trial, choice, paid))
    trials = pd.DataFrame(rows, columns=["participant", "trial", "choice", "outcome"])
    odd = trials["trial"] % 2 == 1
    for call in (cg.fit, lambda *given: cg.log_likelihood(*given, truth)):
        with pytest.raises(ValueError, match="'scored'"):
            call(trials[odd], "rw")
    for fitted, warns in ((trials.assign(scored=odd), 0), (trials[trials["trial"] % 50 != 9], 1)):
        with warnings.catch_warnings(record=True, action="always") as told:
            rate = cg.fit(fitted, "rw").population.loc["learning_rate"]
        assert sum("are absent" in str(warning.message) for warning in told) == warns
        assert rate["median_low"] < 0.6 < rate["median_high"] < 0.75


def test_numbers_of_filtered_screens_are_no_gaps_and_those_of_filtered_trials_are():
    frame = table(range(30), screen=["choice", "feedback", "fixation"] * 10)
    screens = frame.assign(choice=frame["choice"].where(frame["screen"] == "choice"))
    trials = cg.read_trials(screens, keep={"screen": "choice"})
    assert trials["trial"].tolist() == list(range(1, 11))
    trials = cg.read_trials(frame, keep={"screen": "choice"})
    assert find_gaps(index_trials(trials)).absent == 18
