"""Figures straight from fits. Each returns a matplotlib `Figure`."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from choicegym.analysis import plots
from choicegym.analysis.grouping import By
from choicegym.analysis.plots.tables import row_labels
from choicegym.fitting.design.effects import ALL_LEVELS, Design
from choicegym.fitting.design.formula import column_of, level_text, parse
from choicegym.fitting.hyperparameters import INTERVAL, named_draws
from choicegym.fitting.results.comparison import CRITERIA, compare
from choicegym.fitting.results.contrasts import Rope, contrast, difference_draws
from choicegym.fitting.results.result import Fit
from choicegym.studies.reports.fit_contrasts import formula_effects
from choicegym.studies.reports.fit_ranking import briefly_named
from choicegym.studies.simulation.predictive import PredictiveCheck, predictive_check
from choicegym.support.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_TRACES = 12
NOT_CONVERGED = "not converged"


def plot_posteriors(fit: Fit | Mapping[str, Fit]) -> "Figure":
    """Each parameter's population median, in each condition or group that it varies by.

    A mapping of fits, such as one for each group, puts them side by side.
    """
    parts = []
    for name, one in (fit if isinstance(fit, Mapping) else {"": fit}).items():
        _require_free(one)
        if one.population["sigma"].isna().any():
            raise ValueError(f"{one.name} has a population of one participant.")
        found: dict[str, pd.DataFrame] = {}
        for parameter in (parameter.name for parameter in one.design.free):
            cells = conditions_of(one, parameter)
            for label, cell in zip(row_labels(pd.DataFrame(cells)), cells, strict=True):
                if repr(cell) not in found:
                    found[repr(cell)] = one.draws(**cell)
                level = ", ".join(filter(None, (str(name), label)))
                draws = found[repr(cell)][parameter]
                parts.append(pd.DataFrame({"parameter": parameter, "level": level, "value": draws}))
    return plots.posteriors(pd.concat(parts, ignore_index=True), INTERVAL)


def conditions_of(fit: Fit, parameter: str) -> list[dict[str, Any]]:
    """The combinations of factors, in `by` or the formula, that a parameter varies by."""
    design = fit.design
    formula = design.structure.formula.get(parameter)
    terms = parse(formula) if formula else []
    variables = dict.fromkeys(column_of(variable) for term in terms for variable in term)
    levels = {name: design.levels[name] for name in design.structure.by.get(parameter, [])}
    levels |= {name: design.variables[name].levels for name in variables}
    columns = [name for name in levels if levels[name]]
    if not columns:
        return [{}]
    cells = design.conditions[columns].map(level_text).drop_duplicates()
    cells = cells.sort_values(columns, key=lambda at: at.map(list(levels[str(at.name)]).index))
    return [dict(zip(columns, row, strict=True)) for row in cells.itertuples(index=False)]


def plot_individuals(fit: Fit) -> "Figure":
    """Each participant's estimates, with their mean and its standard error."""
    _require_free(fit)
    table = fit.individuals[[parameter.name for parameter in fit.design.free]]
    # A panel has only the factors that its parameter varies by, and no covariate's values.
    own = {name: conditions_of(fit, str(name))[0] for name in table}
    return plots.conditions(
        table, x={str(name): [c for c in own[name] if c in table.index.names] for name in own}
    )


def plot_effects(fit: Fit) -> "Figure":
    """The terms of a fit's formula with their 89% intervals, filled where those exclude 0.

    A covariate's effect is for one SD of it, so that it can be seen beside a factor's.
    """
    effects = formula_effects(fit)
    if effects.empty:
        raise ValueError(f"{fit.name} has no effects to plot. Fit it with formula=.")
    levels = row_labels(effects[fit.design.split_columns])
    steps = _covariate_steps(fit.design)
    terms, scales = [], []
    for term, level in zip(effects["term"], levels, strict=True):
        notes = [level] * bool(set(level.split(", ")) - {"", ALL_LEVELS}) + ["per SD"] * (
            term in steps
        )
        terms.append(f"{term} ({', '.join(notes)})" if notes else term)
        scales.append(steps.get(term, 1.0))
    scaled = effects[["estimate", "low", "high"]].mul(scales, axis="index")
    shown = scaled.assign(parameter=effects["parameter"], term=terms)
    return plots.intervals(shown, "Effect on the link scale")


def _covariate_steps(design: Design) -> dict[str, float]:
    """For each term with covariates, the product of their SDs. A trait's is over participants."""
    index, spreads = design.index, {}
    for name, variable in design.variables.items():
        if not variable.levels:
            where = np.arange(len(index.rows)) if variable.within else index.participant_starts[:-1]
            spreads[name] = float(index.at([name], where)[name].astype(float).std())
    return {
        column.label: math.prod(own)
        for _, column in design.coefficients
        if (own := [spreads[v.name] for v, _ in column.factors if v.name in spreads])
    }


def plot_contrast(
    first: Fit | pd.DataFrame,
    second: Fit | pd.DataFrame | None = None,
    *,
    rope: Rope = None,
    label: str = "Difference",
) -> "Figure":
    """`contrast(first, second)` for each parameter that differs: its density, HDI, any ROPE."""
    draws, table = difference_draws(first, second), contrast(first, second, rope=rope)
    table = table[(draws != 0).any()]
    if table.empty:
        raise ValueError("No parameter differs between the two sides of the contrast.")
    ropes = table[["rope_low", "rope_high"]].to_numpy() if "rope_low" in table else None
    samples = {str(name): draws[name].to_numpy() for name in table.index}
    return plots.contrast(samples, table["low"], table["high"], ropes, label)


def plot_traces(fit: Fit, names: Sequence[str] | None = None) -> "Figure":
    """The chains of some rows of `fit.diagnostics`: by default all, or the 12 of highest R-hat."""
    if fit.diagnostics.empty:
        raise ValueError(f"{fit.name} has no chains to plot. They come from method='mcmc'.")
    draws: dict[str, Floats] = {}
    for part in fit.parts:
        effects = [fit.design.effects[number] for number in part.effect_numbers]
        assert part.estimate.population_draws
        entries = fit.design.free_entries(effects)
        draws |= named_draws(effects, entries, part.estimate.population_draws)
    if names is None:
        worst = fit.diagnostics["r_hat"].fillna(np.inf).nlargest(MOST_TRACES).index
        names = [name for name in draws if name in worst]
    names = [names] if isinstance(names, str) else list(names)
    if unknown := [name for name in names if name not in draws]:
        raise ValueError(f"There is no trace of {unknown[0]!r}. See fit.diagnostics for the names.")
    return plots.traces(np.stack([draws[name] for name in names], axis=-1), names)


def plot_comparison(fits: Iterable[Fit] | Mapping[str, Fit] | pd.DataFrame) -> "Figure":
    """Fits, or their `compare` table: how far each is behind the best."""
    table = fits if isinstance(fits, pd.DataFrame) else compare(fits)
    table = briefly_named(table)
    criterion = next((name for name in CRITERIA.values() if name in table), "criterion")
    if "converged" in table:
        failed = table.index[~table["converged"]]
        table = table.rename(index={name: f"{name} ({NOT_CONVERGED})" for name in failed})
    return plots.comparison(table, criterion)


def plot_checks(check: PredictiveCheck | Fit, by: By = None, **options: Any) -> "Figure":
    """A predictive check. Given a fit, it first runs `predictive_check(fit, by, **options)`."""
    if isinstance(check, Fit):
        check = predictive_check(check, by, **options)
    elif by is not None or options:
        raise ValueError("This check has been run already. Give its options to predictive_check.")
    table = with_participants(check)
    some = table["participants"] < len(check.fit.participants)
    return plots.predictive_checks(table.assign(participants=table["participants"].where(some)))


def with_participants(check: PredictiveCheck) -> pd.DataFrame:
    """The check's table, with the number of participants that each mean is over."""
    keys = ["measure", "level", "kind"]
    return check.table.join(
        check.individuals.groupby(keys, observed=True).size().rename("participants"), on=keys
    )


def _require_free(fit: Fit) -> None:
    if not fit.design.free:
        raise ValueError(f"{fit.name} has no free parameters to plot.")
