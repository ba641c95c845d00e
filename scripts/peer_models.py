"""The benchmarks' models as JAX scans, vectorised over blocks and parameter sets.

Parameters have shape [block, ...]. Trial arrays have shape [trial, block].
"""

import functools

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


def _scan(step, state, data, like, score=jax.nn.log_sigmoid):
    def body(carry, trial):
        state, total = carry
        state, log_odds = step(state, *(x.reshape(-1, *[1] * (like.ndim - 1)) for x in trial))
        return (state, total + score(log_odds)), None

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


def encode_general(trials):
    """Each trial's chosen option and outcome, whether it is volatile, and a pair's magnitudes.

    Each participant is one run of learning.
    """
    trials = trials.sort_values(["participant", "block_index", "trial"])
    options = np.unique(trials["choice"])
    columns = [options.searchsorted(trials["choice"]), trials["outcome"]]
    columns.append(trials["volatility"] == "high")
    if "left_magnitude" in trials:
        left, right = trials["left_magnitude"], trials["right_magnitude"]
        columns += [left.where(trials["left"] == option, right) for option in options]
    people = trials["participant"].nunique()
    return tuple(jnp.asarray(np.asarray(column).reshape(people, -1).T) for column in columns)


def four_options(parameters, data):
    """`rw`, with a softmax over four."""
    rate, beta = parameters

    def step(values, chosen, outcome, volatile):
        logits = [beta * value for value in values]
        top = functools.reduce(jnp.maximum, logits)
        own = sum(jnp.where(chosen == i, logit, 0) for i, logit in enumerate(logits))
        score = own - top - jnp.log(sum(jnp.exp(logit - top) for logit in logits))
        values = [
            jnp.where(chosen == i, value + rate * (outcome - value), value)
            for i, value in enumerate(values)
        ]
        return values, score

    return _scan(step, [jnp.zeros_like(beta)] * 4, data, beta, lambda score: score)


def additive(parameters, data):
    """With a rate for each volatility, and beliefs carried across the change."""
    stable_rate, volatile_rate, weight, beta = parameters

    def step(first, chosen, outcome, volatile, first_magnitude, second_magnitude):
        sign = 1.0 - 2.0 * chosen
        lead = weight * (2 * first - 1) + (1 - weight) * (first_magnitude - second_magnitude)
        rate = jnp.where(volatile, volatile_rate, stable_rate)
        return first + rate * ((sign * outcome > 0) - first), sign * beta * lead

    return _scan(step, jnp.full_like(beta, 0.5), data, beta)
