"""A model run as the plain Python that it is, one trial at a time."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from choicegym.agents.compiler.tracing import Rule, check_offers, trace
from choicegym.agents.model import Model
from choicegym.agents.offers import Offer
from choicegym.agents.rule_calls import Named, with_context


class Learner:
    """What a model knows about `options` options. `values` are its parameters, and may be set."""

    def __init__(self, model: Model, values: Mapping[str, float], options: int) -> None:
        self.model, self.values, self.options = model, Named("p", **values), options
        self._call = {
            name: with_context(name, function)
            for name in ("score", "preference", "learn", "idle")
            if (function := getattr(model, name))
        }
        self.restart()

    @cached_property
    def rule(self) -> Rule:
        """The model as arithmetic, which knows what it reads: see `Rule.needs_outcomes`."""
        return trace(self.model)

    def restart(self) -> None:
        self.state = [self._fresh() for _ in range(self.options)]
        self.shared = Named("shared", **self.model.start(self.values, self.model.shared))

    def logits(self, offer: Offer) -> list[float]:
        """By position, and -inf where nothing is offered."""
        logits, offered = [-math.inf] * len(offer.options), self._offered(offer)
        context = {"trial": Named("trial", **offer.inputs), "shared": self.shared}
        if len(offered) == 1:
            logits[offered[0]] = 0.0
        elif "score" in self._call:
            for position in offered:
                option = self._seen(offer, position)
                logits[position] = self._call["score"](self.values, option, **context)
        else:
            first, second = sorted(offered, key=offer.options.__getitem__)
            pair = self._seen(offer, first), self._seen(offer, second)
            logits[first], logits[second] = (
                self._call["preference"](self.values, *pair, **context),
                0,
            )
        if any(map(math.isnan, logits)):
            raise ValueError(f"{self.model.name}'s logit is not a number.")
        return logits

    def log_probabilities(self, offer: Offer, rt: float = math.nan) -> list[float]:
        """By position. Given a time, a model of times gives the log-density of choosing then."""
        logits, offered = self.logits(offer), self._offered(offer)
        timed = None if math.isnan(rt) else self.model.timed_response
        response = timed or self.model.response
        if response is None or len(offered) == 1:
            top = max(logits)
            lags = [logit - top if logit < top else 0.0 for logit in logits]
            total = _log_sum_exp(lags)
            return [lag - total for lag in lags]
        found = list(logits)
        for position in offered:
            rest = _log_sum_exp([logits[other] for other in offered if other != position])
            choice = Named("choice", offered=len(offered), first=position == offered[0], rt=rt)
            found[position] = response(self.values, logits[position] - rest, choice)
        return found

    def draw_time(self, offer: Offer, position: int, rng: np.random.Generator) -> float:
        """The seconds that choosing `position` takes. NaN unless it is a timed, free choice."""
        logits, offered = self.logits(offer), self._offered(offer)
        if self.model.draw_times is None or len(offered) < 2:
            return math.nan
        rest = _log_sum_exp([logits[other] for other in offered if other != position])
        chance = math.exp(self.log_probabilities(offer)[position])
        given = logits[position] - rest, position == offered[0], chance
        return float(self.model.draw_times(self.values, *map(np.atleast_1d, given), rng)[0])

    def learn(
        self, offer: Offer, position: int, outcome: float, shown: Sequence[float] | None = None
    ) -> None:
        """`shown` is what each position paid, if it was shown. A NaN outcome teaches nothing."""
        if math.isnan(outcome):
            return
        trial, learn = Named("trial", **offer.inputs), self._call["learn"]
        chosen = self._seen(offer, position, outcome)
        others = [
            self._seen(offer, other, math.nan if shown is None else float(shown[other]))
            for other in self._offered(offer)
            if other != position
        ] or [self._absent()]
        for other in others[1:]:
            # The chosen option and the shared state learn once, so these calls get copies.
            spare, shared = Named("chosen", **vars(chosen)), Named("shared", **vars(self.shared))
            learn(self.values, spare, other, outcome, trial=trial, shared=shared)
        learn(self.values, chosen, others[0], outcome, trial=trial, shared=self.shared)
        for number, option in enumerate(self.state if "idle" in self._call else ()):
            if number not in offer.options:
                self._call["idle"](self.values, option, chosen, trial=trial, shared=self.shared)

    def _offered(self, offer: Offer) -> list[int]:
        offered = [position for position, option in enumerate(offer.options) if option >= 0]
        if len(offered) > 2:
            check_offers(self.model, self.rule, len(offered))
        return offered

    def _fresh(self) -> Named:
        return Named("option", **self.model.start(self.values))

    def _seen(self, offer: Offer, position: int, outcome: float = math.nan) -> Named:
        option = self._showing(self.state[offer.options[position]], position, outcome)
        for name, values in offer.option_inputs.items():
            setattr(option, name, float(values[position]))
        return option

    def _absent(self) -> Named:
        """`other` on a forced trial."""
        option = self._showing(self._fresh(), -1, math.nan)
        vars(option).update(dict.fromkeys(self.model.option_inputs, 0.0))
        return option

    def _showing(self, option: Named, position: int, outcome: float) -> Named:
        """A field of the model's own state keeps its name, if it has one of these."""
        held, own = vars(option), self.model.state
        if "position" not in own:
            held["position"] = position
        if "outcome" not in own:
            held["outcome"] = outcome
        if "shown" not in own:
            held["shown"] = float(outcome == outcome)
        return option


def _log_sum_exp(values: Sequence[float]) -> float:
    top = max(values)
    return top + math.log(sum([math.exp(value - top) for value in values]))
