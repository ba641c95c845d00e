"""Choices that are not the options: keys while stimuli move, a place in a pair, or accuracy.

A table that does not say what was on offer is fitted with its choices as the options. These checks
refuse one whose other columns show that they are not.
"""

import re
from collections.abc import Iterator

import numpy as np

from choicegym.support.arrays import Bools, Ints
from choicegym.support.pandas_versions import is_text
from choicegym.trials.index import TrialIndex
from choicegym.trials.labels import EMPTY, encode, listing, option_label
from choicegym.trials.pairs import UNSEEN
from choicegym.trials.reading import accuracy
from choicegym.trials.reading.cells import loose, matches
from choicegym.trials.reading.choices import SIDE_WORDS
from choicegym.trials.reading.contexts import are_learned_apart
from choicegym.trials.reading.positions import split_pair
from choicegym.trials.schema import TrialTableError

_KEYS = [set(SIDE_WORDS), {"up", "down"}, {"top", "bottom"}, {"37", "39"}, {"70", "74"}]
_KEYS += map(set, ("lr", "fj", "dk", "sk", "sl", "al", "ei", "qp", "zm"))
_PLACES = [set("01"), set("12"), {"-1", "1"}]
_PRESS = re.compile("key|button|side|press")
_STIMULUS = re.compile("stim|im(a)?g|pic|opt|symbol|shape|cue|card|fractal")
_PLACEMENT = re.compile(r"position|location|swap|flip|(^|[_.])(side|pos|loc)s?($|[_.])")
_ACCURACY = re.compile(r"(.*[_.])?(acc|accuracy|accurate|corr|correct|iscorrect|optimal)")
_PAIRING = re.compile("pair|type|cond|stim")
_CONTEXT = re.compile("pair|type|cond|stim|cue|context|domain|valence")
_A_PAIR = re.compile(r"(.*_)?pair(_?(id|n|no|num|number|type|index))?")
# Sides that are drawn at random change on half of the trials. A better option changes far less.
_OFTEN = 0.3
_FEWEST_TRIALS = 30


def refuse_accuracy_as_choice(index: TrialIndex, source: str) -> None:
    """Refuse a choice that is read from a column of accuracy, whose name is `source`."""
    chosen = _chosen(index)
    named = _ACCURACY.fullmatch(source) and chosen <= {*accuracy.RIGHT, *accuracy.WRONG}
    if named or (chosen and chosen <= {"correct", "incorrect", "error", "wrong"}):
        raise TrialTableError(
            f"Column {source!r} holds {listing(sorted(chosen))}, which says whether a choice was "
            f"right, not what was chosen. {accuracy.ADVICE} If each block has one pair, whose "
            f"better option never changes, {_as_they_are(index)}"
        )


def refuse_places_as_options(index: TrialIndex, source: str) -> None:
    """Refuse choices that are sides, keys or places, while what stands there changes."""
    chosen = _chosen(index)
    by_number = any(chosen <= places for places in _PLACES)
    by_key = any(chosen <= keys for keys in _KEYS) or bool(by_number and _PRESS.search(source))
    if not by_key and not by_number:
        return
    start = f"Column 'choice' holds {listing(sorted(chosen))}, which may be"
    otherwise = f"If the choices are options as they are, {_as_they_are(index)}"
    for left, right in _moving_stimuli(index, chosen) if by_key else ():
        raise TrialTableError(
            f"{start} sides or keys, while the options in {left!r} and {right!r} change sides. "
            f'Map those with columns={{"left": "{left}", "right": "{right}"}} (--column '
            f"left={left} --column right={right}), and name any keys with sides= (--sides). "
            + otherwise
        )
    for name, splits in _alternating_pairs(index):
        fix = (
            f'Map it with columns={{"pair": "{name}"}} (--column pair={name}), and give the codes '
            "for a pair's first and second option with sides= (--sides)."
            if splits
            else f'If no option is in two pairs, use columns={{"block": "{name}"}} (--column '
            f"block={name}), after joining it with any block column, so that each pair is "
            "learned apart. If one is, give each trial's "
            "options in 'left' and 'right'."
        )
        raise TrialTableError(
            f"{start} places in a pair, while the pair in {name!r} changes from trial to trial. "
            f"{fix} {otherwise}"
        )
    for sign in _signs_of_movement(index, by_key):
        raise TrialTableError(
            f"{start} sides or keys, while {sign}, as if the options change sides. Give the "
            "options shown in the columns 'left' and 'right', and name any keys with sides= "
            "(--sides). Or, with columns for accuracy and for the better option, use "
            'columns={"accuracy": ..., "better": ...} (--column accuracy=YOURS --column '
            f"better=YOURS). {otherwise}"
        )


def refuse_pooled_contexts(index: TrialIndex) -> None:
    """Refuse one pair of labels for conditions that alternate, if each is learned about apart."""
    for name in filter(_CONTEXT.search, index.frame.columns if len(index.options) == 2 else ()):
        (codes,), labels = encode([index.frame[name]], option_label)
        level = codes[index.rows]
        alternates = 1 < len(labels) <= 50 and _changes_often(index, level)
        if alternates and are_learned_apart(index, level):
            raise TrialTableError(
                f"{name!r} changes from trial to trial, and choices follow the last outcome at "
                "the same level of it, not the trial before. So each level seems to have options "
                "of its own, which would be fitted as one pair. If so, use "
                f'columns={{"block": "{name}"}} (--column block={name}), after joining it with '
                "any block column, or give each trial's options in 'left' and 'right'. If the "
                f"options are the same at every level, {_as_they_are(index)}"
            )


def _chosen(index: TrialIndex) -> set[str]:
    return {loose(label) for label in index.options if label != UNSEEN}


def _as_they_are(index: TrialIndex) -> str:
    options = [label for label in index.options if label != UNSEEN]
    return f"say so with options={options} (--options {','.join(options)})."


def _moving_stimuli(index: TrialIndex, chosen: set[str]) -> Iterator[tuple[str, str]]:
    """Two columns, one for each side, between which the same stimuli move."""
    frame = index.frame
    for left in frame.columns:
        right = left.replace("left", "right") if "left" in left else re.sub("l$", "r", left)
        if left == right or right not in frame.columns:
            continue
        # Numbers on each side are more often payoffs or probabilities.
        if not is_text(frame[left]) and not _STIMULUS.search(left):
            continue
        (on_left, on_right), shown = encode([frame[left], frame[right]], option_label)
        both = (on_left >= 0) & (on_right >= 0)
        differ = both.any() and (on_left != on_right)[both].all()
        named = {label.casefold() for label in shown}
        if differ and np.isin(on_left[both], on_right[both]).any() and not chosen <= named:
            yield left, right


def _alternating_pairs(index: TrialIndex) -> Iterator[tuple[str, bool]]:
    """Each column of pairs that alternate in a block, and whether its labels name the options."""
    for name in filter(_PAIRING.search, index.frame.columns):
        (codes,), labels = encode([index.frame[name]], option_label)
        if not 1 < len(labels) <= 50 or not _changes_often(index, codes[index.rows]):
            continue
        pairs = [split_pair(label) for label in labels]
        options = [option for pair in pairs for option in pair or ()]
        coded = all(re.fullmatch("[A-Z]{2}|[1-9]{2}", label) for label in labels)
        # Conditions such as HV and LV share a letter, and the pairs AB and CD do not.
        if all(pairs) and ("pair" in name or (coded and len(set(options)) >= 4)):
            yield name, True
        elif _A_PAIR.fullmatch(name):
            yield name, False


def _signs_of_movement(index: TrialIndex, by_key: bool) -> Iterator[str]:
    """What shows that a stimulus, or the better option, is now on one side and now on the other."""
    if len(index.options) != 2:
        return
    choice = index.choice
    for name, column in index.frame.items():
        name = str(name)
        if by_key and _PLACEMENT.search(name):
            (codes,), labels = encode([column], option_label)
            side = codes[index.rows]
            if len(labels) == 2 and _changes_often(index, side) and _is_set_before(index, side):
                yield f"{name!r} changes on many trials"
        elif name == "best" or (by_key and _ACCURACY.fullmatch(name)):
            side = index.best
            if name != "best":
                right = matches(column, accuracy.RIGHT)[index.rows]
                known = (right | matches(column, accuracy.WRONG)[index.rows]) & (choice != EMPTY)
                if (~known & (choice != EMPTY)).mean() > 0.25:
                    continue
                side = np.where(known, np.where(right, choice, 1 - choice), EMPTY)
            if _changes_often(index, side) and _is_set_before(index, side):
                yield f"{name!r} shows that the better of them changes on many trials"


def _changes_often(index: TrialIndex, codes: Ints) -> bool:
    follows = (codes[1:] != EMPTY) & (codes[:-1] != EMPTY)
    follows[index.block_starts[1:-1] - 1] = False
    changes = (codes[1:] != codes[:-1])[follows]
    return bool(len(changes) >= _FEWEST_TRIALS and changes.mean() > _OFTEN)


def _is_set_before(index: TrialIndex, side: Ints) -> bool:
    """Whether a column of two sides is neither the side chosen nor the one that paid."""
    known = (side != EMPTY) & ~np.isnan(index.outcome)
    same: Bools = (side == index.choice)[known]
    outcome = index.outcome[known]
    if same.all() or not same.any():
        return False
    tells_outcome = (
        outcome[same].min() > outcome[~same].max() or outcome[same].max() < outcome[~same].min()
    )
    return not tells_outcome
