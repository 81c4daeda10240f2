"""How the losses of several pupils make one loss, and how to minimise it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import Bounds, linprog, minimize, nnls
from scipy.special import softmax

from tutelage.teaching.arrays import Array
from tutelage.teaching.problem import Problem, beats
from tutelage.teaching.solvers.numerics import descend

# Places in the class; `EVERYONE` is all of them.
Among = Array | slice
EVERYONE = slice(None)
# From a point to these pupils' losses, (pupils,), and their gradients, (pupils, *point.shape).
Losses = Callable[[Array, Among], tuple[Array, Array]]

# SLSQP's work is cubic in the variables. With more than this, the maximum is smoothed instead.
_SLSQP_VARIABLES, _ROUGH_SLSQP_VARIABLES = 150, 20
_TEMPERATURES = (1.0, 0.1, 1e-2, 1e-3, 1e-4)
_ROUNDS, _PUPILS_PER_ROUND = 20, 10
_TIE = 1e-7
# From weights to a lesson, each pupil's impedance after it, and a bound on the weighted mean.
MeanSolver = Callable[[Array], tuple[Any, Array, float]]

# Stop when the bound could close no more than this share of its distance to the best lesson.
_SLACK = 0.02


@dataclass(frozen=True, eq=False)
class Goal:
    """The largest of the pupils' losses, or their mean under positive weights that sum to 1."""

    weights: Array
    worst: bool = False

    def combine(self, losses: Array) -> Array:
        """Over the last axis, which is that of the pupils."""
        return np.asarray(losses.max(axis=-1) if self.worst else losses @ self.weights)

    def minimise(
        self,
        problem: Problem,
        losses: Losses,
        start: Array,
        low: Any = -np.inf,
        high: Any = np.inf,
        *,
        rough: bool = False,
    ) -> tuple[Array, Array]:
        """A local minimum within a box, and weights under which it is that of the mean too.

        A weighted mean is never above the maximum, so the least mean under any weights is a lower
        bound for the worst pupil. These weights make it tight where the losses are convex.
        """
        box = np.broadcast_to(low, start.shape), np.broadcast_to(high, start.shape)
        down = partial(descend, problem, low=box[0], high=box[1], rough=rough)
        if not self.worst:
            return down(partial(self._mean, losses), start), self.weights
        if start.size <= (_ROUGH_SLSQP_VARIABLES if rough else _SLSQP_VARIABLES):
            point = _minimise_largest(problem, losses, start, *box)
            return point, _multipliers(losses, point, *box)
        for temperature in _TEMPERATURES[: 2 if rough else None]:
            start = down(partial(_soft_maximum, losses, temperature), start)
        return start, softmax(losses(start, EVERYONE)[0] / temperature)

    def _mean(self, losses: Losses, point: Array) -> tuple[float, Array]:
        values, gradients = losses(point, EVERYONE)
        return float(values @ self.weights), np.einsum("p,p...->...", self.weights, gradients)


ONE_LEARNER = Goal(np.ones(1))


def _soft_maximum(losses: Losses, temperature: float, point: Array) -> tuple[float, Array]:
    values, gradients = losses(point, EVERYONE)
    shares = np.exp((values - values.max()) / temperature)
    gradient = np.einsum("p,p...->...", shares / shares.sum(), gradients)
    return float(values.max() + temperature * np.log(shares.sum())), gradient


def _minimise_largest(
    problem: Problem, losses: Losses, point: Array, low: Array, high: Array
) -> Array:
    """Few pupils are ever the worst, so solve for some, add those that end worse, and repeat."""
    values = losses(point, EVERYONE)[0]
    best, watched = values.max(), np.empty(0, dtype=np.intp)
    for _ in range(_ROUNDS):
        if problem.out_of_time:
            break
        watched = np.union1d(watched, np.argsort(-values)[:_PUPILS_PER_ROUND])
        rival = _epigraph(losses, watched, point, low, high)
        values = losses(rival, EVERYONE)[0]
        gain = best - values.max()
        if gain > 0:
            point, best = rival, values.max()
        # SLSQP can stop early after a long way, so a large gain earns another run.
        if np.argmax(values) in watched and not gain > 1:
            break
    return point


def _epigraph(losses: Losses, pupils: Array, start: Array, low: Array, high: Array) -> Array:
    """Minimise t over x = (point, t), where no pupil's loss is above t."""
    offset = losses(start, pupils)[0].max()
    latest: dict[bytes, tuple[Array, Array]] = {}

    def margins(x: Array) -> tuple[Array, Array]:
        if (key := x.tobytes()) not in latest:
            values, gradients = losses(x[:-1].reshape(start.shape), pupils)
            jacobian = np.c_[-gradients.reshape(len(pupils), -1), np.ones(len(pupils))]
            latest.clear()
            latest[key] = x[-1] - (values - offset), jacobian
        return latest[key]

    of_t = np.append(np.zeros(start.size), 1.0)
    result = minimize(
        lambda x: (x[-1], of_t.copy()),
        np.append(start, 0),
        jac=True,
        method="SLSQP",
        bounds=Bounds(np.append(low, -np.inf), np.append(high, np.inf)),
        constraints={
            "type": "ineq",
            "fun": lambda x: margins(x)[0],
            "jac": lambda x: margins(x)[1],
        },
        # A tolerance as fine as the losses' rounding makes the line search wander.
        options={"ftol": 1e-11, "maxiter": 200},
    )
    end = np.clip(result.x[:-1].reshape(start.shape), low, high)
    return end if np.isfinite(end).all() else start


def _multipliers(losses: Losses, point: Array, low: Array, high: Array) -> Array:
    """Weights on the worst pupils under which their gradients cancel, or point out of the box."""
    values, gradients = losses(point, EVERYONE)
    tied = np.flatnonzero(values >= values.max() - _TIE * (1 + abs(values.max())))
    weights = np.zeros(len(values))
    if len(tied) == 1 or not np.isfinite(gradients[tied]).all():
        weights[np.argmax(values)] = 1
        return weights
    columns, axes = gradients[tied].reshape(len(tied), -1), np.eye(point.size)
    normals = [-axes[np.ravel(point - low < _TIE)], axes[np.ravel(high - point < _TIE)]]
    directions = np.vstack([columns / (np.abs(columns).max() or 1), *normals])
    system = np.vstack([directions.T, np.arange(len(directions)) < len(tied)])
    weights[tied] = nnls(system, np.append(np.zeros(point.size), 1))[0][: len(tied)]
    return np.asarray(weights / weights.sum())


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
    """Teach the worst pupil by teaching weighted means of the pupils, starting from `weights`.

    Cutting planes raise the bound that a mean gives: a linear programme finds the weights under
    which the lessons so far do worst, and the best lesson for those weights joins them. If the
    lessons are relaxed ones, `ceiling` is the best real one.
    """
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
