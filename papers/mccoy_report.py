"""The analyses of McCoy & Lawson (2025), in the paper's order."""

from choicegym.papers import mccoy_contrasts
from choicegym.papers.fitting import ASSUMPTIONS_TEXT, Fitter, add_convergence
from choicegym.papers.mccoy_behaviour import add_behaviour
from choicegym.papers.mccoy_checks import add_checks
from choicegym.papers.mccoy_exploratory import add_exploratory
from choicegym.papers.mccoy_groups import add_anxiety
from choicegym.papers.mccoy_mixed import add_mixed_models
from choicegym.papers.mccoy_models import EVERYONE, WINNER, add_fits
from choicegym.papers.mccoy_published import add_directions, mccoy_figures
from choicegym.papers.mccoy_traits import add_traits
from choicegym.papers.power import add_power
from choicegym.papers.published import add_published
from choicegym.papers.recovery import add_mccoy_recovery
from choicegym.papers.report import PaperReport
from choicegym.papers.rival import add_rival
from choicegym.papers.study import Study
from choicegym.studies.reports.fit_figures import plot_traces
from choicegym.studies.reports.methods_text import methods_text
from choicegym.studies.reports.parts import or_say_why

TITLE = "Learning under volatility and noise"


def add_analyses(report: PaperReport, study: Study, fitter: Fitter, recovery: bool) -> None:
    behaviour = add_behaviour(report, study, fitter.seed)
    groups = add_anxiety(behaviour)
    report.section("Single trials")
    with or_say_why(report, "the mixed models"):
        add_mixed_models(behaviour)
    add_exploratory(behaviour, groups)

    report.section("Model comparison" if len(fitter.models) > 1 else "Model")
    winners, described = add_fits(report, study, fitter, groups)
    if fits := winners.get(EVERYONE):
        report.section("Parameters by condition")
        with or_say_why(report, "the differences between conditions"):
            mccoy_contrasts.add_conditions(report, study, fits)
        if groups is not None:
            report.section("Parameters by anxiety group")
            with or_say_why(report, "the differences between groups"):
                mccoy_contrasts.add_groups(report, winners)
        report.section("Learning rates and traits")
        add_traits(report, study, fitter, mccoy_contrasts.individuals(study, fits))
        report.section("Asymmetry and perseveration")
        with or_say_why(report, "the perseveration rival"):
            add_rival(report, study, fitter, WINNER)
        add_checks(report, study, winners, fitter.seed)
        if recovery:
            report.section("Recovery")
            add_mccoy_recovery(report, fitter, described, fits)
    add_power(report, study)
    add_convergence(report)
    if fits and fitter.method == "mcmc":
        worst = max(fits.values(), key=lambda fit: fit.diagnostics["r_hat"].max())
        caption = f"The chains of {worst.name}: this model's highest R-hat in the full sample."
        report.figure("traces", plot_traces(worst), caption)
    add_published(report, study, mccoy_figures(study.paper.experiment))
    add_directions(report, study.calibrated)

    report.section("Methods")
    report.paragraph(
        "Accuracy is the rate of choosing the better option of the current run, whatever it paid. "
        "Win-stay and lose-shift count the trials that follow an answered trial of the same block. "
        "Tests are two-sided at 0.05, and their intervals are 95%. ANOVAs use type III sums of "
        "squares. Bayes factors use the default priors of R's BayesFactor, and every model gives "
        "each participant a random intercept and, where two factors vary, a random slope for each."
    )
    if described:
        report.paragraph(
            "Each condition was fitted alone, and every condition and group in the same way. The "
            f"rest of this paragraph describes the trials of one. {methods_text(described)}"
        )
    report.paragraph(
        "The paper ran hBayesDM for 3 chains of 2,000 draws after 2,000 of warm-up. The fits above "
        + (
            "follow its links and priors."
            if fitter.method == "mcmc"
            else "follow its links but draw no chains, so their HDIs are normal approximations on "
            "the link scale."
        )
        + " The perseveration rival and the in-hierarchy trait effects use em, with logit links "
        "for rates and a log link for the inverse temperature."
    )
    report.paragraph(ASSUMPTIONS_TEXT)
