"""Oba's figures beside a report's own."""

import pandas as pd

from choicegym.papers.wording import heading, words
from choicegym.studies import published

# From the paper's Results, beyond those that `published` holds.
_ETA_SQUARED = {
    "accuracy": {
        **{"domain": 0.147, "half": 0.682, "trial_type": 0.449},
        **{"domain:half": 0.094, "domain:trial_type": 0.268},
    },
    "risky_choice": {"domain": 0.103, "half": 0.128},
}
_R_SQUARED = {"gain": 0.660, "loss": 0.665}
_ONE_RATE_COST = {"gain": 15_771.33 - 15_697.01, "loss": 15_960.50 - 15_697.01}
_LOWEST_RECOVERY = 0.55
_TRAIT_SLOPES = {
    "slope low": ("low anxiety", -0.506),
    "slope high": ("high anxiety", 0.139),
    "interaction alone": ("× anxiety alone", 0.428),
}
_REFLECTION_D = 0.337
_REFLECTION_R = {
    "rate contrast, loss − gain": 0.518,
    "utility weight, loss − gain": -0.029,
    "utility weight, gain": -0.530,
    "utility weight, loss": -0.492,
}


def oba_figures() -> pd.DataFrame:
    """By the name that a report records: a `figure`, its `published` value, and `target`."""
    targets = [
        (f"{key} {kind} {domain}", f"{heading(found.name)}, {domain}: {label}", value)
        for key, means in (
            ("risky", published.RISKY_CHOICE),
            ("beta", published.INVERSE_TEMPERATURE),
        )
        for domain, found in means.items()
        for kind, label, value in (("mean", "mean", found.mean), ("sd", "SD", found.sd))
    ]
    floor = published.BETTER_OPTION_RATE.bound
    others = [
        ("reflection t", "Reflection effect: t", published.REFLECTION_TEST.t),
        ("reflection d", "Reflection effect: d", _REFLECTION_D),
        ("lowest accuracy", "Lowest mean accuracy (published: a lower bound)", floor),
    ]
    others += [
        (f"{measure} eta {term}", f"{heading(measure)}, {words(term)}: η²p", size)
        for measure, sizes in _ETA_SQUARED.items()
        for term, size in sizes.items()
    ]
    for found in published.RISKY_CHOICE_CORRELATIONS:
        at = found.where["domain"]
        others.append(
            (f"r {found.x} {at}", f"Risky choice with {words(found.x)}, {at}: r", found.r)
        )
    others += [
        (f"r squared {d}", f"Risky choice on both, {d}: R²", r) for d, r in _R_SQUARED.items()
    ]
    others += [
        (f"reflection r {x}", f"Reflection with {x}: r", r) for x, r in _REFLECTION_R.items()
    ]
    others += [
        (f"one rate {d}", f"One rate in {d}: rise in iBIC", c) for d, c in _ONE_RATE_COST.items()
    ]
    others += [
        (name, f"Psychopathy on the positive rate in loss, {label}: β", beta)
        for name, (label, beta) in _TRAIT_SLOPES.items()
    ]
    others += [
        ("lowest recovery", "Lowest recovery r (published: a lower bound)", _LOWEST_RECOVERY),
        ("models recovered", "Models recovered, of 4", 4),
    ]
    rows = [(*row, True) for row in targets] + [(*row, False) for row in others]
    return pd.DataFrame(rows, columns=["name", "figure", "published", "target"]).set_index("name")
