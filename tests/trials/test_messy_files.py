"""Files as people and spreadsheets save them give the clean file's result, or name the cause."""

import re
from functools import partial

import openpyxl
import pytest
from pandas.testing import assert_frame_equal

from choicegym.trials.reading.participants import read_participants
from choicegym.trials.reading.reader import read_trials

RISK = """participant,block,domain,trial,left,right,choice,outcome,rt
007,1,gain,1,risky,sure10,risky,20,0.512
007,1,gain,2,sure10,zero_b,,,
007,2,loss,1,risky,sure10,sure10,-10,1.734
Müller,1,gain,1,sure10,risky,sure10,10,1.25
"""
REVERSAL = """participant,condition,trial,choice,outcome,rt
Zoë,LVLN,1,1,1.0,1.512
Zoë,LVLN,2,2,0.0,0.734
Zoë,LVLN,3,,,
P2,HVHN,1,2,0.0,2.5
"""
PEOPLE = """participant,group,trait_anxiety
007,low,41.5
Müller,high,60.25
NA,high,
"""
TABLES = {
    "risk": (RISK, partial(read_trials, task="risk")),
    "reversal": (REVERSAL, partial(read_trials, task="reversal")),
    "participants": (PEOPLE, read_participants),
}


def header(change):
    return lambda text: change(text.partition("\n")[0]) + "\n" + text.partition("\n")[2]


def german(text):
    return text.replace(",", ";").replace(".", ",")


def empty_row(text):
    return "\n" + "," * text.partition("\n")[0].count(",") + "\n"


CHANGES = {
    "semicolons and decimal commas": german,
    "quoted decimal commas": lambda text: re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', text),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces after commas": lambda text: text.replace(",", ", "),
    "all quoted": lambda text: "\ufeff" + re.sub(r"[^,\n]+", r'"\g<0>"', text),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "windows line ends": lambda text: text.replace("\n", "\r\n"),
    "old mac line ends": lambda text: text.replace("\n", "\r"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "unicode text": lambda text: text.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "header case": header(str.upper),
    "header spaces": header(lambda line: " " + line.replace(",", " , ").replace("_", " ").title()),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n  \n"),
    "empty rows": lambda text: text.replace("\n", empty_row(text)),
    "trailing empty columns": lambda text: text.replace("\n", ",,\n"),
    "trailing separators below the header": lambda t: t.replace("\n", ",\n").replace(
        ",\n", "\n", 1
    ),
    "title": lambda text: "Choice and outcome by participant and trial, 2024\n\n" + text,
    "separator line": lambda text: "sep=;\n" + german(text),
    "full-width digits": lambda text: text.replace(".5", "．５"),
    "minus signs": lambda text: text.replace("-", "−"),
    "german excel": lambda text: (
        german("Studie 1,," + empty_row(text) + text).replace("\n", ";\r\n").encode("cp1252")
    ),
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="data.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("table", TABLES)
def test_the_clean_files_result(saved, table, change):
    text, read = TABLES[table]
    assert_frame_equal(read(saved(CHANGES[change](text))), read(saved(text)))


def test_the_clean_files_values(saved):
    trials = read_trials(saved(REVERSAL), task="reversal").fillna({"outcome": 9, "rt": 9})
    assert trials["outcome"].tolist() == [1, -1, 9, -1]
    assert trials["rt"].tolist() == [1.512, 0.734, 9, 2.5]
    people = read_participants(saved(PEOPLE))
    assert people["participant"].tolist() == ["007", "Müller", "NA"]
    assert people["trait_anxiety"].sum() == 101.75


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the study"])
    for name, text in sheets.items():
        sheet = book.create_sheet(name)
        for line in ["A title", "", *text.splitlines()]:
            numeric = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?").fullmatch
            sheet.append([float(c) if numeric(c) else c or None for c in line.split(",")])
    book.save(path)
    return path


@pytest.mark.parametrize("table", TABLES)
def test_a_workbook_with_notes_and_a_title(saved, tmp_path, table):
    text, read = TABLES[table]
    assert_frame_equal(read(workbook(tmp_path / "a.xlsx", data=text)), read(saved(text)))


def test_a_workbook_with_several_tables_or_an_error(tmp_path):
    path = workbook(
        tmp_path / "a.xlsx", one=REVERSAL, two=REVERSAL.replace("Zoë", "Al").replace("P2", "P3")
    )
    with pytest.raises(ValueError, match="sheets 'one', 'two'"):
        read_trials(path)
    assert (len(read_trials(path, sheet="two")), len(read_trials(path, sheet="*"))) == (4, 8)
    with pytest.raises(ValueError, match=r"\[one\], row 4, column 'outcome': '#DIV/0!'"):
        read_trials(workbook(path, one=REVERSAL.replace("1.0", "#DIV/0!")))


@pytest.mark.parametrize(
    ("cell", "decimal", "value"),
    [("1,200", ",", 1.2), ("1,200", ".", 1200), ("1.200", ",", 1200), ("1.200", ".", 1.2)],
)
def test_an_ambiguous_number_is_refused_until_declared(saved, cell, decimal, value):
    path = saved(f"participant;income\na;800\nb;{cell}\n")
    with pytest.raises(ValueError, match=rf"row 3, column 'income': '{cell}'.*decimal="):
        read_participants(path)
    assert read_participants(path, decimal=decimal)["income"].tolist() == [800, value]


@pytest.mark.parametrize("cell", ["1.200,5", "1,200.5", "1 200,5"])
def test_grouped_thousands(saved, cell):
    assert read_participants(saved(f"participant;income\na;{cell}\n"))["income"][0] == 1200.5


def test_another_encoding_is_declared(saved):
    path = saved(REVERSAL.replace("Zoë", "田中").encode("cp932"))
    assert read_trials(path, encoding="cp932")["participant"][0] == "田中"


@pytest.mark.parametrize("slip", ["gain.", "ｇａｉｎ"])
def test_a_slip_in_a_condition_makes_no_new_level(saved, slip):
    assert_frame_equal(read_trials(saved(RISK.replace("gain", slip, 1))), read_trials(saved(RISK)))


def test_labels_that_differ_in_case_are_one(saved):
    text = RISK.replace("2,loss,1,risky", "2,Loss,1,RISKY")
    assert_frame_equal(read_trials(saved(text)), read_trials(saved(RISK)))
    people = read_participants(saved("participant,sex,gene\na,f,AA\nb,F,Aa\nc,f,aa\n"))
    assert (people["sex"].nunique(), people["gene"].nunique()) == (1, 3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (RISK.partition("\n")[0], "no rows under the header"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\x81\x8d", "is not text"),
        (RISK + "Müller,1,gain,2,sure10,risky", "row 6 has fewer cells"),
        (RISK.replace("0.512", "0,512"), "row 2 has 10 cells, but the header has 9"),
        (RISK.replace("0.512", '"0.512'), "row 2.*quotation mark"),
        (RISK.replace(",rt", ",Choice"), "two columns named 'choice'"),
        (
            RISK.replace("007,1,gain,1", "007,1.,gain,1") + "P3,2,loss,1,risky,sure10,risky,0,1",
            "row 2, column 'block': '1.' labels only",
        ),
        (REVERSAL.replace("Zoë,LVLN,3", "zoë,LVLN,3"), "row 4.*spelled in several ways"),
        (REVERSAL + "Total,,7,,1,\n", "row 6.*row of totals"),
        ("A title\n\n" + RISK.replace("\n", "\n\n").replace("-10", "x"), "row 9, column 'outcome'"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(saved, content, message):
    with pytest.raises(ValueError, match=message):
        read_trials(saved(content))


@pytest.mark.parametrize("name", ["a.xlsx", "a.xls", "a.parquet", "a.json", "a.psydat"])
def test_a_file_that_is_not_what_its_name_says(saved, name):
    with pytest.raises(ValueError, match=name):
        read_trials(saved(RISK, name))
