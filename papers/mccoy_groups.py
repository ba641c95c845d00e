"""Anxiety as a covariate and as two groups, in McCoy's tests of behaviour."""

import pandas as pd

from choicegym.analysis import plots, stats
from choicegym.papers.mccoy_behaviour import Behaviour, effects_text, varied_factors
from choicegym.papers.study import Study
from choicegym.papers.wording import LEVEL, correlation_text, f_text, words
from choicegym.studies.reports.parts import or_say_why
from choicegym.support.pandas_versions import STR

GROUPS = ("low anxiety", "high anxiety")
CHANGES = {
    "LVHN − LVLN": ("noise", "LVHN", "LVLN"),
    "HVHN − HVLN": ("noise", "HVHN", "HVLN"),
    "HVLN − LVLN": ("volatility", "HVLN", "LVLN"),
    "HVHN − LVHN": ("volatility", "HVHN", "LVHN"),
}
"""Each change of one factor: the factor, and the conditions in which it is high and low."""
FEWEST_IN_A_GROUP = 3


def anxiety_groups(study: Study) -> tuple[pd.Series, str]:
    """By participant, for those who are in a group; and the split in words."""
    study.traits.require("anxiety")
    tertiles = study.paper.experiment == 1
    split = stats.tertile_split if tertiles else stats.median_split
    table = split(study.traits.scores[["anxiety"]].reset_index(), "anxiety")
    named = table.set_index("participant")["group"].astype(STR) + " anxiety"
    groups = named[named.isin(GROUPS)].astype(pd.CategoricalDtype(list(GROUPS)))
    low, high = (int((groups == group).sum()) for group in GROUPS)
    if min(low, high) < FEWEST_IN_A_GROUP:
        raise ValueError(
            f"The split leaves {low} low and {high} high in anxiety, and a group needs "
            f"{FEWEST_IN_A_GROUP}."
        )
    scores = study.traits.scores["anxiety"].groupby(groups, observed=True)
    text = (
        f"{'The outer tertiles' if tertiles else 'A median split'} gave {low} participants low in "
        f"anxiety (scores up to {scores.max().iloc[0]:g}) and {high} high (from "
        f"{scores.min().iloc[1]:g})."
    )
    return groups, text


def changes_of(table: pd.DataFrame, columns: list[str], study: Study) -> pd.DataFrame:
    """From a row for each participant and condition, one for each participant and `change`."""
    at = {
        level: table[table["condition"] == level].set_index("participant") for level in study.levels
    }
    changes = {
        name: at[high][columns] - at[low][columns]
        for name, (_, high, low) in CHANGES.items()
        if high in at and low in at
    }
    if not changes:
        raise ValueError("No two of the study's conditions differ in just one factor.")
    changed = pd.concat(changes, names=["change"]).reset_index()
    changed = changed.astype({"change": pd.CategoricalDtype(list(changes))})
    return changed.join(study.traits.scores, on="participant")


def add_anxiety(behaviour: Behaviour) -> pd.Series | None:
    """Return the groups, if there are any."""
    report, study = behaviour.report, behaviour.study
    report.section("Anxiety and behaviour")
    if "anxiety" not in study.traits:
        report.leave_out("every test and fit that involves anxiety", study.traits.absent["anxiety"])
        return None
    anxiety, groups = study.traits.scores["anxiety"], None
    report.values |= {"anxiety mean": anxiety.mean(), "anxiety sd": anxiety.std()}
    with or_say_why(report, "anxiety as a covariate"):
        table = behaviour.among(anxiety).anova(
            "anova_anxiety", "ANOVAs with anxiety as a centred covariate", covariate="anxiety"
        )
        report.finding(
            "Significant effects that involve anxiety, as a covariate: "
            f"{effects_text(table, 'anxiety')}."
        )
        report.paragraph(
            "The covariate is centred, so the other effects are tested at mean anxiety. Uncentred, "
            "they would be tested at a score of 0."
        )
        _win_stay(behaviour.among(anxiety), table)
    with or_say_why(report, "the Bayes factors with anxiety as a covariate"):
        behaviour.among(anxiety).bayes_factors("bayes_factors_anxiety", covariate="anxiety")
    with or_say_why(report, "the correlations of anxiety with changes in behaviour"):
        _changes(behaviour)
    report.section("Anxiety groups")
    with or_say_why(report, "the anxiety groups, and their fits"):
        groups, text = anxiety_groups(study)
        report.paragraph(text)
    if groups is not None:
        with or_say_why(report, "the groups' balance"):
            _balance(behaviour, groups)
        with or_say_why(report, "the tests of the groups' behaviour"):
            _groups(behaviour.among(groups))
    return groups


def _win_stay(behaviour: Behaviour, anova: pd.DataFrame) -> None:
    """The paper's Figure 7."""
    if "win_stay" not in behaviour.measures:
        return
    report, cells = behaviour.report, behaviour.cells
    term = ":".join([*varied_factors(behaviour.study), "anxiety"])
    test = anova[(anova["measure"] == "win_stay") & (anova["term"] == term)].iloc[0]
    report.figure(
        "win_stay_and_anxiety",
        plots.scatter(cells, "anxiety", "win_stay", panel="condition"),
        "Win-stay against anxiety in each condition, with 95% bands, as in the paper's Figure 7. "
        f"The interaction of {words(term)} was {'' if test['p'] < LEVEL else 'not '}significant: "
        f"{f_text(test)}. Each correlation is in tables/win_stay_and_anxiety.csv.",
    )
    tests = stats.correlations(cells, "win_stay", "anxiety", by="condition")
    report.attach("win_stay_and_anxiety", tests)


def _changes(behaviour: Behaviour) -> None:
    report, names = behaviour.report, behaviour.measures
    changes = changes_of(behaviour.cells, names, behaviour.study)
    tests = stats.correlations(changes, names, "anxiety", by="change")
    report.attach("anxiety_and_behaviour_changes", tests)
    first = changes["change"].iloc[0]
    test = tests[(tests["change"] == first) & (tests["x"] == names[-1])].iloc[0]
    report.values[f"r anxiety {names[-1]} {first}"] = test["r"]
    shown = {name: f"Change in {words(name)}" for name in names}
    report.figure(
        "anxiety_and_behaviour_changes",
        plots.scatter(
            changes[changes["change"] == first].rename(columns=shown),
            "anxiety",
            list(shown.values()),
        ),
        f"Each participant's change in behaviour ({first}) against anxiety, with 95% bands. For "
        f"{words(names[-1])}, {correlation_text(test)}. Every change is in "
        "tables/anxiety_and_behaviour_changes.csv.",
    )


def _balance(behaviour: Behaviour, groups: pd.Series) -> None:
    study = behaviour.study
    people = study.traits.scores.join(groups, how="inner")
    variables = [trait for trait in ("age", "gender") if trait in study.traits]
    if "block_index" in study.trials:
        ordered = study.trials.sort_values("block_index")
        people["first_condition"] = ordered.groupby("participant", observed=True)[
            "condition"
        ].first()
        variables += ["first_condition"] * (people["first_condition"].nunique() > 1)
    behaviour.report.attach("groups", people)
    if variables:
        behaviour.report.results(
            "group_balance",
            stats.compare_groups(people, variables, "group"),
            "Whether the groups differ in other ways.",
            ["variable", "test", "statistic", "p"],
        )


def _groups(behaviour: Behaviour) -> None:
    report = behaviour.report
    report.figure(
        "measures_by_group",
        plots.conditions(behaviour.cells, behaviour.measures, x="condition", group="group"),
        "The measures in each anxiety group, with the mean and its standard error.",
    )
    table = behaviour.anova("anova_groups", "ANOVAs with the anxiety group", between="group")
    tests = {
        factor: behaviour.each(
            stats.post_hoc, compare=[factor, "group"], between="group", error="pooled"
        )
        for factor in varied_factors(behaviour.study)
    }
    report.attach("post_hoc_groups", pd.concat(tests, names=["factor"]).droplevel(-1))
    report.paragraph(
        f"Significant effects that involve the group: {effects_text(table, 'group')}. "
        "Bonferroni-corrected comparisons are in tables/post_hoc_groups.csv."
    )
    behaviour.bayes_factors("bayes_factors_groups", between="group")
