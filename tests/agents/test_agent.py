import gymnasium as gym
import numpy as np
import pytest

import choicegym as cg

TWO_OPTIONS_ONLY = {"bayes", "vkf", "hgf", "fu", "fu_rp", "fu_rp_ip"}
EVERY_MODEL = [name for name, model in cg.MODELS.items() if not model.option_inputs]
EVERY_MODEL += [
    "hybrid+trace",
    "rw+initial_value+trace",
    "prl_ewa",
    "rw+forgetting+lapse+side_bias",
]
CASES = [("Reversal", model) for model in EVERY_MODEL]
CASES += [("RiskPairs", model) for model in EVERY_MODEL if model not in TWO_OPTIONS_ONLY]
RW = {"learning_rate": 0.3, "inverse_temperature": 3.0}


def follow(agent, env, trials):
    """The agent's probability of left on each trial, as it meets the choices in `trials`."""
    observation, info = env.reset(seed=0)
    found = []
    for action, outcome in zip(trials["choice"] == trials["right"], trials["outcome"], strict=True):
        found.append(agent.probabilities(observation, info)[0])
        following, reward, _, _, info = env.step(int(action))
        assert reward == outcome
        agent.update(observation, int(action), reward)
        observation = following
    return found


@pytest.mark.parametrize(("task", "model"), CASES)
def test_agent_simulator_and_likelihood_agree_on_every_trial(task, model):
    cohort = cg.simulate(f"choicegym/{task}-v0", model, n=1, probabilities=True, seed=3)
    trials, parameters = cohort.trials, cohort.parameters.iloc[0].to_dict()
    env = cg.replay(trials).make_env()
    played = follow(cg.make_agent(model, env, **parameters), env, trials)
    np.testing.assert_allclose(trials["probability_left"], played, atol=1e-12)
    np.testing.assert_allclose(
        cg.regressors(trials, model, parameters)["probability_left"], played, atol=1e-12
    )
    chosen = np.where(trials["choice"] == trials["left"], played, 1 - np.array(played))
    total = cg.log_likelihood(trials, model, parameters).item()
    assert total == pytest.approx(np.log(chosen).sum(), abs=1e-8)


def test_parameters_by_condition_follow_info():
    parameters = {"learning_rate": {"gain": 0.1, "loss": 0.8}, "inverse_temperature": 2.0}
    trials = cg.simulate(
        "risk", "rw", n=1, parameters=parameters, probabilities=True, seed=0
    ).trials
    env = cg.replay(trials).make_env()
    agent = cg.make_agent("rw", env, **parameters)
    np.testing.assert_allclose(follow(agent, env, trials), trials["probability_left"])
    with pytest.raises(ValueError, match="pass the info"):
        agent.act(env.reset(seed=0)[0])


def test_act_draws_by_the_probabilities_and_changes_nothing():
    env = gym.make("choicegym/Reversal-v0")
    agent = cg.make_agent("rw", env, seed=0, **RW)
    first, _ = env.reset(seed=0)
    second, reward, *_ = env.step(0)
    agent.update(first, 0, reward)
    right = agent.probabilities(second)[1]
    assert abs(right - 0.5) == pytest.approx(1 / (1 + np.exp(-0.9)) - 0.5)
    assert np.mean([agent.act(second) for _ in range(10_000)]) == pytest.approx(right, abs=0.02)
    agent.reset()
    assert agent.probabilities(second).tolist() == [0.5, 0.5]


def test_a_seed_repeats_the_choices():
    env = gym.make("choicegym/RiskPairs-v0")
    observation, _ = env.reset(seed=0)
    agents = [cg.make_agent("random", env, seed=seed) for seed in (1, 1, 2)]
    a, b, c = ([agent.act(observation) for _ in range(50)] for agent in agents)
    assert a == b != c


@pytest.mark.parametrize(
    ("model", "parameters", "message"),
    [
        ("rw", {"learning_rate": 0.3}, "needs a value for inverse_temperature"),
        ("rw", RW | {"alpha": 1}, "has no alpha"),
        ("rw", RW | {"learning_rate": 1.5}, "from 0 to 1"),
        ("rw", RW | {"learning_rate": float("nan")}, "finite"),
        ("rw", RW | {"learning_rate": {"gain": 0.1}}, "every level"),
        ("bayes", {"hazard": 0.1, "win_probability": 0.8, "inverse_temperature": 1}, "two options"),
    ],
)
def test_bad_parameters_are_refused(model, parameters, message):
    with pytest.raises(ValueError, match=message):
        cg.make_agent(model, gym.make("choicegym/RiskPairs-v0"), **parameters)


@pytest.mark.parametrize("action", [-1, 2, 0.5])
def test_bad_actions_are_refused(action):
    env = gym.make("choicegym/Reversal-v0")
    with pytest.raises(ValueError, match="action must be 0"):
        cg.make_agent("rw", env, **RW).update(env.reset(seed=0)[0], action, 1.0)


def test_a_transformed_observation_is_refused():
    env = gym.wrappers.NormalizeObservation(gym.make("choicegym/Reversal-v0"))
    with pytest.raises(ValueError, match="not one-hot"):
        cg.make_agent("rw", env, RW).act(env.reset(seed=0)[0])
