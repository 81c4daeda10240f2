"""Sharing counts among the categories of a Dirichlet learner, exactly.

With s counts in category k and n in all, one more changes the loss by
log((α_k + s) / π_k) − log(Σα + n). The second term is the same for every category and the first
rises with s, so the best n counts are the n lowest of all the levels (α_k + s) / π_k.
"""

from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import digamma, gammaln

from tutelage.teaching import capacity
from tutelage.teaching.arrays import Array, blocks, earlier_totals
from tutelage.teaching.problem import Problem, SolverResult
from tutelage.teaching.solvers.numerics import bisect, inverse_digamma

# Counts are listed out to about twice the best size, and so may outnumber a lesson's limit.
_OVERSHOOT = 3


class Allocation:
    """Counts in their best order, so that every prefix is the best lesson of its size.

    Each pupil has a row of `alphas`, and a weight in the mean of their losses. A level is then the
    mean of their logs, and lies between those of the geometric and the arithmetic mean of `alphas`.
    `caps` limits each category's counts. `bonus` is a gain that comes with its first count.
    """

    def __init__(
        self, alphas: Array, weights: Array, target: Array, caps: Any = np.inf, bonus: Any = 0.0
    ) -> None:
        self.alphas, self.weights = alphas[weights > 0], weights[weights > 0]
        self.target, self.caps, self.bonus = target, caps, bonus
        self.geometric = np.prod(self.alphas ** self.weights[:, None], axis=0)
        self.arithmetic = self.weights @ self.alphas

    def best(self, size: int | None, cost: float, what: str = "examples") -> tuple[Array, float]:
        """The categories of the best lesson, and the change in loss plus effort that it brings."""
        order, changes = self._worth_their_cost(cost, what) if size is None else self.first(size)
        totals = changes + cost * np.arange(len(changes))
        n = int(np.argmin(totals)) if size is None else size
        capacity.require_room(n, what=what)
        return order[:n], float(totals[n])

    def first(self, size: int) -> tuple[Array, Array]:
        """The best `size` counts, and the change in loss after 0, 1, ..., `size` of them."""
        order, changes = self._below(self._height(size), np.minimum(self.caps, size))
        return order[:size], changes[: size + 1]

    def up_to(self, ceiling: float, cost: float) -> tuple[Array, Array]:
        """As `first`, out to a size past which the change plus the effort is above the ceiling."""
        order, changes = self._worth_their_cost(cost, "examples")
        most = np.broadcast_to(self.caps, self.target.shape).sum()
        while changes[-1] + cost * len(order) < ceiling and len(order) < most:
            order, changes = self.first(int(min(2 * len(order) + 1, most)))
        return order, changes

    def _height(self, size: int) -> float:
        """A level with at least `size` counts below it."""
        ends = np.log(self.arithmetic + np.array([[0], [size + 1]])) - np.log(self.target)
        height = bisect(
            lambda h: self._counts(np.exp(h), self.arithmetic, self.caps).sum() >= size,
            ends[0].min(),
            ends[1].max(),
        )
        return float(np.exp(height) * (1 + 1e-12))

    def _worth_their_cost(self, cost: float, what: str) -> tuple[Array, Array]:
        """Every count that might gain more than it costs.

        At level t, Σα + n ≤ Σ max(α_k, t π_k) + K. That falls relative to t, and once it is below
        t exp(cost), no later count gains as much as it costs.
        """
        # That bound is the upper envelope of lines: one for each k, over the k categories that
        # the prior overrates most.
        overrated = np.argsort(self.target / self.geometric)
        alpha, target = (np.append(0, v[overrated].cumsum()) for v in (self.geometric, self.target))
        slack = len(self.target) + np.sum(self.arithmetic - self.geometric)
        height = np.max((slack + alpha) / (np.expm1(cost) + target))
        listed = self._counts(height, self.geometric, self.caps).sum()
        capacity.require_room(listed / _OVERSHOOT, what=what)
        return self._below(height, self.caps)

    def _counts(self, height: float, alpha: Array, caps: Any) -> Array:
        return np.asarray(np.clip(np.floor(height * self.target - alpha) + 1, 0, caps))

    def _below(self, height: float, caps: Any) -> tuple[Array, Array]:
        counts = np.maximum(self._counts(height, self.geometric, caps), self.bonus > 0).astype(int)
        categories = np.repeat(np.arange(len(counts)), counts)
        earlier = np.arange(len(categories)) - np.repeat(np.cumsum(counts) - counts, counts)
        levels, totals = -np.log(self.target)[categories], np.empty(len(categories))
        sums = self.alphas.sum(axis=1, keepdims=True)
        for block in blocks(len(categories), len(self.weights)):
            levels[block] += self.weights @ np.log(
                self.alphas[:, categories[block]] + earlier[block]
            )
            totals[block] = self.weights @ np.log(sums + np.arange(block.start, block.stop))
        levels[earlier == 0] -= np.broadcast_to(self.bonus, counts.shape)[counts > 0]
        order = np.argsort(levels, kind="stable")
        return categories[order], np.append(0.0, np.cumsum(levels[order] - totals))


def as_solution(
    problem: Problem, order: Array, bound: float = -np.inf, proved: bool = False
) -> SolverResult:
    """These categories or, of a pool, rows that hold them: distinct ones, while there are any."""
    if problem.pool is None:
        return SolverResult(order, bound, proved)
    held = np.bincount(problem.pool)
    earlier = earlier_totals(order, np.ones_like(order)) % held[order]
    rows = np.argsort(problem.pool, kind="stable")[(np.cumsum(held) - held)[order] + earlier]
    return problem.rows(rows, bound, proved)


def real_counts(alpha: Array, target: Array, n: float) -> Array:
    """The best real counts that sum to n: ψ(α_k + s_k) − log π_k is constant where s_k > 0."""

    def counts(level: float) -> Array:
        return np.asarray(np.maximum(inverse_digamma(np.log(target) + level) - alpha, 0))

    low, high = (np.min(digamma(alpha + s) - np.log(target)) for s in (0, n))
    return counts(brentq(lambda level: counts(level).sum() - n, low - 1, high + 1, xtol=1e-14))


def dirichlet_loss(alpha: Array, target: Array) -> Array:
    """−log Dirichlet(target | alpha), along the last axis."""
    normaliser = gammaln(alpha).sum(axis=-1) - gammaln(alpha.sum(axis=-1))
    return np.asarray(normaliser - ((alpha - 1) * np.log(target)).sum(axis=-1))


def dirichlet_gradient(alpha: Array, target: Array) -> Array:
    """The derivative of that loss in each count."""
    return np.asarray(digamma(alpha) - digamma(alpha.sum(axis=-1, keepdims=True)) - np.log(target))
