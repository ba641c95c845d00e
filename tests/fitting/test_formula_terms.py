"""Formulas span what formulaic builds, and fits and statistics share one order of levels."""

import itertools
from pathlib import Path
from types import SimpleNamespace

import formulaic
import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import choicegym as cg
from choicegym.fitting.design.formula import expand, parse, read_variable
from choicegym.trials.factors import levels_of
from choicegym.trials.terms import model_terms

FORMULAS = st.recursive(
    st.sampled_from(["a", "b", "C(c)", "x", "y"]),
    lambda inner: st.builds(
        "({} {} {})".format, inner, st.sampled_from(["+", "*", "/", ":", "-", "%in%"]), inner
    ),
    max_leaves=6,
).filter(lambda formula: parses(formula))


def parses(formula):
    try:
        formulaic.Formula(formula)
    except (formulaic.errors.FormulaicError, TypeError):
        return False
    return True


def same_span(first, second):
    ranks = [np.linalg.matrix_rank(m) for m in (first, second, np.hstack([first, second]))]
    return len(set(ranks)) == 1


@settings(max_examples=150, derandomize=True, deadline=None)
@given(FORMULAS, st.tuples(*[st.integers(2, 3)] * 3))
@example("a / b", (2, 3, 2))
@example("a:b:C(c)", (3, 2, 2))
@example("a + a:x", (3, 2, 2))
@example("x + a:x", (2, 2, 2))
@example("(a + b + x) ** 2", (3, 2, 2))
def test_a_formula_spans_what_formulaic_builds_or_is_refused(formula, sizes):
    table = pd.DataFrame(list(itertools.product(*map(range, sizes))) * 6, columns=list("abc"))
    table = table.astype({"a": "category", "b": "category"})
    table[["x", "y"]] = np.random.default_rng(0).normal(2, 1, (len(table), 2))
    theirs = formulaic.model_matrix(formula, table).to_numpy(float)
    terms, people = parse(formula), np.arange(len(table)) % 5
    rows = SimpleNamespace(participant=people, share_of_block=np.ones(len(table)))
    try:
        terms = model_terms(terms, {"x", "y"})
    except ValueError:
        moved = formulaic.model_matrix(formula, table.assign(x=table.x - 1, y=table.y - 3))
        assert not same_span(theirs, moved.to_numpy(float))
        return
    variables = {name: read_variable(name, table, rows) for term in terms for name in term}
    coded = {v.name: v.code(table[v.name]) for v in variables.values()}
    ours = np.column_stack([c.values(coded, len(table)) for c in expand(terms, variables)])
    assert same_span(ours, theirs)
    assert ours.shape[1] == np.linalg.matrix_rank(ours)


@pytest.fixture(scope="module")
def trials():
    """Simulated: volatility adds 0.4 to the learning rate."""
    rates = {"LVLN": 0.2, "LVHN": 0.2, "HVLN": 0.6, "HVHN": 0.6}
    parameters = {"learning_rate": rates, "inverse_temperature": 3.0}
    trials = cg.simulate("reversal", "rw", n=20, seed=0, parameters=parameters).trials
    number = pd.factorize(trials["participant"])[0]
    return trials.assign(group=np.where(number % 2, "patient", "control"), score=number)


def fit_rate(trials, formula, random=None):
    formulas = {
        "formula": {"learning_rate": formula},
        "random": random and {"learning_rate": random},
    }
    return cg.fit(trials, "rw", "laplace-em", **formulas)


@pytest.mark.parametrize(
    "formula", ["~ noise / volatility", "~ noise + noise:volatility", "~ noise:volatility"]
)
def test_a_nested_formula_finds_the_effect(trials, formula):
    fit = fit_rate(trials, formula)
    for at in ({}, {"noise": "low"}, {"noise": "high"}):
        found = fit.contrast("volatility", "high", "low", **at).loc["learning_rate", "estimate"]
        assert found == pytest.approx(0.4, abs=0.08)


@pytest.mark.parametrize(
    ("formula", "random", "slopes"),
    [
        ("~ group / noise", None, {"noise"}),
        ("~ noise / group", None, {"noise"}),
        ("~ noise / score", None, {"noise"}),
        ("~ noise / volatility", "~ noise", {"noise"}),
        (
            "~ noise * volatility",
            "~ noise / volatility",
            {"noise", "volatility", "noise:volatility"},
        ),
    ],
)
def test_each_implied_within_term_has_one_random_slope(trials, formula, random, slopes):
    effects = fit_rate(trials, formula, random).design.effects
    found = [e.column.label.replace("[high-low]", "") for e in effects if e.random]
    assert sorted(found) == sorted(["intercept", "intercept", *slopes])


def test_a_model_that_depends_on_a_covariates_zero_is_refused(trials):
    with pytest.raises(ValueError, match=r"needs noise too.*Write noise \* score"):
        fit_rate(trials, "~ score + noise:score")


@pytest.mark.parametrize(
    "levels",
    [
        ("pre", "post"),
        ("Test", "Retest"),
        ("medium", "high"),
        ("control", "Patient"),
        ("s2", "s10"),
    ],
)
def test_fits_and_t_tests_subtract_the_same_way(trials, levels):
    trials = trials.assign(phase=np.where(trials["volatility"] == "high", levels[1], levels[0]))
    fit = fit_rate(trials, "~ phase")
    effect = fit.effects.set_index("term").loc[f"phase[{levels[1]}-{levels[0]}]"]
    test = cg.stats.paired_t_test(fit.individuals, "learning_rate", "phase").iloc[0]
    assert (test["first"], test["second"]) == levels
    assert min(effect["estimate"], test["difference"]) > 0


@given(st.permutations(["low", "middle", "high"]), st.permutations([-10, -2, 1e-5, 0.5, 10]))
def test_levels_do_not_follow_the_order_of_rows(words, numbers):
    assert levels_of(pd.Series(words)) == ("low", "middle", "high")
    assert levels_of(pd.Series(numbers)) == ("-10", "-2", "1e-05", "0.5", "10")
    assert levels_of(pd.Series(pd.Categorical(sorted(words), words))) == tuple(words)


def test_a_fit_of_format_1_keeps_its_terms_and_its_order_of_levels():
    """Saved by 0.1.0 from simulated data, with levels that it sorted as high, middle."""
    fit = cg.load_fit(Path(__file__).parent / "saved/format1-nested.zip")
    assert {column.label for _, column in fit.design.coefficients} == set(fit.effects["term"])
    effect = fit.effects.set_index("term").loc["dose[middle-high]", "estimate"]
    found = fit.contrast("dose", "middle", "high").loc["learning_rate", "estimate"]
    assert max(effect, found) < -0.2
