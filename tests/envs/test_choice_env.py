import copy
import subprocess
import sys
from dataclasses import replace
from itertools import pairwise

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

from choicegym.envs.observation import read_offer
from choicegym.envs.tasks.catalogue import ReversalTask, RiskTask, as_task

RISK, REVERSAL = "choicegym/RiskPairs-v0", "choicegym/Reversal-v0"
both = pytest.mark.parametrize("env_id", [RISK, REVERSAL])

OWN = {
    "block": ["gain", "gain", "gain", "loss"],
    "left": ["a", "b", None, "a"],
    "right": ["b", "a", "b", "b"],
    "left_outcome": [1, 2, None, -4],
    "right_outcome": [0.5, 0, 3, -1],
    "best": ["a", None, None, "b"],
}


def play(env, seed=0, action=None):
    rng = np.random.default_rng(1)
    observation, info = env.reset(seed=seed)
    steps = [(None, observation, None, False, False, info)]
    while not steps[-1][3]:
        side = int(rng.integers(2)) if action is None else action
        steps.append((side, *env.step(side)))
    return steps


@both
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("arguments", [{}, {"schedule": 3}, {"schedule": OWN}, {"text_info": True}])
def test_gymnasiums_checker_passes_with_no_warning(env_id, arguments):
    check_env(gym.make(env_id, **arguments))


@pytest.mark.parametrize(("env_id", "length", "unit"), [(RISK, 420, 10), (REVERSAL, 540, 1)])
def test_an_episode_plays_its_schedule(env_id, length, unit):
    env = gym.make(env_id)
    steps = play(env)
    run, slots = env.schedules[0], np.eye(env.task.n_stimuli)
    assert len(steps) == length + 1
    assert env.spec.max_episode_steps is None
    for trial, (before, after) in enumerate(pairwise(steps)):
        shown, upcoming = before[1], before[5]
        action, observation, reward, _, truncated, played = after
        options = [run.offered[..., 0][trial], run.offered[..., 1][trial]]
        stimuli = [run.stimuli[..., 0][trial], run.stimuli[..., 1][trial]]
        paid = [run.outcomes[..., 0][trial], run.outcomes[..., 1][trial]]
        best = options.index(run.best[trial]) if run.best[trial] >= 0 else -1

        assert read_offer(shown) == (*stimuli, trial % env.task.trials_per_block == 0)
        assert shown[-1] == pytest.approx(1 - trial / length)
        assert [upcoming["left_option"], upcoming["right_option"]] == options
        assert upcoming["best_action"] == best
        assert env.task.read_conditions(upcoming)["block"] == run.blocks["block"][run.block[trial]]

        assert type(reward) is float and reward == paid[action] == observation[-3]
        assert (observation[-3 - len(slots) : -3] == slots[stimuli[action]]).all()
        assert observation in env.observation_space and truncated is False
        assert (played["choice"], played["amount"]) == (options[action], unit * reward)
        assert played["correct"] == (-1 if best < 0 else action == best)
        assert played["regret"] == (0 if best < 0 else paid[best] - reward)
    assert read_offer(steps[-1][1]) == (-1, -1, False)
    assert env.task.read_conditions(steps[-1][5]) == {}


@both
def test_info_keeps_its_keys_and_numeric_types(env_id):
    layouts = {
        tuple((key, value.dtype.str) for key, value in step[5].items())
        for step in play(gym.make(env_id))
    }
    assert len(layouts) == 1


def test_labels_as_text():
    env = gym.make(REVERSAL, block_order=["HVLN", "LVHN"], trials_per_block=2, text_info=True)
    infos = [step[5] for step in play(env)]
    assert [info["condition"] for info in infos] == ["HVLN", "HVLN", "LVHN", "LVHN", ""]
    expected = {"block": "HVLN", "condition": "HVLN", "volatility": "high", "noise": "low"}
    assert env.task.read_conditions(infos[0]) == expected
    assert env.task.read_conditions({"noise": "low"}) == {"noise": "low"}
    with pytest.raises(ValueError, match="block_code"):
        env.task.read_conditions({})


@both
def test_observations_and_pictures_do_not_change_with_the_hidden_state(env_id):
    """Two runs that differ in conditions, option roles, `best` and every unchosen outcome."""
    run = as_task(env_id).cohort(1, np.random.default_rng(0))
    other = replace(
        run,
        block=len(run.blocks["block"]) - 1 - run.block,
        offered=run.offered[..., ::-1],
        best=run.offered[..., 0],
        outcomes=np.stack([run.outcomes[..., 0], -run.outcomes[:, ::-1, 1]], axis=-1),
    )
    envs = [gym.make(env_id, schedule=one, render_mode="rgb_array") for one in (run, other)]
    first, second = ([step[1] for step in play(env, action=0)] for env in envs)
    assert np.array_equal(first, second)
    for env in envs:
        env.reset()
        env.step(0)
    assert np.array_equal(envs[0].render(), envs[1].render())


@both
def test_each_reset_draws_a_fresh_schedule_and_block_order(env_id):
    env = gym.make(env_id)
    env.reset(seed=0)
    runs = [(env.reset(), env.schedules)[1] for _ in range(60)]
    assert len({run.best.tobytes() for run in runs}) == 60
    firsts = np.array([run.block[0, 0] for run in runs])
    assert len(set(firsts)) == env.task.n_orders
    assert (firsts[env.task.n_orders :] != firsts[: -env.task.n_orders]).any()


@both
def test_a_seed_restores_everything(env_id):
    env = gym.make(env_id, trials_per_block=20)
    first, different = play(env, seed=4), play(env, seed=5)
    assert data_equivalence(first, play(env, seed=4), exact=True)
    assert data_equivalence(first, play(copy.deepcopy(env), seed=4), exact=True)
    assert not data_equivalence(first, different)


def test_a_seeded_schedule_is_the_same_in_every_episode():
    env = gym.make(REVERSAL, schedule=7)
    runs = []
    for seed in (0, 1):
        env.reset(seed=seed, options={"participant": 2})
        runs.append(env.schedules)
    cohort = ReversalTask(schedule=7).cohort(3, np.random.default_rng(9))
    assert (runs[0].outcomes[..., 0] == runs[1].outcomes[..., 0]).all()
    assert (runs[0].outcomes[..., 0] == cohort.outcomes[..., 0][2]).all()


@pytest.mark.parametrize("table", [OWN, pd.DataFrame(OWN)])
def test_a_schedule_written_out(table):
    env = gym.make(RISK, schedule=table, text_info=True)
    steps = play(env, action=0)
    assert [step[2] for step in steps[1:]] == [1, 2, 3, -4]
    assert [step[5]["regret"] for step in steps[1:]] == [0, 0, 0, 3]
    assert [step[5]["domain"] for step in steps] == ["gain", "gain", "gain", "loss", ""]
    assert [read_offer(step[1])[2] for step in steps] == [True, False, False, True, False]
    assert read_offer(steps[2][1])[0] == -1
    assert env.observation_space.shape == (18,)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"left": ["a"]}, "equally long"),
        ({"left": ["b", "b", None, "a"]}, "Trial 1"),
        ({"best": ["c"] * 4}, "must be an option"),
        ({"right_outcome": [1, None, 1, 1]}, "Trial 2"),
        ({"right_outcome": [1, "win", 1, 1]}, "must hold numbers"),
        ({"block": ["x", "y", "x", "x"]}, "unbroken"),
    ],
)
def test_a_faulty_schedule_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        gym.make(RISK, schedule=OWN | change)


def test_design_arguments_beside_a_written_schedule_are_refused():
    with pytest.raises(ValueError, match="trials_per_block"):
        gym.make(RISK, schedule=OWN, trials_per_block=30)


@pytest.mark.parametrize("action", [1, np.int64(1), np.uint8(1), np.array(1), True])
def test_actions_of_any_integer_type(action):
    env = gym.make(RISK)
    _, info = env.reset(seed=0)
    assert env.step(action)[4]["choice"] == info["right_option"]


@pytest.mark.parametrize("action", [-1, 2, 0.5, np.array(0.5), np.nan, "1", None, [0, 1]])
def test_other_actions_are_refused_and_cost_no_trial(action):
    env, untouched = gym.make(RISK), gym.make(RISK)
    env.reset(seed=0)
    untouched.reset(seed=0)
    with pytest.raises(ValueError, match=r"0 \(left\) or 1 \(right\)"):
        env.step(action)
    assert data_equivalence(env.step(0), untouched.step(0))


def test_a_step_outside_an_episode_is_an_error():
    env = gym.make(REVERSAL, trials_per_block=2)
    with pytest.raises(gym.error.ResetNeeded, match="No episode has started"):
        env.step(0)
    play(env)
    with pytest.raises(gym.error.ResetNeeded, match="episode is over"):
        env.step(0)


@pytest.mark.parametrize("options", [{"participant": -1}, {"participant": "a"}, {"order": 1}])
def test_bad_reset_options_are_refused(options):
    with pytest.raises(ValueError, match="participant"):
        gym.make(RISK).reset(options=options)


def test_text_rendering():
    env = gym.make(REVERSAL, schedule=OWN, render_mode="ansi")
    env.reset()
    frames = [env.render(), env.render()]
    for _ in range(4):
        env.step(1)
        frames.append(env.render())
    assert frames[0] == frames[1] == "New block\n[A]  +  [B]   100.0% to go\n"
    assert frames[3] == "Chose A, reward +0\n[ ]  +  [B]   50.0% to go\n"
    assert frames[5] == "Chose B, reward -1\nFinished\n"


def test_pictures_follow_the_stimuli_across_sides():
    env = gym.make(REVERSAL, schedule=OWN, render_mode="rgb_array")
    env.reset()
    first = env.render()
    env.step(0)
    second = env.render()
    assert (first.shape, first.dtype) == ((160, 240, 3), np.uint8)
    assert np.array_equal(first[30:110, 20:100], second[30:110, 140:220])
    assert not np.array_equal(first[30:110, 20:100], second[30:110, 20:100])


def test_as_task():
    wrapped = gym.wrappers.RecordEpisodeStatistics(gym.make(RISK, pair_counts=1))
    assert as_task(wrapped) is as_task(wrapped.unwrapped.task)
    for mode in ("sync", "vector_entry_point"):
        assert as_task(gym.make_vec(RISK, 2, mode, pair_counts=1)).n_trials == 20
    assert isinstance(as_task("risk"), RiskTask)
    assert as_task(f"choicegym:{REVERSAL}").name == as_task("Reversal").name == "reversal"
    for other in ("bandit", "CartPole-v1", gym.make("CartPole-v1"), None):
        with pytest.raises(ValueError, match="'risk', 'reversal'"):
            as_task(other)


def test_making_an_environment_loads_no_heavy_library():
    code = (
        f"import sys, gymnasium; gymnasium.make('choicegym:{REVERSAL}').reset(); "
        f"gymnasium.make_vec('{RISK}', 2).reset(); "
        "print({'numba', 'pandas', 'scipy', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
