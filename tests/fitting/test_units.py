"""The outcomes' unit changes no rate and no comparison."""

import numpy as np
import pytest

import choicegym as cg
from choicegym.agents.compiler.tracing import trace
from choicegym.agents.units import in_units

TRIALS = cg.simulate(cg.ReversalTask(conditions=["LVLN"]), "fu_rp_ip", 16, seed=0).trials


def powers(model, size=1000.0, fixed=None, **sizes):
    """The power of `size` by which each parameter's default range is scaled, where it is."""
    model, found = cg.get_model(model), {}
    scaled = in_units(model, trace(model), {"outcome": size, **sizes}, fixed)
    for old, new in zip(model.parameters, scaled, strict=True):
        ratio = new.typical / old.typical if old.typical else new.spread / old.spread
        found[old.name] = round(np.log(ratio) / np.log(size), 6)
    return {name: power for name, power in found.items() if power}


BETA = {"inverse_temperature": -1}


@pytest.mark.parametrize("size", [0.01, 1000.0])
@pytest.mark.parametrize(
    ("model", "expected"),
    [
        *((name, BETA) for name in ("rw", "hybrid", "ewa", "confirmation", "rp+trace+side_bias")),
        *((name, {}) for name in ("wsls", "bayes", "vkf", "additive", "prl_fictitious_rp")),
        ("fu_rp_ip+lapse", BETA | {"indecision_point": 1}),
        ("rw+initial_value+forgetting", BETA | {"initial_value": 1}),
    ],
)
def test_built_in_parameters_scale_as_their_rules_imply(model, expected, size):
    assert powers(model, size) == expected


def mine(score, target, *parameters, **more):
    def learn(p, chosen, other, outcome):
        chosen.value += p.learning_rate * (target(p, outcome) - chosen.value)

    every = ["learning_rate", "inverse_temperature", *parameters]
    return cg.Model("mine", every, {"value": 0.0}, score=score, learn=learn, **more)


def plain(p, option):
    return p.inverse_temperature * option.value


def with_bonus(p, option):
    return p.inverse_temperature * (option.value + p.bonus * (option.position == 0))


@pytest.mark.parametrize(
    ("bonus", "power"),
    [
        (cg.Parameter("bonus"), 1),
        (cg.Parameter("bonus", spread=0.5, outcome_power=1), 1),
        (cg.Parameter("bonus", "logit(0, 2)", outcome_power=1), 1),
        (cg.Parameter("bonus", spread=50), None),
    ],
)
def test_a_users_parameter_scales_as_inferred_or_declared(bonus, power):
    found = powers(mine(with_bonus, lambda p, r: r, bonus))
    assert (found["inverse_temperature"], found.get("bonus")) == (-1, power)


def test_a_rule_that_converts_units_itself_is_not_scaled_twice():
    assert powers(mine(plain, lambda p, r: r / 1000)) == {}
    assert powers(mine(lambda p, o: plain(p, o) / 1000, lambda p, r: r)) == {}


def test_a_sensitivity_takes_the_unit_where_beta_is_fixed():
    model = mine(plain, lambda p, r: p.gain * r, cg.Parameter("gain", "log"))
    assert powers(model, fixed={"inverse_temperature": 1}) == {"gain": -1}


def test_an_inputs_weight_follows_the_inputs_unit():
    def score(p, option):
        return plain(p, option) + p.weight * option.price

    model = mine(score, lambda p, r: r, cg.Parameter("weight"), option_inputs=["price"])
    assert powers(model, price=1e6) == BETA | {"weight": -2}


@pytest.mark.parametrize("method", ["mle", "map", "laplace-em", "em", "mcmc"])
def test_every_method_is_indifferent_to_the_unit(method):
    one, *others = (
        cg.fit(TRIALS.assign(outcome=TRIALS["outcome"] * unit, forgone=None), "fu_rp_ip", method)
        for unit in (1, 0.01, 1000)
    )
    for unit, fit in zip((0.01, 1000), others, strict=True):
        medians = fit.population["median"] / [1, 1, unit, 1 / unit]
        tolerance = 0.03 if method == "mcmc" else 1e-3
        np.testing.assert_allclose(medians, one.population["median"], tolerance, tolerance)
        criteria = [cg.compare([found]).iloc[0, 0] for found in (fit, one)]
        assert criteria[0] == pytest.approx(criteria[1], abs=2 if method == "mcmc" else 0.05)


def test_a_fitted_power_of_large_amounts_is_refused_and_the_advice_works():
    power = cg.Parameter("power", "log", typical=0.8, spread=0.3)
    sizes = (TRIALS["outcome"] + 2) * (1 + TRIALS["trial"] % 3)
    found = []
    for unit in (100, 1e4):
        trials = TRIALS.assign(outcome=sizes * unit, forgone=None)
        with pytest.raises(ValueError, match="outcome / "):
            cg.fit(trials, mine(plain, lambda p, r: r**p.power, power), "map")
        divided = mine(plain, lambda p, r, size=5 * unit: (r / size) ** p.power, power)
        found.append(cg.fit(trials, divided, "map").bic)
    assert found[0] == pytest.approx(found[1], abs=0.01)


def test_a_fit_in_other_units_is_not_used_as_a_population_in_silence():
    fit = cg.fit(TRIALS.assign(outcome=TRIALS["outcome"] * 50, forgone=None), "rw")
    with pytest.warns(UserWarning, match="about 50"):
        cg.simulate("reversal", "rw", 2, population=fit)
