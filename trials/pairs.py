"""The two options of each block, for a table that records only the choice."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from choicegym.support.arrays import Bools, Floats, Ints
from choicegym.trials.codes import recode
from choicegym.trials.labels import EMPTY, listing
from choicegym.trials.ordering import Order
from choicegym.trials.schema import Locate, TrialTableError

_ADVICE = (
    "If the same options are on offer on every trial, name them with read_trials(..., options=) "
    "(--options). If not, give each trial's in the columns 'option_1', 'option_2' and so on, or "
    "'left' and 'right'."
)
MISS_CODE = re.compile(
    r"-9+|99+|none|miss(ed|ing)?|time.?out|no.?resp(onse)?|too.?(slow|late)", re.IGNORECASE
)
_MOST_MISSED = 0.1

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
    seen: Sequence[Ints], outcome: Floats, options: tuple[str, ...], order: Order, locate: Locate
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
    second = np.stack([np.maximum.reduceat(codes, starts) for codes in seen]).max(axis=0)
    if (
        len(seen) > 1
        and (named := set(np.unique(seen[1])) - {EMPTY})
        and not np.isin(seen[0], list(named)).any()
    ):
        raise TrialTableError(
            f"'best' names options ({listing(options[code] for code in sorted(named))}) that "
            "'choice' never does. Both need the same labels, so map another column to one of them."
        )
    _refuse_third_option(seen, outcome, (first, second), options, order, locate)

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
    outcome: Floats,
    pair: tuple[Ints, Ints],
    options: tuple[str, ...],
    order: Order,
    locate: Locate,
) -> None:
    (first, second), sizes = pair, np.diff(order.block_starts)
    for codes in seen:
        third = (codes > np.repeat(first, sizes)) & (codes < np.repeat(second, sizes))
        if third.any():
            block = np.searchsorted(order.block_starts, third.argmax(), side="right") - 1
            start, stop = order.block_starts[block : block + 2]
            inside = np.stack([column[start:stop] for column in seen])
            found, counts = np.unique(inside[inside != EMPTY], return_counts=True)
            codes_for_a_miss = [c for c in found if _may_be_miss(options[c], seen[0] == c, outcome)]
            odd = codes_for_a_miss[0] if codes_for_a_miss else found[counts.argmin()]
            row = int(start + (inside == odd).any(axis=0).argmax())
            as_miss = "If it marks a trial with no choice, declare it with missed= (--missed). "
            raise TrialTableError(
                f"{locate(row)}, column {'choice' if seen[0][row] == odd else 'best'!r}: "
                f"{options[odd]!r} is one of {len(found)} options in a block "
                f"({listing(options[code] for code in found)}), so what was on offer is unknown. "
                f"{as_miss if codes_for_a_miss else ''}{_ADVICE}"
            )


def _may_be_miss(label: str, chosen: Bools, outcome: Floats) -> bool:
    """A miss has a telling name, or no outcome, or is rare and always meets the same penalty."""
    paid = np.unique(outcome[chosen & ~np.isnan(outcome)])
    rare_number = label in ("0", "-1") and chosen.mean() < _MOST_MISSED
    silent = len(paid) == 0 or (len(paid) == 1 and rare_number)
    return bool(chosen.any() and (MISS_CODE.fullmatch(label) or silent))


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
