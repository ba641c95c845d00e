"""The arithmetic that a rule adds up to on a trial, shared by the loops that are written from it.

A trial's options sit in seats: the chosen one in seat 0, and the others after it. Each other
option has an advantage, its logit minus the chosen one's, and the choice is scored from those.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple

from choicegym.agents.compiler.graph import Node
from choicegym.agents.compiler.tracing import RT, Rule
from choicegym.agents.compiler.writer import Source, changed

# The advantage of an empty seat. Its exponential is 0.
ABSENT = -1e300


@dataclass(frozen=True)
class Layout:
    """What a kernel must know of the data: the most options on offer at once, the most met
    between restarts, and whether any scored choice lacks a time."""

    seats: int
    slots: int
    untimed: bool = False


class Columns:
    """Where things are in a trial's row of data: its outcome, the trial's own, then each seat's."""

    def __init__(self, rule: Rule, seats: int, first: int = 0) -> None:
        self.rule, self.outcome = rule, first
        self._options = first + 1 + len(rule.trial_data)
        self.end = self._options + seats * len(rule.option_data)

    def trial(self, number: int) -> str:
        return str(self.outcome + 1 + self.rule.trial_data.index(number))

    def option(self, seat: object, number: int) -> str:
        used = self.rule.option_data
        return f"np.uint64({self._options + used.index(number)} + {seat} * {len(used)})"


def seated_sources(
    chosen_data: Source, other_data: Source, data_of_other_if: Callable[[str], Source]
) -> dict[str, Source]:
    """Where a rule's options are, in a loop with `state` and the slots chosen, other and slot.

    Of a pair, the first is the one in the lower slot. `data_of_other_if(condition)` gives the other
    option's data where the condition holds, and the chosen one's elsewhere.
    """
    return {
        "chosen": "state[chosen, $]",
        "other": "state[other, $]",
        "first": "state[min(chosen, other), $]",
        "second": "state[max(chosen, other), $]",
        "idle": "state[slot, $]",
        "chosen_data": chosen_data,
        "other_data": other_data,
        "first_data": data_of_other_if("other < chosen"),
        "second_data": data_of_other_if("chosen < other"),
    }


def updates(rule: Rule, checks: str) -> tuple[list[tuple[str, Node]], ...]:
    """What learning assigns in such a loop: once, for each other option, and for each idle one.

    `checks` is the target that turns NaN where the rule would have raised an error.
    """
    graph = rule.graph
    own = changed(graph, "chosen", "state[chosen, $]", rule.chosen)
    return (
        own + changed(graph, "shared", "shared$", rule.shared),
        [*changed(graph, "other", "state[other, $]", rule.other), (checks, rule.learn_check)],
        [*changed(graph, "idle", "state[slot, $]", rule.idle), (checks, rule.idle_check)],
    )


def advantage(rule: Rule) -> Node:
    """From chosen and other; or for a pair from first, second and `sign`, 1 if other is first."""
    graph = rule.graph
    if rule.paired:
        return graph.apply("*", rule.choice, graph.input("sign"))

    def score(seated: str) -> Node:
        return graph.substitute(
            [rule.choice], lambda role, number: graph.input(role.replace("option", seated), number)
        )[0]

    return graph.difference(score("other"), score("chosen"))


class Terms(NamedTuple):
    """A choice's log-likelihood is `added - log(divisor)`. Divisors are multiplied up, so that
    one logarithm serves many trials. The slopes are in each advantage and each parameter."""

    added: Node
    divisor: Node
    slopes: list[Node]
    parameter_slopes: list[Node]


def choice_terms(rule: Rule, layout: Layout, *, with_slopes: bool = False) -> Terms:
    graph, apply = rule.graph, rule.graph.apply
    advantages, zero, one = graph.inputs("advantage", layout.seats - 1), graph.zero, graph.one
    response = _response(rule, layout)
    # Against a pool that includes the chosen option, its log-odds are its log-probability.
    pool = advantages if response is not None else [zero, *advantages]
    top, behind = pool[0], []
    for member in pool[1:]:
        ahead = apply("<", top, member)
        behind.append(apply("select", ahead, top, member))
        top = apply("select", ahead, member, top)
    # The weight of the one on top is 1, which saves an exponential.
    gaps = [apply("-", *pool)] if len(pool) == 2 else [apply("-", top, x) for x in behind]
    weights = [one, *(apply("decay", gap) for gap in gaps)]
    total = reduce(partial(apply, "+"), weights)
    if len(pool) == 2:
        weights = [apply("select", ahead, *pair) for pair in (weights[::-1], weights)]
    elif with_slopes and len(pool) > 2:
        weights = [apply("decay", apply("-", top, member)) for member in pool]
        total = reduce(partial(apply, "+"), weights)
    added, slope, parameter_slopes = apply("-", zero, top), one, [zero] * rule.parameters
    divisor = total
    if response is not None:
        log_odds = added if total == one else apply("-", added, apply("log", total))
        inputs = [graph.input("log_odds"), *graph.inputs("p", rule.parameters)]
        # Both of a density's series give numbers at any time, though not where the time is missing.
        timed = response == rule.timed_response
        missing = [] if timed else [graph.input("trial", RT)]
        slopes = graph.pullback([(response, one)], inputs, missing, finite=timed)
        added, slope, *parameter_slopes = graph.substitute(
            [response, *slopes], lambda role, _: log_odds if role == "log_odds" else None
        )
        divisor = one
    share = apply("/", apply("-", zero, slope), total)
    slopes = [apply("*", share, weight) for weight in weights[-len(advantages) :]] * with_slopes
    return Terms(added, divisor, slopes, parameter_slopes)


def _response(rule: Rule, layout: Layout) -> Node | None:
    if rule.timed_response is None or rule.response is None:
        return rule.response
    if not layout.untimed:
        return rule.timed_response
    graph, time = rule.graph, rule.graph.input("trial", RT)
    return graph.merge(graph.apply("==", time, time), rule.timed_response, rule.response)
