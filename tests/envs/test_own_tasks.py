import pickle

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from hypothesis import given, settings
from hypothesis import strategies as st

import choicegym as cg
from choicegym.trials.index import index_trials

RISK, REVERSAL = "choicegym/RiskPairs-v0", "choicegym/Reversal-v0"


class Drifting(cg.Task):
    name = "drifting"
    noise = 0.1
    length = 30

    def make_run(self, rng, order):
        means = rng.normal(0, 0.3, (self.length, 4)).cumsum(axis=0)
        outcomes = means + self.noise * rng.normal(size=means.shape)
        return {"options": list("abcd"), "means": means, "outcomes": outcomes}


class Awkward(cg.Task):
    """Runs of any length, offers that vary, inputs, a condition inside a block, some feedback."""

    inputs = ("cue",)
    option_inputs = ("size",)
    n_examples = 8

    def __init__(self, longest=9, deals_stimuli=False):
        self.longest, self.deals_stimuli = longest, deals_stimuli

    def make_run(self, rng, order):
        n = int(rng.integers(4, self.longest + 1))
        options = np.array([rng.permutation(list("vwxyz"))[:3] for _ in range(n)], object)
        options[rng.random((n, 3)) < [0.3, 0, 0.3]] = None
        return {
            "options": options,
            "outcomes": rng.integers(-4, 5, (n, 3)) / 4,
            "size": rng.integers(1, 9, (n, 3)) / 8,
            "cue": rng.integers(2, size=n),
            "block": np.where(np.arange(n) < 2, "first", "second"),
            "mood": np.where(np.arange(n) % 2, "odd", "even"),
            "forgone_shown": rng.integers(2, size=n),
        }


def chance(rng):
    return {"win_probability": rng.uniform(0.6, 0.9)}


def runs(rng):
    shortest = int(rng.integers(2, 6))
    return {"run_lengths": {"low": (shortest, shortest + 2)}, **chance(rng)}


TASKS = {
    "drifting": Drifting(length=7),
    "awkward": Awkward(),
    "dealt": Awkward(deals_stimuli=True),
    "three arms": cg.ReversalTask(
        options=3, independent=True, magnitudes=(1, 9), feedback="complete", trials_per_block=2
    ),
    "complete risk": cg.RiskTask(feedback="complete", pair_counts=1, block_order=["loss"]),
    "drawn at once": cg.TaskFamily(cg.ReversalTask(trials_per_block=8, conditions="LVLN"), runs),
    "drawn lengths": cg.TaskFamily(Drifting(), lambda rng: {"length": int(1 + rng.exponential(4))}),
    "drawn amounts": cg.TaskFamily(
        cg.RiskTask(feedback="complete", block_order="loss"),
        lambda rng: {
            "options": {"a": 5, "b": (0, rng.uniform(5, 15))},
            "pair_counts": int(rng.integers(3, 9)),
        },
    ),
    "drawn blocks": cg.TaskFamily(
        cg.ReversalTask(),
        lambda rng: {
            "conditions": [rng.choice(["LVLN", "HVHN"])],
            "trials_per_block": int(rng.integers(2, 9)),
        },
    ),
}
every_task = pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)


@every_task
@pytest.mark.filterwarnings("error")
def test_gymnasiums_checker_passes(task):
    check_env(task.make_env(render_mode="rgb_array"))


@every_task
@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
@pytest.mark.parametrize("limit", [None, 5])
def test_with_a_list_of_seeds_the_vector_environment_equals_gymnasiums(task, mode, limit):
    ours = task.make_vec(3, autoreset_mode=mode, max_episode_steps=limit)
    singles = [lambda: task.make_env(max_episode_steps=limit)] * 3
    both = [cg.RecordVectorTrials(x) for x in (ours, SyncVectorEnv(singles, autoreset_mode=mode))]
    first, second = (envs.reset(seed=[5, 5, 6])[0] for envs in both)
    assert np.array_equal(first, second) and np.array_equal(first[0], first[1])
    for actions in np.random.default_rng(0).integers(task.n_positions, size=(40, 3)):
        (*first, our_info), (*second, their_info) = (envs.step(actions) for envs in both)
        assert all(map(np.array_equal, first, second))
        for key in set(their_info) - {"move", "final_obs", "final_info"}:
            assert np.array_equal(our_info[key], their_info[key]), key
    pd.testing.assert_frame_equal(both[0].trials, both[1].trials)


@every_task
@settings(max_examples=5)
@given(seed=st.integers(0, 1000))
def test_the_observation_and_the_table_tell_the_same_story(task, seed):
    env, rng, seen = cg.RecordTrials(task.make_env()), np.random.default_rng(seed), []
    observation, done, layout = env.reset(seed=seed)[0], False, task.layout
    while not done:
        following, reward, done, _, _ = env.step(rng.integers(task.n_positions))
        assert following in env.observation_space
        seen.append((observation, reward, following))
        observation = following
    index = index_trials(env.trials)
    before, rewards, after = map(np.array, zip(*seen, strict=True))
    stimuli = layout.offers(before)
    assert np.array_equal(index.outcome, rewards)
    assert np.array_equal(stimuli < 0, index.offered < 0)
    assert np.array_equal(np.flatnonzero(before[:, -2]), index.block_starts[:-1])
    for name, values in layout.read_inputs(before).items():
        assert np.allclose(values, index.trial_input(name))
    for name, values in layout.read_option_inputs(before).items():
        assert np.allclose(values, np.nan_to_num(index.option_input(name)))
    if layout.complete_feedback:
        shown = np.take_along_axis(layout.last_outcomes(after), stimuli, 1)
        expected = np.where(index.shown[:, None], index.outcomes, np.nan)
        assert np.allclose(shown[stimuli >= 0], expected[stimuli >= 0], equal_nan=True)


def test_a_recorded_table_makes_a_task_that_plays_as_it_did():
    def table_of(task, n):
        envs = cg.RecordVectorTrials(task.make_vec(n))
        envs.reset(seed=0)
        for _ in range(9):
            envs.step(np.ones(n, int))
        return envs.finished_trials.query("participant in ['1', '2', '3']")

    table = table_of(Awkward(), 3)
    shown = {"inputs": "cue", "option_inputs": "size"}
    pd.testing.assert_frame_equal(table_of(cg.FixedTask(table, **shown), 3), table)
    pd.testing.assert_frame_equal(table_of(cg.replay(table, task=Awkward()).task, 3), table)


def test_settings_replace_attributes_and_survive_pickling():
    task = pickle.loads(pickle.dumps(Drifting(length=5)))
    assert (task.n_trials, task.remade(noise=0).n_trials, Drifting().n_trials) == (5, 5, 30)
    assert pickle.loads(pickle.dumps(TASKS["drawn lengths"])).make_env().reset(seed=0)[1]["length"]
    assert Awkward(4).remade(deals_stimuli=True).n_trials == 4
    with pytest.raises(TypeError, match="no setting lenght"):
        Drifting(lenght=5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"outcomes": np.zeros((3, 3))}, "array of"),
        ({"outcomes": np.full((3, 2), np.nan)}, "no finite outcome"),
        ({"options": ["a", "a"]}, "must differ"),
        ({"options": list(range(21))}, "2 to 20"),
        ({"best": "c"}, "must be an option"),
        ({"block": [1, 2, 1]}, "unbroken"),
        ({"magnitude": np.ones((3, 2))}, "would go unused"),
    ],
)
def test_a_faulty_run_is_refused_with_its_cause(change, message):
    class Faulty(cg.Task):
        def make_run(self, rng, order):
            return {"options": ["a", "b"], "outcomes": np.zeros((3, 2))} | change

    with pytest.raises(ValueError, match=message):
        Faulty().make_env()


@pytest.mark.parametrize("independent", [False, True])
def test_the_reversal_task_with_more_options_pays_as_designed(independent):
    other = {"other_probability": 0.4} if independent else {}
    task = cg.ReversalTask(
        options=4, conditions="HVLN", independent=independent, magnitudes=(2, 6), **other
    )
    cohort = task.cohort(200, np.random.default_rng(0), shared=False)
    won, is_best = cohort.outcomes > 0, cohort.offered == cohort.best[..., None]
    assert (won[is_best].reshape(200, -1).sum(axis=1) == 101).all()
    assert won[~is_best].mean() == pytest.approx(0.4 if independent else 34 / 135 / 3, abs=1e-9)
    assert (won.sum(axis=-1) == 1).all() != independent
    assert (np.count_nonzero(np.diff(cohort.best), axis=1) == 7).all()
    assert np.array_equal(np.abs(cohort.outcomes), cohort.option_inputs["magnitude"])
    assert np.abs(cohort.outcomes).mean() == pytest.approx(4, abs=0.02)
    assert is_best.mean(axis=(0, 1)) == pytest.approx(0.25, abs=0.01)


@pytest.mark.parametrize("more", [{}, {"options": 3}, {"exact_wins": True}])
def test_each_episode_has_the_design_that_its_info_and_table_report(more):
    def design(rng):
        return runs(rng) | {name: more[name] for name in {"exact_wins"} & set(more)}

    envs = gym.make_vec(REVERSAL, 30, conditions="LVHN", trials_per_block=60, design=design, **more)
    envs = cg.RecordVectorTrials(envs)
    _, info = envs.reset(seed=0)
    drawn = info["win_probability"]
    for _ in range(60):
        info = envs.step(info["best_action"])[4]
    people = envs.trials.groupby("participant", sort=False)
    assert len(set(drawn)) == 30 and np.array_equal(people.win_probability.first(), drawn)
    for _, run in people:
        assert (run.outcome > 0).sum() == round(60 * run.win_probability.iloc[0])
        lengths = run.groupby((run.best != run.best.shift()).cumsum()).size()[:-1]
        assert lengths.between(*run[["run_lengths_low_1", "run_lengths_low_2"]].iloc[0]).all()


def test_the_risk_tasks_payoffs_can_be_drawn():
    def design(rng):
        return {"options": {"safe": 10, "risky": [0, rng.uniform(10, 30)]}}

    env = cg.RecordTrials(gym.make(RISK, design=design, block_order=["gain"]))
    for seed in range(6):
        env.reset(seed=seed)
        for _ in range(20):
            env.step(0)
    table = env.trials
    won = table.query("choice == 'risky' and outcome > 0")
    assert np.allclose(won.outcome * 10, won.options_risky_2) and won.outcome.nunique() == 6
    assert ((table.best == "risky") == (table.options_risky_2 > 20)).all()


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"win_probability": 0.7}, "must be a function"),
        (lambda rng: {"win_probability": rng.uniform(0.6, 1.1)}, "from 0.5 to 1"),
        (lambda rng: {"options": int(rng.integers(2, 5))}, "same options"),
        (lambda rng: chance(rng) if rng.random() < 0.7 else {}, "same arguments"),
    ],
)
def test_a_faulty_design_is_refused(design, message):
    with pytest.raises(ValueError, match=message):
        gym.make(REVERSAL, design=design)


def test_a_formula_finds_a_learning_rate_that_follows_the_drawn_value():
    env = cg.RecordTrials(gym.make(REVERSAL, conditions="HVLN", design=chance))
    for seed in range(30):
        (observation, info), done = env.reset(seed=seed), False
        rate = 1 / (1 + np.exp(-10 * (info["win_probability"] - 0.75)))
        agent = cg.make_agent("rw", env, learning_rate=rate, inverse_temperature=4, seed=seed)
        while not done:
            action = agent.act(observation)
            following, reward, done, _, _ = env.step(action)
            agent.update(observation, action, reward)
            observation = following
    fit = cg.fit(env.trials, "rw", formula={"learning_rate": "~ win_probability"})
    slope = fit.effects.set_index("term").loc["win_probability"]
    assert slope.estimate == pytest.approx(10, abs=3 * slope.se) and slope.low > 5


class Ragged(cg.Task):
    pay = 1.0

    def make_run(self, rng, order):
        options, outcomes = [["a", "b"], ["c", "a", "b"]], [[0, self.pay], [1, 0, 0]]
        return pd.DataFrame({"options": options, "outcomes": outcomes})


def test_a_run_may_have_a_list_in_each_cell():
    trials = cg.simulate(Ragged(), "rw", 1, seed=0).trials
    assert trials["option_3"].isna().tolist() == [True, False]
    assert trials["option_2_outcome"].tolist() == [1, 0]


def test_a_task_cannot_be_changed_after_use():
    task = Ragged()
    task.pay = 2.0
    assert task.outcome_range == (0, 2)
    with pytest.raises(ValueError, match="remade"):
        task.pay = 100.0
    assert task.remade(pay=100.0).outcome_range == (0, 100)
