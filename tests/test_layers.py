"""Imports run one way, and making an environment stays light."""

import ast
import graphlib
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


def imported_names(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def imported_folders(source):
    for package, folder, *_ in (f"{name}.".split(".") for name in imported_names(source)):
        if package == "choicegym":
            yield folder if folder in HEIGHT else "api"


def test_the_check_sees_every_form_of_import():
    source = (
        "import choicegym\nfrom choicegym import envs\ndef f(): from choicegym.studies.x import y"
    )
    assert set(imported_folders(source)) == {"api", "envs", "studies"}


@pytest.mark.parametrize("folder", sorted(HEIGHT))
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


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions and those for type checkers count too."""
    modules = {
        ".".join(("choicegym", *path.relative_to(ROOT).with_suffix("").parts))
        .replace("choicegym.api", "choicegym")
        .removesuffix(".__init__"): path
        for folder in HEIGHT
        for path in (ROOT / folder).rglob("*.py")
    }
    graph = {}
    for module, path in modules.items():
        names = imported_names(path.read_text(encoding="utf-8"))
        graph[module] = {n if n in modules else n.rpartition(".")[0] for n in names} & set(modules)
    assert "choicegym.agents.model" in graph["choicegym.fitting.fit"]
    graphlib.TopologicalSorter(graph).prepare()
