"""The evidence for guessing, where times are scored too.

A guesser's choices have no drift, but they still take time. So a guesser has a boundary and a
non-decision time of their own, with whatever splits and slopes the fit gives those. They are
integrated out under the default priors, and say nothing about the people who try.
"""

from weakref import WeakKeyDictionary

import numpy as np

from choicegym.agents.compiler.kernels import Kernels
from choicegym.agents.links import Link
from choicegym.agents.model import Model
from choicegym.agents.models.rivals import indifferent, learn_nothing
from choicegym.fitting.em.importance import integrate, random_shifts
from choicegym.fitting.em.sites import Sites
from choicegym.fitting.likelihood.choices import Choices
from choicegym.fitting.likelihood.problem import Likelihood, Problem
from choicegym.fitting.modes import Surface
from choicegym.support.arrays import Floats

STARTS, REPLICATES = 3, 2
_found: WeakKeyDictionary[Problem, Floats] = WeakKeyDictionary()


def guessing_evidence(problem: Problem) -> Floats:
    """Each unit's log evidence if they guess."""
    if problem.kernels.rule.timed_response is None:
        return problem.chance
    if problem not in _found:
        _found[problem] = _integrated(problem)
    return _found[problem]


def _integrated(problem: Problem) -> Floats:
    model, rule, data = problem.kernels.model, problem.kernels.rule, problem.data
    assert rule.timed_response is not None
    kept = sorted(n for role, n in rule.graph.read_by([rule.timed_response]) if role == "p")
    guesser = Model(
        "guesser",
        [model.parameters[number] for number in kept],
        {},
        score=indifferent,
        learn=learn_nothing,
        response=model.response,
        timed_response=model.timed_response,
    )
    effects = np.flatnonzero(data.loadings[:, kept].any(axis=(0, 1)))
    links = {p.name: p.link for effect in problem.effects for p in effect.parameters}
    likelihood = Likelihood(
        Choices(problem.choices.stretches, Kernels(guesser)),
        problem.choices.stretches,
        problem.stretches,
        problem.rows,
        [links.get(name, Link("identity")) for name in guesser.parameter_names],
        np.ascontiguousarray(data.loadings[:, kept][:, :, effects]),
        data.offsets[:, kept],
    )
    origins = problem.means(problem.typical_population().coefficients)[:, effects]
    if not len(effects):
        return likelihood.at(origins)
    rng, factor = np.random.default_rng(0), np.diag(problem.effect_scales[effects])
    surface = Surface(likelihood, origins, factor)
    best, other = (
        Sites.behind(origins, factor, mode.position, mode.covariance)
        for mode in surface.search(surface.starts(STARTS, rng), tolerance=1e-2)
    )
    shifts = random_shifts(rng, len(origins), REPLICATES, len(effects))
    return integrate(likelihood, problem.units, origins, factor, (best, other), shifts).log_evidence
