"""Simulated cohorts of each paper's size, with scores that are unrelated to their choices."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from choicegym.envs.tasks.catalogue import ReversalTask, RiskTask
from choicegym.studies import published
from choicegym.studies.simulation.populations import calibrated
from choicegym.studies.simulation.simulate import simulate


@dataclass(frozen=True)
class Scale:
    """Whole-number scores, normal until they are clipped to the scale's range."""

    mean: float
    sd: float
    low: int
    high: int

    def draw(self, n: int, rng: np.random.Generator) -> pd.Series:
        return pd.Series(rng.normal(self.mean, self.sd, n).round().clip(self.low, self.high))


_STAI = published.STAI_TRAIT
# Oba's text gives no trait means, and McCoy's gives neither Experiment 2's SD of anxiety nor its
# attention scores. Those numbers are only placeholders within each scale's range.
SCALES = {
    ("oba2021", 1): {
        "primary_psychopathy": Scale(33, 6, 16, 64),
        "secondary_psychopathy": Scale(21, 4, 10, 40),
        "anxiety": Scale(48, 10, 20, 80),
    },
    ("mccoy2025", 1): {
        "anxiety": Scale(_STAI.mean, _STAI.sd, 20, 80),
        "age": Scale(24.31, 7.67, 18, 65),
    },
    ("mccoy2025", 2): {
        "anxiety": Scale(45, _STAI.sd, 20, 80),
        "age": Scale(33.43, 9.02, 20, 50),
        "attention": Scale(7, 1.2, 0, 8),
    },
}
GENDERS = {1: {"female": 61, "male": 16, "other": 3}, 2: {"female": 77, "male": 72, "other": 3}}
STUDIES = {
    ("oba2021", 1): published.OBA,
    ("mccoy2025", 1): published.MCCOY_1,
    ("mccoy2025", 2): published.MCCOY_2,
}


def paper_cohort(
    name: str, experiment: int = 1, n: int | None = None, *, seed: int | None = 0
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Simulated trials from the paper's calibrated population, and a participants table."""
    size = STUDIES[name, experiment].n if n is None else n
    choices, others = np.random.SeedSequence(seed).spawn(2)
    rng = np.random.default_rng(others)
    task = RiskTask() if name == "oba2021" else ReversalTask(experiment=experiment)
    trials = simulate(task, calibrated(name)["model"], size, population=name, seed=choices).trials
    who, names = pd.factorize(trials["participant"])
    scores = {trait: s.draw(len(names), rng) for trait, s in SCALES[name, experiment].items()}
    people = pd.DataFrame({"participant": names, **scores})
    if name == "mccoy2025":
        everyone = np.repeat(list(GENDERS[experiment]), list(GENDERS[experiment].values()))
        people["gender"] = np.resize(rng.permutation(everyone), len(names))
        # Around Experiment 1's mean of 0.81 s.
        pace = rng.normal(np.log(0.47), 0.45, len(names))[who]
        trials["rt"] = (0.25 + np.exp(pace + rng.normal(0, 0.4, len(trials)))).round(3)
    return trials, people
