"""A lower bound for a pool: let each row have any weight from 0 to 1.

The impedance is convex in the weights, so it lies above its tangent at any of them, and the least
of that tangent (the value less the Frank-Wolfe gap) bounds every lesson. The weights are improved
by projected gradient steps of Barzilai and Borwein's length.
"""

import math
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import brentq

from tutelage.teaching.arrays import Array, count, take
from tutelage.teaching.problem import Problem, beats

_STEPS = 200
_HALVINGS = 30
# A step may rise, but not above the highest of this many last values.
_MEMORY = 8
# Stop when the bound could close no more than this share of its distance to the lesson.
_SLACK = 0.01


def relax(
    problem: Problem, chosen: Sequence[int], best: float, most: int | None = None
) -> tuple[Array, float]:
    """Weights near the best, from those of a lesson with impedance `best`; and the bound.

    Given `most`, a row may be shown many times, in a lesson of up to that many.
    """
    weights = np.bincount(np.array(chosen, np.intp), minlength=count(problem.pool)).astype(float)
    value, gradient = _value(problem, weights), _gradient(problem, weights)
    bound, rate, recent = -math.inf, 1.0, deque([value], _MEMORY)
    for _ in range(_STEPS):
        if gradient is None:
            break
        bound = max(
            bound, value + _least_of_tangent(gradient, problem.size, most) - gradient @ weights
        )
        if problem.out_of_time or not beats(bound, best) or value - bound < _SLACK * (best - bound):
            break
        move = _project(weights - rate * gradient, problem.size, most or 1) - weights
        for _ in range(_HALVINGS):
            if (value := _value(problem, weights + move)) <= max(recent) + 1e-4 * gradient @ move:
                break
            move /= 2
        else:
            break
        weights, before, gradient = weights + move, gradient, _gradient(problem, weights + move)
        if gradient is not None:
            curvature = move @ (gradient - before)
            rate = min(move @ move / curvature if curvature > 0 else 10 * rate, 1e10)
        recent.append(value)
    return weights, float(bound)


def _posterior(problem: Problem, weights: Array) -> Any:
    used = np.flatnonzero(weights > 0)
    return problem.learner.absorb(take(problem.pool, used), weights[used])


def _value(problem: Problem, weights: Array) -> float:
    return float(_posterior(problem, weights).loss(problem.target) + problem.pool_costs @ weights)


def _gradient(problem: Problem, weights: Array) -> Array | None:
    gradient = _posterior(problem, weights).loss_gradient(problem.target, problem.pool)
    if gradient is None or not np.isfinite(gradient).all():
        return None
    return np.asarray(gradient + problem.pool_costs)


def _least_of_tangent(gradient: Array, size: int | None, most: int | None) -> float:
    if most is not None:
        return float(most * min(gradient.min(), 0) if size is None else size * gradient.min())
    if size is None:
        return float(np.minimum(gradient, 0).sum())
    return float(np.partition(gradient, size - 1)[:size].sum())


def _project(weights: Array, size: int | None, cap: int) -> Array:
    """The nearest weights from 0 to `cap`, which sum to `size` if there is one."""

    def shifted(shift: float) -> Array:
        return np.asarray(np.clip(weights - shift, 0, cap))

    if size is None:
        return shifted(0)
    low, high = weights.min() - cap - 1, weights.max() + 1
    return shifted(brentq(lambda shift: shifted(shift).sum() - size, low, high, disp=False))
