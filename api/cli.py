"""The `choicegym` command. Each command imports what it needs only when it runs."""

import _thread
import gc
import io
import sys
import threading
import warnings
from typing import Any

import typer

from choicegym.commands.benchmark import benchmark
from choicegym.commands.cross_validate import cross_validate
from choicegym.commands.demo import demo
from choicegym.commands.fit import fit
from choicegym.commands.messages import running_flags, say
from choicegym.commands.power import power
from choicegym.commands.read import read
from choicegym.commands.recover import recover
from choicegym.commands.replicate import replicate
from choicegym.commands.simulate import simulate
from choicegym.commands.transcripts import transcripts

app = typer.Typer(
    help="Simulate, fit and benchmark learners on human learning tasks.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    *(demo, simulate, read, fit, cross_validate, benchmark),
    *(transcripts, recover, power, replicate),
):
    app.command()(command)


@app.callback()
def _start(context: typer.Context) -> None:
    warnings.showwarning = _show_warning
    group: Any = context.command
    running_flags.clear()
    for parameter in group.commands[context.invoked_subcommand].params:
        running_flags.update(parameter.opts, parameter.secondary_opts)


def _show_warning(message: Warning | str, *where: Any, **more: Any) -> None:
    say(f"Warning: {message}")


def _pass_on_interrupt(unraisable: Any) -> None:
    """Python drops a Ctrl-C that lands in a finaliser or a C callback, as while Numba compiles."""
    if issubclass(unraisable.exc_type, KeyboardInterrupt):
        threading.Timer(0.02, _thread.interrupt_main).start()
    else:
        sys.__unraisablehook__(unraisable)


def main() -> None:
    sys.unraisablehook = _pass_on_interrupt
    # Imports make many objects and no garbage, and collecting it took a fifth of a short command.
    gc.set_threshold(200_000, 50, 100)
    # Windows gives a redirected stream a code page, which has no "β".
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        # On Windows, Click would take the formula "~ domain" for a user's home folder.
        app(windows_expand_args=False)
    except (ValueError, OSError) as error:
        say(f"Error: {error}")
        sys.exit(1)
