"""The default hierarchy beside the papers', on simulated cohorts. Tables are printed as they grow.

coverage: how often 89% intervals cover the means of the population fitted to TRIALS.
paired: the power of a contrast after by=, and that of a formula.
recovery: how often iBIC picks the generating model, on both papers' populations.
"""

import argparse

import numpy as np
import pandas as pd

import choicegym as cg
from choicegym.envs.tasks.catalogue import TASKS
from choicegym.studies.planning.recover_cohorts import fit_cohorts, named_population

MODELS = {"default": {}, "papers": {"correlated": False, "guessers": False}}


def coverage(asked):
    trials = cg.read_trials(asked.trials)
    real = cg.fit(trials, "rw")
    print(real, real.correlations.round(2), sep="\n")
    cohorts = fit_cohorts(real, trials, asked.n, "population", {"payoffs": "observed"}, {})
    truth = real.population["mu"]
    for seed in range(asked.cohorts):
        cohort = cohorts(seed).trials
        found = {
            name: cg.fit(cohort, "rw", **how, reset="block").population
            for name, how in MODELS.items()
        }
        yield {
            (name, parameter): covered
            for name, table in found.items()
            for parameter, covered in truth.between(table["mu_low"], table["mu_high"]).items()
        }


def paired(asked):
    task = cg.ReversalTask(conditions=["HVLN", "HVHN"])
    ways = {
        "by": {"by": "noise"},
        "formula": {"formula": "~ noise"},
        "papers' by": {"by": "noise", **MODELS["papers"]},
        "papers' formula": {"formula": "~ noise", **MODELS["papers"]},
    }
    for seed in range(asked.cohorts):
        found = {}
        for effect in (0.35, 0.0):
            rates = {"HVLN": (-0.4, 1.0), "HVHN": (-0.4 + effect, 1.0)}
            population = {"learning_rate": rates, "inverse_temperature": (0.9, 0.5)}
            cohort = cg.simulate(task, "rw", 50, population=population, correlation=0.9, seed=seed)
            for name, how in ways.items() if effect else [("by", ways["by"])]:
                fit = cg.fit(cohort.trials, "rw", **how, reset="block")
                sure = fit.contrast("noise", "high", "low").loc["learning_rate", "p_direction"]
                found["power" if effect else "false", name] = sure > 0.975
        yield found


def recovery(asked):
    studies = [
        ("risk", cg.RiskTask(), "oba2021", 51, "domain"),
        ("reversal", cg.ReversalTask(conditions=["LVLN"]), "mccoy2025", 152, None),
    ]
    populations = {
        (name, model): named_population(population, cg.get_model(model))
        for name, _, population, _, _ in studies
        for model in TASKS[name].models
    }
    for seed in range(asked.cohorts):
        found = {}
        for name, task, _, n, by in studies:
            for model in (models := TASKS[name].models):
                population = populations[name, model]
                trials = cg.simulate(task, model, n, population=population, seed=seed).trials
                for label, how in MODELS.items():
                    scores = {
                        m: cg.fit(trials, m, by=by, **how, reset="block").ibic for m in models
                    }
                    lead = min(score for m, score in scores.items() if m != model) - scores[model]
                    found[f"{label} wins", f"{name} {model}"] = lead > 0
                    found[f"{label} lead", f"{name} {model}"] = lead
        yield found


def main():
    studies = {study.__name__: study for study in (coverage, paired, recovery)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("study", choices=studies)
    parser.add_argument("trials", nargs="?", help="For coverage: radulescu2020's trial table.")
    parser.add_argument("--cohorts", type=int, default=100)
    parser.add_argument("-n", type=int, help="For coverage: people a cohort; by default as many.")
    asked, rows = parser.parse_args(), []
    if asked.study == "coverage" and not asked.trials:
        parser.error("coverage needs the trials.")
    for row in studies[asked.study](asked):
        rows.append(row)
        means = pd.Series({key: np.mean([each[key] for each in rows]) for key in row})
        print(
            f"\n{len(rows)} simulated cohorts\n{means.unstack(0).round(3).to_string()}", flush=True
        )


if __name__ == "__main__":
    main()
