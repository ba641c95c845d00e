"""Rebuild the trials that each participant met, so that an agent can meet the same ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias

import gymnasium as gym
import numpy as np
import pandas as pd
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode

from choicegym.envs.choice_env import ChoiceEnv
from choicegym.envs.schedules import Blocks, Schedules
from choicegym.envs.tasks.catalogue import ReversalTask, RiskTask, Task, as_task
from choicegym.envs.tasks.fixed import FixedTask, assign_stimuli, pad_runs
from choicegym.envs.vector_env import ChoiceVectorEnv
from choicegym.support.arrays import Floats, Ints, Seed
from choicegym.trials import unchosen
from choicegym.trials.index import TrialIndex, index_trials
from choicegym.trials.labels import EMPTY, identifier
from choicegym.trials.ordering import has_values
from choicegym.trials.schema import (
    COLUMNS,
    CONDITION_COLUMNS,
    TrialTableError,
    by_index_label,
    numbers,
)

Source: TypeAlias = Literal["forgone", "complementary", "declared", "observed"]

_SOURCES = {
    "forgone": "the table's 'forgone' column",
    "complementary": "the task's complementary outcomes",
    "declared": "a redraw of the declared payoffs",
    "observed": "a redraw of the outcomes observed for each option",
}


@dataclass(frozen=True, eq=False, repr=False)
class Replay:
    """Each participant's offers, blocks and better options, with an outcome for both sides.

    The option that a participant chose pays what it paid them.

    Attributes:
        index: The table that is replayed.
        counts: How many of the other outcomes come from each source.
    """

    index: TrialIndex
    counts: Mapping[Source, int]
    _outcomes: Floats
    _lotteries: unchosen.Lotteries | None
    _like: Task | None
    _by: tuple[str, ...]
    _seed: int

    @property
    def source(self) -> Source:
        """Where most unchosen outcomes come from: a key of `counts`."""
        return max(self.counts, key=self.counts.__getitem__)

    @property
    def participants(self) -> tuple[str, ...]:
        """The ID for each row of `schedules`."""
        return self.index.participants

    def describe(self) -> str:
        parts = [f"{n:,} from {_SOURCES[source]}" for source, n in self.counts.items()]
        return f"Outcomes that participants did not see: {'; '.join(parts)}."

    def __repr__(self) -> str:
        return f"<Replay of {len(self.participants):,} participants. {self.describe()}>"

    def draw(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """What `index.left` and `index.right` pay on each trial, with unknown outcomes redrawn.

        An empty side pays 0.
        """
        outcomes = self._outcomes.copy()
        if self._lotteries is not None:
            self._lotteries.fill(outcomes, rng)
            if self._lotteries.total is not None:
                outcomes[0, self.index.left == EMPTY] = outcomes[1, self.index.right == EMPTY] = 0
        return outcomes[0], outcomes[1]

    @cached_property
    def schedules(self) -> Schedules:
        """One draw, fixed by the seed, with a row for each participant."""
        index, rng = self.index, np.random.default_rng(self._seed)
        options, outcomes = unchosen.offers(index), np.stack(self.draw(rng))
        if not index.has_sides:
            # Otherwise "better" would always be on the left of "worse".
            swap = rng.random(len(index.rows)) < 0.5
            options, outcomes = (np.where(swap, both[::-1], both) for both in (options, outcomes))
        left, right = options.astype(np.int32)
        block = unchosen.block_numbers(index)
        shuffler = None if self._labels_name_stimuli() else rng
        stimuli = assign_stimuli(block, left, right, self._like, shuffler)
        blocks, codes = _block_kinds(index, self._by)
        offers = left, right, outcomes[0], outcomes[1], index.best
        flat = Schedules(index.options, blocks, codes[block], *offers, *stimuli)
        return pad_runs(flat, np.bincount(index.block_participant[block]))

    @cached_property
    def task(self) -> FixedTask:
        """The task in which participant k meets row k of `schedules`."""
        return FixedTask(self.schedules, like=self._like, participants=self.participants)

    def make_env(
        self, render_mode: str | None = None, text_info: bool = False
    ) -> gym.Env[Any, Any]:
        """An environment whose episodes are the participants' runs, in turn.

        `reset(options={"participant": ID})` picks one, and a seeded reset starts from the first.
        """
        spec = EnvSpec(
            "choicegym/Replay-v0",
            f"{ChoiceEnv.__module__}:{ChoiceEnv.__name__}",
            order_enforce=False,
            disable_env_checker=True,
        )
        return gym.make(spec, task=self.task, render_mode=render_mode, text_info=text_info)

    def make_vec(
        self,
        num_envs: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
    ) -> ChoiceVectorEnv:
        """A vector environment, by default with one run for each participant.

        A run that ends goes on to the next participant not yet played, and then round again.
        """
        size = len(self.participants) if num_envs is None else num_envs
        return ChoiceVectorEnv(self.task, size, autoreset_mode, render_mode)

    def _labels_name_stimuli(self) -> bool:
        """Whether to show options in their sorted order, which an indecision point relies on."""
        if self._like is not None and self._like.name in ("risk", "reversal"):
            return self._like.name == "reversal"
        best = self.index.best
        return len(self.index.options) == 2 and len(np.unique(best[best != EMPTY])) != 1


def replay(
    trials: pd.DataFrame | TrialIndex,
    *,
    task: Any = None,
    payoffs: Mapping[Any, Any] | Literal["observed"] | None = None,
    by: str | Sequence[str] | None = None,
    seed: Seed = None,
) -> Replay:
    """Rebuild each participant's schedule from a trial table.

    An unchosen outcome comes from `forgone`. Where that is empty, and on missed trials, it comes
    from `payoffs`, or else from `task`.

    Args:
        task: "reversal" (exactly one option wins), "risk" (its payoffs are redrawn), or a task or
            environment. The replay's observations have that task's size. By default, the task
            that the table was read with.
        payoffs: Option -> payoff, in the table's units: an amount, a list of equally likely
            amounts, or a mapping from amount to probability. Or "observed", to redraw what each
            option was seen to pay.
        by: Columns that payoffs depend on; `payoffs` then maps each level to its options. With
            "observed" the default is the table's condition columns, such as `domain`.
        seed: Fixes the one draw that the environments play.
    """
    index = trials if isinstance(trials, TrialIndex) else index_trials(trials)
    task = index.frame.attrs.get("task") if task is None else task
    like = None if task is None else as_task(task)
    if not (isinstance(payoffs, Mapping) or payoffs in (None, "observed")):
        raise ValueError(f"payoffs must map options to payoffs, or be 'observed', not {payoffs!r}.")
    if by is not None and payoffs is None:
        raise ValueError("by= says what payoffs= depend on, so it needs payoffs=.")
    columns = None if by is None else (by,) if isinstance(by, str) else tuple(by)
    outcomes, n_forgone = _known_outcomes(index)
    n_unknown = int(np.isnan(outcomes).sum())
    counts: dict[Source, int] = {"forgone": n_forgone} if n_forgone or not n_unknown else {}

    lotteries = None
    if n_unknown:
        source, lotteries = _fill_unknown(index, outcomes, like, payoffs, columns)
        counts[source] = n_unknown
    fixed_seed = int(np.random.default_rng(seed).integers(2**63))
    return Replay(index, counts, outcomes, lotteries, like, columns or (), fixed_seed)


def _fill_unknown(
    index: TrialIndex,
    outcomes: Floats,
    task: Task | None,
    payoffs: Mapping[Any, Any] | str | None,
    by: tuple[str, ...] | None,
) -> tuple[Source, unchosen.Lotteries]:
    if isinstance(payoffs, Mapping):
        return "declared", unchosen.from_declared(index, outcomes, payoffs, by or ())
    if payoffs == "observed":
        pooled_by = _block_constant(index, CONDITION_COLUMNS) if by is None else by
        return "observed", unchosen.from_observed(index, outcomes, pooled_by)
    if isinstance(task, ReversalTask):
        return "complementary", unchosen.complementary(index, outcomes, task.payoffs)
    if isinstance(task, RiskTask):
        return "declared", unchosen.from_risk_task(index, outcomes, task)
    raise TrialTableError(
        f"The table does not say what {np.isnan(outcomes).sum():,} unchosen options would have "
        "paid. Add a 'forgone' column, or pass task='reversal' (exactly one option wins each "
        "trial), task='risk', payoffs={option: payoff}, or payoffs='observed' (redraw what each "
        "option was seen to pay)."
    )


def _known_outcomes(index: TrialIndex) -> tuple[Floats, int]:
    """What left and right paid, NaN where unknown, and how many of them `forgone` gave."""
    options = unchosen.offers(index)
    offered, answered = options != EMPTY, index.choice != EMPTY
    if not offered.any(axis=0).all():
        row = by_index_label(index.frame)(int(index.rows[offered.any(axis=0).argmin()]))
        raise TrialTableError(
            f"{row} has neither 'left' nor 'right', so it cannot be replayed. Fill in what was "
            "offered, or drop such rows."
        )
    outcomes = np.where(answered & (options == index.choice), index.outcome, np.nan)
    n_forgone = 0
    if has_values(index.frame, "forgone"):
        forgone = numbers(index.frame["forgone"], by_index_label(index.frame))[index.rows]
        given = answered & offered & (options != index.choice) & ~np.isnan(forgone)
        outcomes, n_forgone = np.where(given, forgone, outcomes), int(given.sum())
    outcomes[~offered] = 0
    return outcomes, n_forgone


def _block_constant(index: TrialIndex, names: Sequence[str]) -> list[str]:
    """Those of the columns that the table has, and that hold one value in each block."""
    constant = []
    for name in names:
        if has_values(index.frame, name):
            try:
                index.by_block([name])
            except TrialTableError:
                continue
            constant.append(name)
    return constant


def _block_kinds(index: TrialIndex, by: Sequence[str]) -> tuple[Blocks, Ints]:
    """The distinct kinds of block, with their conditions, and the kind of each block."""
    frame = index.frame
    text = [
        name
        for name in frame.columns
        if name not in COLUMNS and not pd.api.types.is_numeric_dtype(frame[name].dtype)
    ]
    declared = [*CONDITION_COLUMNS, *(name for name in by if name not in COLUMNS)]
    table = index.by_block(_block_constant(index, list(dict.fromkeys(declared + text))))
    # A column that no participant varies in is about them, and not a condition.
    varies = table.groupby(index.block_participant).nunique().max() > 1
    table = table[[name for name in table.columns if name in declared or varies[name]]]
    label = next((name for name in ("block", "block_index") if has_values(frame, name)), None)
    table.insert(0, "block", "1" if label is None else index.by_block([label])[label])
    kinds: dict[tuple[str, ...], int] = {}
    rows = (tuple(map(identifier, row)) for row in table.itertuples(index=False, name=None))
    codes = np.array([kinds.setdefault(row, len(kinds)) for row in rows], np.int32)
    return dict(zip(table.columns, zip(*kinds, strict=True), strict=True)), codes
