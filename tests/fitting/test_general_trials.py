"""More options, inputs, shown outcomes, masks, and learning that carries over."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import choicegym as cg

RW = {"learning_rate": 0.3, "inverse_temperature": 2.0}
BY_VOLATILITY = {"learning_rate": {"stable": 0.2, "volatile": 0.4}, "inverse_temperature": 4}


@pytest.mark.parametrize(
    ("data", "model", "values", "reset", "expected"),
    [
        ("zorowitz2023", "asymmetric", (0.6, 0.3, 5), None, -32787.673160),
        ("gagne2020", "additive", {"probability_weight": 0.6}, None, -35196.577509),
        (
            "gagne2020",
            "additive",
            {"probability_weight": 0.6},
            ["block", "volatility"],
            -35160.614972,
        ),
        ("gagne2020", "multiplicative", {"probability_slope": 1.5}, None, -37610.935985),
        ("fontanesi2019", "confirmation+initial_value", (0.3, 0.1, 0.2, 27.5), None, -2771.656531),
    ],
)
def test_plain_loops_are_matched(shared, data, model, values, reset, expected):
    trials = cg.read_trials(shared / "data" / data / "trials.csv")
    if isinstance(values, dict):
        values = BY_VOLATILITY | values
    else:
        values = dict(zip(cg.get_model(model).parameter_names, values, strict=True))
    total = cg.log_likelihood(trials, model, values, reset=reset).sum()
    by_trial = cg.regressors(trials, model, values, reset=reset)["log_likelihood"]
    assert (total, by_trial.sum()) == pytest.approx((expected, expected), abs=1e-6)


def learners(seed, *, restart, people=70, rates=(0.0, 0.0), alternate=False):
    """Simulated by hand. `rates` shift the logit rate by phase: a half, or drawn each trial."""
    rng = np.random.default_rng(seed)
    rate, beta = rng.normal(-2.2, 0.6, people), np.exp(rng.normal(1.2, 0.4, people))
    values, everyone, rows = np.zeros((people, 2)), np.arange(people), []
    for trial in range(180):
        phase = rng.integers(2, size=people) if alternate else np.full(people, trial // 90)
        values *= not (restart and trial == 90)
        choice = (rng.random(people) < expit(beta * (values[:, 1] - values[:, 0]))).astype(int)
        outcome = np.where(rng.random(people) < 0.25 + 0.5 * choice, 1.0, -1.0)
        step = expit(rate + np.array(rates)[phase])
        values[everyone, choice] += step * (outcome - values[everyone, choice])
        columns = {"participant": everyone, "block": 1 + trial // 90, "trial": trial}
        columns |= {"choice": choice, "outcome": outcome, "phase": np.array(["a", "b"])[phase]}
        rows.append(pd.DataFrame(columns))
    return pd.concat(rows, ignore_index=True)


def test_blocks_that_are_only_breaks_are_refused_and_the_advice_works():
    trials = learners(0, restart=False)
    with pytest.raises(ValueError, match="reset='participant'"):
        cg.fit(trials, "rw", formula="~ phase")
    carried, restarted = (cg.fit(trials, "rw", reset=at) for at in ("participant", "block"))
    one_block = cg.fit(trials.drop(columns="block"), "rw")
    assert carried.log_evidence == pytest.approx(one_block.log_evidence, abs=1e-6)
    assert list(cg.compare([restarted, carried]).index) == ["rw (reset by participant)", "rw"]


def test_blocks_that_restart_are_not_refused_even_where_people_have_tastes():
    cg.fit(learners(0, restart=True), "rw", "map")
    tastes = {"indecision_point": cg.Normal(median=0, sigma=1.5)}
    cg.fit(cg.simulate("reversal", "fu_rp_ip", 200, population=tastes, seed=0).trials, "rw", "map")


@pytest.mark.parametrize("method", ["em", "mcmc"])
def test_a_condition_may_change_on_any_trial(method):
    trials = learners(0, restart=False, people=40, rates=(-0.6, 0.6), alternate=True)
    fit = cg.fit(trials, "rw", method, formula={"learning_rate": "~ phase"}, reset="participant")
    effect = fit.effects.set_index("term").loc["phase[b-a]"]
    assert fit.converged
    assert effect["estimate"] == pytest.approx(1.2, abs=0.5)
    again = cg.log_likelihood(trials, "rw", fit.individuals, reset="participant")
    np.testing.assert_allclose(again, fit.participants["log_likelihood"])


def test_levels_that_share_a_run_of_learning_are_fitted_together():
    trials = learners(1, restart=False, people=12)
    apart, joined = (
        cg.fit(trials, "rw", "map", by="phase", reset=r) for r in ("block", "participant")
    )
    assert (len(apart.parts), len(joined.parts)) == (2, 1)
    scores = joined.regressors().groupby("participant")["log_likelihood"].sum()
    np.testing.assert_allclose(scores, joined.participants["log_likelihood"])


def test_a_covariate_may_change_on_any_trial():
    trials = learners(2, restart=False, people=30).assign(time=lambda t: t["trial"] / 180)
    formula = {"inverse_temperature": "~ time"}
    fit = cg.fit(trials, "rw", formula=formula, reset="participant")
    assert fit.design.variables["time"].centre == pytest.approx(trials["time"].mean())
    assert fit.effects.set_index("term").loc["time", "estimate"] == pytest.approx(0, abs=0.3)


def test_masked_trials_teach_and_are_not_scored():
    trials = learners(3, restart=True, people=3)
    by_trial, late = cg.regressors(trials, "rw", RW), trials["trial"] >= 20
    masked = cg.log_likelihood(trials.assign(scored=late), "rw", RW)
    assert masked.sum() == pytest.approx(by_trial["log_likelihood"][late].sum())
    assert cg.fit(trials.assign(scored=late), "rw", "map").participants["choices"].eq(160).all()


def test_hbayesdm_names_restart_as_hbayesdm_does():
    trials = learners(4, restart=True, people=3)
    values = {"learning_rate_pos": 0.5, "learning_rate_neg": 0.2, "inverse_temperature": 2}
    for name, reset in [("prl_rp", "participant"), ("prl_rp_multipleB", "block")]:
        expected = cg.log_likelihood(trials, "rp", values, reset=reset)
        scaled = trials.assign(outcome=25 * trials["outcome"])
        np.testing.assert_allclose(cg.log_likelihood(scaled, name, values), expected)


THREE = pd.DataFrame(
    {"participant": 1, "trial": [1, 2, 3], "option_1": "b", "option_2": "a", "option_3": "c"}
    | {"choice": ["a", "b", "a"], "outcome": [1.0, 2.0, 0.0]}
)


@pytest.mark.parametrize(
    ("addition", "value", "values", "lean", "lapse"),
    [
        ("forgetting", 0.25, [0.6, 0.225, 0], 0, 0),
        ("side_bias", 0.7, [0.6, 0.3, 0], 0.7, 0),
        ("lapse", 0.1, [0.6, 0.3, 0], 0, 0.1),
    ],
)
def test_additions_by_hand(addition, value, values, lean, lapse):
    last = cg.regressors(THREE, f"rw+{addition}", RW | {addition: value}).iloc[-1]
    weights = np.exp(2 * np.array(values) + [lean, 0, 0])
    chances = (1 - lapse) * weights / weights.sum() + lapse / 3
    np.testing.assert_allclose([last[f"value_option_{n}"] for n in (1, 2, 3)], values)
    np.testing.assert_allclose([last[f"probability_option_{n}"] for n in (1, 2, 3)], chances)
    assert last["log_likelihood"] == pytest.approx(math.log(chances[1]))


@pytest.mark.parametrize("name", ["rw+initial_value+forgetting", "rw+forgetting+initial_value"])
def test_forgetting_returns_to_a_free_start(name):
    last = cg.regressors(THREE, name, RW | {"forgetting": 0.5, "initial_value": 2.0}).iloc[-1]
    assert (last["value_option_2"], last["value_option_3"]) == pytest.approx((1.85, 2.0))


def test_any_fixed_start_can_be_freed():
    half = cg.Model(
        "half", list(RW), {"value": 0.5}, score=cg.MODELS["rw"].score, learn=cg.MODELS["rw"].learn
    )
    values = RW | {"forgetting": 0.5, "initial_value": 2.0}
    found = cg.regressors(THREE, half + "forgetting" + "initial_value", values)
    assert found.equals(cg.regressors(THREE, "rw+initial_value+forgetting", values))


def test_outcomes_logged_as_amounts_get_advice_that_works(shared):
    trials = cg.read_trials(shared / "data/gagne2020/trials.csv").query("participant == '0'")
    good, loss = trials["outcome"] > 0, trials["domain"] == "loss"
    amounts = trials.assign(outcome=trials["option_1_magnitude"].where(good != loss, 0))
    values = BY_VOLATILITY | {"probability_weight": 0.5}
    with pytest.raises(ValueError, match="a loss avoided"):
        cg.log_likelihood(amounts, "additive", values)


def test_rules_about_a_pair_are_refused_with_more():
    def relative(p, chosen, other, outcome):
        chosen.value += p.learning_rate * (outcome - other.value)

    mine = cg.Model("relative", list(RW), {"value": 0}, score=cg.MODELS["rw"].score, learn=relative)
    for model, cause in [(mine, "depends on `other`"), ("wsls", "pair"), ("bayes", "two options")]:
        with pytest.raises(ValueError, match=cause):
            cg.fit(THREE, model, "map")


def test_chance_follows_the_number_of_options():
    guesses = pd.DataFrame({"participant": 1, "trial": range(600), "outcome": 1.0})
    guesses["choice"] = np.random.default_rng(0).integers(20, size=600)
    trials = cg.read_trials(guesses, options=list(range(20)))
    assert cg.log_likelihood(trials, "random", {}).iloc[0] == pytest.approx(-600 * math.log(20))
    assert "no better than chance" in cg.fit(trials, "rw", "map").flags.iloc[0]


def test_what_a_model_reads_must_be_in_the_table(shared):
    trials = cg.read_trials(shared / "data/gagne2020/trials.csv").head(720)
    with pytest.raises(ValueError, match="option_1_magnitude"):
        cg.fit(trials.drop(columns="option_1_magnitude"), "additive")
    with pytest.raises(ValueError, match="Divide every option's magnitude"):
        cg.fit(trials.assign(option_1_magnitude=50.0), "additive")
    with pytest.raises(ValueError, match="forgone_shown"):
        cg.fit(trials, "confirmation")
