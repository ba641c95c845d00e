"""The single-file PPO in scripts/, and the observer that its networks are held against."""

import importlib
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import choicegym as cg

torch = pytest.importorskip("torch")


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "scripts")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield importlib.import_module
    torch.set_num_threads(threads)


def test_it_learns_a_task_that_needs_the_last_outcome(script):
    ppo = script("recurrent_ppo")
    task = cg.ReversalTask(conditions="LVLN", trials_per_block=10, reversals=0, win_probability=1)
    envs = task.make_vec(64, autoreset_mode="same_step", max_episode_steps=8)
    network = ppo.train(envs, 40_000, ppo.Settings(width=24, rollout_steps=10, minibatches=2))
    result = cg.benchmark({"ppo": ppo.Agent(network)}, task, references=False, model=None)
    # Chance is 0.5, and the first of the ten trials is a guess.
    assert result.leaderboard.loc["ppo", "accuracy"] > 0.85


def test_a_rollout_replays_to_its_own_probabilities_and_has_the_right_advantages(script):
    ppo = script("recurrent_ppo")
    family = cg.TaskFamily(
        cg.ReversalTask(conditions="LVLN"),
        lambda rng: {"trials_per_block": int(rng.integers(3, 9))},
    )
    settings = ppo.Settings(rollout_steps=20, discount=0.8, trace_decay=1)
    network = ppo.Network(9, 2, 8)
    play = ppo.rollouts(network, family.make_vec(5, autoreset_mode="same_step"), settings, 0)
    _, rollout = next(play), next(play)
    policy, _, _ = network(rollout.observations, rollout.starts, rollout.memory)
    assert torch.allclose(policy.log_prob(rollout.actions), rollout.log_probabilities, atol=1e-6)
    for run in range(5):
        first, end = rollout.starts[:, run].nonzero().flatten()[:2].tolist()
        discounted = rollout.rewards[first:end, run] @ 0.8 ** torch.arange(end - first)
        target = rollout.values[first, run] + rollout.advantages[first, run]
        assert target == pytest.approx(float(discounted), abs=1e-5)


def test_it_refuses_an_environment_that_spends_a_step_on_each_reset(script):
    with pytest.raises(ValueError, match="same_step"):
        script("recurrent_ppo").train(gym.make_vec("choicegym/Reversal-v0", 2), 1)


@pytest.mark.parametrize(("shortest", "chance"), [(5, 0.9), (20, 0.7)])
def test_the_familys_observer_equals_ours_when_it_knows_the_design(script, shortest, chance):
    study = script("train_across_designs")
    design = {"run_lengths": (shortest, 3 * shortest), "win_probability": chance}
    envs = cg.ReversalTask(**study.TASK, **design).make_vec(2)
    ours, theirs = (
        cg.reference_agent("ideal_observer", envs),
        study.IdealObserver([shortest], [chance]),
    )
    observations, _ = envs.reset(seed=0)
    theirs.reset(2)
    for _ in range(study.N_TRIALS):
        actions = theirs.act(observations)
        expected = ours.expected_rewards(observations)[[0, 1], actions]
        assert np.allclose(np.abs(theirs.lead), expected, atol=1e-9)
        following, rewards, *_ = envs.step(actions)
        ours.update(observations, actions, rewards)
        observations = following
