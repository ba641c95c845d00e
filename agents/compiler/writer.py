"""Writes a rule's arithmetic as Python statements, for the loops' templates."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from typing import TypeAlias

from choicegym.agents.compiler.graph import COMPARISONS, Graph, Node

Source: TypeAlias = str | Callable[[int], str]
"""Where an input comes from, given its number. In text, $ stands for the number."""

LANES_HEADER = """
from math import inf, nan
import numpy as np
from numba import carray
from choicegym.agents.compiler.jit import kernel_of_integers
from choicegym.agents.compiler.lanes import (
    WIDTH, as_lanes, at, decay, exp, floor, lanes, log, on_stack, select, sqrt, times
)
"""
# Divisors are at most 20, so the product of this many trials and one more run stays finite.
FLUSH_AFTER = 160


class Writer:
    """Statements on plain numbers or on lanes. Several are joined by "; ", until `finished`."""

    def __init__(self, graph: Graph, *, lanes: bool, **sources: Source) -> None:
        self.graph, self.lanes, self.sources = graph, lanes, sources
        self._numbers = count()

    def assign(self, targets: Iterable[tuple[str, Node]], **sources: Source) -> str:
        """Compute each node, and only then put them all in their targets.

        A target that ends in "+" is added to. Inputs come from `sources`, else from the writer's
        own, else from a variable named by their role and number.
        """
        graph, sources = self.graph, self.sources | sources
        targets = [(t, node) for t, node in targets if not t.endswith("+") or node != graph.zero]
        names: dict[Node, str] = {}
        lines = []
        needed = graph.needed_for(node for _, node in targets)
        # Fusing a product with a sum would break a tie such as `beta * a - beta * b == 0`.
        jumps = (node for node in needed if graph.nodes[node][0] in (*COMPARISONS, "floor", "%"))
        unfused = set(graph.needed_for(jumps) if self.lanes else ())
        for node in needed:
            operation, *operands = graph.nodes[node]
            if operation == "*" and node in unfused:
                operation = "times"
            if operation == "input":
                source = sources.get(operands[0], f"{operands[0]}$")
                value = _filled(source, operands[1])
            elif operation == "constant":
                value = repr(operands[0]) if math.isfinite(operands[0]) else f"{operands[0]:+}"
                value = f"lanes({value})" if self.lanes else value
            else:
                value = self._expression(operation, [names[operand] for operand in operands])
            names[node] = f"v{next(self._numbers)}"
            lines.append(f"{names[node]} = {value}")
        for target, node in targets:
            lines.append(f"{target}{'=' if target.endswith('+') else ' ='} {names[node]}")
        return "; ".join(lines) or "pass"

    def _expression(self, operation: str, operands: list[str]) -> str:
        if operation == "select" and not self.lanes:
            return f"{operands[1]} if {operands[0]} else {operands[2]}"
        if operation.isalpha():
            return f"{operation}({', '.join(operands)})"
        return f" {operation} ".join(operands)


def _filled(source: Source, number: int) -> str:
    return source.replace("$", str(number)) if isinstance(source, str) else source(number)


def into(target: Source, nodes: Sequence[Node]) -> list[tuple[str, Node]]:
    """Each node with its own numbered target."""
    return [(_filled(target, number), node) for number, node in enumerate(nodes)]


def changed(graph: Graph, role: str, target: str, nodes: Sequence[Node]) -> list[tuple[str, Node]]:
    """`into`, for only the fields of `role` that do not stay as they were."""
    pairs = enumerate(into(target, nodes))
    return [pair for number, pair in pairs if pair[1] != graph.input(role, number)]


def each(line: str, numbers: int | Iterable[int]) -> str:
    """`line` once for each number, with $ standing for it."""
    listed = range(numbers) if isinstance(numbers, int) else numbers
    return "; ".join(_filled(line, number) for number in listed) or "pass"


def finished(source: str) -> str:
    """One statement a line."""
    lines = []
    for line in source.splitlines():
        margin = line[: len(line) - len(line.lstrip())]
        lines += [margin + statement.strip() for statement in line.split("; ")]
    return "\n".join(lines) + "\n"
