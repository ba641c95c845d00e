"""A trial table as the arrays that a model's kernels read."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from choicegym.agents.compiler.kernels import Kernels
from choicegym.agents.compiler.score_loop import MOST_SLOTS
from choicegym.agents.compiler.steps import Layout
from choicegym.agents.compiler.tracing import FIRST, OFFERED, RT, check_offers
from choicegym.agents.offers import Offers, slots_for
from choicegym.agents.units import typical_size
from choicegym.fitting.design.stretches import Stretches
from choicegym.support.arrays import Bools, Floats, Ints


class Seated(NamedTuple):
    """Trials with their options in seats, as `compiler/steps.py` describes.

    Attributes:
        seats: [trial, seat]. Each seat's slot or -1, and last whether the trial is scored.
        data: [trial, column]. The outcome, and what else the rule reads.
    """

    seats: Ints
    data: Floats


class Choices:
    """Logged choices as one model meets them.

    Attributes:
        slots: [trial, position]. The options, numbered from 0 within a run of learning, or -1.
        scored: [trial]. Whether the choice counts: it was made, was free and is not masked.
    """

    def __init__(self, stretches: Stretches, kernels: Kernels) -> None:
        self.stretches, self.kernels = stretches, kernels
        self.index = index = stretches.index
        model, most = kernels.model, max(2, int(index.on_offer.max()))
        check_offers(model, kernels.rule, most)
        restarts = np.zeros(len(index.rows), bool)
        restarts[stretches.starts[:-1]] = stretches.restarts
        slots = slots_for(model, index.offered, len(index.options), restarts)
        count = max(int(slots.max()) + 1, most)
        if count > MOST_SLOTS:
            raise ValueError(
                f"{count:,} different options are met between two restarts of learning, and the "
                f"limit is {MOST_SLOTS:,}. Do 'choice' and the columns on offer name options?"
            )
        self.slots: Ints = slots.astype(np.int16)
        self.scored: Bools = (index.choice >= 0) & (index.on_offer > 1) & index.scored
        timed = model.timed_response is not None
        self.layout = Layout(most, count, timed and bool(np.isnan(index.rt[self.scored]).any()))

    @cached_property
    def scored_by_stretch(self) -> Ints:
        return self.stretches.totals(self.scored)

    @cached_property
    def chance_by_stretch(self) -> Floats:
        """The log-likelihood of choosing at random."""
        if self.layout.seats == 2:
            return np.asarray(-np.log(2) * self.scored_by_stretch)
        each = np.log(np.where(self.scored, self.index.on_offer, 1))
        return -np.add.reduceat(each, self.stretches.starts[:-1])

    @cached_property
    def offers(self) -> Offers:
        """The trials as they were logged. Only what the participant saw paid is of use in it."""
        index, model, complete = self.index, self.kernels.model, self.kernels.rule.needs_outcomes
        return Offers(
            self.slots,
            index.outcomes
            if complete
            else np.broadcast_to(index.outcome[:, None], self.slots.shape),
            self.stretches.starts,
            self.stretches.restarts,
            index.shown if complete else None,
            {name: index.trial_input(name) for name in model.inputs},
            {name: index.option_input(name) for name in model.option_inputs},
        )

    @cached_property
    def sizes(self) -> dict[str, float]:
        """The typical size of the outcomes and of each input."""
        given = {"outcome": self.index.outcome, **self.offers.inputs, **self.offers.option_inputs}
        return {name: typical_size(values) for name, values in given.items()}

    @cached_property
    def seated(self) -> Seated:
        """With the unchosen options in the first seats after the chosen one, by rising slot."""
        return self._table(self._seating())

    def seated_near_slots(self) -> Seated:
        """With each option in a seat near its slot, which the gradient's loop needs."""
        seats, slots = self.layout.seats, self.layout.slots
        if seats == 2:
            return self.seated
        seating, held = self._seating(), self.seated.seats
        spread = np.full_like(seating, -1)
        spread[:, 0] = seating[:, 0]
        for seat in range(1, seats):
            trials = np.flatnonzero(held[:, seat] >= 0)
            later = np.maximum(seat, held[trials, seat] - (slots - seats))
            spread[trials, later] = seating[trials, seat]
        return self._table(spread)

    def _seating(self) -> Ints:
        """[trial, seat]: positions. An empty seat has -1, or a position where nothing is."""
        chosen, positions = self.index.position.astype(np.int8), self.slots.shape[1]
        if positions == 2:
            seating = np.column_stack([chosen, 1 - chosen])
        else:
            order = np.where(self.slots < 0, MOST_SLOTS, self.slots)
            order[np.arange(len(order)), chosen] = -1
            seating = order.argsort(axis=1)[:, : self.layout.seats].astype(np.int8)
        seating[chosen < 0] = -1
        return seating

    def _table(self, seating: Ints) -> Seated:
        index, rule, trials = self.index, self.kernels.rule, len(seating)
        seats = np.full((trials, self.layout.seats + 1), -1, np.int16)
        for position in range(self.slots.shape[1]):
            np.copyto(seats[:, :-1], self.slots[:, position, None], where=seating == position)
        seats[:, -1] = self.scored
        if not rule.trial_data and not rule.option_data:
            return Seated(seats, np.array(index.outcome[:, None], order="C"))
        known = {OFFERED: index.on_offer, FIRST: index.position == (self.slots >= 0).argmax(axis=1)}
        by_trial, by_option = self.kernels.data(
            self.offers, known | ({RT: index.rt} if RT in rule.trial_data else {})
        )
        by_trial[index.choice < 0] = 0.0
        by_seat = by_option[np.arange(trials)[:, None], np.where(seats[:, :-1] < 0, -1, seating)]
        data = np.column_stack([index.outcome, by_trial, by_seat.reshape(trials, -1)])
        return Seated(seats, np.ascontiguousarray(data))
