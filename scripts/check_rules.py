"""Holds plain Python, the likelihood, its gradient and the simulator together on random rules.

    scripts/run python scripts/check_rules.py [COUNT] [--interpreted]

Compiling takes seconds a rule. With --interpreted the loops that would be compiled run as Python,
which checks everything but Numba and the lane type.
"""

import itertools
import os
import runpy
import sys
import tempfile
from pathlib import Path

from choicegym.agents.compiler import kernels
from choicegym.support.progress import progress

FIRST_SEED = 1000
STATED_LIMITS = ("paths through its branches", "depends on `other`")

tests = runpy.run_path(str(Path(__file__).parents[1] / "tests/agents/test_generated_rules.py"))
count = next((int(word) for word in sys.argv[1:] if word.isdigit()), 2000)
if "--interpreted" in sys.argv:
    kernels.load = tests["interpreted"].__wrapped__
seeds, agreed, refused, failed = itertools.count(FIRST_SEED), 0, 0, 0
with tempfile.TemporaryDirectory() as cache, progress("Checking rules", count) as advance:
    os.environ["CHOICEGYM_CACHE"] = cache
    while agreed + failed < count:
        try:
            tests["check_rule"](next(seeds))
            agreed += 1
        except (AssertionError, ValueError) as error:
            if any(cause in str(error) for cause in STATED_LIMITS):
                refused += 1
                continue
            failed += 1
            print(error)
        if (agreed + failed) % 50 == 0 or agreed + failed == count:
            print(f"{agreed} agree, {failed} do not, and {refused} more were refused", flush=True)
        advance(1)
sys.exit(bool(failed))
