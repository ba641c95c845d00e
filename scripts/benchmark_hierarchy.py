"""The CPU time of default fits on one thread, and whether they converge.

It uses only released names, so it also runs on an older release, for comparison.

papers: simulated cohorts of the papers' sizes.
bounds: cohorts in which a parameter lies at its bound, beside an ordinary one.
real: the public data sets in DATA, a folder with NAME/trials.csv for each.
"""

import argparse
import time
import warnings
from pathlib import Path

from user_model import forgetful

import choicegym as cg

ONE_BLOCK = cg.ReversalTask(conditions=["LVLN"])


def papers(asked):
    for task, model, n, population, options in [
        ("risk", "hybrid", 51, "oba2021", {"by": "domain"}),
        (ONE_BLOCK, "fu_rp_ip", 152, "mccoy2025", {}),
        ("reversal", "fu_rp_ip", 80, "mccoy2025", {"by": "condition"}),
        ("reversal", "fu_rp_ip", 80, "mccoy2025", {"formula": "~ noise * volatility"}),
    ][: 4 if asked.method == "em" else 3]:
        for seed in range(asked.cohorts):
            trials = cg.simulate(task, model, n, population=population, seed=seed).trials
            yield f"{n} simulated", trials, model, options


def bounds(asked):
    for model, parameters in [
        ("rw", {}),
        ("rw", {"learning_rate": 1.0}),
        ("asymmetric", {}),
        ("asymmetric", {"learning_rate_neg": 0.0}),
        ("asymmetric", {"learning_rate_pos": 1.0}),
        ("rw+trace", {"perseveration": 1.0}),
        ("rw+trace", {"perseveration": 1.0, "trace_rate": 1.0}),
    ]:
        for seed in range(asked.cohorts):
            trials = cg.simulate(ONE_BLOCK, model, 100, parameters=parameters, seed=seed).trials
            yield f"100 simulated, {parameters}", trials, model, {}
    # Nobody forgets, so the second model's rate of forgetting is at its bound.
    for model in ("asymmetric", forgetful):
        for seed in range(asked.cohorts):
            yield "51 of hybrid", cg.simulate("risk", "hybrid", 51, seed=seed).trials, model, {}


def real(asked):
    for name, models in {
        "reiter2017": ["rw", "rp", "ewa", "fu", "fu_rp", "fu_rp_ip"],
        "vrizzi2025": ["rw", "asymmetric", "rw+initial_value"],
        "radulescu2020": ["rw", "asymmetric", "hybrid"],
    }.items():
        trials = cg.read_trials(asked.data / name / "trials.csv")
        for model in models:
            yield name, trials, model, {}


def main():
    studies = {study.__name__: study for study in (papers, bounds, real)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("study", choices=studies)
    parser.add_argument("data", nargs="?", type=Path, default=Path("data"))
    parser.add_argument("--method", default="em")
    parser.add_argument("--cohorts", type=int, default=3)
    asked, compiled = parser.parse_args(), set()
    warnings.simplefilter("ignore", cg.ConvergenceWarning)
    brief = {"chains": 1, "draws": 10, "warmup": 10, "extend": False}
    for name, trials, model, options in studies[asked.study](asked):
        if (known := cg.get_model(model).name) not in compiled:
            compiled.add(known)
            few = trials[trials["participant"].isin(trials["participant"].unique()[:8])]
            cg.fit(few, model, asked.method, **brief if asked.method == "mcmc" else {})
        start = time.process_time()
        fit = cg.fit(trials, model, asked.method, **options, workers=1)
        seconds, steps = time.process_time() - start, [p.estimate.iterations for p in fit.parts]
        verdict = " ".join(fit.problems) or "converged"
        print(
            f"{name}, {fit.name}: {seconds:.2f} s, {sum(steps)} iterations, {verdict}", flush=True
        )


if __name__ == "__main__":
    main()
