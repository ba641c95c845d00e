"""Mixed-model formulas in lme4's notation. They are parsed, and never evaluated."""

import re
from dataclasses import dataclass
from itertools import combinations

from formulaic import Formula, SimpleFormula  # type: ignore[import-untyped, unused-ignore]
from formulaic.errors import FormulaicError  # type: ignore[import-untyped, unused-ignore]

from choicegym.analysis.stats.cells import Term

_QUOTED = re.compile(r"`([^`]*)`")
_RANDOM = re.compile(r"(?:^|\+)\s*\(((?:[^()|]|\([^()|]*\))*)\|([^()|]*)\)\s*(?=\+|$)")


@dataclass(frozen=True)
class MixedFormula:
    response: str
    fixed: list[Term]
    random: list[Term]
    participant: str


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

    def terms(text: str) -> list[Term]:
        try:
            parsed = Formula(text.strip().removeprefix("+").strip() or "1")
        except (FormulaicError, SyntaxError) as error:
            raise ValueError(f"Cannot read {text.strip()!r} in {formula!r}.") from error
        if not isinstance(parsed, SimpleFormula) or "1" not in map(str, parsed):
            raise ValueError(f"Each part of {formula!r} must be a sum of terms with an intercept.")
        factors = [term.factors for term in parsed if str(term) != "1"]
        if any(part.eval_method.value != "lookup" for term in factors for part in term):
            raise ValueError(
                f"{formula!r} may only name columns. Compute new ones first, and put odd names in "
                "backticks."
            )
        found = [tuple(names.get(part.expr, part.expr) for part in term) for term in factors]
        for term in found:
            for part in combinations(term, len(term) - 1):
                if part and set(part) not in map(set, found):
                    raise ValueError(f"{':'.join(term)} needs {':'.join(part)} too. Use *.")
        return found

    def column(text: str) -> str:
        return str(names.get(text.strip(), text.strip()))

    slopes, participant = random[0]
    return MixedFormula(
        column(left), terms(_RANDOM.sub("", right)), terms(slopes), column(participant)
    )
