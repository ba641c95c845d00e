"""Runs the examples of a released manual against today's code.

    scripts/run python scripts/check_released_manual.py [COMMIT] [pytest's options]

Needs git and ../shared.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
commit, *options = sys.argv[1:] or ["0324290"]
with tempfile.TemporaryDirectory() as folder:
    released = Path(folder, "released")
    released.mkdir()
    Path(folder, "shared").symlink_to(ROOT.parent / "shared")
    files = ["README.md", "docs", "tests/conftest.py", "tests/test_docs.py"]
    archive = subprocess.check_output(["git", "archive", commit, *files], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=released, check=True)
    os.chdir(released)
    sys.exit(subprocess.call([sys.executable, "-m", "pytest", "-k", "examples_run", *options]))
