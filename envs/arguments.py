"""Checks on the design arguments that the tasks share."""

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from choicegym.support.arrays import Floats

Payoff: TypeAlias = float | Sequence[float] | Mapping[float, float]
"""A sure amount, equally likely amounts, or amount -> probability."""

MAX_TRIALS_PER_BLOCK = 1_000_000


def whole_number(name: str, value: Any, low: int = 1, high: int = MAX_TRIALS_PER_BLOCK) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise ValueError(f"{name} must be a whole number from {low} to {high:,}, not {value!r}.")
    return int(value)


def shows_unchosen(feedback: str) -> bool:
    if feedback not in ("partial", "complete"):
        raise ValueError(f"feedback must be 'partial' or 'complete', not {feedback!r}.")
    return feedback == "complete"


def read_payoff(option: str, payoff: Payoff) -> tuple[Floats, Floats]:
    """An option's possible amounts, and their probabilities."""
    if isinstance(payoff, Mapping):
        amounts, odds = list(payoff), list(payoff.values())
    else:
        amounts = np.atleast_1d(np.asarray(payoff, dtype=object)).tolist()
        odds = [1 / len(amounts) for _ in amounts]
    numbers = [*amounts, *odds]
    if not amounts or not all(isinstance(x, Real) and np.isfinite(float(x)) for x in numbers):
        raise ValueError(
            f"The payoff of {option!r} must be an amount, a list of equally likely amounts, or a "
            f"mapping from amount to probability, not {payoff!r}."
        )
    if min(odds) < 0 or abs(sum(odds) - 1) > 1e-6:
        raise ValueError(
            f"The probabilities of {option!r} must be non-negative and sum to 1, not {odds}."
        )
    return np.array(amounts, float), np.array(odds, float) / sum(odds)


def read_block_orders(
    block_order: Sequence[str] | Sequence[Sequence[str]], known: Sequence[str]
) -> tuple[tuple[str, ...], ...]:
    """One block's name, one order or several orders, as a tuple of orders."""
    given: Any = [block_order] if isinstance(block_order, str) else block_order
    if not np.iterable(given) or not all(np.iterable(item) for item in given):
        raise ValueError(f"block_order must list blocks from {list(known)}, not {block_order!r}.")
    if all(isinstance(item, str) for item in given):
        given = [given]
    orders = tuple(tuple(order) for order in given)
    for order in orders:
        if not order or not set(order) <= set(known) or len(set(order)) < len(order):
            raise ValueError(
                f"block_order must list blocks from {list(known)}, each at most once, "
                f"not {list(order)}."
            )
    if len({len(order) for order in orders}) > 1:
        raise ValueError("Every order in block_order must have the same number of blocks.")
    return orders
