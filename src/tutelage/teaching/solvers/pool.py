"""Choosing among real rows: every subset if there are few, and otherwise a search and a bound."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain, combinations, combinations_with_replacement
from typing import Any

import numpy as np
from scipy.optimize import brentq

from tutelage.teaching import capacity
from tutelage.teaching.arrays import Array, count, take
from tutelage.teaching.problem import Problem, Separation, SolverResult, beats
from tutelage.teaching.solvers.goal import best_mixture
from tutelage.teaching.solvers.search import Search

_STEPS = 200
_HALVINGS = 30
# A step may rise, but not above the highest of this many last values.
_MEMORY = 8
# Stop when the bound could close no more than this share of its distance to the lesson.
_SLACK = 0.01
_WORST_ROUNDS = 12


@dataclass(frozen=True)
class PoolScorer:
    """The impedance of rows of the problem's pool."""

    problem: Problem

    def objective(self, chosen: Sequence[int]) -> float:
        indices = np.asarray(chosen, dtype=np.intp)
        return self.problem.impedance_of(take(self.problem.pool, indices), indices)

    def after_adding(self, chosen: Sequence[int]) -> Array:
        """Up to a constant; rows that the time limit leaves unscored come last."""
        problem, examples = self.problem, take(self.problem.pool, chosen)
        if problem.default_loss and (
            problem.effort is None or isinstance(problem.effort, Separation)
        ):
            scores = problem.posterior(examples).losses_if_added(problem.target, problem.pool)
            if problem.effort is not None:
                scores = scores + problem.effort.if_added(examples, problem.pool)
            return np.asarray(scores + problem.pool_costs)
        scores = np.full(count(problem.pool), np.inf)
        for row in np.setdiff1d(np.arange(len(scores)), chosen):
            if problem.out_of_time:
                break
            scores[row] = self.objective([*chosen, row])
        return scores


def choose(problem: Problem) -> SolverResult:
    """The best rows of the pool, each at most once, in teaching order."""
    linear = problem.default_loss and problem.effort is None
    one_cost = linear and problem.row_costs is None
    exact: SolverResult | None = problem.learner.choose(problem) if one_cost else None
    if exact:
        return exact
    scorer, rows = PoolScorer(problem), count(problem.pool)
    search = Search(scorer, deadline=problem.deadline)
    chosen = search.choose(
        rows if problem.size is None else problem.size, or_fewer=problem.size is None
    )
    if problem.out_of_time:
        # Rows added at the time limit are scored in one sweep, so they are alike and can teach
        # far worse than a sample.
        sample = problem.rng().choice(rows, len(chosen), replace=False).tolist()
        chosen = min(chosen, sample, key=scorer.objective)
    chosen, proved = enumerate_if_few(scorer, chosen, rows)
    bound = -math.inf
    if linear and not proved:
        chosen, bound = _with_a_bound(problem, search, chosen)
    return problem.rows(_in_teaching_order(problem, sorted(chosen)), bound, proved)


def _with_a_bound(problem: Problem, search: Search, chosen: list[int]) -> tuple[list[int], float]:
    """The bound's heaviest rows are a second start, which often escapes a local minimum."""
    value = search.scorer.objective(chosen)
    weights, bound = problem.learner.relax_pool(problem, chosen, value)
    if bound == -math.inf or not beats(bound, value):
        return chosen, bound
    heaviest = np.argsort(-weights, kind="stable")[: problem.size or round(weights.sum())]
    rival = search.improve(heaviest.tolist(), max_size=None if problem.size else len(weights))
    return min(chosen, rival, key=search.scorer.objective), bound


def _in_teaching_order(problem: Problem, chosen: list[int]) -> list[int]:
    """The chosen rows are a pool of their own, so the rest need not be scored again."""
    costs = None if problem.row_costs is None else problem.row_costs[chosen]
    scorer = PoolScorer(replace(problem, pool=take(problem.pool, chosen), row_costs=costs))
    order = Search(scorer, deadline=problem.deadline).in_teaching_order(range(len(chosen)))
    return [chosen[place] for place in order]


def enumerate_if_few(
    scorer: PoolScorer, best: list[int], most: int, *, repeats: bool = False
) -> tuple[list[int], bool]:
    """The best of all lessons of up to `most` rows, or `best`; and whether all were tried."""
    problem, rows = scorer.problem, count(scorer.problem.pool)
    sizes = range(most + 1) if problem.size is None else [problem.size]
    numbers = (_ways(rows + n - 1 if repeats else rows, n) for n in sizes)
    if any(total > capacity.SUBSETS for total in accumulate(numbers)):
        return best, False
    pick = combinations_with_replacement if repeats else combinations
    lessons: Iterator[Sequence[int]] = chain.from_iterable(pick(range(rows), n) for n in sizes)
    least = scorer.objective(best)
    for lesson in lessons:
        if problem.out_of_time:
            return best, False
        if beats(value := scorer.objective(lesson), least):
            best, least = list(lesson), value
    return best, True


def _ways(rows: int, n: int) -> float:
    """The number of ways to pick n rows; infinity where it is far past any limit."""
    return math.comb(rows, n) if min(n, rows - n) < 64 else math.inf


def relax_rows(
    problem: Problem, chosen: Sequence[int], best: float, most: int | None = None
) -> tuple[Array, float]:
    """Weights near the best, from those of a lesson with impedance `best`; and the bound.

    Each row has any weight from 0 to 1. The impedance is convex in the weights, so it lies above
    its tangent at any of them, and the least of that tangent (the value less the Frank-Wolfe gap)
    bounds every lesson. The weights move by projected gradient steps of Barzilai and Borwein's
    length. Given `most`, a row may be shown many times, in a lesson of up to that many.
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


def relax_for_worst(
    problem: Problem, pupils: Any, chosen: list[int], best: float
) -> tuple[Array, float]:
    """As `relax_rows`, whose gradient steps would stall where two pupils tie."""

    def losses(rows: Array) -> Array:
        used = np.flatnonzero(rows)
        posterior = pupils.absorb(take(problem.pool, used), rows[used])
        return np.array([pupil.loss(problem.target) for pupil in posterior.learners])

    def solve(weights: Array) -> tuple[Array, Array, float]:
        mean = replace(problem, learner=pupils.mean_under(weights))
        rows, bound = relax_rows(mean, chosen, best)
        return rows, losses(rows) + problem.pool_costs @ rows, bound

    now = losses(np.bincount(np.array(chosen, np.intp), minlength=len(problem.pool_costs)) * 1.0)
    mixture = best_mixture(
        problem, solve, 1.0 * (np.arange(len(now)) == now.argmax()), _WORST_ROUNDS, best
    )
    return mixture.shares @ np.array(mixture.lessons), mixture.bound
