"""Agents, the simulator and the likelihood on tasks beyond two options and plain blocks."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

import choicegym as cg
from choicegym.support.pandas_versions import with_usual_text

RW = {"learning_rate": 0.3, "inverse_temperature": 2.0}


class Busy(cg.Task):
    """Up to three of five options, inputs, some complete feedback, and a mood that alternates."""

    inputs = ("cue",)
    option_inputs = ("size",)
    n_examples = 3
    width = 3
    scale = 1

    def make_run(self, rng, order):
        n, shape = 40, (40, self.width)
        options = np.array([rng.permutation(list("vwxyz"))[: self.width] for _ in range(n)], object)
        options[rng.random(n) < 0.3, 0] = None
        return {
            "options": options,
            "outcomes": self.scale * rng.integers(-4, 5, shape) / 4,
            "size": rng.integers(1, 9, shape) / 8,
            "cue": rng.integers(2, size=n),
            "block": np.repeat(["one", "two", "three", "four"], 10),
            "half": np.repeat(["early", "late"], 20),
            "condition": np.where(np.arange(n) % 3, "calm", "tense"),
            "forgone_shown": rng.integers(2, size=n),
        }


def score(p, option, *, trial, shared):
    side = 0.3 * (option.position == 0) * (trial.cue + shared.average)
    return p.inverse_temperature * (option.value + option.size) + side


def learn(p, chosen, other, outcome, *, shared):
    chosen.value += p.learning_rate * (outcome - chosen.value)
    if other.shown:
        other.value += 0.5 * p.learning_rate * (other.outcome - other.value)
    shared.average += 0.2 * (outcome - shared.average)


def fade(p, option, chosen):
    option.value *= 0.9


def lopsided(p, first, second):
    return p.inverse_temperature * (first.value - 0.3 * second.value)


shown = {"inputs": ["cue"], "option_inputs": ["size"], "shared": {"average": 0.0}}
BUSY = cg.Model("busy", list(RW), {"value": 0.0}, None, learn, fade, score=score, **shown)
LOPSIDED = cg.Model("lopsided", list(RW), {"value": 0.0}, lopsided, learn, **shown)
BY_CONDITION = RW | {"learning_rate": {"calm": 0.1, "tense": 0.7}}


def play(agent, env, *, with_info=True):
    """The log-probability of each choice, over two episodes."""
    logs = []
    for seed in (0, 1):
        (observation, info), done = env.reset(seed=seed), False
        while not done:
            chances = agent.probabilities(observation, info if with_info else None)
            action = agent.act(observation, info if with_info else None)
            following, reward, done, _, info = env.step(action)
            agent.update(observation, action, reward)
            observation = following
            logs.append(np.log(chances[action]))
    return logs


@pytest.mark.parametrize("reset", ["block", "participant", "half"])
@pytest.mark.parametrize("dealt", [False, True])
@pytest.mark.parametrize(("model", "width"), [(BUSY, 3), (LOPSIDED, 2)], ids=["busy", "lopsided"])
def test_the_agent_agrees_with_the_likelihood(model, width, dealt, reset):
    env = cg.RecordTrials(Busy(width=width, deals_stimuli=dealt).make_env())
    logs = play(cg.make_agent(model, env, BY_CONDITION, reset=reset, seed=0), env)
    found = cg.regressors(env.trials, model, BY_CONDITION, reset=reset)["choice_probability"]
    np.testing.assert_allclose(np.exp(logs), found.fillna(1), atol=1e-12)


@pytest.mark.parametrize("reset", ["block", "participant", "half"])
def test_the_simulator_agrees_with_the_likelihood(reset):
    options = {"parameters": BY_CONDITION, "reset": reset}
    trials = cg.simulate(Busy(), BUSY, 3, **options, probabilities=True, seed=0).trials
    found = cg.regressors(trials, BUSY, **options).filter(like="probability_option")
    assert found.shape[1] == 3
    np.testing.assert_allclose(trials[found.columns].fillna(0), found.fillna(0), atol=1e-12)


def test_a_preference_that_leans_on_hidden_labels_needs_info():
    env = Busy(width=2, deals_stimuli=True).make_env()
    with pytest.raises(ValueError, match="Pass the info"):
        play(cg.make_agent(LOPSIDED, env, RW, seed=0), env, with_info=False)
    plain = [cg.make_agent("rw", env, RW, seed=0) for _ in range(2)]
    assert play(plain[0], env, with_info=False) == pytest.approx(play(plain[1], env))


def test_an_agent_plays_anyone_elses_bandit():
    class Bandit(gym.Env):
        action_space = gym.spaces.Discrete(4)

    agent = cg.make_agent("rw", Bandit(), RW)
    agent.update(None, 2, 1.0)
    assert agent.probabilities(None)[2] == pytest.approx(np.exp(0.6) / (3 + np.exp(0.6)))


@pytest.mark.parametrize("scale", [0.01, 1000])
def test_the_default_population_behaves_alike_in_any_unit(scale):
    for tasks, model, population in (
        ([Busy(scale=s) for s in (1, scale)], "rw+initial_value", None),
        ([cg.RiskTask(unit=10 / s) for s in (1, scale)], "asymmetric", None),
        ([cg.ReversalTask(payoffs=(s, -s)) for s in (1, scale)], "fu_rp_ip", "mccoy2025"),
    ):
        one, other = (cg.simulate(t, model, 5, population=population, seed=0) for t in tasks)
        assert one.trials.choice.equals(other.trials.choice)


def test_guessers_choose_at_random_and_are_named():
    task, keen = cg.ReversalTask(conditions="LVLN"), RW | {"inverse_temperature": 9}
    options = {"parameters": keen, "probabilities": True, "seed": 0}
    cohort = cg.simulate(task, "rw", 400, guessers=0.25, **options)
    at_chance = (cohort.trials.probability_left == 0.5).groupby(cohort.trials.participant).all()
    assert at_chance.tolist() == cohort.guessers.tolist()
    assert cohort.guessers.mean() == pytest.approx(0.25, abs=0.07)
    assert cg.simulate(task, "rw", 2, **options).guessers is None


def test_parameters_correlate_as_asked_in_each_condition():
    by_domain = {"learning_rate": {"gain": (0, 1), "loss": (-1, 0.5)}}
    pair = ("learning_rate", "inverse_temperature")
    task = cg.RiskTask(pair_counts=1)
    drawn = cg.simulate(
        task, "rw", 4000, population=by_domain, correlations={pair: -0.6}, seed=0
    ).parameters
    for domain, sigma in (("gain", 1), ("loss", 0.5)):
        rate, beta = drawn.xs(domain, level="domain").T.to_numpy()
        assert np.corrcoef(logit(rate), np.log(beta))[0, 1] == pytest.approx(-0.6, abs=0.04)
        assert logit(rate).std() == pytest.approx(sigma, rel=0.05)
    assert drawn.inverse_temperature.groupby("participant").nunique().max() == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reset": "session"}, "no condition of this task"),
        ({"guessers": 20}, "share from 0 to 1"),
        ({"correlations": {tuple(RW): 1.2}}, "No population has"),
        ({"correlations": {tuple(RW): 0.2}, "parameters": RW}, "is fixed"),
        ({"correlations": {"learning_rate": 0.2}}, "pairs of parameters"),
        ({"model": "additive"}, "magnitude"),
    ],
)
def test_what_cannot_be_simulated_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        cg.simulate(**{"task": "reversal", "model": "rw", "n": 2} | options)


def test_a_streamed_cohort_is_the_one_in_memory(tmp_path):
    options = {"reset": "participant", "guessers": 0.5, "seed": 0}
    files = cg.simulate_to_parquet(tmp_path / "cohort.parquet", Busy(), BUSY, 6, **options)
    cohort = cg.simulate(Busy(), BUSY, 6, **options)
    pd.testing.assert_frame_equal(with_usual_text(pd.read_parquet(files.trials)), cohort.trials)
    assert pd.read_parquet(files.parameters).guesser.tolist() == cohort.guessers.tolist()


def test_a_twin_who_chooses_surely_repeats_the_table():
    sure = {"learning_rate": {"calm": 0.13, "tense": 0.71}, "inverse_temperature": 1e6}
    model = cg.Model("sure", list(RW), {"value": 0.0}, None, learn, score=untied, **shown)
    trials = cg.simulate(Busy(), model, 3, parameters=sure, reset="participant", seed=0).trials
    trials = trials.assign(scored=np.arange(len(trials)) % 2).sample(frac=1, random_state=0)
    twin = cg.replay_cohort(model, trials, sure, reset="participant", seed=1)
    pd.testing.assert_frame_equal(twin.trials, trials, check_like=True)
    assert not cg.replay_cohort(model, trials, sure, seed=1).trials.choice.equals(trials.choice)


def untied(p, option):
    return p.inverse_temperature * (option.value + 0.0123 * option.position)


@pytest.mark.parametrize(
    "design",
    [
        {"options": 3},
        {"options": 3, "feedback": "complete"},
        {"options": 4, "independent": True, "other_probability": 0.3, "feedback": "complete"},
        {"magnitudes": (1, 9)},
    ],
)
def test_the_ideal_observer_is_calibrated_and_beats_the_textbook_agents(design):
    envs = gym.make_vec("choicegym/Reversal-v0", 150, conditions="HVLN", exact_wins=False, **design)
    earned, expected = {}, []
    for name in ("random", "thompson", "ucb", "ideal_observer"):
        agent, rewards = cg.reference_agent(name, envs, seed=0), []
        observations, _ = envs.reset(seed=0)
        for _ in range(135):
            actions = agent.act(observations)
            if name == "ideal_observer":
                expected.append(agent.expected_rewards(observations).max(axis=1))
            following, paid, *_ = envs.step(actions)
            agent.update(observations, actions, paid)
            observations = following
            rewards.append(paid)
        earned[name] = np.mean(rewards)
    assert max(earned, key=earned.get) == "ideal_observer" and earned["ucb"] > earned["random"]
    assert np.mean(expected) == pytest.approx(earned["ideal_observer"], abs=0.04 * np.std(rewards))


def test_recovery_from_a_fit_of_your_own_task_carries_learning_as_the_fit_did():
    class Steady(cg.Task):
        def make_run(self, rng, order):
            outcomes = rng.normal([0.5, 0, -0.5], 1, (60, 3))
            return {"options": list("abc"), "outcomes": outcomes, "block": np.arange(60) // 2}

    trials = cg.simulate(Steady(), "rw", 40, reset="participant", seed=0).trials
    found = cg.recover(cg.fit(trials, "rw", reset="participant"), replicates=1, workers=1)
    # Twins who restarted every other trial would be fitted as nearly random.
    assert abs(found.parameters.bias.xs("inverse_temperature", level="parameter").item()) < 0.8


def test_complete_feedback_teaches_the_risk_observer_sooner():
    early = {}
    for feedback in ("partial", "complete"):
        envs = gym.make_vec("choicegym/RiskPairs-v0", 300, feedback=feedback)
        agent, correct = cg.reference_agent("ideal_observer", envs, seed=0), []
        observations, _ = envs.reset(seed=0)
        for _ in range(12):
            actions = agent.act(observations)
            following, paid, _, _, info = envs.step(actions)
            agent.update(observations, actions, paid)
            observations = following
            correct.extend(info["correct"][info["correct"] >= 0])
        early[feedback] = np.mean(correct)
    assert early["complete"] > early["partial"] + 0.03
