"""The papers' rules for excluding participants. None applies unless it is asked for."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from choicegym.support.arrays import Bools, Floats, Ints
from choicegym.support.lists import as_list
from choicegym.trials.index import TrialIndex, index_trials
from choicegym.trials.labels import EMPTY, listing, relabel
from choicegym.trials.ordering import has_values
from choicegym.trials.reading.reaction_times import check_seconds
from choicegym.trials.schema import TrialTableError, by_index_label, numbers


class Verdict(NamedTuple):
    """One rule's measure of each participant, and who fails it."""

    values: Floats
    fails: Bools
    threshold: float
    reason: str
    """A format string that takes the value and the threshold."""


class _Study:
    """The per-participant measures that the rules share."""

    def __init__(self, index: TrialIndex) -> None:
        self.index = index
        self.sizes = np.diff(index.block_starts)
        self.participant: Ints = np.repeat(index.block_participant, self.sizes)
        self.answered: Bools = index.choice != EMPTY
        self.free: Bools = self.answered & (index.left != EMPTY) & (index.right != EMPTY)

    def mean(self, values: Floats | Bools, among: Bools | None = None) -> Floats:
        among = np.ones(len(values), bool) if among is None else among
        who, n = self.participant[among], len(self.index.participants)
        with np.errstate(invalid="ignore"):
            return np.bincount(who, values[among], n) / np.bincount(who, minlength=n)

    def seconds(self) -> Floats:
        frame = self.index.frame
        self.need(has_values(frame, "rt"), "an 'rt' column")
        seconds = numbers(frame["rt"], by_index_label(frame))[self.index.rows]
        seconds = np.where(self.answered, seconds, np.nan)
        check_seconds(seconds, self.index.column("participant"))
        return seconds

    @staticmethod
    def need(present: bool, what: str) -> None:
        if not present:
            raise _Lacks(what)


class _Lacks(Exception):
    """The table lacks what a rule measures."""


def _mean_rt(study: _Study) -> Verdict:
    seconds = study.seconds()
    means = study.mean(seconds, ~np.isnan(seconds))
    return Verdict(means, means > 4, 4, "mean reaction time {:.2f} s, over {:g} s")


def _accuracy(study: _Study) -> Verdict:
    best = study.index.best
    study.need(bool((best != EMPTY).any()), "a 'best' column")
    accuracy = study.mean(study.index.choice == best, study.free & (best != EMPTY))
    cutoff = pd.Series(accuracy).mean() - 2.5 * pd.Series(accuracy).std()
    reason = "accuracy {:.1%}, under {:.1%} (2.5 SD below the mean)"
    return Verdict(accuracy, accuracy < cutoff, cutoff, reason)


def _too_slow(study: _Study) -> Verdict:
    share = study.mean((study.seconds() > 10) | ~study.answered)
    reason = "no response within 10 s on {:.1%} of trials, over {:.0%}"
    return Verdict(share, share > 0.05, 0.05, reason)


def _too_fast(study: _Study) -> Verdict:
    share = study.mean(study.seconds() < 0.15)
    return Verdict(share, share > 0.05, 0.05, "under 150 ms on {:.1%} of trials, over {:.0%}")


def _one_option(study: _Study) -> Verdict:
    index = study.index
    first = np.minimum(index.left, index.right)
    pair = (first * len(index.options) + np.maximum(index.left, index.right))[study.free]
    block = np.repeat(np.arange(len(study.sizes)), study.sizes)[study.free]
    changes = (pair[1:] != pair[:-1]) & (block[1:] == block[:-1])
    study.need(not changes.any(), "a task with two options in each block")
    return _rarer(study, index.choice == first, "option")


def _one_side(study: _Study) -> Verdict:
    study.need(study.index.has_sides, "'left' and 'right' columns")
    return _rarer(study, study.index.choice == study.index.left, "side")


def _rarer(study: _Study, chose: Bools, kind: str) -> Verdict:
    share = np.minimum(study.mean(chose & study.free), study.mean(~chose & study.free))
    return Verdict(share, share < 0.1, 0.1, f"one {kind} on {{:.1%}} of trials, under {{:.0%}}")


RULES: dict[str, Callable[[_Study], Verdict]] = {
    "mean-rt": _mean_rt,
    "accuracy": _accuracy,
    "too-slow": _too_slow,
    "too-fast": _too_fast,
    "one-option": _one_option,
    "one-side": _one_side,
}
RULE_SETS = {
    # Oba, Katahira & Ohira (2021) state no rule, and analyse all 51 participants.
    "oba2021": (),
    "mccoy2025-exp1": ("mean-rt", "accuracy"),
    "mccoy2025-exp2": ("too-slow", "too-fast", "one-option", "one-side"),
}


def find_exclusions(trials: pd.DataFrame, rules: str | Iterable[str]) -> pd.DataFrame:
    """Who fails the rules, and why. Each rule is judged on the whole sample.

    Args:
        trials: A trial table, with `rt` in seconds.
        rules: Names from `RULE_SETS` (a paper's rules) or `RULES` (single ones).

    Returns:
        A row for each participant and rule failed: participant, rule, value, threshold, reason.
    """
    names = list(dict.fromkeys(_expand(rules)))
    study = _Study(index_trials(trials))
    failures = []
    for name in names:
        try:
            values, fails, threshold, reason = RULES[name](study)
        except _Lacks as lack:
            raise TrialTableError(
                f"The exclusion rule {name!r} needs {lack}. Supply that, or name the rules to "
                f"apply one by one, from {listing(RULES)}."
            ) from None
        failures += [
            (who, name, values[who], threshold, reason.format(values[who], threshold))
            for who in np.flatnonzero(fails)
        ]
    failures.sort(key=lambda failure: failure[0])
    rows = [(study.index.participants[who], *rest) for who, *rest in failures]
    table = pd.DataFrame(rows, columns=["participant", "rule", "value", "threshold", "reason"])
    texts = table.astype({"participant": "str", "rule": "str", "reason": "str"})
    return texts.astype({"value": "float64", "threshold": "float64"})


def apply_exclusions(
    trials: pd.DataFrame, rules: str | Iterable[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The trials of those who pass the rules, and `find_exclusions`' table of those who fail."""
    excluded = find_exclusions(trials, rules)
    kept = trials[~relabel(trials["participant"]).isin(excluded["participant"]).to_numpy()]
    if kept.empty:
        raise TrialTableError(f"Every participant is excluded: {listing(excluded['reason'], 3)}.")
    return kept, excluded


def _expand(rules: str | Iterable[str]) -> Iterator[str]:
    for rule in as_list(rules):
        name = str(rule).strip().lower()
        if name not in RULES and name not in RULE_SETS:
            choices = listing([*RULE_SETS, *RULES], 20)
            raise ValueError(f"There is no exclusion rule {rule!r}. Choose from {choices}.")
        yield from RULE_SETS.get(name, (name,))
