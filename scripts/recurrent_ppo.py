"""Recurrent PPO in one file of plain PyTorch, to copy and change.

The method is proximal policy optimisation (Schulman et al. 2017, arXiv 1707.06347) with generalised
advantage estimation (Schulman et al. 2016, arXiv 1506.02438). `train` takes any Gymnasium vector
environment with flat observations, discrete actions and `autoreset_mode="same_step"`. Run as a
program, it trains on one of choicegym's tasks and benchmarks the result.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Categorical

import choicegym as cg
from choicegym.support.progress import progress


@dataclass(frozen=True)
class Settings:
    width: int = 48
    rollout_steps: int = 60
    """Steps of each run between updates. Gradients reach this far back in time."""
    epochs: int = 3
    minibatches: int = 4
    learning_rate: float = 5e-3
    """It falls to 0 over the second half of training."""
    discount: float = 0.5
    trace_decay: float = 0.9
    clip: float = 0.2
    value_weight: float = 0.5
    entropy_weight: float = 0.01
    largest_gradient: float = 0.5


class Network(nn.Module):
    """A GRU, whose memory is all that can learn within an episode, under a policy and a value."""

    def __init__(self, n_inputs: int, n_actions: int, width: int) -> None:
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(n_inputs, width), nn.ReLU())
        self.gru = nn.GRU(width, width)
        # The head sees the observation too, so the memory need not hold which option is where.
        self.head = nn.Sequential(
            nn.Linear(width + n_inputs, width), nn.ReLU(), nn.Linear(width, n_actions + 1)
        )

    def blank_memory(self, n_runs: int) -> Tensor:
        return torch.zeros(1, n_runs, self.gru.hidden_size)

    def forward(
        self, observations: Tensor, starts: Tensor, memory: Tensor
    ) -> tuple[Categorical, Tensor, Tensor]:
        """The policy and the values by [step, run], and the memory after the last step.

        `starts` is True on an episode's first step, where the memory is wiped.
        """
        encoded, states = self.encoder(observations), []
        # The GRU takes each stretch in which no episode starts in one call.
        cuts = {0, len(starts), *starts.any(dim=1).nonzero().flatten().tolist()}
        for first, end in pairwise(sorted(cuts)):
            stretch, memory = self.gru(encoded[first:end], memory * ~starts[first, :, None])
            states.append(stretch)
        outputs = self.head(torch.cat([torch.cat(states), observations], dim=-1))
        return Categorical(logits=outputs[..., :-1], validate_args=False), outputs[..., -1], memory


class Rollout(NamedTuple):
    """Tensors by [step, run], and the memory before the first step as [1, run]."""

    observations: Tensor
    starts: Tensor
    actions: Tensor
    log_probabilities: Tensor
    values: Tensor
    rewards: Tensor
    advantages: Tensor
    memory: Tensor


def as_step(array: Any, dtype: torch.dtype = torch.float32) -> Tensor:
    """An array by run, as a sequence of one step."""
    return torch.tensor(array, dtype=dtype)[None]


def estimate_advantages(
    rewards: Tensor, values: Tensor, next_values: Tensor, ends: Tensor, settings: Settings
) -> Tensor:
    """Each step's prediction error, plus the fading errors of the rest of its episode."""
    advantages = rewards + settings.discount * next_values - values
    carried = settings.discount * settings.trace_decay * ~ends
    for step in reversed(range(len(rewards) - 1)):
        advantages[step] += carried[step] * advantages[step + 1]
    return advantages


@torch.no_grad()
def rollouts(network: Network, envs: Any, settings: Settings, seed: int) -> Iterator[Rollout]:
    """Play on for ever, with the network as it is when each rollout is asked for."""
    seen, memory = as_step(envs.reset(seed=seed)[0]), network.blank_memory(envs.num_envs)
    start = torch.ones(1, envs.num_envs, dtype=torch.bool)
    while True:
        first_memory, steps = memory, []
        for _ in range(settings.rollout_steps):
            policy, value, memory = network(seen, start, memory)
            action = policy.sample()
            observations, rewards, terminated, truncated, info = envs.step(action[0].numpy())
            end, final_value = as_step(terminated | truncated, torch.bool), torch.zeros_like(value)
            if (cut := truncated & ~terminated).any():
                # An episode that a time limit cut short was still worth something.
                final = as_step(np.stack(info["final_obs"][cut]))
                final_value[:, cut] = network(final, ~end[:, cut], memory[:, cut])[1]
            taken = seen, start, action, policy.log_prob(action), value, as_step(rewards)
            steps.append((*taken, end, final_value))
            seen, start = as_step(observations), end
        *played, values, paid, ends, final_values = map(torch.cat, zip(*steps, strict=True))
        following = torch.cat([values[1:], network(seen, start, memory)[1]])
        next_values = torch.where(ends, final_values, following)
        advantages = estimate_advantages(paid, values, next_values, ends, settings)
        yield Rollout._make([*played, values, paid, advantages, first_memory])


def loss_of(network: Network, batch: Rollout, settings: Settings) -> Tensor:
    policy, values, _ = network(batch.observations, batch.starts, batch.memory)
    advantages = (batch.advantages - batch.advantages.mean()) / (batch.advantages.std() + 1e-8)
    ratio = (policy.log_prob(batch.actions) - batch.log_probabilities).exp()
    clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
    gain = torch.minimum(ratio * advantages, clipped * advantages)
    value_error = (values - (batch.values + batch.advantages)).square()
    loss: Tensor = settings.value_weight * value_error - settings.entropy_weight * policy.entropy()
    return (loss - gain).mean()


def train(
    envs: Any,
    steps: int,
    settings: Settings = Settings(),
    seed: int = 0,
    report: Callable[[int, float], object] = lambda steps, reward: None,
) -> Network:
    """Train a new network. `report` gets each rollout's number of steps and its mean reward."""
    if envs.metadata["autoreset_mode"] is not gym.vector.AutoresetMode.SAME_STEP:
        raise ValueError("Make the vector environment with autoreset_mode='same_step'.")
    torch.manual_seed(seed)
    n_inputs, n_actions = envs.single_observation_space.shape[0], int(envs.single_action_space.n)
    network = Network(n_inputs, n_actions, settings.width)
    optimiser = torch.optim.Adam(network.parameters(), eps=1e-5)
    n_rollouts = -(-steps // (settings.rollout_steps * envs.num_envs))
    play = rollouts(network, envs, settings, seed)
    for left in range(n_rollouts, 0, -1):
        rollout = next(play)
        optimiser.param_groups[0]["lr"] = settings.learning_rate * min(1, 2 * left / n_rollouts)
        for _ in range(settings.epochs):
            # A minibatch holds whole runs, since the memory must be replayed in order.
            for runs in torch.randperm(envs.num_envs).chunk(settings.minibatches):
                optimiser.zero_grad()
                loss_of(network, Rollout(*(part[:, runs] for part in rollout)), settings).backward()
                nn.utils.clip_grad_norm_(network.parameters(), settings.largest_gradient)
                optimiser.step()
        report(rollout.rewards.numel(), float(rollout.rewards.mean()))
    return network


class Agent:
    """A trained network that plays a batch of episodes, as `choicegym.benchmark` asks."""

    batched = True

    def __init__(self, network: Network) -> None:
        self.network = network

    def reset(self, episodes: int) -> None:
        self.memory = self.network.blank_memory(episodes)

    def act(self, observations: Any) -> Any:
        return self._see(observations).sample()[0].numpy()

    def probabilities(self, observations: Any) -> Any:
        """Call it in place of `act`, since either moves the memory on by a trial."""
        return self._see(observations).probs[0].numpy()

    @torch.no_grad()
    def _see(self, observations: Any) -> Any:
        starts = torch.zeros(1, len(observations), dtype=torch.bool)
        policy, _, self.memory = self.network(as_step(observations), starts, self.memory)
        return policy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", default="choicegym/Reversal-v0")
    parser.add_argument("--steps", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    envs = gym.make_vec(arguments.task, 64, autoreset_mode="same_step")
    with progress("Training", arguments.steps) as advance:
        network = train(envs, arguments.steps, seed=arguments.seed, report=lambda n, _: advance(n))
    print(cg.benchmark({"recurrent_ppo": Agent(network)}, arguments.task, model=None))


if __name__ == "__main__":
    main()
