"""What each trial adds to each measure. Every measure is defined here, once."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from choicegym.analysis.roles import ROLES, Roles, assign_roles
from choicegym.analysis.valence import domain_signs, win_thresholds
from choicegym.support.arrays import Bools, Floats, Ints
from choicegym.trials.index import TrialIndex
from choicegym.trials.labels import EMPTY, listing, option_label
from choicegym.trials.ordering import has_values
from choicegym.trials.schema import by_index_label, numbers


class Design:
    """All that the measures need of a table and that other choices would not change."""

    def __init__(
        self,
        index: TrialIndex,
        *,
        roles: Roles = None,
        win_above: float | None = None,
        option: object = None,
    ) -> None:
        self.index = index
        self.roles = assign_roles(index.options, roles)
        self._win_above = win_above
        label = index.options[0] if option is None else option_label(option)
        if label not in index.options:
            raise ValueError(f"{label!r} is not one of the options ({listing(index.options)}).")
        self.option = index.options.index(label)

    def per_trial(self, by_block: Ints) -> Ints:
        return np.repeat(by_block, np.diff(self.index.block_starts))

    def numbers(self, name: str) -> Floats:
        frame = self.index.frame
        return numbers(frame[name], by_index_label(frame))[self.index.rows]

    def offers(self, option: Ints | int) -> Bools:
        """Whether each trial is a free choice with `option` among the two."""
        offered: Bools = self.free & ((self.index.left == option) | (self.index.right == option))
        return offered

    @cached_property
    def trial(self) -> Floats:
        return self.numbers("trial")

    @cached_property
    def free(self) -> Bools:
        free: Bools = (self.index.left != EMPTY) & (self.index.right != EMPTY)
        return free

    @cached_property
    def follows(self) -> Bools:
        """Whether each trial comes straight after the one before it, in the same block."""
        follows: Bools = np.diff(self.trial, prepend=np.nan) == 1
        follows[self.index.block_starts[:-1]] = False
        return follows

    @cached_property
    def threshold(self) -> Floats | None:
        if self._win_above is not None:
            return np.full(len(self.trial), float(self._win_above))
        by_block = win_thresholds(self.index)
        return None if by_block is None else np.repeat(by_block, np.diff(self.index.block_starts))

    @cached_property
    def domain(self) -> Ints:
        return self.per_trial(domain_signs(self.index))

    @cached_property
    def best(self) -> Ints:
        index = self.index
        if has_values(index.frame, "best") or self._expected_lead is None:
            return index.best
        lead = self._expected_lead
        return np.select([lead > 0, lead < 0], [index.left, index.right], EMPTY)

    @cached_property
    def has_best(self) -> Bools:
        return self.offers(self.best)

    @cached_property
    def risky(self) -> Ints:
        """The risky option where it is offered against the sure 10, and EMPTY elsewhere."""
        left, right = self.index.left, self.index.right
        if not {"risky", "sure10"} <= set(self.roles):
            return np.full_like(left, EMPTY)
        risky, sure = self._has_role("risky"), self._has_role("sure10")
        return np.select(
            [risky[left] & sure[right], risky[right] & sure[left]], [left, right], EMPTY
        )

    @cached_property
    def stake(self) -> Floats | None:
        """What passing over the better option costs on each trial, NaN where that is unknown."""
        index, lead = self.index, self._expected_lead
        if lead is None:
            if not (has_values(index.frame, "forgone") and self.has_best.any()):
                return None
            lead = index.outcome - self.numbers("forgone")
            lead *= np.where(index.choice == index.left, 1, -1)
        return np.where(self.has_best, np.where(self.best == index.left, lead, -lead), 0)

    @cached_property
    def rt(self) -> Floats:
        return self.numbers("rt")

    def _has_role(self, role: str) -> Bools:
        # The last entry answers for EMPTY.
        return np.array([*(own == role for own in self.roles), False])

    @cached_property
    def _expected_lead(self) -> Floats | None:
        """The left option's mean payoff less the right one's, if every option has a risk role."""
        if not set(self.roles) <= set(ROLES):
            return None
        index = self.index
        payoff = np.array([*(ROLES[role][1] for role in self.roles), np.nan])
        paid = np.abs(index.outcome[self._has_role("sure10")[index.choice]])
        paid = paid[~np.isnan(paid)]
        ten = float(np.median(paid)) if len(paid) else 1.0
        sign = np.where(self.domain == 0, np.nan, self.domain)
        lead: Floats = ten * sign * (payoff[index.left] - payoff[index.right])
        return lead


class Play:
    """Choices and outcomes on a design, with the history that staying is judged against."""

    def __init__(self, design: Design, choice: Ints, outcome: Floats, *, one_step: bool) -> None:
        self.design, self.choice, self.outcome = design, choice, outcome
        self.answered: Bools = choice != EMPTY
        index = design.index
        self._history = (index.choice, index.outcome) if one_step else (choice, outcome)

    @cached_property
    def after(self) -> tuple[Bools, Bools, Bools]:
        """Trials that could repeat a winning choice, those for a losing one, and repeats."""
        design, (choice, outcome) = self.design, self._history
        previous = np.roll(choice, 1)
        could_stay = design.follows & self.answered & design.offers(previous)
        threshold = design.threshold
        assert threshold is not None
        won, lost = np.roll(outcome > threshold, 1), np.roll(outcome < threshold, 1)
        return could_stay & won, could_stay & lost, self.choice == previous


Scores: TypeAlias = tuple[Bools, Bools | Floats]
"""The trials that count towards a measure, and each trial's value."""


class Measure(NamedTuple):
    score: Callable[[Play], Scores]
    applies: Callable[[Design], object]
    needs: str = ""


def _chose(play: Play, option: Ints | int, offered: Bools) -> Scores:
    return play.answered & offered, play.choice == option


def _mean_of(values: Floats, counted: Bools) -> Scores:
    return counted & ~np.isnan(values), values


def _regret(play: Play) -> Scores:
    design = play.design
    assert design.stake is not None
    return _mean_of(design.stake * (play.choice != design.best), play.answered & design.free)


_NEEDS_WINS = "`win_above`, since the outcomes never reach zero"

MEASURES = {
    "accuracy": Measure(
        lambda play: _chose(play, play.design.best, play.design.has_best),
        lambda design: design.has_best.any(),
        "a 'best' column that names an offered option",
    ),
    "win_stay": Measure(
        lambda play: (play.after[0], play.after[2]),
        lambda design: design.threshold is not None,
        _NEEDS_WINS,
    ),
    "lose_shift": Measure(
        lambda play: (play.after[1], ~play.after[2]),
        lambda design: design.threshold is not None,
        _NEEDS_WINS,
    ),
    "risky_choice": Measure(
        lambda play: _chose(play, play.design.risky, play.design.risky != EMPTY),
        lambda design: (design.risky != EMPTY).any(),
        "trials that offer 'risky' against 'sure10'. Map other labels to those with `roles`",
    ),
    "reward": Measure(lambda play: _mean_of(play.outcome, play.answered), lambda design: True),
    "regret": Measure(
        _regret,
        lambda design: design.stake is not None,
        "the columns 'best' and 'forgone', or a risk role for every option",
    ),
    "rt": Measure(
        lambda play: _mean_of(play.design.rt, play.answered),
        lambda design: has_values(design.index.frame, "rt"),
        "an 'rt' column",
    ),
    "missed": Measure(
        lambda play: (np.ones_like(play.answered), ~play.answered), lambda design: True
    ),
    "choice_rate": Measure(
        lambda play: _chose(play, play.design.option, play.design.offers(play.design.option)),
        lambda design: True,
    ),
}
