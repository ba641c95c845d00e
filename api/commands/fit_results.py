"""What `choicegym fit` prints, and its tables."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import pandas as pd
import typer

from choicegym.analysis.scoring import Scorer
from choicegym.commands.fit_plan import BETWEEN_FITS, Plan, check_contrast, spelled_out
from choicegym.commands.messages import NOT_CONVERGED, say
from choicegym.commands.options import echo_table
from choicegym.envs.arguments import whole_number
from choicegym.fitting.results.contrasts import Rope
from choicegym.fitting.results.result import ConvergenceWarning, Fit
from choicegym.studies.reports import fit_contrasts
from choicegym.studies.reports.fit_contrasts import Contrasts, Terms
from choicegym.studies.reports.fit_parameters import GUESSING, guessers_in_words
from choicegym.studies.reports.fit_ranking import briefly_named, ranking, verdict
from choicegym.studies.reports.parts import SIMULATED, is_simulated, short_name
from choicegym.support.threads import limited_threads
from choicegym.trials.replay import replay

TABLES = (
    *("comparison", "population", "individuals", "individual_intervals", "participant_fits"),
    *("effects", "correlations", "reliability", "contrasts", "loo", "diagnostics", "regressors"),
)
_COMPARISON_SHOWN = ["difference", "difference_se", "protected_exceedance", "high_pareto_k"]


def convergence_said_later() -> AbstractContextManager[Any]:
    return warnings.catch_warnings(action="ignore", category=ConvergenceWarning)


def check_requests(
    plans: Sequence[Plan], contrasts: Sequence[Terms], checks: Mapping[str, Any]
) -> None:
    """Refuse, before fitting, what was asked for and could not be done afterwards."""
    for terms in contrasts:
        check_contrast(plans, terms)
    index = plans[0].design.index
    if checks["replicates"] is not None:
        whole_number("--replicates", checks["replicates"], low=2)
    if checks["by"] or checks["roles"]:
        Scorer(index, checks["by"], roles=checks["roles"])
    if checks["payoffs"]:
        replay(index, payoffs=checks["payoffs"], by=checks.get("payoffs_by"))


def echo_comparison(table: pd.DataFrame, title: str = "Comparison") -> None:
    shown = [table.columns[0], *(name for name in _COMPARISON_SHOWN if name in table), "converged"]
    if len(table) > 1:
        echo_table(briefly_named(table[shown]), title)
    typer.echo(("  " if len(table) > 1 else "\n") + verdict(table))


def echo_failures(fits: Iterable[Fit]) -> None:
    """A command's last words. If a fit did not converge, they end it with a status that says so."""
    converged = True
    for fit in fits:
        for note in fit.notes:
            say(f"Note on {fit.name}: {note}")
        if not fit.converged:
            converged = False
            say(f"Warning: {fit.name} DID NOT CONVERGE. {' '.join(fit.problems)}")
    if not converged:
        raise typer.Exit(NOT_CONVERGED)


class Results:
    """Fits, best first, with their comparison and contrasts."""

    def __init__(
        self, fits: Sequence[Fit], loo: str, terms: Sequence[Terms], rope: Rope, workers: int | None
    ) -> None:
        self.loo, self.rope, self.workers = loo, rope, workers
        with limited_threads(workers):
            self.comparison = ranking(fits, loo)
        named = {fit.name: fit for fit in fits}
        self.fits = {str(name): named[name] for name in self.comparison.index}
        self.best = next(iter(self.fits.values()))
        self.contrasts = {name: self._contrasts(fit, terms) for name, fit in self.fits.items()}

    def _contrasts(self, fit: Fit, asked: Sequence[Terms]) -> Contrasts:
        if not asked:
            return fit_contrasts.default_contrasts(fit)
        named = {other.record.model: other for other in self.fits.values()} | self.fits

        def draws(**conditions: Any) -> pd.DataFrame:
            return named[conditions.pop(BETWEEN_FITS, fit.name)].draws(**conditions)

        found = {
            fit_contrasts.label_of(terms): fit_contrasts.differences(draws, terms)
            for typed in asked
            # A contrast between two fits is listed under the first.
            if fit.design.free and named[typed.get(BETWEEN_FITS, [fit.name])[0]] is fit
            for terms in spelled_out(fit.design, typed)
        }
        return {label: draws for label, draws in found.items() if not draws.empty}

    def tables(self, *, regressors: bool) -> dict[str, pd.DataFrame]:
        """Each file's table, with a `model` column. Optional ones that are empty are left out."""
        each = {name: self._tables_of(fit, regressors) for name, fit in self.fits.items()}
        tables = {"comparison": self.comparison.reset_index()}
        for kind in TABLES[1:]:
            parts = {name: own[kind] for name, own in each.items() if len(own.get(kind, ()))}
            if parts or kind in ("population", "individuals"):
                tables[kind] = self._stacked(parts or {self.best.name: each[self.best.name][kind]})
        label = {SIMULATED: True} if is_simulated(self.best.trials) else {}
        return {kind: table.assign(**label) for kind, table in tables.items()}

    def _tables_of(self, fit: Fit, regressors: bool) -> dict[str, pd.DataFrame]:
        tables = {
            "population": fit.population,
            "individuals": fit.individuals,
            "individual_intervals": fit.individual_intervals,
            "participant_fits": fit.participants,
            "correlations": fit.correlations,
            "reliability": fit_contrasts.reliability_table(fit),
            "diagnostics": fit.diagnostics,
        }
        if fit.design.structure.formula:
            tables["effects"] = fit.effects
        if contrasts := self.contrasts[fit.name]:
            tables["contrasts"] = fit_contrasts.contrast_table(contrasts, self.rope)
        if fit.method == "mcmc":
            tables["loo"] = fit.loo(self.loo)
        if regressors:
            tables["regressors"] = fit.regressors().reset_index(drop=True)
        return tables

    def _stacked(self, parts: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
        keys = list(
            dict.fromkeys(key for part in parts.values() for key in part.index.names if key)
        )
        frames = [
            part.reset_index(drop=part.index.names == [None]).assign(
                model=name, converged=self.fits[name].converged
            )
            for name, part in parts.items()
        ]
        table = pd.concat(frames, ignore_index=True)
        values = [name for name in table.columns if name not in ("model", *keys, "converged")]
        return table[["model", *keys, *values, "converged"]]

    def echo(self) -> None:
        best = self.best
        if is_simulated(best.trials):
            typer.echo("\nThese are simulated data.")
        echo_comparison(self.comparison)
        if len(best.population):
            shown = best.population[["median", "median_low", "median_high", "mu", "sigma"]]
            echo_table(shown, f"Population of {short_name(best)} (89% intervals)")
        if len(effects := fit_contrasts.formula_effects(best)):
            echo_table(effects.drop(columns=["se", "sigma"]), "Effects on the link scale")
        if contrasts := self.contrasts[best.name]:
            table = fit_contrasts.contrast_table(contrasts, self.rope)
            table["contrast"] = table["contrast"].str.replace("×", "x")
            table = table.drop(columns=["rope_low", "rope_high"], errors="ignore")
            echo_table(table, "Contrasts (89% HDI)")
        if GUESSING in best.participants:
            typer.echo(f"\n{guessers_in_words(best)}")
        if len(best.flags):
            typer.echo(
                f"\nFlagged under {short_name(best)}: {len(best.flags):,} of "
                f"{len(best.participants):,} participants. See participant_fits.csv."
            )
