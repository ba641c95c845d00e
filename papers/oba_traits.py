"""Oba's tests of psychopathy and anxiety, beside the same effects estimated in the hierarchy."""

import pandas as pd

from choicegym.analysis import plots, stats
from choicegym.analysis.stats.linear import Regression
from choicegym.fitting.results.result import Fit
from choicegym.papers.fitting import Fitter, with_scores
from choicegym.papers.oba_models import SPLIT, WINNER
from choicegym.papers.report import PaperReport
from choicegym.papers.study import Study
from choicegym.papers.wording import (
    LEVEL,
    by_chance,
    count,
    excluding_zero,
    heading,
    interval_text,
    number,
    p_text,
    series,
    significant,
    words,
)
from choicegym.studies.reports.fit_contrasts import formula_effects
from choicegym.studies.reports.parts import or_say_why

# The paper's hypothesis: in losses, primary psychopathy lowers this rate where anxiety is low.
RATE, DOMAIN, TRAIT, MODERATOR = "learning_rate_pos", "loss", "primary_psychopathy", "anxiety"


def add_traits(report: PaperReport, study: Study, fitter: Fitter, fit: Fit) -> None:
    traits = list(study.traits.sources)
    if not traits:
        report.leave_out("every test of traits", " ".join(study.traits.absent.values()))
        return
    for trait, why in study.traits.absent.items():
        report.leave_out(f"the tests of {words(trait)}", why)
    parameters = list(fit.individuals.columns)
    table = study.ordered(fit.individuals).join(study.traits.scores, on="participant")
    with or_say_why(report, "the correlations with traits"):
        _correlations(report, table, parameters, traits)
    if (complete := len(study.traits.scores.dropna())) < study.size and len(traits) > 1:
        report.note(
            f"The regressions and the hierarchy below take every trait at once, so they use the "
            f"{complete} of {study.size} participants who have all {len(traits)} scores."
        )
    two_step = None
    with or_say_why(report, "the regressions on traits"):
        two_step = _regressions(report, table, parameters, traits)
    with or_say_why(report, "the simple slopes of primary psychopathy"):
        study.require(DOMAIN)
        study.traits.require(TRAIT, MODERATOR)
        _simple_slopes(report, table[table["domain"] == DOMAIN], traits)
    with or_say_why(report, "the effects of traits in the hierarchy"):
        _in_hierarchy(report, study, fitter, traits, two_step)


def _correlations(
    report: PaperReport, table: pd.DataFrame, parameters: list[str], traits: list[str]
) -> None:
    tests = stats.correlations(table, parameters, traits, by="domain")
    kept = significant(tests, "p_corrected")
    named = [f"{words(r['y'])} with {words(r['x'])} in {r['domain']}" for _, r in kept.iterrows()]
    report.finding(
        f"Of {len(tests)} correlations between traits and parameters, "
        f"{count(len(significant(tests)))} had p < 0.05, and {count(len(kept))} survived the "
        "Bonferroni correction" + (f": {series(named)}." if named else ".")
    )
    cells = tests.assign(
        cell=[f"{number(row['r'])} ({p_text(row['p'])})" for _, row in tests.iterrows()]
    ).rename(columns={"x": "parameter"})
    wide = cells.groupby(["domain", "parameter", "y"], sort=False, observed=True)["cell"].first()
    report.results(
        "trait_correlations",
        tests,
        "Correlations between parameters and traits, with uncorrected p.",
        wide.unstack(sort=False),
    )


def _regressions(
    report: PaperReport, table: pd.DataFrame, parameters: list[str], traits: list[str]
) -> pd.DataFrame:
    """Add the steps, and return the last step's coefficients."""
    regress = stats.hierarchical_regression if len(traits) > 1 else stats.regression
    found: dict[tuple[object, str], Regression] = {
        (domain, parameter): regress(part, parameter, traits)
        for domain, part in table.groupby("domain", observed=True)
        for parameter in parameters
    }
    keys = ["domain", "parameter", None]
    coefficients, steps = (
        pd.concat(tables, names=keys).reset_index(level=[0, 1]).reset_index(drop=True)
        for tables in (
            {key: result.coefficients for key, result in found.items()},
            {key: result.models for key, result in found.items()},
        )
    )
    report.attach("trait_regression_coefficients", coefficients)
    if len(traits) == 1:
        report.leave_out("the interactions between traits", "They need at least two traits")
        return coefficients
    last = steps[steps["step"] == 2].reset_index(drop=True)
    report.results(
        "trait_regression_steps",
        steps,
        "Hierarchical regressions: the gain from adding the centred traits' two-way interactions. "
        "The coefficients are in tables/trait_regression_coefficients.csv.",
        last[["domain", "parameter", "r_squared", "delta_r_squared", "delta_F", "delta_p"]].rename(
            columns={"delta_F": "F of ΔR²"}
        ),
    )
    return coefficients[coefficients["step"] == 2]


def _simple_slopes(report: PaperReport, table: pd.DataFrame, traits: list[str]) -> None:
    others = [trait for trait in traits if trait not in (TRAIT, MODERATOR)]
    table = table.dropna(subset=traits)
    slopes = stats.simple_slopes(table, RATE, TRAIT, MODERATOR, others=others)
    centred = table[[TRAIT, MODERATOR]] - table[[TRAIT, MODERATOR]].mean()
    product = table.assign(interaction=centred.prod(axis="columns"))
    alone = stats.regression(product, RATE, [*traits, "interaction"]).coefficients
    # The slopes come from the model with every two-way product, so its term is their test.
    crossed = stats.hierarchical_regression(table, RATE, [TRAIT, MODERATOR, *others]).coefficients
    interaction = crossed[crossed["term"] == f"{TRAIT}:{MODERATOR}"].iloc[0]
    low, high = slopes.iloc[0], slopes.iloc[1]
    report.values |= {
        "slope low": slopes["beta"].iloc[0],
        "slope high": slopes["beta"].iloc[1],
        "interaction alone": alone["beta"].iloc[-1],
    }
    report.finding(
        "In the paper, primary psychopathy lowered the positive learning rate in losses where "
        "anxiety was low, and not where it was high. Here psychopathy × anxiety "
        f"({_beta_text(interaction)}, n = {len(table)}) {_verdict(interaction, low)}."
    )
    report.paragraph(
        f"The slope of psychopathy is {_beta_text(low)} at 1 SD below mean anxiety, and "
        f"{_beta_text(high)} at 1 SD above. Only the interaction tests whether the two differ. "
        f"Entered as the only interaction, it has {_beta_text(alone.iloc[-1])}. These p values "
        "are uncorrected."
    )
    report.attach("simple_slopes", slopes)
    report.attach("psychopathy_by_anxiety", alone)
    report.figure(
        "simple_slopes",
        plots.simple_slopes(table, TRAIT, RATE, MODERATOR),
        "The positive learning rate in losses. The lines are from these two traits alone.",
    )


def _beta_text(row: pd.Series) -> str:
    return f"β = {number(row['beta'])}, {p_text(row['p'])}"


def _verdict(interaction: pd.Series, low: pd.Series) -> str:
    """The paper's interaction is positive, and its slope at `low` anxiety negative."""
    if not interaction["p"] < LEVEL:
        return "was not significant, so these data do not show that the slope depends on anxiety"
    slope = "not significant"
    if low["p"] < LEVEL:
        slope = f"significantly {'negative' if low['beta'] < 0 else 'positive'}"
    return (
        f"was significant in the {'same' if interaction['beta'] > 0 else 'opposite'} direction, "
        f"and the slope at low anxiety was {slope}"
    )


def _in_hierarchy(
    report: PaperReport,
    study: Study,
    fitter: Fitter,
    traits: list[str],
    two_step: pd.DataFrame | None,
) -> None:
    trials = with_scores(study.trials, study.traits.standardised(traits))
    formula, name = f"~ ({' + '.join(traits)})**2", f"{SPLIT}, with traits"
    fit = report.fits[name] = fitter(trials, WINNER, name, by="domain", formula=formula)
    effects = formula_effects(fit)
    report.paragraph(
        "The tests above take shrunken estimates as if they were measurements, and ignore how "
        "uncertain each is. Here the traits enter the model itself, as predictors of each "
        "population mean."
    )
    report.finding(
        f"Estimated inside the hierarchy, {len(excluding_zero(effects))} of {len(effects)} trait "
        f"effects have an 89% interval that excludes 0; {by_chance(len(effects))}."
    )
    for domain, part in effects.groupby("domain", observed=True):
        report.figure(
            f"trait_effects_{domain}",
            plots.intervals(
                part.assign(term=part["term"].map(_short)), "Effect per SD (link scale)"
            ),
            f"Trait effects in the {domain} domain, estimated inside the hierarchy, with 89% "
            "intervals. Filled points exclude 0. Primary and secondary are the psychopathy scales.",
        )
    if two_step is None:
        report.attach("trait_effects", effects)
        return
    regression = two_step[["domain", "parameter", "term", "beta", "p"]]
    both = effects.merge(regression.rename(columns={"beta": "two_step_beta", "p": "two_step_p"}))
    domain = DOMAIN if DOMAIN in study.levels else study.levels[0]
    shown = both[(both["domain"] == domain) & (both["parameter"] == RATE)]
    report.results(
        "trait_effects",
        both,
        f"Both estimates for the positive learning rate in the {domain} domain: the regression's "
        "standardised β, and the effect per SD on the logit scale with its 89% interval. The CSV "
        "has every parameter.",
        pd.DataFrame(
            {
                "term": shown["term"],
                "Two-step β": shown["two_step_beta"],
                "p": shown["two_step_p"],
                "In the hierarchy": [interval_text(row) for _, row in shown.iterrows()],
            }
        ),
    )


def _short(term: str) -> str:
    return heading(term.replace("_psychopathy", ""))
