"""A Stable-Baselines3 policy, as an agent that plays all the episodes at once."""

from typing import Any

import numpy as np
from gymnasium.spaces import Space

from choicegym.support.arrays import Floats, Ints


def is_policy(agent: Any) -> bool:
    """Whether it has the `predict` of Stable-Baselines3's algorithms and policies."""
    return hasattr(agent, "predict") and hasattr(agent, "observation_space")


def has_distribution(policy: Any) -> bool:
    return hasattr(getattr(policy, "policy", policy), "get_distribution")


class BatchedPolicy:
    batched = True

    def __init__(self, policy: Any, space: Space[Any], greedy: bool) -> None:
        if (expected := policy.observation_space.shape) != space.shape:
            raise ValueError(
                f"The policy takes observations of shape {expected}, and this task gives "
                f"{space.shape}. If it was trained behind wrappers, pass a function that applies "
                "them."
            )
        # DQN would explore in every episode at once or in none.
        self._policy, self._greedy = policy, greedy or hasattr(policy, "exploration_rate")
        self._normaliser = getattr(policy, "get_vec_normalize_env", lambda: None)()

    def reset(self, episodes: int) -> None:
        self._state: Any = None
        self._starts = np.ones(episodes, bool)

    def act(self, observations: Any) -> Ints:
        actions, self._state = self._policy.predict(
            self._normalised(observations),
            state=self._state,
            episode_start=self._starts,
            deterministic=self._greedy,
        )
        self._starts = np.zeros_like(self._starts)
        return np.asarray(actions)

    def probabilities(self, observations: Any) -> Floats:
        network = getattr(self._policy, "policy", self._policy)
        network.set_training_mode(False)
        seen = network.obs_to_tensor(self._normalised(observations))[0]
        if hasattr(network, "lstm_hidden_state_shape"):
            layers, _, size = network.lstm_hidden_state_shape
            state = self._state or (seen.new_zeros(layers, len(seen), size),) * 2
            found, state = network.get_distribution(seen, state, seen.new_zeros(len(seen)))
            self._state = tuple(part.detach() for part in state)
        else:
            found = network.get_distribution(seen)
        return np.asarray(found.distribution.probs.detach().cpu(), float)

    def _normalised(self, observations: Any) -> Any:
        normaliser = self._normaliser
        return observations if normaliser is None else normaliser.normalize_obs(observations)
