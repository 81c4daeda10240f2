"""Figures of what a learner believes, before a lesson and after it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from tutelage._words import listed
from tutelage.gp.arrays import Array, require
from tutelage.plots import canvas
from tutelage.teaching.learner import Teachable
from tutelage.teaching.learners.base.finite import FiniteLearner

MOST_NUMBERS = 30
DENSITY_BINS = 400
# In widths of the posterior and target: how far the view extends for the prior, and its margin.
REACH, MARGIN = 100, 1.5
_HYPOTHESIS = "hypothesis"
_INTERVAL, _BULK = (0.025, 0.5, 0.975), (0.002, 0.998)
_STYLES = (("prior", canvas.GREY), ("posterior", canvas.BLUE))


def beliefs(
    prior: Any,
    posterior: Any,
    target: Any,
    *,
    part: str | None = None,
    names: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A built-in learner, the same learner after a lesson (``lesson.posterior``), and the target.

    One number is drawn as densities, and several as medians with 95% intervals: the 30 where the
    prior is furthest from the target. `names` are those of the categories, coordinates or words.
    Of a target in two parts, `part` chooses one, and by default the first: ``"mean"`` or
    ``"variance"`` for `NormalInverseWishart`, and ``"class"`` or ``"word"`` for `NaiveBayes`.
    """
    parts = belief_parts(prior, target)
    require(parts, f"Only a built-in learner's beliefs can be drawn, not a {type(prior).__name__}.")
    part = parts[0] if part is None else part
    require(part in parts, f"part must be one of {listed(parts)}, not {part!r}.")
    target, learners = prior.check_target(target), (prior, posterior)
    if isinstance(prior, FiniteLearner):
        certain = np.arange(len(prior.probabilities)) == target
        points = [np.tile(learner.probabilities, (3, 1)) for learner in learners]
        return _intervals(points, certain.astype(float), "probability", names, ax)
    before, after = (learner.marginals(target)[parts.index(part)] for learner in learners)
    pair, wanted = (before.belief, after.belief), np.asarray(before.target, dtype=float)
    if wanted.size == 1:
        return _densities(pair, wanted.item(), part, ax)
    quantity = f"{part} probability" if part in ("class", "word") else part
    return _intervals([_quantiles(b, _INTERVAL) for b in pair], wanted, quantity, names, ax)


def belief_parts(learner: Any, target: Any) -> list[str]:
    """The parts of the target that `beliefs` can draw: none, for a user's own learner."""
    if isinstance(learner, FiniteLearner):
        return [_HYPOTHESIS]
    if not isinstance(learner, Teachable):
        return []
    return [marginal.name for marginal in learner.marginals(learner.check_target(target))]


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


def _intervals(
    pair: Sequence[Array],
    target: Array,
    quantity: str,
    names: Sequence[str] | None,
    ax: Axes | None,
) -> Axes:
    """Each of the pair has the low ends, the medians and the high ends, shaped as the target."""
    distances = np.abs(pair[0][1] - target).ravel()
    shown = np.sort(np.argsort(-distances, kind="stable")[:MOST_NUMBERS])
    ends, wanted = [each.reshape(3, -1)[:, shown] for each in pair], target.ravel()[shown]
    ax, lines = canvas.axes(ax, canvas.list_size(len(shown))), np.arange(len(shown))
    window = _window(np.append(ends[1], wanted), ends[0][1])
    for (low, median, high), shift, (label, colour) in zip(ends, (-0.2, 0.2), _STYLES, strict=True):
        ax.hlines(lines + shift, *np.clip([low, high], *window), color=colour)
        median = np.where(median == np.clip(median, *window), median, np.nan)
        ax.plot(median, lines + shift, "o", color=colour, ms=4, label=label)
    ax.plot(wanted, lines, "|", color=canvas.RED, ms=13, mew=2, label="target")
    ax.set_xlim(*np.clip(ax.get_xlim(), *window))
    canvas.name_ticks(ax.yaxis, _names(shown, target.shape, names))
    some = f" (the {len(shown)} of {target.size:,} where the prior is furthest off)"
    ax.set_xlabel(quantity + (some if len(shown) < target.size else ""))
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
