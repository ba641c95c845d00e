import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from typer.testing import CliRunner

import choicegym as cg
from choicegym.cli import app
from choicegym.papers.cohorts import paper_cohort
from choicegym.papers.oba_traits import _simple_slopes
from choicegym.papers.report import PaperReport
from choicegym.papers.traits import find_traits

pytestmark = pytest.mark.filterwarnings("ignore::choicegym.ConvergenceWarning")
QUICK = {"models": "hybrid", "recovery": False}


@pytest.fixture(scope="module")
def cohort():
    return paper_cohort("oba2021", n=16, seed=3)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    out = tmp_path_factory.mktemp("oba")
    return cg.replicate("oba2021", n=16, seed=3, models="rw", out=out, workers=1)


def risky_rates(trials):
    pair = trials[trials[["left", "right"]].isin(["risky", "sure10"]).all(axis=1)]
    return (
        pair["choice"].eq("risky").groupby([pair["participant"], pair["domain"]]).mean().unstack()
    )


def test_a_complete_cohort_gets_every_analysis(whole):
    assert whole.left_out == {}
    assert {
        *("accuracy_tests", "accuracy_anova", "accuracy_post_hoc", "risky_choice_anova"),
        *("comparison", "one_rate_variants", "perseveration_rival", "inverse_temperature_tests"),
        *("risky_choice_regression", "reflection_correlations", "trait_correlations"),
        *("trait_regression_steps", "simple_slopes", "trait_effects", "predictive_checks"),
        *("confusion", "recovery_hybrid", "power", "convergence"),
    } <= set(whole.tables)
    assert len(whole.tables["accuracy_anova"]) == 7
    # Two models were compared, so the paper's count out of four has no counterpart.
    beside = whole.tables["published"]
    assert beside.loc[beside["here"].isna(), "figure"].tolist() == ["Models recovered, of 4"]


def test_the_tests_agree_with_scipy_on_the_raw_trials(whole, cohort):
    rates = risky_rates(cohort[0])
    expected = stats.ttest_rel(rates["loss"], rates["gain"])
    found = whole.tables["reflection_test"].iloc[0]
    assert (found["t"], found["p"]) == pytest.approx((expected.statistic, expected.pvalue))

    loss = whole.fits["hybrid by domain"].individuals.xs("loss", level="domain")
    positive, negative = loss["learning_rate_pos"], loss["learning_rate_neg"]
    beside = whole.tables["published"].set_index("figure")["here"]
    assert beside["Risky choice with rate contrast, loss: r"] == pytest.approx(
        ((positive - negative) / (positive + negative)).corr(rates["loss"])
    )
    assert beside["Reflection with utility weight, loss: r"] == pytest.approx(
        loss["utility_weight"].corr(rates["loss"] - rates["gain"])
    )


def test_the_page_is_labelled_self_contained_and_starts_with_its_findings(whole):
    page, folder = whole.path.read_text("utf-8"), whole.path.parent
    assert whole.simulated and "(simulated data)" in page and "is not a replication" in page
    assert re.findall(r"<h2>.*?</span> (.*?)</h2>", page)[0] == "Summary"
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    for cited in set(re.findall(r"(?:tables|figures)/[\w+-]+\.(?:csv|svg)", page)):
        assert (folder / cited).is_file()
    assert pd.read_csv(folder / "tables" / "accuracy_anova.csv")["simulated"].all()
    with pytest.raises(FileExistsError):
        cg.replicate("oba2021", out=folder)


def test_a_planted_trait_effect_is_found_in_both_ways_under_the_users_name():
    anxiety = np.random.default_rng(0).normal(45, 10, 40)
    rate = {"gain": 0.3, "loss": expit(-0.8 + 0.1 * (anxiety - 45))}
    trials = cg.simulate(
        "risk", "hybrid", 40, parameters={"learning_rate_pos": rate}, seed=0
    ).trials
    people = pd.DataFrame({"participant": trials["participant"].unique(), "Worry (sum)": anxiety})
    result = cg.replicate("oba2021", trials, people, traits={"anxiety": "worry (sum)"}, **QUICK)
    effect = result.tables["trait_effects"].set_index(["parameter", "domain"]).sort_index()
    planted = effect.loc["learning_rate_pos", "loss"]
    assert planted["estimate"] == pytest.approx(0.1 * anxiety.std(), abs=0.35)
    assert planted["two_step_beta"] > 0.5
    assert "primary_psychopathy=COLUMN" in result.left_out["the tests of primary psychopathy"]
    assert "the interactions between traits" in result.left_out


def test_a_labs_files_without_traits_and_with_a_missing_block(cohort, tmp_path):
    trials = cohort[0].query("participant != 'sim002' or domain == 'gain'")
    log = trials.drop(columns=["forgone", "best", "domain"]).assign(outcome=trials["outcome"] * 10)
    log = log.assign(participant=log["participant"].str.replace("sim", "<b>"))
    for number, part in enumerate((log[log["trial"] < 100], log[log["trial"] >= 100])):
        part.rename(columns={"choice": "picked"}).to_csv(tmp_path / f"{number}.csv", index=False)
    files = [str(tmp_path / f"{number}.csv") for number in range(2)]
    options = ["--column", "choice=picked", "--model", "hybrid", "--no-recovery"]
    out = tmp_path / "out"
    run = CliRunner().invoke(
        app, ["replicate", "oba2021", "--data", *files, *options, "--out", str(out)]
    )
    assert run.exit_code == 0, run.output
    assert "Left out: every test of traits. No column holds primary psychopathy" in run.output
    page = (out / "report.html").read_text("utf-8")
    assert "They lack a domain: &lt;b&gt;002 (loss)" in page
    assert "Simulated data" not in page and "Calibration target" not in page
    assert pd.read_csv(out / "tables" / "reflection_test.csv")["n"].item() == 15
    assert pd.read_csv(out / "tables" / "accuracy_tests.csv")["n"].tolist() == [16] * 5 + [15] * 5


def test_real_data_with_gains_only_and_its_own_labels(shared):
    trials = pd.read_csv(shared / "data" / "radulescu2020" / "trials.csv")
    trials = trials[trials["participant"].isin(trials["participant"].unique()[:20])]
    roles = {"S1": "zero_a", "S2": "risky", "S3": "sure10", "S4": "sure20"}
    with pytest.raises(ValueError, match="--role"):
        cg.replicate("oba2021", trials)
    result = cg.replicate("oba2021", trials, roles=roles, **QUICK)
    assert not result.simulated
    assert set(result.left_out) == {
        *("the reflection effect", "the relations with the reflection effect"),
        *("every test of traits", "model and parameter recovery"),
    }
    expected = cg.measures(trials, only="risky_choice", roles=roles)["risky_choice"].mean()
    assert result.tables["published"]["here"].iloc[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("oba", {}, "oba2021 and mccoy2025"),
        ("oba2021", {"experiment": 2}, "has experiment 1, not 2"),
        ("oba2021", {"method": "mle"}, "em or laplace-em"),
        ("oba2021", {"participants": "people.csv"}, "need data="),
        ("oba2021", {"task": "reversal"}, "risk task"),
        ("oba2021", {"sed": 1}, "no reading option 'sed'"),
        ("oba2021", {"n": 2}, "at least 3 participants"),
        ("oba2021", {"traits": {"anxiety": "worry"}}, "no column 'worry'"),
        ("oba2021", {"traits": {"age": "age"}}, "traits are"),
    ],
)
def test_bad_requests_are_refused(name, options, message):
    with pytest.raises(ValueError, match=message):
        cg.replicate(name, **options)


def test_doubtful_trait_columns_are_refused(cohort):
    trials, people = cohort
    two = people.rename(columns={"anxiety": "STAI"}).assign(stai_t=people["anxiety"])
    with pytest.raises(ValueError, match="--trait anxiety=stai"):
        cg.replicate("oba2021", trials, two)
    with pytest.raises(ValueError, match="one value a participant"):
        cg.replicate("oba2021", trials.assign(anxiety=trials["trial"]))
    with pytest.raises(ValueError, match="must hold scores"):
        cg.replicate("oba2021", trials.assign(anxiety="high"))


@pytest.mark.parametrize("code", [-99, 999])
def test_a_code_for_a_missing_score_is_refused(cohort, code):
    trials, people = cohort
    people = people.assign(anxiety=people["anxiety"].mask(people.index == 2, code))
    with pytest.raises(ValueError, match=f"anxiety is {code} for 'sim003'"):
        cg.replicate("oba2021", trials, people)


def test_99_among_scores_near_it_is_a_score():
    trials = pd.DataFrame({"participant": list("abcdef"), "anxiety": [40, 55, 60, 75, 90, 99]})
    assert find_traits(trials, ["anxiety"], None).scores["anxiety"].max() == 99


@pytest.mark.parametrize(
    ("slope", "interaction", "verdict"),
    [
        (-1, 1, "same direction, and the slope at low anxiety was significantly negative"),
        (1, -1, "opposite direction, and the slope at low anxiety was significantly positive"),
        (-1, 0, "not significant, so these data do not show that the slope depends on anxiety"),
    ],
)
def test_the_papers_trait_finding_is_judged_by_its_interaction(slope, interaction, verdict):
    rng = np.random.default_rng(0)
    traits = ["primary_psychopathy", "anxiety"]
    table = pd.DataFrame(rng.normal(size=(40, 2)), columns=traits)
    effect = table[traits[0]] * (slope + interaction * table[traits[1]])
    table["learning_rate_pos"] = effect + rng.normal(0, 0.3, 40)
    report = PaperReport("Traits")
    _simple_slopes(report, table, traits)
    assert report.findings[0].endswith(f"{verdict}.")
    assert slope * report.values["slope low"] > 0.5


def test_regressions_say_how_many_have_every_score(cohort):
    trials, people = cohort
    people = people.assign(anxiety=people["anxiety"].mask(people.index < 2))
    result = cg.replicate("oba2021", trials, people, **QUICK)
    notes = [getattr(part, "text", "") for s in result.report._sections for part in s.parts]
    assert any("the 14 of 16 participants who have all 3 scores" in note for note in notes)
    assert any("agreement with the paper is not a replication" in note for note in notes)
    assert set(result.tables["simple_slopes"]["n"]) == {14}


def test_a_failed_fit_is_counted_and_costs_only_its_own_analysis(monkeypatch):
    def fit(trials, model, name, **options):
        if name == "hybrid+trace, loss alone":
            raise np.linalg.LinAlgError("Singular matrix")
        return cg.fit(trials, model, name=name, **options)

    monkeypatch.setattr("choicegym.papers.fitting.fit", fit)
    with pytest.warns(cg.ConvergenceWarning, match="hybrid\\+trace, loss alone"):
        result = cg.replicate("oba2021", paper_cohort("oba2021", n=8)[0], **QUICK)
    assert "Singular matrix" in result.left_out["the perseveration rival in loss"]
    assert set(result.tables["perseveration_rival"]["domain"]) == {"gain"}
    assert "failed or did not converge" in result.findings[-1]
