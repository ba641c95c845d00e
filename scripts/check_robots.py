"""Score deterministic robots, each tuned to every person, against the people of reiter2017.

The counter is tuned to accuracy, win-stay and lose-shift, and the others to every feature in the
distance. The first five were at hand while its features and weights were chosen, and the last three
were written afterwards.
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
import pandas as pd

import choicegym as cg
from choicegym.studies.benchmarks.distance import distances, features, standardised
from choicegym.studies.benchmarks.dynamics import dynamics
from choicegym.studies.benchmarks.players import Arena
from choicegym.studies.benchmarks.scores import profile
from choicegym.trials.index import index_trials

DATA = Path(__file__).parents[2] / "shared/data/reiter2017/trials.csv"
CANDIDATES = 300
RATES = [(name, "all") for name in ("accuracy", "win_stay", "lose_shift")]


class Robot:
    """Episode k has row k of `settings`, and the rows repeat. Subclasses say when to shift."""

    batched = True

    def __init__(self, settings):
        self.given = np.asarray(settings, float)

    def reset(self, episodes):
        self.settings = self.given[np.arange(episodes) % len(self.given)].T
        self.wanted, self.trial = np.zeros(episodes, int), 0
        self.memory = np.zeros((3, episodes))

    def act(self, observations):
        return observations[np.arange(len(observations)), 2 + self.wanted].astype(int)

    def update(self, observations, actions, rewards):
        self.trial += 1
        self.wanted ^= self.shifts(rewards > 0)


class Counter(Robot):
    """Shifts after k losses, and on every m-th trial."""

    @staticmethod
    def candidates(rng):
        return list(itertools.product(range(1, 7), [*range(2, 41), 50, 60, 80, 1000]))

    def shifts(self, won):
        (k, m), losses = self.settings, self.memory[0]
        losses += ~won
        shift = (losses >= k) | (self.trial % m == 0)
        losses[shift] = 0
        return shift


class Integrator(Robot):
    """Learns values as a model does, always takes the higher, and tires of a long run."""

    @staticmethod
    def candidates(rng):
        return rng.uniform([0.05, 0.05, -0.3, 0], [1, 1, 0.6, 0.1], (CANDIDATES, 4))

    def shifts(self, won):
        (up, down, stickiness, boredom), (lead, run, _) = self.settings, self.memory
        lead += np.where(won, up * (1 - lead), down * (-1 - lead))
        run += 1
        shift = lead + stickiness - boredom * run < 0
        lead[shift], run[shift] = -lead[shift], 0
        return shift


class Doser(Robot):
    """Adds up a softmax learner's probabilities of shifting, and shifts at each whole one."""

    @staticmethod
    def candidates(rng):
        return rng.uniform([0.1, 0.1, -0.5, 0.5], [1, 1, 2.5, 7], (CANDIDATES, 4))

    def shifts(self, won):
        (up, down, stickiness, beta), (lead, owed, _) = self.settings, self.memory
        lead += np.where(won, up * (1 - lead), down * (-1 - lead))
        owed += 1 / (1 + np.exp(beta * lead + stickiness))
        shift = owed >= 0.5
        lead[shift] *= -1
        owed -= shift
        return shift


class Lookup(Robot):
    """Shifts when a weighted sum of its last four choices and wins is below a threshold."""

    @staticmethod
    def candidates(rng):
        wins = rng.uniform(0, 1, (CANDIDATES, 4)) * [2, 1.2, 0.8, 0.6]
        return np.hstack([rng.uniform(-0.4, 1, (CANDIDATES, 4)) * [1.5, 0.8, 0.6, 0.6], wins])

    def reset(self, episodes):
        super().reset(episodes)
        self.memory = np.zeros((2, 4, episodes))

    def shifts(self, won):
        self.memory = np.roll(self.memory, 1, axis=1)
        self.memory[0, 0], self.memory[1, 0] = 1, 2 * won - 1
        shift = (self.settings * self.memory.reshape(8, -1)).sum(axis=0) < 0
        self.memory[..., shift] *= -1
        return shift


class Rota(Robot):
    """Takes from a rota of five how many losses it will bear in each run."""

    @staticmethod
    def candidates(rng):
        return rng.binomial(6, rng.uniform(0.15, 0.7, (CANDIDATES, 1)), (CANDIDATES, 5))

    def shifts(self, won):
        losses, run, _ = self.memory
        losses[:] = np.maximum(losses + np.where(won, -0.34, 1), 0)
        shift = losses >= self.settings[run.astype(int) % 5, np.arange(len(won))]
        losses[shift] = 0
        run += shift
        return shift


class Scout(Robot):
    """Wins earn patience and losses spend it. After a streak of wins it tries the other once."""

    @staticmethod
    def candidates(rng):
        return rng.uniform([0.1, 0.5, 0, 3], [1.2, 3.5, 1.5, 40], (CANDIDATES, 4))

    def shifts(self, won):
        (earned, most, fresh, streak), (patience, wins, scouting) = self.settings, self.memory
        back = scouting > 0
        patience[:] = np.where(
            back, patience, np.minimum(patience + np.where(won, earned, -1), most)
        )
        wins += won
        leaves, scouts = patience < 0, (wins >= streak) & ~back & (patience >= 0)
        patience[leaves], wins[leaves | scouts], scouting[:] = fresh[leaves], 0, scouts
        return leaves | scouts | back


class Moody(Robot):
    """A greedy learner that is loyal in some spells and fickle in others, to bunch its shifts."""

    @staticmethod
    def candidates(rng):
        return rng.uniform([0.1, 0.1, -0.2, 0, 20], [1, 1, 0.5, 0.7, 160], (CANDIDATES, 5))

    def shifts(self, won):
        (up, down, stickiness, swing, period), lead = self.settings, self.memory[0]
        lead += np.where(won, up * (1 - lead), down * (-1 - lead))
        shift = lead + stickiness + swing * np.sin(2 * np.pi * self.trial / period) < 0
        lead[shift] *= -1
        return shift


class Wheel(Doser):
    """A softmax learner whose random numbers are steps of the golden ratio."""

    def shifts(self, won):
        (up, down, stickiness, beta), lead = self.settings, self.memory[0]
        lead += np.where(won, up * (1 - lead), down * (-1 - lead))
        shift = self.trial * 0.618034 % 1 < 1 / (1 + np.exp(beta * lead + stickiness))
        lead[shift] *= -1
        return shift


ROBOTS = (Counter, Integrator, Doser, Lookup, Rota, Scout, Moody, Wheel)


def all_features(trials):
    index = index_trials(trials)
    return profile(index, []).join(dynamics(index))


def tuned(kind, humans, task):
    """For each person, the settings whose play on their schedule is nearest to them."""
    theirs, rng = all_features(humans), np.random.default_rng(0)
    candidates, people = np.array(kind.candidates(rng)), len(theirs)
    robot = kind(np.repeat(candidates, people, axis=0))
    trials = Arena(task, len(robot.given), rng).play(robot, 0, lambda n: None, greedy=False)
    keys = RATES if kind is Counter else features(theirs)
    ours = standardised(all_features(trials), theirs, keys).reshape(len(candidates), people, -1)
    gaps = ((ours - standardised(theirs, theirs, keys)) ** 2).sum(axis=2)
    return kind(candidates[gaps.argmin(axis=0)])


def held_out(humans, splits=200):
    """Half of the people as if they were an agent, against the other half."""
    table, rng, found = all_features(humans), np.random.default_rng(0), []
    for _ in range(splits):
        first, second = np.array_split(rng.permutation(len(table)), 2)
        apart = distances(table.iloc[first], {"held out": table.iloc[second]}, rng, [])
        found.append(apart["times_floor"]["held out"])
    return pd.Series(found)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--seeds", type=int, default=5)
    given = parser.parse_args()
    humans = cg.read_trials(given.data, task="reversal")
    fits = {name: cg.fit(humans, name) for name in cg.ReversalTask.models}
    best = fits[cg.compare(fits).index[0]]
    task = cg.replay(humans, seed=0).task
    robots = {kind.__name__: tuned(kind, humans, task) for kind in ROBOTS}
    players = robots | {best.name: best}
    results = [
        cg.benchmark(players, humans=humans, model=None, seed=seed) for seed in range(given.seeds)
    ]
    table = pd.DataFrame([result.distances["times_floor"] for result in results])
    print(f"Times the floor, over {given.seeds} seeds. The best model by iBIC is {best.name}.")
    print(table.agg(["mean", "min", "max"]).T.round(2).to_string())
    print(results[0].set_apart.loc[list(players)].round(2).to_string())
    ratios = held_out(humans)
    print(
        f"Held-out people: {ratios.mean():.2f}, 89% from", *ratios.quantile([0.055, 0.945]).round(2)
    )
    near = [name for name in robots if table[name].mean() < max(1.5, table[best.name].mean())]
    print(f"Under 1.5 times the floor, or nearer than {best.name}: {', '.join(near) or 'none'}.")


if __name__ == "__main__":
    main()
