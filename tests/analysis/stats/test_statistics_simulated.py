"""Each kind of statistic against R, on the study that scripts/simulated_reference.R simulated."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from choicegym.analysis import stats as stats

R = json.loads(Path(__file__).with_name("r_simulated.json").read_text("utf-8"))
CELLS = pd.DataFrame(R["cells"]).merge(pd.DataFrame(R["people"]))
PEOPLE = pd.DataFrame(R["people"]).join(
    CELLS.groupby("participant").correct.mean().rename("score"), on="participant"
)
DESIGN = {"within": ["noise", "block"], "between": "group", "covariate": "trait"}


def test_anova(agree):
    table, expected = stats.rm_anova(CELLS, "correct", **DESIGN), pd.DataFrame(R["anova"])
    assert len(table) == len(expected)
    rows = {frozenset(term.split(":")): row for row, term in enumerate(table.term)}
    agree(table.iloc[[rows[frozenset(term.split(":"))] for term in expected.pop("term")]], expected)


def test_follow_ups(agree):
    effects = stats.simple_effects(CELLS, "correct", effect="block", by="noise", **DESIGN)
    agree(effects, R["simple_effects"])
    means = stats.marginal_means(CELLS, "correct", by=["noise", "group"], **DESIGN)
    agree(means, R["marginal_means"])
    agree(stats.post_hoc(CELLS, "correct", compare="block", by="noise", **DESIGN), R["post_hoc"])


def test_t_tests(agree):
    expected = R["t_tests"]
    agree(stats.one_sample_t_test(PEOPLE, "score", 20), expected["one_sample"])
    agree(stats.paired_t_test(CELLS.query("block == 'b1'"), "correct", "noise"), expected["paired"])
    for name, equal in (("welch", False), ("student", True)):
        table = stats.independent_t_test(PEOPLE, "score", "group", equal_variance=equal)
        agree(table, expected[name])


@pytest.mark.parametrize("method", ["pearson", "spearman"])
def test_correlations(method, agree):
    table = stats.correlations(PEOPLE, ["trait", "age"], "score", method=method, correction="holm")
    agree(table, R["correlations"][method])


def test_regressions(agree):
    expected = R["regression"]
    coefficients, steps = stats.hierarchical_regression(PEOPLE, "score", ["trait", "age"])
    agree(coefficients, expected["coefficients"])
    agree(steps.iloc[1:], expected["last_step"])
    agree(stats.simple_slopes(PEOPLE, "score", "trait", "age"), expected["simple_slopes"])


def test_splits_and_balance(agree):
    split = stats.tertile_split(PEOPLE, "trait", name="third")
    assert split.attrs["cutoffs"] == pytest.approx(R["tertiles"])
    table = stats.compare_groups(PEOPLE.assign(over=PEOPLE.trait > 50), ["age", "over"], "group")
    agree(table, R["compare_groups"])


def test_mixed_models(agree):
    trials, expected = CELLS.loc[CELLS.index.repeat(40)], R["mixed"]
    trials = trials.assign(correct=np.tile(np.arange(40), len(CELLS)) < trials.correct)
    intercepts, slopes = (
        stats.logistic_mixed(trials, f"correct ~ noise * trait + ({random} | participant)")
        for random in ("1", "noise")
    )
    agree(slopes.coefficients, expected["coefficients"], rtol=1e-3)
    agree(slopes.random_effects, {"sd": expected["sd"]}, atol=1e-4)
    assert slopes.log_likelihood == pytest.approx(expected["log_likelihood"], abs=1e-4)
    test = stats.likelihood_ratio_test(intercepts, slopes).iloc[1]
    assert test.chi_squared == pytest.approx(expected["chi_squared"], abs=1e-3)


@pytest.mark.parametrize("form", ["slopes", "intercepts"])
def test_bayes_factors(form):
    options = {} if form == "slopes" else {"random_slopes": False}
    table = stats.bayes_factors(CELLS, "correct", ["noise", "block"], between="group", **options)
    expected = pd.DataFrame(R["bayes"][form]).set_index("model")
    ours = table.set_index("model").loc[expected.index]
    error = np.hypot(ours.error, expected.error)
    np.testing.assert_array_less(abs(ours.log_bf10 - expected.log_bf10), 4 * error)
    np.testing.assert_allclose(ours.r_squared, expected.r_squared, atol=0.01)
