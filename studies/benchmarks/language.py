"""Language models in a benchmark: their episodes, and their part of the report."""

from collections.abc import Mapping

import pandas as pd

from choicegym.studies.language.player import LanguageRun
from choicegym.studies.reports.page import Report

SAMPLE_LINES = 30


def remarks(name: str, run: LanguageRun, episodes: int) -> list[str]:
    notes = []
    if (count := len(run.transcripts)) < episodes:
        notes.append(
            f"{name} played the first {count:,} of the {episodes:,} episodes. For more, give their "
            "number with episodes= (--episodes)."
        )
    if run.starts_afresh:
        notes.append(
            f"A whole run is too long for {name}, so its context was emptied wherever learning "
            "restarts."
        )
    if run.missed:
        notes.append(f"{name} made no choice on {run.missed:.1%} of trials, which count as missed.")
    return notes


def replies_table(runs: Mapping[str, LanguageRun]) -> pd.DataFrame:
    rows = [
        (
            len(run.transcripts),
            run.invalid,
            run.missed,
            "replies" if run.probabilities is None else "token probabilities",
        )
        for run in runs.values()
    ]
    columns = ["episodes", "invalid_replies", "missed_trials", "chooses_by"]
    return pd.DataFrame(rows, pd.Index(list(runs), name="agent"), columns)


def add_section(report: Report, runs: Mapping[str, LanguageRun]) -> None:
    report.section("Language models")
    caption = (
        "Invalid replies are the share that named no option. A trial is missed after two of them. "
        "A model that chooses by token probabilities never misses, and its share is the "
        "probability that it gave to all other tokens."
    )
    report.table("replies", replies_table(runs), caption)
    for name, run in runs.items():
        lines = run.transcripts["text"].iloc[0].splitlines()
        cut = f", in {SAMPLE_LINES} of its {len(lines):,} lines" * (len(lines) > SAMPLE_LINES)
        report.paragraph(f"The first episode of {name}{cut}:")
        report.verbatim("\n".join(lines[:SAMPLE_LINES]))
        report.attach(f"trials {name}", run.trials.assign(simulated=True))
    every = pd.concat({name: run.transcripts for name, run in runs.items()}, names=["agent", None])
    report.attach("transcripts", every.droplevel(1))
