"""Rows in equal rows out: each is a trial, or is counted with the reason why not."""

import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from choicegym import read_trials, reading_summary
from choicegym.support.pandas_versions import with_usual_text

HEADER = "participant,trial,phase,choice,outcome"
NOT_TRIALS = {
    "": "empty",
    ",,,,": "empty",
    "  ": "empty",
    HEADER: "repeating the header",
    "\ufeff" + HEADER: "repeating the header",
    "# restarted": "with a comment",
    "END OF FILE": "with END OF FILE",
    "a,0,practice,1,1": "by drop= on 'phase'",
}
BY_NAME = {"from_filename": "{participant}.*", "row_order": True}
reusing_files = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@reusing_files
@given(
    st.lists(st.sampled_from([*NOT_TRIALS, None, None]), max_size=12),
    st.integers(0, 2),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(",;\t"),
)
def test_every_line_is_accounted_for(write, kinds, titles, end, separator):
    kinds = [None, "a,0,practice,1,1", *kinds, None]
    lines = [f"a,{n},main,{n % 2},{n}" if k is None else k for n, k in enumerate(kinds, start=1)]
    text = end.join(["My study"] * titles + [HEADER, *lines, ""]).replace(",", separator)
    trials = read_trials(write(text), drop={"phase": "practice"}, options=[0, 1])
    summary = reading_summary(trials)
    reasons = [NOT_TRIALS[kind] for kind in kinds if kind is not None]
    reasons += ["above the header"] * titles
    assert summary.left_out == {why: reasons.count(why) for why in reasons}
    assert summary.rows == titles + len(lines)
    assert trials["outcome"].tolist() == [n for n, k in enumerate(kinds, start=1) if k is None]


def test_excluded_participants_rows_are_counted():
    frame = pd.DataFrame({"participant": [*"aaabbb"], "trial": [1, 2, 3] * 2, "outcome": 1})
    trials = read_trials(frame.assign(choice=[*"xyxxxx"]), exclude="one-option")
    assert "3 of 6 rows: 3 of excluded participants" in str(reading_summary(trials))


@pytest.mark.parametrize("header", ["choice,win", "left,win"])
def test_a_cell_that_equals_its_header_is_a_trial(write, header):
    rows = [f"{1 + n % 2},{'win' if n % 3 else 'loss'}" for n in range(60)]
    columns = {"choice": header.split(",")[0], "outcome": "win"}
    path = write("\n".join([header, *rows]), "rat.csv")
    trials = read_trials(path, columns=columns, task="reversal", **BY_NAME)
    assert trials["outcome"].tolist() == [1 if n % 3 else -1 for n in range(60)]


@pytest.mark.parametrize("separator", ["\t", ",", ";", "   "])
@pytest.mark.parametrize(
    ("choices", "outcomes"), [("21", "01"), (["left", "right"], ["loss", "win"]), ("ab", "01")]
)
@pytest.mark.parametrize("period", [2, 3])
def test_a_file_with_no_header(write, separator, choices, outcomes, period):
    rows = [(choices[n % 2], outcomes[n % period > 0]) for n in range(60)]
    path = write("".join(separator.join(row) + "\n" for row in rows), "rat.txt")
    for columns in ({}, {"choice": choices[0], "outcome": outcomes[0]}):
        with pytest.raises(ValueError, match=r"looks like data.*--header"):
            read_trials(path, columns=columns, **BY_NAME)
    trials = read_trials(path, header=["choice", "outcome"], task="reversal", **BY_NAME)
    assert trials["choice"].tolist() == [choice for choice, _ in rows]
    assert trials["outcome"].tolist() == [1 if n % period else -1 for n in range(60)]


def test_a_given_header_must_fit_and_rows_keep_their_numbers(write):
    with pytest.raises(ValueError, match=r"names 2 columns, and .* has 3"):
        read_trials(write("1,1,0\n2,2,1\n"), header="choice,outcome", **BY_NAME)
    with pytest.raises(ValueError, match="row 2, column 'outcome'"):
        read_trials(write("1,1,0\n2,2,x\n"), header=",choice,outcome", **BY_NAME)


def test_a_workbook_with_no_header(tmp_path):
    book = openpyxl.Workbook()
    for row in [(1, 0), (2, 1), (2, 0)]:
        book.active.append(row)
    book.save(path := tmp_path / "rat.xlsx")
    with pytest.raises(ValueError, match="--header"):
        read_trials(path, **BY_NAME)
    assert read_trials(path, header="choice,outcome", **BY_NAME)["outcome"].tolist() == [0, 1, 0]


def test_trials_above_the_header_are_not_taken_for_a_title(write):
    with pytest.raises(ValueError, match="row 1 looks like data, and stands above"):
        read_trials(write(f"a,1,main,1,1\n{HEADER}\na,2,main,2,0\n"))


@pytest.mark.parametrize("closed", [None, 2, 4])
@pytest.mark.parametrize("end", ["\n", "\r"])
def test_a_stray_quotation_mark_swallows_no_row(write, closed, end):
    notes = ['"oops', *("x" + '"' * (n == closed) for n in range(1, 6))]
    rows = [f"a,{n},{n % 2},1,{note}" for n, note in enumerate(notes)]
    with pytest.raises(ValueError, match=r"row 2 .*quotation mark"):
        read_trials(write(end.join(["participant,trial,choice,outcome,note", *rows])))


@reusing_files
@given(st.lists(st.text('ab,;" \n', max_size=5), min_size=2, max_size=5), st.booleans())
def test_quoted_cells_and_uneven_rows_are_split_as_pandas_writes_them(write, notes, uneven):
    frame = pd.DataFrame({"participant": "a", "trial": range(len(notes)), "outcome": 1.0})
    frame = frame.assign(choice="x", note=[f"<{note}>" for note in notes])
    rows = [
        frame[n : n + 1].to_csv(index=False, header=n == 0, lineterminator="\n")[:-1]
        for n in range(len(notes))
    ]
    text = "".join(row + "," * (n * uneven) + "\n" for n, row in enumerate(rows))
    assert_frame_equal(read_trials(write(text)), with_usual_text(frame))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        *(("b.csv", text) for text in ("", "\ufeff", "\r\n\r\n", HEADER, "date,expName\n,\n")),
        ("b.csv", f"{HEADER}\nEND OF FILE"),
        ("b.json", "[]"),
        ("b.xlsx", ""),
    ],
)
def test_an_empty_export_among_others_is_counted_and_named(write, tmp_path, name, content):
    expected = read_trials(write(f"{HEADER}\na,1,main,1,1\na,2,main,2,0\n", "a.csv"))
    empty = write(content, name)
    trials = read_trials(tmp_path)
    assert_frame_equal(trials, expected)
    summary = reading_summary(trials)
    assert (summary.files, summary.empty_files) == (2, [str(empty)])
    assert name in str(summary)
    with pytest.raises(ValueError, match=r"is empty|no rows under"):
        read_trials(empty)


@reusing_files
@given(
    st.lists(st.sampled_from(["é", "5€", "ß", "±", "Müller", "“a”"]), min_size=1, unique=True),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_ids_survive_every_usual_encoding(write, ids, encoding):
    text = "\n".join([HEADER, *(f"{who},{n},main,{n},1" for who in ids for n in (1, 2))])
    assert read_trials(write(text.encode(encoding)))["participant"].unique().tolist() == ids


def test_an_encoding_is_never_guessed(write):
    text = f"{HEADER}\n田中、,1,main,1,1\n"
    for encoding in ("cp932", "utf-16-le"):
        path = write(text.encode(encoding))
        for wrong in (None, "utf-8"):
            with pytest.raises(ValueError, match=encoding):
                read_trials(path, encoding=wrong)
        assert read_trials(path, encoding=encoding)["participant"][0] == "田中、"
