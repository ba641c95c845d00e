"""Mixed-model formulas in lme4's notation. They are parsed, and never evaluated."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

from choicegym.trials.terms import Term, column_of, model_terms, read_terms

_QUOTED = re.compile(r"`([^`]*)`")
_RANDOM = re.compile(r"(?:^|\+)\s*\(((?:[^()|]|\([^()|]*\))*)\|([^()|]*)\)\s*(?=\+|$)")


@dataclass(frozen=True)
class MixedFormula:
    response: str
    fixed: list[Term]
    random: list[Term]
    participant: str

    def spanned(self, covariates: Collection[str]) -> "MixedFormula":
        """With the terms that these imply, such as the `b` in `a / b`."""
        fixed, random = (model_terms([(), *t], covariates)[1:] for t in (self.fixed, self.random))
        return replace(self, fixed=fixed, random=random)


def parse_formula(formula: str) -> MixedFormula:
    # Quoted names may hold any character, so they stand aside while the formula is cut up.
    quoted = _QUOTED.findall(formula)
    names = {f"_quoted_{quoted.index(name)}_": name for name in quoted}
    plain = _QUOTED.sub(lambda match: f"_quoted_{quoted.index(match[1])}_", formula)
    left, _, right = plain.partition("~")
    random = _RANDOM.findall(right)
    if not left.strip() or len(random) != 1 or right.count("|") != 1:
        raise ValueError(
            f"Cannot read {formula!r}. It needs a response and one random part, as in "
            '"correct ~ noise * anxiety + (noise | participant)".'
        )

    def column(text: str) -> str:
        return str(names.get(text.strip(), text.strip()))

    def terms(text: str) -> list[Term]:
        found = read_terms(text.strip().removeprefix("+").strip() or "1")
        if () not in found:
            raise ValueError(f"Each part of {formula!r} must be a sum of terms with an intercept.")
        for name in (name for term in found for name in term if name != column_of(name)):
            raise ValueError(f'In place of {name}, convert the column with astype("category").')
        return [tuple(map(column, term)) for term in found if term]

    slopes, participant = random[0]
    return MixedFormula(
        column(left), terms(_RANDOM.sub("", right)), terms(slopes), column(participant)
    )
