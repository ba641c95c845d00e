from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from choicegym.envs.tasks.catalogue import RiskTask

MEANS = {"zero_a": 0, "zero_b": 0, "sure10": 1, "sure20": 2, "risky": 1}


@pytest.fixture(scope="module")
def cohort():
    return RiskTask().cohort(2000, np.random.default_rng(0))


def pair_counts(schedules, row, trials):
    pairs = zip(
        schedules.offered[..., 0][row, trials], schedules.offered[..., 1][row, trials], strict=True
    )
    return Counter(frozenset(schedules.options[code] for code in pair) for pair in pairs)


def test_every_block_has_the_papers_pair_counts(cohort):
    expected = {frozenset(pair): 20 for pair in combinations(MEANS, 2)}
    expected[frozenset(["risky", "sure10"])] = 30
    assert cohort.block.shape == (2000, 420)
    for row in range(0, 2000, 97):
        assert pair_counts(cohort, row, slice(210)) == expected
        assert pair_counts(cohort, row, slice(210, None)) == expected


def test_block_order_alternates_from_the_first_number(cohort):
    domain = np.array(cohort.blocks["domain"])
    assert (domain[cohort.block[::2]] == np.repeat(["gain", "loss"], 210)).all()
    assert (domain[cohort.block[1::2]] == np.repeat(["loss", "gain"], 210)).all()
    later = RiskTask().cohort(2, np.random.default_rng(0), first=7)
    assert domain[later.block[:, 0]].tolist() == ["loss", "gain"]


@pytest.mark.parametrize(("domain", "sign"), [("gain", 1), ("loss", -1)])
def test_payoffs_and_better_options(cohort, domain, sign):
    trials = cohort[cohort.block == cohort.blocks["domain"].index(domain)]
    for side, paid in (
        (trials.offered[..., 0], trials.outcomes[..., 0]),
        (trials.offered[..., 1], trials.outcomes[..., 1]),
    ):
        for code, label in enumerate(trials.options):
            outcomes = sign * paid[side == code]
            assert set(np.unique(outcomes)) == ({0, 2} if label == "risky" else {MEANS[label]})
            assert outcomes.mean() == pytest.approx(MEANS[label], abs=4 / np.sqrt(len(outcomes)))
        assert not np.signbit(paid[paid == 0]).any()
    value = sign * np.array([MEANS[label] for label in trials.options])
    gap = value[trials.offered[..., 0]] - value[trials.offered[..., 1]]
    assert (
        trials.best
        == np.select([gap > 0, gap < 0], [trials.offered[..., 0], trials.offered[..., 1]], -1)
    ).all()


@pytest.mark.parametrize("trial", [0, 100, 209, 210, 419])
def test_any_pair_can_come_on_any_trial_and_side(cohort, trial):
    seen = Counter(
        zip(cohort.offered[..., 0][:, trial], cohort.offered[..., 1][:, trial], strict=True)
    )
    risky_pair = {cohort.options.index("risky"), cohort.options.index("sure10")}
    expected = [2000 * (15 if set(pair) == risky_pair else 10) / 210 for pair in seen]
    assert len(seen) == 20
    assert chisquare(list(seen.values()), expected).pvalue > 1e-4


def test_stimuli_are_dealt_to_options_afresh_in_each_block(cohort):
    dealt = np.full((2000, 2, 5), -1)
    rows, block = np.arange(2000)[:, None], np.arange(420) // 210
    dealt[rows, block, cohort.offered[..., 0]] = cohort.stimuli[..., 0]
    assert (dealt[rows, block, cohort.offered[..., 0]] == cohort.stimuli[..., 0]).all()
    assert (dealt[rows, block, cohort.offered[..., 1]] == cohort.stimuli[..., 1]).all()
    assert (np.sort(dealt) == np.arange(5)).all()
    for option in range(5):
        both_blocks = 5 * dealt[:, 0, option] + dealt[:, 1, option]
        assert chisquare(np.bincount(both_blocks, minlength=25)).pvalue > 1e-4


def test_schedules_are_fresh_unless_shared():
    fresh = RiskTask().cohort(3, np.random.default_rng(0))
    shared = RiskTask().cohort(3, np.random.default_rng(0), shared=True)
    assert (fresh.offered[..., 0][0] != fresh.offered[..., 0][2]).any()
    assert (shared.offered[..., 0][0] == shared.offered[..., 0][2]).all()
    assert (shared.offered[..., 0][0, :210] == shared.offered[..., 0][1, 210:]).all()


def test_own_options_pairs_and_unit():
    task = RiskTask(
        options={"long shot": {100: 0.1, 0: 0.9}, "die": (2, 4, 6), "safe": 5},
        pair_counts={("long shot", "die"): 40, ("die", "safe"): 5},
        block_order="loss",
        unit=2,
    )
    schedules = task.cohort(1000, np.random.default_rng(1))
    assert schedules.blocks["domain"] == ("loss",)
    assert sorted(pair_counts(schedules, 0, slice(None)).values()) == [5, 40]
    contest = schedules[(schedules.offered[..., 0] == 1) & (schedules.offered[..., 1] == 0)]
    joint = Counter(zip(contest.outcomes[..., 0], contest.outcomes[..., 1], strict=True))
    assert set(joint) == {(shot, die) for shot in (0, -50) for die in (-1, -2, -3)}
    expected = [len(contest) * (0.1 if shot else 0.9) / 3 for shot, _ in joint]
    assert chisquare(list(joint.values()), expected).pvalue > 1e-4
    assert (contest.best == 0).all()


@given(st.integers(11, 3000))
def test_a_trial_count_scales_the_pair_counts(n_trials):
    schedules = RiskTask(trials_per_block=n_trials).cohort(1, np.random.default_rng(0))
    counts = pair_counts(schedules, 0, slice(n_trials))
    assert schedules.block.shape == (1, 2 * n_trials)
    assert len(counts) == 10
    for pair, count in counts.items():
        assert abs(count - n_trials * (30 if pair == {"risky", "sure10"} else 20) / 210) < 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"options": {"a": 1}}, "2 to 20"),
        ({"options": {"a": 1, "b": "much"}}, "payoff of 'b'"),
        ({"options": {"a": 1, "b": []}}, "payoff of 'b'"),
        ({"options": {"a": 1, "b": float("nan")}}, "payoff of 'b'"),
        ({"options": {"a": 1, "b": {0: 0.5, 2: 0.6}}}, "sum to 1"),
        ({"options": dict.fromkeys("abcde", range(200))}, "distinct trials"),
        ({"pair_counts": {("risky", "sure15"): 3}}, "sure15"),
        ({"pair_counts": {("risky", "sure10"): 3, ("sure10", "risky"): 4}}, "once"),
        ({"pair_counts": 2.5}, "whole number"),
        ({"pair_counts": {}}, "sum of pair_counts"),
        ({"trials_per_block": 5}, "too few"),
        ({"block_order": ["gain", "gain"]}, "at most once"),
        ({"block_order": ["win"]}, "'gain', 'loss'"),
        ({"block_order": [["gain"], ["gain", "loss"]]}, "same number"),
        ({"unit": 0}, "positive"),
        ({"schedule": "same"}, "seed"),
    ],
)
def test_bad_designs_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        RiskTask(**arguments)
