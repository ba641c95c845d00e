"""Every example in the README and the manual runs, and every link in them leads somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

import choicegym as cg
from choicegym.cli import app

ROOT = Path(__file__).parents[1]
PAGES = {
    path: path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
EXAMPLE = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [p for p, text in PAGES.items() if EXAMPLE.search(text)], ids=lambda p: p.name
)
def test_examples_run(page, tmp_path, monkeypatch, request):
    examples = EXAMPLE.findall(PAGES[page])
    if any("data/" in code for _, code in examples):
        (tmp_path / "data").symlink_to(request.getfixturevalue("shared") / "data")
    if any("datasets." in code for _, code in examples):
        # With the authors' files in the cache already, nothing is downloaded.
        for raw in request.getfixturevalue("shared").glob("data/*/raw"):
            shutil.copytree(raw, tmp_path / "cache" / raw.parent.name)
        monkeypatch.setenv("CHOICEGYM_DATA", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for language, code in examples:
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
            continue
        for line in re.findall(r"^\$ (.*)", code.replace("\\\n", " "), re.MULTILINE):
            program, *arguments = shlex.split(line, comments=True)
            result = CliRunner().invoke(app, arguments, catch_exceptions=False)
            assert (program, result.exit_code) == ("choicegym", 0), result.output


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
    listed = set(re.findall(r"`(\w+)", PAGES[ROOT / "docs/interface.md"]))
    assert [name for name in cg.__all__ if getattr(cg, name) is None or name not in listed] == []
