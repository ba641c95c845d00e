"""The likelihood beside a JAX scan: one core, float64, 1,024 parameter sets a participant.

Both sides get encoded arrays and natural-scale parameters, and must agree. Needs the `peers` extra
and Linux, to pin the process. Hold Numba to AVX2 with NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES=.
"""

import os
import sys
import time
import timeit

os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

import jax
import numpy as np
import peer_models
from user_model import forgetful

import choicegym as cg
from choicegym.fitting.design.settings import read_structure
from choicegym.fitting.likelihood.problem import Problem
from choicegym.fitting.preparation import prepare
from choicegym.trials.index import index_trials

SETS, TARGET = 1024, 10
ONE_BLOCK = {"conditions": ["LVLN"]}
AMOUNTS = cg.ReversalTask(block_order=["LVLN", "HVLN"], magnitudes=(0.01, 1), trials_per_block=135)
# The peer's function, the task, the model, the participants, and what the model is split by.
CASES = [
    ("fu_rp_ip", cg.ReversalTask(**ONE_BLOCK), "fu_rp_ip", 152, None),
    ("hybrid", "risk", "hybrid", 51, None),
    ("forgetful", "risk", forgetful, 51, None),
    ("four_options", cg.ReversalTask(options=4, **ONE_BLOCK), "rw", 152, None),
    ("additive", AMOUNTS, "additive", 80, {"learning_rate": "volatility"}),
]


def our_side(task, model, n, by):
    """The trials, values as [effect, participant, set], and a call that scores them."""
    model, reset = cg.get_model(model), "participant" if by else "block"
    trials, rng = cg.simulate(task, model, n, reset=reset, seed=0).trials, np.random.default_rng(0)
    structure = read_structure(model, by, None, None, None, None, False)
    links = dict.fromkeys(model.parameter_names, "identity")
    _, design, choices, *_ = prepare(index_trials(trials), model, structure, reset, None, links)
    count = len(design.effects)
    likelihood = Problem(design, choices, np.arange(len(design.stretches)), np.arange(count))
    declared = dict(zip(model.parameter_names, model.parameters, strict=True))
    values = np.array(
        [
            p.link.to_natural(p.centre + p.spread / 2 * rng.standard_normal((n, SETS)))
            for p in (declared[effect.parameters[0].name] for effect in design.effects)
        ]
    )
    points, origins = np.moveaxis(values, 0, -1).copy(), np.zeros((n, count))
    return (
        trials,
        values,
        lambda: likelihood.around(likelihood.units, origins, np.eye(count), points),
    )


def measure(name, task, model, n, by):
    trials, values, ours = our_side(task, model, n, by)
    general = name in ("four_options", "additive")
    data = (peer_models.encode_general if general else peer_models.encode)(trials)
    scan = jax.jit(getattr(peer_models, name))
    inputs = [jax.numpy.asarray(v.repeat(data[0].shape[1] // n, axis=0)) for v in values], data

    def theirs():
        return scan(*inputs).block_until_ready()

    gap = abs(ours() - np.asarray(theirs()).reshape(n, -1, SETS).sum(axis=1)).max()
    assert gap < 1e-8, gap
    return *nanoseconds(trials, ours, theirs), gap


def nanoseconds(trials, *calls):
    """The processor time of each call, for one trial and parameter set."""
    timers = [timeit.Timer(call, timer=time.process_time) for call in calls]
    seconds = np.median([[timer.timeit(1) for timer in timers] for _ in range(7)], axis=0)
    return 1e9 * seconds / (SETS * len(trials))


print("| Model | Ours, ns a trial | JAX | Ratio | Largest difference |\n|---|---|---|---|---|")
ratios = []
for case in CASES:
    ours, theirs, gap = measure(*case)
    ratios.append(theirs / ours)
    print(f"| {case[0]} | {ours:.2f} | {theirs:.1f} | {ratios[-1]:.1f}× | {gap:.0e} |", flush=True)
for options in (2, 3, 4, 8, 20):
    trials, _, call = our_side(cg.ReversalTask(options=options, **ONE_BLOCK), "rw", 80, None)
    print(f"rw with {options} options: {nanoseconds(trials, call)[0]:.2f} ns a trial")
sys.exit(bool(min(ratios) < TARGET))
