"""McCoy's figures beside a report's own."""

import pandas as pd

from choicegym.papers.report import PaperReport
from choicegym.papers.wording import heading, words
from choicegym.studies import published

POSITIVE, NEGATIVE, BETA = "learning_rate_pos", "learning_rate_neg", "inverse_temperature"

# By experiment, from the paper's Results: the full sample's 89% HDIs that exclude 0.
INTERVALS = {
    1: {
        (POSITIVE, "LVHN − LVLN"): (0.06, 0.24),
        (POSITIVE, "HVLN − LVLN"): (0.11, 0.29),
        (POSITIVE, "HVHN − LVLN"): (0.09, 0.27),
        (NEGATIVE, "HVLN − LVLN"): (0.07, 0.18),
        (NEGATIVE, "HVHN − LVLN"): (0.04, 0.16),
        (BETA, "HVHN − HVLN"): (-0.52, -0.11),
    },
    2: {
        (NEGATIVE, "HVLN − LVLN"): (0.02, 0.10),
        (BETA, "HVLN − LVLN"): (0.04, 0.40),
        (BETA, "HVHN − HVLN"): (-0.53, -0.17),
    },
}
# Experiment 2's are left out: they come from a model with anxiety, apparently uncentred.
_ETA_SQUARED = {
    ("accuracy", "noise"): 0.500,
    ("win_stay", "noise"): 0.591,
    ("win_stay", "volatility:noise"): 0.160,
    ("lose_shift", "noise"): 0.310,
}
_WITH_ANXIETY = {"lose_shift": 0.292, NEGATIVE: 0.20}
_GROUP_BY_NOISE = (0.00, 0.26)


def mccoy_figures(experiment: int) -> pd.DataFrame:
    """By the name that a report records: a `figure`, its `published` value, and `target`."""
    first = experiment == 1
    rows = [
        (
            f"{name} {change}",
            f"{heading(name)}, {change}: middle of HDI",
            (low + high) / 2,
            (name, change) in INTERVALS[1],  # Both experiments' cohorts share one population.
        )
        for (name, change), (low, high) in INTERVALS[experiment].items()
    ]
    if first:
        rows[:0] = [
            (f"{name} {kind}", f"{heading(name)}: {label}", value, True)
            for name, found in (("accuracy", published.ACCURACY), ("anxiety", published.STAI_TRAIT))
            for kind, label, value in (("mean", "mean", found.mean), ("sd", "SD", found.sd))
        ]
        rows += [
            (f"{measure} eta {term}", f"{heading(measure)}, {words(term)}: η²p", size, False)
            for (measure, term), size in _ETA_SQUARED.items()
        ]
        rows += [
            (f"r anxiety {x} LVHN − LVLN", f"Anxiety with {words(x)}, LVHN − LVLN: r", r, False)
            for x, r in _WITH_ANXIETY.items()
        ]
        rows += [
            ("winner full", "Wins of fu_rp_ip, of 4 in the full sample", 3, False),
            ("winner groups", "Wins of fu_rp_ip, of 8 in the groups", 7, False),
        ]
    else:
        label = "Positive rate, HVHN − HVLN, high less low anxiety: middle of HDI"
        rows.append((f"group × {POSITIVE} HVHN − HVLN", label, sum(_GROUP_BY_NOISE) / 2, False))
    return pd.DataFrame(rows, columns=["name", "figure", "published", "target"]).set_index("name")


def direction_name(direction: published.Direction) -> str:
    """The name under which a report records this difference."""
    under = "".join(f" under {level} {factor}" for factor, level in direction.where.items())
    return f"{direction.measure} {direction.factor}{under}"


def add_directions(report: PaperReport, calibrated: bool) -> None:
    rows = [
        {
            "measure": direction.measure,
            "term": direction_name(direction).partition(" ")[2],
            "published": ("falls", "does not rise", "rises")[direction.sign + 1],
            "difference_here": report.values.get(direction_name(direction), float("nan")),
        }
        for direction in published.DIRECTIONS
    ]
    table = pd.DataFrame(rows)
    caption = (
        "The directions that both of the paper's experiments found, from the low to the high "
        f"level.{' None was a calibration target.' * calibrated} The tests are under Behaviour."
    )
    report.results("published_directions", table, caption, table)
