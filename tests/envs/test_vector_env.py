import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from hypothesis import given
from hypothesis import strategies as st

from choicegym.envs.choice_env import ChoiceEnv
from choicegym.envs.schedules import pad_runs
from choicegym.envs.tasks.catalogue import FixedTask, ReversalTask, RiskTask
from choicegym.envs.vector_env import ChoiceVectorEnv

RISK, REVERSAL = "choicegym/RiskPairs-v0", "choicegym/Reversal-v0"
modes = pytest.mark.parametrize("mode", list(AutoresetMode))


class InTurns(FixedTask):
    """Gives run i of any vector environment row i, so that two can be compared."""

    def __init__(self, schedules, rows):
        super().__init__(schedules)
        self.rows = rows

    def next_numbers(self, n, n_started, rng):
        return self.rows(n)


def assert_same(ours, theirs):
    """Gymnasium masks out the info of runs that a reset or a final step left alone."""
    *arrays, info = ours
    *expected_arrays, expected = theirs
    for array, wanted in zip(arrays, expected_arrays, strict=True):
        assert data_equivalence(array, wanted, exact=True)
    assert info.keys() == expected.keys()
    for key in (key for key in expected if not key.startswith("_")):
        mask = expected[f"_{key}"]
        assert info[f"_{key}"][mask].all()
        if key == "final_info":
            assert (info["_final_info"] == mask).all()
            assert_same([info[key]], [expected[key]])
        elif key == "final_obs":
            assert data_equivalence(info[key].tolist(), expected[key].tolist(), exact=True)
        else:
            assert data_equivalence(info[key][mask], expected[key][mask], exact=True)


def run_beside(ours, theirs, mode, n_steps, interrupt_at=None):
    rng = np.random.default_rng(0)
    assert_same(ours.reset(seed=0), theirs.reset(seed=0))
    for step in range(n_steps):
        actions = rng.integers(2, size=ours.num_envs)
        result = ours.step(actions)
        assert_same(result, theirs.step(actions))
        mask = result[2] & (mode is AutoresetMode.DISABLED)
        mask[0] |= step == interrupt_at
        if mask.any():
            assert_same(*(env.reset(options={"reset_mask": mask}) for env in (ours, theirs)))


@modes
@pytest.mark.parametrize(
    "task",
    [
        RiskTask(pair_counts=1, block_order=["loss", "gain"], schedule=0),
        ReversalTask(trials_per_block=7, block_order=["HVHN", "LVLN"], schedule=0),
        RiskTask(options={"a": range(900), "b": 1, "c": 2}, pair_counts=2, block_order="gain",
                 schedule=0),
    ],
)  # fmt: skip
@pytest.mark.parametrize("interrupt_at", [None, 3, 13])
def test_it_matches_gymnasiums_own_vector_of_single_environments(mode, task, interrupt_at):
    theirs = SyncVectorEnv([lambda: ChoiceEnv(task)] * 3, autoreset_mode=mode)
    run_beside(ChoiceVectorEnv(task, 3, mode), theirs, mode, 50, interrupt_at)


@modes
@given(lengths=st.lists(st.integers(1, 9), min_size=1, max_size=4))
def test_ragged_runs_match_too(mode, lengths):
    flat = ReversalTask(trials_per_block=9).cohort(1, np.random.default_rng(0))[0, : sum(lengths)]
    schedules = pad_runs(flat, np.array(lengths))

    def own_rows(n):
        restarting = ours._finished
        return np.arange(n) if n == len(lengths) else np.flatnonzero(restarting)

    ours = ChoiceVectorEnv(InTurns(schedules, own_rows), len(lengths), mode)
    singles = [
        InTurns(schedules, lambda n, row=row: np.array([row])) for row in range(len(lengths))
    ]
    theirs = SyncVectorEnv([lambda t=t: ChoiceEnv(t) for t in singles], autoreset_mode=mode)
    run_beside(ours, theirs, mode, 22)


@pytest.mark.parametrize("env_id", [RISK, REVERSAL])
def test_make_vec_is_native_and_each_run_has_its_own_schedule(env_id):
    envs = gym.make_vec(env_id, 50)
    assert isinstance(envs, ChoiceVectorEnv)
    observations, _ = envs.reset(seed=0)
    schedules = envs.schedules
    assert observations in envs.observation_space
    rewards = [envs.step(np.ones(50, int))[1] for _ in range(envs.task.n_trials)]
    assert (np.transpose(rewards) == schedules.outcomes[..., 1]).all()
    envs.step(np.ones(50, int))
    assert len({row.tobytes() for row in (*schedules.best, *envs.schedules.best)}) == 100
    envs.reset(seed=0)
    assert (envs.schedules.best == schedules.best).all()


@pytest.mark.parametrize("given", [AutoresetMode.SAME_STEP, "same_step", "SameStep"])
def test_the_mode_is_in_the_attribute_and_the_metadata(given):
    envs, default = gym.make_vec(RISK, 2, autoreset_mode=given), gym.make_vec(RISK, 2)
    assert envs.autoreset_mode is envs.metadata["autoreset_mode"] is AutoresetMode.SAME_STEP
    assert default.autoreset_mode is default.metadata["autoreset_mode"] is AutoresetMode.NEXT_STEP


@modes
def test_what_a_caller_does_to_results_changes_no_later_step(mode):
    spoiled, clean = (gym.make_vec(REVERSAL, 3, autoreset_mode=mode) for _ in range(2))
    results = spoiled.reset(seed=0), clean.reset(seed=0)
    for _ in range(5):
        assert data_equivalence(*results, exact=True)
        for array in (*results[0][:-1], *results[0][-1].values()):
            array[...] = 1
        results = spoiled.step([0, 1, 0]), clean.step([0, 1, 0])


def test_gymnasiums_vector_wrappers_work():
    envs = gym.make_vec(REVERSAL, 2, trials_per_block=3)
    envs = gym.wrappers.vector.DictInfoToList(gym.wrappers.vector.RecordEpisodeStatistics(envs))
    envs.reset(seed=0)
    steps = [envs.step(np.array([0, 1])) for _ in range(12)]
    totals = np.sum([step[1] for step in steps], axis=0)
    assert [info["episode"]["r"] for info in steps[-1][4]] == totals.tolist()


@pytest.mark.parametrize("actions", [[0, 2], [-1, 0], [0.5, 1], [0], 0, [[0], [1]], ["0", "1"]])
def test_bad_actions_are_refused(actions):
    envs = gym.make_vec(RISK, 2)
    envs.reset(seed=0)
    with pytest.raises(ValueError, match="action"):
        envs.step(actions)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint64, np.float32])
def test_actions_of_any_numeric_type(dtype):
    envs = gym.make_vec(RISK, 2)
    _, info = envs.reset(seed=0)
    choices = envs.step(np.array([0, 1], dtype))[4]["choice"]
    assert choices.tolist() == [info["left_option"][0], info["right_option"][1]]


def test_a_step_outside_an_episode_is_an_error():
    envs = gym.make_vec(REVERSAL, 2, autoreset_mode="disabled", trials_per_block=1)
    with pytest.raises(gym.error.ResetNeeded, match="No episode has started"):
        envs.step([0, 0])
    envs.reset(seed=0)
    for _ in range(4):
        envs.step([0, 0])
    envs.reset(options={"reset_mask": np.array([True, False])})
    with pytest.raises(gym.error.ResetNeeded, match=r"Runs \[1\] are over"):
        envs.step([0, 0])


def test_rendering_gives_a_frame_for_each_run():
    envs = gym.make_vec(RISK, 2, render_mode="rgb_array", schedule=0, block_order="gain")
    single = gym.make(RISK, render_mode="rgb_array", schedule=0, block_order="gain")
    envs.reset(seed=0)
    single.reset(seed=0)
    envs.step([0, 1])
    single.step(1)
    frames = envs.render()
    assert np.array_equal(frames[1], single.render())
    assert not np.array_equal(*frames)
