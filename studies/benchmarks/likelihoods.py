"""How likely the humans' own choices are under each agent that gives probabilities."""

import warnings
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from choicegym.agents.agent import Agent
from choicegym.envs.schedules import NONE, pad_runs
from choicegym.envs.tasks.catalogue import FixedTask
from choicegym.fitting.likelihood.at_values import regressors
from choicegym.fitting.prediction.new_trials import free_choices
from choicegym.fitting.results.result import ConvergenceWarning, Fit
from choicegym.studies.benchmarks.players import Arena, gives_probabilities
from choicegym.studies.language.local import LanguageModel
from choicegym.studies.prediction.cross_validate import cross_validate
from choicegym.studies.prediction.tables import mean_and_error
from choicegym.support.arrays import Floats
from choicegym.support.progress import numbered, progress
from choicegym.trials.labels import EMPTY
from choicegym.trials.replay import Replay

CROSS_VALIDATED, SEEN, AS_GIVEN = "cross-validated", "fitted to these people", "as given"


def likelihoods(
    players: Mapping[str, Any],
    trained_here: Mapping[str, Any],
    replayed: Replay,
    seed: int,
    notes: list[str],
) -> pd.DataFrame | None:
    """A row an agent, best first. `trained_here` holds what the benchmark fitted to the humans."""
    humans, rows = _Humans(replayed, seed), {}
    for number, (name, player) in enumerate(players.items(), start=1):
        with numbered("agent", number, len(players)):
            try:
                if name in trained_here:
                    rows[name] = (*humans.cross_validated(trained_here[name]), CROSS_VALIDATED)
                elif (scores := humans.scores(player)) is not None:
                    rows[name] = (*humans.summary(scores), humans.basis(player))
            except ValueError as error:
                notes.append(f"{name} gives no likelihood of the humans' choices. {error}")
    if not rows:
        return None
    table = pd.DataFrame(
        list(rows.values()), pd.Index(list(rows), name="agent"), ["log_likelihood", "se", "basis"]
    )
    return table.sort_values("log_likelihood", ascending=False, kind="stable")


class _Humans:
    def __init__(self, replayed: Replay, seed: int) -> None:
        self.replayed, self.index, self.seed = replayed, replayed.index, seed
        self.counted = free_choices(self.index)

    def summary(self, scores: Floats) -> tuple[float, float]:
        return mean_and_error(scores[self.counted], self.index.participant[self.counted])

    def cross_validated(self, subject: Any) -> tuple[float, float]:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            best = cross_validate(self.index.frame, subject, seed=self.seed).comparison.iloc[0]
        return best["log_likelihood"], best["se"]

    def basis(self, player: Any) -> str:
        if not isinstance(player, Fit):
            return AS_GIVEN
        # A task's simulated cohorts share their IDs, so people are known by their choices too.
        theirs, ours = (
            {
                (name, np.array([*index.options, ""])[index.choice[start : start + 20]].tobytes())
                for name, start in zip(index.participants, index.participant_starts, strict=False)
            }
            for index in (player.design.index, self.index)
        )
        return SEEN if theirs & ours else AS_GIVEN

    def scores(self, player: Any) -> Floats | None:
        """By trial, or None if the agent gives no probabilities."""
        frame = self.index.frame
        if isinstance(player, LanguageModel):
            found = player.probabilities(frame, seed=self.seed)[self.index.rows]
            with np.errstate(divide="ignore"):
                return np.log(np.take_along_axis(found, self.index.position[:, None], axis=1)[:, 0])
        if isinstance(player, Fit):
            table = player.predict_choices(frame, known=False)
        elif type(player) is Agent:
            table = regressors(
                frame, player.model, player.parameters, reset=player.restarts, times=False
            )
        else:
            return self._followed(player) if gives_probabilities(player) else None
        return np.asarray(table["log_likelihood"].to_numpy()[self.index.rows])

    @cached_property
    def _answered(self) -> tuple[Arena, Any]:
        """The humans' trials less those that they missed, and the position that they chose."""
        index, runs = self.index, self.replayed.schedules
        answered = index.choice != EMPTY
        trials, lengths = (
            runs[runs.block != NONE][answered],
            np.bincount(index.participant[answered]),
        )
        runs = pad_runs(trials, lengths[lengths > 0])
        taken = np.zeros(runs.block.shape, np.intp)
        taken[runs.block != NONE] = (trials.offered == index.choice[answered, None]).argmax(axis=1)
        task = FixedTask(runs, like=self.replayed.task)
        return Arena(task, len(runs), np.random.default_rng(0)), taken

    def _followed(self, player: Any) -> Floats:
        (arena, taken), scores = self._answered, np.zeros(len(self.counted))
        total = int(arena.schedules.lengths.sum())
        with progress("Scoring the humans' choices", total, "trials") as advance:
            found = arena.follow(player, self.seed, taken, advance)
        with np.errstate(divide="ignore"):
            scores[self.index.choice != EMPTY] = np.log(found)
        return scores
