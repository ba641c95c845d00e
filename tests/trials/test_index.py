import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from choicegym.support.pandas_versions import STR
from choicegym.trials.index import index_trials
from choicegym.trials.labels import decode, encode, natural_order, option_label


def table(**columns):
    n = max(len(values) for values in columns.values() if isinstance(values, list))
    return pd.DataFrame({"participant": "a", "trial": range(n), "outcome": 1.0} | columns)


def study(seed=0, participants=3, trials=5):
    rng = np.random.default_rng(seed)
    rows = [
        (f"p{who}", block, place, trial, *rng.permutation(["x", "y"]), rng.choice(["x", "y"]))
        for who in range(8, 8 + participants)
        for place, block in enumerate(rng.permutation(["u", "v"]), start=1)
        for trial in range(1, trials + 1)
    ]
    names = ["participant", "block", "block_index", "trial", "left", "right", "choice"]
    return pd.DataFrame(rows, columns=names).assign(outcome=rng.choice([-1.0, 1.0], len(rows)))


def pairs(index):
    starts = index.block_starts[:-1]
    sides = index.offered[starts]
    return [index.options[left] + index.options[right] for left, right in sides]


def test_labels_sort_naturally():
    labels = ["S10", "s2", "10", "-1", "2", "007", "7", "a"]
    assert natural_order(labels) == ("-1", "2", "007", "7", "10", "a", "s2", "S10")
    assert [option_label(value) for value in (1.0, "1.0", " 1", "NA", None)] == [*"111", "", ""]


@given(
    st.lists(st.sampled_from(["a", "b", " a", "10", "9", "", None]), min_size=1, max_size=9),
    st.sampled_from([1, 300]),
    st.sampled_from([1, 200]),
    st.sampled_from([STR, "object", "category"]),
)
def test_codes_stand_for_their_cells_however_the_column_is_stored(cells, run, repeats, dtype):
    cells = [cell for cell in cells for _ in range(run)] * (repeats if run == 1 else 1)
    column = pd.concat([pd.Series(["unused", *cells], dtype=dtype)] * 2).drop(index=0)
    (codes,), labels = encode([column])
    expected = [(cell or "").strip() for cell in cells] * 2
    assert decode(codes, labels).fillna("").tolist() == expected
    assert set(labels) == set(expected) - {""}


@pytest.mark.parametrize("late", ["blue", "blu", "blue sky", "orange1", "orange12", "é", None])
def test_a_label_first_seen_far_down_a_long_column_is_its_own(late):
    column = pd.Series(["x", *["blue", "orange1", None] * 15_000, late], dtype=STR)[1:]
    column = column.mask(column.index == 2)
    (codes,), labels = encode([column])
    assert decode(codes, labels).equals(column.reset_index(drop=True))


@pytest.mark.parametrize("participants", [126, 127, 128, 129, 300])
def test_many_participants_keep_their_own_codes(participants):
    frame = study(participants=participants, trials=2).sample(frac=1, random_state=0)
    index = index_trials(frame)
    assert len(index.participants) == participants
    assert index.block_participant.tolist() == np.repeat(range(participants), 2).tolist()


@given(st.integers(0, 1000), st.sampled_from([STR, "object", "category"]))
def test_order_and_fingerprint_ignore_row_order_and_types(seed, dtype):
    frame = study(seed)
    texts = dict.fromkeys(["participant", "block", "left", "right", "choice"], dtype)
    shuffled = frame.sample(frac=1, random_state=seed).astype(texts).assign(extra=1)
    before = shuffled.copy()
    index = index_trials(shuffled)
    assert shuffled.index[index.rows].tolist() == list(range(len(frame)))
    assert index.participants == ("p8", "p9", "p10")
    assert index.block_starts.tolist() == list(range(0, 31, 5))
    assert [index.options[code] for code in index.choice] == frame["choice"].tolist()
    assert index.column("outcome").tolist() == frame["outcome"].tolist()
    assert index.fingerprint() == index_trials(frame).fingerprint()
    pd.testing.assert_frame_equal(shuffled, before)


def test_fingerprint_tells_different_trials_apart():
    frame = study()
    flipped = frame.assign(outcome=frame["outcome"] * np.where(frame.index == 7, -1, 1))
    missed = frame.assign(choice=frame["choice"].mask(frame.index == 7))
    renamed = frame.replace("p8", "p7")
    tables = [frame, flipped, missed, renamed, frame.iloc[1:]]
    assert len({index_trials(each).fingerprint() for each in tables}) == len(tables)
    assert index_trials(frame.drop(columns=["left", "right"])).fingerprint() == (
        index_trials(frame).fingerprint()
    )


def test_floats_from_pandas_read_as_labels_and_a_miss_has_no_outcome():
    index = index_trials(table(choice=[2.0, np.nan, 1.0], best=[1, 1, 2], outcome=[1, -2, None]))
    assert (index.options, index.has_sides) == (("1", "2"), False)
    assert (index.choice.tolist(), index.best.tolist()) == ([1, -1, 0], [0, 0, 1])
    assert index.choice.dtype == index.offered.dtype == np.int32
    np.testing.assert_array_equal(index.outcome, [1, np.nan, np.nan])


def test_pairs_are_inferred_for_those_who_chose_one_option():
    assert pairs(index_trials(table(participant=[*"aabb"], choice=[*"yyxy"]))) == ["xy", "xy"]
    frame = table(participant=[*"aaaabbbb"], block=[1, 1, 2, 2] * 2, choice=[*"ABDDBBCD"])
    assert pairs(index_trials(frame)) == ["AB", "CD", "AB", "CD"]


def test_by_block():
    index = index_trials(study().assign(stai=40))
    blocks = index.by_block(["participant", "block_index", "STAI"])
    assert blocks.to_dict("list") == {
        "participant": ["p8", "p8", "p9", "p9", "p10", "p10"],
        "block_index": [1, 2] * 3,
        "STAI": [40] * 6,
    }
    with pytest.raises(ValueError, match="'trial' varies inside a block"):
        index.by_block(["trial"])
    with pytest.raises(ValueError, match="no column 'age'"):
        index.by_block(["age"])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"choice": [*"xxx"], "participant": [*"abc"]}, "Only the option 'x'"),
        ({"choice": [*"xyxyz"]}, "row 4, column 'choice': 'z' is one of 3 options"),
        ({"choice": [*"xyz"], "participant": [*"abc"]}, "No block has two options"),
        ({"choice": [*"xy"], "left": "x"}, "no column 'right'"),
        ({"choice": [*"xx"], "left": "x", "right": [*"yx"]}, "row 1.*also in 'left'"),
        ({"choice": [*"xy"], "outcome": [1, np.inf]}, "row 1, column 'outcome': 'inf'"),
        ({"choice": [*"xy"], "participant": ["a", None]}, "row 1, column 'participant'"),
        ({"choice": [*"xy"], "trial": [1, None]}, "row 1, column 'trial'"),
        ({"choice": [*"xy"], "block": "u", "block_index": [1, 2]}, "column 'block_index'"),
        ({"choice": [*"xy"], "option_1": "x", "option_3": "y"}, "no column 'option_2'"),
        ({"choice": [*"xy"], "option_0": "x", "option_1": "y"}, "count from 1"),
        ({"choice": [*"xz"], "option_1": "x", "option_2": "y"}, "row 1.*'z' was not offered"),
        ({"choice": [*"12"]} | {f"option_{n}": n for n in range(1, 22)}, "limit is 20"),
    ],
)
def test_faults_are_named(columns, message):
    with pytest.raises(ValueError, match=message):
        index_trials(table(**columns))
