"""Any number of options, what was on screen, and where learning restarts."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from choicegym.trials.index import index_trials

NAN = np.nan


def table(**columns):
    n = max(len(values) for values in columns.values() if isinstance(values, list))
    return pd.DataFrame({"participant": "a", "trial": range(n), "outcome": 1.0} | columns)


def bandit(seed, width):
    rng = np.random.default_rng(seed)
    rows = []
    for trial in range(12):
        count = width if trial == 0 else rng.integers(1, width + 1)
        row = {"participant": f"p{trial // 6}", "trial": trial}
        places = rng.permutation(width)[:count] + 1
        for place, option in zip(places, rng.permutation(25), strict=False):
            row[f"option_{place}"] = f"o{option}"
            row[f"option_{place}_outcome"] = rng.normal()
            row[f"option_{place}_magnitude"] = rng.random()
        rows.append(row | {"choice": row[f"option_{places[0]}"] if trial != 4 else None})
    return pd.DataFrame(rows)


@given(st.integers(0, 1000), st.sampled_from([2, 3, 20]))
def test_arrays_by_position_equal_the_cells(seed, width):
    frame = bandit(seed, width)
    index = index_trials(frame.sample(frac=1, random_state=seed))
    names = [f"option_{place + 1}" for place in range(width)]
    assert list(index.position_names) == names
    assert_array_equal(np.array([*index.options, ""])[index.offered], frame[names].fillna(""))
    assert_array_equal(index.outcomes, frame[[f"{name}_outcome" for name in names]])
    assert_array_equal(index.option_input("Magnitude"), frame[[f"{n}_magnitude" for n in names]])
    assert index.position[4] == -1 and np.isnan(index.outcome[4])
    for trial, row in frame.drop(index=4).iterrows():
        name = names[index.position[trial]]
        assert (row[name], row[f"{name}_outcome"]) == (row["choice"], index.outcome[trial])


def test_outcomes_come_from_outcome_and_forgone():
    frame = table(left="x", right=["y", "y", None, "y"], choice=["y", None, "x", "x"])
    index = index_trials(frame.assign(forgone=5.0, forgone_shown=[1, 1, 1, None]))
    assert_array_equal(index.outcomes, [[5, 1], [NAN, NAN], [1, NAN], [1, 5]])
    assert index.shown.tolist() == [True, True, True, False]
    assert not index_trials(frame.assign(forgone=5.0)).shown.any()
    with pytest.raises(ValueError, match=r"row 0.*has none for this trial"):
        _ = index_trials(frame.assign(forgone_shown=True)).shown
    with pytest.raises(ValueError, match=r"row 0.*differs from 'right_outcome'"):
        _ = index_trials(frame.assign(left_outcome=1, right_outcome=25)).outcomes


def test_inputs_are_numbers_wherever_a_model_reads_them():
    frame = table(left="x", right=["y", "y", None], choice=["x", None, "x"], cue=[1, None, 0])
    index = index_trials(frame.assign(left_size=2, right_size=[3, None, None], word="a"))
    assert_array_equal(index.trial_input("cue"), [1, NAN, 0])
    assert_array_equal(index.option_input("size"), [[2, 3], [2, NAN], [2, NAN]])
    for name, message in [("word", "not a finite"), ("right_size", "row 2"), ("x", "no column")]:
        with pytest.raises(ValueError, match=message):
            index.trial_input(name)
    with pytest.raises(ValueError, match="which option was where"):
        index_trials(table(choice=[*"xy"], left_size=1, right_size=2)).option_input("size")


def test_fingerprint_is_of_the_scored_choices():
    frame = table(option_1="x", option_2="y", option_3="z", choice=[*"xyzx"])
    same = [
        frame,
        frame.assign(block=[1, 1, 2, 2], scored="yes", rt=0.5, option_4=None),
        frame.assign(option_1="z", option_3="x"),
    ]
    assert len({index_trials(each).fingerprint() for each in same}) == 1
    different = [frame, frame.assign(scored=[1, 0, 1, 1]), frame.assign(option_3=[None, *"zzz"])]
    assert len({index_trials(each).fingerprint() for each in different}) == 3


def test_restarts_and_stretches():
    frame = table(
        participant=[*"aaaaaabb"],
        block=[1, 1, 2, 2, 3, 3, 1, 1],
        day=[1, 1, 1, 1, 2, 2, 2, 2],
        condition=[*"uvvvvvvv"],
        choice=[*"xy"] * 4,
    )
    index = index_trials(frame[::-1])
    expected = {"block": [0, 2, 4, 6], "participant": [0, 6], "day": [0, 4, 6]}
    for reset, starts in (expected | {("day", "condition"): [0, 1, 4, 6]}).items():
        assert np.flatnonzero(index.restarts(reset)).tolist() == starts
    starts = index.stretches(["condition"], index.restarts("participant"))
    assert starts.tolist() == [0, 1, 2, 4, 6, 8]
    found = index.at(["participant", "condition"], starts[:-1])
    assert found.to_dict("list") == {"participant": [*"aaaab"], "condition": [*"uvvvv"]}


@pytest.mark.parametrize(
    ("columns", "rows"),
    [
        ({"block": [*"vvuu"], "trial": [1, 2, 3, 4]}, [0, 1, 2, 3]),
        ({"block": [2, 2, 1, 1], "trial": [1, 2, 3, 4]}, [0, 1, 2, 3]),
        ({"block": [*"uuvv"], "block_index": [2, 2, 1, 1]}, [2, 3, 0, 1]),
        ({"block": ["run10", "run10", "run9", "run9"]}, [2, 3, 0, 1]),
        ({"block": [*"vvuu"]}, None),
        ({"block": [*"vvuu"], "block_index": 1}, None),
        ({"block": [1, 2, 1, 2], "trial": [1, 2, 3, 4]}, None),
    ],
)
def test_learning_carries_only_across_blocks_of_known_order(columns, rows):
    index = index_trials(table(**{"choice": [*"xyxy"], "trial": [1, 2, 1, 2]} | columns))
    assert index.restarts("block").sum() == 2
    if rows:
        assert (index.rows.tolist(), index.restarts("participant").sum()) == (rows, 1)
    else:
        with pytest.raises(ValueError, match="does not say when it was played"):
            index.restarts("participant")


def test_a_third_arm_is_never_called_a_miss():
    with pytest.raises(ValueError, match="options=") as refusal:
        index_trials(table(choice=[0, 1, 2] * 4, outcome=[0, 1] * 6))
    assert "miss" not in str(refusal.value)
    with pytest.raises(ValueError, match=r"'0' is one of 3.*missed=.*options="):
        index_trials(table(choice=[0, *[1, 2] * 10]))


@pytest.mark.parametrize(
    "name",
    [
        *("reiter2017", "radulescu2020", "vrizzi2025", "zorowitz2023"),
        *("gagne2020", "fontanesi2019", "hddm_selection"),
    ],
)
def test_public_tables_index(shared, name):
    frame = pd.read_csv(shared / "data" / name / "trials.csv")
    index = index_trials(frame)
    chosen = np.take_along_axis(index.outcomes, index.position[:, None], axis=1)[:, 0]
    answered = index.position >= 0
    assert answered.sum() == frame["choice"].notna().sum()
    assert_array_equal(chosen[answered], frame["outcome"].to_numpy()[index.rows][answered])
    assert index.shown.all() == ("forgone_shown" in frame)
