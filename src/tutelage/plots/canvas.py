"""What the figures share: colours, sizes, and axes that name things."""

from collections.abc import Iterable, Sequence
from math import ceil

from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.ticker import FuncFormatter, Locator

# Okabe and Ito's colours, which survive colour blindness.
BLUE, RED, ORANGE, GREEN, PINK = "#0072b2", "#d55e00", "#e69f00", "#009e73", "#cc79a7"
GREY, FAINT, BLACK = "#6b7280", "#e5e7eb", "#111827"

PLAIN_SIZE = (7.0, 3.8)  # inches
LONGEST_NAME = 28
CROWDED = 30  # names on one axis, past which they are set smaller
LINE_SPACING = 1.15


def list_size(rows: int) -> tuple[float, float]:
    """Inches for a figure with a named line for each row; about 160 names fit the tallest."""
    return 7.0, 1.4 + min(0.26 * rows, 3 + 0.11 * rows, 19)


def grid_size(rows: int, columns: int) -> tuple[float, float]:
    """Inches for a figure of a named matrix."""
    return min(3.6 + 0.24 * columns, 10.5), min(2.2 + 0.24 * rows, 10.0)


def axes(ax: Axes | None, size: tuple[float, float] = PLAIN_SIZE) -> Axes:
    """The caller's axes, or those of a new pyplot figure."""
    if ax is None:
        from matplotlib import pyplot  # only here, for a report needs no window system

        ax = pyplot.figure(figsize=size, layout="constrained").add_subplot()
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
    if isinstance(axis, XAxis):
        axis.axes.set_xlim(-0.5, len(texts) - 0.5)
        if len(texts) > CROWDED or max(map(len, texts.values())) > 2:
            axis.set_tick_params(labelrotation=90)
    else:
        axis.axes.set_ylim(len(texts) - 0.5, -0.5)


class _AsManyAsFit(Locator):
    """Every position in view, or every second or third where the names would overlap."""

    def __init__(self, count: int, points: float) -> None:
        self.count, self.points = count, points

    def __call__(self) -> Sequence[float]:
        assert isinstance(self.axis, Axis)
        ax, (low, high) = self.axis.axes, self.axis.get_view_interval()
        pixels = ax.bbox.width if isinstance(self.axis, XAxis) else ax.bbox.height
        room = max(1.0, pixels * 72 / ax.figure.dpi / (LINE_SPACING * self.points))
        return range(0, self.count, ceil(abs(high - low) / room))
