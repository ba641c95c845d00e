"""Time `choicegym fit --task reversal` on a simulated cohort, with its report and without.

Give --command more than once to compare installations. A first, small fit compiles the models.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def run(command: str, *arguments: object) -> tuple[float, float]:
    """Wall-clock and CPU seconds."""
    started, before = time.perf_counter(), os.times()
    subprocess.run([command, *map(str, arguments)], check=True, capture_output=True)
    after = os.times()
    cpu = after.children_user + after.children_system
    return time.perf_counter() - started, cpu - before.children_user - before.children_system


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-n", type=int, default=800, help="participants")
    parser.add_argument("--command", action="append", help="a choicegym executable")
    arguments = parser.parse_args()
    commands = arguments.command or [str(Path(sys.executable).with_name("choicegym"))]
    with tempfile.TemporaryDirectory() as scratch:
        small, large = Path(scratch, "small"), Path(scratch, "large")
        for folder, n in ((small, 20), (large, arguments.n)):
            run(
                commands[0], "simulate", "reversal", "--model", "fu_rp_ip", "-n", n, "--out", folder
            )
        for number, command in enumerate(commands):
            out = Path(scratch, str(number))
            fit = ("fit", "--task", "reversal", "--out")
            run(command, *fit, out / "compiling", small / "trials.csv")
            for label, flags in (("with its report", []), ("without", ["--no-report"])):
                wall, cpu = run(command, *fit, out / label, large / "trials.csv", *flags)
                print(f"{command}, {label}: {wall:.1f} s, {cpu:.1f} s of CPU", flush=True)


if __name__ == "__main__":
    main()
