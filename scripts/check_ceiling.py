"""How often two random groups differ at 0.05, where learning rates are near the ceiling.

No difference is there. The real people are those of zorowitz2023, whose median rate is 0.92.
Exits with 1 if differences are found more often than is consistent with 8%.
"""

import argparse
import sys
from functools import cache

import numpy as np
import pandas as pd
from scipy import stats

import choicegym as cg

MOST_FALSE = 0.08
TASK = cg.ReversalTask(conditions=["HVLN"])
# The two groups' sizes; and to simulate them, the mean and SD of the logit rate and of log beta.
SAMPLES = {
    "real": ((60, 60), None),
    "real-unequal": ((25, 95), None),
    "wide": ((40, 40), {"learning_rate": (2.4, 2.0), "inverse_temperature": (1.0, 0.6)}),
    "narrow": ((40, 40), {"learning_rate": (3.0, 1.0), "inverse_temperature": (0.5, 0.6)}),
}


@cache
def real_trials():
    return cg.datasets.load("zorowitz2023")


def split(sample, seed):
    sizes, population = SAMPLES[sample]
    if population:
        trials = cg.simulate(TASK, "rw", sum(sizes), population=population, seed=seed).trials
    else:
        trials = real_trials()
    people = np.random.default_rng(seed).permutation(list(trials["participant"].unique()))
    groups = dict(zip(people, np.repeat(["a", "b"], sizes), strict=False))
    return trials.assign(group=trials["participant"].map(groups)).dropna(subset="group")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sample", choices=SAMPLES)
    parser.add_argument("--formula", action="store_true", help="Use a formula in place of by=.")
    parser.add_argument("--splits", type=int, default=400)
    parser.add_argument("--first", type=int, default=1000, help="The first split's seed.")
    asked, rows = parser.parse_args(), []
    design = {"formula": "~ group"} if asked.formula else {"by": "group"}
    for seed in range(asked.first, asked.first + asked.splits):
        fit = cg.fit(split(asked.sample, seed), "rw", **design, reset="block", seed=seed)
        rows.append(fit.contrast("group", "b", "a")["p_direction"] > 0.975)
        if len(rows) % 50 == 0 or len(rows) == asked.splits:
            found = pd.DataFrame(rows).sum()
            print(f"{asked.sample}, {design}: of {len(rows)} splits, {found.to_dict()}", flush=True)
    return bool((stats.binom.sf(found - 1, len(rows), MOST_FALSE) < 0.01).any())


if __name__ == "__main__":
    sys.exit(main())
