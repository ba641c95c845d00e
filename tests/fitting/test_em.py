"""The optimisers and integrals against quadrature and SciPy, on an independent likelihood."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import expit, logsumexp

import choicegym as cg
from choicegym.fitting.em import importance
from choicegym.fitting.em.iteration import Iteration
from choicegym.fitting.em.many_priors import log_evidences
from choicegym.fitting.likelihood.problem import independent_problems

PAPERS = {"correlated": False, "guessers": False}


def rw_log_likelihood(trials, rate, beta):
    """Vectorised over parameters, for one participant's two-option run."""
    values, total = np.zeros((2, *np.shape(rate))), 0.0
    for choice, outcome in trials.dropna(subset="choice")[["choice", "outcome"]].to_numpy():
        c = int(choice) - 1
        total = total - np.logaddexp(0, -beta * (values[c] - values[1 - c]))
        values[c] += rate * (outcome - values[c])
    return total


class Grid:
    def __init__(self, trials):
        self.axes = np.linspace(-8, 9, 171), np.linspace(-2, 4, 151)
        self.points = np.stack(np.meshgrid(*self.axes, indexing="ij"), axis=-1)
        rate, beta = expit(self.points[..., 0]), np.exp(self.points[..., 1])
        self.surfaces = np.array(
            [rw_log_likelihood(t, rate, beta) for _, t in trials.groupby("participant")]
        )
        self.likelihoods = np.exp(self.surfaces)

    def joint(self, mu, sigma):
        return self.surfaces + stats.norm.logpdf(self.points, mu, sigma).sum(axis=-1)

    def evidence(self, mu, sigma):
        rate, beta = map(stats.norm.pdf, self.axes, mu, sigma)
        return np.log(self.likelihoods @ beta @ rate * 0.1 * 0.04)


@pytest.fixture(scope="module")
def grid(reversals):
    return Grid(reversals)


def population(fit):
    return fit.population["mu"].to_numpy(), fit.population["sigma"].to_numpy()


@pytest.mark.parametrize("method", ["em", "laplace-em"])
@pytest.mark.parametrize("seed", range(3))
def test_log_evidence_matches_quadrature_with_two_modes(reversals, grid, method, seed):
    fit = cg.fit(reversals, "rw", method, **PAPERS, seed=seed)
    exact = grid.evidence(*population(fit))
    np.testing.assert_allclose(fit.participants["log_evidence"], exact, atol=0.02, rtol=0)
    assert abs(fit.log_evidence - exact.sum()) < 4 * fit.log_evidence_error
    assert fit.ibic == pytest.approx(-2 * fit.log_evidence + 4 * np.log(22 * 160 - 23))


def test_em_finds_the_exact_maximum_and_its_curvature(reversals, grid):
    fit = cg.fit(reversals, "rw", **PAPERS)

    def loss(x):
        return -grid.evidence(x[:2], x[2:]).sum()

    exact = optimize.minimize(loss, [0, 1, 1, 0.5], method="BFGS").x
    np.testing.assert_allclose(np.concatenate(population(fit)), exact, atol=0.03)
    steps = 0.01 * np.eye(4)
    hessian = [
        [
            loss(exact + a + b) - loss(exact + a - b) - loss(exact - a + b) + loss(exact - a - b)
            for a in steps
        ]
        for b in steps
    ]
    errors = np.sqrt(np.linalg.inv(np.array(hessian) / 4e-4).diagonal())
    np.testing.assert_allclose(fit.population["mu_se"], errors[:2] * np.sqrt(22 / 21), rtol=0.1)
    np.testing.assert_allclose(fit.population["sigma_se"], errors[2:], rtol=0.2)


def test_individual_intervals_match_quadrature(reversals, grid):
    fit = cg.fit(reversals, "rw", **PAPERS)
    joint = grid.joint(*population(fit))
    mass = np.exp(joint - logsumexp(joint, axis=(1, 2), keepdims=True)).sum(axis=2)
    rates = fit.individual_intervals.xs("learning_rate", level="parameter")
    for column, share in {"low": 0.055, "estimate": 0.5, "high": 0.945}.items():
        edges = expit(grid.axes[0] + 0.05)
        below = [np.interp(x, edges, m.cumsum()) for x, m in zip(rates[column], mass, strict=True)]
        np.testing.assert_allclose(below, share, atol=0.04)


def test_mle_finds_every_participants_best_mode(reversals, grid):
    fit = cg.fit(reversals, "rw", "mle")
    found = fit.participants["log_likelihood"]
    assert (found >= grid.surfaces.max(axis=(1, 2)) - 1e-6).all()
    assert fit.bic == pytest.approx((2 * np.log(fit.participants["choices"]) - 2 * found).sum())


def test_map_has_the_mode_and_the_inverse_of_the_full_hessian(reversals):
    trials = reversals[reversals["participant"] == "Subject01"]
    priors = {
        name: cg.Prior(mu=(0.0, 3.0), sigma=4.0) for name in cg.get_model("rw").parameter_names
    }

    def loss(x):
        return x @ x / 50 - rw_log_likelihood(trials, expit(x[0]), np.exp(x[1]))

    mode = optimize.minimize(loss, [0, 1]).x
    steps = 1e-3 * np.eye(2)
    hessian = np.array(
        [
            [
                loss(mode + a + b) - loss(mode + a - b) - loss(mode - a + b) + loss(mode - a - b)
                for a in steps
            ]
            for b in steps
        ]
    )
    found = cg.fit(trials, "rw", "map", priors=priors).individual_intervals
    np.testing.assert_allclose(found["estimate"], [expit(mode[0]), np.exp(mode[1])], rtol=2e-3)
    np.testing.assert_allclose(
        found["link_sd"], np.sqrt(np.linalg.inv(hessian / 4e-6).diagonal()), rtol=0.01
    )


def test_laplace_em_ends_at_the_fixed_point_of_huys_update(reversals):
    fit = cg.fit(reversals, "fu", "laplace-em")
    estimate = fit.parts[0].estimate
    variances = np.einsum("nii->ni", estimate.covariance)
    mu, sigma = population(fit)
    np.testing.assert_allclose(estimate.effects.mean(axis=0), mu, atol=0.005)
    np.testing.assert_allclose(
        np.sqrt(estimate.effects.var(axis=0) + variances.mean(axis=0)), sigma, rtol=0.01
    )


@pytest.mark.parametrize(
    ("formula", "correlated", "guessers"),
    [
        ("~ noise * age", "all", False),
        ("~ noise * age", "all", True),
        ("~ noise * volatility", False, True),
    ],
)
def test_the_m_step_derivatives_match_differences(formula, correlated, guessers):
    trials = cg.simulate("reversal", "rw", n=12, seed=0).trials
    trials["age"] = trials["participant"].str[3:].astype(int)
    fit = cg.fit(
        trials, "rw", "laplace-em", formula=formula, correlated=correlated, guessers=guessers
    )
    (problem,) = independent_problems(fit.design, fit.choices)
    rng = np.random.default_rng(0)
    state = Iteration(problem, rng, lambda steps: None)
    state.approach()
    evidence = state.evidence
    evidence.scatter += 0.01 * np.eye(problem.size)
    x = evidence.pack(state.population) + 0.1 * evidence.scales * rng.standard_normal(
        len(evidence.scales)
    )
    _, gradient, information = evidence.evaluate(x)
    moved = [(evidence.evaluate(x + s), evidence.evaluate(x - s)) for s in 1e-5 * np.eye(len(x))]
    np.testing.assert_allclose([(a[0] - b[0]) / 2e-5 for a, b in moved], gradient, atol=1e-4)
    np.testing.assert_allclose(
        [(b[1] - a[1]) / 2e-5 for a, b in moved], information, atol=1e-3, rtol=1e-5
    )


def test_em_recovers_a_population_with_an_sd_of_zero():
    truth = pd.DataFrame(
        {"mu": [0.3, -0.8, 0.1, 0.6], "sigma": [0.6, 0.0, 0.2, 0.4]},
        index=cg.get_model("fu_rp_ip").parameter_names,
    )
    fit = cg.fit(
        cg.simulate("reversal", "fu_rp_ip", n=400, population=truth, seed=0).trials, "fu_rp_ip"
    )
    found = fit.population
    assert fit.converged
    assert (abs(found["mu"] - truth["mu"]) < 3.5 * found["mu_se"]).all()
    assert (abs(found["sigma"] - truth["sigma"]) < 3.5 * found["sigma_se"]).all()
    assert found["sigma_se"].max() < 0.06


@pytest.mark.parametrize("method", ["em", "laplace-em"])
def test_a_cohort_far_from_the_start_does_not_send_the_population_away(method):
    # Nearly deterministic and slow to learn: the first sites are flat, and promise endless gains.
    truth = {"learning_rate": cg.Normal(median=0.01, sigma=1), "inverse_temperature": (4.5, 1.0)}
    for seed in range(4):
        trials = cg.simulate("risk", "rw", n=20, population=truth, seed=seed).trials
        fit = cg.fit(trials, "rw", method)
        assert fit.converged
        np.testing.assert_allclose(fit.population["mu"], [-4.6, 4.5], atol=1.5)


def test_a_wrong_model_on_weak_data_stays_finite():
    trials = cg.simulate(
        "reversal", "fu_rp_ip", 100, population="mccoy2025", seed=1265042688424237723
    ).trials
    fit = cg.fit(trials, "rw", by="condition", seed=4187916653257746510)
    assert fit.converged
    assert fit.population["sigma"].max() < 5


def test_kept_points_serve_a_population_that_moved_a_little_and_not_one_that_moved_far():
    trials = cg.simulate("reversal", "rp", n=12, seed=0).trials
    fit = cg.fit(trials, "rp", "laplace-em")
    (problem,) = independent_problems(fit.design, fit.choices)
    rng = np.random.default_rng(0)
    state = Iteration(problem, rng, lambda steps: None)
    state.approach()
    sample, sites = importance.Sample(12, 4, 3, rng), (state.sites, state.others)
    origins, factor = problem.means(state.population.coefficients), 0.6 * np.eye(3)

    def integrals(shifts, **options):
        return importance.integrate(
            problem, problem.units, origins, factor, sites, shifts, **options
        )

    integrals(sample.shifts(4), sample=sample)
    origins, factor = origins + 0.03, factor + 0.03 * np.tri(3)
    exact = integrals(importance.random_shifts(rng, 12, 32, 3))
    # From here on, any point that is drawn again is scored at other parameters.
    problem.data.offsets[:] += 1
    found = integrals(sample.shifts(4), sample=sample)
    np.testing.assert_allclose(found.log_evidence, exact.log_evidence, atol=0.015)
    np.testing.assert_allclose(found.mean, exact.mean, atol=0.015)
    np.testing.assert_allclose(found.covariance, exact.covariance, atol=0.015)

    origins, shifts = origins + 1.5, sample.shifts(4)
    np.testing.assert_array_equal(integrals(shifts, sample=sample).mean, integrals(shifts).mean)


def test_one_pool_of_points_gives_the_evidence_under_many_populations():
    task = cg.ReversalTask(options=["1", "2"], conditions=["LVLN"], trials_per_block=60)
    trials = cg.simulate(task, "rw", n=4, seed=0).trials
    fit, rng = cg.fit(trials, "rw", "laplace-em"), np.random.default_rng(0)
    (problem,) = independent_problems(fit.design, fit.choices)
    state, grid = Iteration(problem, rng, lambda steps: None), Grid(trials)
    mus, sigmas = rng.normal([0, 1], 0.2, (12, 2)), rng.uniform(0.4, 0.8, (12, 2))
    # The pool has too few points inside this one, which needs its own.
    sigmas[0] = [0.1, 0.05]
    priors = np.tile(mus, (4, 1, 1)), np.tile(sigmas[..., None] * np.eye(2), (4, 1, 1, 1))
    found = log_evidences(problem, problem.units, *priors, (state.sites, state.others), 128, rng)
    exact = np.array([grid.evidence(mu, sigma) for mu, sigma in zip(mus, sigmas, strict=True)]).T
    np.testing.assert_allclose(found[:, 1:], exact[:, 1:], atol=0.01)
    np.testing.assert_allclose(found[:, 0], exact[:, 0], atol=0.05)


def test_em_finds_a_mode_that_the_early_population_hid(shared):
    """One of these people has a mode 60 log units above the one that most first searches find."""
    folder = shared / "data" / "gagne2020"
    trials = cg.read_trials(folder / "trials.csv", participants=folder / "participants.csv")
    formula = {
        "learning_rate": "~ volatility * domain * general",
        "probability_weight": "~ domain",
        "inverse_temperature": "~ domain",
    }
    fit = cg.fit(trials, "additive", formula=formula, reset="block")
    assert fit.converged
    # Without that mode it is about 55,500.
    assert fit.ibic < 55_430
