import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from hypothesis import given
from hypothesis import strategies as st

from choicegym.envs.tasks.catalogue import ReversalTask, RiskTask
from choicegym.studies.simulation.simulate import simulate
from choicegym.support.pandas_versions import STR, USUAL_TEXT
from choicegym.trials.from_schedules import trial_table
from choicegym.trials.reading.reader import read_trials
from choicegym.trials.recording import RecordTrials, RecordVectorTrials
from choicegym.trials.replay import replay

RADULESCU = {"S1": 0, "S2": (0, 2), "S3": 1, "S4": 2}


def simulated(task, n=6):
    rng = np.random.default_rng(0)
    schedules = task.cohort(n, rng, shared=False)
    names = [f"p{number}" for number in range(n)]
    return trial_table(schedules, rng.random(schedules.block.shape) < 0.5, names)


def copy_choices(replayed):
    """The table of an agent that chooses as each participant did, and left when they missed."""
    index, schedules = replayed.index, replayed.schedules
    choices = np.full(schedules.block.shape, -2)
    choices[schedules.block >= 0] = index.choice
    envs = RecordVectorTrials(replayed.make_vec())
    _, info = envs.reset(seed=0)
    for choice in choices.T:
        info = envs.step(info["right_option"] == choice)[4]
    table = envs.trials
    return table[table.participant.isin(replayed.participants)].reset_index(drop=True)


def read(shared, name):
    return pd.read_csv(shared / "data" / name / "trials.csv", dtype={"participant": str})


@given(
    task=st.sampled_from([RiskTask(pair_counts=1), ReversalTask(trials_per_block=5)]),
    lengths=st.lists(st.integers(1, 20), min_size=2, max_size=5),
)
def test_a_ragged_shuffled_table_replays_as_itself(task, lengths):
    table = simulated(task, len(lengths))
    table = table[(np.arange(20) < np.array(lengths)[:, None]).ravel()].reset_index(drop=True)
    replayed = replay(table.sample(frac=1, random_state=0), seed=0)
    assert replayed.counts == {"forgone": len(table)}
    pd.testing.assert_frame_equal(copy_choices(replayed), table)


def test_complementary_outcomes_recover_the_forgone_ones():
    table = simulated(ReversalTask())
    replayed = replay(table.drop(columns="forgone"), task="reversal", seed=0)
    assert replayed.source == "complementary" and "complementary" in replayed.describe()
    pd.testing.assert_frame_equal(copy_choices(replayed), table)
    assert (replayed.schedules.stimuli[..., 0] == replayed.schedules.offered[..., 0]).all()


def test_the_task_defaults_to_the_one_the_table_was_read_with():
    table = simulated(ReversalTask(trials_per_block=5)).drop(columns="forgone")
    assert replay(read_trials(table, task="reversal")).source == "complementary"


def test_forgone_comes_first_and_the_task_fills_its_gaps():
    table = simulated(ReversalTask(trials_per_block=5), 1).assign(forgone=7.0)
    table.loc[:4, "forgone"] = np.nan
    replayed = replay(table, task="reversal")
    assert (replayed.source, replayed.counts) == ("forgone", {"forgone": 15, "complementary": 5})
    assert copy_choices(replayed).forgone.tolist() == [*-table.outcome[:5], *[7] * 15]


@pytest.mark.parametrize("dropped", [["forgone"], ["forgone", "domain"]])
def test_the_risk_tasks_payoffs_are_redrawn_with_each_blocks_sign(dropped):
    table = simulated(RiskTask(), 20)
    given = table.drop(columns=dropped).assign(block=table.block_index)
    replayed = replay(given, task="risk", seed=0)
    played = copy_choices(replayed)
    other = played.left.where(played.choice != played.left, played.right)
    risky = other == "risky"
    assert replayed.source == "declared"
    assert played.outcome.equals(table.outcome)
    assert played.forgone[~risky].equals(table.forgone[~risky])
    amounts = played.forgone[risky] * table.domain[risky].map({"gain": 1, "loss": -1})
    assert set(amounts) == {0, 2}
    assert amounts.mean() == pytest.approx(1, abs=4 / np.sqrt(risky.sum()))


def test_draws_differ_only_where_the_outcome_is_unknown_and_a_seed_fixes_them():
    table = simulated(RiskTask()).drop(columns="forgone")
    replayed, rng = replay(table, task="risk", seed=1), np.random.default_rng(0)
    lefts = np.array([replayed.draw(rng)[0] for _ in range(40)])
    unknown = (table.left == "risky") & (table.choice != "risky")
    assert ((lefts.std(axis=0) > 0) == unknown).all()
    same, other = (replay(table, task="risk", seed=seed).schedules for seed in (1, 2))
    assert (same.outcomes[..., 0] == replayed.schedules.outcomes[..., 0]).all()
    assert (other.outcomes[..., 0] != same.outcomes[..., 0]).any()


@pytest.mark.parametrize("has_best", [True, False])
def test_a_missed_reversal_trial_is_played_with_one_winner(has_best):
    table = pd.DataFrame({"participant": "p", "trial": range(41), "choice": "a", "best": "a"})
    table.loc[20:, "best"] = "b"
    table["outcome"] = np.where(table.best == "a", 1.0, -1.0)
    table.loc[::4, "outcome"] *= -1
    table.loc[0, ["choice", "outcome"]] = ["b", 1.0]
    table.loc[32, ["choice", "outcome"]] = np.nan
    replayed = replay(table if has_best else table.drop(columns="best"), task="reversal")
    rng = np.random.default_rng(0)
    a, b = np.array([replayed.draw(rng) for _ in range(2000)])[:, :, 32].T
    assert (a == -b).all()
    # The better option won 30 of the 40 answered trials, and b won 8 of the 10 nearest.
    assert (b > 0).mean() == pytest.approx(0.75 if has_best else 0.8, abs=0.035)


def test_payoffs_by_condition():
    table = simulated(RiskTask(options={"a": 10, "b": 20}, pair_counts=4))
    payoffs = {"gain": {"a": 1, "b": 2}, "loss": {"a": -1, "b": -2}}
    replayed = replay(table.drop(columns="forgone"), payoffs=payoffs, by="domain")
    pd.testing.assert_frame_equal(copy_choices(replayed), table)


def test_an_observed_redraw_keeps_the_reversals_or_refuses():
    table = simulated(ReversalTask(), 40).drop(columns="forgone")
    played = copy_choices(replay(table, payoffs="observed", seed=0))
    passed_over_best = played[played.choice != played.best]
    wins = (passed_over_best.forgone > 0).groupby(passed_over_best.noise).mean()
    assert wins.to_dict() == pytest.approx({"low": 101 / 135, "high": 88 / 135}, abs=0.035)
    with pytest.raises(ValueError, match="changes over time"):
        replay(table.drop(columns="best"), payoffs="observed")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "task='reversal'.*payoffs='observed'"),
        ({"task": "reversal"}, "neither a win"),
        ({"payoffs": {"risky": 1}}, "No payoff is declared for the option 'sure10'"),
        ({"task": RiskTask(unit=1)}, "not among the declared payoffs"),
        ({"payoffs": {"gain": {}}, "by": "domain"}, "none for 'loss'"),
        ({"payoffs": "guess"}, "'observed'"),
        ({"task": "risk", "by": "domain"}, "needs payoffs"),
    ],
)
def test_what_would_be_a_guess_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        replay(simulated(RiskTask()).drop(columns="forgone"), **arguments)


def test_a_risk_block_of_unknown_sign_is_refused():
    table = simulated(RiskTask(), 1).drop(columns=["forgone", "domain", "block"])
    with pytest.raises(ValueError, match="gains or losses"):
        replay(table[table.outcome == 0], task="risk")


def test_an_option_never_seen_to_pay_cannot_be_redrawn():
    table = simulated(RiskTask()).drop(columns="forgone").query("choice != 'sure20'")
    with pytest.raises(ValueError, match="No outcome of 'sure20'"):
        replay(table, payoffs="observed")


@pytest.mark.filterwarnings("error")
def test_the_single_environment_takes_participants_in_turn_or_by_name():
    replayed = replay(simulated(ReversalTask(trials_per_block=2), 3))
    check_env(replayed.make_env())
    env = RecordTrials(replayed.make_env())
    for arguments in ({"seed": 0}, {}, {}, {}, {"options": {"participant": "p2"}}, {"seed": 1}):
        env.reset(**arguments)
        env.step(0)
    assert env.trials.participant.tolist() == ["p0", "p1", "p2", "p0#2", "p2#2", "p0#3"]
    for unknown in ("p3", 3):
        with pytest.raises(ValueError, match="an ID in the replayed table"):
            env.reset(options={"participant": unknown})


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_a_small_vector_environment_works_through_everyone(mode):
    table = simulated(ReversalTask(trials_per_block=2), 5).drop(index=[7, 14, 15])
    envs = RecordVectorTrials(replay(table).make_vec(2, mode))
    envs.reset(seed=0)
    for _ in range(30):
        envs.step([0, 0])
    played = envs.finished_trials.head(len(table))
    columns = ["participant", "block", "trial", "left", "best"]
    assert played[columns].to_numpy().tolist() == table[columns].to_numpy().tolist()


@pytest.mark.parametrize(
    ("name", "arguments", "source"),
    [
        ("reiter2017", {"task": "reversal"}, "complementary"),
        ("radulescu2020", {"payoffs": RADULESCU}, "declared"),
        ("radulescu2020", {"payoffs": "observed"}, "observed"),
        ("vrizzi2025", {"payoffs": "observed"}, "observed"),
    ],
)
def test_choosing_as_real_people_did_gives_their_trials_back(shared, name, arguments, source):
    table = read(shared, name)
    replayed = replay(table, seed=0, **arguments)
    played = copy_choices(replayed)
    human = table.iloc[replayed.index.rows].reset_index(drop=True)
    answered = human.choice.notna()
    assert replayed.source == source and len(played) == len(human)
    assert (played.outcome[answered] == human.outcome[answered]).all()
    assert played.outcome.notna().all()
    for column in {"participant", "block", "domain", "wave", "left", "right", "best"} & set(human):
        assert played[column].equals(human[column].astype(STR).astype(USUAL_TEXT)), column


def test_vrizzis_labels_do_not_show_through_and_its_pairs_pay_75_to_25(shared):
    replayed = replay(read(shared, "vrizzi2025"), payoffs="observed", seed=0)
    schedules = replayed.schedules
    best_is_left = schedules.best == schedules.offered[..., 0]
    best_stimulus = np.where(best_is_left, schedules.stimuli[..., 0], schedules.stimuli[..., 1])
    assert best_is_left.mean() == pytest.approx(0.5, abs=0.02)
    assert best_stimulus.mean() == pytest.approx(0.5, abs=0.06)
    played = copy_choices(replayed)
    assert played.groupby(["domain", "choice"]).forgone.mean().tolist() == pytest.approx(
        [0.25, 0.75, -0.75, -0.25], abs=0.03
    )


def test_reiters_reversals_are_not_pooled_away(shared):
    with pytest.raises(ValueError, match="changes over time"):
        replay(read(shared, "reiter2017").drop(columns="best"), payoffs="observed")


def learners(chances, n=40, seed=0, length=120):
    """Simulated learners on arms that pay independently, and pass the best chance round."""
    rng, k, rows = np.random.default_rng(seed), len(chances), []
    values, everyone = np.zeros((n, k)), np.arange(n)
    for trial in range(length):
        won = np.where(rng.random((n, k)) < np.roll(chances, trial // 30), 1.0, -1.0)
        choice = (3 * values + rng.gumbel(size=(n, k))).argmax(axis=1)
        values[everyone, choice] += 0.3 * (won[everyone, choice] - values[everyone, choice])
        row = {"participant": everyone, "trial": trial, "choice": choice, "best": trial // 30 % k}
        row |= {f"option_{at + 1}": at for at in range(k)} | {"outcome": won[everyone, choice]}
        rows.append(pd.DataFrame(row | {"other": won[everyone, 1 - choice]}))
    return pd.concat(rows, ignore_index=True)


@pytest.mark.parametrize("chances", [(0.9, 0.6), (0.5, 0.2)])
@pytest.mark.parametrize("dropped", [[], ["best"]])
def test_one_winner_is_not_assumed_where_the_arms_say_otherwise(chances, dropped):
    with pytest.raises(ValueError, match=r"add up to about.*payoffs='observed'"):
        replay(learners(chances).drop(columns=dropped), task="reversal")


@pytest.mark.parametrize("dropped", [[], ["best"]])
def test_chances_that_add_up_to_one_are_never_refused(dropped):
    for seed in range(5):
        table = learners((0.8, 0.2), n=4**seed, seed=seed).drop(columns=dropped)
        assert replay(table, task="reversal").source == "complementary"


def test_logged_outcomes_that_are_alike_refute_one_winner():
    table = learners((0.8, 0.2)).rename(columns={"other": "forgone"})
    table.loc[:9, "forgone"] = np.nan
    with pytest.raises(ValueError, match="both paid the same"):
        replay(table, task="reversal")


@pytest.mark.parametrize(
    ("chances", "arguments"),
    [
        ((0.9, 0.6), {"task": "reversal", "payoffs": "observed"}),
        ((0.9, 0.6), {"task": ReversalTask(independent=True)}),
        ((0.8, 0.3, 0.3), {"task": "reversal"}),
    ],
)
def test_independent_arms_are_redrawn_at_their_own_rates(chances, arguments):
    runs = replay(learners(chances), seed=0, **arguments).schedules
    won, is_best = runs.outcomes > 0, runs.offered == runs.best[..., None]
    assert [won[is_best].mean(), won[~is_best].mean()] == pytest.approx(chances[:2], abs=0.035)


def test_outcomes_that_are_magnitudes_won_or_lost_are_mirrored_at_the_others_size():
    table = simulated(ReversalTask(magnitudes=(1, 9), trials_per_block=10))
    replayed = replay(table.drop(columns="forgone"), task="reversal", seed=0)
    pd.testing.assert_frame_equal(copy_choices(replayed), table)


def test_the_luck_of_one_shared_sequence_is_not_taken_for_independent_arms():
    task, keen = ReversalTask(conditions="HVHN", trials_per_block=40), {"inverse_temperature": 10}
    for seed in range(12):
        table = simulate(task, "rw", 800, parameters=keen, seed=seed).trials
        assert replay(table.drop(columns="forgone")).source == "complementary"
