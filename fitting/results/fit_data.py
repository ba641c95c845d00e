"""What a fit holds. Whatever is computed from a fit imports this, and `Fit` imports those."""

from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from typing import Any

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
from choicegym.fitting.likelihood.choices import Choices
from choicegym.fitting.likelihood.problem import Likelihood
from choicegym.fitting.results.individuals_table import Rows
from choicegym.trials.index import index_trials

VERSION = version("choicegym")
# What iBIC charges for a correlation or a term of the guessers' share. Correlations grow with the
# square of a model's parameters, so at BIC's price they would hand wins to smaller models.
EXTRA_COST = 1.0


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
class FitData:
    """docs/fitting.md describes each table."""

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
        if self.given_model and self.record.model.startswith(f"{self.given_model.name}+"):
            added = self.record.model.removeprefix(self.given_model.name).split("+")[1:]
            return ValueError(
                f"The fit is of {self.record.model}, so pass your model with its additions: "
                f"model=yours + {' + '.join(map(repr, added))}."
            )
        if self.given_model is None:
            return ValueError(
                f"The fitted {self.record.model} is not the built-in model of that name. If it is "
                "your own, pass it in: load_fit(path, model=...)."
            )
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
