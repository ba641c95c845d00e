"""Make a fit that was saved in format 1 mean today what it meant then."""

from dataclasses import replace

import pandas as pd

from choicegym.fitting.results.result import Fit
from choicegym.support.natural_order import natural_key
from choicegym.trials.factors import has_number_type, level_text, ordered_levels
from choicegym.trials.index import index_trials
from choicegym.trials.terms import column_of, read_terms

# Any other set of levels was sorted as text.
USUAL_LEVELS = ({"low", "high"}, {"low", "medium", "high"}, {"test", "retest"}, {"pre", "post"})


def upgrade(fit: Fit) -> Fit:
    structure, trials = fit.record.structure, fit.trials.copy()
    factors = {name for names in structure["by"].values() for name in names}
    for formula in structure["formula"].values():
        for variable in (variable for term in read_terms(formula) for variable in term):
            if variable != column_of(variable) or not has_number_type(trials[variable]):
                factors.add(column_of(variable))
    for name in factors:
        now = ordered_levels(trials[name])
        then = sorted(now, key=lambda level: natural_key(level_text(level)))
        usual = {level_text(level).lower() for level in now} in USUAL_LEVELS
        if now != then and not usual and trials[name].dtype != "category":
            trials[name] = pd.Categorical(trials[name], then)
    data_hash = index_trials(trials).fingerprint()
    record = replace(fit.record, implied_terms=False, data_hash=data_hash)
    return replace(fit, record=record, trials=trials)
