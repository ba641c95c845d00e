import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

import choicegym as cg

FREE, ONE_STEP = "free-running", "one step ahead"
SHORT = cg.ReversalTask(conditions=["LVLN", "HVHN"])


@pytest.fixture(scope="module")
def trials():
    return cg.simulate(SHORT, "rw", 12, seed=0).trials


@pytest.fixture(scope="module")
def fit(trials):
    return cg.fit(trials, "rw")


def row(check, measure, kind):
    return check.table.set_index(["measure", "kind"]).loc[measure, kind]


def test_a_wrong_model_is_caught_where_the_right_one_is_not():
    population = {"perseveration": cg.Normal(median=2, sigma=0.3)}
    trials = cg.simulate("reversal", "rw+trace", 30, population=population, seed=0).trials
    wrong, right = (cg.predictive_check(cg.fit(trials, model)) for model in ("rw", "rw+trace"))
    assert row(wrong, "win_stay", FREE)["p"] < 0.005
    assert row(wrong, "lose_shift", FREE)["p"] > 0.995
    assert {"win_stay", "lose_shift"} <= set(wrong.misses["measure"])
    assert right.table["p"].between(0.01, 0.99).all()


def test_one_step_ahead_flatters_a_model_that_only_copies_the_last_choice(trials):
    def preference(p, first, second):
        return p.perseveration * (first.last - second.last)

    def learn(p, chosen, other, outcome):
        chosen.last, other.last = 1.0, 0.0

    copier = cg.Model("copier", ["perseveration"], {"last": 0.0}, preference, learn)
    check = cg.predictive_check(cg.fit(trials, copier), only="accuracy")
    assert row(check, "accuracy", FREE)["predicted"] == pytest.approx(0.5, abs=0.015)
    assert row(check, "accuracy", ONE_STEP)["predicted"] > 0.55


def test_one_step_predictions_are_the_likelihoods_probabilities(trials):
    fit = cg.fit(trials, "rw", method="map")
    left = fit.regressors()["probability_left"]
    expected = left.where(trials["left"] == trials["best"], 1 - left).mean()
    found = row(cg.predictive_check(fit, replicates=400), "accuracy", ONE_STEP)
    assert found["predicted"] == pytest.approx(expected, abs=4 * 0.5 / (400 * len(trials)) ** 0.5)
    assert found["observed"] == pytest.approx((trials["choice"] == trials["best"]).mean())


def test_a_random_responders_interval_is_binomial(trials):
    found = row(cg.predictive_check(cg.fit(trials, "random"), replicates=1000), "accuracy", FREE)
    reach = 1.598 * 0.5 / len(trials) ** 0.5
    assert [found["low"], found["high"]] == pytest.approx([0.5 - reach, 0.5 + reach], abs=0.002)


@pytest.mark.filterwarnings("ignore::choicegym.ConvergenceWarning")
@pytest.mark.parametrize("method", ["mle", "map", "laplace-em", "em", "mcmc"])
def test_every_kind_of_fit_predicts_its_own_data(trials, method, tmp_path):
    sampling = {"chains": 2, "draws": 50, "extend": False} if method == "mcmc" else {}
    cg.fit(trials, "rw", method, by="condition", **sampling).save(tmp_path / "fit.zip")
    table = cg.predictive_check(cg.load_fit(tmp_path / "fit.zip"), "condition", replicates=40).table
    assert list(table["level"].unique()) == ["LVLN", "HVHN"]
    assert table["predicted"].to_numpy() == pytest.approx(table["observed"], abs=0.05)


def test_the_seed_fixes_the_result_whatever_the_workers():
    fit = cg.fit(cg.simulate("reversal", "rw", 60, seed=0).trials, "rw", "map")
    one, two, other = (
        cg.predictive_check(fit, replicates=6, seed=seed, workers=workers).table
        for seed, workers in ((1, 1), (1, 2), (2, 1))
    )
    pd.testing.assert_frame_equal(one, two, check_exact=True)
    assert not one.equals(other)


def test_memory_does_not_grow_with_replicates(fit):
    peaks = []
    for replicates in (50, 400):
        tracemalloc.start()
        cg.predictive_check(fit, replicates=replicates, only="accuracy")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


def test_unchosen_outcomes_are_named_and_never_guessed(trials):
    bare = trials.drop(columns="forgone")
    bare.attrs = {}
    fit = cg.fit(bare, "rw")
    with pytest.raises(ValueError, match="unchosen"):
        cg.predictive_check(fit)
    assert "complementary" in cg.predictive_check(fit, task="reversal", replicates=2).source
    alone = cg.predictive_check(fit, free_running=False, replicates=2)
    assert set(alone.table["kind"]) == {ONE_STEP}
    assert "reward" not in set(alone.table["measure"])


def test_roles_give_the_risk_task_its_payoffs_and_measures():
    trials = cg.simulate("risk", "hybrid", 6, seed=0).trials.drop(columns="forgone")
    labels = dict(zip(["zero_a", "zero_b", "sure10", "sure20", "risky"], "ABCDE", strict=True))
    for name in ("left", "right", "choice", "best"):
        trials[name] = trials[name].map(labels)
    roles = {label: role for role, label in labels.items()}
    check = cg.predictive_check(cg.fit(trials, "hybrid"), "domain", roles=roles, replicates=5)
    assert "declared payoffs" in check.source
    effect = cg.measures(trials, roles=roles)["reflection_effect"].mean()
    found = check.table.query("measure == 'reflection_effect' and kind == @FREE")
    assert found["observed"].item() == pytest.approx(effect)


def test_curves_are_the_observed_ones_with_the_same_replicates(fit, trials):
    check = cg.predictive_check(fit, "condition", replicates=60)
    curve, observed = check.curve("condition"), cg.learning_curve(trials, "condition")
    pd.testing.assert_frame_equal(curve[observed.columns], observed)
    table = check.table.query("measure == 'accuracy' and kind == @FREE").set_index("level")
    means = curve.groupby("condition")["predicted"].mean()
    assert means.to_dict() == pytest.approx(table["predicted"].to_dict())
    choices = check.curve("condition", measure="choice_rate")
    assert choices["mean"].between(choices["low"], choices["high"]).mean() > 0.85
    assert choices["mean"].corr(choices["predicted"]) > 0.9


@pytest.mark.parametrize(
    ("options", "message"),
    [({"replicates": 1}, "replicates"), ({"only": "rt"}, "not rt"), ({"by": "nope"}, "nope")],
)
def test_bad_arguments_are_named(fit, options, message):
    with pytest.raises(ValueError, match=message):
        cg.predictive_check(fit, **options)


@given(st.integers(0, 2**32))
def test_a_twin_meets_the_same_trials_and_misses_the_same_ones(trials, seed):
    rng = np.random.default_rng(seed)
    real = trials.iloc[:540].sample(frac=1, random_state=rng).assign(rt=rng.random(540))
    real.loc[rng.random(540) < 0.1, ["choice", "outcome"]] = np.nan
    real.loc[rng.random(540) < 0.1, "outcome"] = np.nan
    values = {"learning_rate": 0.3, "inverse_temperature": 1.0}
    twin = cg.replay_cohort("rw", real, values, seed=seed).trials
    design = ["participant", "block", "trial", "left", "right", "best", "condition"]
    pd.testing.assert_frame_equal(twin[design], real[design])
    pd.testing.assert_frame_equal(*(t[["choice", "outcome"]].isna() for t in (twin, real)))
    paid = real["outcome"].where(twin["choice"] == real["choice"], -real["outcome"])
    pd.testing.assert_series_equal(twin["outcome"], paid)
    assert "rt" not in twin and twin.attrs["simulated"]


def test_twins_choose_by_the_fitted_parameters(fit):
    twins = cg.replay_cohort(fit, seed=0)
    assert not twins.trials["choice"].equals(fit.trials["choice"])
    again = cg.fit(twins.trials, "rw").population["median"]
    assert again.to_numpy() == pytest.approx(fit.population["median"], rel=0.2)
    assert cg.log_likelihood(twins.trials, "rw", twins.parameters).sum() == pytest.approx(
        cg.log_likelihood(twins.trials, "rw", fit.individuals).sum()
    )


def test_recombined_plays_give_the_exact_interval_of_a_mean():
    # Guessing on 160 × 20 trials makes the mean accuracy binomial.
    task = cg.ReversalTask(conditions="LVLN", trials_per_block=20)
    fit = cg.fit(cg.simulate(task, "random", 160, seed=0).trials, "random")
    ends = [
        row(cg.predictive_check(fit, only="accuracy", seed=seed), "accuracy", FREE)[["low", "high"]]
        for seed in range(12)
    ]
    errors = (np.array(ends, float) - binom.ppf([0.055, 0.945], 3200, 0.5) / 3200) / (
        0.5 / 3200**0.5
    )
    # In SDs of the mean. The ends from 200 separate data sets have an error of 0.14.
    assert np.abs(errors.mean(axis=0)).max() < 0.15 and np.sqrt((errors**2).mean()) < 0.22
    check = cg.predictive_check(fit, only="accuracy")
    curve = check.curve()
    assert check.replicates == 50
    assert (curve.high - curve.low).mean() == pytest.approx(2 * 1.598 * 0.5 / 160**0.5, rel=0.06)


def test_a_check_follows_the_fits_restarts_and_guessers():
    task = cg.ReversalTask(trials_per_block=6, reversals=0, win_probability=0.9)
    keen = {"learning_rate": 0.3, "inverse_temperature": 6}
    options = {"parameters": keen, "shared_schedule": False, "reset": "participant", "seed": 0}
    trials = cg.simulate(task, "rw", 80, **options).trials
    fit = cg.fit(trials, "rw", reset="participant")
    found = row(cg.predictive_check(fit, only="accuracy"), "accuracy", FREE)
    restarting = cg.replay_cohort(fit, reset="block", seed=0).trials
    assert found.predicted == pytest.approx(found.observed, abs=0.03)
    assert cg.measures(restarting).accuracy.mean() > found.high + 0.03

    task = cg.ReversalTask(conditions="LVLN")
    cohort = cg.simulate(task, "rw", 40, parameters=keen, guessers=0.3, seed=0)
    check = cg.predictive_check(cg.fit(cohort.trials, "rw"), only="win_stay", replicates=20)
    staying = check.individuals.query("kind == @FREE").set_index("participant").predicted
    assert staying[cohort.guessers].mean() == pytest.approx(0.5, abs=0.03)
    assert staying[~cohort.guessers].min() > 0.8


@pytest.mark.parametrize(
    ("name", "people", "model", "source"),
    [("gagne2020", 20, "additive", "complementary"), ("zorowitz2023", 406, "rw", "observed")],
)
def test_studies_with_magnitudes_or_three_options_are_checked(shared, name, people, model, source):
    trials = cg.read_trials(shared / "data" / name / "trials.csv", task="reversal")
    trials = trials[trials.participant.isin(trials.participant.unique()[:people])]
    check = cg.predictive_check(cg.fit(trials, model, reset="block"), replicates=20)
    found = row(check, "reward", FREE)
    assert source in check.source and found.predicted == pytest.approx(found.observed, abs=0.06)


def test_the_fix_for_independent_arms_lets_the_true_model_pass():
    task = cg.ReversalTask(
        conditions="LVLN", independent=True, win_probability=0.9, other_probability=0.6
    )
    trials = cg.simulate(task, "rw", 50, shared_schedule=False, seed=0).trials
    fit = cg.fit(trials.drop(columns="forgone"), "rw")
    with pytest.raises(ValueError, match="payoffs='observed'"):
        cg.predictive_check(fit)
    # Only the free-running rows learn from the redrawn outcomes.
    table = cg.predictive_check(fit, payoffs="observed").table
    assert table.p[table.kind == FREE].between(0.02, 0.98).all()
