"""Differences in the winning model's parameters between conditions and between anxiety groups."""

from collections.abc import Mapping

import pandas as pd

from choicegym.analysis import plots
from choicegym.fitting.results.contrasts import contrast
from choicegym.fitting.results.result import Fit
from choicegym.papers.fitting import RATES
from choicegym.papers.mccoy_groups import CHANGES, GROUPS
from choicegym.papers.mccoy_models import WINNER, Winners
from choicegym.papers.report import PaperReport
from choicegym.papers.study import Study
from choicegym.papers.wording import by_chance, count, excluding_zero, number, series, words
from choicegym.studies.reports.fit_figures import plot_contrast, plot_posteriors

PAIRS = {name: (high, low) for name, (_, high, low) in CHANGES.items()}
PAIRS["HVHN − LVLN"] = ("HVHN", "LVLN")
_MEANINGS = {
    "LVHN − LVLN": "with noise under low volatility",
    "HVHN − HVLN": "with noise under high volatility",
    "HVLN − LVLN": "with volatility under low noise",
    "HVHN − LVHN": "with volatility under high noise",
    "HVHN − LVLN": "with both",
}
_SHORT = dict(zip(RATES, ("positive rate", "negative rate"), strict=True))
_ROPE = (
    "The region of practical equivalence (ROPE) is ±0.1 SD of the difference, as in the paper, "
    "which calls a share under 0.025 meaningful. So narrow a region only restates the probability "
    "of direction, and cannot show that a difference is too small to matter."
)
_COLUMNS = ["contrast", "parameter", "estimate", "low", "high", "p_direction", "rope_share"]


def individuals(study: Study, fits: Mapping[str, Fit]) -> pd.DataFrame:
    """A row for each participant and condition."""
    return study.ordered(
        pd.concat({c: f.individuals for c, f in fits.items()}, names=["condition"])
    )


def _differences(fits: Mapping[str, Fit]) -> dict[str, pd.DataFrame]:
    draws = {condition: fit.draws() for condition, fit in fits.items()}
    return {
        name: _less(draws[a], draws[b]) for name, (a, b) in PAIRS.items() if {a, b} <= set(draws)
    }


def _less(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    # A fit that was extended has more draws than the other.
    return (first - second).dropna()


def _rope(draws: pd.DataFrame) -> dict[str, float]:
    return {str(name): 0.1 * column.std() for name, column in draws.items()}


def _contrasts(differences: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    tables = {name: contrast(draws, rope=_rope(draws)) for name, draws in differences.items()}
    return pd.concat(tables, names=["contrast"]).reset_index()


def add_conditions(report: PaperReport, study: Study, fits: Mapping[str, Fit]) -> None:
    report.paragraph(
        f"The parameters of {WINNER}, fitted to each condition alone. The paper calls the inverse "
        "temperature value sensitivity."
    )
    report.figure("posteriors", plot_posteriors(fits), "Each population median in the full sample.")
    estimates = individuals(study, fits)
    report.figure(
        "individuals",
        plots.conditions(estimates, x="condition"),
        "Each participant's estimates, with their mean and its standard error.",
    )
    report.attach("individuals", estimates)
    if not (differences := _differences(fits)):
        raise ValueError("The study has no two conditions that the paper compares.")
    table = _contrasts(differences)
    for _, row in table.iterrows():
        report.values[f"{row['parameter']} {row['contrast']}"] = _middle(row)
    report.finding(f"Between conditions, {_meaningful(table)}.")
    _forest(report, "condition_contrasts", table, "Differences between conditions")
    report.results(
        "condition_contrasts",
        table,
        "The differences whose 89% highest-density interval (HDI) excludes 0; the CSV has all. "
        f"{_ROPE} Separate fits ignore that the same people met each condition, which tends to "
        "widen these intervals.",
        excluding_zero(table)[_COLUMNS],
    )


def add_groups(report: PaperReport, winners: Winners) -> None:
    low, high = (winners.get(group, {}) for group in GROUPS)
    conditions = [condition for condition in low if condition in high]
    if not conditions:
        raise ValueError("No condition was fitted in both groups.")
    sides = {f"{c}, {g.split()[0]}": winners[g][c] for c in conditions for g in GROUPS}
    report.figure(
        "posteriors_by_group",
        plot_posteriors(sides),
        "Each population median in the groups low and high in anxiety.",
    )
    between = _contrasts({c: _less(high[c].draws(), low[c].draws()) for c in conditions})
    report.paragraph(f"For high less low anxiety, {_meaningful(between)}.")
    _forest(report, "group_contrasts", between, "High less low anxiety")
    report.attach("group_contrasts", between)
    within = {group: _differences(winners[group]) for group in GROUPS}
    if all(within.values()):
        tables = {group: _contrasts(found) for group, found in within.items()}
        report.attach(
            "condition_contrasts_by_group", pd.concat(tables, names=["group"]).droplevel(-1)
        )
        report.paragraph(
            "Each group's differences between conditions follow. One that is listed for one group "
            "and not for the other does not show that the groups differ."
        )
        report.bullets([f"{g.capitalize()}: {_meaningful(table)}." for g, table in tables.items()])
    _main_hypothesis(report, *within.values())


def _main_hypothesis(
    report: PaperReport, low: Mapping[str, pd.DataFrame], high: Mapping[str, pd.DataFrame]
) -> None:
    noise = [name for name, (factor, *_) in CHANGES.items() if factor == "noise"]
    draws = {
        name: _less(high[name], low[name])[RATES] for name in noise if name in low and name in high
    }
    if not draws:
        report.leave_out("the group × noise hypothesis", "It needs both levels of noise")
        return
    table = _contrasts(draws)
    for _, row in table.iterrows():
        report.values[f"group × {row['parameter']} {row['contrast']}"] = _middle(row)
    report.finding(
        "The paper's main hypothesis is that noise raises learning rates more in the high-anxiety "
        f"group. Of {len(table)} differences of differences, "
        f"{count((table['low'] > 0).sum())} had an 89% HDI above 0, and "
        f"{count((table['high'] < 0).sum())} below; {by_chance(len(table))} in all."
    )
    panels = pd.DataFrame(
        {
            f"{sign} rate, {name}": found[rate]
            for name, found in draws.items()
            for sign, rate in zip(("Positive", "Negative"), RATES, strict=True)
        }
    )
    report.figure(
        "group_by_noise",
        plot_contrast(panels, rope=_rope(panels), label="High − low anxiety"),
        "The rise in each learning rate with noise, in the high-anxiety group less the low.",
    )
    caption = f"The group × noise differences of differences, with 89% HDIs. {_ROPE}"
    report.results("group_by_noise", table, caption, _COLUMNS)


def _middle(row: pd.Series) -> float:
    """Of an HDI. The paper gives no point estimates to set ours beside."""
    return float(row["low"] + row["high"]) / 2


def _meaningful(table: pd.DataFrame) -> str:
    """The differences whose interval excludes 0, by contrast."""
    told = []
    for name, rows in excluding_zero(table).groupby("contrast", sort=False, observed=True):
        changes = [
            f"{_SHORT.get(parameter) or words(parameter)} {'+' * (change > 0)}{number(change)}"
            for parameter, change in zip(rows["parameter"], rows["estimate"], strict=True)
        ]
        told.append(f"{_MEANINGS.get(str(name), str(name))}, {series(changes)}")
    return (
        f"{count(len(excluding_zero(table)))} of {len(table)} differences in parameters had an 89% "
        f"HDI that excludes 0 ({by_chance(len(table))}){': ' * bool(told)}{'; '.join(told)}"
    )


def _forest(report: PaperReport, name: str, table: pd.DataFrame, what: str) -> None:
    report.figure(
        name,
        plots.intervals(table.rename(columns={"contrast": "term"}), "Difference"),
        f"{what}: population medians, with 89% HDIs. Filled points exclude 0.",
    )
