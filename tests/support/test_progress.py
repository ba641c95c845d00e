import sys

import pytest

from choicegym.support import progress as shown


@pytest.mark.parametrize("terminal", ["", "1"])
def test_progress_names_its_unit_its_total_and_its_place(terminal, monkeypatch, capsys):
    monkeypatch.setattr(shown, "QUIET_SECONDS", -1)
    monkeypatch.setattr(shown, "LOG_INTERVAL_SECONDS", -1)
    monkeypatch.setenv("TTY_COMPATIBLE", terminal or "0")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "120")
    with shown.progress("Reading", 2_000, "files") as advance:
        advance(1_500)
    with shown.numbered("model", 2, 6), shown.progress("Fitting rw") as advance:
        advance(243)
    text = capsys.readouterr().err
    for part in ("1,500 of 2,000 files", "Fitting rw (model 2 of 6)", "243 steps so far"):
        assert part in text


@pytest.mark.filterwarnings("error")
def test_a_notebook_without_widgets_gets_lines_and_no_warning(monkeypatch, capsys):
    monkeypatch.setattr(shown, "QUIET_SECONDS", -1)
    monkeypatch.setattr(shown, "LOG_INTERVAL_SECONDS", -1)
    monkeypatch.setattr("rich.console._is_jupyter", lambda: True)
    monkeypatch.setitem(sys.modules, "ipywidgets", None)
    with shown.progress("Reading", 2, "files") as advance:
        advance(1)
    assert capsys.readouterr().err == "Reading: 1 of 2 files\n"
