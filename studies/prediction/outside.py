"""Anyone's predictor: what it is shown, and the checks on what it returns."""

import copy
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from choicegym.support.arrays import Bools, Floats, Ints
from choicegym.support.lists import as_list, listing
from choicegym.trials.headers import find_column
from choicegym.trials.index import TrialIndex
from choicegym.trials.labels import decode
from choicegym.trials.offers import position_columns
from choicegym.trials.schema import DESIGN_COLUMNS, require_columns

# Single precision, summed in another order, stays well inside this.
TOLERANCE = 1e-4


@runtime_checkable
class Predictor(Protocol):
    def fit(self, trials: pd.DataFrame) -> Any:
        """Learn from a table."""

    def probabilities(self, trials: pd.DataFrame) -> Any:
        """[row, position]: each option's probability, from that person's earlier rows alone."""


def as_seen(index: TrialIndex, columns: str | Iterable[str]) -> pd.DataFrame:
    """The table in order, with what the participants saw and the predictor's own `columns`."""
    frame, names = index.frame, index.position_names
    wanted = [find_column(frame.columns, n) or n for n in as_list(columns)]
    require_columns(frame.columns, wanted, "The trial table")
    table = index.at(["participant"], np.arange(len(index.rows)))
    for name in (*DESIGN_COLUMNS, "trial", *(f"{name}_magnitude" for name in names), *wanted):
        if name in frame.columns and name != "participant":
            table[name] = index.column(name)
    if "block" not in table:
        table["block"] = table.get("block_index", 1)
    for place, name in enumerate(names):
        table[name] = decode(index.offered[:, place], index.options)
    table = table.assign(choice=decode(index.choice, index.options), outcome=index.outcome)
    if index.shown.any():
        shown = np.where(index.shown[:, None], index.outcomes, np.nan)
        table[[f"{name}_outcome" for name in names]] = shown
        table["forgone_shown"] = index.shown.astype(int)
    if "rt" in frame.columns:
        table["rt"] = index.rt
    return table.assign(scored=index.scored.astype(int))


@contextmanager
def explaining_columns(table: pd.DataFrame) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise ValueError(
            f"KeyError: {error}. It is given only {listing(table.columns, 30)}. For another column "
            "of your table, name it in the predictor's attribute `columns`."
        ) from error


def trained(predictor: Any, trials: pd.DataFrame) -> Any:
    """A copy of the predictor, so that no fold is left with what another has learned."""
    fresh = predictor() if isinstance(predictor, type) else copy.deepcopy(predictor)
    result = fresh.fit(trials.reset_index(drop=True))
    return result if hasattr(result, "probabilities") else fresh


def checked_probabilities(
    predictor: Any, trials: pd.DataFrame, scored: Bools, rng: np.random.Generator
) -> Floats:
    """Its probabilities for `trials`, which are `as_seen`. Only the `scored` rows must be sound."""
    trials = trials.reset_index(drop=True)
    found = _ask(predictor, trials)
    offered = trials[list(position_columns(trials))].notna().to_numpy()
    found = np.where(offered, found, np.nan_to_num(found))
    faults = {
        "are not all numbers from 0 to 1": ~((found >= 0) & (found <= 1 + TOLERANCE)).all(axis=1),
        "are above 0 for an empty position": (found * ~offered).sum(axis=1) > TOLERANCE,
        "do not sum to 1": abs(found.sum(axis=1) - 1) > TOLERANCE,
    }
    for fault, bad in faults.items():
        if (bad := bad & scored).any():
            row = int(bad.argmax())
            raise ValueError(
                f"Its probabilities {fault}: {found[row].round(4).tolist()} for "
                f"{_where(trials, row)}, one of {bad.sum():,} such rows."
            )

    people = pd.factorize(trials["participant"])[0]
    for shortened, at_once in ((False, False), (True, False), (False, True)):
        cuts = np.full(people.max() + 1, len(trials))
        rows = np.flatnonzero(scored)
        shuffled = rows[::-1] if at_once else rng.permutation(rows)
        cuts[people[shuffled]] = shuffled
        ahead = np.arange(len(trials)) - cuts[people]
        kept = np.flatnonzero((ahead <= 0) | (not shortened))
        again = _ask(predictor, _another_future(trials, ahead, rng).iloc[kept])
        moved = ~(abs(again - found[kept]) <= TOLERANCE) & offered[kept]
        if (bad := moved.any(axis=1) & (scored & (ahead <= 0))[kept]).any():
            raise ValueError(
                f"Its probabilities for {_where(trials, int(kept[bad.argmax()]))} changed when "
                "only later trials did, or that trial's own choice, outcome and time. Each must "
                "come from earlier trials alone, and be the same at every call."
            )
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray(found * offered / (found * offered).sum(axis=1, keepdims=True))


def _ask(predictor: Any, trials: pd.DataFrame) -> Floats:
    names = list(position_columns(trials))
    answer = predictor.probabilities(trials.reset_index(drop=True))
    if isinstance(answer, pd.DataFrame):
        if set(answer.columns) != set(names):
            raise ValueError(f"A frame of probabilities needs the columns {', '.join(names)}.")
        answer = answer[names]
    found = np.array(answer.detach() if hasattr(answer, "detach") else answer, dtype=float)
    if found.shape != (len(trials), len(names)):
        raise ValueError(
            f"probabilities() must give a row a trial and a column for each of {', '.join(names)}, "
            f"which is shape {(len(trials), len(names))}, and it gave {found.shape}."
        )
    return found


def _another_future(trials: pd.DataFrame, ahead: Ints, rng: np.random.Generator) -> pd.DataFrame:
    """Other choices, outcomes and times, from the rows where `ahead` is 0 onwards."""
    names, answered = list(position_columns(trials)), trials["choice"].notna().to_numpy()
    changed, rows = (ahead >= 0) & answered, np.arange(len(trials))
    donors, offers = rng.choice(rows[answered], len(rows)), trials[names].to_numpy(object)
    is_other = offers != trials["choice"].to_numpy(object)[:, None]
    position = (pd.notna(offers) * (1 + is_other + rng.random(offers.shape))).argmax(axis=1)
    other = {"choice": offers[rows, position]}
    for name in ("outcome", "rt", *(f"{name}_outcome" for name in names)):
        if name in trials:
            other[name] = _others(trials[name].to_numpy(), donors)
    for place, name in enumerate(f"{name}_outcome" for name in names):
        if name in trials:
            other[name] = np.where(position == place, other["outcome"], other[name])
    return trials.assign(
        **{
            name: trials[name].mask(changed & trials[name].notna(), new)
            for name, new in other.items()
        }
    )


def _others(values: Floats, donors: Ints) -> Floats:
    """Each donor's value, or where that changes nothing, the next one that occurs."""
    if not len(seen := np.unique(values[~np.isnan(values)])):
        return values
    following = seen[np.searchsorted(seen, values, side="right") % len(seen)]
    return np.where(abs(values[donors] - values) > 0, values[donors], following)


def _where(trials: pd.DataFrame, row: int) -> str:
    keys = [name for name in ("participant", "block", "trial") if name in trials]
    return ", ".join(f"{name} {trials[name].iloc[row]}" for name in keys)
