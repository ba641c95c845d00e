"""A folder holds one run, whole, and only our own files are ever removed."""

import shutil
from itertools import count

import pytest

from choicegym.support.outputs import MANIFEST, Outputs

PATTERNS = ("page.html", "tables/*.csv", "figures/*.svg")
FIRST = {"page.html": "1", "tables/a.csv": "1", "tables/b.csv": "1", "figures/a.svg": "1"}
SECOND = {"page.html": "2", "tables/b.csv": "2", "tables/c.csv": "2"}


def write(folder, files, patterns=PATTERNS, overwrite=True):
    with Outputs(folder, patterns, overwrite).staged() as staging:
        for name, text in files.items():
            (staging / name).parent.mkdir(exist_ok=True)
            (staging / name).write_text(text)


def contents(folder):
    names = {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}
    return {name: (folder / name).read_text("utf-8") for name in names if not name.startswith(".")}


def test_a_run_replaces_the_last_of_its_kind_alone(tmp_path):
    write(tmp_path, {"trials.csv": "cohort"}, ["trials.csv"])
    write(tmp_path, FIRST, overwrite=False)
    write(tmp_path, SECOND)
    assert contents(tmp_path) == SECOND | {"trials.csv": "cohort"}
    assert {p.name for p in tmp_path.iterdir()} == {"page.html", "tables", "trials.csv", MANIFEST}


def test_a_users_files_and_edits_stay_and_are_named(tmp_path):
    write(tmp_path, FIRST)
    theirs = {"tables/a.csv": "edited", "tables/mine.csv": "mine", "notes.txt": "mine"}
    for name, text in theirs.items():
        (tmp_path / name).write_text(text)
    with pytest.warns(UserWarning, match="'tables/a.csv', 'tables/mine.csv' in"):
        write(tmp_path, SECOND)
    assert contents(tmp_path) == SECOND | theirs


def test_a_failure_at_any_move_leaves_the_last_run_and_no_moment_mixes_two(tmp_path, monkeypatch):
    write(tmp_path, FIRST)
    listed, move = (tmp_path / MANIFEST).read_text("utf-8"), shutil.move
    for failing in count():
        moves = count()

        def moving(source, target, moves=moves, failing=failing):
            assert len(set(contents(tmp_path).values())) <= 1
            if next(moves) == failing:
                raise PermissionError("It is open in a spreadsheet.")
            move(source, target)

        monkeypatch.setattr(shutil, "move", moving)
        try:
            write(tmp_path, SECOND)
        except PermissionError:
            assert (
                contents(tmp_path) == FIRST and (tmp_path / MANIFEST).read_text("utf-8") == listed
            )
        else:
            break
    assert failing > len(FIRST) + len(SECOND) and contents(tmp_path) == SECOND


def test_nothing_goes_unasked_and_no_folder_is_replaced(tmp_path):
    write(tmp_path, {"tables/a.csv": "1"})
    with pytest.raises(FileExistsError, match=r"a\.csv"):
        write(tmp_path, SECOND, overwrite=False)
    (tmp_path / "page.html").mkdir()
    with pytest.raises(IsADirectoryError):
        write(tmp_path, SECOND)
    assert contents(tmp_path) == {"tables/a.csv": "1"}


def test_a_damaged_list_removes_nothing(tmp_path):
    write(tmp_path, FIRST)
    (tmp_path / MANIFEST).write_bytes(b"\xff\x00 damaged")
    with pytest.warns(UserWarning, match="Not from this run"):
        write(tmp_path, SECOND)
    assert contents(tmp_path) == FIRST | SECOND
