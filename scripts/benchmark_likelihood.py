"""The likelihood beside a JAX scan: one core, float64, 1,024 parameter sets a participant.

Both sides get encoded arrays and natural-scale parameters, and must agree. Needs the `peers` extra
and Linux, to pin the process. Hold Numba to AVX2 with NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES=.
"""

import os
import sys
import timeit

os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

import jax
import numpy as np
import peer_models
from user_model import forgetful

import choicegym as cg
from choicegym.agents.compiler.kernels import Kernels
from choicegym.fitting.likelihood.choices import encode_choices
from choicegym.fitting.likelihood.problem import Likelihood
from choicegym.trials.index import index_trials

SETS, TARGET = 1024, 10
CASES = [
    ("reversal", cg.ReversalTask(conditions=["LVLN"]), cg.get_model("fu_rp_ip"), 152),
    ("risk", cg.RiskTask(), cg.get_model("hybrid"), 51),
    ("risk", cg.RiskTask(), forgetful, 51),
]


def measure(task, model, n):
    trials = cg.simulate(task, model, n, seed=0).trials
    rng, count = np.random.default_rng(0), len(model.parameters)
    linked = [p.centre + p.spread / 2 * rng.standard_normal((n, SETS)) for p in model.parameters]
    values = np.array([p.link.to_natural(x) for p, x in zip(model.parameters, linked, strict=True)])

    choices = encode_choices(index_trials(trials))
    blocks = len(choices.scored)
    likelihood = Likelihood(
        choices,
        Kernels(model),
        np.arange(blocks),
        [cg.Link("identity")] * count,
        np.tile(np.eye(count), (blocks, 1, 1)),
        np.zeros((blocks, count)),
    )
    points, origins = np.moveaxis(values, 0, -1).copy(), np.zeros((n, count))

    def ours():
        return likelihood.around(likelihood.units, origins, np.eye(count), points)

    scan = jax.jit(getattr(peer_models, model.name))
    inputs = (
        [jax.numpy.asarray(v.repeat(blocks // n, axis=0)) for v in values],
        peer_models.encode(trials),
    )

    def theirs():
        return scan(*inputs).block_until_ready()

    gap = abs(ours() - np.asarray(theirs()).reshape(n, -1, SETS).sum(axis=1)).max()
    assert gap < 1e-8, gap
    seconds = np.median(
        [[timeit.timeit(f, number=1) for f in (ours, theirs)] for _ in range(7)], axis=0
    )
    return *(1e9 * seconds / (SETS * len(trials))), gap


print(
    "| Task, model | Ours, ns a trial | JAX | Ratio | Largest difference |\n|---|---|---|---|---|"
)
ratios = []
for name, task, model, n in CASES:
    ours, theirs, gap = measure(task, model, n)
    ratios.append(theirs / ours)
    print(f"| {name}, `{model.name}` | {ours:.2f} | {theirs:.1f} | {ratios[-1]:.0f}× | {gap:.0e} |")
sys.exit(bool(min(ratios) < TARGET))
