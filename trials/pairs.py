"""The two options of each block, for a table that records only the choice."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from choicegym.support.arrays import Ints
from choicegym.trials.codes import recode
from choicegym.trials.labels import EMPTY, listing
from choicegym.trials.ordering import Order
from choicegym.trials.schema import Locate, TrialTableError

_ADVICE = "Add 'left' and 'right' columns with the options offered on each trial."

UNSEEN = "~other"
"""Stands for an option that nobody chose, and so has no name. It sorts after the named ones."""
_FIRST_OPTION_OF = {"2": "1", "b": "a", "B": "A", "right": "left", "Right": "Left"}
# So many people who never vary mean a wrong column, not one stubborn participant.
_FEWEST_TO_DOUBT = 3


def settle_lone_option(
    seen: list[Ints], options: tuple[str, ...], participants: int
) -> tuple[list[Ints], tuple[str, ...]]:
    """Keep a lone option such as 2 in second place, since a bias to the first has a sign."""
    if not options or (len(options) == 1 and participants >= _FEWEST_TO_DOUBT):
        found = f"Only the option {options[0]!r} is" if options else "No option is"
        raise TrialTableError(f"{found} ever chosen. Is 'choice' the right column? {_ADVICE}")
    if len(options) == 1 and options[0] in _FIRST_OPTION_OF:
        return [recode(codes, [1]) for codes in seen], (_FIRST_OPTION_OF[options[0]], *options)
    return seen, options


def infer_pairs(
    seen: Sequence[Ints], options: tuple[str, ...], order: Order, locate: Locate
) -> tuple[Ints, Ints]:
    """Each block's first and second option, from the option codes `seen` in canonical order.

    The code after the last option's stands for `UNSEEN`.
    """
    starts = order.block_starts[:-1]
    if len(options) <= 2:
        return np.zeros(len(starts), np.int32), np.ones(len(starts), np.int32)

    seen = [codes.astype(np.int32) for codes in seen]
    # Read as unsigned, EMPTY is the largest code, so the minimum passes over it.
    lowest = [np.minimum.reduceat(codes.view(np.uint32), starts) for codes in seen]
    first = np.min(lowest, axis=0).view(np.int32)
    second = np.max([np.maximum.reduceat(codes, starts) for codes in seen], axis=0)
    _refuse_third_option(seen, first, second, options, order, locate)

    if (first == second).all() and len(order.participants) >= _FEWEST_TO_DOUBT:
        raise TrialTableError(
            f"No block has two options chosen. Are 'choice' and 'block' right? {_ADVICE}"
        )

    partner_of = _partner_finder(first, second, order)
    for block in np.flatnonzero((first == second) & (first != EMPTY)):
        option = int(first[block])
        partner = partner_of(option, int(block))
        first[block], second[block] = sorted((option, len(options) if partner is None else partner))
    all_missed = first == EMPTY
    first[all_missed], second[all_missed] = 0, 1
    return first, second


def _refuse_third_option(
    seen: Sequence[Ints],
    first: Ints,
    second: Ints,
    options: tuple[str, ...],
    order: Order,
    locate: Locate,
) -> None:
    sizes = np.diff(order.block_starts)
    for codes in seen:
        third = (codes > np.repeat(first, sizes)) & (codes < np.repeat(second, sizes))
        if third.any():
            block = np.searchsorted(order.block_starts, third.argmax(), side="right") - 1
            start, stop = order.block_starts[block : block + 2]
            inside = np.stack([column[start:stop] for column in seen])
            found, counts = np.unique(inside[inside != EMPTY], return_counts=True)
            rarest = found[counts.argmin()]
            row = int(start + (inside == rarest).any(axis=0).argmax())
            raise TrialTableError(
                f"{locate(row)}, column {'choice' if seen[0][row] == rarest else 'best'!r}: "
                f"{options[rarest]!r} is one of {len(found)} options in a block "
                f"({listing(options[code] for code in found)}), so the pair offered is unknown. "
                f"If it marks a missed trial, declare it (missed=, --missed). {_ADVICE}"
            )


def _partner_finder(first: Ints, second: Ints, order: Order) -> Callable[[int, int], int | None]:
    """Look an option's partner up in like-named blocks, the participant's own, and then all."""
    scopes = (order.block_label, order.block_participant, np.zeros(len(first), np.int64))
    known: list[dict[tuple[int, int], set[int]]] = []
    for scope in scopes:
        partners = defaultdict(set)
        pairs = np.column_stack([scope, first, second])[first != second]
        for group, one, other in pairs.tolist():
            partners[group, one].add(other)
            partners[group, other].add(one)
        known.append(partners)

    def partner_of(option: int, block: int) -> int | None:
        for scope, partners in zip(scopes, known, strict=True):
            found = partners.get((int(scope[block]), option), set())
            if len(found) == 1:
                return next(iter(found))
        return None

    return partner_of
