"""Report sections on the trials themselves. `title=None` adds to the current section."""

from typing import Any

import numpy as np
import pandas as pd

from choicegym.analysis import plots
from choicegym.analysis.curves import learning_curve, reversal_curve
from choicegym.analysis.grouping import By, Factors, names_in
from choicegym.analysis.labels import readable
from choicegym.analysis.plots.tables import row_labels
from choicegym.analysis.scoring import Scorer, indexed
from choicegym.analysis.trial_design import TrialDesign
from choicegym.envs.tasks.catalogue import named_task
from choicegym.studies.reports.methods_text import in_words
from choicegym.studies.reports.page import Report
from choicegym.studies.reports.parts import begin, condition_columns, is_simulated, or_say_why
from choicegym.trials.index import TrialIndex
from choicegym.trials.labels import EMPTY, listing

_PLOTTED = ("accuracy", "win_stay", "lose_shift", "risky_choice", "reward", "rt")
_LONG_BLOCK = 40


def add_data(
    report: Report, trials: pd.DataFrame, *, prefix: str = "", title: str | None = "Data"
) -> None:
    """What was read, and who was excluded and why."""
    prefix, index, attrs = begin(report, title, prefix), indexed(trials), trials.attrs
    reading = attrs.get("reading", {})
    # The counts are taken afresh, since the table may have been filtered after it was read.
    forced, unscored, shown = (index.on_offer == 1).sum(), (~index.scored).sum(), index.shown.sum()
    offered = np.unique(index.on_offer[index.on_offer > 1])
    source = f" by {attrs['model']}" if "model" in attrs else ""
    rows = {
        "Source": is_simulated(trials) and f"Simulated{source}",
        "Files": reading.get("files") and f"{reading['files']:,}",
        "Task": attrs.get("task") or "not declared",
        "Participants": f"{len(index.participants):,}",
        "Blocks": f"{len(index.block_participant):,}",
        "Trials": f"{len(index.rows):,}",
        "Missed trials": f"{(index.choice == EMPTY).sum():,}",
        "Forced trials": forced and f"{forced:,}",
        "Trials that teach but are not scored": unscored and f"{unscored:,}",
        "Trials that show unchosen outcomes": shown and f"{shown:,}",
        "Rows filtered out": reading.get("filtered_out") and f"{reading['filtered_out']:,}",
        "Options": listing(index.options),
        "Options on a free trial": offered.max(initial=0) > 2 and in_words(offered, "or"),
        "Outcomes": reading.get("outcomes"),
    }
    table = pd.DataFrame([row for row in rows.items() if row[1]], columns=["item", "value"])
    report.table(f"{prefix}data", table, "The trials that were analysed.")
    if reading.get("notes"):
        report.bullets(reading["notes"])
    if excluded := reading.get("excluded"):
        table = pd.DataFrame(excluded.items(), columns=["participant", "reason"])
        report.table(f"{prefix}excluded", table, "Participants who were excluded, and why.")
    elif reading:
        report.paragraph("No participant was excluded on reading.")
    if "citation" in attrs:
        report.paragraph(f"Data: {attrs['citation']}")


def add_behaviour(
    report: Report,
    trials: pd.DataFrame | TrialIndex,
    by: By = None,
    *,
    prefix: str = "",
    title: str | None = "Behaviour",
    **options: Any,
) -> None:
    """The measures and a learning curve, by default by the task's conditions.

    `options` are `roles` and `win_above`, as for `measures`.
    """
    prefix, index = begin(report, title, prefix), indexed(trials)
    by = condition_columns(index.frame) if by is None else names_in(by)
    with or_say_why(report, "the behavioural measures"):
        scorer = Scorer(index, by, **options)
        scores = scorer.table(scorer.score())
        shown = [name for name in _PLOTTED if name in scores and scores[name].notna().any()]
        report.figure(
            f"{prefix}measures",
            plots.conditions(scores, shown),
            "Each participant's measures, with the mean and its standard error.",
        )
        report.table(
            f"{prefix}measures",
            mean_table(scores, by),
            f"Mean (SD) of each measure over participants.{_chance(scorer)}",
        )
        report.attach(f"{prefix}measures_by_participant", scores)
        if "win_stay" not in scores:
            report.leave_out(
                "win-stay and lose-shift, since the outcomes never reach zero",
                "Say which are wins with win_above= (--win-above).",
            )
        task = named_task(index.frame.attrs.get("task"))
        if "risky_choice" not in scores and task is not None and "risky" in task.options:
            report.leave_out(
                "risky choices, which need a risky option offered against a sure 10",
                "Say which options those are with roles= (--role OPTION=risky --role "
                "OPTION=sure10).",
            )
        if "accuracy" not in scores:
            report.leave_out(
                "accuracy and the learning curve",
                "They need a 'best' column that names the better option.",
            )
            return
        curve, caption = _accuracy_curve(index, by, options)
        report.figure(
            f"{prefix}learning_curve",
            plots.curves(curve, group=by),
            f"Choices of the better option {caption}. Bands are one standard error.",
        )
        report.attach(f"{prefix}learning_curve", curve)


def mean_table(scores: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """A row a measure and a column a level. A mean over only some participants has its n."""
    levels = pd.Index(row_labels(scores.index.to_frame(index=False)[by], "Mean (SD)"))
    groups = scores.groupby(levels, sort=False, observed=True)
    means, spreads = groups.mean().T, groups.std().T
    texts = means.map("{:z.3f}".format) + spreads.map(" ({:.3f})".format).where(spreads.notna(), "")
    counts, everyone = groups.count().T, scores.index.get_level_values("participant").nunique()
    texts += counts.map(", n\u00a0=\u00a0{:,}".format).where(counts < everyone, "")
    texts = texts.where(means.notna()).replace("^-", "−", regex=True)
    return texts.rename(index=readable).rename_axis(index="measure", columns=None)


def _chance(scorer: Scorer) -> str:
    """Readers take chance to be a half, so a caption says where it is not."""
    if not scorer.design.beyond_pairs:
        return ""
    levels = scorer.table(scorer.chance()).mean().dropna()
    told = [f"{level:.2f} for {readable(name).lower()}" for name, level in levels.items()]
    return f" Guessing gives {in_words(told)}." * bool(told)


def _accuracy_curve(
    index: TrialIndex, by: list[str], options: dict[str, Any]
) -> tuple[pd.DataFrame, str]:
    if has_reversals(index):
        return well_attended(reversal_curve(index, by)), "around a reversal"
    along, steps = course_of(index)
    return learning_curve(index, by, along=along, **options), steps


def has_reversals(index: TrialIndex) -> bool:
    try:
        Factors(TrialDesign(index))["since_reversal"]
    except ValueError:
        return False
    return True


def well_attended(curve: pd.DataFrame) -> pd.DataFrame:
    """Without the steps that few participants reached, whose noise would set the scale.

    Few is by the standard of the curve's own level, so that a small group keeps its curve.
    """
    keys = list(curve.columns[: list(curve.columns).index("measure") - 1])
    counts = curve["participants"]
    levels = [curve[key] for key in keys] or [0 * counts]
    most = counts.groupby(levels, dropna=False, observed=True).transform("max")
    return curve[counts >= 0.25 * most]


def course_of(index: TrialIndex) -> tuple[str, str]:
    """The `along` that suits the blocks' length, and how a caption says it."""
    if len(index.rows) > _LONG_BLOCK * len(index.block_participant):
        return "trial_bin", "through a block, in bins of 10 trials"
    return "trial", "through a block"
