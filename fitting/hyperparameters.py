"""Draws of a population as the quantities that are reported."""

from collections.abc import Sequence

import numpy as np

from choicegym.fitting.design.effects import Effect
from choicegym.fitting.guessers import Mixture
from choicegym.fitting.likelihood.problem import Population, Problem
from choicegym.support.arrays import Bools, Floats

INTERVAL = 0.89
TAILS = ((1 - INTERVAL) / 2, (1 + INTERVAL) / 2)


def sigmas(population: Population) -> Floats:
    return np.asarray(np.linalg.norm(population.factor, axis=-1))


def correlation(first: Floats, second: Floats) -> Floats:
    """Between two combinations of effects, each given by its weights times the factor."""
    lengths = np.linalg.norm(first, axis=-1) * np.linalg.norm(second, axis=-1)
    return np.asarray((first * second).sum(axis=-1) / np.maximum(lengths, 1e-300))


def correlated_pairs(free_entries: Bools) -> list[tuple[int, int]]:
    return [(int(j), int(i)) for i, j in zip(*np.nonzero(np.tril(free_entries, -1)), strict=True)]


def count_extras(problem: Problem) -> int:
    """The hyperparameters that the papers' model lacks: correlations, and the guessers' terms."""
    return len(correlated_pairs(problem.free_entries)) + Mixture.of(problem).size


def widened_coefficients(effects: Sequence[Effect]) -> list[int]:
    """The coefficients of groups and traits, whose terms may change an effect's SD too."""
    pairs = [(effect, column) for effect in effects for column in effect.coefficients]
    return [n for n, (e, c) in enumerate(pairs) if e.random and c.part(within=False).factors]


def named_draws(
    effects: Sequence[Effect], free_entries: Bools, population: Population
) -> dict[str, Floats]:
    labels = [
        f"effect {effect.name}: {column.label}" if column.factors else f"mu {effect.name}"
        for effect in effects
        for column in effect.coefficients
    ]
    named = dict(zip(labels, np.moveaxis(population.coefficients, -1, 0), strict=True))
    spreads, factor = sigmas(population), population.factor
    named |= {
        f"sigma {e.label}": spreads[..., place] for place, e in enumerate(effects) if e.random
    }
    for i, j in correlated_pairs(free_entries):
        label = f"correlation {effects[i].label} with {effects[j].label}"
        named[label] = correlation(factor[..., i, :], factor[..., j, :])
    if population.widening is not None:
        for place, number in enumerate(widened_coefficients(effects)):
            label = labels[number].replace("effect", "widening", 1)
            named[label] = population.widening[..., place]
    if population.guessing is not None:
        shared = [
            at for c, at in effects[0].level.items() if all(e.level.get(c) == at for e in effects)
        ]
        where = f"[{', '.join(shared)}]" if shared else ""
        for place, draws in enumerate(np.moveaxis(population.guessing, -1, 0)):
            named[f"guessing{where}: {f'term {place}' if place else 'intercept'}"] = draws
    return named
