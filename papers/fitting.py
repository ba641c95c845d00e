"""Fits for a paper's report, each leaving its verdict there."""

import warnings
from dataclasses import dataclass
from typing import Any

import pandas as pd

from choicegym.fitting.fit import fit
from choicegym.fitting.results.result import ConvergenceWarning, Fit
from choicegym.papers.report import PaperReport
from choicegym.studies.reports.fit_ranking import ranking
from choicegym.support.lists import listing

RATES = ["learning_rate_pos", "learning_rate_neg"]
ASSUMPTIONS: dict[str, Any] = {"correlated": False, "guessers": False, "reset": "block"}
"""Both papers' model, whatever the defaults of `fit` are."""
ASSUMPTIONS_TEXT = (
    "Every fit keeps the paper's assumptions: parameters are independent, each has one SD for "
    "everyone, nobody is guessing, and learning restarts in each block. Where those fail, a group "
    "or trait can seem to have an effect that it lacks, so check any such effect with the defaults "
    "of choicegym's fit."
)


@dataclass(frozen=True)
class Fitter:
    """`method` and `models` are those of the paper's main comparison."""

    report: PaperReport
    method: str
    models: tuple[str, ...]
    seed: int
    workers: int | None

    def __call__(self, trials: pd.DataFrame, model: str, name: str, **options: Any) -> Fit:
        """By `em`, with the papers' hierarchy, unless the options say otherwise."""
        options = ASSUMPTIONS | options
        verdict: dict[str, Any] = {
            "fit": name,
            "method": options.get("method", "em"),
            "participants": trials["participant"].nunique(),
            "converged": False,
        }
        self.report.verdicts.append(verdict)
        try:
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                result = fit(
                    trials, model, name=name, seed=self.seed, workers=self.workers, **options
                )
        except ValueError as error:
            verdict["problems"] = str(error)
            raise ValueError(f"The fit “{name}” failed: {str(error).rstrip('.')}.") from error
        verdict |= {"converged": result.converged, "problems": " ".join(result.problems)}
        if len(checks := result.diagnostics):
            verdict["max_r_hat"] = checks["r_hat"].max()
            verdict["min_ess"] = checks[["ess_bulk", "ess_tail"]].to_numpy().min().round()
        if not result.converged:
            self.report.warning(f"The fit “{name}” did not converge. {verdict['problems']}")
        return result


def lead_of(fit: Fit, rival: Fit) -> tuple[float, float]:
    """How far `fit`'s criterion is below `rival`'s, and the SE of that, paired by participant."""
    table = ranking({"fit": fit, "rival": rival})
    lead = table["difference"]["rival"] - table["difference"]["fit"]
    return float(lead), float(table["difference_se"].max())


def with_scores(trials: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    """The trials of the participants in `scores`, with its columns."""
    return trials.join(scores, on="participant", how="inner").reset_index(drop=True)


def add_convergence(report: PaperReport) -> None:
    if not report.verdicts:
        return
    report.section("Convergence")
    verdicts = pd.DataFrame(report.verdicts)
    failed = verdicts[~verdicts["converged"]]
    if failed.empty:
        report.finding(f"All {len(verdicts)} fits to these data converged.")
    else:
        report.finding(
            f"{len(failed)} of the {len(verdicts)} fits to these data failed or did not converge, "
            f"so do not rely on their numbers: {listing(failed['fit'], 4)}."
        )
    worst = {"max_r_hat": ("max_r_hat", "max"), "min_ess": ("min_ess", "min")}
    digest = verdicts.groupby("method", sort=False, observed=True).agg(
        fits=("fit", "size"),
        converged=("converged", "sum"),
        **(worst if "min_ess" in verdicts else {}),
    )
    digest = digest.rename(columns={"min_ess": "Least ESS", "max_r_hat": "Highest R-hat"})
    report.results("convergence", verdicts, "Fits by method. The CSV has each verdict.", digest)
