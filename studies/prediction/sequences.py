"""Trials as the network meets them: each option's own history, with no label and no position."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from choicegym.agents.offers import renumbered
from choicegym.agents.units import typical_size
from choicegym.fitting.prediction.new_trials import free_choices
from choicegym.support.arrays import Bools, Floats, Ints, runs
from choicegym.trials.index import TrialIndex
from choicegym.trials.labels import EMPTY

MOST_OPTIONS = 64
EVENTS = 12
"""The numbers in `events`, apart from the inputs."""

Singles = NDArray[np.float32]


@dataclass(frozen=True)
class Coding:
    """Where learning restarts, what is shown with the options, and the typical size of each."""

    reset: list[str]
    inputs: dict[str, float]
    option_inputs: dict[str, float]
    outcome: float

    @staticmethod
    def of(
        index: TrialIndex, reset: list[str], inputs: Sequence[str], option_inputs: Sequence[str]
    ) -> "Coding":
        return Coding(
            reset,
            {name: typical_size(index.trial_input(name)) for name in inputs},
            {name: typical_size(index.option_input(name)) for name in option_inputs},
            typical_size(index.outcome),
        )

    @property
    def size(self) -> int:
        return len(self.inputs) + len(self.option_inputs)

    def on_screen(
        self, slots: Ints, count: int, inputs: dict[str, Floats], option_inputs: dict[str, Floats]
    ) -> Singles:
        """[trial, slot, input], from the slot at each position and the inputs by name."""
        screen = np.zeros((len(slots), count, self.size), np.float32)
        for place, (name, size) in enumerate(self.inputs.items()):
            screen[..., place] = inputs[name][:, None] / size
        for place, (name, size) in enumerate(self.option_inputs.items(), len(self.inputs)):
            screen[..., place] = by_slot(slots, count, option_inputs[name], 0) / size
        return np.nan_to_num(screen)

    def events(self, offered: Bools, chosen: Ints, paid: Floats, screen: Singles) -> Singles:
        """[trial, slot, number]: what a trial did to each option. `paid` is NaN where unseen."""
        taken = chosen[:, None] == np.arange(offered.shape[1])
        answered = (chosen != EMPTY)[:, None]
        paid = np.where(answered, paid / self.outcome, np.nan)
        outcome = np.where(taken, paid, 0).sum(axis=1, keepdims=True)
        passed, shown = offered & ~taken & answered, ~taken & ~np.isnan(paid)
        results = (1, np.nan_to_num(outcome), abs(np.nan_to_num(outcome)))
        numbers = [role * result for role in (taken, passed) for result in results]
        numbers += [~offered * results[1], shown, np.where(shown, paid, 0), offered & ~answered]
        numbers += [taken & (offered.sum(axis=1, keepdims=True) == 1), taken & np.isnan(outcome)]
        return np.concatenate([np.stack(numbers, axis=-1), screen], axis=-1, dtype=np.float32)


def by_slot(slots: Ints, count: int, values: Floats, empty: float) -> Floats:
    """[trial, slot] from `values` [trial, position]."""
    placed = np.full((len(slots), count + 1), empty, float)
    np.put_along_axis(placed, np.where(slots < 0, count, slots), values, axis=1)
    return placed[:, :count]


@dataclass(frozen=True)
class Batch:
    """Some people's trials, end to end. `run` and `step` place each in its run of learning."""

    trials: Ints
    events: Singles
    screen: Singles
    offered: Bools
    chosen: Ints
    scored: Bools
    person: Ints
    place: Ints
    run: Ints
    step: Ints


class Sequences:
    """A whole table, from which batches of people are taken."""

    def __init__(self, index: TrialIndex, coding: Coding) -> None:
        self.index, self.restarts = index, index.restarts(coding.reset)
        self.slots = slots = renumbered(index.offered, len(index.options), self.restarts)
        if (count := int(slots.max()) + 1) > MOST_OPTIONS:
            raise ValueError(
                f"{count:,} different options are met between two restarts of learning, and the "
                f"network's limit is {MOST_OPTIONS}."
            )
        chosen = np.where(
            index.choice == EMPTY, EMPTY, slots[np.arange(len(slots)), index.position]
        )
        seen = index.shown[:, None] | (index.position[:, None] == np.arange(slots.shape[1]))
        outcomes = index.outcomes if index.shown.any() else index.outcome[:, None]
        paid = by_slot(slots, count, np.where(seen, outcomes, np.nan), np.nan)
        offered = by_slot(slots, count, np.ones(slots.shape), 0) > 0
        inputs = {name: index.trial_input(name) for name in coding.inputs}
        option_inputs = {name: index.option_input(name) for name in coding.option_inputs}
        screen = coding.on_screen(slots, count, inputs, option_inputs)
        events = coding.events(offered, chosen, paid, screen)
        self._arrays = events, screen, offered, chosen.astype(np.int64), free_choices(index)

    def batch(self, people: Ints) -> Batch:
        starts = self.index.participant_starts
        person, place = runs(np.diff(starts)[people])
        trials = starts[people][person] + place
        firsts = np.flatnonzero(self.restarts[trials])
        run, step = runs(np.diff(firsts, append=len(trials)))
        events, screen, offered, chosen, scored = (array[trials] for array in self._arrays)
        return Batch(trials, events, screen, offered, chosen, scored, person, place, run, step)
