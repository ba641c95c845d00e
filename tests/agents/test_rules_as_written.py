"""A rule is computed as Python would compute it, or refused with its line, on every call."""

import itertools
import math
import pickle
import random
import threading
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pytest
from scipy import stats

import choicegym as cg
from choicegym.agents.compiler import cache, symbols
from choicegym.agents.compiler.tracing import trace

TRIALS = cg.simulate("risk", "rw", n=3, seed=0).trials
VALUES = {"learning_rate": 0.3, "inverse_temperature": 1.5}
GAIN, LAST, MEMORY, HISTORY, ARRAY = 1.0, 0.0, {"last": 0.0}, [], np.zeros(1)
COUNTER, GENERATOR = itertools.count(), np.random.default_rng(0)


def score(p, option):
    return p.inverse_temperature * option.value


def learning_from(utility):
    def learn(p, chosen, other, outcome):
        chosen.value += p.learning_rate * (utility(outcome) - chosen.value)

    return cg.Model("mine", list(VALUES), {"value": 0.0}, score=score, learn=learn)


def total(model, trials=TRIALS, **values):
    return cg.log_likelihood(trials, model, VALUES | values).sum()


def in_a_global(r):
    global LAST
    r, LAST = r + LAST, r
    return r


def in_a_closure():
    last = 0.0

    def utility(r):
        nonlocal last
        r, last = r + last, r
        return r

    return utility


def in_a_dict(r):
    r, MEMORY["last"] = r + MEMORY["last"], r
    return r


def in_a_list(r):
    HISTORY.append(1)
    return r / len(HISTORY)


def in_an_array(r):
    ARRAY[0] += 1
    return r / ARRAY[0]


def in_a_default(r, seen=[]):  # noqa: B006
    seen.append(r)
    return r + seen[0]


class InAnObject:
    last = 0.0

    def __call__(self, r):
        r, self.last = r + self.last, r
        return r


def caught(r):
    try:
        return {1: 1.0, -1: -2.0}[r]
    except Exception:
        return r


@lru_cache
def cached(r):
    return r


@pytest.mark.parametrize(
    ("utility", "cause"),
    [
        (in_a_global, "remembers something in `LAST`"),
        (in_a_closure(), "remembers something in `last`"),
        (in_a_dict, "remembers something in `MEMORY`"),
        (in_a_list, "remembers something in `HISTORY`"),
        (in_an_array, "remembers something in `ARRAY`"),
        (in_a_default, "remembers something in `a default argument`"),
        (InAnObject(), "remembers something"),
        (InAnObject().__call__, "remembers something"),
        (lambda r: r * (next(COUNTER) < 50), "`COUNTER` remembers"),
        (lambda r: r * (random.random() > 1e-6), "differs from run to run"),
        (lambda r: r * (np.random.rand() > 1e-6), "differs from run to run"),  # noqa: NPY002
        (lambda r: r * (GENERATOR.random() > 1e-6), "differs from run to run"),
        (lambda r: r * (stats.uniform.rvs() > 1e-6), "differs from run to run"),
        (caught, "`try`"),
        (cached, "dict, set or cache"),
        (lambda r: r if type(r) is float else 0, "number's type"),
        (lambda r: [0.0, 1.0, 3.0][int(r)], "as an index"),
        (lambda r: r == "win", "only numbers"),
        (lambda r: r.real_part, "real_part"),
        (lambda r: math.erf(r), "cannot compile"),
        (lambda r: r + undefined, "undefined"),  # noqa: F821
    ],
)
def test_what_cannot_be_compiled_is_refused_every_time_with_its_line(utility, cause):
    model = learning_from(utility)
    for use in (total, total, lambda model: cg.simulate("risk", model, 1)):
        with pytest.raises(ValueError, match=cause) as refusal:
            use(model)
        assert "test_rules_as_written.py, line" in str(refusal.value)
        assert not {"Symbol", "SimpleNamespace", "Named"} & set(str(refusal.value).split("'"))
    assert (LAST, MEMORY, HISTORY, ARRAY[0]) == (0, {"last": 0}, [], 0)


def without_an_else(r):
    if r >= 0:
        weight = 1.0
    elif r < 0:
        weight = 1.7
    return weight * r


def with_an_assert(r):
    assert -2 <= r <= 2, f"{r:.1f} is out of range"
    return r / 2


def with_a_raise(r):
    if r in (-2, -1, 0):
        return -1.0
    if r in (1, 2):
        return 1.0
    raise ValueError(f"unexpected outcome {r}")


@pytest.mark.parametrize(
    "utility",
    [
        without_an_else,
        with_an_assert,
        with_a_raise,
        lambda r: r // 2 + r % 2 / 3 + (r / 3) % -0.4,
        lambda r: round(r / 2) + int(r * 0.7) + math.ceil(r / 4),
        lambda r: r if isinstance(r, float) else 0.0,
        lambda r: 0.0 if r is None or math.isnan(r) else r,
    ],
)
def test_ordinary_python_gives_what_it_says(utility):
    recoded = TRIALS.assign(outcome=TRIALS["outcome"].map(utility)).drop(columns="forgone")
    assert total(learning_from(utility)) == pytest.approx(total("rw", recoded), abs=1e-9)


@pytest.mark.parametrize("use", [total, cg.fit, lambda m, t: cg.regressors(t, m, VALUES)])
def test_an_assert_that_fails_on_a_late_trial_is_reported(use):
    trials = TRIALS.drop(columns="forgone")
    trials.loc[700, "outcome"] = 5.0
    model = learning_from(with_an_assert)
    with pytest.raises(ValueError, match=r"(?s)'sim002' in row 700.*5.0 is out of range.*assert"):
        cg.fit(trials, model) if use is cg.fit else use(model, trials)


def test_draws_in_another_thread_are_not_the_rules():
    stop = threading.Event()

    def draw():
        while not stop.wait(1e-4):
            random.random()

    thread = threading.Thread(target=draw)
    thread.start()
    try:
        assert len({trace(cg.get_model("hybrid")).fingerprint for _ in range(20)}) == 1
    finally:
        stop.set()
        thread.join()


def test_a_tie_stays_a_tie():
    def greedy(p, first, second):
        lead = p.inverse_temperature * first.value - p.inverse_temperature * second.value
        return 2.0 if lead > 0 else -2.0 if lead < 0 else 0.0

    model = replace(learning_from(float), state={"value": 0.3}, score=None, preference=greedy)
    first_trials = TRIALS[TRIALS["trial"] == 1]
    assert total(model, first_trials, inverse_temperature=1.1) == pytest.approx(6 * math.log(0.5))


@pytest.mark.parametrize("use", [total, lambda model: cg.fit(TRIALS, model)])
def test_a_fault_in_the_compiler_is_caught_in_use(use, monkeypatch):
    monkeypatch.setitem(symbols.FUNCTIONS, "tanh", lambda x: x)
    with pytest.raises(ValueError, match="does not compile to what its Python computes"):
        use(learning_from(lambda r: math.tanh(r)))


def test_a_fit_never_runs_an_edited_rule(monkeypatch):
    fit = cg.fit(TRIALS, learning_from(lambda r: GAIN * r), "map")
    before = fit.regressors()
    monkeypatch.setitem(globals(), "GAIN", -1.0)
    assert fit.regressors().equals(before)
    with pytest.raises(ValueError, match="not the one that was fitted"):
        _ = fit.model
    monkeypatch.undo()
    assert fit.model.name == "mine"


@pytest.mark.parametrize(
    "name", ["hybrid+trace+initial_value", "rw+lapse+side_bias+forgetting", "prl_rp_multipleB"]
)
def test_models_with_additions_and_their_fits_pickle(name):
    fit = cg.fit(TRIALS, cg.get_model(name), "map")
    copy = pickle.loads(pickle.dumps(fit))
    assert copy.regressors().equals(fit.regressors())
    assert copy.model.name == name


def reading_the_other(update):
    def learn(p, chosen, other, outcome):
        chosen.value += p.learning_rate * (outcome - chosen.value)
        other.value += update(other)

    return replace(learning_from(float), learn=learn)


def test_forgetting_refuses_a_value_that_is_set_without_learning():
    model = reading_the_other(lambda other: np.where(other.shown, other.outcome, 0))
    with pytest.raises(ValueError, match="under an `if`"):
        total(model + "forgetting", forgetting=0.2)


@pytest.mark.parametrize(
    "use", [total, lambda m: cg.fit(TRIALS, m), lambda m: cg.simulate("risk", m, 1)]
)
def test_an_outcome_that_was_not_shown_is_named_as_the_cause(use):
    with pytest.raises(ValueError, match=r"(row 0|trial 1 of a run), .*`value`.*if other.shown"):
        use(reading_the_other(lambda other: other.shown * other.outcome))


def test_a_table_must_say_where_outcomes_were_shown():
    model, logged = reading_the_other(lambda o: o.outcome if o.shown else 0), TRIALS.copy()
    logged.attrs = {}
    with pytest.raises(ValueError, match="forgone_shown"):
        cg.fit(logged, model, "map")
    assert (
        cg.fit(logged.assign(forgone_shown=0), model, "map").bic == cg.fit(TRIALS, "rw", "map").bic
    )


def test_an_assert_that_fails_in_a_simulation_is_reported():
    with pytest.raises(ValueError, match=r"(?s)trial 1 of a run.*out of range.*assert"):
        cg.simulate(cg.ReversalTask(payoffs=(5, -5)), learning_from(with_an_assert), 1)


def test_a_damaged_cache_is_compiled_afresh(tmp_path, monkeypatch):
    monkeypatch.setenv("CHOICEGYM_CACHE", str(tmp_path))
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    model = learning_from(lambda r: r * 0.987)
    expected = total(model)
    for suffix in (".nbc", ".nbi", ".py"):
        (path,) = tmp_path.rglob(f"*{suffix}")
        path.write_bytes(path.read_bytes()[:50])
        cache.load.cache_clear()
        assert total(model) == expected
        assert path.stat().st_size > 50
