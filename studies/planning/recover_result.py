"""What a recovery found."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from choicegym.analysis.labels import readable
from choicegym.fitting.design.effects import ALL_LEVELS
from choicegym.studies.planning.recover_job import VALUES
from choicegym.studies.reports.tables import as_part
from choicegym.studies.sweeps.sweep import OK, Sweep, tally
from choicegym.support.display import Displayed, Part, Table, caution_if

if TYPE_CHECKING:
    from matplotlib.figure import Figure

UNDECIDED = "undecided"
_SUMMARY = ["r", "r_se", "rank_r", "bias", "rmse", "coverage", "true_sd", "cohorts"]


@dataclass(frozen=True, eq=False, repr=False)
class RecoveryTables(Displayed):
    """What `cg.recover` returns. All of it is simulated; docs/planning.md describes each table.

    Attributes:
        fits: A row for each fit: its `replicate`, the `generating` and `fitted` models, its
            `status` and `problem`, and its criterion.
        estimates: Each participant's `true` value, and its `estimate` from `low` to `high`.
        criterion: "ibic", "bic" or "looic".
        description: What was simulated and how it was fitted, in words.
    """

    fits: pd.DataFrame
    estimates: pd.DataFrame
    criterion: str
    description: str
    seed: int

    @property
    def problems(self) -> pd.DataFrame:
        """The fits that failed or did not converge."""
        return self.fits[self.fits["status"] != OK]

    @property
    def conditions(self) -> list[str]:
        """The columns that parameters are split by."""
        return list(self.estimates.columns[4 : -len(VALUES)])

    @cached_property
    def parameters(self) -> pd.DataFrame:
        """By model, parameter and condition: how well the estimates match, on the natural scale."""
        keys = ["model", "parameter", *self.conditions]
        cells = self.estimates.groupby(keys, sort=False, observed=True)
        rows = [[*key, *_summarise(cell)] for key, cell in cells]
        table = pd.DataFrame(rows, columns=[*keys, *_SUMMARY])
        own = self.fits[self.fits["generating"] == self.fits["fitted"]]
        troubled = (own["status"] != OK).groupby(own["fitted"], observed=True).sum()
        return table.assign(problems=table["model"].map(troubled)).set_index(keys)

    @cached_property
    def tradeoffs(self) -> pd.DataFrame:
        """For two parameters in one condition: how their true values, estimates and errors go
        together within a cohort."""
        rows, cell = [], ["parameter", *self.conditions]
        table = self.estimates.assign(error=self.estimates["estimate"] - self.estimates["true"])
        for model, own in table.groupby("model", sort=False, observed=True):
            parts = {
                key: part.set_index(["replicate", "participant"])[["true", "estimate", "error"]]
                for key, part in own.groupby(cell, sort=False, observed=True)
            }
            for (first, *here), (second, *there) in combinations(parts, 2):
                pairs = list(zip(here, there, strict=True))
                if first == second or any(a != b and ALL_LEVELS not in (a, b) for a, b in pairs):
                    continue
                one, two = parts[first, *here].align(parts[second, *there], join="inner")
                level = [b if a == ALL_LEVELS else a for a, b in pairs]
                found = [_correlations(one[name], two[name]).mean() for name in one.columns]
                rows.append([model, *level, first, second, *found])
        columns = ["first", "second", "true_r", "estimates_r", "errors_r"]
        return pd.DataFrame(rows, columns=["model", *self.conditions, *columns])

    @cached_property
    def _scores(self) -> pd.DataFrame:
        table = self.fits.set_index(["generating", "replicate", "fitted"])[self.criterion].unstack()
        fitted, generating = (list(self.fits[name].unique()) for name in ("fitted", "generating"))
        return pd.DataFrame(table).loc[generating, fitted]

    @cached_property
    def _wins(self) -> pd.DataFrame:
        scores = self._scores
        best = scores.fillna(np.inf).idxmin(axis=1).where(scores.notna().all(axis=1), UNDECIDED)
        wins = pd.crosstab(scores.index.get_level_values("generating"), best.to_numpy())
        columns = [*scores.columns, *{UNDECIDED} & set(wins.columns)]
        wins = wins.reindex(index=scores.index.unique("generating"), columns=columns, fill_value=0)
        return wins.rename_axis(columns="best")

    @property
    def compares_models(self) -> bool:
        return self.fits["fitted"].nunique() > 1

    @property
    def confusion(self) -> pd.DataFrame | None:
        """The share of each generating model's cohorts that each model fitted best.

        A cohort in which any fit failed is "undecided". None if there is one model.
        """
        return self._wins.div(self._wins.sum(axis=1), axis=0) if self.compares_models else None

    @property
    def inversion(self) -> pd.DataFrame | None:
        """Of the cohorts that each model fitted best, the share that each model generated."""
        return (self._wins / self._wins.sum()).T if self.compares_models else None

    @property
    def differences(self) -> pd.DataFrame | None:
        """Each fit's criterion less the generating model's, averaged. Above 0 favours the truth."""
        if not self.compares_models:
            return None
        scores = self._scores
        places = scores.columns.get_indexer(scores.index.get_level_values("generating"))
        own = scores.to_numpy()[np.arange(len(scores)), places]
        return scores.sub(own, axis=0).groupby("generating", sort=False, observed=True).mean()

    def plot(self, model: str | None = None) -> "Figure":
        """Estimates against true values, for `model` or else the last one."""
        from choicegym.analysis.plots.planning import recovery

        known = list(self.estimates["model"].unique())
        if (name := model or next(reversed(known), None)) not in known:
            raise ValueError(f"There are no estimates of {name}. Models that have some: {known}.")
        own = self.estimates[self.estimates["model"] == name]
        return recovery(own, self.parameters.xs(name)["r"], self.conditions)

    def plot_models(self) -> "Figure":
        """The confusion and inversion matrices."""
        from choicegym.analysis.plots.planning import model_recovery

        if self.confusion is None or self.inversion is None:
            raise ValueError("Model recovery needs two or more models.")
        return model_recovery(self.confusion, self.inversion)

    def _display_parts(self) -> list[Part]:
        lines: list[Part] = [self.description, caution_if(len(self.problems) > 0, tally(self.fits))]
        if len(self.parameters):
            lines += ["", "Parameter recovery", as_part(self.parameters, 200)]
        if self.confusion is not None:
            title = f"Model recovery: the share of cohorts won on {readable(self.criterion)}"
            lines += ["", title, Table(self.confusion, 2)]
        return lines


def estimates_table(sweep: Sweep) -> pd.DataFrame:
    cells = [
        cell | {"model": model, "replicate": replicate}
        for model, replicate, result in zip(
            sweep.table["generating"], sweep.table["replicate"], sweep.results, strict=True
        )
        for cell in result.get("cells", ())
    ]
    sizes = [len(cell["true"]) for cell in cells]

    def repeated(values: list[Any]) -> Any:
        return pd.Series(values).repeat(sizes).array

    def joined(name: str, dtype: type) -> Any:
        return np.array([value for cell in cells for value in cell[name]], dtype=dtype)

    columns = {name: repeated([cell[name] for cell in cells]) for name in ("model", "replicate")}
    columns["participant"] = joined("participant", int)
    columns["parameter"] = repeated([cell["parameter"] for cell in cells])
    for name in dict.fromkeys(name for cell in cells for name in cell["level"]):
        columns[name] = repeated([cell["level"].get(name, ALL_LEVELS) for cell in cells])
    table = pd.DataFrame(columns | {name: joined(name, float) for name in VALUES})
    # One who made no choice has no estimate of their own, which is no miss of the estimator's.
    return table.dropna(subset="estimate", ignore_index=True)


def _correlations(first: pd.Series, second: pd.Series) -> pd.Series:
    """Pearson's r in each replicate: 0 if `second` is constant, and empty if `first` is."""
    pair = pd.DataFrame({"x": first, "y": second})
    groups = pair.groupby(level="replicate", observed=True)
    varies = groups.max() - groups.min() > 1e-9 * (1 + groups.max().abs())
    spread = groups.transform("std", ddof=0)
    scores = (pair - groups.transform("mean")) / spread.where(spread > 0)
    r = (scores["x"] * scores["y"]).groupby(level="replicate", observed=True).mean()
    return r.where(varies["y"], 0.0).where(varies["x"])


def _summarise(cell: pd.DataFrame) -> list[float]:
    cell = cell.set_index("replicate")
    true, estimate = cell["true"], cell["estimate"]
    each = _correlations(true, estimate)
    ranks = cell[["true", "estimate"]].groupby(level="replicate", observed=True).rank()
    # One cohort has no spread to measure, so it gets the usual large-sample error.
    lone = (1 - each.mean() ** 2) / np.sqrt(max(len(cell) - 3, 1))
    return [
        each.mean(),
        each.std() / np.sqrt(len(each)) if len(each) > 1 else lone,
        _correlations(ranks["true"], ranks["estimate"]).mean(),
        (estimate - true).mean(),
        np.sqrt(((estimate - true) ** 2).mean()),
        ((cell["low"] <= true) & (true <= cell["high"])).mean(),
        round(true.std(), 12),
        len(each),
    ]
