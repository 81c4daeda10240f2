"""Figures of a lesson, against examples taken at random."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from tutelage.plots import canvas
from tutelage.teaching.lesson import Lesson

MOST_MARKERS = 50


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
        low, median, high = np.quantile(np.atleast_2d(random_losses), [0.1, 0.5, 0.9], axis=0)
        seen = np.arange(len(median)) + 1
        ax.plot(seen, median, color=canvas.GREY, marker=marker, ms=3, label="random: median")
        ax.fill_between(seen, low, high, color=canvas.FAINT, label="random: middle 80%")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    ax.set(xlabel="examples seen", ylabel="loss (lower is better)")
    canvas.legend(ax)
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
