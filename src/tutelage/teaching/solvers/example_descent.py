"""Gradient descent on real-valued examples, within their domain."""

from collections.abc import Callable

import numpy as np

from tutelage.teaching.arrays import Array
from tutelage.teaching.problem import Problem
from tutelage.teaching.solvers.numerics import DIFFERENCE_STEP, descend

DRAWS = 30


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
