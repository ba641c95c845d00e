"""Files as researchers bring them, read and then fitted."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import choicegym as cg


@pytest.fixture(scope="module")
def cohort():
    return cg.simulate(cg.ReversalTask(conditions=["LVLN"]), "fu", n=6, seed=0)


@pytest.mark.parametrize(("win", "loss"), [(1, 0), (1, -1), (25, -25), ("win", "loss")])
def test_reversal_outcomes_in_any_coding_give_one_fit(cohort, tmp_path, win, loss):
    trials = cohort.trials.drop(columns="forgone")
    logged = trials.assign(outcome=trials["outcome"].map({1: win, -1: loss}))
    read = cg.read_trials(cg.write_table(logged, tmp_path / "a.csv"), task="reversal")
    fits = [cg.fit(table, "fu", "laplace-em") for table in (read, trials)]
    assert_frame_equal(fits[0].individuals, fits[1].individuals, check_exact=True)
    assert fits[0].log_evidence == fits[1].log_evidence


def one_key(choice, participant="a", block=1):
    rows = {"participant": participant, "block": block, "trial": range(40), "choice": choice}
    return pd.DataFrame(rows | {"outcome": [1, 1, -1, 1] * 10})


@pytest.mark.parametrize(("choice", "pair"), [("1", "12"), ("2", "12"), ("x", "xy")])
def test_one_who_always_presses_one_key_is_fitted_alone_and_flagged(choice, pair):
    alone = cg.fit(cg.read_trials(one_key(choice)), "fu_rp_ip", "map")
    told = cg.fit(one_key(choice).assign(left=pair[0], right=pair[1]), "fu_rp_ip", "map")
    assert_frame_equal(alone.individuals, told.individuals)
    assert "one option" in alone.flags["a"]


def test_a_block_whose_other_option_is_never_named_scores_as_if_it_were():
    trials = pd.concat([one_key([*"xy"] * 20), one_key("v", block=2)])
    told = trials.assign(left=np.repeat([*"xv"], 40), right=np.repeat([*"yw"], 40))
    parameters = {"learning_rate": 0.3, "inverse_temperature": 2}
    read = cg.read_trials(trials)
    scores = [cg.log_likelihood(table, "fu", parameters)["a"] for table in (read, told)]
    assert scores[0] == scores[1]
    assert "only chosen option" in str(cg.reading_summary(read))


def test_a_fit_finds_carried_columns_as_they_were_typed(cohort):
    number = cohort.trials["participant"].str[-1].astype(int)
    typed = cohort.trials.assign(STAI=number, Group=np.where(number % 2, "A", "B"))
    trials = cg.read_trials(typed)
    assert "STAI" in set(cg.fit(trials, "fu", "laplace-em", formula="~ STAI").effects["term"])
    assert "Group" in cg.fit(trials, "fu", "laplace-em", by="Group").population.index.names
    assert cg.read_trials(typed, columns={"STAI": "STAI"})["STAI"].equals(number)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet"])
def test_a_simulated_table_is_still_known_as_simulated(cohort, tmp_path, suffix):
    trials = cg.read_trials(cg.write_table(cohort.trials, tmp_path / f"a{suffix}"))
    assert trials.attrs["simulated"]
    assert "simulated" in str(cg.reading_summary(trials))
    assert cg.read_trials(cg.write_table(trials, tmp_path / "again.csv")).attrs["simulated"]
    real = cg.write_table(one_key([1, 2] * 20).assign(simulated=False), tmp_path / f"b{suffix}")
    assert "simulated" not in cg.read_trials(real).attrs


def test_the_folder_of_a_simulated_cohort_is_read(cohort, tmp_path):
    cg.write_table(cohort.trials, tmp_path / "trials.csv")
    cg.write_table(cohort.parameters, tmp_path / "parameters.csv")
    assert len(cg.read_trials(tmp_path)) == len(cohort.trials)
