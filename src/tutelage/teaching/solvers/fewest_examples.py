"""The fewest examples that put a given posterior mass within a tolerance of the target."""

import math
from bisect import bisect_left
from typing import Any, Protocol

import numpy as np

from tutelage.teaching import capacity
from tutelage.teaching.arrays import Array
from tutelage.teaching.domain import Domain
from tutelage.teaching.problem import Problem, SolverResult

_GOLDEN = (math.sqrt(5) - 1) / 2
_NARROWINGS = 60
# An end of the interval that lies outside the parameter's range is brought this near its edge.
_EDGE = 1e-12


class OneParameter(Protocol):
    """A conjugate learner of one number, whose statistic is the example itself."""

    domain: Domain
    support: tuple[float, float]

    def best_sum(self, target: float, n: Array) -> Array:
        """For each n, the attainable real s that gives this target the most density."""
        ...

    def cdf_after(self, n: Array, s: Array, value: float) -> Array:
        """The posterior mass below a value."""
        ...


def fewest(problem: Problem) -> SolverResult:
    """Find the least n at which a real s is enough, and then the least with an attainable s.

    With real s the best mass never falls as n grows, since one more example can have the same
    likelihood at both ends of the interval, and so more inside it than outside.
    """

    def reaches(n: int) -> bool:
        return bool(_mass(problem, n, _best_real(problem, np.array([n]))) >= problem.confidence)

    high = 1
    while not reaches(high):
        capacity.require_room(high)
        high *= 2
    first, block = bisect_left(range(high), True, key=reaches), 16
    while True:
        capacity.require_room(first)
        n = np.arange(first, first + block)
        s = _best_attainable(problem, n)
        if (enough := _mass(problem, n, s) >= problem.confidence).any():
            return _lesson(problem, int(n[enough][0]), s[enough][:1])
        first, block = first + block, min(2 * block, 2**14)


def with_caution(problem: Problem, examples: Any, losses: Array | None = None) -> SolverResult:
    """Examples known to be the fewest, with the caution that must go with them."""
    mass = math.exp(-problem.loss_of(problem.posterior(examples)))
    note = (
        f"The learner ends with {100 * mass:.4g}% of its belief within {problem.within:g} of the "
        "target. The examples were chosen, not sampled, so their number is a best case and never "
        "a sample size."
    )
    return SolverResult(examples, proved=True, note=note, losses=losses)


def _lesson(problem: Problem, n: int, s: Array) -> SolverResult:
    learner = problem.learner
    examples = learner.unpack(problem, n, s) if n else learner.check_examples([], "examples")
    masses = _mass(problem, np.arange(n) + 1, np.cumsum(examples))
    return with_caution(problem, examples, -np.log(masses))


def _interval(problem: Problem) -> Array:
    target = np.ravel(problem.target)[0]
    return np.asarray(
        np.clip([target - problem.within, target + problem.within], *problem.learner.support)
    )


def _mass(problem: Problem, n: Any, s: Array) -> Array:
    learner: OneParameter = problem.learner
    low, high = _interval(problem)
    return np.asarray(learner.cdf_after(n, s, high) - learner.cdf_after(n, s, low))


def _best_real(problem: Problem, n: Array) -> Array:
    """Golden sections. The mass has one peak in s, between the sums that teach the two ends."""
    learner: OneParameter = problem.learner
    ends = _interval(problem)
    ends += _EDGE * (np.ravel(problem.target) - ends)
    low, high = first = np.sort([learner.best_sum(end, n) for end in ends], axis=0)
    for _ in range(_NARROWINGS):
        left, right = high - _GOLDEN * (high - low), low + _GOLDEN * (high - low)
        rising = _mass(problem, n, left) < _mass(problem, n, right)
        low, high = np.where(rising, left, low), np.where(rising, high, right)
    # An end that never moved is a bound on the examples, and is exact.
    sums: Array = np.where(low == first[0], low, high) * (n > 0)
    return sums


def _best_attainable(problem: Problem, n: Array) -> Array:
    s = _best_real(problem, n)
    if not problem.learner.domain.integer:
        return s
    down, up = np.floor(s), np.ceil(s)
    return np.where(_mass(problem, n, down) >= _mass(problem, n, up), down, up)
