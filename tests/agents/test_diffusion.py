"""The diffusion's density and its draws, against long series, closed forms and quadrature."""

import math
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.integrate import cumulative_simpson, quad

import choicegym as cg
from choicegym.agents.models.catalogue import get_model

TERMS = np.arange(-200, 201)


def long_series(time, drift, boundary, distance):
    """The log-density at the bound `distance` away, with `drift` towards it, from 400 terms."""
    u = time / boundary**2
    if u < 1.5:
        images = distance + 2 * TERMS
        total = images @ np.exp((distance**2 - images**2) / (2 * u))
        log = math.log(total) - distance**2 / (2 * u) - math.log(2 * math.pi * u**3) / 2
    else:
        k = np.arange(1, 401)
        total = (k * np.sin(k * np.pi * distance)) @ np.exp((1 - k * k) * np.pi**2 * u / 2)
        log = math.log(np.pi * total) - np.pi**2 * u / 2
    return log - 2 * math.log(boundary) + drift * boundary * distance - drift**2 * time / 2


def closed_form(drift, boundary, distance):
    if drift == 0:
        return 1 - distance
    return math.expm1(-2 * drift * boundary * (1 - distance)) / math.expm1(-2 * drift * boundary)


def shown_drift(p, option):
    return option.drift


SHOWN = cg.Model(
    "shown", [], {}, score=shown_drift, learn=lambda p, c, o, outcome: None, option_inputs=["drift"]
)


@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize("outliers", [0, 0.05])
def test_the_compiled_density_is_within_a_millionth_of_a_long_series(bias, outliers):
    rng, count = np.random.default_rng(0), 3000
    values = pd.DataFrame(
        {
            "boundary": np.exp(rng.uniform(math.log(0.05), math.log(30), count)),
            "non_decision_time": rng.uniform(0.01, 1, count),
            "start_point": rng.uniform(0.01, 0.99, count) if bias else 0.5,
        },
        index=pd.Index([f"p{number:04}" for number in range(count)], name="participant"),
    )
    time = np.exp(rng.uniform(math.log(0.01), math.log(20), count))
    drift, first = rng.normal(0, 5, count), rng.random(count) < 0.5
    trials = pd.DataFrame(
        {"participant": values.index, "trial": 1, "left": "A", "right": "B", "outcome": 1.0}
    ).assign(
        choice=np.where(first, "A", "B"),
        left_drift=np.where(first, drift, 0),
        right_drift=np.where(first, 0, drift),
        rt=time + values["non_decision_time"].to_numpy(),
    )
    model = SHOWN + f"ddm(outliers={outliers}{' bias' * bias})"
    distance = np.where(first, 1 - values["start_point"], values["start_point"])
    expected = np.array(list(map(long_series, time, drift, values["boundary"], distance)))
    if outliers:
        expected = np.logaddexp(expected + math.log(0.95), math.log(0.005))
    values = values[list(model.parameter_names)]
    found = cg.log_likelihood(trials, model, values)[values.index]
    assert np.abs(found - expected).max() < 1e-7
    assert np.abs(cg.regressors(trials, model, values)["log_likelihood"] - expected).max() < 1e-7


def responding(text, boundary, start, first):
    model = get_model(f"random+ddm({text})")
    p = SimpleNamespace(boundary=boundary, non_decision_time=0.3, start_point=start)

    def density(rt, drift):
        return math.exp(model.timed_response(p, drift, SimpleNamespace(first=first, rt=rt)))

    return model, p, density


@given(
    st.one_of(st.just(0.0), st.floats(-6, 6).map(lambda drift: round(drift, 4))),
    st.floats(0.4, 4),
    st.one_of(st.just(0.5), st.floats(0.1, 0.9)),
    st.booleans(),
)
def test_the_density_integrates_to_the_probability_of_the_choice(drift, boundary, start, first):
    model, p, density = responding("outliers=0" + " bias" * (start != 0.5), boundary, start, first)
    area, _ = quad(
        lambda x: math.exp(x) * density(0.3 + math.exp(x), drift), -14, 6, epsabs=0, limit=200
    )
    expected = closed_form(drift, boundary, 1 - start if first else start)
    assert area == pytest.approx(expected, rel=1e-6)
    alone = model.response(p, drift, SimpleNamespace(first=first))
    assert math.exp(alone) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("text", "drift", "boundary", "start", "first"),
    [
        ("outliers=0", 0.0, 1.5, 0.5, True),
        ("outliers=0", -2.5, 2.0, 0.5, True),
        ("outliers=0", 40.0, 0.8, 0.5, False),
        ("bias outliers=0", 0.4, 1.5, 0.9, False),
        ("bias outliers=0", 1e-9, 2.5, 0.9, True),
        ("", -1.5, 1.5, 0.5, True),
        ("bias outliers=0.2 window=9", 1.0, 1.2, 0.3, True),
    ],
)
def test_drawn_times_follow_the_density(text, drift, boundary, start, first):
    model, p, density = responding(text, boundary, start, first)
    chance, count = math.exp(model.response(p, drift, SimpleNamespace(first=first))), 200_000
    given = (np.full(count, value) for value in (drift, first, chance))
    times = model.draw_times(p, *given, np.random.default_rng(1))
    window = 9 if "window" in text else 5
    grid = np.concatenate([np.linspace(0, 0.3, 50), 0.3 + np.geomspace(1e-5, 60, 4000)])
    # What is left at a time of 0 is the outliers' density, which ends with their window.
    floor = density(0, drift)
    own = cumulative_simpson([density(rt, drift) - floor for rt in grid], x=grid, initial=0)

    def reached(rt):
        return (np.interp(rt, grid, own) + floor * np.minimum(rt, window)) / chance

    assert stats.kstest(times, reached).pvalue > 0.001
    assert stats.kstest(0.3 + (times - 0.3) * 1.03, reached).pvalue < 0.001


def test_settings_have_one_spelling_that_reads_back():
    model = get_model("rw+DDM(window=10, outliers = 0.02, bias)+trace")
    assert model.name == "rw+ddm(bias outliers=0.02 window=10)+trace"
    assert get_model(model.name).name == model.name
    assert get_model("rw+ddm(outliers=0.05)").name == "rw+ddm"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("rw+ddm(outliers=5)", "share from 0"),
        ("rw+ddm(outliers=nan)", "share from 0"),
        ("rw+ddm(outliers)", "outliers=SHARE"),
        ("rw+ddm(bias=1)", "not 'bias=1'"),
        ("rw+ddm(window=5000)", "600 seconds"),
        ("rw+ddm+ddm(bias)", "already has response times"),
        ("rw+lapse+ddm", "Leave out \\+lapse"),
        ("rw+ddm+lapse", "at random"),
    ],
)
def test_bad_settings_are_refused(name, message):
    with pytest.raises(ValueError, match=message):
        get_model(name)
