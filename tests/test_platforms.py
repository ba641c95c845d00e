"""What differs on Windows and on clusters, as far as any system can show it."""

import ast
import ntpath
import os
import socket
import subprocess
import sys
import textwrap
from contextlib import suppress
from pathlib import Path
from types import MappingProxyType

import pytest

from choicegym.studies.reports.page import file_name
from choicegym.support.caches import cache_folder

ROOT = Path(__file__).parents[1]
FOLDERS = ("agents", "analysis", "api", "envs", "fitting", "papers", "studies", "support", "trials")
CACHES = ("CHOICEGYM_CACHE", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "NUMBA_CACHE_DIR", "MPLCONFIGDIR")


def run(program, *arguments, **environment):
    inherited = {name: value for name, value in os.environ.items() if name not in CACHES}
    return subprocess.run(
        [sys.executable, "-c", textwrap.dedent(program), *map(str, arguments)],
        env=inherited | {name: str(value) for name, value in environment.items()},
        capture_output=True,
        encoding="utf-8",
    )


def test_commands_print_any_character_to_a_stream_with_a_code_page():
    program = """
        import typer
        from choicegym import cli

        @cli.app.command()
        def work():
            typer.echo("\\u03b2 is \\u22121")
            raise ValueError("\\u03b1")

        cli.main()
    """
    result = run(program, "work", PYTHONIOENCODING="cp1252")
    assert (result.stdout, result.stderr) == ("β is −1\n", "Error: α\n")


def test_windows_does_not_take_a_formula_for_a_home_folder(monkeypatch):
    monkeypatch.setenv("USERPROFILE", r"C:\Users\me")
    monkeypatch.setenv("USERNAME", "me")
    assert ntpath.expanduser("~ domain") == r"C:\Users\ domain"
    program = """
        import ntpath, os, sys
        from choicegym import cli

        @cli.app.command()
        def work(formula: str):
            print(formula)

        cli.app(["work", "imports are done"], standalone_mode=False)
        os.name, os.path.expanduser = "nt", ntpath.expanduser
        cli.main()
    """
    assert run(program, "work", "~ domain").stdout.splitlines()[-1] == "~ domain"


def test_no_text_file_is_left_to_the_systems_encoding():
    calls = [
        (f"{path.relative_to(ROOT)}:{node.lineno}", ast.unparse(node))
        for folder in FOLDERS
        for path in (ROOT / folder).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Call)
        and getattr(node.func, "attr", "") in ("read_text", "write_text")
    ]
    assert calls
    assert [place for place, call in calls if "utf-8" not in call] == []


def test_workers_end_when_their_parent_is_killed():
    program = """
        import socket, sys, time
        from choicegym.studies.sweeps.job import pack
        from choicegym.studies.sweeps.local import _in_pools

        port = int(sys.argv[1])

        def job():
            with socket.create_connection(("127.0.0.1", port)):
                time.sleep(600)

        list(_in_pools(pack(job), [()], 1))
    """
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(200)
        command = [sys.executable, "-c", textwrap.dedent(program), str(server.getsockname()[1])]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as parent:
            try:
                worker, _ = server.accept()
            finally:
                parent.kill()
    # The connection lasts as long as the worker does. Windows resets it, and others close it.
    with worker, suppress(ConnectionResetError):
        worker.settimeout(200)
        assert worker.recv(1) == b""


@pytest.mark.skipif(sys.platform != "linux", reason="sets the home folder as Linux finds it")
class TestWithNoWritableHome:
    # The tests may run as root, who can write anywhere but inside a file. Numba is left only the
    # place that it uses for a read-only install.
    READ_ONLY = MappingProxyType(
        {"HOME": os.devnull, "NUMBA_CACHE_LOCATOR_CLASSES": "UserWideCacheLocator"}
    )

    def test_every_library_writes_to_the_named_cache(self, tmp_path):
        program = """
            import choicegym
            import matplotlib, nutpie, platformdirs
            from choicegym.agents.compiler.jit import kernel_of_arrays
            from choicegym.support.lists import listing

            kernel_of_arrays(listing)
            print(matplotlib.get_cachedir(), platformdirs.user_cache_dir("choicegym"))
        """
        result = run(program, CHOICEGYM_CACHE=tmp_path, **self.READ_ONLY)
        assert result.returncode == 0, result.stderr
        assert [Path(name).parent for name in result.stdout.split()] == [tmp_path] * 2
        assert (tmp_path / "numba").is_dir() and "temporary" not in result.stderr

    def test_without_one_the_error_says_to_name_one(self):
        program = "import choicegym as cg; cg.simulate('risk', 'rw', n=1)"
        assert "Set CHOICEGYM_CACHE" in run(program, **self.READ_ONLY).stderr.splitlines()[-1]


def test_a_writable_home_is_left_to_other_libraries(tmp_path):
    program = f"import os, choicegym; print(sorted(set(os.environ) & set({CACHES})))"
    result = run(program, CHOICEGYM_CACHE=tmp_path / "cache", HOME=tmp_path)
    assert result.stdout.strip() == "['CHOICEGYM_CACHE']"


@pytest.mark.skipif(sys.platform != "linux", reason="sets the cache folder as Linux finds it")
def test_mcmc_runs_when_another_job_stamps_arvizs_cache_at_the_same_moment(tmp_path):
    program = """
        import os, sys

        overtaken = []

        def rename_first(event, arguments):
            if event == "os.rename" and "daily_warning" in str(arguments[0]) and not overtaken:
                overtaken.append(True)
                os.replace(*arguments[:2])

        sys.addaudithook(rename_first)
        import choicegym as cg

        trials = cg.simulate("reversal", "rw", n=12, seed=0).trials
        print(len(cg.fit(trials, "rw", method="mcmc", seed=0).participants), bool(overtaken))
    """
    result = run(program, XDG_CACHE_HOME=tmp_path, CHOICEGYM_CACHE=cache_folder())
    assert result.returncode == 0, result.stderr
    participants, overtaken = result.stdout.split()
    assert participants == "12"
    if overtaken == "False":
        pytest.skip("this version of ArviZ writes no stamp")


def test_no_file_is_named_after_a_windows_device():
    assert [file_name(name, []) for name in ("AUX", "com1", "cone")] == ["AUX_2", "com1_2", "cone"]
