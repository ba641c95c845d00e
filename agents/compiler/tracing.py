"""Reads a model's functions into graphs, by running them on symbols."""

from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from choicegym.agents.compiler.graph import Graph, Node
from choicegym.agents.compiler.symbols import Recorder, Symbol, accepting_symbols
from choicegym.agents.model import Model

ROLES = ("first", "second", "chosen", "other", "idle")


@dataclass(frozen=True)
class Rule:
    """A model as arithmetic. Inputs are `p0`, `p1`..., `outcome`, and a role and a field's number.

    `start`, `chosen`, `other` and `idle` hold the new value of each field of the state.
    """

    graph: Graph
    parameters: int
    start: list[Node]
    preference: list[Node]
    chosen: list[Node]
    other: list[Node]
    idle: list[Node]
    error: Node | None


def trace(model: Model) -> Rule:
    rule = _trace_once(model)
    if rule.graph.nodes != _trace_once(model).graph.nodes:
        raise ValueError(
            f"{model.name} does different arithmetic each time it runs. A rule may draw no random "
            "numbers, and must keep whatever it remembers in its declared state."
        )
    unchanged = [
        rule.graph.input(f"{role}{field}")
        for role in ROLES[2:4]
        for field in range(len(rule.start))
    ]
    if model.state and rule.chosen + rule.other == unchanged:
        raise ValueError(
            f"{model.name}'s `learn` changes no state. Set it, as in "
            f"`chosen.{next(iter(model.state))} += ...`; what `learn` returns is only reported."
        )
    return rule


def _trace_once(model: Model) -> Rule:
    graph = Graph()
    recorder = Recorder(graph)
    errors_returned = []

    def symbols(prefix: str, names: Any) -> SimpleNamespace:
        return SimpleNamespace(
            **{name: Symbol(recorder, graph.input(f"{prefix}{i}")) for i, name in enumerate(names)}
        )

    def run(function: Any, roles: list[str], changes: list[str], *more: Any) -> list[Any]:
        """The function's result, then the state of the options that it may change."""
        given = {"p": symbols("p", model.parameter_names)}
        given |= {role: symbols(role, model.state) for role in roles}
        before = {role: dict(vars(values)) for role, values in given.items()}
        result = accepting_symbols(function)(*given.values(), *more)
        for role, values in given.items():
            for name, value in vars(values).items():
                if name not in before[role]:
                    raise ValueError(f"it sets {role}.{name}, which is not declared")
                if role not in changes and value is not before[role][name]:
                    raise ValueError(f"it changes {role}.{name}, which it may only read")
        return [result, *(getattr(given[role], field) for role in changes for field in model.state)]

    def learn() -> list[Any]:
        outcome = Symbol(recorder, graph.input("outcome"))
        error, *state = run(model.learn, ["chosen", "other"], ["chosen", "other"], outcome)
        errors_returned.append(error is not None)
        return [0.0 if error is None else error, *state]

    def record(name: str, function: Callable[[], list[Any]]) -> list[Node]:
        try:
            return recorder.record(function)
        except (TypeError, ValueError, AttributeError) as error:
            raise ValueError(
                f"{model.name}: cannot compile `{name}`: {error}. A rule may use its declared "
                "parameters and state, arithmetic, comparisons, if, min, max, abs, and exp, log, "
                "sqrt and tanh from math or NumPy, imported outside the function."
            ) from error

    fields = len(model.state)
    start = record("state", lambda: [*model.start(symbols("p", model.parameter_names)).values()])
    preference = record("preference", lambda: run(model.preference, ["first", "second"], []))
    error, *learned = record("learn", learn)
    idle = []
    if model.idle is not None:
        idle = record("idle", lambda: run(model.idle, ["idle", "chosen"], ["idle"])[1:])
    return Rule(
        graph,
        len(model.parameters),
        start,
        preference,
        learned[:fields],
        learned[fields:],
        idle,
        error if any(errors_returned) else None,
    )


def with_gradient(rule: Rule) -> Rule:
    """The rule with its derivatives as further fields, and after the preference, its gradient.

    A field gets a derivative only for the parameters that can reach it.
    """
    graph, fields = rule.graph, len(rule.start)
    updates = [rule.start, rule.chosen, rule.other, rule.idle]
    extended = [list(update) for update in updates]
    gradient = []
    for parameter in range(rule.parameters):
        reached: list[int] = []
        while True:
            seeds = {graph.input(f"p{parameter}"): graph.one}
            for place, field in enumerate(reached, len(extended[0])):
                for role in ROLES:
                    seeds[graph.input(f"{role}{field}")] = graph.input(f"{role}{place}")
            slopes = [graph.derivatives(update, seeds) for update in updates]
            moving = [f for f in range(fields) if any(s and s[f] != graph.zero for s in slopes)]
            if moving == reached:
                break
            reached = moving
        for update, slope in zip(extended, slopes, strict=True):
            update += [slope[field] for field in reached if slope]
        gradient += graph.derivatives(rule.preference, seeds)
    start, chosen, other, idle = extended
    return Rule(
        graph, rule.parameters, start, rule.preference + gradient, chosen, other, idle, None
    )
