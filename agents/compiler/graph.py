"""Arithmetic as a graph of shared nodes, with its derivatives."""

import math
import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

Node: TypeAlias = int

ARITHMETIC: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
}
COMPARISONS = ("<", "<=", "==")
LEAVES = ("constant", "input")


class Graph:
    """Nodes are numbered in the order they were made, so operands come before their uses."""

    def __init__(self) -> None:
        self.nodes: list[tuple[Any, ...]] = []
        self._numbers: dict[tuple[Any, ...], Node] = {}
        self._merged: dict[tuple[Node, Node, Node], Node] = {}
        self.zero, self.one = self.constant(0.0), self.constant(1.0)

    def _intern(self, *node: Any) -> Node:
        if node not in self._numbers:
            self._numbers[node] = len(self.nodes)
            self.nodes.append(node)
        return self._numbers[node]

    def constant(self, value: float) -> Node:
        if math.isnan(value):
            raise ValueError("the rule uses NaN")
        return self._intern("constant", float(value))

    def input(self, name: str) -> Node:
        return self._intern("input", name)

    def apply(self, operation: str, *operands: Node) -> Node:
        """A node for `operation`, leaving out work whose result is known."""
        a, b = operands[0], operands[-1]
        if (operation in ("+", "-") and b == self.zero) or (
            operation in ("*", "/") and (b == self.one or a == self.zero)
        ):
            return a
        if (operation, a) in (("+", self.zero), ("*", self.one)) or (operation, b) == (
            "*",
            self.zero,
        ):
            return b
        if operation in ARITHMETIC and self.nodes[a][0] == self.nodes[b][0] == "constant":
            return self.constant(ARITHMETIC[operation](self.nodes[a][1], self.nodes[b][1]))
        if operation == "select" and operands[1] == b:
            return b
        return self._intern(operation, *operands)

    def merge(self, condition: Node, if_true: Node, if_false: Node) -> Node:
        """Choose between two branches as deep inside them as they agree, to do shared work once."""
        key = (condition, if_true, if_false)
        if if_true == if_false:
            return if_true
        if key not in self._merged:
            (operation, *left), (twin, *right) = self.nodes[if_true], self.nodes[if_false]
            if operation == twin and operation not in LEAVES:
                operands = (self.merge(condition, a, b) for a, b in zip(left, right, strict=True))
                self._merged[key] = self.apply(operation, *operands)
            else:
                self._merged[key] = self.apply("select", *key)
        return self._merged[key]

    def needed_for(self, results: Iterable[Node]) -> list[Node]:
        """Every node that `results` depend on, in an order in which they can be computed."""
        needed, waiting = set(), list(results)
        while waiting:
            node = waiting.pop()
            if node not in needed:
                needed.add(node)
                operation, *operands = self.nodes[node]
                waiting += [] if operation in LEAVES else operands
        return sorted(needed)

    def derivatives(self, results: list[Node], seeds: Mapping[Node, Node]) -> list[Node]:
        """Forward differentiation of `results`, given the derivatives of inputs (else zero)."""
        slopes: dict[Node, Node] = {}
        for node in self.needed_for(results):
            operation, *operands = self.nodes[node]
            if operation in LEAVES or operation in COMPARISONS:
                slopes[node] = seeds.get(node, self.zero)
            else:
                slopes[node] = self._chain_rule(node, [slopes[operand] for operand in operands])
        return [slopes[result] for result in results]

    def _chain_rule(self, node: Node, slopes: list[Node]) -> Node:
        operation, a, *rest = self.nodes[node]
        apply = self.apply
        if all(slope == self.zero for slope in slopes):
            return self.zero
        match operation:
            case "+" | "-":
                return apply(operation, *slopes)
            case "*":
                return apply("+", apply("*", slopes[0], rest[0]), apply("*", a, slopes[1]))
            case "/":
                change = apply("-", slopes[0], apply("*", node, slopes[1]))
                return apply("*", change, apply("/", self.one, rest[0]))
            case "exp":
                return apply("*", node, slopes[0])
            case "log":
                return apply("/", slopes[0], a)
            case "sqrt":
                # A root that rests at 0, as of a variance at the start, has no slope to pass on.
                slope = apply("*", slopes[0], apply("/", self.constant(0.5), node))
                return apply("select", apply("==", node, self.zero), self.zero, slope)
        return apply("select", a, slopes[1], slopes[2])
