"""Trials as a model meets them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from choicegym.agents.model import Model
from choicegym.support.arrays import Bools, Floats, Ints

# Up to this many options in a study, each run of learning simply keeps room for them all.
FEW_OPTIONS = 6


class Offer(NamedTuple):
    """One trial. `options` are by position: numbers in the order of their labels, or -1."""

    options: Sequence[int]
    inputs: Mapping[str, float] = {}
    option_inputs: Mapping[str, Sequence[float]] = {}


@dataclass(frozen=True, eq=False)
class Offers:
    """Many trials end to end, in stretches over which parameters hold still.

    Attributes:
        slots: [trial, position]. Each option on offer, or -1. Options are numbered from 0, in the
            order of their labels, among those met between two restarts.
        outcomes: [trial, position]. What each pays. Where the chosen one's is NaN, there is no
            feedback, and nothing is learned.
        starts: Where each stretch starts, and last the number of trials.
        restarts: [stretch]. Whether learning restarts there.
        shown: [trial]. Whether the unchosen options' outcomes are shown. By default never.
        inputs: By name, [trial].
        option_inputs: By name, [trial, position].
    """

    slots: Ints
    outcomes: Floats
    starts: Ints
    restarts: Bools
    shown: Bools | None = None
    inputs: Mapping[str, Floats] = field(default_factory=dict)
    option_inputs: Mapping[str, Floats] = field(default_factory=dict)


def slots_for(model: Model, offered: Ints, n_options: int, restarts: Bools) -> Ints:
    """`Offers.slots`, from each trial's options and whether learning restarts on it.

    It refuses a run of learning with more options than the model is for.
    """
    if n_options <= (2 if "two_options" in model.needs else FEW_OPTIONS):
        return offered
    slots = renumbered(offered, n_options, restarts)
    model.check_options(int(slots.max()) + 1)
    return slots


def renumbered(offered: Ints, n_options: int, restarts: Bools) -> Ints:
    """Each option's number among those that are met in its run of learning."""
    base = n_options * (np.cumsum(restarts) - 1)
    codes = base[:, None] + offered
    met = np.unique(codes[offered >= 0])
    ranks = np.searchsorted(met, codes) - np.searchsorted(met, base)[:, None]
    return np.where(offered >= 0, ranks, -1)
