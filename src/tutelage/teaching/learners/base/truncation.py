"""Draws from a distribution given that they lie within bounds, for the random baselines.

Clipping would pile draws on the bounds, and teach worse than any true sample does.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from tutelage.teaching.arrays import Array
from tutelage.teaching.domain import Domain

_GIBBS_SWEEPS = 50
# Rejection tries this many draws more than it needs, and then ten times as many, and so on.
_SPARE_DRAWS = 200
_MOST_NUMBERS = 2_000_000


def normal(mean: Any, spread: Any, low: Any, high: Any, rng: np.random.Generator) -> Array:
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
    points = normal(np.tile(mean, (size, 1)), spread, low, high, rng)
    if np.abs(cov / np.outer(spread, spread) - np.eye(len(mean))).max() < 1e-12:
        return points
    draws = rng.multivariate_normal(mean, cov, 4 * size + _SPARE_DRAWS, method="cholesky")
    accepted = draws[((draws >= low) & (draws <= high)).all(axis=1)][:size]
    points[: len(accepted)] = accepted
    rest, precision = points[len(accepted) :], np.linalg.inv(cov)
    for _ in range(_GIBBS_SWEEPS if len(rest) else 0):
        for k, row in enumerate(precision):
            centre = rest[:, k] - (rest - mean) @ row / row[k]
            rest[:, k] = normal(centre, row[k] ** -0.5, low[k], high[k], rng)
    return points


def frozen(model: Any, domain: Domain, size: int, rng: np.random.Generator) -> Array:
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
            raise _too_rare()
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
        raise _too_rare()
    return points


class NoRandomExamples(ValueError):
    """The target gives too few examples within the bounds to draw any."""


def _too_rare() -> NoRandomExamples:
    return NoRandomExamples(
        "Almost no draw from the target lies within the bounds, so there are no random examples "
        "to compare with. Widen the bounds."
    )
