import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import choicegym as cg
from choicegym.papers import mccoy_mixed
from choicegym.papers.cohorts import paper_cohort
from choicegym.papers.data import add_data
from choicegym.papers.fitting import ASSUMPTIONS, RATES
from choicegym.papers.mccoy_behaviour import add_behaviour, effects_text
from choicegym.papers.mccoy_models import _doubts
from choicegym.papers.mccoy_published import mccoy_figures
from choicegym.papers.report import PaperReport
from choicegym.papers.rival import _conclusion
from choicegym.papers.study import Paper, load_study
from choicegym.papers.wording import f_text, interval_text
from choicegym.studies.reports.methods_text import methods_text

pytestmark = pytest.mark.filterwarnings("ignore::choicegym.ConvergenceWarning")
QUICK = {"method": "em", "recovery": False}


def load(data, experiment=2, keep_all=False, **reading):
    options = {"n": None, "seed": 0, "traits": None, "roles": None, "keep_all": keep_all}
    return load_study(Paper("mccoy2025", experiment), data, reading=reading, **options)


def text_of(report):
    parts = [part for section in report._sections for part in section.parts]
    return " ".join(getattr(part, "text", getattr(part, "caption", "")) for part in parts)


@pytest.fixture(scope="module")
def planted():
    """Under low volatility, noise raises the negative rate of the anxious alone."""
    people = paper_cohort("mccoy2025", 2, n=32, seed=1)[1]
    anxiety = stats.zscore(people["anxiety"])
    rate = {"LVLN": 0.3, "LVHN": expit(-0.8 + 1.2 * anxiety), "HVLN": 0.3, "HVHN": 0.3}
    task = cg.ReversalTask(experiment=2)
    trials = cg.simulate(
        task, "fu_rp_ip", 32, parameters={"learning_rate_neg": rate}, seed=1
    ).trials
    trials = trials.query("participant != 'sim005' or condition != 'HVHN'")
    people.loc[6, "anxiety"] = np.nan
    theirs = people.rename(columns={"anxiety": "STAI-T", "gender": "Sex"})
    log = trials.drop(columns=["condition", "volatility", "noise", "forgone"])
    return trials, cg.replicate("mccoy2025", log, theirs, experiment=2, **QUICK)


def test_the_report_says_what_was_left_out_and_why(planted):
    left_out = planted[1].left_out
    assert set(left_out) == {
        "exclusion for no response within 10 s on over 5% of trials",
        "exclusion for a response within 150 ms on over 5% of trials",
        "1 participant, from tests across conditions",
        "1 participant, from tests of anxiety",
        "reaction times",
        "model and parameter recovery",
    }
    assert "sim005 (HVHN)" in left_out["1 participant, from tests across conditions"]
    assert "stai-t is empty for sim007" in left_out["1 participant, from tests of anxiety"]
    tables = planted[1].tables
    assert set(tables["anova"]["n"]) == {31} and set(tables["anova_anxiety"]["n"]) == {30}
    assert "sim005" in planted[1].fits["fu_rp_ip, LVLN, full sample"].individuals.index


def test_experiment_2_has_its_analyses(planted):
    assert {
        *("post_hoc", "bayes_factors", "anova_groups", "post_hoc_groups", "group_balance"),
        *("mixed_models", "mixed_model_tests", "mixed_models_age", "mixed_models_gender"),
        *("anova_block_order", "anova_kind_of_order", "condition_contrasts", "group_contrasts"),
        *("rate_changes_attention", "effects", "perseveration_rival", "predictive_checks"),
        "bayes_factors_anxiety",
    } <= set(planted[1].tables)
    assert len(planted[1].fits) == 4 * 3 + 1
    assert planted[1].tables["published"]["here"].notna().all()
    assert planted[1].tables["published_directions"]["difference_here"].notna().all()


def test_the_noise_effect_is_a_paired_t_test_of_the_raw_trials(planted):
    trials, result = planted
    trials = trials.query("participant != 'sim005'")
    correct = trials["choice"] == trials["best"]
    means = correct.groupby([trials["participant"], trials["noise"]]).mean().unstack()
    found = result.tables["anova"].set_index(["measure", "term"])["F"]["accuracy", "noise"]
    assert found == pytest.approx(stats.ttest_rel(means["high"], means["low"]).statistic ** 2)
    difference = result.tables["published_directions"]["difference_here"].iloc[0]
    assert difference == pytest.approx((means["high"] - means["low"]).mean())


def test_the_planted_group_by_noise_effect_is_found_where_it_is(planted):
    tables, where = planted[1].tables, ("LVHN − LVLN", "learning_rate_neg")
    groups = tables["group_by_noise"].set_index(["contrast", "parameter"])
    assert groups["estimate"].idxmax() == where and groups.loc[where, "low"] > 0
    traits = tables["rate_changes_anxiety"].set_index(["change", "parameter"])
    assert traits.loc[where, "r"] > 0.6
    assert traits.loc[where, "estimate"] == pytest.approx(1.2, abs=0.35)
    assert traits.loc[("HVHN − LVHN", "learning_rate_neg"), "high"] < 0


def test_mcmc_on_two_conditions_without_traits(tmp_path):
    task = cg.ReversalTask(conditions=["LVLN", "LVHN"])
    cohort = cg.simulate(task, "fu_rp_ip", 10, seed=0)
    result = cg.replicate("mccoy2025", cohort, models="fu", recovery=False, out=tmp_path)
    assert "--trait anxiety=COLUMN" in result.left_out["every test and fit that involves anxiety"]
    assert set(result.tables["anova"]["term"]) == {"noise"}
    assert (result.tables["convergence"]["method"] == "mcmc").sum() == 4
    assert result.tables["comparison"][["looic", "hbayesdm_looic"]].notna().all(axis=None)
    prior = result.fits["fu_rp_ip, LVLN, full sample"].record.priors["learning_rate_pos"]
    assert prior["sigma"] == 0.2
    assert "No participant has a HVLN or HVHN block" in result.path.read_text("utf-8")


def test_experiment_1_compares_models_in_the_outer_tertiles_and_recovers_them():
    result = cg.replicate("mccoy2025", n=12, models="fu", method="em", workers=1)
    assert set(result.left_out) <= {"the tests of gender"}
    assert len(result.tables["comparison"]) == 2 * 4 * 3
    # The paper's wins are among six models.
    beside = result.tables["published"]
    assert beside["here"].isna().equals(beside["figure"].str.startswith("Wins"))
    anxiety = paper_cohort("mccoy2025", n=12)[1]["anxiety"]
    outer = (anxiety <= anxiety.quantile(1 / 3)) | (anxiety >= anxiety.quantile(2 / 3))
    assert len(result.tables["groups"]) == outer.sum() < 12
    assert len(result.tables["parameter_recovery"]) == 16 and len(result.tables["confusion"]) == 2


def test_each_experiments_exclusions_apply_once():
    trials = paper_cohort("mccoy2025", n=8)[0]
    trials.loc[trials["participant"] == "sim001", "rt"] = 0.1
    trials.loc[trials["participant"] == "sim002", "rt"] = 5.0
    assert list(load(trials, 1).excluded) == ["sim002"]
    assert list(load(trials, 2).excluded) == ["sim001"]
    assert load(trials, keep_all=True).size == 8
    assert list(load(trials, exclude="mean-rt").excluded) == ["sim002"]
    screened = load(cg.read_trials(trials, exclude="mean-rt"))
    assert (list(screened.excluded), screened.size) == (["sim002"], 7)


def test_someone_who_never_chose_is_not_counted_as_analysed():
    trials = paper_cohort("mccoy2025", n=5)[0]
    trials.loc[trials["participant"] == "sim002", ["choice", "outcome", "rt"]] = np.nan
    study = load(trials, 1)
    assert (study.size, study.excluded, study.simulated) == (4, {"sim002": "made no choice"}, True)


def test_conditions_come_from_whichever_columns_name_them():
    trials = paper_cohort("mccoy2025", n=4)[0]
    numbered = trials.assign(block=trials["block_index"])
    expected = load(trials).trials[["condition", "volatility", "noise"]]
    for columns in (["condition"], ["volatility", "noise"]):
        pd.testing.assert_frame_equal(
            load(numbered.drop(columns=columns)).trials[expected.columns], expected
        )
    with pytest.raises(ValueError, match="needs every trial's condition"):
        load(numbered.drop(columns=["condition", "noise"]))
    with pytest.raises(ValueError, match="disagree"):
        load(trials.assign(noise=trials["volatility"]))


def rival_table(**columns):
    return pd.DataFrame(
        {
            "condition": ["LVLN", "LVLN", "HVLN", "HVLN"],
            "variant": ["without trace", "with trace"] * 2,
            "two_rates_lead": [30, 900, 30, -5],
            "two_rates_lead_se": 2,
            "trace_lead": [np.nan, 20, np.nan, 20],
            "trace_lead_se": [np.nan, 2, np.nan, 2],
            "low": [0.1, 0.1, 0.1, -0.3],
            "high": [0.2, 0.2, 0.2, -0.1],
            "converged": True,
        }
        | columns
    )


def test_an_unconverged_rival_supports_no_conclusion():
    assert _conclusion(rival_table(converged=[True, False, True, True]), "condition", 2) == (
        "Against one learning rate, two fitted better in HVLN. With perseveration in both models, "
        "they fitted worse in HVLN. The model with perseveration fitted better in HVLN. Allowing "
        "for it, the population's positive rate was below the negative in HVLN (89% HDI). A lead "
        "within two standard errors counts as a tie. Perseveration is not judged in LVLN, where a "
        "fit did not converge."
    )


def test_a_lead_within_its_error_is_not_called_better():
    table = rival_table(two_rates_lead=[14, 14, 90, 14], two_rates_lead_se=21, trace_lead_se=15)
    text = _conclusion(table, "condition", 2)
    assert "fitted better in HVLN, and about as well in LVLN." in text
    assert text.count("fitted about as well in every condition.") == 2


def test_a_leads_error_is_paired_by_participant(planted):
    trials, result = planted
    two, one = (
        cg.fit(trials.query("condition == 'LVLN'"), "fu_rp_ip", tie=tie, **ASSUMPTIONS)
        for tie in (None, RATES)
    )
    gains = 2 * (two.participants["log_evidence"] - one.participants["log_evidence"])
    row = result.tables["perseveration_rival"].iloc[0]
    assert row["two_rates_lead"] == pytest.approx(one.ibic - two.ibic)
    assert row["two_rates_lead_se"] == pytest.approx(gains.std() * np.sqrt(32))


def test_every_fit_keeps_the_papers_assumptions(planted):
    for fit in planted[1].fits.values():
        assert not fit.record.structure["correlated"] and not fit.record.structure["guessers"]
        assert fit.record.reset == ["block"]


def test_figure_7_and_its_correlations(planted):
    tables = planted[1].tables
    cells = tables["measures"].query("condition == 'LVHN'").set_index("participant")
    people = paper_cohort("mccoy2025", 2, n=32, seed=1)[1].set_index("participant").drop("sim007")
    found = tables["win_stay_and_anxiety"].set_index("condition")["r"]["LVHN"]
    assert found == pytest.approx(cells["win_stay"].corr(people["anxiety"]))
    test = tables["anova_anxiety"].set_index(["measure", "term"])
    assert f_text(test.loc["win_stay", "volatility:noise:anxiety"]) in text_of(planted[1].report)


@pytest.mark.parametrize("experiment", [1, 2])
def test_contrasts_that_the_population_was_calibrated_to_are_marked(experiment):
    figures = mccoy_figures(experiment)
    assert figures["target"]["learning_rate_neg HVLN − LVLN"]
    assert figures["target"]["inverse_temperature HVHN − HVLN"]
    assert figures["target"].sum() == {1: 10, 2: 2}[experiment]


def test_the_report_says_truly_which_exclusions_applied():
    trials = paper_cohort("mccoy2025", n=4)[0]
    named, kept = PaperReport("Named"), PaperReport("Kept")
    add_data(named, load(trials, 1, exclude="mccoy2025-exp1"))
    add_data(kept, load(trials, 1, keep_all=True))
    assert "rules that you named were applied" in text_of(named) and not named.left_out
    assert list(kept.left_out) == ["the paper's exclusions"]


def test_a_missing_score_does_not_hide_another_reason_for_being_dropped():
    trials, people = paper_cohort("mccoy2025", n=8)
    people.loc[0, "age"] = np.nan
    trials.loc[trials.eval("participant == 'sim001' and condition == 'LVLN'"), "outcome"] = 1
    report, study = PaperReport("Dropped"), load(trials, keep_all=True, participants=people)
    add_data(report, study)
    add_behaviour(report, study, 0)
    assert "Not in the tests of lose-shift: sim001" in text_of(report)


def test_choice_curves_say_when_schedules_differ():
    trials = paper_cohort("mccoy2025", n=4)[0]
    swapped, options = trials["participant"] == "sim001", ["choice", "best", "left", "right"]
    for counterbalanced in (False, True):
        if counterbalanced:
            other = {"blue": "orange", "orange": "blue"}
            trials.loc[swapped, options] = trials.loc[swapped, options].replace(other)
        report = PaperReport("Curves")
        add_behaviour(report, load(trials), 0)
        assert ("schedules differ" in text_of(report)) == counterbalanced


def test_a_likelihood_ratio_test_that_fails_is_warned_of(monkeypatch):
    report = PaperReport("Mixed")
    study = load(paper_cohort("mccoy2025", n=6)[0].query("volatility == 'low'"))
    empty = pd.DataFrame({"chi_squared": [np.nan], "df": [2], "p": [np.nan]})
    monkeypatch.setattr(mccoy_mixed.stats, "likelihood_ratio_test", lambda *fits: empty)
    mccoy_mixed.add_mixed_models(add_behaviour(report, study, 0))
    assert text_of(report).count("random-intercept version is reported") == 3


def test_published_middles_stand_beside_our_middles(planted):
    tables = planted[1].tables
    ours = tables["condition_contrasts"].set_index(["contrast", "parameter"])
    ends = ours.loc[("HVHN − HVLN", "inverse_temperature"), ["low", "high"]]
    beside = tables["published"].set_index("figure")["here"]
    assert beside["Inverse temperature, HVHN − HVLN: middle of HDI"] == pytest.approx(ends.mean())


def test_the_methods_describe_the_fits_that_were_made(planted):
    text = text_of(planted[1].report)
    assert "draw no chains" in text and "calibration target" not in text
    fit = planted[1].fits["fu_rp_ip, LVLN, full sample"]
    assert "hBayesDM's approximate probit (0, 10) for inverse_temperature" in methods_text(fit)


def test_close_and_unconverged_comparisons_are_counted():
    table = pd.DataFrame(
        {
            "sample": "full sample",
            "condition": np.repeat(["LVLN", "LVHN", "HVLN"], 2),
            "difference": [0, 3, 0, 30, 0, 1],
            "difference_se": [0, 2, 0, 2, 0, 2],
            "converged": [True, True, True, False, True, True],
        }
    )
    assert _doubts(table) == (
        " In 2, the lead was within two standard errors of a tie. In 1, a fit did not converge."
    )


def test_an_interval_that_excludes_zero_is_not_shown_touching_it():
    assert interval_text({"estimate": -0.11, "low": -0.21, "high": -0.002}).endswith("−0.002]")
    assert interval_text({"estimate": 0.11, "low": 0.02, "high": 0.2}) == "0.11 [0.02, 0.20]"


def test_effects_are_listed_under_their_measure():
    table = pd.DataFrame({"measure": "win_stay", "term": ["age", "noise:age"], "p": 0.01})
    assert (
        effects_text(table, "age") == "on win-stay (age, noise × age), out of 2 uncorrected tests"
    )
