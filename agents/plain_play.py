"""Runs given choices through a model's Python, to check compiled code or say why it failed."""

import math
from collections.abc import Iterable

import numpy as np

from choicegym.agents.learner import Learner
from choicegym.agents.offers import Offer, Offers
from choicegym.agents.rule_calls import users_line
from choicegym.support.arrays import Bools, Floats, Ints

UNSEEN = " `other.outcome` is NaN where it was not shown, so use it only under `if other.shown:`."


class RuleError(ValueError):
    """A rule's own Python failed at `trial`. The message is what follows saying where."""

    def __init__(self, message: str, trial: int = 0, *, is_arithmetic: bool = False) -> None:
        super().__init__(message)
        self.trial, self.is_arithmetic = trial, is_arithmetic


def play_plainly(
    learner: Learner,
    offers: Offers,
    stretches: Iterable[int],
    values: Floats,
    positions: Ints,
    scored: Bools | None = None,
    times: Floats | None = None,
) -> float:
    """The log-likelihood of choosing `positions` in some stretches, at a row of `values` each."""
    names, total = learner.model.parameter_names, 0.0
    spoiled: RuleError | None = None
    for stretch, row in zip(stretches, values.tolist(), strict=True):
        vars(learner.values).update(zip(names, row, strict=True))
        given = ", ".join(f"{name}={value:.4g}" for name, value in zip(names, row, strict=True))
        if offers.restarts[stretch]:
            learner.restart()
        for trial in range(*offers.starts[stretch : stretch + 2]):
            if (position := int(positions[trial])) < 0:
                continue
            offer = Offer(
                offers.slots[trial].tolist(),
                {name: float(column[trial]) for name, column in offers.inputs.items()},
                {name: column[trial] for name, column in offers.option_inputs.items()},
            )
            paid = offers.outcomes[trial]
            shown = offers.shown is not None and offers.shown[trial]
            try:
                if scored is None or scored[trial]:
                    rt = math.nan if times is None else float(times[trial])
                    total += learner.log_probabilities(offer, rt)[position]
                learner.learn(offer, position, float(paid[position]), paid if shown else None)
            except Exception as error:
                cause = str(error).removeprefix(f"{learner.model.name}'s ").rstrip(".")
                if spoiled and ("not a number" in cause or "complex" in cause):
                    raise spoiled from None
                raise RuleError(
                    f"with {given}: {cause or 'an assertion does not hold'}.{users_line(error)}",
                    trial,
                    is_arithmetic=isinstance(error, ArithmeticError)
                    or any(word in cause for word in ("domain", "not a number", "complex")),
                ) from None
            if (field := _spoiled_field(learner)) and not spoiled:
                unseen = learner.rule.needs_outcomes and not (shown and np.isfinite(paid).all())
                problem = f"with {given}: after that trial, `{field}` is not a number."
                spoiled = RuleError(problem + UNSEEN * unseen, trial, is_arithmetic=True)
            spoiled = spoiled if field else None
    return total


def _spoiled_field(learner: Learner) -> str | None:
    holders = [(learner.shared, learner.model.shared)]
    holders += [(option, learner.model.state) for option in learner.state]
    for holder, fields in holders:
        for field in fields:
            if isinstance(value := getattr(holder, field), complex) or value != value:
                return field
    return None
