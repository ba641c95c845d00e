"""What every language model does as a participant, wherever it runs, and what a run gives."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from choicegym.envs.arguments import whole_number
from choicegym.envs.schedules import NONE, Schedules, stack_runs
from choicegym.envs.tasks.catalogue import Task, as_task
from choicegym.fitting.design.stretches import Reset
from choicegym.studies.language.scripts import Script, unplayed
from choicegym.studies.language.transcripts import read_scripts, transcripts
from choicegym.studies.language.wording import Wording, read_wording
from choicegym.support.arrays import Floats, Ints
from choicegym.trials.from_schedules import episode_names, trial_table

FEW_EPISODES = 20
MOST_TRIALS = 1_000_000


@dataclass(frozen=True)
class Choices:
    """By trial, the position taken, or -1; and its probabilities, where the model gives them."""

    taken: Ints
    invalid: float
    starts_afresh: bool
    probabilities: Floats | None = None


@dataclass(frozen=True, eq=False, repr=False)
class LanguageRun:
    """A language model's episodes.

    Attributes:
        trials: The trial table, which is marked as simulated.
        transcripts: Each episode as text, as `cg.transcripts` gives it.
        probabilities: By row and position, what the choice was drawn from. None from a server.
        invalid: The share of replies that named no option. For a model that chooses from token
            probabilities, the mean probability of all other tokens.
        missed: The share of free trials on which it made no choice.
        starts_afresh: Whether its context was emptied wherever learning restarts.
    """

    name: str
    trials: pd.DataFrame
    transcripts: pd.DataFrame
    probabilities: Floats | None
    invalid: float
    missed: float
    starts_afresh: bool

    def __repr__(self) -> str:
        afresh = " Its context was emptied wherever learning restarts." * self.starts_afresh
        if self.probabilities is None:
            faults = f"Invalid replies: {self.invalid:.1%}. Missed trials: {self.missed:.1%}."
        else:
            faults = f"It gave {self.invalid:.1%} of its probability to tokens that are no option."
        return (
            f"{self.name} played {len(self.transcripts):,} episodes, {len(self.trials):,} trials "
            f"in all. {faults}{afresh}"
        )


class LanguagePlayer(ABC):
    def __init__(self, name: str, wording: Wording | None, reset: Reset | None) -> None:
        self.name, self.wording, self.reset = name, read_wording(wording), reset
        self.task: Any = None

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    def told(self, task: Task | None, reset: Reset | None) -> Self:
        """This model, with these in place of the settings that it was not given."""
        player = copy.copy(self)
        player.task, player.reset = self.task or task, self.reset or reset
        return player

    def play(
        self,
        task: Any,
        episodes: int = FEW_EPISODES,
        *,
        deterministic: bool = False,
        seed: int = 0,
    ) -> LanguageRun:
        """Play a task, in the words of `wording`. With `deterministic`, the likeliest option."""
        design, seed = as_task(task), whole_number("seed", seed, 0, 2**63)
        check_size(whole_number("episodes", episodes) * design.n_trials)
        # One at a time, so that a longer run starts with the episodes of a shorter one.
        rng = np.random.default_rng(seed)
        runs = stack_runs([design.draw(np.array([number]), rng) for number in range(episodes)])
        return self.ready(design, runs, seed, greedy=deterministic)()

    def ready(
        self, task: Task, runs: Schedules, seed: int, *, greedy: bool
    ) -> Callable[[], LanguageRun]:
        """Refuse these runs now if the model cannot play them. Calling the result plays them."""
        check_size(int(runs.lengths.sum()))
        # An episode's name fixes its options' names, so it must not depend on their number.
        names = episode_names(len(runs), digits=3)
        index, reset = unplayed(runs, names), self.reset or "block"
        scripts = list(read_scripts(index, task, reset, self.wording, seed))
        choose = self._ready(scripts, len(index.position_names), seed, greedy)
        return lambda: self._record(task, runs, names, seed, choose())

    def _record(
        self, task: Task, runs: Schedules, names: Sequence[str], seed: int, choices: Choices
    ) -> LanguageRun:
        played, reset = runs.block != NONE, self.reset or "block"
        free = int(((runs.offered != NONE).sum(axis=-1) > 1).sum())
        actions, missed = np.zeros(played.shape, np.intp), choices.taken == NONE
        actions[played] = choices.taken.clip(0)
        trials = trial_table(runs, actions, names)
        for name in {"choice", "outcome", "forgone"} & set(trials.columns):
            trials[name] = trials[name].mask(missed)
        trials.attrs = {"simulated": True, "task": task.name}
        return LanguageRun(
            self.name,
            trials,
            transcripts(trials, task=task, wording=self.wording, reset=reset, seed=seed),
            choices.probabilities,
            choices.invalid,
            float(missed.sum() / max(1, free)),
            choices.starts_afresh,
        )

    @abstractmethod
    def _ready(
        self, scripts: list[Script], width: int, seed: int, greedy: bool
    ) -> Callable[[], Choices]:
        """`ready` for scripts whose trials have `width` positions."""

    def _too_long(self, how: str, *, in_parts: bool) -> ValueError:
        what = "One stretch of learning" if in_parts else "A run"
        return ValueError(
            f"{what} is too long for the context of {self.name}: {how} The context is emptied "
            "only where learning restarts. Use a model with a longer context, or shorter blocks."
        )


def check_size(trials: int) -> None:
    if trials > MOST_TRIALS:
        raise ValueError(
            f"{trials:,} trials are over the limit of {MOST_TRIALS:,} for a language model. Use "
            "fewer episodes, or a sample of the humans."
        )


def in_parts(scripts: Iterable[Script]) -> list[Script]:
    return [part for script in scripts for part in script.parts()]
