"""Sharing counts among the categories of a Dirichlet learner, exactly.

With s counts in category k and n in all, one more changes the loss by
log((α_k + s) / π_k) − log(Σα + n). The second term is the same for every category and the first
rises with s, so the best n counts are the n lowest of all the levels (α_k + s) / π_k.
"""

from dataclasses import dataclass, field, replace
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


@dataclass(frozen=True)
class Allocation:
    """Counts in their best order, so that every prefix is the best lesson of its size.

    `caps` limits each category's counts. `bonus` is a gain that comes with its first count.
    """

    alpha: Array
    target: Array
    caps: Any = np.inf
    bonus: Any = 0.0

    def best(self, size: int | None, cost: float, what: str = "examples") -> tuple[Array, float]:
        """The categories of the best lesson, and the change in loss plus effort that it brings."""
        order, changes = self._worth_their_cost(cost, what) if size is None else self.first(size)
        totals = changes + cost * np.arange(len(changes))
        n = int(np.argmin(totals)) if size is None else size
        capacity.require_room(n, what=what)
        return order[:n], float(totals[n])

    def first(self, size: int) -> tuple[Array, Array]:
        """The best `size` counts, and the change in loss after 0, 1, ..., `size` of them."""
        order, changes = replace(self, caps=np.minimum(self.caps, size))._below(self._height(size))
        return order[:size], changes[: size + 1]

    def up_to(self, ceiling: float, cost: float) -> tuple[Array, Array]:
        """As `first`, out to a size past which the change plus the effort is above the ceiling."""
        order, changes = self._worth_their_cost(cost, "examples")
        most = np.broadcast_to(self.caps, self.alpha.shape).sum()
        while changes[-1] + cost * len(order) < ceiling and len(order) < most:
            order, changes = self.first(int(min(2 * len(order) + 1, most)))
        return order, changes

    def _height(self, size: int) -> float:
        """A level with at least `size` counts below it."""
        enough = np.log(self.alpha + size + 1) - np.log(self.target)
        lowest = np.min(np.log(self.alpha) - np.log(self.target))
        height = bisect(lambda h: self._counts(np.exp(h)).sum() >= size, lowest, enough.max())
        return float(np.exp(height) * (1 + 1e-12))

    def _worth_their_cost(self, cost: float, what: str) -> tuple[Array, Array]:
        """Every count that might gain more than it costs.

        At level t, Σα + n ≤ Σ max(α_k, t π_k) + K. That falls relative to t, and once it is below
        t exp(cost), no later count gains as much as it costs.
        """
        # That bound is the upper envelope of lines: one for each k, over the k categories that
        # the prior overrates most.
        overrated = np.argsort(self.target / self.alpha)
        alpha, target = (np.append(0, np.cumsum(v[overrated])) for v in (self.alpha, self.target))
        height = np.max((self._slack() + alpha) / (np.expm1(cost) + target))
        capacity.require_room(self._counts(height).sum() / _OVERSHOOT, what=what)
        return self._below(height)

    def _slack(self) -> float:
        return len(self.alpha)

    def _log_counts(self, categories: Array, seen: Array) -> Array:
        return np.asarray(np.log(self.alpha[categories] + seen))

    def _log_totals(self, seen: Array) -> Array:
        return np.asarray(np.log(self.alpha.sum() + seen))

    def _counts(self, height: float) -> Array:
        return np.asarray(np.clip(np.floor(height * self.target - self.alpha) + 1, 0, self.caps))

    def _below(self, height: float) -> tuple[Array, Array]:
        counts = np.maximum(self._counts(height), self.bonus > 0).astype(np.intp)
        categories = np.repeat(np.arange(len(counts)), counts)
        earlier = np.arange(len(categories)) - np.repeat(np.cumsum(counts) - counts, counts)
        levels = self._log_counts(categories, earlier) - np.log(self.target)[categories]
        levels[earlier == 0] -= np.broadcast_to(self.bonus, counts.shape)[counts > 0]
        order = np.argsort(levels, kind="stable")
        steps = levels[order] - self._log_totals(np.arange(len(order)))
        return categories[order], np.append(0.0, np.cumsum(steps))


@dataclass(frozen=True)
class _MeanAllocation(Allocation):
    """For the weighted mean of several pupils' losses, whose levels are means of their logs.

    `alpha` is the geometric mean of `alphas`. A level lies between those that the geometric and the
    arithmetic mean would have, which says how many counts to list.
    """

    alphas: Array = field(kw_only=True)
    weights: Array = field(kw_only=True)

    def _height(self, size: int) -> float:
        return Allocation(self.weights @ self.alphas, self.target, self.caps)._height(size)

    def _slack(self) -> float:
        return float(len(self.alpha) + np.sum(self.weights @ self.alphas - self.alpha))

    def _log_counts(self, categories: Array, seen: Array) -> Array:
        logs = np.empty(len(seen))
        for block in blocks(len(seen), len(self.weights)):
            logs[block] = self.weights @ np.log(self.alphas[:, categories[block]] + seen[block])
        return logs

    def _log_totals(self, seen: Array) -> Array:
        logs, totals = np.empty(len(seen)), self.alphas.sum(axis=1, keepdims=True)
        for block in blocks(len(seen), len(self.weights)):
            logs[block] = self.weights @ np.log(totals + seen[block])
        return logs


def allocation(
    alphas: Array, weights: Array, target: Array, caps: Any = np.inf, bonus: Any = 0.0
) -> Allocation:
    """For pupils who each have a row of `alphas`, and a weight in the mean of their losses."""
    alphas, weights = alphas[weights > 0], weights[weights > 0]
    if len(weights) == 1:
        return Allocation(alphas[0], target, caps, bonus)
    alpha = np.exp(weights @ np.log(alphas))
    return _MeanAllocation(alpha, target, caps, bonus, alphas=alphas, weights=weights)


def choose_rows(problem: Problem, alpha: Array, target: Array) -> SolverResult:
    """The best lesson in a pool of category numbers, which only caps each category's counts."""
    caps = np.bincount(problem.pool, minlength=len(alpha))
    order, _ = Allocation(alpha, target, caps).best(problem.size, problem.cost)
    return rows_of_categories(problem, order, proved=True)


def rows_of_categories(
    problem: Problem, order: Array, bound: float = -np.inf, proved: bool = False
) -> SolverResult:
    """Distinct rows of a pool of category numbers that hold these categories, in this order."""
    caps = np.bincount(problem.pool)
    places = (np.cumsum(caps) - caps)[order] + earlier_totals(order, np.ones_like(order))
    return problem.rows(np.argsort(problem.pool, kind="stable")[places], bound, proved)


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
