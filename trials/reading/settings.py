"""How to read a lab's files: the options of `read_trials`, and the TOML file that keeps them."""

import codecs
import math
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from choicegym.envs.tasks.catalogue import TASKS
from choicegym.support.files import PathLike
from choicegym.support.lists import as_list

OUTCOME_CODINGS = ("sign", "as-given")


@dataclass
class ReadSettings:
    """Checked options. `read_trials` describes each."""

    task: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    from_filename: str | None = None
    header: Any = ()
    row_order: bool = False
    renumber: bool = False
    keep: Mapping[str, Any] = field(default_factory=dict)
    drop: Mapping[str, Any] = field(default_factory=dict)
    options: Any = ()
    sides: Any = None
    missed: Any = ()
    outcomes: Mapping[Any, float | None] | str | None = None
    outcome_unit: float | None = None
    losses: str | None = None
    forgone_shown: bool = False
    rt_unit: str = "s"
    participants: Any = None
    exclude: Any = ()
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        self.task = _one_of("task", self.task, tuple(TASKS))
        self.losses = _one_of("losses", self.losses, ("negative", "positive"))
        self.rt_unit = _one_of("rt_unit", self.rt_unit, ("s", "ms")) or "s"
        self.decimal = _one_of("decimal", self.decimal, (".", ","))
        for name in ("columns", "keep", "drop"):
            _expect(name, getattr(self, name), Mapping, "a mapping from column names")
        for name in ("from_filename", "encoding", "sheet"):
            _expect(name, getattr(self, name), str | None, "text")
        for name in ("row_order", "renumber", "forgone_shown"):
            _expect(name, getattr(self, name), bool, "true or false")
        self.header, self.options = _names(self.header), _names(self.options)
        if self.header and not any(self.header):
            raise ValueError("header takes the columns' names, as in ['choice', 'outcome'].")
        if self.options and not _all_different(self.options):
            raise ValueError(f"options takes two or more different labels, not {self.options}.")
        self.columns = {str(ours): str(theirs or "") for ours, theirs in self.columns.items()}
        self.keep = {name: _cells(values) for name, values in self.keep.items()}
        self.drop = {name: _cells(values) for name, values in self.drop.items()}
        self.missed, self.exclude = as_list(self.missed), as_list(self.exclude)
        self.sides = _sides(self.sides)
        if isinstance(self.outcomes, Mapping):
            self.outcomes = {
                code: None if to is None or str(to) == "" else _number("outcomes", to)
                for code, to in self.outcomes.items()
            }
        else:
            self.outcomes = _one_of("outcomes, unless a mapping,", self.outcomes, OUTCOME_CODINGS)
        if self.outcome_unit is not None:
            self.outcome_unit = _number("outcome_unit", self.outcome_unit)
            if self.outcome_unit <= 0:
                raise ValueError(f"outcome_unit must be above 0, not {self.outcome_unit:g}.")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise ValueError(f"There is no encoding {self.encoding!r}.") from None


def load_settings(path: PathLike | None = None, **options: Any) -> ReadSettings:
    """The settings in a TOML file, overridden by any `options` that are not None."""
    saved = _read_toml(Path(path)) if path is not None else {}
    known = [option.name for option in fields(ReadSettings)]
    for name in (*saved, *options):
        if name not in known:
            raise ValueError(
                f"There is no reading option {name!r}. Choose from {', '.join(known)}."
            )
    given = {name: value for name, value in options.items() if value is not None}
    for name in ("columns", "keep", "drop"):
        if isinstance(saved.get(name), Mapping) and isinstance(given.get(name), Mapping):
            given[name] = {**saved[name], **given[name]}
    return ReadSettings(**saved | given)


def _cells(values: Any) -> list[Any]:
    """What a filter matches. None stands for an empty cell."""
    return [""] if values is None else as_list(values)


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        saved = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"{path} is not a TOML settings file in UTF-8: {error}") from None
    if isinstance(saved.get("participants"), str):
        saved["participants"] = path.parent / saved["participants"]
    for name in ("keep", "drop"):
        if isinstance(saved.get(name), dict):
            saved[name] = _undotted(saved[name])
    return saved


def _undotted(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """TOML reads an unquoted column name such as `trials.thisN` as nested tables."""
    flat: dict[str, Any] = {}
    for name, value in table.items():
        nested = isinstance(value, dict)
        flat |= _undotted(value, f"{prefix}{name}.") if nested else {prefix + name: value}
    return flat


def _names(given: Any) -> list[str]:
    """A list of labels, which a command gives as one text with commas."""
    if isinstance(given, bool | Mapping | set):
        raise ValueError(f"header and options take a list of names in order, not {given!r}.")
    names = given.split(",") if isinstance(given, str) else as_list(given)
    return [str(name).strip() for name in names]


def _all_different(labels: list[Any]) -> bool:
    return len({str(label).casefold() for label in labels} - {""}) == len(labels) > 1


def _sides(sides: Any) -> dict[Any, str]:
    """Each key's position, as `option_1`, `option_2` and so on."""
    if sides is None:
        return {}
    by_side = isinstance(sides, Mapping) and set(sides) == {"left", "right"}
    if by_side and set(sides.values()) != {"option_1", "option_2"}:
        sides = [sides["left"], sides["right"]]
    if isinstance(sides, Mapping):
        return {key: _position(to) for key, to in sides.items()}
    keys = sides.split(",") if isinstance(sides, str) else as_list(sides)
    if not _all_different(keys):
        raise ValueError(
            "sides takes two different keys, the left and the right, or one for each position in "
            f"order, not {sides!r}."
        )
    return {key: f"option_{place}" for place, key in enumerate(keys, start=1)}


def _position(name: object) -> str:
    word = str(name).strip().lower()
    word = {"left": "option_1", "right": "option_2"}.get(word, word)
    if not re.fullmatch("option_[1-9][0-9]?", word):
        raise ValueError(f"A side must be 'left', 'right', 'option_1' and so on, not {name!r}.")
    return word


def _one_of(name: str, value: object, allowed: tuple[str, ...]) -> str | None:
    if value is None:
        return None
    if (word := str(value).strip().lower()) not in allowed:
        raise ValueError(f"{name} must be {' or '.join(map(repr, allowed))}, not {value!r}.")
    return word


def _expect(name: str, value: object, kind: Any, description: str) -> None:
    if not isinstance(value, kind):
        raise ValueError(f"{name} must be {description}, not {value!r}.")


def _number(name: str, value: Any) -> float:
    try:
        if math.isfinite(number := float(value)):
            return number
    except (TypeError, ValueError):
        pass
    raise ValueError(f"{name} takes numbers, not {value!r}.")
