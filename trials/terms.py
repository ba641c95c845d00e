"""The terms of a formula, for fits and statistics alike. Formulas are parsed, never evaluated."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import combinations
from typing import TypeAlias

Term: TypeAlias = tuple[str, ...]
"""The variables that multiply in a term. The intercept has none."""

MOST_VARIABLES_A_TERM = 10


def subsets(names: Sequence[str]) -> Iterator[Term]:
    """Every subset, smallest first, from the empty one."""
    for size in range(len(names) + 1):
        yield from combinations(names, size)


def read_terms(formula: str) -> list[Term]:
    """A right-hand side's terms as written, with the intercept first if it has one.

    A variable is a column's name, or C(name) to make it a factor.
    """
    from formulaic import Formula, SimpleFormula
    from formulaic.errors import FormulaicError

    try:
        parsed = Formula(formula)
    except (FormulaicError, SyntaxError) as error:
        raise ValueError(
            f"Cannot read the formula {formula!r}: {str(error).splitlines()[0]}"
        ) from None
    if not isinstance(parsed, SimpleFormula):
        raise ValueError(f"The formula {formula!r} must have a right-hand side only, as '~ a * b'.")
    written = [term.factors for term in parsed if str(term) != "1"]
    for part in (part for term in written for part in term):
        if part.eval_method.value != "lookup" and column_of(part.expr) == part.expr:
            raise ValueError(
                f"A formula takes columns, not {part.expr}. Add it as a column, or if it is one, "
                "put its name in backticks."
            )
    if any(len(term) > MOST_VARIABLES_A_TERM for term in written):
        raise ValueError(f"A term may have at most {MOST_VARIABLES_A_TERM} variables.")
    intercept: list[Term] = [()] * (len(written) < len(parsed))
    return intercept + [tuple(part.expr for part in term) for term in written]


def column_of(variable: str) -> str:
    match = re.fullmatch(r"C\(`?(.+?)`?\)", variable)
    return match[1] if match else variable


def spanned_terms(terms: Sequence[Term], covariates: Collection[str]) -> list[Term]:
    """`terms` with those that they imply, in order of size.

    In R and formulaic, a term gives every level of each of its factors its own value, so `a:b`
    alone has a mean for each cell. Coded factors span the same once `a` and `b` are there too.
    """
    found: dict[frozenset[str], Term] = {}
    for term in terms:
        numeric = {name for name in term if name in covariates}
        for part in subsets(term):
            if numeric <= set(part):
                found.setdefault(frozenset(part), part)
    return sorted(found.values(), key=len)


def model_terms(terms: Sequence[Term], covariates: Collection[str]) -> list[Term]:
    """`spanned_terms`, refused if centring the covariates would make them another model."""
    spanned = spanned_terms(terms, covariates)
    present = {frozenset(), *map(frozenset, spanned)}
    for term in reversed(spanned):
        for covariate in (name for name in term if name in covariates):
            rest = [name for name in term if name != covariate]
            if frozenset(rest) not in present:
                raise ValueError(
                    f"{':'.join(term)} needs {':'.join(rest)} too, or the model would depend on "
                    f"where {covariate} has its zero. Write {' * '.join(term)}."
                )
    return spanned
