"""The papers' rules for excluding participants. None applies unless it is asked for."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from choicegym.support.arrays import Bools, Floats, Ints
from choicegym.support.lists import as_list
from choicegym.support.pandas_versions import STR
from choicegym.trials.frames import Frame, as_pandas
from choicegym.trials.index import TrialIndex, index_trials
from choicegym.trials.labels import EMPTY, listing, relabel
from choicegym.trials.ordering import has_values
from choicegym.trials.reading.reaction_times import check_seconds
from choicegym.trials.schema import TrialTableError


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
        self.answered: Bools = index.choice != EMPTY
        self.free: Bools = self.answered & (index.on_offer > 1)

    def mean(self, values: Floats | Bools, among: Bools | None = None) -> Floats:
        among = np.ones(len(values), bool) if among is None else among
        who, n = self.index.participant[among], len(self.index.participants)
        with np.errstate(invalid="ignore"):
            return np.bincount(who, values[among], n) / np.bincount(who, minlength=n)

    def seconds(self) -> Floats:
        self.need(has_values(self.index.frame, "rt"), "an 'rt' column")
        check_seconds(self.index.rt, self.index.column("participant"))
        return self.index.rt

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
    offered = np.sort(index.offered, axis=1)
    block = np.repeat(np.arange(len(index.block_participant)), np.diff(index.block_starts))
    free, within = offered[study.free], np.diff(block[study.free]) == 0
    changes = (free[1:] != free[:-1]).any(axis=1) & within
    study.need(not changes.any(), "a task that offers the same options throughout each block")
    rank = ((offered < index.choice[:, None]) & (offered != EMPTY)).sum(axis=1)
    return _apart_from_favourite(study, rank, "option")


def _one_side(study: _Study) -> Verdict:
    # Numbered positions need not be places on the screen.
    study.need(study.index.has_sides, "'left' and 'right' columns")
    return _apart_from_favourite(study, study.index.position, "side")


def _apart_from_favourite(study: _Study, taken: Ints, kind: str) -> Verdict:
    """The share of trials on which anything but the commonest was taken."""
    width = study.index.offered.shape[1]
    share = np.stack([study.mean(study.free & (taken != each)) for each in range(width)]).min(0)
    what = f"one {kind}" if width == 2 else f"all but one {kind}"
    return Verdict(share, share < 0.1, 0.1, f"{what} on {{:.1%}} of trials, under {{:.0%}}")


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


def unmet_needs(trials: pd.DataFrame, rules: Iterable[str]) -> dict[str, str]:
    """What each rule that cannot be applied to this table needs."""
    study, needs = _Study(index_trials(trials)), {}
    for name in _expand(rules):
        try:
            RULES[name](study)
        except _Lacks as lack:
            needs[name] = str(lack)
    return needs


def find_exclusions(trials: Frame, rules: str | Iterable[str]) -> pd.DataFrame:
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
    texts = table.astype(dict.fromkeys(("participant", "rule", "reason"), STR))
    return texts.astype({"value": "float64", "threshold": "float64"})


def apply_exclusions(
    trials: Frame, rules: str | Iterable[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The trials of those who pass the rules, and `find_exclusions`' table of those who fail."""
    trials = as_pandas(trials)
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
