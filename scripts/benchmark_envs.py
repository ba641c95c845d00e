"""Steps per second of both environments beside CartPole-v1's, resets included.

Each figure is the median of several rounds in which the three take turns, on random actions drawn
beforehand. Exits with 1 if a ratio through gym.make, or at 4,096 environments, is under 2, or if
`design=` halves the speed.
"""

import argparse
import statistics
import sys
import time
from typing import Any

import gymnasium as gym
import numpy as np

import choicegym  # noqa: F401

PEER = "CartPole-v1"
OURS = ("choicegym/RiskPairs-v0", "choicegym/Reversal-v0")
TARGET = 2.0
# Whole episodes of both tasks (420 and 540 trials), so each pays its full share of resets.
STEPS = 3780


def single_rate(env: gym.Env[Any, Any], actions: list[int]) -> float:
    started = time.process_time()
    env.reset()
    for action in actions:
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            env.reset()
    return len(actions) / (time.process_time() - started)


def vector_rate(envs: gym.vector.VectorEnv[Any, Any, Any], actions: list[Any]) -> float:
    started = time.process_time()
    envs.reset()
    for batch in actions:
        envs.step(batch)
    return len(actions) * envs.num_envs / (time.process_time() - started)


def measure(num_envs: int | None, rounds: int) -> dict[str, float]:
    rng = np.random.default_rng(0)
    envs: dict[str, Any]
    if num_envs is None:
        envs = {name: gym.make(name) for name in (PEER, *OURS)}
        actions = rng.integers(2, size=10 * STEPS).tolist()
    else:
        envs = {name: gym.make_vec(name, num_envs, "vector_entry_point") for name in (PEER, *OURS)}
        # A policy's actions are fresh in the cache, so cycle through a few batches.
        actions = list(rng.integers(2, size=(STEPS // 140, num_envs))) * 140
    rate: Any = single_rate if num_envs is None else vector_rate
    rates: dict[str, list[float]] = {name: [] for name in envs}
    for env in envs.values():
        env.reset(seed=0)
    for _ in range(rounds):
        for name, env in envs.items():
            rates[name].append(rate(env, actions))
    return {name: statistics.median(values) for name, values in rates.items()}


def volatility_and_noise(rng: np.random.Generator) -> dict[str, Any]:
    shortest = int(rng.integers(5, 40))
    return {"win_probability": rng.uniform(0.6, 0.9), "run_lengths": (shortest, shortest + 10)}


def design_rate(num_envs: int, rounds: int, design: Any) -> float:
    envs = gym.make_vec(OURS[1], num_envs, design=design)
    actions = list(np.random.default_rng(0).integers(2, size=(27, num_envs))) * 20
    envs.reset(seed=0)
    return statistics.median(vector_rate(envs, actions) for _ in range(rounds))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    print(f"Steps per second of CPU time; Gymnasium {gym.__version__}, NumPy {np.__version__}\n")
    print(f"| Made with | {PEER} | {' | '.join(OURS)} |\n|---|---|---|---|")
    met = True
    for num_envs in (None, 8, 64, 4096):
        rates = measure(num_envs, rounds)
        ratios = {name: rates[name] / rates[PEER] for name in OURS}
        label = "`gym.make`" if num_envs is None else f"`gym.make_vec`, {num_envs:,}"
        cells = " | ".join(f"{rates[name]:,.0f} ({ratios[name]:.1f}×)" for name in OURS)
        print(f"| {label} | {rates[PEER]:,.0f} | {cells} |", flush=True)
        met &= num_envs in (8, 64) or min(ratios.values()) >= TARGET
    print("\n| Runs | Reversal-v0 | With `design=` |\n|---|---|---|")
    for num_envs in (8, 64, 4096):
        plain, drawn = (design_rate(num_envs, rounds, one) for one in (None, volatility_and_noise))
        print(f"| {num_envs:,} | {plain:,.0f} | {drawn:,.0f} ({drawn / plain:.2f}×) |", flush=True)
        met &= drawn >= plain / 2
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
