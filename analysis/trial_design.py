"""What the measures need to know of each trial, whatever was chosen on it."""

from functools import cached_property

import numpy as np

from choicegym.analysis.roles import ROLES, Roles, assign_roles
from choicegym.analysis.valence import domain_signs, outcome_signs
from choicegym.support.arrays import Bools, Floats, Ints
from choicegym.trials.index import TrialIndex
from choicegym.trials.labels import EMPTY, listing, option_label
from choicegym.trials.ordering import has_values
from choicegym.trials.schema import by_index_label, numbers


class TrialDesign:
    """A table's offers, better options and stakes. Arrays are by trial, in the index's order."""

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

    def offers(self, option: Ints | int) -> Bools:
        """Whether each trial is a free choice with `option` on offer."""
        found = np.zeros(len(self.free), bool)
        for codes in self.index.offered.T:
            found |= codes == option
        offered: Bools = found & self.free & (option != EMPTY)
        return offered

    def of_option(self, values: Floats, option: Ints) -> Floats:
        """From `values` [trial, position], that of each trial's `option`, or 0 if it is not there.

        It is NaN if any of the trial's values is.
        """
        found = np.zeros(len(option))
        for column, codes in zip(values.T, self.index.offered.T, strict=True):
            found += column * (codes == option)
        return found

    @cached_property
    def trial(self) -> Floats:
        return self._numbers("trial")

    @cached_property
    def rt(self) -> Floats:
        return self._numbers("rt")

    @cached_property
    def free(self) -> Bools:
        free: Bools = self.index.on_offer > 1
        return free

    @cached_property
    def beyond_pairs(self) -> bool:
        """Whether any trial offers more than two options, so that chance is not always a half."""
        return self.index.offered.shape[1] > 2 and bool(self.index.on_offer.max() > 2)

    @cached_property
    def chance(self) -> Floats:
        """How often a guess falls on any one option."""
        return 1 / np.maximum(self.index.on_offer, 1)

    @cached_property
    def follows(self) -> Bools:
        """Whether each trial comes straight after the one before it, in the same block."""
        follows: Bools = np.diff(self.trial, prepend=np.nan) == 1
        follows[self.index.block_starts[:-1]] = False
        return follows

    @cached_property
    def threshold(self) -> Floats | None:
        """The outcome above which a trial is won and below which it is lost.

        That is zero, nudged so that nothing is a loss among gains and a win among losses. None if
        outcomes vary but never reach zero, as with 1 and 10 points: their sign then tells nothing.
        """
        if self._win_above is not None:
            return np.full(len(self.trial), float(self._win_above))
        lowest, highest = np.fmin.reduce(self.index.outcome), np.fmax.reduce(self.index.outcome)
        if lowest < highest and (lowest > 0 or highest < 0):
            return None
        return outcome_signs(self.index) * float(np.finfo(float).tiny)

    @cached_property
    def domain(self) -> Ints:
        return domain_signs(self.index)

    @cached_property
    def best(self) -> Ints:
        """The table's `best`; or else the one option of highest mean payoff, by its risk role."""
        if self._names_best or self._mean_payoffs is None:
            return self.index.best
        top = self._mean_payoffs == np.fmax.reduce(self._mean_payoffs, axis=1, keepdims=True)
        alone = self.free & (top.sum(axis=1, dtype=np.int8) == 1)
        return np.where(alone, (self.index.offered * top).sum(axis=1, dtype=np.int32), EMPTY)

    @cached_property
    def has_best(self) -> Bools:
        return self.offers(self.best)

    @cached_property
    def risky(self) -> Ints:
        """The risky option where it is offered against the sure 10 alone, and EMPTY elsewhere."""
        offered = self.index.offered
        if not {"risky", "sure10"} <= set(self.roles):
            return np.full(len(offered), EMPTY, np.int32)
        risky, sure = (self._has_role(role)[offered.T].T for role in ("risky", "sure10"))
        paired = risky.any(axis=1) & sure.any(axis=1) & (self.index.on_offer == 2)
        return np.where(paired, (offered * risky).sum(axis=1, dtype=np.int32), EMPTY)

    @cached_property
    def costs(self) -> Floats | None:
        """[trial, position]: how much less than the best option each pays; NaN if unknown."""
        index, payoffs = self.index, self._mean_payoffs
        if payoffs is None:
            unchosen = ["forgone", *(f"{name}_outcome" for name in index.position_names)]
            if not (self.has_best.any() and any(has_values(index.frame, c) for c in unchosen)):
                return None
            payoffs = index.outcomes
        elif not self._names_best:
            return np.nan_to_num(np.fmax.reduce(payoffs, axis=1, keepdims=True) - payoffs)
        payoffs = np.where(index.offered == EMPTY, 0, payoffs)
        top = self.of_option(payoffs, self.best)
        return np.asfortranarray(np.where(self.has_best[:, None], top[:, None] - payoffs, 0))

    @cached_property
    def _names_best(self) -> bool:
        return has_values(self.index.frame, "best")

    def _numbers(self, name: str) -> Floats:
        frame = self.index.frame
        return numbers(frame[name], by_index_label(frame))[self.index.rows]

    def _has_role(self, role: str) -> Bools:
        # The last entry answers for EMPTY.
        return np.array([*(own == role for own in self.roles), False])

    @cached_property
    def _mean_payoffs(self) -> Floats | None:
        """[trial, position], if every option has a risk role."""
        if not set(self.roles) <= set(ROLES):
            return None
        index = self.index
        payoff = np.array([*(ROLES[role][1] for role in self.roles), np.nan])
        paid = np.abs(index.outcome[self._has_role("sure10")[index.choice]])
        paid = paid[~np.isnan(paid)]
        ten = float(np.median(paid)) if len(paid) else 1.0
        sign = np.where(self.domain == 0, np.nan, self.domain)
        payoffs: Floats = (ten * sign * payoff[index.offered.T]).T
        return payoffs
