"""The two options of each block, for a table that records only the choice."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from choicegym.support.arrays import Ints
from choicegym.trials.labels import EMPTY, listing
from choicegym.trials.ordering import Order
from choicegym.trials.schema import Locate, TrialTableError

_ADVICE = "Add 'left' and 'right' columns with the options offered on each trial."


def infer_pairs(
    seen: Sequence[Ints], options: tuple[str, ...], order: Order, locate: Locate
) -> tuple[Ints, Ints]:
    """Each block's first and second option, from the option codes `seen` in canonical order."""
    starts = order.block_starts[:-1]
    if len(options) < 2:
        found = f"Only the option {options[0]!r} is" if options else "No option is"
        raise TrialTableError(f"{found} ever chosen, so the pair is unknown. {_ADVICE}")
    if len(options) == 2:
        return np.zeros(len(starts), np.int32), np.ones(len(starts), np.int32)

    seen = [codes.astype(np.int32) for codes in seen]
    # Read as unsigned, EMPTY is the largest code, so the minimum passes over it.
    lowest = [np.minimum.reduceat(codes.view(np.uint32), starts) for codes in seen]
    first = np.min(lowest, axis=0).view(np.int32)
    second = np.max([np.maximum.reduceat(codes, starts) for codes in seen], axis=0)
    _refuse_third_option(seen, first, second, options, order, locate)

    partner_of = _partner_finder(first, second, order)
    for block in np.flatnonzero((first == second) & (first != EMPTY)):
        option = int(first[block])
        partner = partner_of(option, int(block))
        if partner is None:
            raise TrialTableError(
                f"{locate(int(starts[block]))}: only {options[option]!r} is chosen in this block, "
                f"and the other blocks do not show what it was paired with. {_ADVICE}"
            )
        first[block], second[block] = sorted((option, partner))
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
