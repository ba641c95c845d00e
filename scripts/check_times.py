"""Whether `rw+ddm`'s intervals cover, and what response times add, in simulated cohorts.

Every cohort has 5% outliers. `coverage` fits cohorts of 30 people × 135 trials. `recovery` fits
cohorts of the papers' sizes with their times and without. The fit without has +lapse, at the
outliers' share, so both are the true model of what they see.
"""

import argparse

import numpy as np
import pandas as pd

import choicegym as cg

# Means and SDs on the link scale. The choices' own inverse temperature is about 2.4.
POPULATION = {
    "learning_rate": (-0.8, 0.8),
    "inverse_temperature": (0.4, 0.35),
    "boundary": (0.45, 0.22),
    "non_decision_time": (-1.0, 0.3),
}
ONE_BLOCK = cg.ReversalTask(conditions=["LVLN"])
SIZES = {"McCoy, 80 × 135": (ONE_BLOCK, 80), "Oba, 51 × 420": ("risk", 51)}


def draw(task, n, seed):
    return cg.simulate(task, "rw+ddm", n, population=POPULATION, shared_schedule=False, seed=seed)


def coverage(count, method):
    rows, truth = [], pd.DataFrame(POPULATION, index=["mu", "sigma"]).T
    for seed in range(count):
        cohort = draw(ONE_BLOCK, 30, seed)
        fit = cg.fit(cohort.trials, "rw+ddm", method, reset="block", seed=seed)
        table, ends, own = fit.population, fit.individual_intervals, cohort.parameters
        row = {key: truth[key].between(table[f"{key}_low"], table[f"{key}_high"]) for key in truth}
        inside = own.rename_axis(columns="parameter").stack().between(ends["low"], ends["high"])
        row["individuals"] = inside.groupby("parameter").mean()
        rows.append(pd.DataFrame(row).astype(float).assign(converged=fit.converged))
        if (seed + 1) % 10 == 0 or seed + 1 == count:
            shares = pd.concat(rows).groupby(level=0, sort=False).mean()
            print(
                f"Share inside the 89% interval, {seed + 1} cohorts\n{shares.round(3)}", flush=True
            )


def recovery(count, method):
    for name, (task, n) in SIZES.items():
        rows = []
        for seed in range(count):
            cohort = draw(task, n, seed)
            true = cohort.parameters["learning_rate"]
            for model, fixed in (("rw+lapse", {"lapse": 0.05}), ("rw+ddm", None)):
                fit = cg.fit(cohort.trials, model, method, fixed=fixed, reset="block", seed=seed)
                found = fit.individuals["learning_rate"]
                rows.append((model, found.corr(true), np.sqrt(((found - true) ** 2).mean())))
        table = pd.DataFrame(rows, columns=["model", "r", "rmse"]).groupby("model", sort=False)
        print(f"{name}, {count} cohorts\n{table.agg(['mean', 'sem']).round(3)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=["coverage", "recovery"])
    parser.add_argument("--cohorts", type=int)
    parser.add_argument("--method", default="em")
    given = parser.parse_args()
    check, cohorts = (coverage, 100) if given.check == "coverage" else (recovery, 10)
    check(given.cohorts or cohorts, given.method)
