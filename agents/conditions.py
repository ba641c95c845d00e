"""Values that differ by condition, as in `learning_rate={"gain": 0.3, "loss": 0.5}`."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from choicegym.agents.model import Model
from choicegym.support.columns import TASK_COLUMNS
from choicegym.support.lists import as_list, listing

# Where several columns have the same labels, these are the natural names for them.
PREFERRED_COLUMNS = (*TASK_COLUMNS, "block")


def by_parameter(model: Model, given: Mapping[Any, Any]) -> dict[str, Any]:
    """`given` keyed by parameter, even if it was written as {condition: {parameter: value}}."""
    values = dict(given)
    if values and not set(values) & set(model.parameter_names):
        inner = [value for value in values.values() if isinstance(value, Mapping)]
        if len(inner) == len(values):
            names = dict.fromkeys(name for value in inner for name in value)
            values = {n: {k: v[n] for k, v in values.items() if n in v} for n in names}
    model.check_names(values)
    return values


def restart_columns(reset: str | Sequence[str], columns: Collection[str]) -> tuple[bool, list[str]]:
    """Whether `reset` restarts learning with each block, and the conditions that also do."""
    names = as_list(reset)
    others = [name for name in names if name not in ("participant", "block", "block_index")]
    if unknown := [name for name in others if name not in columns]:
        known = listing(dict.fromkeys(["block", "participant", *columns]))
        raise ValueError(f"reset={unknown[0]!r} is no condition of this task. It takes {known}.")
    return "block" in names or "block_index" in names, others


def find_column(
    name: str, levels: Mapping[Any, Any], columns: Mapping[str, Iterable[str]]
) -> tuple[str, dict[str, Any]]:
    """The column whose labels are the keys of `levels`, and the value for each label.

    `{"noise": {"low": ..., "high": ...}}` names the column outright.
    """
    if len(levels) == 1 and (column := next(iter(levels))) in columns:
        columns, levels = {column: columns[column]}, levels[column]
    values = {str(level): value for level, value in levels.items()}
    labels = {column: tuple(found) for column, found in columns.items()}
    matching = [column for column, found in labels.items() if set(found) <= set(values)]
    if not matching:
        known = "; ".join(f"{c}: {', '.join(dict.fromkeys(found))}" for c, found in labels.items())
        raise ValueError(
            f"{name} is given for {', '.join(values)}, but needs a value for every level of one "
            f"kind of condition ({known or 'there are none'})."
        )
    if len({labels[column] for column in matching}) > 1:
        raise ValueError(
            f"{name}'s levels could be those of {' or '.join(matching)}. Say which, as in "
            f"{{{matching[-1]!r}: {values}}}."
        )
    return next((c for c in PREFERRED_COLUMNS if c in matching), matching[0]), values
