"""The manual's findings on real studies whose data `cg.datasets` cannot download in full.

    python scripts/check_studies.py gagne2020|gagne2020-mcmc|vrizzi2025|zorowitz2023

Needs ../shared. docs/other-studies.md and docs/effects.md quote the results.
"""

import sys
from pathlib import Path

import pandas as pd

import choicegym as cg

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
PAPERS_HIERARCHY = {"correlated": False, "guessers": False}


def read(name: str) -> pd.DataFrame:
    return cg.read_trials(DATA / name / "trials.csv", participants=DATA / name / "participants.csv")


def show(title: str, fit: cg.Fit) -> None:
    print(f"\n{title}\n{fit}\n{fit.effects.round(3).to_string()}", flush=True)


def gagne2020() -> None:
    formula = {
        "learning_rate": "~ volatility * domain * general",
        "probability_weight": "~ domain",
        "inverse_temperature": "~ domain",
    }
    fit = cg.fit(read("gagne2020"), "additive", formula=formula, reset="block")
    show("Gagne et al. (2020)", fit)
    print(cg.predictive_check(fit, by="volatility", task="reversal"))


def gagne2020_mcmc() -> None:
    for method in ("em", "mcmc"):
        fit = cg.fit(
            read("gagne2020"),
            "additive",
            method,
            formula={"learning_rate": "~ volatility * domain * general"},
            random={"learning_rate": "~ volatility"},
            reset="block",
        )
        show("Gagne et al. (2020), the smaller model", fit)


def vrizzi2025() -> None:
    first = read("vrizzi2025").query("wave == 'test'")
    fits = [cg.fit(first, m, formula="~ domain * anxiety") for m in ("rw", "rw+initial_value")]
    print(cg.compare(fits))
    for fit in fits:
        show("Vrizzi et al. (2025), the first wave", fit)


def zorowitz2023() -> None:
    folder = DATA / "zorowitz2023"
    scores = pd.read_csv(folder / "raw" / "scores.csv").rename(columns={"subject": "participant"})
    everyone = cg.read_trials(folder / "trials.csv", participants=scores[["participant", "gad7"]])
    passed = pd.read_csv(folder / "participants.csv").query("failed_checks == 0")["participant"]
    attentive = everyone[everyone["participant"].isin(passed)]
    design = {"fixed": {"initial_value": 0.5}, "formula": "~ gad7"}
    model = "asymmetric+initial_value"
    show("Everyone", cg.fit(everyone, model, **design))
    show("The attentive", cg.fit(attentive, model, **design))
    show(
        "Everyone, in the papers' hierarchy", cg.fit(everyone, model, **design, **PAPERS_HIERARCHY)
    )


STUDIES = {
    "gagne2020": gagne2020,
    "gagne2020-mcmc": gagne2020_mcmc,
    "vrizzi2025": vrizzi2025,
    "zorowitz2023": zorowitz2023,
}

if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1] not in STUDIES:
        sys.exit(__doc__)
    STUDIES[sys.argv[1]]()
