"""Run other RL libraries' own environment checks on both tasks, and train their learners on them.

Needs the `rl` extra and Tianshou 2. Nothing of ours stands between a library and an environment.
Each learner trains briefly and is then benchmarked. Exits with 1 if a check warns or a learner's
weights do not move. How well an agent can learn is the matter of train_agents.py.
"""

import argparse
import sys
import warnings
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
import recurrent_ppo
import torch
from gymnasium.utils.env_checker import check_env as gymnasium_check
from sb3_contrib import RecurrentPPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.env_checker import check_env as sb3_check
from stable_baselines3.common.env_util import make_vec_env
from tensordict import TensorDict
from tianshou.algorithm.modelfree import dqn
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.trainer import OffPolicyTrainerParams
from tianshou.utils.net.common import Net
from torch.nn.utils import parameters_to_vector
from torchrl.envs import GymEnv, GymWrapper, check_env_specs
from torchrl.modules import MLP, EGreedyModule, QValueActor
from torchrl.objectives import DQNLoss, SoftUpdate

import choicegym as cg

TASKS = {
    "choicegym/RiskPairs-v0": lambda rng: {"options": {"a": 10, "b": (0, rng.uniform(10, 30))}},
    "choicegym/Reversal-v0": lambda rng: {"win_probability": rng.uniform(0.6, 0.9)},
}
"""Each with a `design=` that the environment checks also try."""
ENVIRONMENTS = 8
Trained = tuple[Any, float]
"""An agent, and how far its weights moved."""


def run_checks(task: str, **arguments: Any) -> None:
    with warnings.catch_warnings(action="error", category=UserWarning):
        gymnasium_check(gym.make(task, **arguments).unwrapped)
        sb3_check(gym.make(task, **arguments), skip_render_check=False)
    check_env_specs(GymEnv(task, **arguments))
    for mode in ("same_step", "disabled"):
        vector = gym.make_vec(task, ENVIRONMENTS, autoreset_mode=mode, **arguments)
        check_env_specs(GymWrapper(vector))


def train_sb3(algorithm: Any, policy: str, **settings: Any) -> Callable[[str, int], Trained]:
    def train(task: str, steps: int) -> Trained:
        envs = make_vec_env(task, ENVIRONMENTS, seed=0)
        model = algorithm(policy, envs, gamma=0.3, learning_rate=3e-3, seed=0, **settings)
        before = parameters_to_vector(model.policy.parameters()).detach()
        model.learn(steps)
        return model, moved(before, model.policy)

    return train


def train_torchrl(task: str, steps: int) -> Trained:
    torch.manual_seed(0)
    vector = gym.make_vec(task, ENVIRONMENTS, autoreset_mode="same_step")
    envs = GymWrapper(vector, categorical_action_encoding=True)
    envs.set_seed(0)
    size = vector.single_observation_space.shape[0]
    network = MLP(size, 2, num_cells=[64, 64], activation_class=torch.nn.ReLU)
    actor = QValueActor(network, in_keys=["observation"], spec=envs.action_spec_unbatched)
    explore = EGreedyModule(envs.action_spec, eps_init=0.3, eps_end=0.3)
    loss = DQNLoss(actor, action_space="categorical")
    loss.make_value_estimator(gamma=0.3)
    target, optimiser = SoftUpdate(loss, eps=0.9), torch.optim.Adam(loss.parameters(), 3e-3)
    before, state = parameters_to_vector(network.parameters()).detach(), envs.reset()
    for _ in range(steps // (16 * ENVIRONMENTS)):
        batch = []
        with torch.no_grad():
            for _ in range(16):
                played, state = envs.step_and_maybe_reset(explore(actor(state)))
                batch.append(played)
        for _ in range(4):
            optimiser.zero_grad()
            loss(torch.cat(batch))["loss"].backward()
            optimiser.step()
            target.step()

    @torch.no_grad()
    def greedy(observation: Any) -> int:
        return int(actor(TensorDict(observation=torch.from_numpy(observation)))["action"])

    return greedy, moved(before, network)


def train_tianshou(task: str, steps: int) -> Trained:
    torch.manual_seed(0)
    np.random.seed(0)  # noqa: NPY002
    env, envs = gym.make(task), DummyVectorEnv([lambda: gym.make(task)] * ENVIRONMENTS)
    envs.seed(0)
    network = Net(state_shape=env.observation_space.shape, action_shape=2, hidden_sizes=[64, 64])
    policy = dqn.DiscreteQLearningPolicy(
        model=network, action_space=env.action_space, eps_training=0.3
    )
    algorithm = dqn.DQN(
        policy=policy, optim=AdamOptimizerFactory(lr=3e-3), gamma=0.3, target_update_freq=30
    )
    before = parameters_to_vector(network.parameters()).detach()
    buffer = VectorReplayBuffer(steps, ENVIRONMENTS)
    algorithm.run_training(
        OffPolicyTrainerParams(
            training_collector=Collector(algorithm, envs, buffer, exploration_noise=True),
            max_epochs=1,
            epoch_num_steps=steps,
            collection_step_num_env_steps=16 * ENVIRONMENTS,
            update_step_num_gradient_steps_per_sample=1 / 32,
            batch_size=128,
            verbose=False,
            show_progress=False,
        )
    )
    return lambda observation: policy.compute_action(observation), moved(before, network)


def train_single_file(task: str, steps: int) -> Trained:
    envs = gym.make_vec(task, ENVIRONMENTS, autoreset_mode="same_step")
    settings = recurrent_ppo.Settings(rollout_steps=30, minibatches=1)
    untrained, network = (recurrent_ppo.train(envs, count, settings) for count in (0, steps))
    before = parameters_to_vector(untrained.parameters()).detach()
    return recurrent_ppo.Agent(network), moved(before, network)


def moved(before: torch.Tensor, network: torch.nn.Module) -> float:
    return float((parameters_to_vector(network.parameters()).detach() - before).norm())


LEARNERS = {
    "PPO": train_sb3(PPO, "MlpPolicy", n_steps=64, batch_size=128, n_epochs=4),
    "DQN": train_sb3(DQN, "MlpPolicy", train_freq=2, batch_size=64, target_update_interval=500),
    "RecurrentPPO": train_sb3(
        RecurrentPPO,
        "MlpLstmPolicy",
        n_steps=30,
        batch_size=240,
        n_epochs=4,
        policy_kwargs={"lstm_hidden_size": 32, "activation_fn": torch.nn.ReLU},
    ),
    "TorchRL DQN": train_torchrl,
    "Tianshou DQN": train_tianshou,
    "Single-file PPO": train_single_file,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=40_000, help="for each learner and task")
    steps = parser.parse_args().steps
    torch.set_num_threads(1)
    for task, design in TASKS.items():
        run_checks(task)
        run_checks(task, design=design)
        print(f"{task} passes the checks of Gymnasium, Stable-Baselines3 and TorchRL.")
        agents = {}
        for name, train in LEARNERS.items():
            agents[name], change = train(task, steps)
            print(f"{name} trained for {steps:,} steps; its weights moved by {change:.2f}.")
            if not 0 < change < float("inf"):
                sys.exit(f"{name} did not train.")
        result = cg.benchmark(agents, task, references=False, episodes=16, model=None)
        print(result.leaderboard.drop("humans")[["reward", "accuracy"]].round(3))


if __name__ == "__main__":
    main()
