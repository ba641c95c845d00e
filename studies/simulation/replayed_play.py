"""A model's choices on the trials that participants really met."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from choicegym.agents.model import Model
from choicegym.agents.models.catalogue import get_model
from choicegym.fitting.design.effects import columns_of
from choicegym.fitting.design.given_values import ParameterValues, columns_of_values
from choicegym.fitting.design.stretches import Reset
from choicegym.fitting.likelihood.at_values import at_given_values
from choicegym.fitting.likelihood.choices import Choices
from choicegym.fitting.results.result import Fit
from choicegym.studies.simulation.simulate import Cohort
from choicegym.support.arrays import Bools, Floats, Ints, Seed
from choicegym.support.lists import as_list
from choicegym.support.pandas_versions import USUAL_TEXT
from choicegym.trials.index import TrialIndex, index_trials
from choicegym.trials.labels import EMPTY, decode, listing
from choicegym.trials.replay import Replay, replay
from choicegym.trials.schema import is_standard

MOST_DRAWS_AT_ONCE, TRIALS_AT_ONCE = 50, 2**24


class Twins(NamedTuple):
    """One simulated stand-in for each participant, by stretch."""

    values: Floats
    guessing: Bools | None = None


class Responses(NamedTuple):
    """What the twins did on each trial, in the index's order."""

    choice: Ints
    outcome: Floats
    payoffs: Floats
    """[trial, position]: what each option would have paid them."""
    rt: Floats | None = None


class Player:
    """Plays a table's trials. Missed trials stay missed, and those without feedback give none."""

    def __init__(self, choices: Choices, schedule: Replay | None) -> None:
        self.choices, self.schedule = choices, schedule
        index, missed = choices.index, choices.index.choice[:, None] == EMPTY
        # In the kernel's own layout and types, so that no play has to copy them.
        self._offers = replace(
            choices.offers,
            slots=np.ascontiguousarray(np.where(missed, EMPTY, choices.slots), np.int16),
            outcomes=np.ascontiguousarray(choices.offers.outcomes),
        )
        self._followed = index.position.astype(np.int8)
        self._options = np.where(missed, EMPTY, index.offered).ravel()
        self._first_cells = np.arange(0, index.offered.size, index.offered.shape[1])
        self._certain: Floats | None = None
        if schedule is None:
            self._certain = np.full(index.offered.shape, np.nan)
        elif schedule.is_certain:
            self._certain = self._payoffs(np.random.default_rng(0))

    def play(self, twins: Twins, rng: np.random.Generator, *, one_step: bool = False) -> Responses:
        """The twins learn from their own choices, or with `one_step` from the participants'."""
        payoffs = self._payoffs(rng)
        played = self.choices.kernels.play(
            self._offers if one_step else replace(self._offers, outcomes=payoffs),
            twins.values,
            rng.random(len(payoffs)),
            follow=self._followed if one_step else None,
            guessing=twins.guessing,
            timing=rng,
        )
        cells = self._first_cells + np.maximum(played.position, 0)
        return Responses(self._options.take(cells), payoffs.take(cells), payoffs, played.rt)

    def _payoffs(self, rng: np.random.Generator) -> Floats:
        if self._certain is not None:
            return self._certain
        assert self.schedule is not None
        payoffs = np.stack(list(self.schedule.draw(rng)), axis=1)
        payoffs[np.flatnonzero(np.isnan(self.choices.index.outcome))] = np.nan
        return payoffs


def posterior_twins(fit: Fit, count: int, rng: np.random.Generator) -> Iterator[list[Twins]]:
    """`count` draws from the posterior, a few at a time so that memory stays bounded."""
    batch = min(MOST_DRAWS_AT_ONCE, max(1, TRIALS_AT_ONCE // len(fit.trials)))
    for start in range(0, count, batch):
        size = min(batch, count - start)
        yield list(map(Twins, fit.stretch_draws(size, rng), fit.stretch_guessing(size, rng)))


def replay_cohort(
    model: Fit | Model | str,
    trials: pd.DataFrame | None = None,
    parameters: ParameterValues | None = None,
    *,
    reset: Reset | None = None,
    guessers: Collection[str] = (),
    task: Any = None,
    payoffs: Any = None,
    payoffs_by: Any = None,
    seed: Seed = None,
) -> Cohort:
    """Simulate a twin of each participant, who meets the same trials and chooses freely.

    model: a fit, whose trials, individual estimates and `reset` are the defaults; or a model, with
        `trials`, `parameters` and `reset` as for `log_likelihood`. Given a fit alone, each twin
        guesses with the participant's own probability of being a guesser.
    guessers: participants whose twins choose at random, in place of those.
    task, payoffs, payoffs_by: where unchosen outcomes come from; see `replay`.

    The table keeps the rows' order, the offers and their inputs, `best`, the conditions, and
    columns that hold one value in each block. Others, such as `rt`, describe the real choices and
    are dropped. A model of response times draws its own.
    """
    fit, rng = model if isinstance(model, Fit) else None, np.random.default_rng(seed)
    as_fitted = trials is None and parameters is None and reset is None
    read: list[str] = []
    if isinstance(model, Fit):
        reset = reset or model.record.reset
        trials = model.trials if trials is None else trials
        parameters = model.individuals if parameters is None else parameters
        read, model = list(columns_of(model.design.structure)), model.model
    if trials is None or parameters is None:
        raise ValueError("Give a fit, or a model with trials and parameters.")
    if fit is not None and as_fitted:
        choices = fit.choices
        twins = Twins(fit.rows.by_stretch(fit.individuals), fit.stretch_guessing(1, rng)[0])
    else:
        choices, values = at_given_values(index_trials(trials), model, parameters, reset)
        twins = Twins(values)
    model, index = get_model(model), choices.index
    if len(guessers):
        if unknown := set(guessers) - set(index.participants):
            raise ValueError(f"guessers names {listing(sorted(unknown))}, who have no trials.")
        guessing = np.isin(index.participants, list(guessers))[choices.stretches.participant]
        twins = twins._replace(guessing=guessing)
    schedule = replay(index, task=task, payoffs=payoffs, by=payoffs_by, seed=0)
    responses = Player(choices, schedule).play(twins, rng)

    varying = columns_of_values(model, parameters, list(index.frame.columns))
    table = _twins_table(index, responses, [*read, *varying, *model.inputs, *as_list(reset)])
    table.attrs = {"simulated": True, "model": model.name, "replay": schedule.describe()}
    table.attrs |= {key: trials.attrs[key] for key in ["task"] if key in trials.attrs}
    keys = [name for name in ("participant", "block", "block_index") if name in index.frame][:2]
    if len(choices.stretches) > len(index.block_participant):
        keys = list(dict.fromkeys(keys + varying))
    rows = choices.stretches.at(keys).set_index(keys).index
    truth = pd.DataFrame(twins.values, index=rows, columns=list(model.parameter_names))
    guessed = None
    if twins.guessing is not None and twins.guessing.any():
        guessed = (
            pd.Series(twins.guessing, rows).groupby("participant", sort=False, observed=True).any()
        )
    within_blocks = len(choices.stretches) > len(index.block_participant)
    return Cohort(table, truth[~rows.duplicated()] if within_blocks else truth, guessed)


def _twins_table(index: TrialIndex, responses: Responses, read: list[str]) -> pd.DataFrame:
    frame, place = index.frame, np.argsort(index.rows)
    named = {str(name).lower() for name in read}
    kept = [n for n in frame.columns if str(n).lower() in named or _belongs_to_design(index, n)]
    paid = np.where(index.offered == EMPTY, np.nan, responses.payoffs)
    columns: dict[str, Any] = {
        "choice": pd.Series(decode(responses.choice[place], index.options))
        .astype(USUAL_TEXT)
        .array,
        "outcome": responses.outcome[place],
    }
    if responses.rt is not None:
        columns["rt"] = responses.rt[place]
    pairs = len(index.position_names) == 2
    if pairs:
        columns["forgone"] = np.where(responses.choice == index.offered[:, 0], *paid.T[::-1])[place]
    for position, values in zip(index.position_names, paid.T, strict=True):
        if not pairs or f"{position}_outcome" in frame:
            columns[f"{position}_outcome"] = values[place]
    return frame[kept].assign(**columns)


def _belongs_to_design(index: TrialIndex, name: Any) -> bool:
    if name in ("rt", "forgone"):
        return False
    if is_standard(str(name)) or str(name).startswith(tuple(f"{p}_" for p in index.position_names)):
        return True
    starts = index.stretches([name], np.zeros(len(index.rows), bool))
    return len(starts) == len(index.block_starts)
