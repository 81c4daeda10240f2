"""Step 1 for a class of `NormalMean` learners, each of whose losses is |M (s − c)|² / 2 + k."""

import numpy as np

from tutelage.teaching.arrays import Array
from tutelage.teaching.problem import Problem
from tutelage.teaching.solvers.goal import Among
from tutelage.teaching.solvers.numerics import nearest_in_a_box


def relax(problem: Problem, n: float) -> tuple[Array, float]:
    """The best s, and a bound: the least of a weighted mean, which is a least-squares problem."""
    room = problem.learner
    centres, metrics = room.stack.quadratic(problem.target, n)
    low, high = (n * end for end in room.statistic_range())

    def losses(s: Array) -> Array:
        return np.asarray(room.pupil_losses(problem.target, np.array([n]), s[None])[0])

    def of_mean(weights: Array) -> tuple[Array, float]:
        origin, rows = weights @ centres, np.sqrt(weights)[:, None, None] * metrics
        Q, R = np.linalg.qr(np.vstack(rows))
        shift = np.linalg.solve(R, Q.T @ np.vecdot(rows, (centres - origin)[:, None]).ravel())
        s, converged = nearest_in_a_box(origin + shift, R, low, high)
        return s, float(weights @ losses(s)) if converged else -np.inf

    start, bound = of_mean(room.goal.weights)
    if not room.goal.worst:
        return start, bound
    unit = 1 / np.linalg.norm(metrics, axis=1).mean(axis=0)

    def scaled(z: Array, among: Among) -> tuple[Array, Array]:
        s, M = start + unit * z, metrics[among]
        misses = np.vecdot(M, (s - centres[among])[:, None])
        return losses(s)[among], unit * np.vecdot(M.mT, misses[:, None])

    box = (low - start) / unit, (high - start) / unit
    z, weights = room.goal.minimise(problem, scaled, np.zeros(len(start)), *box)
    return start + unit * z, max(bound, of_mean(weights)[1])
