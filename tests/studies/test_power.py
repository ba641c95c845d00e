from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import logit
from typer.testing import CliRunner

import choicegym as cg
from choicegym.agents.links import Link
from choicegym.cli import app
from choicegym.studies.planning.power_designs import with_trials
from choicegym.studies.planning.power_effects import Effect, Spread
from choicegym.studies.planning.power_result import binomial_interval
from choicegym.studies.sweeps.settings import describe

ONE_BLOCK = cg.ReversalTask(conditions="HVLN")
SPREAD = Spread(Link("logit"), -0.4, 0.6)


def effect_of(kind):
    levels = () if kind == "trait" else ("a", "b")
    return Effect(kind, "learning_rate", kind, levels, None, {"": SPREAD}, 0.5)


@pytest.fixture(scope="module")
def curve():
    return cg.power(ONE_BLOCK, "rw", "learning_rate", size=2.5, n=[6, 30], replicates=20, workers=1)


def test_power_rises_to_the_target_and_the_test_is_stated(curve):
    assert curve.table.query("size > 0")["power"].is_monotonic_increasing
    assert curve.smallest[["participants", "trials"]].to_numpy().tolist() == [[30, 135]]
    assert binomial_interval(curve.false_positive_rate * 40, 40, 0.999)[0] <= 0.05
    # d = 2.5 SDs of 0.6.
    estimates = curve.fits.query("size > 0 and participants == 30")["estimate"]
    assert estimates.mean() == pytest.approx(1.5, abs=4 * estimates.sem())
    assert "at level 0.05, two-sided" in repr(curve)


def test_a_failed_study_stays_in_the_denominator(curve):
    fits = curve.fits.copy()
    rows = fits.query("size > 0 and participants == 30").index[:10]
    fits.loc[rows, ["status", "significant"]] = ["failed", False]
    broken = replace(curve, fits=fits)
    last = broken.table.iloc[-1]
    assert (last["failed"], last["replicates"]) == (10, 20) and last["power"] <= 0.5
    assert broken.smallest.empty and "no design reaches 0.8" in repr(broken)


def test_too_many_false_positives_are_pointed_out(curve):
    assert not curve.warning
    assert replace(curve, fits=curve.fits.assign(significant=True)).warning


@pytest.mark.parametrize("effect", ["trait", "condition"])
def test_each_kind_of_effect_is_estimated_at_its_size(effect):
    size = {"trait": -0.8, "condition": -1.5}[effect]
    task = cg.RiskTask(trials_per_block=100)
    found = cg.power(task, "rw", "learning_rate", effect, size, n=40, replicates=8, workers=1)
    estimates = found.fits.query("size != 0")["estimate"]
    assert estimates.mean() == pytest.approx(size * 0.6, abs=4 * estimates.sem())
    assert found.table["power"].iloc[0] >= 0.75


def test_one_saved_sweep_serves_either_side(tmp_path):
    options = {"n": 10, "replicates": 3, "checkpoint": tmp_path / "sweep.jsonl"}
    # The papers' model has the t test's degrees of freedom.
    options |= {"correlated": False, "guessers": False}
    both, greater, less = (
        cg.power(ONE_BLOCK, "rw", "learning_rate", alternative=side, **options).fits
        for side in ("two-sided", "greater", "less")
    )
    t = both["estimate"] / both["se"]
    np.testing.assert_allclose(greater["p"], stats.t.sf(t, 8), atol=1e-9)
    np.testing.assert_allclose(less["p"], stats.t.cdf(t, 8), atol=1e-9)
    np.testing.assert_allclose(both["p"], 2 * stats.t.sf(t.abs(), 8), atol=1e-9)


@pytest.mark.parametrize("kind", ["group", "trait"])
def test_the_planted_effect_has_its_stated_size(kind):
    n, rng = 40_000, np.random.default_rng(0)
    index = pd.Index(np.arange(n).astype(str), name="participant")
    plain = pd.DataFrame({"learning_rate": SPREAD.at(rng.standard_normal(n))}, index=index)
    parameters, people = effect_of(kind).plant(plain, 0.5, rng)
    linked = logit(parameters["learning_rate"].to_numpy())
    if kind == "trait":
        found = np.corrcoef(linked, people["trait"])[0, 1]
    else:
        a, b = (linked[people["group"] == level] for level in "ab")
        found = (b.mean() - a.mean()) / np.sqrt((a.var() + b.var()) / 2)
    assert found == pytest.approx(0.5, abs=8 / np.sqrt(n))


@given(difference=st.floats(-0.9, 0.9))
def test_a_natural_size_is_the_difference_between_medians(difference):
    effect = effect_of("group")
    low, high = effect.medians(effect.standard(difference, "natural"))
    assert high - low == pytest.approx(difference, abs=1e-8)


def test_error_free_power_matches_published_sample_sizes():
    # Cohen (1988): d = 0.5 needs 64 a group for power 0.8; paired, 34 people.
    for kind, needed, step in (("group", 128, 2), ("condition", 34, 1)):
        under, over = (
            effect_of(kind).error_free_power(0.5, n, 0.05, "two-sided")
            for n in (needed - step, needed)
        )
        assert under < 0.8 < over
    assert effect_of("group").error_free_power(10, 5000, 0.05, "two-sided") == pytest.approx(1)


@given(count=st.integers(1, 500), share=st.floats(0, 1))
def test_intervals_equal_scipys(count, share):
    hits = round(share * count)
    expected = stats.binomtest(hits, count).proportion_ci()
    np.testing.assert_allclose(binomial_interval(hits, count), expected, atol=1e-9)


def test_another_length_keeps_the_rest_of_the_design():
    reversal = {"conditions": ["LVLN", "HVHN"], "win_probability": 0.9, "payoffs": (2, 0)}
    risk = {"options": {"safe": 5, "bet": {0: 0.75, 40: 0.25}}, "block_order": "loss", "unit": 5}
    for kind, design in ((cg.ReversalTask, reversal), (cg.RiskTask, risk)):
        resized = with_trials(kind(**design), 70)
        assert describe(resized) == describe(kind(**design, trials_per_block=70))
    with pytest.raises(ValueError, match="fixed"):
        with_trials(cg.RiskTask(schedule=0), 70)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"parameter": "alpha"}, "rw has no alpha"),
        ({"effect": "condition"}, "volatility and noise"),
        ({"condition": "noise"}, "effect='condition'"),
        ({"effect": "trait", "size": 1.2}, "under 1"),
        ({"size": 1.5, "units": "natural"}, "difference in learning_rate"),
        ({"size": float("nan")}, "size must be"),
        ({"method": "map"}, "hierarchy"),
        ({"alpha": 5}, "alpha must be"),
        ({"n": [2]}, "n must be"),
        ({"n": []}, "at least one"),
        ({"replicates": 10**6}, "limit"),
        ({"parameters": {"learning_rate": 0.3}}, "must vary"),
        ({"formula": "~ 1", "n": 4, "replicates": 1}, r"must estimate group\[b-a\]"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        cg.power("reversal", "rw", **{"parameter": "learning_rate"} | arguments)


def test_the_command_writes_its_folder(tmp_path):
    command = "power risk --model rw --parameter learning_rate -n 8,12 --trials 40 --replicates 2"
    arguments = [*command.split(), "--size", "0.1", "--units", "natural", "--out", str(tmp_path)]
    output = CliRunner().invoke(app, arguments, catch_exceptions=False).output
    assert "level 0.05, two-sided" in output and "false-positive rate" in output
    assert pd.read_csv(tmp_path / "power.csv")["participants"].tolist() == [8, 12] * 2
    assert (tmp_path / "figures" / "power.svg").exists() and (tmp_path / "report.html").exists()


def test_the_command_gives_the_closed_form():
    command = "power correlation --size 0.3 -n 85"
    output = CliRunner().invoke(app, command.split(), catch_exceptions=False).output
    # Cohen (1988), table 3.4.1.
    assert "needs 85 participants" in output and "two-sided" in output


@pytest.mark.parametrize(
    "parameters", [{"inverse_temperature": [1, 2]}, pd.DataFrame({"inverse_temperature": [1, 2]})]
)
def test_values_for_each_participant_are_refused(parameters):
    with pytest.raises(ValueError, match="draws new participants"):
        cg.power(ONE_BLOCK, "rw", "learning_rate", n=8, replicates=1, parameters=parameters)
