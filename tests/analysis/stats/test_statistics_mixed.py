import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime, minimize
from scipy.special import expit, log_expit, logsumexp
from scipy.stats import norm

from choicegym.analysis import stats as stats
from choicegym.analysis.stats import laplace

MODELS = {
    "intercept": ("vrizzi", "wave * domain * anxiety + (1 | participant)"),
    "slopes": ("vrizzi", "wave * domain * anxiety + (wave * domain | participant)"),
    "groups": ("vrizzi", "domain * group + (domain | participant)"),
    "four_levels": ("radulescu", "pair + half + (half | participant)"),
    "by_trial": ("reiter", "time + option + (time | participant)"),
    "singular": ("reiter", "parity + (parity | participant)"),
}
FORMULA = "correct ~ noise * trait + (noise | participant)"


@pytest.fixture
def trials():
    """Simulated."""
    rng = np.random.default_rng(0)
    person, noise = np.repeat(np.arange(20), 100), np.tile([-0.5, 0.5], 1000)
    intercept, slope, trait = rng.normal(size=(3, 20))[:, person]
    return pd.DataFrame(
        {
            "participant": person,
            "noise": np.where(noise > 0, "high", "low"),
            "trait": trait,
            "correct": rng.random(2000) < expit(0.5 + 0.7 * intercept + (slope - 1) * noise),
        }
    )


@pytest.mark.parametrize("name", MODELS)
def test_matches_glmer(name, request, r, agree):
    source, right = MODELS[name]
    fit = stats.logistic_mixed(request.getfixturevalue(source), f"correct ~ {right}")
    expected = r["mixed"][name]
    assert fit.converged
    assert fit.singular == expected["singular"] == any("singular" in note for note in fit.notes)
    agree(fit.coefficients, {"estimate": expected["coefficients"]["estimate"]}, atol=1e-4)
    agree(fit.coefficients, {"se": expected["coefficients"]["se"]}, rtol=1e-3)
    np.testing.assert_allclose(fit.log_likelihood, expected["log_likelihood"], rtol=0, atol=1e-4)
    sd = fit.random_effects.sd
    covariance = fit.random_effects.iloc[:, 2:] * np.outer(sd, sd)
    np.testing.assert_allclose(covariance, expected["covariance"], atol=1e-4)


def test_likelihood_ratio_matches_lme4(vrizzi, r, agree):
    fits = [stats.logistic_mixed(vrizzi, f"correct ~ {MODELS[m][1]}") for m in list(MODELS)[:2]]
    agree(stats.likelihood_ratio_test(*fits[::-1]).iloc[1:], r["likelihood_ratio"], atol=1e-3)


def test_laplace_is_close_to_quadrature(reiter):
    fit = stats.logistic_mixed(reiter, "correct ~ 1 + (1 | participant)")
    right, total = reiter.groupby("participant").correct.agg(["sum", "size"]).to_numpy().T
    grid = np.arange(-7, 7, 0.02)[:, None]

    def loss(point):
        logit = point[0] + point[1] * grid
        joint = right * log_expit(logit) + (total - right) * log_expit(-logit) + norm.logpdf(grid)
        return -np.sum(logsumexp(joint, axis=0) + np.log(0.02))

    exact = minimize(loss, [1.0, 0.5])
    ours = [fit.coefficients.estimate[0], fit.random_effects.sd[0]]
    np.testing.assert_allclose(ours, exact.x, atol=2e-3)
    assert fit.log_likelihood == pytest.approx(-exact.fun, abs=0.05)


@given(st.integers(0, 10**6), st.integers(1, 3))
def test_gradient_is_exact(seed, size):
    rng = np.random.default_rng(seed)
    design, person = rng.normal(size=(30, 3)), np.arange(30) // 6
    counts = rng.integers(0, 10, 30).astype(float), np.full(30, 9.0)
    likelihood = laplace.MixedModelLikelihood(design, design[:, :size], person, *counts)
    point = rng.normal(size=3 + size * (size + 1) // 2)
    numeric = np.mean(
        [approx_fprime(point, lambda x: likelihood.loss(x)[0], h) for h in (1e-4, -1e-4)], 0
    )
    np.testing.assert_allclose(likelihood.loss(point)[1], numeric, rtol=1e-3, atol=1e-3)


def test_names_order_and_units_do_not_matter(trials):
    plain = stats.logistic_mixed(trials, FORMULA)
    assert plain.coefficients.term[1] == "noise[high-low]"
    assert plain.coefficients.high[1] < 0
    other = trials.assign(trait=trials.trait * 1000 + 50).sample(frac=1, random_state=0)
    other.columns = ["who | ~", "noise (level)", "STAI-T + 1", "is correct"]
    odd = stats.logistic_mixed(
        other, "`is correct` ~ (1 + `noise (level)` | `who | ~`) + `noise (level)` * `STAI-T + 1`"
    )
    np.testing.assert_allclose(odd.coefficients.z, plain.coefficients.z, atol=1e-4)


def test_treatment_coding_is_the_same_model(trials):
    centred, treated = (
        stats.logistic_mixed(trials, FORMULA, coding=c) for c in ("sum", "treatment")
    )
    assert treated.log_likelihood == pytest.approx(centred.log_likelihood, abs=1e-6)
    intercept, noise = centred.coefficients.estimate[:2]
    assert treated.coefficients.estimate[0] == pytest.approx(intercept - noise / 2, abs=1e-4)


def test_a_nested_formula_is_the_crossed_model(trials):
    trials["half"] = np.tile(np.repeat(["pre", "post"], 50), 20)
    nested, crossed = (
        stats.logistic_mixed(trials, f"correct ~ {fixed} + ({random} | participant)")
        for fixed, random in (
            ("noise / half / trait", "noise:half"),
            ("noise * half * trait", "noise * half"),
        )
    )
    assert nested.n_parameters == crossed.n_parameters == 8 + 10
    assert nested.log_likelihood == pytest.approx(crossed.log_likelihood, abs=1e-4)


def test_rows_left_out_are_said(trials):
    trials.loc[trials.participant == 7, "trait"] = np.nan
    fit = stats.logistic_mixed(trials, FORMULA)
    assert (fit.n_trials, fit.n_participants) == (1900, 19)
    assert "100 rows were left out for an empty value in: 'trait'" in repr(fit)
    assert "no rows left: 7." in repr(fit)
    smaller = stats.logistic_mixed(trials, "correct ~ noise + (1 | participant)")
    with pytest.raises(ValueError, match="different data"):
        stats.likelihood_ratio_test(smaller, fit)


def test_likelihood_ratio_needs_nested_models(trials):
    first = stats.logistic_mixed(trials, "correct ~ trait + (1 | participant)")
    second = stats.logistic_mixed(trials, "correct ~ noise + (noise | participant)")
    for pair in ((first, second), (first, first)):
        with pytest.raises(ValueError, match="must add terms"):
            stats.likelihood_ratio_test(*pair)


@pytest.mark.parametrize("rule", ["correct or noise == 'low'", "trait > 0", "participant > 9"])
def test_separation_is_not_converged(trials, rule):
    fit = stats.logistic_mixed(trials.assign(correct=trials.eval(rule)), FORMULA)
    assert not fit.converged
    assert "separation" in fit.notes[0]
    assert fit.coefficients.p.isna().all()


def test_stopping_early_is_not_converged(trials, monkeypatch):
    smaller = stats.logistic_mixed(trials, "correct ~ 1 + (1 | participant)")
    monkeypatch.setattr(laplace, "MAX_ITERATIONS", 3)
    fit = stats.logistic_mixed(trials, FORMULA)
    assert "did not converge" in repr(fit)
    assert stats.likelihood_ratio_test(smaller, fit).p.isna().all()


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("correct ~ noise", "one random part"),
        ("correct ~ noise + (noise || participant)", "one random part"),
        ("correct ~ (1 | noise) + (1 | participant)", "one random part"),
        ("correct ~ noise + (0 + noise | participant)", "with an intercept"),
        ("correct ~ noise * + (1 | participant)", "Cannot read"),
        ("correct ~ abs(trait) + (1 | participant)", "takes columns, not abs"),
        ("correct ~ trait + noise:trait + (1 | participant)", "needs noise too"),
        ("correct ~ nois + (1 | participant)", "No column named 'nois'"),
        ("trait ~ noise + (1 | participant)", "both 0 and 1"),
        ("correct ~ trait + (trait | participant)", "never varies within"),
        ("correct ~ trait + twice + (1 | participant)", "'twice' is constant, or follows"),
    ],
)
def test_bad_formulas_are_refused(trials, formula, message):
    with pytest.raises(ValueError, match=message):
        stats.logistic_mixed(trials.assign(twice=2 * trials.trait), formula)
