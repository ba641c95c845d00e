"""Outcomes that a trial table does not hold: of the option passed over, and of missed trials.

The rules here fill an array `outcomes` by [position, trial], that has NaN where an outcome is
unknown. What a rule cannot state for certain, it returns as `Lotteries`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from choicegym.envs.arguments import read_payoff
from choicegym.envs.task import Distribution
from choicegym.support.arrays import Bools, Floats, Ints
from choicegym.trials.domains import labelled_signs
from choicegym.trials.index import TrialIndex
from choicegym.trials.labels import EMPTY, encode, identifier, listing, option_label
from choicegym.trials.one_winner import refuse_other_winners
from choicegym.trials.schema import TrialTableError

NEIGHBOURS = 5
"""Without `best`, a missed reversal trial follows this many trials on either side."""


@dataclass(frozen=True, eq=False)
class Lotteries:
    """Independent draws for some cells of `outcomes`, each from one of several pools."""

    position: Ints
    trial: Ints
    pool: Ints
    values: Floats
    edges: Floats
    """For each value, its pool's number plus the cumulative probability there."""
    total: float | None = None
    """If given, the other of two positions pays this less the draw."""

    def fill(self, outcomes: Floats, rng: np.random.Generator) -> None:
        # Single precision keeps the sum from rounding up into the next pool.
        points = self.pool + rng.random(len(self.pool), np.float32).astype(np.float64)
        drawn = self.values[np.searchsorted(self.edges, points, side="right")]
        outcomes[self.position, self.trial] = drawn
        if self.total is not None:
            outcomes[1 - self.position, self.trial] = self.total - drawn


_BY = "payoffs_by= (which replay calls `by`)"


def complementary(index: TrialIndex, outcomes: Floats, payoffs: tuple[float, float]) -> Lotteries:
    """Exactly one of two options wins. Where neither outcome is known, the winner is drawn."""
    win, loss = payoffs
    received = chosen_outcomes(index, outcomes)
    index.refuse(
        ~np.isnan(received) & (received != win) & (received != loss),
        "outcome",
        f"is neither a win ({win:g}) nor a loss ({loss:g}). Read the table with "
        "read_trials(..., task='reversal'), or pass ReversalTask(payoffs=(win, loss)).",
    )
    refuse_other_winners(index, outcomes, received, payoffs)
    block = block_numbers(index)
    offered = offers(index) != EMPTY
    mirrored = np.where(offered[::-1], win + loss - outcomes[::-1], np.nan)
    np.copyto(outcomes, mirrored, where=np.isnan(outcomes))
    side = (~offered[0]).astype(np.intp)
    trials = np.arange(len(block))
    shown = outcomes[side, trials]
    known, unknown = ~np.isnan(shown), np.flatnonzero(np.isnan(shown))
    option = offers(index)[side, trials]

    def rate(wins: Bools, counted: Bools, starts: Ints, stops: Ints) -> Floats:
        sums = np.pad(np.cumsum([wins & counted, counted], axis=1), ((0, 0), (1, 0)))
        n_wins, n = sums[:, stops] - sums[:, starts]
        return np.where(n > 0, n_wins / np.maximum(n, 1), 0.5)

    start, stop = index.block_starts[block[unknown]], index.block_starts[block[unknown] + 1]
    has_best = index.best != EMPTY
    is_best = option == index.best
    is_first = option == np.minimum.reduceat(option, index.block_starts[:-1])[block]
    best_wins = rate((shown == win) == is_best, known & has_best, start, stop)
    near = np.maximum(start, unknown - NEIGHBOURS), np.minimum(stop, unknown + NEIGHBOURS + 1)
    first_wins = rate((shown == win) == is_first, known, *near)
    chance = np.where(
        has_best[unknown],
        np.where(is_best[unknown], best_wins, 1 - best_wins),
        np.where(is_first[unknown], first_wins, 1 - first_wins),
    )
    pool = np.arange(len(unknown))
    edges = np.column_stack([pool + chance, pool + 1]).ravel()
    return Lotteries(side[unknown], unknown, pool, np.tile(payoffs, len(pool)), edges, win + loss)


def from_domains(
    index: TrialIndex, outcomes: Floats, payoffs: Mapping[str, Mapping[str, Distribution]]
) -> Lotteries:
    """Redraw a task's "gain" payoffs in a gain block, and its "loss" payoffs in a loss block."""
    sign = np.sign(np.add.reduceat(np.nan_to_num(index.outcome), index.block_starts[:-1]))
    for column in ("block", "domain"):
        if column in index.frame.columns:
            named = labelled_signs(index.by_block([column])[column])
            sign = np.where(named == 0, sign, named)
    index.refuse(
        (sign == 0)[block_numbers(index)],
        "outcome",
        "is in a block whose outcomes do not show whether it has gains or losses. Add a 'domain' "
        "column that says 'gain' or 'loss'.",
    )
    group = (sign < 0).astype(np.intp)[block_numbers(index)]
    return _from_distributions(index, outcomes, group, [payoffs["gain"], payoffs["loss"]])


def from_declared(
    index: TrialIndex, outcomes: Floats, payoffs: Mapping[Any, Any], by: Sequence[str]
) -> Lotteries:
    """Redraw a user's payoffs: option -> payoff, or with `by`, level -> option -> payoff."""
    group, levels = _groups(index, by)
    by_level = {
        tuple(map(identifier, key if isinstance(key, tuple) else [key])): value
        for key, value in payoffs.items()
    }
    tables = [by_level.get(level) for level in levels] if by else [payoffs]
    declared = []
    for level, table in zip(levels, tables, strict=True):
        if not isinstance(table, Mapping):
            raise ValueError(
                f"With by={list(by)}, payoffs must map each level to its options' payoffs. It has "
                f"none for {listing(level)}."
            )
        declared.append({option_label(name): read_payoff(name, one) for name, one in table.items()})
    return _from_distributions(index, outcomes, group, declared)


def from_observed(index: TrialIndex, outcomes: Floats, by: Sequence[str]) -> Lotteries:
    """Redraw what each option was seen to pay anyone, in the same level of `by`.

    Where the best of the same options changes, an option's outcomes while it was the best are
    kept apart from the rest.
    """
    group, levels = _groups(index, by)
    options, n_options = offers(index), len(index.options)
    pool = 2 * (group * n_options + options)
    judged = (index.best != EMPTY) & (index.on_offer > 1)
    same_offer = [group[judged], *np.sort(options[:, judged], axis=0)]
    if pd.Series(index.best[judged]).groupby(same_offer, observed=True).nunique().gt(1).any():
        pool += options == index.best

    chose = ~np.isnan(index.outcome)
    seen_pool = pool[index.position[chose], chose]
    seen = pd.Series(chosen_outcomes(index, outcomes)[chose])
    if not lacks_only_missed(index, outcomes):
        _refuse_drift(seen, seen_pool, block_numbers(index)[chose], index.choice[chose])
    shares = seen.groupby(seen_pool, observed=True).value_counts(normalize=True, sort=False)
    pools = {
        key: (part.index.get_level_values(1).to_numpy(), part.to_numpy())
        for key, part in shares.groupby(level=0, observed=True)
    }
    for key in np.setdiff1d(pool[np.isnan(outcomes)], seen_pool).tolist():
        level, option = divmod(key // 2, n_options)
        where = f" in {listing(levels[level])}" if by else ""
        raise TrialTableError(
            f"No outcome of {index.options[option]!r} was seen{where} to redraw from. Declare it "
            "with payoffs={option: payoff}."
        )
    return _lotteries(outcomes, pool, pools)


def lacks_only_missed(index: TrialIndex, outcomes: Floats) -> bool:
    """Whether every payoff is logged, except on trials with no choice."""
    return not np.isnan(outcomes[:, index.choice != EMPTY]).any()


def offers(index: TrialIndex) -> Ints:
    return index.offered.T.astype(np.int64)


def chosen_outcomes(index: TrialIndex, outcomes: Floats) -> Floats:
    taken = outcomes[index.position, np.arange(len(index.rows))]
    return np.where(np.isnan(index.outcome), np.nan, taken)


def block_numbers(index: TrialIndex) -> Ints:
    return np.repeat(np.arange(len(index.block_participant)), np.diff(index.block_starts))


def _groups(index: TrialIndex, by: Sequence[str]) -> tuple[Ints, list[tuple[str, ...]]]:
    """Each trial's level of the `by` columns, and those levels."""
    if not by:
        return np.zeros(len(index.rows), np.int64), [()]
    starts = index.stretches(by, np.zeros(len(index.rows), bool))
    table = index.at(by, starts[:-1])
    codes, labels = encode(table[name] for name in by)
    levels, group = np.unique(np.column_stack(codes), axis=0, return_inverse=True)
    named = [tuple((*labels, "")[code] for code in level) for level in levels.tolist()]
    return np.repeat(group.ravel(), np.diff(starts)), named


def _from_distributions(
    index: TrialIndex, outcomes: Floats, group: Ints, declared: Sequence[Mapping[str, Distribution]]
) -> Lotteries:
    options, n_options = offers(index), len(index.options)
    pool = group * n_options + options
    pools = {}
    for key in np.unique(pool[options != EMPTY]).tolist():
        table, label = declared[key // n_options], index.options[key % n_options]
        if label not in table:
            raise TrialTableError(
                f"No payoff is declared for the option {label!r}, only for {listing(table)}. Give "
                "payoffs={option: payoff}, or payoffs='observed' to redraw what each was seen "
                "to pay."
            )
        pools[key] = table[label]

    # A table that contradicts the payoffs would be replayed as another task.
    chose = ~np.isnan(index.outcome)
    seen = (group * n_options + index.choice) + 1j * np.where(chose, index.outcome, 0)
    for case in np.unique(seen[chose]):
        values = pools[int(case.real)][0]
        if not np.isclose(values, case.imag).any():
            label = index.options[int(case.real) % n_options]
            index.refuse(
                chose & (seen == case),
                "outcome",
                f"is not among the declared payoffs of {label!r}"
                f" ({listing(values.tolist())}). Declare them in the table's units and signs, "
                f"with {_BY} if they differ between conditions.",
            )
    return _lotteries(outcomes, pool, pools)


def _lotteries(outcomes: Floats, pool: Ints, pools: Mapping[Any, Distribution]) -> Lotteries:
    """Fill in the cells whose pool is sure, and leave the rest to be drawn."""
    keys = sorted(pools)
    values = np.concatenate([np.empty(0), *(pools[key][0] for key in keys)])
    sizes = np.array([len(pools[key][0]) for key in keys], np.intp)
    edges = [place + np.append(np.cumsum(pools[key][1])[:-1], 1) for place, key in enumerate(keys)]
    position, trial = np.nonzero(np.isnan(outcomes))
    place = np.searchsorted(keys, pool[position, trial])
    outcomes[position, trial] = values[(np.cumsum(sizes) - 1)[place]]
    risky = sizes[place] > 1
    cells = position[risky], trial[risky], place[risky]
    return Lotteries(*cells, values, np.concatenate([[], *edges]))


def _refuse_drift(seen: pd.Series, pool: Ints, block: Ints, choice: Ints) -> None:
    """Refuse outcomes that the option's last outcome predicts: a pooled redraw would erase that.

    If each pool pays steadily, the products of successive surprises average 0 whatever people do.
    """
    surprise = (seen - seen.groupby(pool, observed=True).transform("mean")).round(9)
    products = (surprise * surprise.groupby([block, choice], observed=True).shift()).dropna()
    spread = float(np.sqrt((products**2).sum()))
    if spread and products.sum() > 4 * spread and products.mean() > 0.04 * (surprise**2).mean():
        raise TrialTableError(
            "What an option pays changes over time or between blocks, so a redraw from its "
            "observed outcomes would be wrong. If exactly one option wins each trial, pass "
            "task='reversal'. If not, add a 'forgone' or 'best' column, or name the columns that "
            f"payoffs depend on with {_BY}. A predictive check with free_running=False needs no "
            "unchosen outcomes."
        )
