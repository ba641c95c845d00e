"""Refuses data on which a model would give a meaningless answer."""

from collections.abc import Iterator, Sequence

import numpy as np

from choicegym.agents.model import Model
from choicegym.fitting.likelihood.choices import ranks_within_blocks
from choicegym.support.arrays import Bools
from choicegym.trials.index import TrialIndex

# In fewer outcomes than this, one sign alone says nothing about how they were coded.
FEWEST_TO_JUDGE = 20
RECODE = "If they code wins and losses, read them with task='reversal' (--task reversal)."


def check_coding(model: Model, index: TrialIndex, split: Sequence[str] = ()) -> None:
    """Refuse data that the rule would misread."""
    if "two_options" in model.needs and len(index.options) > 2:
        model.check_options(max(int(side.max()) for side in ranks_within_blocks(index)) + 1)
    if "signed_outcomes" in model.needs:
        sides = {"negative": index.outcome < 0, "positive": index.outcome > 0}
        for side, where in _lacking(index, [*_conditions(index), *split], sides):
            raise ValueError(
                f"{model.name} assumes that the other option paid the opposite, but outcomes are "
                f"never {side}{where}. {RECODE} Otherwise use a model without that update, as rw."
            )


def _conditions(index: TrialIndex) -> list[str]:
    return [name for name in ("condition", "domain") if name in index.frame.columns]


def check_fittable(model: Model, index: TrialIndex, split: Sequence[str]) -> None:
    """Refuse data that the rule would misread, or that cannot tell its parameters apart."""
    check_coding(model, index, split)
    if "wins_and_losses" in model.needs:
        sides = {"positive": index.outcome > 0, "zero or negative": index.outcome <= 0}
        for side, where in _lacking(index, [*_conditions(index), *split], sides):
            raise ValueError(
                f"{model.name} counts an outcome above 0 as a win, but outcomes are never "
                f"{side}{where}. {RECODE}"
            )
    if "small_and_large_outcomes" in model.needs:
        size = np.abs(index.outcome)
        sides = {"larger than 1": size > 1, "between 0 and 1 in size": (size > 0) & (size <= 1)}
        for side, where in _lacking(index, split, sides):
            raise ValueError(
                f"{model.name} weighs outcomes larger than 1 against smaller ones, but no outcome "
                f"is {side}{where}. Rescale them so that the small amount is 1 (task='risk' or "
                "--task risk does this for yen), or use rw or asymmetric."
            )


def _lacking(
    index: TrialIndex, columns: Sequence[str], kinds: dict[str, Bools]
) -> Iterator[tuple[str, str]]:
    """Each kind of outcome that some condition never has, and that condition."""
    names = list(dict.fromkeys(columns))
    try:
        blocks = index.by_block(names)
    except ValueError:
        # Conditions that are interleaved within blocks are judged together.
        names, blocks = [], index.by_block([])
    for kind, present in (kinds | {"any": ~np.isnan(index.outcome)}).items():
        blocks[f" {kind}"] = np.add.reduceat(present, index.block_starts[:-1], dtype=np.int64)
    totals = blocks.groupby(names, dropna=False).sum() if names else blocks.sum().to_frame().T
    for level, counts in totals.iterrows():
        for kind in kinds:
            if counts[f" {kind}"] == 0 and counts[" any"] >= FEWEST_TO_JUDGE:
                yield kind, f" where {', '.join(names)} is {level}" if names else ""
