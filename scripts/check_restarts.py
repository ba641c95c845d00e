"""False effects of a block on simulated learners who do not restart, and refusals of those who do.

    scripts/run python scripts/check_restarts.py [COHORTS]

The learners are those of tests/fitting/test_general_trials.py: 70 people, two blocks of 90 trials.
"""

import runpy
import sys
from pathlib import Path

import numpy as np

import choicegym as cg
from choicegym.fitting.likelihood.restarts import check_blocks_restart
from choicegym.support.progress import progress
from choicegym.trials.index import index_trials

tests = runpy.run_path(str(Path(__file__).parents[1] / "tests/fitting/test_general_trials.py"))
COHORTS = int(sys.argv[1]) if sys.argv[1:] else 200
TASTES = {"indecision_point": cg.Normal(median=0, sigma=0.8)}


def false_effects(trials, **reset):
    """For each parameter, whether the block's effect is significant at 0.05."""
    effects = cg.fit(trials, "rw", formula="~ phase", **reset).effects.query("term != 'intercept'")
    return (effects["p_direction"] > 0.975).to_numpy()


def is_refused(trials):
    try:
        check_blocks_restart(cg.get_model("rw"), index_trials(trials))
    except ValueError:
        return True
    return False


rows = []
with progress("Simulating cohorts", COHORTS) as advance:
    for seed in range(1000, 1000 + COHORTS):
        carried = tests["learners"](seed, restart=False)
        refused = is_refused(carried)
        restarting = (
            tests["learners"](seed, restart=True),
            cg.simulate("reversal", "fu_rp_ip", 80, population=TASTES, seed=seed).trials,
        )
        unsaid = [False, False] if refused else false_effects(carried)
        said = false_effects(carried, reset="participant")
        rows.append([*said, *unsaid, refused, *map(is_refused, restarting)])
        advance(1)
shares = np.mean(rows, axis=0)
print(f"Of {COHORTS} cohorts who never restart, a false effect on the rate and on β:")
print("  {:.1%} and {:.1%} with reset='participant'".format(*shares[:2]))
print("  {:.1%} and {:.1%} by default, which refuses {:.1%}".format(*shares[2:5]))
print("Of those who restart it refuses {:.1%}; with standing tastes, {:.1%}".format(*shares[5:]))
sys.exit(bool(shares[:4].max() > 0.08 or shares[5:].max() > 0.01))
