"""The three loops over trials, as Python source with a rule's arithmetic written into them."""

# ruff: noqa: E501

import math
from collections.abc import Sequence
from textwrap import indent

from choicegym.agents.compiler.graph import Node
from choicegym.agents.compiler.tracing import Rule

# Each scored trial multiplies a running product by at most 2, in place of taking a logarithm.
FLUSH_EVERY = 512
# Learning and scoring take turns on this many trials. Two small loops stay in registers.
RUN = 32
MOST_SLOTS_ON_STACK = 8

LANES_HEADER = """
from math import inf
import numpy as np
from numba import carray, cfunc, types
from choicegym.agents.compiler.lanes import (
    WIDTH, as_lanes, at, decay, exp, lanes, log, on_stack, select, sqrt
)
"""


class Writer:
    """Writes assignments for a rule's nodes, on plain numbers or on lanes."""

    def __init__(self, rule: Rule, *, lanes: bool) -> None:
        self.rule, self.lanes = rule, lanes
        self.fields = len(rule.start)

    def each(self, line: str, depth: int, count: int | None = None) -> str:
        """`line` once for each field (or `count` times), with $ standing for its number."""
        numbers = range(self.fields if count is None else count)
        return _indented([line.replace("$", str(number)) for number in numbers], depth)

    def assign(self, nodes: Sequence[Node], names: Sequence[str], depth: int) -> str:
        lines = [f"v{n} = {self._expression(n)}" for n in self.rule.graph.needed_for(nodes)]
        lines += [f"{name} = v{node}" for name, node in zip(names, nodes, strict=True)]
        return _indented(lines, depth)

    def numbered(self, *patterns: str) -> list[str]:
        return [p.replace("$", str(field)) for p in patterns for field in range(self.fields)]

    def _expression(self, node: Node) -> str:
        operation, *operands = self.rule.graph.nodes[node]
        if operation == "input":
            return str(operands[0])
        if operation == "constant":
            number = repr(operands[0]) if math.isfinite(operands[0]) else f"{operands[0]:+}"
            return f"lanes({number})" if self.lanes else number
        names = [f"v{operand}" for operand in operands]
        if operation == "select" and not self.lanes:
            return f"{names[1]} if {names[0]} else {names[2]}"
        if operation.isalpha():
            return f"{operation}({', '.join(names)})"
        return f" {operation} ".join(names)

    def idle(self, depth: int) -> str:
        """For loops in which one trial serves every lane. `chosen` and `other` are slots."""
        if not self.rule.idle:
            return "pass"
        return _indented(
            [
                self.each("chosen$ = state[chosen, $]", 0),
                "for slot in range(slots):",
                "    if slot != chosen and slot != other:",
                "        " + self.each("idle$ = state[slot, $]", 2),
                "        " + self.assign(self.rule.idle, self.numbered("state[slot, $]"), 2),
            ],
            depth,
        )


def _indented(lines: list[str], depth: int) -> str:
    return indent("\n".join(lines or ["pass"]), "    " * depth).lstrip()


def score_source(rule: Rule) -> str:
    """One block's log-likelihood, added to `totals`. Lanes are parameter sets.

    An option is a slot from 0. `chosen` is -1 on a missed trial, and `other` on a forced one.
    """
    w = Writer(rule, lanes=True)
    return f"""{LANES_HEADER}
@cfunc(types.void(*[types.int64] * 9), cache=True, error_model="numpy")
def kernel(trials, chosen_at, other_at, outcome_at, slots, groups, values_at, state_at, totals_at):
    chosen_slots = carray(at(chosen_at), (trials,), np.int16)
    other_slots = carray(at(other_at), (trials,), np.int16)
    outcomes = carray(at(outcome_at), (trials,), np.float64)
    values = as_lanes(carray(at(values_at), (groups, {rule.parameters}, WIDTH), np.float64))
    state = as_lanes(carray(at(state_at), (slots + 1, {w.fields}, WIDTH), np.float64))
    totals = as_lanes(carray(at(totals_at), (groups, WIDTH), np.float64))
    waiting = as_lanes(carray(on_stack({RUN}), ({RUN}, WIDTH), np.float64))
    for group in range(groups):
        {w.each("p$ = values[group, $]", 2, rule.parameters)}
        {w.assign(rule.start, w.numbered("start$"), 2)}
        for slot in range(slots + 1):
            {w.each("state[slot, $] = start$", 3)}
        score, product = lanes(0.0), lanes(1.0)
        for run in range(0, trials, {RUN}):
            scored = np.uint64(0)
            for trial in range(np.uint64(run), np.uint64(min(run + {RUN}, trials))):
                if chosen_slots[trial] < 0:
                    continue
                chosen = np.uint64(chosen_slots[trial])
                other = np.uint64(slots)
                if other_slots[trial] >= 0:
                    other = np.uint64(other_slots[trial])
                    {w.each("first$ = state[min(chosen, other), $]", 5)}
                    {w.each("second$ = state[max(chosen, other), $]", 5)}
                    {w.assign(rule.preference, ["log_odds"], 5)}
                    waiting[scored] = log_odds * (1.0 if chosen < other else -1.0)
                    scored += np.uint64(1)
                if outcomes[trial] == outcomes[trial]:
                    outcome = lanes(outcomes[trial])
                    {w.each("chosen$ = state[chosen, $]", 5)}
                    {w.each("other$ = state[other, $]", 5)}
                    {w.assign(rule.chosen + rule.other, w.numbered("state[chosen, $]", "state[other, $]"), 5)}
                    if other_slots[trial] < 0:
                        {w.each("state[other, $] = start$", 6)}
                    {w.idle(5)}
            for turn in range(scored):
                log_odds = waiting[turn]
                score += select(log_odds > 0.0, 0.0, log_odds)
                product += product * decay(log_odds)
            if (run + {RUN}) % {FLUSH_EVERY} == 0:
                score, product = score - log(product), lanes(1.0)
        totals[group] += score - log(product)
"""


def gradient_source(rule: Rule, slots: int) -> str:
    """Each block's log-likelihood and its gradient, into `results`. Lanes are blocks.

    `rule` comes from `with_gradient`. A step holds `chosen`, `other` and the outcome.
    """
    w = Writer(rule, lanes=True)
    count = rule.parameters
    room = f"on_stack({slots * w.fields})" if slots <= MOST_SLOTS_ON_STACK else "at(state_at)"
    idle = [w.each("idle$ = state[slot, $]", 0)]
    if rule.idle:
        idle.append(w.assign(rule.idle, w.numbered("rested$"), 0))
        idle.append(w.each("idle$ = select(learning >= 0.0, rested$, idle$)", 0))
    watched = [
        f"idle{field} = select(watching == slot, other{field}, idle{field})"
        for field, node in enumerate(rule.other)
        if rule.graph.nodes[node] != ("input", f"other{field}")
    ]
    return f"""{LANES_HEADER}
@cfunc(types.void(*[types.int64] * 6), cache=True, error_model="numpy")
def kernel(groups, starts_at, steps_at, values_at, state_at, results_at):
    slots = {slots}
    starts = carray(at(starts_at), (groups + 1,), np.int64)
    steps = as_lanes(carray(at(steps_at), (starts[groups], 3, WIDTH), np.float64))
    values = as_lanes(carray(at(values_at), (groups, {count}, WIDTH), np.float64))
    state = as_lanes(carray({room}, (slots, {w.fields}, WIDTH), np.float64))
    waiting = as_lanes(carray(on_stack({RUN * (count + 1)}), ({RUN}, {count + 1}, WIDTH), np.float64))
    results = as_lanes(carray(at(results_at), (groups, {count + 1}, WIDTH), np.float64))
    for group in range(groups):
        {w.each("p$ = values[group, $]", 2, count)}
        {w.each("gradient$ = lanes(0.0)", 2, count)}
        {w.assign(rule.start, w.numbered("start$"), 2)}
        for slot in range(slots):
            {w.each("state[slot, $] = start$", 3)}
        score, product = lanes(0.0), lanes(1.0)
        first_step, trials = starts[group], starts[group + 1] - starts[group]
        for run in range(0, trials, {RUN}):
            for turn in range(np.uint64(min({RUN}, trials - run))):
                step = np.uint64(first_step + run) + turn
                chosen, other, outcome = steps[step, 0], steps[step, 1], steps[step, 2]
                {w.each("chosen$ = state[0, $]", 4)}
                {w.each("other$ = select(other == 0.0, chosen$, start$)", 4)}
                for slot in range(np.uint64(1), np.uint64(slots)):
                    {w.each("chosen$ = select(chosen == slot, state[slot, $], chosen$)", 5)}
                    {w.each("other$ = select(other == slot, state[slot, $], other$)", 5)}
                chose_first, scored = chosen < other, other >= 0.0
                {w.each("first$ = select(chose_first, chosen$, other$)", 4)}
                {w.each("second$ = select(chose_first, other$, chosen$)", 4)}
                {w.assign(rule.preference, ["log_odds", *(f"slope{k}" for k in range(count))], 4)}
                sign = select(chose_first, 1.0, -1.0)
                waiting[turn, {count}] = select(scored, log_odds * sign, 50.0)
                {w.each("waiting[turn, $] = select(scored, slope$ * sign, 0.0)", 4, count)}
                {w.assign(rule.chosen + rule.other, w.numbered("chosen$", "other$"), 4)}
                learning = select(outcome == outcome, chosen, -1.0)
                watching = select(outcome == outcome, other, -1.0)
                for slot in range(np.uint64(slots)):
                    {_indented(idle, 5)}
                    {_indented(watched, 5)}
                    {w.each("state[slot, $] = select(learning == slot, chosen$, idle$)", 5)}
            for turn in range(np.uint64(min({RUN}, trials - run))):
                log_odds = waiting[turn, {count}]
                odds = decay(log_odds)
                score += select(log_odds > 0.0, 0.0, log_odds)
                product += product * odds
                surprise = select(log_odds > 0.0, odds, 1.0) / (1.0 + odds)
                {w.each("gradient$ += surprise * waiting[turn, $]", 4, count)}
            if (run + {RUN}) % {FLUSH_EVERY} == 0:
                score, product = score - log(product), lanes(1.0)
        results[group, {count}] = score - log(product)
        {w.each("results[group, $] = gradient$", 2, count)}
"""


def play_source(rule: Rule) -> str:
    """Runs through blocks one trial at a time, choosing left where `draw` is under its probability.

    A draw of -1 or 2 therefore dictates the choice, and NaN is a missed trial. If `record` has rows,
    each gets the log-odds of left, the prediction error, and the state of both options beforehand.
    """
    w = Writer(rule, lanes=False)
    error = [] if rule.error is None else [rule.error]
    learned = w.numbered("state[chosen, $]", "state[other, $]") + ["error"] * len(error)
    return f"""
from math import inf, nan
import numpy as np
from numpy import exp, log, sqrt
from numba import njit

@njit(cache=True, nogil=True, error_model="numpy")
def kernel(starts, values, slots, left, right, left_pays, right_pays, draw, chose_right, record):
    state = np.empty((slots + 1, {w.fields}))
    for block in range(len(starts) - 1):
        {w.each("p$ = values[block, $]", 2, rule.parameters)}
        {w.assign(rule.start, w.numbered("start$"), 2)}
        for slot in range(slots + 1):
            {w.each("state[slot, $] = start$", 3)}
        for trial in range(np.uint64(starts[block]), np.uint64(starts[block + 1])):
            a = left[trial] if left[trial] >= 0 else slots
            b = right[trial] if right[trial] >= 0 else slots
            if a == slots or b == slots:
                log_odds = inf if b == slots else -inf
                {w.each("state[slots, $] = start$", 4)}
            else:
                {w.each("first$ = state[min(a, b), $]", 4)}
                {w.each("second$ = state[max(a, b), $]", 4)}
                {w.assign(rule.preference, ["log_odds"], 4)}
                log_odds *= 2.0 * (a < b) - 1.0
                if log_odds != log_odds:
                    return np.int64(trial)
            if len(record):
                record[trial, 0] = log_odds
                {w.each("record[trial, 2 + $] = state[a, $]", 4)}
                {w.each(f"record[trial, {2 + w.fields} + $] = state[b, $]", 4)}
            went_right = draw[trial] >= 1.0 / (1.0 + exp(-log_odds))
            chose_right[trial] = went_right
            chosen = a + (b - a) * went_right
            other = a + b - chosen
            outcome = right_pays[trial] if went_right else left_pays[trial]
            error = nan
            if outcome == outcome and draw[trial] == draw[trial]:
                {w.each("chosen$ = state[chosen, $]", 4)}
                {w.each("other$ = state[other, $]", 4)}
                {w.assign(rule.chosen + rule.other + error, learned, 4)}
                {w.idle(4)}
            if len(record):
                record[trial, 1] = error
    return -1
"""
