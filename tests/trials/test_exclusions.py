import statistics

import numpy as np
import pandas as pd
import pytest

from choicegym.trials.exclusions import find_exclusions
from choicegym.trials.reading.reader import read_trials
from choicegym.trials.reading.summary import reading_summary

N = 540


def person(name, *, blue=270, on_left=270, correct=340, slow=0, fast=0, rt=0.6):
    trial = np.arange(N)
    choice = np.where(trial < blue, "blue", "orange")
    other = np.where(trial < blue, "orange", "blue")
    return pd.DataFrame(
        {
            "participant": name,
            "trial": trial,
            "left": np.where(trial < on_left, choice, other),
            "right": np.where(trial < on_left, other, choice),
            "choice": choice,
            "outcome": 1,
            "best": np.where(trial < correct, choice, other),
            "rt": np.select([trial < slow, trial >= N - fast], [10.5, 0.1], rt),
        }
    )


def test_experiment_2_at_the_papers_counts():
    """The paper spells its limits out: more than 27 trials, and fewer than 54."""
    edges = {"slow": (27, 28), "fast": (27, 28), "blue": (54, 53), "on_left": (N - 54, N - 53)}
    trials = pd.concat(person(f"{k}{n}", **{k: n}) for k, counts in edges.items() for n in counts)
    excluded = find_exclusions(trials, "mccoy2025-exp2")
    assert dict(zip(excluded["participant"], excluded["rule"], strict=True)) == {
        "slow28": "too-slow",
        "fast28": "too-fast",
        "blue53": "one-option",
        "on_left487": "one-side",
    }


def test_experiment_1_is_off_until_asked_for_and_says_why():
    correct = [*range(330, 350), 100, 340]
    trials = pd.concat(
        person(f"p{i}", correct=n, rt=4.1 if i == 21 else 3.9) for i, n in enumerate(correct)
    )
    excluded = find_exclusions(trials, "mccoy2025-exp1")
    cutoff = (statistics.mean(correct) - 2.5 * statistics.stdev(correct)) / N
    assert excluded["participant"].tolist() == ["p20", "p21"]
    assert excluded["threshold"].tolist() == pytest.approx([cutoff, 4])
    assert excluded["value"].tolist() == pytest.approx([100 / N, 4.1])

    assert read_trials(trials)["participant"].nunique() == 22
    assert find_exclusions(trials, "oba2021").empty
    kept = read_trials(trials, exclude="mccoy2025-exp1")
    assert kept["participant"].nunique() == reading_summary(kept).participants == 20
    assert "p21: mean reaction time 4.10 s, over 4 s" in str(reading_summary(kept))


@pytest.mark.parametrize(
    ("rule", "columns"),
    [("too-fast", ["rt"]), ("accuracy", ["best"]), ("one-side", ["left", "right"])],
)
def test_a_rule_that_cannot_be_judged_is_refused(rule, columns):
    with pytest.raises(ValueError, match=f"'{rule}' needs .*'{columns[0]}'"):
        find_exclusions(person("a").drop(columns=columns), rule)


def test_milliseconds_exclude_nobody():
    with pytest.raises(ValueError, match="rt_unit"):
        find_exclusions(person("a", rt=600), "mean-rt")
