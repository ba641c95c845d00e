"""Every built-in model, by every method, on reiter2017 with its outcomes in other units.

    scripts/run python scripts/check_units.py [METHOD ...]

It prints the largest change in a population's rate and in the criterion, and the ratio of the
processor time. For `mcmc`, whose chains part ways at the first rounding error, the changes are
also given in units of their Monte Carlo error. Needs ../shared.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np

import choicegym as cg

UNITS = (0.01, 25, 1000)
TRIALS = cg.read_trials(Path(__file__).parents[2] / "shared/data/reiter2017/trials.csv")
warnings.simplefilter("ignore", cg.ConvergenceWarning)


def measure(model, method, unit):
    started = time.process_time()
    fit = cg.fit(TRIALS.assign(outcome=TRIALS["outcome"] * unit), model, method)
    seconds = time.process_time() - started
    rates = [p.name for p in fit.model.parameters if p.link.bounded]
    errors = np.full(len(rates) + 1, np.nan)
    if method == "mcmc" and rates:
        mu = fit.diagnostics.loc[[f"mu {name}" for name in rates]]
        # A median's error is 1.25 times a mean's.
        errors[:-1] = 1.25 * fit.draws()[rates].std().to_numpy() * mu["mcse"] / mu["sd"]
        errors[-1] = 2 * np.linalg.norm(fit.loo()["error"])
    medians = fit.population.loc[rates, "median"] if rates else []
    return np.array([*medians, cg.compare([fit]).iloc[0, 0]]), errors, seconds


print("| Method | Model | Rates | Criterion | In errors | Time |\n|---|---|---|---|---|---|")
failed = False
for method in sys.argv[1:] or ("mle", "map", "laplace-em", "em", "mcmc"):
    for model in cg.MODELS:
        try:
            cg.fit(TRIALS, model, "map" if method != "mcmc" else method)
        except ValueError:
            continue
        base, *others = (measure(model, method, unit) for unit in (1, *UNITS))
        gaps = np.array([abs(found - base[0]) for found, _, _ in others])
        scaled = gaps / np.array([np.hypot(errors, base[1]) for _, errors, _ in others])
        limits = np.append(np.full(gaps.shape[1] - 1, 0.01), 0.5)
        failed |= not ((gaps <= limits) | (scaled < 3)).all()
        slowest = max(seconds for _, _, seconds in others) / base[2]
        print(
            f"| {method} | {model} | {gaps[:, :-1].max(initial=0):.4f} | {gaps[:, -1].max():.3f} "
            f"| {scaled.max():.1f} | {slowest:.2f}× |",
            flush=True,
        )
sys.exit(bool(failed))
