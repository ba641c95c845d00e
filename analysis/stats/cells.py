"""A repeated-measures design as a participants × cells matrix."""

from dataclasses import dataclass
from itertools import product
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
import pandas as pd

from choicegym.analysis.stats import columns
from choicegym.analysis.stats.columns import Names
from choicegym.support.arrays import Floats, Ints
from choicegym.support.lists import as_list, listing
from choicegym.trials.factors import ordered_levels
from choicegym.trials.terms import Term, subsets

Incomplete: TypeAlias = Literal["raise", "drop"]

MAX_CELLS = 500


@dataclass(frozen=True)
class Cells:
    """Complete participants only. Cells and groups are numbered with the last factor fastest."""

    scores: Floats
    within: dict[str, list[Any]]
    between: dict[str, list[Any]]
    group: Ints
    covariates: dict[str, Floats]
    left_out: dict[Any, str]

    @property
    def factors(self) -> dict[str, list[Any]]:
        return self.within | self.between

    def terms(self) -> list[Term]:
        """The factorial terms, and each covariate crossed with the within factors."""
        across = [*subsets(list(self.between)), *((name,) for name in self.covariates)]
        terms = [inner + outer for outer in across for inner in subsets(list(self.within))]
        return sorted(terms[1:], key=len)

    def annotate(self, table: pd.DataFrame) -> pd.DataFrame:
        """Say in a result how many participants it rests on, and who was left out."""
        counts = {"n": len(self.scores), "n_left_out": len(self.left_out)}
        columns.labelled(dict.fromkeys(table.columns), counts)
        table = table.assign(**counts)
        table.attrs["left_out"] = dict(self.left_out)
        return table


def _cell_numbers(frame: pd.DataFrame, factors: dict[str, list[Any]]) -> Ints:
    number = np.zeros(len(frame), dtype=np.int64)
    for name, levels in factors.items():
        number = number * len(levels) + columns.codes(frame[name], levels)
    return number


def _cell_names(factors: dict[str, list[Any]]) -> list[str]:
    labels = ([f"{name}={level}" for level in levels] for name, levels in factors.items())
    return [", ".join(cell) for cell in product(*labels)]


def _factors(frame: pd.DataFrame, names: list[str]) -> dict[str, list[Any]]:
    factors = {name: columns.factor_levels(frame[name]) for name in names}
    if (count := np.prod([float(len(levels)) for levels in factors.values()])) > MAX_CELLS:
        raise ValueError(
            f"{listing(names)} make {count:.0f} cells, over the limit of {MAX_CELLS}. "
            "Is one of them a continuous measure?"
        )
    return factors


def _widen(
    data: pd.DataFrame, measure: str, within: list[str], traits: list[str], participant: str
) -> tuple[Floats, dict[str, list[Any]], pd.DataFrame, dict[Any, str]]:
    """Everyone's scores, the within factors, everyone's traits, and what each one lacks."""
    frame = columns.select(data, [participant, measure, *within, *traits])
    columns.require_filled(frame, [participant, *within])
    repeated = frame[participant][frame.duplicated([participant, *within])].unique()
    if len(repeated):
        raise ValueError(
            f"Each participant needs one row for each cell of {listing(within) or 'the design'}, "
            f"but {listing(repeated)} have several. Average them first, with "
            f"data.groupby({[participant, *within, *traits]}, dropna=False)[[{measure!r}]].mean()."
        )
    factors = _factors(frame, within)
    people = ordered_levels(frame[participant])
    cell_names = _cell_names(factors)
    scores = np.full((len(people), len(cell_names)), np.nan)
    rows = columns.codes(frame[participant], people)
    scores[rows, _cell_numbers(frame, factors)] = columns.numbers(frame[measure])
    described = pd.DataFrame(
        {name: columns.one_per_participant(frame, participant, name) for name in traits},
        index=pd.Index(people),
    )
    lacks = np.column_stack([np.isnan(scores), described.isna().to_numpy(dtype=bool)])
    gaps = np.array([f"{measure} for {cell}" if cell else measure for cell in cell_names] + traits)
    reasons = {
        people[row]: "no " + "; no ".join(gaps[lacks[row]])
        for row in np.flatnonzero(lacks.any(axis=1))
    }
    return scores, factors, described, reasons


def incomplete_participants(
    data: pd.DataFrame,
    measure: str,
    within: Names,
    *,
    between: Names = None,
    covariate: Names = None,
    participant: str = "participant",
) -> pd.DataFrame:
    """Who cannot enter a repeated-measures analysis: columns `participant` and `reason`."""
    traits = as_list(between) + as_list(covariate)
    reasons = _widen(data, measure, as_list(within), traits, participant)[3]
    return pd.DataFrame(list(reasons.items()), columns=["participant", "reason"])


def read_cells(
    data: pd.DataFrame,
    measure: str,
    within: Names,
    between: Names,
    covariate: Names,
    participant: str,
    incomplete: Incomplete,
    must_vary: bool = True,
) -> Cells:
    columns.check_option("incomplete", incomplete, get_args(Incomplete))
    between, covariate = as_list(between), as_list(covariate)
    if not as_list(within):
        raise ValueError("Name at least one within-participant factor.")
    scores, factors, described, reasons = _widen(
        data, measure, as_list(within), between + covariate, participant
    )
    keep = ~described.index.isin(list(reasons))
    named = listing((f"{who} ({why})" for who, why in reasons.items()), 5)
    if reasons and incomplete == "raise":
        raise ValueError(
            f'Incomplete participants: {named}. incomplete="drop" leaves them out, and '
            "incomplete_participants lists them all."
        )
    if keep.sum() < 2:
        raise ValueError(
            "Fewer than two participants have complete data" + (f": {named}." if reasons else ".")
        )
    scores, described = scores[keep], described[keep]
    if must_vary and columns.is_constant(scores):
        raise ValueError(f"Column {measure!r} does not vary.")
    groups = _factors(described, between)
    group = _cell_numbers(described, groups)
    if empty := [name for number, name in enumerate(_cell_names(groups)) if number not in group]:
        raise ValueError(f"No complete participant has {' or '.join(empty)}.")
    covariates = {name: columns.numbers(described[name]) for name in covariate}
    for name, values in covariates.items():
        if columns.is_constant(values):
            raise ValueError(f"Covariate {name!r} does not vary.")
        # No test depends on a covariate's scale, and a unit scale keeps the algebra stable.
        covariates[name] = (values - values.mean()) / values.std()
    cells = Cells(scores, factors, groups, group, covariates, reasons)
    design = between_design(cells)
    if len(design) <= design.shape[1]:
        raise ValueError(
            f"This design needs over {design.shape[1]} complete participants, not {len(design)}."
        )
    if np.linalg.matrix_rank(design) < design.shape[1]:
        raise ValueError(f"The effects of {listing(between + covariate)} cannot be told apart.")
    return cells


def between_design(cells: Cells) -> Floats:
    """A column for each group's mean, then one for each centred covariate."""
    return np.column_stack([np.eye(cells.group.max() + 1)[cells.group], *cells.covariates.values()])
