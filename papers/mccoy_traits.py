"""Changes in learning rates against anxiety and attention, in two steps and in the hierarchy."""

import pandas as pd

from choicegym.analysis import plots, stats
from choicegym.papers.fitting import RATES, Fitter, with_scores
from choicegym.papers.mccoy_behaviour import varied_factors
from choicegym.papers.mccoy_groups import CHANGES, changes_of
from choicegym.papers.mccoy_models import WINNER
from choicegym.papers.report import PaperReport
from choicegym.papers.study import Study
from choicegym.papers.wording import (
    by_chance,
    count,
    excluding_zero,
    heading,
    interval_text,
    significant,
)
from choicegym.studies.reports.fit_contrasts import formula_effects
from choicegym.studies.reports.parts import or_say_why
from choicegym.support.pandas_versions import STR
from choicegym.support.progress import progress

# The change that the paper plots against each trait.
_PLOTTED = {"anxiety": "LVHN − LVLN", "attention": "HVLN − LVLN"}


def add_traits(report: PaperReport, study: Study, fitter: Fitter, estimates: pd.DataFrame) -> None:
    traits = [trait for trait in _PLOTTED if trait in study.paper.traits]
    if any(trait in study.traits for trait in traits):
        report.paragraph(
            "The paper correlates each participant's change in estimated rate with a trait. Those "
            "estimates are shrunken, so beside each correlation is the same effect estimated "
            "inside one hierarchical model of both conditions."
        )
    for trait in traits:
        with or_say_why(report, f"the changes in learning rates against {trait}"):
            study.traits.require(trait)
            _changes(report, study, fitter, changes_of(estimates, RATES, study), trait)
    if "anxiety" in study.traits:
        with or_say_why(report, "the fit of all conditions with anxiety"):
            _whole_design(report, study, fitter)


def _changes(
    report: PaperReport, study: Study, fitter: Fitter, changes: pd.DataFrame, trait: str
) -> None:
    tests = stats.correlations(changes, RATES, trait, by="change")
    tests = tests.rename(columns={"x": "parameter"}).astype({"change": STR})
    scores, names, effects = study.traits.standardised([trait]), tests["change"].unique(), []
    with progress(f"Estimating the effects of {trait}", len(names), "fits") as advance:
        for name in names:
            factor, *conditions = CHANGES[name]
            trials = with_scores(study.at(*conditions), scores)
            fit = fitter(
                trials, WINNER, f"{WINNER}, {name} on {trait}", formula=f"~ {factor} * {trait}"
            )
            effects.append(fit.effects[fit.effects["term"].str.contains(":")].assign(change=name))
            advance(1)
    two_step = tests[["change", "parameter", "r", "p", "p_corrected", "n"]]
    in_hierarchy = pd.concat(effects).drop(columns="sigma")
    table = two_step.merge(in_hierarchy, on=["change", "parameter"], suffixes=("", "_hierarchy"))
    for _, row in table.iterrows():
        report.values[f"r {trait} {row['parameter']} {row['change']}"] = row["r"]
    report.finding(
        f"Of {len(table)} changes in learning rate, {count(len(significant(table)))} correlated "
        f"with {trait} at p < 0.05 ({count(len(significant(table, 'p_corrected')))} after "
        f"correction). Inside the hierarchy, {count(len(excluding_zero(table)))} had an 89% "
        f"interval that excludes 0; {by_chance(len(table))}."
    )
    plotted = _PLOTTED[trait] if _PLOTTED[trait] in list(names) else names[0]
    labels = dict(zip(RATES, ("Change in positive rate", "Change in negative rate"), strict=True))
    report.figure(
        f"rate_changes_{trait}",
        plots.scatter(
            changes[changes["change"] == plotted].rename(columns=labels),
            trait,
            list(labels.values()),
        ),
        f"Each participant's change in learning rates ({plotted}) against {trait}, with 95% bands.",
    )
    report.results(
        f"rate_changes_{trait}",
        table,
        f"Changes in learning rate against {trait}: the correlation with its uncorrected p, and "
        "the effect per SD on the logit scale with its 89% interval.",
        table[["change", "parameter", "r", "p"]]
        .rename(columns={"r": "Two-step r"})
        .assign(**{"In the hierarchy": [interval_text(row) for _, row in table.iterrows()]}),
    )


def _whole_design(report: PaperReport, study: Study, fitter: Fitter) -> None:
    trials = with_scores(study.trials, study.traits.standardised(["anxiety"]))
    formula = f"~ {' * '.join(varied_factors(study))} * anxiety"
    name = f"{WINNER} {formula}"
    report.fits[name] = fitter(trials, WINNER, name, formula=formula)
    effects = formula_effects(report.fits[name])
    report.figure(
        "effects",
        plots.intervals(effects.assign(term=effects["term"].map(heading)), "Effect (link scale)"),
        "One hierarchical model of every condition: effects of high − low, and of anxiety per SD, "
        "with 89% intervals. Filled points exclude 0.",
    )
    report.attach("effects", effects)
