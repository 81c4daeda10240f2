"""Choosing among real rows: every subset if there are few, and otherwise a search and a bound."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain, combinations, combinations_with_replacement

import numpy as np

from tutelage.teaching import capacity
from tutelage.teaching.arrays import Array, count, take
from tutelage.teaching.efforts import Separation
from tutelage.teaching.problem import Problem, SolverResult, beats
from tutelage.teaching.solvers.pool.search import Search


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
