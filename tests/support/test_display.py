"""Results in a notebook: their tables, their warnings, and users' text as text."""

import dataclasses

import pandas as pd
import pytest
from bs4 import BeautifulSoup

import choicegym as cg

MARKUP = '<img src=x onerror="a()"> $1 & $2'
TASK = cg.ReversalTask(conditions=["HVLN"], trials_per_block=40)


def page(result):
    return BeautifulSoup(result._repr_html_(), "html.parser")


def alerts(result):
    return [box.get_text() for box in page(result).find_all(role="alert")]


@pytest.fixture(scope="module")
def trials():
    return cg.simulate(TASK, "rw", n=8, seed=0).trials.assign(site=MARKUP)


@pytest.fixture(scope="module")
def fit(trials):
    return cg.fit(trials, "rw", "map", by="site", name=MARKUP)


@pytest.fixture(scope="module")
def failed(fit):
    record = dataclasses.replace(fit.record, name="stuck", problems=("It <b>stalled</b>.",))
    return dataclasses.replace(fit, record=record)


@pytest.mark.parametrize(
    "make",
    [
        lambda trials, fit: fit,
        lambda trials, fit: cg.compare([fit]),
        lambda trials, fit: cg.predictive_check(fit, by="site", replicates=20),
        lambda trials, fit: cg.cross_validate(trials, {MARKUP: "rw"}, folds=2, workers=1),
        lambda trials, fit: cg.benchmark({MARKUP: "random"}, TASK, episodes=4, model=None),
        lambda trials, fit: cg.reading_summary(
            cg.read_trials(
                trials[["participant", "trial", "choice", "outcome"]].replace("blue", "<img>")
            )
        ),
    ],
    ids=["fit", "comparison", "check", "cross-validation", "benchmark", "reading"],
)
def test_a_result_has_a_table_and_shows_users_text_as_text(make, trials, fit):
    shown = page(make(trials, fit))
    assert "<img" in shown.table.get_text()
    assert not shown.find("img")
    assert "mathjax_ignore" in shown.div["class"]


def test_a_fit_that_did_not_converge_says_so_wherever_it_is_shown(fit, failed):
    assert alerts(fit) == alerts(cg.compare([fit])) == []
    assert alerts(failed) == ["NOT CONVERGED. It <b>stalled</b>."]
    assert alerts(cg.predictive_check(failed, replicates=20)) == ["The fit did not converge."]
    with pytest.warns(cg.ConvergenceWarning):
        ranking = cg.compare([fit, failed])
    (warning,) = alerts(ranking)
    assert warning.endswith("did not converge: stuck.")
    assert warning in repr(ranking)


@pytest.mark.parametrize(
    "plan",
    [
        lambda: cg.recover(TASK, "rw", n=8, replicates=1, workers=1),
        lambda: cg.power(TASK, "rw", "learning_rate", n=12, replicates=1, workers=1),
    ],
    ids=["recovery", "power"],
)
def test_a_plan_warns_of_fits_that_failed(plan):
    result = plan()
    assert page(result).table
    assert alerts(result) == []
    broken = dataclasses.replace(result, fits=result.fits.assign(status="failed", problem=MARKUP))
    assert MARKUP in alerts(broken)[0]


def test_a_comparison_is_still_a_data_frame(fit):
    ranking = cg.compare([fit])
    assert type(ranking[["bic"]]) is pd.DataFrame
    assert ranking.loc[MARKUP, "bic"] == pytest.approx(fit.bic, abs=1e-9)
    del ranking["converged"]
    assert f"{fit.bic:.1f}" in page(ranking).get_text()
