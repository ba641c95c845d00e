"""Times every public function and command, on simulated cohorts. Linux or macOS.

Each figure comes from a new process. "Cold" has empty caches, so it compiles. "First" is the first
call in a process, with its imports and the compiled code on disk. "Warm" is the call after that.
Memory is the whole process at its peak.
"""

import argparse
import sys
import tempfile

from benchmark_runner import READ, Runner, header, row

PAPER_SIZES = {"reversal": 80, "risk": 51}

TRUTH = READ + "; truth = cg.simulate(task, model, n, seed=0).parameters"
FITTED = READ + "; fit = cg.fit(trials, model, by=by)"
CELLS = READ + "; cells = cg.measures(trials, by).reset_index()"
PEOPLE = READ + "; people = cg.measures(trials).reset_index()"
AGENT = "truth = cg.simulate(task, model, 1, seed=0).parameters.iloc[0]"
BOTH, ALL = ["reversal", "risk"], ["reversal", "risk", "user"]
# Name, set-up, what is timed, and the variants. "user" is a user's own model on the risk task.
FUNCTIONS = [
    ("simulate", "", "cg.simulate(task, model, n, seed=0)", ALL),
    ("simulate_to_parquet", "", "cg.simulate_to_parquet(out() + '.parquet', task, model, n)", None),
    ("make_agent, RecordTrials", AGENT, "play(cg.make_agent(model, task, truth), n)", None),
    (
        "reference_agent, a tenth as many episodes",
        "",
        "play(cg.reference_agent('ucb', task), n // 10)",
        None,
    ),
    ("read_trials", "", "cg.read_trials(data + '.csv', task=task)", BOTH),
    ("write_table", READ, "cg.write_table(trials, out() + '.csv')", None),
    ("join_participants", PEOPLE, "cg.join_participants(trials, people.iloc[:, :2])", None),
    (
        "find_exclusions",
        READ + "; trials['rt'] = 1.0",
        "cg.find_exclusions(trials, 'mccoy2025-exp2')",
        None,
    ),
    ("measures", READ, "cg.measures(trials, by)", BOTH),
    (
        "the three curves",
        READ,
        "cg.learning_curve(trials), cg.choice_curve(trials), cg.reversal_curve(trials)",
        None,
    ),
    ("replay", READ, "cg.replay(trials).make_env()", None),
    ("log_likelihood", TRUTH, "cg.log_likelihood(trials, model, truth)", ALL),
    ("regressors", TRUTH, "cg.regressors(trials, model, truth)", None),
    ("fit, mle", READ, "cg.fit(trials, model, 'mle')", None),
    ("fit, map", READ, "cg.fit(trials, model, 'map')", None),
    ("fit, laplace-em", READ, "cg.fit(trials, model, 'laplace-em')", None),
    ("fit, em", READ, "cg.fit(trials, model)", ALL),
    ("fit, em with a formula", READ, "cg.fit(trials, model, formula='~ ' + by)", None),
    ("fit, mcmc", READ, "cg.fit(trials, model, 'mcmc')", ALL),
    (
        "compare, contrast",
        FITTED + "; rival = cg.fit(trials, 'rw')",
        "cg.compare([fit, rival]), fit.contrast(by, 'high', 'low')",
        None,
    ),
    ("save, load_fit", FITTED, "fit.save(path := out()), cg.load_fit(path)", None),
    ("predictive_check", FITTED, "cg.predictive_check(fit)", None),
    ("plot_posteriors", FITTED, "cg.plot_posteriors(fit).savefig(out() + '.png')", None),
    ("write_report", FITTED, "cg.write_report([fit], out())", None),
    ("stats.rm_anova", CELLS, "cg.stats.rm_anova(cells, 'accuracy', by)", None),
    ("stats.bayes_factors", CELLS, "cg.stats.bayes_factors(cells, 'accuracy', by)", None),
    (
        "stats.hierarchical_regression",
        PEOPLE,
        "cg.stats.hierarchical_regression(people, 'accuracy', ['win_stay', 'lose_shift'])",
        None,
    ),
    (
        "trial_indicators, stats.logistic_mixed",
        READ,
        "cg.stats.logistic_mixed(cg.trial_indicators(trials, by), "
        "'accuracy ~ noise + (noise | participant)')",
        None,
    ),
    ("benchmark", READ, "cg.benchmark('fu', humans=trials, references=False)", None),
    ("recover, 2 cohorts", "", "cg.recover(task, model, n, replicates=2)", None),
    ("power, 4 studies", "", "cg.power(task, 'rw', 'learning_rate', n=n, replicates=2)", None),
]
COMMANDS = [
    "simulate reversal --model fu_rp_ip -n {n} --out {out}",
    "read {data}.csv",
    "fit {data}.csv --model fu_rp_ip --no-report --out {out}",
    "fit {data}.csv --model {user} --no-report --out {out}",
    "fit {data}.csv --task reversal --out {out}",
    "benchmark reversal --agent fu --humans {data}.csv --out {out}",
    "recover reversal --model fu_rp_ip -n {n} --replicates 2 --out {out}",
    "power reversal --model rw --parameter learning_rate -n {n} --replicates 2 --out {out}",
]
COLD = ("simulate", "fit, em", "fit, mcmc")


def functions(runner):
    header("Function", "Cold, 20", "First, 20", "Warm, 20", "Warm, paper", "Warm, 10×", "MB, 10×")
    for name, setup, statement, variants in FUNCTIONS:
        for variant in variants or ["reversal"]:
            paper = PAPER_SIZES.get(variant, PAPER_SIZES["risk"])
            cold = ""
            if name in COLD:
                cold = runner.function(setup, statement, variant, 20, calls=1, cold=True)["times"][
                    0
                ]
            runs = [runner.function(setup, statement, variant, n) for n in (20, paper, 10 * paper)]
            times = [
                round(t, 3) for t in (runs[0]["times"][0], *(run["times"][-1] for run in runs))
            ]
            row(f"{name} ({variant})" if variants else name, cold, *times, round(runs[-1]["peak"]))


def commands(runner):
    header("Command", "20", "80", "800", "MB, 800")
    for text in COMMANDS:
        runs = [runner.command(text, n) for n in (20, 80, 800)]
        shown = text.replace(" --out {out}", "").format(n="N", data="trials", user="my.py:mine")
        row(f"`{shown}`", *(seconds for seconds, _ in runs), round(runs[-1][1]))


def start_up(runner):
    header("Start-up", "Seconds", "MB")
    for program in ("import gymnasium, pandas", "import choicegym"):
        seconds, peak, _ = min(runner.process([sys.executable, "-c", program]) for _ in range(5))
        row(f"`{program}`", seconds, round(peak))
    for name, text, cold, repeats in [
        ("`choicegym --help`", "--help", False, 5),
        ("`choicegym demo`, cold", "demo --out {out}", True, 1),
        ("`choicegym demo`", "demo --out {out}", False, 2),
    ]:
        seconds, peak = min(runner.command(text, cold=cold) for _ in range(repeats))
        row(name, seconds, round(peak))


def papers(runner):
    header("Command", "Seconds", "MB")
    for text in ("replicate oba2021", "replicate mccoy2025", "replicate mccoy2025 --experiment 2"):
        seconds, peak = runner.command(text + " --out {out}")
        row(f"`{text}`", seconds, round(peak))


def scaling(runner):
    header(
        "Function",
        "Size",
        "Seconds",
        "MB",
        "10× participants: time, memory",
        "10× trials: time, memory",
    )
    for name, setup, statement, _ in FUNCTIONS:
        if name in ("read_trials", "simulate", "measures", "fit, em", "fit, mcmc"):
            n, length = (40, 35) if name == "fit, mcmc" else (1000, 135)
            runs = []
            for people, trials in ((n, length), (10 * n, length), (n, 10 * length)):
                call = statement.replace(
                    "simulate(task", f"simulate(cg.ReversalTask(trials_per_block={trials})"
                )
                runs.append(runner.function(setup, call, "reversal", people, trials))
            base = runs[0]
            ratios = [
                f"{run['times'][-1] / base['times'][-1]:.1f}×, "
                f"{run['peak'] / base['peak']:.1f}× ({run['peak']:,.0f} MB)"
                for run in runs[1:]
            ]
            row(name, f"{n:,} × {4 * length}", base["times"][-1], round(base["peak"]), *ratios)


PARTS = {part.__name__: part for part in (start_up, functions, commands, scaling, papers)}
if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--only", default="", help="functions and commands with this in their name")
    arguments = parser.parse_args()
    FUNCTIONS = [case for case in FUNCTIONS if arguments.only in case[0]]
    COMMANDS = [text for text in COMMANDS if arguments.only in text]
    with tempfile.TemporaryDirectory() as folder:
        for part in arguments.parts:
            PARTS[part](Runner(folder))
