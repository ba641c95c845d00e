import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import choicegym as cg

N = 120


@pytest.fixture(scope="module")
def study():
    """A rate that rises with noise and with anxiety, and a beta that differs between groups."""
    rng = np.random.default_rng(0)
    people = pd.DataFrame(
        {"participant": [f"p{i}" for i in range(N)], "anxiety": rng.normal(50, 10, N)}
    )
    people["group"] = np.where(np.arange(N) < N // 3, "control", "patient")
    people["own"], people["slope"] = rng.normal(-0.5, 0.6, N), rng.normal(0.6, 0.6, N)
    people["beta"] = rng.normal(0.8, 0.3, N) + 0.5 * (people["group"] == "patient")
    rows = people.merge(pd.DataFrame({"noise": ["low", "high"], "code": [-0.5, 0.5]}), how="cross")
    rows["learning_rate"] = expit(
        rows["own"] + rows["slope"] * rows["code"] + 0.04 * (rows["anxiety"] - 50)
    )
    rows["inverse_temperature"] = np.exp(rows["beta"])
    trials = cg.simulate("reversal", "rw", parameters=rows, seed=0).trials
    return cg.join_participants(trials, people[["participant", "anxiety", "group"]])


FORMULAS = {"learning_rate": "~ noise * anxiety", "inverse_temperature": "~ group"}


@pytest.fixture(scope="module", params=["em", "mcmc"])
def fit(request, study):
    return cg.fit(study, "rw", request.param, formula=FORMULAS, correlated=True)


def test_planted_effects_are_recovered(fit):
    effects = fit.effects.set_index("term")
    planted = {
        "noise[high-low]": 0.6,
        "anxiety": 0.04,
        "noise[high-low]:anxiety": 0,
        "group[patient-control]": 0.5,
    }
    assert fit.converged
    for term, truth in planted.items():
        row = effects.loc[term]
        assert abs(row["estimate"] - truth) < 3 * row["se"] < max(truth, 0.04)
        assert row["high"] - row["low"] == pytest.approx(2 * 1.6 * row["se"], rel=0.07)
    assert effects.loc["noise[high-low]", "sigma"] == pytest.approx(0.6, abs=0.15)
    assert fit.individuals.index.names == ["participant", "noise"]


def test_contrasts_are_on_the_natural_scale(fit):
    found = fit.contrast("noise", "high", "low", anxiety=70, rope={"learning_rate": 0.01}).loc[
        "learning_rate"
    ]
    assert found["estimate"] == pytest.approx(expit(0.6) - expit(0.0), abs=0.06)
    assert found["low"] < found["estimate"] < found["high"]
    assert (found["p_direction"] > 0.99) & (found["rope_share"] < 0.01)
    with pytest.raises(ValueError, match="no level 'loud'"):
        fit.draws(noise="loud")


def test_reliability_has_an_interval_around_the_truth(fit):
    shared, own = 0.6**2, 0.3**2
    found = fit.reliability("noise").loc["learning_rate"]
    assert abs(found["estimate"] - (shared - own) / (shared + own)) < 3 * found["se"] < 0.35
    assert found["low"] < found["estimate"] < found["high"]


def test_two_codings_of_one_correlated_model_agree(study):
    by = cg.fit(study, "rw", by={"learning_rate": "noise"}, correlated=True)
    formula = cg.fit(study, "rw", formula={"learning_rate": "~ noise"}, correlated=True)
    assert by.ibic == pytest.approx(formula.ibic, abs=0.2)
    reliability = formula.reliability("noise").loc["learning_rate", "estimate"]
    assert by.correlations["estimate"].item() == pytest.approx(reliability, abs=0.02)


@pytest.mark.parametrize("method", ["em", "laplace-em", "mcmc"])
def test_a_slope_can_be_the_same_for_everyone(study, method):
    fit = cg.fit(study, "rw", method, formula="~ noise", random="~ 1")
    slope = fit.effects.set_index(["parameter", "term"]).loc[("learning_rate", "noise[high-low]")]
    assert (fit.record.hyperparameters - fit.record.extras, slope["sigma"]) == (6, 0)
    assert slope["estimate"] == pytest.approx(0.6, abs=0.15)


def test_factors_with_more_levels_are_sum_coded(study):
    fit = cg.fit(study, "rw", formula={"learning_rate": "~ condition"})
    terms = fit.effects.set_index("term")["estimate"]
    np.testing.assert_allclose(
        terms[["condition[HVHN-mean]", "condition[HVLN-mean]", "condition[LVHN-mean]"]],
        [0.3, -0.3, 0.3],
        atol=0.15,
    )


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("~ noise + condition", r"cannot identify condition\[LVHN-mean\].*confounded with 'noise"),
        ("~ anxiety + twice", "cannot identify twice: it is confounded with 'anxiety'"),
        ("~ outcome", "only after the choice"),
        ("~ site", "throughout"),
        ("~ age", "age is empty for 'p3'"),
        ("~ height", "height"),
        ("~ __import__('os')", "__import__"),
        ("y ~ noise", "right-hand side only"),
        ("~ 0 + noise", "intercept"),
        ("~ noise +", "Cannot read"),
        ("~ noise + (1 | participant)", "random= chooses"),
        ("~ typed", "numbers as text, and 'missing'"),
    ],
)
def test_a_design_that_cannot_work_is_refused_by_name(study, formula, message):
    age = study["anxiety"].mask(study["participant"] == "p3")
    with pytest.raises(ValueError, match=message):
        cg.fit(
            study.assign(
                twice=2 * study["anxiety"],
                site="A",
                age=age,
                typed=age.astype(str).where(age.notna(), "missing"),
            ),
            "rw",
            formula=formula,
        )


def test_separate_fits_with_one_seed_have_independent_draws(study):
    patients, controls = (
        cg.fit(study[study["group"] == g], "rw", seed=0) for g in ("patient", "control")
    )
    assert patients.draws().corrwith(controls.draws()).abs().max() < 0.08
    assert cg.contrast(patients, controls).loc["inverse_temperature", "low"] > 0


def test_a_contrast_agrees_with_bayestestr():
    path = Path(__file__).parents[1] / "analysis/stats/r_reference.json"
    reference = json.loads(path.read_text("utf-8"))["bayestestR"]
    draws = pd.DataFrame({"x": stats.gamma.ppf((np.arange(4000) + 0.5) / 4000, 3) - 0.8})
    found = cg.contrast(draws).loc["x"]
    assert [found["low"], found["high"]] == pytest.approx(reference["hdi_89"])
    assert found["p_direction"] == reference["p_direction"]
    assert list(found.index) == ["estimate", "low", "high", "p_direction"]
    shares = cg.contrast(draws.assign(y=draws["x"]), rope={"y": 0.1 * reference["sd"]})[
        "rope_share"
    ]
    np.testing.assert_array_equal(shares, [np.nan, reference["rope_tenth_sd"]])
    assert cg.contrast(draws, rope=(-0.1, 0.1)).loc["x", "rope_share"] == reference["rope"]


def test_correlations_that_nobody_informs_are_refused(study):
    with pytest.raises(ValueError, match="nothing to correlate"):
        cg.fit(study, "rw", by="group", correlated=True)
    fit = cg.fit(
        study, "rw", "laplace-em", formula="~ noise + group", random="~ 1", correlated="all"
    )
    for column in ("noise", "group"):
        with pytest.raises(ValueError, match="no reliability"):
            fit.reliability(column)
