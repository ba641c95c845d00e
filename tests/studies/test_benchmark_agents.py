"""The benchmark's fresh starts, batches, likelihoods and dynamics."""

import random
import threading

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import choicegym as cg
from choicegym.studies.benchmarks.dynamics import dynamics
from choicegym.trials.index import index_trials

QUICK = {"references": False, "model": None, "episodes": 4}
SHORT = cg.ReversalTask(trials_per_block=40, conditions=["HVLN", "HVHN"])
VALUES = {"learning_rate": 0.4, "inverse_temperature": 2.0}
CALLS = []


@pytest.fixture(scope="module")
def people():
    trials = cg.simulate(SHORT, "fu", n=9, seed=0).trials
    missed = np.random.default_rng(0).random(len(trials)) < 0.05
    trials = trials.assign(**{name: trials[name].mask(missed) for name in ("choice", "outcome")})
    return trials[(trials.participant != "sim003") | (trials.trial <= 25)]


def actions(agent, seed=0):
    trials = cg.benchmark({"it": agent}, SHORT, seed=seed, **QUICK).trials["it"]
    return (trials["choice"] == trials["right"]).to_numpy().reshape(4, -1)


class OwnGenerator:
    def __init__(self):
        self.parts = {"rng": np.random.default_rng(0)}

    def act(self, observation):
        return int(self.parts["rng"].integers(2))


class SeedsOnReset(OwnGenerator):
    reset = OwnGenerator.__init__


def with_closure():
    rng = random.Random(0)
    return lambda observation: rng.randrange(2)


def draws_globally(observation):
    return int(np.random.rand() + random.random() > 1)  # noqa: NPY002


def check_chance(agent):
    first = actions(agent)
    assert len(np.unique(first, axis=0)) == 4
    assert np.array_equal(first, actions(agent)) and not np.array_equal(first, actions(agent, 1))


@pytest.mark.parametrize(
    "agent", [OwnGenerator, OwnGenerator(), SeedsOnReset(), with_closure(), draws_globally]
)
def test_episodes_differ_and_the_seed_fixes_them(agent):
    state = random.getstate()
    check_chance(agent)
    assert random.getstate() == state


def test_the_seed_fixes_pytorch_for_a_function():
    torch = pytest.importorskip("torch", reason="needs the torch extra")
    layer = torch.nn.Linear(9, 2)
    check_chance(lambda seen: torch.multinomial(layer(torch.tensor(seen)).softmax(0), 1).item())


class Counting:
    calls = 0

    def __call__(self, observation):
        self.calls += 1
        return int(self.calls > 10)


def counts_in_a_closure():
    calls = 0

    def agent(observation):
        nonlocal calls
        calls += 1
        return int(calls > 10)

    return agent


def counts_in_a_global(observation):
    CALLS.append(1)
    return int(len(CALLS) > 10)


@pytest.mark.parametrize("agent", [Counting(), counts_in_a_closure(), counts_in_a_global])
def test_no_memory_carries_between_episodes(agent):
    assert (actions(agent) == (np.arange(80) >= 10)).all()


def test_an_agent_that_cannot_be_copied_is_noted():
    lock = threading.Lock()
    assert "could not be copied" in str(
        cg.benchmark(lambda seen: int(lock.locked()), SHORT, **QUICK)
    )


class BatchedLearner:
    """`rw`, for all the episodes at once."""

    batched = True

    def reset(self, episodes):
        self.values, self.rng = np.zeros((episodes, 2)), np.random.default_rng(0)

    def probabilities(self, observations):
        self.values[observations[:, -2] == 1] = 0
        self.offers = SHORT.layout.offers(observations)
        weights = np.exp(
            VALUES["inverse_temperature"] * np.take_along_axis(self.values, self.offers, 1)
        )
        return weights / weights.sum(axis=1, keepdims=True)

    def act(self, observations):
        return 1 * (self.rng.random(len(observations)) < self.probabilities(observations)[:, 1])

    def update(self, observations, actions, rewards):
        chosen = np.arange(len(actions)), self.offers[np.arange(len(actions)), actions]
        self.values[chosen] += VALUES["learning_rate"] * (rewards - self.values[chosen])


class Wrapped:
    def reset(self):
        inner = cg.make_agent("rw", SHORT, **VALUES)
        self.act, self.update, self.probabilities = inner.act, inner.update, inner.probabilities

    def act(self, observation): ...

    def probabilities(self, observation): ...


def test_a_batched_agent_is_fitted_back():
    check_chance(BatchedLearner())
    result = cg.benchmark(BatchedLearner, SHORT, references=False, model="rw", episodes=125)
    assert result.parameters["median"].tolist() == pytest.approx(list(VALUES.values()), rel=0.1)


def test_every_kind_of_agent_gives_the_same_likelihood(people):
    agents = {"ours": cg.make_agent("rw", SHORT, **VALUES), "batched": BatchedLearner()}
    agents |= {"in turn": Wrapped(), "random": "random", "none": lambda observation: 0}
    table = cg.benchmark(agents, SHORT, humans=people, **QUICK).likelihoods["log_likelihood"]
    exact = cg.log_likelihood(people, "rw", VALUES).sum() / people["choice"].count()
    expected = {"ours": exact, "batched": exact, "in turn": exact, "random": -np.log(2)}
    assert table.to_dict() == pytest.approx(expected)


def test_a_likelihood_says_whether_the_people_were_seen(people):
    others = cg.simulate(SHORT, "fu", n=9, seed=1).trials
    agents = {"seen": cg.fit(people, "fu"), "other": cg.fit(others, "fu"), "fu": "fu"}
    table = cg.benchmark(agents, SHORT, humans=people, **QUICK).likelihoods
    assert table["basis"][list(agents)].tolist() == [
        "fitted to these people",
        "as given",
        "cross-validated",
    ]
    assert table.index[0] == "seen"


def test_unsound_probabilities_are_noted(people):
    class Unsound(BatchedLearner):
        def probabilities(self, observations):
            return 0.9 * super().probabilities(observations)

    result = cg.benchmark(Unsound(), SHORT, humans=people, **QUICK)
    assert result.likelihoods is None and "sum to 1" in str(result)


def test_the_network_learns_from_the_humans_and_plays(people):
    pytest.importorskip("torch", reason="needs the torch extra")
    result = cg.benchmark(cg.GRU(steps=10), SHORT, humans=people, reset="block", **QUICK)
    assert result.likelihoods["basis"]["gru"] == "cross-validated"
    assert np.isfinite(result.distances["distance"]["gru"])


def test_the_weights_are_those_of_the_usual_regression():
    rng, rows = np.random.default_rng(0), [(1, 1)] * 4
    for _ in range(6000):
        logit = sum(c * (0.5 + r) / lag for lag, (c, r) in enumerate(rows[:-5:-1], 1))
        rows.append((np.sign(logit + rng.logistic()), rng.choice([-1, 1])))
    table = pd.DataFrame(rows, columns=["choice", "outcome"]).astype(int)
    past = [
        x.shift(lag) for x in (table.choice, table.choice * table.outcome) for lag in range(1, 5)
    ]
    usual = sm.Logit(table.choice[4:] > 0, np.column_stack(past)[4:]).fit(disp=False).params
    table = table.assign(
        participant=1, trial=range(len(table)), choice=table.choice.map({1: "a", -1: "b"})
    )
    found = dynamics(index_trials(table))[["choice_weight", "reward_weight"]].iloc[0]
    np.testing.assert_allclose(found, usual, atol=0.01)


def test_run_lengths_and_the_reversal_curve_by_hand():
    table = pd.DataFrame({"choice": list("abbaaaabbb"), "best": list("aaaabbbbbb"), "outcome": 1})
    found = dynamics(index_trials(table.assign(participant=1, trial=range(10)))).iloc[0]
    assert found["run_length"].tolist() == [0.1, 0.5, 0.4, 0, 0]
    assert found["after_reversal"].tolist()[:3] == [0, 1, 1]


class Counter:
    """Shifts after two losses, and on every eleventh trial."""

    def __init__(self):
        self.wanted = self.losses = self.trial = 0

    def act(self, observation):
        return int(observation[2 + self.wanted])

    def update(self, observation, action, reward):
        self.trial, self.losses = self.trial + 1, self.losses + (reward < 0)
        if self.losses == 2 or self.trial % 11 == 0:
            self.wanted, self.losses = 1 - self.wanted, 0


def test_a_counter_is_set_apart_by_its_regularity(reiter, tmp_path):
    result = cg.benchmark(
        [Counter, "fu_rp_ip"], "reversal", humans=reiter, **QUICK | {"episodes": 44}
    )
    ratios = result.distances["times_floor"]
    assert ratios["Counter"] > 1.5 > ratios["fu_rp_ip"]
    assert result.set_apart.loc["Counter"].index[0][0] == "regularity"
    assert "What sets each agent apart" in result.write(tmp_path).read_text("utf-8")


def test_published_figures_say_how_little_they_compare():
    result = cg.benchmark(["random", "ideal_observer"], "risk", references=False, episodes=24)
    assert "That of random is not" in str(result) and "Measures compared: only 3" in str(result)
    guessed = result.parameters.loc["random"]
    assert not guessed["identified"].any() and guessed["percentile"].isna().all()
    figures = result.plots()
    assert len(figures["measures"].axes) == 3
    assert all(axes.get_xlabel() for figure in figures.values() for axes in figure.axes)


def test_a_tiny_effect_is_no_finding():
    from choicegym.studies.benchmarks.published import _row

    noise = np.random.default_rng(0).normal(0, 0.005, 200)
    assert [_row("", pd.Series(noise - size), -1)["shown"] for size in (0.003, 0.03)] == [
        False,
        True,
    ]
