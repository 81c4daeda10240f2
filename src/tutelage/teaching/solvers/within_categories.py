"""The fewest examples that put a Dirichlet belief near the target in every category.

The mass of that box takes a convolution, but each category's own mass is a Beta integral, and is
never less. Those guide a local search, and rule out all but a few counts for the proof.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tutelage.teaching import capacity
from tutelage.teaching.arrays import Array, blocks, interleaved
from tutelage.teaching.problem import Problem, SolverResult, beats
from tutelage.teaching.solvers import masses
from tutelage.teaching.solvers.counts import allocation, rows_of_categories
from tutelage.teaching.solvers.goal import Goal
from tutelage.teaching.solvers.within import (
    least_real_size,
    not_enough,
    required_loss,
    with_caution,
)

_GROWTH = 1.15
# Of the moves of one count to another category, this many of the most promising are scored.
_MOVES = 6
# Whole counts make the mass uneven in n, so a search goes on past this many sizes that fail.
_PATIENCE = 5
# The proof stops after about this many Beta and Gamma integrals.
_PROOF_WORK = 6_000_000
_BOX_WORK = 256


def fewest_counts(problem: Problem, alphas: Array, goal: Goal) -> SolverResult:
    """`alphas` has a row for each pupil."""
    if alphas.shape[1] > capacity.CATEGORIES_WITHIN:
        raise ValueError(
            f"within takes up to {capacity.CATEGORIES_WITHIN} categories, and there are "
            f"{alphas.shape[1]:,}. Give a cost or a size."
        )
    search = _Search(problem, alphas, goal)
    first = search.least_marginal_size()
    counts, at_least, proved = search.prove(first, search.find(first))
    if counts is None:
        raise not_enough(problem, min(search.scores.values()), proved=False)
    order = interleaved(counts)
    losses = np.empty(len(order))
    for block in blocks(len(order), alphas.size):
        seen = np.bincount(order[: block.start], minlength=len(counts))
        losses[block] = search.losses(seen + np.cumsum(np.eye(len(counts))[order[block]], axis=0))
    result = SolverResult(order) if problem.pool is None else rows_of_categories(problem, order)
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


class _Search:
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
        return least_real_size(replace(self.problem, learner=marginal, target=self.target[k]))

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
        windows, counts = (
            [np.flatnonzero(column) for column in allowed.T],
            np.zeros((1, 0), np.intp),
        )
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
        order, _ = allocation(self.alphas, self.goal.weights, self.target, self.caps).first(n)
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
        """Shape (amounts, categories, pupils): where a category has so many of n counts."""
        a = self.alphas.T + amounts[..., None]
        b = (self.alphas.sum(axis=1) - self.alphas.T) + (n - amounts)[..., None]
        target = self.target[:, None]
        return masses.beta_loss(a, b, target - self.within, target + self.within)
