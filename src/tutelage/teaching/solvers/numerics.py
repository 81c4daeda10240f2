"""Small numerical tools that several solvers share."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import Bounds, lsq_linear, minimize
from scipy.special import digamma

from tutelage.teaching.arrays import Array
from tutelage.teaching.problem import Problem

_HALVINGS = 60
_NEWTON_STEPS = 7
_GRID, _GRID_ROUNDS = np.linspace(0, 1, 9)[:, None], 23
DIFFERENCE_STEP = 1e-6
# SciPy's default of one step a dimension can stop short of the least, when coordinates correlate.
_STEPS_PER_DIMENSION = 100
_DESCENT = {"ftol": 1e-15, "gtol": 1e-10, "maxiter": 1_000}
_ROUGH_DESCENT = {"ftol": 1e-8, "gtol": 1e-5, "maxiter": 60}
DRAWS = 30


def inverse_digamma(y: Any) -> Any:
    """Newton's method, from ψ(x) ≈ log(x − ½) for large x and −1/x − γ for small."""
    x = np.where(y > -2.22, np.exp(y) + 0.5, -1 / (np.minimum(y, -2.22) + np.euler_gamma))
    for _ in range(_NEWTON_STEPS):
        # This is within 1% of ψ′(x), which is slow to compute.
        x = x - (digamma(x) - y) / (1 / x**2 + 1 / (x + 1) ** 2 + 1 / (x + 1.5))
    return x


def bisect(reached: Callable[[Any], Any], low: Any, high: Any) -> Any:
    """The least x from `low` to `high` at which `reached` turns true, elementwise; else `high`."""
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        is_reached = reached(middle)
        low, high = np.where(is_reached, low, middle), np.where(is_reached, middle, high)
    return high


def minimise_unimodal(function: Callable[[Array], Array], low: Array, high: Array) -> Array:
    """The minima of many functions of one variable, each of which falls and then rises.

    `function` takes points of shape (any, functions). Each round keeps the quarter of a grid that
    surrounds its best point, which is precise at a kink too, as SciPy's scalar methods are not.
    """
    ends, each = np.array([low, high], dtype=float), np.arange(len(low))
    for _ in range(_GRID_ROUNDS):
        grid = low + (high - low) * _GRID
        values = function(grid)
        best = np.argmin(values, axis=0)
        low, high = grid[np.clip([best - 1, best + 1], 0, len(grid) - 1), each]
    # A minimum at an end is returned exactly.
    at_ends = function(ends) <= values[best, each] * (1 + 1e-14 * np.sign(values[best, each]))
    return np.select(list(at_ends), list(ends), grid[best, each])


def gradient_by_differences(function: Callable[[Array], float], x: Array) -> Array:
    """Central differences, or one-sided ones at the edge of where the function is finite."""
    gradient, here = np.zeros(len(x)), function(x)
    for axis in range(len(x)):
        step = np.zeros(len(x))
        step[axis] = DIFFERENCE_STEP * max(abs(x[axis]), 1e-2)
        rises = np.array([function(x + step) - here, here - function(x - step)])
        if np.isfinite(rises).any():
            gradient[axis] = rises[np.isfinite(rises)].mean() / step[axis]
    return gradient


def descend(
    problem: Problem,
    objective: Callable[[Array], tuple[float, Array]],
    start: Array,
    low: Any = -np.inf,
    high: Any = np.inf,
    *,
    rough: bool = False,
) -> Array:
    """A local minimum within a box, or as far as the time limit allows.

    The objective takes an array shaped as `start` is, and returns its value and its gradient. A
    `rough` descent stops early, which is enough to compare starts.
    """

    def flat(x: Array) -> tuple[float, Array]:
        value, gradient = objective(x.reshape(start.shape))
        return value, gradient.ravel()

    def stop_if_out_of_time(_: Array) -> None:
        if problem.out_of_time:
            raise StopIteration

    box = None
    if np.isfinite(low).any() or np.isfinite(high).any():
        box = Bounds(*(np.broadcast_to(end, start.shape).ravel() for end in (low, high)))
    result = minimize(
        flat,
        start.ravel(),
        jac=True,
        method="L-BFGS-B",
        bounds=box,
        callback=stop_if_out_of_time,
        options=_ROUGH_DESCENT if rough else _DESCENT,
    )
    end: Array = result.x.reshape(start.shape)
    return end if objective(end)[0] <= objective(start)[0] else start


def nearest_in_a_box(centre: Array, metric: Array, low: Array, high: Array) -> tuple[Array, bool]:
    """The x in the box that makes |metric (x − centre)| least, and whether the solver converged."""
    if not np.any((centre < low) | (centre > high)):
        return centre, True
    # Columns of unit length make the solver's tolerance independent of the units.
    unit = np.linalg.norm(metric, axis=0)
    box, steps = (unit * (low - centre), unit * (high - centre)), _STEPS_PER_DIMENSION * len(centre)
    fit = lsq_linear(metric / unit, np.zeros(len(centre)), box, "bvls", 1e-14, max_iter=steps)
    return centre + fit.x / unit, bool(fit.success)


def cosine_frame(n: int, rank: int) -> Array:
    """Shape (n, rank), rank < n: orthonormal columns, each of which sums to zero."""
    angles = np.pi * np.outer(np.arange(n) + 0.5, np.arange(1, rank + 1)) / n
    return np.asarray(np.sqrt(2 / n) * np.cos(angles))


def log_share_loss(log_weights: Array, target: int) -> Array:
    """−log of the target's share of the weights, along the last axis."""
    own = log_weights[..., target, None]
    possible = np.isfinite(own)
    odds = np.logaddexp.reduce(log_weights - np.where(possible, own, 0), axis=-1)
    return np.where(possible[..., 0], odds, np.inf)


def descend_examples(
    problem: Problem,
    examples: Array,
    copies: Array,
    draws: Array,
    features: Callable[[Array], Array],
    score: Callable[[Array], tuple[float, Array]],
) -> Array:
    """Minimise `score`, which gives a value and a gradient, of `copies @ features(examples)`.

    Features depend on each example alone, so one finite difference serves every example.
    The examples may nearly coincide, so `draws` from the target set the units.
    """
    domain = problem.learner.domain
    unit = float(np.ptp(draws) / 4 or 1)
    # L-BFGS-B backs away from a high value, but gives up at an infinite one.
    ceiling = 10 * abs(score(copies @ features(examples))[0]) + 10

    def objective(scaled: Array) -> tuple[float, Array]:
        x, gradient = domain.clip(unit * scaled), np.zeros(scaled.shape)
        value, of_sums = score(copies @ features(x))
        for axis in np.ndindex(domain.shape):
            column, step = (slice(None), *axis), np.zeros(x.shape)
            step[column] = DIFFERENCE_STEP * np.maximum(np.abs(x[column]), 1e-2 * unit)
            up, down = domain.clip(x + step), domain.clip(x - step)
            rises = np.nan_to_num(features(up) - features(down), posinf=0, neginf=0)
            gradient[column] = copies * (rises @ of_sums) / (up - down)[column]
        return min(ceiling, value), np.nan_to_num(unit * gradient, posinf=0, neginf=0)

    moved = descend(problem, objective, examples / unit, domain.low / unit, domain.high / unit)
    return np.asarray(domain.clip(unit * moved))
