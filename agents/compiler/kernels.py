"""A model's compiled loops, and the data as they read it."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from choicegym.agents.compiler.cache import load
from choicegym.agents.compiler.gradient_loop import Tape, gradient_source
from choicegym.agents.compiler.play_loop import play_source
from choicegym.agents.compiler.score_loop import score_source
from choicegym.agents.compiler.steps import Layout
from choicegym.agents.compiler.tracing import (
    OPTION_DATA,
    OUTCOME,
    POSITION,
    TRIAL_DATA,
    Rule,
    check_offers,
    trace,
)
from choicegym.agents.learner import Learner
from choicegym.agents.model import Model
from choicegym.agents.offers import Offers
from choicegym.agents.plain_play import RuleError, play_plainly
from choicegym.agents.rule_calls import Named
from choicegym.support.arrays import Bools, Floats, Ints

_writing = threading.Lock()


@dataclass(frozen=True)
class Played:
    """`position` is what was drawn on each trial, or -1 where nothing was on offer.

    The rest have rows only if a record was asked for, and hold NaN where there is nothing.

    Attributes:
        logits: [trial, position], less that of the first position on offer.
        probabilities: [trial, position].
        log_probabilities: [trial, position]. With `times`, the log-density of choosing then.
        state: [trial, position, field], before the outcome.
        shared: [trial, field], before the outcome.
        reports: What `learn` returned, by name.
        rt: The time drawn for each `position`, if any were. A forced trial has NaN.
    """

    position: Ints
    logits: Floats
    probabilities: Floats
    log_probabilities: Floats
    state: Floats
    shared: Floats
    reports: dict[str, Floats]
    rt: Floats | None = None

    def log_odds(self, position: Ints) -> Floats:
        """Of each trial's `position` against the rest. NaN where there was no free choice."""
        own = position[:, None] == np.arange(self.logits.shape[1])
        with np.errstate(invalid="ignore"):
            rest = np.logaddexp.reduce(np.where(own, -np.inf, self.logits), axis=1)
            log_odds = self.logits.sum(axis=1, where=own) - rest
        return np.where((position < 0) | np.isneginf(rest), np.nan, log_odds)


class NoNumberError(ValueError):
    """A rule gave NaN, or would have raised an error, at `trial`."""

    def __init__(self, message: str, trial: int = 0) -> None:
        super().__init__(message)
        self.trial = trial


class Kernels:
    """Each kernel is compiled, or loaded from the cache, when first used.

    The rule is read afresh for each instance, so that no edit to it, to a helper that it calls or
    to a constant that it reads can leave stale code running.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self.rule = trace(model)
        self.fingerprint = self.rule.fingerprint
        self._loaded: dict[tuple[Any, ...], Any] = {}

    def _kernel(self, write: Callable[[Rule, Any], str], layout: Any) -> Any:
        with _writing:
            if (write, layout) not in self._loaded:
                self._loaded[write, layout] = load(write(self.rule, layout))
            return self._loaded[write, layout]

    def score_address(self, layout: Layout) -> int:
        return int(self._kernel(score_source, layout).address)

    def gradient(self, layout: Layout, longest_run: int) -> tuple[int, int]:
        """The gradient kernel's address, and the lanes of scratch space that it needs."""
        room = Tape(self.rule, layout).room(longest_run)
        return int(self._kernel(gradient_source, layout).address), room

    def data(self, offers: Offers, known: Mapping[int, Any]) -> tuple[Floats, Floats]:
        """What the rule reads: [trial, column] and [trial, position, column].

        `known` gives `TRIAL_DATA` by number. One more position stands for no option.
        """
        model, rule = self.model, self.rule
        trials, positions = offers.slots.shape
        by_trial = np.empty((trials, len(rule.trial_data)))
        for column, number in enumerate(rule.trial_data):
            place = number - len(TRIAL_DATA)
            own = known.get(number, 0.0) if place < 0 else self._input(model.inputs[place], offers)
            by_trial[:, column] = own
        by_option = np.zeros((trials, positions + 1, len(rule.option_data)))
        for column, number in enumerate(rule.option_data):
            place, values = number - len(OPTION_DATA), by_option[:, :, column]
            if place >= 0:
                values[:, :-1] = self._input(model.option_inputs[place], offers, of_options=True)
            elif number == POSITION:
                values[:] = [*range(positions), -1]
            else:
                values[:] = np.nan
                if offers.shown is not None:
                    values[offers.shown, :-1] = offers.outcomes[offers.shown]
                if number != OUTCOME:
                    values[:] = ~np.isnan(values)
        return by_trial, by_option

    def _input(self, name: str, offers: Offers, *, of_options: bool = False) -> Floats:
        given = offers.option_inputs if of_options else offers.inputs
        if name not in given:
            what = f"each option's {name}" if of_options else f"each trial's {name}"
            raise ValueError(f"{self.model.name} reads {what}, and these trials do not show it.")
        return given[name]

    def play(
        self,
        offers: Offers,
        values: Floats,
        draws: Floats | None,
        *,
        follow: Ints | None = None,
        times: Floats | None = None,
        guessing: Bools | None = None,
        record: bool = False,
        timing: np.random.Generator | None = None,
    ) -> Played:
        """Run through the trials, choosing on each by its uniform number in `draws`.

        Args:
            values: [stretch, parameter], on the natural scale.
            follow: The positions to learn from in place of the model's own, with -1 for a miss.
            times: Response times, at which a model of them records its density.
            guessing: [stretch]. Where to choose at random, whatever the model has learned.
            timing: With it, a model of response times draws one for each choice.
        """
        timing = timing if self.model.draw_times else None
        record = record or timing is not None
        rule, (trials, positions) = self.rule, offers.slots.shape
        if positions > 2:
            check_offers(self.model, rule, int((offers.slots >= 0).sum(axis=1).max()))
        rows, drawn = trials * record, np.full(trials, -1, np.int8)
        shapes = [(positions,)] * 3 + [(positions, len(rule.start)), (len(rule.shared),)]
        records = [np.full((rows, *shape), np.nan) for shape in (*shapes, (len(rule.reports),))]
        draws, thresholds = np.zeros(trials) if draws is None else draws, np.empty(0)
        if positions == 2 and not record and rule.response is None:
            # NumPy takes many logarithms at once, several times as fast as the loop would.
            with np.errstate(divide="ignore"):
                thresholds = 1 / draws
                thresholds -= 1
                np.log(thresholds, out=thresholds)
        failed = self._kernel(play_source, positions)(
            _fixed(offers.starts, np.int64),
            _fixed(offers.restarts, np.bool_),
            _fixed(np.zeros(len(values)) if guessing is None else guessing, np.bool_),
            _fixed(values, np.float64),
            int(offers.slots.max(initial=0)) + 1,
            _fixed(offers.slots, np.int16),
            *(_fixed(array, np.float64) for array in (offers.outcomes, *self.data(offers, {}))),
            *(_fixed(array, np.float64) for array in (draws, thresholds)),
            _fixed([] if follow is None else follow, np.int8),
            _fixed([] if times is None else times, np.float64),
            drawn,
            *records,
        )
        if failed >= 0:
            self._explain(offers, values, drawn if follow is None else follow, failed)
        logits, probabilities, log_probabilities, state, shared, reports = records
        reported = dict(zip(rule.reports, reports.T, strict=True))
        played = Played(drawn, logits, probabilities, log_probabilities, state, shared, reported)
        if timing is None:
            return played
        return replace(played, rt=self._draw_times(played, offers, values, timing))

    def learner(self, values: Floats, options: int) -> Learner:
        """The same rule as plain Python."""
        named = dict(zip(self.model.parameter_names, values.tolist(), strict=True))
        learner = Learner(self.model, named, options)
        learner.rule = self.rule
        return learner

    def _explain(self, offers: Offers, values: Floats, positions: Ints, failed: int) -> NoReturn:
        """Play the run of learning in Python, up to the trial that `failed`."""
        last = int(np.searchsorted(offers.starts, failed, side="right")) - 1
        first = int(np.flatnonzero(offers.restarts[: last + 1])[-1])
        positions = np.where(np.arange(len(positions)) <= failed, positions, -1)
        if not 0 <= positions[failed] < offers.slots.shape[1]:
            positions[failed] = (offers.slots[failed] >= 0).argmax()
        learner = self.learner(values[first], int(offers.slots.max()) + 1)
        trial, cause = failed, "where its logit is not a number."
        try:
            stretches = range(first, last + 1)
            play_plainly(learner, offers, stretches, values[first : last + 1], positions)
        except RuleError as error:
            trial, cause = error.trial, str(error)
        since = trial - offers.starts[first] + 1
        raise NoNumberError(f"{self.model.name} fails on trial {since} of a run, {cause}", failed)

    def _draw_times(
        self, played: Played, offers: Offers, values: Floats, rng: np.random.Generator
    ) -> Floats:
        assert self.model.draw_times is not None
        times = played.log_odds(played.position)
        free = np.flatnonzero(~np.isnan(times))
        own, position = values[offers.starts.searchsorted(free, "right") - 1], played.position[free]
        p = Named("p", **dict(zip(self.model.parameter_names, own.T, strict=True)))
        first = position == (offers.slots[free] >= 0).argmax(axis=1)
        chances = played.probabilities[free, position]
        times[free] = self.model.draw_times(p, times[free], first, chances, rng)
        return times


def _fixed(array: Any, dtype: Any) -> Any:
    """One array type for Numba whatever was passed, so that a kernel compiles once."""
    view = np.ascontiguousarray(array, dtype=dtype).view()
    view.flags.writeable = False
    return view
