"""Participants drawn from a population."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from choicegym.agents.conditions import find_column
from choicegym.agents.model import Model
from choicegym.agents.parameters import Parameter
from choicegym.envs.schedules import Blocks
from choicegym.studies.simulation.populations import Fitted, Levels, Normal
from choicegym.support.arrays import Floats
from choicegym.support.lists import listing

Correlations: TypeAlias = Mapping[tuple[str, str], float]


class _Given:
    """What was given for one parameter, by level of the `column` that it differs in, if any."""

    def __init__(self, name: str, value: Any, blocks: Blocks) -> None:
        self.value, self.column = value, None
        self.levels: list[tuple[Any, Any]] = [(slice(None), value)]
        """For each level, its kinds of block and its number or `Normal`."""
        if isinstance(value, Mapping):
            self.column, by_level = find_column(name, value, blocks)
            labels = blocks[self.column]
            self.levels = [
                (np.flatnonzero(np.array(labels) == level), by_level[level])
                for level in dict.fromkeys(labels)
            ]


def draw_parameters(
    model: Model,
    in_units: Sequence[Parameter],
    given: Mapping[str, Any],
    blocks: Blocks,
    participants: pd.Index,
    correlated: tuple[float, Correlations],
    rng: np.random.Generator,
) -> pd.DataFrame:
    """By participant, and by any conditions that the parameters differ in.

    Args:
        in_units: The model's parameters, for outcomes of the task's size.
        given: Numbers, `Normal`s, or either by condition.
        correlated: A participant's standing in one condition with that in another; and pairs of
            parameters.
    """
    names, count = model.parameter_names, len(participants)
    specified = {name: _Given(name, given.get(name, Normal()), blocks) for name in names}
    values = _standard_scores(list(specified.values()), count, blocks, correlated[0], rng)
    _correlate(values, model, specified, correlated[1])
    for place, (declared, scaled) in enumerate(zip(model.parameters, in_units, strict=True)):
        # The named populations were calibrated on outcomes of size 1.
        calibrated = isinstance(specified[declared.name].value, Levels)
        for kinds, value in specified[declared.name].levels:
            scores = values[:, kinds, place][:, 0]
            drawn = _values(declared if calibrated else scaled, value, scores, participants)
            values[:, kinds, place] = drawn[:, None] * (
                _factor(declared, scaled) if calibrated else 1
            )
    columns = list(dict.fromkeys(one.column for one in specified.values() if one.column))
    if not columns:
        return pd.DataFrame(values[:, 0], index=participants, columns=list(names))
    cells = pd.DataFrame({column: blocks[column] for column in columns}).drop_duplicates()
    # From codes, since millions of repeated labels would outweigh the values.
    codes, levels = zip(*(pd.factorize(cells[column]) for column in columns), strict=True)
    labels: list[Any] = [participants, *levels]
    places: list[Any] = [np.arange(count).repeat(len(cells)), *(np.tile(c, count) for c in codes)]
    index = pd.MultiIndex(labels, places, names=["participant", *columns])
    rows = values[:, cells.index].reshape(count * len(cells), -1)
    return pd.DataFrame(rows, index=index, columns=list(names))


def guessing_shares(given: Mapping[str, Any], blocks: Blocks, guessers: float | None) -> Floats:
    """The share of participants who guess, in each kind of block."""
    if guessers is not None:
        if isinstance(guessers, bool) or not (isinstance(guessers, Real) and 0 <= guessers <= 1):
            raise ValueError(f"guessers must be a share from 0 to 1, not {guessers!r}.")
        return np.full(len(blocks["block"]), float(guessers))
    shares = np.zeros(len(blocks["block"]))
    for name, value in given.items():
        for kinds, normal in _Given(name, value, blocks).levels:
            if isinstance(normal, Fitted):
                shares[kinds] = np.maximum(shares[kinds], normal.guessers)
    return shares


def _standard_scores(
    specified: Sequence[_Given],
    count: int,
    blocks: Blocks,
    correlation: float,
    rng: np.random.Generator,
) -> Floats:
    """[participant, kind of block, parameter]."""
    scores = np.empty((count, len(blocks["block"]), len(specified)))
    # A stream for each parameter, so that changing one leaves the others as they were.
    streams, seed = rng.spawn(len(specified)), int(rng.integers(2**63))

    def fitted(value: Fitted) -> Floats:
        """Levels that were fitted apart have the `correlation`; those fitted as one, their own."""
        common, own = (
            np.random.default_rng([seed, key]).standard_normal((len(value.weights), count))
            for key in (0, 1 + value.part)
        )
        mixed = np.sqrt(correlation) * common + np.sqrt(1 - correlation) * own
        return np.asarray(np.array(value.weights) @ mixed)

    for place, (one, stream) in enumerate(zip(specified, streams, strict=True)):
        drawn = standing = stream.standard_normal(count)
        shared = correlation or (one.value.correlation if isinstance(one.value, Levels) else 0.0)
        for kinds, value in one.levels:
            if one.column:
                own = np.sqrt(1 - shared) * stream.standard_normal(count)
                drawn = np.sqrt(shared) * standing + own
            scores[:, kinds, place] = (fitted(value) if isinstance(value, Fitted) else drawn)[
                :, None
            ]
    return scores


def _correlate(
    scores: Floats, model: Model, specified: Mapping[str, _Given], pairs: Correlations
) -> None:
    if not pairs:
        return
    if not all(isinstance(pair, tuple) and len(set(pair)) == len(pair) == 2 for pair in pairs):
        raise ValueError("correlations must map pairs of parameters to numbers: {('a', 'b'): 0.3}.")
    named = dict.fromkeys(name for pair in pairs for name in pair)
    model.check_names(named)
    for name in named:
        if any(type(value) is not Normal for _, value in specified[name].levels):
            raise ValueError(
                f"{name} is fixed, or comes from a fit with its own correlations, so correlations= "
                "cannot name it."
            )
    if len({specified[name].column for name in named} - {None}) > 1:
        raise ValueError("Correlated parameters may differ by one kind of condition, not by two.")
    # Each parameter draws on those before it, so the ones that hold across conditions come first.
    order = sorted(named, key=lambda name: specified[name].column is not None)
    matrix = np.eye(len(order))
    for pair, value in pairs.items():
        first, second = map(order.index, pair)
        matrix[first, second] = matrix[second, first] = value
    if not (np.isfinite(matrix).all() and np.linalg.eigvalsh(matrix)[0] > 1e-9):
        raise ValueError(
            f"No population has the correlations {dict(pairs)}. Each must be between -1 and 1, "
            "and pairs that are left out have none."
        )
    places = [model.parameter_names.index(name) for name in order]
    scores[..., places] = scores[..., places] @ np.linalg.cholesky(matrix).T


def _factor(declared: Parameter, scaled: Parameter) -> float:
    if declared.typical:
        return scaled.typical / declared.typical
    return scaled.spread / declared.spread


def _values(parameter: Parameter, value: Any, standard: Floats, participants: pd.Index) -> Floats:
    if isinstance(value, Normal):
        return value.values(parameter, standard)
    if isinstance(value, pd.Series) and not isinstance(value.index, pd.RangeIndex):
        if absent := [name for name in participants if name not in value.index]:
            raise ValueError(f"{parameter.name} has no value for {listing(absent)}.")
        value = value[participants]
    parameter.check(value)
    if np.shape(value) not in ((), standard.shape):
        raise ValueError(
            f"{parameter.name} has {len(value)} values for {len(standard)} participants."
        )
    return np.broadcast_to(np.asarray(value, dtype=float), standard.shape)
