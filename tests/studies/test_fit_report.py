import html
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from hypothesis import given
from hypothesis import strategies as st

import choicegym as cg
from choicegym.studies.reports import fits as fit_report
from choicegym.studies.reports.fit_contrasts import differences
from choicegym.studies.reports.methods_text import methods_text
from choicegym.studies.reports.page import Report
from choicegym.support.intervals import shortest_interval

pytestmark = pytest.mark.filterwarnings("ignore::choicegym.ConvergenceWarning")


@pytest.fixture(scope="module")
def trials():
    rates = {"noise": {"low": cg.Normal(median=0.2), "high": cg.Normal(median=0.6)}}
    task = cg.ReversalTask(trials_per_block=70)
    return cg.simulate(task, "rw", 12, population={"learning_rate": rates}, seed=0).trials


@pytest.fixture(scope="module")
def fit(trials):
    return cg.fit(trials, "rw", formula={"learning_rate": "~ noise * volatility"})


@pytest.fixture(scope="module")
def short_chains(trials):
    return cg.fit(trials, "rw", "mcmc", chains=2, draws=30, extend=False)


def page(report, folder):
    return html.unescape(report.write(folder).read_text("utf-8"))


def titles(figure):
    return [axes.get_title() for axes in figure.axes]


def rows(axes):
    return [label.get_text().replace("\n", " ") for label in axes.get_yticklabels()]


def test_posteriors_show_each_parameters_own_conditions(fit):
    rate, temperature = cg.plot_posteriors(fit).axes
    assert rows(rate)[:2] == ["low noise, low volatility", "low noise, high volatility"]
    assert len(rows(rate)) == 4 and len(rows(temperature)) == 1
    marked = [line.get_xdata()[0] for line in rate.lines if line.get_marker() == "o"]
    assert marked[0] == np.median(fit.draws(noise="low", volatility="low")["learning_rate"])


def test_effects_and_contrasts_leave_out_what_cannot_vary(fit):
    (axes,) = cg.plot_effects(fit).axes
    assert len(rows(axes)) == 3 and "intercept" not in rows(axes)
    figure = cg.plot_contrast(fit.draws(noise="high"), fit.draws(noise="low"))
    assert titles(figure) == ["Learning rate"]


def test_a_difference_of_differences(fit):
    found = differences(fit.draws, {"noise": ["high", "low"], "volatility": ["high", "low"]})
    hh, hl, lh, ll = (
        fit.draws(noise=noise, volatility=volatility)["learning_rate"]
        for noise in ("high", "low")
        for volatility in ("high", "low")
    )
    assert list(found) == ["learning_rate"]
    np.testing.assert_allclose(found["learning_rate"], hh - hl - lh + ll, atol=1e-12)


def test_a_covariate_is_no_condition_in_the_plot_of_individuals(trials):
    scored = trials.assign(score=trials["block_index"] * 1.5)
    fit = cg.fit(scored, "rw", "laplace-em", formula="~ noise + score", random="~ 1")
    assert len(cg.plot_individuals(fit).axes[0].get_xticks()) == 2


def test_traces_are_the_chains(short_chains):
    (axes,) = cg.plot_traces(short_chains, ["mu learning_rate"]).axes
    drawn = np.array([line.get_ydata() for line in axes.lines])
    assert drawn.shape == (2, 30)
    assert drawn.mean() == pytest.approx(short_chains.diagnostics.loc["mu learning_rate", "mean"])


def test_a_figure_that_a_fit_cannot_have_says_why(trials):
    alone = cg.fit(trials, "random")
    for plot, fix in [
        (cg.plot_posteriors, "no free"),
        (cg.plot_effects, "formula"),
        (cg.plot_traces, "mcmc"),
    ]:
        with pytest.raises(ValueError, match=fix):
            plot(alone)


@given(st.integers(0, 2**32), st.integers(10, 500))
def test_the_plotted_hdi_is_arvizs(seed, size):
    values = np.random.default_rng(seed).gamma(2, size=size)
    assert shortest_interval(values, 0.89) == tuple(array_stats.hdi(values, 0.89))


def test_a_whole_report(fit, trials, tmp_path):
    rival = cg.fit(trials, "wsls")
    text = cg.write_report([rival, fit], tmp_path, replicates=10).read_text("utf-8")
    for part in (
        "(simulated data)",
        "Parameters of rw",
        "Contrasts",
        "Predictive checks",
        "Methods",
    ):
        assert part in text
    assert "Left out" not in text and "box warning" not in text
    saved = pd.read_csv(tmp_path / "tables" / "comparison.csv")
    assert saved["ibic"].tolist() == pytest.approx([fit.ibic, rival.ibic])
    assert saved["simulated"].all()
    with pytest.raises(FileExistsError):
        cg.write_report(fit, tmp_path)


def test_a_fit_that_did_not_converge_is_said_before_any_result(short_chains, tmp_path):
    text = page(fit_report.build_report(short_chains, replicates=5), tmp_path)
    assert text.index("Did not converge: rw") < text.index("<h2>")
    assert short_chains.problems[0] in text
    assert (tmp_path / "figures" / "traces.svg").exists()


def test_a_failed_fit_is_marked_in_the_comparison_figure(fit):
    failed = replace(fit, record=replace(fit.record, name="other", problems=["Stuck."]))
    assert "other (not converged)" in rows(cg.plot_comparison([fit, failed]).axes[0])


def test_what_cannot_be_done_is_said_with_its_fix(trials, tmp_path):
    bare = trials.drop(columns=["forgone", "best"])
    bare.attrs = {}
    text = page(fit_report.build_report(cg.fit(bare, "rw", "mle"), replicates=5), tmp_path)
    for part in (
        "Left out: the free-running",
        "payoffs=",
        "'best' column",
        "only the mean and SD",
    ):
        assert part in text
    assert "Simulated data" not in text
    assert set(pd.read_csv(tmp_path / "tables/predictive_checks.csv")["kind"]) == {"one step ahead"}


def test_the_report_names_what_a_wrong_model_gets_wrong(trials, tmp_path):
    report = Report("Wrong")
    check = fit_report.add_predictive_checks(report, cg.fit(trials, "random"), "noise")
    text = page(report, tmp_path)
    assert "The model clearly underpredicts accuracy, win-stay" in text
    assert len(pd.read_csv(tmp_path / "tables/predictive_misses.csv")) == len(check.misses) > 0


def test_exclusions_are_listed_and_sections_can_repeat(trials, tmp_path):
    slow = trials.assign(rt=np.where(trials["participant"] == "sim003", 6.0, 0.5))
    kept, report = cg.read_trials(slow, exclude="mccoy2025-exp1"), Report("Two")
    for prefix in ("first", "second_"):
        fit_report.add_data(report, kept, prefix=prefix)
    assert "sim003" in page(report, tmp_path)
    for name in ("first_excluded", "second_excluded"):
        assert "sim003" in pd.read_csv(tmp_path / f"tables/{name}.csv")["participant"].tolist()


def test_the_methods_follow_the_settings(trials, fit, short_chains):
    assert "learning_rate followed the formula ~ noise * volatility" in methods_text(fit)
    assert "2 chains of 30 draws" in methods_text(short_chains)
    assert "did not converge" in methods_text(short_chains)
    assert "chains" not in methods_text(cg.fit(trials, "random", "mcmc", draws=30))
    tied = {"high": ["learning_rate_pos", "learning_rate_neg"]}
    fits = [
        cg.fit(trials, "rp", "map", by="noise", tie=tied, fixed={"inverse_temperature": 2}),
        cg.fit(trials, "rw", "map", links={"inverse_temperature": "logit(0, 20)"}),
    ]
    text = methods_text(fits)
    for part in ("For rp, there were", "one in high", "fixed at 2", "logit(0, 20)", "(BIC)"):
        assert part in text
    assert "hierarchical" not in text and text.count("maximum a posteriori") == 1


def test_a_traits_effect_is_plotted_for_one_sd(trials):
    scores = dict(zip(trials["participant"].unique(), 100.0 * np.arange(12), strict=True))
    scored = trials.assign(score=trials["participant"].map(scores).astype(float))
    fit = cg.fit(scored, "rw", "laplace-em", formula={"learning_rate": "~ noise * score"})
    (axes,) = cg.plot_effects(fit).axes
    effects = fit.effects.query("parameter == 'learning_rate' and term != 'intercept'")
    per_sd = effects["term"].str.contains("score").to_numpy()
    assert ["per SD" in row for row in rows(axes)] == per_sd.tolist()
    expected = effects["estimate"] * np.where(per_sd, pd.Series(scores).std(), 1)
    np.testing.assert_allclose(axes.lines[0].get_xdata(), expected)


def test_wrapped_names_stand_apart():
    names = [f"model_{n} (learning_rate ~ volatility * domain * general)" for n in range(3)]
    figure = cg.plots.comparison(pd.DataFrame({"difference": [0, 1, 2]}, index=names))
    figure.draw_without_rendering()
    first, second, _ = (label.get_window_extent() for label in figure.axes[0].get_yticklabels())
    assert first.height > 0.25 * figure.dpi and first.y0 - second.y1 > 0.15 * figure.dpi


def test_every_mean_over_only_some_participants_has_its_n(trials, tmp_path):
    few = trials["participant"].isin(["sim001", "sim002", "sim003"])
    uneven = trials.assign(rt=np.where(few, 0.5, np.nan))[few | (trials["noise"] == "low")]
    fit = cg.fit(uneven, "rw", "mle", by={"learning_rate": "noise"})
    cg.write_report(fit, tmp_path, by="noise", replicates=5)
    means = pd.read_csv(tmp_path / "tables/measures.csv", index_col=0).drop(columns="simulated")
    counted = means.map(lambda text: text.endswith("n\xa0=\xa03"))
    assert counted["high noise"].all()
    assert counted.index[counted["low noise"]].tolist() == ["Reaction time (s)"]
    assert pd.read_csv(tmp_path / "tables/population.csv")["participants"].tolist() == [12, 3, 12]
    for name in ("measures", "individuals", "predictive_checks"):
        assert "n\xa0=\xa03" in (tmp_path / f"figures/{name}.svg").read_text("utf-8")


def test_the_report_gives_each_persons_probability_of_guessing(trials, tmp_path):
    task = cg.ReversalTask(trials_per_block=70)
    guessing = cg.simulate(task, "random", 3, seed=1).trials
    guessing = guessing.assign(participant="g" + guessing["participant"], group="patient")
    tried = trials.assign(group=np.where(trials["participant"] < "sim005", "patient", "control"))
    both = pd.concat([tried, guessing], ignore_index=True)
    fit, report = cg.fit(both, "rw", formula="~ group"), Report("Guessers")
    fit_report.add_population(report, fit)
    assert "3 of 15 are more likely to guess" in page(report, tmp_path)
    saved = pd.read_csv(tmp_path / "tables/participant_fits.csv", index_col=0)["p_guessing"]
    assert set(saved.index[saved > 0.5]) == set(guessing["participant"])
    assert "patient" in (tmp_path / "figures/guessing.svg").read_text("utf-8")

    plain = cg.fit(both, "rw", correlated=False, guessers=False)
    for said in ("guessed", "could correlate", "jackknife", "a penalty of 1"):
        assert said in methods_text([fit, fit]) and said not in methods_text([plain, plain])
    assert "could differ by group" in methods_text(fit)
    for absent in ("Missed trials", "random slope", "paired"):
        assert absent not in methods_text(fit)
    one = methods_text(cg.fit(both, "rw", by="noise", fixed={"inverse_temperature": 3}))
    assert "levels of noise were paired" in one and "could differ" not in one


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({}, "restarted in each block."),
        ({"by": "late"}, "restarted in each block, and carried over where a condition changed."),
        ({"reset": ["block", "late"]}, "restarted in each block and wherever late changed."),
        ({"reset": "noise"}, "restarted wherever noise changed, and nowhere else."),
        ({"reset": "participant"}, "ran on through all"),
    ],
)
def test_the_methods_say_where_learning_restarted(trials, settings, said):
    phased = trials.assign(late=np.where(trials["trial"] > 35, "yes", "no"))
    assert f"Learning {said}" in methods_text(cg.fit(phased, "rw", "map", **settings))


def test_each_parameter_is_plotted_by_its_own_conditions(fit):
    rate, temperature = cg.plot_individuals(fit).axes
    assert (len(rate.get_xticks()), len(temperature.get_xticks())) == (4, 0)
    assert len(temperature.lines[0].get_xdata()) == 12


def test_settings_that_every_fit_shares_are_left_out_of_the_verdict():
    def verdict(*names):
        table = {"ibic": [1, 9], "difference": [0, 8], "difference_se": [0, 5], "converged": True}
        return fit_report.verdict(pd.DataFrame(table, index=names))

    assert "of rw, 8.0 below fu (paired SE 5.0), which is within" in verdict("rw by a", "fu by a")
    assert "of rw by a, 8.0 below rw by b" in verdict("rw by a", "rw by b")
