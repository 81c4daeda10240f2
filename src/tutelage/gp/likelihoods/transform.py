"""The rising function from a latent score to a number."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import ndtr

from tutelage._words import require
from tutelage.gp.arrays import Array, require_shapes

FARTHEST = 1e3  # a label with a score that far out is wild, and how wild hardly matters
# Among more knots than this the function is as good as smooth, and quadrature is quicker.
MOST_KNOTS = 200
NODES, WEIGHTS = hermegauss(24)
WEIGHTS /= WEIGHTS.sum()


@dataclass(frozen=True)
class Transform:
    """Straight between its knots, and beyond them too unless that end is a bound.

    It is flat at a value that many rows share, which thus stands for an interval of scores.
    """

    scores: Array  # strictly ascending
    values: Array  # ascending
    has_floor: bool = False
    has_ceiling: bool = False

    def __post_init__(self) -> None:
        require_shapes((self.scores, "knots"), (self.values, "knots"))
        rises = len(self.scores) > 1 and np.diff(self.scores).min() > 0
        require(rises and np.diff(self.values).min() >= 0, "the outcome's transform does not rise")

    @classmethod
    def linear(cls, centre: float, spread: float) -> "Transform":
        return cls(np.array([0.0, 1.0]), np.array([centre, centre + spread]))

    @property
    def is_linear(self) -> bool:
        return not np.diff(self._slopes).any()

    def __call__(self, scores: Array) -> Array:
        below = np.minimum(scores - self.scores[0], 0.0) * self._slopes[0]
        above = np.maximum(scores - self.scores[-1], 0.0) * self._slopes[-1]
        values: Array = np.interp(scores, self.scores, self.values) + below + above
        return values

    def interval(self, values: Array) -> tuple[Array, Array]:
        """The least and the greatest score that give each value, or the nearest that there is."""
        floor = self.values[0] if self.has_floor else -np.inf
        ceiling = self.values[-1] if self.has_ceiling else np.inf
        values = np.clip(values, floor, ceiling)
        first, after = (np.searchsorted(self.values, values, side) for side in ("left", "right"))
        knots, is_knot = np.maximum(after - 1, 0), first < after
        with np.errstate(over="ignore"):
            runs = (values - self.values[knots]) / np.where(is_knot, 1.0, self._run_slopes[after])
        upper = np.clip(self.scores[knots] + runs, -FARTHEST, FARTHEST)
        lower = np.where(is_knot, self.scores[np.minimum(first, knots)], upper)
        return np.where(values > floor, lower, -np.inf), np.where(values < ceiling, upper, np.inf)

    def mean(self, centres: Array, deviations: Array) -> Array:
        """Of the value, for normal scores. Each knot adds what its bend does beyond the centre."""
        if len(self.scores) > MOST_KNOTS:
            averaged: Array = WEIGHTS @ self(centres + deviations * NODES[:, None])
            return averaged
        means: Array = self(centres)
        for score, bend in zip(self.scores, np.diff(self._slopes), strict=True):
            means += bend * mean_excess(-np.abs(centres - score), deviations, 0.0)
        return means

    @cached_property
    def _slopes(self) -> Array:
        """Before the first knot, and then after each."""
        slopes = np.diff(self.values) / np.diff(self.scores)
        ends = slopes[[0, -1]] * [not self.has_floor, not self.has_ceiling]
        return np.concatenate([ends[:1], slopes, ends[1:]])

    @cached_property
    def _run_slopes(self) -> Array:
        return np.maximum(self._slopes, np.finfo(float).tiny)


def mean_excess(centres: Array, deviations: Array, level: Array | float) -> Array:
    """E max(z − level, 0), for normal z."""
    t = (centres - level) / deviations
    excess: Array = deviations * (t * ndtr(t) + np.exp(-0.5 * t * t) / np.sqrt(2 * np.pi))
    return excess
