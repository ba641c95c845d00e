"""Ranks fits of the same trials."""

import warnings
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from choicegym.fitting.results.model_frequencies import model_frequencies
from choicegym.fitting.results.result import ConvergenceWarning, Fit
from choicegym.support.arrays import Floats
from choicegym.support.display import Caution, Displayed, Part, Table

CRITERIA = {"mle": "bic", "map": "bic", "em": "ibic", "laplace-em": "ibic", "mcmc": "looic"}
_CRITERION_UNITS = ("ibic", "bic", "looic", "difference", "difference_se", "log_evidence")


class Comparison(Displayed, pd.DataFrame):
    """A DataFrame that says how to read it. Whatever is derived from it is a plain one."""

    def _display_parts(self) -> list[Part]:
        heading = "Fits of the same trials. A lower criterion is better."
        shown = self.round({name: 1 for name in _CRITERION_UNITS if name in self})
        failed = list(self.index[self["converged"].eq(False)]) if "converged" in self else []
        return [heading, Table(shown), *[Caution(_unconverged(failed))] * bool(failed)]


def _unconverged(names: Iterable[str]) -> str:
    return f"The ranking includes fits that did not converge: {', '.join(map(str, names))}."


def compare(fits: Iterable[Fit] | Mapping[str, Fit], *, loo: str = "integrated") -> pd.DataFrame:
    """One row a fit, best first, by iBIC, BIC or LOOIC as their method has it. Lower is better.

    `difference` is from the best fit, and `difference_se` its standard error, paired by
    participant. `frequency` and `protected_exceedance` are from random-effects model selection:
    the share of people whom each model describes, and the probability that it is the commonest.
    `loo="hbayesdm"` gives hBayesDM's LOOIC.
    """
    named = list(fits.items()) if isinstance(fits, Mapping) else [(fit.name, fit) for fit in fits]
    names, given = [name for name, _ in named], [fit for _, fit in named]
    criterion = _shared_criterion(names, given)
    deviances = np.array([_deviances(fit, loo) for fit in given])
    totals, people = deviances.sum(axis=1), deviances.shape[1]
    differences = deviances - deviances[totals.argmin()]
    spread = differences.std(axis=1, ddof=1) if people > 1 else np.nan
    table = pd.DataFrame(
        {
            criterion: totals,
            "difference": totals - totals.min(),
            "difference_se": np.sqrt(people) * spread,
            **model_frequencies(-deviances.T / 2),
        },
        index=pd.Index(names, name="model"),
    )
    if criterion == "ibic":
        table["log_evidence"] = [fit.log_evidence for fit in given]
        table["ibic_error"] = [fit.ibic_error for fit in given]
        table["hyperparameters"] = [fit.record.hyperparameters for fit in given]
    if criterion == "looic":
        from choicegym.fitting.results.loo import MOST_PARETO_K

        # A term that came from a refit does not rest on its Pareto k.
        shapes = np.array(
            [t["pareto_k"].mask(t["refitted"], 0) for t in (f.loo(loo) for f in given)]
        )
        table["max_pareto_k"] = shapes.max(axis=1)
        table["high_pareto_k"] = (shapes > MOST_PARETO_K).sum(axis=1)
    table["converged"] = [fit.converged for fit in given]
    if failed := [name for name, fit in named if not fit.converged]:
        warnings.warn(_unconverged(failed), ConvergenceWarning, stacklevel=2)
    return Comparison(table.sort_values(criterion, kind="stable"))


def _shared_criterion(names: list[str], fits: list[Fit]) -> str:
    if not fits:
        raise ValueError("There are no fits to compare.")
    if twice := sorted({name for name in names if names.count(name) > 1}):
        raise ValueError(f"More than one fit is named {', '.join(twice)}. Give each a name=.")
    for name, fit in zip(names, fits, strict=True):
        if fit.record.data_hash != fits[0].record.data_hash:
            raise ValueError(f"{names[0]} and {name} were fitted to different trials.")
        if bool(fit.record.times_hash) != bool(fits[0].record.times_hash):
            timed, plain = (name, names[0]) if fit.record.times_hash else (names[0], name)
            raise ValueError(
                f"{timed} explains choices and their times, and {plain} choices alone, so their "
                "criteria cannot be ranked. To compare rules on choices alone, fit each without "
                "+ddm; to use the times, give each +ddm. To see whether times help to predict "
                "choices, score held-out trials by log_likelihood(..., times=False)."
            )
        if fit.record.times_hash != fits[0].record.times_hash:
            raise ValueError(f"{names[0]} and {name} were fitted to different response times.")
        if CRITERIA[fit.method] != CRITERIA[fits[0].method]:
            raise ValueError(
                f"{names[0]} is scored by {CRITERIA[fits[0].method]} and {name} by "
                f"{CRITERIA[fit.method]}, and these criteria cannot be mixed. Use one method."
            )
    return CRITERIA[fits[0].method]


def _deviances(fit: Fit, loo: str) -> Floats:
    """Each participant's part of the criterion. iBIC's penalty is shared out equally."""
    if fit.method == "mcmc":
        return -2 * fit.loo(loo)["elpd"].to_numpy()
    if fit.ibic is None:
        return fit.participants["bic"].to_numpy()
    deviances = -2 * fit.participants["log_evidence"].to_numpy()
    return np.asarray(deviances + (fit.ibic - deviances.sum()) / len(deviances))
