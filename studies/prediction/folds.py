"""Which trials each fold trains on, and which it is tested on."""

from dataclasses import dataclass

import numpy as np

from choicegym.envs.arguments import whole_number
from choicegym.support.arrays import Bools, Ints
from choicegym.trials.index import TrialIndex
from choicegym.trials.labels import listing

SPLITS = ("participant", "block", "trial")
FOLDS = 5


@dataclass(frozen=True)
class Folds:
    """`number` is by trial: the fold that tests it, from 1, or 0 if it is only ever trained on."""

    split: str
    count: int
    number: Ints

    def training(self, fold: int) -> Bools:
        return np.asarray(
            self.number != fold if self.split == "participant" else self.number < fold
        )

    def shown(self, fold: int) -> Bools:
        """The tested trials, and all that came before them for the same people."""
        return np.asarray(
            self.number == fold if self.split == "participant" else self.number <= fold
        )


def make_folds(index: TrialIndex, split: str, count: int | None, rng: np.random.Generator) -> Folds:
    if split not in SPLITS:
        raise ValueError(f"split is one of {listing(SPLITS)}, not {split!r}.")
    people = len(index.participants)
    if count is not None:
        count = whole_number("folds", count, low=2 if split == "participant" else 1)
    if split == "participant":
        if people < max(count or 0, 3):
            raise ValueError(
                f"{people} participants are too few for {count or FOLDS} folds. Use fewer folds, "
                "with at least 3 participants, or split='block' or split='trial'."
            )
        count = count or min(FOLDS, people)
        return Folds(split, count, (rng.permutation(people) % count + 1)[index.participant])

    if not index.order_is_known:
        raise ValueError(
            "The table does not say in which order the blocks were played, so it has no later "
            "trials. Add a 'block_index' column with each block's place in time."
        )
    steps = np.arange(len(index.rows))
    if split == "block":
        steps = np.searchsorted(index.block_starts, steps, side="right")
    place = steps - steps[index.participant_starts[:-1]][index.participant]
    each = place[index.participant_starts[1:] - 1] + 1
    count = count or max(1, min(FOLDS, int(np.median(each)) - 1))
    if each.max() <= count:
        raise ValueError(
            f"{count} folds of later {split}s need {count + 1} {split}s from a participant, and "
            f"nobody has more than {each.max()}. Use fewer folds, or split='trial'."
        )
    # Somebody with fewer steps than there are parts fills the first parts.
    return Folds(
        split, count, place * (count + 1) // np.maximum(each, count + 1)[index.participant]
    )
