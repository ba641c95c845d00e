"""The options of `choicegym fit`, read into the arguments of `cg.fit` and of the report."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from choicegym.commands.options import (
    RESET_HELP,
    Texts,
    amounts,
    assignments,
    commas,
    number,
    repeatable,
)

if TYPE_CHECKING:
    from choicegym.agents.model import Model

STRUCTURE, SAMPLING, RESULTS, CHECKS = "Structure", "Priors and sampling", "Results", "Checks"

By = Annotated[
    Texts,
    repeatable(
        "--by",
        "COLUMN",
        "Separate parameters for each level; for one parameter, learning_rate=domain.",
        STRUCTURE,
    ),
]
Formula = Annotated[
    Texts,
    repeatable(
        "--formula",
        "FORMULA",
        "As in '~ noise * anxiety'; for one parameter, 'learning_rate ~ noise'.",
        STRUCTURE,
    ),
]
Random = Annotated[
    Texts,
    repeatable("--random", "FORMULA", "The terms with random slopes; by default all.", STRUCTURE),
]
Correlated = Annotated[
    bool | None,
    typer.Option(
        "--correlated/--no-correlated",
        help="Correlate only each parameter's own levels and slopes, or nothing. By default, em "
        "and mcmc correlate the parameters with each other.",
        rich_help_panel=STRUCTURE,
    ),
]
Guessers = Annotated[
    bool | None,
    typer.Option(
        "--guessers/--no-guessers",
        help="Allow that some participants guess, as em and mcmc do by default.",
        rich_help_panel=STRUCTURE,
    ),
]
Resets = Annotated[
    Texts, repeatable("--reset", "WHERE", f"{RESET_HELP} Repeat it to compare.", STRUCTURE)
]
Fix = Annotated[Texts, repeatable("--fix", "NAME=VALUE", "Hold a parameter at a value.", STRUCTURE)]
Tie = Annotated[
    Texts,
    repeatable("--tie", "A,B", "Make parameters one; in one level of --by, gain:A,B.", STRUCTURE),
]
Links = Annotated[
    Texts, repeatable("--link", "NAME=LINK", "identity, log, logit or 'logit(0,10)'.", STRUCTURE)
]
Priors = Annotated[
    Texts,
    repeatable(
        "--priors",
        "PRIOR",
        "hbayesdm; or on the link scale NAME[mu]=MEAN,SD, NAME[sigma]=SCALE, NAME[effect]=SD or "
        "NAME[sigma_family]=half-cauchy.",
        SAMPLING,
    ),
]
Contrast = Annotated[
    Texts,
    repeatable(
        "--contrast",
        "TERMS",
        "A factor, or noise=high,low for high minus low. Join terms with ';' for a difference of "
        "differences, or to hold one level. By default, each factor of two levels.",
        RESULTS,
    ),
]
Rope = Annotated[
    Texts,
    repeatable(
        "--rope",
        "RANGE",
        "A difference too small to matter: 0.05, LOW,HIGH, or NAME= either.",
        RESULTS,
    ),
]
Names = Annotated[Texts, repeatable("--name", "NAME", "A name for each fit, in order.", RESULTS)]
Payoffs = Annotated[
    Texts,
    repeatable(
        "--payoffs",
        "PAYOFF",
        "What unchosen options pay: observed; or OPTION=1, OPTION=0,2, OPTION=1:0.75,0:0.25, "
        "OPTION[domain=gain]=1.",
        CHECKS,
    ),
]
Roles = Annotated[
    Texts,
    repeatable("--role", "OPTION=ROLE", "zero_a, zero_b, sure10, sure20 or risky.", CHECKS),
]
CheckBy = Annotated[
    Texts,
    repeatable(
        "--check-by", "COLUMN", "Group measures and checks; by default by condition.", CHECKS
    ),
]


def option(flag: str, text: str, panel: str, placeholder: str | None = None) -> Any:
    return typer.Option(flag, help=text, rich_help_panel=panel, metavar=placeholder)


@dataclass(frozen=True)
class Settings:
    """Settings for several models. One that names a parameter is for the models that have it."""

    by: dict[str, list[str]]
    formula: dict[str, str]
    random: dict[str, str]
    fixed: dict[str, float]
    ties: list[tuple[str, list[str]]]
    links: dict[str, str]
    priors: str | dict[str, dict[str, Any]]

    def check(self, models: Sequence["Model"]) -> None:
        """Refuse a setting that no model would take."""
        keyed: list[Mapping[str, Any]] = [
            self.by,
            self.formula,
            self.random,
            self.fixed,
            self.links,
        ]
        keyed += [self.priors] if isinstance(self.priors, dict) else []
        needs = [[name] for setting in keyed for name in setting if name]
        require_parameters(models, [*needs, *(names for _, names in self.ties)])

    def arguments(self, model: "Model") -> dict[str, Any]:
        """`cg.fit`'s arguments for one model."""
        names = model.parameter_names

        def own(setting: Mapping[str, Any]) -> dict[str, Any]:
            return {name: value for name, value in setting.items() if name in names}

        def each(setting: Mapping[str, Any]) -> dict[str, Any]:
            shared = {
                name: setting[""] for name in names if "" in setting and name not in self.fixed
            }
            return shared | own(setting)

        ties: dict[str, list[list[str]]] = {}
        for level, tied in self.ties:
            if set(tied) <= set(names):
                ties.setdefault(level, []).append(tied)
        formula = each(self.formula)
        random = {n: at for n, at in each(self.random).items() if n in formula or n in self.random}
        return {
            "by": each(self.by),
            "formula": formula,
            "random": random if self.formula else each(self.random),
            "fixed": own(self.fixed),
            "tie": ties,
            "links": own(self.links),
            "priors": own(self.priors) if isinstance(self.priors, dict) else self.priors,
        }


def require_parameters(models: Sequence["Model"], needs: Sequence[Sequence[str]]) -> None:
    for names in needs:
        if not any(set(names) <= set(model.parameter_names) for model in models):
            known = dict.fromkeys(name for model in models for name in model.parameter_names)
            raise ValueError(
                f"None of the models has {' and '.join(names)}. Their parameters: "
                f"{', '.join(known) or 'none'}."
            )


def read_settings(
    by: Texts, formula: Texts, random: Texts, fix: Texts, tie: Texts, links: Texts, priors: Texts
) -> Settings:
    splits: dict[str, list[str]] = {}
    for name, _, columns in (text.rpartition("=") for text in by or ()):
        splits.setdefault(name.strip(), []).extend(commas(columns))
    ties = [text.rpartition(":") for text in tie or ()]
    return Settings(
        by=splits,
        formula=_formulas("--formula", formula),
        random=_formulas("--random", random),
        fixed=plain("--fix", fix, lambda text: number("--fix", text)),
        ties=[(", ".join(commas(at)), commas(names.replace("=", ","))) for at, _, names in ties],
        links=plain("--link", links, str),
        priors=_priors(priors or []),
    )


def plain(flag: str, texts: Texts, read: Callable[[str], Any]) -> dict[str, Any]:
    """NAME=VALUE pairs that take no level."""
    given = assignments(flag, texts)
    if any(level is not None for _, level, _ in given):
        raise ValueError(f"{flag} takes NAME=VALUE, with no level in brackets.")
    return {name: read(value) for name, _, value in given}


def _formulas(flag: str, texts: Texts) -> dict[str, str]:
    formulas = {}
    for names, _, terms in (text.rpartition("~") for text in texts or ()):
        for name in commas(names.replace("+", ",")) or [""]:
            if name in formulas:
                raise ValueError(f"{flag} is given twice for {name or 'all parameters'}.")
            formulas[name] = f"~ {terms.strip()}"
    return formulas


def _priors(texts: list[str]) -> str | dict[str, dict[str, Any]]:
    if any(text.lower() == "hbayesdm" for text in texts):
        if len(texts) > 1:
            raise ValueError(
                "--priors hbayesdm sets every prior, so it cannot be mixed with others."
            )
        return "hbayesdm"
    priors: dict[str, dict[str, Any]] = {}
    for name, part, text in assignments("--priors", texts):
        sizes = {"mu": 2, "sigma": 1, "effect": 1, "sigma_family": 1}
        if part is None or sizes.get(part) != len(commas(text)):
            raise ValueError(
                f"--priors takes {name}[mu]=MEAN,SD, {name}[sigma]=SCALE, {name}[effect]=SD or "
                f"{name}[sigma_family]=half-cauchy."
            )
        priors.setdefault(name, {})[part] = text if part == "sigma_family" else _numbers(text)
    return priors


def _numbers(text: str, flag: str = "--priors") -> Any:
    values = tuple(number(flag, item) for item in commas(text))
    return values[0] if len(values) == 1 else values


def read_rope(texts: Texts) -> Any:
    """`contrast`'s `rope`."""

    def region(text: str) -> Any:
        found = _numbers(text, "--rope")
        ends = found if isinstance(found, tuple) else (-found, found)
        if len(ends) != 2 or not ends[0] <= ends[1]:
            raise ValueError(f"--rope takes a half-width of 0 or more, or LOW,HIGH, not {text!r}.")
        return found

    if texts and len(texts) == 1 and "=" not in texts[0]:
        return region(texts[0])
    return plain("--rope", texts, region) or None


def read_terms(text: str) -> dict[str, list[str]]:
    """One --contrast: each column, and the levels given for it."""
    terms = {c.strip(): commas(at) for c, _, at in (t.partition("=") for t in text.split(";"))}
    sizes = [len(levels) for levels in terms.values()]
    if "" in terms or max(sizes) > 2 or set(sizes) == {1}:
        raise ValueError(
            f"--contrast takes a factor, or two of its levels as in noise=high,low, not {text!r}."
        )
    return terms


def read_payoffs(texts: Texts) -> dict[str, Any]:
    """`predictive_check`'s `payoffs` and `payoffs_by`."""
    if not texts or texts == ["observed"]:
        return {"payoffs": texts[0] if texts else None}
    given = assignments("--payoffs", texts)
    if all(level is None for _, level, _ in given):
        return {"payoffs": {name: amounts(text) for name, _, text in given}}
    tables: dict[str, dict[str, Any]] = {}
    columns = set()
    for name, level, text in given:
        column, _, at = (part.strip() for part in (level or "").rpartition("="))
        tables.setdefault(at, {})[name] = amounts(text)
        columns.add(column)
    if len(columns) > 1 or "" in columns:
        raise ValueError("--payoffs by condition each name one column, as in A[domain=gain]=0,1.")
    return {"payoffs": tables, "payoffs_by": columns.pop()}
