"""Random draws for thousands of blocks at once."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from choicegym.support.arrays import Bools, Floats, Ints, Seed


def agent_stream(seed: Seed) -> np.random.Generator:
    """An agent's random numbers, which differ from those of an environment with the same seed."""
    return np.random.default_rng(np.random.default_rng(seed).integers(2**63, size=2))


def random_words(
    rng: np.random.Generator, shape: tuple[int, int], dtype: type[np.unsignedinteger[Any]]
) -> NDArray[Any]:
    """Unsigned integers whose every bit is random."""
    size = shape[0] * shape[1]
    n_words = -(-size * np.dtype(dtype).itemsize // 8)
    return rng.integers(0, 2**64, n_words, np.uint64).view(dtype)[:size].reshape(shape)


def sort_key_type(reserved_bits: int, n_shuffled: int) -> type[np.unsignedinteger[Any]]:
    """The narrowest key for `shuffle_rows` with which under 1 shuffle in 100 meets a tie."""
    return np.uint32 if reserved_bits + 2 * n_shuffled.bit_length() + 6 <= 32 else np.uint64


def shuffle_rows(
    rng: np.random.Generator, keys: NDArray[Any], value_bits: int, group_bits: int = 0
) -> NDArray[Any]:
    """Shuffle each row's values, held in the low bits of `keys`, which this overwrites.

    Values stay inside their group, held in the top bits. Sorting random keys uses SIMD, and is
    several times as fast as `Generator.permuted`.
    """
    word = keys.dtype.type
    values = (1 << value_bits) - 1
    noise = random_words(rng, (len(keys), keys.shape[1]), word)
    noise &= word((1 << (8 * keys.itemsize - group_bits)) - 1 - values)
    keys |= noise
    keys.sort(axis=1)
    keys &= word(values)
    return keys


def balanced_flips(rng: np.random.Generator, n_rows: int, length: int) -> NDArray[np.uint8]:
    """Rows of zeros and ones in random order, as near half each as `length` allows."""
    half = random_words(rng, (-(-length // 2), n_rows), np.uint8) & np.uint8(1)
    both = np.concatenate([half, half ^ np.uint8(1)])
    flips: NDArray[np.uint8] = both[rng.permutation(len(both))[:length]].T
    return flips


def bounded_partition(
    rng: np.random.Generator, n_rows: int, total: int, n_parts: int, bounds: tuple[int, int]
) -> Ints:
    """Rows of `n_parts` lengths within `bounds` that sum to `total`, all equally likely."""
    shortest, longest = bounds
    width = longest - shortest + 1
    spare = np.full(n_rows, total - n_parts * shortest)
    parts = np.empty((n_parts, n_rows), np.intp)
    uniform = rng.random((n_parts - 1, n_rows))
    for part, cumulative in enumerate(_partition_odds(int(spare[0]), n_parts, width)):
        parts[part] = (cumulative.take(spare, axis=1) <= uniform[part]).sum(axis=0)
        spare -= parts[part]
    parts[-1] = spare
    return parts.T + shortest


def try_partitions(
    rng: np.random.Generator, total: int, n_parts: Ints, shortest: Ints, longest: Ints
) -> tuple[Ints, Bools]:
    """One try at `bounded_partition` for rows that each have their own settings.

    It gives the running totals as [part, row], and which rows succeeded. Those are exact draws, as
    all parts but the last are drawn evenly. A row's spare parts are empty.
    """
    drawn = np.arange(n_parts.max())[:, None] < n_parts - 1
    ends = (rng.random(drawn.shape) * (longest - shortest + 1)).astype(np.intp)
    ends += shortest
    ends *= drawn
    ends = ends.cumsum(axis=0)
    last = total - ends[-1]
    return np.where(drawn, ends, total), (shortest <= last) & (last <= longest)


@lru_cache(maxsize=256)
def _partition_odds(spare: int, n_parts: int, width: int) -> list[Floats]:
    """For each part but the last: P(it takes at most k spare trials | s are left), as [k, s]."""
    if n_parts == 1:
        return []
    left_after = np.arange(spare + 1) - np.arange(width)[:, None]
    log_ways = np.where(np.arange(spare + 1) < width, 0.0, -np.inf)
    tables = []
    for _ in range(n_parts - 1):
        options = np.where(left_after >= 0, log_ways[np.maximum(left_after, 0)], -np.inf)
        cumulative = np.logaddexp.accumulate(options, axis=0)
        log_ways = cumulative[-1]
        tables.append(np.exp(cumulative[:-1] - np.where(np.isfinite(log_ways), log_ways, 0.0)))
    return tables[::-1]
