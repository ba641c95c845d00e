"""Tasks, their schedules, and Gymnasium environments that play them."""

import gymnasium

for _name, _module in (("RiskPairs", "risk_pairs"), ("Reversal", "reversal")):
    # The environments check their own actions and order of calls, so they need no wrappers.
    gymnasium.register(
        f"choicegym/{_name}-v0",
        entry_point=f"choicegym.envs.{_module}:{_name}Env",
        vector_entry_point=f"choicegym.envs.{_module}:{_name}VectorEnv",
        order_enforce=False,
        disable_env_checker=True,
    )
