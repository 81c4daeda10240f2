"""Minimisers and root finders, for one learner's loss or for the goal of a class."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import Bounds, linprog, lsq_linear, minimize, nnls
from scipy.special import digamma, softmax

from tutelage.teaching.arrays import Array
from tutelage.teaching.problem import Problem, beats

_HALVINGS = 60
_NEWTON_STEPS = 7
_GRID, _GRID_ROUNDS = np.linspace(0, 1, 9)[:, None], 23
DIFFERENCE_STEP = 1e-6
# SciPy's default of one step a dimension can stop short of the least, when coordinates correlate.
_STEPS_PER_DIMENSION = 100
_DESCENT = {"ftol": 1e-15, "gtol": 1e-10, "maxiter": 1_000}
_ROUGH_DESCENT = {"ftol": 1e-8, "gtol": 1e-5, "maxiter": 60}
DRAWS = 30  # from the target, which give `descend_examples` its units

# Places in the class; `EVERYONE` is all of them.
Among = Array | slice
EVERYONE = slice(None)
# From a point to these pupils' losses, (pupils,), and their gradients, (pupils, *point.shape).
Losses = Callable[[Array, Among], tuple[Array, Array]]
# From weights to a lesson, each pupil's impedance after it, and a bound on the weighted mean.
MeanSolver = Callable[[Array], tuple[Any, Array, float]]

# SLSQP's work is cubic in the variables. With more than this, the maximum is smoothed instead.
_SLSQP_VARIABLES, _ROUGH_SLSQP_VARIABLES = 150, 20
_TEMPERATURES = (1.0, 0.1, 1e-2, 1e-3, 1e-4)
_ROUNDS, _PUPILS_PER_ROUND = 20, 10
_TIE = 1e-7
# Stop when the bound could close no more than this share of its distance to the best lesson.
_SLACK = 0.02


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
