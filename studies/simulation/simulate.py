"""`cg.simulate`: a cohort of a model's agents playing a task."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from choicegym.agents.compiler.kernels import Kernels
from choicegym.agents.conditions import by_parameter, restart_columns
from choicegym.agents.model import Model
from choicegym.agents.models.catalogue import get_model
from choicegym.agents.offers import Offers, slots_for
from choicegym.agents.units import in_units, typical_size, warn_of_another_unit
from choicegym.envs.arguments import whole_number
from choicegym.envs.schedules import NONE, Schedules
from choicegym.envs.tasks.catalogue import Task, as_task
from choicegym.fitting.design.given_values import ParameterValues, keyed, values_by_stretch
from choicegym.fitting.design.stretches import Reset
from choicegym.fitting.results.result import Fit
from choicegym.studies.simulation.drawing import Correlations, draw_parameters, guessing_shares
from choicegym.studies.simulation.populations import read_population
from choicegym.support.arrays import Seed
from choicegym.support.pandas_versions import USUAL_TEXT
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
    """Simulated trials, and the true parameters by participant (and condition), natural scale.

    If anyone chose at random, `guessers` says who did. Their parameters played no part there.
    """

    trials: pd.DataFrame
    parameters: pd.DataFrame
    guessers: pd.Series | None = None

    def __repr__(self) -> str:
        people = self.parameters.index.get_level_values("participant").nunique()
        return f"Cohort({people:,} simulated participants, {len(self.trials):,} trials)"


class Simulation:
    """A cohort's parameters, and its trials one chunk at a time. The arguments are `simulate`'s."""

    participants: pd.Index

    def __init__(
        self,
        task: Any,
        model: Model | str,
        n: int | None = None,
        *,
        population: Any = None,
        parameters: ParameterValues | None = None,
        correlation: float = 0.0,
        correlations: Correlations | None = None,
        guessers: float | None = None,
        reset: Reset | None = None,
        shared_schedule: bool | None = None,
        probabilities: bool = False,
        seed: Seed = None,
    ) -> None:
        self.model, self.probabilities = get_model(model), probabilities
        parameter_rng, schedule_rng, self._rng, guessing_rng = _streams(seed)
        self._shared, self._kernels = shared_schedule, Kernels(self.model)
        self.task = as_task(task).for_cohort(schedule_rng, shared=shared_schedule)
        self.model.check_options(self.task.n_stimuli)
        fitted = population.record.reset if isinstance(population, Fit) else None
        self._restarts = restart_columns(
            reset or fitted or self.model.reset or "block", self.task.blocks
        )
        if not 0 <= correlation <= 1:
            raise ValueError(f"correlation must be from 0 to 1, not {correlation}.")
        given: dict[str, Any] = {}
        if isinstance(parameters, pd.DataFrame):
            self._take_table(parameters)
            if population is not None or correlations or n not in (None, len(self.participants)):
                raise ValueError(
                    f"The table of parameters sets the whole cohort, {len(self.participants)} "
                    "participants, so leave out n, population and correlations."
                )
        else:
            n = len(self.task.participants or ()) or DEFAULT_SIZE if n is None else n
            count = whole_number("n", n, high=MOST_PARTICIPANTS)
            digits = max(3, len(str(count)))
            names = [f"sim{number:0{digits}}" for number in range(1, count + 1)]
            self.participants = pd.Index(names, name="participant")
            given = read_population(self.model, population)
            if isinstance(population, Fit):
                self._compare_units(population)
            given |= by_parameter(self.model, {} if parameters is None else dict(parameters))
            self.parameters = draw_parameters(
                self.model,
                in_units(self.model, self._kernels.rule, _sizes(self.task)),
                given,
                self.task.blocks,
                self.participants,
                (correlation, correlations or {}),
                parameter_rng,
            )
        self._shares = guessing_shares(given, self.task.blocks, guessers)
        # One number a person: they guess in each kind of block whose share of guessers is larger.
        self._diligence = guessing_rng.random(len(self.participants) * bool(self._shares.any()))

    def _compare_units(self, fit: Fit) -> None:
        there, here = typical_size(fit.design.index.outcome), _sizes(self.task)["outcome"]
        scaled = [in_units(self.model, self._kernels.rule, {"outcome": s}) for s in (there, here)]
        if scaled[0] != scaled[1]:
            remedy = "give the task payoffs in the unit of the data"
            warn_of_another_unit(there, here, remedy, stacklevel=4)

    @property
    def guessers(self) -> pd.Series | None:
        """Who guesses, in any condition. None if nobody can."""
        if not self._shares.any():
            return None
        return pd.Series(self._diligence < self._shares.max(), self.participants, name="guesser")

    def chunks(self) -> Iterator[pd.DataFrame]:
        """The trial table in pieces. Iterate once."""
        total, size = len(self.participants), max(1, TRIALS_A_CHUNK // self.task.n_trials)
        owner = self.participants.get_indexer(self.parameters.index.get_level_values("participant"))
        with progress("Simulating", total, "participants") as advance:
            for first in range(0, total, size):
                count, (rng,) = min(size, total - first), self._rng.spawn(1)
                schedules = self.task.cohort(count, rng, shared=self._shared, first=first)
                mine = self.parameters[(owner >= first) & (owner < first + size)]
                yield self._play(schedules, first, mine, rng)
                advance(count)

    def _take_table(self, parameters: pd.DataFrame) -> None:
        frame, keys = keyed(parameters, self.task.blocks)
        self.model.check_names(set(frame.columns) & set(self.model.parameter_names), complete=True)
        frame["participant"] = relabel(frame["participant"]).astype(USUAL_TEXT)
        self.participants = pd.Index(frame["participant"].unique(), name="participant")
        self.parameters = frame.set_index(keys)[list(self.model.parameter_names)]

    def _play(
        self, schedules: Schedules, first: int, parameters: pd.DataFrame, rng: np.random.Generator
    ) -> pd.DataFrame:
        offers, shape = self._offers(schedules), schedules.block.shape
        kind, person = schedules.block.take(offers.starts[:-1]), offers.starts[:-1] // shape[1]
        people = self.participants[first : first + shape[0]]
        stretches = pd.DataFrame(dict(schedules.blocks)).iloc[kind]
        stretches = stretches.assign(participant=people[person].array)
        values = values_by_stretch(
            self.model, parameters, stretches.columns, lambda names: stretches[names]
        )
        guessing = None
        if self._shares.any():
            guessing = self._diligence[first + person] < self._shares[kind]
        draws = rng.random(schedules.block.size)
        played = self._kernels.play(
            offers, values, draws, guessing=guessing, record=self.probabilities, timing=rng
        )
        trials = trial_table(
            schedules,
            played.position.reshape(shape),
            list(people),
            None if played.rt is None else played.rt.reshape(shape),
            complete_feedback=self.task.layout.complete_feedback,
        )
        if self.probabilities:
            names = ["left"] if len(schedules.positions) == 2 else schedules.positions
            drawn_with = played.probabilities[schedules.block.ravel() != NONE]
            for place, name in enumerate(names):
                trials[f"probability_{name}"] = drawn_with[:, place]
        trials.attrs = {"simulated": True, "task": self.task.name, "model": self.model.name}
        return trials

    def _offers(self, schedules: Schedules) -> Offers:
        """Padding offers nothing, so the kernel passes over it as the end of the last stretch."""
        by_block, columns = self._restarts
        changes = schedules.starts_of(schedules.block)
        restarts = schedules.block_starts if by_block else np.zeros_like(changes)
        restarts[:, 0] = True
        for column in columns:
            levels = pd.factorize(np.array(schedules.blocks[column]))[0]
            restarts |= schedules.starts_of(levels[schedules.block])
        trials, starts = schedules.flat(), np.flatnonzero(changes)
        slots = slots_for(self.model, trials.offered, len(trials.options), restarts.ravel())
        return Offers(
            slots,
            trials.outcomes,
            np.append(starts, changes.size),
            restarts.take(starts),
            trials.shown,
            trials.inputs,
            trials.option_inputs,
        )


def _sizes(task: Task) -> dict[str, float]:
    trials = task.examples
    given = {"outcome": trials.outcomes, **trials.inputs, **trials.option_inputs}
    sizes = {name: typical_size(values) for name, values in given.items()}
    # An input that the task lacks is refused later, by name.
    return defaultdict(lambda: 1.0, sizes, outcome=task.outcome_size or sizes["outcome"])


def _streams(seed: Seed) -> list[np.random.Generator]:
    # Spawning changes a SeedSequence, so draw from the caller's instead.
    return np.random.default_rng(np.random.default_rng(seed).integers(2**63, size=2)).spawn(4)


def simulate(
    task: Any,
    model: Model | str,
    n: int | None = None,
    *,
    population: Any = None,
    parameters: ParameterValues | None = None,
    correlation: float = 0.0,
    correlations: Correlations | None = None,
    guessers: float | None = None,
    reset: Reset | None = None,
    shared_schedule: bool | None = None,
    probabilities: bool = False,
    seed: Seed = None,
) -> Cohort:
    """Simulate `n` participants (50 by default), with block orders counterbalanced.

    task: "risk", "reversal", a `Task`, or an environment, whose design is used.
    population: a fit or its `population` table; or by parameter a `Normal`, a (mu, sigma) pair on
        the link scale, or one of these for each condition. Parameters left out keep their default,
        which follows the size of the task's outcomes.
    parameters: natural-scale values in place of draws: by parameter a number, one for each
        participant, or either for each condition; or a table such as `fit.individuals`.
    correlation: between a participant's parameter in one condition and in another.
    correlations: (parameter, parameter) -> their correlation over participants, on the link scale.
    guessers: each participant's chance of choosing at random throughout. By default that of the
        fit given as `population`, or else 0.
    reset: where learning restarts, as in `fit`. By default as in that fit, or as the model says,
        or else with each block.
    shared_schedule: whether all meet the same trials. By default they do in the reversal task.
    probabilities: add the column `probability_left`, which each choice was drawn with. With more
        than two positions, `probability_option_1` and so on.
    """
    simulation = Simulation(
        task,
        model,
        n,
        population=population,
        parameters=parameters,
        correlation=correlation,
        correlations=correlations,
        guessers=guessers,
        reset=reset,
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
    trials = pd.concat(simulation.chunks(), ignore_index=True)
    return Cohort(trials, simulation.parameters, simulation.guessers)
