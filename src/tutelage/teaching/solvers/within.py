"""The option `within`: the fewest examples that put enough posterior mass near the target."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, Protocol

import numpy as np

from tutelage.teaching import capacity, checks
from tutelage.teaching.arrays import Array, blocks, interleaved
from tutelage.teaching.domain import Domain
from tutelage.teaching.problem import Problem, SolverResult, beats
from tutelage.teaching.solvers import masses
from tutelage.teaching.solvers.allocation import Allocation, as_solution
from tutelage.teaching.solvers.goal import Goal
from tutelage.teaching.solvers.numerics import minimise_unimodal

# An end of the interval that lies outside the parameter's range is brought this near its edge.
_EDGE = 1e-12
_LARGEST_BLOCK = 2**10
_SWAPS = 10
_GROWTH = 1.15
# Of the moves of one count to another category, this many of the most promising are scored.
_MOVES = 6
# Whole counts make the mass uneven in n, so a search goes on past this many sizes that fail.
_PATIENCE = 5
# The proof stops after about this many Beta and Gamma integrals.
_PROOF_WORK = 6_000_000
_BOX_WORK = 256


class OneParameter(Protocol):
    """A conjugate learner of one number, or a class of them."""

    domain: Domain
    support: tuple[float, float]

    def best_sum(self, target: float, n: Array) -> Array:
        """For each n, the real s that gives this target the most density; a column a pupil."""
        ...

    def interval_loss(self, low: float, high: float, n: Array, s: Array) -> Array:
        """−log of the posterior mass from `low` to `high`. n and s broadcast."""
        ...


def fewest_numbers(problem: Problem) -> SolverResult:
    """For a learner of one number, whose statistic is the example itself."""
    return _made_up(problem) if problem.pool is None else _from_a_pool(problem)


def _least_real_size(problem: Problem) -> int:
    """The least n at which a real s is enough.

    With real s the best mass never falls as n grows, since one more example can have the same
    likelihood at both ends of the interval, and so more inside it than outside.
    """

    def is_enough(size: int) -> bool:
        n = np.array([size])
        return bool(_loss(problem, n, _best_real(problem, n))[0] <= required_loss(problem))

    high = 1
    while not is_enough(high):
        capacity.require_room(high)
        high *= 2
    return bisect_left(range(high), True, key=is_enough)


def _made_up(problem: Problem) -> SolverResult:
    """From the least n at which a real s is enough, go on to the least with an attainable s."""
    learner = problem.learner
    if np.any((problem.target < learner.domain.low) | (problem.target > learner.domain.high)):
        raise ValueError("within needs a target inside the bounds. Widen them.")
    for n in _size_blocks(_least_real_size(problem), capacity.EXAMPLES):
        s = _attainable(problem, n, _best_real(problem, n))
        if (enough := _loss(problem, n, s) <= required_loss(problem)).any():
            size, total = int(n[enough][0]), s[enough][:1]
            nothing = learner.check_examples([], "examples")
            examples = learner.unpack(problem, size, total) if size else nothing
            losses = _running_losses(problem, examples)
            return with_caution(problem, SolverResult(examples, proved=True, losses=losses))
    raise capacity.too_large(capacity.EXAMPLES)


def _from_a_pool(problem: Problem) -> SolverResult:
    """The sum of n rows lies between those of the n least and the n greatest.

    The best sum in that range rules out most sizes. At the others, rows are matched to it.
    """
    order = np.argsort(np.ravel(problem.pool), kind="stable")
    values = np.ravel(problem.pool)[order].astype(float)
    totals = np.append(0, np.cumsum(values))
    at_least, least, best = None, math.inf, math.inf
    for n in _size_blocks(0, len(values)):
        wanted = _attainable(
            problem, n, _best_real(problem, n, (totals[n], totals[-1] - totals[::-1][n]))
        )
        bounds = _loss(problem, n, wanted)
        for place in np.flatnonzero(bounds <= required_loss(problem)):
            size = int(n[place])
            rows, exhaustive = _rows_near(problem, values, totals, size, wanted[place])
            loss = bounds[place] = _loss(problem, size, values[rows].sum(keepdims=True))[0]
            best = min(best, loss)
            if loss <= required_loss(problem):
                ideal = not beats(_loss(problem, size, wanted[[place]])[0], loss)
                proved = at_least is None and (exhaustive or ideal)
                chosen = order[_in_teaching_order(problem, values, rows)]
                losses = _running_losses(problem, problem.pool[chosen])
                result = replace(problem.rows(chosen, proved=proved), losses=losses)
                return with_caution(problem, result, size if at_least is None else at_least)
            if at_least is None and not exhaustive:
                at_least = size
        least = min(least, bounds.min())
    raise not_enough(problem, least if at_least is None else best, proved=at_least is None)


def _rows_near(
    problem: Problem, values: Array, totals: Array, size: int, wanted: float
) -> tuple[Array, bool]:
    """Places in the sorted values whose sum is near `wanted`, and whether every set was tried."""
    if min(size, len(values) - size) < 16 and math.comb(len(values), size) <= capacity.SUBSETS:
        subsets = np.array(list(combinations(range(len(values)), size)), dtype=np.intp)
        return subsets[np.argmin(_loss(problem, size, values[subsets].sum(axis=1)))], True
    # Start from the run of neighbours with the nearest sum, and swap one row at a time.
    start = int(np.argmin(np.abs(totals[size:] - totals[: len(totals) - size] - wanted)))
    rows = np.arange(start, start + size)
    for _ in range(_SWAPS):
        unused, gap = np.setdiff1d(np.arange(len(values)), rows), wanted - values[rows].sum()
        above = np.searchsorted(values[unused], values[rows] + gap)
        swaps = unused[np.clip([above - 1, above], 0, len(unused) - 1)]
        gaps = np.abs(values[rows] + gap - values[swaps])
        if not gaps.min() < abs(gap):
            break
        side, leaving = np.unravel_index(np.argmin(gaps), gaps.shape)
        rows[leaving] = swaps[side, leaving]
    return rows, False


def _in_teaching_order(problem: Problem, values: Array, rows: Array) -> Array:
    """Take rows from the low end or the high end, whichever helps more."""
    rows = np.sort(rows)
    if len(rows) > _LARGEST_BLOCK:
        return problem.rng().permutation(rows)
    ends, total, ordered = [0, len(rows) - 1], 0.0, np.empty_like(rows)
    for step in range(len(rows)):
        side = int(np.argmin(_loss(problem, step + 1, total + values[rows[ends]])))
        ordered[step] = rows[ends[side]]
        total += values[ordered[step]]
        ends[side] += 1 - 2 * side
    return ordered


def _size_blocks(first: int, last: int) -> Iterator[Array]:
    """The sizes from `first` to `last`, in blocks that grow."""
    block = 16
    while first <= last:
        yield np.arange(first, min(first + block, last + 1))
        first, block = first + block, min(2 * block, _LARGEST_BLOCK)


def _interval(problem: Problem) -> Array:
    target = np.ravel(problem.target)[0]
    ends = [target - problem.within, target + problem.within]
    return np.asarray(np.clip(ends, *problem.learner.support))


def _loss(problem: Problem, n: Any, s: Array) -> Array:
    learner: OneParameter = problem.learner
    low, high = _interval(problem)
    return learner.interval_loss(low, high, n, s)


def _running_losses(problem: Problem, examples: Array) -> Array:
    return _loss(problem, np.arange(len(examples)) + 1, np.cumsum(examples))


def _best_real(problem: Problem, n: Array, ends: tuple[Array, Array] | None = None) -> Array:
    """The loss is convex in s, and least between the sums that teach the interval's two ends."""
    if ends is None:
        learner: OneParameter = problem.learner
        targets = _interval(problem)
        targets += _EDGE * (np.ravel(problem.target) - targets)
        sums = np.column_stack([learner.best_sum(target, n) for target in targets])
        ends = sums.min(axis=1) * (n > 0), sums.max(axis=1) * (n > 0)
    return minimise_unimodal(lambda s: _loss(problem, n, s), *ends)


def _attainable(problem: Problem, n: Array, s: Array) -> Array:
    if not problem.learner.domain.integer:
        return s
    down, up = np.floor(s), np.ceil(s)
    return np.where(_loss(problem, n, down) <= _loss(problem, n, up), down, up)


def required_loss(problem: Problem) -> float:
    """The loss at which the posterior has just enough mass near the target."""
    return -math.log(problem.confidence)


def with_caution(
    problem: Problem, result: SolverResult, at_least: int | None = None
) -> SolverResult:
    """Add the note. `at_least` is the fewest examples that are not ruled out, if unproved."""
    mass = math.exp(-problem.loss_of(problem.posterior(result.examples)))
    note = (
        f"{problem.learner.described} ends with {_percent(mass)} of its belief within "
        f"{checks.exact(problem.within or 0)} of the target. The examples were chosen, not "
        "sampled, so their number is a best case and never a sample size."
    )
    if at_least is not None and not result.proved:
        note += f" It is proved that no lesson of fewer than {at_least:,} is enough."
    return replace(result, note=note)


def not_enough(problem: Problem, least_loss: float, *, proved: bool) -> ValueError:
    """The error for a search that reached no lesson with the required mass."""
    verdict = "No rows of the pool put" if proved else "No lesson was found that puts"
    reached = _percent(math.exp(-least_loss))
    most = f"None puts more than {reached}" if proved else f"The best found puts {reached}"
    advice = "more time" if problem.out_of_time else "a larger pool"
    return ValueError(
        f"{verdict} {_percent(problem.confidence)} of the belief within "
        f"{checks.exact(problem.within or 0)} of the target. {most} there. Give {advice}, a wider "
        "tolerance or a lower confidence."
    )


def _percent(share: float) -> str:
    """Four digits, or as many more as tell it from 100%."""
    nines = -math.log10(1 - share) if share < 1 else 0
    return f"{100 * share:.{max(4, min(math.ceil(nines) + 1, 12))}g}%"


def fewest_counts(problem: Problem, alphas: Array, goal: Goal) -> SolverResult:
    """For a Dirichlet belief in every category at once. `alphas` has a row for each pupil.

    The mass of that box takes a convolution, but each category's own mass is a Beta integral, and
    is never less. Those guide a local search, and rule out all but a few counts for the proof.
    """
    if alphas.shape[1] > capacity.CATEGORIES_WITHIN:
        raise ValueError(
            f"within takes up to {capacity.CATEGORIES_WITHIN} categories, and there are "
            f"{alphas.shape[1]:,}. Give a cost or a size."
        )
    search = _CountSearch(problem, alphas, goal)
    first = search.least_marginal_size()
    counts, at_least, proved = search.prove(first, search.find(first))
    if counts is None:
        raise not_enough(problem, min(search.scores.values()), proved=False)
    order = interleaved(counts)
    losses = np.empty(len(order))
    for block in blocks(len(order), alphas.size):
        seen = np.bincount(order[: block.start], minlength=len(counts))
        losses[block] = search.losses(seen + np.cumsum(np.eye(len(counts))[order[block]], axis=0))
    result = as_solution(problem, order)
    return with_caution(problem, replace(result, proved=proved, losses=losses), at_least)


@dataclass(frozen=True)
class _Marginal:
    """The pupils' Beta beliefs about one category, as a learner of one parameter."""

    a: Array
    b: Array
    goal: Goal
    support = (0.0, 1.0)

    def best_sum(self, target: float, n: Array) -> Array:
        """One count to each side of the sum that puts the mean on the target, which holds it."""
        sums = target * (self.a + self.b + n[:, None]) - self.a
        return np.asarray(np.clip(np.c_[sums - 1, sums + 1], 0, n[:, None]))

    def interval_loss(self, low: float, high: float, n: Any, s: Array) -> Array:
        a, b = self.a + s[..., None], self.b + (n - s)[..., None]
        return self.goal.combine(masses.beta_loss(a, b, low, high))


class _CountSearch:
    def __init__(self, problem: Problem, alphas: Array, goal: Goal) -> None:
        self.problem, self.alphas, self.goal = problem, alphas, goal
        self.target, self.within = problem.target, float(problem.within or 0)
        self.required, width = required_loss(problem), alphas.shape[1]
        self.caps, self.most = np.full(width, capacity.EXAMPLES), capacity.EXAMPLES
        if problem.pool is not None:
            self.caps, self.most = np.bincount(problem.pool, minlength=width), len(problem.pool)
        self.scores: dict[bytes, float] = {}
        self.work = 0

    def losses(self, counts: Array) -> Array:
        after = self.alphas + counts[..., None, :]
        return self.goal.combine(masses.dirichlet_box_loss(after, self.target, self.within))

    def loss(self, counts: Array) -> float:
        if (key := counts.tobytes()) not in self.scores:
            self.scores[key] = float(self.losses(counts))
        return self.scores[key]

    def least_marginal_size(self) -> int:
        """No fewer examples are enough even for the most uncertain category alone."""
        k = int(np.argmin(np.abs(self.target - 0.5)))
        rest = self.alphas.sum(axis=1) - self.alphas[:, k]
        marginal = _Marginal(self.alphas[:, k], rest, self.goal)
        return _least_real_size(replace(self.problem, learner=marginal, target=self.target[k]))

    def find(self, first: int) -> Array | None:
        """Counts that are enough: grow the size until some are, bisect, and then step down."""
        failed, n = first - 1, min(first, self.most)
        while self.loss(best := self._best_at(n)) > self.required:
            if n == self.most and self.problem.pool is None:
                raise capacity.too_large(self.most)
            if n == self.most:
                return None
            failed, n = n, min(self.most, math.floor(n * _GROWTH) + 1)
        while best.sum() - failed > 1 and not self.problem.out_of_time:
            n = (failed + best.sum()) // 2
            if self.loss(counts := self._best_at(n)) <= self.required:
                best = counts
            else:
                failed = n
        for n in range(failed - 1, first - 1, -1):
            if n < best.sum() - _PATIENCE or self.problem.out_of_time:
                break
            if self.loss(counts := self._best_at(n)) <= self.required:
                best = counts
        return best

    def prove(self, first: int, best: Array | None) -> tuple[Array | None, int, bool]:
        """Score, from the least size up, all counts that no one category rules out.

        Return the best counts, the least size that is not ruled out, and whether they are proved.
        """
        last = self.most if best is None else int(best.sum())
        for n in range(first, last + 1):
            ceiling = self.loss(best) if best is not None and n == last else self.required
            if (rivals := self._not_ruled_out(n, ceiling)) is None:
                return best, n, False
            if len(rivals) and (losses := self.losses(rivals)).min() <= ceiling:
                return rivals[np.argmin(losses)], n, True
        return best, last, True

    def _not_ruled_out(self, n: int, ceiling: float) -> Array | None:
        """Counts of n in all whose marginal losses are below the ceiling; None if too many."""
        self.work += 2 * (n + 1) * self.alphas.size
        if self.work > _PROOF_WORK or self.problem.out_of_time:
            return None
        amounts = np.arange(n + 1)[:, None]
        marginal = self._marginal_losses(amounts, n)
        allowed = (self.goal.combine(marginal) <= ceiling) & (amounts <= self.caps)
        if not allowed.any(axis=0).all():
            return np.empty((0, len(self.caps)), dtype=np.intp)
        windows = [np.flatnonzero(column) for column in allowed.T]
        counts = np.zeros((1, 0), np.intp)
        for k, window in enumerate(windows):
            if len(counts) * len(window) * self.alphas.size > _PROOF_WORK:
                return None
            counts = np.c_[np.repeat(counts, len(window), axis=0), np.tile(window, len(counts))]
            low, high = (sum(later[end] for later in windows[k + 1 :]) for end in (0, -1))
            spare = n - counts.sum(axis=1)
            counts = counts[(low <= spare) & (spare <= high)]
        bounds = self.goal.combine(marginal[counts, np.arange(len(windows))].max(axis=1))
        counts = counts[bounds <= ceiling]
        self.work += _BOX_WORK * len(counts) * self.alphas.size
        return None if self.work > _PROOF_WORK else counts

    def _best_at(self, n: int) -> Array:
        """From the counts of greatest density, descend on the marginals and then on the mass."""
        order, _ = Allocation(self.alphas, self.goal.weights, self.target, self.caps).first(n)
        counts = np.bincount(order, minlength=len(self.caps))
        for stride in 2 ** np.arange(math.isqrt(n).bit_length())[::-1]:
            while not self.problem.out_of_time:
                moved, helps = self._moves(counts, stride)
                if not helps:
                    break
                counts = moved[0]
        while not self.problem.out_of_time:
            moved, _ = self._moves(counts, 1)
            better = next((m for m in moved if beats(self.loss(m), self.loss(counts))), None)
            if better is None:
                break
            counts = better
        return counts

    def _moves(self, counts: Array, stride: int) -> tuple[list[Array], bool]:
        """The moves of `stride` counts that most lower the marginal losses, and if one helps."""
        n = int(counts.sum())
        amounts = np.clip(counts + np.array([[-stride], [0], [stride]]), 0, n)
        fewer, here, more = self._marginal_losses(amounts, n)
        scores = self.goal.combine(here.sum(axis=0) + (fewer - here)[:, None] + (more - here))
        possible = (counts >= stride)[:, None] & (counts + stride <= self.caps)
        np.fill_diagonal(possible, False)
        ranked = np.argwhere(possible)[np.argsort(scores[possible], kind="stable")[:_MOVES]]
        steps = stride * np.eye(len(counts), dtype=np.intp)
        now = float(self.goal.combine(here.sum(axis=0)))
        helps = beats(scores[possible].min(initial=np.inf), now)
        return [counts - steps[old] + steps[new] for old, new in ranked], helps

    def _marginal_losses(self, amounts: Array, n: int) -> Array:
        """Shape (amounts, categories, pupils): where a category has each amount of n counts."""
        a = self.alphas.T + amounts[..., None]
        b = (self.alphas.sum(axis=1) - self.alphas.T) + (n - amounts)[..., None]
        target = self.target[:, None]
        return masses.beta_loss(a, b, target - self.within, target + self.within)
