"""Runs the examples of the README and the manual as a reader would, with whatever is installed.

    python scripts/run_examples.py [PAGE...]

Each page gets a new process and an empty folder. The public data sets come from a server on
loopback, which holds the `raw/` copies in ../shared/data. scripts/check_install runs this from a
wheel, and tests/test_docs.py runs the quick examples in its own process.

A `python` or `console` block is quick, and an `sh` block may be slow. A comment above a block can
say `<!-- needs: torch -->`, so that the tests pass over it where that module is missing, or
`<!-- not run: WHY -->`. What is not run is listed at the end.
"""

import argparse
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

_MOST_SECONDS_A_BLOCK = 900
_BLOCK = re.compile(
    r"^(?:<!-- (needs|not run): ([^\n]*) -->\n+)?```(python|console|sh|bash)\n(.*?)^```",
    re.MULTILINE | re.DOTALL,
)
# These install the package or work on its repository, so they are no examples of using it.
_SETUP = re.compile(r"\bpip install|\bscripts/|\.ci/|^(git|pytest)\b|\bvenv\b")


class Example(NamedTuple):
    language: str
    code: str
    """Python, or commands without their prompts."""
    needs: list[str]
    left_out: list[str]


def examples(page: Path) -> list[Example]:
    found = []
    for mark, detail, language, code in _BLOCK.findall(page.read_text(encoding="utf-8")):
        left_out = []
        if mark == "not run":
            code, left_out = "", [f"a {language} block: {detail}"]
        elif language != "python":
            code = code.replace("\\\n", " ")
            lines = (
                re.findall(r"^\$ (.*)", code, re.M) if language == "console" else code.split("\n")
            )
            lines = [line.removeprefix("scripts/run ") for line in lines if line]
            left_out = [line for line in lines if _SETUP.search(line)]
            code = "\n".join(line for line in lines if line not in left_out)
        found.append(Example(language, code, detail.split() if mark == "needs" else [], left_out))
    return found


def run(chosen: list[Example], name: str, shell: Callable[[str], None]) -> dict[str, Any]:
    """Run a page's examples in order, in the current folder, and return their namespace."""
    namespace = {"__name__": "__main__"}
    for example in chosen:
        if example.language == "python":
            exec(compile(example.code, name, "exec"), namespace)
        elif example.code:
            shell(example.code)
    return namespace


def in_bash(commands: str) -> None:
    """Stop at the first failure, and end whatever the commands leave in the background."""
    with subprocess.Popen(["bash", "-e", "-c", commands], start_new_session=True) as process:
        try:
            status = process.wait(_MOST_SECONDS_A_BLOCK)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)
    if status:
        raise subprocess.CalledProcessError(status, commands)


class _RawCopies(SimpleHTTPRequestHandler):
    """Answers NAME/FILE with NAME/raw/FILE."""

    def translate_path(self, path: str) -> str:
        folder, _, file = path.rpartition("/")
        return super().translate_path(f"{folder}/raw/{file}")

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def mirror(data: Path) -> Iterator[dict[str, str]]:
    """Serve the data sets in `data` on loopback, and yield the environment that points there."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_RawCopies, directory=data)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        direct = ",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy")]))
        try:
            yield {"CHOICEGYM_DATA_MIRROR": address, "no_proxy": direct}
        finally:
            server.shutdown()


def passes(page: Path, environment: dict[str, str]) -> bool:
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as cache:
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        result = subprocess.run(
            [sys.executable, "-P", Path(__file__).resolve(), "--here", page.name],
            cwd=folder,
            env=os.environ | environment | {"CHOICEGYM_DATA": cache, "PATH": path},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
    count = sum(bool(example.code) for example in examples(page))
    verdict = f"FAILED\n{result.stdout[-4000:]}" if result.returncode else "ran"
    print(
        f"{page.name}: {count} examples, {time.monotonic() - started:.0f} s, {verdict}", flush=True
    )
    return not result.returncode


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pages", nargs="*", metavar="PAGE", help="such as tutorial.md")
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data")
    parser.add_argument(
        "--here", action="store_true", help="run in this process and folder, with no server"
    )
    options = parser.parse_args()
    named = {page.name: page for page in PAGES}
    if unknown := [name for name in options.pages if name not in named]:
        parser.error(f"there is no page {unknown[0]}")
    pages = [named[name] for name in options.pages or named]
    if options.here:
        # Unwinding at once ends any server that an example started.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda *_: sys.exit("Stopped."))
        for page in pages:
            run(examples(page), page.name, in_bash)
        return
    if not any(options.data.glob("*/raw")):
        parser.error(f"{options.data} holds no NAME/raw folder; name the right one with --data")
    with mirror(options.data) as environment:
        runnable = [page for page in pages if any(example.code for example in examples(page))]
        failed = [page.name for page in runnable if not passes(page, environment)]
    for page in pages:
        for line in (line for example in examples(page) for line in example.left_out):
            print(f"Not run, in {page.name}: {line}")
    sys.exit(f"Examples failed in {', '.join(failed)}." if failed else 0)


if __name__ == "__main__":
    main()
