"""From each task's estimate to that of the average task, and the range for a new one."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats
from scipy.optimize import brentq

from tutelage.gp.arrays import Array

CONFIDENCE = 0.95
NORMAL_QUANTILE = float(stats.norm.ppf((1 + CONFIDENCE) / 2))
GRID_POINTS = 100  # values of τ²
LARGEST_LOG_VARIANCE = 25.0  # the τ² of a log ratio, past which the range says nothing
NEWTON_STEPS, TOLERANCE = 200, 1e-9


def student_quantile(freedom: Any) -> Any:
    """The multiple of a standard error that gives the interval; NaN with no degree of freedom."""
    return stats.t.ppf((1 + CONFIDENCE) / 2, freedom)


class Scale(NamedTuple):
    """A transform to where a statistic is near normal, and its inverse."""

    name: str
    forward: Callable[[Any], Any]
    back: Callable[[Any], Any]


def _share(value: Any) -> Any:
    return np.clip(value, 0, 1)


IDENTITY = Scale("identity", np.asarray, np.asarray)
SHARE = Scale("identity", np.asarray, _share)
LOG = Scale("log", np.log, np.exp)
LOGIT = Scale("logit", special.logit, special.expit)


class Estimates(NamedTuple):
    """One entry for each task. What a task cannot give is NaN."""

    value: Array
    low: Array
    high: Array
    variance: Array  # on the scale of pooling; a task without one is not pooled

    @classmethod
    def normal(cls, value: Array, variance: Array, scale: Scale = IDENTITY) -> "Estimates":
        """With Wald's interval, which is symmetric on the scale."""
        with np.errstate(over="ignore", divide="ignore"):
            centre, margin = scale.forward(value), NORMAL_QUANTILE * np.sqrt(variance)
            return cls(value, scale.back(centre - margin), scale.back(centre + margin), variance)


class Pooled(NamedTuple):
    """A random-effects meta-analysis. `tau` is on the scale of pooling, and the rest are not."""

    estimate: float = np.nan
    low: float = np.nan
    high: float = np.nan
    new_low: float = np.nan
    new_high: float = np.nan
    tau: float = np.nan


# From each task's variance about the mean, of shape (candidates, tasks), to a normal estimate of
# its value and that estimate's variance.
Evidence = Callable[[Array], tuple[Array, Array]]


def pool(values: Array, variances: Array, scale: Scale = IDENTITY, shares: Any = 1.0) -> Pooled:
    """Pool the tasks' values. An entry that merges tasks has only a share of their variance."""
    if len(values) < 2:
        return Pooled(*values.tolist())
    t, shares = scale.forward(values), np.broadcast_to(shares, len(values))
    if not (variances.any() or np.ptp(t)):  # as of methods that predict alike
        return Pooled._make([*[float(values[0])] * 5, 0.0])
    v = _positive(variances, t)
    return _pool(lambda _: (t, v), _grid(t, v, shares), shares, scale)


def pool_totals(observed: Array, expected: Array, dispersions: Array, shares: Any = 1.0) -> Pooled:
    """Pool observed over expected as a Poisson model of the totals, with a random intercept.

    A total's variance is its dispersion times its mean. So a task with no event counts too, and
    one with many events by chance gains no weight, as it would if each log ratio were pooled.
    """
    o, e = observed / dispersions, expected / dispersions
    if len(o) < 2 or not o.any():
        return Pooled(*(o / e)[:1].tolist())
    shares = np.broadcast_to(shares, len(o))
    grid = _grid(np.log((o + 0.5) / e), 1 / (o + 0.5), shares, LARGEST_LOG_VARIANCE)
    return _pool(partial(_poisson_evidence, o, e), grid, shares, LOG)


def between_variance(t: Array, v: Array) -> float:
    """The τ² of greatest restricted likelihood, for estimates t with variances v."""
    if len(t) < 2 or not np.ptp(t):
        return 0.0
    v, shares = _positive(v, t), np.ones(len(t))
    return _likeliest(lambda _: (t, v), _grid(t, v, shares), shares)


class _Given(NamedTuple):
    """What follows from each candidate for τ²."""

    mean: Array
    variance: Array  # of the mean
    q: Array  # Cochran's statistic: at the true τ², χ² with k − 1 degrees of freedom
    log_likelihood: Array  # restricted, and doubled
    gradient: Array  # of that


def _given(evidence: Evidence, between: Array, shares: Array) -> _Given:
    spread = between[:, None] * shares
    t, v = evidence(spread)
    w = 1 / (v + spread)
    total = w.sum(axis=1)
    mean = (w * t).sum(axis=1) / total
    squares = w * (t - mean[:, None]) ** 2
    q, gradient = squares.sum(axis=1), (w * (squares - 1 + w / total[:, None])) @ shares
    return _Given(mean, 1 / total, q, np.log(w).sum(axis=1) - np.log(total) - q, gradient)


def _pool(evidence: Evidence, grid: Array, shares: Array, scale: Scale) -> Pooled:
    """The mean's interval is Hartung and Knapp's, but no narrower than if τ² were known."""
    k, between = len(shares), _likeliest(evidence, grid, shares)
    mean, variance, q, *_ = np.ravel(_given(evidence, np.array([between]), shares))
    margin = student_quantile(k - 1) * np.sqrt(variance * max(q / (k - 1), 1))
    new_low, new_high = _range(evidence, grid, shares) if k > 2 else (np.nan, np.nan)
    # The range holds the mean's interval, and what it would be if τ² were known.
    reach = max(margin, NORMAL_QUANTILE * np.sqrt(between + variance))
    new_low, new_high = np.minimum(new_low, mean - reach), np.maximum(new_high, mean + reach)
    with np.errstate(over="ignore"):
        ends = scale.back([mean, mean - margin, mean + margin, new_low, new_high])
    return Pooled._make([*ends.tolist(), float(np.sqrt(between))])


def _likeliest(evidence: Evidence, grid: Array, shares: Array) -> float:
    """The likelihood of τ² can have several peaks, so each rise on the grid is followed."""

    def gradient(between: float) -> float:
        return float(_given(evidence, np.array([between]), shares).gradient[0])

    rising = _given(evidence, grid, shares).gradient > 0
    ends = np.flatnonzero(rising[:-1] & ~rising[1:])
    peaks = [brentq(gradient, grid[i], grid[i + 1], xtol=TOLERANCE * grid[1]) for i in ends]
    candidates = np.array([*grid[:1][~rising[:1]], *peaks, *grid[-1:][rising[-1:]]])
    return float(candidates[_given(evidence, candidates, shares).log_likelihood.argmax()])


def _range(evidence: Evidence, grid: Array, shares: Array) -> tuple[float, float]:
    """A new task's value is normal given τ², which is mixed over its confidence distribution.

    Cochran's statistic falls as τ² grows, so the chance of a larger one is that distribution.
    """
    given = _given(evidence, grid, shares)
    below = np.maximum.accumulate(stats.chi2.sf(given.q, len(shares) - 1))
    weights = np.diff((below[:-1] + below[1:]) / 2, prepend=0, append=1)
    deviation = np.sqrt(grid + given.variance)

    def quantile(level: float) -> float:
        def excess(x: float) -> float:
            return float(weights @ special.ndtr((x - given.mean) / deviation)) - level

        ends = (given.mean - 5 * deviation).min(), (given.mean + 5 * deviation).max()
        return float(brentq(excess, *ends, xtol=TOLERANCE * deviation[0]))

    return quantile((1 - CONFIDENCE) / 2), quantile((1 + CONFIDENCE) / 2)


def _poisson_evidence(observed: Array, expected: Array, spread: Array) -> tuple[Array, Array]:
    """By the Gaussian variational approximation, in which a task's log ratio is N(m, s).

    Its mean count is λ = E exp(a), where a = m + s/2. Newton's method solves, for a and the mean μ,
    s = τ² / (1 + τ² λ), m = μ + τ² (O − λ) and Σ (O − λ) = 0.
    """
    mean = np.full((len(spread), 1), np.log(observed.sum() / expected.sum()))
    a = mean + np.log((1 + spread * observed) / (1 + spread * expected * np.exp(mean)))
    for _ in range(NEWTON_STEPS):
        rate = expected * np.exp(a)
        s = spread / (1 + spread * rate)
        miss = a - s / 2 - mean - spread * (observed - rate)
        slope = 1 + rate * (spread + s**2 / 2)
        pull = (observed - rate + rate * miss / slope).sum(axis=1, keepdims=True)
        shift = np.clip(pull / (rate / slope).sum(axis=1, keepdims=True), -1, 1)
        step = (shift - miss) / slope
        if max(np.abs(step).max(), np.abs(shift).max()) < TOLERANCE:
            break
        mean, a = mean + shift, a + np.clip(step, -1, 1)
    return a - s / 2 + (observed - rate) / rate, 1 / rate


def _grid(t: Array, v: Array, shares: Array, most: float = np.inf) -> Array:
    """From zero to a τ² that three tasks would find too large but one time in a thousand."""
    largest = min(1e3 * (np.ptp(t) ** 2 + v.min()) / shares.min(), most)
    typical = min(max(v.min(), stats.median_abs_deviation(t) ** 2), largest)
    return np.append(0, np.geomspace(1e-3 * typical, largest, GRID_POINTS))


def _positive(v: Array, t: Array) -> Array:
    """A variance of zero would have infinite weight."""
    return np.asarray(np.maximum(v, TOLERANCE**2 * (np.ptp(t) ** 2 + v.max())))
