"""A model's parameters in the units of the data.

Typical values and spreads are declared for outcomes and inputs of size 1. How each parameter scales
with those follows from the rule, as in dimensional analysis: the terms of a sum are of one size,
sizes multiply in a product, and a logit is of size 1. In logarithms these are linear equations.
"""

import math
import warnings
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np

from choicegym.agents.compiler.graph import Node
from choicegym.agents.compiler.tracing import OPTION_DATA, OUTCOME, TRIAL_DATA, Rule
from choicegym.agents.model import Model
from choicegym.agents.parameters import Parameter
from choicegym.support.arrays import Floats

Size: TypeAlias = Floats | None
"""A log size: the weight of each unknown, the part that the data's units give, and the part that
the rule's own conversions give, as in `outcome / 100`. A bare number has None: any size."""
UNITS, CONVERSIONS = -2, -1
# A constant nearer to 1 than this factor is part of the arithmetic, and not a change of unit.
LEAST_CONVERSION = 10
# Outcomes this many times larger or smaller than those that were fitted look like another unit.
OTHER_UNIT = 3


def typical_size(values: Floats) -> float:
    """The mean size of the values that are not 0, or 1 if there are none."""
    sizes = np.abs(values)
    sizes = sizes[sizes > 0]
    return float(sizes.mean()) if sizes.size else 1.0


def warn_of_another_unit(fitted: float, here: float, remedy: str, stacklevel: int) -> None:
    """Given the `typical_size` of the outcomes that were fitted, and of those that a fit meets."""
    if max(fitted / here, here / fitted) > OTHER_UNIT:
        warnings.warn(
            f"The model was fitted to outcomes of about {fitted:.3g}, and these are about "
            f"{here:.3g}. They are taken to be in the same unit. If they are not, {remedy}.",
            stacklevel=stacklevel + 1,
        )


def in_units(
    model: Model, rule: Rule, sizes: Mapping[str, float], fixed: Mapping[str, float] | None = None
) -> list[Parameter]:
    """The parameters for data in which "outcome" and each input have these `typical_size`s."""
    equations = _Equations(model, rule, sizes, fixed or {})
    scaled = []
    for number, parameter in enumerate(model.parameters):
        size = equations.reduced(equations.parameter(number))
        # A conversion may undo the data's unit. It does not make another.
        log_factor = sorted([0, size[UNITS] + size[CONVERSIONS], size[UNITS]])[1]
        scaled.append(parameter.times(math.exp(round(log_factor, 12))))
    return scaled


def size_under_a_power(model: Model, rule: Rule, sizes: Mapping[str, float]) -> float:
    """The size of what the rule raises to a fitted power: the one farthest from 1, if any."""
    equations = _Equations(model, rule, sizes, {})
    found = [equations.reduced(base)[UNITS:].sum() for base in equations.powered]
    return math.exp(max(found, key=abs, default=0.0))


class _Equations:
    """Solved in order of how much each says. One that contradicts the earlier ones is left out."""

    def __init__(
        self, model: Model, rule: Rule, sizes: Mapping[str, float], fixed: Mapping[str, float]
    ) -> None:
        self.model, self.graph, self.sizes, self.fixed = model, rule.graph, sizes, fixed
        self.first_shared = len(model.state)
        self.first_parameter = self.first_shared + len(model.shared)
        self.unknowns = np.eye(self.first_parameter + len(model.parameters) + 2)[:-2]
        self.one = np.zeros(len(self.unknowns) + 2)
        self._pivots: dict[int, Floats] = {}
        self._of: dict[Node, Size] = {}
        self._hints: list[Floats] = []
        self.powered: list[Floats] = []

        states = [rule.chosen, rule.other, rule.idle, rule.start]
        fields = [pair for nodes in states for pair in enumerate(nodes)]
        for nodes in (rule.shared, rule.shared_start):
            fields += enumerate(nodes, self.first_shared)
        for field, node in fields:
            self._match(self.unknowns[field], node)
        self._match(self.one, rule.choice)
        # What is still open has size 1. An inverse temperature takes up whatever is left.
        names = (*model.state, *model.shared, *model.parameter_names)
        order = sorted(range(len(names)), key=lambda n: names[n] == "inverse_temperature")
        for size in (*self._hints, *self.unknowns[order]):
            self._require_one(size)

    def reduced(self, size: Floats) -> Floats:
        for unknown, equation in self._pivots.items():
            size = size - size[unknown] * equation
        return size

    def parameter(self, number: int) -> Floats:
        parameter = self.model.parameters[number]
        link, power = parameter.link, parameter.outcome_power
        if parameter.name in self.fixed:
            return self._conversion(self.fixed[parameter.name])
        if power and power != "infer":
            return np.asarray(power * self._data("outcome"))
        if link.bounded:
            return self._conversion(max(-link.low, link.high))
        if power == "infer":
            return np.asarray(self.unknowns[self.first_parameter + number])
        return self._conversion(parameter.typical or parameter.spread)

    def _require_one(self, size: Floats) -> None:
        size = self.reduced(size)
        if len(still_open := np.flatnonzero(abs(size[:UNITS]) > 1e-9)):
            self._pivots[still_open[0]] = size / size[still_open[0]]

    def _match(self, size: Size, node: Node) -> Size:
        """Give `node` this size, and return the size that they then share."""
        own = self._size(node)
        if size is not None and own is not None:
            self._require_one(size - own)
        elif size is not None and node not in (self.graph.zero, self.graph.nan):
            self._hints.append(size)
        return own if size is None else size

    def _size(self, node: Node) -> Size:
        if node not in self._of:
            for needed in self.graph.needed_for([node]):
                if needed not in self._of:
                    self._of[needed] = self._work_out(*self.graph.nodes[needed])
        return self._of[node]

    def _work_out(self, operation: str, *operands: Node) -> Size:
        nodes, a, b = self.graph.nodes, operands[0], operands[-1]
        if operation == "constant":
            return None
        if operation == "input":
            return self._input(str(a), b)
        if operation == "exp" and nodes[a][0] == "*" and nodes[nodes[a][2]][0] == "log":
            # A power, as of a utility, is taken to be near 1.
            exponent, base = nodes[a][1], nodes[nodes[a][2]][1]
            if any(role == "p" for role, _ in self.graph.read_by([exponent])):
                self.powered.append(self._factor(base))
            return self._of[base]
        if operation in ("*", "/"):
            if self._of[a] is self._of[b] is None:
                return None
            return self._factor(a) + self._factor(b) * (1 if operation == "*" else -1)
        if operation == "sqrt":
            return self._factor(a) / 2
        if operation == "log":
            return None
        if operation in ("exp", "floor"):
            if operation == "exp":
                self._hints.append(self._factor(a))
            return self.one if operation == "exp" else self._of[a]
        a = operands[-2]
        return self._match(self._of[b], a) if self._of[a] is None else self._match(self._of[a], b)

    def _factor(self, node: Node) -> Floats:
        operation, value, *_ = self.graph.nodes[node]
        size = self._conversion(value) if operation == "constant" else self._of[node]
        return self.one if size is None else size

    def _input(self, role: str, number: int) -> Floats:
        model = self.model
        if role == "p":
            return self.parameter(number)
        if role == "outcome" or (role.endswith("_data") and number == OUTCOME):
            return self._data("outcome")
        if role.endswith("_data") and number >= len(OPTION_DATA):
            return self._data(model.option_inputs[number - len(OPTION_DATA)])
        if role == "trial" and number >= len(TRIAL_DATA):
            return self._data(model.inputs[number - len(TRIAL_DATA)])
        if role.endswith("_data") or role == "trial":
            return self.one
        return np.asarray(self.unknowns[number + self.first_shared * (role == "shared")])

    def _data(self, name: str) -> Floats:
        size = self.one.copy()
        size[UNITS] = math.log(self.sizes.get(name, 1.0))
        return size

    def _conversion(self, value: float) -> Floats:
        size = self.one.copy()
        if 0 < abs(value) < math.inf and max(abs(value), abs(1 / value)) >= LEAST_CONVERSION:
            size[CONVERSIONS] = math.log(abs(value))
        return size
