"""Holds a user's compiled rule against its own Python, on their own trials."""

import math
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

import numpy as np

from choicegym.agents.model import Model
from choicegym.agents.plain_play import RuleError, play_plainly
from choicegym.agents.units import in_units
from choicegym.fitting.design.stretches import Stretches
from choicegym.fitting.likelihood.choices import Choices
from choicegym.fitting.likelihood.problem import Likelihood
from choicegym.support.arrays import Floats, Ints

PEOPLE_CHECKED, TRIALS_CHECKED = 3, 80
# Rounding can tip a comparison between two equal numbers either way, so one mismatch is no proof.
TRIES = 3
TOLERANCE = 1e-6


def plain_log_likelihood(
    choices: Choices, stretches: Stretches, numbers: Ints, values: Floats
) -> float:
    """The log-likelihood of some stretches at `values` [number, parameter], with no compiler."""
    index, model = choices.index, choices.kernels.model
    learner = choices.kernels.learner(values[0], choices.layout.slots)
    offers = replace(choices.offers, starts=stretches.starts, restarts=stretches.restarts)
    times = index.rt if model.timed_response else None
    try:
        return play_plainly(learner, offers, numbers, values, index.position, choices.scored, times)
    except RuleError as error:
        who = index.participants[index.participant[error.trial]]
        row = index.frame.index[index.rows[error.trial]]
        error.args = (f"{model.name} fails for participant {who!r} in row {row}, {error}",)
        raise


def explain_no_number(choices: Choices, participant: int, values: Floats) -> NoReturn:
    """Say why a participant's log-likelihood is NaN at `values` [stretch, parameter]."""
    numbers = np.flatnonzero(choices.stretches.participant == participant)
    plain_log_likelihood(choices, choices.stretches, numbers, values[numbers])
    who = choices.index.participants[participant]
    raise ValueError(f"{choices.kernels.model.name}'s logit is not a number for {who!r}.")


def check_compiled(choices: Choices) -> None:
    """Refuse a user's rule whose compiled form and Python differ on a slice of the trials."""
    model = choices.kernels.model
    if not _is_users(model):
        return
    stretches, numbers = _slice(choices.stretches)
    failures: list[Exception] = []
    for values in plausible_values(choices, TRIES, width=0.5):
        same = np.tile(values, (len(numbers), 1))
        compiled = Likelihood.at_values(choices, same, stretches, numbers).sum()
        try:
            plain = plain_log_likelihood(choices, stretches, numbers, same)
        except RuleError as error:
            # Where Python overflows or leaves a function's domain, compiled code is allowed on.
            failures += [error] * (math.isfinite(compiled) and not error.is_arithmetic)
            continue
        if math.isclose(plain, compiled, rel_tol=TOLERANCE, abs_tol=TOLERANCE):
            return
        failures.append(
            ValueError(
                f"{model.name} does not compile to what its Python computes. On "
                f"{stretches.lengths[numbers].sum()} of your trials, Python gives a log-likelihood "
                f"of {plain:.6g} and the compiled rule {compiled:.6g}. A rule must depend only on "
                "its arguments, and keep all that it remembers in `state` or `shared`."
            )
        )
    if len(failures) > TRIES / 2:
        raise failures[0]


def check_never_fails(choices: Choices, fixed: dict[str, float]) -> None:
    """Refuse a user's rule whose `assert` or `raise` is reached at plausible values, since a fit
    would keep away from those in silence; or that gives somebody no number at any of them."""
    model, stretches = choices.kernels.model, choices.stretches
    if not _is_users(model):
        return
    hopeless = np.ones(len(choices.index.participants), bool)
    for values in plausible_values(choices, 16, width=1.0):
        held = [fixed.get(*pair) for pair in zip(model.parameter_names, values, strict=True)]
        same = np.tile(held, (len(stretches), 1))
        failed = np.isnan(Likelihood.at_values(choices, same))
        hopeless &= failed
        if not (choices.kernels.rule.can_fail or hopeless.any()):
            return
        if choices.kernels.rule.can_fail and failed.any():
            numbers = np.flatnonzero(stretches.participant == failed.argmax())
            try:
                plain_log_likelihood(choices, stretches, numbers, same[numbers])
            except RuleError as error:
                if not error.is_arithmetic:
                    raise
    if hopeless.any():
        explain_no_number(choices, int(hopeless.argmax()), same)


def plausible_values(choices: Choices, count: int, width: float) -> Floats:
    """[draw, parameter], with an SD of `width` times each parameter's spread."""
    parameters = in_units(choices.kernels.model, choices.kernels.rule, choices.sizes)
    values = width * np.random.default_rng(0).standard_normal((count, len(parameters)))
    for parameter, column in zip(parameters, values.T, strict=True):
        column[:] = parameter.link.to_natural(parameter.centre + parameter.spread * column)
    return values


def _slice(whole: Stretches) -> tuple[Stretches, Ints]:
    """Stretches that are cut after the first trials of a few participants, and those before."""
    edges = whole.index.participant_starts
    people = np.unique(np.linspace(0, len(edges) - 2, PEOPLE_CHECKED).astype(int))
    ends = np.minimum(edges[people] + TRIALS_CHECKED, edges[people + 1])
    starts = np.union1d(whole.starts, ends)
    restarts = np.isin(starts[:-1], whole.starts[:-1][whole.restarts])
    taken = (starts[:-1, None] >= edges[people]) & (starts[:-1, None] < ends)
    return Stretches(whole.index, starts, restarts), np.flatnonzero(taken.any(axis=1))


def _is_users(model: Model) -> bool:
    def outside(value: Any) -> bool:
        if isinstance(value, partial):
            return any(map(outside, (value.func, *value.args)))
        return callable(value) and not str(value.__module__).startswith("choicegym.")

    return any(map(outside, vars(model).values()))
