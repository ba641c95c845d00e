"""Holds plain Python, the likelihood, its gradient and the simulator together on random rules.

    scripts/run python scripts/check_rules.py [COUNT] [--interpreted]

Compiling takes seconds a rule. With --interpreted the loops that would be compiled run as Python,
which checks everything but Numba and the lane type.
"""

import os
import runpy
import sys
import tempfile
from pathlib import Path

from choicegym.agents.compiler import kernels
from choicegym.support.progress import progress

FIRST_SEED = 1000

tests = runpy.run_path(str(Path(__file__).parents[1] / "tests/agents/test_generated_rules.py"))
count = next((int(word) for word in sys.argv[1:] if word.isdigit()), 2000)
if "--interpreted" in sys.argv:
    kernels.load = tests["interpreted"].__wrapped__
failed = 0
with tempfile.TemporaryDirectory() as cache, progress("Checking rules", count) as advance:
    os.environ["CHOICEGYM_CACHE"] = cache
    for done, seed in enumerate(range(FIRST_SEED, FIRST_SEED + count), 1):
        try:
            tests["check_rule"](seed)
        except (AssertionError, ValueError) as error:
            failed += 1
            print(f"Rule {seed}: {error}")
        if done % 50 == 0 or done == count:
            print(f"{done - failed} of {done} rules agree", flush=True)
        advance(1)
sys.exit(bool(failed))
