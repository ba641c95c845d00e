import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from choicegym.analysis.curves import choice_curve, learning_curve, reversal_curve
from choicegym.analysis.measures import measures, trial_indicators
from choicegym.analysis.scoring import Scorer
from choicegym.trials.index import index_trials

NAN = np.nan
ROLES = {"S1": "zero_a", "S2": "risky", "S3": "sure10", "S4": "sure20"}


def table(choices, outcomes, **columns):
    """One participant's trials. A dot is a missed trial."""
    choice = [None if letter == "." else letter for letter in choices]
    trials = {"participant": "p", "trial": range(1, len(choice) + 1), "choice": choice}
    return pd.DataFrame(trials | {"outcome": outcomes} | columns)


def staying(trials, **options):
    return measures(trials, **options)[["win_stay", "lose_shift"]].to_numpy()[0]


def public(shared, name):
    return pd.read_csv(shared / "data" / name / "trials.csv")


def random_trials(seed):
    """Three options, with forced, missed, dropped and feedback-free trials, in any order."""
    rng = np.random.default_rng(seed)
    keys = pd.MultiIndex.from_product([["007", "7", "x"], [1, 2], range(1, 25)])
    trials = keys.to_frame(index=False, name=["participant", "block", "trial"])
    n = len(trials)
    pairs = np.array([rng.permutation(list("abc"))[:2] for _ in range(n)], dtype=object)
    choice, best = (pairs[np.arange(n), rng.integers(2, size=n)] for _ in range(2))
    forced = (rng.random(n) < 0.2) & (choice == pairs[:, 0])
    trials = trials.assign(
        left=pairs[:, 0],
        right=np.where(forced, None, pairs[:, 1]),
        choice=np.where(rng.random(n) < 0.1, None, choice),
        best=best,
        outcome=rng.choice([-1, 1, NAN], n, p=[0.45, 0.45, 0.1]),
        rt=rng.random(n),
    )
    return trials.sample(frac=0.9, random_state=rng)


def test_a_worked_case():
    trials = table(
        "aab.bba",
        [1, -1, 1, -2, -1, 1, 1],
        best=list("aaaabbb"),
        forgone=[-1, 1, -1, NAN, 1, -1, -1],
        rt=[1, 2, 3, 9, 4, 5, 6],
    )
    assert measures(trials).loc["p"].to_dict() == pytest.approx(
        {
            "accuracy": 4 / 6,
            "win_stay": 1 / 2,
            "lose_shift": 1 / 2,
            "reward": 2 / 6,
            "regret": -4 / 6,  # both wrong choices happened to win
            "rt": 3.5,
            "missed": 1 / 7,
        }
    )


@pytest.mark.parametrize(
    "trials",
    [
        table("aabb", [1, 1, -1, -1], block=[1, 1, 2, 2]),
        table("aabb", [1, 1, -1, -1], trial=[1, 2, 4, 5]),
        table("aabb", [1, 1, -1, -1], participant=list("ppqq")),
        table("aa.bb", [1, 1, -1, -1, -1]),
        table("aabb", [1, NAN, -1, -1]),
        table("aabb", [1, 1, -1, -1], left=list("aabb"), right=list("bbcc")),
        table("aabb", [1, 1, -1, -1], left=["a", "a", None, "a"], right="b"),
    ],
    ids=["block", "gap", "participant", "miss", "no outcome", "not offered", "forced"],
)
def test_a_change_of_option_is_no_shift_across(trials):
    assert_allclose(measures(trials)[["win_stay", "lose_shift"]].mean(), [1, 0])


@pytest.mark.parametrize(("loss", "win"), [(-1, 1), (0, 1), (-1, 0), (0, 25)])
def test_the_better_outcome_is_the_win_in_any_coding(loss, win):
    assert_allclose(staying(table("aaabb", [win, win, loss, loss, win])), [1, 0.5])


def test_zero_means_what_its_block_makes_it():
    trials = table(
        "aaaaaabb",
        [0, 1, 0, -1, 0, 0, 0, 0],
        block=[1, 1, 2, 2, 3, 3, 4, 4],
        domain=["gain", "gain", "loss", "loss"] * 2,
    )
    result = measures(trials, "block", only=["win_stay", "lose_shift"])
    assert_allclose(result, [[NAN, 0], [1, NAN], [NAN, 0], [1, NAN]])


def test_outcomes_that_never_reach_zero_need_a_threshold():
    trials = table("aabb", [10, 1, 1, 10])
    assert "win_stay" not in measures(trials)
    with pytest.raises(ValueError, match="win_above"):
        measures(trials, only="win_stay")
    assert_allclose(staying(trials, win_above=5), [1, 0.5])


def risk_trials():
    return table(
        "......",
        [2, 1, 1, 0, -2, -1],
        block=list("ggglll"),
        domain=["gain"] * 3 + ["loss"] * 3,
        left=["risky", "sure10", "sure10", "risky", "sure10", "zero_b"],
        right=["sure10", "risky", "zero_a", "sure10", "risky", "sure10"],
        choice=["risky", "sure10", "sure10", "risky", "risky", "sure10"],
    )


def test_risk_measures():
    by_domain = measures(risk_trials(), "domain")
    assert_allclose(by_domain[["risky_choice", "accuracy", "regret"]], [[0.5, 1, 0], [1, 0, 1 / 3]])
    assert "reflection_effect" not in by_domain
    assert measures(risk_trials()).loc["p", "reflection_effect"] == 0.5
    types = measures(risk_trials(), "trial_type").index.get_level_values(1)
    assert list(types) == ["0 v 10", "risky v 10"]


def test_other_labels_map_to_roles():
    labels = {"risky": 1, "sure10": 2, "zero_a": 3, "zero_b": 4}
    trials = risk_trials()
    renamed = trials.assign(**{c: trials[c].map(labels) for c in ("left", "right", "choice")})
    roles = {label: role for role, label in labels.items()}
    pd.testing.assert_frame_equal(measures(renamed, roles=roles), measures(trials))


def test_derived_groupings_count_within_each_block():
    trials = table("ab" * 5, 1, block=[1] * 5 + [2] * 5)
    derived = trial_indicators(trials[::-1], ["half", "trial_bin", "presentation"], bin_size=2)
    assert list(derived.index) == list(trials.index[::-1])
    derived = derived.sort_index()
    assert list(derived["half"]) == (["first"] * 3 + ["second"] * 2) * 2
    assert list(derived["trial_bin"]) == [1, 1, 2, 2, 3] * 2
    assert list(derived["presentation"]) == [1, 2, 3, 4, 5] * 2


def test_an_empty_group_label_loses_no_trials():
    result = measures(table("ab.a", 1, mood=["ok", None, None, "ok"]), "mood")
    assert list(result["missed"]) == [0, 0.5]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "wave"}, "Cannot group by 'wave'"),
        ({"by": "since_reversal"}, "'best', which the table lacks"),
        ({"only": "speed"}, "no measure 'speed'"),
        ({"only": "accuracy"}, "'best' column"),
        ({"roles": {"risky": "a"}}, "'a' is not a role"),
        ({"roles": {"c": "risky"}}, "names 'c'"),
        ({"option": "c"}, "not one of the options"),
        ({"bin_size": 0}, "bin_size"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        measures(table("ab", 1), **options)


def test_a_best_option_that_never_changes_gives_no_reversal():
    with pytest.raises(ValueError, match="no reversal"):
        measures(table("ab", 1).assign(best="a"), by="since_reversal")


@given(st.integers(0, 10_000))
def test_rates_equal_a_plain_count(seed):
    trials = random_trials(seed)
    untouched = trials.copy()
    rows = {(row.participant, row.block, row.trial): row for row in trials.itertuples()}
    expected = pd.DataFrame(NAN, trials.index, ["accuracy", "win_stay", "lose_shift"])
    for (participant, block, trial), row in rows.items():
        if pd.isna(row.choice) or pd.isna(row.right):
            continue
        expected.loc[row.Index, "accuracy"] = float(row.choice == row.best)
        last = rows.get((participant, block, trial - 1))
        if last and last.choice in (row.left, row.right) and pd.notna(last.outcome):
            won, stayed = last.outcome > 0, row.choice == last.choice
            expected.loc[row.Index, "win_stay" if won else "lose_shift"] = float(stayed == won)
    names = list(expected)
    assert_allclose(trial_indicators(trials)[names], expected)
    means = expected.groupby([trials["participant"], trials["block"]]).mean()
    assert_allclose(measures(trials, "block").loc[means.index, names], means)
    pd.testing.assert_frame_equal(trials, untouched)


@given(st.integers(0, 10_000))
def test_scoring_new_choices_equals_measuring_their_table(seed):
    index = index_trials(random_trials(seed))
    rng = np.random.default_rng(seed)
    choice = np.where(rng.random(len(index.rows)) < 0.5, *index.offered.T)
    outcome = rng.choice([-1.0, 1.0], len(choice))
    labels = np.array([*index.options, None])[choice]
    replayed = index.frame.iloc[index.rows].assign(choice=labels, outcome=outcome)
    scorer = Scorer(index, "half")
    scores = scorer.score(choice, outcome)
    expected = measures(replayed, "half")
    pd.testing.assert_frame_equal(scorer.table(scores), expected)
    for by in ("half", ["block", "block_trial"]):
        grouped = Scorer(index, by)
        averaged = measures(replayed, by)[list(grouped.names)].groupby(by).mean()
        assert_allclose(grouped.average_score(choice, outcome), averaged, atol=1e-12)
    assert_allclose(scorer.average(scores), expected.groupby("half").mean())
    assert_allclose(scorer.standard_error(scores), expected.groupby("half").sem())


def test_one_step_ahead_is_judged_against_the_real_history():
    scorer = Scorer(index_trials(table("aabb", [1, -1, -1, 1])), only=["win_stay", "lose_shift"])
    always_b = np.ones(4, int)
    assert_allclose(scorer.score(always_b, one_step=True), [[0, 0.5]])
    assert_allclose(scorer.score(always_b, np.array([1.0, -1, -1, 1])), [[1, 0]])
    with pytest.raises(ValueError, match="outcomes"):
        scorer.score(always_b)
    with pytest.raises(ValueError, match="each of 4 trials"):
        scorer.score(always_b[:1], one_step=True)


def test_curves_line_up_trial_numbers_that_run_on():
    first = table("aab", 1, best="a")
    later = table("abb", 1, best="a", participant="q", trial=[4, 5, 6])
    trials = pd.concat([first, later], ignore_index=True)
    curve = learning_curve(trials)
    assert_allclose(curve[["trial", "mean", "sem"]], [[1, 1, 0], [2, 0.5, 0.5], [3, 0, 0]])
    assert_allclose(choice_curve(trials, option="b")[["mean", "best"]], [[0, 0], [0.5, 0], [1, 0]])
    assert list(learning_curve(trials, "participant")["mean"]) == [1, 1, 0, 1, 0, 0]


def test_a_new_block_is_no_reversal():
    trials = table("aaaabbaa", 1, best=list("aaabbbaa"), block=[1] * 6 + [2] * 2)
    curve = reversal_curve(trials, before=2, after=5)
    assert dict(curve[["since_reversal", "mean"]].to_numpy()) == {-2: 1, -1: 1, 0: 0, 1: 1, 2: 1}


def test_reiter_figures(shared):
    trials = public(shared, "reiter2017")
    assert trial_indicators(trials)["accuracy"].mean() == pytest.approx(0.783, abs=5e-4)
    assert measures(trials)["missed"].sum() * 160 == pytest.approx(23)


def test_radulescu_figures(shared):
    result = measures(public(shared, "radulescu2020"), roles=ROLES)
    assert_allclose(result["risky_choice"].agg(["mean", "std"]), [0.456, 0.212], atol=5e-4)
    assert result["missed"].sum() * 176 == pytest.approx(1142)


def test_vrizzi_figures(shared):
    result = measures(public(shared, "vrizzi2025"), ["wave", "domain"]).xs("test", level="wave")
    assert_allclose(result["accuracy"].groupby("domain").mean(), [0.674, 0.654], atol=5e-4)


def test_the_reversal_curve_keeps_short_runs():
    # The agent needs three trials to follow, so in the run of three it never does.
    best = "aaaa" + "bbb" + "aaaaaa"
    trials = table("aaaa" + "aaa" + "bbbaaa", 1, best=list(best))
    curve = reversal_curve(trials, before=2, after=4).set_index("since_reversal")["mean"]
    assert curve.to_dict() == {-2: 0.5, -1: 0.5, 0: 0, 1: 0, 2: 0, 3: 1}


def test_the_reversal_curve_equals_a_plain_count(shared):
    trials = public(shared, "zorowitz2023")
    who = trials["participant"]
    run = (trials["best"] != trials["best"].groupby(who).shift()).groupby(who).cumsum()
    runs, correct = trials.groupby([who, run]), (trials["choice"] == trials["best"]).astype(float)
    since = runs.cumcount().where(run > 1)
    until = (-1 - runs.cumcount(ascending=False)).where(run < run.groupby(who).transform("max"))
    correct = correct.where(trials["choice"].notna())
    sides = [correct.groupby([lag, who]).mean().groupby(level=0).mean() for lag in (until, since)]
    curve = reversal_curve(trials, before=8, after=15)
    assert_allclose(curve["mean"], pd.concat(sides).loc[-8:14])
    assert_allclose(curve["chance"], 1 / 3)


def test_a_cue_that_says_which_option_is_better_is_no_reversal():
    cues, best = list("xy" * 4), list("abab" + "baba")
    curve = reversal_curve(table("abababba", 1, best=best, condition=cues), before=2, after=4)
    assert dict(curve[["since_reversal", "mean"]].to_numpy()) == {-2: 1, 0: 0, 2: 1}


def many_options(seed, positions):
    """Any number on offer in any positions, interleaved domains, and trials that are not scored."""
    rng = np.random.default_rng(seed)
    rows = []
    for participant, trial in np.ndindex(2, 40):
        offer = rng.permutation([*range(1, positions + 2), *[None] * 2])[:positions]
        there = [option for option in offer if option] or [None]
        sign = rng.choice([-1, 1])
        paid = [sign * rng.integers(3) if option else NAN for option in offer]
        choice, best = rng.choice(there, 2)
        row = {"participant": participant, "trial": trial, "best": best}
        row |= {"choice": choice if rng.random() < 0.9 else None, "scored": rng.random() < 0.8}
        row |= {f"option_{place + 1}": option for place, option in enumerate(offer)}
        row |= {f"option_{place + 1}_outcome": amount for place, amount in enumerate(paid)}
        row |= {"domain": "gain" if sign > 0 else "loss"}
        rows.append(row | {"pays": {o: x for o, x in zip(offer, paid, strict=True) if o}})
    return rows


@given(st.integers(0, 10_000), st.sampled_from([2, 3, 5, 20]))
def test_any_number_of_options_equals_a_plain_count(seed, positions):
    rows, expected = many_options(seed, positions), []
    for row, last in zip(rows, [None, *rows], strict=False):
        pays, choice, found = row["pays"], row["choice"], {}
        if row["scored"]:
            found["missed"] = float(choice is None)
        if row["scored"] and choice:
            found["reward"] = pays[choice]
        if row["scored"] and choice and len(pays) > 1:
            found |= {"accuracy": float(choice == row["best"]), "chance": 1 / len(pays)}
            found["regret"] = pays[row["best"]] - pays[choice]
            if row["trial"] and last["choice"] in pays:
                paid = last["pays"][last["choice"]]
                won = paid > 0 or (paid == 0 and last["domain"] == "loss")
                found["win_stay" if won else "lose_shift"] = float(
                    (choice == last["choice"]) == won
                )
        expected.append(found)
    trials = pd.DataFrame(rows).drop(columns="pays")
    means = pd.DataFrame(expected).groupby([trials["participant"], trials["domain"]]).mean()
    scorer = Scorer(index_trials(trials.sample(frac=1, random_state=seed)), "domain")
    assert_allclose(scorer.score(), means[list(scorer.names)], atol=1e-12)
    assert set(scorer.names) == set(means) - {"chance"}
    assert_allclose(scorer.chance()[:, 0], means["chance"])
    types = trial_indicators(trials, "trial_type")["trial_type"]
    for row, label in zip(rows, types, strict=True):
        if len(row["pays"]) > 1:
            assert label == " v ".join(map(str, sorted(row["pays"])))


def test_risk_roles_rank_three_options():
    offers = {
        "option_1": ["risky"] * 3,
        "option_2": "sure10",
        "option_3": ["sure20", "zero_a", None],
    }
    trials = table("...", [0, 0, 2], **offers, choice=["risky", "zero_a", "risky"], domain="gain")
    found = measures(trials, "trial", only=["accuracy", "regret", "risky_choice"])
    assert_allclose(found, [[0, 1, NAN], [NAN, 1, NAN], [NAN, 0, 1]])


@pytest.mark.parametrize(
    ("name", "by", "threshold"),
    [
        ("zorowitz2023", [], 0.5),
        ("gagne2020", ["domain", "volatility"], 0),
        ("fontanesi2019", ["block"], 45.5),
    ],
)
def test_public_studies_equal_plain_pandas(shared, name, by, threshold):
    trials = public(shared, name).astype({"participant": str})
    blocks = [column for column in ("participant", "block") if column in trials]
    last = trials.groupby(blocks)[["trial", "choice", "outcome"]].shift()
    answered = trials["choice"].notna()
    again = trials.filter(regex=r"^option_\d$").eq(last["choice"], axis=0).any(axis=1)
    could_stay = answered & again & (trials["trial"] == last["trial"] + 1)
    stayed = trials["choice"] == last["choice"]
    columns = {
        "win_stay": stayed.where(could_stay & (last["outcome"] > threshold)),
        "lose_shift": (~stayed).where(could_stay & (last["outcome"] < threshold)),
        "reward": trials["outcome"].where(answered),
        "rt": trials["rt"].where(answered),
        "missed": ~answered,
    }
    if "best" in trials:
        columns["accuracy"] = (trials["choice"] == trials["best"]).where(answered)
    if "forgone" in trials:
        columns["regret"] = (trials["forgone"] - trials["outcome"]) * (1 - columns["accuracy"])
    keys = [trials[column] for column in ("participant", *by)]
    expected = pd.DataFrame(columns).astype(float).groupby(keys).mean()
    found = measures(trials, by, win_above=threshold if name == "fontanesi2019" else None)
    assert set(found) == set(expected)
    assert_allclose(found.loc[expected.index, expected.columns], expected, atol=1e-12)
