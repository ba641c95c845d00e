"""Many options, what was on screen, and choices that are logged as something else."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from typer.testing import CliRunner

import choicegym as cg
from choicegym import read_trials, reading_summary
from choicegym.cli import app
from choicegym.trials.index import index_trials

SIDES = {"left": "west", "right": "east"}
PAYS = {"left_outcome": "west_pays", "right_outcome": "east_pays"}
ACCURACY = {"accuracy": "hit", "better": "good"}
BOTH = {"worse": "bad", "better_outcome": "good_pays", "worse_outcome": "bad_pays"}
CODINGS = {
    "keys and payoffs": {"columns": {"choice": "key"} | SIDES | PAYS, "sides": "f,j"},
    "numbered": {
        "columns": {"choice": "key", "option_1": "west", "Option 2": "east"}
        | {"option_1_outcome": "west_pays", "option_2_outcome": "east_pays"},
        "sides": ["f", "j"],
    },
    "accuracy and payoffs": {"columns": ACCURACY | BOTH},
    "accuracy with sides": {"columns": ACCURACY | BOTH | SIDES},
    "accuracy, sides and their payoffs": {"columns": ACCURACY | SIDES | PAYS},
    "accuracy and options": {"columns": ACCURACY | BOTH, "options": ["star", "moon"]},
    "accuracy and the better": {"columns": ACCURACY | {"outcome": "points", "forgone": "lost"}},
}


def table(**columns):
    return pd.DataFrame({"participant": "a", "trial": [1, 2, 3], "outcome": [1, 0, 1]} | columns)


@pytest.mark.parametrize("coding", CODINGS)
@pytest.mark.parametrize("form", ["frame", "csv", "german"])
def test_every_coding_gives_the_same_choices_and_outcomes(shapes, write, tmp_path, coding, form):
    numbers = shapes.astype(dict.fromkeys(shapes.select_dtypes("number"), float))
    text = numbers.to_csv(sep=";", decimal=",") if form == "german" else shapes.to_csv(index=False)
    trials = read_trials(shapes if form == "frame" else write(text), **CODINGS[coding])
    for ours, theirs in {"choice": "shape", "outcome": "points", "forgone": "lost"}.items():
        assert trials[ours].tolist() == shapes[theirs].tolist()
    if "accuracy" in coding:
        assert trials["best"].tolist() == shapes["good"].tolist()
    index = index_trials(trials)
    assert_array_equal(index.outcomes[np.arange(160), 1 - index.position], shapes["lost"])
    assert_frame_equal(read_trials(cg.write_table(trials, tmp_path / "clean.csv")), trials)


def test_positions_made_from_accuracy_do_not_tell_the_better_option(shapes):
    sized = {"better_size": "good_pays", "worse_size": "bad_pays"}
    trials = read_trials(shapes, columns=ACCURACY | BOTH | sized, forgone_shown=True)
    assert set(trials["option_1"]) == {"moon"}
    assert trials["option_2_size"].tolist() == trials["option_2_outcome"].tolist()
    assert index_trials(trials).shown.all()
    assert "160 showing unchosen outcomes" in str(reading_summary(trials))


@pytest.mark.parametrize(
    ("logged", "options"),
    [
        ({"accuracy": [1, None, 0]}, {}),
        ({"accuracy": ["Correct", "late", "incorrect"]}, {"missed": "late"}),
        ({"accuracy": [True, False, False], "rt": [0.5, None, 0.7]}, {}),
        ({"accuracy": [1, 0, 0], "choice": ["f", "None", "j"]}, {"columns": {"better": "better"}}),
    ],
)
def test_a_miss_that_is_logged_as_an_error_is_no_choice_of_the_worse(logged, options):
    trials = read_trials(table(better="x", worse="y", **logged), **options)
    assert trials["choice"].fillna("-").tolist() == [*"x-y"]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"accuracy": [1, 2, 0], "worse": "y"}, "row 1, column 'accuracy': '2'"),
        ({"accuracy": 1}, "leaves the worse ones unknown"),
        ({"accuracy": 1, "worse": ["y", None, "y"]}, "row 1, column 'worse'"),
        ({"accuracy": 1, "left": "y", "right": "z"}, "not one of the options"),
        ({"accuracy": 1, "option_1": "x", "option_2": "y", "option_3": "z"}, "two options"),
    ],
)
def test_accuracy_that_does_not_tell_the_choice_is_refused(columns, message):
    with pytest.raises(ValueError, match=message):
        read_trials(table(better="x", **columns))


def test_a_column_that_is_only_renamed_accuracy_changes_no_choice():
    trials = read_trials(table(choice=[*"xyx"], hit=[0, 0, 1]), columns={"accuracy": "hit"})
    assert trials["choice"].tolist() == [*"xyx"]


@pytest.mark.parametrize("between", ["", "-", "_", " vs ", "/", ", ", " "])
def test_a_pair_in_one_cell(between):
    frame = table(cond=[between.join(pair) for pair in ("AB", "CD", "AD")], choice=[1, 2, 2])
    trials = read_trials(frame, columns={"pair": "cond"}, sides=[1, 2])
    assert trials["choice"].tolist() == [*"ADD"]
    assert trials["option_1"].tolist() == [*"ACA"]


def test_pairs_that_do_not_name_their_options_or_the_better_are_refused():
    columns = {"pair": "cond", "accuracy": "hit"}
    with pytest.raises(ValueError, match="'easy' does not name two options"):
        read_trials(table(cond="easy", hit=1), columns=columns)
    with pytest.raises(ValueError, match="the other way round"):
        read_trials(table(cond=["AB", "BA", "AB"], hit=1), columns=columns)


@pytest.mark.parametrize("columns", [None, {"outcome": "reward"}])
def test_hbayesdms_selection_files_need_no_option(write, columns):
    path = write("subjID\ttype\tchoice\treward\n1\t12\t1\t1\n1\t34\t0\t0\n1\t65\t1\t0\n")
    trials = read_trials(path, columns=columns)
    assert trials[["option_1", "option_2", "choice"]].sum(axis=1).tolist() == ["121", "344", "656"]
    assert trials["outcome"].tolist() == [1, 0, 0]


def test_options_on_every_trial_with_keys_and_the_best_by_position():
    frame = table(choice=[38, None, 39], best=[37, 37, 39])
    trials = read_trials(frame, options=["a", "b", "c"], sides=[37, 38, 39])
    assert trials["choice"].fillna("-").tolist() == [*"b-c"]
    assert trials["best"].tolist() == [*"aac"]
    assert_array_equal(index_trials(trials).offered, [[0, 1, 2]] * 3)
    assert_frame_equal(read_trials(trials, options="a,b,c"), trials)
    for options, message in [
        ({"options": "a,c"}, "already say what each trial offers"),
        ({"options": ["a", "A"]}, "two or more different"),
        ({"sides": "1,2,3,4"}, "keys for 4 positions"),
    ]:
        with pytest.raises(ValueError, match=message):
            read_trials(trials, **options)
    with pytest.raises(ValueError, match="the limit is 20"):
        read_trials(frame, options=range(30, 51))


def test_the_general_columns_as_people_type_them(write):
    path = write(
        "Participant;Trial;Option1;Option 2;OPTION_3;Option 1 Outcome;option2_outcome;"
        "Option 3 Outcome;Option 1 Size;Option 2 Size;option3_size;Choice;Forgone shown;Scored\n"
        "a;1;x;Y;z;25;0;0;0,5;1;2;y;yes;FALSE\n"
        "a;2;y;;x;0;0;25;1,5;;3;x;no;TRUE\n"
        "a;3;z;x;y;25;0;25;1;1;1;;;\n"
    )
    trials = read_trials(path, task="reversal")
    index = index_trials(trials)
    assert index.options == ("x", "y", "z")
    assert_array_equal(index.outcomes, [[1, -1, -1], [-1, np.nan, 1], [1, -1, 1]])
    assert_array_equal(index.outcome, [-1, 1, np.nan])
    assert_array_equal(index.option_input("size")[:2], [[0.5, 1, 2], [1.5, np.nan, 3]])
    assert (index.shown.tolist(), index.scored[:2].tolist()) == ([1, 0, 0], [0, 1])
    assert "1 not to be scored" in str(reading_summary(trials))


def test_payoffs_of_sides_that_are_the_options():
    frame = table(choice=["left", "right", "left"], left_outcome=[1, 2, 3], right_outcome=9)
    for options in (None, ["left", "right"]):
        trials = read_trials(frame.drop(columns="outcome"), options=options)
        assert trials["outcome"].tolist() == [1, 9, 3]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"left_outcome": 5, "right_outcome": 0}, "row 2, column 'outcome'.*differs"),
        ({"forgone_shown": 1}, "row 2, column 'forgone_shown'.*has none"),
        ({"scored": [1, 2, 1]}, "row 3, column 'scored'.*not 1 or 0"),
    ],
)
def test_faults_in_the_general_columns_name_the_file_and_row(write, columns, message):
    path = write(table(left="x", right="y", choice=[*"xyx"], **columns).to_csv(index=False))
    with pytest.raises(ValueError, match=f"data.csv, {message}"):
        read_trials(path)


def test_a_condition_that_changes_by_trial_does_not_split_the_learner():
    trials = read_trials(table(choice=[*"xyx"], condition=["loud", "plain", "Loud"]))
    assert (trials["condition"].nunique(), reading_summary(trials).blocks) == (2, 1)
    assert "learning carries on" in str(reading_summary(trials))


def test_exclusions_among_three_options():
    choices = {"varied": [*"abc"] * 10, "no_c": [*"ab"] * 15, "stuck": [*"c" * 28, "a", "b"]}
    people = [
        table(participant=who, trial=range(30), choice=choice, outcome=1)
        for who, choice in choices.items()
    ]
    trials = read_trials(pd.concat(people), options="a,b,c")
    excluded = cg.find_exclusions(trials, "one-option")
    assert excluded[["participant", "value"]].to_numpy().tolist() == [["stuck", 2 / 30]]


class OtherFrame:
    """Offers only Arrow's protocol, with text as polars holds it."""

    def __init__(self, frame):
        table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
        text = [pa.types.is_large_string(kind) for kind in table.schema.types]
        kinds = np.where(text, pa.string_view(), table.schema.types)
        self.table = table.cast(pa.schema(zip(table.column_names, kinds, strict=True)))

    def __arrow_c_stream__(self, requested_schema=None):
        return self.table.__arrow_c_stream__(requested_schema)


def test_another_librarys_frame_gives_the_same(tmp_path):
    frame, people = table(choice=["x", None, "y"]), pd.DataFrame({"participant": ["a"], "age": 9})
    other = OtherFrame(frame)
    expected = read_trials(frame, participants=people)
    assert_frame_equal(read_trials(other, participants=OtherFrame(people)), expected)
    assert cg.join_participants(other, OtherFrame(people))["age"].tolist() == [9] * 3
    assert index_trials(other).fingerprint() == index_trials(frame).fingerprint()
    assert len(cg.apply_exclusions(other, "one-option")[0]) == 3
    assert_frame_equal(read_trials(cg.write_table(other, tmp_path / "a.csv")), read_trials(frame))


def test_the_flags_reach_the_reader(write, tmp_path):
    path = write("a,2,0,5,6,7\na,4,2,1,2,-99\n")
    flags = (
        "--header participant,trial,choice,option_1_outcome,option_2_outcome,option_3_outcome "
        "--options x,y,z --sides 0,1,2 --renumber --forgone-shown --outcome -99= --out"
    )
    result = CliRunner().invoke(app, ["read", str(path), *flags.split(), str(tmp_path / "a.tsv")])
    assert result.exit_code == 0, result.output
    trials = read_trials(tmp_path / "a.tsv")[["trial", "choice", "outcome", "forgone_shown"]]
    assert trials.fillna(0).to_numpy().tolist() == [[1, "x", 5, 1], [2, "z", 0, 1]]


def test_gagne2020_reads_with_its_magnitudes_and_no_more_rows(shared):
    folder = shared / "data" / "gagne2020"
    trials = read_trials(folder / "trials.csv", participants=folder / "participants.csv")
    source, summary = pd.read_csv(folder / "trials.csv"), reading_summary(trials)
    assert (summary.rows, summary.trials, summary.missed, summary.blocks) == (52920, 52920, 89, 294)
    index = index_trials(trials)
    magnitudes = source[["option_1_magnitude", "option_2_magnitude"]].to_numpy()[index.rows]
    assert_array_equal(index.option_input("magnitude"), magnitudes)


def test_the_better_option_is_read_as_the_choice_is():
    log = pd.DataFrame({"participant": 1, "trial": [1, 2, 3], "choice": [1, 1, 0], "outcome": 1})
    for options, best, right in [
        (["a", "b"], 1, "bbb"),
        ([1, 2], [1, 0, 1], "212"),
        ([1, 2], 2, "222"),
    ]:
        trials = cg.read_trials(log.assign(best=best), options=options, sides=[0, 1])
        assert "".join(trials["best"]) == right
    with pytest.raises(cg.TrialTableError, match="keys of sides= or labels"):
        cg.read_trials(log.assign(best=1), options=[1, 2], sides=[0, 1])
