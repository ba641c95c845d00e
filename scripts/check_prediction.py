"""Cross-validation's speed, and the network beside cognitive models.

    python scripts/check_prediction.py speed simulated vrizzi2025 --workers 2

With one worker, the CPU time is all the work. With more, go by the wall clock.
"""

import argparse
import time
from pathlib import Path

import choicegym as cg

DATA = Path(__file__).parents[2] / "shared/data"
MCCOY = ["rw", "rp", "ewa", "fu", "fu_rp", "fu_rp_ip"]
# The paper's population changes with the condition. In this one, plain fu_rp_ip is the true model.
PLAIN = {
    "learning_rate_pos": cg.Normal(median=0.5, sigma=0.5),
    "learning_rate_neg": cg.Normal(median=0.3, sigma=0.5),
    "indecision_point": cg.Normal(median=0, sigma=0.2),
    "inverse_temperature": cg.Normal(median=1.5, sigma=0.7),
}
RIVALS = {
    "radulescu2020": ["asymmetric+trace", "hybrid+trace"],
    "vrizzi2025": ["asymmetric+trace", "rw+initial_value+trace"],
    "zorowitz2023": ["asymmetric+trace", "rw+forgetting+trace"],
}


def timed(title, trials, models, workers):
    cpu, wall = time.process_time(), time.perf_counter()
    result = cg.cross_validate(trials, models, folds=5, reset="block", workers=workers)
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    print(
        f"\n{title}: {cpu:.1f} s of this process's CPU, {wall:.1f} s in all\n{result}", flush=True
    )


def cohort(n, population="mccoy2025"):
    return cg.simulate("reversal", "fu_rp_ip", n, population=population, seed=0).trials


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", help=f"speed, simulated, {', '.join(RIVALS)}")
    parser.add_argument("--workers", type=int)
    given = parser.parse_args()
    for check in given.checks or ["speed", "simulated", *RIVALS]:
        if check == "speed":
            cg.cross_validate(cohort(8), MCCOY, folds=2, reset="block", workers=1)
            timed("Six models on 80 x 540 simulated trials, warm", cohort(80), MCCOY, given.workers)
        elif check == "simulated":
            timed("200 simulated people", cohort(200, PLAIN), ["fu_rp_ip", "gru"], given.workers)
        else:
            trials = cg.read_trials(DATA / check / "trials.csv")
            timed(check, trials, ["rw", *RIVALS[check], "gru"], given.workers)
