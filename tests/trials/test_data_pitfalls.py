"""The mistakes that readers of trial data commonly make, one test for each."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from choicegym.support.pandas_versions import USUAL_TEXT
from choicegym.trials.index import index_trials
from choicegym.trials.reading.reader import read_trials
from choicegym.trials.reading.summary import reading_summary


def reversal(**columns):
    base = {"participant": "a", "trial": [1, 2, 3, 4], "choice": [*"xyxy"]}
    return pd.DataFrame(base | {"outcome": [1, -1, -1, 1]} | columns)


def risk(outcome, **columns):
    base = {
        "participant": "a",
        "block": [1, 1, 2, 2],
        "domain": ["gain", "gain", "loss", "loss"],
        "trial": [1, 2, 1, 2],
        "left": "risky",
        "right": "sure10",
        "choice": ["risky", "sure10"] * 2,
    }
    return pd.DataFrame(base | {"outcome": outcome} | columns)


@pytest.fixture
def saved(tmp_path):
    def save(frame, name="data.csv"):
        frame.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("win", "loss"),
    [(1, 0), (1, -1), (25, -25), ("win", "loss"), ("Win", "LOSE"), (True, False), (0, -1), (10, 0)],
)
def test_reversal_outcomes_in_any_coding_give_one_table(saved, win, loss):
    frame = reversal(outcome=[win, loss, loss, win])
    for source in (frame, saved(frame)):
        assert_frame_equal(read_trials(source, task="reversal"), read_trials(reversal()))


@pytest.mark.parametrize("outcome", [[1, 2, 2, 1], [1, 0, -1, 1], [1, -1, -999, 1], [0] * 4])
def test_reversal_outcomes_that_are_no_plain_win_and_loss_are_refused(outcome):
    with pytest.raises(ValueError, match="not plainly one win and one loss"):
        read_trials(reversal(outcome=outcome), task="reversal")


@pytest.mark.parametrize(
    ("outcome", "coding"),
    [([1, 2, 2, 1], {2: -1}), ([*"HLLH"], {"h": 1, "l": 0}), ([3, -1, -7, 2], "sign")],
)
def test_declared_outcome_codes(saved, outcome, coding):
    trials = read_trials(saved(reversal(outcome=outcome)), task="reversal", outcomes=coding)
    assert trials["outcome"].tolist() == [1, -1, -1, 1]


@pytest.mark.parametrize("nothing", ["", "None"])
def test_a_loss_logged_as_nothing_is_not_taken_for_no_feedback(saved, nothing):
    path = saved(reversal(outcome=["reward", nothing, nothing, "reward"]))
    with pytest.raises(ValueError, match="may stand for the other outcome"):
        read_trials(path, task="reversal")
    trials = read_trials(path, task="reversal", outcomes={"": -1})
    assert trials["outcome"].tolist() == [1, -1, -1, 1]


def test_a_rare_outcome_far_down_a_table_is_noticed():
    frame = pd.DataFrame({"participant": 1, "trial": range(2000), "choice": [1, 2] * 1000})
    with pytest.raises(ValueError, match="row 1999, column 'outcome': '9'"):
        read_trials(frame.assign(outcome=[*[0, 1] * 999, 0, 9]), task="reversal")


@pytest.mark.parametrize(
    "outcome", [[2, 1, -2, -1], [20, 10, -20, -10], [20, 10, 20, 10], [2, 1, 2, 1]]
)
def test_risk_outcomes_become_signed_model_units(saved, outcome):
    assert read_trials(saved(risk(outcome)), task="risk")["outcome"].tolist() == [2, 1, -2, -1]


def test_forgone_outcomes_are_coded_alike():
    trials = read_trials(risk([20, 10, 20, 10], forgone=[10, 0, 10, 20]), task="risk")
    assert trials["forgone"].tolist() == [1, 0, -1, -2]


@pytest.mark.parametrize(
    ("frame", "doubt", "option"),
    [
        (risk([4, 2, -4, -2]), "neither the risk task's", {"outcome_unit": 2}),
        (risk([2, 1, 2, 1]).replace("sure10", "safe"), "amount kept", {"losses": "positive"}),
        (
            risk([2, 1, 2, 1]).rename(columns={"domain": "v"}),
            "no 'domain'",
            {"columns": {"domain": "v"}},
        ),
        (risk([2, 1, -2, 1]), "opposite sign", None),
        (risk([2, -1, -2, -1]), "negative in the gain domain", None),
        (risk([20, 1, -20, -10]), "row 1, column 'outcome': '1'", None),
    ],
)
def test_doubtful_risk_outcomes_name_the_doubt(frame, doubt, option):
    with pytest.raises(ValueError, match=doubt):
        read_trials(frame, task="risk")
    if option:
        assert read_trials(frame, task="risk", **option)["outcome"].tolist() == [2, 1, -2, -1]


def test_outcomes_with_no_task_are_used_as_given(saved):
    trials = read_trials(saved(reversal(outcome=[25, 0, -3.5, 1])))
    assert trials["outcome"].tolist() == [25, 0, -3.5, 1]
    assert "task" not in trials.attrs


def test_milliseconds_are_declared_or_refused_before_any_exclusion():
    frame = reversal(rt=[500, 600, 700, 800])
    with pytest.raises(ValueError, match=r"650 seconds.*rt_unit"):
        read_trials(frame, exclude="mean-rt")
    assert read_trials(frame, rt_unit="ms")["rt"].tolist() == [0.5, 0.6, 0.7, 0.8]
    with pytest.raises(ValueError, match="not plausible"):
        read_trials(reversal(rt=0.5), rt_unit="ms")
    mixed = pd.concat(
        [reversal(participant=who, rt=rt) for who, rt in zip("abc", (1, 1, 900), strict=True)]
    )
    with pytest.raises(ValueError, match="participant 'c'"):
        read_trials(mixed)


@pytest.mark.parametrize(
    ("logged", "sides"),
    [
        (["left", "Right", "right", None], None),
        (["ArrowLeft", "ArrowRight", "ArrowRight", "null"], None),
        (["f", "J", "['j']", "None"], ("f", "j")),
        ([0, 1, 1, None], (0, 1)),
        (["z", "m", "n", None], {"z": "left", "m": "right", "n": "right"}),
    ],
)
def test_a_side_or_key_is_mapped_to_the_option(saved, logged, sides):
    frame = reversal(left=[0, 0, 1, 1], right=[1, 1, 0, 0], choice=logged, best=["left"] * 4)
    trials = read_trials(saved(frame), sides=sides)
    assert trials["choice"].fillna("-").tolist() == ["0", "1", "0", "-"]
    assert trials["best"].tolist() == ["0", "0", "1", "1"]


def test_an_undeclared_key_is_refused():
    with pytest.raises(ValueError, match="row 2, column 'choice': 'k' is not a side"):
        read_trials(reversal(left="x", right="y", choice=[*"fjkf"]), sides=("f", "j"))


@pytest.mark.parametrize(("code", "missed"), [("", ()), ("NA", ()), (-1, -1), ("slow", ["Slow"])])
@pytest.mark.parametrize("penalty", ["", -20, "too late"])
def test_missed_trials_are_kept_unscored_and_counted(saved, code, missed, penalty):
    frame = reversal(choice=[1, code, 2, 1], outcome=[1, penalty, 0, 1], rt=[1, -1, 1, 1])
    trials = read_trials(saved(frame), task="reversal", missed=missed)
    index = index_trials(trials)
    assert index.choice.tolist() == [0, -1, 1, 0]
    np.testing.assert_array_equal(index.outcome, [1, np.nan, -1, 1])
    assert reading_summary(trials).missed == 1


def test_row_order_never_matters(saved):
    frame = pd.concat([risk([2, 1, 0, -1], participant=who) for who in "ab"], ignore_index=True)
    expected = index_trials(read_trials(frame)).fingerprint()
    for rows in (frame.sample(frac=1, random_state=1), frame.sort_values(["block", "participant"])):
        trials = read_trials(saved(rows))
        assert index_trials(trials).fingerprint() == expected
        assert trials["outcome"].tolist() == rows["outcome"].tolist()


def test_restarting_or_repeated_trials_are_refused_naming_the_rows(saved):
    with pytest.raises(ValueError, match=r"data.csv, row 2 and .*data.csv, row 4.*restart"):
        read_trials(saved(reversal(trial=[1, 2, 1, 2])))
    with pytest.raises(ValueError, match=r"block 1, trial 2\).*row 3 and .*row 4"):
        read_trials(saved(reversal(trial=[1, 2, 2, 3], block=1)))


def test_one_file_for_each_block(saved, tmp_path):
    files = [saved(reversal(block=block), f"a_{block}.csv") for block in (1, 2)]
    expected = read_trials(files)
    assert reading_summary(expected).blocks == 2
    for block in (1, 2):
        saved(reversal().drop(columns="participant"), f"a_{block}.csv")
    named = read_trials(tmp_path, from_filename="{participant}_{block}")
    assert_frame_equal(named, expected, check_like=True)


def test_participants_of_unequal_length_are_each_read_as_if_alone():
    rng = np.random.default_rng(0)
    frames = [
        reversal(participant=n, trial=range(n), choice=rng.integers(1, 3, n), outcome=rng.random(n))
        for n in (20, 134, 135)
    ]
    together = index_trials(read_trials(pd.concat(frames).sample(frac=1, random_state=0)))
    assert together.block_starts.tolist() == [0, 20, 154, 289]
    for name in ("offered", "choice", "outcome"):
        alone = [getattr(index_trials(read_trials(frame)), name) for frame in frames]
        np.testing.assert_array_equal(getattr(together, name), np.concatenate(alone))


def test_ids_are_distinct_and_returned_as_typed(saved):
    ids = ["007", "7", "7.0", "NA", "1e5", "100000", "5f3e12345678901234567890", "ab", "AB"]
    trials = read_trials(saved(pd.concat([reversal(participant=who) for who in ids])))
    assert trials["participant"].unique().tolist() == ids
    assert len(index_trials(trials).participants) == len(ids)


def test_bad_cells_are_refused_with_file_row_column_and_value(saved):
    with pytest.raises(ValueError, match=r"data.csv, row 4, column 'choice': 'z' was not offered"):
        read_trials(saved(reversal(left="x", right="y", choice=[*"xyzx"])))
    with pytest.raises(ValueError, match=r"data.csv, row 3, column 'outcome': 'oops'"):
        read_trials(saved(reversal(outcome=[1, "oops", 1, -1])), task="reversal")


@pytest.mark.parametrize("name", ["participant", "trial", "choice", "outcome"])
def test_a_missing_column_is_named_with_those_found_and_the_fix(saved, name):
    with pytest.raises(ValueError, match=rf"no column '{name}'.*'other'.*--column {name}="):
        read_trials(saved(reversal().rename(columns={name: "other"})))


def test_a_dataframe_gives_its_files_result_and_is_left_unchanged(saved):
    frame = risk([20, 10, None, 10], age=30.0, note=[" a", None, "b", "c"], rt=[0.5, 1, None, 2])
    frame = frame.assign(ok=True, choice=frame["choice"].astype("category")).set_axis([9, 7, 5, 3])
    before = frame.copy()
    trials = read_trials(frame, task="risk")
    assert_frame_equal(trials, read_trials(saved(frame), task="risk"))
    assert_frame_equal(frame, before)
    assert frame.attrs == {}
    assert (trials.dtypes[["participant", "block", "domain", "choice", "note"]] == USUAL_TEXT).all()
