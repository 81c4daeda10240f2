"""Figures of a lesson: against random examples, and what a learner believes before and after."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from tutelage._words import listed, require
from tutelage.gp.arrays import Array
from tutelage.plots import canvas
from tutelage.teaching import Classroom, Lesson
from tutelage.teaching.learners import PointBelief
from tutelage.teaching.problem import has_solver

if TYPE_CHECKING:
    from tutelage.models.teach_estimator import EstimatorLesson


MOST_MARKERS = 50
MOST_CLASSES = 10  # in a legend

MOST_NUMBERS = 30
MOST_LINES = 80  # past which they are drawn thinner and closer
DENSITY_BINS = 400
# In widths of the posterior and target: how far the view extends for the prior, and its margin.
REACH, MARGIN = 100, 1.5
_QUANTITIES = {
    "hypothesis": "probability",
    "class": "class probability",
    "word": "word probability",
}
_INTERVAL, _BULK = (0.025, 0.5, 0.975), (0.002, 0.998)
_STYLES = (("prior", canvas.GREY), ("posterior", canvas.BLUE))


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


def beliefs(
    prior: Any,
    posterior: Any,
    target: Any,
    *,
    part: str | None = None,
    names: Sequence[str] | None = None,
    pupils: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """What a learner, or each pupil of a class, believes before a lesson and after it.

    One learner's one number is drawn as densities. Otherwise beliefs are medians with 95%
    intervals, for the 30 numbers where the prior is furthest from the target.

    Parameters
    ----------
    prior : a built-in learner, or a Classroom of them
    posterior
        The same after a lesson: ``lesson.posterior``.
    target
        As for `teach`.
    part : str, optional
        Of a target in two parts: ``"mean"`` or ``"variance"`` for `NormalInverseWishart`, and
        ``"class"`` or ``"word"`` for `NaiveBayes`. The default is the first.
    names : sequence of str, optional
        Those of the categories, coordinates or words.
    pupils : sequence of str, optional
        The names of a class's pupils. They are shown if the target is one number; otherwise each
        number has a band, with the pupils in order from the top.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    parts = belief_parts(prior, target)
    require(parts, f"Only a built-in learner's beliefs can be drawn, not a {type(prior).__name__}.")
    part = parts[0] if part is None else part
    require(part in parts, f"part must be one of {listed(parts)}, not {part!r}.")
    target, place = prior.check_target(target), parts.index(part)
    quantity = _QUANTITIES.get(part, part)
    marginal = _members(prior)[0].marginals(target)[place]
    wanted, is_class = np.asarray(marginal.target, dtype=float), isinstance(prior, Classroom)
    if wanted.size == 1 and not (is_class or isinstance(marginal.belief, PointBelief)):
        densities = [learner.marginals(target)[place].belief for learner in (prior, posterior)]
        return _densities(densities, wanted.item(), quantity, ax)
    pair = [
        np.stack([_interval(pupil, target, place) for pupil in _members(learner)], axis=-1)
        for learner in (prior, posterior)
    ]
    if wanted.size > 1 or not is_class:
        return _by_number(pair, wanted, quantity, names, ax)
    size = len(prior.learners)
    require(pupils is None or len(pupils) == size, f"pupils must hold {size:,} names.")
    ax = _intervals([ends.mT for ends in pair], np.resize(wanted, size), ax)
    canvas.name_ticks(ax.yaxis, range(size) if pupils is None else pupils)
    ax.set_xlabel(quantity)
    return ax


def belief_parts(learner: Any, target: Any) -> list[str]:
    """The parts of the target that `beliefs` can draw: none, for a user's own learner."""
    learner = _members(learner)[0]
    if not has_solver(learner):
        return []
    return [marginal.name for marginal in learner.marginals(learner.check_target(target))]


def _members(learner: Any) -> Sequence[Any]:
    return learner.learners if isinstance(learner, Classroom) else [learner]


def _interval(learner: Any, target: Any, part: int) -> Array:
    """Shape (3, numbers): the low ends, the medians and the high ends."""
    return _quantiles(learner.marginals(target)[part].belief, _INTERVAL).reshape(3, -1)


def _densities(pair: Sequence[Any], target: float, quantity: str, ax: Axes | None) -> Axes:
    ax = canvas.axes(ax)
    spans = [_quantiles(belief, _BULK).ravel() for belief in pair]
    window = _window(np.append(spans[1], target), _quantiles(pair[0], [0.5]))
    for belief, span, (label, colour) in zip(pair, spans, _STYLES, strict=True):
        # Mass in bins stays finite where a density does not, as at the ends of Beta(½, ½).
        low, high = np.clip(span, *window)
        edges = np.linspace(low, high, DENSITY_BINS + 1)
        mass = np.diff(belief.cdf(edges).ravel())
        centres, height = (edges[:-1] + edges[1:]) / 2, mass / (mass.max() or 1)
        ax.fill_between(centres, height, color=colour, alpha=0.15, linewidth=0)
        ax.plot(centres, height, color=colour, label=label)
    ax.axvline(target, color=canvas.RED, linestyle="--", label="target")
    ax.set(xlabel=quantity, ylabel="density, as a share of its peak", ylim=(0, 1.05))
    ax.set_xlim(*np.clip(ax.get_xlim(), *window))
    canvas.legend(ax)
    return ax


def _by_number(
    pair: Sequence[Array],
    target: Array,
    quantity: str,
    names: Sequence[str] | None,
    ax: Axes | None,
) -> Axes:
    distances = np.abs(pair[0][1] - target.reshape(-1, 1)).max(axis=1)
    shown = np.sort(np.argsort(-distances, kind="stable")[:MOST_NUMBERS])
    ax = _intervals([ends[:, shown] for ends in pair], target.ravel()[shown], ax)
    canvas.name_ticks(ax.yaxis, _names(shown, target.shape, names))
    some = f" (the {len(shown)} of {target.size:,} where the prior is furthest off)"
    ax.set_xlabel(quantity + (some if len(shown) < target.size else ""))
    return ax


def _intervals(pair: Sequence[Array], target: Array, ax: Axes | None) -> Axes:
    """Each of the pair has shape (3, bands, lines in a band), and `target` one number a band."""
    _, bands, lines = pair[0].shape
    ax = canvas.axes(ax, canvas.list_size(min(bands * lines, MOST_LINES)))
    # Within a band, each prior is just above its posterior.
    step, centres = 0.8 / lines, np.arange(bands)
    heights = (centres[:, None] + step * (np.arange(lines) - (lines - 1) / 2)).ravel()
    thickness = max(min(1, MOST_LINES / len(heights)), 0.2)
    window = _window(np.append(pair[1], target), pair[0][1].ravel())
    for ends, shift, (label, colour) in zip(pair, (-step / 4, step / 4), _STYLES, strict=True):
        low, median, high = ends.reshape(3, -1)
        ax.hlines(heights + shift, *np.clip([low, high], *window), color=colour, lw=1.5 * thickness)
        median = np.where(median == np.clip(median, *window), median, np.nan)
        ax.plot(median, heights + shift, "o", color=colour, ms=4 * thickness, label=label)
    ax.plot(target, centres, "|", color=canvas.RED, ms=13, mew=2, label="target")
    ax.vlines(target, centres - 0.42, centres + 0.42, color=canvas.RED, lw=2)
    ax.set_xlim(*np.clip(ax.get_xlim(), *window))
    canvas.legend(ax)
    return ax


def _names(shown: Any, shape: tuple[int, ...], names: Sequence[str] | None) -> list[str]:
    """`names` serve the last axis if they fit it. Only words have another axis: their class."""
    last = names if names is not None and len(names) == shape[-1] else range(shape[-1])
    groups, places = np.divmod(shown, shape[-1])
    return [
        f"{last[place]} (class {group})" if len(shape) > 1 else str(last[place])
        for group, place in zip(groups, places, strict=True)
    ]


def _quantiles(belief: Any, levels: Sequence[float]) -> Array:
    """A barely proper prior has quantiles past the largest float; they come back infinite."""
    with np.errstate(all="ignore"):
        return np.array([belief.ppf(level) for level in levels])


def _window(focus: Array, prior_medians: Array) -> tuple[float, float]:
    """Limits for the view, so that a vague prior does not squeeze the posterior to a line."""
    focus = focus[np.isfinite(focus)]
    near = np.abs(prior_medians - focus.mean()) <= REACH * np.ptp(focus)
    focus = np.append(focus, prior_medians[near])
    margin = MARGIN * (np.ptp(focus) or 1)
    return focus.min() - margin, focus.max() + margin
