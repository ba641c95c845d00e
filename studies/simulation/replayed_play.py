"""A model's choices on the trials that participants really met."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from choicegym.agents.model import Model
from choicegym.agents.models.catalogue import get_model
from choicegym.fitting.design.given_values import ParameterValues
from choicegym.fitting.likelihood.at_values import at_given_values, follow
from choicegym.fitting.likelihood.choices import Choices
from choicegym.fitting.results.result import Fit
from choicegym.studies.simulation.simulate import Cohort
from choicegym.support.arrays import Bools, Floats, Ints, Seed
from choicegym.trials.index import TrialIndex, index_trials
from choicegym.trials.labels import EMPTY, decode
from choicegym.trials.replay import Replay, replay
from choicegym.trials.schema import TrialTableError

Payoffs: TypeAlias = tuple[Floats, Floats]
"""What left and right pay on each trial."""

MOST_DRAWS_AT_ONCE, TRIALS_AT_ONCE = 50, 2**24


@dataclass(frozen=True, eq=False)
class Player:
    """Plays a table's trials. Missed trials stay missed, and those without feedback give none."""

    choices: Choices
    schedule: Replay | None

    def payoffs(self, rng: np.random.Generator) -> Payoffs:
        unseen = np.isnan(self.choices.index.outcome)
        left, right = (
            self.schedule.draw(rng) if self.schedule else np.full((2, len(unseen)), np.nan)
        )
        left[unseen] = right[unseen] = np.nan
        return left, right

    def freely(self, values: Floats, payoffs: Payoffs, rng: np.random.Generator) -> Bools:
        """Whether each trial goes right, when the model learns from its own choices."""
        offers = replace(self.choices.offers, outcomes=np.column_stack(payoffs))
        played = self.choices.kernels.play(offers, values, rng.random(len(offers.slots)))
        return np.asarray(played.position == 1)

    def one_step(self, values: Floats, rng: np.random.Generator) -> Bools:
        """Whether each trial goes right, when the model learns from the participant's choices."""
        played = follow(self.choices, values, rng.random(len(self.choices.slots)))
        return np.asarray(played.position == 1)

    def results(self, went_right: Bools, payoffs: Payoffs) -> tuple[Ints, Floats]:
        """Each trial's choice and outcome."""
        index = self.choices.index
        choice = index.left + (index.right - index.left) * went_right
        choice[index.choice == EMPTY] = EMPTY
        # Arithmetic is several times as fast as `where` on choices that no branch can predict.
        return choice, payoffs[0] * ~went_right + payoffs[1] * went_right


def posterior_values(fit: Fit, count: int, rng: np.random.Generator) -> Iterator[Floats]:
    """`count` draws as [draw, stretch, parameter], a few at a time so that memory stays bounded."""
    batch = min(MOST_DRAWS_AT_ONCE, max(1, TRIALS_AT_ONCE // len(fit.trials)))
    for start in range(0, count, batch):
        yield fit.stretch_draws(min(batch, count - start), rng)


def replay_cohort(
    model: Fit | Model | str,
    trials: pd.DataFrame | None = None,
    parameters: ParameterValues | None = None,
    *,
    task: Any = None,
    payoffs: Any = None,
    payoffs_by: Any = None,
    seed: Seed = None,
) -> Cohort:
    """Simulate a twin of each participant, who meets the same trials and chooses freely.

    model: a fit, whose trials and individual estimates are the defaults; or a model, with
        `trials` and `parameters` as for `log_likelihood`.
    task, payoffs, payoffs_by: where unchosen outcomes come from; see `replay`.

    The table keeps the rows' order, the offers, `best`, and columns that hold one value in each
    block. Others, such as `rt`, describe the real choices and are dropped.
    """
    reset = None
    if isinstance(model, Fit):
        reset = model.record.reset
        trials = model.trials if trials is None else trials
        parameters = model.individuals if parameters is None else parameters
        model = model.model
    if trials is None or parameters is None:
        raise ValueError("Give a fit, or a model with trials and parameters.")
    model, index, rng = get_model(model), index_trials(trials), np.random.default_rng(seed)
    choices, values = at_given_values(index, model, parameters, reset)
    schedule = replay(index, task=task, payoffs=payoffs, by=payoffs_by, seed=0)
    player = Player(choices, schedule)
    paid = player.payoffs(rng)
    went_right = player.freely(values, paid, rng)
    choice, outcome = player.results(went_right, paid)
    forgone = np.where(choices.scored, player.results(~went_right, paid)[1], np.nan)

    place = np.argsort(index.rows)
    kept = [name for name in trials.columns if _belongs_to_design(index, name)]
    table = trials[kept].assign(
        choice=pd.Series(decode(choice[place], index.options)).array,
        outcome=outcome[place],
        forgone=forgone[place],
    )
    table.attrs = {"simulated": True, "model": model.name, "replay": schedule.describe()}
    table.attrs |= {key: trials.attrs[key] for key in ["task"] if key in trials.attrs}
    keys = [name for name in ("participant", "block", "block_index") if name in trials.columns]
    blocks = choices.stretches.at(keys[:2]).set_index(keys[:2]).index
    return Cohort(table, pd.DataFrame(values, index=blocks, columns=list(model.parameter_names)))


def _belongs_to_design(index: TrialIndex, name: str) -> bool:
    if name in ("trial", "left", "right", "choice", "outcome", "best"):
        return True
    try:
        index.by_block([name])
    except TrialTableError:
        return False
    return name != "rt"
