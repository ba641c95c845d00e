import subprocess
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text
from numpy.testing import assert_allclose
from scipy import stats

from choicegym.analysis import plots

AWKWARD = r"_a long label with <b> and $\broken^$ that must wrap"


def scores(levels=("gain", "loss")):
    index = pd.MultiIndex.from_product([range(12), levels], names=["participant", "domain"])
    values = np.random.default_rng(0).random((len(index), 3))
    return pd.DataFrame(values, index, ["accuracy", "win_stay", AWKWARD])


def example(name):
    draws = np.random.default_rng(0).normal(size=(2, 100, 2))
    labels, bounds = ["plain", AWKWARD], {"low": [0.1, -1], "high": [0.9, 1]}
    frame = pd.DataFrame
    checks = {"measure": "rt", "observed": 0.2, "predicted": 0.5, "kind": "free-running"}
    arguments = {
        "conditions": [scores([*"abcdefgh", AWKWARD])],
        "individuals": [scores()],
        "curves": [frame({"domain": AWKWARD, "trial": [1, 2], "mean": 0.5, "best": 1} | bounds)],
        "scatter": [scores(), AWKWARD, "accuracy"],
        "simple_slopes": [scores(), "accuracy", "win_stay", AWKWARD],
        "comparison": [frame({"difference": [0, 9], "protected_exceedance": [1, 0]}, labels)],
        "intervals": [frame({"parameter": "rate", "term": labels, "estimate": 0.5} | bounds)],
        "posteriors": [frame({"parameter": "rate", "level": labels * 200, "value": draws.ravel()})],
        "contrast": [dict(zip(labels, draws, strict=True)), *bounds.values(), (-0.1, 0.1)],
        "time_quantiles": [
            frame({"domain": AWKWARD, "part_of_block": [1, 2], "response": "better"}).assign(
                quantile=0.5, rt=0.7
            )
        ],
        "traces": [draws, labels],
        "predictive_checks": [frame(checks | {"level": labels} | bounds)],
    }
    return getattr(plots, name)(*arguments[name])


@pytest.mark.parametrize("name", plots.__all__)
def test_labels_stay_text_and_inside_their_tile(name):
    with matplotlib.rc_context({"font.size": 30}):
        before = dict(matplotlib.rcParams.copy())
        figure = example(name)
        assert dict(matplotlib.rcParams.copy()) == before
    FigureCanvasAgg(figure).draw()
    texts = ["".join(text.get_text().split()) for text in figure.findobj(Text)]
    assert any("".join(AWKWARD.split()) in text for text in texts)
    inches = figure.dpi_scale_trans.inverted()
    for artist, tile in zip([*figure.legends, *figure.axes], figure.tiles, strict=True):
        box, room = artist.get_tightbbox().transformed(inches), tile.padded(0.02)
        assert room.contains(*box.min) and room.contains(*box.max)


def test_conditions_show_the_mean_and_its_standard_error():
    table = scores()
    (axes,) = plots.conditions(table, "accuracy").axes
    by_domain = table["accuracy"].groupby("domain")
    assert_allclose(axes.lines[-1].get_ydata(), by_domain.mean())
    lengths = [np.ptp(bar[:, 1]) for bar in axes.collections[0].get_segments()]
    assert_allclose(lengths, 2 * by_domain.sem())


def test_a_participant_counts_once_when_levels_are_pooled():
    (axes,) = plots.conditions(scores(), "accuracy", x=[]).axes
    assert len(axes.lines[0].get_ydata()) == 12


def test_conditions_keep_their_order_if_the_first_participant_lacks_one():
    (axes,) = plots.conditions(scores()[1:], "accuracy").axes
    labels = [label.get_text() for label in axes.get_xticklabels()]
    assert labels == ["gain (n\xa0=\xa011)", "loss"]


def test_the_regression_line_is_least_squares():
    table = scores()
    x, y = plots.scatter(table, "win_stay", "accuracy").axes[0].lines[-1].get_data()
    fit = stats.linregress(table["win_stay"], table["accuracy"])
    assert_allclose(y, fit.intercept + fit.slope * x)


def test_simple_slopes_are_at_one_standard_deviation():
    table = scores().assign(y=lambda t: t["accuracy"] * t["win_stay"])
    lines = plots.simple_slopes(table, "accuracy", "y", "win_stay").axes[0].lines[1::2]
    slopes = [np.diff(line.get_ydata())[0] / np.diff(line.get_xdata())[0] for line in lines]
    assert_allclose(slopes, table["win_stay"].mean() + np.array([-1, 1]) * table["win_stay"].std())


def test_a_posterior_shows_its_density_and_hdi():
    values = stats.norm.ppf(np.linspace(0, 1, 4002)[1:-1])
    (axes,) = plots.posteriors(pd.DataFrame({"parameter": "a", "level": "", "value": values})).axes
    x, y = axes.lines[0].get_data()
    height = y.max() - y
    assert_allclose(height / height.max(), np.exp(-(x**2) / 2), atol=0.03)
    assert_allclose(axes.lines[1].get_xdata(), stats.norm.interval(0.89), atol=0.01)


def test_a_figure_shows_in_a_notebook():
    assert example("comparison")._repr_png_()[0].startswith(b"\x89PNG")


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="needs the columns"):
        plots.intervals(scores())
    with pytest.raises(ValueError, match="chain, draw"):
        plots.traces(np.zeros((2, 5)), ["a"])
    with pytest.raises(ValueError, match="each of the 2 contrasts"):
        plots.contrast({"a": [0, 1], "b": [0, 1]}, 0, 1)


def test_matplotlib_loads_with_the_first_plot_and_pyplot_never():
    code = (
        "import sys; from choicegym.analysis import plots; assert 'matplotlib' not in sys.modules;"
        "plots.traces([[[0], [1]]], ['a']); assert 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_long_name_is_broken_between_its_parts():
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    table = pd.DataFrame({"parameter": [*"abc"], "term": name, "estimate": 1, "low": 0, "high": 2})
    (label,) = plots.intervals(table).axes[0].get_yticklabels()
    *lines, last = label.get_text().splitlines()
    assert "".join(lines) + last == name
    assert lines and all(line[-1] in "/-" for line in lines)
