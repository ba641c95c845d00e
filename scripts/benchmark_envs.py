"""Steps per second of the environments, resets included: against CartPole-v1, and with `design=`.

Times are CPU time. The environments of a row take turns on random actions drawn beforehand, and
each figure is from an environment's quickest round. Exits with 1 if a task is under 3 times as
fast as CartPole, or if a design halves the speed.
"""

import argparse
import sys
import time
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

import choicegym as cg

PEER = "CartPole-v1"
RISK, REVERSAL = "choicegym/RiskPairs-v0", "choicegym/Reversal-v0"
SIZES = (8, 64, 4096)
AGAINST_PEER, WITH_DESIGN = 3.0, 0.5
# Whole episodes of both tasks (420 and 540 trials), so each pays its full share of resets.
STEPS = 3780


class Drifting(cg.Task):
    drift = 0.1

    def make_run(self, rng: np.random.Generator, order: int) -> dict[str, Any]:
        means = rng.normal(0, self.drift, (100, 4)).cumsum(axis=0)
        return {"options": list("abcd"), "outcomes": rng.normal(means, 0.3), "means": means}


def volatility_and_noise(rng: np.random.Generator) -> dict[str, Any]:
    shortest = int(rng.integers(5, 40))
    return {"win_probability": rng.uniform(0.6, 0.9), "run_lengths": (shortest, shortest + 10)}


def gamble(rng: np.random.Generator) -> dict[str, Any]:
    risky = (0, rng.uniform(10, 30))
    return {"options": {"zero_a": 0, "zero_b": 0, "sure10": 10, "sure20": 20, "risky": risky}}


def odds(rng: np.random.Generator) -> dict[str, Any]:
    chance = rng.uniform(0.2, 0.8)
    risky = {0: 1 - chance, 20: chance}
    return {"options": {"zero_a": 0, "zero_b": 0, "sure10": 10, "sure20": 20, "risky": risky}}


DESIGNS: dict[str, tuple[cg.Task, Any]] = {
    "Reversal: `win_probability` and `run_lengths`": (cg.ReversalTask(), volatility_and_noise),
    "Reversal: `payoffs`": (cg.ReversalTask(), lambda rng: {"payoffs": (rng.uniform(1, 2), -1)}),
    "Reversal: `exact_wins`": (cg.ReversalTask(), lambda rng: {"exact_wins": rng.random() < 0.5}),
    "Reversal: `trials_per_block`, 3 values": (
        cg.ReversalTask(),
        lambda rng: {"trials_per_block": 105 + 30 * int(rng.integers(3))},
    ),
    "Reversal: `trials_per_block`, 61 values": (
        cg.ReversalTask(),
        lambda rng: {"trials_per_block": int(rng.integers(105, 166))},
    ),
    "Risk: an amount in `options`": (cg.RiskTask(), gamble),
    "Risk: a probability in `options`": (cg.RiskTask(), odds),
    "Risk: `block_order`": (
        cg.RiskTask(block_order="gain"),
        lambda rng: {"block_order": "gain" if rng.random() < 0.5 else "loss"},
    ),
    "Your own task": (Drifting(), lambda rng: {"drift": rng.uniform(0.05, 0.2)}),
}


def rate(env: Any, actions: Sequence[Any]) -> float:
    started = time.process_time()
    if isinstance(env, gym.vector.VectorEnv):
        for batch in actions:
            env.step(batch)
    else:
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
    return len(actions) * getattr(env, "num_envs", 1) / (time.process_time() - started)


def rates(envs: Sequence[Any], size: int | None, steps: int, rounds: int) -> list[float]:
    # A policy's actions are fresh in the cache, so cycle through a few batches.
    drawn = np.random.default_rng(0).integers(2, size=steps if size is None else (27, size))
    actions = drawn.tolist() if size is None else [drawn[at % 27] for at in range(steps)]
    for env in envs:
        env.reset(seed=0)
    return list(np.max([[rate(env, actions) for env in envs] for _ in range(rounds)], axis=0))


def against_peer(rounds: int) -> bool:
    print("| Made with | CartPole | Risk | Reversal |\n|---|---|---|---|")
    met, ids = True, (PEER, RISK, REVERSAL)
    for size in (None, *SIZES):
        envs = [gym.make_vec(x, size, "vector_entry_point") if size else gym.make(x) for x in ids]
        peer, *ours = rates(envs, size, STEPS + 9 if size else 5 * STEPS, rounds)
        label = f"`gym.make_vec`, {size:,}" if size else "`gym.make`"
        cells = " | ".join(f"{one / peer:.1f}×" for one in ours)
        print(f"| {label} | {peer / 1e6:.2f} million | {cells} |", flush=True)
        met &= min(ours) >= AGAINST_PEER * peer
    return met


def with_designs(rounds: int) -> bool:
    print(f"\n| `design=` draws | {' | '.join(f'{n:,} runs' for n in SIZES)} |\n|---|---|---|---|")
    met = True
    for label, (task, design) in DESIGNS.items():
        shares = []
        for size in SIZES:
            envs = task.make_vec(size), task.make_vec(size, design=design)
            # With one step for each reset. Your own task is drawn run by run, which takes long.
            episodes = 1 if size > 1000 and task.kinds is None else 3
            plain, drawn = rates(envs, size, episodes * (task.n_trials + 1), min(rounds, episodes))
            shares.append(drawn / plain)
        print(f"| {label} | {' | '.join(f'{share:.2f}' for share in shares)} |", flush=True)
        met &= min(shares) >= WITH_DESIGN
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    print(f"Steps per second of CPU time; Gymnasium {gym.__version__}, NumPy {np.__version__}\n")
    return 0 if against_peer(rounds) & with_designs(rounds) else 1


if __name__ == "__main__":
    sys.exit(main())
