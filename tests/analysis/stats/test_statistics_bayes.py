import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp
from scipy.stats import invgamma

from choicegym.analysis import stats as stats


def unordered(model):
    terms = (":".join(sorted(term.split(":"))) for term in model.split(" + "))
    return " + ".join(sorted(term for term in terms if term != "participant"))


@pytest.mark.parametrize(
    ("name", "source", "design", "models"),
    [
        ("between", "few", {"within": ["wave", "domain"], "between": "group"}, 19),
        ("covariate", "few", {"within": ["wave", "domain"], "covariate": "anxiety"}, 19),
        ("four_levels", "reiter", {"within": ["quarter"]}, 2),
        ("everyone", "vrizzi", {"within": ["wave", "domain"], "between": "mood"}, 19),
    ],
)
def test_matches_bayesfactor_within_its_error(name, source, design, models, request, cells, r):
    data = cells(request.getfixturevalue(source.replace("few", "vrizzi")), *design["within"])
    data = data.query("participant <= 40") if source == "few" else data
    table = stats.bayes_factors(data, "correct", random_slopes=False, **design)
    assert len(table) == models
    expected = pd.DataFrame({k: np.atleast_1d(v) for k, v in r["bayes"][name].items()})
    ours = table.set_index(table.model.map(unordered)).loc[expected.model.map(unordered)]
    error = np.hypot(ours.error.to_numpy(), expected.error)
    np.testing.assert_array_less(abs(ours.log_bf10.to_numpy() - expected.log_bf10), 4 * error)
    assert table.error.max() < 0.01


@pytest.mark.parametrize(
    ("name", "n", "design"),
    [
        ("between", 12, {"within": ["wave", "domain"], "between": "group"}),
        ("covariate", 12, {"within": ["wave", "domain"], "covariate": "anxiety"}),
        ("four_levels", 12, {"within": ["domain", "quarter"]}),
        ("three_factors", 5, {"within": ["wave", "domain", "half"]}),
    ],
)
def test_random_slopes_and_r_squared_match_bayesfactor(name, n, design, vrizzi, cells):
    trials = vrizzi.assign(half=vrizzi.trial > 10).query(f"participant <= {n}")
    table = stats.bayes_factors(cells(trials, *design["within"]), "correct", **design)
    expected = pd.DataFrame(
        json.loads(Path(__file__).with_name("r_slopes.json").read_text("utf-8"))[name]
    )
    ours = table.set_index("model").loc[expected.model].reset_index()
    error = np.hypot(ours.error, expected.error)
    np.testing.assert_array_less(abs(ours.log_bf10 - expected.log_bf10), 4 * error)
    np.testing.assert_allclose(ours.r_squared, expected.r_squared, atol=0.01)
    ends = ["r_squared_low", "r_squared_high"]
    np.testing.assert_allclose(ours[ends], expected[ends], atol=0.02)


def test_a_difference_between_people_is_not_taken_for_an_effect(simulate_cells):
    data = simulate_cells(n=30)
    slopes = pd.Series(np.linspace(-7, 9, 30), data.participant.unique())
    data["score"] += data.participant.map(slopes) * np.where(data.noise == "high", 0.5, -0.5)
    design = (data, "score", ["noise", "block"])
    with_slopes, without = (
        stats.bayes_factors(*design, **option).set_index("model").bf10["noise"]
        for option in ({}, {"random_slopes": False})
    )
    assert stats.rm_anova(*design).set_index("term").p["noise"] > 0.05
    assert with_slopes < 3 < without


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.sampled_from([3, 20, 500]), st.sampled_from([0, 1, 30]))
@example(2, 500, 30)
def test_the_error_stays_small_whatever_the_effects(simulate_cells, seed, n, size):
    data, rng = simulate_cells(seed, n), np.random.default_rng(seed)
    for columns in (["noise", "block"], ["participant", "noise"], ["participant", "block"]):
        cell = data.groupby(columns).ngroup()
        data["score"] += size * rng.random() * rng.normal(size=cell.max() + 1)[cell]
    table = stats.bayes_factors(data, "score", ["noise", "block"])
    assert table.error.max() < 0.02
    assert (table.r_squared_low < table.r_squared).all()
    assert table.r_squared_high.between(table.r_squared, 1).all()


def test_matches_quadrature_on_the_full_covariance(simulate_cells):
    data = simulate_cells(n=8).query("block == 1")
    y, size = data.score.to_numpy(), len(data)
    people = pd.get_dummies(data.participant).to_numpy(float)
    effect = np.where(data.noise == "high", 1, -1) / np.sqrt(2)
    g = np.exp(np.arange(-8, 18, 0.25))

    def log_likelihood(covariance):
        inverse = np.linalg.inv(covariance)
        total = inverse.sum(axis=(-1, -2))
        residual = inverse @ y @ y - (inverse @ y).sum(axis=-1) ** 2 / total
        log_determinant = np.linalg.slogdet(covariance)[1] + np.log(total)
        return -(log_determinant + (size - 1) * np.log(residual)) / 2

    def log_prior(scale):
        return invgamma.logpdf(g, 0.5, scale=scale**2 / 2) + np.log(g * 0.25)

    base = np.eye(size) + g[:, None, None] * (people @ people.T)
    full = base[:, None] + g[:, None, None] * np.outer(effect, effect)
    exact = logsumexp(log_likelihood(full) + log_prior(0.8)[:, None] + log_prior(0.7))
    exact -= logsumexp(log_likelihood(base) + log_prior(0.8))
    table = stats.bayes_factors(data, "score", "noise", scale_fixed=0.7, scale_random=0.8)
    np.testing.assert_allclose(table.set_index("model").log_bf10["noise"], exact, atol=2e-3)


def test_the_stated_error_is_the_spread_over_seeds(simulate_cells):
    data = simulate_cells().query("block == 1")
    runs = [stats.bayes_factors(data, "score", "noise", between="group", seed=s) for s in range(20)]
    grouped = pd.concat(runs).query("model != 'null'").groupby("model")
    assert (grouped.log_bf10.std() / grouped.error.mean()).between(0.5, 2).all()
    again = stats.bayes_factors(data.iloc[::-1], "score", "noise", between="group")
    pd.testing.assert_frame_equal(again, runs[0])


def test_derived_columns(simulate_cells):
    table = stats.bayes_factors(simulate_cells(), "score", ["noise", "block"])
    assert table.bf10.is_monotonic_decreasing
    np.testing.assert_allclose(table.probability, table.bf10 / table.bf10.sum())
    np.testing.assert_allclose(table.bf_model, 4 * table.probability / (1 - table.probability))
    np.testing.assert_allclose(table.bf_against_best, table.bf10 / table.bf10[0])


def test_overwhelming_evidence_keeps_a_finite_log(simulate_cells):
    data = simulate_cells(n=200).eval("score = score + 300 * block")
    best = stats.bayes_factors(data, "score", ["noise", "block"]).iloc[0]
    assert best.model == "noise + block"
    assert 1000 < best.log_bf10 < np.inf
    assert best.error < 0.01


def test_refusals(simulate_cells):
    data = simulate_cells()
    with pytest.raises(ValueError, match="must be positive"):
        stats.bayes_factors(data, "score", ["noise", "block"], scale_fixed=0)
    with pytest.raises(ValueError, match="no error variance"):
        stats.bayes_factors(data.assign(score=data.trait), "score", ["noise", "block"])
    data = data.assign(a=data.trait**2, b=np.log(data.trait), c=np.sin(data.trait))
    with pytest.raises(ValueError, match="over 500 models"):
        stats.bayes_factors(data, "score", ["noise", "block"], covariate=["trait", "a", "b", "c"])
