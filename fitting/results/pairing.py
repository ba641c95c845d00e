"""Pairs the draws of levels that were fitted apart but to the same people.

Each level's estimate moves when one person is left out, and the moves of two levels correlate as
the errors of their estimates do. The draws are put in an order that has this correlation (Iman &
Conover 1982). Each coefficient keeps its own draws, so only differences between levels change.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import block_diag

from choicegym.fitting.estimate import Part
from choicegym.fitting.modes import with_eigenvalues
from choicegym.support.arrays import Floats


def paired(parts: Sequence[Part], draws: Sequence[Floats]) -> Floats:
    """Each part's [draw, coefficient], side by side."""
    joined, people = np.hstack(draws), np.concatenate([part.participants for part in parts])
    if len(np.unique(people)) == len(people) or any(p.estimate.influence is None for p in parts):
        return joined
    moves = []
    for part in parts:
        own = np.asarray(part.estimate.influence)
        moves.append(np.zeros((people.max() + 1, own.shape[1])))
        moves[-1][part.participants] = own / np.maximum(np.linalg.norm(own, axis=0), 1e-300)
    standard = (joined - joined.mean(axis=0)) / joined.std(axis=0)
    columns = np.split(standard, np.cumsum([own.shape[1] for own in draws])[:-1], axis=1)
    colour = block_diag(*(_power(own.T @ own / len(own), 0.5) for own in columns))
    white = np.hstack([own @ _power(own.T @ own, -0.5) for own in moves])
    within = block_diag(*(np.ones((own.shape[1],) * 2) for own in moves))
    between = np.where(within, np.eye(len(within)), white.T @ white)
    scores = standard @ _power(standard.T @ standard, -0.5) @ _power(between, 0.5) @ colour
    return np.take_along_axis(np.sort(joined, axis=0), scores.argsort(axis=0).argsort(axis=0), 0)


def _power(matrix: Floats, exponent: float) -> Floats:
    return with_eigenvalues(matrix, lambda x: np.maximum(x, 1e-12 * x.max() + 1e-300) ** exponent)
