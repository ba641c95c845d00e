"""The seconds of small and large simulated studies with each feature, by the wall clock.

Functions are timed once their code is compiled, and commands from the start of their process.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import pandas as pd
from benchmark_runner import header, row
from user_model import learn

import choicegym as cg


def score(p, option):
    return p.inverse_temperature * option.value


own = cg.Model(
    "own",
    ["learning_rate", cg.Parameter("forgetting", "logit", typical=0.1), "inverse_temperature"],
    state={"value": 0.0},
    score=score,
    learn=learn,
)
ONE_BLOCK = {"conditions": ["LVLN"], "trials_per_block": 180}
CARRIED = {"block_order": ["LVLN", "HVLN"], "trials_per_block": 90, "magnitudes": (0.01, 1)}
# The task's design, the model, and where learning restarts.
STUDIES = {
    "`rw`, 7 options": (ONE_BLOCK | {"options": 7}, "rw", "block"),
    "A user's model, 5 options": (ONE_BLOCK | {"options": 5}, own, "block"),
    "`additive`, carried over": (CARRIED, "additive", "participant"),
    "`rw+ddm`": (ONE_BLOCK, "rw+ddm", "block"),
}


def seconds(work):
    started = time.perf_counter()
    work()
    return f"{time.perf_counter() - started:.2f}"


def fit_command(trials, folder, *flags):
    """`choicegym fit` with its report, ready to be called."""
    scratch = Path(tempfile.mkdtemp(dir=folder))
    cg.write_table(trials, scratch / "trials.csv")
    words = ["fit", scratch / "trials.csv", "--out", scratch / "out", *flags]
    command = [sys.executable, "-m", "choicegym", *words]
    return partial(subprocess.run, command, check=True, capture_output=True)


def features(folder):
    header("Study", "People", "`fit`", "Check", "`predict_choices`", "`cross_validate`", "Command")
    for name, (design, model, reset) in STUDIES.items():
        flags = ["--model", f"{__file__}:own" if model is own else model, "--reset", reset]
        for n in (13, 230):
            trials = cg.simulate(cg.ReversalTask(**design), model, n, reset=reset, seed=7).trials
            fitting = partial(cg.fit, trials, model, reset=reset)
            fit = fitting()
            cg.predictive_check(fit, replicates=2)
            fit.predict_choices(
                trials[trials["participant"] == trials["participant"][0]], known=False
            )
            works = [
                fitting,
                partial(cg.predictive_check, fit),
                partial(fit.predict_choices, trials, known=False),
                partial(cg.cross_validate, trials, model, reset=reset),
                fit_command(trials, folder, *flags),
            ]
            row(name, n, *map(seconds, works))


def animals(folder):
    design = {"trials_per_block": 500, "reversals": 10, "run_lengths": (30, 60)}
    task, tables = cg.ReversalTask(conditions=["LVLN"], **design), []
    for seed, (_, values) in enumerate(
        cg.simulate(task, "rw+trace", 10, seed=0).parameters.iterrows()
    ):
        runs = cg.simulate(task, "rw+trace", 300, parameters=values.to_dict(), seed=seed).trials
        run = pd.factorize(runs["participant"])[0] + 1
        tables.append(runs.assign(participant=f"rat{seed}", block=run, block_index=run))
    trials, flags = pd.concat(tables, ignore_index=True), ["--model", "rw", "--model", "rw+trace"]
    for model in flags[1::2]:
        cg.fit(trials[trials["block"] == 1], model)
    header("Study", "Command")
    row("10 animals × 300 runs × 500 trials", seconds(fit_command(trials, folder, *flags)))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (features, animals)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    warnings.simplefilter("ignore", cg.ConvergenceWarning)
    with tempfile.TemporaryDirectory() as scratch:
        for part in parser.parse_args().parts:
            parts[part](scratch)
