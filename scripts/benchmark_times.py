"""`+ddm` on the data of HDDM's tutorial: our fits, and our speed beside JAX and NumPyro.

Each part runs in a new process, timed from its start, on compiled code that is already cached.
NumPyro samples the posterior of `correlated=False, guessers=False`, and so do we beside it. The
likelihoods run on one core. Needs the `peers` extra.
"""

import argparse
import json
import os
import subprocess
import sys
import time
import timeit

MODEL, FIXED = "rw+initial_value+ddm", {"initial_value": 0.5}
PLAIN = {"correlated": False, "guessers": False}
SETS, NUMPYRO_DRAWS = 1024, 500


def our_fit(path, method, **options):
    import choicegym as cg

    return cg.fit(cg.read_trials(path), MODEL, method, fixed=FIXED, **options)


def sampled(path, **options):
    fit = our_fit(path, "mcmc", **options)
    table = fit.diagnostics[fit.diagnostics.index.str.match("mu |sigma ")]
    return {"converged": fit.converged, "ess": table["ess_bulk"].min(), **_means(fit)}


def _means(fit):
    own = fit.individuals[["boundary", "non_decision_time"]].to_dict()
    return {"means": [*fit.population["mu"], *fit.population["sigma"]], "individuals": own}


def em(path):
    our_fit(path, "em")
    wall, cpu = time.time(), time.process_time()
    fit = our_fit(path, "em")
    return {"warm": time.time() - wall, "warm_cpu": time.process_time() - cpu, **_means(fit)}


def numpyro_side(path):
    import numpyro

    numpyro.set_host_device_count(2)
    import jax
    import numpy as np
    import pandas as pd
    import peer_diffusion
    from arviz_stats.base import array_stats

    model, start = peer_diffusion.hierarchy(pd.read_csv(path))
    kernel = numpyro.infer.NUTS(model, init_strategy=numpyro.infer.init_to_value(values=start))
    lengths = {"num_warmup": NUMPYRO_DRAWS, "num_samples": NUMPYRO_DRAWS, "num_chains": 2}
    mcmc = numpyro.infer.MCMC(kernel, progress_bar=False, **lengths)
    mcmc.run(jax.random.key(0))
    draws = mcmc.get_samples(group_by_chain=True)
    draws = np.concatenate([draws["mu"], draws["sigma"]], axis=-1)
    ess = array_stats.ess(draws, chain_axis=0, draw_axis=1, method="bulk").min()
    return {"ess": ess, "means": draws.mean(axis=(0, 1)).tolist()}


def likelihoods(path):
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    import jax
    import numpy as np
    import peer_diffusion

    import choicegym as cg
    from choicegym.fitting.design.settings import read_structure
    from choicegym.fitting.likelihood.problem import independent_problems
    from choicegym.fitting.preparation import prepare
    from choicegym.trials.index import index_trials

    trials, model, rng = cg.read_trials(path), cg.get_model(MODEL), np.random.default_rng(0)
    # Only people with the most trials, so that JAX has no padding to pay for.
    trials = trials[
        trials.groupby("participant")["trial"].transform("size") == trials["trial"].max()
    ]
    free = [parameter for parameter in model.parameters if parameter.name not in FIXED]
    structure = read_structure(model, None, None, None, FIXED, None, False)
    links = {parameter.name: "identity" for parameter in free}
    _, design, choices, *_ = prepare(index_trials(trials), model, structure, "block", None, links)
    (problem,) = independent_problems(design, choices)
    shape = len(problem.units), SETS
    values = [p.link.to_natural(p.centre + p.spread / 2 * rng.standard_normal(shape)) for p in free]
    points, origins = np.stack(values, axis=-1), np.zeros((shape[0], 4))
    numbers = {name: number for number, name in enumerate(choices.index.participants)}
    data, owner = peer_diffusion.encode(
        trials.assign(participant=trials["participant"].map(numbers))
    )
    scan, given = jax.jit(peer_diffusion.in_one_scan), [jax.numpy.asarray(v[owner]) for v in values]
    calls = (
        lambda: problem.around(problem.units, origins, np.eye(4), points),
        lambda: scan(given, data).block_until_ready(),
    )
    gap = calls[0]()
    np.subtract.at(gap, owner, np.asarray(calls[1]()))
    timers = [timeit.Timer(call, timer=time.process_time) for call in calls]
    seconds = np.median([[timer.timeit(1) for timer in timers] for _ in range(7)], axis=0)
    return {"ns": (1e9 * seconds / (SETS * len(trials))).tolist(), "gap": abs(gap).max()}


PARTS = {
    "likelihood": likelihoods,
    "em": em,
    "default": sampled,
    "plain": lambda path: sampled(path, **PLAIN),
    "numpyro": numpyro_side,
}


def run(part, path):
    started = time.time()
    found = json.loads(subprocess.check_output([sys.executable, __file__, path, "--child", part]))
    return found | {"seconds": time.time() - started}


def main(path, parts, reference):
    import numpy as np
    import pandas as pd

    found = {}
    for part in parts:
        found[part] = one = run(part, path)
        if part == "likelihood":
            ours, theirs = one["ns"]
            text = f"{ours:.2f} ns a trial, JAX {theirs:.1f}: {theirs / ours:.1f}×"
            print(f"likelihood: {text}; largest difference {one['gap']:.0e}", flush=True)
            continue
        shown = {
            k: np.round(1.0 * np.array(v), 2).tolist() for k, v in one.items() if k != "individuals"
        }
        if reference and "individuals" in one:
            theirs = pd.read_csv(reference, dtype={"participant": str}).set_index("participant")
            shown["with HDDM"] = pd.DataFrame(one["individuals"]).corrwith(theirs).dropna().tolist()
        print(f"{part}: {shown}", flush=True)
    if {"plain", "numpyro"} <= set(found):
        ours, theirs = found["plain"], found["numpyro"]
        for clock in ("seconds", "cpu"):
            ratio = ours["ess"] / ours[clock] / (theirs["ess"] / theirs[clock])
            print(f"{ratio:.0f}× NumPyro's least ESS, by {clock}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="hddm_selection's trial table")
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--reference", help="HDDM's estimates, by participant")
    parser.add_argument("--child", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.child:
        print(json.dumps(PARTS[given.child](given.data) | {"cpu": time.process_time()}))
    else:
        main(given.data, given.parts, given.reference)
