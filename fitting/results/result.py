"""A finished fit."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from choicegym.fitting.likelihood.at_values import trial_by_trial
from choicegym.fitting.prediction.held_out import HeldOut
from choicegym.fitting.prediction.new_trials import new_trials
from choicegym.fitting.results import contrasts
from choicegym.fitting.results.fit_data import FitData
from choicegym.support.arrays import Bools, Floats
from choicegym.support.display import Caution, Displayed, Part, Table
from choicegym.support.files import PathLike

if TYPE_CHECKING:
    from xarray import DataTree


class ConvergenceWarning(UserWarning):
    """A fit's numbers should not be trusted as they stand."""


class Fit(FitData, Displayed):
    """What `cg.fit` returns. docs/fitting.md describes each table."""

    @property
    def looic(self) -> float | None:
        """For `mcmc`; see `loo`."""
        return float(-2 * self.loo()["elpd"].sum()) if self.method == "mcmc" else None

    def loo(self, form: str = "integrated") -> pd.DataFrame:
        """For `mcmc`: each participant's `elpd`, its `pareto_k` and Monte Carlo `error`.

        The "integrated" form integrates their parameters out. "hbayesdm" conditions on them.
        """
        from choicegym.fitting.results.loo import leave_one_out

        if form not in self.loo_tables:
            self.loo_tables[form] = leave_one_out(self, form)
        return self.loo_tables[form].copy()

    def regressors(self) -> pd.DataFrame:
        """`cg.regressors` at `individuals`: one row for each row of the trials, in their order."""
        return trial_by_trial(self.choices, self.rows.by_stretch(self.individuals))

    def predict(
        self,
        trials: pd.DataFrame,
        *,
        participants: Any = None,
        known: bool = True,
        times: bool = True,
    ) -> pd.Series:
        """Each participant's log-likelihood of `trials`, integrated over the fitted population.

        Someone who was fitted is scored on their new trials alone, given the fitted ones.

        participants: a table (or file) of the new people's groups and traits.
        known: False takes everyone for a new person, whatever their ID.
        times: False has a model of response times score the choices alone.
        """
        return self._held_out(trials, participants, known, times).log_likelihood()

    def predict_choices(
        self, trials: pd.DataFrame, *, participants: Any = None, known: bool = True
    ) -> pd.DataFrame:
        """`predict` choice by choice: one row for each row of `trials`, in its order."""
        return self._held_out(trials, participants, known, times=False).by_choice()

    def _held_out(
        self, trials: pd.DataFrame, participants: Any, known: bool, times: bool
    ) -> HeldOut:
        new = new_trials(trials, self.design.index, participants, known=known)
        return HeldOut(new, self, times=times)

    def draws(self, **conditions: Any) -> pd.DataFrame:
        """Draws of each parameter's population median in `conditions`, on the natural scale.

        Factors that are not named are averaged over, and covariates are held at their mean.
        """
        return contrasts.median_draws(self, conditions)

    def contrast(
        self,
        column: str,
        level: Any,
        reference: Any,
        rope: contrasts.Rope = None,
        **conditions: Any,
    ) -> pd.DataFrame:
        """`cg.contrast` of `level` minus `reference`, two values of `column`."""
        first, second = (self.draws(**conditions, **{column: at}) for at in (level, reference))
        return contrasts.contrast(first, second, rope=rope)

    def reliability(self, column: str, **conditions: Any) -> pd.DataFrame:
        """The correlation over participants of each parameter between `column`'s two levels."""
        return contrasts.reliability(self, column, conditions)

    def stretch_draws(self, count: int, rng: np.random.Generator) -> Floats:
        """[draw, stretch, parameter]: natural-scale draws from participants' own posteriors."""
        return self.rows.draws(self.parts, count, rng)[:, self.rows.of_stretch]

    def stretch_guessing(self, count: int, rng: np.random.Generator) -> Bools:
        """[draw, stretch]: whether the participant guesses there, by their own probability."""
        guessing = np.zeros((count, len(self.rows.first_stretches)), bool)
        for part in self.parts:
            if (chances := part.estimate.guessing) is not None:
                places, units, _ = self.rows.within(part)
                guessing[:, places] = (rng.random((count, len(chances))) < chances)[:, units]
        return guessing[:, self.rows.of_stretch]

    def to_datatree(self) -> "DataTree":
        """For `mcmc`: the draws in the layout that ArviZ reads."""
        from choicegym.fitting.results.datatree import to_datatree

        return to_datatree(self)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write one file that `cg.load_fit` reads, trials included."""
        from choicegym.fitting.results.saving import save_fit

        if self.method == "mcmc":
            # So that a loaded fit can be compared without its model.
            self.loo()
        save_fit(self, path, overwrite=overwrite)

    def _display_parts(self) -> list[Part]:
        choices = self.participants["choices"]
        counts = f"{len(choices):,} participants, {choices.sum():,} choices"
        lines: list[Part] = [f"{self.name}, fitted by {self.method} to {counts}"]
        lines.append(
            "Converged." if self.converged else Caution(f"NOT CONVERGED. {' '.join(self.problems)}")
        )
        lines += self.notes
        if self.ibic is not None:
            lines.append(f"iBIC {self.ibic:,.1f} (Monte Carlo error {self.ibic_error:.2f})")
        if self.bic is not None:
            lines.append(f"BIC {self.bic:,.1f}")
        if "p_guessing" in self.participants:
            share = self.participants["p_guessing"].mean()
            lines.append(f"An estimated {share:.0%} of participants guess; see .participants.")
        if len(self.flags):
            lines.append(f"{len(self.flags):,} participants are flagged; see .flags.")
        if len(self.population):
            shown = self.population[["median", "median_low", "median_high", "mu", "sigma"]]
            lines.append(Table(shown))
        return lines
