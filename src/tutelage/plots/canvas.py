"""What the figures share: colours, sizes, and axes that name things."""

from collections.abc import Iterable, Sequence
from math import ceil

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, Locator

# Okabe and Ito's colours, which survive colour blindness.
BLUE, RED, ORANGE, GREEN, PINK = "#0072b2", "#d55e00", "#e69f00", "#009e73", "#cc79a7"
GREY, FAINT, BLACK = "#6b7280", "#e5e7eb", "#111827"

PLAIN_SIZE = (7.0, 3.8)  # inches
LONGEST_NAME = 28
CROWDED = 30  # names on one axis, past which they are set smaller
LINE_SPACING = 1.15
LETTER_WIDTH = 0.62  # of the font's size, on average
POINTS_PER_INCH = 72


class OwnFigure(Figure):
    """A figure of our own, which takes the size that its plot asks for. A caller's never does."""


def list_size(rows: int) -> tuple[float, float]:
    """Inches, names aside, for a line for each row; about 160 names fit the tallest."""
    return 6.5, 1.4 + min(0.26 * rows, 3 + 0.11 * rows, 19)


def grid_size(rows: int, columns: int) -> tuple[float, float]:
    """Inches, names aside, for a matrix."""
    return min(3.2 + 0.24 * columns, 10.5), min(1.6 + 0.24 * rows, 10.0)


def axes(ax: Axes | None, size: tuple[float, float] = PLAIN_SIZE) -> Axes:
    """The caller's axes, or those of a new pyplot figure."""
    if ax is None:
        from matplotlib import pyplot  # only here, for a report needs no window system

        ax = pyplot.figure(FigureClass=OwnFigure, layout="constrained").add_subplot()
    if isinstance(ax.figure, OwnFigure):
        ax.figure.set_size_inches(size)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def legend(ax: Axes, columns: int = 4) -> None:
    """Above the axes, where it hides nothing."""
    ax.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=columns,
        frameon=False,
        fontsize="small",
        borderaxespad=0.3,
        columnspacing=1.2,
        handletextpad=0.4,
    )


def literal(value: object) -> str:
    """A user's text as one short line, in which Matplotlib finds no formula."""
    text = "".join(char if char.isprintable() else " " for char in str(value))
    if len(text) > LONGEST_NAME:
        # Long names, such as paths and numbered sites, often differ only at the end.
        half = LONGEST_NAME // 2
        text = f"{text[: half - 1]}…{text[-half:]}"
    return text.replace("$", r"\$")


def name_ticks(axis: Axis, names: Iterable[object]) -> None:
    """Put the names at 0, 1, 2, ..., from the left or from the top."""
    texts = dict(enumerate(literal(name) for name in names))
    points = 7 if len(texts) > CROWDED else 9
    axis.set_major_locator(_AsManyAsFit(len(texts), points))
    axis.set_major_formatter(FuncFormatter(lambda value, _: texts.get(round(value), "")))
    axis.set_tick_params(labelsize=points, length=0)
    letters = max(map(len, texts.values()))
    inches = text_width(texts.values(), points)
    if isinstance(axis, XAxis):
        axis.axes.set_xlim(-0.5, len(texts) - 0.5)
        if len(texts) > CROWDED or letters > 2:
            axis.set_tick_params(labelrotation=90)
            make_room(axis.axes, 0, inches)
    else:
        axis.axes.set_ylim(len(texts) - 0.5, -0.5)
        make_room(axis.axes, inches, 0)


def text_width(texts: Iterable[str], points: float) -> float:
    """Roughly the inches that the longest takes."""
    return max(map(len, texts)) * LETTER_WIDTH * points / POINTS_PER_INCH


def make_room(ax: Axes, width: float, height: float) -> None:
    """Enlarge a figure of our own by `width` and `height`, in inches."""
    if isinstance(ax.figure, OwnFigure):
        ax.figure.set_size_inches(ax.figure.get_size_inches() + np.array([width, height]))


class _AsManyAsFit(Locator):
    """Every position in view, or every second or third where the names would overlap."""

    def __init__(self, count: int, points: float) -> None:
        self.count, self.points = count, points

    def __call__(self) -> Sequence[float]:
        assert isinstance(self.axis, Axis)
        ax, (low, high) = self.axis.axes, self.axis.get_view_interval()
        pixels = ax.bbox.width if isinstance(self.axis, XAxis) else ax.bbox.height
        room = max(1.0, pixels * POINTS_PER_INCH / ax.figure.dpi / (LINE_SPACING * self.points))
        return range(0, self.count, ceil(abs(high - low) / room))
