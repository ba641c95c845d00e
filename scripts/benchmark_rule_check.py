"""What it costs to hold a user's compiled rule against its Python, beside a paper-size `em` fit."""

import time
import timeit

from user_model import forgetful

import choicegym as cg
from choicegym.fitting.likelihood.plain import check_compiled

for task, n in [("risk", 51), ("reversal", 80)]:
    trials = cg.simulate(task, forgetful, n, seed=0).trials
    choices = cg.fit(trials, forgetful).choices
    calls = (lambda: check_compiled(choices)), (lambda: cg.fit(trials, forgetful))  # noqa: B023
    check, fit = (min(timeit.repeat(f, timer=time.process_time, number=1)) for f in calls)
    print(f"{task}: {1000 * check:.1f} ms of a fit's {1000 * fit:.0f} ms of processor time")
