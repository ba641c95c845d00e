"""The commands and the benchmark on tasks that a user wrote."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import choicegym as cg
from choicegym.cli import app
from choicegym.commands.loading import read_task

SOURCE = """
import numpy as np
import choicegym as cg

class Arms(cg.Task):
    name = "arms"
    models = ("random", "rw")
    length = 60
    chances = (0.1, 0.3, 0.5, 0.9)

    def make_run(self, rng, order):
        means = np.tile(rng.permutation(self.chances), (self.length, 1))
        outcomes = rng.random(means.shape) < means
        return {"options": list("abcd"), "outcomes": outcomes, "means": means}

short = Arms(length=30)
"""
TASK = "my_tasks.py:Arms"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("my_tasks.py").write_text(SOURCE)


def run(line):
    result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def test_a_task_is_a_class_an_instance_or_a_table():
    assert read_task(TASK).n_trials == 60
    assert read_task("my_tasks.py:Arms", ["length=12"]).n_trials == 12
    changed = read_task("my_tasks.py:short", ["chances=0,0,0,1"])
    assert (changed.n_trials, changed.chances) == (30, (0, 0, 0, 1))
    Path("cued.csv").write_text(
        "participant,left,right,left_outcome,right_outcome,cue\n007,NA,b,1,0,1\n7,b,NA,0,1,-1\n"
    )
    task = read_task("cued.csv", ["inputs=cue"])
    assert (task.name, task.participants, task.inputs) == ("cued", ("007", "7"), ("cue",))
    assert set(task.options) == {"NA", "b"}


@pytest.mark.parametrize(
    ("text", "design", "message"),
    [
        ("my_tasks.py", [], "It has Arms, short"),
        ("my_tasks.py:np", [], "and not 'np'"),
        (TASK, ["trials=5"], "no trials. Its arguments: name, models, length, chances"),
    ],
)
def test_a_mistake_in_a_task_is_named(text, design, message):
    with pytest.raises(ValueError, match=message):
        read_task(text, design)


def test_the_benchmark_of_a_users_task_has_its_own_chance_and_regret():
    run(f"benchmark {TASK} --episodes 60 --model none --out out")
    board = pd.read_csv("out/tables/leaderboard.csv", index_col=0)
    # Guessing takes the best of four a quarter of the time, and earns the mean of the chances.
    expected = [[0.25, 0.45, 0.45, 0.25, 0.75], [1, 0.9, 0, 1, 0]]
    columns = ["accuracy", "reward", "regret", "win_stay", "lose_shift"]
    np.testing.assert_allclose(board.loc[["random", "oracle"], columns], expected, atol=0.035)
    assert board.loc["thompson", "reward"] > 0.65
    assert "Chance" in Path("out/figures/learning.svg").read_text("utf-8")
    assert "against humans" not in Path("out/report.html").read_text("utf-8")


def test_agents_are_scored_on_the_trials_that_the_humans_were():
    humans = cg.benchmark("thompson", read_task(TASK), episodes=6, model=None).trials["thompson"]
    humans = humans.assign(scored=(humans["trial"] > 50).astype(int))
    result = cg.benchmark("ucb", humans=humans, episodes=12, model=None, references=False)
    late = result.trials["ucb"].query("trial > 50")
    assert result.leaderboard.loc["ucb", "reward"] == pytest.approx(late["outcome"].mean())


def test_a_mean_over_some_of_the_humans_says_how_many():
    humans = cg.benchmark("thompson", read_task(TASK), episodes=8, model=None).trials["thompson"]
    humans = humans.assign(best=humans["best"].where(humans["participant"] <= "episode5"))
    result = cg.benchmark("ucb", humans=humans, episodes=8, model=None, references=False)
    assert "The humans' accuracy is over 5 of the 8." in result.notes


def test_a_users_task_is_simulated_and_fitted_with_its_own_models():
    run(f"simulate {TASK} --model rw -n 100 --design length=80 --out out")
    run(f"fit out/trials.csv --task {TASK} --replicates 40 --out out")
    assert pd.read_csv("out/comparison.csv")["model"].tolist() == ["rw", "random"]
    checks = pd.read_csv("out/tables/predictive_checks.csv")
    assert set(checks["kind"]) == {"free-running", "one step ahead"}
    np.testing.assert_allclose(checks["predicted"], checks["observed"], atol=0.06)
    assert "Guessing gives 0.25 for accuracy" in Path("out/report.html").read_text("utf-8")


def test_a_users_task_is_planned_for():
    run(f"recover {TASK} --model rw -n 12 --replicates 2 --workers 1 --out recovery")
    assert len(pd.read_csv("recovery/estimates.csv")) == 2 * 12 * 2
    run(
        f"power {TASK} --model rw --parameter learning_rate --size 3 -n 30 --replicates 4 "
        "--workers 1 --out power"
    )
    assert pd.read_csv("power/power.csv").query("size > 0")["power"].item() >= 0.75


def test_the_benchmark_fits_a_model_to_each_player_of_a_users_task():
    result = cg.benchmark("rw", read_task(TASK), episodes=30)
    assert result.parameters.loc["rw", "choice_probability"].min() > 0.27
    near_chance = [note for note in result.notes if "little better than chance" in note]
    assert len(near_chance) == 1 and "of random" in near_chance[0]


def test_a_papers_models_for_pairs_are_left_out_where_more_are_on_offer():
    run(f"simulate {TASK} --model rw -n 6 --out out")
    output = run("fit out/trials.csv --task reversal --method map --no-report --out out")
    assert "for two options: fu_rp_ip." in output
    assert set(pd.read_csv("out/comparison.csv")["model"]) == {"rw", "rp", "ewa", "fu", "fu_rp"}
    humans = cg.read_trials("out/trials.csv", task="reversal")
    result = cg.benchmark(["rw", "wsls"], humans=humans, episodes=6, references=False)
    assert set(result.fits) == {"humans", "rw"} and result.notes[0].startswith("wsls is left out")
    with pytest.raises(ValueError, match="two options on offer"):
        cg.benchmark("rw", humans=humans, model="wsls")
