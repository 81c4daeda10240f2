"""The points that favour one model most over the others, for `ModelChoice`.

A grid over the bounds becomes a pool whose rows may repeat, and what is chosen from it is then
refined off the grid. Nothing can be proved of an unknown density between the grid's points, so a
bound is claimed only where the grid holds every possible example, or the models are normal.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import softmax
from scipy.stats import norm, qmc

from tutelage.teaching import capacity
from tutelage.teaching.arrays import Array, take
from tutelage.teaching.problem import Problem, SolverResult, beats
from tutelage.teaching.solvers.numerics import DRAWS, descend_examples, log_share_loss
from tutelage.teaching.solvers.pool import best_rows, longest

_GRID = 1_024
_QUANTILES = 128
_UNPROVED = "The points come from a grid search, which gives no proof for these densities."


def best_points(problem: Problem, pupils: Sequence[Any]) -> SolverResult:
    """The grid is the first pupil's. Only one learner's points are refined."""
    first, alone = pupils[0], len(pupils) == 1
    gridded = replace(problem, pool=_grid(replace(problem, learner=first)), repeats=True)
    whole = first.domain.cardinality <= capacity.SUBSETS
    slack = 0.0 if whole else _slack(first, gridded.pool) if alone else math.inf
    if alone and len(first.models) == 2:
        return _with_what_is_known(problem, _against_one(gridded), slack)
    rows, bound, proved = best_rows(gridded, may_enumerate=whole)
    capacity.require_room(len(rows), first.domain.width)
    points = take(gridded.pool, rows)
    if slack:
        bound -= longest(gridded, gridded.impedance_of(points)) * slack
    if alone:
        points = _refine(problem, points, partial(_loss_and_gradient, problem))
    return _with_what_is_known(problem, SolverResult(points, bound, proved), slack)


def _with_what_is_known(problem: Problem, solution: SolverResult, slack: float) -> SolverResult:
    """If nothing is known off the grid, the only bound is that the loss is never negative."""
    least = min(problem.learner.loss(problem.target), problem.cost)
    bound = least if problem.size is None else problem.cost * problem.size
    if slack < math.inf:
        return replace(solution, bound=max(bound, solution.bound))
    proved = problem.size == 0 or not beats(bound, problem.impedance_of(solution.examples))
    return SolverResult(solution.examples, bound, proved, note="" if proved else _UNPROVED)


def _against_one(problem: Problem) -> SolverResult:
    """Copies of the point with the best likelihood ratio: n of them score log(1 + exp(a + n b))."""
    learner, target = problem.learner, problem.target
    gradient = np.where(np.arange(2) == target, -1.0, 1.0)
    point = problem.pool[[np.argmin(_log_odds(learner.log_likelihoods(problem.pool), target))]]
    point = _refine(problem, point, lambda evidence: (_log_odds(evidence, target), gradient))
    a = _log_odds(learner.log_weights, target)
    b = _log_odds(learner.log_likelihoods(point)[0], target)
    n = _best_copies(a, b, problem.cost) if problem.size is None else problem.size
    capacity.require_room(n, learner.domain.width)
    return SolverResult(np.repeat(point, n, axis=0), proved=not problem.out_of_time)


def _best_copies(a: float, b: float, cost: float) -> int:
    sizes = [0, 1]
    if -math.inf < b < -cost:
        # The slope b / (1 + exp(−a − n b)) + cost is zero here.
        real = max(0, (np.log(-b / cost - 1) + a) / -b)
        capacity.require_room(real)
        sizes += [math.floor(real), math.ceil(real)]
    return min(sizes, key=lambda n: np.logaddexp(0, a + (n * b if n else 0)) + cost * n)


def _loss_and_gradient(problem: Problem, evidence: Array) -> tuple[float, Array]:
    log_weights = problem.learner.log_weights + evidence
    gradient = softmax(log_weights) - (np.arange(len(evidence)) == problem.target)
    return float(log_share_loss(log_weights, problem.target)), gradient


def _log_odds(log_weights: Array, target: int) -> Any:
    """Of the other model against the target."""
    return log_weights[..., 1 - target] - log_weights[..., target]


def _refine(
    problem: Problem, points: Array, score: Callable[[Array], tuple[float, Array]]
) -> Array:
    """Descend on `score`, a function of each model's total log likelihood, with its gradient."""
    learner, domain = problem.learner, problem.learner.domain
    if domain.integer or not len(points):
        return points
    distinct, places, copies = np.unique(points, axis=0, return_inverse=True, return_counts=True)
    draws = _near_model(problem, problem.target, DRAWS)
    moved = descend_examples(problem, distinct, copies, draws, learner.log_likelihoods, score)
    return np.asarray(min(points, moved[places.ravel()], key=problem.impedance_of))


def _grid(problem: Problem) -> Array:
    """Points that the target allows: all over the bounds, and more where each model has mass."""
    learner, domain = problem.learner, problem.learner.domain
    if not np.isfinite([domain.low, domain.high]).all():
        raise ValueError(
            "Without bounds there may be no best lesson, since points further out can teach "
            "more at the same cost. Give the learner finite bounds, or give a pool."
        )
    if domain.cardinality <= capacity.SUBSETS:
        points = domain.values()
    else:
        draws = [_near_model(problem, m, _QUANTILES) for m in range(len(learner.models))]
        even = qmc.Sobol(domain.width, scramble=False).random(_GRID).reshape(_GRID, *domain.shape)
        spread = domain.low + even * (domain.high - domain.low)
        points = np.unique(domain.clip(np.concatenate([spread, [domain.high], *draws])), axis=0)
    log_likelihoods = learner.log_likelihoods(points)
    usable = (log_likelihoods < np.inf).all(axis=1) & (log_likelihoods[:, problem.target] > -np.inf)
    if not usable.any():
        raise ValueError(
            "The target model gives no point within the bounds any density. Widen them."
        )
    return np.asarray(points[usable])


def _near_model(problem: Problem, model: int, size: int) -> Array:
    """Draws clipped to the bounds, where the model may have no mass at all."""
    learner = problem.learner
    points = learner.models[model].rvs(size=size, random_state=problem.rng())
    return np.asarray(learner.domain.clip(np.reshape(points, (size, *learner.domain.shape))))


def _slack(learner: Any, grid: Array) -> float:
    """The most that an example off the grid could gain over a mixture of its neighbours."""
    if not all(isinstance(getattr(m, "dist", None), type(norm)) for m in learner.models):
        return math.inf
    # A parabola of curvature q lies at most q h² / 8 below a chord of length h.
    curvature = np.ptp([1 / model.var() for model in learner.models])
    return float(curvature * np.diff(grid).max() ** 2 / 8)
