"""The report's section on a fit's population, its effects and its participants."""

import pandas as pd

from choicegym.analysis import plots
from choicegym.fitting.hyperparameters import INTERVAL
from choicegym.fitting.results.result import Fit
from choicegym.studies.reports import fit_figures as figures
from choicegym.studies.reports.fit_contrasts import factors, formula_effects, reliability_table
from choicegym.studies.reports.methods_text import restarts_in_words
from choicegym.studies.reports.page import Report
from choicegym.studies.reports.parts import begin, or_say_why, short_name

GUESSING = "p_guessing"
_NO_GUESSER = 0.01
_SHARE = f"{INTERVAL:.0%}"
_POPULATION_SHOWN = [
    *("median", "median_low", "median_high"),
    *("mu", "mu_se", "sigma", "sigma_se", "link"),
]


def add_population(
    report: Report, fit: Fit, *, prefix: str = "", title: str | None = "Parameters"
) -> None:
    """A fit's population, effects, correlations, individuals and flagged participants."""
    prefix, name = begin(report, title, prefix), short_name(fit)
    which = f"The fit is {fit.name}. " * (name != fit.name)
    report.paragraph(f"{which}Learning {restarts_in_words(fit)}.")
    if not fit.converged:
        report.warning(f"{name} did not converge, so do not rely on these estimates.")
    for note in fit.notes:
        report.note(note)
    if not fit.design.free:
        report.note(f"{name} has no free parameters.")
    else:
        alone = fit.method in ("mle", "map")
        if alone:
            report.note(
                f"The method {fit.method} fits each participant alone, so the population below is "
                "only the mean and SD of their estimates. The methods em and mcmc estimate one."
            )
        _add_hierarchy(report, fit, prefix)
        shrunk = " They are drawn towards the population, so test traits inside the hierarchy."
        with or_say_why(report, "the figure of individual estimates"):
            report.figure(
                f"{prefix}individuals",
                figures.plot_individuals(fit),
                f"Each participant's estimates under {name}, with their mean and its standard "
                f"error.{'' if alone else shrunk}",
            )
        report.attach(f"{prefix}individuals", fit.individuals)
    if GUESSING in fit.participants:
        _add_guessers(report, fit, prefix)
    report.attach(f"{prefix}participant_fits", fit.participants)
    if len(fit.flags):
        shown = fit.participants.filter(["choices", "log_likelihood", GUESSING, "flags"])
        report.table(
            f"{prefix}flags",
            shown.loc[fit.flags.index],
            f"Participants to look at under {name}: {len(fit.flags):,} of "
            f"{len(fit.participants):,}. All of them stay in the analysis.",
            max_rows=10,
        )


def guessers_in_words(fit: Fit) -> str:
    """For a fit that allowed for guessers."""
    chances = fit.participants[GUESSING]
    return (
        f"Under {short_name(fit)}, an estimated {chances.mean():.0%} of participants guess, and "
        f"{(chances > 0.5).sum():,} of {len(chances):,} are more likely to guess than not."
    )


def _add_guessers(report: Report, fit: Fit, prefix: str) -> None:
    if fit.participants[GUESSING].max() < _NO_GUESSER:
        report.paragraph(f"No participant's probability of guessing reaches {_NO_GUESSER}.")
        return
    report.paragraph(
        f"{guessers_in_words(fit)} Nobody was dropped: each counts towards the population as far "
        "as they probably tried, and their own estimates are those if they did. To a model, "
        "someone who follows a rule that it lacks can look like a guesser."
    )
    design = fit.design
    # Guessers who gather in one group are what would otherwise pass for an effect.
    columns = list(factors(design))
    starts = design.index.stretches(columns, design.index.restarts("block"))[:-1]
    people = design.index.at(columns, starts).groupby(
        design.index.participant[starts], observed=True
    )
    groups = [column for column in columns if people[column].nunique().max() == 1]
    table = design.index.at(["participant", *groups], design.index.participant_starts[:-1])
    table[GUESSING] = fit.participants[GUESSING].to_numpy()
    with or_say_why(report, "the figure of guessing"):
        figure = plots.conditions(table, GUESSING, x=groups)
        figure.axes[0].set(ylim=(-0.04, 1.04), yticks=[0, 0.5, 1])
        report.figure(
            f"{prefix}guessing",
            figure,
            "Each participant's probability of guessing, with the mean and its standard error.",
        )


def _add_hierarchy(report: Report, fit: Fit, prefix: str) -> None:
    name = short_name(fit)
    hidden = [column for column in fit.population.columns if column not in _POPULATION_SHOWN]
    trying = " who try" * (GUESSING in fit.participants)
    approximate = "" if fit.method == "mcmc" else " (a normal approximation on the link scale)"
    with or_say_why(report, "the figure of the population"):
        report.figure(
            f"{prefix}population",
            figures.plot_posteriors(fit),
            f"The uncertainty in each population median of {name}{approximate}.",
        )
    report.table(
        f"{prefix}population",
        _with_participants(fit, fit.population[[*_POPULATION_SHOWN, *hidden]]),
        f"The population of {name}, over participants{trying}: each median with its {_SHARE} "
        "interval, and the mean (mu) and SD (sigma) on the link scale.",
        hidden=hidden,
    )
    if len(effects := formula_effects(fit)):
        with or_say_why(report, "the figure of effects"):
            report.figure(
                f"{prefix}effects",
                figures.plot_effects(fit),
                f"Effects with their {_SHARE} intervals, filled where those exclude 0, as about "
                f"{1 - INTERVAL:.0%} do where there is no effect.",
            )
        report.table(
            f"{prefix}effects",
            effects,
            "Effects on the link scale, estimated inside the hierarchy. A covariate's is for one "
            "unit of it. Sigma is the SD of a random slope.",
        )
    if len(fit.correlations):
        caption = f"Correlations between individual effects, with {_SHARE} intervals."
        report.table(f"{prefix}correlations", fit.correlations, caption)
    if len(reliability := reliability_table(fit)):
        caption = f"Each parameter's correlation between two levels, with its {_SHARE} interval."
        report.table(f"{prefix}reliability", reliability, caption)


def _with_participants(fit: Fit, population: pd.DataFrame) -> pd.DataFrame:
    """With how many participants each row rests on, unless each rests on all of them."""
    people, counts = fit.individuals.reset_index(), []
    for key in population.index.to_frame().to_dict("records"):
        counted = people[key.pop("parameter")].notna()
        for column, level in key.items():
            counted &= (people[column] == level) | (level not in fit.design.levels[str(column)])
        counts.append(people["participant"][counted].nunique())
    everyone = set(counts) <= {len(fit.participants)}
    return population if everyone else population.assign(participants=counts)
