"""Figures as a report saves and shows them."""

import base64
import io
import warnings
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STAMP = "Simulated data"
_STAMP_INCHES = 0.2
_PIXELS_PER_INCH = 96
_RASTER_DPI = 170


class Drawing(NamedTuple):
    """An SVG file with its size in CSS pixels, and the parts to stack on a narrow screen."""

    svg: bytes
    width: float
    height: float
    tiles: list[tuple[float, ...]]

    @property
    def address(self) -> str:
        return "data:image/svg+xml;base64," + base64.b64encode(self.svg).decode()


def draw(figure: "Figure", *, simulated: bool) -> Drawing:
    width, height = figure.get_size_inches().tolist()
    tiles = [
        tuple(round(_PIXELS_PER_INCH * side, 1) for side in (t.x0, height - t.y1, *t.size))
        for t in getattr(figure, "tiles", ())
    ]
    return Drawing(
        _save(figure, "svg", simulated),
        round(_PIXELS_PER_INCH * width, 1),
        round(_PIXELS_PER_INCH * (height + _STAMP_INCHES * simulated), 1),
        tiles,
    )


def draw_pdf(figure: "Figure", *, simulated: bool) -> bytes:
    return _save(figure, "pdf", simulated)


def _save(figure: "Figure", kind: str, simulated: bool) -> bytes:
    import matplotlib.style
    from matplotlib.transforms import Bbox

    width, height = figure.get_size_inches()
    file = io.BytesIO()
    # Text stays editable, and a fixed salt and no date make the same figure the same file.
    settings = {"svg.fonttype": "none", "svg.hashsalt": "choicegym", "pdf.fonttype": 42}
    with matplotlib.style.context(settings, after_reset=True), warnings.catch_warnings():
        if kind == "svg":  # whose text the viewer draws, in its own fonts
            warnings.filterwarnings("ignore", "Glyph .* missing from")
        # The stamp goes in a strip under the figure, where it can cover nothing.
        stamp = figure.text(0.1 / width, -0.14 / height, _STAMP, size=9, color="#8a4b00")
        stamp.set(visible=simulated, in_layout=False, fontweight="bold")
        try:
            figure.savefig(
                file,
                format=kind,
                dpi=_RASTER_DPI,
                bbox_inches=Bbox.from_extents(0, -_STAMP_INCHES * simulated, width, height),
                metadata={"Date" if kind == "svg" else "CreationDate": None},
            )
        finally:
            stamp.remove()
    return file.getvalue()
