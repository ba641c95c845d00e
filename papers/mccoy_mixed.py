"""McCoy's logistic mixed models of single trials."""

import pandas as pd

from choicegym.analysis import stats
from choicegym.analysis.measures import trial_indicators
from choicegym.papers.fitting import with_scores
from choicegym.papers.mccoy_behaviour import Behaviour, varied_factors
from choicegym.papers.wording import LEVEL, number, p_text, side_by_side, words
from choicegym.support.progress import progress


def mixed_models(
    behaviour: Behaviour, name: str, people: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each measure on the conditions crossed with every column of `people`.

    Returns the coefficients and the likelihood-ratio tests, and saves both. The coefficients are
    those of the model with random slopes, unless that failed or the test does not favour it.
    """
    report, study = behaviour.report, behaviour.study
    trials = with_scores(trial_indicators(study.index), people)
    within = " * ".join(varied_factors(study))
    coefficients, tests = [], []
    with progress("Fitting mixed models", len(behaviour.measures), "measures") as advance:
        for measure in behaviour.measures:
            fixed = f"{measure} ~ {' * '.join([within, *people.columns])}"
            simple, full = (
                stats.logistic_mixed(trials, f"{fixed} + ({random} | participant)")
                for random in ("1", within)
            )
            test = stats.likelihood_ratio_test(simple, full).iloc[-1]
            chosen = full if test["p"] < LEVEL else simple
            if pd.isna(test["p"]):  # Either fit missed its maximum.
                report.warning(
                    f"A mixed model of {words(measure)} ({name.replace('_', ' ')}) did not "
                    "converge. Its random-intercept version is reported, whose p values are too "
                    "small if effects vary between people."
                )
            reported = "slopes" if chosen is full else "intercept"
            coefficients.append(chosen.coefficients.assign(measure=measure, random=reported))
            tests.append(
                {"measure": measure, **test[["chi_squared", "df", "p"]].to_dict()}
                | {"reported": reported, "converged": chosen.converged, "singular": chosen.singular}
            )
            advance(1)
    return pd.concat(coefficients, ignore_index=True), pd.DataFrame(tests)


def add_mixed_models(behaviour: Behaviour) -> None:
    report, traits = behaviour.report, behaviour.study.traits
    report.paragraph("The same questions, asked of single trials by logistic mixed models.")
    covariates = ["anxiety"] * ("anxiety" in traits)
    coefficients, tests = mixed_models(behaviour, "mixed_models", traits.standardised(covariates))
    report.results(
        "mixed_model_tests",
        tests,
        "Likelihood-ratio tests of random slopes against a random intercept alone, and the "
        "version reported below.",
        tests.rename(columns={"chi_squared": "χ²"}),
    )
    effects = coefficients[coefficients["term"] != "intercept"]
    cells = [
        f"{number(row['estimate'], 3)} ({p_text(row['p'])})" + " *" * bool(row["p"] < LEVEL)
        for _, row in effects.iterrows()
    ]
    report.results(
        "mixed_models",
        coefficients,
        "Logistic mixed models: effects in log odds, high − low and averaged over the other "
        f"factor{'; anxiety is per SD' * bool(covariates)}. An asterisk marks p < 0.05.",
        side_by_side(effects, cells),
    )
