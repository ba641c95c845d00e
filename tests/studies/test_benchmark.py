import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from typer.testing import CliRunner

import choicegym as cg
from choicegym.cli import app

REVERSAL = "choicegym/Reversal-v0"
QUICK = {"references": False, "model": None, "episodes": 8}


def stay_or_shift(observation):
    wanted = observation[4:6].argmax() ^ int(observation[-3] < 0)
    return int(observation[2 + wanted])


class Remembering:
    """`stay_or_shift`, from what `update` was told. It has no `reset`."""

    def __init__(self):
        self.wanted, self.trials = 0, 0

    def act(self, observation):
        assert self.trials < 540
        return int(observation[2 + self.wanted])

    def update(self, observation, action, reward):
        self.wanted, self.trials = self.wanted ^ (reward < 0), self.trials + 1


class Resetting(Remembering):
    reset = Remembering.__init__


class RecurrentPolicy:
    """`stay_or_shift` behind the `predict` of Stable-Baselines3. Its state counts the trials."""

    observation_space = gym.spaces.Box(-1, 1, (9,))

    def predict(self, observations, state=None, episode_start=None, deterministic=False):
        state = np.where(episode_start, 0, state)
        assert observations[:, -1] == pytest.approx(1 - state.astype(float) / 540)
        return np.array([stay_or_shift(row) for row in observations]), state + 1


@pytest.fixture(scope="module")
def reiter(shared):
    return cg.read_trials(shared / "data/reiter2017/trials.csv", task="reversal")


@pytest.fixture(scope="module")
def people():
    env = gym.make(REVERSAL, trials_per_block=40, conditions=["HVLN", "HVHN"])
    trials = cg.simulate(env, "fu", n=9, seed=0).trials
    # Runs of different lengths.
    return trials[(trials.participant != "sim003") | (trials.trial <= 25)]


def test_every_kind_of_agent_plays_the_same_trials():
    agents = [stay_or_shift, Remembering, Remembering(), Resetting(), RecurrentPolicy()]
    result = cg.benchmark(agents, "reversal", **QUICK)
    assert len(result.trials) == 5
    for trials in result.trials.values():
        pd.testing.assert_frame_equal(trials, result.trials["stay_or_shift"])
    assert (result.leaderboard.drop("humans")[["win_stay", "lose_shift"]] == 1).all(axis=None)


def test_our_agent_is_played_and_fitted_back():
    values = {"learning_rate": 0.35, "inverse_temperature": 2.5}
    agent = cg.make_agent("fu", "reversal", **values)
    result = cg.benchmark(agent, references=False, model="fu", episodes=24)
    assert result.parameters["median"].tolist() == pytest.approx(list(values.values()), rel=0.06)


def test_a_recorded_vector_run_gives_back_the_agents_parameters():
    values = {"learning_rate": 0.35, "inverse_temperature": 2.5}
    envs = cg.RecordVectorTrials(gym.make_vec(REVERSAL, 24))
    agents = [cg.make_agent("fu", REVERSAL, seed=run, **values) for run in range(24)]
    observations, _ = envs.reset(seed=0)
    for _ in range(540):
        actions = [agent.act(seen) for agent, seen in zip(agents, observations, strict=True)]
        following, rewards, *_ = envs.step(actions)
        for agent, *step in zip(agents, observations, actions, rewards, strict=True):
            agent.update(*step)
        observations = following
    fitted = cg.fit(envs.trials, "fu").population["median"]
    assert fitted.to_dict() == pytest.approx(values, rel=0.06)


def test_reward_regret_and_the_published_place():
    result = cg.benchmark(task="reversal", model=None, episodes=20)
    board = result.leaderboard
    assert list(board.index[:2]) == ["oracle", "ideal_observer"]
    assert board.loc["oracle", "reward"] == pytest.approx((101 + 88) / 135 - 1)
    assert (board["reward"] + board["regret"]).dropna().tolist() == pytest.approx([0.4] * 5)
    assert board.loc["humans", "accuracy"] == 0.6224
    row = result.measures.loc["ucb", "accuracy", "all"]
    assert row["percentile"] == pytest.approx(100 * stats.norm.cdf(row["mean"], 0.6224, 0.0843))
    assert result.findings["shown"]["ucb", "Noise lowers accuracy"]
    assert not result.findings["shown"]["oracle", "Noise lowers accuracy"]
    assert result.distances is None


def test_the_risk_papers_figures():
    rates = {
        "learning_rate_pos": {"gain": 0.1, "loss": 0.5},
        "learning_rate_neg": {"gain": 0.5, "loss": 0.1},
    }
    agent = cg.make_agent("hybrid", "risk", utility_weight=1, inverse_temperature=3, **rates)
    result = cg.benchmark(agent, references=False, episodes=12)
    assert result.findings["shown"]["hybrid", "More risky choices in losses than in gains"]
    assert result.leaderboard.loc["humans", "risky_choice_loss"] == 0.488
    assert result.parameters["human"]["hybrid", "inverse_temperature", "gain"] == 3.512
    assert set(result.plots()) == {"leaderboard", "measures", "learning", "parameters"}


def test_another_design_is_not_judged_by_the_published_figures():
    result = cg.benchmark("ucb", gym.make(REVERSAL, win_probability=0.9), **QUICK)
    assert "humans" not in result.leaderboard.index and result.measures["z"].isna().all()
    assert "no published figures for this design" in str(result)


@pytest.mark.parametrize("seed", range(3))
def test_the_score_discriminates(reiter, seed):
    agents = ["fu_rp_ip", "random", "oracle"]
    table = cg.benchmark(agents, humans=reiter, references=False, model=None, seed=seed).distances
    assert (table["cohort_size"] == 11).all()
    assert table["high"]["fu_rp_ip"] < table["low"][["random", "oracle"]].min()
    assert table["low"]["humans"] < table["distance"]["fu_rp_ip"] < table["high"]["humans"]


def test_agents_meet_each_humans_own_trials(people):
    result = cg.benchmark("oracle", humans=people, references=False, model="fu", episodes=10)
    for column in ("left", "best", "condition"):
        assert result.trials["oracle"][column].tolist() == 2 * people[column].tolist()
    accuracy = (people.choice == people.best).groupby(people.participant).mean()
    row = result.measures.loc["oracle", "accuracy", "all"]
    assert row["z"] == pytest.approx((1 - accuracy.mean()) / accuracy.std())
    assert row["percentile"] == 100
    assert ("accuracy", "HVHN") in result.distance_measures
    fitted = cg.fit(people, "fu").population["median"]
    assert result.parameters.loc["oracle", "human"].tolist() == pytest.approx(fitted.tolist())


def test_humans_regret_is_recovered_without_forgone(people):
    shuffled = people.drop(columns="forgone").sample(frac=1, random_state=0)
    results = [cg.benchmark("ucb", "reversal", humans=t, **QUICK) for t in (people, shuffled)]
    pd.testing.assert_frame_equal(results[0].leaderboard, results[1].leaderboard)


def test_a_seed_fixes_an_agents_result_whoever_else_plays(people):
    alone = cg.benchmark("thompson", humans=people, **QUICK)
    crowd = cg.benchmark(["random", "thompson"], humans=people, **QUICK)
    other = cg.benchmark("thompson", humans=people, seed=1, **QUICK)
    assert alone.measures.loc["thompson"].equals(crowd.measures.loc["thompson"])
    assert alone.distances.loc["thompson"].equals(crowd.distances.loc["thompson"])
    assert not alone.measures.equals(other.measures)


def test_a_fit_without_a_population_plays_its_individuals(people):
    fit = cg.fit(people, "fu", "map", by="condition")
    result = cg.benchmark({"twins": fit}, humans=people, **QUICK)
    assert abs(result.measures["z"]["twins", "win_stay", "all"]) < 1


def test_what_cannot_be_had_is_noted(people, tmp_path):
    bare = people.drop(columns=["best", "forgone"])
    result = cg.benchmark(task="reversal", humans=bare, model="hybrid", episodes=9)
    for words in ("oracle is left out", "no accuracy", "no regret", "hybrid was not fitted"):
        assert words in str(result)
    assert result.parameters is None and "ideal_observer" in result.distances.index
    assert "no accuracy" in result.write(tmp_path).read_text("utf-8")

    few = cg.benchmark("ucb", humans=people[people.participant == "sim001"], **QUICK)
    assert few.distances is None and "at least 4 humans" in str(few)
    assert few.write(tmp_path / "few").exists()
    assert "bayes is left out" in str(cg.benchmark(["bayes", "ucb"], "risk", **QUICK))


@pytest.mark.parametrize(
    ("agents", "task", "options", "message"),
    [
        ("ucb", None, {}, "Name the task"),
        ("ppo", "risk", {}, "reference agents are"),
        ({"x": 3}, "risk", {}, "x is not an agent"),
        ({"humans": "ucb"}, "risk", {}, "another name"),
        ({"mine": lambda observation: 2}, "risk", {}, "mine: The action must be"),
        (RecurrentPolicy(), "risk", {}, r"shape \(9,\)"),
        ("ucb", "risk", {"by": "age"}, "Cannot measure by 'age'"),
        ("ucb", "risk", {"episodes": 10**6}, "over the limit"),
        ("ucb", "risk", {"humans": "trials.csv"}, "read_trials"),
        ("ucb", gym.wrappers.NormalizeObservation(gym.make(REVERSAL)), {}, "NormalizeObservation"),
    ],
)
def test_bad_input_is_named(agents, task, options, message):
    with pytest.raises(ValueError, match=message):
        cg.benchmark(agents, task, **QUICK | options)


def test_the_command(people, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text("def left(observation):\n    return 0\n")
    people.to_csv("people.csv", index=False)

    def run(line):
        return CliRunner().invoke(app, ["benchmark", *line.split()])

    line = "reversal --agent mine.py:left --humans people.csv --model fu --episodes 9 --out out"
    assert run(line).exit_code == 0
    board = pd.read_csv("out/tables/leaderboard.csv", index_col="agent")
    assert {"left", "humans", "oracle"} <= set(board.index) and board["distance"].notna().all()
    assert (tmp_path / "out/figures/distance.svg").exists()
    assert isinstance(run(line).exception, FileExistsError)
    assert "can run code" in str(run("risk --agent policy.zip --out new").exception)
    assert "defines left" in str(run("risk --agent mine.py:right --out new").exception)
    assert "given twice" in str(run("risk --task reversal --out new").exception)
    assert not (tmp_path / "new").exists()


def test_a_real_recurrent_policy_behind_a_normaliser():
    contrib = pytest.importorskip("sb3_contrib", reason="needs the rl extra")
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    envs = VecNormalize(make_vec_env(REVERSAL, 2, seed=0))
    policy = contrib.RecurrentPPO("MlpLstmPolicy", envs, n_steps=64, n_epochs=1, seed=0).learn(128)

    class OneAtATime:
        def reset(self):
            self.state = None

        def act(self, observation):
            seen = envs.normalize_obs(observation)
            action, self.state = policy.predict(seen, self.state, deterministic=True)
            return action

    options = QUICK | {"episodes": 2}
    both = cg.benchmark([policy, OneAtATime()], "reversal", deterministic=True, **options).trials
    assert both["RecurrentPPO"].equals(both["OneAtATime"])
    first, second = (cg.benchmark(policy, "reversal", **options) for _ in range(2))
    assert first.measures.equals(second.measures)


@pytest.mark.parametrize("recurrent", [False, True])
def test_a_real_policy_gives_the_likelihood_of_its_own_greedy_choices(recurrent):
    contrib = pytest.importorskip("sb3_contrib", reason="needs the rl extra")
    from stable_baselines3 import PPO

    task = cg.ReversalTask(trials_per_block=40, conditions=["HVLN"])
    kind, name = (contrib.RecurrentPPO, "MlpLstmPolicy") if recurrent else (PPO, "MlpPolicy")
    policy = kind(name, task.make_env(), seed=0)
    if recurrent:
        # As it starts out, its biases drown the observation.
        policy.policy.lstm_actor.weight_ih_l0.data *= 100
    # So sharp that it gives its own likeliest actions nearly all of the probability.
    policy.policy.action_net.weight.data *= 1e6
    own = cg.benchmark({"it": policy}, task, deterministic=True, **QUICK).trials["it"]
    assert 0.05 < (own["choice"] == own["left"]).mean() < 0.95
    result = cg.benchmark({"it": policy}, task, humans=own, **QUICK)
    assert -0.02 < result.likelihoods["log_likelihood"]["it"] <= 0


def test_fits_with_ties_groups_or_an_absent_participant_play_as_their_individuals():
    task = cg.RiskTask(trials_per_block=60)
    keen = {"learning_rate": 0.5, "inverse_temperature": 4}
    trials = cg.simulate(task, "rw", 6, parameters=keen, seed=0).trials
    first = trials["participant"] == "sim001"
    tie = {"gain": ["learning_rate_pos", "learning_rate_neg"]}
    absent = trials.assign(**{name: trials[name].mask(first) for name in ("choice", "outcome")})
    grouped = trials.assign(group=np.where(trials.index < len(trials) / 2, "a", "b"))
    fits = {
        "tied": cg.fit(trials, "asymmetric", by="domain", tie=tie),
        "grouped": cg.fit(grouped, "rw", by="group"),
        "absent": cg.fit(absent, "rw", method="mle"),
    }
    board = cg.benchmark(fits, task, **QUICK).leaderboard
    assert set(board.index) == set(fits)
    assert board["accuracy"].to_numpy() == pytest.approx(
        cg.measures(trials)["accuracy"].mean(), abs=0.07
    )


@pytest.mark.parametrize(
    "wrapped",
    [
        lambda: gym.wrappers.FrameStackObservation(gym.make(REVERSAL), 2),
        lambda: gym.wrappers.vector.TransformAction(gym.make_vec(REVERSAL, 2), lambda a: 1 - a),
        lambda: gym.make_vec(REVERSAL, 2, "sync", wrappers=[gym.wrappers.NormalizeObservation]),
    ],
)
def test_no_wrapper_that_changes_play_is_dropped_in_silence(wrapped):
    with pytest.raises(ValueError, match="bare task"):
        cg.benchmark(stay_or_shift, wrapped(), **QUICK)


def test_a_task_in_the_agents_place_is_named():
    with pytest.raises(ValueError, match="agents come first"):
        cg.benchmark("reversal", stay_or_shift)


@pytest.mark.parametrize("command", ["benchmark", "recover"])
def test_an_out_that_is_a_file_is_refused_before_the_work(command, tmp_path):
    (tmp_path / "notes").write_text("mine")
    result = CliRunner().invoke(app, [command, "risk", "--out", str(tmp_path / "notes")])
    assert "notes is a file" in f"{result.output}{result.exception}"


def test_an_agents_act_stands_for_the_agent():
    whole = cg.benchmark(Remembering(), "reversal", **QUICK)
    method = cg.benchmark(Remembering().act, "reversal", **QUICK)
    pd.testing.assert_frame_equal(method.leaderboard, whole.leaderboard)


def test_humans_of_the_other_task_are_refused():
    humans = cg.simulate(cg.RiskTask(trials_per_block=20), "rw", 4, seed=0).trials
    with pytest.raises(ValueError, match="played the risk task"):
        cg.benchmark("random", "reversal", humans=humans, **QUICK)


def test_an_agent_and_a_fit_carry_learning_over_where_they_were_told_to():
    task = cg.ReversalTask(trials_per_block=70)
    values = {"learning_rate": 0.2, "inverse_temperature": 8}
    people = cg.simulate(task, "rw", 8, parameters=values, reset="participant", seed=0).trials
    agents = {
        "agent": cg.make_agent("rw", task, reset="participant", **values),
        "fit": cg.fit(people, "rw", "map", reset="participant"),
    }
    result = cg.benchmark(agents, task, episodes=30, model=None, references=False)
    for trials in result.trials.values():
        carried, restarted = (
            cg.log_likelihood(trials, "rw", values, reset=at).sum()
            for at in ("participant", "block")
        )
        assert carried > restarted + 20
