"""Figures of a lesson, against examples taken at random."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from tutelage.plots import canvas
from tutelage.teaching import Lesson

if TYPE_CHECKING:
    from tutelage.models.teach_estimator import EstimatorLesson

MOST_MARKERS = 50
MOST_CLASSES = 10  # in a legend


def lesson_curve(
    lesson: Lesson, random_losses: ArrayLike | None = None, *, ax: Axes | None = None
) -> Axes:
    """The learner's loss after each example.

    Parameters
    ----------
    lesson : Lesson
    random_losses : array-like of shape (draws, examples), optional
        The same curve for random examples. Its median is drawn, within the band that holds the
        middle 80% of the draws.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    ax = canvas.axes(ax)
    marker = "o" if lesson.size <= MOST_MARKERS else ""
    seen = np.arange(lesson.size) + 1
    ax.plot(seen, lesson.losses, color=canvas.BLUE, marker=marker, ms=4, label="chosen", zorder=3)
    if random_losses is not None:
        random = np.atleast_2d(random_losses)
        _random_band(ax, np.arange(random.shape[1]) + 1, random, marker)
    return _curve_axes(ax, "loss")


def learning_curves(lesson: "EstimatorLesson", *, ax: Axes | None = None) -> Axes:
    """The held-out error after the first few chosen rows, stratified random rows and medoids.

    Parameters
    ----------
    lesson : the result of `teach_estimator`
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    if not len(lesson.held_out):
        raise ValueError("No rows were held out. Draw the lesson with lesson_curve instead.")
    ax, curves = canvas.axes(ax), lesson.curves
    ax.plot(curves["chosen"], color=canvas.BLUE, marker="o", ms=4, label="chosen", zorder=3)
    ax.plot(curves["medoids"], color=canvas.ORANGE, marker="o", ms=3, label="medoids")
    _random_band(ax, curves.index, curves.filter(like="random").to_numpy().T, "o")
    return _curve_axes(ax, f"held-out {lesson.metric}")


def chosen_rows(lesson: "EstimatorLesson", *, ax: Axes | None = None) -> Axes:
    """The chosen rows, numbered by step, within the pool on its first two principal components.

    Parameters
    ----------
    lesson : the result of `teach_estimator`
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    ax, pool = canvas.axes(ax, (7.0, 5.0)), lesson.projection
    if pool["label"].dtype == "category":
        names, codes = pool["label"].cat.categories, pool["label"].cat.codes.to_numpy()
        colours = colormaps["tab10"](codes % MOST_CLASSES)
        for code, name in enumerate(names if len(names) <= MOST_CLASSES else []):
            # Matplotlib leaves a label out of the legend if it starts with an underscore.
            ax.plot([], "o", color=colormaps["tab10"](code), label=f" {canvas.literal(name)}")
    else:
        scale = ScalarMappable(cmap="viridis")
        colours = scale.to_rgba(pool["label"].to_numpy())
        ax.figure.colorbar(scale, ax=ax, label="label")
    ax.scatter(pool["x"], pool["y"], 9, colours, alpha=0.35, linewidths=0, rasterized=True)
    places = pool.index.get_indexer(lesson.indices)
    chosen = pool[["x", "y"]].to_numpy()[places]
    ax.scatter(chosen[:, 0], chosen[:, 1], 55, colours[places], edgecolors=canvas.BLACK, zorder=3)
    for step, point in enumerate(chosen[:MOST_MARKERS], 1):
        ax.annotate(str(step), point, (4, 4), textcoords="offset points", fontweight="bold")
    ax.set(xlabel="first principal component", ylabel="second principal component")
    if ax.lines:
        canvas.legend(ax, columns=5)
    return ax


def impedances(lesson: Lesson, random_impedances: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """The lesson's impedance and its bound, against a histogram of those of random sets.

    Parameters
    ----------
    lesson : Lesson
    random_impedances : array-like of shape (draws,)
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    ax = canvas.axes(ax)
    random = np.asarray(random_impedances, dtype=float)
    finite = random[np.isfinite(random)]
    left_out = f" ({len(random) - len(finite):,} infinite)" if len(finite) < len(random) else ""
    if len(finite):
        # The far tail is gathered into the last bin, or it would squeeze the rest into one.
        low, high = min(finite.min(), lesson.impedance), np.quantile(finite, 0.99)
        span = (low, high if high - low > 1e-9 * (1 + abs(low)) else low + 1)
        label = f"random sets{left_out}"
        ax.hist(np.minimum(finite, high), 40, range=span, color="silver", label=label)
    ax.axvline(lesson.impedance, color=canvas.BLUE, linewidth=2, label="the lesson")
    if lesson.lower_bound is not None and not lesson.optimal:
        ax.axvline(lesson.lower_bound, color=canvas.RED, linestyle="--", label="lower bound")
    ax.set(xlabel="impedance (lower is better)", ylabel="random sets")
    canvas.legend(ax)
    return ax


def _random_band(ax: Axes, sizes: ArrayLike, losses: ArrayLike, marker: str) -> None:
    with np.errstate(invalid="ignore"):  # a learner that cannot be fitted has an infinite loss
        low, median, high = np.quantile(np.asarray(losses), [0.1, 0.5, 0.9], axis=0)
    ax.plot(sizes, median, color=canvas.GREY, marker=marker, ms=3, label="random: median")
    ax.fill_between(sizes, low, high, color=canvas.FAINT, label="random: middle 80%")


def _curve_axes(ax: Axes, quantity: str) -> Axes:
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    ax.set(xlabel="examples seen", ylabel=f"{quantity} (lower is better)")
    canvas.legend(ax)
    return ax
