"""The tables that scripts/statistics_reference.R analyses, rebuilt in pandas, and R's results."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def r():
    return json.loads(Path(__file__).with_name("r_reference.json").read_text("utf-8"))


@pytest.fixture(scope="session")
def agree():
    def check(table, expected, rtol=1e-7, atol=0.0):
        for name, values in expected.items():
            wanted = np.atleast_1d(np.array(values, dtype=float))
            assert len(table) == len(wanted)
            np.testing.assert_allclose(table[name], wanted, rtol=rtol, atol=atol, err_msg=name)

    return check


def scored(path):
    trials = pd.read_csv(path).dropna(subset=["choice", "best"])
    return trials.assign(correct=(trials.choice == trials.best).astype(float))


@pytest.fixture(scope="session")
def people(shared):
    table = pd.read_csv(shared / "data/vrizzi2025/participants.csv").query("wave == 'test'")
    return table.drop(columns="wave").assign(
        group=np.where(table.anxiety >= 9, "high", "low"),
        mood=pd.cut(table.depression, [-1, 2, 8, np.inf], labels=["a", "b", "c"]),
    )


@pytest.fixture(scope="session")
def vrizzi(shared, people):
    trials = scored(shared / "data/vrizzi2025/trials.csv").merge(people)
    trials["wave"] = pd.Categorical(trials.wave, ["retest", "test"])  # as R sorts them
    return trials.assign(quarter="q" + ((trials.trial - 1) // 5 + 1).astype(str))


@pytest.fixture(scope="session")
def radulescu(shared):
    trials = scored(shared / "data/radulescu2020/trials.csv").dropna(subset=["left", "right"])
    left, right = trials.left, trials.right
    return trials.assign(
        pair=(left + right).where(left < right, right + left),
        half=np.where(trials.trial > 88, "second", "first"),
        side=np.where(trials.best == left, "left", "right"),
    )


@pytest.fixture(scope="session")
def reiter(shared):
    trials = scored(shared / "data/reiter2017/trials.csv")
    return trials.assign(
        quarter="q" + ((trials.trial - 1) // 40 + 1).astype(str),
        option="o" + trials.best.astype(str),
        parity=np.where(trials.trial % 2, "odd", "even"),
        time=trials.trial / 160,
    )


@pytest.fixture(scope="session")
def cells(people):
    def accuracy(trials, *factors):
        cells = trials.groupby(["participant", *factors], as_index=False, observed=True)
        table = cells.correct.mean()
        return table.merge(people) if "anxiety" in trials else table

    return accuracy


@pytest.fixture(scope="session")
def simulate_cells():
    """Simulated scores in a 2 × 3 design, with unbalanced groups and a trait."""

    def simulate(seed=0, n=14):
        rng = np.random.default_rng(seed)
        index = [[f"p{number}" for number in range(n)], ["low", "high"], [1, 2, 3]]
        table = pd.MultiIndex.from_product(index, names=["participant", "noise", "block"])
        table = table.to_frame(index=False)
        person = np.repeat(np.arange(n), 6)
        effect = 0.5 * (table.noise == "high")
        return table.assign(
            group=np.where(person % 3, "a", "b"),
            trait=rng.normal(50, 10, n)[person],
            score=rng.normal(size=n)[person] + effect + rng.normal(size=6 * n),
        )

    return simulate
