"""Power to detect a Pearson correlation, by Fisher's z (Cohen 1988)."""

import math
from bisect import bisect_left
from typing import Literal, TypeAlias, get_args

from scipy.special import ndtr, stdtrit

from choicegym.analysis.stats.columns import check_option

Alternative: TypeAlias = Literal["two-sided", "greater", "less"]

_SIZES = range(4, 10**9)


def correlation_power(
    r: float, n: float, *, alpha: float = 0.05, alternative: Alternative = "two-sided"
) -> float:
    """The chance that `n` participants give a significant correlation, when the true one is `r`."""
    check_option("alternative", alternative, get_args(Alternative))
    if not -1 < r < 1:
        raise ValueError(f"r must be between -1 and 1, not {r}.")
    if not 0 < alpha < 1:
        raise ValueError(f"alpha must be between 0 and 1, not {alpha}.")
    if not _SIZES.start <= n < math.inf:
        raise ValueError(f"n must be at least {_SIZES.start}, not {n}.")
    tails = {"two-sided": (1, -1), "greater": (1,), "less": (-1,)}[alternative]
    critical_t = -float(stdtrit(n - 2, alpha / len(tails)))
    critical_z = math.atanh(critical_t / math.sqrt(critical_t**2 + n - 2))
    expected_z = math.atanh(r) + r / (2 * (n - 1))
    return sum(float(ndtr((tail * expected_z - critical_z) * math.sqrt(n - 3))) for tail in tails)


def correlation_sample_size(
    r: float, power: float = 0.8, *, alpha: float = 0.05, alternative: Alternative = "two-sided"
) -> int:
    """The fewest participants with whom `correlation_power` reaches `power`."""
    if not alpha < power < 1:
        raise ValueError(f"power must be between alpha ({alpha}) and 1, not {power}.")

    def enough(n: int) -> bool:
        return correlation_power(r, n, alpha=alpha, alternative=alternative) >= power

    if not enough(_SIZES[-1]):
        raise ValueError(f"No sample gives power {power} for r = {r} ({alternative}).")
    return _SIZES[bisect_left(_SIZES, True, key=enough)]
