"""The demonstration: a simulated cohort on each task, and its paper's rival models."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from choicegym.analysis import plots
from choicegym.analysis.labels import readable
from choicegym.envs.tasks.catalogue import as_task
from choicegym.fitting.fit import fit
from choicegym.fitting.results.result import Fit
from choicegym.studies.reports import fits as fit_report
from choicegym.studies.reports.fit_ranking import ranking, verdict
from choicegym.studies.reports.page import Report
from choicegym.studies.simulation.populations import Normal
from choicegym.studies.simulation.simulate import Cohort, simulate

PARTICIPANTS = 30
REPLICATES = 100
# Each task's generating model and its medians. They are illustrations, not published estimates.
COHORTS = {
    "risk": (
        "hybrid",
        {"learning_rate_pos": 0.25, "learning_rate_neg": 0.4, "utility_weight": 0.9},
    ),
    "reversal": ("fu_rp_ip", {"learning_rate_pos": 0.45, "learning_rate_neg": 0.25}),
}


@dataclass(frozen=True, eq=False)
class Demonstration:
    task: str
    model: str
    cohort: Cohort
    fits: dict[str, Fit]
    comparison: pd.DataFrame

    @property
    def description(self) -> str:
        people = len(self.cohort.parameters)
        return (
            f"{self.task.capitalize()} task: {people} participants simulated by {self.model}, "
            f"{len(self.cohort.trials) // people} trials each"
        )


def run_study(task: str, *, seed: int = 0, workers: int | None = None) -> Demonstration:
    model, medians = COHORTS[task]
    population = {name: Normal(median=median) for name, median in medians.items()}
    cohort = simulate(task, model, PARTICIPANTS, population=population, seed=seed)
    fits = {
        name: fit(cohort.trials, name, reset="block", seed=seed, workers=workers)
        for name in as_task(task).models
    }
    return Demonstration(task, model, cohort, fits, ranking(fits))


def demo_report(studies: Sequence[Demonstration], seed: int) -> Report:
    report = Report(
        "choicegym demonstration",
        simulated=True,
        seed=seed,
        subtitle="A known model plays each task. Do the fits find it, and its parameters?",
    )
    report.bullets([f"{study.description}. {verdict(study.comparison)}" for study in studies])
    for study in studies:
        task, name = study.task, f"{study.task.capitalize()} task"
        best = study.fits[study.comparison.index[0]]
        fit_report.add_comparison(report, study.fits, prefix=task, title=f"{name}: which model?")
        fit_report.add_convergence(report, study.fits, prefix=task, title=None)
        report.section(f"{name}: the parameters")
        _add_recovery(report, study)
        fit_report.add_predictive_checks(
            report, best, prefix=task, title=f"{name}: behaviour", replicates=REPLICATES, seed=seed
        )
        fit_report.add_methods(report, study.fits, title=f"{name}: methods")
        report.attach(f"{task}_trials", study.cohort.trials)
    return report


def _add_recovery(report: Report, study: Demonstration) -> None:
    truth, found = study.cohort.parameters, study.fits[study.model]
    sides = {"true_value": truth.stack(), "estimate": found.individuals.stack()}
    pairs = pd.DataFrame(sides).rename_axis(["participant", "parameter"]).reset_index()
    report.figure(
        f"{study.task}_recovery",
        plots.scatter(
            pairs.assign(parameter=pairs["parameter"].map(readable)),
            "true_value",
            "estimate",
            panel="parameter",
        ),
        f"Each simulated participant's estimate under {study.model}, against the true value.",
    )
    table = found.population[["median", "median_low", "median_high"]].assign(
        r=truth.corrwith(found.individuals)
    )
    table.insert(0, "true_median", truth.median())
    report.table(
        f"{study.task}_recovery",
        table,
        "The median of the cohort's true values, the fitted population median with its 89% "
        "interval, and the correlation r of true and estimated values.",
    )
    report.attach(f"{study.task}_individuals", pairs)
