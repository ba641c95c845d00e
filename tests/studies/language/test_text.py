"""What the text tells, and what it must not."""

import inspect
import json
import re

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare
from typer.testing import CliRunner

import choicegym as cg
from choicegym.cli import app

LINE = re.compile(
    r"(?P<offer>.*)\? (?:You do not answer|"
    r"You (?:press <<(?P<free>\w+)>>|must press (?P<forced>\w+))"
    r"(?: and (?P<verb>win|lose|get) (?P<amount>[\d.]+) points?)?)\.(?P<rest>.*)"
)


class Cued(cg.Task):
    """Its labels and conditions say everything, and its better option pays 0.83 on average."""

    name, inputs, option_inputs = "secretive", ("tone",), ("size",)
    instructions = "Listen to the tone."

    def make_run(self, rng, order):
        means = np.tile([0.83, 0.11, 0.11], (20, 1))
        places = rng.permuted(np.tile(np.arange(3), (20, 1)), axis=1)
        options = np.array(["good", "poor", "awful"], object)[places]
        options[3, :2] = None
        return {
            "options": options,
            "outcomes": rng.normal(np.take_along_axis(means, places, 1)).round(1),
            "means": np.take_along_axis(means, places, 1),
            "block": np.repeat(["easy", "hard"], 10),
            "mood": np.repeat(["calm", "tense"], 10),
            "forgone_shown": rng.integers(2, size=20),
            "tone": rng.integers(3, size=20),
            "size": rng.integers(1, 9, (20, 3)),
        }


TASKS = {
    "risk": cg.RiskTask(trials_per_block=33),
    "reversal": cg.ReversalTask(trials_per_block=40),
    "complete": cg.ReversalTask(trials_per_block=40, options=4, feedback="complete"),
    "own": Cued(),
}


def played(task, n=4, seed=0):
    envs = cg.RecordVectorTrials(task.make_vec(n))
    envs.reset(seed=seed)
    envs.action_space.seed(seed)
    for _ in range(task.n_trials):
        envs.step(envs.action_space.sample())
    return envs.trials


def parse(text):
    """A row a trial. A name is given with its round, since a later round may use it again."""
    rows, number = [], 0
    for line in text.split("\n\n", 1)[1].splitlines():
        number += line.startswith("A new round")
        if match := LINE.fullmatch(line):
            name, amount = match["free"] or match["forced"], float(match["amount"] or "nan")
            others = re.findall(r" (\w+) would have given (-?[\d.]+) points?\.", match["rest"])
            rows.append(
                {
                    "offer": [(number, x) for x in re.findall(r"\b[A-Z]+\b", match["offer"])],
                    "choice": name and (number, name),
                    "amount": -amount if match["verb"] == "lose" else amount,
                    "others": {(number, other): float(paid) for other, paid in others},
                    "marked": bool(match["free"]),
                }
            )
        else:
            assert line in ("", "A new round begins. Its options are all new.")
    return rows


def labels_of(rows, own, positions):
    """Name -> label, which must be one to one inside each round."""
    pairs = {
        (name, label)
        for row, offered in zip(rows, own[positions].to_numpy(), strict=True)
        for name, label in zip(row["offer"], offered[pd.notna(offered)], strict=True)
    }
    assert len(pairs) == len(dict(pairs)) == len({(name[0], label) for name, label in pairs})
    return dict(pairs)


@pytest.mark.parametrize("name", TASKS)
def test_transcripts_parse_back_to_the_table(name):
    task = TASKS[name]
    trials, positions = played(task), list(task.examples.positions)
    lost = trials.index % 17 == 5
    trials.loc[lost, trials.columns.intersection(["choice", "outcome", "forgone"])] = np.nan
    table = cg.transcripts(trials.sample(frac=1, random_state=0), task=task)
    assert list(table.columns) == ["text", "experiment", "participant"]
    for text, who in zip(table.text, table.participant, strict=True):
        rows, own = parse(text), trials[trials.participant == who]
        label = labels_of(rows, own, positions)
        assert [label.get(row["choice"], "") for row in rows] == own.choice.fillna("").tolist()
        np.testing.assert_allclose([row["amount"] for row in rows], own.outcome * task.unit)
        free = own.choice.notna() & (own[positions].notna().sum(axis=1) > 1)
        assert [row["marked"] for row in rows] == free.tolist()
        for row, (_, trial) in zip(rows, own.iterrows(), strict=True):
            told = trial.get("forgone_shown") == 1 and pd.notna(trial.choice)
            unchosen = [at for at in positions if pd.notna(trial[at]) and trial[at] != trial.choice]
            expected = {trial[at]: trial[f"{at}_outcome"] for at in unchosen if told}
            assert {label[x]: paid for x, paid in row["others"].items()} == expected


@pytest.mark.parametrize("name", TASKS)
def test_text_is_the_same_whatever_was_hidden(name):
    """Change all that a participant cannot see. If any of it reached the text, so would that."""
    task, rng = TASKS[name], np.random.default_rng(1)
    trials, positions = played(task), list(task.examples.positions)
    other = trials.copy()
    other["best"] = [rng.choice(row[pd.notna(row)]) for row in other[positions].to_numpy()]
    swapped = dict(zip(task.options, (f"z{n}" for n in range(20, 0, -1)), strict=False))
    for column in (*positions, "choice", "best"):
        other[column] = other[column].map(swapped)
    for column in task.blocks:
        other[column] = "another " + other.block_index.astype(str)
    unseen = other.get("forgone_shown", pd.Series(0, other.index)) == 0
    if "forgone" in other:
        other.loc[unseen, "forgone"] = 77.0
    for at in positions if len(positions) > 2 else ():
        other.loc[unseen & (other[at] != other.choice) & other[at].notna(), f"{at}_outcome"] = 77.0
    texts = cg.transcripts(trials, task=task).text
    assert cg.transcripts(other, task=task).text.tolist() == texts.tolist()
    # Nor does it depend on the future, and the opening is one and the same in every design.
    early = cg.transcripts(trials.groupby("participant").head(7), task=task).text
    assert all(whole.startswith(start) for whole, start in zip(texts, early, strict=True))
    assert len({text.split("\n")[0] for text in texts}) == 1
    assert not re.search(r"\d", texts[0].split("\n")[0])


def test_instructions_do_not_follow_the_design():
    designs = [{"conditions": ["LVLN"]}, {"conditions": ["HVHN"], "win_probability": 0.9}]
    tasks = [cg.ReversalTask(**one) for one in designs]
    tasks += [cg.RiskTask(block_order=[domain]) for domain in ("gain", "loss")]
    openings = [cg.TextEnv(task.make_env()).reset(seed=0)[0].split("\n")[0] for task in tasks]
    assert openings[0] == openings[1] != openings[2] == openings[3]


def test_neither_name_nor_place_tells_the_better_option_where_a_table_lists_it_first():
    trials = pd.DataFrame({"participant": range(2000), "trial": 1, "outcome": 1.0})
    trials = trials.assign(option_1="better", option_2="worse", choice="better", best="better")
    rows = [parse(text)[0] for text in cg.transcripts(trials).text]
    names = pd.Series([row["choice"] for row in rows]).value_counts()
    places = pd.Series([row["offer"].index(row["choice"]) for row in rows]).value_counts()
    assert (len(names), len(places)) == (20, 2)
    assert min(chisquare(names).pvalue, chisquare(places).pvalue) > 0.001


def test_people_parse_back(shared):
    trials = pd.read_csv(shared / "data/radulescu2020/trials.csv").iloc[:1760]
    table = cg.transcripts(trials, experiment="radulescu2020")
    assert set(table.experiment) == {"radulescu2020"}
    for text, who in zip(table.text, table.participant, strict=True):
        rows, own = parse(text), trials[trials.participant.astype(str) == who]
        np.testing.assert_allclose([row["amount"] for row in rows], own.outcome)
        pairs = set(zip((row["choice"] for row in rows), own.choice.fillna(""), strict=True))
        assert len(pairs) == len(dict(pairs)) == own.choice.fillna("").nunique()


@given(st.floats(-1e9, 1e9, allow_nan=False).filter(lambda x: x == 0 or abs(x) > 1e-9))
def test_any_amount_is_told_to_six_digits(amount):
    told = parse(f"\n\nK or B? You press <<K>>{cg.Wording().feedback(amount, {})}")[0]["amount"]
    assert told == pytest.approx(amount, rel=5.1e-6)
    assert parse(f"\n\nK or B? You press <<K>>{cg.Wording().feedback(round(amount), {})}")[0][
        "amount"
    ] == round(amount)


def test_more_options_than_names_stay_distinct():
    pairs = np.random.default_rng(0).permuted(np.tile(np.arange(45), (300, 1)), axis=1)[:, :2]
    trials = pd.DataFrame({"participant": 1, "trial": range(300), "outcome": 1.0})
    trials = trials.assign(left=pairs[:, 0], right=pairs[:, 1], choice=pairs[:, 0])
    assert len(labels_of(parse(cg.transcripts(trials).text[0]), trials, ["left", "right"])) == 45


def test_names_last_as_long_as_learning_does():
    trials = cg.simulate("reversal", "rw", n=60, seed=0, reset="participant").trials
    with pytest.raises(ValueError, match="reset='participant'"):
        cg.transcripts(
            cg.simulate(Steady(), "rw", n=60, seed=0, reset="participant").trials, task=Steady
        )
    table = cg.transcripts(trials, reset="participant")
    assert len(set(re.findall("<<(.)>>", table.text[0]))) == 2
    assert len(set(re.findall("<<(.)>>", cg.transcripts(trials, reset="block").text[0]))) == 8
    assert set(table.experiment) == {"reversal (simulated)"}


class Steady(cg.Task):
    def make_run(self, rng, order):
        wins = rng.random((120, 2)) < rng.permutation([0.9, 0.1])
        return {"options": ["a", "b"], "outcomes": 2.0 * wins - 1, "block": np.arange(120) // 30}


@pytest.mark.parametrize("name", TASKS)
def test_the_environment_tells_what_the_recorder_saw(name):
    task, rng = TASKS[name], np.random.default_rng(0)
    recorder = cg.RecordTrials(task.make_env())
    env = cg.TextEnv(recorder)
    texts, done = [env.reset(seed=3)[0]], False
    while not done:
        by_name = rng.random() < 0.5
        action = str(rng.choice(list(env.options))) if by_name else rng.integers(task.n_positions)
        text, _, done, _, _ = env.step(action)
        assert not by_name or re.match(f"You (must )?press (<<)?{action}", text)
        texts.append(text)
    assert "".join(texts) == env.transcript
    rows, trials = parse(env.transcript), recorder.trials
    label = labels_of(rows, trials, list(task.examples.positions))
    assert [label[row["choice"]] for row in rows] == trials.choice.tolist()
    unnamed = [
        re.sub(r"\b[A-Z]\b", "_", x)
        for x in (env.transcript, *cg.transcripts(trials, task=task).text)
    ]
    assert unnamed[0] == unnamed[1] + "\n"


@pytest.mark.filterwarnings("ignore:.*unwrapped version")
def test_it_is_a_gymnasium_environment_with_fresh_names():
    env = cg.TextEnv(gym.make("choicegym/Reversal-v0"))
    check_env(env, skip_render_check=True)
    plain = gym.make("choicegym/Reversal-v0")
    env.reset(seed=5), plain.reset(seed=5)
    assert len({env.reset()[0] for _ in range(10)}) > 7
    for _ in range(10):
        plain.reset()
    np.testing.assert_array_equal(*(x.unwrapped.schedules.outcomes for x in (env, plain)))
    with pytest.raises(ValueError, match=r"The options are '.', '.', not 'blue'"):
        env.step("blue")
    envs = gym.make_vec("choicegym/Reversal-v0", 2, "sync", wrappers=[cg.TextEnv])
    envs.reset(seed=0)
    assert all(text.startswith("You press <<") for text in envs.step([0, 1])[0])


def test_wording_is_replaceable_and_checked():
    words = cg.Wording(
        instructions="Wähle.",
        press="Du drückst ",
        either=" oder ",
        names=["ä", "ö"],
        many="{number} €",
    )
    env = cg.TextEnv(cg.RiskTask(options={"a": 20, "b": 20}).make_env(), words)
    text = env.reset(seed=0)[0] + env.step("ä")[0]
    assert text in env.observation_space
    assert re.match(r"Wähle\.\n\n. oder .\? Du drückst <<ä>> and \w+ 20 €\.\n", text)
    for bad, cause in (
        ({"won": "{amount.__class__}"}, "won can hold only {amount}"),
        ({"instructions": "Say <<K>>"}, "mark choices"),
        ({"offer": "Pick: "}, "must hold {options}"),
        ({"names": "KBk"}, "different words"),
    ):
        with pytest.raises(ValueError, match=cause):
            cg.Wording(**bad)


def test_a_table_is_not_told_as_something_else():
    assert cg.Wording(lost=" and get {amount}.").feedback(-1, {}) == " and get -1 point."
    own = cg.simulate(Cued(), "rw", n=2, seed=0).trials
    with pytest.raises(ValueError, match="your own task 'secretive'"):
        cg.transcripts(own)
    plain, words = own.copy(), cg.Wording(instructions="Go.", inputs="tone", option_inputs="size")
    plain.attrs = {}
    assert cg.transcripts(plain, wording=words).text.equals(
        cg.transcripts(own, task=Cued(), wording=cg.Wording(instructions="Go.")).text
    )
    stakes = cg.simulate(cg.ReversalTask(magnitudes=(0.1, 1)), "rw", n=1, seed=0).trials
    assert "win 1 point" not in cg.transcripts(stakes).text[0]
    signs = stakes.assign(outcome=np.sign(stakes.outcome), forgone=np.sign(stakes.forgone))
    with pytest.raises(ValueError, match="only tell good from bad"):
        cg.transcripts(signs)
    words = cg.Wording(won=" and get the good outcome.", lost=" and get {amount}.", unit=50)
    assert "get -50 points" in cg.transcripts(signs, wording=words).text[0]


def test_blocks_of_an_unknown_order_are_told_as_the_rows_have_them():
    trials = pd.DataFrame({"participant": 1, "block": ["win", "win", "lose", "lose"]})
    trials = trials.assign(trial=[1, 2, 1, 2], choice=list("abab"), outcome=[1, 2, 3, 4])
    with pytest.warns(UserWarning, match="order of its rows"):
        assert re.findall(r"\d", cg.transcripts(trials).text[0]) == list("1234")
    with pytest.raises(ValueError, match="block_index"):
        cg.transcripts(trials, reset="participant")


def test_the_command_tells_a_users_own_task(tmp_path):
    (tmp_path / "mine.py").write_text(
        f"import numpy as np\nimport choicegym as cg\n{inspect.getsource(Cued)}"
    )
    trials = cg.simulate(Cued(), "rw", n=2, seed=0).trials
    command = ["transcripts", str(cg.write_table(trials, tmp_path / "trials.csv"))]
    command += ["--task", f"{tmp_path / 'mine.py'}:Cued", "--out", str(tmp_path / "text.jsonl")]
    CliRunner().invoke(app, command, catch_exceptions=False)
    written = pd.read_json(tmp_path / "text.jsonl", lines=True)
    assert written.text.tolist() == cg.transcripts(trials, task=Cued()).text.tolist()


def test_the_command_writes_json_lines(tmp_path):
    trials = cg.simulate("risk", "rw", n=3, seed=0).trials
    source, out = cg.write_table(trials, tmp_path / "trials.csv"), tmp_path / "text.jsonl"
    command = ["transcripts", str(source), "--task", "risk", "--out", str(out)]
    assert CliRunner().invoke(app, command, catch_exceptions=False).exit_code == 0
    lines = [json.loads(line) for line in out.read_text("utf-8").splitlines()]
    assert lines == cg.transcripts(trials).to_dict("records")
    assert isinstance(CliRunner().invoke(app, command).exception, FileExistsError)
