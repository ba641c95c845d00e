"""Train networks across volatility and noise, and ask whether their learning rates follow the two.

Needs PyTorch. The networks and three other players meet the same new episodes. Each is recorded,
and fitted with a formula on the drawn values. Networks that --out already holds are used again.
"""

import argparse
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure
from recurrent_ppo import Agent, Network, Settings, train

import choicegym as cg
from choicegym.analysis.plots.style import look, styled
from choicegym.support.arrays import Floats, Ints
from choicegym.support.files import atomic_path, refuse_existing
from choicegym.support.progress import progress

SHORTEST_RUNS = (5, 10, 20, 40)
WIN_PROBABILITIES = (0.6, 0.7, 0.8, 0.9)
N_TRIALS = 240
TASK = {"conditions": ["LVLN"], "trials_per_block": N_TRIALS, "exact_wins": False}
# Either choice reveals which option won, so a choice affects only its own reward.
SETTINGS = Settings(rollout_steps=120, minibatches=2, discount=0.0)
TUNING_SEED, TEST_SEED = 1000, 1001
IDEAL, FIXED_RATE = "Ideal observer", "Best fixed rate"


def design(rng: np.random.Generator) -> dict[str, Any]:
    shortest, chance = int(rng.choice(SHORTEST_RUNS)), rng.choice(WIN_PROBABILITIES)
    return {"run_lengths": (shortest, 3 * shortest), "win_probability": chance}


def make_envs(n: int) -> Any:
    return gym.make_vec(
        "choicegym/Reversal-v0", n, autoreset_mode="same_step", design=design, **TASK
    )


def trained(folder: Path, steps: int, seed: int) -> Network:
    weights, envs = folder / f"seed{seed}_{steps}_steps.pt", make_envs(64)
    if not weights.exists():
        with progress(f"Training seed {seed}", steps) as advance:
            network = train(envs, steps, SETTINGS, seed, lambda count, _: advance(count))
        with atomic_path(weights) as scratch:
            torch.save(network.state_dict(), scratch)
    network = Network(envs.single_observation_space.shape[0], 2, SETTINGS.width)
    network.load_state_dict(torch.load(weights, weights_only=True))
    return network


class Tracker:
    """Takes the stimulus that it favours, given which of the two won each trial."""

    def reset(self, episodes: int) -> None:
        self.lead = np.zeros(episodes)
        """Positive where stimulus 0 is favoured."""

    def learn(self, winner: Floats) -> None:
        """`winner` is 1 where stimulus 0 won, and -1 where stimulus 1 did."""
        raise NotImplementedError

    def act(self, observations: Floats) -> Ints:
        if not observations[0, -2]:
            self.learn((observations[:, 4] - observations[:, 5]) * observations[:, -3])
        return np.where((self.lead > 0) == (observations[:, 0] == 1), 0, 1)


class FixedRate(Tracker):
    """The model `fu`. It is greedy unless it has an inverse temperature."""

    def __init__(self, rate: float, inverse_temperature: float = np.inf) -> None:
        self.rate, self.inverse_temperature = rate, inverse_temperature

    def reset(self, episodes: int) -> None:
        super().reset(episodes)
        self.value, self.rng = np.zeros(episodes), np.random.default_rng(0)

    def learn(self, winner: Floats) -> None:
        self.value += self.rate * (winner - self.value)
        self.lead = 2 * self.value + self.rng.logistic(size=len(winner)) / self.inverse_temperature


class FixedBeliefs(Tracker):
    """A Bayesian who takes every episode to have one steady hazard and one win probability."""

    hazard, chance = 0.05, 0.75

    def learn(self, winner: Floats) -> None:
        evidence = winner * (2 * self.chance - 1)
        self.lead = (1 - 2 * self.hazard) * (self.lead + evidence) / (1 + self.lead * evidence)


class IdealObserver(Tracker):
    """Knows the family, and infers the design and the better option exactly.

    Every division of an episode into runs is equally likely. So a hypothesis weighs its likelihood
    so far, times the share of divisions that agree with it.
    """

    def __init__(
        self, shortest_runs: Any = SHORTEST_RUNS, chances: Any = WIN_PROBABILITIES
    ) -> None:
        self.edges = 2 * np.array(chances) - 1
        tasks = (cg.ReversalTask(run_lengths=(x, 3 * x), **TASK) for x in shortest_runs)
        self.plans = [task.runs["low"] for task in tasks]
        self.ways = [count_divisions(*plan.bounds, plan.count) for plan in self.plans]

    def reset(self, episodes: int) -> None:
        super().reset(episodes)
        self.trial, self.weights = 0, []
        for plan, ways in zip(self.plans, self.ways, strict=True):
            # [runs before this one, its trials so far, better option, win probability, episode]
            weights = np.zeros((plan.count, plan.bounds[1], 2, len(self.edges), episodes))
            weights[0, 0] = 1 / ways[plan.count, N_TRIALS]
            self.weights.append(weights)

    def learn(self, winner: Floats) -> None:
        self.trial += 1
        favours = np.array([1, -1])[:, None, None] * self.edges[:, None]
        mass = 0
        for plan, ways, weights in zip(self.plans, self.ways, self.weights, strict=True):
            (shortest, longest), played = plan.bounds, np.arange(plan.bounds[1])[:, None]
            weights *= 1 + favours * winner
            reversing = weights[:-1, shortest - 1 :].sum(axis=1)[:, ::-1]
            weights[:, 1:], weights[:, 0] = weights[:, :-1].copy(), 0
            weights[1:, 0] = reversing
            lengths = np.arange(shortest, longest + 1)
            left = N_TRIALS - self.trial + played - lengths
            endings = ways[-2::-1, left.clip(0, N_TRIALS)] * ((left >= 0) & (lengths > played))
            mass += np.tensordot(endings.sum(axis=-1), weights, 2)
        self.lead = (mass * favours).sum(axis=(0, 1)) / np.sum(mass, axis=(0, 1))


def count_divisions(shortest: int, longest: int, count: int) -> Floats:
    """[k, t]: the ways to cut t trials into k runs."""
    ways, allowed = np.zeros((count + 1, N_TRIALS + 1)), np.arange(longest + 1) >= shortest
    ways[0, 0] = 1
    for runs in range(count):
        ways[runs + 1] = np.convolve(ways[runs], allowed)[: N_TRIALS + 1]
    return ways


def record(player: Any, episodes: int, seed: int) -> pd.DataFrame:
    envs = cg.RecordVectorTrials(make_envs(episodes))
    observations, _ = envs.reset(seed=seed)
    torch.manual_seed(seed)
    player.reset(episodes)
    for _ in range(N_TRIALS):
        observations = envs.step(player.act(observations))[0]
    trials = envs.finished_trials
    # A unit is twice as many reversals, and 0.1 more of the trials that mislead.
    trials["drawn_volatility"] = -np.log2(trials["run_lengths_1"])
    trials["drawn_noise"] = 10 * (1 - trials["win_probability"])
    return trials


def rewards(trials: pd.DataFrame) -> pd.Series:
    return trials.groupby("participant")["outcome"].mean()


def summary(trials: pd.DataFrame, fixed_rate: pd.DataFrame) -> dict[str, str]:
    gain = rewards(trials) - rewards(fixed_rate)
    return {
        "Reward": f"{trials['outcome'].mean():.3f}",
        "Over the fixed rate (SE)": f"{gain.mean():.3f} ({gain.sem():.3f})",
        "Accuracy": f"{(trials['choice'] == trials['best']).mean():.3f}",
    }


def slopes(trials: pd.DataFrame) -> dict[str, str]:
    fit = cg.fit(trials, "fu", formula="~ drawn_volatility + drawn_noise", seed=0)
    effects = fit.effects.set_index(["parameter", "term"]).loc["learning_rate"]
    return {
        "Rate": f"{fit.draws()['learning_rate'].median():.2f}",
        **{
            term: "{estimate:.2f} ({low:.2f} to {high:.2f})".format_map(
                effects.loc[f"drawn_{term}"]
            )
            for term in ("volatility", "noise")
        },
        "Converged": str(fit.converged),
    }


def rates_by_design(trials: pd.DataFrame) -> pd.Series:
    """Each design fitted alone, so that the figure does not assume the formula's shape."""

    def rate(rows: pd.DataFrame) -> float:
        fit = cg.fit(rows, "fu", correlated=False, guessers=False, seed=0)
        return float(fit.draws()["learning_rate"].median())

    designs = trials.groupby(["win_probability", "run_lengths_1"])
    return pd.Series({drawn: rate(rows) for drawn, rows in designs})


@styled
def plot(rates: dict[str, pd.Series], path: Path) -> None:
    figure = Figure(figsize=(3 * len(rates), 3.2), layout="constrained")
    panels = figure.subplots(1, len(rates), sharey=True)
    for axes, (name, by_design) in zip(panels, rates.items(), strict=True):
        for series, chance in enumerate(WIN_PROBABILITIES[::-1]):
            line = by_design.loc[chance]
            axes.plot(2 * line.index, line, label=chance, **look(series))
        means = [2 * shortest for shortest in SHORTEST_RUNS]
        axes.set(title=name, xscale="log", xlabel="Trials between reversals", ylim=(0, None))
        axes.set_xticks(means, map(str, means))
        axes.minorticks_off()
        axes.invert_xaxis()
    panels[0].set(ylabel="Fitted learning rate", ylim=(0, 1.1 * max(map(max, rates.values()))))
    figure.legend(
        *panels[0].get_legend_handles_labels(), title="Win\nprobability", loc="outside right"
    )
    with atomic_path(path) as scratch:
        figure.savefig(scratch, dpi=110, format="png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="for the weights and the figure")
    parser.add_argument("--steps", type=int, default=10_000_000, help="for each network")
    parser.add_argument("--networks", type=int, default=3)
    parser.add_argument("--episodes", type=int, default=800, help="to score and fit each player")
    asked = parser.parse_args()
    picture = asked.out / "learning-rates.png"
    refuse_existing([picture], overwrite=False)
    torch.set_num_threads(1)
    players: dict[str, Any] = {
        f"Network, seed {seed}": Agent(trained(asked.out, asked.steps, seed))
        for seed in range(asked.networks)
    }
    best = max(
        np.arange(0.1, 0.7, 0.05),
        key=lambda rate: record(FixedRate(rate), asked.episodes, TUNING_SEED)["outcome"].mean(),
    )
    print(f"The best fixed rate is {best:.2f}.")
    players |= {IDEAL: IdealObserver(), "Fixed beliefs": FixedBeliefs()}
    players |= {FIXED_RATE: FixedRate(best), "That rate, with softmax": FixedRate(best, 4)}
    tables = {name: record(player, asked.episodes, TEST_SEED) for name, player in players.items()}
    rows = {}
    with progress("Fitting", len(tables), "players") as advance:
        for name, trials in tables.items():
            # A greedy `fu` has no finite inverse temperature to estimate.
            fitted = {} if name == FIXED_RATE else slopes(trials)
            rows[name] = summary(trials, tables[FIXED_RATE]) | fitted
            advance(1)
    print(pd.DataFrame(rows).T.to_string(na_rep=""))
    shown = next(iter(players)), IDEAL, "Fixed beliefs"
    plot({name: rates_by_design(tables[name]) for name in shown}, picture)
    print(f"Wrote {picture}")


if __name__ == "__main__":
    main()
