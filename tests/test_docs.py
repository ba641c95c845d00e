"""Every example in the README and the manual runs, and every link in them leads somewhere."""

import ast
import os
import re
import runpy
import shlex
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

import choicegym as cg
from choicegym.cli import app

ROOT = Path(__file__).parents[1]
runner = SimpleNamespace(**runpy.run_path(ROOT / "scripts/run_examples.py"))
PAGES = {path: path.read_text(encoding="utf-8") for path in runner.PAGES}
LISTED = set(re.findall(r"`([\w.]+)", PAGES[ROOT / "docs/interface.md"]))


def quick_examples(page):
    return [
        example
        for example in runner.examples(page)
        if example.language in ("python", "console") and all(map(find_spec, example.needs))
    ]


def in_this_process(commands):
    for line in commands.splitlines():
        program, *arguments = shlex.split(line, comments=True)
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert (program, result.exit_code) == ("choicegym", 0), result.output


@pytest.fixture
def public_data(shared, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("CHOICEGYM_DATA", str(tmp_path_factory.mktemp("cache")))
    with runner.mirror(shared / "data") as environment:
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        yield


@pytest.mark.parametrize("page", [p for p in PAGES if quick_examples(p)], ids=lambda p: p.name)
def test_examples_run(page, tmp_path, monkeypatch, request):
    examples = quick_examples(page)
    if any("datasets." in example.code for example in examples):
        request.getfixturevalue("public_data")
    monkeypatch.chdir(tmp_path)
    namespace = runner.run(examples, page.name, in_this_process)
    if page.name == "tutorial.md":
        check_the_tutorials_story(SimpleNamespace(**namespace))


def check_the_tutorials_story(found):
    """Its text draws these conclusions, and its figures are the ones that its code saves."""
    assert list(cg.compare(found.fits).index) == ["fu_rp+trace", "fu_rp", "rw", "fu"]
    before = cg.predictive_check(found.fits["fu_rp"], task="reversal", only="win_stay")
    assert before.table["outside"].all()
    assert found.check.misses.empty
    assert found.recovery.parameters["r"].idxmin()[1] == "perseveration"
    change = found.by_phase.contrast("phase", "late", "early")
    assert change.loc["learning_rate_neg", "low"] > 0 > change.loc["inverse_temperature", "high"]
    assert change["p_direction"]["learning_rate_pos"] < change["p_direction"]["learning_rate_neg"]
    assert list(Path("report/tables").glob("*effects_effects.csv"))
    saved, shown = ({p.name for p in at.glob("tutorial-*.png")} for at in (Path(), ROOT / "docs"))
    assert saved == shown


def test_the_runner_accounts_for_every_line_and_stops_at_a_failure(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = tmp_path / "page.md"
    page.write_text(
        "```sh\nscripts/run pip install .\npytest\nscripts/run touch \\\n one\n```\n"
        "<!-- not run: it needs a cluster -->\n```sh\ntouch two\n```\n"
        "```console\n$ false\nits output\n$ touch three\n```\n"
    )
    examples = runner.examples(page)
    left_out = [line for example in examples for line in example.left_out]
    assert left_out == ["pip install .", "pytest", "a sh block: it needs a cluster"]
    if not shutil.which("bash") or os.name == "nt":
        pytest.skip("needs a POSIX shell")
    with pytest.raises(subprocess.CalledProcessError):
        runner.run(examples, page.name, runner.in_bash)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["one", "page.md"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        path = (page.parent / target).resolve() if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", PAGES[path], re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    assert [
        p.name for p in ROOT.glob("docs/*.md") if f"docs/{p.name}" not in PAGES[ROOT / "README.md"]
    ] == []


def test_every_public_name_loads_and_is_in_the_interface():
    assert [name for name in cg.__all__ if getattr(cg, name) is None or name not in LISTED] == []


def names_used(page):
    """What a page's text or code takes from the package, as paths under `choicegym`."""
    yield from re.findall(r"\bcg\.([a-zA-Z]\w*)", PAGES[page])
    yield from re.findall(r"\bchoicegym\.([\w.]+)\(", PAGES[page])
    for code in re.findall(r"^```python\n(.*?)^```", PAGES[page], re.MULTILINE | re.DOTALL):
        for node in ast.walk(ast.parse(code)):
            if isinstance(node, ast.Import | ast.ImportFrom):
                start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for path in (start + alias.name for alias in node.names):
                    if path.startswith("choicegym."):
                        yield path.removeprefix("choicegym.")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manual_uses_only_the_documented_interface(page):
    # NAME stands for any name.
    public = {*cg.__all__, "NAME"} | {n.removeprefix("choicegym.") for n in LISTED if "." in n}
    assert set(names_used(page)) - public == set()
