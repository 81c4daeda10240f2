"""Choosing among real rows: every lesson if there are few, and otherwise a search and a bound.

The search adds the best row at a time, changes one row while that helps, and restarts. It needs
only a `Scorer`, so it also serves the lessons of a fitted model or an estimator.
"""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, combinations, combinations_with_replacement, permutations, product
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.optimize import brentq

from tutelage.teaching import checks
from tutelage.teaching.arrays import Array, count, interleaved, take, whole_counts
from tutelage.teaching.problem import Problem, Separation, SolverResult, beats
from tutelage.teaching.solvers.numerics import best_mixture

Rows = list[int]

# A change must gain this much, relative to the objective, so that rounding cannot make a cycle.
_MIN_GAIN = 1e-10
# A row may help only together with later ones, so a free size grows this far past its best.
_LOOKAHEAD = 10

# Where no formula scores the whole pool at once, each change tries this many random rows.
_SHORTLIST = 32
# Restarts end after this many lessons with no gain. With a formula, each takes a sweep of the pool.
_RESTART_LESSONS, _RESTART_SWEEPS = 30_000, 1_000
# With no formula there is no bound, so this many times the usual number of lessons are enumerated.
_MORE_WITHOUT_A_BOUND = 20
_STEPS = 200
_HALVINGS = 30
# A step may rise, but not above the highest of this many last values.
_MEMORY = 8
# Stop when the bound could close no more than this share of its distance to the lesson.
_SLACK = 0.01
_WORST_ROUNDS = 12


class Scorer(Protocol):
    """Scores lists of positions in one pool. Lower is better."""

    def objective(self, chosen: Sequence[int]) -> float:
        """The true objective of these rows."""

    def after_adding(self, chosen: Sequence[int]) -> Array:
        """For each row of the pool, the objective with it added, or a guess at its rank."""


class _Scored(NamedTuple):
    rows: Rows
    value: float

    def beats(self, other: "_Scored") -> bool:
        new, old = self.value, other.value
        return new < old and old - new > _MIN_GAIN * min(abs(new), abs(old))


@dataclass
class Search:
    """An iterated local search. Guesses pick the changes to try, and the objective decides.

    Wherever a method takes `max_size`, giving it frees the number of rows.

    Parameters
    ----------
    scorer : Scorer
    shortlist : int
        How many of the best guesses are scored. One is enough if they are exact.
    max_rounds, patience : int
        A round tries to change each row. A descent ends after `max_rounds` of them, or after
        `patience` in a row that change nothing. One is enough unless the guesses are random.
    deadline : float
        The reading of `time.monotonic` after which the best so far is returned.
    repeats, ordered : bool
        Whether a row may come twice, and whether other orders of the same rows are tried.
    floor : float
        An objective that ends the search.
    objectives : function, optional
        Scores several lessons at once, in place of the scorer's `objective`.
    """

    scorer: Scorer
    shortlist: int = 1
    max_rounds: int = 10
    patience: int = 1
    deadline: float = math.inf
    repeats: bool = False
    ordered: bool = False
    floor: float = -math.inf
    objectives: Callable[[list[Rows]], Iterable[float]] | None = None
    lessons_scored: int = field(default=0, init=False)

    def choose(self, size: int, *, or_fewer: bool = False) -> Rows:
        """The best `size` rows found from a greedy start; `or_fewer` frees the number."""
        chosen = self._grow_while_improving(size) if or_fewer else self._grow(size)
        return self.improve(chosen, max_size=size if or_fewer else None)

    def improve(self, start: Sequence[int], *, max_size: int | None = None) -> Rows:
        """Descend to a lesson that no one change improves."""
        return self._descend(list(start), max_size).rows

    def restart(
        self, start: Rows, rng: np.random.Generator, effort: int, max_size: int | None = None
    ) -> Rows:
        """Shake the best lesson and descend, until `effort` lessons are scored with no gain."""
        best, last_gain = self._best([start]), self.lessons_scored
        while self.lessons_scored < last_gain + effort and not self._finished(best):
            rival = self._descend(self._shaken(best.rows, rng, max_size), max_size)
            if rival.beats(best):
                best, last_gain = rival, self.lessons_scored
        return best.rows

    def in_teaching_order(self, chosen: Sequence[int]) -> Rows:
        """The same distinct rows, each the one that helps most after those before it."""
        return self._grow(len(chosen), np.asarray(chosen, dtype=np.intp))

    def _grow(self, size: int, among: Array | None = None) -> Rows:
        chosen: Rows = []
        while len(chosen) < size and not self._out_of_time():
            chosen = self._best(self._insertions(chosen, len(chosen), among=among)).rows
        if missing := size - len(chosen):
            chosen += np.resize(self._promising(chosen, missing, among), missing).tolist()
        return chosen

    def _grow_while_improving(self, max_size: int) -> Rows:
        """It goes on for as long as the learner cannot take so few rows."""
        best = last = self._best([[]])
        while len(last.rows) < max_size and not self._finished(best):
            if best.value < math.inf and len(last.rows) >= len(best.rows) + _LOOKAHEAD:
                break
            last = self._best(self._insertions(last.rows, len(last.rows)))
            best = last if last.beats(best) else best
        return best.rows

    def _descend(self, start: Rows, max_size: int | None) -> _Scored:
        best, quiet = self._best([start]), 0
        for _ in range(self.max_rounds):
            before = best
            # Places count back from the end, so that a drop or an insertion shifts no later one.
            back = range(len(best.rows), 0, -1)
            places = back if self.ordered else dict(zip(best.rows, back, strict=True)).values()
            for place in [*places, 0]:
                if self._finished(best):
                    return best
                rivals = self._changes(best.rows, len(best.rows) - place, max_size)
                best = rival if (rival := self._best(rivals)).beats(best) else best
            quiet = quiet + 1 if best is before else 0
            if quiet == self.patience:
                break
        return best

    def _changes(self, rows: Rows, place: int, max_size: int | None) -> Iterator[Rows]:
        """The lessons that differ from this one at one place, which may be its end."""
        if len(rows) < (max_size or 0) and (self.ordered or place == len(rows)):
            yield from self._insertions(rows, place)
        if place == len(rows):
            return
        row, rest = rows[place], rows[:place] + rows[place + 1 :]
        if max_size is not None:
            yield rest
        yield from self._insertions(rest, place, barred=[row])
        for other in range(len(rows) if self.ordered else 0):
            exchanged = rows.copy()
            exchanged[place], exchanged[other] = rows[other], row
            yield from (exchanged, [*rest[:other], row, *rest[other:]]) if other != place else ()

    def _insertions(
        self, rows: Rows, place: int, among: Array | None = None, barred: Sequence[int] = ()
    ) -> list[Rows]:
        added = self._promising(rows, self.shortlist, among, barred)
        return [[*rows[:place], row, *rows[place:]] for row in added]

    def _promising(
        self, chosen: Rows, count: int, among: Array | None, barred: Sequence[int] = ()
    ) -> Rows:
        """Up to `count` rows that may be added, best guess first; ties go to the earlier row."""
        guesses = self.scorer.after_adding(chosen)
        free = np.full(len(guesses), among is None)
        if among is not None:
            free[among] = True
        free[[*barred] if self.repeats else [*chosen, *barred]] = False
        rows = np.flatnonzero(free)
        guesses = np.where(np.isnan(guesses[rows]), np.inf, guesses[rows])
        if count < len(rows):
            near = guesses <= np.partition(guesses, count - 1)[count - 1]
            rows, guesses = rows[near], guesses[near]
        return [int(row) for row in rows[np.argsort(guesses, kind="stable")[:count]]]

    def _shaken(self, rows: Rows, rng: np.random.Generator, max_size: int | None) -> Rows:
        """Random rows in place of a few of these or, now and then, of all."""
        changed = min(math.ceil((len(rows) + 1) ** rng.random()), len(rows))
        kept = np.delete(np.array(rows, np.intp), rng.choice(len(rows), changed, replace=False))
        if max_size is not None:
            changed = min(int(rng.integers(2 * changed + _LOOKAHEAD)), max_size - len(kept))
        pool = np.arange(len(self.scorer.after_adding(kept.tolist())))
        added = rng.choice(pool if self.repeats else np.delete(pool, kept), changed, self.repeats)
        return list(np.insert(kept, rng.integers(len(kept) + 1, size=changed), added).tolist())

    def _best(self, lessons: Iterable[Rows]) -> _Scored:
        """The first of the best, of those that there is time to score."""
        lessons, best = list(lessons), None
        values = (self.objectives or (lambda each: map(self.scorer.objective, each)))(lessons)
        for rows, value in zip(lessons, values, strict=True):
            self.lessons_scored += 1
            if best is None or value < best.value:
                best = _Scored(rows, value)
            if self._out_of_time():
                break
        return best or _Scored([], math.inf)

    def _finished(self, best: _Scored) -> bool:
        return best.value <= self.floor or self._out_of_time()

    def _out_of_time(self) -> bool:
        return time.monotonic() >= self.deadline


class _Scorer:
    """The impedance of rows of the problem's pool."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.rng = problem, problem.rng()
        self.sweeps = problem.default_loss and isinstance(problem.effort, Separation | None)

    def objective(self, chosen: Sequence[int]) -> float:
        return self.problem.impedance_of_rows(chosen)

    def after_adding(self, chosen: Sequence[int]) -> Array:
        """Up to a constant, if a formula sweeps the pool; otherwise at random."""
        problem = self.problem
        if not self.sweeps:
            return self.rng.random(count(problem.pool))
        examples = take(problem.pool, chosen)
        scores = problem.posterior(examples).losses_if_added(problem.target, problem.pool)
        if isinstance(problem.effort, Separation):
            scores = scores + problem.effort.if_added(examples, problem.pool)
        return np.asarray(scores + problem.pool_costs)


def choose(problem: Problem) -> SolverResult:
    """The best rows of the pool, in the order in which to show them."""
    one_cost = problem.is_linear and problem.row_costs is None
    exact: SolverResult | None = problem.learner.choose(problem) if one_cost else None
    if exact:
        return exact
    chosen, bound, proved = best_rows(problem)
    return problem.rows(chosen if problem.ordered else _reordered(problem, chosen), bound, proved)


def best_rows(problem: Problem, *, may_enumerate: bool = True) -> tuple[Rows, float, bool]:
    """The best rows found, a lower bound, and whether every lesson was tried."""
    scorer, rows, started = _Scorer(problem), count(problem.pool), time.monotonic()
    search, bound = _search(scorer), -math.inf
    max_size = (
        None if problem.size is not None else checks.MOST_EXAMPLES if problem.repeats else rows
    )
    chosen = _first_descent(problem, search, max_size)
    limit: float = checks.MOST_SUBSETS * may_enumerate
    if not scorer.sweeps:
        pace = (time.monotonic() - started) / max(search.lessons_scored, 1) or math.ulp(1)
        limit = min(limit * _MORE_WITHOUT_A_BOUND, (problem.deadline - time.monotonic()) / pace)
    chosen, proved = _enumerate_if_few(problem, chosen, limit)
    if proved:  # unless the learner is random, when the same rows score differently
        return chosen, bound, scorer.objective(chosen) == scorer.objective(chosen)
    if problem.is_linear:
        chosen, bound = _with_a_bound(problem, search, chosen, max_size)
    if bound == -math.inf and rows:
        effort = _RESTART_SWEEPS if scorer.sweeps else _RESTART_LESSONS
        chosen = search.restart(chosen, scorer.rng, effort, max_size)
    return chosen, max(bound, search.floor), False


def longest(problem: Problem, impedance: float) -> float:
    """The most rows in a lesson that could beat this impedance."""
    if problem.size is not None:
        return problem.size
    if not (problem.repeats and count(problem.pool)):
        return count(problem.pool)
    most = (impedance - problem.least_loss) / problem.pool_costs.min()
    return math.floor(min(most, checks.MOST_EXAMPLES)) if most < math.inf else math.inf


def _search(scorer: _Scorer) -> Search:
    problem = scorer.problem
    # With random rows, a descent ends once a whole pool of them has failed at each place.
    patience = 1 if scorer.sweeps else math.ceil(count(problem.pool) / _SHORTLIST) or 1
    return Search(
        scorer,
        shortlist=1 if scorer.sweeps else _SHORTLIST,
        max_rounds=10 if scorer.sweeps and not problem.repeats else 100 * patience,
        patience=patience,
        deadline=problem.deadline,
        repeats=problem.repeats,
        ordered=problem.ordered,
        floor=problem.least_loss + problem.cost * (problem.size or 0),
    )


def _first_descent(problem: Problem, search: Search, max_size: int | None) -> Rows:
    size, rows = problem.size or 0, count(problem.pool)
    if problem.repeats and problem.is_linear and size:
        # The lesson may be far too long to grow a row at a time. The bound's weights will mend it.
        return search.improve(search.choose(1) * size)
    chosen = search.choose(max_size or size, or_fewer=max_size is not None)
    if not problem.out_of_time:
        return chosen
    # Rows added at the time limit are scored in one sweep, so they are alike and can teach far
    # worse than a sample.
    sample = problem.rng().choice(rows, len(chosen), problem.repeats).tolist()
    return min(chosen, sample, key=problem.impedance_of_rows)


def _with_a_bound(
    problem: Problem, search: Search, chosen: Rows, max_size: int | None
) -> tuple[Rows, float]:
    """The bound's weights, rounded, are a second start, which often escapes a local minimum."""
    value = problem.impedance_of_rows(chosen)
    weights, bound = problem.learner.relax_pool(problem, chosen, value)
    if bound == -math.inf or not beats(bound, value):
        return chosen, bound
    start = np.argsort(-weights, kind="stable")[: problem.size or round(weights.sum())]
    if problem.repeats:
        checks.require_room(weights.sum())
        copies = whole_counts(weights)
        start = np.resize(np.repeat(np.arange(len(copies)), copies), problem.size or copies.sum())
    rival = search.improve(start.tolist(), max_size=max_size)
    best = min(chosen, rival, key=problem.impedance_of_rows)
    if problem.repeats:  # a better lesson rules out longer ones, which tightens the bound
        value = problem.impedance_of_rows(best)
        bound = max(bound, problem.learner.relax_pool(problem, best, value)[1])
    return best, bound


def _reordered(problem: Problem, chosen: Rows) -> Array:
    """Most helpful first; or, if rows repeat, each spread evenly. It may run a little overtime."""
    rows, copies = np.unique(np.array(chosen, np.intp), return_counts=True)
    if len(rows) < len(chosen):
        return np.asarray(rows[interleaved(copies)])
    # The chosen rows are a pool of their own, so the rest need not be scored again.
    costs = None if problem.row_costs is None else problem.row_costs[rows]
    own = replace(problem, pool=take(problem.pool, rows), row_costs=costs, repeats=False)
    search = _search(_Scorer(replace(own, deadline=problem.deadline + problem.time_limit / 10)))
    return np.asarray(rows[search.in_teaching_order(range(len(rows)))])


def _enumerate_if_few(problem: Problem, best: Rows, limit: float) -> tuple[Rows, bool]:
    """The best of all lessons if there are at most `limit`, or `best`; and if all were tried."""
    least = problem.impedance_of_rows(best)
    if (most := longest(problem, least)) == math.inf:
        return best, False
    sizes = range(problem.size or 0, int(most) + 1)
    if any(total > max(limit, 1) for total in accumulate(_ways(problem, n) for n in sizes)):
        return best, False
    for lesson in (lesson for n in sizes for lesson in _lessons(problem, n)):
        if problem.out_of_time:
            return best, False
        if beats(value := problem.impedance_of_rows(lesson), least):
            best, least = list(lesson), value
    return best, True


def _lessons(problem: Problem, n: int) -> Iterable[Sequence[int]]:
    rows = range(count(problem.pool))
    if problem.ordered:
        return product(rows, repeat=n) if problem.repeats else permutations(rows, n)
    return combinations_with_replacement(rows, n) if problem.repeats else combinations(rows, n)


def _ways(problem: Problem, n: int) -> int:
    """The number of `_lessons`. Past 64 factors it is far beyond any limit, and left short."""
    rows = count(problem.pool)
    if problem.ordered:
        return int(rows ** min(n, 64)) if problem.repeats else math.perm(rows, min(n, 64))
    places = rows + n - 1 if problem.repeats and n else rows
    return math.comb(places, min(n, places - n, 64))


def relax_rows(problem: Problem, chosen: Sequence[int], best: float) -> tuple[Array, float]:
    """Weights near the best, from those of a lesson with impedance `best`; and the bound.

    Each row has any weight from 0 to 1. The impedance is convex in the weights, so it lies above
    its tangent at any of them, and the least of that tangent (the value less the Frank-Wolfe gap)
    bounds every lesson. The weights move by projected gradient steps of Barzilai and Borwein's
    length. With repeats, a weight may be as large as the longest lesson.
    """
    most = longest(problem, best) if problem.repeats else None
    weights = np.bincount(np.array(chosen, np.intp), minlength=count(problem.pool)).astype(float)
    value, gradient = _value(problem, weights), _gradient(problem, weights)
    bound, rate, recent = -math.inf, 1.0, deque([value], _MEMORY)
    for _ in range(_STEPS):
        if gradient is None or most == math.inf:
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


def _weighted(problem: Problem, weights: Array) -> Any:
    """The posterior, with each row's likelihood raised to its weight."""
    used = np.flatnonzero(weights > 0)
    return problem.learner.absorb(take(problem.pool, used), weights[used])


def _value(problem: Problem, weights: Array) -> float:
    return float(_weighted(problem, weights).loss(problem.target) + problem.pool_costs @ weights)


def _gradient(problem: Problem, weights: Array) -> Array | None:
    gradient = _weighted(problem, weights).loss_gradient(problem.target, problem.pool)
    is_usable = gradient is not None and np.isfinite(gradient).all()
    return np.asarray(gradient + problem.pool_costs) if is_usable else None


def _least_of_tangent(gradient: Array, size: int | None, most: float | None) -> float:
    if most is not None:
        return float(most * min(gradient.min(), 0) if size is None else size * gradient.min())
    if size is None:
        return float(np.minimum(gradient, 0).sum())
    return float(np.partition(gradient, size - 1)[:size].sum())


def _project(weights: Array, size: int | None, cap: float) -> Array:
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
        after = _weighted(replace(problem, learner=pupils), rows).learners
        return np.array([pupil.loss(problem.target) for pupil in after])

    def solve(weights: Array) -> tuple[Array, Array, float]:
        mean = replace(problem, learner=pupils.mean_under(weights))
        rows, bound = relax_rows(mean, chosen, best)
        return rows, losses(rows) + problem.pool_costs @ rows, bound

    now = losses(np.bincount(np.array(chosen, np.intp), minlength=len(problem.pool_costs)) * 1.0)
    mixture = best_mixture(
        problem, solve, 1.0 * (np.arange(len(now)) == now.argmax()), _WORST_ROUNDS, best
    )
    return mixture.shares @ np.array(mixture.lessons), mixture.bound
