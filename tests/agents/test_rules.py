"""Each rule against numbers worked by hand, or an independent calculation."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest

import choicegym as cg

RATES = {"learning_rate_pos": 0.5, "learning_rate_neg": 0.25}


def run(model, choices, outcomes, **parameters):
    """The regressors of a two-option run, with one more trial to show the final state."""
    trials = pd.DataFrame(
        {
            "participant": "p",
            "left": "a",
            "right": "b",
            "choice": [*choices, "a"],
            "outcome": [*outcomes, 0],
        }
    ).assign(trial=lambda table: table.index)
    if "inverse_temperature" in cg.get_model(model).parameter_names:
        parameters.setdefault("inverse_temperature", 2.0)
    return cg.regressors(trials, model, parameters)


@pytest.mark.parametrize(
    ("model", "parameters", "values"),
    [
        ("rw", {"learning_rate": 0.5}, [0, 1, 0.5, 0.75]),
        ("asymmetric", RATES, [0, 1, 0.75, 0.875]),
        ("utility", {"learning_rate": 0.5, "utility_weight": 2}, [0, 2, 1, 1]),
        ("hybrid", RATES | {"utility_weight": 2}, [0, 2, 1.5, 1.375]),
        ("rp", RATES, [0, 1, 0.75, 0.875]),
        ("rw+initial_value", {"learning_rate": 0.5, "initial_value": 4}, [4, 3, 1.5, 1.25]),
    ],
)
def test_values_after_outcomes_of_2_0_and_1(model, parameters, values):
    assert run(model, "aaa", [2, 0, 1], **parameters)["value_left"].tolist() == values


def test_rp_picks_its_rate_by_outcome_where_asymmetric_picks_by_error():
    assert run("rp", "aa", [4, 1], **RATES)["value_left"].iloc[-1] == 1.5
    assert run("asymmetric", "aa", [4, 1], **RATES)["value_left"].iloc[-1] == 1.75


def test_the_trace_joins_the_logit_outside_beta():
    found = run("rw+trace", "ab", [1, 0], learning_rate=0.5, trace_rate=0.25, perseveration=3)
    assert found["trace_left"].tolist() == [0, 0.25, 0.1875]
    assert found["probability_left"].iloc[-1] == pytest.approx(
        1 / (1 + math.exp(-(2 * 0.5 + 3 * (0.1875 - 0.25))))
    )


def test_win_stay_lose_shift():
    found = run("wsls", "aab", [1, -1, -1], lapse=0.2)
    assert found["probability_left"].tolist() == pytest.approx([0.5, 0.9, 0.1, 0.9])


def test_the_bayesian_observer_equals_enumerating_every_history():
    choices, outcomes, hazard, win = "abbab", [1, -1, 1, 1, -1], 0.2, 0.8
    weights = {"a": 0.0, "b": 0.0}
    for better in itertools.product("ab", repeat=6):
        weight = math.prod(hazard if x != y else 1 - hazard for x, y in itertools.pairwise(better))
        for state, choice, outcome in zip(better, choices, outcomes, strict=False):
            weight *= win if (state == choice) == (outcome > 0) else 1 - win
        weights[better[-1]] += weight
    found = run("bayes", choices, outcomes, hazard=hazard, win_probability=win)
    assert found["value_left"].iloc[-1] == pytest.approx(weights["a"] / sum(weights.values()))


def test_the_volatile_kalman_filter_tracks_one_belief_whichever_option_is_chosen():
    mean, variance, volatility, rate, noise, means = 0.0, 0.5, 1.5, 0.3, 0.5, [0.0]
    for a_won in [1, 0, 0, 1]:
        gain = (variance + volatility) / (variance + volatility + noise)
        step = math.sqrt(variance + volatility) * (a_won - 1 / (1 + math.exp(-mean)))
        # Equations 17 to 19 reduce to this, since the new variance is gain * noise.
        mean, variance, volatility = (
            mean + step,
            gain * noise,
            volatility + rate * (step**2 + gain * variance - gain * volatility),
        )
        means.append(mean)
    found = run(
        "vkf",
        "abab",
        [1, 1, -1, -1],
        volatility_rate=rate,
        initial_volatility=1.5,
        observation_noise=noise,
    )
    np.testing.assert_allclose(found["mean_left"], means)


def test_hbayesdm_names_take_the_sign_only_where_hbayesdm_does():
    signed = run("prl_rp", "aa", [25, -25], **RATES)
    pd.testing.assert_frame_equal(signed, run("rp", "aa", [1, -1], **RATES))
    assert run("bandit2arm_delta", "a", [25], learning_rate=0.5)["value_left"].iloc[-1] == 12.5


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("qlearn", "Unknown model"),
        ("rw+habit", "Unknown addition"),
        ("bayes+initial_value", "add up to 1"),
    ],
)
def test_wrong_names_are_refused(name, message):
    with pytest.raises(ValueError, match=message):
        cg.get_model(name)
