"""The payoff roles of the risk task's options."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from choicegym.trials.labels import listing, option_label

Roles: TypeAlias = Mapping[Any, str] | None
"""Option labels mapped to roles, for a table that does not name the roles itself."""

# Each role's name in a trial type and its mean payoff in tens, in the order that types list them.
ROLES = {
    "zero_a": ("0", 0.0),
    "zero_b": ("0", 0.0),
    "risky": ("risky", 1.0),
    "sure10": ("10", 1.0),
    "sure20": ("20", 2.0),
}


def assign_roles(options: tuple[str, ...], roles: Roles) -> tuple[str, ...]:
    """Each option's role, or its own label if it has none."""
    mapped = {option_label(label): role for label, role in (roles or {}).items()}
    if unknown := [role for role in mapped.values() if role not in ROLES]:
        raise ValueError(
            f"`roles` maps your option labels to the roles {listing(ROLES)}, and "
            f"{listing(unknown)} is not a role."
        )
    if unknown := [label for label in mapped if label not in options]:
        raise ValueError(
            f"`roles` names {listing(unknown)}, but the table's options are {listing(options)}."
        )
    return tuple(mapped.get(option, option) for option in options)
