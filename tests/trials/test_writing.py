import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from choicegym.support.pandas_versions import STR, with_usual_text
from choicegym.trials.escaping import escape, unescape
from choicegym.trials.reading.reader import read_trials
from choicegym.trials.writing import write_table

IDS = ["=1+1", "+1", "-1", "-2+3", "@a", "<b>x</b>", "'=1+1", "'-1", "'t Hooft", 'a,"b"', "x\ny"]


@given(st.text("'=+-@\t\r 1.ea", max_size=6))
def test_reading_undoes_escaping(text):
    assert unescape(escape(text)) == text
    if escape(text).lstrip().startswith(tuple("=+-@")):
        assert float(text) <= 0


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet"])
def test_ids_and_labels_come_back_as_typed(tmp_path, suffix):
    choices = ["+1", "-1", *["+1"] * (len(IDS) - 2)]
    frame = pd.DataFrame({"participant": IDS, "trial": 1, "choice": choices, "outcome": -1 / 3})
    frame["=odd"] = "=2"
    read = read_trials(write_table(frame, tmp_path / f"a{suffix}"))
    pd.testing.assert_frame_equal(read, with_usual_text(frame), check_exact=True)


@pytest.mark.parametrize("dtype", [STR, "object", "category"])
def test_formulas_stay_text_and_numbers_are_untouched(tmp_path, dtype):
    index = pd.Index(["=1+1", "<b>x</b>"], name="participant", dtype=dtype)
    frame = pd.DataFrame({"@mu": [-1.5, np.nan], "n": [-2, 3]}, index=index)
    with write_table(frame, tmp_path / "a.csv").open(newline="") as file:
        rows = list(csv.reader(file))
    assert rows == [["participant", "'@mu", "n"], ["'=1+1", "-1.5", "-2"], ["<b>x</b>", "", "3"]]


def test_nothing_is_replaced_unasked(tmp_path):
    path = write_table(pd.DataFrame({"a": [1]}), tmp_path / "a.csv")
    with pytest.raises(FileExistsError):
        write_table(pd.DataFrame({"a": [2]}), path)
    assert path.read_text("utf-8") == "a\n1\n"
    assert write_table(pd.DataFrame({"a": []}), path, overwrite=True).read_text("utf-8") == "a\n"
    with pytest.raises(ValueError, match="must end in"):
        write_table(pd.DataFrame({"a": [2]}), tmp_path / "a.xlsx")
    assert list(tmp_path.iterdir()) == [path]
