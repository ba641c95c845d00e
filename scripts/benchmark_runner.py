"""Times a statement or a command in a new process, of this installation or another."""

import inspect
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parent
MODELS = {"reversal": "fu_rp_ip", "risk": "hybrid"}
CONDITIONS = {"reversal": "noise", "risk": "domain"}
MEGABYTE = 2**20 if sys.platform == "darwin" else 2**10

READ = "trials = pd.read_parquet(data + '.parquet')"


def plain_hierarchy():
    """The arguments of `fit` for the papers' hierarchy, which the first release alone had."""
    import choicegym as cg

    plain = {"correlated": False, "guessers": False, "reset": "block"}
    return {name: plain[name] for name in plain if name in inspect.signature(cg.fit).parameters}


def play(agent, episodes):
    import gymnasium as gym

    import choicegym as cg

    env = cg.RecordTrials(gym.make("choicegym/Reversal-v0"))
    for _ in range(episodes):
        observation, ended = env.reset()[0], False
        while not ended:
            action = agent.act(observation)
            following, reward, ended, *_ = env.step(action)
            agent.update(observation, action, reward)
            observation = following
    return env.trials


def child(setup, statement, variant, n, data, calls):
    import pandas as pd
    from user_model import forgetful

    import choicegym as cg

    task = "risk" if variant == "user" else variant
    names = {"cg": cg, "pd": pd, "play": play, "task": task, "n": n, "data": data}
    names |= {"model": forgetful if variant == "user" else MODELS[task], "by": CONDITIONS[task]}
    names["out"] = lambda: str(Path(tempfile.mkdtemp(dir=Path(data).parent), "out"))
    names["plain"] = plain_hierarchy()
    warnings.simplefilter("ignore")
    exec(setup, names)
    times = []
    # A long call is not repeated, since start-up is then a small part of it.
    while len(times) < calls and sum(times) < 6:
        started = time.perf_counter()
        exec(statement, names)
        times.append(time.perf_counter() - started)
    print(json.dumps({"times": times, "found": names.get("found")}))


class Runner:
    """`python` is the installation's interpreter. Runners with one `folder` share their data."""

    def __init__(self, folder, python=sys.executable):
        self.folder, self.python = Path(folder), python

    def process(self, command, cold=False):
        """Wall seconds, peak megabytes and output."""
        cache = tempfile.mkdtemp(dir=self.folder)
        caches = {"CHOICEGYM_CACHE": cache, "NUMBA_CACHE_DIR": cache} if cold else {}
        started = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | caches) as process:
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        # Status 3 says that a fit did not converge, and the work was done all the same.
        if os.waitstatus_to_exitcode(status) not in (0, 3):
            sys.exit(f"Failed: {command}")
        return time.perf_counter() - started, usage.ru_maxrss / MEGABYTE, output

    def data(self, task, n, length=None):
        path = self.folder / f"{task}-{n}-{length}"
        design = f"cg.ReversalTask(trials_per_block={length})" if length else repr(task)
        program = "import choicegym as cg"
        program += f"; t = cg.simulate({design}, {MODELS[task]!r}, {n}, seed=0).trials"
        program += f"; t.to_parquet('{path}.parquet'); cg.write_table(t, '{path}.csv')"
        if not Path(f"{path}.csv").exists():
            self.process([sys.executable, "-c", program])
        return str(path)

    def function(self, setup, statement, variant, n, length=None, calls=2, cold=False):
        data = self.data("risk" if variant == "user" else variant, n, length)
        job = json.dumps([setup, statement, variant, n, data, calls])
        _, peak, output = self.process([self.python, __file__, job], cold)
        return json.loads(output.splitlines()[-1]) | {"peak": peak}

    def command(self, text, n=20, cold=False):
        """Wall seconds and peak megabytes."""
        out, user = (
            Path(tempfile.mkdtemp(dir=self.folder), "out"),
            SCRIPTS / "user_model.py:forgetful",
        )
        values = {"n": n, "data": self.data("reversal", n), "out": out, "user": user}
        words = [word.format(**values) for word in shlex.split(text)]
        return self.process([Path(self.python).with_name("choicegym"), *words], cold)[:2]


def row(*cells):
    print(
        "|",
        " | ".join(f"{c:.3g}" if isinstance(c, float) else str(c) for c in cells),
        "|",
        flush=True,
    )


def header(*cells):
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


if __name__ == "__main__":
    child(*json.loads(sys.argv[1]))
