"""How a result shows itself: one list of parts, as text in a terminal and as HTML in a notebook."""

from collections.abc import Iterable
from dataclasses import dataclass
from html import escape

import pandas as pd

MOST_NOTEBOOK_ROWS = 60

# Neither style sets the text's colour, so both suit a dark theme.
_LINE = "margin:0.35em 0;white-space:pre-wrap"
_CAUTION = f"{_LINE};padding:0.4em 0.7em;border-left:4px solid #d55e00;background:#d55e0022"


@dataclass(frozen=True)
class Caution:
    """A reason to doubt the result. A notebook shows it in a box, under the first line."""

    text: str


@dataclass(frozen=True, eq=False)
class Table:
    """A table, rounded for reading. `text` replaces pandas's layout in a terminal."""

    frame: pd.DataFrame
    decimals: int = 3
    index: bool = True
    header: bool = True
    text: str | None = None


Part = str | Caution | Table


class Displayed:
    """A result that says what it shows in `_display_parts`. The first part is its heading."""

    def _display_parts(self) -> Iterable[Part]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n".join(map(_as_text, self._display_parts()))

    def _repr_html_(self) -> str:
        heading, *rest = [part for part in self._display_parts() if part != ""]
        rest.sort(key=lambda part: not isinstance(part, Caution))
        body = "".join(map(_as_html, rest))
        # These classes stop a notebook from reading "$1 or $2" as mathematics.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f'<div style="font-weight:600">{_as_html(heading)}</div>{body}</div>'
        )


def caution_if(doubtful: bool, text: str) -> Part:
    return Caution(text) if doubtful else text


def _as_text(part: Part) -> str:
    if isinstance(part, str):
        return part
    if isinstance(part, Table) and part.text is None:
        return part.frame.round(part.decimals).to_string(index=part.index, header=part.header)
    return str(part.text)


def _as_html(part: Part) -> str:
    if isinstance(part, str):
        return f'<p style="{_LINE}">{escape(part)}</p>'
    if isinstance(part, Caution):
        return f'<p role="alert" style="{_CAUTION}">{escape(part.text)}</p>'
    table = part.frame.round(part.decimals).to_html(
        index=part.index,
        header=part.header,
        na_rep="–",
        border=0,
        max_rows=MOST_NOTEBOOK_ROWS,
        show_dimensions=len(part.frame) > MOST_NOTEBOOK_ROWS,
    )
    return f'<div style="overflow-x:auto">{table}</div>'
