"""Where pandas 2 and 3 differ. scripts/check_versions runs these under each."""

import ast
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import choicegym as cg
from choicegym.studies.sweeps.settings import describe
from choicegym.support.pandas_versions import STR, USUAL_TEXT, with_usual_text
from choicegym.trials.index import index_trials

ROOT = Path(__file__).parents[1]
FOLDERS = ("agents", "analysis", "api", "envs", "fitting", "papers", "studies", "support", "trials")
TYPES = [object, STR, "string", "category"]
SMALL = pd.DataFrame(
    {
        "participant": ["007", "007", "007", "NA", "NA", "NA"],
        "trial": [1, 2, 3] * 2,
        "choice": ["a", None, "b", "b", "a", "a"],
        "outcome": [1, None, 0, 1, 0, 1],
    }
)


def typed(frame, kind):
    return frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), kind))


@pytest.fixture
def trials():
    return cg.simulate("risk", "rw", n=4, seed=0).trials


def test_every_grouping_says_what_to_do_with_unused_categories():
    """pandas 2 would make a row for every combination of them, and pandas 3 for none."""
    calls = [
        (f"{path.relative_to(ROOT)}:{node.lineno}", [keyword.arg for keyword in node.keywords])
        for folder in FOLDERS
        for path in (ROOT / folder).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Call)
        and getattr(node.func, "attr", "") in ("groupby", "pivot_table")
        and ast.unparse(node.func) != "itertools.groupby"
    ]
    assert calls
    assert [place for place, keywords in calls if "observed" not in keywords] == []


def test_no_option_of_pandas_is_set():
    program = (
        "import pandas as pd\n"
        "pd.set_option = type(pd.options).__setattr__ = None\n"
        "import choicegym as cg\n"
        "cg.measures(cg.read_trials(cg.simulate('risk', 'rw', n=2, seed=0).trials))"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("kind", TYPES, ids=repr)
def test_hashes_depend_on_neither_the_version_nor_the_type_of_text(kind):
    frame = typed(SMALL, kind)
    assert index_trials(frame).fingerprint() == "f0242a8d23103212607bf354a6f84276"
    assert describe(frame) == "#7f32df04ebd07834"
    assert_frame_equal(cg.read_trials(frame), with_usual_text(SMALL))


@pytest.mark.parametrize("name", ["format2-pandas2", "format2-mcmc-three-options"])
def test_a_fit_saved_under_either_opens_with_its_text_and_its_hash(name):
    fit = cg.load_fit(ROOT / "tests/fitting/saved" / f"{name}.zip")
    assert (fit.trials.dtypes[["participant", "choice"]] == USUAL_TEXT).all()
    assert index_trials(fit.trials).fingerprint() == fit.record.data_hash
    assert all(
        level.dtype == pd.Index(["a"]).dtype for level in fit.individual_intervals.index.levels
    )


@pytest.mark.parametrize("kind", TYPES, ids=repr)
def test_edits_pass_neither_to_the_callers_frame_nor_from_it(trials, kind):
    trials = typed(trials, kind)
    before = trials.copy()
    fit = cg.fit(trials, "rw", "map")
    for result in (cg.read_trials(trials), cg.trial_indicators(trials), fit.regressors()):
        for place in range(result.shape[1]):
            result.iloc[0, place] = result.iloc[-1, place]
    assert_frame_equal(trials, before)
    trials.loc[:, "outcome"] = 5.0
    trials.loc[0, "participant"] = trials["participant"].iloc[-1]
    assert_frame_equal(fit.trials[before.columns], before)


def test_each_column_of_a_table_can_be_edited_alone(trials, tmp_path):
    path = cg.write_table(trials, tmp_path / "trials.csv")
    for table in (trials, cg.read_trials(path, columns={"block": "domain", "domain": "domain"})):
        for name in table:
            others = table.drop(columns=name).copy()
            table.loc[0, name] = table[name].iloc[-1]
            assert_frame_equal(table.drop(columns=name), others)


def test_labels_can_be_replaced_in_a_column_with_an_empty_cell():
    choices = cg.read_trials(SMALL)["choice"].replace({"a": "x", "b": "y"})
    assert choices.fillna("-").tolist() == list("x-yyxx")


def test_unused_categories_change_nothing(trials):
    factors = typed(trials, "category")
    some, fewer = (t[t["participant"] != t["participant"].iloc[0]] for t in (trials, factors))
    for work in (cg.measures, lambda t: cg.fit(t, "rw", "map", by="domain").individuals):
        assert work(fewer).to_csv() == work(some).to_csv()
