"""Finds the papers' traits among a study's own column names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from choicegym.papers.wording import words
from choicegym.support.lists import listing
from choicegym.trials.headers import find_column, name_key
from choicegym.trials.labels import option_label, relabel

ALIASES = {
    "anxiety": ("trait_anxiety", "anxiety_trait", "stai_trait", "stai_t", "stai_y2", "stai"),
    "primary_psychopathy": ("psychopathy_primary", "lsrp_primary", "lsrp_p", "lsrp_1"),
    "secondary_psychopathy": ("psychopathy_secondary", "lsrp_secondary", "lsrp_s", "lsrp_2"),
    "age": ("age_years",),
    "gender": ("sex",),
    "attention": ("attention_score", "attention_check", "attention_checks"),
}
CATEGORIES = ("gender",)
FEWEST_SCORES = 6
_MISSING_CODES = (-9999, -999, -99, -9, 99, 999, 9999)


@dataclass(frozen=True, eq=False)
class Traits:
    """`scores` is by participant, under our names. `absent` says why the others are not there."""

    scores: pd.DataFrame
    sources: dict[str, str]
    absent: dict[str, str]

    def __contains__(self, trait: str) -> bool:
        return trait in self.sources

    def require(self, *traits: str) -> None:
        if reasons := [self.absent[trait] for trait in traits if trait not in self]:
            raise ValueError(" ".join(reasons))

    def standardised(self, traits: Sequence[str]) -> pd.DataFrame:
        """The participants who have all of these, with numbers in SDs from their mean."""
        self.require(*traits)
        scores = self.scores[list(traits)].dropna()
        numeric = [trait for trait in traits if trait not in CATEGORIES]
        return scores.assign(
            **{t: (scores[t] - scores[t].mean()) / scores[t].std() for t in numeric}
        )


def find_traits(
    trials: pd.DataFrame, wanted: Sequence[str], named: Mapping[str, str] | None
) -> Traits:
    """`named` maps our names to the study's columns. "" leaves a trait out."""
    named = dict(named or {})
    if unknown := [trait for trait in named if trait not in wanted]:
        raise ValueError(f"This paper's traits are {listing(wanted)}, not {listing(unknown)}.")
    scores = pd.DataFrame(index=pd.Index(trials["participant"].unique(), name="participant"))
    sources, absent = {}, {}
    for trait in wanted:
        column = _column(trials, trait, named)
        if column is None:
            absent[trait] = (
                f"You set {words(trait)} aside."
                if trait in named
                else f"No column holds {words(trait)}; name yours with --trait {trait}=COLUMN."
            )
            continue
        values = _by_participant(trials, trait, column)
        if values.count() < FEWEST_SCORES or values.nunique() < 2:
            absent[trait] = (
                f"The column {column} has {values.count()} values, {values.nunique()} distinct; "
                f"a test needs {FEWEST_SCORES} that vary."
            )
        else:
            scores[trait], sources[trait] = values, column
    return Traits(scores, sources, absent)


def _column(trials: pd.DataFrame, trait: str, named: Mapping[str, str]) -> str | None:
    if trait in named:
        column = find_column(trials.columns, named[trait])
        if named[trait] and column is None:
            raise ValueError(
                f"There is no column {named[trait]!r} for {trait}. The columns are: "
                f"{listing(trials.columns, 60)}."
            )
        return column
    keys = {name_key(name) for name in (trait, *ALIASES[trait])}
    found = [c for c in trials.columns if name_key(c) in keys and c not in named.values()]
    if exact := find_column(found, trait):
        return exact
    if len(found) > 1:
        raise ValueError(
            f"Any of the columns {listing(found)} could hold {trait}. Say which, with "
            f"traits={{{trait!r}: {found[0]!r}}} (--trait {trait}={found[0]})."
        )
    return found[0] if found else None


def _by_participant(trials: pd.DataFrame, trait: str, column: str) -> pd.Series:
    grouped = trials.groupby("participant", sort=False, observed=True)[column]
    advice = f"Correct it, or leave it out with --trait {trait}= (traits={{{trait!r}: ''}})."
    if len(varying := grouped.nunique().loc[lambda distinct: distinct > 1]):
        raise ValueError(
            f"{column} needs one value a participant, and has several for "
            f"{listing(varying.index)}. {advice}"
        )
    values = grouped.first()
    if trait in CATEGORIES:
        return relabel(values, option_label).set_axis(values.index)
    numbers = pd.to_numeric(values, errors="coerce").astype(float)
    if len(wrong := values[numbers.isna() & values.notna()]):
        raise ValueError(f"{column} must hold scores, not {listing(wrong.unique())}. {advice}")
    if len(coded := _missing_codes(numbers)):
        raise ValueError(
            f"{column} is {coded.iloc[0]:g} for {listing(coded.index[coded == coded.iloc[0]])}, "
            "far outside the other scores, so it looks like a code for a missing one. Empty those "
            f"cells, or leave the trait out with --trait {trait}= (traits={{{trait!r}: ''}})."
        )
    return numbers


def _missing_codes(scores: pd.Series) -> pd.Series:
    """Usual codes for no answer that lie further from the other scores than those range."""
    suspect = scores.isin(_MISSING_CODES)
    low, high = scores[~suspect].min(), scores[~suspect].max()
    codes: pd.Series = scores[suspect & ((scores < 2 * low - high) | (scores > 2 * high - low))]
    return codes
