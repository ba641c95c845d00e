"""`cg.GRU`: a recurrent network that predicts choices, and then plays as people do."""

import importlib.util
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from choicegym.agents.reference.base import ReferenceAgent, UnsuitedError
from choicegym.envs.arguments import whole_number
from choicegym.envs.observation import TIME_LEFT
from choicegym.envs.schedules import NONE
from choicegym.envs.tasks.catalogue import Task, as_task
from choicegym.fitting.design.stretches import Reset
from choicegym.fitting.likelihood.restarts import learners_reset
from choicegym.fitting.prediction.new_trials import free_choices
from choicegym.studies.prediction.sequences import Coding, Sequences, by_slot
from choicegym.support.arrays import Bools, Floats, Ints, Seed
from choicegym.support.lists import as_list
from choicegym.trials.gaps import check_gaps
from choicegym.trials.index import TrialIndex, index_trials

NAME = "gru"


class GRU:
    """A network that sees each option's history, and never its label or position.

    Args:
        hidden: The size of each option's state.
        steps: Gradient steps, each on about 4,000 trials.
        reset: Where the options are new again, as for `fit`.
        inputs, option_inputs: Columns shown with each trial, and with each option. By default
            only `magnitude`, if the table has it.
    """

    name = NAME

    def __init__(
        self,
        *,
        hidden: int = 16,
        steps: int = 400,
        reset: Reset | None = None,
        inputs: str | Sequence[str] = (),
        option_inputs: str | Sequence[str] | None = None,
        seed: int = 0,
    ) -> None:
        if importlib.util.find_spec("torch") is None:
            raise ValueError(
                "The network needs PyTorch. Install choicegym with its `torch` extra, or "
                "`pip install torch`."
            )
        self.hidden = whole_number("hidden", hidden, high=1024)
        self.steps = whole_number("steps", steps, high=10**6)
        self.seed, self.reset = whole_number("seed", seed, 0, 2**63), reset
        self.inputs = as_list(inputs)
        self.option_inputs = None if option_inputs is None else as_list(option_inputs)
        self._trained: tuple[Any, Coding] | None = None

    def columns_in(self, index: TrialIndex) -> list[str]:
        """Those that it reads, besides the standard ones."""
        shown = [f"{at}_{n}" for n in self.option_inputs or () for at in index.position_names]
        return [
            *self.inputs,
            *shown,
            *(n for n in learners_reset(index, self.reset) if n != "block"),
        ]

    def fit(self, trials: pd.DataFrame) -> Self:
        from choicegym.studies.prediction.network import train

        index, shown = index_trials(trials), self.option_inputs
        check_gaps(index)
        if len(np.unique(index.participant[free_choices(index)])) < 2:
            raise ValueError("The network needs the free choices of at least 2 participants.")
        if shown is None:
            shown = ["magnitude"] * (f"{index.position_names[0]}_magnitude" in index.frame)
        coding = Coding.of(index, learners_reset(index, self.reset), self.inputs, shown)
        table = Sequences(index, coding)
        self._trained = train(table, self.hidden, coding.size, self.steps, self.seed), coding
        return self

    @property
    def is_trained(self) -> bool:
        return self._trained is not None

    def probabilities(self, trials: pd.DataFrame) -> Floats:
        """[row, position], in the table's order."""
        from choicegym.studies.prediction.network import predict

        (network, coding), index = self._parts(), index_trials(trials)
        table = Sequences(index, coding)
        found = np.take_along_axis(predict(network, table), table.slots.clip(0), axis=1)
        by_row = np.empty(found.shape)
        by_row[index.rows] = found * (table.slots >= 0)
        return by_row

    def agent(self, env: Any, *, seed: Seed = None) -> "NetworkAgent":
        """The trained network as a player of a task, an environment or a vector environment."""
        return NetworkAgent(as_task(env), seed, trained=self._parts())

    def _parts(self) -> tuple[Any, Coding]:
        if self._trained is None:
            raise ValueError("The network is not trained yet. Call fit(trials) first.")
        return self._trained

    def __repr__(self) -> str:
        return f"GRU(hidden={self.hidden}, steps={self.steps}, trained={self.is_trained})"


class NetworkAgent(ReferenceAgent):
    """Draws each choice from the network's probabilities."""

    name, _tie = NAME, 0.0

    def __init__(self, task: Task, seed: Seed = None, *, trained: tuple[Any, Coding]) -> None:
        self._settings, self._layout = {"trained": trained}, task.layout
        self._network, self._coding = trained
        self.restarts = self._coding.reset
        if lacking := {*self._coding.inputs, *self._coding.option_inputs} - {
            *task.layout.inputs,
            *task.layout.option_inputs,
        }:
            raise UnsuitedError(f"It reads {', '.join(sorted(lacking))}, which this task lacks.")
        if self.restarts != ["block"] and (self.restarts != ["participant"] or task.deals_stimuli):
            raise UnsuitedError(
                f"It was trained to restart by {', '.join(self.restarts)}, which this task's "
                "observations cannot follow. Train it with reset='block'."
            )
        super().__init__(task, seed)

    def probabilities(self, observation: Any) -> Floats:
        """The probability of each action, for one observation or a batch."""
        found = np.exp(self._log_probabilities(self._see(observation)))
        return np.asarray(found if np.ndim(observation) == 2 else found[0])

    def _see(self, observation: Any) -> Ints:
        self._observations = np.atleast_2d(observation)
        return super()._see(observation)

    def _allocate(self, n_runs: int) -> None:
        from choicegym.studies.prediction.network import Stepper

        self._stepper = Stepper(self._network, n_runs, self.n_options)

    def _start_block(self, runs: Bools) -> None:
        self._stepper.restart(
            runs & (self.restarts == ["block"]), self._observations[:, TIME_LEFT] == 1
        )

    def _meet(self, offered: Ints, option_inputs: Mapping[str, Floats]) -> None:
        inputs, count = self._layout.read_inputs(self._observations), self.n_options
        self._offered = by_slot(offered, count, np.ones(offered.shape), 0) > 0
        self._screen = self._coding.on_screen(offered, count, inputs, dict(option_inputs))

    def _log_probabilities(self, offered: Ints) -> Floats:
        by_stimulus = self._stepper.log_probabilities(self._offered, self._screen)
        found = np.take_along_axis(by_stimulus, offered.clip(0), axis=1)
        return np.where(offered == NONE, -np.inf, found)

    def _merits(self, offered: Ints, info: Mapping[str, Any] | None) -> Floats:
        return self._log_probabilities(offered) + self.rng.gumbel(size=offered.shape)

    def _learn(self, chosen: Ints, paid: Floats) -> None:
        events = self._coding.events(self._offered, chosen, paid, self._screen)
        self._stepper.learn(self._offered, self._screen, chosen.astype(np.int64), events)
