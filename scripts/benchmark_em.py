"""`em` beside cpm-toolbox's EmpiricalBayes, on `rw` at 51 × 210, both warm; and `simulate`.

Needs the `peers` extra. The cohorts are simulated.
"""

import sys
import time
import warnings

import numpy as np
import pandas as pd
from cpm.applications.reinforcement_learning import RLRW
from cpm.hierarchical import EmpiricalBayes
from cpm.optimisation import FminBound, minimise

import choicegym as cg

TARGET, COHORTS = 20, 5
TASK = cg.ReversalTask(conditions=["LVLN"], trials_per_block=210)


def cpm_fit(trials, iterations=200):
    chose_right = (trials["choice"] == trials["right"]).astype(int)
    data = pd.DataFrame({"ppt": pd.factorize(trials["participant"])[0], "response": chose_right})
    for side, sign in (("left", 1 - 2 * chose_right), ("right", 2 * chose_right - 1)):
        data[f"arm_{side}"] = 1 + (trials[side] == "orange")
        data[f"reward_{side}"] = sign * trials["outcome"]
    data["observed"] = chose_right
    model = RLRW(
        data[data["ppt"] == 0], dimensions=2, parameters_settings=[[0.5, 0, 1], [5, 0, 10]]
    )
    # Its values start at 1 / dimensions, and the cohort's started at 0.
    model.parameters.update(values=np.zeros(2))
    optimiser = FminBound(
        model=model,
        data=data.groupby("ppt"),
        number_of_starts=1,
        minimisation=minimise.LogLikelihood.bernoulli,
        prior=True,
        ppt_identifier="ppt",
        approx_grad=True,
    )
    started = time.perf_counter()
    fit = EmpiricalBayes(optimiser, iteration=iterations, tolerance=1e-3, chain=1, quiet=True)
    fit.optimise()
    last = fit.fit[fit.fit["iteration"] == fit.fit["iteration"].max()]
    return time.perf_counter() - started, last[["alpha", "temperature"]].to_numpy()


def our_fit(trials, workers=None):
    started = time.perf_counter()
    fit = cg.fit(trials, "rw", correlated=False, guessers=False, workers=workers)
    return time.perf_counter() - started, fit.individuals.to_numpy()


warnings.simplefilter("ignore")
warm_up = cg.simulate(TASK, "rw", 51, seed=99).trials
cpm_fit(warm_up, iterations=2), our_fit(warm_up)
fitters = {"cpm-toolbox": cpm_fit, "em": our_fit, "em, one thread": lambda t: our_fit(t, 1)}
rows = []
for seed in range(COHORTS):
    cohort = cg.simulate(TASK, "rw", 51, seed=seed)
    for name, fitter in fitters.items():
        seconds, estimates = fitter(cohort.trials)
        row = {"fitter": name, "seconds": seconds}
        for found, (parameter, truth) in zip(estimates.T, cohort.parameters.items(), strict=True):
            row[f"r {parameter}"] = np.corrcoef(found, truth)[0, 1]
            row[f"rmse {parameter}"] = np.sqrt(np.mean((found - truth) ** 2))
        rows.append(row)
results = pd.DataFrame(rows).groupby("fitter")
table = results.mean().assign(seconds=results["seconds"].median())
table["ratio"] = table.loc["cpm-toolbox", "seconds"] / table["seconds"]
print(f"Median seconds and mean recovery over {COHORTS} simulated cohorts")
print(table.round(3).to_string())

times = []
for seed in range(4):
    started = time.perf_counter()
    cg.simulate("reversal", "fu_rp_ip", 10_000, seed=seed)
    times.append(time.perf_counter() - started)
print("simulate, 10,000 × 540, seconds:", np.round(times, 2))
sys.exit(bool(table.loc["em", "ratio"] < TARGET))
