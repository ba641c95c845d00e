import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import choicegym as cg
from choicegym.fitting.results.saving import TABLES


@pytest.fixture(scope="module")
def trials():
    trials = cg.simulate("risk", "rw", n=6, seed=0).trials.sample(frac=1, random_state=0)
    return trials.replace({"participant": {"sim001": "=1+1", "sim002": "007"}}).assign(
        note=[1, "a"] * 1260
    )


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("mle", {"by": "domain"}),
        ("map", {"fixed": {"learning_rate": 0.3}}),
        ("laplace-em", {"links": {"inverse_temperature": "logit(0, 20)"}}),
        ("em", {"formula": "~ domain", "correlated": True}),
        ("mcmc", {"by": "domain", "priors": "hbayesdm"}),
    ],
)
def test_a_saved_fit_comes_back_whole(trials, tmp_path, method, options):
    fit = cg.fit(trials, "rw", method, seed=None, **options)
    fit.save(tmp_path / "fit.zip")
    loaded = cg.load_fit(tmp_path / "fit.zip")
    for table in TABLES[1:]:
        pd.testing.assert_frame_equal(
            getattr(loaded, table), getattr(fit, table), check_dtype=False, check_column_type=False
        )
    assert (repr(loaded), loaded.record.seed) == (repr(fit), fit.record.seed)
    for result in (cg.Fit.regressors, cg.Fit.draws, lambda fit: cg.compare([fit])):
        pd.testing.assert_frame_equal(result(loaded), result(fit))
    np.testing.assert_array_equal(
        *(f.stretch_draws(3, np.random.default_rng(0)) for f in (loaded, fit))
    )
    if method == "mcmc":
        assert loaded.to_datatree().identical(fit.to_datatree())
    with zipfile.ZipFile(tmp_path / "fit.zip") as archive:
        assert {Path(name).suffix for name in archive.namelist()} == {".json", ".parquet", ".npy"}


def test_a_users_model_is_needed_only_to_run_the_rule(trials, tmp_path):
    mine = replace(cg.get_model("rw"), name="mine")
    cg.fit(trials, mine).save(tmp_path / "fit.zip")
    loaded = cg.load_fit(tmp_path / "fit.zip")
    assert len(loaded.draws()) == 4000
    with pytest.raises(ValueError, match="your own model"):
        loaded.regressors()
    assert len(cg.load_fit(tmp_path / "fit.zip", model=mine).regressors()) == len(trials)
    with pytest.raises(ValueError, match="not the one that was fitted"):
        cg.load_fit(tmp_path / "fit.zip", model="fu")


def test_saving_replaces_nothing_unasked(trials, tmp_path):
    (tmp_path / "fit.zip").write_text("mine")
    with pytest.raises(FileExistsError):
        cg.fit(trials, "rw").save(tmp_path / "fit.zip")
    assert [path.read_text("utf-8") for path in tmp_path.iterdir()] == ["mine"]
    with pytest.raises(ValueError, match="as a saved choicegym fit"):
        cg.load_fit(tmp_path / "fit.zip")


def test_a_newer_format_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "fit.zip", "w") as archive:
        archive.writestr("fit.json", json.dumps({"format": "choicegym fit", "format_version": 99}))
    with pytest.raises(ValueError, match="Upgrade choicegym"):
        cg.load_fit(tmp_path / "fit.zip")


def test_categorical_groups_keep_their_meaning(trials, tmp_path):
    number = pd.factorize(trials["participant"])[0]
    trials = trials.assign(dose=pd.Categorical(10 * (number % 2), [10, 0]), half=pd.qcut(number, 2))
    fit = cg.fit(trials, "rw", formula="~ dose + half")
    fit.save(tmp_path / "fit.zip")
    loaded = cg.load_fit(tmp_path / "fit.zip")
    pd.testing.assert_frame_equal(loaded.contrast("dose", 10, 0), fit.contrast("dose", 10, 0))


@pytest.mark.filterwarnings("ignore::choicegym.ConvergenceWarning")
@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parent.glob("saved/*.zip")), ids=lambda p: p.stem
)
def test_fits_saved_by_each_release_still_open(path):
    fit = cg.load_fit(path)
    scores = fit.regressors().groupby("participant")["log_likelihood"].sum()
    np.testing.assert_allclose(scores, fit.participants["log_likelihood"])
    assert {"inverse_temperature"} < set(fit.draws())
    assert np.isfinite(cg.compare([fit]).iloc[0, 0])


def own_model(share=2):
    def preference(p, first, second):
        return p.inverse_temperature * (first.value - second.value)

    def learn(p, chosen, other, outcome):
        error = outcome - chosen.value
        chosen.value += (p.learning_rate if error > 0 else p.learning_rate / share) * error
        return error

    def idle(p, option, chosen):
        option.value *= 1 - p.decay

    decay = cg.Parameter("decay", "logit", typical=0.1)
    parameters = ["learning_rate", decay, "inverse_temperature"]
    return cg.Model("mine", parameters, {"value": 0.0}, preference, learn, idle) + "trace"


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parent.glob("saved_with_own_model/*.zip")), ids=lambda p: p.stem
)
def test_fits_of_a_users_model_open_with_that_model_alone(path, tmp_path):
    cg.load_fit(path).save(tmp_path / "again.zip")
    for saved in (path, tmp_path / "again.zip"):
        fit = cg.load_fit(saved, model=own_model())
        scores = fit.regressors().groupby("participant")["log_likelihood"].sum()
        np.testing.assert_allclose(scores, fit.participants["log_likelihood"])
        assert len(cg.compare([fit, cg.fit(fit.trials, "rw", "map")])) == 2
        with pytest.raises(ValueError, match="not the one that was fitted"):
            cg.load_fit(saved, model=own_model(share=2.001))
