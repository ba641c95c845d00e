import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import choicegym as cg
from choicegym.cli import app
from choicegym.studies.planning.recover import Recovery
from choicegym.studies.planning.recover_cohorts import fit_cohorts
from choicegym.studies.planning.recover_result import estimates_table
from choicegym.studies.sweeps.sweep import run_sweep

RATES = ["learning_rate_pos", "learning_rate_neg"]
SHORT = cg.RiskTask(trials_per_block=100)


@pytest.fixture(scope="module")
def recovery():
    return cg.recover(
        "risk", ["rw", "hybrid"], 50, population="oba2021", replicates=2, workers=1, seed=0
    )


def test_summaries_equal_a_direct_calculation(recovery):
    assert recovery.conditions == ["domain"]
    assert len(recovery.parameters) == 2 * (2 + 4)
    own = recovery.estimates.query("model == 'hybrid' and domain == 'loss'")
    cell = own[own["parameter"] == "utility_weight"]
    row = recovery.parameters.loc["hybrid", "utility_weight", "loss"]
    cohorts = [part for _, part in cell.groupby("replicate")]
    for name, method in (("r", "pearson"), ("rank_r", "spearman")):
        each = [part["true"].corr(part["estimate"], method) for part in cohorts]
        assert row[name] == pytest.approx(np.mean(each))
    assert row["bias"] == pytest.approx(cell["estimate"].mean() - cell["true"].mean())
    assert row["coverage"] == cell["true"].between(cell["low"], cell["high"]).mean()
    errors = own.assign(error=own["estimate"] - own["true"]).pivot_table(
        "error", ["replicate", "participant"], "parameter"
    )
    expected = np.mean([errors.loc[r, RATES].corr().iloc[0, 1] for r in (1, 2)])
    found = recovery.tradeoffs.set_index(["model", "domain", "first", "second"])["errors_r"]
    assert found["hybrid", "loss", *RATES] == pytest.approx(expected)


def test_parameters_and_models_are_recovered(recovery):
    assert recovery.parameters["r"].min() > 0.4
    assert recovery.parameters["coverage"].mean() == pytest.approx(0.89, abs=0.05)
    np.testing.assert_array_equal(recovery.confusion, np.eye(2))
    assert (recovery.differences.to_numpy() > 0).sum() == 2


def test_confusion_and_inversion_count_a_failed_fit_as_undecided():
    scores = {
        "a": [(1, 2), (1, 2), (1, 2), (2, 1)],
        "b": [(2, 1), (2, 1), (1, 2), (1, np.nan)],
    }
    rows = [
        (replicate, generating, fitted, "failed" if np.isnan(score) else "ok", "", score)
        for generating, cohorts in scores.items()
        for replicate, pair in enumerate(cohorts)
        for fitted, score in zip("ab", pair, strict=True)
    ]
    names = ["replicate", "generating", "fitted", "status", "problem", "ibic"]
    found = Recovery(pd.DataFrame(rows, columns=names), pd.DataFrame(), "ibic", "", 0)
    assert list(found.confusion) == ["a", "b", "undecided"]
    np.testing.assert_allclose(found.confusion, [[0.75, 0.25, 0], [0.25, 0.5, 0.25]])
    np.testing.assert_allclose(found.inversion, [[0.75, 0.25], [1 / 3, 2 / 3], [0, 1]])
    assert len(found.problems) == 1


def test_the_papers_recipe_adds_one_to_beta_alone():
    common = {"replicates": 1, "method": "laplace-em", "by": "domain", "workers": 1}
    plain, shifted = (
        cg.recover(SHORT, "rw", 10, shift=shift, **common).estimates
        for shift in (None, {"inverse_temperature": 1})
    )
    added = (plain["parameter"] == "inverse_temperature").astype(float)
    np.testing.assert_allclose(shifted["true"] - plain["true"], added, atol=1e-12)


def test_a_constant_truth_has_no_correlation():
    found = cg.recover(SHORT, "rw", 10, parameters={"learning_rate": 0.3}, replicates=1)
    assert found.parameters["r"].isna().tolist() == [True, False]
    assert found.confusion is None


def test_cohorts_from_a_fit_keep_its_trials_ties_and_effects():
    trials = cg.simulate(SHORT, "rw", 16, seed=0).trials
    trials["score"] = trials["participant"].str[3:].astype(int)
    trials.loc[trials["trial"] == 7, ["choice", "outcome"]] = np.nan
    fit = cg.fit(trials, "asymmetric", by="domain", formula="~ score", tie={"gain": RATES})
    cohort = fit_cohorts(fit, fit.trials, 640, "population", {}, {})(0)
    first = cohort.trials.iloc[: len(trials)]
    for name in ("left", "right", "domain", "score"):
        assert first[name].tolist() == trials[name].tolist()
    assert first["choice"].isna().tolist() == trials["choice"].isna().tolist()
    gain, loss = (cohort.parameters.xs(domain, level="domain") for domain in ("gain", "loss"))
    assert gain[RATES[0]].equals(gain[RATES[1]])
    assert not loss[RATES[0]].equals(loss[RATES[1]])

    effects = fit.effects.query("parameter == 'inverse_temperature' and domain == 'loss'")
    score = np.tile(np.arange(16) - 7.5, 40)
    expected = effects["estimate"].iloc[0] + effects["estimate"].iloc[1] * score
    residuals = (np.log(loss["inverse_temperature"]) - expected) / effects["sigma"].iloc[0]
    assert residuals.mean() == pytest.approx(0, abs=4 / np.sqrt(640))
    assert residuals.std() == pytest.approx(1, abs=4 / np.sqrt(2 * 640))

    found = cg.recover(fit, replicates=1).estimates.query("domain == 'gain'")
    same = found.pivot_table("estimate", "participant", "parameter")
    assert same[RATES[0]].equals(same[RATES[1]])


def test_a_fit_without_a_population_reuses_its_individuals():
    fit = cg.fit(cg.simulate(SHORT, "rw", 8, seed=0).trials, "rw", "map")
    found = cg.recover(fit, replicates=1, rivals="random")
    true = found.estimates.query("parameter == 'learning_rate'")["true"]
    np.testing.assert_allclose(true, fit.individuals["learning_rate"])
    assert found.criterion == "bic"
    assert found.confusion.loc["rw"].tolist() == [1, 0]


def test_perseveration_is_a_false_asymmetry_without_the_trace():
    task = cg.ReversalTask(conditions="LVLN")
    population = {"perseveration": cg.Normal(median=1.0, sigma=0.5)}
    trials = cg.simulate(task, "rw+trace", 80, population=population, seed=0).trials
    z = {}
    for model in ("asymmetric", "asymmetric+trace"):
        draws = cg.fit(trials, model).draws()
        difference = draws[RATES[0]] - draws[RATES[1]]
        z[model] = difference.mean() / difference.std()
    assert z["asymmetric"] > 3 > abs(z["asymmetric+trace"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": None}, "Name the model"),
        ({"model": ["rw", "rw"]}, "More than one model"),
        ({"method": "bayes"}, "Unknown method"),
        ({"metod": "em"}, "Unknown argument metod"),
        ({"shift": {"beta": 1}}, "rw has no beta"),
        ({"replicates": 0}, "replicates must be"),
        ({"n": 10**6}, "limit"),
        ({"truth": "individuals"}, "starting from a fit"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        cg.recover("risk", **{"model": "rw"} | arguments)


def test_the_command_writes_its_folder_and_replaces_nothing_unasked(tmp_path):
    def run(*more):
        command = "recover risk -n 12 --replicates 1 --design trials_per_block=60 --model rw"
        return CliRunner().invoke(app, [*command.split(), "--out", str(tmp_path), *more])

    assert "Model recovery" in run("--model", "asymmetric").output
    table = pd.read_csv(tmp_path / "recovery.csv")
    assert len(table) == 5 and table["r"].between(-1, 1).all() and table["simulated"].all()
    assert "<img" in (page := (tmp_path / "report.html").read_text("utf-8")) or "<svg" in page
    assert (tmp_path / "confusion.csv").exists()
    assert isinstance(run().exception, FileExistsError)
    assert run("--overwrite").exit_code == 0
    assert len(pd.read_csv(tmp_path / "recovery.csv")) == 2
    assert not (tmp_path / "confusion.csv").exists()


def test_the_command_starts_from_a_saved_fit(tmp_path):
    cg.fit(cg.simulate(SHORT, "rw", 8, seed=0).trials, "rw", by="domain").save(tmp_path / "rw.fit")
    command = ["recover", str(tmp_path / "rw.fit"), "--replicates", "1", "--out", str(tmp_path)]
    assert "own trials" in CliRunner().invoke(app, command, catch_exceptions=False).output
    assert pd.read_csv(tmp_path / "recovery.csv")["domain"].tolist() == ["gain", "loss"] * 2


def test_a_participant_with_no_estimate_has_no_stand_in():
    trials = cg.simulate(SHORT, "rw", 6, seed=0).trials
    trials.loc[trials["participant"] == "sim002", ["choice", "outcome"]] = np.nan
    fit = cg.fit(trials, "rw", method="mle")
    found = cg.recover(fit, replicates=1, workers=1)
    true = found.estimates.query("parameter == 'learning_rate'")["true"]
    assert true.tolist() == pytest.approx(fit.individuals["learning_rate"].drop("sim002").tolist())
    with pytest.raises(ValueError, match="fit them first"):
        cg.recover(trials, "rw")


def test_populations_by_model_must_cover_every_model():
    population = {"rw": {"learning_rate": cg.Normal(median=0.9)}}
    with pytest.raises(ValueError, match="none for asymmetric"):
        cg.recover(SHORT, ["rw", "asymmetric"], 8, population=population)


def test_a_fits_rival_is_split_as_the_true_values_are():
    fit = cg.fit(cg.simulate(SHORT, "rw", 6, seed=0).trials, "rw", by="domain")
    study = {"replicates": 1, "rivals": "asymmetric", "workers": 1}
    default, split = cg.recover(fit, **study), cg.recover(fit, by="domain", **study)
    assert default.fits["ibic"].tolist() == split.fits["ibic"].tolist()


def test_a_missing_estimate_is_no_miss_and_an_endless_interval_covers():
    cell = {"parameter": "inverse_temperature", "level": {}, "participant": [1, 2, 3, 4]}
    cell |= {"true": [1.0, 2.0, 3.0, 9.0], "estimate": [2.0, 4.0, 6.0, np.nan]}
    cell |= {"low": [0.0, 0.0, 0.0, np.nan], "high": [5.0, np.inf, 8.0, np.nan]}
    names = ("replicate", "generating", "fitted")
    sweep = run_sweep("", lambda *key: {"cells": [cell]}, names, [(1, "rw", "rw")], {})
    row = Recovery(sweep.table, estimates_table(sweep), "bic", "", 0).parameters.iloc[0]
    assert row["coverage"] == 1 and row["r"] == pytest.approx(1)


class Drifting(cg.Task):
    drift = 0.15

    def make_run(self, rng, order):
        means = np.cumsum(rng.normal(0, self.drift, (80, 3)), axis=0)
        blocks = np.repeat(["first", "second"], 40)
        return {"options": ["a", "b", "c"], "outcomes": rng.normal(means, 0.3), "block": blocks}


def test_a_task_of_your_own_with_learning_that_carries_over(tmp_path):
    options = {"n": 30, "replicates": 1, "reset": "participant", "checkpoint": tmp_path / "s.jsonl"}
    found = cg.recover(Drifting(), "rw", **options)
    assert (found.parameters["r"] > 0.4).all() and (found.parameters["coverage"] > 0.7).all()
    edited = type("Drifting", (Drifting,), {"drift": 0.2})
    with pytest.raises(ValueError, match="runs differs"):
        cg.recover(edited(), "rw", **options)
    plan = cg.power(Drifting(), "rw", "learning_rate", size=3, n=30, replicates=2, workers=1)
    assert plan.table.query("size == 3")["power"].item() == 1


def test_a_fits_guessers_guess_again_and_are_not_scored():
    trials = cg.simulate(cg.ReversalTask(conditions="LVLN"), "rw", 30, guessers=0.3, seed=0).trials
    fit = cg.fit(trials, "rw")
    for found in (
        cg.recover(fit, replicates=1),
        cg.recover(cg.ReversalTask(conditions="LVLN"), "rw", 30, population=fit, replicates=1),
    ):
        assert 14 < found.estimates["participant"].nunique() < 28
        assert (found.parameters["coverage"] > 0.7).all()


def test_a_trial_wise_covariate_gives_each_parameter_one_row():
    trials = cg.simulate(cg.ReversalTask(conditions=["LVLN"]), "rw", 12, seed=0).trials
    trials["pupil"] = np.random.default_rng(0).permutation(len(trials)) % 9
    fit = cg.fit(trials, "rw", formula={"inverse_temperature": "~ pupil"})
    found = cg.recover(fit, rivals="fu", truth="individuals", replicates=1, workers=1)
    assert found.problems.empty
    assert list(found.parameters.index) == [(fit.name, name) for name in fit.individuals]
    true = found.estimates.query("parameter == 'inverse_temperature'")["true"]
    np.testing.assert_allclose(true, fit.individuals.xs("4", level="pupil")["inverse_temperature"])
    assert "near the mean of pupil" in repr(found)
