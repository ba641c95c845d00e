"""The error of `em` and `laplace-em` over simulated cohorts of the papers' sizes."""

import argparse

import numpy as np
import pandas as pd

import choicegym as cg
from choicegym.studies.simulation.populations import calibrated
from choicegym.studies.simulation.simulate import Simulation
from choicegym.support.progress import progress

PAPERS = {"correlated": False, "guessers": False}
STUDIES = [
    ("hybrid", cg.RiskTask(), 51, "oba2021", "domain"),
    ("fu_rp_ip", cg.ReversalTask(conditions=["LVLN"]), 152, "mccoy2025", None),
]


def links_of(population):
    """The links on which the population is normal. On any others it has no true mu and sigma."""
    parameters = calibrated(population)["parameters"]
    return {name: next(iter(levels.values()))["link"] for name, levels in parameters.items()}


def population_values(task, model, population, by):
    """The generating mu and sigma, from a cohort large enough to be its population."""
    drawn = Simulation(task, model, 10**6, population=population, seed=0).parameters
    for parameter in cg.get_model(model).parameters:
        link = parameter.with_link(links_of(population).get(parameter.name, parameter.link)).link
        drawn[parameter.name] = link.to_linked(drawn[parameter.name])
    if by is None:
        return pd.DataFrame({"mu": drawn.mean(), "sigma": drawn.std()})
    groups = drawn.groupby(by)
    return pd.DataFrame({"mu": groups.mean().unstack(), "sigma": groups.std().unstack()})


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--cohorts", type=int, default=100)
cohorts = parser.parse_args().cohorts
for model, task, n, population, by in STUDIES:
    fits = {"em": [], "laplace-em": []}
    with progress(model, cohorts) as advance:
        for seed in range(cohorts):
            trials = cg.simulate(task, model, n, population=population, seed=seed).trials
            for method, found in fits.items():
                fit = cg.fit(
                    trials, model, method, by=by, links=links_of(population), **PAPERS, seed=seed
                )
                found.append(fit.population.assign(converged=fit.converged))
            advance(1)
    truth = population_values(task, model, population, by).reindex(fits["em"][0].index)
    table = truth.copy()
    for method, found in fits.items():
        table[f"{method} mu error"] = np.mean([f["mu"] - truth["mu"] for f in found], axis=0)
        table[f"{method} sigma %"] = 100 * np.mean(
            [f["sigma"] / truth["sigma"] - 1 for f in found], axis=0
        )
        covered = [truth["mu"].between(f["mu_low"], f["mu_high"]) for f in found]
        table[f"{method} covers"] = np.mean(covered, axis=0)
        print(f"{method}: {sum(f['converged'].all() for f in found)} of {cohorts} converged")
    print(f"{model}, {cohorts} simulated cohorts of {n} × {task.n_trials}")
    print(table.round(3).to_string())
