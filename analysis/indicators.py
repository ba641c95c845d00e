"""What each trial adds to each measure. Every measure is defined here, once."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from choicegym.analysis.trial_design import TrialDesign
from choicegym.support.arrays import Bools, Floats, Ints
from choicegym.trials.labels import EMPTY
from choicegym.trials.ordering import has_values


class Play:
    """Choices and outcomes on a design, with the history that staying is judged against."""

    def __init__(
        self,
        design: TrialDesign,
        choice: Ints,
        outcome: Floats,
        rt: Floats | None,
        *,
        one_step: bool,
    ) -> None:
        self.design, self.choice, self.outcome = design, choice, outcome
        index, self._rt = design.index, rt
        # A trial that is not scored counts for nothing itself, though the next may stay with it.
        self.answered: Bools = (choice != EMPTY) & index.scored
        self._history = (index.choice, index.outcome) if one_step else (choice, outcome)

    @property
    def rt(self) -> Floats:
        """The times given with the choices, or else the table's. Those that it lacks stay out."""
        logged = self.design.rt
        return logged if self._rt is None else np.where(np.isnan(logged), np.nan, self._rt)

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
    applies: Callable[[TrialDesign], object]
    needs: str = ""
    chance: Callable[[Floats], Floats] | None = None
    """What guessing scores, given how often it falls on any one option."""


def _chose(play: Play, option: Ints | int, offered: Bools) -> Scores:
    return play.answered & offered, play.choice == option


def _mean_of(values: Floats, counted: Bools) -> Scores:
    return counted & ~np.isnan(values), values


def _regret(play: Play) -> Scores:
    design = play.design
    assert design.costs is not None
    return _mean_of(design.of_option(design.costs, play.choice), play.answered & design.free)


_NEEDS_WINS = "`win_above`, since the outcomes never reach zero"

MEASURES = {
    "accuracy": Measure(
        lambda play: _chose(play, play.design.best, play.design.has_best),
        lambda design: design.has_best.any(),
        "a 'best' column that names an offered option",
        lambda chance: chance,
    ),
    "win_stay": Measure(
        lambda play: (play.after[0], play.after[2]),
        lambda design: design.threshold is not None,
        _NEEDS_WINS,
        lambda chance: chance,
    ),
    "lose_shift": Measure(
        lambda play: (play.after[1], ~play.after[2]),
        lambda design: design.threshold is not None,
        _NEEDS_WINS,
        lambda chance: 1 - chance,
    ),
    "risky_choice": Measure(
        lambda play: _chose(play, play.design.risky, play.design.risky != EMPTY),
        lambda design: (design.risky != EMPTY).any(),
        "trials that offer 'risky' against 'sure10'. Map other labels to those with `roles`",
    ),
    "reward": Measure(lambda play: _mean_of(play.outcome, play.answered), lambda design: True),
    "regret": Measure(
        _regret,
        lambda design: design.costs is not None,
        "'best' and the unchosen outcomes, as in 'forgone'; or a risk role for every option",
    ),
    "rt": Measure(
        lambda play: _mean_of(play.rt, play.answered),
        lambda design: has_values(design.index.frame, "rt"),
        "an 'rt' column",
    ),
    "missed": Measure(lambda play: (play.design.index.scored, ~play.answered), lambda design: True),
    "choice_rate": Measure(
        lambda play: _chose(play, play.design.option, play.design.offers(play.design.option)),
        lambda design: True,
        chance=lambda chance: chance,
    ),
}
