"""Sources, other tools' exports, and the settings that describe them."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from choicegym.support.pandas_versions import with_usual_text
from choicegym.trials.reading import formats, sources
from choicegym.trials.reading.reader import read_trials
from choicegym.trials.reading.summary import reading_summary

CLEAN = pd.DataFrame(
    {
        "participant": "01",
        "trial": [1, 2, 3],
        "left": ["A", "B", "A"],
        "right": ["B", "A", "B"],
        "choice": ["A", None, "B"],
        "outcome": [1, None, -1],
        "rt": [0.5, None, 0.75],
    }
)


def assert_clean(trials):
    assert_frame_equal(trials[CLEAN.columns], with_usual_text(CLEAN))


def test_a_folder_a_glob_and_a_list_of_mixed_formats(tmp_path):
    CLEAN.assign(participant="s1").to_csv(tmp_path / "s1.csv", index=False)
    CLEAN.assign(participant="s2").rename(columns=str.title).to_excel(
        tmp_path / "s2.xlsx", index=False
    )
    CLEAN.assign(participant="s10").to_parquet(tmp_path / "s10.parquet")
    for other in ("participants.csv", "README.txt", "~$s2.xlsx", ".hidden.csv", "run.log"):
        (tmp_path / other).write_text("not trials")
    expected = pd.concat([CLEAN.assign(participant=f"s{n}") for n in (1, 2, 10)], ignore_index=True)
    for source in (tmp_path, str(tmp_path / "s*"), [tmp_path / "s1.csv", tmp_path]):
        assert_frame_equal(read_trials(source), with_usual_text(expected))
    with pytest.raises(FileNotFoundError, match="No file matches"):
        read_trials(tmp_path / "*.tsv")


def test_a_file_that_lacks_a_column_is_named(tmp_path):
    CLEAN.to_csv(tmp_path / "a.csv")
    CLEAN.assign(participant="02").drop(columns="choice").to_csv(tmp_path / "b.csv")
    with pytest.raises(ValueError, match=r"b.csv has no column 'choice'"):
        read_trials(tmp_path)


def test_the_participant_from_a_folder_name(tmp_path):
    (tmp_path / "sub-01").mkdir()
    CLEAN.assign(participant="typo").to_csv(tmp_path / "sub-01" / "task.csv", index=False)
    assert_clean(read_trials(tmp_path / "*" / "task.csv", from_filename="sub-{participant}/*"))
    with pytest.raises(ValueError, match="does not fit the pattern"):
        read_trials(tmp_path / "sub-01", from_filename="sub-{participant}")


@pytest.mark.parametrize(
    "text",
    [
        "subjID\tchoice\toutcome\n1\t1\t25\n2\t2\t-25\n1\t2\t-25\n",
        '"subjID" "choice" "outcome"\n"1" 1 1 25\n"2" 2 2 -25\n"3" 1 2 -25\n',
        "subjID\tblock\ttrial\tchoice\toutcome\n1\t1\t1\t1\t25\n2\t1\t1\t2\t-25\n1\t1\t2\t2\t-25\n",
    ],
)
def test_hbayesdm_files_need_no_options(tmp_path, text):
    (tmp_path / "prl.txt").write_text(text)
    trials = read_trials(tmp_path / "prl.txt")
    assert trials[["participant", "trial", "choice", "outcome"]].to_numpy().tolist() == [
        ["1", 1, "1", 25],
        ["2", 1, "2", -25],
        ["1", 2, "2", -25],
    ]


@pytest.mark.parametrize("layout", ["array", "trials", "lines", "csv"])
def test_jspsych(tmp_path, layout):
    records = [{"trial_type": "instructions", "rt": 9000, "response": {"Q0": "yes"}, "id": "01"}]
    for n, key, won, rt in [(1, "f", True, 500), (2, None, None, None), (3, "j", False, 750)]:
        shown = {"left": CLEAN["left"][n - 1], "right": CLEAN["right"][n - 1]}
        records.append(
            {"task": "choice", "n": n, "response": key, "won": won, "rt": rt, "id": "01"} | shown
        )
    text = {
        "array": json.dumps(records),
        "trials": json.dumps({"trials": records}, indent=1),
        "lines": f"{json.dumps(records[:2])}\n{json.dumps(records[2:])}\n",
        "csv": pd.DataFrame(records).to_csv(
            index=False, na_rep="null", quoting=1, lineterminator="\n"
        ),
    }
    (tmp_path / "results.txt").write_text(text[layout])
    trials = read_trials(
        tmp_path,
        task="reversal",
        columns={"participant": "id", "trial": "n", "choice": "response", "outcome": "won"},
        keep={"task": "choice"},
        sides=("f", "j"),
        rt_unit="ms",
    )
    assert_clean(trials)
    assert reading_summary(trials).filtered_out == 1


MANUAL = (Path(__file__).parents[2] / "docs" / "data.md").read_text(encoding="utf-8")
RECIPES = dict(re.findall(r"```toml\n# (\w+)\.toml\n(.*?)```", MANUAL, re.DOTALL))

# Made up, in the layout of each Task Builder's export.
GORILLA = {
    "gorilla1": """Event Index,Participant Public ID,Participant Private ID,Trial Number,Screen Name,Zone Type,Response,Reaction Time,Reward,display,ImageLeft,ImageRight
1,{id},01,BEGIN TASK,,,,,,,,
2,{id},01,1,choice,response_keyboard,left,400,1,practice,A,B
3,{id},01,1,choice,response_keyboard,left,500,1,task,A,B
4,{id},01,1,feedback,timelimit_screen,,1000,1,task,A,B
5,{id},01,2,choice,timelimit_screen,,3000,0,task,B,A
6,{id},01,3,choice,response_keyboard,right,750,0,task,A,B
END OF FILE{end}
""",  # noqa: E501
    "gorilla2": """Event Index,Participant Public ID,Participant Private ID,Trial Number,Screen,Response Type,Response,Reaction Time,Store: reward,Display,Spreadsheet: left,Spreadsheet: right
1,{id},01,BEGIN,,,BEGIN,,,,,
2,{id},01,1,choice,response,left,400,1,practice,A,B
3,{id},01,1,choice,response,left,500,1,task,A,B
4,{id},01,1,feedback,timedOut,,1000,1,task,A,B
5,{id},01,2,choice,timedOut,,3000,0,task,B,A
6,{id},01,3,choice,response,right,750,0,task,A,B
END OF FILE{end}
""",  # noqa: E501
}


@pytest.mark.parametrize("builder", GORILLA)
@pytest.mark.parametrize(("public_id", "padding"), [("", ""), ("BLINDED", "," * 11)])
def test_the_manuals_gorilla_recipes(write, builder, public_id, padding):
    path = write(GORILLA[builder].format(id=public_id, end=padding).replace("\n", "\r\n"))
    write("Participant Private ID,STAI\n01,44\n", "people.csv")
    lab = write('participants = "people.csv"\n' + RECIPES[builder], "lab.toml")
    trials = read_trials(path, settings=lab)
    assert_clean(trials)
    assert trials["stai"].tolist() == [44] * 3
    assert json.loads(json.dumps(trials.attrs))["task"] == "reversal"
    summary = str(reading_summary(trials))
    for line in ("Missed        1", "4 of 7 rows: 1 with END OF FILE", "0 as -1 and 1 as +1"):
        assert line in summary
    assert read_trials(path, settings=lab, outcomes="as-given")["outcome"][2] == 0
    with pytest.raises(ValueError, match=r"unblinded.*Participant Private ID"):
        read_trials(path, settings=lab, columns={"participant": "Participant Public ID"})


def test_the_manuals_jspsych_recipe_counts_trials_not_screens(write):
    records = []
    for n, (key, reward, rt) in enumerate([("f", 1, 500), (None, 0, None), ("j", 0, 750)]):
        shown = {"left_stimulus": CLEAN["left"][n], "right_stimulus": CLEAN["right"][n]}
        records.append({"task": "choice", "response": key, "reward": reward, "rt": rt} | shown)
        records.append({"task": "feedback", "response": None, "reward": reward})
    rows = [record | {"subject_id": "01", "trial_index": n} for n, record in enumerate(records)]
    lab = write(RECIPES["jspsych"], "lab.toml")
    assert_clean(read_trials(write(json.dumps(rows), "a.json"), settings=lab))


def test_psychopy_exports_agree_by_key_and_by_stimulus(shared, write):
    folder, lab = shared / "data" / "psychopy_bandit", write(RECIPES["psychopy"], "lab.toml")
    by_key = {"choice": "key_resp.keys", "left": "stim_left_name", "right": "stim_right_name"}
    plain, keyed = (read_trials(folder, settings=lab, columns=more) for more in ({}, by_key))
    summary = reading_summary(plain)
    assert (summary.participants, summary.blocks, summary.trials) == (4, 13, 360)
    assert (summary.missed, summary.filtered_out) == (1, 48)
    assert keyed["choice"].equals(plain["chosen_stim_name"])
    assert (plain["choice"] == "1").equals(keyed["choice"] == keyed["stim_1"])


def test_a_column_can_fill_two_names_or_give_way_to_another():
    frame = CLEAN.assign(condition=["u", "u", "v"], rt=900, points=[5, 0, -5])
    trials = read_trials(frame, columns={"block": "condition", "outcome": "points", "rt": ""})
    assert trials["block"].equals(trials["condition"])
    assert (trials["outcome"][0], trials["outcome_original"][0]) == (5, 1)
    assert "rt" not in trials


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"colums": {}}, "no reading option 'colums'"),
        ({"task": "bandit"}, "task must be 'risk' or 'reversal'"),
        ({"columns": {"subject": "participant"}}, "no column 'participant'"),
        ({"columns": {"choice": "key"}}, "no column 'key' to read 'choice' from"),
        ({"keep": {"phase": "task"}}, "no column 'phase' to keep rows by"),
        ({"drop": {"left": "practise"}}, "never holds 'practise'. It holds 'A', 'B'"),
        ({"keep": {"left": "A"}, "drop": {"right": "B"}}, "no row passes"),
        ({"sides": "f"}, "two different keys"),
        ({"outcome_unit": 0}, "above 0"),
        ({"exclude": "slow"}, "no exclusion rule 'slow'"),
        ({"encoding": "klingon"}, "no encoding"),
    ],
)
def test_mistaken_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        read_trials(CLEAN, **options)


def test_input_over_a_limit_is_refused_unread(tmp_path, monkeypatch):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(sources.MAX_BYTES + 1)
    with pytest.raises(ValueError, match="over the limit of 2,000 MB"):
        read_trials(tmp_path / "huge.csv")
    (tmp_path / "huge.csv").unlink()
    monkeypatch.setattr(formats, "MAX_UNPACKED_BYTES", 100)
    monkeypatch.setattr(formats, "MAX_PARQUET_ROWS", 2)
    for suffix, write in {
        "xlsx": CLEAN.to_excel,
        "json": CLEAN.to_json,
        "parquet": CLEAN.to_parquet,
    }.items():
        write(tmp_path / f"a.{suffix}")
        with pytest.raises(ValueError, match="over the limit"):
            read_trials(tmp_path / f"a.{suffix}")


def test_a_file_long_enough_for_threads_matches_pandas(tmp_path):
    rng, n = np.random.default_rng(0), 200_000
    frame = pd.DataFrame(
        {
            "participant": [f"participant{i // 500}" for i in range(n)],
            "trial": np.arange(n) % 500,
            "choice": rng.choice(["blue", "orange"], n),
            "outcome": rng.normal(size=n).round(3),
        }
    )
    frame.to_csv(tmp_path / "a.csv", index=False)
    expected = with_usual_text(pd.read_csv(tmp_path / "a.csv"))
    assert_frame_equal(read_trials(tmp_path / "a.csv"), expected)
