"""Human learning tasks as Gymnasium environments, agents, and fast hierarchical fits."""

import choicegym.envs  # noqa: F401
