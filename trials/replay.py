"""Rebuild the trials that each participant met, so that an agent can meet the same ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias

import gymnasium as gym
import numpy as np
import pandas as pd
from gymnasium.vector import AutoresetMode

from choicegym.envs.schedules import Blocks, Schedules, blocks_of, pad_runs
from choicegym.envs.stimuli import assign_stimuli
from choicegym.envs.tasks.catalogue import FixedTask, Task, as_task, named_task
from choicegym.envs.vector_env import ChoiceVectorEnv
from choicegym.support.arrays import Floats, Ints, Seed
from choicegym.support.lists import as_list, listing
from choicegym.trials import unchosen
from choicegym.trials.index import TrialIndex, index_trials
from choicegym.trials.labels import EMPTY, identifier
from choicegym.trials.offers import position_of
from choicegym.trials.ordering import has_values
from choicegym.trials.schema import CONDITION_COLUMNS, TrialTableError, by_index_label, is_standard

MOST_LEVELS = 20

Source: TypeAlias = Literal["forgone", "complementary", "declared", "observed"]

_SOURCES = {
    "forgone": "the table's own columns",
    "complementary": "the task's complementary outcomes",
    "declared": "a redraw of the declared payoffs",
    "observed": "a redraw of the outcomes observed for each option",
}


@dataclass(frozen=True, eq=False, repr=False)
class Replay:
    """Each participant's offers, blocks and better options, with an outcome for every position.

    The option that a participant chose pays what it paid them.

    Attributes:
        index: The table that is replayed.
        counts: How many of the other outcomes come from each source.
    """

    index: TrialIndex
    counts: Mapping[Source, int]
    _outcomes: Floats
    _lotteries: unchosen.Lotteries | None
    _scale: Floats | None
    _like: Task | None
    _by: tuple[str, ...]
    _inputs: tuple[list[str], list[str]]
    _seed: int

    @property
    def source(self) -> Source:
        """Where most unchosen outcomes come from: a key of `counts`."""
        return max(self.counts, key=self.counts.__getitem__)

    @property
    def participants(self) -> tuple[str, ...]:
        """The ID for each row of `schedules`."""
        return self.index.participants

    @property
    def is_certain(self) -> bool:
        """Whether every `draw` gives the same outcomes."""
        return self._lotteries is None or not len(self._lotteries.pool)

    def describe(self) -> str:
        parts = [f"{n:,} from {_SOURCES[source]}" for source, n in self.counts.items()]
        return f"Outcomes that participants did not see: {'; '.join(parts)}."

    def __repr__(self) -> str:
        return f"<Replay of {len(self.participants):,} participants. {self.describe()}>"

    def draw(self, rng: np.random.Generator) -> Floats:
        """What `index.offered` pays, as [position, trial], with unknown outcomes redrawn.

        An empty position pays 0.
        """
        outcomes = self._outcomes.copy()
        if self._lotteries is not None:
            self._lotteries.fill(outcomes, rng)
            if self._lotteries.total is not None:
                outcomes[self.index.offered.T == EMPTY] = 0
        return outcomes if self._scale is None else outcomes * self._scale

    @cached_property
    def schedules(self) -> Schedules:
        """One draw, fixed by the seed, with a row for each participant."""
        index, rng = self.index, np.random.default_rng(self._seed)
        outcomes, order = self.draw(rng).T, self._positions(rng)

        def placed(values: Any) -> Any:
            return np.ascontiguousarray(np.take_along_axis(values, order, axis=1))

        offered, dealer = placed(index.offered), None if self._labels_name_stimuli() else rng
        at_least = self._like.n_stimuli if self._like else 2
        theirs = [name for name in self._like.blocks if name in index.frame] if self._like else []
        blocks, codes, part_of = _block_kinds(index, [*self._by, *theirs])
        inputs, option_inputs = self._inputs
        trials = Schedules(
            options=index.options,
            blocks=blocks,
            positions=index.position_names,
            block=codes,
            offered=offered,
            outcomes=placed(outcomes),
            best=index.best,
            stimuli=assign_stimuli(unchosen.block_numbers(index), offered, at_least, dealer),
            shown=index.shown,
            inputs={name: np.nan_to_num(index.trial_input(name)) for name in inputs},
            option_inputs={
                name: placed(np.nan_to_num(index.option_input(name))) for name in option_inputs
            },
            part_of=part_of,
        )
        return pad_runs(trials, np.diff(index.participant_starts))

    @cached_property
    def task(self) -> FixedTask:
        """The task in which participant k meets row k of `schedules`."""
        return FixedTask(self.schedules, like=self._like, participants=self.participants)

    def make_env(
        self, render_mode: str | None = None, text_info: bool = False, **arguments: Any
    ) -> gym.Env[Any, Any]:
        """An environment whose episodes are the participants' runs, in turn.

        `reset(options={"participant": ID})` picks one, and a seeded reset starts from the first.
        """
        return self.task.make_env(render_mode=render_mode, text_info=text_info, **arguments)

    def make_vec(
        self,
        num_envs: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
    ) -> ChoiceVectorEnv:
        """A vector environment, by default with one run for each participant.

        A run that ends goes on to the next participant not yet played, and then round again.
        """
        size = len(self.participants) if num_envs is None else num_envs
        return ChoiceVectorEnv(self.task, size, autoreset_mode, render_mode, max_episode_steps)

    def _positions(self, rng: np.random.Generator) -> Ints:
        """By trial, the table's position that each of the replay's shows."""
        index = self.index
        order = np.broadcast_to(np.arange(len(index.position_names)), index.offered.shape)
        if positions_were_seen(index):
            return order
        if order.shape[1] == 2:
            return order ^ (rng.random((len(order), 1)) < 0.5)
        return rng.permuted(order, axis=1)

    def _labels_name_stimuli(self) -> bool:
        """Whether to show options in their sorted order, which an indecision point relies on."""
        if self._like is not None:
            return not self._like.deals_stimuli
        index = self.index
        best = np.unique(index.best[index.best != EMPTY])
        return len(index.options) == len(index.position_names) and len(best) != 1


def replay(
    trials: pd.DataFrame | TrialIndex,
    *,
    task: Any = None,
    payoffs: Mapping[Any, Any] | Literal["observed"] | None = None,
    by: str | Sequence[str] | None = None,
    inputs: str | Sequence[str] | None = None,
    option_inputs: str | Sequence[str] | None = None,
    seed: Seed = None,
) -> Replay:
    """Rebuild each participant's schedule from a trial table.

    An unchosen outcome comes from `forgone`, or from `option_1_outcome` and so on. Where those are
    empty, it comes from `payoffs`, or else from `task`.

    Args:
        task: "reversal" (exactly one option wins), "risk" (its payoffs are redrawn), or a task or
            environment. The replay's observations have that task's size. By default, the task
            that the table was read with.
        payoffs: Option -> payoff, in the table's units: an amount, a list of equally likely
            amounts, or a mapping from amount to probability. Or "observed", to redraw what each
            option was seen to pay.
        by: Columns that payoffs depend on; `payoffs` then maps each level to its options. With
            "observed" the default is the table's condition columns, such as `domain`.
        inputs, option_inputs: The columns that the observation shows with each trial, and with
            each option. By default the task's, or `magnitude` if the table has it.
        seed: Fixes the one draw that the environments play.
    """
    index = trials if isinstance(trials, TrialIndex) else index_trials(trials)
    like = named_task(index.frame.attrs.get("task")) if task is None else as_task(task)
    if not (isinstance(payoffs, Mapping) or payoffs in (None, "observed")):
        raise ValueError(f"payoffs must map options to payoffs, or be 'observed', not {payoffs!r}.")
    if by is not None and payoffs is None:
        raise ValueError("by= says what payoffs= depend on, so it needs payoffs=.")
    columns = None if by is None else tuple(as_list(by))
    outcomes = _known_outcomes(index)
    n_unknown = int(np.isnan(outcomes).sum())
    n_given = int(index.on_offer.sum()) - n_unknown - int(np.isfinite(index.outcome).sum())
    counts: dict[Source, int] = {"forgone": n_given} if n_given or not n_unknown else {}

    lotteries = scale = None
    if n_unknown:
        if not isinstance(payoffs, Mapping) and (scale := _magnitudes_paid(index)) is not None:
            outcomes = (outcomes / np.where(scale == 0, 1, scale)).round(6)
        source, lotteries = _fill_unknown(index, outcomes, like, payoffs, columns)
        counts[source] = n_unknown
    if option_inputs is None:
        option_inputs = shown_option_inputs(index, like)
    if inputs is None:
        inputs = like.layout.inputs if like else ()
    shown = as_list(inputs), as_list(option_inputs)
    fixed = int(np.random.default_rng(seed).integers(2**63))
    return Replay(index, counts, outcomes, lotteries, scale, like, columns or (), shown, fixed)


def positions_were_seen(index: TrialIndex) -> bool:
    """Whether positions are places. Where "better" is always first, they only list the options."""
    judged = (index.best != EMPTY) & (index.on_offer > 1)
    best_at = position_of(index.offered[judged], index.best[judged])
    return index.has_sides or (index.has_positions and len(np.unique(best_at)) != 1)


def shown_option_inputs(index: TrialIndex, task: Task | None) -> list[str]:
    """The task's, or else `magnitude` if the table has it."""
    return [*(task.layout.option_inputs if task else ())] or _magnitude(index)


def _fill_unknown(
    index: TrialIndex,
    outcomes: Floats,
    task: Task | None,
    payoffs: Mapping[Any, Any] | str | None,
    by: tuple[str, ...] | None,
) -> tuple[Source, unchosen.Lotteries]:
    if isinstance(payoffs, Mapping):
        return "declared", unchosen.from_declared(index, outcomes, payoffs, by or ())
    if payoffs is None and task is not None:
        if task.domain_payoffs is not None:
            return "declared", unchosen.from_domains(index, outcomes, task.domain_payoffs)
        if task.win_and_loss is not None:
            if task.one_winner and len(outcomes) == 2:
                return "complementary", unchosen.complementary(index, outcomes, task.win_and_loss)
            payoffs = "observed"
    if payoffs == "observed":
        pooled_by = _conditions(index, CONDITION_COLUMNS) if by is None else by
        return "observed", unchosen.from_observed(index, outcomes, pooled_by)
    if unchosen.lacks_only_missed(index, outcomes):
        pooled_by = _conditions(index, [*CONDITION_COLUMNS, "block"])
        return "observed", unchosen.from_observed(index, outcomes, pooled_by)
    raise TrialTableError(
        f"The table does not say what {np.isnan(outcomes).sum():,} unchosen options would have "
        f"paid. Add a 'forgone' column or '{index.position_names[0]}_outcome' and so on, or pass "
        "task='reversal' (exactly one of two options wins each trial), task='risk', "
        "payoffs={option: payoff}, or payoffs='observed' (redraw what each option was seen to pay)."
    )


def _known_outcomes(index: TrialIndex) -> Floats:
    """[position, trial], NaN where unknown."""
    if not index.on_offer.all():
        row = by_index_label(index.frame)(int(index.rows[index.on_offer.argmin()]))
        raise TrialTableError(
            f"{row} has nothing in {listing(index.position_names)}, so it cannot be replayed. "
            "Fill in what was offered, or drop such rows."
        )
    return np.ascontiguousarray(np.where(index.offered == EMPTY, 0, index.outcomes).T)


def _magnitude(index: TrialIndex) -> list[str]:
    there = all(has_values(index.frame, f"{name}_magnitude") for name in index.position_names)
    return ["magnitude"] if there and index.has_positions else []


def _magnitudes_paid(index: TrialIndex) -> Floats | None:
    """The magnitudes by [position, trial], if each outcome is a win or a loss times its own."""
    if not _magnitude(index):
        return None
    sizes, paid = np.nan_to_num(index.option_input("magnitude")).T, np.isfinite(index.outcome)
    size, outcome = unchosen.chosen_outcomes(index, sizes)[paid], index.outcome[paid]
    shares = np.unique((outcome[size != 0] / size[size != 0]).round(6))
    # Three shares: a gain, a loss and nothing.
    return sizes if len(shares) <= 3 < len(np.unique(outcome)) else None


def _conditions(index: TrialIndex, names: Sequence[str]) -> list[str]:
    """Those of the columns that hold one value in each block, or are a condition of few levels."""
    found = []
    for name in names:
        if has_values(index.frame, name):
            starts = index.stretches([name], np.zeros(len(index.rows), bool))
            few = name in CONDITION_COLUMNS and index.frame[name].nunique() <= MOST_LEVELS
            found += [name] * (few or len(starts) == len(index.block_starts))
    return found


def _block_kinds(
    index: TrialIndex, by: Sequence[str]
) -> tuple[Blocks, Ints, tuple[int, ...] | None]:
    """`Schedules.blocks`, `block` and `part_of`."""
    frame = index.frame
    text = [
        name
        for name in frame.columns
        if not is_standard(name) and not pd.api.types.is_numeric_dtype(frame[name].dtype)
    ]
    declared = [*CONDITION_COLUMNS, *(name for name in by if not is_standard(name))]
    names = list(
        dict.fromkeys([*_conditions(index, declared + text), *declared[len(CONDITION_COLUMNS) :]])
    )
    starts = index.stretches(names, np.zeros(len(index.rows), bool))
    table = index.at(names, starts[:-1])
    # A column that no participant varies in is about them, and not a condition.
    varies = table.groupby(index.participant[starts[:-1]], observed=True).nunique().max() > 1
    table = table[[name for name in table.columns if name in declared or varies[name]]]
    label = next((name for name in ("block", "block_index") if has_values(frame, name)), None)
    table.insert(0, "block", "1" if label is None else index.at([label], starts[:-1])[label])
    kinds: dict[tuple[str, ...], int] = {}
    rows = (tuple(map(identifier, row)) for row in table.itertuples(index=False, name=None))
    codes = np.array([kinds.setdefault(row, len(kinds)) for row in rows], np.int32)
    blocks, part_of = blocks_of(list(table.columns), list(kinds))
    divided = len(starts) > len(index.block_starts)
    return blocks, np.repeat(codes, np.diff(starts)), part_of if divided else None
