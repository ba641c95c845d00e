"""Imports run one way, and making an environment stays light."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = [
    {"support"},
    {"envs"},
    {"agents", "trials"},
    {"analysis", "fitting"},
    {"studies"},
    {"papers"},
    {"api"},
]
HEIGHT = {folder: height for height, layer in enumerate(LAYERS) for folder in layer}


def imported_folders(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            continue
        for package, folder, *_ in (f"{name}.".split(".") for name in names):
            if package == "choicegym":
                yield folder if folder in HEIGHT else "api"


def test_the_check_sees_every_form_of_import():
    source = (
        "import choicegym\nfrom choicegym import envs\ndef f(): from choicegym.studies.x import y"
    )
    assert set(imported_folders(source)) == {"api", "envs", "studies"}


@pytest.mark.parametrize("folder", HEIGHT)
def test_imports_run_one_way(folder):
    paths = list((ROOT / folder).rglob("*.py"))
    upward = [
        f"{path.relative_to(ROOT)} imports {other}"
        for path in paths
        for other in imported_folders(path.read_text(encoding="utf-8"))
        if other != folder and HEIGHT[other] >= HEIGHT[folder]
    ]
    assert paths
    assert not upward


def test_an_environment_and_the_command_line_load_no_heavy_library():
    program = (
        "import sys, gymnasium, choicegym.cli\n"
        "gymnasium.make('choicegym:choicegym/Reversal-v0').reset()\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"pandas", "scipy", "numba", "matplotlib", "nutpie", "statsmodels"} & set(loaded)
