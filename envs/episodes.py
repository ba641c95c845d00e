"""Episodes as environments and recorders hold them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from choicegym.envs.schedules import NONE, Schedules, stack_runs
from choicegym.support.arrays import Bools, Ints


class Episodes(NamedTuple):
    """Runs as [run, trial] `codes` into a list of `trials`, padded with -1."""

    trials: Schedules
    codes: Ints
    design: Mapping[str, NDArray[Any]]
    """The values that were drawn for each run."""
    people: Sequence[str] | None = None
    """The ID of the participant whom each run replays."""
    played_as: Ints | None = None
    """The codes that the environment's moves refer to, where those are not `codes`."""

    @classmethod
    def of(cls, runs: Schedules) -> "Episodes":
        codes = np.arange(runs.block.size).reshape(runs.block.shape)
        codes[runs.block == NONE] = NONE
        design = {name: values[:, 0] for name, values in runs.design.items()}
        return cls(replace(runs, design={}).flat(), codes, design)

    def only(self, kept: Bools) -> "Episodes":
        design = {name: values[kept] for name, values in self.design.items()}
        people = self.people and list(compress(self.people, kept))
        played_as = None if self.played_as is None else self.played_as[kept]
        return Episodes(self.trials, self.codes[kept], design, people, played_as)

    def runs(self) -> Schedules:
        runs = self.trials[self.codes]
        if (padding := self.codes == NONE).any():
            runs.put(padding, runs.blank())
        return runs.with_design(self.design)


def join_episodes(parts: Sequence[Episodes]) -> Episodes:
    """Episodes of one task, one after another."""
    first = parts[0]
    if any(part.trials is not first.trials for part in parts):
        return Episodes.of(stack_runs([part.runs() for part in parts]))
    design = {name: np.concatenate([part.design[name] for part in parts]) for name in first.design}
    return Episodes(first.trials, np.concatenate([part.codes for part in parts]), design)
