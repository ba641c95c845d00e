"""Calibrate the populations "oba2021" and "mccoy2025" to the papers' published figures.

Neither paper gives its fitted population, and a few means and SDs cannot identify one. So each is
the population nearest the library's default that meets its targets. Writes studies/calibrated.json.

    python scripts/calibrate_populations.py
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import least_squares
from scipy.special import expit, logit

import choicegym as cg
from choicegym.agents.links import as_link
from choicegym.studies import published
from choicegym.studies.simulation.populations import as_population

OUTPUT = Path(__file__).parents[1] / "studies" / "calibrated.json"
SIZE, SEED = 3000, 2021
# A miss of this much in a rate costs as much as a move of one unit of `leeway`.
TOLERANCE = 0.003
RATES = ("learning_rate_pos", "learning_rate_neg")
DEFAULT_RATE, DEFAULT_SIGMA = logit(0.4), np.log(0.6)

# Means and SDs over participants.
OBA_RISKY = {domain: (m.mean, m.sd) for domain, m in published.RISKY_CHOICE.items()}
OBA_BETA = {domain: (m.mean, m.sd) for domain, m in published.INVERSE_TEMPERATURE.items()}
MCCOY_ACCURACY = (published.ACCURACY.mean, published.ACCURACY.sd)
# Midpoints of Experiment 1's 89% intervals for the full sample, as differences from LVLN. Where the
# paper gives none (LVHN's negative rate, and beta under low volatility), the mean of the others.
MCCOY_SHIFTS = {
    "learning_rate_pos": {"LVLN": 0.0, "LVHN": 0.15, "HVLN": 0.20, "HVHN": 0.18},
    "learning_rate_neg": {"LVLN": 0.0, "LVHN": 0.075, "HVLN": 0.125, "HVHN": 0.10},
    "inverse_temperature": {"LVLN": 0.0, "LVHN": 0.0, "HVLN": 0.1575, "HVHN": -0.1575},
}
MCCOY_BETA_LINK = "logit(0, 10)"  # The paper's bound.

Entry = dict[str, Any]


def normal(mu: float, log_sigma: float, link: str) -> Entry:
    median = float(as_link(link).to_natural(mu))
    return {"median": round(median, 4), "sigma": round(float(np.exp(log_sigma)), 4), "link": link}


def oba_population(x: np.ndarray) -> Entry:
    """`x` holds, for each domain, mu and log sigma of both rates and of kappa."""
    parameters: Entry = {}
    for domain, values in zip(OBA_BETA, x.reshape(2, 3, 2), strict=True):
        links = ("logit", "logit", "log")
        for name, pair, link in zip((*RATES, "utility_weight"), values, links, strict=True):
            parameters.setdefault(name, {})[domain] = normal(*pair, link)
        mean, sd = OBA_BETA[domain]
        variance = np.log1p((sd / mean) ** 2)
        lognormal = normal(np.log(mean) - variance / 2, np.log(variance) / 2, "log")
        parameters.setdefault("inverse_temperature", {})[domain] = lognormal
    return {"task": "risk", "model": "hybrid", "correlation": 0.0, "parameters": parameters}


def oba_misses(entry: Entry) -> np.ndarray:
    scores = cg.measures(play(entry), by="domain", only="risky_choice")["risky_choice"]
    found = scores.groupby("domain").agg(["mean", "std"]).loc[list(OBA_RISKY)]
    return (found.to_numpy() - list(OBA_RISKY.values())).ravel()


def mccoy_population(x: np.ndarray) -> Entry:
    """`x` holds mu and log sigma of both rates and of beta, then the correlation's logit."""
    parameters: Entry = {}
    links = ("logit", "logit", MCCOY_BETA_LINK)
    for (name, shifts), (mu, log_sigma), link in zip(
        MCCOY_SHIFTS.items(), x[:6].reshape(3, 2), links, strict=True
    ):
        scale = as_link(link)
        centre = scale.to_natural(mu) - np.mean(list(shifts.values()))
        parameters[name] = {
            condition: normal(float(scale.to_linked(centre + shift)), log_sigma, link)
            for condition, shift in shifts.items()
        }
    correlation = round(float(expit(x[6])), 3)
    return {
        "task": "reversal",
        "model": "fu_rp_ip",
        "correlation": correlation,
        "parameters": parameters,
    }


def mccoy_misses(entry: Entry) -> np.ndarray:
    accuracy = cg.measures(play(entry), only="accuracy")["accuracy"]
    return np.array([accuracy.mean(), accuracy.std()]) - MCCOY_ACCURACY


def play(entry: Entry) -> Any:
    """One seed throughout, so that the misses change smoothly with the population."""
    return cg.simulate(
        entry["task"],
        entry["model"],
        n=SIZE,
        population=as_population(entry),
        shared_schedule=False,
        seed=SEED,
    ).trials


def calibrate(
    population: Callable[[np.ndarray], Entry],
    misses: Callable[[Entry], np.ndarray],
    anchor: np.ndarray,
    leeway: np.ndarray,
) -> Entry:
    def residuals(moves: np.ndarray) -> np.ndarray:
        return np.append(misses(population(anchor + leeway * moves)) / TOLERANCE, moves)

    def slopes(moves: np.ndarray) -> np.ndarray:
        # Wide steps, because choices are discrete.
        here, step = residuals(moves), 0.2
        return np.column_stack(
            [(residuals(moves + step * axis) - here) / step for axis in np.eye(len(moves))]
        )

    found = least_squares(residuals, np.zeros(len(anchor)), slopes, max_nfev=7, ftol=0.01)
    entry = population(anchor + leeway * found.x)
    print(f"{entry['model']}: targets missed by {misses(entry).round(4)}", flush=True)
    return entry


def main() -> None:
    rate, rate_leeway = [DEFAULT_RATE, DEFAULT_SIGMA], [0.6, 0.3]
    oba = calibrate(
        oba_population,
        oba_misses,
        np.tile([*rate, *rate, 0.0, np.log(0.25)], 2),
        np.tile([*rate_leeway, *rate_leeway, 0.25, 0.3], 2),
    )
    mccoy = calibrate(
        mccoy_population,
        mccoy_misses,
        np.array([*rate, *rate, logit(0.3), DEFAULT_SIGMA, logit(0.8)]),
        np.array([*rate_leeway, *rate_leeway, 1.0, 0.3, 0.5]),
    )
    OUTPUT.write_text(json.dumps({"oba2021": oba, "mccoy2025": mccoy}, indent=2) + "\n")


if __name__ == "__main__":
    main()
