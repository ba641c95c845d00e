"""The benchmarks' models as JAX scans, vectorised over blocks and parameter sets.

Parameters have shape [block, ...]. Trial arrays have shape [trial, block].
"""

import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)


def encode(trials):
    """The chosen and other options as codes, and the outcome, for blocks of one length.

    Blocks are in the order of participant and then block label.
    """
    trials = trials.sort_values(["participant", "block", "trial"])
    options, length = np.unique(trials["left"]), trials["trial"].max()
    other = trials["left"].where(trials["left"] != trials["choice"], trials["right"])
    columns = (
        options.searchsorted(trials["choice"]),
        options.searchsorted(other),
        trials["outcome"],
    )
    return tuple(jnp.asarray(np.asarray(column).reshape(-1, length).T) for column in columns)


def _scan(step, state, data, like):
    def body(carry, trial):
        state, total = carry
        state, log_odds = step(state, *(x.reshape(-1, *[1] * (like.ndim - 1)) for x in trial))
        return (state, total + jax.nn.log_sigmoid(log_odds)), None

    return jax.lax.scan(body, (state, jnp.zeros_like(like)), data)[0][1]


def fu_rp_ip(parameters, data):
    positive, negative, indecision, beta = parameters

    # The two values always mirror each other, so one is enough.
    def step(first, chosen, other, outcome):
        sign = 1.0 - 2.0 * chosen
        error = outcome - sign * first
        rate = jnp.where(error >= 0, positive, negative)
        return first + sign * rate * error, sign * beta * (2 * first - indecision)

    return _scan(step, jnp.zeros_like(beta), data, beta)


def _five_options(change, beta, data):
    """One array for each option: selects fuse, where gathers and scatters would not."""

    def step(values, chosen, other, outcome):
        mine, theirs = (
            sum(jnp.where(option == i, value, 0) for i, value in enumerate(values))
            for option in (chosen, other)
        )
        new_mine, new_theirs = change(mine, theirs, outcome)
        values = [
            jnp.where(chosen == i, new_mine, jnp.where(other == i, new_theirs, value))
            for i, value in enumerate(values)
        ]
        return values, beta * (mine - theirs)

    return _scan(step, [jnp.zeros_like(beta)] * 5, data, beta)


def hybrid(parameters, data):
    positive, negative, weight, beta = parameters

    def change(mine, theirs, outcome):
        error = jnp.where(jnp.abs(outcome) > 1, weight * outcome, outcome) - mine
        return mine + jnp.where(error > 0, positive, negative) * error, theirs

    return _five_options(change, beta, data)


def forgetful(parameters, data):
    rate, forgetting, beta = parameters

    def change(mine, theirs, outcome):
        return mine + rate * (outcome - mine), theirs * (1 - forgetting)

    return _five_options(change, beta, data)
