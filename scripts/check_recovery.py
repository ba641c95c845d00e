"""The simulation studies whose figures are in docs/planning.md, under the papers' hierarchy.

oba, mccoy: recovery of each paper's models, by Oba's recipe and by `em`. This only reports.
asymmetry: a perseverating cohort with one rate, fitted with two, with and without a choice trace.
null: the false-positive rate of each kind of effect.

Exits with 1 if `asymmetry` or `null` is not as it should be.
"""

import argparse
import sys
from pathlib import Path
from typing import Any

import pandas as pd

import choicegym as cg
from choicegym.envs.tasks.catalogue import TASKS
from choicegym.studies.planning.power_result import binomial_interval
from choicegym.studies.sweeps.sweep import run_sweep, seed_for, tally

PAPERS = {"correlated": False, "guessers": False}
RECIPES: dict[str, dict[str, Any]] = {
    "paper": {"method": "laplace-em", "shift": {"inverse_temperature": 1}},
    "em": PAPERS,
}
ALPHA = 0.05
PERSEVERATING = {"perseveration": cg.Normal(median=1.0, sigma=0.5)}


def recovery(task: str, population: str, replicates: int, running: Any) -> bool:
    for name, recipe in RECIPES.items():
        found = cg.recover(
            task,
            TASKS[task].models,
            100,
            population=population,
            replicates=replicates,
            **recipe,
            **running(f"{task}_{name}"),
        )
        assert found.differences is not None
        print(f"{found}\n\niBIC less the generating model's\n{found.differences.round(1)}\n")
    return True


def rate_difference(replicate: int, model: str) -> dict[str, Any]:
    task, seed = cg.ReversalTask(conditions="LVLN"), seed_for("asymmetry", replicate)
    cohort = cg.simulate(task, "rw+trace", 80, population=PERSEVERATING, seed=seed)
    name, _, correlated = model.partition(", ")
    fit = cg.fit(
        cohort.trials, name, correlated="all" if correlated else False, guessers=False, seed=seed
    )
    draws = fit.draws()
    difference = draws["learning_rate_pos"] - draws["learning_rate_neg"]
    p = 2 * min((difference > 0).mean(), (difference < 0).mean())
    return {"difference": difference.median(), "p": p, "problems": fit.problems}


def asymmetry(replicates: int, running: Any) -> bool:
    models = ("asymmetric", "asymmetric+trace", "asymmetric+trace, correlated")
    keys = [(replicate, model) for replicate in range(replicates) for model in models]
    settings = {"replicates": replicates, "population": PERSEVERATING}
    sweep = run_sweep(
        "Fitting", rate_difference, ("replicate", "model"), keys, settings, **running("asymmetry")
    )
    table = sweep.table.assign(
        difference=sweep.numbers("difference"), significant=sweep.numbers("p") < ALPHA
    )
    summary = table.groupby("model").agg(
        difference=("difference", "mean"),
        se=("difference", "sem"),
        significant=("significant", "sum"),
    )
    print(f"Positive less negative rate, in {replicates} simulated cohorts whose rates are equal")
    print(f"{summary.round(3)}\n{tally(table)}\n")
    without, *with_trace = binomial_interval(summary["significant"], replicates, 0.99)[0]
    return bool(without > 0.5 and max(with_trace) <= ALPHA)


def null(running: Any) -> bool:
    one_block = cg.ReversalTask(conditions="HVLN")
    studies: dict[Any, tuple[Any, str, str]] = {
        "group": (one_block, "fu_rp_ip", "learning_rate_pos"),
        "trait": (one_block, "rw", "learning_rate"),
        "condition": (cg.ReversalTask(conditions=["HVLN", "HVHN"]), "rw", "learning_rate"),
    }
    passed = True
    for effect, study in studies.items():
        replicates = 1000 if effect == "group" else 500
        found = cg.power(
            *study, effect, 0, n=80, replicates=replicates, **PAPERS, **running(effect)
        )
        print(f"{found}\n")
        low, high = binomial_interval(found.fits["significant"].sum(), replicates, 0.99)
        passed &= bool(low <= ALPHA <= high)
    return passed


def main() -> int:
    checks: dict[str, Any] = {
        "oba": lambda running: recovery("risk", "oba2021", 10, running),
        "mccoy": lambda running: recovery("reversal", "mccoy2025", 5, running),
        "asymmetry": lambda running: asymmetry(50, running),
        "null": null,
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("study", nargs="+", choices=[*checks, "all"])
    parser.add_argument("--workers", type=int)
    parser.add_argument("--save", type=Path, help="A folder of checkpoints, to resume from.")
    arguments = parser.parse_args()

    def running(name: str) -> dict[str, Any]:
        checkpoint = arguments.save and arguments.save / f"{name}.jsonl"
        return {"workers": arguments.workers, "checkpoint": checkpoint}

    pd.set_option("display.width", 200, "display.max_columns", 20)
    chosen = checks if "all" in arguments.study else arguments.study
    failed = [name for name in chosen if not checks[name](running)]
    if failed:
        print(f"FAILED: {', '.join(failed)}")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
