"""McCoy's repeated-measures tests of accuracy, win-stay and lose-shift."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from choicegym.analysis import plots, stats
from choicegym.analysis.curves import choice_curve
from choicegym.analysis.measures import measures
from choicegym.envs.tasks.reversal import CONDITIONS
from choicegym.papers.designs import FACTORS
from choicegym.papers.report import PaperReport
from choicegym.papers.study import Study
from choicegym.papers.wording import (
    LEVEL,
    heading,
    interval_text,
    number,
    series,
    side_by_side,
    significant,
    words,
)
from choicegym.studies.reports.parts import or_say_why
from choicegym.studies.reports.tables import format_p

MEASURES = ("accuracy", "win_stay", "lose_shift")
_SHOWN_MODELS = 3


@dataclass(frozen=True, eq=False)
class Behaviour:
    """`cells` has a row for each participant and condition."""

    report: PaperReport
    study: Study
    cells: pd.DataFrame
    measures: list[str]
    seed: int

    def among(self, people: pd.DataFrame | pd.Series) -> "Behaviour":
        """Only the participants who have these scores or groups, with them as columns."""
        cells = self.cells.join(people.dropna(), on="participant", how="inner")
        return Behaviour(self.report, self.study, cells, self.measures, self.seed)

    def each(self, test: Callable[..., pd.DataFrame], **design: Any) -> pd.DataFrame:
        """A repeated-measures test of every measure, over the factors that the study varies."""
        within = varied_factors(self.study)
        tables = {
            m: test(self.cells, m, within, incomplete="drop", **design) for m in self.measures
        }
        for measure, table in tables.items():
            self.report.name_dropped(f"the tests of {words(measure)}", table)
        return pd.concat(tables, names=["measure"]).droplevel(-1).reset_index()

    def anova(self, name: str, caption: str, **design: Any) -> pd.DataFrame:
        table = self.each(stats.rm_anova, **design)
        cells = [
            f"{number(row['F'])} ({format_p(row['p'])}, {number(row['partial_eta_squared'])})"
            + " *" * bool(row["p"] < LEVEL)
            if pd.notna(row["p"])
            else "no variance"
            for _, row in table.iterrows()
        ]
        freedom = " or ".join(f"F(1, {df:g})" for df in table["df2"].unique())
        caption = f"{caption}: {freedom}, with p and partial η². An asterisk marks p < 0.05."
        self.report.results(name, table, caption, side_by_side(table, cells))
        return table

    def bayes_factors(self, name: str, **design: Any) -> None:
        table = self.each(stats.bayes_factors, seed=self.seed, **design)
        best = table.groupby("measure", sort=False, observed=True).head(_SHOWN_MODELS)
        explained = best.rename(
            columns={"r_squared": "estimate", "r_squared_low": "low", "r_squared_high": "high"}
        )
        self.report.results(
            name,
            table,
            f"Bayesian repeated-measures ANOVA: the {_SHOWN_MODELS} best models of each measure. "
            "BF₁₀ is against the participants' random effects alone; BF model is the change in a "
            "model's odds against all the others. R², with its 95% interval, counts the random "
            "effects too, so it is not the share that the named terms explain.",
            best[["measure", "model", "bf10", "bf_model", "probability"]].assign(
                model=best["model"].map(heading),
                r_squared=[interval_text(row) for _, row in explained.iterrows()],
            ),
        )


def varied_factors(study: Study) -> list[str]:
    """Volatility and noise; or just the one, where the study holds the other constant."""
    levels = zip(*(CONDITIONS[level] for level in study.levels), strict=True)
    varied = [f for f, found in zip(FACTORS, levels, strict=True) if len(set(found)) > 1]
    if len(study.levels) != 2 ** len(varied) or not varied:
        study.require(*CONDITIONS)
    return varied


def effects_text(table: pd.DataFrame, involving: str = "") -> str:
    """The significant terms of a table of tests, by measure, and how many were tested."""
    tested = table[table["term"].str.contains(involving, regex=False) & table["p"].notna()]
    found = significant(tested)
    told = [
        f"on {words(measure)} ({', '.join(dict.fromkeys(rows['term'].map(words)))})"
        for measure, rows in found.groupby("measure", sort=False, observed=True)
    ]
    return f"{series(told)}, out of {len(tested)} uncorrected test{'s' * (len(tested) != 1)}"


def add_behaviour(report: PaperReport, study: Study, seed: int) -> Behaviour:
    report.section("Behaviour")
    report.paragraph(
        "The conditions cross low or high volatility (LV, HV) with low or high noise (LN, HN)."
    )
    cells = study.ordered(measures(study.index, ["condition", *FACTORS]))
    names = [name for name in MEASURES if name in cells]
    if "accuracy" not in names:
        report.leave_out("accuracy", "It needs a 'best' column that names the better option")
    if "rt" not in cells:
        report.leave_out("reaction times", "There is no 'rt' column")
    behaviour = Behaviour(report, study, cells, names, seed)
    _describe(behaviour, names + ["rt"] * ("rt" in cells))
    with or_say_why(report, "the tests of volatility and noise"):
        _test(behaviour)
    return behaviour


def _describe(behaviour: Behaviour, names: list[str]) -> None:
    report, study, cells = behaviour.report, behaviour.study, behaviour.cells
    overall = measures(study.index)

    def of_some(count: int) -> str:
        return f", n\u00a0=\u00a0{count:,}" * bool(count < len(overall))

    if "accuracy" in overall:
        mean, sd = overall["accuracy"].mean(), overall["accuracy"].std()
        report.values |= {"accuracy mean": mean, "accuracy sd": sd}
        spread = f"SD {number(100 * sd, 1)} points{of_some(overall['accuracy'].count())}"
        report.finding(f"Mean accuracy was {mean:.1%} ({spread}).")
    if "rt" in overall:
        mean, sd = overall["rt"].mean(), overall["rt"].std()
        spread = f"SD {number(sd)}{of_some(overall['rt'].count())}"
        report.paragraph(f"The mean reaction time was {number(mean)} s ({spread}).")
    with or_say_why(report, "the choice curves"):
        curve = study.ordered(choice_curve(study.index, "condition"))
        shading = " Grey shows where it was the better one." * ("best" in curve)
        if "best" in curve and not curve["best"].dropna().isin([0, 1]).all():
            shading = (
                " Participants' schedules differ, so these means blur the reversals. Grey shows "
                "the share of participants for whom it was the better one."
            )
        report.figure(
            "choice_curves",
            plots.curves(curve),
            f"Choices of {study.index.options[0]} on each trial, with one standard error.{shading}",
        )
    report.figure(
        "measures",
        plots.conditions(cells, names, x="condition"),
        "Each participant's measures, with the mean and its standard error.",
    )
    grouped = cells.groupby("condition", observed=True)[names]
    means, spreads = grouped.mean().map(number, decimals=3), grouped.std().map(number, decimals=3)
    summary = means + " (" + spreads + ")" + grouped.count().map(of_some)
    caption = "Mean (SD) by condition. The CSV has each participant."
    report.results("measures", cells, caption, summary)


def _test(behaviour: Behaviour) -> None:
    report = behaviour.report
    table = behaviour.anova("anova", "Repeated-measures ANOVAs")
    for _, row in table.iterrows():
        report.values[f"{row['measure']} eta {row['term']}"] = row["partial_eta_squared"]
    factors = varied_factors(behaviour.study)
    main = {factor: behaviour.each(stats.post_hoc, compare=factor) for factor in factors}
    for factor, tests in main.items():
        report.values |= {f"{r['measure']} {factor}": r["difference"] for _, r in tests.iterrows()}
        moved = significant(tests)
        told = [
            f"{'raised' if change > 0 else 'lowered'} {words(name)} by "
            f"{abs(100 * change):.1f} points"
            for name, change in zip(moved["measure"], moved["difference"], strict=True)
        ]
        if len(still := tests.drop(moved.index)["measure"]):
            told.append(f"did not significantly change {' or '.join(still.map(words))}")
        report.finding(f"High {factor} {series(told)}.")
    if len(factors) > 1:
        crossed = significant(table[table["term"] == ":".join(FACTORS)])["measure"].map(words)
        interacted = f"Volatility × noise was significant for {series(crossed, 'no measure')}."
        report.finding(interacted)
        _simple_effects(behaviour, interacted)
    behaviour.bayes_factors("bayes_factors")


def _simple_effects(behaviour: Behaviour, interacted: str) -> None:
    parts = []
    for factor, other in (FACTORS, FACTORS[::-1]):
        tests = behaviour.each(stats.post_hoc, compare=factor, by=other)
        parts.append(tests.assign(term=f"{factor} under " + tests.pop(other) + f" {other}"))
    table = pd.concat(parts, ignore_index=True)
    cells = []
    for _, row in table.iterrows():
        behaviour.report.values[f"{row['measure']} {row['term']}"] = row["difference"]
        cells.append(number(row["difference"], 3) + " *" * bool(row["p_corrected"] < LEVEL))
    behaviour.report.results(
        "post_hoc",
        table,
        "Each factor's effect (high − low) at each level of the other. An asterisk marks p < 0.05 "
        "after the Bonferroni correction for the two levels. Only the interaction tests whether an "
        f"effect differs between the levels. {interacted}",
        side_by_side(table, cells),
    )
