"""The risk task of Oba, Katahira & Ohira (2021), doi 10.1038/s41598-021-00358-8."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import combinations
from numbers import Real
from types import MappingProxyType
from typing import Any

import numpy as np

from choicegym.envs.arguments import (
    Payoff,
    read_block_orders,
    read_payoff,
    shows_unchosen,
    whole_number,
)
from choicegym.envs.block_task import BlockTask, Sharing
from choicegym.envs.drawn_values import Items
from choicegym.envs.episodes import Episodes
from choicegym.envs.sampling import random_words, shuffle_rows, sort_key_type
from choicegym.envs.schedules import NONE, SIDES, Schedules
from choicegym.envs.task import Task
from choicegym.support.arrays import Floats, Ints
from choicegym.support.natural_order import natural_order

PAYOFFS: Mapping[str, Payoff] = MappingProxyType(
    {"zero_a": 0, "zero_b": 0, "sure10": 10, "sure20": 20, "risky": (0, 20)}
)
DOMAIN_SIGNS = MappingProxyType({"gain": 1.0, "loss": -1.0})
UNIT = 10.0
PAIR_COUNT = 20
RISKY_PAIR, RISKY_PAIR_COUNT = ("risky", "sure10"), 30
MAX_OPTIONS = 20
MAX_KINDS = 2_000_000
N_VERDICTS, TIED = 3, 2


class RiskTask(BlockTask):
    """Learn by trial and error what five options pay, in a gain block and a loss block.

    Args:
        options: Label -> payoff in yen, won in the gain block and lost in the loss block. A payoff
            is an amount, a list of equally likely amounts, or a mapping from amount to probability.
        pair_counts: How often each pair appears in a block: one number for every pair, or
            (label, label) -> count, which leaves out the pairs it does not name. By default 20,
            and 30 for risky against sure10.
        trials_per_block: Scales the pair counts to this total.
        block_order: One order, such as ["loss", "gain"] or ["gain"], or several to counterbalance.
        unit: The yen in one unit of reward.
        feedback: "complete" also shows what the other option paid.
        schedule: A seed fixes each block's sequence for every episode and participant.
    """

    name = "risk"
    instructions = "Where an option is listed has no bearing on what it gives."
    models = ("rw", "asymmetric", "utility", "hybrid")
    population = "oba2021"
    outcome_coding = "signed amounts"
    observer = "dealt payoffs"
    deals_stimuli = True
    shares_by_default = False
    _varied = _unlisting = ("options",)
    payoffs: dict[str, tuple[Floats, Floats]]
    """Label -> its outcomes in the gain block, in model units, and their probabilities."""
    pair_counts: dict[tuple[str, str], int]
    feedback: str

    def __init__(
        self,
        *,
        options: Mapping[str, Payoff] | None = None,
        pair_counts: int | Mapping[tuple[str, str], int] | None = None,
        trials_per_block: int | None = None,
        block_order: Sequence[str] | Sequence[Sequence[str]] | None = None,
        unit: float = UNIT,
        feedback: str = "partial",
        schedule: Sharing = None,
    ) -> None:
        if not isinstance(unit, Real) or not 0 < float(unit) < np.inf:
            raise ValueError(f"unit must be a positive number, not {unit!r}.")
        self.unit, self.feedback = float(unit), feedback
        self.payoffs = _read_options(PAYOFFS if options is None else options, self.unit)
        labels = tuple(self.payoffs)
        self.pair_counts = _read_pair_counts(pair_counts, labels, trials_per_block)
        if block_order is None:
            block_order = [("gain", "loss"), ("loss", "gain")]
        orders = read_block_orders(block_order, list(DOMAIN_SIGNS))
        domains = tuple(name for name in DOMAIN_SIGNS if any(name in order for order in orders))

        # A draw is a pair together with what each of its options pays.
        self._pairs: Ints = np.array([[labels.index(x) for x in pair] for pair in self.pair_counts])
        self._counts: Ints = np.array(list(self.pair_counts.values()))
        self._n_draws: Ints = np.array(
            [len(self.payoffs[a][0]) * len(self.payoffs[b][0]) for a, b in self.pair_counts]
        )
        self._n_shuffled: int = int(self._n_draws.sum()) * len(labels) ** 2
        if 2 * len(domains) * self._n_shuffled > MAX_KINDS:
            raise ValueError(
                f"These options and pairs make over {MAX_KINDS:,} distinct trials. Use fewer "
                "pairs or amounts."
            )
        self._domains: tuple[str, ...] = domains
        self._thresholds: list[Ints] = self._thresholds_of(
            [odds for _, odds in self.payoffs.values()]
        )
        amounts = [values for values, _ in self.payoffs.values()]
        means = np.array([values @ odds for values, odds in self.payoffs.values()])
        kinds = self._list_kinds(_signed(amounts, domains), self._verdicts(means)[None])
        super().__init__(kinds, orders, int(self._counts.sum()), schedule)
        # The paper's largest payoff is 2.
        self.outcome_size = max(np.abs(amounts).max() for amounts, _ in self.payoffs.values()) / 2
        # Adding 0 turns the loss block's -0.0 into 0.0.
        self.domain_payoffs = {
            domain: {label: (sign * x + 0.0, odds) for label, (x, odds) in self.payoffs.items()}
            for domain, sign in DOMAIN_SIGNS.items()
        }
        if (len(orders[0]), feedback) == (2, "partial") and self._has_papers_pairs():
            self.study = "oba2021"

    def _has_papers_pairs(self) -> bool:
        if self.pair_counts != _read_pair_counts(None, natural_order(PAYOFFS), None):
            return False
        paper = _read_options(PAYOFFS, UNIT)
        return all(np.array_equal(paper.get(name, ()), its) for name, its in self.payoffs.items())

    def relabelled(self, roles: Mapping[str, str]) -> Task:
        if all(label == role for label, role in roles.items()) or not set(roles.values()) <= set(
            self.payoffs
        ):
            return self
        options = {label: self._in_yen(role) for label, role in roles.items()}
        return RiskTask(options=options, unit=self.unit, feedback=self.feedback)

    def _resized(self, trials_per_block: int, **arguments: Any) -> Task:
        """Pairs keep their shares."""
        return RiskTask(
            options={label: self._in_yen(label) for label in self.payoffs},
            pair_counts=self.pair_counts,
            trials_per_block=trials_per_block,
            unit=self.unit,
            feedback=self.feedback,
            **arguments,
        )

    def _in_yen(self, option: str) -> Payoff:
        payoff: Any = Counter()
        for amount, chance in zip(*self.payoffs[option], strict=True):
            payoff[amount * self.unit] += chance
        return dict(payoff)

    def deal_varied(
        self, varied: Mapping[str, Any], numbers: Ints, rng: np.random.Generator
    ) -> Episodes:
        if not varied:
            return self.deal(numbers, rng)
        drawn = [_read_by_run(label, varied["options"][label]) for label in self.payoffs]
        amounts = [values / self.unit for values, _ in drawn]
        odds = [chances for _, chances in drawn]
        means = np.column_stack([(x * p).sum(axis=1) for x, p in zip(amounts, odds, strict=True)])
        verdicts, thresholds = self._verdicts(means), self._thresholds_of(odds)

        def draw(block: int, runs: Ints) -> Ints:
            mine = [one if one.ndim == 1 else one[:, runs, None] for one in thresholds]
            return self._draw_pairs(block, len(runs), mine, verdicts[runs], rng)

        kinds = self._kinds_by_place
        codes = self._in_batches(numbers, draw, np.uint16 if len(kinds) <= 2**16 else np.uint32)
        paid = np.hstack([np.zeros((len(numbers), 1)), *_signed(amounts, self._domains)])
        return Episodes(kinds, codes, {}, True, self.trials_per_block, paid)

    @cached_property
    def _kinds_by_place(self) -> Schedules:
        """The kinds for any amounts: with places for outcomes, and once for each verdict."""
        n_amounts = sum(len(amounts) for amounts, _ in self.payoffs.values())
        places = 1.0 + np.arange(len(self._domains) * n_amounts).reshape(-1, n_amounts)
        return self._list_kinds(places, np.indices((N_VERDICTS, len(self._pairs)))[0])

    def _verdicts(self, means: Floats) -> Ints:
        """By pair: 0 if the first option has the higher mean, 1 if the second, and 2 if neither."""
        first, second = means[..., self._pairs[:, 0]], means[..., self._pairs[:, 1]]
        return np.where(np.isclose(first, second, rtol=1e-9, atol=1e-12), TIED, first < second)

    def _thresholds_of(self, odds: Sequence[Floats]) -> list[Ints]:
        """For each pair, the 32-bit numbers that part its draws. Odds by run add a last axis."""
        thresholds = []
        for first, second in self._pairs.tolist():
            both = odds[first][..., :, None] * odds[second][..., None, :]
            edges = both.reshape(*both.shape[:-2], -1)[..., :-1].cumsum(axis=-1)
            thresholds.append((edges.T * 2**32).astype(np.int64))
        return thresholds

    def _list_kinds(self, amounts: Floats, verdicts: Ints) -> Schedules:
        """`amounts` is [domain, each option's amounts in turn], and `verdicts` is [case, pair]."""
        n_options, domains = len(self.payoffs), self._domains
        sizes = [len(values) for values, _ in self.payoffs.values()]
        places = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
        paid = np.array([(x, y) for a, b in self._pairs for x in places[a] for y in places[b]])
        pair = np.repeat(np.arange(len(self._pairs)), self._n_draws)
        pairs = self._pairs[pair].astype(np.int8)
        shape = (len(domains), len(verdicts), len(pairs), n_options, n_options, 2)
        block, case, draw, first_shown, second_shown, swap = np.indices(shape).reshape(6, -1)
        shown = np.stack([first_shown, second_shown]).astype(np.int8)
        sides = draw[:, None], swap[:, None] ^ np.arange(2)
        verdict = verdicts[case, pair[draw]]
        is_loss = np.array([DOMAIN_SIGNS[domain] < 0 for domain in domains])[block]
        return Schedules(
            options=tuple(self.payoffs),
            blocks={"block": domains, "domain": domains},
            positions=SIDES,
            block=block.astype(np.int8),
            offered=pairs[sides],
            outcomes=amounts[block[:, None], paid[sides]],
            best=np.where(verdict == TIED, np.int8(NONE), pairs[draw, (verdict ^ is_loss) & 1]),
            stimuli=np.ascontiguousarray(np.where(swap, shown[::-1], shown).T),
            shown=np.full(len(block), shows_unchosen(self.feedback)),
        )

    def _draw_block(self, block: int, n: int, rng: np.random.Generator) -> Ints:
        return self._draw_pairs(block, n, self._thresholds, None, rng)

    def _draw_pairs(
        self,
        block: int,
        n: int,
        thresholds: Sequence[Ints],
        verdicts: Ints | None,
        rng: np.random.Generator,
    ) -> Ints:
        """Codes into `kinds`, or with each run's `verdicts` into `_kinds_by_place`."""
        n_options = self.n_stimuli
        n_values = self._n_shuffled * (1 if verdicts is None else N_VERDICTS)
        value_bits = (n_values - 1).bit_length()
        # A tie in 1 shuffle of 50 is as harmless, and keeps the paper's design in 32 bits.
        word = sort_key_type(value_bits - (verdicts is not None), self.trials_per_block)
        shown = rng.random((n, n_options)).argsort(axis=1)
        first_draw = np.cumsum(self._n_draws) - self._n_draws
        by_pair = (first_draw * n_options + shown[:, self._pairs[:, 0]]) * n_options
        by_pair += shown[:, self._pairs[:, 1]]
        if verdicts is not None:
            by_pair += verdicts * self._n_shuffled
        keys = np.repeat(by_pair.astype(word), self._counts, axis=1)
        end = 0
        for count, edges in zip(self._counts.tolist(), thresholds, strict=True):
            end += count
            if len(edges):
                chance = random_words(rng, (n, count), np.uint32)
                # NumPy compares with a Python number without widening the array.
                draw = sum(chance >= edge for edge in (edges if edges.ndim > 1 else edges.tolist()))
                keys[:, end - count : end] += np.multiply(
                    draw, n_options**2, dtype=word, casting="unsafe"
                )
        narrow = np.uint16 if 2 * len(self._domains) * n_values <= 2**16 else np.uint32
        codes: Ints = shuffle_rows(rng, keys, value_bits).astype(narrow)
        codes += block * n_values
        codes += codes
        codes += random_words(rng, (n, self.trials_per_block), np.uint8) & np.uint8(1)
        return codes


def _signed(amounts: Sequence[Floats], domains: Sequence[str]) -> Floats:
    """The options' amounts in turn, for each domain."""
    joined = np.concatenate(amounts, axis=-1)
    return np.array([DOMAIN_SIGNS[domain] * joined + 0.0 for domain in domains])


def _read_by_run(label: str, payoff: Any) -> tuple[Floats, Floats]:
    """`read_payoff` for arrays by run. Equal odds, which all runs share, have no such axis."""
    if isinstance(payoff, Mapping):
        payoff = Items(list(payoff), list(payoff.values()))
    if isinstance(payoff, Items):
        odds = np.column_stack(payoff.value)
        amounts = np.broadcast_to(np.array(payoff.key, float).T, odds.shape)
    else:
        amounts = np.atleast_2d(payoff).T
        odds = np.full(amounts.shape[1], 1 / amounts.shape[1])
    total = odds.sum(axis=-1, keepdims=True)
    if not (sound := np.isfinite(amounts) & (odds >= 0) & (abs(total - 1) <= 1e-6)).all():
        run = int(sound.all(axis=1).argmin())
        pairs = zip(amounts[run].tolist(), np.broadcast_to(odds, sound.shape)[run], strict=True)
        chances: dict[float, float] = {amount: float(chance) for amount, chance in pairs}
        read_payoff(label, chances)
    return amounts, odds / total


def _read_options(options: Mapping[str, Payoff], unit: float) -> dict[str, tuple[Floats, Floats]]:
    if (
        not isinstance(options, Mapping)
        or not 2 <= len(options) <= MAX_OPTIONS
        or not all(isinstance(label, str) and label for label in options)
    ):
        raise ValueError(
            f"options must map 2 to {MAX_OPTIONS} text labels to payoffs, such as "
            "{'sure10': 10, 'risky': (0, 20)}."
        )
    payoffs = {label: read_payoff(label, options[label]) for label in natural_order(options)}
    return {label: (amounts / unit, odds) for label, (amounts, odds) in payoffs.items()}


def _read_pair_counts(
    given: int | Mapping[tuple[str, str], int] | None, labels: tuple[str, ...], total: int | None
) -> dict[tuple[str, str], int]:
    counts = dict.fromkeys(combinations(labels, 2), PAIR_COUNT)
    if given is None:
        if RISKY_PAIR in counts:
            counts[RISKY_PAIR] = RISKY_PAIR_COUNT
    elif isinstance(given, Mapping):
        named: dict[tuple[str, str], int] = {}
        for key, count in given.items():
            pair = key if key in counts or not isinstance(key, tuple) else (key[-1], *key[:-1])
            if pair not in counts or pair in named:
                raise ValueError(
                    f"pair_counts has {key!r}. Each key must be two different options from "
                    f"{list(labels)}, and each pair may be named once."
                )
            named[pair] = whole_number(f"The count of {key!r}", count, low=0)
        counts = {pair: named[pair] for pair in counts if named.get(pair)}
    else:
        counts = dict.fromkeys(counts, whole_number("pair_counts", given))
    present = whole_number("The sum of pair_counts", sum(counts.values()))
    if total is None:
        return counts

    # Largest remainders.
    quotas = np.array(list(counts.values())) * whole_number("trials_per_block", total) / present
    scaled = quotas.astype(int)
    scaled[np.argsort(scaled - quotas, kind="stable")[: total - scaled.sum()]] += 1
    if not scaled.all():
        raise ValueError(
            f"trials_per_block={total} is too few to show each of the {len(counts)} pairs. Raise "
            "it, or name the pairs to keep in pair_counts."
        )
    return dict(zip(counts, scaled.tolist(), strict=True))
