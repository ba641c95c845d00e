"""Options that several commands share, and how their text is read. Nothing heavy loads here."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

if TYPE_CHECKING:
    import pandas as pd


_MODEL_HELP = "A built-in model such as rw or hybrid+trace, or your own as my_models.py:name."
_PARAMETERS = "Parameters (NAME=VALUE, or NAME\\[LEVEL]=VALUE for one condition; repeatable)"


def repeatable(flag: str, placeholder: str, text: str, panel: str | None = None) -> Any:
    """The option for a `list[str] | None`. Brackets in `text` are shown as typed."""
    return typer.Option(
        flag, metavar=placeholder, help=text.replace("[", "\\["), rich_help_panel=panel
    )


Texts = list[str] | None
Out = Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder to write to.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace files that are there.")]
Seed = Annotated[int, typer.Option("--seed", min=0, metavar="N", help="Fixes every random draw.")]
Workers = Annotated[
    int | None,
    typer.Option("--workers", min=1, metavar="N", help="The most cores to use; by default all."),
]
Method = Annotated[
    str, typer.Option("--method", metavar="NAME", help="em, laplace-em, mcmc, map or mle.")
]
TASK_HELP = "risk, reversal, your own as my_tasks.py:name, or a CSV file of its trials"
TaskName = Annotated[str, typer.Argument(metavar="TASK", help=f"{TASK_HELP}.")]
OneModel = Annotated[str, typer.Option("--model", metavar="MODEL", help=_MODEL_HELP)]
Models = Annotated[Texts, repeatable("--model", "MODEL", f"{_MODEL_HELP} Repeatable.")]
RESET_HELP = "Where learning restarts: block, participant, or wherever these columns change."
Reset = Annotated[str | None, typer.Option("--reset", metavar="WHERE", help=RESET_HELP)]
Values = Annotated[
    Texts, repeatable("--set", "NAME=VALUE", "Give everyone this value.", _PARAMETERS)
]
Medians = Annotated[
    Texts, repeatable("--median", "NAME=VALUE", "The population's median.", _PARAMETERS)
]
Sigmas = Annotated[
    Texts,
    repeatable("--sigma", "NAME=VALUE", "The population's SD, on the link scale.", _PARAMETERS),
]
Design = Annotated[
    Texts,
    repeatable(
        "--design",
        "NAME=VALUE",
        "An argument of the task, as in trials_per_block=60, block_order=gain,loss or "
        "win_probability[low]=0.8. Repeatable.",
    ),
]


class Assignment(NamedTuple):
    name: str
    level: str | None
    value: str


def assignments(flag: str, texts: Iterable[str] | None) -> list[Assignment]:
    """Each NAME=VALUE or NAME[LEVEL]=VALUE. The same one twice is refused."""
    found: dict[tuple[str, str | None], Assignment] = {}
    for text in texts or ():
        match = re.fullmatch(r"\s*([^=\[\]\s]+)\s*(?:\[\s*(.+?)\s*\])?\s*=\s*(.*\S)\s*", text)
        if not match:
            raise ValueError(f"{flag} takes NAME=VALUE or NAME[LEVEL]=VALUE, not {text!r}.")
        if (match[1], match[2]) in found:
            raise ValueError(f"{flag} gives {match[1]} twice.")
        found[match[1], match[2]] = Assignment(match[1], match[2], match[3])
    return list(found.values())


def number(flag: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"{flag} needs a number, such as 0.3, not {text!r}.") from None


def commas(texts: str | Iterable[str] | None) -> list[str]:
    """The items of an option that may be repeated, or separated by commas, or both."""
    joined = texts if isinstance(texts, str) else ",".join(texts or ())
    # A comma in brackets belongs to its item, as in "rw+ddm(bias, window=10)".
    return [item.strip() for item in re.split(r",(?![^()]*\))", joined) if item.strip()]


def read_values(texts: Texts, flag: str = "--set") -> dict[str, Any]:
    """`parameters=` from --set: by parameter a number, or one for each level."""
    given = assignments(flag, texts)
    return nested(flag, {(name, level): number(flag, value) for name, level, value in given})


def read_population(medians: Texts, sigmas: Texts) -> dict[str, Any]:
    """`population=` from --median and --sigma. A value without a level serves every level."""
    from choicegym.studies.simulation.populations import Normal

    fields: dict[tuple[str, str | None], dict[str, Any]] = {}
    for field, texts in (("median", medians), ("sigma", sigmas)):
        for name, level, value in assignments(f"--{field}", texts):
            fields.setdefault((name, level), {})[field] = number(f"--{field}", value)
    split = {name for name, level in fields if level is not None}
    normals = {
        (name, level): Normal(**fields.get((name, None), {}) | own)
        for (name, level), own in fields.items()
        if level is not None or name not in split
    }
    return nested("--median", normals)


def read_cohort(values: Texts, medians: Texts, sigmas: Texts) -> dict[str, Any]:
    """`simulate`'s `parameters` and `population`, each None if nothing was given."""
    parameters, population = read_values(values), read_population(medians, sigmas)
    if both := sorted(parameters.keys() & population.keys()):
        raise ValueError(f"{both[0]} has a value (--set), so it cannot have a --median or --sigma.")
    return {"parameters": parameters or None, "population": population or None}


def nested(flag: str, values: dict[tuple[str, str | None], Any]) -> dict[str, Any]:
    """By name, then by level. A level "noise=low" names its column too."""
    nested: dict[str, Any] = {}
    for (name, level), value in values.items():
        if level is None:
            nested[name] = value
        elif (name, None) in values:
            raise ValueError(f"{flag} gives {name} both with and without a level.")
        else:
            column, named, level = (part.strip() for part in level.rpartition("="))
            levels = nested.setdefault(name, {})
            (levels.setdefault(column, {}) if named else levels)[level] = value
    return nested


def amounts(text: str) -> Any:
    """One value; several, as "0,20"; or values with their probabilities, as "0:0.75,20:0.25"."""
    items = commas(text)
    if items and all(":" in item for item in items):
        return {_scalar(key): _scalar(odds) for key, odds in (i.split(":", 1) for i in items)}
    return _scalar(items[0]) if len(items) == 1 else tuple(map(_scalar, items))


def _scalar(text: str) -> Any:
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return {"true": True, "false": False}.get(text.lower(), text)


def echo_table(table: "pd.DataFrame", title: str = "") -> None:
    """Print a table with a report's headers and rounding. Users' text stays text."""
    from choicegym.studies.reports.tables import as_columns, as_text

    typer.echo("\n".join(filter(None, [title and f"\n{title}", as_text(as_columns(table))])))
