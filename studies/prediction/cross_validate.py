"""`cg.cross_validate`: how well models and other predictors do on choices they have not seen."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from choicegym.fitting.prediction.new_trials import free_choices
from choicegym.fitting.results.result import ConvergenceWarning
from choicegym.studies.language.local import LanguageModel
from choicegym.studies.prediction.contenders import FoldJob, named, prepare
from choicegym.studies.prediction.folds import make_folds
from choicegym.studies.prediction.result import CrossValidation
from choicegym.studies.prediction.tables import Predictions
from choicegym.studies.reports.parts import is_simulated
from choicegym.studies.sweeps.fits import check_options
from choicegym.studies.sweeps.sweep import FAILED, OK, read_seed, run_sweep, tally
from choicegym.trials.gaps import check_gaps
from choicegym.trials.index import index_trials
from choicegym.trials.reading.participants import join_participants


def cross_validate(
    trials: pd.DataFrame,
    models: Any,
    folds: int | None = None,
    *,
    split: str = "participant",
    participants: Any = None,
    seed: int | None = 0,
    workers: int | None = None,
    client: Any = None,
    **options: Any,
) -> CrossValidation:
    """Train each model on some trials, and score it on the rest.

    models: one, a list, or a mapping from names. Each is a model or its name, perhaps paired with
        its own options as ("rw", {"by": "domain"}); a fit, whose settings are used; "gru" or a
        `GRU`; a `LanguageModel`; or an object with `fit(trials)` and `probabilities(trials)`.
    folds: by default 5, or as many as there are participants or later blocks.
    split: "participant" holds out people. "block" and "trial" cut each person's blocks or trials
        into `folds` + 1 parts, and predict each later part from those before it.
    participants: a table (or file) of groups and traits to join to the trials.
    workers, client: the most processes to use; or a Dask client or scheduler's address.
    options: passed on to `fit`, such as `by`, `formula`, `reset` and `method`.
    """
    subjects, options, seed = named(models), check_options(options), read_seed(seed)
    if participants is not None:
        trials = join_participants(trials, participants)
    index = index_trials(trials)
    check_gaps(index)
    plan, scored = make_folds(index, split, folds, np.random.default_rng(seed)), free_choices(index)
    if split == "participant" and options.get("method") in ("mle", "map"):
        raise ValueError(
            f"{options['method']!r} fits each participant alone, and so cannot predict new ones. "
            "Use 'em' or 'mcmc', or split='block' or split='trial'."
        )
    pretrained = {name: one for name, one in subjects.items() if isinstance(one, LanguageModel)}
    trainable = {name: one for name, one in subjects.items() if name not in pretrained}
    contenders = prepare(trainable, index, options)
    job = FoldJob(contenders, plan, scored, index.position_names, seed)
    numbers = [fold for fold in range(1, plan.count + 1) if job.tested(fold).any()]
    if not numbers:
        raise ValueError("There are no free choices to predict: all are missed, forced or masked.")
    # No fold changes what a pretrained model predicts, so it reads each person once.
    found = {name: np.full(index.offered.shape, np.nan) for name in subjects}
    tested = scored & (plan.number > 0)
    for name, one in pretrained.items():
        whole = one.told(None, options.get("reset")).probabilities(index.frame, seed=seed)
        found[name][tested] = whole[index.rows[tested]]
    # The slow ones go first, so that no core is left with one at the end.
    order = sorted(contenders, key=lambda name: contenders[name].options is not None)
    keys = [(name, fold) for name in order for fold in numbers]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        sweep = run_sweep(
            "Cross-validating", job, ["model", "fold"], keys, {}, workers=workers, client=client
        )
    for row in sweep.table[sweep.table["status"] == FAILED].itertuples():
        raise ValueError(f"{row.model} failed in fold {row.fold}. {row.problem}")
    if (sweep.table["status"] != OK).any():
        warnings.warn(tally(sweep.table), ConvergenceWarning, stacklevel=2)

    for (name, fold), result in zip(keys, sweep.results, strict=True):
        found[name][job.tested(fold)] = job.unpack(result)
    predictions = Predictions(index, plan.number * scored, found)
    converged = (sweep.table["status"] == OK).groupby(sweep.table["model"], observed=True).all()
    converged = converged.reindex(list(subjects), fill_value=True)
    return CrossValidation(
        comparison=predictions.comparison().assign(converged=converged),
        fits=sweep.table,
        split=split,
        seed=seed,
        simulated=is_simulated(trials),
        predictions=predictions,
    )
