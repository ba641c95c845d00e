"""Response times from agents and cohorts, in recordings, and in predictive checks."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from typer.testing import CliRunner

import choicegym as cg
from choicegym.cli import app

TASK = cg.ReversalTask(conditions=["LVLN"])
VALUES = {
    "learning_rate": 0.3,
    "inverse_temperature": 1.2,
    "boundary": 1.6,
    "non_decision_time": 0.35,
}


def make():
    return gym.make("choicegym/Reversal-v0", conditions=["LVLN"])


def test_agents_and_cohorts_draw_the_same_times_and_the_recorder_keeps_them():
    values, model = VALUES | {"start_point": 0.7}, "rw+ddm(bias)"
    env, times = cg.RecordTrials(make()), []
    agent = cg.make_agent(model, env, values, seed=0)
    for episode in range(15):
        (observation, _), done = env.reset(seed=episode), False
        while not done:
            action = agent.act(observation)
            following, reward, done, _, _ = env.step(action)
            agent.update(observation, action, reward)
            observation = following
            times.append(action.rt)
    assert env.trials["rt"].tolist() == times

    def signed(trials):
        return trials["rt"].where(trials["choice"] == trials["left"], -trials["rt"])

    cohort = cg.simulate(TASK, model, 200, parameters=values, seed=0).trials
    assert stats.ks_2samp(signed(env.trials), signed(cohort)).pvalue > 0.001
    assert stats.ks_2samp(signed(env.trials), -signed(cohort)).pvalue < 0.001


def test_a_cohort_without_outliers_has_the_mean_time_of_the_closed_form():
    model = "rw+ddm(outliers=0)"
    trials = cg.simulate(TASK, model, 300, parameters=VALUES, seed=1).trials
    drift = cg.regressors(trials, model, VALUES)["drift"].abs().clip(1e-6)
    residuals = trials["rt"] - 0.35 - 1.6 / (2 * drift) * np.tanh(1.6 * drift / 2)
    for part in (residuals[drift < 0.7], residuals[drift >= 0.7]):
        assert abs(part.mean()) < 4 * part.sem()


def test_any_agents_times_are_recorded_beside_untimed_actions():
    env = cg.RecordVectorTrials(gym.make_vec("choicegym/Reversal-v0", 2, conditions=["LVLN"]))
    env.reset(seed=0)
    env.step([cg.TimedAction(0, 0.5), 1])
    env.clear()
    env.step(np.array([0, 1]))
    env.step([cg.TimedAction(1, 0.7), cg.TimedAction(0, 0.9)])
    np.testing.assert_array_equal(env.trials["rt"], [0.5, np.nan, 0.7, np.nan, np.nan, 0.9])

    plain = cg.RecordTrials(make())
    plain.reset(seed=0)
    plain.step(1)
    assert "rt" not in plain.trials


def test_a_timed_action_is_an_action():
    action = cg.TimedAction(np.int64(1), 0.4)
    assert action == 1
    assert make().action_space.contains(action)
    assert pickle.loads(pickle.dumps(action)).rt == copy.deepcopy(action).rt == 0.4
    with pytest.raises(ValueError, match="above 0"):
        cg.TimedAction(1, 0)


@pytest.fixture(scope="module")
def trials():
    return cg.simulate(TASK, "rw+ddm", 30, seed=0).trials


def test_quantiles_are_those_of_each_cell(trials):
    trials = trials.assign(rt=trials["rt"].mask(trials["trial"] % 9 == 0))
    found = cg.time_quantiles(trials, parts=3)
    response = np.where(trials["choice"] == trials["best"], "better", "worse")
    cells = trials.groupby([(trials["trial"] - 1) // 45, response])["rt"]
    np.testing.assert_allclose(found["rt"], cells.quantile([0.1, 0.3, 0.5, 0.7, 0.9]))
    assert set(cg.time_quantiles(trials.drop(columns="best"))["response"]) == {"all"}


def test_a_check_passes_the_true_model_and_catches_people_who_speed_up(trials):
    check = cg.predictive_check(cg.fit(trials, "rw+ddm", reset="block"), replicates=60)
    table = check.time_quantiles()
    assert table["outside"].mean() < 0.25
    mean_time = check.table[check.table["measure"] == "rt"]
    np.testing.assert_allclose(mean_time["predicted"], mean_time["observed"], rtol=0.05)
    assert (mean_time["low"] < mean_time["high"]).all()
    assert len(cg.plots.time_quantiles(table).axes) == 2

    practised = trials.assign(rt=trials["rt"] * (1.3 - 0.6 * trials["trial"] / 135))
    check = cg.predictive_check(cg.fit(practised, "rw+ddm", reset="block"), replicates=60)
    assert check.time_quantiles()["outside"].mean() > 0.5


def test_a_fit_of_choices_predicts_no_times(trials):
    with pytest.raises(ValueError, match=r"\+ddm predicts times"):
        cg.predictive_check(cg.fit(trials, "rw"), replicates=2).time_quantiles()


def test_twins_draw_their_own_times_on_free_choices(trials):
    forced = trials["trial"] == 5
    trials = trials.assign(left=trials["left"].mask(forced, trials["choice"]))
    trials = trials.assign(right=trials["right"].mask(forced)).drop(columns="best")
    twins = cg.replay_cohort("rw+ddm", trials, VALUES, seed=0).trials
    pd.testing.assert_series_equal(twins["rt"].isna(), forced, check_names=False)
    assert abs(twins["rt"].corr(trials["rt"])) < 0.1


def test_recovery_covers_the_timing_parameters():
    result = cg.recover(TASK, ["rw+ddm"], n=20, replicates=1, seed=0, workers=1)
    recovered = result.parameters.reset_index().set_index("parameter")["r"]
    assert recovered[["boundary", "non_decision_time"]].min() > 0.85


def test_power_finds_an_effect_on_the_boundary():
    plan = cg.power(
        TASK, "rw+ddm", "boundary", effect="group", size=3.0, n=[20], replicates=3, workers=1
    )
    assert plan.table.set_index("size")["power"][3.0] == 1


def test_the_commands_simulate_and_report_times(tmp_path):
    def run(*arguments):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output

    model, cohort, out = "rw+ddm(bias, outliers=0.05)", tmp_path / "cohort", tmp_path / "out"
    run("simulate", "reversal", "--model", model, "-n", 8, "--seed", 0, "--out", cohort)
    run("fit", cohort / "trials.csv", "--model", model, "--reset", "block", "--out", out)
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "Quantiles of the pooled response times" in page
    assert "5% of responses taken as outliers" in page
