"""Runs a function down each of its branches, and joins the results into one graph."""

from collections.abc import Callable
from typing import NamedTuple

from choicegym.agents.compiler.graph import Graph, Node

MOST_PATHS = 512
MOST_BRANCHES_IN_A_ROW = 64
# How one number may stand to another. "?" is for NaN, which fails every comparison.
RELATIONS = frozenset("<=>?")
HOLDS = {"<": frozenset("<"), "<=": frozenset("<="), "==": frozenset("=")}
MIRRORED = {"<": ">", "=": "=", ">": "<"}


class UntraceableError(Exception):
    """The rule does something that has no compiled form."""


class Path(NamedTuple):
    """`check` is NaN where Python would raise an error, and 0 elsewhere.

    `results` is empty if it raises on every path.
    """

    check: Node
    results: dict[str, Node]


class Recorder:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._planned: list[bool] = []
        self._taken: list[tuple[Node, bool]] = []
        self._possible: dict[tuple[Node, Node], frozenset[str]] = {}
        self._errors: list[Exception] = []
        self._paths = 0

    def record(self, function: Callable[[], dict[str, Node]]) -> Path:
        self._paths, self._errors = 0, []
        path = self._explore(function, [])
        if path.check == self.graph.nan:
            raise self._errors[0]
        return path

    def _explore(self, function: Callable[[], dict[str, Node]], planned: list[bool]) -> Path:
        self._paths += 1
        if self._paths > MOST_PATHS:
            raise UntraceableError(f"it has more than {MOST_PATHS} paths through its branches")
        self._planned, self._taken, self._possible = planned, [], {}
        try:
            path = Path(self.graph.zero, function())
        except Exception as error:
            if not _may_be_unreachable(error):
                raise
            self._errors.append(error)
            path = Path(self.graph.nan, {})
        taken = self._taken
        for depth in reversed(range(len(planned), len(taken))):
            otherwise = self._explore(function, [answer for _, answer in taken[:depth]] + [False])
            path = self._join(taken[depth][0], path, otherwise)
        return path

    def _join(self, condition: Node, if_true: Path, if_false: Path) -> Path:
        graph = self.graph
        check = graph.apply("select", condition, if_true.check, if_false.check)
        if graph.nan in (if_true.check, if_false.check):
            return Path(check, if_true.results or if_false.results)
        return Path(
            check,
            {
                name: graph.merge(
                    condition, *(path.results.get(name, graph.nan) for path in (if_true, if_false))
                )
                for name in if_true.results | if_false.results
            },
        )

    def decide(self, comparison: str, a: Node, b: Node) -> bool:
        """The answer on this path. Where earlier answers settle it, there is no new branch."""
        holds = (
            HOLDS[comparison] if a <= b else frozenset(map(MIRRORED.__getitem__, HOLDS[comparison]))
        )
        pair = (min(a, b), max(a, b))
        possible = self._possible.get(pair, frozenset("=?") if a == b else RELATIONS)
        if possible <= holds or not possible & holds:
            return possible <= holds
        depth = len(self._taken)
        if depth >= MOST_BRANCHES_IN_A_ROW:
            raise UntraceableError("it has a loop whose length depends on a parameter or the state")
        answer = self._planned[depth] if depth < len(self._planned) else True
        self._taken.append((self.graph.apply(comparison, a, b), answer))
        self._possible[pair] = possible & holds if answer else possible - holds
        return answer


def _may_be_unreachable(error: Exception) -> bool:
    """A failed `assert`, or the gap after branches that cover every case, as against a slip."""
    if isinstance(error, UnboundLocalError):
        return True
    slips = UntraceableError | NameError | AttributeError | RecursionError
    return not isinstance(error, slips) and "Symbol" not in str(error)
