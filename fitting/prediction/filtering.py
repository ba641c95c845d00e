"""Each choice's probability, averaged over draws of a person that their earlier choices weigh."""

# mypy: disable-error-code="untyped-decorator, misc"

from dataclasses import replace

import numpy as np

from choicegym.agents.compiler.jit import compiled
from choicegym.agents.compiler.lanes import (
    WIDTH,
    as_lanes,
    call,
    exp,
    lanes,
    select,
    total,
    workspace,
)
from choicegym.fitting.likelihood.choices import Choices
from choicegym.fitting.likelihood.loops import Data, fill_values
from choicegym.fitting.likelihood.problem import Likelihood
from choicegym.support.arrays import Floats, Ints
from choicegym.support.threads import in_pieces
from choicegym.trials.labels import EMPTY

# One call of a kernel for each trial costs about this many times a call for all of them.
SLOWER = 6
# A choice that every draw all but rules out, as an `mle` estimate can, must leave some weight.
LEAST_SCORE = -400.0


class Filter:
    """Fills `probabilities` [trial, position] on the scored trials of the units that it is run on.

    The kernel scores only the option that was chosen. With more than two, each further one is
    scored as a choice without feedback, which teaches nothing. The last takes what is left.
    """

    def __init__(self, choices: Choices) -> None:
        self.choices, index = choices, choices.index
        self._order = np.argsort(index.offered == EMPTY, axis=1, kind="stable")
        self._order = np.take_along_axis(self._order, self._turned(), axis=1)
        tables = [choices.seated]
        for turn in range(1, choices.layout.seats - 1):
            option = index.offered[np.arange(len(index.rows)), self._order[:, turn]]
            option = np.where(choices.scored & (turn < index.on_offer - 1), option, EMPTY)
            imagined = replace(index, choice=option, outcome=np.full(len(option), np.nan))
            stretches = replace(choices.stretches, index=imagined)
            tables.append(Choices(stretches, choices.kernels).seated)
        self._seats, self._data = (np.stack(arrays) for arrays in zip(*tables, strict=True))
        self._found = np.zeros(index.offered.shape)

    def _turned(self) -> Ints:
        """[trial, turn]: places among the options on offer, starting from the chosen one."""
        index = self.choices.index
        turns, count = np.arange(index.offered.shape[1]), np.maximum(index.on_offer, 1)[:, None]
        chosen = (self._order == index.position[:, None]).argmax(axis=1)[:, None]
        return np.where(turns < count, (turns + chosen) % count, turns)

    def run(self, likelihood: Likelihood, units: Ints, effects: Floats, weights: Floats) -> None:
        """`effects` are [row, draw, effect], and `weights` [row, draw] before any scored trial."""
        rows, draws, size = effects.shape
        groups, data = draws // WIDTH, likelihood.data
        packed = effects.reshape(rows, groups, WIDTH, size).swapaxes(2, 3).copy()
        weights = weights.reshape(rows, groups, WIDTH).copy()

        def work(piece: slice) -> None:
            mine = (units[piece], packed[piece], weights[piece])
            scratch = workspace(groups * (data.room + 1)), np.empty(4, np.int64)
            _filter(data, self._seats, self._data, *mine, *scratch, self._found)

        in_pieces(work, rows, SLOWER * rows * draws * likelihood.seconds_a_point)

    @property
    def probabilities(self) -> Floats:
        by_turn, last = self._found.copy(), np.maximum(self.choices.index.on_offer, 2) - 1
        by_turn[np.arange(len(last)), last] = (1 - by_turn.sum(axis=1)).clip(0)
        by_position = np.empty_like(by_turn)
        np.put_along_axis(by_position, self._order, by_turn, axis=1)
        return np.where(self.choices.scored[:, None], by_position, np.nan)


@compiled
def _filter(
    data: Data,
    seats: Ints,
    columns: Floats,
    units: Ints,
    points: Floats,
    draw_weights: Floats,
    room: Floats,
    piece: Ints,
    found: Floats,
) -> None:
    """Each group of draws has its own part of `room`: a total, its values, and its state."""
    groups, stride = points.shape[1], data.room + 1
    effects, weights, memory = as_lanes(points), as_lanes(draw_weights), as_lanes(room)
    lane, origin = WIDTH * 8, np.int64(room.ctypes.data)
    for row in range(len(units)):
        unit = units[row]
        filled = 0
        for group in range(groups):
            filled = fill_values(data, unit, effects[row, group], memory[group * stride + 1 :])

        scale = 1.0
        for number in range(data.unit_pieces[unit], data.unit_pieces[unit + 1]):
            start, end, own, restarts = data.pieces[number]
            for trial in range(start, end):
                piece[0], piece[1], piece[2] = trial, trial + 1, own
                piece[3] = restarts * (trial == start)
                # The choice that was made comes last, since it alone is learned from.
                for turn in range(len(seats) - 1, -1, -1):
                    if turn and seats[turn, trial, 0] < 0:
                        continue
                    seats_at = np.int64(seats.ctypes.data) + turn * seats.strides[0]
                    columns_at = np.int64(columns.ctypes.data) + turn * columns.strides[0]
                    before, after = lanes(0.0), lanes(0.0)
                    for group in range(groups):
                        memory[group * stride] = lanes(0.0)
                        total_at = origin + group * stride * lane
                        values_at, state_at = total_at + lane, total_at + lane * (1 + filled)
                        trials = (1, np.int64(piece.ctypes.data), seats_at, columns_at, data.slots)
                        call(data.kernel, (*trials, values_at, state_at, total_at))
                        score, weight = memory[group * stride], weights[row, group] * scale
                        # A rule that gives no number at some draw cannot have made the choices.
                        before += select(score == score, weight, 0.0)
                        floored = select(score < LEAST_SCORE, LEAST_SCORE, score)
                        weight = select(score > -np.inf, weight * exp(floored), 0.0)
                        after += weight
                        if turn == 0:
                            weights[row, group] = select(weight > 1e-200, weight, 0.0)
                    found[trial, turn] = total(after) / total(before)
                    if turn == 0:
                        scale = 1.0 / total(after)
