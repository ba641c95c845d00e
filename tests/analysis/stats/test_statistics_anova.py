import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from choicegym.analysis import stats as stats

WITHIN = ["noise", "block"]
BOTH = {"within": ["domain", "quarter"], "between": "mood", "covariate": "anxiety"}
MIXED = {"within": ["wave", "domain"], "between": "group"}
DESIGNS = {
    "between": ("vrizzi", MIXED),
    "covariate": ("vrizzi", {"within": ["wave", "domain"], "covariate": "anxiety"}),
    "both": ("vrizzi", BOTH),
    "two_between": (
        "vrizzi",
        MIXED | {"between": ["group", "mood"], "covariate": ["anxiety", "depression"]},
    ),
    "three_within": ("radulescu", {"within": ["pair", "half", "side"], "incomplete": "drop"}),
    "one_within": ("reiter", {"within": ["quarter"]}),
}


def unordered(term):
    return ":".join(sorted(term.split(":")))


@pytest.mark.parametrize("name", DESIGNS)
def test_anova_matches_afex(name, request, cells, r, agree):
    source, design = DESIGNS[name]
    data = cells(request.getfixturevalue(source), *design["within"])
    table = stats.rm_anova(data, "correct", **design)
    expected = pd.DataFrame({k: np.atleast_1d(v) for k, v in r["anova"][name].items()})
    assert len(table) == len(expected)
    table = table.set_index(table.term.map(unordered)).loc[expected.pop("term").map(unordered)]
    # R's second-order term counts the cells where the expansion has the contrasts.
    agree(table, {"mauchly_p": expected.pop("mauchly_p")}, atol=1e-4)
    agree(table, expected)


def test_follow_ups_match_emmeans_and_afex(vrizzi, cells, r, agree):
    square, quarters = cells(vrizzi, "wave", "domain"), cells(vrizzi, "domain", "quarter")
    for name, error in (("cells", "separate"), ("pooled", "pooled")):
        table = stats.post_hoc(square, "correct", compare=["domain", "group"], error=error, **MIXED)
        agree(table.iloc[[0, 1, 3, 2, 4, 5]], r["post_hoc"][name])
    table = stats.post_hoc(quarters, "correct", compare="quarter", by="mood", **BOTH)
    agree(table.sort_values(["mood", "second", "first"]), r["post_hoc"]["by"])
    table = stats.marginal_means(quarters, "correct", by=["domain", "mood"], **BOTH)
    agree(table, r["marginal_means"])
    for effect in ("quarter", "mood"):
        table = stats.simple_effects(quarters, "correct", effect=effect, by="domain", **BOTH)
        agree(table, r["simple_effects"][effect])
    table = stats.simple_effects(square, "correct", effect="domain", by="group", **MIXED)
    agree(table, r["simple_effects"]["domain"])


def test_correction_can_wait_for_mauchly(simulate_cells):
    data = simulate_cells(n=40)
    data["score"] += (data.block == 3) * (data.trait - 50)
    always, gated, never = (
        stats.rm_anova(data, "score", WITHIN, greenhouse_geisser=when).set_index("term")
        for when in ("always", "if-violated", "never")
    )
    assert gated.mauchly_p["block"] < 0.05 < gated.mauchly_p["noise:block"]
    assert gated.df1["block"] == always.df1["block"] < never.df1["block"] == 2
    assert gated.df1["noise:block"] == 2 > always.df1["noise:block"]


@given(st.integers(0, 10**6))
def test_two_levels_give_the_paired_t_test(simulate_cells, seed):
    data = simulate_cells(seed).query("block == 1")
    paired = stats.paired_t_test(data, "score", "noise").iloc[0]
    assert stats.rm_anova(data, "score", "noise").F[0] == pytest.approx(paired.t**2)
    assert stats.post_hoc(data, "score", "noise", compare="noise").t[0] == pytest.approx(paired.t)


@given(st.integers(0, 10**6), st.floats(1e-4, 1e4), st.floats(-100, 100))
def test_row_order_units_and_names_do_not_matter(simulate_cells, seed, scale, shift):
    data = simulate_cells(seed)
    other = data.sample(frac=1, random_state=seed).eval("score = (score + @shift) * @scale")
    other = other.assign(trait=other.trait * scale + shift).set_index("participant")
    other = other.rename(columns={"noise": "noise `level` (%)", "trait": "STAI: T"})
    first = stats.rm_anova(data, "score", WITHIN, between="group", covariate="trait")
    second = stats.rm_anova(
        other, "score", ["noise `level` (%)", "block"], between="group", covariate="STAI: T"
    )
    np.testing.assert_allclose(first.p, second.p, rtol=1e-6)


def test_incomplete_participants_are_named(simulate_cells):
    data = simulate_cells().drop(index=7)
    data.loc[data.participant == "p3", "trait"] = np.nan
    design = {"within": WITHIN, "covariate": "trait"}
    reasons = {"p1": "no score for noise=low, block=2", "p3": "no trait"}
    assert dict(stats.incomplete_participants(data, "score", **design).values) == reasons
    for analysis in (stats.rm_anova, stats.bayes_factors):
        with pytest.raises(ValueError, match=r"p1 \(no score for noise=low, block=2\)', 'p3"):
            analysis(data, "score", **design)
        table = analysis(data, "score", incomplete="drop", **design)
        assert table.attrs["left_out"] == reasons
        assert set(table.n_left_out) == {2}
        clean = analysis(data[~data.participant.isin(reasons)], "score", **design)
        pd.testing.assert_frame_equal(table.iloc[:, :-1], clean.iloc[:, :-1])


def test_no_error_variance_gives_no_test(simulate_cells):
    data = simulate_cells()
    data.loc[data.noise == "low", "score"] = 0.7
    effects = stats.simple_effects(data, "score", WITHIN, effect="block", by="noise")
    assert effects.p.isna().tolist() == [True, False]
    assert effects.p_corrected[1] == effects.p[1]
    pairs = stats.post_hoc(data, "score", WITHIN, compare="block", by="noise")
    assert pairs.p.isna().tolist() == [True] * 3 + [False] * 3


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"within": "noise"}, "one row for each cell"),
        ({}, {"within": ["noise", "blok"]}, "No column named 'blok'"),
        ({}, {"within": []}, "at least one within"),
        ({}, {"between": "noise"}, "named more than once"),
        ({}, {"incomplete": "ignore"}, "incomplete must be"),
        ({"score": "n/a"}, {}, "'score': 'n/a' is not a finite number"),
        ({"score": np.inf}, {}, "not a finite number"),
        ({"score": 1.0}, {}, "does not vary"),
        ({"block": np.nan}, {}, "'block' is empty"),
        ({"group": "a"}, {"between": "group"}, "at least two levels"),
        ({"x": lambda d: d.score}, {"covariate": "x"}, "varies within 'p0'"),
        ({"x": lambda d: d.group}, {"between": ["group", "x"]}, "has group=a, x=b"),
        ({"x": lambda d: d.trait * 2}, {"covariate": ["trait", "x"]}, "cannot be told apart"),
        ({}, {"between": "trait"}, "needs over 14 complete participants"),
    ],
)
def test_bad_designs_are_refused(simulate_cells, change, options, message):
    with pytest.raises(ValueError, match=message):
        stats.rm_anova(simulate_cells().assign(**change), "score", **{"within": WITHIN} | options)


@pytest.mark.parametrize(
    ("effect", "by", "message"),
    [
        ("noise", "noise", "named twice"),
        ("nois", "block", "not among the model's terms"),
        ("noise", "trait", "not among the design's factors"),
        ("trait", "group", "share a covariate's slope"),
    ],
)
def test_bad_simple_effects_are_refused(simulate_cells, effect, by, message):
    design = {"within": WITHIN, "between": "group", "covariate": "trait"}
    with pytest.raises(ValueError, match=message):
        stats.simple_effects(simulate_cells(), "score", effect=effect, by=by, **design)
