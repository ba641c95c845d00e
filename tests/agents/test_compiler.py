"""Users' own rules: what compiles, what is refused, and what the cache may never do."""

import math
import os
import subprocess
import sys
from math import exp
from types import SimpleNamespace

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

import choicegym as cg
from choicegym.agents.compiler import lanes
from choicegym.agents.links import Link

TRIALS = cg.simulate("risk", "rw", n=2, seed=0).trials
VALUES = {"learning_rate": 0.3, "inverse_temperature": 1.5, "shape": 0.7}
SCALE = 1.0


def softmax(p, first, second):
    return p.inverse_temperature * (first.value - second.value)


def model_with(utility, idle=None):
    def learn(p, chosen, other, outcome):
        chosen.value += p.learning_rate * (utility(p, outcome, chosen.value) - chosen.value)

    declared = ["learning_rate", "inverse_temperature", cg.Parameter("shape", "log")]
    return cg.Model("mine", declared, {"value": 0.0}, softmax, learn, idle)


def plain_python(model):
    """The log-likelihood by running the rule's own functions, with no compiler."""
    p, total = SimpleNamespace(**VALUES), 0.0
    for _, block in TRIALS.groupby(["participant", "block"]):
        state = {option: SimpleNamespace(value=0.0) for option in set(block["left"])}
        for row in block.itertuples():
            other = row.right if row.choice == row.left else row.left
            total += math.log(expit(softmax(p, state[row.choice], state[other])))
            model.learn(p, state[row.choice], state[other], row.outcome)
            for option in state.keys() - {row.left, row.right} if model.idle else ():
                model.idle(p, state[option], state[row.choice])
    return total


@numba.njit
def halved(x):
    return x / 2


def laddered(p, r, v):
    for step in (1.5, 0.5, -0.5):
        if r > step and not v > r:
            return step * p.shape
    return -2.0 if r < 0 or v < -1 else 0.0


@pytest.mark.parametrize(
    "utility",
    [
        lambda p, r, v: math.copysign(abs(r) ** p.shape, r),
        lambda p, r, v: np.sign(r) * np.log1p(np.abs(r) * p.shape),
        lambda p, r, v: math.tanh(r / p.shape) + exp(-(v**2)) + math.sqrt(p.shape),
        lambda p, r, v: max(min(r, p.shape), -1) + float(r > v) + expit(v),
        lambda p, r, v: np.where(r > 0, p.shape * r, np.clip(r, -p.shape, 0)) + 2**v / 9,
        lambda p, r, v: (r, p.shape)[r == 0] + halved(v) + np.float64(0.1) * v,
        lambda p, r, v: np.sign(r) * abs(r) ** p.shape,
        laddered,
    ],
)
def test_a_compiled_rule_equals_its_python(utility):
    model = model_with(utility)
    assert cg.log_likelihood(TRIALS, model, VALUES).sum() == pytest.approx(
        plain_python(model), abs=1e-9
    )


def test_options_not_on_offer_can_be_forgotten():
    def forget(p, option, chosen):
        option.value *= p.shape

    model = model_with(lambda p, r, v: r, forget)
    expected = pytest.approx(plain_python(model), abs=1e-9)
    assert cg.log_likelihood(TRIALS, model, VALUES).sum() == expected
    assert cg.regressors(TRIALS, model, VALUES)["log_likelihood"].sum() == expected


def test_a_changed_constant_never_runs_stale_code(monkeypatch):
    model = model_with(lambda p, r, v: SCALE * r)
    before = cg.log_likelihood(TRIALS, model, VALUES).sum()
    monkeypatch.setitem(globals(), "SCALE", 2.0)
    after = cg.log_likelihood(TRIALS, model, VALUES).sum()
    assert after == pytest.approx(plain_python(model)) != before


def endless(p, r, v):
    while r > v:
        r = r - 1
    return r


@pytest.mark.parametrize(
    ("utility", "message"),
    [
        (lambda p, r, v: p.shap * r, "shap"),
        (lambda p, r, v: np.sin(r), "sin is not among"),
        (lambda p, r, v: math.erf(r), "cannot compile `learn`"),
        (lambda p, r, v: setattr(p, "shape", r) or r, "changes p.shape"),
        (lambda p, r, v: r + np.random.default_rng().normal(), "different arithmetic"),
        (endless, "loop whose length"),
        (lambda p, r, v: np.log(r - 5), "not a number"),
    ],
)
def test_a_rule_that_cannot_work_is_refused_by_cause(utility, message):
    with pytest.raises(ValueError, match=message):
        cg.log_likelihood(TRIALS, model_with(utility), VALUES)


def test_undeclared_state_is_refused():
    def learn(p, chosen, other, outcome):
        chosen.valeu = outcome

    model = cg.Model("typo", ["inverse_temperature"], {"value": 0}, softmax, learn)
    with pytest.raises(ValueError, match=r"chosen\.valeu, which is not declared"):
        cg.simulate("risk", model, n=1)


@numba.njit
def exp_and_log(floats):
    values = lanes.as_lanes(floats)
    values[1], values[2] = lanes.exp(values[0]), lanes.log(values[2])
    values[3] = 1.0 + lanes.decay(values[0])


@given(
    st.lists(
        st.floats(-700, 700, allow_subnormal=False), min_size=lanes.WIDTH, max_size=lanes.WIDTH
    )
)
def test_vector_exp_and_log(numbers):
    floats = np.array([numbers, numbers, np.abs(numbers), numbers])
    exp_and_log(floats)
    with np.errstate(divide="ignore"):
        expected = [np.exp(numbers), np.log(np.abs(numbers)), 1 + np.exp(-np.abs(numbers))]
    np.testing.assert_allclose(floats[1:], expected, rtol=2e-14)


@given(
    st.floats(-4, 4), st.sampled_from([Link("log"), Link("logit", 0.5, 1), Link("hbayesdm", 0, 10)])
)
def test_links_invert(x, link):
    assert link.to_linked(link.to_natural(x)) == pytest.approx(x, abs=1e-8)


COUNT_COMPILATIONS = """
from numba.core import event
import choicegym as cg
with event.install_recorder("numba:compile") as compiled:
    trials = cg.simulate("reversal", "rw", n=4, seed=0).trials
    cg.fit(trials, "rw").regressors()
print(len(compiled.buffer))
"""


def test_a_second_process_compiles_nothing_with_no_cache_in_the_install_folder(tmp_path):
    # Root can write anywhere, so leave Numba only the place that it uses for a read-only install.
    environment = os.environ | {
        "CHOICEGYM_CACHE": str(tmp_path / "kernels"),
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserWideCacheLocator",
    }
    command = [sys.executable, "-c", COUNT_COMPILATIONS]
    first, second = (int(subprocess.check_output(command, env=environment)) for _ in range(2))
    assert first > 0
    assert second == 0


def test_a_rule_that_returns_its_new_value_instead_of_setting_it_is_refused():
    model = cg.Model("lost", ["inverse_temperature"], {"value": 0}, softmax, lambda p, c, o, r: r)
    with pytest.raises(ValueError, match="changes no state"):
        cg.fit(TRIALS, model)


@pytest.mark.filterwarnings("ignore::choicegym.ConvergenceWarning")
def test_a_root_of_a_state_that_starts_at_zero_has_a_gradient():
    model = model_with(lambda p, r, v: r + p.shape * math.sqrt(v * v) / 10)
    fit = cg.fit(TRIALS, model, "mcmc", draws=50, warmup=50, extend=False)
    assert np.isfinite(fit.individuals).all().all()
