"""The points that speak most strongly for one model against the others.

A grid over the bounds becomes a pool whose rows may repeat, and what is chosen from it is then
refined off the grid. Nothing can be proved of an unknown density between the grid's points, so a
bound is claimed only where the grid holds every possible example, or the models are normal.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.stats import qmc

from tutelage.teaching import limits, pool_bound
from tutelage.teaching.arrays import Array
from tutelage.teaching.finite import losses_of
from tutelage.teaching.numerics import descend
from tutelage.teaching.pool import PoolScorer, enumerate_if_few
from tutelage.teaching.problem import Problem, Solution
from tutelage.teaching.search import Search

_GRID = 1_024
_QUANTILES = 128
_ROUNDS = 100
_DIFFERENCE_STEP = 1e-6
_UNPROVED = "The points come from a search of the bounds, which proves nothing of these densities."


def strongest(problem: Problem) -> Solution:
    learner = problem.learner
    gridded = replace(problem, pool=_grid(problem))
    slack = _slack(learner, gridded.pool)
    solution = _against_one(gridded) if len(learner.models) == 2 else _against_many(gridded, slack)
    if slack < math.inf:
        return solution
    # The loss is never negative.
    least = min(learner.loss(problem.target), problem.cost)
    bound = least if problem.size is None else problem.cost * problem.size
    return Solution(solution.examples, bound, proved=problem.size == 0, note=_UNPROVED)


def _against_one(problem: Problem) -> Solution:
    """Copies of the point with the best likelihood ratio: n of them score log(1 + eᵃ⁺ⁿᵇ)."""
    learner, target = problem.learner, problem.target
    ratios = _log_odds(learner.log_likelihoods(problem.pool), target)
    point = problem.pool[[np.argmin(ratios)]]
    point = _refine(
        problem,
        point,
        lambda evidence: (_log_odds(evidence, target), np.where(np.arange(2) == target, -1.0, 1.0)),
    )
    a, b = (
        _log_odds(learner.log_weights, target),
        _log_odds(learner.log_likelihoods(point)[0], target),
    )
    n = problem.size
    if n is None:
        # The slope b / (1 + e⁻ᵃ⁻ⁿᵇ) + cost is zero at this n, if anywhere.
        real = (
            max(0, (np.log(-b / problem.cost - 1) + a) / -b) if -np.inf < b < -problem.cost else 0
        )
        limits.require_room(real)
        sizes = {0, 1, math.floor(real), math.ceil(real)}
        n = min(sizes, key=lambda n: np.logaddexp(0, a + (n and n * b)) + problem.cost * n)
    limits.require_room(n, learner.domain.width)
    return Solution(np.repeat(point, n, axis=0), proved=True)


def _against_many(problem: Problem, slack: float) -> Solution:
    """Round the best real weights on the grid, swap while that helps, and refine."""
    learner, scorer, size = problem.learner, PoolScorer(problem), problem.size
    first = int(np.argmin(scorer.after_adding([])))
    best = [first] * (size or 0)
    # A longer lesson would cost more than showing nothing loses.
    most = (
        size
        if size is not None
        else math.floor(min(scorer.objective([]) / problem.cost, limits.EXAMPLES))
    )
    weights, bound = pool_bound.relax(problem, best, scorer.objective(best), most)
    limits.require_room(weights.sum(), learner.domain.width)
    shares = np.diff(np.floor(np.cumsum(weights) + 0.5), prepend=0).astype(int)
    rounded = np.repeat(np.arange(len(weights)), shares).tolist()
    search = Search(scorer, max_rounds=_ROUNDS, deadline=problem.deadline, repeats=True)
    starts = [best, rounded] if size is None or len(rounded) == size else [best]
    ends = (search.improve(start, max_size=most if size is None else None) for start in starts)
    best = min(ends, key=scorer.objective)
    if size is None:
        most = math.floor(min(most, scorer.objective(best) / problem.cost))
    bound = max(bound, pool_bound.relax(problem, best, scorer.objective(best), most)[1])
    proved = False
    if learner.domain.integer or not most:
        best, proved = enumerate_if_few(scorer, best, most, repeats=True)

    def loss_and_slopes(evidence: Array) -> tuple[Any, Array]:
        log_weights = learner.log_weights + evidence
        beliefs = np.exp(log_weights - np.logaddexp.reduce(log_weights))
        return losses_of(log_weights, problem.target), beliefs - (
            np.arange(len(beliefs)) == problem.target
        )

    points = _refine(problem, problem.pool[np.array(best, dtype=np.intp)], loss_and_slopes)
    return Solution(points, bound - most * slack if slack < math.inf else -math.inf, proved)


def _log_odds(log_weights: Array, target: int) -> Any:
    """Of the other model against the target."""
    return log_weights[..., 1 - target] - log_weights[..., target]


def _refine(problem: Problem, points: Array, score: Any) -> Array:
    """Descend on `score`, a function of each model's total log likelihood, with its slopes."""
    learner, domain = problem.learner, problem.learner.domain
    if domain.integer or not len(points):
        return points
    distinct, places, copies = np.unique(points, axis=0, return_inverse=True, return_counts=True)
    span = domain.high - domain.low

    def objective(scaled: Array) -> tuple[float, Array]:
        x, gradient = domain.clip(scaled * span), np.zeros(scaled.shape)
        value, slopes = score(copies @ learner.log_likelihoods(x))
        for axis in np.ndindex(domain.shape):
            column, step = (slice(None), *axis), np.zeros(x.shape)
            step[column] = _DIFFERENCE_STEP * span[axis]
            up, down = domain.clip(x + step), domain.clip(x - step)
            rises = np.nan_to_num(
                learner.log_likelihoods(up) - learner.log_likelihoods(down), posinf=0, neginf=0
            )
            gradient[column] = copies * (rises @ slopes) * span[axis] / (up - down)[column]
        return float(value), gradient

    moved = descend(problem, objective, distinct / span, domain.low / span, domain.high / span)
    refined = domain.clip(moved * span)[places.ravel()]
    return np.asarray(min(points, refined, key=problem.impedance_of))


def _grid(problem: Problem) -> Array:
    """Points that the target allows: all over the bounds, and more where each model has mass."""
    learner, domain = problem.learner, problem.learner.domain
    if domain.cardinality <= limits.SUBSETS:
        points = domain.values()
    else:
        draws = [learner.sample(m, _QUANTILES, problem.rng()) for m in range(len(learner.models))]
        even = qmc.Sobol(domain.width, scramble=False).random(_GRID).reshape(_GRID, *domain.shape)
        spread = domain.low + even * (domain.high - domain.low)
        points = np.unique(domain.clip(np.concatenate([spread, [domain.high], *draws])), axis=0)
    log_likelihoods = learner.log_likelihoods(points)
    usable = np.isfinite(log_likelihoods[:, problem.target]) & (log_likelihoods < np.inf).all(
        axis=1
    )
    if not usable.any():
        raise ValueError(
            "The target model gives no point within the bounds any density. Widen them."
        )
    return np.asarray(points[usable])


def _slack(learner: Any, grid: Array) -> float:
    """How much more one example could say than a blend of its neighbours on the grid."""
    if learner.domain.cardinality <= limits.SUBSETS:
        return 0.0
    if learner.domain.shape or any(
        getattr(getattr(m, "dist", None), "name", "") != "norm" for m in learner.models
    ):
        return math.inf
    # A parabola of curvature q sags at most q h² / 8 below a chord of length h.
    curvature = np.ptp([1 / model.var() for model in learner.models])
    return float(curvature * np.diff(grid).max() ** 2 / 8)
