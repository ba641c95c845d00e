"""Arithmetic as a graph of shared nodes, with its derivatives."""

import math
import operator
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

Node: TypeAlias = int

ARITHMETIC: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
}
COMPARISONS = ("<", "<=", "==")
LEAVES = ("constant", "input")
# These can turn finite numbers into NaN or infinity.
PARTIAL = ("/", "%", "log", "sqrt")


class Graph:
    """A node is ("constant", number), ("input", role, number), or an operation and its operands."""

    def __init__(self) -> None:
        self.nodes: list[tuple[Any, ...]] = []
        self._numbers: dict[tuple[Any, ...], Node] = {}
        self._merged: dict[tuple[Node, Node, Node], Node] = {}
        self.zero, self.one, self.nan = map(self.constant, (0.0, 1.0, math.nan))

    def _intern(self, *node: Any) -> Node:
        if node not in self._numbers:
            self._numbers[node] = len(self.nodes)
            self.nodes.append(node)
        return self._numbers[node]

    def constant(self, value: float) -> Node:
        # NaN equals itself only as the same object.
        return self._intern("constant", math.nan if math.isnan(value) else float(value))

    def input(self, role: str, number: int = 0) -> Node:
        return self._intern("input", role, number)

    def inputs(self, role: str, count: int) -> list[Node]:
        return [self.input(role, number) for number in range(count)]

    def apply(self, operation: str, *operands: Node) -> Node:
        """A node for `operation`, leaving out work whose result is known."""
        a, b = operands[0], operands[-1]
        if (operation in ("+", "-") and b == self.zero) or (
            operation in ("*", "/") and b == self.one
        ):
            return a
        if (operation, a) in (("+", self.zero), ("*", self.one)):
            return b
        if operation == "*" and self.zero in operands:
            return self.zero
        if operation in ARITHMETIC and self.nodes[a][0] == self.nodes[b][0] == "constant":
            return self.constant(ARITHMETIC[operation](self.nodes[a][1], self.nodes[b][1]))
        if operation == "select" and operands[1] == b:
            return b
        return self._intern(operation, *operands)

    def difference(self, a: Node, b: Node) -> Node:
        """a - b, with what they share cancelled or factored out."""
        (operation, *left), (twin, *right) = self.nodes[a], self.nodes[b]
        if a == b:
            return self.zero
        if operation == "+" and left[0] == b:
            return int(left[1])
        if operation == twin == "*" and left[0] == right[0]:
            return self.apply("*", left[0], self.difference(left[1], right[1]))
        if operation == twin == "+":
            return self.apply("+", *map(self.difference, left, right))
        return self.apply("-", a, b)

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

    def operands(self, node: Node) -> Sequence[Node]:
        return () if self.nodes[node][0] in LEAVES else self.nodes[node][1:]

    def needed_for(self, results: Iterable[Node]) -> list[Node]:
        """Every node that `results` depend on, operands first.

        The order follows from the arithmetic alone, and not from when each node was made.
        """
        needed: dict[Node, None] = {}
        waiting = list(results)[::-1]
        while waiting:
            if missing := [node for node in self.operands(waiting[-1]) if node not in needed]:
                waiting.append(missing[0])
            else:
                needed[waiting.pop()] = None
        return list(needed)

    def read_by(self, results: Iterable[Node]) -> set[tuple[str, int]]:
        """The inputs that `results` depend on, each as its role and number."""
        nodes = (self.nodes[node] for node in self.needed_for(results))
        return {node[1:] for node in nodes if node[0] == "input"}

    def substitute(
        self, results: Sequence[Node], replacement: Callable[[str, int], Node | None]
    ) -> list[Node]:
        """`results` with each input replaced by what its role and number give, unless None."""
        new: dict[Node, Node] = {}
        for node in self.needed_for(results):
            operation, *operands = self.nodes[node]
            if operation in LEAVES:
                found = replacement(*operands) if operation == "input" else None
                new[node] = node if found is None else found
            else:
                new[node] = self.apply(operation, *(new[operand] for operand in operands))
        return [new[result] for result in results]

    def pullback(
        self,
        seeds: Iterable[tuple[Node, Node]],
        inputs: Sequence[Node],
        undefined: Collection[Node] = (),
        *,
        finite: bool = False,
    ) -> list[Node]:
        """Reverse differentiation: for each input, the sum of seed * d(result) / d(input).

        `seeds` pairs results with their seeds. Both sides of a branch are computed, and the one
        not taken may be NaN, as may the `undefined` inputs. It must pass on a slope of 0 even so.
        That takes guards, which are left out if the caller knows both sides to be `finite`.
        """
        seeds = list(seeds)
        order = self.needed_for(result for result, _ in seeds)
        moving, risky = set(inputs), {self.nan, *undefined}
        for node in order:
            if moving.intersection(self.operands(node)):
                moving.add(node)
            partial = self.nodes[node][0] in PARTIAL and not finite
            if partial or risky.intersection(self.operands(node)):
                risky.add(node)
        slopes: dict[Node, Node] = {}

        def add(node: Node, slope: Node) -> None:
            slopes[node] = self.apply("+", slopes.get(node, self.zero), slope)

        for result, seed in seeds:
            add(result, seed)
        for node in reversed(order):
            slope = slopes.get(node, self.zero)
            for place, operand in enumerate(self.operands(node)):
                if operand in moving and slope != self.zero:
                    add(operand, self._chain_rule(node, place, slope, risky))
        return [slopes.get(node, self.zero) for node in inputs]

    def _chain_rule(self, node: Node, place: int, slope: Node, risky: Collection[Node]) -> Node:
        """What the operand at `place` gets of a node's `slope`."""
        operation, *operands = self.nodes[node]
        a, b, apply, zero = operands[0], operands[-1], self.apply, self.zero
        match operation, place:
            case ("+", _) | ("-", 0) | ("%", 0):
                return slope
            case "-", 1:
                return apply("-", zero, slope)
            case "select", 1:
                return apply("select", a, slope, zero)
            case "select", 2:
                return apply("select", a, zero, slope)
            case "*", _:
                partial = operands[1 - place]
            case "/", 0:
                partial = apply("/", self.one, b)
            case "/", 1:
                partial = apply("*", apply("-", zero, node), apply("/", self.one, b))
            case "%", 1:
                partial = apply("/", apply("-", node, a), b)
            case "exp", _:
                partial = node
            case "log", _:
                partial = apply("/", self.one, a)
            case "sqrt", _:
                # A root that rests at 0, as of a variance at the start, has no slope to pass on.
                half = apply("/", self.constant(0.5), node)
                partial = apply("select", apply("==", node, zero), zero, half)
            case _:
                return zero
        product = apply("*", slope, partial)
        if partial in risky or (operation in PARTIAL and node in risky):
            return apply("select", apply("==", slope, zero), zero, product)
        return product

    def spelled(self, results: Mapping[str, Sequence[Node]]) -> str:
        """Text that is the same for the same arithmetic."""
        order = self.needed_for(node for nodes in results.values() for node in nodes)
        place = {node: number for number, node in enumerate(order)}
        nodes = [
            (self.nodes[node][0], *map(place.get, self.operands(node)))
            if self.operands(node)
            else self.nodes[node]
            for node in order
        ]
        return repr((nodes, {name: [place[n] for n in mine] for name, mine in results.items()}))
