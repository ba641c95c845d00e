"""A benchmark's figures, and the page that holds them."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from choicegym.analysis.curves import learning_curve, reversal_curve
from choicegym.analysis.labels import readable
from choicegym.analysis.plots.behaviour import curves
from choicegym.analysis.plots.benchmark import against_humans, profiles
from choicegym.analysis.plots.layout import MAX_PANELS
from choicegym.analysis.plots.style import COLOURS
from choicegym.analysis.roles import Roles
from choicegym.fitting.design.effects import ALL_LEVELS
from choicegym.studies.benchmarks.data import BenchmarkData
from choicegym.studies.benchmarks.distance import SPLITS, describe
from choicegym.studies.benchmarks.dynamics import FAMILIES
from choicegym.studies.benchmarks.language import add_section
from choicegym.studies.benchmarks.parameters import chance
from choicegym.studies.benchmarks.published import LEAST_EFFECT
from choicegym.studies.benchmarks.scores import HUMANS, PAYOFF_MEASURES
from choicegym.studies.reports.page import Report
from choicegym.studies.reports.parts import is_simulated
from choicegym.support.pandas_versions import STR
from choicegym.trials.index import index_trials

_INTERVAL = "with 89% intervals"
_PERCENTILES = dict.fromkeys(["percentile", "percentile_low", "percentile_high"], 1)


def draw_figures(result: BenchmarkData, roles: Roles) -> dict[str, Figure]:
    measures = _panels(result, result.measures, "measure").rename(columns={"mean": "estimate"})
    centre, spread = measures["human_mean"], measures["human_sd"]
    measures = measures.assign(human=centre, human_low=centre - spread, human_high=centre + spread)
    payoff = measures["measure"].isin(PAYOFF_MEASURES)
    measures["label"] = np.where(payoff, "Mean for one trial", "Proportion of choices")
    measures.loc[measures["measure"] == "reflection_effect", "label"] = "Losses less gains"
    figures = {"leaderboard": against_humans(measures[payoff], "± 1 SD", columns=2)}
    if result.distances is not None:
        floor = result.distances.loc[HUMANS]
        table = result.distances.drop(index=HUMANS).rename(columns={"distance": "estimate"})
        table = table.assign(
            human=floor["distance"], human_low=floor["low"], human_high=floor["high"]
        )
        if len(table):
            table = table.assign(
                panel="Distance from the humans", label="Energy distance", log=True
            )
            figures["distance"] = against_humans(table, "89% of splits")
    if result.features is not None:
        table = result.features.reset_index()
        table = table[table["measure"].isin(list(FAMILIES)) & table["agent"].isin(_drawn(result))]
        if len(table):
            across, up = zip(*table["measure"].map(FAMILIES), strict=True)
            panels = table["measure"].map(readable)
            figures["dynamics"] = profiles(table.assign(panel=panels, across=across, up=up))
    if not payoff.all():
        # With humans, a panel that lacks them has nothing to compare. The table has them all.
        compared = ~payoff & (
            measures["human"].notna() | bool(measures["human"][~payoff].isna().all())
        )
        shown = measures["panel"].isin(measures["panel"][compared].unique()[:MAX_PANELS])
        figures["measures"] = against_humans(measures[shown], "± 1 SD")
    if (learning := _learning(result, roles)) is not None:
        figures["learning"] = learning
    if result.parameters is not None and result.parameters["identified"].any():
        table = _panels(result, result.parameters, "parameter").rename(
            columns={"median": "estimate"}
        )
        links = {p.name: p.link.kind for p in next(iter(result.fits.values())).design.parameters}
        table = table.assign(label="Population median", log=table["parameter"].map(links) == "log")
        figures["parameters"] = against_humans(table[table["identified"]])
    return figures


def _drawn(result: BenchmarkData) -> list[str]:
    """As many agents as there are colours, the user's own first."""
    return [name for name in result.trials if name != HUMANS][: len(COLOURS) - 1]


def _panels(result: BenchmarkData, table: pd.DataFrame, what: str) -> pd.DataFrame:
    """The table in the leaderboard's order, with a title for each row's panel."""
    table = table.reset_index()
    level = (", " + table["level"].astype(STR)).where(table["level"] != ALL_LEVELS, "")
    table = table.assign(panel=table[what].map(readable) + level)
    rank = result.leaderboard.index.get_indexer(pd.Index(table["agent"]))
    return table.iloc[rank.argsort(kind="stable")]


def _learning(result: BenchmarkData, roles: Roles) -> Figure | None:
    """Accuracy around reversals if there are any, and otherwise through the block."""
    found = {}
    for name in result.leaderboard.index[:MAX_PANELS]:
        if name in result.trials and ("accuracy", ALL_LEVELS) in result.scores[name]:
            index = index_trials(result.trials[name])
            try:
                found[name] = reversal_curve(index, after=15)
            except ValueError:
                found[name] = learning_curve(index, along="trial_bin", roles=roles, bin_size=5)
                found[name].insert(0, "trial", 5 * found[name].pop("trial_bin") - 2)
    humans = {"Humans": found.pop(HUMANS)} if HUMANS in found else {}
    parts = [
        curve.assign(agent=name, who=who)
        for name, own in found.items()
        for who, curve in ({"Agent": own} | humans).items()
    ]
    if not parts:
        return None
    table = pd.concat(parts)
    return curves(table, x=str(table.columns[0]), panel="agent", group="who" if humans else None)


def build_report(result: BenchmarkData, figures: dict[str, Figure]) -> Report:
    humans = result.trials.get(HUMANS)
    report = Report(
        "Agents against humans" if HUMANS in result.leaderboard.index else "Agents compared",
        simulated=humans is not None and is_simulated(humans),
        seed=result.seed,
        subtitle="The agents' trials are simulated.",
    )
    report.paragraph(result.summary)
    for note in result.notes:
        report.note(note)

    report.section("Leaderboard")
    caption = "Means over episodes or people. Reward and regret are for one trial."
    report.table("leaderboard", result.leaderboard, caption)
    report.figure("leaderboard", figures["leaderboard"], f"Means, {_INTERVAL}.")

    if result.distances is not None:
        report.section("Distance from the humans")
        size = result.distances["cohort_size"].iloc[0]
        report.paragraph(
            f"The energy distance between two cohorts of {size}, "
            f"over {describe(result.distance_measures)}, each in units of the humans' SD. The "
            "rates weigh as much as each kind of dynamics. "
            "The humans' row is the floor: one half of them against the other."
        )
        caption = f"The mean over {SPLITS} random splits, and the range of the central 89%."
        report.table("distances", result.distances, caption)
        if "distance" in figures:
            report.figure("distance", figures["distance"], caption)
    if (apart := result.set_apart) is not None and result.features is not None:
        report.section("What sets each agent apart")
        caption = "Each agent's three furthest features, by the energy distance in each alone."
        report.table("set_apart", apart, caption, max_rows=60)
        report.attach("features", result.features)
        if "dynamics" in figures:
            report.figure("dynamics", figures["dynamics"], "Each player's mean.")
    if result.likelihoods is not None:
        report.section("The humans' choices under each agent")
        caption = (
            "Log-likelihood a choice, with its standard error over people. Higher is better. "
            "Agents that give no probabilities are left out."
        )
        report.table("likelihoods", result.likelihoods, caption)

    if result.language:
        add_section(report, result.language)

    report.section("Where agents differ")
    if "measures" in figures:
        report.figure("measures", figures["measures"], f"Each agent's mean, {_INTERVAL}.")
    if "learning" in figures:
        report.figure("learning", figures["learning"], "Mean accuracy ± SEM.")
    placed = result.measures.dropna(subset="percentile").round(_PERCENTILES)
    if len(placed):
        placed = placed.sort_values("z", key=abs, ascending=False, kind="stable")
        caption = f"Each agent's mean among the humans, {_INTERVAL}. The furthest come first."
        report.table("differences", placed[["mean", "human_mean", "z", *_PERCENTILES]], caption)
    report.table("measures", result.measures.round(_PERCENTILES), "Every measure.", max_rows=5)
    if result.findings is not None:
        report.section("The paper's findings")
        caption = (
            f"Each agent's effect, {_INTERVAL}. A finding is shown if the interval agrees, and a "
            f"difference is at least {LEAST_EFFECT}."
        )
        report.table("findings", result.findings, caption, max_rows=60)
    if result.parameters is not None:
        report.section("Fitted parameters")
        fit = next(iter(result.fits.values()))
        caption = f"The population medians of {fit.name}, {_INTERVAL}."
        if "parameters" in figures:
            report.figure(
                "parameters",
                figures["parameters"],
                f"{caption} Those that the choices do not identify are left out.",
            )
        caption += (
            f" The choice probability is the fit's geometric mean; chance is {chance(fit):.2g}."
        )
        report.table("parameters", result.parameters.round(_PERCENTILES), caption, max_rows=60)
    return report
