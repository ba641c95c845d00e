"""The analyses of Oba, Katahira & Ohira (2021), in the paper's order."""

from choicegym.papers import oba_models
from choicegym.papers.fitting import ASSUMPTIONS_TEXT, Fitter, add_convergence
from choicegym.papers.oba_behaviour import add_learning, add_risk_preference
from choicegym.papers.oba_parameters import add_parameters_and_choices, estimates
from choicegym.papers.oba_published import oba_figures
from choicegym.papers.oba_traits import add_traits
from choicegym.papers.power import add_power
from choicegym.papers.published import add_published
from choicegym.papers.recovery import add_oba_recovery
from choicegym.papers.report import PaperReport
from choicegym.papers.rival import add_rival
from choicegym.papers.study import Study
from choicegym.studies.reports.fits import add_population, add_predictive_checks
from choicegym.studies.reports.methods_text import methods_text
from choicegym.studies.reports.parts import or_say_why

TITLE = "Learning and risk preference"


def add_analyses(report: PaperReport, study: Study, fitter: Fitter, recovery: bool) -> None:
    add_learning(report, study)
    add_risk_preference(report, study)
    report.section("Model comparison")
    with or_say_why(report, "the models, and all that rests on them"):
        oba_models.add_comparison(report, study, fitter)
    compared = list(report.fits.values())
    if fit := report.fits.get(oba_models.SPLIT):
        add_population(report, fit, title="Parameters of the hybrid model")
        with or_say_why(report, "the test of the inverse temperature"):
            oba_models.add_temperature_check(report, study, fitter)
        report.section("Asymmetry and perseveration")
        with or_say_why(report, "the one-rate variants"):
            oba_models.add_one_rate_variants(report, study, fitter, fit)
        with or_say_why(report, "the perseveration rival"):
            add_rival(report, study, fitter, oba_models.WINNER)
        report.section("Parameters and risky choices")
        with or_say_why(report, "the relations between parameters and choices"):
            add_parameters_and_choices(report, study, estimates(study, fit))
        report.section("Traits")
        add_traits(report, study, fitter, fit)
        add_predictive_checks(report, fit, ["domain"], task="risk", seed=fitter.seed)
        if recovery:
            report.section("Recovery")
            add_oba_recovery(report, fitter)
    add_power(report, study)
    add_convergence(report)
    add_published(report, study, oba_figures())
    report.section("Methods")
    report.paragraph(
        "Accuracy is the rate of choosing the option with the higher expected value, and risky "
        "choice the rate of choosing the risky option over the sure 10, both among answered free "
        "trials. Tests are two-sided at 0.05. Intervals of classical tests are 95%. Traits were "
        "centred for the regressions, and standardised inside the hierarchy."
    )
    if compared:
        report.paragraph(methods_text(compared))
    if fitter.method == "em":
        report.paragraph(
            "The paper's estimator is laplace-em, which the option method selects; em corrects its "
            "approximation by importance sampling."
        )
    report.paragraph("The perseveration rival and the in-hierarchy trait effects always use em.")
    report.paragraph(ASSUMPTIONS_TEXT)
