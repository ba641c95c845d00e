"""`mcmc` beside NumPyro: the least bulk ESS of any hyperparameter, per second.

Each side runs in a new process, on one simulated cohort, posterior and machine. A first or second
run is timed from the start of the process, so imports, compilation or cache loading, our EM start
and warm-up all count. "Warm" is a further fit in that process. Needs the `peers` extra.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmark_runner import plain_hierarchy

CASES = {
    "fu_rp_ip": ("fu_rp_ip", {"priors": "hbayesdm"}),
    "hybrid": ("hybrid", {"by": "domain"}),
    "formula": ("fu_rp_ip", {"formula": "~ noise * anxiety"}),
    "four_options": ("rw", {}),
    "additive": ("additive", {"by": {"learning_rate": "volatility"}, "reset": "participant"}),
}
TARGET = 30


def cohort(case):
    import numpy as np

    import choicegym as cg

    if case == "four_options":
        return cg.simulate(
            cg.ReversalTask(options=4, conditions=["LVLN"]), "rw", 152, seed=0
        ).trials
    if case == "additive":
        task = cg.ReversalTask(block_order=["LVLN", "HVLN"], magnitudes=(0.01, 1))
        return cg.simulate(task, "additive", 80, reset="participant", seed=0).trials
    if case == "hybrid":
        return cg.simulate("risk", "hybrid", 51, population="oba2021", seed=0).trials
    conditions, n = (["LVLN"], 152) if case == "fu_rp_ip" else (["LVLN", "LVHN"], 80)
    task = cg.ReversalTask(conditions=conditions)
    trials = cg.simulate(task, "fu_rp_ip", n, population="mccoy2025", seed=0).trials
    return trials.assign(
        anxiety=np.random.default_rng(0).normal(50, 10, n).repeat(len(trials) // n)
    )


def ours(case, trials):
    import choicegym as cg

    def run(seed):
        model, options = CASES[case]
        tree = cg.fit(
            trials, model, "mcmc", seed=seed, **plain_hierarchy() | options
        ).to_datatree()["posterior"]
        return {name: tree[name].values for name in tree.data_vars if name != "individual"}

    return run


def numpyro_side(case, trials):
    import numpyro

    numpyro.set_host_device_count(2)
    import jax
    import jax.numpy as jnp
    import numpyro.distributions as dist
    import peer_models

    general = case in ("four_options", "additive")
    encode = peer_models.encode_general if general else peer_models.encode
    data, n = encode(trials), trials["participant"].nunique()
    logit = jax.nn.sigmoid
    rate, beta = jnp.log(0.4 / 0.6), jnp.log(3.0)

    def hierarchy(mean, sigma, shape):
        return mean + sigma * numpyro.sample("z", dist.Normal().expand(shape))

    def fu_rp_ip():
        mu = numpyro.sample("mu", dist.Normal().expand([4]))
        tight = numpyro.sample("sigma", dist.HalfNormal(0.2).expand([3]))
        wide = numpyro.sample("sigma_indecision", dist.HalfCauchy(1).expand([1]))
        x = hierarchy(mu, jnp.concatenate([tight[:2], wide, tight[2:]]), (n, 4)).T
        unit = logit(0.07056 * x**3 + 1.5976 * x)
        values = unit[0], unit[1], x[2], 10 * unit[3]
        numpyro.factor("choices", peer_models.fu_rp_ip(values, data).sum())

    def hybrid():
        centre, spread = jnp.array([rate, rate, 0, beta]), jnp.array([1.2, 1.2, 0.5, 0.8])
        # Our prior for β follows the size of the outcomes.
        centre = centre.at[3].add(-jnp.log(trials["outcome"].abs().replace(0, None).mean()))
        mu = numpyro.sample("mu", dist.Normal(centre, spread).expand([2, 4]))
        sigma = numpyro.sample("sigma", dist.HalfNormal(spread).expand([2, 4]))
        x = hierarchy(mu, sigma, (n, 2, 4)).reshape(-1, 4).T
        values = logit(x[0]), logit(x[1]), jnp.exp(x[2]), jnp.exp(x[3])
        numpyro.factor("choices", peer_models.hybrid(values, data).sum())

    def formula():
        centre, spread = jnp.array([rate, rate, 0, beta]), jnp.array([1.2, 1.2, 0.4, 0.8])
        anxiety = trials.groupby("participant")["anxiety"].first().to_numpy()
        anxiety = (anxiety - anxiety.mean())[:, None, None]
        mu = numpyro.sample("mu", dist.Normal(centre, spread))
        noise = numpyro.sample("noise", dist.Normal(0, spread))
        scales = spread * jnp.array([[0.5], [1.0]]) / anxiety.std()
        trait = numpyro.sample("trait", dist.Normal(0, scales))
        sigma = numpyro.sample("sigma", dist.HalfNormal(spread).expand([2, 4]))
        own = hierarchy(jnp.stack([mu, noise]) + anxiety * trait, sigma, (n, 2, 4))
        x = (own[:, :1] + jnp.array([[0.5], [-0.5]]) * own[:, 1:]).reshape(-1, 4).T
        values = logit(x[0]), logit(x[1]), x[2], jnp.exp(x[3])
        numpyro.factor("choices", peer_models.fu_rp_ip(values, data).sum())

    def rates_and_beta(centre):
        spread = jnp.array([1.2] * (len(centre) - 1) + [0.8])
        mu = numpyro.sample("mu", dist.Normal(jnp.array(centre), spread))
        x = hierarchy(mu, numpyro.sample("sigma", dist.HalfNormal(spread)), (n, len(centre))).T
        scores = getattr(peer_models, case)((*logit(x[:-1]), jnp.exp(x[-1])), data)
        numpyro.factor("choices", scores.sum())

    models = {"fu_rp_ip": fu_rp_ip, "hybrid": hybrid, "formula": formula}
    models["four_options"] = lambda: rates_and_beta([rate, beta])
    models["additive"] = lambda: rates_and_beta([rate, rate, 0, beta])
    kernel = numpyro.infer.NUTS(models[case])
    mcmc = numpyro.infer.MCMC(
        kernel, num_warmup=1000, num_samples=1000, num_chains=2, progress_bar=False
    )

    def run(seed):
        mcmc.run(jax.random.key(seed))
        draws = mcmc.get_samples(group_by_chain=True)
        return jax.device_get({name: values for name, values in draws.items() if name != "z"})

    return run


def child(side, case, path, fits, started):
    import numpy as np
    import pandas as pd

    run = (ours if side == "ours" else numpyro_side)(case, pd.read_parquet(path))
    results = []
    for seed in range(fits):
        draws = run(seed)
        seconds = time.time() - started
        from arviz_stats.base import array_stats

        flat = np.concatenate([x.reshape(*x.shape[:2], -1) for x in draws.values()], axis=-1)
        ess = array_stats.ess(flat, chain_axis=0, draw_axis=1, method="bulk").min()
        results.append(
            {"seconds": seconds, "ess": ess, "means": np.sort(flat.mean(axis=(0, 1))).tolist()}
        )
        started = time.time()
    print(json.dumps(results))


def launch(side, case, path, *, python=sys.executable, cache=None, fits=2):
    """The seconds, least ESS and sorted posterior means of each of a new process's fits."""
    job = json.dumps([side, case, str(path), fits, time.time()])
    caches = {"CHOICEGYM_CACHE": cache, "NUMBA_CACHE_DIR": cache} if cache else {}
    command = [python, __file__, "--child", job]
    return json.loads(subprocess.check_output(command, env=os.environ | caches))


def lead(ours, theirs):
    return ours["ess"] / ours["seconds"] / (theirs["ess"] / theirs["seconds"])


def main(cases):
    print("| Case | Run | Ours: s, ESS | NumPyro: s, ESS | Ratio |\n|---|---|---|---|---|")
    ratios = []
    for case in cases:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "trials.parquet")
            cohort(case).to_parquet(path)
            (cold, _), (second, warm), (peer, peer_warm) = (
                launch(side, case, path, cache=folder) for side in ("ours", "ours", "numpyro")
            )
        pairs = {
            "second": (second, peer),
            "both cold": (cold, peer),
            "both warm": (warm, peer_warm),
        }
        for name, (a, b) in pairs.items():
            ratio = lead(a, b)
            ratios += [ratio] * (name == "second")
            cells = " | ".join(f"{x['seconds']:.1f}, {x['ess']:,.0f}" for x in (a, b))
            print(f"| {case} | {name} | {cells} | {ratio:.0f}× |", flush=True)
        gap = max(abs(a - b) for a, b in zip(second["means"], peer["means"], strict=True))
        print(f"{case}: posterior means differ by at most {gap:.3f}", file=sys.stderr)
    return min(ratios) < TARGET


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--child", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.child:
        child(*json.loads(arguments.child))
    else:
        sys.exit(main(arguments.cases))
