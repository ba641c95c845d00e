"""One distance between an agent's episodes and the humans, with a human-against-human floor.

It is the energy distance between two cohorts of features, each in units of the humans' SD. The
average rates are one family of features and each kind of dynamics another, and all families weigh
the same. The humans are split at random into halves A and B. The floor is A against B. An agent's
distance is its play on A's schedules against B: cohorts of the same size, with no schedule paired
with its own human.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from scipy.stats import energy_distance

from choicegym.fitting.design.effects import ALL_LEVELS
from choicegym.fitting.hyperparameters import TAILS
from choicegym.studies.benchmarks.dynamics import FAMILIES
from choicegym.studies.benchmarks.scores import (
    FEWEST_HUMANS,
    HUMANS,
    PAYOFF_MEASURES,
    Key,
    grouped,
    keys_of,
)
from choicegym.support.arrays import Floats, Ints

SPLITS = 500
MOST_POINTS = 1_000
# A measure that more of the humans lack, such as that of a between-participant level, is left out.
MOST_MISSING = 0.2


def features(humans: pd.DataFrame) -> list[Key]:
    """The measures of choice that vary among the humans, by level where they have levels."""
    usable = (humans.isna().mean() <= MOST_MISSING) & (humans.std() > 1e-12)
    keys = [key for key in keys_of(humans.loc[:, usable]) if key[0] not in PAYOFF_MEASURES]
    split = {measure for measure, level in keys if level != ALL_LEVELS}
    # A difference between two levels adds nothing to the levels themselves.
    redundant = {(measure, ALL_LEVELS) for measure in split}
    redundant |= {("reflection_effect", ALL_LEVELS)} if "risky_choice" in split else set()
    return [key for key in keys if key not in redundant]


def standardised(table: pd.DataFrame, humans: pd.DataFrame, keys: list[Key]) -> Floats:
    """In units of the humans' SD, and then weighted so that each family counts the same."""
    families = pd.Series([_family(key) for key in keys])
    weights = len(keys) / families.nunique() / families.map(families.value_counts())
    standard = (table[keys] - humans[keys].mean()) / humans[keys].std()
    return np.asarray(standard.fillna(standard.mean()).to_numpy() * np.sqrt(weights.to_numpy()))


def _family(key: Key) -> str:
    # A machine can be tuned to people's averages, and hardly to their noise. So each kind of
    # regularity is a family of its own.
    return key[1] if key[0] == "regularity" else key[0] if key[0] in FAMILIES else "rates"


def energy_distances(x: Floats, y: Floats, from_x: Ints, from_y: Ints) -> Floats:
    """2·E|X − Y| − E|X − X′| − E|Y − Y′|, for the rows of `x` and `y` that each split takes.

    |·| is the root mean square over the columns, and the means run over all pairs.
    """
    a, b = _weights(from_x, len(x)), _weights(from_y, len(y))

    def mean_gap(first: Floats, second: Floats, u: Floats, v: Floats) -> Floats:
        return np.asarray(((u @ cdist(first, second)) * v).sum(axis=1) / np.sqrt(x.shape[1]))

    return (2 * mean_gap(x, y, a, b) - mean_gap(x, x, a, a) - mean_gap(y, y, b, b)).clip(0)


def _weights(taken: Ints, n: int) -> Floats:
    weights = np.zeros((len(taken), n))
    np.put_along_axis(weights, taken, 1 / taken.shape[1], axis=1)
    return weights


def distances(
    humans: pd.DataFrame,
    scores: Mapping[str, pd.DataFrame],
    rng: np.random.Generator,
    notes: list[str],
) -> pd.DataFrame | None:
    """A row an agent, and the floor's. Of n humans, episode k replays human k mod n."""
    keys, total = features(humans), len(humans)
    if total < FEWEST_HUMANS or not keys:
        notes.append(
            f"There is no distance: it needs at least {FEWEST_HUMANS} humans, and a measure of "
            "choice that varies among them."
        )
        return None
    kept = np.sort(rng.permutation(total)[:MOST_POINTS])
    n, size = len(kept), len(kept) // 2

    def points(table: pd.DataFrame, rounds: int) -> Floats:
        rows = (total * np.arange(rounds)[:, None] + kept).ravel()
        return np.asarray(standardised(table, humans, keys)[rows])

    order = rng.random((SPLITS, n)).argsort(axis=1)
    first, second, people = order[:, :size], order[:, size : 2 * size], points(humans, 1)
    found = {HUMANS: energy_distances(people, people, first, second)}
    luck = rng.random(first.shape)
    for name, table in scores.items():
        if lacking := [key for key in keys if key not in table]:
            notes.append(f"{name} has no distance: no trial counts for its {describe(lacking)}.")
            continue
        rounds = min(len(table) // total, MOST_POINTS // n)
        episodes = first + n * (luck * rounds).astype(int)
        found[name] = energy_distances(points(table, rounds), people, episodes, second)
    draws = pd.DataFrame(found).rename_axis(columns="agent")
    low, high = (draws.quantile(tail) for tail in TAILS)
    table = pd.DataFrame({"distance": draws.mean(), "low": low, "high": high})
    table = table.assign(times_floor=table["distance"] / draws[HUMANS].mean(), cohort_size=size)
    return table.sort_values("distance")


def by_feature(humans: pd.DataFrame, scores: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """A row for each agent and feature, with the energy distance in that feature alone."""
    rows, keys = {}, features(humans)
    for name, table in scores.items():
        for key in keys:
            if key in table and len(own := table[key].dropna()):
                theirs = humans[key].dropna()
                mean, sd = theirs.mean(), theirs.std()
                z, apart = (own.mean() - mean) / sd, energy_distance(own / sd, theirs / sd) ** 2
                rows[name, *key] = own.mean(), own.std(), mean, sd, z, apart
    index = pd.MultiIndex.from_tuples(list(rows), names=["agent", "measure", "level"])
    columns = ["mean", "sd", "human_mean", "human_sd", "z", "distance"]
    return grouped(pd.DataFrame(list(rows.values()), index, columns))


def describe(keys: list[Key]) -> str:
    """Measures in words, as in "accuracy (gain; loss), win_stay"."""
    levels: dict[str, list[str]] = {}
    for measure, level in keys:
        levels.setdefault(measure, []).extend([level] * (level != ALL_LEVELS))
    return ", ".join(f"{name} ({'; '.join(own)})" if own else name for name, own in levels.items())
