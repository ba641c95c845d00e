"""Runs as text: what a participant reads before each choice, and after each one they might make.

A script holds neither option labels, conditions nor the best option, so it cannot tell them.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, islice, pairwise, product
from typing import Any, NamedTuple

import numpy as np

from choicegym.envs.schedules import NONE, Schedules
from choicegym.envs.task import Task
from choicegym.studies.language.wording import CLOSE, OPEN, Wording, refuse_marks
from choicegym.studies.sweeps.sweep import seed_for
from choicegym.support.arrays import Bools, Floats
from choicegym.support.lists import as_list
from choicegym.trials.from_schedules import trial_table
from choicegym.trials.index import TrialIndex, index_trials
from choicegym.trials.replay import shown_option_inputs

# With no more sizes of magnitude than this, a short run may be paid just one of them by chance.
FEW_SIZES = 5


class Trial(NamedTuple):
    names: dict[int, str]
    """By position, in the order in which they are listed."""
    offer: str
    amounts: list[float]
    """What each position pays. Only the chosen one's is told, unless `shows_others`."""
    shows_others: bool
    restarts: bool

    @property
    def is_free(self) -> bool:
        return len(self.names) > 1


@dataclass(frozen=True)
class Script:
    """A participant's trials, or some of them. `first` is the first one's place in the index.

    A list of positions `taken` says what was chosen on each trial, with -1 for a missed one.
    """

    participant: str
    first: int
    trials: Sequence[Trial]
    instructions: str
    wording: Wording

    @property
    def rows(self) -> slice:
        return slice(self.first, self.first + len(self.trials))

    @property
    def free(self) -> list[int]:
        """The trials that have a choice to make."""
        return [number for number, trial in enumerate(self.trials) if trial.is_free]

    @property
    def cue(self) -> str:
        """What a chosen option's name follows."""
        return self.wording.press + OPEN

    def before(self, number: int) -> str:
        """The text from the end of the last trial up to this one's choice."""
        trial = self.trials[number]
        if not number:
            return f"{self.instructions}\n\n".lstrip() + trial.offer
        return f"\n{self.wording.new_block}\n{trial.offer}" if trial.restarts else trial.offer

    def after(self, number: int, position: int) -> str:
        """The rest of the trial's line."""
        trial, wording = self.trials[number], self.wording
        if position == NONE:
            return f"{wording.missed}\n"
        name, amount = trial.names[position], trial.amounts[position]
        others = {
            other: trial.amounts[at]
            for at, other in (trial.names.items() if trial.shows_others else ())
            if at != position and not math.isnan(trial.amounts[at])
        }
        choice = f"{self.cue}{name}{CLOSE}" if trial.is_free else wording.forced.format(name=name)
        return f"{choice}{wording.feedback(None if math.isnan(amount) else amount, others)}\n"

    def text(self, taken: Sequence[int], start: int = 0) -> str:
        """The lines of as many trials as `taken` has, from trial `start`."""
        return "".join(
            self.before(number) + self.after(number, position)
            for number, position in enumerate(taken, start)
        )

    def defaults(self) -> list[int]:
        """Each forced trial's one position, and -1 where there is a choice to make."""
        return [NONE if one.is_free else next(iter(one.names), NONE) for one in self.trials]

    def parts(self) -> "list[Script]":
        """A script for each stretch of learning, which starts with the instructions again."""
        starts = [number for number, trial in enumerate(self.trials) if trial.restarts]
        return [
            replace(self, first=self.first + start, trials=self.trials[start:end])
            for start, end in pairwise([*starts, len(self.trials)])
        ]


def unplayed(runs: Schedules, names: Sequence[str]) -> TrialIndex:
    """Schedules as a table, whose choices mean nothing. `names` must be in their natural order."""
    return index_trials(trial_table(runs, np.zeros(runs.block.shape, np.intp), names))


def scripts_of(
    index: TrialIndex,
    task: Task | None,
    restarts: Bools,
    wording: Wording,
    seed: int,
    *,
    shuffled: bool,
) -> Iterator[Script]:
    """One for each participant, whose names depend on `seed` and their ID alone.

    With `shuffled`, the options are listed in a random order, and not by position.
    """
    asked = (wording.inputs, wording.option_inputs)
    usual = (task.layout.inputs if task else (), shown_option_inputs(index, task))
    shown = [
        as_list(own if given is None else given) for given, own in zip(asked, usual, strict=True)
    ]
    inputs = {name: index.trial_input(name) for name in shown[0]}
    by_option = {name: index.option_input(name) for name in shown[1]}
    amounts = index.outcomes * (wording.unit or (task.unit if task else 1))
    if "magnitude" in by_option and wording.won == Wording.won:
        _refuse_unpaid(by_option["magnitude"], amounts)
    instructions = wording.opening(task.instructions if task else "")
    refuse_marks(" ".join([instructions, *inputs, *by_option]), "a task's instructions or inputs")
    positions = range(len(index.position_names))

    for who, (start, end) in zip(
        index.participants, pairwise(index.participant_starts.tolist()), strict=True
    ):
        rows, rng = slice(start, end), np.random.default_rng(seed_for(seed, who))
        naming, order_rng = _Naming(wording.names, rng), rng.spawn(1)[0]
        orders: Any = [positions] * (end - start)
        if shuffled:
            orders = order_rng.random((end - start, len(positions))).argsort(axis=1).tolist()
        trials, offers = [], dict[tuple[str, ...], str]()
        columns = (index.offered, amounts, index.shown, restarts)
        for row, order, offered, paid, shows_others, is_start in zip(
            range(start, end), orders, *(column[rows].tolist() for column in columns), strict=True
        ):
            if is_start:
                naming.forget()
            names = {at: naming[offered[at]] for at in order if offered[at] != NONE}
            listed = tuple(names.values())
            if names and (inputs or by_option or listed not in offers):
                offers[listed] = wording.offered(
                    {
                        name: {key: float(values[row, at]) for key, values in by_option.items()}
                        for at, name in names.items()
                    },
                    {key: float(values[row]) for key, values in inputs.items()},
                )
            trials.append(Trial(names, offers.get(listed, ""), paid, shows_others, is_start))
        yield Script(who, start, trials, instructions, wording)


def _refuse_unpaid(magnitudes: Floats, amounts: Floats) -> None:
    """Told as points, such outcomes would say that the magnitudes do not matter."""
    sizes, paid = (np.unique(abs(x[np.isfinite(x)])) for x in (magnitudes, amounts))
    if len(sizes) > FEW_SIZES and len(paid) and np.isin(paid, (0, float(paid.max()))).all():
        raise ValueError(
            "The options have magnitudes, but the outcomes only tell good from bad, so they are "
            "not the points that were won. Put those points in 'outcome'. Or tell them as they "
            "are, with a cg.Wording whose won, lost and nothing are such as ' and get the good "
            "outcome.', and whose instructions say what a magnitude is worth."
        )


class _Naming(dict[int, str]):
    """Option -> name, drawn when the option is first listed. No name serves twice in a run
    until the whole pool has been used."""

    def __init__(self, pool: Sequence[str], rng: np.random.Generator) -> None:
        self._pool, self._rng, self._waiting = pool, rng, list[str]()
        self._last: set[str] = set()

    def forget(self) -> None:
        self._last = set(self.values())
        self.clear()

    def __missing__(self, option: int) -> str:
        if not self._waiting:
            # With more options than names, names are joined: "BC", and so on.
            joined = ("".join(parts) for n in count(1) for parts in product(self._pool, repeat=n))
            used, size = set(self.values()), len(self._pool)
            spare = [x for x in islice(joined, size * (1 + len(used) // size)) if x not in used]
            self._waiting = [spare[at] for at in self._rng.permutation(len(spare))]
            self._waiting.sort(key=lambda name: name not in self._last)
        self[option] = name = self._waiting.pop()
        return name
