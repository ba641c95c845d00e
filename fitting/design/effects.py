"""How each stretch's parameters follow from a participant's effects, and those from the population.

Participant i has a vector of effects, normal in the population:

    effects[i] ~ Normal(mean[i], covariance),   mean[i, e] = sum of between[i, c] * coefficient[c]
                                                             over the coefficients c of effect e

and on the link scale, their parameters in a stretch of trials are `loadings[stretch] @ effects[i]`.
Splits, ties and formulas differ only in these matrices.
"""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from choicegym.agents.parameters import Parameter
from choicegym.fitting.design.formula import (
    Column,
    Variable,
    column_of,
    expand,
    level_text,
    levels_of,
    parse,
    read_variable,
)
from choicegym.fitting.design.settings import Structure
from choicegym.fitting.design.stretches import Stretches
from choicegym.support.arrays import Bools, Floats, Ints
from choicegym.trials.labels import listing, relabel
from choicegym.trials.terms import model_terms, spanned_terms

ALL_LEVELS = "all"
MOST_LEVELS = 200
AFTER_THE_CHOICE = ("choice", "outcome", "forgone", "rt", "accuracy")
# By default. Correlations grow with the square of the levels, and soon outnumber the participants.
MOST_CORRELATED_LEVELS = 4


@dataclass(eq=False)
class Effect:
    """One number for each participant: a parameter in one level of its split, or a slope."""

    parameters: list[Parameter]
    """More than one where they are tied."""
    level: dict[str, str]
    stretches: Bools
    column: Column
    random: bool
    coefficients: list[Column] = field(default_factory=list)

    @property
    def name(self) -> str:
        name = "=".join(parameter.name for parameter in self.parameters)
        return f"{name}[{', '.join(self.level.values())}]" if self.level else name

    @property
    def label(self) -> str:
        return f"{self.name}: {self.column.label}" if self.column.factors else self.name


def columns_of(structure: Structure) -> list[str]:
    """The columns that parameters vary by."""
    variables = (v for text in structure.formula.values() for term in parse(text) for v in term)
    return list(dict.fromkeys([*structure.split_columns, *map(column_of, variables)]))


class Design:
    """`conditions` has a row for each stretch, and holds the `columns_of` the structure."""

    def __init__(
        self,
        stretches: Stretches,
        parameters: Sequence[Parameter],
        structure: Structure,
        *,
        implied_terms: bool = True,
    ) -> None:
        """Fits saved in format 1 lack `implied_terms`, such as the `b` in `a / b`."""
        self.stretches, self.index = stretches, stretches.index
        self.parameters, self.structure = tuple(parameters), structure
        self.free = [p for p in parameters if p.name not in structure.fixed]
        self.split_columns = structure.split_columns
        terms = {text: parse(text) for text in structure.formula.values()}
        names = list(dict.fromkeys(v for parsed in terms.values() for t in parsed for v in t))
        for name, text in structure.formula.items():
            used = {column_of(variable) for term in terms[text] for variable in term}
            if twice := used & set(structure.by.get(name, [])):
                raise ValueError(f"{name} has {listing(twice)} in both by= and its formula.")
        self.conditions = self._read_conditions(columns_of(structure))
        variables = {v: read_variable(v, self.conditions, stretches) for v in names}
        self.variables: dict[str, Variable] = {v.name: v for v in variables.values()}
        if len(self.variables) < len(variables):
            raise ValueError("A column must be either a factor, C(name), or a covariate, not both.")
        self._implied_terms = implied_terms
        self._covariates = {name for name, variable in variables.items() if not variable.levels}
        if implied_terms:
            terms = {text: model_terms(own, self._covariates) for text, own in terms.items()}
        self.coded = {name: v.code(self.conditions[name]) for name, v in self.variables.items()}
        self.levels = {name: levels_of(self.conditions[name]) for name in self.split_columns}
        self.effects: list[Effect] = []
        self._unused_ties = list(structure.ties)
        for parameter in self.free:
            own = terms.get(structure.formula.get(parameter.name, ""), [()])
            self._add_effects(parameter, expand(own, variables))
        for level, tied in self._unused_ties:
            raise ValueError(
                f"Cannot tie {' and '.join(tied)} in {level!r}: by= has no such level."
            )
        if structure.joins_levels and not np.tril(self.free_entries(self.effects), -1).any():
            raise ValueError(
                "correlated= has nothing to correlate. That takes two levels or random slopes of a "
                "parameter in the same participants. Leave it out to correlate the parameters."
            )
        self.coefficients = [(e, c) for e in self.effects for c in e.coefficients]
        self.coefficient_effect: Ints = np.repeat(
            np.arange(len(self.effects)), [len(effect.coefficients) for effect in self.effects]
        )

    def _read_conditions(self, names: list[str]) -> pd.DataFrame:
        if "participant" in names:
            raise ValueError("Every participant has their own parameters already; leave it out.")
        blocks = len(self.index.block_participant)
        late = (name for name in names if name.lower() in AFTER_THE_CHOICE)
        # A person's or a block's mean may have such a name too.
        if later := [n for n in late if len(Stretches.of(self.index, [n])) > blocks]:
            raise ValueError(
                f"{listing(later)} is known only after the choice, so it cannot set that trial's "
                "parameters. Use the trial before's in a column of its own, or write it into a "
                "model's `learn`, as rp does."
            )
        conditions, owners = self.stretches.at(names), self.stretches.participant
        answered = self.stretches.totals(self.index.choice >= 0) > 0
        for name, values in conditions.items():
            if (values.isna() & ~answered).any():
                # A missed trial may lack a value. It needs none, and any of its owner's will do.
                filled = (
                    values.groupby(owners, observed=True)
                    .ffill()
                    .groupby(owners, observed=True)
                    .bfill()
                )
                conditions[name] = values = values.where(answered, filled)
            if values.isna().any():
                who = np.unique(owners[values.isna().to_numpy()])
                raise ValueError(
                    f"{name} is empty for {listing(self.index.participants[i] for i in who)}. "
                    "Fill it in. If it is unknown for a whole participant, leave them out."
                )
        return conditions

    @cached_property
    def row_columns(self) -> list[str]:
        """What tells a participant's rows apart."""
        within = [name for name, variable in self.variables.items() if variable.within]
        return list(dict.fromkeys([*self.split_columns, *within]))

    @cached_property
    def row_of_stretch(self) -> Ints:
        """A row is a participant in one combination of conditions, and has one set of values."""
        keys = self.conditions[self.row_columns].assign(participant=self.stretches.participant)
        groups = keys.groupby(["participant", *self.row_columns], observed=True)
        return groups.ngroup().to_numpy()

    def _cells(self, columns: Sequence[str]) -> list[tuple[dict[str, str], Bools]]:
        """Each combination of levels that occurs, and its stretches."""
        cells: list[tuple[dict[str, str], Bools]] = [({}, np.ones(len(self.conditions), bool))]
        for name in columns:
            if len(cells) * len(self.levels[name]) > MOST_LEVELS:
                raise ValueError(f"by={list(columns)} makes over {MOST_LEVELS} levels, the limit.")
            texts = relabel(self.conditions[name], level_text)
            masks = {level: (texts == level).to_numpy() for level in self.levels[name]}
            cells = [
                (cell | {name: level}, stretches & mask)
                for cell, stretches in cells
                for level, mask in masks.items()
                if (stretches & mask).any()
            ]
        return cells

    def _add_effects(self, parameter: Parameter, columns: list[Column]) -> None:
        name = parameter.name
        for level, stretches in self._cells(self.structure.by.get(name, [])):
            if self._join_tie(parameter, level):
                continue
            self._check_identified(name, level, stretches, columns)
            effects: dict[Any, Effect] = {}
            for column in columns:
                within = column.part(within=True)
                if within.key not in effects:
                    random = self._is_random(name, within, columns)
                    effects[within.key] = Effect([parameter], level, stretches, within, random)
                effects[within.key].coefficients.append(column)
            self.effects += effects.values()

    def _join_tie(self, parameter: Parameter, level: dict[str, str]) -> bool:
        """Add `parameter` to the effects of an earlier one that it is tied to, if there is one."""
        structure = self.structure
        for tie in structure.ties:
            where, names = tie
            if parameter.name not in names or where not in ("", ", ".join(level.values())):
                continue
            tied = [p for p in self.free if p.name in names]
            settings: list[Mapping[str, Any]] = [structure.by, structure.formula, structure.random]
            if len({repr([p.link, *(s.get(p.name) for s in settings)]) for p in tied}) > 1:
                raise ValueError(f"To be tied, {listing(names)} need one link, split and formula.")
            shared = [e for e in self.effects if e.level == level and set(e.parameters) & set(tied)]
            if len({effect.parameters[0] for effect in shared}) > 1:
                raise ValueError(f"Ties overlap at {parameter.name}. List them as one tie.")
            for effect in shared:
                effect.parameters.append(parameter)
            if shared:
                self._unused_ties = [other for other in self._unused_ties if other != tie]
                return True
        return False

    def _is_random(self, name: str, within: Column, columns: list[Column]) -> bool:
        if name not in self.structure.random:
            return True
        terms = parse(self.structure.random[name])
        if self._implied_terms:
            terms = spanned_terms(terms, self._covariates)
        chosen = {frozenset(map(column_of, term)) for term in terms}
        available = {frozenset(n for n, _ in c.part(within=True).key) for c in columns}
        if unknown := chosen - available:
            raise ValueError(
                f"random= names {listing(':'.join(sorted(term)) for term in unknown)}, which is "
                f"not a within-participant term of {name}'s formula."
            )
        return frozenset(variable for variable, _ in within.key) in chosen

    def _check_identified(
        self, name: str, level: dict[str, str], stretches: Bools, columns: list[Column]
    ) -> None:
        if len(columns) == 1:
            return
        where = f"{name} where {level}" if level else name
        matrix = np.column_stack([self.values(column)[stretches] for column in columns])
        matrix /= np.maximum(np.linalg.norm(matrix, axis=0), 1e-300)
        triangle = np.asarray(np.linalg.qr(matrix, mode="r"))
        for place, column in enumerate(columns):
            if place >= len(triangle) or abs(triangle[place, place]) < 1e-8:
                weights = np.linalg.lstsq(matrix[:, :place], matrix[:, place])[0]
                twins = [c.label for c, w in zip(columns, weights, strict=False) if abs(w) > 1e-6]
                raise ValueError(
                    f"For {where}, the design cannot identify {column.label}: "
                    + (f"it is confounded with {listing(twins)}." if twins else "it never varies.")
                )
        people = len(np.unique(self.stretches.participant[stretches]))
        between = [column.label for column in columns if not column.part(within=True).factors]
        if len(between) >= people:
            raise ValueError(
                f"For {where}, {people} participants cannot identify {listing(between)} and a "
                "spread between participants as well."
            )

    def values(self, column: Column) -> Floats:
        return column.values(self.coded, len(self.conditions))

    def unit(self, effect: Effect, column: Column) -> float:
        """The slope that moves a parameter as far as a difference of 1 between two levels."""
        weights = self.stretches.share_of_block * effect.stretches
        square = np.average(self.values(column) ** 2, weights=weights)
        return 0.5 / float(np.sqrt(square)) if column.factors else 1.0

    def loadings(self, stretches: Ints, effects: Sequence[Effect]) -> Floats:
        """[stretch, parameter, effect]"""
        loadings = np.zeros((len(stretches), len(self.parameters), len(effects)))
        for place, effect in enumerate(effects):
            values = (self.values(effect.column) * effect.stretches)[stretches]
            for parameter in effect.parameters:
                loadings[:, self.parameters.index(parameter), place] = values
        return loadings

    def free_entries(self, effects: Sequence[Effect]) -> Bools:
        """Which entries of the covariance's lower Cholesky factor are estimated."""
        correlated, owners = self.structure.correlated, self.stretches.participant
        free = np.diag(np.array([effect.random for effect in effects], dtype=bool))
        people = [
            set(np.unique(owners[effect.stretches]).tolist()) for effect in effects if correlated
        ]
        for j, i in itertools.combinations(range(len(people)), 2):
            related = self._are_correlated(effects[i], effects[j])
            free[i, j] = related and free[i, i] and free[j, j] and len(people[i] & people[j]) > 2
        return free

    def _are_correlated(self, first: Effect, second: Effect) -> bool:
        if self.structure.joins_levels:
            return self.structure.correlated == "all" or first.parameters == second.parameters
        part = self.parts[first]
        levels = {tuple(e.level.items()) for e in self.effects if self.parts[e] == part and e.level}
        meet = all(second.level.get(column, at) == at for column, at in first.level.items())
        together = part == self.parts[second] and (meet or len(levels) <= MOST_CORRELATED_LEVELS)
        return together and first.column.key == second.column.key

    @cached_property
    def parts(self) -> dict[Effect, int]:
        """Which effects are fitted together. Levels that share nothing are easier to fit apart.

        Levels that meet in one run of learning share what is learned. A person's two levels may
        be joined too, so that they can correlate. Others are paired afterwards.
        """
        if len({tuple(effect.level) for effect in self.effects}) != 1:
            return dict.fromkeys(self.effects, 0)

        def reached(owners: Ints) -> Bools:
            return np.array([np.bincount(owners, effect.stretches) > 0 for effect in self.effects])

        people, levels = reached(self.stretches.participant), [e.level for e in self.effects]
        each_level = [place for place, level in enumerate(levels) if levels.index(level) == place]
        paired = self.structure.joins_pairs and people[each_level].sum(axis=0).max() <= 2
        shared = people if paired or self.structure.joins_levels else reached(self.stretches.run)
        return dict(zip(self.effects, connected_components(shared @ shared.T)[1], strict=True))

    def weights_at(self, name: str, conditions: Mapping[str, Any]) -> tuple[Floats, Floats]:
        """The weights of effects, and of coefficients, that give a parameter in `conditions`.

        Factors that are not named are averaged over, and covariates are held at their mean.
        """
        known = [*self.split_columns, *self.variables]
        spelled = {column.lower(): column for column in known}
        conditions = {spelled.get(column.lower(), column): at for column, at in conditions.items()}
        if unknown := [column for column in conditions if column not in known]:
            raise ValueError(
                f"The fit does not vary by {listing(unknown)}. It varies by "
                f"{listing(known) or 'nothing'}."
            )
        for column, levels in self.levels.items():
            if column in conditions and level_text(conditions[column]) not in levels:
                raise ValueError(
                    f"{column} has no level {conditions[column]!r}: {listing(levels)}."
                )
        coded = {
            n: v.code([conditions[n]]) if n in conditions else np.zeros((1, len(v.labels)))
            for n, v in self.variables.items()
        }
        matching = [
            effect
            for effect in self.effects
            if name in (parameter.name for parameter in effect.parameters)
            and all(level_text(conditions.get(c, at)) == at for c, at in effect.level.items())
        ]
        if not matching:
            raise ValueError(f"No trial has the conditions {dict(conditions)}.")
        share = 1 / len({tuple(effect.level.values()) for effect in matching})

        def weights(pairs: Sequence[tuple[Effect, Column]]) -> Floats:
            return np.array([share * (e in matching) * c.values(coded, 1)[0] for e, c in pairs])

        return weights([(e, e.column) for e in self.effects]), weights(self.coefficients)
