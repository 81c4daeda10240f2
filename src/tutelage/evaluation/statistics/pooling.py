"""From each task's estimate to that of the average task, and the range for a new one."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats
from scipy.optimize import brentq

from tutelage.gp.arrays import Array

CONFIDENCE = 0.95
NORMAL_QUANTILE = float(stats.norm.ppf((1 + CONFIDENCE) / 2))
GRID_POINTS = 80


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

    estimate: float
    low: float
    high: float
    new_low: float
    new_high: float
    tau: float
    tasks: int
    missing: int


def pool(values: Array, variances: Array, scale: Scale = IDENTITY) -> Pooled:
    """Pool the tasks that have a value and a variance, and count those that do not.

    The variance between tasks, τ², is by restricted maximum likelihood. The mean's interval is
    Hartung and Knapp's, and needs two tasks. The prediction interval, mean ± t(k − 2) √(τ² + se²),
    needs three.
    """
    usable = np.isfinite(values) & np.isfinite(variances)
    t, v = scale.forward(values[usable]), variances[usable]
    k, missing = len(t), int((~usable).sum())
    if k < 2:
        alone = float(values[usable][0]) if k else np.nan
        return Pooled(alone, np.nan, np.nan, np.nan, np.nan, np.nan, k, missing)
    between = between_variance(t, v)
    # Only methods that predict alike have no variance at all.
    w = 1 / (v + between) if (v + between).all() else np.ones(k)
    mean = np.average(t, weights=w)
    squared_error = np.average((t - mean) ** 2, weights=w) / (k - 1)
    margin = student_quantile(k - 1) * np.sqrt(squared_error)
    reach = student_quantile(k - 2) * np.sqrt(between + squared_error)
    with np.errstate(over="ignore"):
        ends = scale.back(mean + np.array([0, -margin, margin, -reach, reach]))
    return Pooled._make([*ends.tolist(), float(np.sqrt(between)), k, missing])


def between_variance(t: Array, v: Array) -> float:
    """The τ² of greatest restricted likelihood, for estimates t with variances v.

    The likelihood can have several peaks, so each rise that ends on a wide grid is followed.
    """
    largest = 2 * float(np.ptp(t)) ** 2
    if largest == 0:
        return 0.0
    if not v.all():
        return float(np.var(t, ddof=1))

    def weigh(between: float) -> tuple[Array, Array]:
        w = 1 / (v + between)
        return w, (t - w @ t / w.sum()) ** 2

    def log_likelihood(between: float) -> float:
        w, squares = weigh(between)
        return float(np.log(w).sum() - np.log(w.sum()) - w @ squares)

    def gradient(between: float) -> float:
        w, squares = weigh(between)
        return float(w**2 @ squares - w.sum() + w @ w / w.sum())

    smallest = 1e-3 * min(float(v.min()), largest)
    grid = np.append(0, np.geomspace(smallest, largest, GRID_POINTS))
    rising = np.array([gradient(between) > 0 for between in grid])
    ends = np.flatnonzero(rising[:-1] & ~rising[1:])
    peaks = [brentq(gradient, grid[i], grid[i + 1], xtol=1e-9 * smallest) for i in ends]
    return float(max([0.0, *peaks], key=log_likelihood))
