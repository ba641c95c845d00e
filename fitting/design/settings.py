"""What a user asked of a fit's structure, checked and put in one form."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Final, Literal, TypeAlias

from choicegym.agents.model import Model
from choicegym.fitting.design.formula import level_text

Names: TypeAlias = str | Sequence[str]
By: TypeAlias = Names | Mapping[str, Names]
Formulas: TypeAlias = str | Mapping[str, str]
Ties: TypeAlias = Sequence[str] | Sequence[Sequence[str]] | Mapping[Any, Sequence[Any]]
Correlated: TypeAlias = bool | Literal["all"]
# The default: the parameters are correlated with each other, and across a few levels, term by term.
AUTOMATIC: Final = "auto"


@dataclass(frozen=True)
class Structure:
    """By parameter throughout, and plain enough to store as JSON.

    A tie is the level that it holds in ("" for all), and the parameters that it makes one.
    """

    by: dict[str, list[str]]
    formula: dict[str, str]
    random: dict[str, str]
    fixed: dict[str, float]
    ties: list[tuple[str, list[str]]]
    correlated: Correlated | Literal["auto"]
    guessers: bool = False
    joins_pairs: bool = False
    """Whether two levels of the same people are fitted as one, which `em` does by default. Under
    MCMC's prior on correlations, that would make their contrast less sure than pairing does."""

    @property
    def robust(self) -> bool:
        """Whether people's spread may differ by group or trait. The papers' model has one."""
        return bool(self.correlated) or self.guessers

    @property
    def joins_levels(self) -> bool:
        """Whether a person's levels and slopes are correlated, and not only their parameters."""
        return self.correlated in (True, "all")

    @property
    def split_columns(self) -> list[str]:
        return list(dict.fromkeys(column for columns in self.by.values() for column in columns))

    def describe(self, free: Sequence[str]) -> str:
        """What follows the model's name in a fit's default name."""

        def shared_or_each(texts: Mapping[str, str]) -> list[str]:
            if len(texts) == len(free) and len(set(texts.values())) == 1:
                return [next(iter(texts.values()))]
            return [f"({name} {text})" for name, text in texts.items()]

        words = shared_or_each({name: f"by {', '.join(by)}" for name, by in self.by.items()})
        words += shared_or_each({name: text.strip() for name, text in self.formula.items()})
        words += shared_or_each({name: f"random {text}" for name, text in self.random.items()})
        for level, names in self.ties:
            words.append(f"({'='.join(names)}{level and f' in {level}'})")
        words += [f"({name}={value:g})" for name, value in self.fixed.items()]
        if self.joins_levels:
            words.append("correlated" if self.correlated is True else "all correlated")
        return " ".join(words)


def is_robust_by_default(method: str, priors: object) -> bool:
    """`laplace-em` and hBayesDM's priors are for following the papers, so they keep their model."""
    return method in ("em", "mcmc") and not isinstance(priors, str)


def read_structure(
    model: Model,
    by: By | None,
    formula: Formulas | None,
    random: Formulas | None,
    fixed: Mapping[str, float] | None,
    tie: Ties | None,
    correlated: Correlated | None,
    guessers: bool | None = False,
    *,
    robust_by_default: bool = False,
) -> Structure:
    """`correlated` and `guessers` of None are on if `robust_by_default`, and off if not."""
    fixed = dict(fixed or {})
    model.check_names(fixed)
    for parameter in model.parameters:
        if parameter.name in fixed:
            parameter.check(fixed[parameter.name])
    if correlated not in (None, True, False, "all"):
        raise ValueError(f"correlated must be True, False or 'all', not {correlated!r}.")
    if guessers not in (None, True, False):
        raise ValueError(f"guessers must be True or False, not {guessers!r}.")

    def for_each(setting: Any) -> dict[str, Any]:
        if not isinstance(setting, Mapping):
            return {
                name: setting for name in model.parameter_names if name not in fixed and setting
            }
        check_free(setting)
        return {name: setting[name] for name in model.parameter_names if setting.get(name)}

    def check_free(names: Any) -> None:
        model.check_names(names)
        if both := [name for name in names if name in fixed]:
            raise ValueError(f"{', '.join(both)} is fixed, so it cannot also vary or be tied.")

    ties: list[tuple[str, list[Any]]] = []
    for level, groups in (tie if isinstance(tie, Mapping) else {"": tie or []}).items():
        for names in [groups] if groups and isinstance(groups[0], str) else groups:
            if isinstance(names, str) or len(set(names)) < 2:
                raise ValueError(f"A tie is a list of two or more parameters, not {names!r}.")
            check_free(names)
            levels = level if isinstance(level, tuple) else (level,)
            ties.append((", ".join(map(level_text, levels)), list(names)))
    structure = Structure(
        by={name: [c] if isinstance(c, str) else list(c) for name, c in for_each(by).items()},
        formula=for_each(formula),
        random=for_each(random),
        fixed={name: float(value) for name, value in fixed.items()},
        ties=ties,
        correlated=(robust_by_default and AUTOMATIC) if correlated is None else correlated,
        guessers=robust_by_default if guessers is None else bool(guessers),
    )
    if structure.random and not structure.formula:
        raise ValueError("random= chooses among a formula's terms, so it needs formula=.")
    return structure
