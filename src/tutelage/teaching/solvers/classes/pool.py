"""The lower bound for a pool, where the loss is the worst pupil's."""

from dataclasses import replace
from typing import Any

import numpy as np

from tutelage.teaching.arrays import Array, take
from tutelage.teaching.problem import Problem
from tutelage.teaching.solvers.classes.weighted_means import best_mixture
from tutelage.teaching.solvers.pool import lower_bound

_ROUNDS = 12


def relax_for_worst(
    problem: Problem, pupils: Any, chosen: list[int], best: float
) -> tuple[Array, float]:
    """As `lower_bound.relax`, whose gradient steps would stall where two pupils tie."""

    def losses(rows: Array) -> Array:
        used = np.flatnonzero(rows)
        posterior = pupils.absorb(take(problem.pool, used), rows[used])
        return np.array([pupil.loss(problem.target) for pupil in posterior.learners])

    def solve(weights: Array) -> tuple[Array, Array, float]:
        mean = replace(problem, learner=pupils.mean_under(weights))
        rows, bound = lower_bound.relax(mean, chosen, best)
        return rows, losses(rows) + problem.pool_costs @ rows, bound

    now = losses(np.bincount(np.array(chosen, np.intp), minlength=len(problem.pool_costs)) * 1.0)
    mixture = best_mixture(
        problem, solve, 1.0 * (np.arange(len(now)) == now.argmax()), _ROUNDS, best
    )
    return mixture.shares @ np.array(mixture.lessons), mixture.bound
