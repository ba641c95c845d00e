"""The section on what was read, who was excluded, and what the study lacks."""

import pandas as pd

from choicegym.papers.report import PaperReport
from choicegym.papers.study import Study
from choicegym.papers.traits import CATEGORIES
from choicegym.papers.wording import series, some, words
from choicegym.studies.simulation.populations import calibrated
from choicegym.support.lists import listing

RULE_WORDS = {
    "mean-rt": "a mean reaction time over 4 s",
    "accuracy": "accuracy 2.5 SD under the mean",
    "too-slow": "no response within 10 s on over 5% of trials",
    "too-fast": "a response within 150 ms on over 5% of trials",
    "one-option": "choosing one option on under 10% of trials",
    "one-side": "choosing one side on under 10% of trials",
}


def add_data(report: PaperReport, study: Study) -> None:
    report.section("Participants and data")
    missed, excluded = int(study.trials["choice"].isna().sum()), len(study.excluded)
    report.finding(
        f"{study.size:,} {'simulated ' * study.simulated}participants were analysed, with "
        f"{len(study.trials):,} trials{f', of which they missed {missed:,}' * bool(missed)}. "
        + (f"Another {excluded:,} {'was' if excluded == 1 else 'were'}" if excluded else "None was")
        + " excluded."
    )
    if study.calibrated:
        name = study.paper.name
        whose = "Experiment 1's" if name == "mccoy2025" else "the paper's"
        others = "Traits and reaction times" if "rt" in study.trials else "Traits"
        report.findings.append(
            f"Their choices come from the {calibrated(name)['model']} model, with a population "
            f"calibrated to some of {whose} figures. {others} were drawn at random, apart "
            "from the choices, so any effect of theirs below is a chance result."
        )
        report.note(report.findings[-1])
    else:
        read = study.reading
        source = f"{read.files:,} file{'s' * (read.files > 1)}" if read.files else "a table"
        unused = [f"Columns not used: {listing(study.unused, 20)}."] * bool(study.unused)
        report.bullets(
            [
                f"Read from {source}, with {read.filtered_out:,} rows filtered out.",
                f"Options: {listing(read.options)}.",
                f"Outcomes: {read.outcomes.rstrip('.')}.",
                *read.notes,
                *unused,
            ]
        )
    _exclusions(report, study)
    _gaps(report, study)
    _traits(report, study)


def _exclusions(report: PaperReport, study: Study) -> None:
    if study.reading.screened:
        report.paragraph("Only the exclusion rules that you named were applied.")
        if study.calibrated:  # Any other study has these notes in its list above.
            report.bullets(study.reading.notes)
    elif study.rules:
        rules = "; ".join(RULE_WORDS[rule] for rule in study.rules)
        report.paragraph(f"The paper's grounds for exclusion were applied: {rules}.")
    elif not study.paper.rules:
        report.paragraph("The paper states no rule for exclusion.")
    elif not study.skipped_rules:
        report.leave_out("the paper's exclusions", "You turned them off")
    for rule, need in study.skipped_rules.items():
        report.leave_out(f"exclusion for {RULE_WORDS[rule]}", f"It needs {need}")
    if study.excluded:
        table = pd.DataFrame(study.excluded.items(), columns=["participant", "reason"])
        report.table("excluded", table, "Excluded participants.")


def _gaps(report: PaperReport, study: Study) -> None:
    if absent := [level for level in study.expected_levels if level not in study.levels]:
        report.note(f"No participant has a {' or '.join(absent)} block.")
    answered = study.trials["choice"].notna()
    played = answered.groupby(
        [study.trials["participant"], study.trials[study.factor]], observed=True
    ).any()
    lacks = ~played.unstack(fill_value=False)[study.levels]
    lacks = lacks[lacks.any(axis=1)]
    if len(lacks):
        missing = [series(lacks.columns[row]) for row in lacks.to_numpy()]
        table = pd.DataFrame({"participant": lacks.index, "no_choices_in": missing})
        who = some(f"{p} ({m})" for p, m in zip(lacks.index, missing, strict=True))
        report.leave_out(
            f"{len(table)} participant{'s' * (len(table) > 1)}, from tests across {study.factor}s",
            f"They lack a {study.factor}: {who}. Their other blocks count in the models and in "
            f"tests within a {study.factor}",
        )
        report.table("incomplete", table, f"Participants who lack a {study.factor}.")
        report.mark_named(list(lacks.index))


def _traits(report: PaperReport, study: Study) -> None:
    traits = study.traits
    numeric = [trait for trait in traits.sources if trait not in CATEGORIES]
    if numeric:
        table = traits.scores[numeric].agg(["count", "mean", "std", "min", "max"]).T
        table = table.set_axis(["n", "mean", "sd", "lowest", "highest"], axis="columns")
        table.insert(0, "column", [traits.sources[trait] for trait in numeric])
        table = table.rename_axis("trait").reset_index()
        shown = table.drop(columns="column") if study.calibrated else table
        report.results("traits", table, "Participants' scores.", shown)
    for trait in traits.sources:
        if trait in CATEGORIES:
            counts = traits.scores[trait].value_counts()
            told = series(f"{count} {level}" for level, count in counts.head(10).items())
            report.paragraph(f"By {words(trait)}: {told}.")
        if len(empty := traits.scores.index[traits.scores[trait].isna()]):
            report.leave_out(
                f"{len(empty)} participant{'s' * (len(empty) > 1)}, from tests of {words(trait)}",
                f"The column {traits.sources[trait]} is empty for {some(empty)}",
            )
