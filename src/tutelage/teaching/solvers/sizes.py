"""The best number of examples: a convex bound says which sizes are worth solving."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from heapq import merge
from itertools import count
from typing import Any

from scipy.optimize import minimize_scalar

from tutelage.teaching import capacity
from tutelage.teaching.problem import Problem, SolverResult, beats

# Where there is no proof and the best size is small, this many sizes each side are tried too.
_NEIGHBOURS, _SMALL = 4, 100
_SIZE_TOLERANCE = 1e-5


@dataclass(frozen=True)
class SizeResult:
    """The best found at one size. Its figures leave out the cost per example."""

    value: float
    bound: float
    build: Callable[[], Any]


def least_size(value: Callable[[float], float], width: int) -> float:
    """The real n > 0 at which a convex function is least, for examples of `width` numbers."""
    n, here = 1.0, value(1.0)
    while (further := value(2 * n)) < here:
        capacity.require_room(n, width)
        n, here = 2 * n, further
    bracket = (n / 2 if n > 1 else 0.0, 2 * n)
    best = float(minimize_scalar(value, bounds=bracket, options={"xatol": _SIZE_TOLERANCE}).x)
    capacity.require_room(best, width)
    return best


def best_over_sizes(
    problem: Problem,
    relaxed: Callable[[float], float],
    attempt: Callable[[int], SizeResult],
    nothing: Any,
    width: int,
) -> SolverResult:
    """The best of the attempts, or `nothing`, the empty lesson.

    `relaxed(n)` is convex in n > 0, and no attempt at n goes below it. Neither is certain under a
    user's effort function, so there it only says where to start.
    """
    empty = problem.impedance_of(nothing)
    sizes = _Sizes(problem, attempt, {0: SizeResult(empty, empty, lambda: nothing)})
    if problem.size is not None:
        capacity.require_room(problem.size, width)
        sizes.value(problem.size)
        return sizes.solution(problem.size, [problem.size], math.inf)

    @cache
    def bound(n: float) -> float:
        return relaxed(n) + problem.cost * n

    centre = max(1, math.floor(least_size(bound, width)))
    sizes.descend(centre, min(capacity.EXAMPLES, capacity.NUMBERS // width))
    untried = -math.inf
    if problem.effort is None:
        untried = sizes.exhaust(merge(range(centre, 0, -1), count(centre + 1), key=bound), bound)
    if not sizes.provable or untried == -math.inf:
        sizes.try_neighbours()
    return sizes.solution(sizes.best, list(sizes.tried), untried)


class _Sizes:
    """The sizes tried so far, the best of them, and the least that any of them might reach."""

    def __init__(
        self, problem: Problem, attempt: Callable[[int], SizeResult], tried: dict[int, SizeResult]
    ) -> None:
        self.problem, self.attempt, self.tried = problem, attempt, tried
        self.best, self.floor = 0, tried[0].bound

    @property
    def provable(self) -> bool:
        return not beats(self.floor, self.value(self.best))

    def value(self, n: int) -> float:
        """The impedance at this size, which is solved if it has not been."""
        cost = self.problem.cost * n
        if n not in self.tried:
            self.tried[n] = self.attempt(n)
            self.floor = min(self.floor, self.tried[n].bound + cost)
            if self.tried[n].value + cost < self.value(self.best):
                self.best = n
        return self.tried[n].value + cost

    def descend(self, n: int, most: int) -> None:
        """Walk downhill from n, with steps that double on success and halve on failure."""
        here = self.value(n)
        # A loose relaxation may be least far from the best size, so start with a long step.
        step = max(1, n // 2) if here - self.floor > self.problem.cost * n / 10 else 1
        while step and not self.problem.out_of_time:
            rivals = (m for m in (n + step, n - step) if 0 < m <= most)
            better = next((m for m in rivals if beats(self.value(m), here)), None)
            if better is None:
                step //= 2
            else:
                n, here, step = better, self.value(better), 2 * step

    def exhaust(self, by_bound: Iterable[int], bound: Callable[[float], float]) -> float:
        """Try sizes that may be better, while a proof is possible. Return a bound on the rest."""
        for n in (n for n in by_bound if n not in self.tried):
            if self.problem.out_of_time or not (
                self.provable and beats(bound(n), self.value(self.best))
            ):
                break
            self.value(n)
        return bound(n)

    def try_neighbours(self) -> None:
        centre = None
        while self.best != centre and self.best <= _SMALL:
            centre = self.best
            for n in range(max(1, centre - _NEIGHBOURS), centre + _NEIGHBOURS + 1):
                if not self.problem.out_of_time:
                    self.value(n)

    def solution(self, n: int, rivals: list[int], untried: float) -> SolverResult:
        bound = min(untried, *(self.tried[m].bound + self.problem.cost * m for m in rivals))
        return SolverResult(self.tried[n].build(), bound, proved=not beats(bound, self.value(n)))
