"""Participants' estimates, as tables on the natural scale."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtri

from choicegym.fitting.design.effects import Design
from choicegym.fitting.design.formula import level_text
from choicegym.fitting.estimate import Part
from choicegym.fitting.hyperparameters import TAILS
from choicegym.fitting.modes import with_eigenvalues
from choicegym.support.arrays import Floats, Ints
from choicegym.trials.labels import relabel

SHARES = (0.5, *TAILS)


class Rows:
    """One row for each participant, and each combination of conditions that parameters vary by."""

    def __init__(self, design: Design) -> None:
        self.design = design
        self.columns, self.of_stretch = design.row_columns, design.row_of_stretch
        self.first_stretches = np.unique(self.of_stretch, return_index=True)[1]

    @cached_property
    def index(self) -> pd.Index:
        design = self.design
        names = pd.Index(design.index.participants, name="participant")
        participants = names[design.stretches.participant[self.first_stretches]]
        if not self.columns:
            return participants
        conditions = design.conditions.iloc[self.first_stretches]
        # From lists, so that pandas 2 types them as it does any other index of text.
        levels = [
            pd.Index(relabel(conditions[c], level_text).tolist(), name=c) for c in self.columns
        ]
        return pd.MultiIndex.from_arrays([participants, *levels])

    def within(self, part: Part) -> tuple[Ints, Ints, Floats]:
        """A part's rows, their units, and their loadings [row, parameter, effect]."""
        design, rows = self.design, np.unique(self.of_stretch[part.stretches])
        stretches = self.first_stretches[rows]
        units = np.searchsorted(part.participants, design.stretches.participant[stretches])
        return (
            rows,
            units,
            design.loadings(stretches, [design.effects[n] for n in part.effect_numbers]),
        )

    def natural(self, linked: Floats) -> Floats:
        """Link-scale values [..., parameter] on the natural scale, with fixed ones filled in."""
        fixed, values = self.design.structure.fixed, np.empty(linked.shape)
        for place, parameter in enumerate(self.design.parameters):
            values[..., place] = fixed.get(
                parameter.name, parameter.link.to_natural(linked[..., place])
            )
        return values

    def by_stretch(self, individuals: pd.DataFrame) -> Floats:
        """[stretch, parameter]. Where `mle` has no estimate there is no choice for it to affect."""
        typical = {parameter.name: parameter.typical for parameter in self.design.parameters}
        return individuals.fillna(typical).to_numpy()[self.of_stretch]

    def draws(self, parts: Sequence[Part], count: int, rng: np.random.Generator) -> Floats:
        """[draw, row, parameter], natural scale. Estimates without a posterior are repeated."""
        linked = np.zeros((count, len(self.first_stretches), len(self.design.parameters)))
        for part in parts:
            places, units, loadings = self.within(part)
            estimate = part.estimate
            effects = np.repeat(estimate.effects[:, None], count, axis=1)
            if estimate.draws is not None:
                # MCMC's draws are joint, so all participants share each pick. EM's are not.
                shape = (1 if estimate.sampler else len(effects), count, 1)
                picks = rng.integers(estimate.draws.shape[1], size=shape)
                effects = np.take_along_axis(estimate.draws, picks, axis=1)
            elif estimate.covariance is not None and estimate.log_evidence is not None:
                roots = with_eigenvalues(estimate.covariance, lambda x: np.sqrt(np.maximum(x, 0)))
                effects += rng.standard_normal(effects.shape) @ roots
            linked[:, places] = np.einsum("rpe,rse->srp", loadings, effects[units])
        return self.natural(linked)


def individual_tables(rows: Rows, parts: Sequence[Part]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The estimates, a column a parameter; and their uncertainty, a row a parameter."""
    design = rows.design
    linked = np.zeros((len(SHARES) + 1, len(rows.index), len(design.parameters)))
    for part in parts:
        places, units, loadings = rows.within(part)
        estimate = part.estimate
        if estimate.draws is not None:
            batch = max(1, 2**22 // (estimate.draws.shape[1] * max(loadings.shape[1:])))
            for start in range(0, len(places), batch):
                some = slice(start, start + batch)
                draws = loadings[some].astype(np.float32) @ estimate.draws[units[some]].swapaxes(
                    1, 2
                )
                draws.sort(axis=-1)
                ranks = (np.array(SHARES) * draws.shape[-1]).astype(int)
                linked[:-1, places[some]] = np.moveaxis(draws[..., ranks], -1, 0)
                linked[-1, places[some]] = draws.std(axis=-1)
        elif estimate.interval_ends is not None:
            # Without a formula, each parameter of a row is one effect, or is fixed.
            mine = (units[:, None], abs(loadings).argmax(axis=-1))
            low, high = (estimate.interval_ends[:, side][mine] for side in (0, 1))
            sd = (high - low) / np.ptp(ndtri(TAILS))
            linked[:, places] = np.where(
                loadings.any(axis=-1), [estimate.effects[mine], low, high, sd], 0
            )
        elif estimate.covariance is not None:
            centre = np.einsum("rpe,re->rp", loadings, estimate.effects[units])
            sd = np.sqrt(((loadings @ estimate.covariance[units]) * loadings).sum(axis=-1))
            linked[:, places] = [*(centre + z * sd for z in ndtri(SHARES)), sd]
        if estimate.added_covariance is not None:
            added = ((loadings @ estimate.added_covariance[units]) * loadings).sum(axis=-1).clip(0)
            for end, z in enumerate(ndtri(TAILS), 1):
                reach = np.hypot(linked[end, places] - linked[0, places], z * np.sqrt(added))
                linked[end, places] = linked[0, places] + np.sign(z) * reach
            linked[-1, places] = np.sqrt(linked[-1, places] ** 2 + added)
        if estimate.informed is not None:
            unknown = (abs(loadings) * ~estimate.informed[units, None]).any(axis=-1)
            linked[:, places] = np.where(unknown, np.nan, linked[:, places])
    natural = rows.natural(linked[:-1])
    names = pd.Index([parameter.name for parameter in design.parameters])
    repeated = rows.index.repeat(len(names))
    levels = [repeated.get_level_values(level) for level in range(repeated.nlevels)]
    every_name = names[np.tile(np.arange(len(names)), len(rows.index))].rename("parameter")
    columns = dict(zip(("estimate", "low", "high", "link_sd"), (*natural, linked[-1]), strict=True))
    return (
        pd.DataFrame(natural[0], index=rows.index, columns=names),
        pd.DataFrame(
            {name: values.ravel() for name, values in columns.items()},
            index=pd.MultiIndex.from_arrays([*levels, every_name]),
        ),
    )
