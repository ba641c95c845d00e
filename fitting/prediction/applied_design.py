"""A fit's design on other trials, with the fit's own levels, coding and centring."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from choicegym.fitting.design.effects import Design, Effect, columns_of
from choicegym.fitting.design.formula import Column, level_text
from choicegym.fitting.design.stretches import Stretches
from choicegym.support.arrays import Bools
from choicegym.trials.factors import has_number_type
from choicegym.trials.labels import relabel


class AppliedDesign(Design):
    """It has the effects of `fitted` in their order, though some may have no stretch here."""

    def __init__(self, fitted: Design, stretches: Stretches) -> None:
        self.fitted, self.stretches, self.index = fitted, stretches, stretches.index
        self.parameters, self.structure, self.free = (
            fitted.parameters,
            fitted.structure,
            fitted.free,
        )
        self.split_columns, self.levels = fitted.split_columns, fitted.levels
        self.variables, self.coefficient_effect = fitted.variables, fitted.coefficient_effect
        self.conditions = self._read_conditions(columns_of(self.structure))
        for name, variable in self.variables.items():
            values = self.conditions[name]
            if not variable.levels and not (has_number_type(values) and np.isfinite(values).all()):
                raise ValueError(f"{name} is a covariate in the fit, so it needs finite numbers.")
            if (
                not variable.within
                and values.groupby(stretches.participant, observed=True).nunique().max() > 1
            ):
                raise ValueError(
                    f"{name} changes within a participant here, and never did in the trials that "
                    "were fitted. The fit cannot say how one person changes with it. Give known "
                    "people the values that they were fitted with, or none."
                )
        self.coded = {name: v.code(self.conditions[name]) for name, v in self.variables.items()}
        self._texts = {name: relabel(self.conditions[name], level_text) for name in self.levels}
        self._originals = {replace(e, stretches=self._inside(e)): e for e in fitted.effects}
        self.effects = list(self._originals)
        self.coefficients = [(e, c) for e in self.effects for c in e.coefficients]
        self._refuse_unknown_levels()

    def _inside(self, effect: Effect) -> Bools:
        inside = np.ones(len(self.stretches), bool)
        for name, level in effect.level.items():
            inside &= (self._texts[name] == level).to_numpy()
        return inside

    def _refuse_unknown_levels(self) -> None:
        for parameter in self.free:
            covered = np.any([e.stretches for e in self.effects if parameter in e.parameters], 0)
            if not covered.all():
                columns, first = self.structure.by[parameter.name], int(covered.argmin())
                where = " and ".join(f"{c} is {self._texts[c].iloc[first]!r}" for c in columns)
                raise ValueError(
                    f"The fit has no {parameter.name} where {where}, since no trial that it saw "
                    "was there."
                )

    def unit(self, effect: Effect, column: Column) -> float:
        return self.fitted.unit(self._originals[effect], column)

    def free_entries(self, effects: Sequence[Effect]) -> Bools:
        return self.fitted.free_entries([self._originals[effect] for effect in effects])
