"""Episodes as environments and recorders hold them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from choicegym.envs.schedules import NONE, Schedules, stack_runs
from choicegym.support.arrays import Floats, Ints


class Episodes(NamedTuple):
    """Runs as [run, trial] `codes` into a list of `trials`, padded with -1."""

    trials: Schedules
    codes: Ints
    design: Mapping[str, NDArray[Any]]
    """The values that were drawn for each run."""
    listed: bool = False
    """Whether `trials` is the task's list of kinds, which may grow but keeps its codes."""
    block_length: int = 0
    """The length of every block, if they are equally long and no run is padded."""
    amounts: Floats | None = None
    """Where runs differ in what they pay: [run, amount], with 0 first. `trials.outcomes` then
    holds places in a run's row, so that one list of trials serves them all."""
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

    def only(self, runs: Ints) -> "Episodes":
        return self._replace(
            codes=self.codes[runs],
            design={name: values[runs] for name, values in self.design.items()},
            amounts=None if self.amounts is None else self.amounts[runs],
            people=self.people and [self.people[run] for run in runs.tolist()],
            played_as=None if self.played_as is None else self.played_as[runs],
        )

    def runs(self) -> Schedules:
        runs = self.trials[self.codes]
        if (padding := self.codes == NONE).any():
            runs.put(padding, runs.blank())
        if self.amounts is not None:
            places = runs.outcomes.astype(np.intp)
            runs = replace(runs, outcomes=np.take_along_axis(self.amounts[:, None], places, -1))
        return runs.with_design(self.design)

    def paid_out(self) -> "Episodes":
        """One episode, with a short list of its own in which the outcomes are amounts."""
        if self.amounts is None:
            return self
        used, codes = np.unique(self.codes[self.codes != NONE], return_inverse=True)
        trials = self._replace(codes=used[None], design={}).runs().flat()
        return Episodes(trials, codes[None], self.design)


def join_episodes(parts: Sequence[Episodes]) -> Episodes:
    """Episodes of one task, one after another."""
    first = parts[0]
    if len(parts) == 1:
        return first
    if not all(part.listed for part in parts):
        return Episodes.of(stack_runs([part.runs() for part in parts]))
    length = max(part.codes.shape[1] for part in parts)
    even = {(part.block_length, part.codes.shape[1]) for part in parts}
    amounts = [part.amounts for part in parts if part.amounts is not None]
    return first._replace(
        trials=max((part.trials for part in parts), key=len),
        codes=np.concatenate([padded(part.codes, length) for part in parts]),
        design={name: np.concatenate([x.design[name] for x in parts]) for name in first.design},
        block_length=first.block_length if len(even) == 1 else 0,
        amounts=np.concatenate(amounts) if amounts else None,
    )


def padded(codes: Ints, length: int) -> Ints:
    if codes.shape[1] == length:
        return codes
    longer = np.full((len(codes), length), NONE, np.result_type(codes, np.int32))
    longer[:, : codes.shape[1]] = codes
    return longer
