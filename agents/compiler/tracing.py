"""Reads a model's functions into graphs, by running them on symbols."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from choicegym.agents.compiler.graph import Graph, Node
from choicegym.agents.compiler.purity import ImpureError, Surroundings
from choicegym.agents.compiler.rebinding import accepting_symbols
from choicegym.agents.compiler.recorder import Path, Recorder, UntraceableError
from choicegym.agents.compiler.symbols import Position, Symbol, as_node
from choicegym.agents.model import Model
from choicegym.agents.rule_calls import Named, given_line, reports_of, users_line, with_context

# What a rule sees of an option and of a trial, besides state and the model's own inputs.
OPTION_DATA = ("position", "outcome", "shown")
TRIAL_DATA = ("offered", "first", "rt")
POSITION, OUTCOME, SHOWN = range(3)
OFFERED, FIRST, RT = range(3)


@dataclass(frozen=True)
class Rule:
    """A model as arithmetic. Each input has a role and a number:

    | Role | Numbers count |
    |---|---|
    | p | parameters |
    | option, first, second, chosen, other, idle | an option's fields of state |
    | the same with _data | `OPTION_DATA`, then the model's option inputs |
    | shared | the shared fields |
    | trial | `TRIAL_DATA`, then the model's inputs |
    | outcome, log_odds | nothing: there is one |
    """

    graph: Graph
    parameters: int
    start: list[Node]
    shared_start: list[Node]
    paired: bool
    choice: Node
    """If `paired`, the preference for first over second; else the score of option."""
    chosen: list[Node]
    other: list[Node]
    shared: list[Node]
    idle: list[Node]
    """These four are the state after a trial. `idle` is empty if the model has none."""
    learn_check: Node
    idle_check: Node
    """NaN where Python would raise an error, else 0. `choice` has its own added to it."""
    can_fail: bool
    response: Node | None
    timed_response: Node | None
    """The log-probability of a choice from its log-odds, and the log-density with its time."""
    reports: dict[str, Node]

    @property
    def results(self) -> dict[str, list[Node]]:
        """All that a likelihood depends on."""
        named = {name: getattr(self, name) for name in ("start", "shared_start", "chosen", "other")}
        named |= {"shared": self.shared, "idle": self.idle, "choice": [self.choice]}
        responses = [node for node in (self.response, self.timed_response) if node is not None]
        return named | {"checks": [self.learn_check, self.idle_check], "responses": responses}

    @cached_property
    def fingerprint(self) -> str:
        """Identifies the arithmetic, however it is spelled or named."""
        return hashlib.sha256(self.graph.spelled(self.results).encode()).hexdigest()[:16]

    @cached_property
    def _read(self) -> set[tuple[str, int]]:
        nodes = (node for nodes in self.results.values() for node in nodes)
        return self.graph.read_by([*nodes, *self.reports.values()])

    @property
    def option_data(self) -> list[int]:
        """The numbers of what the rule reads about options, besides their state."""
        return sorted({number for role, number in self._read if role.endswith("_data")})

    @property
    def trial_data(self) -> list[int]:
        return sorted(number for role, number in self._read if role == "trial")

    @property
    def needs_outcomes(self) -> bool:
        """Whether the rule learns from unchosen outcomes where they are shown."""
        return bool({OUTCOME, SHOWN} & set(self.option_data))

    @cached_property
    def chosen_reads_other(self) -> bool:
        roles = {role for role, _ in self.graph.read_by(self.chosen + self.shared)}
        return bool(roles & {"other", "other_data"})


def check_offers(model: Model, rule: Rule, most: int) -> None:
    """Refuse a rule that is about a pair, if as many as `most` options are offered at once."""
    if most <= 2:
        return
    if rule.paired:
        cause = "its `preference` compares a pair, where a model for more has a `score` for each"
    elif rule.chosen_reads_other:
        cause = "what it learns about `chosen` or `shared` depends on `other`"
    elif rule.timed_response is not None:
        cause = "its diffusion has two bounds"
    elif "two_options" in model.needs:
        cause = "it takes what one option paid to tell what the other did"
    else:
        return
    raise ValueError(f"{model.name} is for two options on offer, and there are {most}: {cause}.")


def trace(model: Model) -> Rule:
    rule = _Tracer(model).rule()
    if rule.fingerprint != _Tracer(model).rule().fingerprint:
        raise ValueError(
            f"{model.name} does different arithmetic each time it runs. A rule may draw no random "
            "numbers, and must keep whatever it remembers in its declared state."
        )
    graph, fields = rule.graph, len(rule.start)
    before = graph.inputs("chosen", fields) + graph.inputs("other", fields)
    before += graph.inputs("shared", len(rule.shared))
    if before and not rule.idle and rule.chosen + rule.other + rule.shared == before:
        example = f"chosen.{next(iter(model.state))}" if fields else "shared.NAME"
        raise ValueError(
            f"{model.name}'s `learn` changes no state. Set it, as in `{example} += ...`; what "
            "`learn` returns is only reported."
        )
    return rule


class _Tracer:
    def __init__(self, model: Model) -> None:
        self.model, self.graph = model, Graph()
        self.recorder = Recorder(self.graph)

    def rule(self) -> Rule:
        model, graph = self.model, self.graph
        paired = model.score is None
        choice = self._record("preference" if paired else "score", self._choose)
        learned = self._record("learn", self._learn)
        idle = self._record("idle", self._idle) if model.idle else Path(graph.zero, {})

        def starts(fields: Mapping[str, float | str]) -> list[Node]:
            values = model.start(self._parameters(), fields).values()
            return [as_node(self.recorder, value) for value in values]

        def after(path: Path, role: str) -> list[Node]:
            return [node for name, node in path.results.items() if name.startswith(f"{role}.")]

        def responding(name: str) -> Node | None:
            if getattr(model, name) is None:
                return None
            return self._record(name, self._respond).results["value"]

        return Rule(
            graph,
            len(model.parameters),
            starts(model.state),
            starts(model.shared),
            paired,
            graph.apply("+", choice.results["value"], choice.check),
            after(learned, "chosen"),
            after(learned, "other"),
            after(learned, "shared"),
            after(idle, "option"),
            learned.check,
            idle.check,
            {choice.check, learned.check, idle.check} != {graph.zero},
            responding("response"),
            responding("timed_response"),
            {name[1:]: node for name, node in learned.results.items() if name[0] == "="},
        )

    def _symbols(self, role: str, names: Iterable[str], first: int = 0) -> dict[str, Any]:
        nodes = {name: self.graph.input(role, n) for n, name in enumerate(names, first)}
        return {name: Symbol(self.recorder, node) for name, node in nodes.items()}

    def _parameters(self) -> Named:
        return Named("p", **self._symbols("p", self.model.parameter_names))

    def _option(self, role: str, **more: Any) -> Named:
        data = self._symbols(f"{role}_data", self.model.option_inputs, len(OPTION_DATA))
        position = Position(self.recorder, self.graph.input(f"{role}_data", POSITION))
        state = self._symbols(role, self.model.state)
        return Named(role, **{"position": position, **more, **data, **state})

    def _chosen(self) -> Named:
        return self._option("chosen", **self._symbols("outcome", ["outcome"]), shown=1.0)

    def _choose(self, function: Callable[..., Any]) -> dict[str, Node]:
        roles = ["first", "second"] if self.model.score is None else ["option"]
        value, _ = self._run(function, {role: self._option(role) for role in roles}, [])
        return {"value": as_node(self.recorder, value)}

    def _learn(self, function: Callable[..., Any]) -> dict[str, Node]:
        other = self._option("other", **self._symbols("other_data", OPTION_DATA[1:], 1))
        given = {"chosen": self._chosen(), "other": other}
        outcome = Symbol(self.recorder, self.graph.input("outcome"))
        returned, state = self._run(function, given, ["chosen", "other", "shared"], outcome)
        reports = reports_of(returned).items()
        return state | {f"={name}": as_node(self.recorder, value) for name, value in reports}

    def _idle(self, function: Callable[..., Any]) -> dict[str, Node]:
        option = Named("option", **self._symbols("idle", self.model.state))
        return self._run(function, {"option": option, "chosen": self._chosen()}, ["option"])[1]

    def _respond(self, function: Callable[..., Any]) -> dict[str, Node]:
        log_odds = Symbol(self.recorder, self.graph.input("log_odds"))
        choice = Named("choice", **self._symbols("trial", TRIAL_DATA))
        return {"value": as_node(self.recorder, function(self._parameters(), log_odds, choice))}

    def _run(
        self,
        function: Callable[..., Any],
        options: dict[str, Named],
        changes: list[str],
        *more: Any,
    ) -> tuple[Any, dict[str, Node]]:
        """What the function returns, and the state of what it `changes`."""
        model = self.model
        arguments = {"p": self._parameters(), **options}
        context = {
            "trial": Named("trial", **self._symbols("trial", model.inputs, len(TRIAL_DATA))),
            "shared": Named("shared", **self._symbols("shared", model.shared)),
        }
        given = arguments | context
        before = {role: dict(vars(values)) for role, values in given.items()}
        returned = function(*arguments.values(), *more, **context)
        fields = {role: model.shared if role == "shared" else model.state for role in changes}
        for role, values in given.items():
            for name, value in vars(values).items():
                if name not in before[role]:
                    raise UntraceableError(f"it sets {role}.{name}, which is not declared")
                if name not in fields.get(role, ()) and value is not before[role][name]:
                    raise UntraceableError(f"it changes {role}.{name}, which it may only read")
        return returned, {
            f"{role}.{name}": as_node(self.recorder, getattr(given[role], name))
            for role, names in fields.items()
            for name in names
        }

    def _record(self, name: str, call: Callable[[Callable[..., Any]], dict[str, Node]]) -> Path:
        plain = getattr(self.model, name)
        try:
            surroundings = Surroundings(plain)
            function = accepting_symbols(plain if "response" in name else with_context(name, plain))

            def one_path() -> dict[str, Node]:
                try:
                    return call(function)
                finally:
                    surroundings.check()

            path = self.recorder.record(one_path)
        except Exception as error:
            impure = isinstance(error, ImpureError)
            where = given_line(error.file, error.line) if impure else users_line(error, plain)  # type: ignore[attr-defined]
            cause = str(error).replace("'Symbol'", "'float'") or type(error).__name__
            raise ValueError(
                f"{self.model.name}: cannot compile `{name}`: {cause.rstrip('.')}.{where}"
            ) from None
        return path
