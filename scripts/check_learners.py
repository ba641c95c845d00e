"""`hgf` against pyhgf, and the three learners of uncertainty against McCoy's winner on real data.

python scripts/check_learners.py pyhgf     # needs pyhgf 0.2.12, and the JAX 0.4.31 that it pins
python scripts/check_learners.py reiter --data reiter2017/trials.csv
"""

import argparse
import itertools
import sys
import time

import numpy as np
import pandas as pd

import choicegym as cg

LEARNERS, RIVALS = ("pearce_hall", "kalman", "hgf"), ("fu_rp_ip", "rw")
COLUMNS = ["value_left", "variance", "volatility", "volatility_variance"]


def ours(wins, tonic, meta):
    trials = pd.DataFrame({"participant": "p", "trial": np.arange(len(wins)) + 1})
    trials = trials.assign(left="A", right="B", choice="A", outcome=2.0 * wins - 1)
    values = {"tonic_volatility": tonic, "meta_volatility": meta, "inverse_temperature": 1}
    return cg.regressors(trials, "hgf", values)


def theirs(wins, tonic, meta):
    """What pyhgf holds before each trial but the first."""
    from pyhgf.model import Network

    network = (
        Network(update_type="standard")
        .add_nodes(kind="binary-state")
        .add_nodes(value_children=0, mean=0.0, precision=1.0, tonic_volatility=tonic)
        .add_nodes(volatility_children=1, mean=0.0, precision=1.0, tonic_volatility=meta)
    )
    levels = network.input_data(wins.astype(float)).node_trajectories
    after = [1 / levels[1]["precision"], levels[2]["mean"], 1 / levels[2]["precision"]]
    return np.column_stack([levels[0]["expected_mean"][1:], *(values[:-1] for values in after)])


def against_pyhgf():
    import jax
    from pyhgf import load_data

    jax.config.update("jax_enable_x64", True)
    wins, worst, limited = load_data("binary")[0], 0.0, 0
    grid = list(itertools.product([-6.0, -4.0, -3.0, -2.0, -1.0], [-7.0, -4.0, -2.0]))
    for tonic, meta in grid:
        found, expected = ours(wins, tonic, meta), theirs(wins, tonic, meta)
        # The two part where ours is first held at a limit.
        free = found["at_limit"].cumsum().to_numpy()[:-1] == 0
        gap = np.abs(found[COLUMNS].to_numpy()[1:] - expected)[free].max()
        worst, limited = np.max([worst, gap]), limited + (not free.all())
        broken = "; pyhgf gives NaN" * bool(np.isnan(expected).any())
        print(f"{tonic:4} {meta:4}: {gap:.1e} over {free.sum()} trials{broken}")
    print(f"Largest difference {worst:.1e}; {limited} of {len(grid)} settings reach a limit.")
    wins = np.tile([1, 1, 0, 1, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 0, 0], 4)
    print("For the test:", theirs(wins, -1.5, -3.0)[[0, 8, 62]].round(9).tolist())
    return not worst < 1e-6


def on_real_data(path, methods):
    trials, failed = cg.read_trials(path) if path else cg.datasets.load("reiter2017"), False
    for method in methods:
        fits = []
        for name in LEARNERS + RIVALS * (method == "em"):
            started = time.process_time()
            fits.append(cg.fit(trials, name, method))
            print(f"{fits[-1]}\n{time.process_time() - started:.1f} s of CPU time\n", flush=True)
        if method == "em":
            print(cg.compare(fits).round(2).to_string(), flush=True)
        failed |= not all(fit.converged for fit in fits)
    return failed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=["pyhgf", "reiter"])
    parser.add_argument("--data", help="reiter2017's trial table; by default it is downloaded")
    parser.add_argument("--methods", nargs="+", default=["em", "mcmc"])
    given = parser.parse_args()
    sys.exit(against_pyhgf() if given.check == "pyhgf" else on_real_data(given.data, given.methods))
