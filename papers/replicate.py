"""`cg.replicate`: every analysis of one paper, on your study or on a simulated cohort."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from choicegym.agents.models.catalogue import get_model
from choicegym.analysis.roles import Roles
from choicegym.envs.arguments import whole_number
from choicegym.fitting.results.result import ConvergenceWarning, Fit
from choicegym.papers import mccoy_models, mccoy_report, oba_models, oba_report
from choicegym.papers.data import add_data
from choicegym.papers.fitting import Fitter
from choicegym.papers.report import PaperReport
from choicegym.papers.study import Paper, load_study
from choicegym.studies.reports.page import FILES
from choicegym.support.display import Caution, Displayed, Part
from choicegym.support.files import PathLike
from choicegym.support.lists import as_list, listing
from choicegym.support.outputs import Outputs

METHODS = {"oba2021": ("em", "laplace-em"), "mccoy2025": ("mcmc", "em")}
"""Each paper's estimators, the default first."""


@dataclass(frozen=True, eq=False, repr=False)
class Replication(Displayed):
    """What `replicate` returns.

    Attributes:
        findings: The report's summary, a sentence or two each.
        left_out: What could not be analysed, and why.
        tables: Every table, under the name of its CSV file.
        fits: By name. For McCoy, only those of the paper's winning model.
        report: The report, which `report.write(folder)` saves.
        path: The page, if `out` was given.
    """

    findings: list[str]
    left_out: dict[str, str]
    tables: dict[str, pd.DataFrame]
    fits: dict[str, Fit]
    report: PaperReport
    path: Path | None

    @property
    def simulated(self) -> bool:
        return self.report.simulated

    @property
    def converged(self) -> bool:
        return all(verdict["converged"] for verdict in self.report.verdicts)

    def _display_parts(self) -> list[Part]:
        return [
            self.report.title,
            *(f"- {finding}" for finding in self.findings),
            *(f"Left out: {what}. {why}" for what, why in self.left_out.items()),
            *[Caution("Some fits did not converge. The report names them.")] * (not self.converged),
        ]


def replicate(
    name: str,
    data: Any = None,
    participants: Any = None,
    *,
    experiment: int = 1,
    out: PathLike | None = None,
    seed: int = 0,
    traits: Mapping[str, str] | None = None,
    roles: Roles = None,
    keep_all: bool = False,
    n: int | None = None,
    models: str | Sequence[str] | None = None,
    method: str | None = None,
    recovery: bool = True,
    workers: int | None = None,
    overwrite: bool = False,
    pdf: bool = False,
    **reading: Any,
) -> Replication:
    """Run the analyses of "oba2021" or "mccoy2025", and build their report.

    data: your trials, as `read_trials` takes them; its options may follow as keywords. Without
        data, a simulated cohort of the paper's size is analysed, or one of `n` participants.
    participants: a file or table of traits.
    experiment: McCoy's 1 or 2, which sets the exclusions, the anxiety split and the models.
    out: a folder for report.html, tables/ and figures/. `pdf` adds the figures as PDF.
    traits: our names to your columns, as {"anxiety": "STAI_T"}. "" sets a trait aside.
    roles: for Oba, your option labels to roles, as for `measures`.
    keep_all: skip the paper's exclusions. `exclude=` replaces them with rules that you name.
    models: those to compare with the paper's winner, in place of the paper's.
    method: for Oba, "em" or the paper's "laplace-em"; for McCoy, "mcmc" or the quicker "em".
    recovery: False skips model and parameter recovery.
    """
    paper = Paper(str(name).strip().lower(), experiment)
    seed, methods = whole_number("seed", seed, low=0, high=2**63), METHODS[paper.name]
    if method not in (None, *methods):
        raise ValueError(f"{paper.name} is fitted by {' or '.join(methods)}, not {method!r}.")
    chosen = _models(paper, models)
    if out is not None:
        Outputs(Path(out), FILES, overwrite).check()
    study = load_study(
        paper,
        data,
        n=n,
        seed=seed,
        traits=traits,
        roles=roles,
        keep_all=keep_all,
        reading=reading | {"participants": participants},
    )
    analyses = oba_report if paper.name == "oba2021" else mccoy_report
    report = PaperReport(
        analyses.TITLE,
        simulated=study.simulated,
        seed=seed,
        subtitle=f"The analyses of {paper.source.citation} (doi {paper.source.doi}), applied to "
        f"{study.size:,} {'simulated ' * study.simulated}participants",
    )
    add_data(report, study)
    fitter = Fitter(report, method or methods[0], chosen, seed, workers)
    analyses.add_analyses(report, study, fitter, recovery)
    if not recovery:
        report.left_out["model and parameter recovery"] = "You turned it off."
    report.summarise()
    path = None if out is None else report.write(out, overwrite=overwrite, pdf=pdf)
    if failed := [verdict["fit"] for verdict in report.verdicts if not verdict["converged"]]:
        message = f"These fits failed or did not converge: {listing(failed)}."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return Replication(report.findings, report.left_out, report.tables, report.fits, report, path)


def _models(paper: Paper, asked: str | Sequence[str] | None) -> tuple[str, ...]:
    module = oba_models if paper.name == "oba2021" else mccoy_models
    if asked is None:
        return (module.WINNER,) if paper.experiment == 2 else module.MODELS
    return tuple(dict.fromkeys([*(get_model(name).name for name in as_list(asked)), module.WINNER]))
