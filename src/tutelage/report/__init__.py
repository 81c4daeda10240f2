"""Self-contained HTML pages, each of which opens with a finding.

Here are the steps that they share, from figures and frames to HTML. The templates escape every
value that they are given.
"""

import warnings
from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass, replace
from io import BytesIO
from typing import Any

import matplotlib.style
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.axes import Axes

from tutelage._words import counted, printable
from tutelage.io.writing import csv_bytes
from tutelage.plots.canvas import OwnFigure

MOST_ROWS = 1000
# Text stays text, so the browser's fonts cover every script; and equal figures give equal bytes.
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "tutelage", "font.size": 9.5}


def render(template: str, **context: Any) -> str:
    page = _TEMPLATES.get_template(f"{template}.html").render(context)
    return "\n".join(map(printable, page.split("\n")))


def chart(plot: Callable[..., Axes], *data: Any, **options: Any) -> str:
    """What a function of `tutelage.plots` draws, as the data URL of an SVG image."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        figure, svg = OwnFigure(layout="constrained"), BytesIO()
        plot(*data, **options, ax=figure.add_subplot())
        figure.savefig(svg, format="svg", dpi=200, bbox_inches="tight", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}"


@dataclass(frozen=True)
class Table:
    """A frame's first rows, as text."""

    header: list[str]
    numeric: list[bool]
    rows: list[list[str]]
    left_out: int

    @classmethod
    def of(cls, frame: pd.DataFrame, floats: str = ".3f") -> "Table":
        """`floats` is a precision and type, as `format` takes them."""
        shown = frame.head(MOST_ROWS)
        return cls(
            [str(name) for name in frame.columns],
            [dtype.kind in "iuf" for dtype in frame.dtypes],
            [[_text(cell, floats) for cell in row] for row in shown.itertuples(False, None)],
            len(frame) - len(shown),
        )

    @classmethod
    def of_figures(cls, frame: pd.DataFrame, names: int = 1) -> "Table":
        """For figures that are already text, after `names` columns that name them."""
        return replace(cls.of(frame), numeric=[k >= names for k in range(frame.shape[1])])


def csv_url(frame: pd.DataFrame) -> str:
    """A whole frame, with its index and unrounded, as the data URL of a CSV file."""
    return f"data:text/csv;base64,{b64encode(csv_bytes(frame.reset_index())).decode()}"


def _text(cell: object, floats: str) -> str:
    if isinstance(cell, list | tuple):
        return ", ".join(map(str, cell))
    if pd.isna(cell) is True:
        return ""
    return format(cell, f"z{floats}") if isinstance(cell, float) else str(cell)


_TEMPLATES = Environment(
    loader=PackageLoader("tutelage.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["counted"] = counted
