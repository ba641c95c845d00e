"""Check that the benchmark's distance discriminates, and that a recorded agent can be recovered.

The first check needs the trials of Reiter et al. (2017). Exits with 1 if either fails.
"""

import argparse
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd

import choicegym as cg

TRUE_VALUES = {
    ("choicegym/Reversal-v0", "fu_rp_ip"): {
        "learning_rate_pos": 0.45,
        "learning_rate_neg": 0.25,
        "indecision_point": 0.15,
        "inverse_temperature": 2.0,
    },
    ("choicegym/RiskPairs-v0", "hybrid"): {
        "learning_rate_pos": 0.3,
        "learning_rate_neg": 0.4,
        "utility_weight": 0.9,
        "inverse_temperature": 3.0,
    },
}
RUNS = 100
TOLERANCE = 0.03
"""In the parameter's own units, or as a share of a value above 1."""


def discriminates(humans: pd.DataFrame, seeds: int) -> bool:
    fits = {name: cg.fit(humans, name) for name in cg.ReversalTask.models}
    best = fits[cg.compare(list(fits.values())).index[0]]
    results = [cg.benchmark(best, humans=humans, model=None, seed=seed) for seed in range(seeds)]
    table = pd.DataFrame([result.distances["distance"] for result in results])
    size = results[0].distances["cohort_size"].iloc[0]
    print(f"The best model by iBIC is {best.name}. Distances for cohorts of {size}, {seeds} seeds:")
    print(table.agg(["mean", "min", "max"]).T.round(2).to_string())
    ordered = (table[best.name] < table["oracle"]) & (table[best.name] < table["random"])
    print(
        f"{best.name} is nearer than random and the oracle with {ordered.sum()} of {seeds} seeds."
    )
    return bool(ordered.all())


def recovers(task: str, model: str, values: dict[str, float]) -> bool:
    envs = cg.RecordVectorTrials(gym.make_vec(task, RUNS))
    agents = [cg.make_agent(model, task, seed=run, **values) for run in range(RUNS)]
    observations, _ = envs.reset(seed=0)
    for _ in range(envs.task.n_trials):
        actions = [agent.act(seen) for agent, seen in zip(agents, observations, strict=True)]
        following, rewards, *_ = envs.step(np.array(actions))
        for agent, *step in zip(agents, observations, actions, rewards, strict=True):
            agent.update(*step)
        observations = following
    table = cg.fit(envs.trials, model).population[["median", "median_low", "median_high"]]
    table.insert(0, "true", pd.Series(values))
    print(f"\n{model}, recorded in {RUNS} runs of {task} and fitted:\n{table.round(3)}")
    errors = (table["median"] - table["true"]).abs() / table["true"].clip(lower=1)
    return bool((errors < TOLERANCE).all())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a trial table; by default reiter2017, fetched")
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()
    humans = (
        cg.datasets.load("reiter2017")
        if arguments.data is None
        else cg.read_trials(arguments.data, task="reversal")
    )
    passed = [discriminates(humans, arguments.seeds)]
    passed += [recovers(task, model, values) for (task, model), values in TRUE_VALUES.items()]
    sys.exit(0 if all(passed) else "A check failed.")


if __name__ == "__main__":
    main()
