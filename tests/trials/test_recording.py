import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.vector import AutoresetMode

from choicegym.envs.tasks.catalogue import RiskTask
from choicegym.support.pandas_versions import with_usual_text
from choicegym.trials.from_schedules import trial_table
from choicegym.trials.index import index_trials
from choicegym.trials.recording import RecordTrials, RecordVectorTrials

RISK, REVERSAL = "choicegym/RiskPairs-v0", "choicegym/Reversal-v0"


def test_the_table_of_a_schedule_written_out():
    schedule = {
        "block": ["loss", "loss", "gain"],
        "left": ["a", None, "b"],
        "right": ["b", "b", "a"],
        "left_outcome": [-1, None, 2],
        "right_outcome": [-2, -3, 0],
        "best": ["a", None, "b"],
    }
    env = RecordTrials(gym.make(RISK, schedule=schedule))
    env.reset()
    for action in (1, 0, 0):
        env.step(action)
    expected = {
        "participant": ["1", "1", "1"],
        "block": schedule["block"],
        "block_index": [1, 1, 2],
        "trial": [1, 2, 1],
        "left": schedule["left"],
        "right": schedule["right"],
        "choice": ["b", "b", "b"],
        "outcome": [-2.0, -3.0, 2.0],
        "forgone": [-1, np.nan, 0],
        "best": schedule["best"],
        "domain": schedule["block"],
    }
    pd.testing.assert_frame_equal(env.trials, with_usual_text(pd.DataFrame(expected)))


def test_columns_of_a_table_can_be_edited_apart():
    schedules = RiskTask(pair_counts=1).cohort(2, np.random.default_rng(0))
    table = trial_table(schedules, np.zeros((2, 20), bool), ["007", "7"])
    table.loc[0, ["block", "outcome"]] = ["practice", 99.0]
    assert table.loc[0, "domain"] == "gain"
    assert schedules.outcomes[..., 0].max() <= 2
    assert table.participant.unique().tolist() == ["007", "7"]
    with pytest.raises(ValueError, match="2 participants"):
        trial_table(schedules, np.zeros((2, 20), bool), ["007"])


@pytest.mark.parametrize("env_id", [RISK, REVERSAL])
def test_it_logs_what_the_agent_saw_and_got(env_id):
    env = RecordTrials(gym.make(env_id, trials_per_block=20, text_info=True))
    rng, seen = np.random.default_rng(0), []
    for episode in ("1", "2"):
        _, info = env.reset(seed=int(episode))
        done = False
        while not done:
            action = int(rng.integers(2))
            chosen = env.task.options[info["right_option" if action else "left_option"]]
            block = info["block"]
            _, reward, done, _, info = env.step(action)
            seen.append([episode, block, chosen, reward])
    table = env.trials
    assert table[["participant", "block", "choice", "outcome"]].to_numpy().tolist() == seen
    assert (index_trials(table).rows == np.arange(len(seen))).all()


def test_other_wrappers_do_not_falsify_the_table():
    env = gym.make(REVERSAL, trials_per_block=2)
    env = gym.wrappers.TransformAction(env, lambda action: 1 - action, env.action_space)
    env = RecordTrials(gym.wrappers.Autoreset(gym.wrappers.TransformReward(env, lambda r: 9 * r)))
    env.reset(seed=0)
    for _ in range(8 + 1 + 8):
        env.step(0)
    table = env.trials
    assert table.participant.tolist() == ["1"] * 8 + ["2"] * 8
    assert (table.choice == table.right).all() and (table.outcome.abs() == 1).all()


def test_unfinished_episodes_are_kept_and_can_be_left_out():
    env = RecordTrials(gym.make(REVERSAL, trials_per_block=2))
    assert env.trials.empty and "choice" in env.trials
    for n_steps in (3, 0, 8, 1):
        env.reset()
        for _ in range(n_steps):
            env.step(0)
    assert env.trials.groupby("participant").size().to_dict() == {"1": 3, "2": 8, "3": 1}
    assert env.finished_trials.participant.tolist() == ["2"] * 8
    env.clear()
    assert env.trials.empty


def make_recorded(kind, mode, **design):
    if kind == "native":
        return RecordVectorTrials(gym.make_vec(REVERSAL, 3, autoreset_mode=mode, **design))
    return RecordVectorTrials(gym.make_vec(REVERSAL, 3, kind, {"autoreset_mode": mode}, **design))


@pytest.mark.parametrize("mode", list(AutoresetMode))
@pytest.mark.parametrize("kind", ["native", "sync"])
def test_two_episodes_log_exactly_twice_the_trials(kind, mode):
    envs = make_recorded(kind, mode, trials_per_block=5)
    assert envs.trials.empty and envs.autoreset_mode is mode
    rng, rewards, episodes = np.random.default_rng(0), [], 0
    envs.reset(seed=0)
    while episodes < 2:
        _, reward, terminated, _, _ = envs.step(rng.integers(2, size=3))
        rewards += [reward] if reward.any() else []
        episodes += terminated.all()
        if terminated.any() and mode is AutoresetMode.DISABLED:
            envs.reset(options={"reset_mask": terminated})
    table = envs.trials
    assert table.participant.tolist() == np.repeat(list("123456"), 20).tolist()
    assert table.outcome.tolist() == np.reshape(rewards, (2, 20, 3)).mT.ravel().tolist()
    assert table.trial.tolist() == [1, 2, 3, 4, 5] * 24
    pd.testing.assert_frame_equal(envs.finished_trials, table)


@pytest.mark.parametrize("kind", ["native", "sync"])
def test_a_partial_reset_starts_a_new_participant_in_that_run_alone(kind):
    envs = make_recorded(kind, AutoresetMode.NEXT_STEP, trials_per_block=1)
    envs.reset(seed=0)
    envs.step(np.zeros(3, int))
    envs.reset(options={"reset_mask": np.array([False, True, False])})
    for _ in range(5):
        envs.step(np.zeros(3, int))
    assert envs.trials.groupby("participant").size().tolist() == [4, 1, 4, 4, 1, 1]


def test_the_wrong_wrapper_or_a_foreign_environment_is_refused():
    with pytest.raises(ValueError, match="RecordVectorTrials"):
        RecordTrials(gym.make_vec(RISK, 2))
    with pytest.raises(ValueError, match="RecordTrials"):
        RecordVectorTrials(gym.make(RISK))
    with pytest.raises(ValueError, match="choicegym environment"):
        RecordTrials(gym.make("CartPole-v1"))
    with pytest.raises(ValueError, match="choicegym environment"):
        RecordVectorTrials(gym.make_vec("CartPole-v1", 2, "sync"))


def test_an_episode_played_on_after_clear_comes_back_whole():
    inner = RecordTrials(gym.make(REVERSAL, trials_per_block=2))
    env = RecordTrials(inner)
    env.reset(seed=0)
    for trial in range(8):
        env.clear()
        env.clear()
        assert env.trials.empty
        env.step(trial % 2)
        pd.testing.assert_frame_equal(env.trials, inner.trials)
    env.reset()
    env.step(0)
    env.clear()
    env.reset()
    env.step(0)
    assert len(env.trials) == 1


@pytest.mark.parametrize("mode", list(AutoresetMode))
@pytest.mark.parametrize("every", [1, 3, 8])
def test_collecting_finished_episodes_in_batches_loses_none(mode, every):
    inner = make_recorded("native", mode, trials_per_block=2)
    envs, rng, batches = RecordVectorTrials(inner), np.random.default_rng(0), []
    envs.reset(seed=0)
    for step in range(1, 49):
        terminated = envs.step(rng.integers(2, size=3))[2]
        if step % every == 0:
            batches.append(envs.finished_trials)
            envs.clear()
            assert envs.trials.empty
        mask = terminated & (mode is AutoresetMode.DISABLED) | [step == 3, False, step == 6]
        if mask.any():
            envs.reset(options={"reset_mask": mask})

    def episodes(table):
        parts = table.groupby("participant", observed=True)
        return [part.drop(columns="participant").to_csv(index=False) for _, part in parts]

    found = [episode for batch in batches for episode in episodes(batch)]
    assert len(found) >= 12 and sorted(found) == sorted(episodes(inner.finished_trials))


def test_runs_with_different_designs_are_each_recorded_as_played():
    makers = [lambda name=name: gym.make(REVERSAL, conditions=[name]) for name in ("HVLN", "LVHN")]
    envs = RecordVectorTrials(gym.vector.SyncVectorEnv(makers))
    envs.reset(seed=0)
    paid = np.array([envs.step([0, 1])[1] for _ in range(135)])
    assert envs.trials.condition.tolist() == ["HVLN"] * 135 + ["LVHN"] * 135
    assert envs.trials.outcome.tolist() == paid.T.ravel().tolist()


class Redesign(gym.Wrapper):
    """Plays a new environment in each episode, whose risky option pays 10 yen more."""

    amount = 5

    def reset(self, **arguments):
        self.amount += 10
        options = {"a": 10, "b": [0, self.amount]}
        self.env = gym.make(RISK, options=options, pair_counts=20, block_order=["gain"])
        return self.env.reset(**arguments)


@pytest.mark.parametrize("vector", [False, True])
def test_a_wrapper_that_swaps_the_design_is_recorded_as_it_paid(vector):
    def make():
        return gym.wrappers.Autoreset(Redesign(gym.make(RISK, options={"a": 10, "b": [0, 90]})))

    env = RecordVectorTrials(gym.vector.SyncVectorEnv([make])) if vector else RecordTrials(make())
    env.reset(seed=0)
    paid = np.ravel([env.step([0] if vector else 0)[1] for _ in range(41)])
    table = env.trials
    assert table.outcome.tolist() == np.delete(paid, 20).tolist()
    assert table.best.tolist() == ["a"] * 20 + ["b"] * 20
    assert table.groupby("participant").outcome.max().tolist() == [1.5, 2.5]


def test_a_wrapper_that_hides_trials_from_the_recorder_is_refused():
    class Twice(gym.Wrapper):
        def step(self, action):
            self.env.step(action)
            return self.env.step(action)

    env = RecordTrials(Twice(gym.make(REVERSAL)))
    env.reset(seed=0)
    for _ in range(20):
        env.step(0)
    with pytest.raises(RuntimeError, match="skipped trials"):
        _ = env.trials
