"""Likelihoods and posteriors on simulated data, against the manual's equations written out."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, log_softmax, logsumexp

import choicegym as cg

VALUES = {
    "learning_rate": 0.35,
    "learning_rate_pos": 0.6,
    "learning_rate_neg": 0.2,
    "learning_rate_confirming": 0.5,
    "learning_rate_disconfirming": 0.15,
    "payoff_decay": 0.7,
    "experience_decay": 0.4,
    "indecision_point": 0.25,
    "probability_weight": 0.6,
    "probability_slope": 1.5,
    "inverse_temperature": 2.5,
}
WITH_MAGNITUDES = ("additive", "multiplicative")


def logits(model, v, magnitudes):
    if model == "additive":
        v = 0.6 * v + 0.4 * magnitudes
    elif model == "multiplicative":
        good = np.clip(1.5 * (v - 0.5) + 0.5, 0, 1)
        v = magnitudes * np.where(magnitudes < 0, 1 - good, good)
    elif model == "fu_rp_ip":
        v = v - [0.25, 0]
    return 2.5 * v


def learn(model, v, counts, c, paid):
    r, u = paid[c], 1 - c
    error = r - v[c]
    if model == "ewa":
        v[c] = (0.7 * counts[c] * v[c] + r) / (0.4 * counts[c] + 1)
        counts[c] = 0.4 * counts[c] + 1
    elif model == "confirmation":
        v[c] += (0.5 if error > 0 else 0.15) * error
        v[u] += (0.5 if paid[u] < v[u] else 0.15) * (paid[u] - v[u])
    elif model in WITH_MAGNITUDES:
        v[c] += 0.35 * ((r > 0) - v[c])
        v[u] = 1 - v[c]
    else:
        signed = {"rp": r, "asymmetric": error, "fu_rp": error, "fu_rp_ip": error}
        rate = (0.6 if signed[model] >= 0 else 0.2) if model in signed else 0.35
        v[c] += rate * error
        if model.startswith("fu"):
            v[u] += rate * (-r - v[u])


@pytest.mark.parametrize(
    ("model", "options"),
    [
        *((name, 2) for name in ("rw", "rp", "ewa", "fu", "fu_rp", "fu_rp_ip")),
        *((name, 2) for name in (*WITH_MAGNITUDES, "confirmation")),
        ("asymmetric", 3),
    ],
)
def test_the_likelihood_is_that_of_a_plain_loop(model, options):
    rng, rows, expected = np.random.default_rng(0), [], []
    for person, block, trial in np.ndindex(3, 2, 40):
        if trial == 0:
            v, counts = np.full(options, 0.5 * (model in WITH_MAGNITUDES)), np.zeros(options)
        magnitudes = rng.uniform(0.1, 1, options) * (1 - 2 * block)
        paid = rng.choice([-1, 1], options) * rng.uniform(0.5, 1, options)
        chances = log_softmax(logits(model, v, magnitudes))
        choice = rng.choice(options, p=np.exp(chances))
        learn(model, v, counts, choice, paid)
        row = {"participant": person, "block": block, "trial": trial, "outcome": paid[choice]}
        row |= {"choice": "abc"[choice], "forgone_shown": int(model == "confirmation")}
        for place in range(options):
            name = f"option_{place + 1}"
            row |= {name: "abc"[place], f"{name}_outcome": paid[place]}
            row[f"{name}_magnitude"] = magnitudes[place]
        rows.append(row)
        expected.append(chances[choice])
    trials = pd.DataFrame(rows)
    values = {name: VALUES[name] for name in cg.get_model(model).parameter_names}
    by_trial = cg.regressors(trials, model, values)["log_likelihood"]
    np.testing.assert_allclose(by_trial, expected, atol=1e-10, rtol=0)
    totals = cg.log_likelihood(trials, model, values)
    np.testing.assert_allclose(totals, np.reshape(expected, (3, -1)).sum(axis=1), atol=1e-8, rtol=0)


def phi_approx(x):
    return expit(0.07056 * x**3 + 1.5976 * x)


def rw_log_likelihood(trials, rate, beta):
    values, total = np.zeros((2, *np.shape(rate))), 0.0
    for c, outcome in zip(pd.factorize(trials["choice"])[0], trials["outcome"], strict=True):
        total = total - np.logaddexp(0, -beta * (values[c] - values[1 - c]))
        values[c] += rate * (outcome - values[c])
    return total


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    truth = {
        "learning_rate": phi_approx(rng.normal(-0.2, 0.3, 10)),
        "inverse_temperature": 5 * phi_approx(rng.normal(-0.2, 0.3, 10)),
    }
    return cg.simulate(
        cg.ReversalTask(conditions=["LVLN"]), "rw", 10, parameters=truth, seed=0
    ).trials


def test_mcmc_gives_the_exact_posterior_of_hbayesdms_hierarchy(people):
    """Each person's two effects, and then the two means and SDs, are summed out on grids."""
    x = np.linspace(-2.5, 2.5, 201)
    mu, sigma = (
        a.ravel() for a in np.meshgrid(np.arange(-1.2, 1, 0.04), np.arange(0.0125, 1, 0.025))
    )
    weights = stats.norm.pdf(x, mu[:, None], sigma[:, None])
    weights[weights < 1e-100] = 0  # Subnormal numbers are slow.
    weights /= weights.sum(axis=1, keepdims=True)
    prior = stats.norm.logpdf(mu) + stats.halfnorm.logpdf(sigma, 0, 0.2)
    joint = prior[:, None] + prior
    for _, own in people.groupby("participant"):
        surface = rw_log_likelihood(own, phi_approx(x)[:, None], 5 * phi_approx(x))
        joint += np.log(weights @ np.exp(surface - surface.max()) @ weights.T + 1e-300)
    mass = np.exp(joint - logsumexp(joint))
    posterior = cg.fit(people, "rw", "mcmc", priors="hbayesdm")
    assert posterior.converged
    for name, margin in {"learning_rate": mass.sum(1), "inverse_temperature": mass.sum(0)}.items():
        for quantity, grid in {"mu": mu, "sigma": sigma}.items():
            found, mean = posterior.diagnostics.loc[f"{quantity} {name}"], margin @ grid
            assert abs(found["mean"] - mean) < 4 * found["mcse"]
            assert found["sd"] == pytest.approx(np.sqrt(margin @ (grid - mean) ** 2), rel=0.1)


def test_hbayesdms_form_of_loo_is_the_harmonic_mean_where_that_is_stable(people):
    # With few trials, leaving a person out changes little.
    people = people[people["trial"] <= 15]
    posterior = cg.fit(people, "rw", "mcmc", priors="hbayesdm")
    rates, betas = phi_approx(posterior.parts[0].estimate.draws).transpose(2, 0, 1)
    draws = np.array(
        [
            rw_log_likelihood(own, rate, 5 * beta)
            for (_, own), rate, beta in zip(
                people.groupby("participant"), rates, betas, strict=True
            )
        ]
    )
    expected = np.log(draws.shape[1]) - logsumexp(-draws, axis=1)
    found = posterior.loo("hbayesdm")
    stable = (found["pareto_k"] < 0.7).to_numpy()
    assert stable.sum() >= 5
    np.testing.assert_allclose(found["elpd"][stable], expected[stable], atol=0.1, rtol=0)
