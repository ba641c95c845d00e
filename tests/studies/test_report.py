import base64
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from choicegym.analysis import plots
from choicegym.studies.reports.page import Report
from choicegym.studies.reports.tables import as_columns, display
from choicegym.support.outputs import MANIFEST

MARKUP = '<script>"x"</script>'


def example(*, simulated=False):
    report = Report(f"Study {MARKUP}", simulated=simulated, seed=0, subtitle=MARKUP)
    report.section(MARKUP)
    for add in (report.paragraph, report.note, report.warning):
        add(MARKUP)
    report.bullets([MARKUP])
    report.table("long", pd.DataFrame({MARKUP: "=1+1", "value": np.arange(100) / 7}), MARKUP)
    report.figure("traces", plots.traces([[[0], [1]]], [MARKUP]), MARKUP)
    return report


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_page_stands_alone_and_text_stays_text(tmp_path):
    report = example()
    page = report.write(tmp_path, pdf=True).read_text("utf-8")
    assert set(files(tmp_path)) == {*report.paths(tmp_path, pdf=True), tmp_path / MANIFEST}
    assert "<script" not in page and "&lt;script&gt;" in page
    links = re.findall(r'(?:href|src)="([^"]*)"', page)
    assert all(link.startswith(("#", "data:")) for link in links)
    (image,) = (link.split(",")[1] for link in links if link.startswith("data:image"))
    assert base64.b64decode(image) == (tmp_path / "figures/traces.svg").read_bytes()
    assert "Seed 0." in page and f"pandas&nbsp;{pd.__version__}" in page
    assert "simulated" not in page.casefold()


def test_a_long_table_is_cut_in_the_page_only(tmp_path):
    page = example().write(tmp_path).read_text("utf-8")
    assert page.count("<tr>") == 31 and "first 30 of 100 rows" in page
    saved = pd.read_csv(tmp_path / "tables/long.csv")
    np.testing.assert_allclose(saved["value"], np.arange(100) / 7)
    assert saved[MARKUP][0] == "'=1+1"


def test_simulated_data_is_labelled_everywhere(tmp_path):
    page = example(simulated=True).write(tmp_path).read_text("utf-8")
    for tag, count in (("title", 1), ("h1", 1), ("figcaption", 2)):
        texts = re.findall(f"<{tag}>(.*?)</{tag}>", page, re.DOTALL)
        assert ["simulated data" in text.casefold() for text in texts] == [True] * count
    assert 'class="box banner"' in page
    assert pd.read_csv(tmp_path / "tables/long.csv")["simulated"].all()
    assert "Simulated data" in (tmp_path / "figures/traces.svg").read_text("utf-8")


def test_any_figure_is_drawn_once_and_left_as_it_was(tmp_path):
    figure, draws = Figure(), []
    figure.add_subplot().set_xlabel("不安")
    figure.canvas.mpl_connect("draw_event", draws.append)
    report = Report("Own figure", simulated=True)
    report.figure("own", figure, "A user's figure.")
    report.write(tmp_path)
    assert len(draws) == 1 and not figure.texts


def test_an_existing_file_stops_all_writing(tmp_path):
    mine = tmp_path / "figures/traces.svg"
    mine.parent.mkdir()
    mine.write_bytes(b"mine")
    with pytest.raises(FileExistsError, match=r"traces\.svg"):
        example().write(tmp_path)
    assert files(tmp_path) == {mine: b"mine"}
    example().write(tmp_path, overwrite=True)
    assert b"<svg" in mine.read_bytes()


def test_an_interruption_leaves_no_partial_file(tmp_path, monkeypatch):
    example().write(tmp_path)
    before = files(tmp_path)

    def interrupted(path, content):
        with path.open("wb") as file:
            file.write(content[:10])
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "write_bytes", interrupted)
    with pytest.raises(KeyboardInterrupt):
        example().write(tmp_path, overwrite=True)
    assert files(tmp_path) == before


def test_names_stay_inside_the_folder_and_apart(tmp_path):
    report = Report("Names")
    for name in ("../a b", "A/B", "a_b"):
        report.table(name, pd.DataFrame({"x": [1]}), "")
    report.write(tmp_path)
    names = {path.name for path in (tmp_path / "tables").iterdir()}
    assert names == {"a_b.csv", "A_B_2.csv", "a_b_3.csv"}


def test_numbers_and_headers_are_readable():
    table = pd.DataFrame(
        {
            "p": [0.0004, 0.0234],
            "ibic": [15697.01, 15771.33],
            "estimate": [-0.12345, np.nan],
            "bf": [3.2e12, 2e-7],
            "r_hat": [1.0, 1.0],
            "n_trials": [21420, 3],
            "converged": [True, False],
        },
        index=pd.Index(["007", "7"], name="participant"),
    )
    shown = display(as_columns(table), 10)
    assert shown.headers[:5] == ["Participant", "p", "iBIC", "Estimate", "BF"]
    assert shown.rows == [
        ("007", "< 0.001", "15,697.0", "−0.123", "3.2e+12", "1.000", "21,420", "yes"),
        ("7", "0.023", "15,771.3", "–", "2.0e−07", "1.000", "3", "no"),
    ]
