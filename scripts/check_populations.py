"""How the calibrated populations behave, on seeds that the calibration did not use.

First a large cohort, each participant with their own schedule. Then many cohorts of each paper's
size: how often the paper's effects are significant, and how often the generating model wins.

    python scripts/check_populations.py [--cohorts 50] [--size 5000]
"""

import argparse
import warnings
from collections.abc import Callable

import pandas as pd

import choicegym as cg
from choicegym.papers import mccoy_models, oba_models
from choicegym.papers.cohorts import paper_cohort
from choicegym.papers.designs import FACTORS
from choicegym.papers.fitting import ASSUMPTIONS, RATES
from choicegym.papers.mccoy_published import direction_name
from choicegym.studies import published
from choicegym.support.progress import progress

Figures = dict[str, float]


def large_cohorts(size: int) -> pd.DataFrame:
    def play(task: str, model: str, name: str) -> pd.DataFrame:
        return cg.simulate(task, model, size, population=name, shared_schedule=False, seed=1).trials

    risk, reversal = play("risk", "hybrid", "oba2021"), play("reversal", "fu_rp_ip", "mccoy2025")
    risky = cg.measures(risk, by="domain")["risky_choice"]
    found = {f"risky choice, {d}": (risky[:, d], m) for d, m in published.RISKY_CHOICE.items()}
    found["accuracy"] = (cg.measures(reversal)["accuracy"], published.ACCURACY)
    rows = {
        f"{name}: {kind}": {"published": theirs, "simulated": ours}
        for name, (scores, mean) in found.items()
        for kind, theirs, ours in (
            ("mean", mean.mean, scores.mean()),
            ("SD", mean.sd, scores.std()),
        )
    }
    by = list(published.BETTER_OPTION_RATE.by)
    lowest = cg.measures(risk, by=by)["accuracy"].groupby(by).mean().min()
    rows["lowest accuracy"] = {"published": published.BETTER_OPTION_RATE.bound, "simulated": lowest}
    for direction, test in zip(published.DIRECTIONS, direction_tests(reversal), strict=True):
        rows[direction_name(direction)] = {
            "published": direction.sign,
            "simulated": test["difference"],
        }
    return pd.DataFrame(rows).T


def direction_tests(trials: pd.DataFrame) -> list[pd.Series]:
    cells, tests = cg.measures(trials, by=FACTORS).reset_index(), []
    for direction in published.DIRECTIONS:
        table = cg.stats.post_hoc(
            cells, direction.measure, FACTORS, compare=direction.factor, by=list(direction.where)
        )
        for factor, level in direction.where.items():
            table = table[table[factor] == level]
        tests.append(table.iloc[0])
    return tests


def oba_cohort(seed: int) -> Figures:
    trials, _ = paper_cohort("oba2021", seed=seed)
    rates = cg.measures(trials, by="domain", only="risky_choice")
    test = cg.stats.paired_t_test(rates, "risky_choice", "domain").iloc[0]
    fits = [
        cg.fit(trials, m, by=by, **ASSUMPTIONS)
        for m in oba_models.MODELS
        for by in (None, "domain")
    ]
    figures = {
        "reflection significant": test["p"] < 0.05 and test["t"] > 0,
        "reflection t": test["t"],
        "generating model wins": cg.compare(fits).index[0] == oba_models.SPLIT,
        "unconverged fits": sum(not fit.converged for fit in fits),
    }
    table = fits[-1].individuals.join(rates)
    table["rate_contrast"] = (table[RATES[0]] - table[RATES[1]]) / table[RATES].sum(axis=1)
    for found in published.RISKY_CHOICE_CORRELATIONS:
        part = table.xs(domain := found.where["domain"], level="domain")
        figures[f"r {found.x} {domain}"] = part[found.x].corr(part[found.y])
    links = {"inverse_temperature": "identity"}
    free = cg.fit(trials, "hybrid", by="domain", links=links, **ASSUMPTIONS)
    for domain, betas in free.individuals["inverse_temperature"].groupby("domain"):
        figures |= {
            f"fitted beta {domain} mean": betas.mean(),
            f"fitted beta {domain} SD": betas.std(),
        }
    return figures


def mccoy_cohort(seed: int) -> Figures:
    trials, _ = paper_cohort("mccoy2025", seed=seed)
    figures = {}
    for direction, test in zip(published.DIRECTIONS, direction_tests(trials), strict=True):
        for word, sign in (("rises", 1), ("falls", -1)):
            figures[f"{direction_name(direction)} significantly {word}"] = (
                test["p"] < 0.05 and sign * test["t"] > 0
            )
    tables = [
        cg.compare([cg.fit(block, model, **ASSUMPTIONS) for model in mccoy_models.MODELS])
        for _, block in trials.groupby("condition")
    ]
    scores = pd.concat(tables)
    return figures | {
        "generating model wins, of 4": sum(t.index[0] == mccoy_models.WINNER for t in tables),
        "generating model wins in total": scores.groupby("model")["ibic"].sum().idxmin()
        == mccoy_models.WINNER,
        "unconverged fits": (~scores["converged"]).sum(),
    }


def repeat(cohort: Callable[[int], Figures], count: int) -> pd.DataFrame:
    rows = []
    with progress(cohort.__name__, count) as advance:
        for seed in range(1, count + 1):
            try:
                rows.append(cohort(seed) | {"failed": 0})
            except ValueError as error:
                print(f"Seed {seed} failed: {error}")
                rows.append({"failed": 1})
            advance(1)
    return pd.DataFrame(rows).astype(float).agg(["sum", "mean", "std"]).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=50)
    parser.add_argument("--size", type=int, default=5000)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", cg.ConvergenceWarning)  # They are counted.
    print(large_cohorts(arguments.size).round(4).to_string(), flush=True)
    for cohort in (oba_cohort, mccoy_cohort):
        print(f"\n{cohort.__name__}, {arguments.cohorts} times")
        print(repeat(cohort, arguments.cohorts).round(3).to_string(), flush=True)


if __name__ == "__main__":
    main()
