from collections import Counter
from itertools import groupby, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, chisquare

from choicegym.envs.sampling import bounded_partition
from choicegym.envs.tasks.catalogue import ReversalTask


def blocks(condition, n=2000, **arguments):
    task = ReversalTask(conditions=condition, **arguments)
    return task.cohort(n, np.random.default_rng(0), shared=False)


def better_won(schedules):
    best_is_left = schedules.best == schedules.offered[..., 0]
    return np.where(best_is_left, schedules.outcomes[..., 0], schedules.outcomes[..., 1]) > 0


def run_lengths(best):
    return [len(list(run)) for _, run in groupby(best.tolist())]


def orders(task, n):
    schedules = task.cohort(n, np.random.default_rng(0))
    firsts = schedules.block[:, :: task.trials_per_block]
    return [tuple(schedules.blocks["condition"][code] for code in row) for row in firsts]


@pytest.mark.parametrize(
    ("condition", "reversals", "shortest", "longest", "wins"),
    [
        ("LVLN", 3, 30, 40, 101),
        ("LVHN", 3, 30, 40, 88),
        ("HVLN", 7, 15, 20, 101),
        ("HVHN", 7, 15, 20, 88),
    ],
)
def test_the_papers_spacing_and_win_rates(condition, reversals, shortest, longest, wins):
    schedules = blocks(condition, 300)
    won = better_won(schedules)
    assert won.shape == (300, 135)
    assert (won.sum(axis=1) == wins).all()
    assert set(np.unique(schedules.outcomes[..., 0])) == {-1, 1}
    assert (schedules.outcomes[..., 0] == -schedules.outcomes[..., 1]).all()
    assert set((schedules.offered[..., 0] == 0).sum(axis=1)) == {67, 68}
    lengths = np.array([run_lengths(row) for row in schedules.best])
    assert lengths.shape == (300, reversals + 1)
    assert (lengths.min(), lengths.max()) == (shortest, longest)
    for row, runs in zip(won, lengths, strict=True):
        by_run = np.add.reduceat(row.astype(int), np.cumsum(runs) - runs)
        assert np.abs(by_run - runs * wins / 135).max() < 1


@pytest.mark.parametrize("condition", ["LVLN", "HVHN"])
def test_time_and_side_say_nothing_of_the_better_option_or_the_winner(condition):
    schedules = blocks(condition)
    left_won = schedules.outcomes[..., 0] > 0
    first_won = left_won == (schedules.offered[..., 0] == 0)
    limit = 4.5 * 0.5 / np.sqrt(2000)
    for fact in (
        schedules.best == 0,
        schedules.best == schedules.offered[..., 0],
        left_won,
        first_won,
    ):
        assert np.abs(fact.mean(axis=0) - 0.5).max() < limit
    won = better_won(schedules)
    assert np.abs(won.mean(axis=0) - won.mean()).max() < limit
    assert np.abs(np.diff(schedules.best) != 0).mean(axis=0).max() < 0.35


def test_each_block_draws_its_own_first_better_option():
    best = ReversalTask().cohort(1600, np.random.default_rng(0), shared=False).best
    patterns = best[:, ::135] @ [1, 2, 4, 8]
    assert chisquare(np.bincount(patterns, minlength=16)).pvalue > 1e-4


def test_every_division_into_runs_is_equally_likely():
    possible = {parts for parts in product(range(3, 7), repeat=4) if sum(parts) == 17}
    drawn = bounded_partition(np.random.default_rng(0), 20_000, 17, 4, (3, 6))
    seen = Counter(map(tuple, drawn.tolist()))
    assert set(seen) == possible
    assert chisquare(list(seen.values())).pvalue > 1e-4


def test_independent_draws_give_binomial_wins():
    wins = better_won(blocks("HVHN", exact_wins=False)).sum(axis=1)
    expected = binom(135, 0.65)
    assert wins.mean() == pytest.approx(expected.mean(), abs=4 * expected.std() / np.sqrt(2000))
    assert wins.std() == pytest.approx(expected.std(), rel=4 / np.sqrt(2 * 2000))


def test_block_orders_of_both_experiments():
    first, second = orders(ReversalTask(), 8), orders(ReversalTask(experiment=2), 8)
    assert first[:4] == first[4:] == second[:4]
    assert len(set(second)) == 8
    for number, order in enumerate(second):
        held, alternating = (0, 2) if number < 4 else (2, 0)
        assert len(set(order)) == 4
        assert order[0][held] == order[1][held] != order[2][held] == order[3][held]
        assert order[0][alternating] == order[2][alternating] != order[1][alternating]


def test_a_subset_or_a_fixed_order():
    pair = ("LVLN", "HVLN")
    assert orders(ReversalTask(conditions=pair), 4) == [pair, pair[::-1]] * 2
    assert orders(ReversalTask(block_order=pair[::-1]), 2) == [pair[::-1]] * 2


def sequences(*cohorts):
    return {
        (int(block[0]), best.tobytes(), paid.tobytes())
        for cohort in cohorts
        for block, best, paid in zip(
            *(x.reshape(-1, 135) for x in (cohort.block, cohort.best, cohort.outcomes[..., 0])),
            strict=True,
        )
    }


def test_a_cohort_shares_one_sequence_a_condition_also_in_chunks():
    rng = np.random.default_rng(0)
    assert len(sequences(ReversalTask().cohort(8, rng))) == 4
    assert len(sequences(ReversalTask().cohort(8, rng, shared=False))) == 32
    assert len(sequences(ReversalTask(schedule="fresh").cohort(8, rng))) == 32
    task = ReversalTask()
    assert len(sequences(task.cohort(3, rng), task.cohort(3, rng))) == 8
    fixed = task.for_cohort(rng)
    assert len(sequences(fixed.cohort(3, rng), fixed.cohort(5, rng, first=3))) == 4
    assert len(sequences(*(ReversalTask(schedule=5).cohort(4, rng) for _ in range(2)))) == 4


@given(st.integers(1, 700) | st.just(5000), st.sampled_from([("LVLN", 30, 40), ("HVLN", 15, 20)]))
def test_any_trial_count_keeps_the_run_lengths_and_win_rate(n_trials, design):
    condition, shortest, longest = design
    schedules = blocks(condition, 20, trials_per_block=n_trials)
    assert np.abs(better_won(schedules).sum(axis=1) - 0.75 * n_trials).max() <= 0.5
    for row in schedules.best:
        *whole, last = run_lengths(row)
        assert all(shortest <= length <= longest for length in whole)
        assert last <= longest


@pytest.mark.parametrize("n_trials", [60, 80, 120])
def test_runs_that_would_only_just_fit_stay_unpredictable(n_trials):
    best = blocks("LVLN", 300, trials_per_block=n_trials).best
    assert len({run_lengths(row)[0] for row in best}) == 11


@given(st.integers(20, 400), st.integers(0, 9))
def test_a_number_of_reversals_sets_the_run_lengths(n_trials, reversals):
    schedules = blocks("LVLN", 10, trials_per_block=n_trials, reversals=reversals)
    assert {len(run_lengths(row)) for row in schedules.best} == {reversals + 1}


def test_own_labels_payoffs_and_noise():
    schedules = blocks(
        "HVHN", 5, options=("cup10", "cup9"), payoffs=(1, 0), win_probability={"high": 0.8}
    )
    assert schedules.options == ("cup9", "cup10")
    assert (schedules.stimuli[..., 0] == schedules.offered[..., 0]).all()
    assert (schedules.outcomes[..., 0] + schedules.outcomes[..., 1] == 1).all()
    assert (better_won(schedules).sum(axis=1) == 108).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"options": ("a", "a")}, "2 to 20 different"),
        ({"options": "ab"}, "2 to 20 different"),
        ({"payoffs": (-1, 1)}, "win larger"),
        ({"win_probability": 75}, "0.5 to 1"),
        ({"win_probability": {"medium": 0.7}}, "'low' or 'high'"),
        ({"run_lengths": 20}, "shortest, longest"),
        ({"run_lengths": (20, 10)}, "longest"),
        ({"run_lengths": (10, 20), "reversals": 1}, "cannot fill"),
        ({"trials_per_block": 0}, "trials_per_block"),
        ({"trials_per_block": 10**9}, "trials_per_block"),
        ({"experiment": 3}, "experiment"),
        ({"conditions": ["LV"]}, "LVLN"),
        ({"conditions": ["LVLN"], "block_order": ["LVLN"]}, "not both"),
    ],
)
def test_bad_designs_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        ReversalTask(**arguments)
