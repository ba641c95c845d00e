"""Where learning restarts, and whether the choices allow it to restart with each block."""

import numpy as np
import pandas as pd

from choicegym.agents.model import Model
from choicegym.agents.models.catalogue import get_model
from choicegym.fitting.design.stretches import Reset
from choicegym.support.lists import as_list
from choicegym.trials.index import TrialIndex

FIRST_TRIALS, LAST_TRIALS = 12, 24
# How plainly first choices must follow the block before: in probability, in standard errors, and
# in standard errors once each person's standing tastes are taken out.
LEAST_LIFT, LEAST_Z, LEAST_Z_WITHIN = 0.1, 3.1, 2.4


def read_reset(model: Model, reset: Reset | None) -> list[str]:
    """What the user asked for, else the model's own, else each block."""
    names = as_list(model.reset or "block" if reset is None else reset)
    if not names or not all(isinstance(name, str) for name in names):
        raise ValueError(f"reset is 'block', 'participant' or names of columns, not {reset!r}.")
    return names


def learners_reset(index: TrialIndex, reset: Reset | None) -> list[str]:
    """For a learner with no model: what was asked for, or each block unless the choices deny it."""
    learner = get_model("rw")
    if reset is None:
        check_blocks_restart(learner, index)
    return read_reset(learner, reset)


def check_blocks_restart(model: Model, index: TrialIndex) -> None:
    """Refuse to restart with each block unasked, if people plainly did not."""
    one_block_each = len(index.block_participant) == len(index.participants)
    if model.reset or one_block_each or not (model.state or model.shared):
        return
    table = _first_choices(index)
    if not table["before"].any():
        return
    # Somebody who always leans to one option does so at the start of their first block too.
    tastes = table.groupby(["participant", "option"], observed=True)["before"].transform("mean")
    lift = (table["before"] * table["chosen"]).sum() / table["before"].abs().sum()
    if (
        lift > LEAST_LIFT
        and _z(table, table["before"]) > LEAST_Z
        and _z(table, table["before"] - tastes) > LEAST_Z_WITHIN
    ):
        raise ValueError(
            "People's first choices in later blocks follow what they had learned in the block "
            f"before, by {100 * lift:.0f} points over chance. Restarting learning with each block "
            "would then invent differences between blocks. Say where learning restarts: "
            "reset='participant' if it runs on, a column such as reset='session' if it restarts "
            "only where that changes, or reset='block' if it does restart."
        )


def _first_choices(index: TrialIndex) -> pd.DataFrame:
    """A row for each option of each choice among options that are all new to the block.

    `chosen` is 1 or 0, less chance. `before` is its mean at the end of the block before.
    """
    starts, ends = index.block_starts[:-1, None], index.block_starts[1:, None]
    early = _offers(index, starts + np.arange(FIRST_TRIALS), starts, ends)
    met = (
        early.duplicated(["block", "option"])
        .groupby(early["trial"], observed=True)
        .transform("any")
    )
    late = _offers(index, ends - 1 - np.arange(LAST_TRIALS), starts, ends)
    late = late[late["offered"] > 1].assign(block=lambda rows: rows["block"] + 1)
    keys = ["participant", "block", "option"]
    before = late.groupby(keys, observed=True)["chosen"].mean().rename("before")
    return early[~met & (early["offered"] > 1)].join(before, on=keys).fillna({"before": 0.0})


def _offers(
    index: TrialIndex, trials: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> pd.DataFrame:
    """A row for each option of the answered ones among `trials` [block, place]."""
    block, place = np.nonzero((trials >= starts) & (trials < ends))
    trial = trials[block, place]
    offered = index.offered[trial]
    row, position = np.nonzero((offered >= 0) & (index.choice[trial, None] >= 0))
    trial, block, option = trial[row], block[row], offered[row, position]
    return pd.DataFrame(
        {
            "participant": index.block_participant[block],
            "block": block,
            "trial": trial,
            "option": option,
            "offered": index.on_offer[trial],
            "chosen": (index.choice[trial] == option) - 1 / index.on_offer[trial],
        }
    )


def _z(table: pd.DataFrame, pull: pd.Series) -> float:
    """How far choices follow `pull`, in standard errors of choosing at random."""
    pull = pull - pull.groupby(table["trial"], observed=True).transform("mean")
    variance = (pull**2 / table["offered"]).sum()
    return float((pull * table["chosen"]).sum() / np.sqrt(variance)) if variance else 0.0
