"""Refuses data on which a model would give a meaningless answer."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from choicegym.fitting.design.stretches import Stretches
from choicegym.fitting.likelihood.choices import Choices
from choicegym.support.arrays import Bools
from choicegym.trials.gaps import check_gaps
from choicegym.trials.index import TrialIndex
from choicegym.trials.schema import SIMULATED, TASK_COLUMNS

# In fewer outcomes than this, one sign alone says nothing about how they were coded.
FEWEST_TO_JUDGE = 20
RECODE = "If they code wins and losses, read them with task='reversal' (--task reversal)."
GOOD_AND_BAD = (
    "Put 1 in 'outcome' where the good thing happened, a gain won or a loss avoided, and -1 where "
    "it did not."
)


def check_coding(choices: Choices, split: Sequence[str] = ()) -> None:
    """Refuse data that the rule would misread."""
    model, index = choices.kernels.model, choices.index
    check_gaps(index)
    if "signed_outcomes" in model.needs:
        sides = {"negative": index.outcome < 0, "positive": index.outcome > 0}
        lacking = _lacking(index, [*_conditions(index), *split], sides)
        faults = [f"never {side}{where}" for side, where in lacking]
        if faults or _one_sign_each(index):
            raise ValueError(
                f"{model.name} assumes that the other option paid the opposite, but outcomes are "
                f"{faults[0] if faults else 'of one sign within each block and offer'}. "
                f"{_how_to_recode(index)} Otherwise use a model without that update, as rw."
            )
    if model.option_inputs:
        _check_wins(choices, split)


def _check_wins(choices: Choices, split: Sequence[str]) -> None:
    model, index = choices.kernels.model, choices.index
    if "wins_and_losses" not in model.needs:
        return
    sides = {"positive": index.outcome > 0, "zero or negative": index.outcome <= 0}
    for side, where in _lacking(index, [*_conditions(index), *split], sides):
        raise ValueError(
            f"{model.name} counts an outcome above 0 as a win, but outcomes are never "
            f"{side}{where}. {_how_to_recode(index)}"
        )


def _how_to_recode(index: TrialIndex) -> str:
    return RECODE if len(np.unique(index.outcome[~np.isnan(index.outcome)])) <= 2 else GOOD_AND_BAD


def _one_sign_each(index: TrialIndex) -> bool:
    """Whether gains and losses never meet, though no standard column names the domain."""
    paid = np.flatnonzero(~np.isnan(index.outcome))
    block = np.searchsorted(index.block_starts, paid, side="right")
    offer = pd.factorize(block * len(index.options) + index.offered.max(axis=1)[paid])[0]
    counts, gains, losses = (
        np.bincount(offer, weights)
        for weights in (None, index.outcome[paid] > 0, index.outcome[paid] < 0)
    )
    repeats = len(paid) - np.count_nonzero(counts)
    return bool(repeats >= FEWEST_TO_JUDGE and not (gains * losses).any())


def _conditions(index: TrialIndex) -> list[str]:
    return [name for name in TASK_COLUMNS if name in index.frame.columns]


def check_fittable(choices: Choices, split: Sequence[str]) -> None:
    """Refuse data that the rule would misread, or that cannot tell its parameters apart."""
    model, index = choices.kernels.model, choices.index
    check_coding(choices, split)
    _check_wins(choices, split)
    if "small_and_large_outcomes" in model.needs:
        size = np.abs(index.outcome)
        sides = {"larger than 1": size > 1, "between 0 and 1 in size": (size > 0) & (size <= 1)}
        for side, where in _lacking(index, split, sides):
            raise ValueError(
                f"{model.name} weighs outcomes larger than 1 against smaller ones, but no outcome "
                f"is {side}{where}. Rescale them so that the small amount is 1 (task='risk' or "
                "--task risk does this for yen), or use rw or asymmetric."
            )
    if "magnitudes_within_one" in model.needs:
        largest = np.nanmax(np.abs(choices.offers.option_inputs["magnitude"]))
        if not 0.1 < largest <= 1:
            raise ValueError(
                f"{model.name} adds magnitudes to probabilities, so the largest must be about 1 in "
                f"size, and it is {largest:g}. Divide every option's magnitude by that."
            )
    if "shown_outcomes" in model.needs and not index.shown.any():
        raise ValueError(
            f"{model.name} learns from what the unchosen options paid, and the table does not say "
            "that anyone saw this. If they did, add a column 'forgone_shown' that is 1 on those "
            "trials. If not, use asymmetric, which is the same model without them."
        )
    unsaid = "forgone_shown" not in index.frame and not index.frame.attrs.get(SIMULATED)
    if unsaid and choices.kernels.rule.needs_outcomes:
        raise ValueError(
            f"{model.name} reads what the unchosen options paid, where that was shown, and the "
            "table does not say where. Add a column 'forgone_shown': 1 where it was, else 0."
        )


def _lacking(
    index: TrialIndex, columns: Sequence[str], kinds: dict[str, Bools]
) -> Iterator[tuple[str, str]]:
    """Each kind of outcome that some condition never has, and that condition."""
    names = list(dict.fromkeys(columns))
    stretches = Stretches.of(index, names)
    if len(stretches) > len(index.block_participant):
        # A condition that changes inside blocks shares its values with the others.
        names = [n for n in names if len(Stretches.of(index, [n])) == len(index.block_participant)]
    table = stretches.at(names)
    for kind, present in (kinds | {"any": ~np.isnan(index.outcome)}).items():
        table[f" {kind}"] = stretches.totals(present)
    totals = (
        table.groupby(names, dropna=False, observed=True).sum()
        if names
        else table.sum().to_frame().T
    )
    for level, counts in totals.iterrows():
        for kind in kinds:
            if counts[f" {kind}"] == 0 and counts[" any"] >= FEWEST_TO_JUDGE:
                yield kind, f" where {', '.join(names)} is {level}" if names else ""
