"""Where a learner's examples may lie, and random draws given that they lie there.

Clipping would pile draws on the bounds, and teach worse than any true sample does.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_ndtr, ndtri_exp

from tutelage.teaching import checks
from tutelage.teaching.arrays import Array

_GIBBS_SWEEPS = 50
# Rejection tries this many draws more than it needs, and then ten times as many, and so on.
_SPARE_DRAWS = 200
_MOST_NUMBERS = 2_000_000
_TOO_RARE = (
    "Almost no draw from the target lies within the bounds, so there are no random examples to "
    "compare with. Widen the bounds."
)


class NoRandomExamples(ValueError):
    """The target gives too few examples within the bounds to draw any."""


class Domain:
    """A box of real or whole numbers, ends included.

    Parameters
    ----------
    low, high : float or array
        The least and the greatest value, of every coordinate or of each.
    integer : bool
        Whether examples are whole numbers.
    shape : tuple of int
        The shape of one example; the default is a single number.

    Examples
    --------
    >>> from tutelage.teaching import Domain
    >>> Domain(1, 6, integer=True).values()
    array([1, 2, 3, 4, 5, 6])
    """

    def __init__(
        self,
        low: ArrayLike = -math.inf,
        high: ArrayLike = math.inf,
        *,
        integer: bool = False,
        shape: tuple[int, ...] = (),
    ) -> None:
        self.low, self.high = checks.ends((low, high), shape)
        if not np.all(self.low < self.high):
            raise ValueError(
                "The bounds must be (low, high), with low below high in every coordinate. In "
                "several dimensions, give all the lows and then all the highs."
            )
        if integer:
            self.low, self.high = np.ceil(self.low), np.floor(self.high)
        self.integer, self.shape = integer, shape

    @classmethod
    def of(cls, bounds: Any, shape: tuple[int, ...], *, integer: bool = False) -> "Domain":
        """The domain of a `bounds` argument: None or (low, high)."""
        ends = () if bounds is None else checks.ends(bounds, shape)
        return cls(*ends, integer=integer, shape=shape)

    @property
    def width(self) -> int:
        """The number of numbers in one example."""
        return math.prod(self.shape)

    @property
    def cardinality(self) -> float:
        """The number of different examples."""
        return float(np.prod(self.high - self.low + 1)) if self.integer else math.inf

    def values(self) -> Array:
        """Every example of a finite domain."""
        sides = np.ravel(self.high - self.low + 1).astype(int)
        offsets = np.indices(tuple(sides)).reshape(self.width, -1).T
        return self.clip(self.low + offsets.reshape(len(offsets), *self.shape))

    def clip(self, examples: Array) -> Array:
        """The nearest examples in the domain."""
        inside = np.clip(examples, self.low, self.high)
        return np.asarray(np.rint(inside).astype(np.int64) if self.integer else inside)

    def check(self, examples: Any, name: str) -> Array:
        array = checks.rows(examples, name, self.shape)
        inside = (array >= self.low) & (array <= self.high)
        if not inside.all():
            place = np.unravel_index(np.argmin(inside), array.shape)[1:]
            low, high = checks.exact(self.low[place]), checks.exact(self.high[place])
            checks.require(inside, array, name, f"lie from {low} to {high}")
        if self.integer:
            whole = (array % 1 == 0) & (np.abs(array) < checks.LARGEST_WHOLE)
            checks.require(whole, array, name, "be whole numbers below 2^53")
        return self.clip(array)


def truncated_normal(
    mean: Any, spread: Any, low: Any, high: Any, rng: np.random.Generator
) -> Array:
    """By the inverse distribution function, in logs. SciPy's `truncnorm` is far slower a call."""
    ends = np.array([low - mean, high - mean]) / spread
    # Logs are precise only in the lower tail, so mirror an interval in the upper one.
    sign = np.where(ends[0] > 0, -1, 1)
    below, above = log_ndtr(np.sort(sign * ends, axis=0))
    u = rng.random(np.shape(below))
    draws = ndtri_exp(np.logaddexp(below + np.log1p(-u), above + np.log(u)))
    return np.asarray(np.clip(mean + sign * spread * draws, low, high))


def normal_in_a_box(
    mean: Array, cov: Array, low: Array, high: Array, size: int, rng: np.random.Generator
) -> Array:
    """Exact for independent coordinates, or by rejection; else by Gibbs sampling."""
    spread = np.sqrt(np.diag(cov))
    points = truncated_normal(np.tile(mean, (size, 1)), spread, low, high, rng)
    if np.abs(cov / np.outer(spread, spread) - np.eye(len(mean))).max() < 1e-12:
        return points
    draws = rng.multivariate_normal(mean, cov, 4 * size + _SPARE_DRAWS, method="cholesky")
    accepted = draws[((draws >= low) & (draws <= high)).all(axis=1)][:size]
    points[: len(accepted)] = accepted
    rest, precision = points[len(accepted) :], np.linalg.inv(cov)
    for _ in range(_GIBBS_SWEEPS if len(rest) else 0):
        for k, row in enumerate(precision):
            centre = rest[:, k] - (rest - mean) @ row / row[k]
            rest[:, k] = truncated_normal(centre, row[k] ** -0.5, low[k], high[k], rng)
    return points


def draws_within(model: Any, domain: Domain, size: int, rng: np.random.Generator) -> Array:
    """Of a SciPy distribution: by rejection or, on a line, the inverse distribution function."""

    def draw(draws: int) -> Any:
        return model.rvs(size=draws, random_state=rng)

    if not hasattr(model, "ppf"):
        return by_rejection(draw, domain, size)
    points = _inside(draw(size), domain)
    if len(points) < size:
        points = np.append(points, _by_quantiles(model, domain, size - len(points), rng))
    return domain.clip(points)


def by_rejection(draw: Callable[[int], Any], domain: Domain, size: int) -> Array:
    """The first `size` draws that lie in the domain."""
    points, draws = _inside(draw(size), domain), size
    while len(points) < size:
        draws = 10 * draws + _SPARE_DRAWS
        if draws * domain.width > _MOST_NUMBERS + 100 * size:
            raise NoRandomExamples(_TOO_RARE)
        points = np.concatenate([points, _inside(draw(draws), domain)])[:size]
    return points


def _inside(drawn: Any, domain: Domain) -> Array:
    points = np.reshape(drawn, (-1, *domain.shape))
    outside = (points < domain.low) | (points > domain.high)
    return points[~outside.reshape(len(points), domain.width).any(axis=1)]


def _by_quantiles(model: Any, domain: Domain, size: int, rng: np.random.Generator) -> Array:
    ends = [domain.low - domain.integer, domain.high]
    upper = model.cdf(ends[0]) > 0.5
    tail, inverse = (model.sf, model.isf) if upper else (model.cdf, model.ppf)
    least, most = np.sort(tail(ends))
    points = np.asarray(inverse(rng.uniform(least, most, size)))
    if not (least < most and np.isfinite(points).all()):
        raise NoRandomExamples(_TOO_RARE)
    return points
