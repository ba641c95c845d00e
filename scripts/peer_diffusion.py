"""`rw+initial_value+ddm` in JAX and NumPyro, as someone who wanted it fast would write it.

The density is the same two-series form as ours, with one logarithm and two exponentials a trial.
"""

import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)

START = 0.5


def encode(trials):
    """[trial, pair and participant], padded. Each pair is learned alone, so scans are short."""
    series = trials.groupby(["participant", "option_1"], sort=True)
    place, column = series.cumcount().to_numpy(), series.ngroup().to_numpy()
    arrays = np.zeros((4, place.max() + 1, column.max() + 1))
    sign = np.where(trials["choice"] == trials["option_1"], 1.0, -1.0)
    arrays[:, place, column] = sign, trials["outcome"], trials["rt"], np.ones(len(trials))
    owner = np.empty(column.max() + 1, int)
    owner[column] = trials.groupby("participant", sort=True).ngroup()
    return jnp.asarray(arrays), owner


def log_density(rt, drift, boundary, wait):
    time = jnp.maximum(rt - wait, 1e-9)
    u = time / boundary**2
    small, rate = u < 1 / (2 * jnp.pi), 1 / u
    q = jnp.exp(jnp.maximum(jnp.where(small, -rate, -4 * jnp.pi**2 * u), -80))
    exponent = jnp.where(small, -rate / 8, -(jnp.pi**2) * u / 2)
    exponent += drift * (boundary - drift * time) / 2
    scale = jnp.where(small, rate * jnp.sqrt(rate / (8 * jnp.pi)), jnp.pi) / boundary**2
    own = scale * (1 + q * (5 * q * q - 3)) * jnp.exp(jnp.maximum(exponent, -80))
    return jnp.log(0.95 * own + 0.005)


def _learn(values, rate, sign, outcome):
    first, second = values
    lead = sign * (first - second)
    first = jnp.where(sign > 0, first + rate * (outcome - first), first)
    second = jnp.where(sign < 0, second + rate * (outcome - second), second)
    return (first, second), lead


def in_one_scan(parameters, data):
    """For many parameter sets, as [series, set]. Nothing is kept for each trial."""
    rate, beta, boundary, wait = parameters

    def step(carry, trial):
        sign, outcome, rt, real = (x[:, None] for x in trial)
        values, lead = _learn(carry[0], rate, sign, outcome)
        return (values, carry[1] + real * log_density(rt, beta * lead, boundary, wait)), None

    start = jnp.full_like(rate, START)
    return jax.lax.scan(step, ((start, start), jnp.zeros_like(rate)), tuple(data))[0][1]


def hierarchy(trials):
    """A NumPyro model with our priors, and a start near the data.

    Boundaries and non-decision times are centred, since each person's are well known.
    """
    import numpyro
    import numpyro.distributions as dist

    (sign, outcome, rt, real), owner = encode(trials)
    steps, series = np.nonzero(np.asarray(real))
    person, times, count = owner[series], rt[steps, series], owner.max() + 1
    centre = jnp.log(jnp.array([0.4 / 0.6, 3.0, 1.6, 0.35]))
    spread = jnp.array([1.2, 0.8, 0.5, 0.6])

    def model():
        mu = numpyro.sample("mu", dist.Normal(centre, spread))
        sigma = numpyro.sample("sigma", dist.HalfNormal(spread))
        weak = mu[:2] + sigma[:2] * numpyro.sample("z", dist.Normal().expand([count, 2]))
        timing = jnp.exp(numpyro.sample("x", dist.Normal(mu[2:], sigma[2:]).expand([count, 2])))
        rate, start = jax.nn.sigmoid(weak[owner, 0]), jnp.full(len(owner), START)
        leads = jax.lax.scan(
            lambda values, trial: _learn(values, rate, *trial), (start, start), (sign, outcome)
        )[1]
        drift = jnp.exp(weak[:, 1])[person] * leads[steps, series]
        numpyro.factor("responses", log_density(times, drift, *timing[person].T).sum())

    fastest = trials.groupby("participant", sort=True)["rt"].quantile(0.05).to_numpy()
    start = {"mu": centre, "sigma": spread / 2, "z": jnp.zeros((count, 2))}
    return model, start | {"x": jnp.log(np.column_stack([np.full(count, 1.6), 0.8 * fastest]))}
