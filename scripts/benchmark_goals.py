"""The speed goals, beside another installation of choicegym and beside NumPyro, in one run.

RELEASED is the interpreter of an environment that holds the first release. Both sides fit the
papers' hierarchy, which was that release's default, and the last column has today's default.
Times are by the wall clock, on simulated cohorts, with compiled code on disk. The row `numpyro`
needs the `peers` extra. Linux or macOS.
"""

import argparse
import statistics
import tempfile
from typing import NamedTuple

from benchmark_mcmc import cohort, launch, lead
from benchmark_runner import READ, Runner, header, row

# Every kernel that `replicate` needs, from a small cohort. Nothing is timed.
COMPILE_FOR_MCCOY = f"""{READ}
for name in ["rw", "rp", "ewa", "fu", "fu_rp", "fu_rp_ip"]:
    fit = cg.fit(trials, name, "mcmc", chains=1, draws=50, warmup=50, extend=False, **plain)
    cg.replay_cohort(fit)
cg.fit(trials, "fu_rp+trace", **plain), cg.fit(trials, "fu+trace", **plain)
"""
# For each model, the time of fitting three cohorts at a bound over that of three ordinary ones.
AT_BOUNDS = """
import time

def seconds(model, parameters):
    design = cg.ReversalTask(conditions=["LVLN"])
    cohorts = [cg.simulate(design, model, 100, parameters=parameters, seed=s) for s in range(3)]
    started = time.perf_counter()
    for cohort in cohorts:
        cg.fit(cohort.trials, model, **options)
    return time.perf_counter() - started

found = []
for model, ordinary, bounds in [
    ("rw", {}, [{"learning_rate": 1.0}]),
    ("asymmetric", {}, [{"learning_rate_neg": 0.0}, {"learning_rate_pos": 1.0}]),
    ("rw+trace", {"perseveration": 1.0}, [{"trace_rate": 1.0}]),
]:
    usual = min(seconds(model, ordinary) for _ in range(2))
    found += [seconds(model, ordinary | bound) / usual for bound in bounds]
"""


class Side(NamedTuple):
    """`options` is Python for `fit`'s further arguments, and `flags` are the command's."""

    runner: Runner
    options: str
    flags: str = ""

    def seconds(self, setup, statement, n, length=None, calls=1):
        setup = f"options = {self.options}\n{setup}"
        return self.runner.function(setup, statement, "reversal", n, length, calls)["times"]


def scaling(sides):
    """About a minute."""
    fit = "cg.fit(trials, model, 'mcmc', **options{})"
    setup = f"{READ}; {fit.format(', draws=10, warmup=10, extend=False')}"
    cells = []
    for side in sides:
        few, many = (
            statistics.median(side.seconds(setup, fit.format(""), n, 35, calls))
            for n, calls in ((40, 3), (400, 1))
        )
        cells.append(f"{many / few:.1f}× ({few:.2f} s to {many:.1f} s)")
    row("`mcmc`, from 40 participants to 400", "At most 12×", *cells)


def numpyro(sides):
    """About a minute and a half, most of it NumPyro's."""
    path = sides[0].runner.folder / "one block.parquet"
    cohort("fu_rp_ip").to_parquet(path)
    (peer,) = launch("numpyro", "fu_rp_ip", path, fits=1)
    cells = []
    for side in sides[:2]:
        # The first process may have to compile.
        ours = [launch("ours", "fu_rp_ip", path, python=side.runner.python, fits=1) for _ in "12"]
        (found,) = ours[-1]
        gap = max(abs(a - b) for a, b in zip(found["means"], peer["means"], strict=True))
        cells.append(f"{lead(found, peer):.0f}× ({_rate(found)}; means within {gap:.3f})")
    row(f"A new process's `mcmc`, against NumPyro ({_rate(peer)})", "150×", *cells, "")


def _rate(run):
    return f"ESS {run['ess']:,.0f} in {run['seconds']:.1f} s"


def bounds(sides):
    """Under a minute."""
    cells = []
    for runner, options, _ in sides:
        ratios = runner.function(f"options = {options}", AT_BOUNDS, "reversal", 20, calls=1)[
            "found"
        ]
        cells.append(f"{statistics.median(ratios):.1f}× (at worst {max(ratios):.1f}×)")
    row("`em` at a bound, against an ordinary fit; 4 cases", "At most 3×", *cells)


def fit_command(sides):
    """About a minute and a half."""
    times = []
    for runner, _, flags in sides:
        text = f"fit {{data}}.csv --task reversal --out {{out}} {flags}"
        runner.command(text, 20)
        times.append(runner.command(text, 800)[0])
    row("`choicegym fit --task reversal`, 800 people", "3× as fast", *_speed_ups(times))


def replicate(sides):
    """About four minutes."""
    times = []
    for side in sides[:2]:
        side.seconds(COMPILE_FOR_MCCOY, "", 20)
        times.append(side.runner.command("replicate mccoy2025 --out {out}")[0])
    row("`replicate mccoy2025`", "2× as fast", *_speed_ups(times), "")


def _speed_ups(times):
    return [f"{times[0]:.1f} s", *(f"{t:.1f} s, {times[0] / t:.1f}× as fast" for t in times[1:])]


def predictive(sides):
    """Under a minute."""
    fit = "fit = cg.fit(trials, model, **options)"
    cells = []
    for side in sides:
        fitting = side.seconds(READ, fit, 800, calls=2)[-1]
        setup = f"{READ}; {fit}; cg.predictive_check(fit, replicates=2)"
        (checking,) = side.seconds(setup, "cg.predictive_check(fit)", 800)
        cells.append(f"{checking:.2f} s, {checking / fitting:.1f}× the fit's {fitting:.2f} s")
    row("`predictive_check`, 800 people", "Under the fit's time", *cells)


ROWS = {f.__name__: f for f in (scaling, numpyro, bounds, fit_command, replicate, predictive)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("released", metavar="RELEASED")
    parser.add_argument("rows", nargs="*", default=list(ROWS), help=", ".join(ROWS))
    asked = parser.parse_args()
    if unknown := set(asked.rows) - set(ROWS):
        parser.error(f"There is no row {', '.join(unknown)}. The rows are {', '.join(ROWS)}.")
    header("Work", "Goal", "Released", "Today, the same model", "Today, by default")
    with tempfile.TemporaryDirectory() as folder:
        released, today = Runner(folder, asked.released), Runner(folder)
        plain = Side(today, "plain", "--no-correlated --no-guessers")
        for name in asked.rows:
            ROWS[name]([Side(released, "plain"), plain, Side(today, "{}")])
