"""Finding a table's header, and matching column names whatever their case and spacing."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from choicegym.trials.escaping import unescape
from choicegym.trials.schema import TrialTableError

HEADER_SEARCH_ROWS = 50


class Header(NamedTuple):
    """A candidate header. The greater `score` is the likelier one."""

    score: tuple[int, int]
    row: int
    cells: Sequence[str]


@lru_cache(maxsize=4096)
def tidy_name(name: object) -> str:
    """A header as we return it: in lower case, with underscores for spaces."""
    text = unicodedata.normalize("NFKC", unescape(str(name))).replace("\ufeff", "")
    return "_".join(text.lower().split())


@lru_cache(maxsize=4096)
def name_key(name: object) -> str:
    """What two spellings of a name share, as `subjID` and `Subj ID` do."""
    return re.sub(r"(?<=\w)[_-]+(?=\w)", "", tidy_name(name))


def find_column(names: Iterable[str], wanted: object) -> str | None:
    """The one of `names` that is `wanted`, as it is spelled or else by `name_key`."""
    names = list(names)
    for spell in (str, tidy_name, name_key):
        for name in names:
            if spell(name) == spell(wanted):
                return name
    return None


def find_header(rows: Iterable[Sequence[str]], wanted: Collection[str]) -> Header:
    """The row that holds most of the `wanted` name keys, and of those the first widest."""
    best = Header((0, 0), 0, [])
    for row, cells in zip(range(HEADER_SEARCH_ROWS), rows, strict=False):
        filled = [cell for cell in cells if cell.strip()]
        score = (len({name_key(cell[:200]) for cell in filled}.intersection(wanted)), len(filled))
        if score > best.score:
            best = Header(score, row, cells)
        # Data rows are no wider than their header, so a clear header ends the search.
        if score[0] > 2:
            break
    return best


def column_names(cells: Iterable[object], wanted: Collection[str], source: object) -> list[str]:
    """Tidy, distinct names for a header. A `wanted` name that is there twice is refused."""
    names: dict[str, None] = {}
    for position, cell in enumerate(cells, start=1):
        name = tidy_name(cell) or f"unnamed_{position}"
        if name in names and name_key(name) in wanted:
            raise TrialTableError(f"{source} has two columns named {name!r}. Rename one of them.")
        names[f"{name}_{position}" if name in names else name] = None
    return list(names)
