"""Fits of choices and their response times."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logsumexp

import choicegym as cg
from choicegym.fitting.likelihood.plain import plain_log_likelihood
from choicegym.fitting.likelihood.problem import independent_problems
from choicegym.fitting.timed_guessers import guessing_evidence

TASK = cg.ReversalTask(conditions=["LVLN"])
VALUES = {
    "learning_rate": 0.3,
    "inverse_temperature": 1.2,
    "boundary": 1.6,
    "non_decision_time": 0.35,
}


@pytest.fixture(scope="module")
def cohort():
    return cg.simulate(TASK, "rw+ddm", 24, population={"inverse_temperature": (0.3, 0.3)}, seed=0)


@pytest.fixture(scope="module")
def ragged(cohort):
    """With unequal lengths, missed trials, and choices whose time is missing."""
    trials, rng = cohort.trials.copy(), np.random.default_rng(0)
    trials.loc[rng.random(len(trials)) < 0.03, ["choice", "outcome", "forgone", "rt"]] = np.nan
    trials.loc[rng.random(len(trials)) < 0.1, "rt"] = np.nan
    return trials[trials["trial"] <= 135 - 2 * pd.factorize(trials["participant"])[0]]


@pytest.fixture(scope="module")
def fit(ragged):
    return cg.fit(ragged, "rw+ddm")


def test_hddms_tutorial_is_matched(shared):
    trials = cg.read_trials(shared / "data/hddm_selection/trials.csv")
    theirs = pd.read_csv(shared / "reference/hddm_selection.csv", dtype={"participant": str})
    theirs, model = theirs.set_index("participant"), "rw+initial_value+ddm"
    found = cg.log_likelihood(trials, model, theirs.iloc[:, :5])
    assert (found - theirs["log_likelihood"]).abs().max(skipna=False) < 1e-8
    ours = cg.fit(trials, model, fixed={"initial_value": 0.5})
    assert ours.converged
    for name in ("boundary", "non_decision_time"):
        assert ours.individuals[name].corr(theirs[name]) > 0.99


def test_the_compiled_likelihood_is_that_of_the_plain_rule(fit):
    stretches, values = fit.choices.stretches, fit.rows.by_stretch(fit.individuals)
    plain = plain_log_likelihood(fit.choices, stretches, np.arange(len(values)), values)
    assert fit.participants["log_likelihood"].sum() == pytest.approx(plain, abs=1e-8)
    assert fit.regressors()["log_likelihood"].sum() == pytest.approx(plain, abs=1e-8)


def test_a_choice_without_a_time_is_scored_alone(cohort):
    trials = cohort.trials
    plain = cg.regressors(trials, "rw", {name: VALUES[name] for name in list(VALUES)[:2]})
    drift = 1.2 * (plain["value_chosen"] - plain["value_other"])
    expected = np.log(0.95 * expit(1.6 * drift) + 0.025).groupby(trials["participant"]).sum()
    empty = cg.log_likelihood(trials.assign(rt=np.nan), "rw+ddm", VALUES)
    unasked = cg.log_likelihood(trials.drop(columns="rt"), "rw+ddm", VALUES, times=False)
    np.testing.assert_allclose([empty, unasked], [expected, expected])
    np.testing.assert_allclose(cg.regressors(trials, "rw+ddm", VALUES)["drift"], drift, atol=1e-12)


@pytest.mark.parametrize("method", ["em", "laplace-em", "map", "mle", "mcmc"])
def test_every_estimator_recovers_the_parameters(cohort, ragged, method):
    short = {"chains": 2, "draws": 500} if method == "mcmc" else {}
    found = cg.fit(ragged, "rw+ddm", method, **short)
    assert found.converged
    assert not found.flags.str.contains("guessing").any()
    correlations = found.individuals.corrwith(cohort.parameters)
    assert correlations[["boundary", "non_decision_time"]].min() > 0.9
    ratios = (found.individuals / cohort.parameters).median()
    assert ratios.between(0.85, 1.15).all()


def test_fast_guesses_do_not_drag_the_non_decision_time(ragged, fit):
    hasty = ragged.assign(rt=ragged["rt"].mask(ragged["trial"].isin([20, 50]), 0.02))
    moved = cg.fit(hasty, "rw+ddm").individuals / fit.individuals
    assert moved["non_decision_time"].between(0.9, 1.1).all()
    with pytest.raises(ValueError, match=r"fast guess of 0.0\d+ seconds.*Use \+ddm\."):
        cg.fit(hasty, "rw+ddm(outliers=0)")


def test_a_formula_finds_an_effect_on_the_boundary_alone():
    task = cg.ReversalTask(conditions=["LVLN", "LVHN"])
    population = {"boundary": {"LVLN": (0.3, 0.1), "LVHN": (0.6, 0.1)}}
    trials = cg.simulate(task, "rw+ddm", 20, population=population, seed=1).trials
    formula = dict.fromkeys(["boundary", "non_decision_time"], "~ condition")
    found = cg.fit(trials, "rw+ddm", formula=formula, reset="block")
    change = found.contrast("condition", "LVHN", "LVLN")["estimate"]
    assert change["boundary"] == pytest.approx(math.exp(0.6) - math.exp(0.3), abs=0.15)
    assert abs(change["non_decision_time"]) < 0.02


def test_a_start_point_is_recovered():
    cohort = cg.simulate(TASK, "rw+ddm(bias)", 20, population={"start_point": (0.4, 0.4)}, seed=2)
    found = cg.fit(cohort.trials, "rw+ddm(bias)").individuals["start_point"]
    assert (found - cohort.parameters["start_point"]).abs().mean() < 0.04


def test_a_guessers_evidence_matches_quadrature(fit, ragged):
    (problem,) = independent_problems(fit.design, fit.choices)
    z = np.linspace(-4, 4, 241)
    boundary, wait = (grid.ravel() for grid in np.meshgrid(z, z))
    points = np.column_stack(
        [0 * wait, 0 * wait - 600, math.log(1.6) + 0.5 * boundary, math.log(0.35) + 0.6 * wait]
    )
    heights = problem.around(np.arange(3), np.zeros((3, 4)), np.eye(4), points)
    weights = -(boundary**2 + wait**2) / 2 + math.log((z[1] - z[0]) ** 2 / (2 * math.pi))
    expected = logsumexp(heights + weights, axis=1)
    np.testing.assert_allclose(guessing_evidence(problem)[:3], expected, atol=0.15)


@pytest.mark.parametrize("method", ["em", "mcmc"])
def test_guessers_are_found_although_their_times_are_ordinary(method):
    population = {"inverse_temperature": (0.5, 0.2)}
    cohort = cg.simulate(TASK, "rw+ddm", 24, population=population, guessers=0.25, seed=3)
    short = {"chains": 2, "draws": 500} if method == "mcmc" else {}
    people = cg.fit(cohort.trials, "rw+ddm", method, **short).participants
    assert cohort.guessers.sum() > 2
    assert ((people["p_guessing"] > 0.5) == cohort.guessers).all()


def test_only_fits_of_the_same_times_are_ranked(ragged, fit, tmp_path):
    fit.save(tmp_path / "fit.zip")
    loaded = cg.load_fit(tmp_path / "fit.zip")
    assert cg.compare([cg.fit(ragged, "random+ddm"), loaded]).index[0] == "rw+ddm"
    with pytest.raises(ValueError, match=r"rw choices alone.*without \+ddm"):
        cg.compare([loaded, cg.fit(ragged, "rw")])
    slower = cg.fit(ragged.assign(rt=ragged["rt"] + 0.1), "rw+ddm", name="slower")
    with pytest.raises(ValueError, match="different response times"):
        cg.compare([fit, slower])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(rt=t["rt"] * 1000), "milliseconds"),
        (lambda t: t.assign(rt=t["rt"] / 1000), "logged in seconds"),
        (lambda t: t.assign(rt=t["rt"].mask(t.index == 7, 0)), "7.*above 0"),
        (lambda t: t.assign(rt=t["rt"].mask(t.index == 7, -0.4)), "-0.4"),
        (lambda t: t.assign(rt=t["rt"].mask(t.index == 7, 999)), "7.*999.*code for a missing"),
        (lambda t: t.assign(rt=t["rt"].mask(t.index < 3, t["rt"] * 1000)), "milliseconds.*3 such"),
        (lambda t: t.drop(columns="rt"), "no column 'rt'"),
        (lambda t: t.assign(rt=np.nan), "empty for every free choice"),
        (lambda t: t.assign(rt=1.0), "is 1 for every free choice"),
        (lambda t: t.assign(rt=t["rt"] * 6), r"Use \+ddm\(window=\d+\)"),
    ],
)
def test_times_that_cannot_be_scored_are_refused(cohort, change, message):
    with pytest.raises(ValueError, match=message):
        cg.fit(change(cohort.trials), "rw+ddm")


def test_a_slow_task_is_fitted_with_a_wider_window(cohort):
    slow = cohort.trials.assign(rt=cohort.trials["rt"] * 9)
    ratios = (cg.fit(slow, "rw+ddm(window=45)").individuals / cohort.parameters).median()
    np.testing.assert_allclose(ratios, [1, 1 / 3, 3, 9], rtol=0.12)


def test_three_options_are_refused(cohort):
    three = cohort.trials[["participant", "trial", "choice", "outcome", "rt"]]
    three = three.assign(option_1="blue", option_2="orange", option_3="green")
    with pytest.raises(ValueError, match="two bounds"):
        cg.fit(three, "rw+ddm")


def test_times_that_are_mostly_one_number_are_refused_and_the_advice_works():
    trials = cg.simulate(cg.ReversalTask(conditions=["LVLN"]), "rw+ddm", 6, seed=0).trials
    others = trials["participant"] != "sim002"
    with pytest.raises(ValueError, match="one number for 'sim002'"):
        cg.fit(trials.assign(rt=trials["rt"].where(others, 1.0)), "rw+ddm")
    assert cg.fit(trials.assign(rt=trials["rt"].where(others)), "rw+ddm", "map").converged
