"""Everything that a fit checks and lays out before it estimates anything."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from choicegym.agents.compiler.kernels import Kernels
from choicegym.agents.links import Link
from choicegym.agents.model import Model
from choicegym.agents.units import LEAST_CONVERSION, in_units, size_under_a_power
from choicegym.fitting.design.effects import Design, columns_of
from choicegym.fitting.design.priors import FullPrior, Priors, resolve
from choicegym.fitting.design.settings import Structure
from choicegym.fitting.design.stretches import Reset, Stretches
from choicegym.fitting.likelihood.choices import Choices
from choicegym.fitting.likelihood.needs import check_fittable
from choicegym.fitting.likelihood.plain import check_compiled, check_never_fails
from choicegym.fitting.likelihood.restarts import check_blocks_restart, read_reset
from choicegym.fitting.likelihood.times import check_times, check_times_fittable
from choicegym.trials.index import TrialIndex


class Prepared(NamedTuple):
    """`name` is the fit's, unless the user gives one."""

    name: str
    design: Design
    choices: Choices
    priors: dict[str, FullPrior]
    reset: list[str]


def prepare(
    index: TrialIndex,
    model: Model,
    structure: Structure,
    reset: Reset | None,
    priors: Priors | None,
    links: Mapping[str, Link | str] | None,
) -> Prepared:
    restarts = read_reset(model, reset)
    choices = Choices(Stretches.of(index, columns_of(structure), restarts), Kernels(model))
    scaled = model
    # hBayesDM's priors are numbers, whatever the outcomes' unit.
    if not isinstance(priors, str):
        parameters = in_units(model, choices.kernels.rule, choices.sizes, structure.fixed)
        scaled = replace(model, parameters=tuple(parameters))
    parameters, full_priors = resolve(scaled, priors, links)
    design = Design(choices.stretches, parameters, structure)
    check_fittable(choices, design.split_columns)
    check_times(choices)
    check_times_fittable(choices)
    if reset is None:
        check_blocks_restart(model, index)
    check_never_fails(choices, structure.fixed)
    check_compiled(choices)
    words = [model.name, structure.describe([parameter.name for parameter in design.free])]
    if restarts != read_reset(model, None):
        words.append(f"(reset by {', '.join(restarts)})")
    return Prepared(" ".join(filter(None, words)), design, choices, full_priors, restarts)


def check_powers(choices: Choices) -> None:
    """Refuse a fitted power of large or small amounts, for a method with priors or bounds.

    The size of the values then swings with the power, so that no prior suits what multiplies them.
    """
    model = choices.kernels.model
    size = size_under_a_power(model, choices.kernels.rule, choices.sizes)
    if max(size, 1 / size) > 1.05 * LEAST_CONVERSION:
        raise ValueError(
            f"{model.name} raises amounts of about {size:.3g} to a fitted power, so this fit would "
            f"depend on their unit. Divide them in the rule first, as in `(outcome / {size:.3g}) "
            "** p.power`, or use method='em' with its default correlations."
        )
