"""Step 1 for the worst pupil of any conjugate family."""

from dataclasses import replace

import numpy as np

from tutelage.teaching.arrays import Array
from tutelage.teaching.problem import Problem
from tutelage.teaching.solvers.conjugate import relaxation
from tutelage.teaching.solvers.goal import Among
from tutelage.teaching.solvers.numerics import DIFFERENCE_STEP


def relax(problem: Problem, n: float) -> tuple[Array, float]:
    """The best real s, and a bound.

    The general optimiser can stop at a kink, where two pupils tie. So the bound is that of the
    weighted mean that is least at the same s, which is smooth.
    """
    room = problem.learner

    def of_mean(weights: Array) -> tuple[Array, float]:
        return relaxation.minimise(replace(problem, learner=room.mean_under(weights)), n)

    start, _ = of_mean(room.goal.weights)
    unit, axes = np.sqrt(np.abs(start) + 1), np.eye(len(start))
    low, high = (n * end / unit for end in room.statistic_range())

    def losses(z: Array, among: Among) -> tuple[Array, Array]:
        step = DIFFERENCE_STEP * (1 + np.abs(z))
        up, down = np.minimum(z + step * axes, high), np.maximum(z - step * axes, low)
        points = unit * np.vstack([z, up, down])
        values = room.pupil_losses(problem.target, np.full(len(points), n), points)[:, among]
        rises = (values[1 : len(z) + 1] - values[len(z) + 1 :]).T / np.diag(up - down)
        return values[0], np.nan_to_num(rises, posinf=0, neginf=0)

    _, weights = room.goal.minimise(problem, losses, start / unit, low, high)
    s, bound = of_mean(weights)
    return min(s, start, key=lambda sums: room.loss_after(problem.target, n, sums)), bound
