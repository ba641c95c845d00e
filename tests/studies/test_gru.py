import numpy as np
import pandas as pd
import pytest

import choicegym as cg

torch = pytest.importorskip("torch", reason="needs the torch extra")

SHORT = cg.ReversalTask(trials_per_block=40, conditions=["HVLN", "HVHN"])
KEEN = {"learning_rate": 0.5, "inverse_temperature": 3}


@pytest.fixture(scope="module")
def trials():
    return cg.simulate(SHORT, "fu", 30, parameters=KEEN, seed=0).trials


@pytest.fixture(scope="module")
def network(trials):
    return cg.GRU(steps=60, reset="block").fit(trials)


def of_choices(table, probabilities):
    return np.where(table["choice"] == table["left"], *probabilities.T)


def test_it_comes_near_the_true_model_on_new_people(network):
    new = cg.simulate(SHORT, "fu", 60, parameters=KEEN, seed=1).trials
    truth = cg.log_likelihood(new, "fu", KEEN).sum() / len(new)
    assert truth - 0.03 < np.log(of_choices(new, network.probabilities(new))).mean() < truth + 0.003


def test_labels_positions_and_row_order_change_nothing(network, trials):
    first, second = sorted(set(trials["choice"]))
    swapped = trials.replace({first: "z", second: "a"}).rename(
        columns={"left": "right", "right": "left"}
    )
    found = network.probabilities(swapped.iloc[::-1])[::-1, ::-1]
    np.testing.assert_allclose(found, network.probabilities(trials), atol=1e-5)


def test_it_gains_nothing_from_a_label_or_position_that_is_always_the_better():
    rng = np.random.default_rng(0)
    table = pd.MultiIndex.from_product(
        [range(12), range(40), [1]], names=["participant", "block", "trial"]
    )
    table = table.to_frame(index=False).assign(left="better", right="worse", best="better")
    # Each block has one choice between new options, so nothing that people saw can predict it.
    table["choice"] = np.where(rng.random(len(table)) < 0.9, "better", "worse")
    table["outcome"] = (table["choice"] == "better").astype(int)
    result = cg.cross_validate(table, cg.GRU(steps=10), folds=2, reset="block", workers=1)
    assert result.comparison["log_likelihood"]["gru"] == pytest.approx(-np.log(2))


@pytest.mark.parametrize(
    "task",
    [
        cg.RiskTask(trials_per_block=30),
        cg.ReversalTask(
            trials_per_block=40, options=list("abc"), magnitudes=(0.1, 1), feedback="complete"
        ),
    ],
)
def test_as_an_agent_it_gives_the_probabilities_that_it_predicts(task):
    network = cg.GRU(steps=3, reset="block").fit(cg.simulate(task, "rw", 4, seed=0).trials)
    envs = cg.RecordVectorTrials(task.make_vec(2))
    agent, (observations, _), played = network.agent(envs, seed=0), envs.reset(seed=0), []
    for _ in range(task.n_trials):
        played.append(agent.probabilities(observations))
        actions = agent.act(observations)
        following, rewards, *_ = envs.step(actions)
        agent.update(observations, actions, rewards)
        observations = following
    expected = network.probabilities(envs.trials)
    np.testing.assert_allclose(
        np.swapaxes(played, 0, 1).reshape(expected.shape), expected, atol=1e-4
    )


def test_missed_trials_and_uneven_people_pass_the_checks_on_predictors(trials):
    missed = np.random.default_rng(0).random(len(trials)) < 0.1
    table = trials.assign(
        choice=trials["choice"].mask(missed), outcome=trials["outcome"].mask(missed)
    )
    table = table[(table["participant"] != "sim003") | (table["trial"] <= 9)]
    result = cg.cross_validate(table, cg.GRU(steps=5), 1, split="trial", reset="block", workers=1)
    assert np.isfinite(result.comparison["log_likelihood"]).all()


@pytest.mark.parametrize("study", ["fontanesi2019", "gagne2020"])
def test_shown_outcomes_and_magnitudes_pass_the_checks_on_predictors(shared, study):
    table = cg.read_trials(shared / "data" / study / "trials.csv")
    table = table[table["participant"].isin(table["participant"].unique()[:6])]
    result = cg.cross_validate(table, cg.GRU(steps=3), 2, reset="block", workers=1)
    assert np.isfinite(result.comparison["log_likelihood"]).all()


def test_a_seed_fixes_it_and_the_callers_random_state_is_left_alone(trials):
    state = torch.get_rng_state()
    found = [cg.GRU(steps=2, seed=seed).fit(trials).probabilities(trials) for seed in (0, 0, 1)]
    assert np.array_equal(found[0], found[1]) and not np.array_equal(found[0], found[2])
    assert torch.equal(state, torch.get_rng_state())


def test_it_must_be_trained_first(trials):
    with pytest.raises(ValueError, match="not trained"):
        cg.GRU().probabilities(trials)
