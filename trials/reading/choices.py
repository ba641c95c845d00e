"""From logged responses (options, sides, keys and codes for a miss) to the option chosen."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from choicegym.support.arrays import Ints
from choicegym.trials.codes import recode
from choicegym.trials.labels import EMPTY, categorical, encode, listing
from choicegym.trials.offers import option_columns, position_columns
from choicegym.trials.reading.cells import logged_label, loose, one_spelling
from choicegym.trials.reading.settings import ReadSettings
from choicegym.trials.schema import SIDES, Locate, TrialTableError, refuse_rows

RISK_ROLES = ("zero_a", "zero_b", "sure10", "sure20", "risky")

SIDE_WORDS = {word: place for place, side in enumerate(SIDES) for word in (side, f"arrow{side}")}


def read_choices(
    frame: pd.DataFrame, settings: ReadSettings, locate: Locate, notes: list[str]
) -> dict[str, pd.Series]:
    """The option columns as categoricals, with `choice` an option or empty."""
    names, positions = option_columns(frame), position_columns(frame)
    spellings = (*RISK_ROLES, *settings.options)
    encoded, labels = one_spelling(*encode([frame[n] for n in names], logged_label), spellings)
    codes = dict(zip(names, encoded, strict=True))
    # The last key is the empty cell's, whose code is -1.
    keys = [*map(loose, labels), ""]
    missed = set(map(loose, settings.missed))
    unless_missed = [EMPTY if key in missed else code for code, key in enumerate(keys[:-1])]
    codes["choice"] = recode(codes["choice"], unless_missed)

    sides = {loose(key): int(to.removeprefix("option_")) - 1 for key, to in settings.sides.items()}
    offered = [codes[name] for name in positions]
    if sides:
        _check_sides(sides, positions)
    vocabularies = (sides, SIDE_WORDS) if positions == SIDES else (sides,)
    for name in [name for name in ("choice", "best") if name in codes]:
        found = (words for words in vocabularies if _only_sides(codes[name], offered, keys, words))
        keyed = sides and (name == "choice" or _best_is_keyed(codes[name], keys, sides, settings))
        if words := (sides if keyed else next(found, None)):
            codes[name] = _option_at(codes[name], offered, frame[name], keys, words, locate)
            kind = "sides" if positions == SIDES else "positions"
            notes.append(f"Column {name!r} held {kind}, read as the option that was there.")
    return {name: categorical(column, labels) for name, column in codes.items()}


def _check_sides(sides: Mapping[str, int], positions: Sequence[str]) -> None:
    if not positions:
        raise TrialTableError(
            "sides= needs 'left' and 'right' columns with the options shown, or 'option_1', "
            "'option_2' and so on. Map them with --column left=YOURS --column right=YOURS. If "
            "each key always means the same option, name those in the same order with options= "
            "(--options)."
        )
    if (count := max(sides.values()) + 1) > len(positions):
        raise TrialTableError(
            f"sides= (--sides) has keys for {count} positions, and the table has only "
            f"{listing(positions)}."
        )


def _best_is_keyed(
    best: Ints, keys: list[str], sides: Mapping[str, int], settings: ReadSettings
) -> bool:
    """Whether `best` is logged as `choice` is, where `options=` may reuse the keys as labels."""
    logged = {keys[code] for code in np.unique(best)} - {""}
    places = {loose(option): place for place, option in enumerate(settings.options)}
    if not (places and logged and logged <= set(sides)):
        return False
    if logged <= set(places) and any(places[key] != sides[key] for key in logged):
        raise TrialTableError(
            f"Column 'best' holds {listing(sorted(logged))}, which may be keys of sides= or labels "
            "of options=, and these mean different options. If they are keys, give options= labels "
            "that are no keys, such as 'a' and 'b'. If they are labels, set the column aside with "
            'columns={"best": ""}, and add it to the table afterwards.'
        )
    return True


def _only_sides(
    logged: Ints, offered: Sequence[Ints], keys: list[str], sides: Mapping[str, int]
) -> bool:
    """Whether a column holds words for sides, none of which is also an option."""
    is_side = np.array([key in sides for key in keys])
    if not is_side.any() or any(is_side[codes].any() for codes in offered):
        return False
    return bool(is_side[logged].any())


def _option_at(
    logged: Ints,
    offered: Sequence[Ints],
    column: pd.Series,
    keys: list[str],
    sides: Mapping[str, int],
    locate: Locate,
) -> Ints:
    place = np.array([sides.get(key, EMPTY) for key in keys])[logged]
    problem = (
        f"is not a side ({listing(sides)}). If it is the key for an option, name every position's "
        "key in order with sides= (--sides). Only if nothing was chosen on that trial, declare it "
        "with missed= (--missed)."
    )
    refuse_rows((place == EMPTY) & (logged != EMPTY), column, problem, locate)
    return np.select([place == each for each in range(len(offered))], offered, EMPTY)
