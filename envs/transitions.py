"""What a step gives, worked out for a list of trials. Both kinds of environment use it.

A move is `kind * n_positions + action`, where `kind` indexes the list. Code -1 stands for no move
(after a reset) and for no trial (after the last), so each table ends with a row for it.
"""

from typing import Any

import numpy as np
from gymnasium.spaces import Space

from choicegym.envs.observation import LAST_REWARD, TIME_LEFT, Observation
from choicegym.envs.schedules import NONE, Schedules, numbered_positions
from choicegym.envs.task import Task
from choicegym.support.arrays import Ints

PLAYED_KEYS = ("choice", "correct", "amount", "regret")

# Records of 16 bytes, which NumPy gathers about as fast as single numbers. `tabulate` sets `row`.
_PLAYED = np.dtype(
    [(key, "f4") for key in ("amount", "regret")]
    + [(key, "i2") for key in ("choice", "correct", "row", "unused")]
)
_MAX_ROWS, _MAX_SEARCHED = 4096, 2**21


def upcoming_keys(n_positions: int) -> tuple[str, ...]:
    sides = ("left_option", "right_option")
    offer = sides if n_positions == 2 else numbered_positions(n_positions)
    return "block_code", *offer, "best_action"


def largest_reward(task: Task) -> float:
    return max(map(abs, task.outcome_range)) or 1.0


def observation_space(task: Task) -> Space[Any]:
    if not task.bounded:
        # A sample of trials does not bound the rest, and Gymnasium's checker wants finite bounds.
        return task.layout.space(*[float(np.finfo(np.float32).max)] * 2)
    inputs = *task.examples.inputs.values(), *task.examples.option_inputs.values()
    largest_input = max((float(np.abs(values).max()) for values in inputs), default=0)
    return task.layout.space(largest_reward(task), largest_input or 1.0)


class Transitions:
    """An observation is `offers(kinds) + feedbacks(moves)`, with the block's flag and time left.

    `upcoming` and `played` hold `info`, and `rewards` the rewards.
    """

    def __init__(self, task: Task, trials: Schedules) -> None:
        self._layout, self._unit = task.layout, task.unit
        self._width = width = task.n_positions
        self._keys = upcoming_keys(width)
        small = [(key, "i2") for key in (*self._keys[1:], "row")]
        fields = [("whole_block", "i4"), ("block_code", "i4"), *small]
        count, slots = len(trials) + 1, task.layout.slots
        self.upcoming = np.empty(count, np.dtype(fields, align=True))
        self.played = np.empty(count * width, _PLAYED)
        self.rewards = np.empty(count * width)
        self._chosen = np.empty(count * width, np.intp)
        self._stimuli = np.empty((count, width), np.intp)
        self._inputs = np.empty((count, slots.inputs.stop - slots.option_inputs.start), np.float32)
        self._shown = np.empty(count, bool)
        self.write(slice(-1), trials)
        self.write(slice(-1, None), trials.blank(1))

    def write(self, kinds: Ints | slice, trials: Schedules) -> None:
        """Let these rows stand for `trials`."""
        width, offered, paid = self._width, trials.offered, trials.outcomes
        rows, filled = np.arange(len(trials))[:, None], offered != NONE
        is_best = (offered == trials.best[:, None]) & filled
        best = np.where(is_best.any(axis=1), is_best.argmax(axis=1), NONE)
        for key, values in zip(self._keys, (trials.block, *offered.T, best), strict=True):
            self.upcoming[key][kinds] = values
        self.upcoming["whole_block"][kinds] = trials.whole_block
        self._stimuli[kinds], self._shown[kinds] = trials.stimuli, trials.shown
        if shown_with := [*trials.option_inputs.values(), *trials.inputs.values()]:
            self._inputs[kinds] = np.column_stack(shown_with)

        stimuli = trials.stimuli
        judged = best[:, None] != NONE
        if not filled.all():
            judged = judged & (filled.sum(axis=1, keepdims=True) > 1)
            taken = np.column_stack([trials.taken(np.array(action)) for action in range(width)])
            offered, paid = offered[rows, taken], paid[rows, taken]
            stimuli, is_best = stimuli[rows, taken], is_best[rows, taken]
        played = self.played.reshape(-1, width)
        self.rewards.reshape(-1, width)[kinds] = paid
        played["choice"][kinds], played["amount"][kinds] = offered, paid * self._unit
        played["correct"][kinds] = np.where(judged, is_best, NONE)
        played["regret"][kinds] = np.where(judged, trials.outcomes[rows, best[:, None]] - paid, 0)
        self._chosen.reshape(-1, width)[kinds] = self._slots(
            self._layout.slots.chosen.start, stimuli
        )

    def tabulate(self, *, with_rewards: bool) -> Observation | None:
        """Every observation, if there are few. One's row is the kind's `row` plus the move's."""
        if len(self.played) * self._layout.size > _MAX_SEARCHED:
            return None
        feedbacks = self.feedbacks(np.arange(len(self.played)))
        if not with_rewards:
            feedbacks[:, LAST_REWARD] = 0
        feedbacks, feedback = _distinct(feedbacks)
        offers, offer = _distinct(self.offers(np.arange(len(self.upcoming))))
        if len(offers) * len(feedbacks) > _MAX_ROWS:
            return None
        self.upcoming["row"], self.played["row"] = offer * len(feedbacks), feedback
        return (offers[:, None] + feedbacks).reshape(-1, self._layout.size)

    def places(self) -> tuple[Ints, Ints]:
        """Where outcomes are places among amounts: by move, what it pays and what the best did."""
        return self.rewards.astype(np.intp), (self.rewards + self.played["regret"]).astype(np.intp)

    def offers(self, kinds: Any) -> Observation:
        """The part of the observation that shows a trial, for one kind or an array of them."""
        layout = self._layout
        starts = np.arange(0, layout.slots.offer.stop, layout.n_stimuli)
        observations = np.zeros((*np.shape(kinds), layout.size), np.float32)
        _put(observations, self._slots(starts, self._stimuli[kinds]), 1)
        if self._inputs.size:
            inputs = slice(layout.slots.option_inputs.start, layout.slots.inputs.stop)
            observations[..., inputs] = self._inputs[kinds]
        return observations

    def feedbacks(self, moves: Any) -> Observation:
        """The part that shows the last trial's result."""
        layout = self._layout
        observations = np.zeros((*np.shape(moves), layout.size), np.float32)
        _put(observations, self._chosen[moves, None], 1)
        observations[..., LAST_REWARD] = self.rewards[moves]
        if layout.complete_feedback:
            kinds = moves // self._width
            stimuli = np.where(self._shown[kinds, None], self._stimuli[kinds], NONE)
            paid = self.rewards.reshape(-1, self._width)[kinds]
            _put(observations, self._slots(layout.slots.shown.start, stimuli), 1)
            _put(observations, self._slots(layout.slots.outcomes.start, stimuli), paid)
        return observations

    @staticmethod
    def _slots(start: Ints | int, stimuli: Ints) -> Ints:
        """No stimulus goes to the slot of the time left, which `_put` then clears."""
        return np.where(stimuli == NONE, TIME_LEFT, np.add(start, stimuli, dtype=np.intp))


def _distinct(rows: Observation) -> tuple[Observation, Ints]:
    as_bytes = rows.view(f"V{rows[0].nbytes}").ravel()
    _, first, place = np.unique(as_bytes, return_index=True, return_inverse=True)
    return rows[first], place


def _put(observations: Observation, slots: Ints, values: Any) -> None:
    if observations.ndim == 1:
        observations[slots] = values
    else:
        observations[np.arange(len(observations))[:, None], slots] = values
    observations[..., TIME_LEFT] = 0
