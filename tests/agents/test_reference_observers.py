"""The ideal observers against enumeration of every schedule that a small design can deal."""

import math
from collections import defaultdict
from itertools import accumulate, combinations, pairwise, permutations, product

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import choicegym as cg
from choicegym.envs.tasks.reversal import CONDITIONS

REVERSAL, RISK = "choicegym/Reversal-v0", "choicegym/RiskPairs-v0"


def play(envs, agent, seed=0):
    """The schedules, and [run, trial, side] of expected rewards, and [run, trial] of actions."""
    observations, _ = envs.reset(seed=seed)
    schedules, expected, taken = envs.schedules, [], []
    for _ in range(envs.task.n_trials):
        expected.append(agent.expected_rewards(observations))
        taken.append(agent.act(observations))
        following, rewards, *_ = envs.step(taken[-1])
        agent.update(observations, taken[-1], rewards)
        observations = following
    return schedules, np.stack(expected, axis=1), np.stack(taken, axis=1)


def every_block(n, runs, chance, exact):
    """The probability of each sequence of winners."""
    lengths = range(runs.bounds[0], runs.bounds[1] + 1)
    if runs.count is None:
        cuts = product(lengths, repeat=math.ceil(n / runs.bounds[0]))
    else:
        cuts = (cut for cut in product(lengths, repeat=runs.count) if sum(cut) == n)
    cuts, total, odds = list(cuts), math.floor(chance * n + 0.5), defaultdict(float)
    for cut, first, offset in product(cuts, (0, 1), range(n if exact else 1)):
        ends, per_run = [0, *(min(end, n) for end in accumulate(cut))], []
        for run, (start, end) in enumerate(pairwise(ends)):
            best, size = (first + run) % 2, end - start
            wins = (end * total + offset) // n - (start * total + offset) // n
            ways = {}
            for winners in product((0, 1), repeat=size):
                won = winners.count(best)
                if not exact:
                    ways[winners] = chance**won * (1 - chance) ** (size - won)
                elif won == wins:
                    ways[winners] = 1 / math.comb(size, wins)
            per_run.append(ways.items())
        for parts in product(*per_run):
            chance_of_cut = 1 / (len(cuts) * 2 * (n if exact else 1))
            odds[sum((p[0] for p in parts), ())] += chance_of_cut * math.prod(p[1] for p in parts)
    prefixes = defaultdict(float)
    for winners, probability in odds.items():
        for length in range(n + 1):
            prefixes[winners[:length]] += probability
    return prefixes


@pytest.mark.parametrize(
    "design",
    [
        {"reversals": {"low": 1, "high": 2}, "run_lengths": {"low": (3, 6), "high": (2, 4)}},
        {"reversals": 2, "run_lengths": (2, 4), "exact_wins": False},
        {"run_lengths": {"low": (6, 7), "high": (4, 4)}},
    ],
)
def test_reversal_observer_has_the_exact_posterior(design):
    envs = gym.make_vec(REVERSAL, 30, trials_per_block=9, experiment=2, **design)
    task = envs.task
    prefixes = {
        name: every_block(9, task.runs[volatility], task.win_probability[noise], task.exact_wins)
        for name, (volatility, noise) in CONDITIONS.items()
    }

    def probability(winners):
        return sum(
            math.prod(prefixes[name][winners[9 * at : 9 * at + 9]] for at, name in enumerate(order))
            for order in task.orders
        )

    runs, expected, _ = play(envs, cg.reference_agent("ideal_observer", envs, seed=0))
    winners = np.where(runs.outcomes[..., 0] > 0, runs.offered[..., 0], runs.offered[..., 1])
    for run, trial in np.ndindex(winners.shape):
        seen = tuple(winners[run, :trial].tolist())
        left_wins = probability((*seen, int(runs.offered[..., 0][run, trial]))) / probability(seen)
        assert expected[run, trial] == pytest.approx(
            [2 * left_wins - 1, 1 - 2 * left_wins], abs=1e-9
        )


def test_risk_observer_has_the_exact_posterior():
    payoffs = {"a": {0: 0.5, 20: 0.5}, "b": {0: 0.3, 10: 0.7}, "c": {0: 0.8, 10: 0.2}}
    counts = dict(zip(combinations("abc", 2), (3, 2, 1), strict=True))
    envs = gym.make_vec(RISK, 25, options=payoffs, pair_counts=counts)
    runs, expected, taken = play(envs, cg.reference_agent("ideal_observer", envs, seed=0))
    sequences = set(permutations([pair for pair, count in counts.items() for _ in range(count)]))
    for run in range(25):
        worlds = dict.fromkeys(product((1, -1), permutations("abc"), permutations("abc")), 1.0)
        offers = list(zip(runs.stimuli[..., 0][run], runs.stimuli[..., 1][run], strict=True))
        for trial, offer in enumerate(offers):
            block, side = trial // 6, taken[run, trial]
            paid = 10 * (runs.outcomes[..., 0], runs.outcomes[..., 1])[side][run, trial]
            means, total = np.zeros(2), 0
            for world, weight in worlds.items():
                sign, deal = world[0] * (-1) ** block, world[1 + block]
                shown = tuple(
                    tuple(sorted(deal[x] for x in o)) for o in offers[6 * block : trial + 1]
                )
                weight *= sum(order[: len(shown)] == shown for order in sequences)
                mean = [sum(x * p for x, p in payoffs[deal[s]].items()) for s in offer]
                means, total = means + weight * sign * np.array(mean) / 10, total + weight
                worlds[world] = weight if trial == 5 else worlds[world]
                worlds[world] *= payoffs[deal[offer[side]]].get(sign * paid, 0)
            assert expected[run, trial] == pytest.approx(means / total, abs=1e-9)


@pytest.mark.parametrize("env_id", [REVERSAL, RISK])
def test_expectations_are_calibrated_on_the_papers_designs(env_id):
    envs = gym.make_vec(env_id, 100)
    runs, expected, _ = play(envs, cg.reference_agent("ideal_observer", envs, seed=0))
    expected, paid = expected[..., 0].ravel(), runs.outcomes[..., 0].ravel()
    for part in np.array_split(expected.argsort(), 5):
        errors = paid[part] - expected[part]
        assert abs(errors.mean()) <= 4 * errors.std() / len(part) ** 0.5 + 1e-9


def test_replayed_reversals_are_followed_at_their_own_hazard():
    best = ["a"] * 5 + ["b"] * 5
    outcome = [1, 1, -1, 1, 1, -1, -1, 1, -1, -1]
    table = pd.DataFrame({"participant": "p", "trial": range(10), "best": best, "outcome": outcome})
    envs = cg.replay(table.assign(choice="a", left="a", right="b"), task="reversal").make_vec()
    _, expected, _ = play(envs, cg.reference_agent("ideal_observer", envs))
    hazard, chance = 1.5 / 10, 8.5 / 11

    def probability(outcomes):
        return sum(
            math.prod(hazard if a != b else 1 - hazard for a, b in pairwise(path))
            * math.prod(
                chance if a == b else 1 - chance for a, b in zip(path, outcomes, strict=True)
            )
            / 2
            for path in product((1, -1), repeat=len(outcomes))
        )

    for trial in range(1, 10):
        wins = probability([*outcome[:trial], 1]) / probability(outcome[:trial])
        assert expected[0, trial, 0] == pytest.approx(2 * wins - 1)


def test_another_design_is_refused_rather_than_misread():
    envs = gym.make_vec(REVERSAL, 4, win_probability=1.0)
    with pytest.raises(ValueError, match="cannot come from the design"):
        play(envs, cg.reference_agent("ideal_observer", "reversal"))
