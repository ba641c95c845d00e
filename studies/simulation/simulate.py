"""`cg.simulate`: a cohort of a model's agents playing a task."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from choicegym.agents.compiler.kernels import Kernels
from choicegym.agents.conditions import by_parameter
from choicegym.agents.model import Model
from choicegym.agents.models.catalogue import get_model
from choicegym.agents.offers import Offers
from choicegym.envs.arguments import whole_number
from choicegym.envs.schedules import NONE, Schedules
from choicegym.envs.tasks.catalogue import as_task
from choicegym.fitting.design.given_values import ParameterValues, keyed, values_by_stretch
from choicegym.studies.simulation.populations import draw_parameters, read_population
from choicegym.support.arrays import Floats, Seed
from choicegym.support.progress import progress
from choicegym.trials.from_schedules import trial_table
from choicegym.trials.labels import relabel

DEFAULT_SIZE = 50
MOST_PARTICIPANTS = 10**7
MOST_TRIALS_IN_MEMORY = 5 * 10**7
# Each chunk has its own random stream, so a cohort is the same in memory as streamed to disk.
TRIALS_A_CHUNK = 2**19


@dataclass(frozen=True, eq=False)
class Cohort:
    """Simulated trials, and the true parameters by participant (and condition), natural scale."""

    trials: pd.DataFrame
    parameters: pd.DataFrame

    def __repr__(self) -> str:
        people = self.parameters.index.get_level_values("participant").nunique()
        return f"Cohort({people:,} simulated participants, {len(self.trials):,} trials)"


class Simulation:
    """A cohort's parameters, and its trials one chunk at a time. The arguments are `simulate`'s."""

    def __init__(
        self,
        task: Any,
        model: Model | str,
        n: int | None = None,
        *,
        population: Any = None,
        parameters: ParameterValues | None = None,
        correlation: float = 0.0,
        shared_schedule: bool | None = None,
        probabilities: bool = False,
        seed: Seed = None,
    ) -> None:
        self.model, self.probabilities = get_model(model), probabilities
        parameter_rng, schedule_rng, self._rng = _streams(seed)
        self._shared = shared_schedule
        self.task = as_task(task).for_cohort(schedule_rng, shared=shared_schedule)
        self.model.check_options(self.task.n_stimuli)
        if not 0 <= correlation <= 1:
            raise ValueError(f"correlation must be from 0 to 1, not {correlation}.")
        if isinstance(parameters, pd.DataFrame):
            frame, keys = keyed(parameters, self.task.blocks)
            self.model.check_names(
                set(frame.columns) & set(self.model.parameter_names), complete=True
            )
            frame["participant"] = relabel(frame["participant"])
            self.participants = pd.Index(frame["participant"].unique(), name="participant")
            if population is not None or n not in (None, len(self.participants)):
                raise ValueError(
                    f"The table of parameters sets the whole cohort, {len(self.participants)} "
                    "participants, so leave out n and population."
                )
            self.parameters = frame.set_index(keys)[list(self.model.parameter_names)]
            return
        n = len(self.task.participants or ()) or DEFAULT_SIZE if n is None else n
        count = whole_number("n", n, high=MOST_PARTICIPANTS)
        digits = max(3, len(str(count)))
        names = [f"sim{number:0{digits}}" for number in range(1, count + 1)]
        self.participants = pd.Index(names, name="participant")
        given = read_population(self.model, population)
        given |= by_parameter(self.model, {} if parameters is None else dict(parameters))
        self.parameters = draw_parameters(
            self.model, given, self.task.blocks, self.participants, correlation, parameter_rng
        )

    def chunks(self) -> Iterator[pd.DataFrame]:
        """The trial table in pieces. Iterate once."""
        kernels, total = Kernels(self.model), len(self.participants)
        size = max(1, TRIALS_A_CHUNK // self.task.n_trials)
        owner = self.participants.get_indexer(self.parameters.index.get_level_values("participant"))
        with progress("Simulating", total) as advance:
            for first in range(0, total, size):
                people, (rng,) = self.participants[first : first + size], self._rng.spawn(1)
                schedules = self.task.cohort(len(people), rng, shared=self._shared, first=first)
                mine = self.parameters[(owner >= first) & (owner < first + size)]
                yield self._play(kernels, schedules, people, mine, rng)
                advance(len(people))

    def _play(
        self,
        kernels: Kernels,
        schedules: Schedules,
        people: pd.Index,
        parameters: pd.DataFrame,
        rng: np.random.Generator,
    ) -> pd.DataFrame:
        starts = np.flatnonzero(schedules.block_starts)
        kinds = pd.DataFrame(dict(schedules.blocks)).iloc[schedules.block.ravel()[starts]]
        blocks = kinds.assign(participant=people[starts // schedules.block.shape[1]].array)
        values: Floats = values_by_stretch(
            self.model, parameters, blocks.columns, lambda names: blocks[names]
        )
        # Padding offers nothing, so the kernel passes over it as the end of the block before.
        offers = Offers(
            schedules.flat().offered,
            schedules.flat().outcomes,
            np.append(starts, schedules.block.size),
            (starts % schedules.block.shape[1] == 0) | (self.model.reset != "participant"),
        )
        draws = rng.random(schedules.block.size)
        played = kernels.play(offers, values, draws, record=self.probabilities)
        chose_right = played.position == 1
        trials = trial_table(schedules, chose_right.reshape(schedules.block.shape), list(people))
        if self.probabilities:
            trials["probability_left"] = played.probabilities[schedules.block.ravel() != NONE, 0]
        trials.attrs = {"simulated": True, "task": self.task.name, "model": self.model.name}
        return trials


def _streams(seed: Seed) -> list[np.random.Generator]:
    # Spawning changes a SeedSequence, so draw from the caller's instead.
    return np.random.default_rng(np.random.default_rng(seed).integers(2**63, size=2)).spawn(3)


def simulate(
    task: Any,
    model: Model | str,
    n: int | None = None,
    *,
    population: Any = None,
    parameters: ParameterValues | None = None,
    correlation: float = 0.0,
    shared_schedule: bool | None = None,
    probabilities: bool = False,
    seed: Seed = None,
) -> Cohort:
    """Simulate `n` participants (50 by default), with block orders counterbalanced.

    task: "risk", "reversal", or an environment, whose design is used.
    population: a fit or its `population` table; or by parameter a `Normal`, a (mu, sigma) pair on
        the link scale, or one of these for each condition. Parameters left out keep their default.
    parameters: natural-scale values in place of draws: by parameter a number, one for each
        participant, or either for each condition; or a table such as `fit.individuals`.
    correlation: between a participant's parameter in one condition and in another.
    shared_schedule: whether all meet the same trials. By default they do in the reversal task.
    probabilities: add the column `probability_left`, which each choice was drawn with.
    """
    simulation = Simulation(
        task,
        model,
        n,
        population=population,
        parameters=parameters,
        correlation=correlation,
        shared_schedule=shared_schedule,
        probabilities=probabilities,
        seed=seed,
    )
    size = len(simulation.participants) * simulation.task.n_trials
    if size > MOST_TRIALS_IN_MEMORY:
        raise ValueError(
            f"The cohort has {size:,} trials, over the {MOST_TRIALS_IN_MEMORY:,} kept in memory. "
            "Stream it to Parquet with simulate_to_parquet, or `choicegym simulate --parquet`."
        )
    return Cohort(pd.concat(simulation.chunks(), ignore_index=True), simulation.parameters)
