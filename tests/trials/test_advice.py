"""Doing what a refusal says gives the right table."""

import numpy as np
import pandas as pd
import pytest
import scipy.io
from pandas.testing import assert_frame_equal

from choicegym import join_participants, read_trials, reading_summary

ACCURACY = {"accuracy": "hit", "better": "good"}


def table(**columns):
    base = {"participant": "a", "trial": [1, 2, 3, 4], "choice": [*"xyxy"]}
    return pd.DataFrame(base | {"outcome": [1, -1, -1, 1]} | columns)


def refusal(source, **options):
    with pytest.raises(ValueError) as error:
        read_trials(source, **options)
    return str(error.value)


# The table, the options given, what the refusal offers, that as options, and the result.
CASES = {
    "a third arm": (
        table(choice=[0, 1, 2, 1]), {}, "options=", {"options": [0, 1, 2]}, {"choice": [*"0121"]}
    ),
    "a third key": (
        table(option_1="x", option_2="y", option_3="z", choice=[*"fjkf"]),
        {"sides": "f,j"}, "every position's key", {"sides": "f,j,k"}, {"choice": [*"xyzx"]},
    ),
    "an option named like a miss": (
        table(choice=[99, 1, 1, 99]), {}, "options=", {"options": [1, 99]},
        {"choice": ["99", "1", "1", "99"]},
    ),
    "a position for the choice": (
        table(left=[*"xyxy"], right=[*"yxyx"], choice=[1, 1, 2, 2]),
        {}, "sides=", {"sides": [1, 2]}, {"choice": [*"xyyx"]},
    ),
    "keys with no options": (
        table(choice=[*"fjjf"]), {"sides": "f,j"}, "options=", {"options": "x,y"},
        {"choice": [*"xyyx"]},
    ),
    "trials counted in each pair": (
        table(trial=[1, 1, 2, 2]), {}, "--column trial= --row-order",
        {"columns": {"trial": ""}, "row_order": True}, {"trial": [1, 2, 3, 4]},
    ),
    "several rows a trial": (
        table(trial=[1, 1, 2, 2], screen=[*"abba"]), {}, "keep=", {"keep": {"screen": "a"}},
        {"choice": [*"xy"]},
    ),
    "two sessions with one label": (
        table(trial=[1, 2, 1, 2], block=1, run=[1, 1, 2, 2]), {}, "tells them apart to 'block'",
        {"columns": {"block": "run"}}, {"block": [*"1122"]},
    ),
    "a block that numbers the trials": (
        table(trial=1, block=[1, 2, 3, 4]), {}, '{"trial": "block"}',
        {"columns": {"trial": "block"}}, {"trial": [1, 2, 3, 4]},
    ),
    "a code for no feedback": (
        table(outcome=[1, -999, 0, 1]), {"task": "reversal"}, "its value is None",
        {"outcomes": {-999: None}}, {"outcome": [1, "-", -1, 1]},
    ),
    "a word for no feedback": (
        table(outcome=[5, "hidden", 0, 5]), {}, "its value is None",
        {"outcomes": {"hidden": None}}, {"outcome": [5, "-", 0, 5]},
    ),
    "amounts on both sides of 0": (
        table(outcome=[5, -2, 3, 5]), {"task": "reversal"}, 'outcomes="sign"',
        {"outcomes": "sign"}, {"outcome": [1, -1, 1, 1]},
    ),
    "feedback on wins only": (
        table(outcome=[1, None, 1, 1]), {"task": "reversal"}, 'outcomes="as-given"',
        {"outcomes": "as-given"}, {"outcome": [1, "-", 1, 1]},
    ),
    "milliseconds": (
        table(rt=500), {}, 'rt_unit="ms"', {"rt_unit": "ms"}, {"rt": [0.5] * 4}
    ),
    "seconds": (
        table(rt=0.5), {"rt_unit": "ms"}, 'rt_unit="s"', {"rt_unit": "s"}, {"rt": [0.5] * 4}
    ),
    "a negative time on a miss": (
        table(choice=[*"xyqy"], rt=[1, 1, -1, 1]), {}, "missed=", {"missed": "q"},
        {"rt": [1, 1, "-", 1]},
    ),
    "times that are all 0": (
        table(rt=0), {}, "No rt_unit makes it so", {"columns": {"rt": ""}}, {"choice": [*"xyxy"]}
    ),
    "someone with no scores": (
        table(participant=[*"aabb"]), {"participants": pd.DataFrame({"participant": ["a"]})},
        "drop=", {"drop": {"participant": "b"}}, {"participant": [*"aa"]},
    ),
    "payoffs in place of an outcome": (
        table(left="x", right="y", u=1, v=2).drop(columns="outcome"), {}, "'left_outcome'",
        {"columns": {"left_outcome": "u", "right_outcome": "v"}}, {"outcome": [1, 2, 1, 2]},
    ),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
def test_following_the_advice(case):
    frame, given, advice, followed, expected = CASES[case]
    assert advice in refusal(frame, **given)
    trials = read_trials(frame, **given | followed).astype(object)
    trials = trials.mask(trials.isna(), "-")
    assert {name: trials[name].tolist() for name in expected} == expected


def test_advice_that_would_do_harm_is_not_given():
    assert "missed=" not in refusal(table(choice=[0, 1, 2, 0]))
    for outcome in ([1, 2, 2, 1], [1, -1, -999, 1]):
        assert '"sign"' not in refusal(table(outcome=outcome), task="reversal")


@pytest.mark.parametrize("name", ["Block", "block_index"])
def test_a_column_that_numbers_the_trials_is_no_longer_a_block(name):
    trials = read_trials(table().rename(columns={"trial": name}), columns={"trial": name})
    assert (reading_summary(trials).blocks, trials["trial"].tolist()) == (1, [1, 2, 3, 4])


def keyed(shapes, **columns):
    kept = shapes[["participant", "trial", "good"]]
    return kept.assign(choice=shapes["key"], outcome=shapes["points"], **columns)


@pytest.mark.parametrize("sign", ["good_position", "good_side", "correct", "key_resp.corr", "best"])
def test_keys_while_stimuli_swap_sides(shapes, sign):
    on_left = shapes["good"] == shapes["west"]
    column = shapes["hit"] if "corr" in sign else np.where(on_left, "f", "j")
    frame = keyed(shapes, hit=shapes["hit"], **{sign: column})
    message = refusal(frame)
    assert repr(sign) in message and "--column accuracy=" in message
    assert read_trials(frame, columns=ACCURACY)["choice"].tolist() == shapes["shape"].tolist()
    assert "options=['f', 'j']" in message
    assert read_trials(frame, options=["f", "j"])["choice"].tolist() == shapes["key"].tolist()


def test_keys_that_are_the_options_are_read(shapes):
    won = shapes["hit"]
    winner = np.where((shapes["key"] == "f") == won, "left", "right")
    frame = keyed(shapes).assign(outcome=won)
    for columns in (
        {"response_side": shapes["key"]},
        {"reward_side": winner},
        {"correct": won},
        {"correct": (shapes["key"] == "f") == (shapes["trial"] > 40)},
        {"condition": np.where(won, "HV", "LV")},
    ):
        assert read_trials(frame.assign(**columns))["choice"].tolist() == shapes["key"].tolist()


def test_places_in_pairs_that_alternate(shapes):
    first = shapes["key"] == "f"
    frame = keyed(shapes, type=np.where(shapes["hit"], "AB", "CD")).assign(choice=2 - first)
    assert "--column pair=type" in refusal(frame)
    trials = read_trials(frame, columns={"pair": "type"}, sides=[1, 2])
    expected = [pair[not one] for pair, one in zip(frame["type"], first, strict=True)]
    assert trials["choice"].tolist() == expected

    numbered = frame.drop(columns="type").assign(pair=shapes["hit"])
    assert "--column block=pair" in refusal(numbered)
    summary = reading_summary(read_trials(numbered, columns={"block": "pair"}))
    assert (summary.blocks, summary.notes) == (4, [])


def learners(seed, apart, people=12, bias=0.0, rates=(0.4, 0.4)):
    """Simulated trials of alternating domains, with a pair for each or one for both."""
    rng, rows = np.random.default_rng(seed), []
    for person in range(people):
        values = np.zeros((2, 2))
        for trial, loss in enumerate(rng.integers(2, size=120)):
            value, lean = values[loss * apart], bias * (loss - 0.5)
            choice = int(rng.random() < 1 / (1 + np.exp(4 * (value[0] - value[1]) + lean)))
            good = (trial // 30 + loss * apart * person) % 2
            paid = int(rng.random() < (0.75 if choice == good else 0.25))
            value[choice] += rates[loss] * (paid - value[choice])
            rows.append((person, trial, ["gain", "loss"][loss], choice, paid - loss))
    return pd.DataFrame(rows, columns=["participant", "trial", "domain", "choice", "outcome"])


def test_conditions_that_alternate_are_refused_only_if_each_is_learned_apart():
    for unequal in ({}, {"bias": 3.0}, {"rates": (0.7, 0.05)}):
        assert reading_summary(read_trials(learners(0, False, **unequal))).blocks == 12
    frame = learners(0, True)
    assert "--column block=domain" in refusal(frame)
    assert reading_summary(read_trials(frame, columns={"block": "domain"})).blocks == 24


def test_accuracy_mapped_to_the_choice(shapes):
    frame = keyed(shapes, acc=shapes["hit"]).drop(columns="choice")
    assert "--column accuracy=" in refusal(frame, columns={"choice": "acc"})
    words = frame.assign(choice=np.where(shapes["hit"], "correct", "incorrect"))
    assert "--column accuracy=" in refusal(words)
    trials = read_trials(frame, columns={"accuracy": "acc", "better": "good"})
    assert trials["choice"].tolist() == shapes["shape"].tolist()


def test_a_matlab_file_is_loaded_as_its_refusal_says(tmp_path):
    frame = table(participant=7, choice=[1, 2, 1, 2])
    scipy.io.savemat(path := tmp_path / "a.mat", {"log": frame.to_dict("list")})
    for source in (path, tmp_path):
        assert "scipy.io.loadmat(path, simplify_cells=True)" in refusal(source)
    loaded = pd.DataFrame(scipy.io.loadmat(path, simplify_cells=True)["log"])
    assert_frame_equal(read_trials(loaded), read_trials(frame))


@pytest.mark.parametrize(("name", "call"), [("a.rda", "read_r"), ("a.SAV", "read_spss")])
def test_other_formats_say_how_to_become_a_frame(write, name, call):
    message = refusal(write("x", name))
    assert call in message and "DataFrame" in message


@pytest.mark.parametrize("pattern", ["sub-{participant}_*", "{participant}_task*"])
@pytest.mark.parametrize("prefix", ["sub-", ""])
def test_a_bids_participants_table_joins(write, tmp_path, pattern, prefix):
    people = write(f"participant_id\tage\n{prefix}01\t30\n{prefix}1\tn/a\n", "participants.tsv")
    for who in ("01", "1"):
        write("onset\tchoice\toutcome\n0\t1\t1\n4\t2\t0\n", f"sub-{who}/sub-{who}_task-a.tsv")
    trials = read_trials(
        tmp_path / "*" / "*.tsv", from_filename=pattern, row_order=True, participants=people
    )
    assert trials["age"].fillna(0).tolist() == [30, 30, 0, 0]


def test_ids_with_and_without_the_bids_prefix_in_one_table_stay_apart():
    people = pd.DataFrame({"participant": ["sub-a", "a"], "age": [1, 2]})
    assert join_participants(table(), people)["age"].tolist() == [2] * 4


def test_numbers_and_keys_as_other_tools_spell_them(write):
    path = write("participant;trial;choice;outcome;rt\na;1;2,0;1;[0.308]\na;2;['1'];0;[]\n")
    trials = read_trials(path, options=[1, 2])
    assert (trials["choice"].tolist(), trials["rt"].fillna(9).tolist()) == ([*"21"], [0.308, 9])
    assert "is not one response time" in refusal(table(rt="[0.3, 0.5]"))


def test_times_in_another_unit_and_missing_codes_are_named():
    summary = str(reading_summary(read_trials(table(rt=[0.0008, 1, 1.2, 999]))))
    assert "is 999 seconds on 1 answered trial, kept as logged. That may be a code" in summary
    assert "is 0.0008 seconds on 1 answered trial" in summary
    assert "kept as logged" not in str(reading_summary(read_trials(table(rt=[9, 12, 20, 120]))))


def test_response_times_of_zero_are_kept_and_counted():
    trials = read_trials(table(rt=[0, 1, 1, 2]))
    assert trials["rt"][0] == 0
    assert "is 0 on 1 answered trial," in str(reading_summary(trials))
