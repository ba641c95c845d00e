import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import gamma

from choicegym.analysis import stats as stats

CELL = ["wave", "domain"]


def test_t_tests_match_r(vrizzi, cells, r, agree):
    data, expected = cells(vrizzi, *CELL), r["t_tests"]
    table = stats.one_sample_t_test(data, "correct", 0.65, by=CELL, correction="holm")
    agree(table, expected["one_sample"])
    agree(stats.paired_t_test(data, "correct", "domain", by="wave"), expected["paired"])
    agree(stats.independent_t_test(data, "correct", "group", by=CELL), expected["welch"])
    table = stats.independent_t_test(data, "correct", "group", by=CELL, equal_variance=True)
    agree(table, expected["student"])


@pytest.mark.parametrize("method", ["pearson", "spearman"])
def test_correlations_match_r(method, vrizzi, cells, r, agree):
    names = ["correct", "anxiety", "depression"]
    for y in (None, names):
        table = stats.correlations(cells(vrizzi), names, y, method=method, correction="holm")
        agree(table, r["correlations"][method])


def test_regressions_match_r(vrizzi, cells, people, r, agree):
    wide = cells(vrizzi, "wave").pivot(index="participant", columns="wave", values="correct")
    data, expected = wide.join(people.set_index("participant")), r["regression"]
    predictors = ["test", "anxiety", "depression"]
    coefficients, models = stats.regression(data, "retest", predictors)
    agree(coefficients, expected["coefficients"])
    agree(models, expected["model"])
    coefficients, models = stats.hierarchical_regression(data, "retest", predictors)
    assert coefficients.step.tolist() == [1] * 4 + [2] * 7
    agree(coefficients, expected["step_coefficients"])
    agree(models, expected["steps"])
    agree(models.iloc[1:], expected["change"])
    slopes = stats.simple_slopes(data, "retest", "test", "anxiety", others="depression")
    agree(slopes, expected["simple_slopes"])


def test_splits_and_balance_match_r(people, r, agree):
    expected, scores = r["splits"], people.drop(columns="group")
    split = stats.tertile_split(scores, "anxiety")
    assert split.attrs["cutoffs"] == pytest.approx(expected["tertiles"])
    assert split.group.value_counts()[["low", "high"]].tolist() == expected["tertile_sizes"]
    split = stats.median_split(scores, "anxiety")
    assert split.attrs["cutoffs"] == [expected["median"]]
    assert split.group.value_counts(sort=False).tolist() == expected["median_sizes"]
    data = people.assign(odd=people.participant % 2 == 1)
    agree(stats.compare_groups(data, ["depression", "mood", "odd"], "group"), r["compare_groups"])


@given(st.lists(st.integers(20, 80), min_size=4, unique=True), st.integers(0, 50))
def test_splits_count_each_participant_once(scores, repeats):
    data = pd.DataFrame({"participant": range(len(scores)), "score": scores})
    groups = stats.tertile_split(data, "score").group
    assert (groups == "low").sum() == (groups == "high").sum() == (len(scores) + 2) // 3
    longer = pd.concat([data, *[data.iloc[:1]] * repeats])
    assert stats.tertile_split(longer, "score").group.tolist()[: len(data)] == groups.tolist()
    assert "group" not in data


def test_splits_with_ties_and_gaps():
    data = pd.DataFrame({"score": [1, 2, 2, 2, 2, 3, np.nan]})
    groups = stats.median_split(data, "score").group
    assert groups[:6].tolist() == ["low"] * 5 + ["high"]
    assert pd.isna(groups[6])
    with pytest.raises(ValueError, match="both tertiles fall at 2"):
        stats.tertile_split(data, "score")
    with pytest.raises(ValueError, match="nobody is above 2"):
        stats.median_split(data[:5], "score")
    with pytest.raises(ValueError, match="already has a column"):
        stats.median_split(data, "score", name="score")


def test_power_matches_pwr(r):
    for row in pd.DataFrame(r["power"]["power"]).itertuples():
        side = row.alternative.replace(".", "-")
        assert stats.correlation_power(row.r, row.n, alternative=side) == pytest.approx(row.power)
        mirrored = stats.correlation_power(
            -row.r, row.n, alternative=side.replace("greater", "less")
        )
        assert mirrored == pytest.approx(row.power)
    for row in pd.DataFrame(r["power"]["sample_size"]).itertuples():
        side = row.alternative.replace(".", "-")
        assert stats.correlation_sample_size(row.r, row.power, alternative=side) == row.n


def test_power_agrees_with_oba():
    assert 0.8 < stats.correlation_power(0.4, 51) < 0.85


@given(st.floats(0.02, 0.8), st.floats(0.5, 0.99))
def test_sample_size_is_the_smallest(r_true, power):
    n = stats.correlation_sample_size(r_true, power)
    assert stats.correlation_power(r_true, n - 1) < power <= stats.correlation_power(r_true, n)


@pytest.mark.parametrize(
    "options", [{"r": 0}, {"r": 1}, {"r": -0.3, "alternative": "greater"}, {"r": 0.3, "power": 80}]
)
def test_unreachable_power_is_refused(options):
    with pytest.raises(ValueError, match=r"No sample|must be between"):
        stats.correlation_sample_size(**options)


@pytest.mark.parametrize(
    "analysis",
    [
        lambda data: stats.one_sample_t_test(data, "score", by="noise"),
        lambda data: stats.independent_t_test(data, "score", "group"),
        lambda data: stats.correlations(data.set_index("participant"), "score", "trait"),
        lambda data: stats.regression(data, "score", "trait"),
    ],
)
def test_repeated_rows_are_not_independent(simulate_cells, analysis):
    with pytest.raises(ValueError, match="one row a participant, but 'p0'"):
        analysis(simulate_cells())


def test_gaps_are_counted_and_constants_are_not_tested(simulate_cells):
    data = simulate_cells().query("block == 1").assign(ceiling=1.0)
    data.loc[0, "score"] = np.nan
    with pytest.raises(ValueError, match=r"p0 \(no score for noise=low\)"):
        stats.paired_t_test(data, "score", "noise")
    both, low = ["score", "ceiling"], data.query("noise == 'low'")
    paired = stats.paired_t_test(data, both, "noise", incomplete="drop")
    assert list(paired.attrs["left_out"]) == ["p0"]
    for table in (
        paired,
        stats.one_sample_t_test(low, both),
        stats.independent_t_test(low, both, "group"),
        stats.correlations(low, both, "trait"),
    ):
        assert table.n_left_out.tolist() == [1, 0]
        assert table.p_corrected[0] == table.p[0]
        assert np.isnan(table.p[1])
    assert stats.regression(low, "score", "trait").models.n_left_out[0] == 1


def test_a_factor_in_a_regression_is_students_test(simulate_cells):
    data = simulate_cells().query("block == 1 and noise == 'low'")
    term = stats.regression(data, "score", "group").coefficients.iloc[1]
    test = stats.independent_t_test(data, "score", "group", equal_variance=True).iloc[0]
    assert term.term == "group[b-a]"
    assert (term.estimate, term.p) == pytest.approx((test.difference, test.p))


def test_scores_read_as_text_do_not_become_a_factor(simulate_cells):
    data = simulate_cells().query("block == 1 and noise == 'low'")
    data = data.assign(trait=["n/a", *data.trait.round(-1).astype(str)[1:]])
    with pytest.raises(ValueError, match="holds numbers but is not numeric"):
        stats.regression(data, "score", "trait")
    assert stats.regression(data.astype({"trait": "category"}), "score", "trait").models.df1[0] > 2


def test_the_recorded_posterior_sample_can_be_rebuilt(r):
    draws = gamma.ppf((np.arange(1, 4001) - 0.5) / 4000, 3) - 0.8
    assert draws.std(ddof=1) == pytest.approx(r["bayestestR"]["sd"], rel=1e-8)
    assert np.mean(draws > 0) == r["bayestestR"]["p_direction"]


def test_names_load_lazily():
    assert all(getattr(stats, name).__name__ == name for name in stats.__all__)
    code = (
        "import sys; from choicegym.analysis.stats import correlation_power; "
        "assert not {'statsmodels', 'formulaic', 'scipy.stats'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
