"""An independent part of a design, tied to its trials and its model's kernels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from choicegym.agents.compiler.lanes import WIDTH
from choicegym.agents.compiler.score_loop import LONGEST_PIECE
from choicegym.agents.links import KINDS, Link
from choicegym.fitting.design.effects import Design
from choicegym.fitting.design.stretches import Stretches
from choicegym.fitting.likelihood import loops
from choicegym.fitting.likelihood.choices import Choices
from choicegym.support.arrays import Bools, Floats, Ints, runs
from choicegym.support.threads import in_pieces

MOST_EFFECTS = 48
SECONDS_A_TRIAL = 0.5e-9


class Likelihood:
    """The log-likelihood of units as a function of their effects.

    A unit is one participant's share of some stretches, given by their `numbers`. Stretch i has the
    link-scale parameters `offsets[rows[i]] + loadings[rows[i]] @ effects`.
    """

    def __init__(
        self,
        choices: Choices,
        stretches: Stretches,
        numbers: Ints,
        rows: Ints,
        links: Sequence[Link],
        loadings: Floats,
        offsets: Floats,
    ) -> None:
        self.choices, self.kernels = choices, choices.kernels
        self.stretches, self.rows = numbers, rows
        self.participants, firsts = np.unique(stretches.participant[numbers], return_index=True)
        self.unit_starts = np.append(firsts, len(numbers))
        self.units = np.arange(len(self.participants))
        self.size = loadings.shape[2]

        lengths = stretches.lengths[numbers]
        stretch, place = runs(-(-lengths // LONGEST_PIECE))
        starts = stretches.starts[numbers][stretch] + LONGEST_PIECE * place
        ends = np.minimum(starts + LONGEST_PIECE, stretches.starts[numbers + 1][stretch])
        unit_rows = np.append(np.minimum.reduceat(rows, firsts), len(offsets))
        own_rows = rows - np.repeat(unit_rows[:-1], np.diff(self.unit_starts))
        restarts = stretches.restarts[numbers][stretch] & (place == 0)
        state = (choices.layout.slots + 1) * len(self.kernels.rule.start)
        state += len(self.kernels.rule.shared)
        self.data = loops.Data(
            self.kernels.score_address(choices.layout),
            int(np.diff(unit_rows).max()) * len(links) + state,
            choices.layout.slots,
            *choices.seated,
            np.column_stack([starts, ends, own_rows[stretch], restarts]),
            np.searchsorted(stretch, self.unit_starts),
            unit_rows,
            loadings,
            np.array(offsets, dtype=float, order="C"),
            np.array([(KINDS.index(k.kind), k.low, k.high) for k in links], float).reshape(-1, 3),
        )
        self.seconds_a_point = SECONDS_A_TRIAL * (lengths.sum() / len(self.units) + 40)

    @staticmethod
    def at_values(
        choices: Choices,
        values: Floats,
        stretches: Stretches | None = None,
        numbers: Ints | None = None,
    ) -> Floats:
        """Each unit's log-likelihood at natural-scale `values` [stretch, parameter]."""
        rows, links = np.arange(len(values)), [Link("identity")] * values.shape[1]
        some = (stretches or choices.stretches, rows if numbers is None else numbers, rows)
        likelihood = Likelihood(choices, *some, links, np.empty((*values.shape, 0)), values)
        return likelihood.at(np.empty((len(likelihood.units), 0)))

    def around(self, units: Ints, origins: Floats, axes: Floats, points: Floats) -> Floats:
        """[row, point]: the log-likelihood at `origins[row] + axes[row] @ point`.

        `points` is [point, axis], or [row, point, axis]. `axes` may be one matrix for all rows.
        """
        points = points if points.ndim == 3 else points[None]
        rows, count, size = points.shape
        groups = -(-count // WIDTH)
        padded = np.zeros((rows, groups * WIDTH, size))
        padded[:, :count] = points
        packed = padded.reshape(rows, groups, WIDTH, size).swapaxes(2, 3).copy()
        origins, axes = np.array(origins, order="C"), for_each_row(axes, len(units))
        results = np.empty((len(units), groups, WIDTH))

        def work(piece: slice) -> None:
            mine = packed if rows == 1 else packed[piece]
            loops.log_likelihoods(
                self.data, units[piece], origins[piece], axes[piece], mine, results[piece]
            )

        in_pieces(work, len(units), results.size * self.seconds_a_point)
        return results.reshape(len(units), groups * WIDTH)[:, :count]

    def at(self, effects: Floats) -> Floats:
        """Each unit's log-likelihood at its own effects."""
        return self.around(self.units, effects, np.empty((self.size, 0)), np.empty((1, 0)))[:, 0]


def for_each_row(matrix: Floats, rows: int) -> Floats:
    return np.array(np.broadcast_to(matrix, (rows, *matrix.shape[-2:])), order="C")


@dataclass(frozen=True)
class Population:
    """The coefficients, and the lower Cholesky factor of the effects' covariance."""

    coefficients: Floats
    factor: Floats
    guessing: Floats | None = None
    """The log-odds of being a guesser, as coefficients of `Mixture.terms`."""
    widening: Floats | None = None
    """For `mcmc`: the slopes of log SDs on groups and traits; see `Regressions`."""


class Problem(Likelihood):
    """`effect_numbers` and `coefficient_numbers` are places in the whole design."""

    def __init__(
        self, design: Design, choices: Choices, stretches: Ints, effect_numbers: Ints
    ) -> None:
        self.structure, self.effect_numbers = design.structure, effect_numbers
        self.effects = [design.effects[number] for number in effect_numbers]
        if len(self.effects) > MOST_EFFECTS:
            raise ValueError(
                f"The design gives each participant {len(self.effects)} effects, and the limit is "
                f"{MOST_EFFECTS}. Split every parameter by the same columns, or use fewer terms."
            )
        fixed = design.structure.fixed
        _, firsts, rows = np.unique(
            design.row_of_stretch[stretches], return_index=True, return_inverse=True
        )
        super().__init__(
            choices,
            design.stretches,
            stretches,
            rows,
            [Link("identity") if p.name in fixed else p.link for p in design.parameters],
            design.loadings(stretches[firsts], self.effects),
            np.tile([fixed.get(p.name, 0.0) for p in design.parameters], (len(firsts), 1)),
        )
        self.scored_by_row = np.bincount(rows, choices.scored_by_stretch[stretches])
        self.scored = np.add.reduceat(choices.scored_by_stretch[stretches], self.unit_starts[:-1])
        self.chance = np.add.reduceat(choices.chance_by_stretch[stretches], self.unit_starts[:-1])
        self.free_entries = design.free_entries(self.effects)
        self.coefficient_numbers = np.flatnonzero(
            np.isin(design.coefficient_effect, effect_numbers)
        )
        self.coefficients = [design.coefficients[number] for number in self.coefficient_numbers]
        self.coefficient_effect = np.searchsorted(
            effect_numbers, design.coefficient_effect[self.coefficient_numbers]
        )
        first_stretches = stretches[self.unit_starts[:-1]]
        self.between = np.empty((len(self.units), len(self.coefficients)))
        for place, (_, column) in enumerate(self.coefficients):
            self.between[:, place] = design.values(column.part(within=False))[first_stretches]

        self.is_intercept = np.array([not column.factors for _, column in self.coefficients], bool)
        self.effect_units = np.array([design.unit(e, e.column) for e in self.effects])
        self.coefficient_units = np.array([design.unit(*pair) for pair in self.coefficients])
        spreads = np.array([effect.parameters[0].spread for effect in self.effects])
        self.effect_scales = spreads * self.effect_units
        self.coefficient_scales = spreads[self.coefficient_effect] * self.coefficient_units

    @cached_property
    def informed(self) -> Bools:
        """[unit, effect]: whether any of the unit's free choices depends on the effect."""
        loaded = np.abs(self.data.loadings).sum(axis=1) * self.scored_by_row[:, None]
        return np.asarray(np.add.reduceat(loaded, self.data.unit_rows[:-1]) > 0)

    @cached_property
    def membership(self) -> Floats:
        """[coefficient, effect]: 1 where the coefficient belongs to the effect."""
        return np.eye(self.size)[self.coefficient_effect]

    def means(self, coefficients: Floats) -> Floats:
        """[..., unit, effect]: each unit's expected effects."""
        return np.asarray(self.between @ (coefficients[..., None] * self.membership))

    def typical_population(self) -> Population:
        centres = np.array([effect.parameters[0].centre for effect, _ in self.coefficients])
        spreads = self.effect_scales * self.free_entries.diagonal()
        return Population(centres * self.is_intercept, np.diag(spreads))


def independent_problems(design: Design, choices: Choices) -> list[Problem]:
    """A problem for each of the design's `parts`."""
    effects, everywhere = design.effects, np.arange(len(design.stretches))
    part_of = np.array(list(design.parts.values()), int)
    if not part_of.any():
        return [Problem(design, choices, everywhere, np.arange(len(effects)))]
    problems = []
    for part in np.unique(part_of):
        numbers = np.flatnonzero(part_of == part)
        stretches = everywhere[np.any([effects[number].stretches for number in numbers], axis=0)]
        problems.append(Problem(design, choices, stretches, numbers))
    return problems
