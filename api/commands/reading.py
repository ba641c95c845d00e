"""The reading options, declared once for every command that takes data."""

import functools
import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from choicegym.commands.loading import is_own_task
from choicegym.commands.messages import in_flags
from choicegym.support.files import PathLike
from choicegym.trials.reading.settings import OUTCOME_CODINGS, ReadSettings, load_settings

if TYPE_CHECKING:
    import pandas as pd

Result = TypeVar("Result")

# Each option's name, type, placeholder and help.
_OPTIONS: tuple[tuple[str, Any, str | None, str], ...] = (
    ("settings", Path, "FILE", "A TOML file of these options. Those given here override it."),
    ("task", str, "TASK", "risk or reversal puts outcomes in model units. Or my_tasks.py:name."),
    ("column", list[str], "OURS=YOURS", "Map a column, as in participant=subject. Repeatable."),
    ("from_filename", str, "PATTERN", "Take columns from file names, as in 'sub-{participant}_*'."),
    ("header", str, "A,B,...", "The columns' names, in order, for files that have no header."),
    ("row_order", bool, None, "Number trials in the order of their rows, if no column does."),
    ("renumber", bool, None, "Close gaps in the trial numbers, if no trial is absent."),
    ("keep", list[str], "COLUMN=VALUE", "Keep only rows with this value. Repeat for more values."),
    ("drop", list[str], "COLUMN=VALUE", "Drop rows with this value. COLUMN= drops empty cells."),
    ("options", str, "A,B,...", "The options that every trial offers, by position."),
    ("sides", str, "KEY,KEY,...", "The key logged for each position, left first, as in f,j."),
    ("missed", list[str], "CODE", "A choice that marks a missed trial. Repeatable."),
    ("outcome", list[str], "CODE=VALUE", "An outcome code's value; or 'sign'; or 'as-given'."),
    ("outcome_unit", float, "AMOUNT", "The amount that counts as 1."),
    ("losses", str, "positive|negative", "How the loss domain's outcomes are logged."),
    ("forgone_shown", bool, None, "Every trial showed what the unchosen options paid."),
    ("rt_unit", str, "s|ms", "The unit of the rt column; seconds unless you say."),
    ("participants", Path, "FILE", "A table of traits or groups to join on."),
    ("exclude", list[str], "RULES", "mccoy2025-exp1, mccoy2025-exp2, or one rule. Repeatable."),
    ("decimal", str, "MARK", "The decimal mark, where 1,234 could be read both ways."),
    ("encoding", str, "NAME", "For text that is not in UTF-8, UTF-16 or Windows-1252."),
    ("sheet", str, "NAME", "The sheet of a workbook with several tables, or '*' for all."),
)


@dataclass(frozen=True)
class Reading:
    """How a command was told to read its data."""

    settings: ReadSettings
    own_task: str | None = None
    """A user's own, whose outcomes are read as they are."""

    @property
    def task(self) -> str | None:
        """The task declared on the command line or in the settings file."""
        return self.own_task or self.settings.task

    def load(self, files: PathLike | Iterable[PathLike]) -> "pd.DataFrame":
        """Read the trials and print the summary."""
        from choicegym.trials.reading.reader import read_trials
        from choicegym.trials.reading.summary import reading_summary

        trials = read_trials(files, settings=self.settings)
        typer.echo(in_flags(str(reading_summary(trials))))
        return trials


def with_reading_options(command: Callable[..., Result]) -> Callable[..., Result]:
    """Give a typer command the reading options, which it receives as `reading: Reading`."""
    signature = inspect.signature(command, eval_str=True)
    parameters = [p for p in signature.parameters.values() if p.name != "reading"]
    for name, kind, placeholder, text in _OPTIONS:
        flag = f"--{name.replace('_', '-')}"
        option = typer.Option(flag, metavar=placeholder, help=text, rich_help_panel="Reading")
        annotation: Any = Annotated[kind | None, option]
        keyword = inspect.Parameter.KEYWORD_ONLY
        parameters.append(inspect.Parameter(name, keyword, default=None, annotation=annotation))

    @functools.wraps(command)
    def run(*arguments: Any, **options: Any) -> Result:
        given = {name: options.pop(name, None) for name, *_ in _OPTIONS}
        own = given.pop("task") if is_own_task(given["task"] or "") else None
        return command(*arguments, reading=Reading(_settings(given), own), **options)

    run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _settings(given: dict[str, Any]) -> ReadSettings:
    given = {name: value for name, value in given.items() if value not in (None, [])}
    if "column" in given:
        given["columns"] = dict(_pairs("--column", given.pop("column")))
    for name in {"keep", "drop"} & given.keys():
        pairs, given[name] = _pairs(f"--{name}", given[name]), {}
        for column, value in pairs:
            given[name].setdefault(column, []).append(value)
    if codes := given.pop("outcome", None):
        named = len(codes) == 1 and codes[0] in OUTCOME_CODINGS
        given["outcomes"] = codes[0] if named else dict(_pairs("--outcome", codes))
    return load_settings(given.pop("settings", None), **given)


def _pairs(flag: str, texts: list[str]) -> list[tuple[str, str]]:
    pairs = []
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals:
            raise typer.BadParameter(f"expected NAME=VALUE, not {text!r}.", param_hint=flag)
        pairs.append((name.strip(), value.strip()))
    return pairs
