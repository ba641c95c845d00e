"""Runs that are drawn together under `design=` each follow their own design."""

import itertools
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import choicegym as cg
from choicegym.envs.tasks.reversal_runs import Runs, draw_planned_ends

RISK, REVERSAL = "choicegym/RiskPairs-v0", "choicegym/Reversal-v0"


def cohort(task, design, n):
    """The runs, and the design that each was given."""
    drawn = []
    family = cg.TaskFamily(task, lambda rng: drawn.append(design(rng)) or drawn[-1])
    return family.cohort(n, np.random.default_rng(1)), drawn[-n:]


def gambles(rng):
    chance, prize = rng.choice([0.25, 0.5, 1.0]), int(rng.integers(1, 5)) * 10
    options = {"a": 10, "b": [0, prize], "c": {prize + 1: chance, 0: 1 - chance}}
    return {"options": options | {"d": {0: chance, 20: 1 - chance}}}


def test_each_risk_run_has_only_trials_that_its_own_task_lists():
    def kinds(trials):
        columns = trials.block, trials.offered, trials.outcomes, trials.best, trials.stimuli
        return set(map(tuple, np.column_stack(columns)))

    runs, designs = cohort(cg.RiskTask(), gambles, 40)
    assert (runs.best == -1).any()
    for at, design in enumerate(designs):
        assert kinds(runs[at]) <= kinds(cg.RiskTask(**design).kinds)
        assert set(Counter(map(frozenset, runs[at].offered.tolist())).values()) == {40}


def test_each_risk_run_pays_at_its_own_odds():
    runs, designs = cohort(cg.RiskTask(pair_counts=200), gambles, 30)
    for at, design in enumerate(designs):
        chance = design["options"]["d"][0]
        for option, expected in ((1, 0.5), (2, chance), (3, 1 - chance)):
            paid = runs[at].outcomes[runs[at].offered == option] != 0
            assert stats.binomtest(int(paid.sum()), len(paid), expected).pvalue > 1e-5
    assert set(runs.design) >= {"options_c_key_1", "options_c_value_1", "options_d_20"}


def test_each_reversal_run_has_its_own_settings():
    def design(rng):
        return {
            "win_probability": rng.uniform(0.6, 0.9),
            "other_probability": rng.uniform(0.1, 0.5),
            "payoffs": (rng.uniform(1, 2), 0),
            "magnitudes": (low := rng.uniform(1, 5), low + 1),
            "reversals": int(rng.integers(5)),
            "trials_per_block": int(rng.choice([40, 60])),
            "conditions": [rng.choice(["LVLN", "HVHN"])],
        }

    runs, designs = cohort(cg.ReversalTask(independent=True), design, 50)
    for at, drawn in enumerate(designs):
        n = drawn["trials_per_block"]
        run, (low, high) = runs[at, :n], drawn["magnitudes"]
        best, won, sizes = run.offered == run.best[:, None], run.outcomes > 0, run.option_inputs
        assert runs.lengths[at] == n
        assert {runs.blocks["block"][code] for code in run.block} == set(drawn["conditions"])
        assert won[best].sum() == round(n * drawn["win_probability"])
        assert won[~best].sum() == round(n * drawn["other_probability"])
        assert np.count_nonzero(np.diff(run.best)) == drawn["reversals"]
        assert low <= sizes["magnitude"].min() and sizes["magnitude"].max() <= high
        assert np.allclose(run.outcomes[won], sizes["magnitude"][won] * drawn["payoffs"][0])


def test_every_division_of_a_block_is_equally_likely_under_each_plan():
    # The third seldom fits by chance, so most of its blocks come from its table.
    plans = [Runs((3, 6), 3), Runs((1, 4), 4), Runs((2, 9), 5), Runs((5, 7), None)]
    plan = np.arange(8000) % 4
    ends = draw_planned_ends(plans, plan, 12, np.random.default_rng(0))
    for at, runs in enumerate(plans[:3]):
        lengths = range(runs.bounds[0], runs.bounds[1] + 1)
        ways = {x for x in itertools.product(lengths, repeat=runs.count) if sum(x) == 12}
        found = Counter(map(tuple, np.diff(ends[plan == at, : runs.count], prepend=0).tolist()))
        assert set(found) == ways and stats.chisquare(list(found.values())).pvalue > 1e-3
    assert set(ends[plan == 3, 0]) == {5, 6, 7} and (ends[:, -1] == 12).all()


def uneven(rng):
    feedback = rng.choice(["partial", "complete"])
    return {"trials_per_block": int(rng.integers(6, 9)), "feedback": feedback}


FAMILIES = {
    "amounts": cg.TaskFamily(cg.RiskTask(pair_counts=1), gambles),
    "uneven amounts": cg.TaskFamily(cg.RiskTask(), lambda rng: gambles(rng) | uneven(rng)),
    "payoffs": cg.TaskFamily(
        cg.ReversalTask(conditions="LVLN"),
        lambda rng: {"payoffs": (rng.uniform(1, 2), -rng.random())} | uneven(rng),
    ),
}


@pytest.mark.parametrize("task", FAMILIES.values(), ids=FAMILIES)
@settings(max_examples=4)
@given(seed=st.integers(0, 1000), mode=st.sampled_from(["next_step", "same_step"]))
def test_steps_pay_and_show_what_the_schedules_hold(task, seed, mode):
    envs, rng = task.make_vec(4, autoreset_mode=mode), np.random.default_rng(seed)
    envs.reset(seed=seed)
    trial, seen, rows = np.zeros(4, int), set(), np.arange(4)
    for _ in range(60):
        runs, actions = envs.schedules, rng.integers(2, size=4)
        live = trial < runs.lengths
        now = runs[rows, np.where(live, trial, 0)]
        seen |= {runs[row].outcomes[: runs.lengths[row]].tobytes() for row in rows}
        shown, rewards, ended, _, info = envs.step(actions)
        assert shown in envs.observation_space
        trial = np.where(live, trial + 1, 0)
        assert np.array_equal(ended, trial == runs.lengths)
        if "final_info" in info:
            shown[ended], info, trial[ended] = [*info["final_obs"][ended]], info["final_info"], 0
        paid = np.where(live, now.outcomes[rows, actions], 0)
        best = (now.outcomes * (now.offered == now.best[:, None])).sum(axis=1)
        assert np.array_equal(rewards, paid) and np.allclose(shown[:, -3], paid)
        assert np.allclose(info["amount"], paid * task.unit)
        assert np.allclose(info["regret"], (best - paid) * (live & (now.best >= 0)))
        if task.layout.complete_feedback:
            outcomes = np.take_along_axis(task.layout.last_outcomes(shown), now.stimuli, 1)
            expected = np.where((now.shown & live)[:, None], now.outcomes, np.nan)
            assert np.allclose(outcomes, expected, equal_nan=True)
    assert len(seen) >= 12


@pytest.mark.parametrize("task", FAMILIES.values(), ids=FAMILIES)
def test_a_seed_repeats_the_episodes_whatever_was_drawn_ahead(task):
    envs, tables = cg.RecordVectorTrials(task.make_vec(5)), []
    for _ in range(2):
        envs.reset(seed=3)
        envs.clear()
        for _ in range(40):
            envs.step(np.ones(5, int))
        tables.append(envs.trials)
    assert tables[0].equals(tables[1])


def later(usual, rare):
    """A design that does not show `rare` among the examples."""
    calls = itertools.count()
    return lambda rng: rare if next(calls) % 50 == 45 else usual


def test_a_list_of_trials_that_the_examples_lacked_is_taken_in():
    def design(rng):
        return {"pair_counts": {("risky", "sure10"): 1, ("risky", "sure20"): next(counts)}}

    counts = itertools.chain([0] * 40, itertools.cycle([2, 0]))
    envs = cg.RecordVectorTrials(gym.make_vec(RISK, 2, design=design))
    envs.reset(seed=0)
    total = sum(envs.step([0, 1])[1].sum() for _ in range(70))
    trials = envs.finished_trials
    offers = ((trials.left == "sure20") | (trials.right == "sure20")).groupby(trials.participant)
    counts = trials.groupby("participant").pair_counts_risky_sure20.first()
    assert set(counts) == {0, 2} and (offers.sum() == 2 * counts).all()
    assert envs.trials.outcome.sum() == total


@pytest.mark.parametrize(
    ("env_id", "usual", "rare", "message"),
    [
        (REVERSAL, {"win_probability": 0.7}, {"win_probability": 0.4}, "from 0.5 to 1"),
        (REVERSAL, {"win_probability": 0.7}, {"win_probability": np.nan}, "from 0.5 to 1"),
        (REVERSAL, {"payoffs": (1, 0)}, {"payoffs": (1, 1)}, "with the win larger"),
        (REVERSAL, {"magnitudes": (1, 2)}, {"magnitudes": (0, 2)}, "above 0"),
        (REVERSAL, {"run_lengths": (5, 9)}, {"run_lengths": (5.5, 9)}, "whole number"),
        (REVERSAL, {"feedback": "partial"}, {"feedback": "complete"}, "complete feedback"),
        (RISK, {"options": {"a": 1, "b": 2}}, {"options": {"a": 1, "b": np.inf}}, "an amount"),
        (RISK, {"options": {"a": 1, "b": {1: 1}}}, {"options": {"a": 1, "b": {1: 2}}}, "sum to 1"),
        (RISK, {"options": {"a": 1, "b": 2}}, {"options": {"a": 1, "c": 2}}, "same options"),
    ],
)
def test_one_faulty_design_among_many_is_refused(env_id, usual, rare, message):
    envs = gym.make_vec(env_id, 30, design=later(usual, rare))
    with pytest.raises(ValueError, match=message):
        envs.reset(seed=0)


def test_a_drawn_experiment_meets_all_its_orders():
    runs, _ = cohort(cg.ReversalTask(), lambda rng: {"experiment": int(rng.integers(1, 3))}, 200)
    assert len(np.unique(runs.block[:, ::135], axis=0)) == 8


def test_a_subclass_keeps_its_own_meaning_of_an_argument():
    class InPercent(cg.ReversalTask):
        def __init__(self, win_probability=75):
            super().__init__(win_probability=win_probability / 100, conditions="LVLN")

    runs, _ = cohort(InPercent(), lambda rng: {"win_probability": rng.choice([60, 80])}, 9)
    wins = (runs.outcomes[runs.offered == runs.best[..., None]] > 0).reshape(9, -1).mean(axis=1)
    assert np.allclose(100 * wins, runs.design["win_probability"][:, 0])


def test_a_family_takes_a_further_design_which_may_reuse_its_dict():
    def reversals(rng):
        drawn["reversals"] = int(rng.integers(1, 9))
        return drawn

    drawn, task = {}, cg.ReversalTask(conditions="LVLN")
    family = cg.TaskFamily(task, lambda rng: {"win_probability": rng.uniform(0.6, 0.9)})
    envs = family.make_vec(9, design=reversals)
    _, info = envs.reset(seed=0)
    assert len(set(info["win_probability"])) == 9 and len(set(info["reversals"])) > 1
    assert (np.count_nonzero(np.diff(envs.schedules.best), axis=1) == info["reversals"]).all()
