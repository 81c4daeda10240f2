"""Teaching the worst pupil by teaching weighted means of the pupils.

No weighted mean of the impedances is above the largest, so the least mean under any weights is a
lower bound. Cutting planes raise it: a linear programme finds the weights under which the lessons
so far do worst, and the best lesson for those weights joins them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import linprog

from tutelage.teaching.arrays import Array
from tutelage.teaching.problem import Problem, beats

# From weights to a lesson, each pupil's impedance after it, and a bound on the weighted mean.
MeanSolver = Callable[[Array], tuple[Any, Array, float]]

# Stop when the bound could close no more than this share of its distance to the best lesson.
_SLACK = 0.02


@dataclass(frozen=True)
class Mixture:
    """The greatest bound, and its weights on the pupils; the lessons, and their best shares."""

    bound: float
    weights: Array
    lessons: list[Any]
    shares: Array


def best_mixture(
    problem: Problem, solve: MeanSolver, weights: Array, rounds: int, ceiling: float | None = None
) -> Mixture:
    """Start from `weights`. If the lessons are relaxed ones, `ceiling` is the best real one."""
    lessons, scores = [], []
    bound, hardest, value, shares = -np.inf, weights, np.inf, np.ones(0)
    for _ in range(rounds):
        lesson, each, of_mean = solve(weights)
        lessons.append(lesson)
        scores.append(each)
        shares = np.append(shares, not len(shares))
        if of_mean > bound:
            bound, hardest = of_mean, weights
        best = np.max(scores, axis=1).min() if ceiling is None else ceiling
        if not (beats(bound, best) and np.isfinite([bound, *each]).all()) or problem.out_of_time:
            break
        before, (value, shares, weights) = value, _game(np.array(scores))
        if value - bound <= _SLACK * (best - bound):
            break
        # The programme's weights swing from side to side, so go half way while that makes progress.
        if beats(value, before):
            weights = (weights + hardest) / 2
    return Mixture(float(bound), hardest, lessons, shares)


def _game(scores: Array) -> tuple[float, Array, Array]:
    """The least largest score of a mixture of lessons, its shares, and the pupils' multipliers."""
    lessons, pupils = scores.shape
    offset, of_t = scores.max(axis=1).min(), np.append(np.zeros(lessons), 1)
    result = linprog(
        of_t,
        A_ub=np.c_[scores.T - offset, -np.ones(pupils)],
        b_ub=np.zeros(pupils),
        A_eq=[1 - of_t],
        b_eq=[1],
        bounds=[(0, None)] * lessons + [(None, None)],
    )
    if not result.success:  # scores too far apart for its tolerances: stop at the best lesson
        return -np.inf, np.eye(lessons)[np.argmin(scores.max(axis=1))], np.zeros(pupils)
    weights = np.maximum(-result.ineqlin.marginals, 0)
    return result.fun + offset, np.maximum(result.x[:-1], 0), weights / weights.sum()
