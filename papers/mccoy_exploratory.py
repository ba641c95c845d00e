"""McCoy's exploratory tests of age, gender and block order."""

import pandas as pd

from choicegym.analysis import stats
from choicegym.envs.tasks.reversal import CONDITIONS
from choicegym.papers.mccoy_behaviour import Behaviour, effects_text
from choicegym.papers.mccoy_mixed import mixed_models
from choicegym.papers.study import Study
from choicegym.papers.traits import CATEGORIES
from choicegym.papers.wording import heading, words
from choicegym.studies.reports.parts import or_say_why
from choicegym.support.lists import listing

# A smaller category has too few people to estimate its interactions from.
FEWEST_IN_A_CATEGORY = 5


def add_exploratory(behaviour: Behaviour, groups: pd.Series | None) -> None:
    report, study = behaviour.report, behaviour.study
    report.section("Age, gender and block order")
    report.paragraph(
        "These are many exploratory tests with no correction, so expect one in twenty to be "
        "significant by chance. Each line gives the significant effects that involve its variable."
    )
    lines: list[str] = []
    for trait in ("age", "gender"):
        with or_say_why(report, f"the tests of {trait}"):
            people = study.traits.standardised([trait])
            if trait in CATEGORIES:
                people = _common_categories(behaviour, people[trait]).to_frame()
            lines.append(_anova(behaviour, people[trait]))
            if "anxiety" in study.traits:
                anxiety = study.traits.standardised(["anxiety"])
                lines.append(_mixed(behaviour, anxiety.join(people, how="inner")))
    with or_say_why(report, "the tests of block order"):
        for orders in _block_orders(study):
            lines.append(_anova(behaviour, orders))
    if groups is not None:
        with or_say_why(report, "the mixed models of the anxiety groups"):
            lines.append(_mixed(behaviour, groups.to_frame()))
    report.bullets(lines)


def _common_categories(behaviour: Behaviour, values: pd.Series) -> pd.Series:
    rare = values.map(values.value_counts()) < FEWEST_IN_A_CATEGORY
    if values[~rare].nunique() < 2:
        raise ValueError(f"They need two categories of {FEWEST_IN_A_CATEGORY} participants.")
    if rare.any():
        behaviour.report.paragraph(
            f"The tests of {values.name} omit {rare.sum()} in categories of under "
            f"{FEWEST_IN_A_CATEGORY} people ({listing(values[rare].unique())})."
        )
    return values[~rare]


def _anova(behaviour: Behaviour, values: pd.Series) -> str:
    name = str(values.name)
    role = "covariate" if values.dtype.kind == "f" else "between"
    table = behaviour.among(values).each(stats.rm_anova, **{role: name})
    behaviour.report.attach(f"anova_{name}", table)
    return f"{heading(name)}, by ANOVA: {effects_text(table, name)} (tables/anova_{name}.csv)."


def _mixed(behaviour: Behaviour, people: pd.DataFrame) -> str:
    variable = people.columns[-1]
    name = f"mixed_models_{variable}"
    coefficients, tests = mixed_models(behaviour, name, people)
    behaviour.report.attach(name, coefficients)
    behaviour.report.attach(f"{name}_tests", tests)
    # A factor's terms end in the levels that they compare, which are the user's own text.
    terms = coefficients["term"].str.replace(r"\[.*?\](?=:|$)", "", regex=True)
    found = effects_text(coefficients.assign(term=terms), variable)
    crossed = " × ".join(words(column) for column in people.columns).replace(
        "group", "anxiety group"
    )
    return f"{heading(crossed)}, by mixed models: {found} (tables/{name}.csv)."


def _block_orders(study: Study) -> list[pd.Series]:
    """Each participant's order; and which factor it holds for two blocks, if both kinds occur."""
    if "block_index" not in study.trials:
        raise ValueError("They need a 'block_index' column: each block's place in the run.")
    blocks = study.trials[["participant", "block_index", "condition"]].drop_duplicates()
    runs = (
        blocks.sort_values("block_index")
        .groupby("participant", observed=True)["condition"]
        .agg(tuple)
    )
    runs = runs[runs.map(lambda run: set(run) == set(study.levels))]
    orders = runs.map(" ".join).rename("block_order")
    if orders.nunique() < 2 or len(study.levels) < 2:
        raise ValueError("Everyone with all the conditions met them in the same order.")
    held = runs.map(lambda run: CONDITIONS[run[0]][0] == CONDITIONS[run[1]][0])
    kinds = held.map({True: "volatility held", False: "noise held"}).rename("kind_of_order")
    return [orders, kinds] if kinds.nunique() > 1 else [orders]
