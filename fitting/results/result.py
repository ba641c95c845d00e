"""A finished fit."""

from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from choicegym.agents.compiler.kernels import Kernels
from choicegym.agents.compiler.tracing import trace
from choicegym.agents.model import Model
from choicegym.agents.models.catalogue import get_model
from choicegym.agents.parameters import Parameter
from choicegym.fitting.design.effects import Design, columns_of
from choicegym.fitting.design.settings import Structure
from choicegym.fitting.design.stretches import Stretches
from choicegym.fitting.estimate import Part
from choicegym.fitting.likelihood.at_values import trial_by_trial
from choicegym.fitting.likelihood.choices import Choices
from choicegym.fitting.likelihood.problem import Likelihood
from choicegym.fitting.results import contrasts
from choicegym.fitting.results.individuals_table import Rows
from choicegym.support.arrays import Bools, Floats
from choicegym.support.files import PathLike
from choicegym.trials.index import index_trials

if TYPE_CHECKING:
    from xarray import DataTree

VERSION = version("choicegym")
# What iBIC charges for a correlation or a term of the guessers' share. Correlations grow with the
# square of a model's parameters, so at BIC's price they would hand wins to smaller models.
EXTRA_COST = 1.0


class ConvergenceWarning(UserWarning):
    """A fit's numbers should not be trusted as they stand."""


@dataclass(frozen=True)
class Record:
    """How a fit was made. `rule` and `data_hash` are hashes of the model and of the trials."""

    name: str
    model: str
    rule: str
    method: str
    seed: int
    data_hash: str
    parameters: list[dict[str, Any]]
    structure: dict[str, Any]
    priors: dict[str, Any]
    sampling: dict[str, Any]
    hyperparameters: int
    problems: list[str]
    version: str = VERSION
    implied_terms: bool = True
    extras: int = 0
    """How many of the `hyperparameters` are correlations, or describe the guessers."""
    reset: list[str] = field(default_factory=lambda: ["block"])
    times_hash: str = ""
    """A hash of the response times that were scored, if any were."""


@dataclass(eq=False, repr=False)
class Fit:
    """What `cg.fit` returns. docs/fitting.md describes each table."""

    record: Record
    trials: pd.DataFrame
    individuals: pd.DataFrame
    individual_intervals: pd.DataFrame
    participants: pd.DataFrame
    population: pd.DataFrame
    effects: pd.DataFrame
    correlations: pd.DataFrame
    diagnostics: pd.DataFrame
    parts: list[Part]
    given_model: Model | None = None
    loo_tables: dict[str, pd.DataFrame] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.record.name

    @property
    def method(self) -> str:
        return self.record.method

    @property
    def problems(self) -> list[str]:
        """Each reason why the fit did not converge."""
        return self.record.problems

    @property
    def notes(self) -> list[str]:
        """What to know before reading the estimates, such as an unidentified parameter."""
        return [note for part in self.parts for note in part.estimate.notes]

    @property
    def converged(self) -> bool:
        return not self.problems

    @property
    def flags(self) -> pd.Series:
        """The participants whom a user should look at, and why."""
        flags = self.participants["flags"]
        return flags[flags != ""]

    def _total(self, column: str) -> float | None:
        return float(self.participants[column].sum()) if column in self.participants else None

    @property
    def log_evidence(self) -> float | None:
        """For the EM methods: the log marginal likelihood at the fitted population."""
        return self._total("log_evidence")

    @property
    def log_evidence_error(self) -> float | None:
        """The Monte Carlo standard error of `log_evidence`."""
        errors = self.participants.get("log_evidence_error")
        return None if errors is None else float(np.linalg.norm(errors))

    @property
    def ibic(self) -> float | None:
        if self.log_evidence is None:
            return None
        choices, extras = self.participants["choices"].sum(), self.record.extras
        penalty = (self.record.hyperparameters - extras) * np.log(choices) + EXTRA_COST * extras
        return float(penalty - 2 * self.log_evidence)

    @property
    def ibic_error(self) -> float | None:
        return None if self.log_evidence_error is None else 2 * self.log_evidence_error

    @property
    def bic(self) -> float | None:
        """For `mle` and `map`: the sum of participants' BICs."""
        return self._total("bic")

    @property
    def looic(self) -> float | None:
        """For `mcmc`; see `loo`."""
        return float(-2 * self.loo()["elpd"].sum()) if self.method == "mcmc" else None

    def loo(self, form: str = "integrated") -> pd.DataFrame:
        """For `mcmc`: each participant's `elpd`, its `pareto_k` and Monte Carlo `error`.

        The "integrated" form integrates their parameters out. "hbayesdm" conditions on them.
        """
        from choicegym.fitting.mcmc.loo import leave_one_out

        if form not in self.loo_tables:
            self.loo_tables[form] = leave_one_out(self, form)
        return self.loo_tables[form].copy()

    def regressors(self) -> pd.DataFrame:
        """`cg.regressors` at `individuals`: one row for each row of the trials, in their order."""
        return trial_by_trial(self.choices, self.rows.by_stretch(self.individuals))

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
        from choicegym.fitting.results.storage import save_fit

        save_fit(self, path, overwrite=overwrite)

    @property
    def model(self) -> Model:
        """The model, unless its functions, or anything that they read, have since been changed."""
        if self.given_model and trace(self.given_model).fingerprint != self.kernels.fingerprint:
            raise self._another_rule()
        return self.kernels.model

    @cached_property
    def kernels(self) -> Kernels:
        try:
            model = self.given_model or get_model(self.record.model)
        except ValueError as error:
            raise ValueError(
                f"{self.record.model} is your own model, and a saved fit holds no code. "
                "Pass it in: load_fit(path, model=...)."
            ) from error
        kernels = Kernels(model)
        if kernels.fingerprint != self.record.rule and not self._is_spelled_anew(kernels):
            raise self._another_rule()
        return kernels

    def _is_spelled_anew(self, kernels: Kernels) -> bool:
        """Another release may hash a rule otherwise. Then it must give the saved likelihoods."""
        names = [declared["name"] for declared in self.record.parameters]
        if self.record.version == VERSION or len(names) != len(kernels.model.parameters):
            return False
        choices, values = (
            Choices(self.design.stretches, kernels),
            self.rows.by_stretch(self.individuals),
        )
        found = Likelihood.at_values(choices, values)
        return np.allclose(found, self.participants["log_likelihood"], rtol=1e-9, atol=1e-9)

    def _another_rule(self) -> ValueError:
        return ValueError(
            f"The rule of {self.record.model} is not the one that was fitted. Put it back as it "
            "was, with any constants and helpers that it uses, or fit the new rule afresh."
        )

    @cached_property
    def design(self) -> Design:
        parameters = [Parameter(**declared) for declared in self.record.parameters]
        index, structure = index_trials(self.trials), Structure(**self.record.structure)
        stretches = Stretches.of(index, columns_of(structure), self.record.reset)
        return Design(stretches, parameters, structure, implied_terms=self.record.implied_terms)

    @cached_property
    def rows(self) -> Rows:
        return Rows(self.design)

    @cached_property
    def choices(self) -> Choices:
        return Choices(self.design.stretches, self.kernels)

    def __getstate__(self) -> dict[str, Any]:
        # Kernels are addresses in this process, and the rest is quickly made again.
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def __repr__(self) -> str:
        choices = self.participants["choices"]
        counts = f"{len(choices):,} participants, {choices.sum():,} choices"
        lines = [f"{self.name}, fitted by {self.method} to {counts}"]
        lines.append(
            "Converged." if self.converged else f"NOT CONVERGED. {' '.join(self.problems)}"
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
            lines.append(shown.round(3).to_string())
        return "\n".join(lines)
