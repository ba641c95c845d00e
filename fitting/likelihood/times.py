"""What a model of response times asks of the data, and its choices without them."""

import hashlib
from dataclasses import replace

import numpy as np
import pandas as pd

from choicegym.agents.compiler.kernels import Kernels
from choicegym.agents.models.diffusion import diffusion_named
from choicegym.fitting.likelihood.choices import Choices
from choicegym.support.lists import listing
from choicegym.trials.reading.reaction_times import FAR_CAUSES, check_seconds, far_too_slow

# The outliers' density carries on past their window, where it may only catch the odd slow response.
MOST_PAST_WINDOW = 0.05
# Nobody sees the options and decides between them in less time.
FAST_GUESS = 0.1
MOST_TIED = 0.5


def is_timed(choices: Choices) -> bool:
    return choices.kernels.model.timed_response is not None


def choices_alone(choices: Choices) -> Choices:
    """The same trials and model, scored as though no time had been logged."""
    if not is_timed(choices):
        return choices
    return Choices(choices.stretches, Kernels(replace(choices.kernels.model, timed_response=None)))


def times_hash(choices: Choices) -> str:
    """A hash of the times that are scored, or "" if choices alone are."""
    if not is_timed(choices):
        return ""
    # Microseconds, so that reading in another unit changes nothing.
    times = np.nan_to_num(choices.index.rt[choices.scored] * 1e6, nan=-1).round()
    return hashlib.sha256(times.astype("<i8").data).hexdigest()[:32]


def check_times(choices: Choices) -> None:
    """Refuse times that a model of them cannot score."""
    index, name = choices.index, choices.kernels.model.name
    if not is_timed(choices):
        return
    if "rt" not in index.frame.columns:
        raise ValueError(
            f"{name} scores response times, and the table has no column 'rt'. Name theirs with "
            'columns={"rt": ...} (--column rt=...). For choices alone, fit the model without +ddm, '
            "or pass times=False to predict, log_likelihood or regressors."
        )
    times = np.where(choices.scored, index.rt, np.nan)
    index.refuse(
        (times <= 0) | np.isinf(times),
        "rt",
        f"cannot be a response time, which {name} needs to be above 0. Where the time is unknown, "
        "empty the cell, and the choice is scored alone. If it marks a missed trial, empty the "
        "choice. If a sign marks errors, take the absolute values.",
    )
    check_seconds(times, index.column("participant"))
    index.refuse(
        far_too_slow(times),
        "rt",
        f"seconds is far beyond the other times, and {name} would take the choice for an outlier. "
        f"It may be {FAR_CAUSES}. Divide milliseconds by 1,000. Otherwise empty the cell, and the "
        "choice is scored alone.",
    )


def check_times_fittable(choices: Choices) -> None:
    """Refuse a fit that the times cannot inform, or that would take ordinary ones for outliers."""
    if not is_timed(choices):
        return
    model, times = choices.kernels.model, choices.index.rt[choices.scored]
    times = times[~np.isnan(times)]
    if len(np.unique(times)) < min(2, int(choices.scored.sum())):
        what = f"is {times[0]:g} for" if len(times) else "is empty for"
        raise ValueError(
            f"{model.name} scores response times, and 'rt' {what} every free choice. Fit the model "
            "without +ddm, or read the right column."
        )
    _check_ties(choices)
    settings = diffusion_named(model.name)
    if settings and not settings.outliers and times.min() < FAST_GUESS:
        raise ValueError(
            f"{model.name} allows for no outliers, so a fast guess of {times.min():.2g} seconds "
            f"would cap that person's non-decision time. Use +{replace(settings, outliers=0.05)}."
        )
    if settings and settings.outliers and (times > settings.window).sum() > _few(len(times)):
        wider = replace(settings, window=float(np.ceil(1.5 * np.quantile(times, 0.99))))
        raise ValueError(
            f"{model.name} spreads its outliers over {settings.window:g} seconds, but "
            f"{(times > settings.window).mean():.0%} of the responses take longer, and would be "
            f"taken for outliers too readily. Use +{wider}."
        )


def _check_ties(choices: Choices) -> None:
    """A diffusion can pile all its density on one time, so many equal times have no best fit."""
    index = choices.index
    times = pd.Series(index.rt[choices.scored], index.participant[choices.scored]).dropna()
    people = times.groupby(level=0, observed=True)
    commonest, counts = people.value_counts().groupby(level=0, observed=True).max(), people.size()
    if (tied := (commonest > MOST_TIED * counts) & (counts >= 20)).any():
        who = (index.participants[number] for number in tied.index[tied])
        raise ValueError(
            f"Over {MOST_TIED:.0%} of the response times are one number for {listing(who)}, which "
            f"{choices.kernels.model.name} cannot fit. If they were rounded, use the exact ones. "
            "If they were not recorded, empty those cells, and the choices are scored alone."
        )


def _few(count: int) -> float:
    return MOST_PAST_WINDOW * count + 2
