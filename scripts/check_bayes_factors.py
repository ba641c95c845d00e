"""How often a Bayes factor passes 3, in simulated 2 × 5 designs whose effects vary between people.

    python scripts/check_bayes_factors.py [--cohorts 400] [--rows 0 1] [--screen]

Scores have an error SD of 1, and participants' means an SD of 1. `a_sd` is the SD over people of
their own difference between a's two levels, and `b_sd` of their own value for each level of b. In
the population only a can have an effect. Each term is tested against the model without it.

--screen affords many more cohorts. It tests only a, with random slopes, and only where the paired
t is over 2. It prints the least t that passed, which should be well above that.
"""

import argparse

import numpy as np
import pandas as pd

import choicegym as cg
from choicegym.support.progress import progress

SETTINGS = ("n", "a_sd", "b_sd", "effect")
POPULATIONS = [(30, 1, 1, 0), (30, 1, 1, 0.7), (30, 2, 2, 0), (30, 2, 0, 0)]
TESTS = {"a": ("a", "null"), "b": ("b", "null"), "a:b": ("a + b + a:b", "a + b")}


def cohort(
    n: int, a_sd: float, b_sd: float, effect: float, rng: np.random.Generator
) -> pd.DataFrame:
    scores = rng.normal(size=(n, 2, 5)) + rng.normal(size=(n, 1, 1))
    scores += rng.normal(effect, a_sd, (n, 1, 1)) * np.array([[-0.5], [0.5]])
    scores += rng.normal(0, b_sd, (n, 1, 5))
    cells = pd.MultiIndex.from_product(map(range, scores.shape), names=["participant", "a", "b"])
    return pd.DataFrame({"score": scores.ravel()}, index=cells)


def over_three(data: pd.DataFrame, random_slopes: bool) -> dict[str, bool]:
    table = cg.stats.bayes_factors(data, "score", ["a", "b"], random_slopes=random_slopes)
    log_bf = table.set_index("model")["log_bf10"]
    return {term: log_bf[full] - log_bf[less] > np.log(3) for term, (full, less) in TESTS.items()}


def screened(population: tuple[float, ...], cohorts: int, rng: np.random.Generator) -> None:
    passed = []
    with progress("Simulated cohorts", cohorts) as advance:
        for _ in range(cohorts):
            data = cohort(*population, rng)
            changes = np.diff(data.to_numpy().reshape(-1, 2, 5).mean(axis=2)).ravel()
            t = abs(changes.mean()) / changes.std(ddof=1) * np.sqrt(len(changes))
            if t > 2 and over_three(data, True)["a"]:
                passed.append(t)
            advance(1)
    print(f"{population}: {len(passed) / cohorts:.4f}, from t = {min(passed, default=np.nan):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=400)
    parser.add_argument("--rows", type=int, nargs="+", default=range(len(POPULATIONS)))
    parser.add_argument("--screen", action="store_true")
    cohorts, chosen, screen = vars(parser.parse_args()).values()
    print(f"The share of {cohorts} simulated cohorts with a Bayes factor over 3")
    if screen:
        for number in chosen:
            screened(POPULATIONS[number], cohorts, np.random.default_rng(number))
        return
    with progress("Simulated cohorts", cohorts * len(chosen)) as advance:
        for number in chosen:
            population, rng = POPULATIONS[number], np.random.default_rng(number)
            described, rows = dict(zip(SETTINGS, population, strict=True)), []
            for _ in range(cohorts):
                data = cohort(*population, rng)
                for slopes in (True, False):
                    rows.append(described | {"random_slopes": slopes} | over_three(data, slopes))
                advance(1)
            print(pd.DataFrame(rows).groupby([*described, "random_slopes"]).mean(), flush=True)


if __name__ == "__main__":
    main()
