import math

import gymnasium as gym
import numpy as np
import pytest

import choicegym as cg

REVERSAL = "choicegym/Reversal-v0"


class Bandit(gym.Env):
    """Someone else's bandit: action 1 pays 1 at 80%, and action 0 at 20%."""

    action_space = gym.spaces.Discrete(2)

    def __init__(self, length, observation_space):
        self.length, self.observation_space = length, observation_space

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.steps += 1
        reward = float(self.np_random.random() < (0.2, 0.8)[action])
        return self.observation_space.sample(), reward, self.steps == self.length, False, {}


def run(env, agent, steps):
    (observation, info), history = env.reset(seed=0), []
    for _ in range(steps):
        action = agent.act(observation, info)
        following, reward, terminated, _, info = env.step(action)
        agent.update(observation, action, reward)
        history.append((action, reward))
        observation, info = env.reset() if terminated else (following, info)
    return np.array(history).T


@pytest.mark.parametrize("length", [1, 300])
@pytest.mark.parametrize(
    "space",
    [
        gym.spaces.Discrete(1),
        gym.spaces.Box(0, 1, (9,)),
        gym.spaces.Box(0, 1, (2, 2)),
        gym.spaces.Dict({"cue": gym.spaces.Discrete(3)}),
    ],
)
@pytest.mark.parametrize("name", ["rw", "rp", "bayes", "thompson", "ucb"])
def test_agents_learn_on_other_peoples_bandits(name, space, length):
    env = gym.wrappers.RecordEpisodeStatistics(Bandit(length, space))
    parameters = {
        "rw": {"learning_rate": 0.2},
        "rp": {"learning_rate_pos": 0.2, "learning_rate_neg": 0.1},
        "bayes": {"hazard": 0.02, "win_probability": 0.8},
    }
    if name in parameters:
        agent = cg.make_agent(name, env, seed=0, inverse_temperature=5, **parameters[name])
    else:
        agent = cg.reference_agent(name, env, seed=0)
    assert run(env, agent, 300)[0, 100:].mean() > 0.7


def test_an_agent_and_a_bandit_with_one_seed_draw_independently():
    env = Bandit(1, gym.spaces.Discrete(1))
    actions, rewards = run(env, cg.reference_agent("random", env, seed=0), 2000)
    assert [rewards[actions == a].mean() for a in (0, 1)] == pytest.approx([0.2, 0.8], abs=0.05)


def test_ucb_follows_its_formula():
    env = Bandit(200, gym.spaces.Discrete(1))
    actions, rewards = run(env, cg.reference_agent("ucb", env, window=7, exploration=0.6), 200)
    for trial in range(2, 200):
        recent = slice(max(0, trial - 7), trial)
        paid = [rewards[recent][actions[recent] == action] for action in (0, 1)]
        bounds = [
            x.mean() + math.sqrt(0.6 * math.log(min(trial, 7)) / len(x)) if len(x) else math.inf
            for x in paid
        ]
        assert bounds[int(actions[trial])] == pytest.approx(max(bounds))


def test_thompson_chooses_with_the_posterior_probability():
    envs = gym.make_vec(REVERSAL, 20_000, trials_per_block=20, conditions=["HVLN"])
    agent, (first, _) = cg.reference_agent("thompson", envs, seed=0), envs.reset(seed=0)
    stimulus_0 = first[:, 1].astype(int)
    second = envs.step(stimulus_0)[0]
    agent.update(first, stimulus_0, np.ones(20_000))
    # P(Beta(2, 1) > Beta(1, 1)) = 2/3.
    assert (agent.act(second) == second[:, 1]).mean() == pytest.approx(2 / 3, abs=0.012)


def test_the_oracle_earns_the_designed_wins_in_a_single_environment():
    env = gym.make(REVERSAL)
    rewards = run(env, cg.reference_agent("oracle", env), 540)[1]
    assert (rewards > 0).sum() == 2 * (101 + 88)


@pytest.mark.parametrize("env_id", [REVERSAL, "choicegym/RiskPairs-v0"])
@pytest.mark.parametrize("mode", ["next_step", "same_step"])
def test_the_ideal_observer_plays_on_into_a_second_episode(env_id, mode):
    envs = gym.make_vec(env_id, 4, autoreset_mode=mode)
    agent, earned = cg.reference_agent("ideal_observer", envs, seed=0), []
    observations, _ = envs.reset(seed=0)
    for _ in range(2 * envs.task.n_trials):
        actions = agent.act(observations)
        following, rewards, *_ = envs.step(actions)
        agent.update(observations, actions, rewards)
        observations = following
        earned.append(rewards)
    assert np.mean(earned[envs.task.n_trials :]) > 0.3


def test_misuse_is_named():
    bandit = Bandit(1, gym.spaces.Discrete(1))
    with pytest.raises(ValueError, match="reference agents are"):
        cg.reference_agent("greedy", "risk")
    with pytest.raises(ValueError, match="knows the risk"):
        cg.reference_agent("ideal_observer", bandit)
    with pytest.raises(ValueError, match=r"rewards=\(-1, 1\)"):
        cg.reference_agent("ucb", bandit).update(0, 1, -1.0)
    with pytest.raises(ValueError, match="Discrete"):
        cg.reference_agent("random", gym.make("Pendulum-v1"))
    with pytest.raises(ValueError, match="18 numbers"):
        cg.reference_agent("random", "risk").act(np.zeros(9))
    with pytest.raises(ValueError, match="info"):
        cg.reference_agent("oracle", "reversal").act(gym.make(REVERSAL).reset()[0])
