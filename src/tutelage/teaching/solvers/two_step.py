"""Relax, then unpack: once, as Zhu (2013) does, or at every size that might be best.

Step 1 finds the best real statistics s at a given n. Step 2 moves examples until theirs match.
"""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from heapq import merge
from itertools import combinations, count, product
from typing import Any

import numpy as np
from scipy.optimize import Bounds, minimize, minimize_scalar

from tutelage.teaching import checks
from tutelage.teaching.arrays import Array
from tutelage.teaching.problem import Problem, SolverResult, beats
from tutelage.teaching.solvers.numerics import (
    DIFFERENCE_STEP,
    DRAWS,
    Among,
    descend_examples,
    gradient_by_differences,
)

# Where there is no proof and the best size is small, this many sizes each side are tried too.
_NEIGHBOURS, _SMALL = 4, 100
_SIZE_TOLERANCE = 1e-5

_NO_BOUND = "An effort function may not be convex, so no lower bound is claimed."
# With a free size, the statistics of every size tried are enumerated if there are this few.
_FEW_LESSONS = 500
# Draws from the target, which give the optimiser its start and its units.
_DRAWS = 200
_RESTARTS = 8
Objective = Callable[[Array], float]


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
        checks.require_room(n, width)
        n, here = 2 * n, further
    bracket = (n / 2 if n > 1 else 0.0, 2 * n)
    best = float(minimize_scalar(value, bounds=bracket, options={"xatol": _SIZE_TOLERANCE}).x)
    checks.require_room(best, width)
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
        checks.require_room(problem.size, width)
        sizes.value(problem.size)
        return sizes.solution(problem.size, [problem.size], math.inf)

    @cache
    def bound(n: float) -> float:
        return relaxed(n) + problem.cost * n

    centre = max(1, math.floor(least_size(bound, width)))
    sizes.descend(centre, min(checks.MOST_EXAMPLES, checks.MOST_NUMBERS // width))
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


def published_method(problem: Problem) -> SolverResult:
    """Minimise over real n and s, round n, and find examples whose statistics are near s."""
    learner = problem.learner
    if problem.size == 0:
        return SolverResult(_no_examples(problem), proved=True)
    width = learner.domain.width
    n = problem.size or least_size(lambda n: _relax(problem, n)[1] + problem.cost * n, width)
    checks.require_room(n, width)
    s, value = _relax(problem, n)
    s = learner.recounted(s, round(n) - n)
    examples = learner.unpack(problem, round(n), s) if round(n) else _no_examples(problem)
    if problem.effort is not None:
        return SolverResult(examples, note=_NO_BOUND)
    bound = value + problem.cost * n
    # The least may lie at n = 0, which the search over n only approaches.
    if problem.size is None:
        bound = min(bound, learner.loss(problem.target))
    return SolverResult(examples, -math.inf if problem.out_of_time else bound)


def at_every_size(problem: Problem) -> SolverResult:
    """The best attainable statistics at each whole n that the relaxation does not rule out."""
    learner = problem.learner
    best = best_over_sizes(
        problem,
        lambda n: _relax(problem, n)[1],
        partial(learner.attain if problem.effort is None else attempt, problem),
        _no_examples(problem),
        learner.domain.width,
    )
    if best.proved:
        return best
    published = published_method(problem)
    examples = min(best.examples, published.examples, key=problem.impedance_of)
    return SolverResult(examples, best.bound, note=published.note)


def attempt(problem: Problem, n: int) -> SizeResult:
    """The general method at one size: enumerate a few lessons, or relax, unpack and polish."""
    learner = problem.learner
    most = _FEW_LESSONS if problem.size is None else checks.MOST_SUBSETS
    kinds = learner.domain.cardinality
    if kinds <= checks.MOST_STATISTICS and math.comb(n + int(kinds) - 1, int(kinds) - 1) <= most:
        return _enumerate(problem, n)
    s, bound = _relax(problem, n)
    examples = _polished(problem, learner.unpack(problem, n, s))
    value = _value(problem, n, learner.total(examples))
    # Examples that score below the relaxation show that its optimiser stopped short.
    trusted = problem.effort is None and not beats(value, bound)
    return SizeResult(value, bound if trusted else -math.inf, lambda: examples)


def unpacked(problem: Problem, n: int, s: Array, bound: float) -> SizeResult:
    """For statistics that n examples can have exactly."""
    loss = problem.learner.loss_after(problem.target, n, s)
    return SizeResult(loss, bound, lambda: problem.learner.unpack(problem, n, s))


def attain_one_statistic(problem: Problem, n: int) -> SizeResult:
    """Exact where s is one number, and every real or whole number in its range is attainable."""
    learner = problem.learner
    s, loss = learner.relax(problem, n)
    if learner.domain.integer:  # the loss is convex in s
        nearest = (np.floor(s), np.ceil(s))
        loss, whole = min((learner.loss_after(problem.target, n, t), t[0]) for t in nearest)
        s = np.array([whole])
    return unpacked(problem, n, s, loss)


def _enumerate(problem: Problem, n: int) -> SizeResult:
    """Score every way to share n among the possible examples, listed by stars and bars."""
    values = problem.learner.domain.values()
    places = n + len(values) - 1
    bars = np.array(list(combinations(range(places), len(values) - 1)), dtype=int)
    counts = np.diff(bars, axis=1, prepend=-1, append=places) - 1
    scores = [_value(problem, n, s) for s in counts @ problem.learner.features(values)]
    best = counts[np.argmin(scores)]
    return SizeResult(
        min(scores), min(scores), lambda: problem.rng().permutation(np.repeat(values, best, axis=0))
    )


def _relax(problem: Problem, n: float) -> tuple[Array, float]:
    relax = problem.learner.relax if problem.effort is None else best_statistics
    return relax(problem, n)


def _no_examples(problem: Problem) -> Array:
    return np.asarray(problem.learner.check_examples([], "examples"))


def _value(problem: Problem, n: float, s: Array) -> float:
    """Loss plus the effort function; infinite where s gives no posterior."""
    loss = problem.learner.loss_after(problem.target, n, s)
    value = loss + problem.effort_at(n, s) if np.isfinite(loss) else np.inf
    return float(np.inf if np.isnan(value) else value)


def best_statistics(problem: Problem, n: float) -> tuple[Array, float]:
    """The best s that n examples might sum to, and its value; minus infinity if time ran out."""
    learner = problem.learner
    if learner.n_statistics > checks.MOST_STATISTICS:
        raise ValueError(
            f"There are {learner.n_statistics:,} statistics, and the general optimiser takes "
            f"{checks.MOST_STATISTICS:,}. Give a cost in place of an effort function, or a pool."
        )
    draws = learner.features(learner.sample(problem.target, _DRAWS, problem.rng()))
    if learner.n_statistics > 1 and learner.domain.cardinality <= checks.MOST_STATISTICS:
        # s is a mixture of the statistics of the few possible examples, with n in all.
        basis = learner.features(learner.domain.values())
        start, unit = np.full(len(basis), n / len(basis)), np.full(len(basis), np.sqrt(n))
        low, high, total = np.zeros(len(basis)), np.full(len(basis), n), n
    else:
        basis, spread = np.eye(learner.n_statistics), draws.std(axis=0)
        start, unit = n * draws.mean(axis=0), np.sqrt(n + 1) * np.where(spread > 0, spread, 1)
        (low, high), total = (n * end for end in learner.statistic_range()), None
    return _minimise_in_a_box(
        problem, n, basis, np.clip(start, low, high), unit, (low, high), total
    )


def _minimise_in_a_box(
    problem: Problem,
    n: float,
    basis: Array,
    start: Array,
    unit: Array,
    box: tuple[Array, Array],
    total: float | None,
) -> tuple[Array, float]:
    """Over s = z @ basis, with z in the box and, if a total is given, summing to it."""

    def value(steps: Array) -> float:
        if problem.out_of_time:
            raise TimeoutError
        return _value(problem, n, np.clip(z + unit * steps, *box) @ basis)

    z, best = start, _value(problem, n, start @ basis)
    constraints = [] if total is None else [{"type": "eq", "fun": np.sum, "jac": np.ones_like}]
    with suppress(TimeoutError):
        for _ in range(_RESTARTS):
            result = minimize(
                value,
                np.zeros(len(z)),
                method="SLSQP",
                jac="3-point",
                bounds=Bounds((box[0] - z) / unit, (box[1] - z) / unit),
                constraints=constraints,
                options={"ftol": 1e-12, "maxiter": 200},
            )
            converged = not beats(result.fun, best)
            if result.fun < best:
                z, best = np.clip(z + unit * result.x, *box), float(result.fun)
            if converged:
                return z @ basis, best
    return z @ basis, -np.inf


def best_statistics_for_worst(problem: Problem, n: float) -> tuple[Array, float]:
    """The best real s, and a bound.

    The general optimiser can stop at a kink, where two pupils tie. So the bound is that of the
    weighted mean that is least at the same s, which is smooth.
    """
    room = problem.learner

    def of_mean(weights: Array) -> tuple[Array, float]:
        return best_statistics(replace(problem, learner=room.mean_under(weights)), n)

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


def matching_examples(problem: Problem, n: int, s: Array) -> Array:
    """Minimise |s − Σ T(x)|² over n examples, from a sample of the target."""
    learner = problem.learner
    sample = np.reshape(
        learner.sample(problem.target, n, problem.rng()), (n, *learner.domain.shape)
    )
    return _improve(problem, learner.domain.clip(sample), lambda t: float(np.sum((t - s) ** 2)))


def _polished(problem: Problem, examples: Array) -> Array:
    """Minimise the impedance itself, from these examples."""
    return _improve(problem, examples, partial(_value, problem, len(examples)))


def _improve(problem: Problem, examples: Array, objective: Objective) -> Array:
    move = _step_whole_numbers if problem.learner.domain.integer else _descend
    return move(problem, examples, objective)


def _descend(problem: Problem, examples: Array, objective: Objective) -> Array:
    def with_gradient(s: Array) -> tuple[float, Array]:
        return objective(s), gradient_by_differences(objective, s)

    draws = problem.learner.sample(problem.target, DRAWS, problem.rng())
    return descend_examples(
        problem, examples, np.ones(len(examples)), draws, problem.learner.features, with_gradient
    )


def _step_whole_numbers(problem: Problem, examples: Array, objective: Objective) -> Array:
    """Make the best change to one example, and to its copies while that helps; then again."""
    learner, examples = problem.learner, examples.copy()
    s = learner.total(examples)
    value = objective(s)
    while not problem.out_of_time:
        old, new = _changes(problem, np.unique(examples, axis=0))
        shifts = learner.features(new) - learner.features(old)
        distinct = np.unique(shifts, axis=0, return_index=True)[1]
        best = min(distinct, key=lambda change: objective(s + shifts[change]))
        before = value
        for row in np.flatnonzero((examples == old[best]).reshape(len(examples), -1).all(axis=1)):
            if not beats(trial := objective(s + shifts[best]), value):
                break
            examples[row], s, value = new[best], s + shifts[best], trial
        if value == before:
            break
    return examples


def _changes(problem: Problem, present: Array) -> tuple[Array, Array]:
    """Pairs of an example and what it might become: any other, or one a power of two away."""
    domain = problem.learner.domain
    if domain.cardinality <= checks.MOST_STATISTICS:
        values = domain.values()
        old, new = np.indices((len(present), len(values))).reshape(2, -1)
        return present[old], values[new]
    strides = 2 ** np.arange(int(np.abs(present).max()).bit_length() + 2)
    axes = np.eye(domain.width).reshape(domain.width, *domain.shape)
    steps = np.array([stride * axis for stride, axis in product([*strides, *-strides], axes)])
    old, step = np.indices((len(present), len(steps))).reshape(2, -1)
    return present[old], domain.clip(present[old] + steps[step])
