"""Tables that could be misread are refused, and those that could not are read."""

import io

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from choicegym.trials.reading.participants import join_participants
from choicegym.trials.reading.reader import read_trials

HEADER, ROWS = "participant,trial,choice,outcome\n", "a,1,1,1\na,2,2,0\n"


def table(**columns):
    base = {"participant": "a", "trial": [1, 2, 3, 4], "choice": [1, 2, 1, 2]}
    return pd.DataFrame(base | {"outcome": [1, -1, -1, 1]} | columns)


@pytest.mark.parametrize("code", [0, -1, -999, "timeout"])
def test_an_undeclared_miss_is_not_taken_for_the_second_option(code):
    frame = pd.concat([table(), table(participant="b", choice=[1, code, 1, 1])], ignore_index=True)
    with pytest.raises(ValueError, match=r"row 5, column 'choice'.*missed trial"):
        read_trials(frame)
    assert read_trials(frame, missed=code)["choice"].isna().sum() == 1


@pytest.mark.parametrize("sides", [("left", "right"), ("f", "j")])
def test_sides_are_not_fitted_as_options_when_the_options_move(sides):
    frame = table(choice=sides * 2, stim_left=[*"xxyy"], stim_right=[*"yyxx"])
    with pytest.raises(ValueError, match="--column left=stim_left"):
        read_trials(frame)
    mapped = read_trials(frame, columns={"left": "stim_left", "right": "stim_right"}, sides=sides)
    assert mapped["choice"].tolist() == [*"xyyx"]
    for trials in (
        read_trials(frame, columns={"left": ""}),
        read_trials(frame.assign(stim_left="x", stim_right="y")),
        read_trials(table(choice=sides * 2, p_left=[8, 8, 2, 2], p_right=[2, 2, 8, 8])),
    ):
        assert trials["choice"].tolist() == [*sides * 2]


def test_a_code_for_no_outcome_is_not_taken_for_a_loss():
    with pytest.raises(ValueError, match="row 1, column 'outcome': '-999' looks like a code"):
        read_trials(table(outcome=[1, -999, 1, 1]), task="reversal")


def test_positive_amounts_in_one_unknown_domain_are_not_taken_for_gains():
    frame = table(domain="neg", outcome=[10, 20, 0, 10])
    with pytest.raises(ValueError, match="Losses may be logged as positive"):
        read_trials(frame, task="risk")
    assert read_trials(frame, task="risk", losses="negative")["outcome"].tolist() == [1, 2, 0, 1]


@pytest.mark.parametrize("sides", ["f,j", {"left": "f", "right": "j"}, {"right": "j", "left": "f"}])
def test_other_ways_to_name_the_keys(sides):
    frame = table(left="x", right="y", choice=[*"fjjf"])
    assert read_trials(frame, sides=sides)["choice"].tolist() == [*"xyyx"]


@pytest.mark.parametrize("between", [HEADER, "\ufeff" + HEADER, " , , , \n"])
def test_a_repeated_header_or_a_row_of_spaces_is_passed_over(tmp_path, between):
    more = ROWS.replace("a", "b")
    (tmp_path / "clean.csv").write_text(HEADER + ROWS + more)
    path = tmp_path / "joined.csv"
    path.write_text(HEADER + ROWS + between + more, encoding="utf-8")
    assert_frame_equal(read_trials(path), read_trials(tmp_path / "clean.csv"))
    path.write_text(HEADER + ROWS + between + "b,1,1,oops\n", encoding="utf-8")
    with pytest.raises(ValueError, match="row 5, column 'outcome'"):
        read_trials(path)


def test_json_behind_a_byte_order_mark_in_a_text_file(tmp_path):
    (tmp_path / "a.txt").write_text(table().to_json(orient="records"), encoding="utf-8-sig")
    assert_frame_equal(read_trials(tmp_path / "a.txt"), read_trials(table()))


def test_the_participants_table_may_lie_among_the_trials(tmp_path):
    (tmp_path / "a.csv").write_text(HEADER + ROWS)
    (tmp_path / "scores.csv").write_text("subjID,age\na,30\n")
    assert read_trials(tmp_path, participants=tmp_path / "scores.csv")["age"].tolist() == [30, 30]


def test_a_frame_of_participants_may_name_its_ids_as_a_file_may():
    joined = join_participants(table(), pd.DataFrame({"subjID": ["a"], "age": [30]}))
    assert joined["age"].tolist() == [30] * 4
    with pytest.raises(ValueError, match=r"'who'.*id_column="):
        join_participants(table(), pd.DataFrame({"who": ["a"]}))


def test_refusals_name_the_way_out(tmp_path):
    (tmp_path / "sub").mkdir()
    for block in (1, 2):
        (tmp_path / "sub" / f"a_{block}.csv").write_text(HEADER + ROWS)
    with pytest.raises(FileNotFoundError, match="give a glob"):
        read_trials(tmp_path)
    with pytest.raises(ValueError, match="from_filename"):
        read_trials(tmp_path / "sub")
    for source in (io.StringIO(HEADER), {"participant": ["a"]}):
        with pytest.raises(ValueError, match="Give a file"):
            read_trials(source)
    with pytest.raises(ValueError, match="Our name comes first"):
        read_trials(table().rename(columns={"choice": "key"}), columns={"key": "choice"})
    with pytest.raises(ValueError, match=r"from\. Its columns"):
        read_trials(table(), columns={"participant": "subjID"})
