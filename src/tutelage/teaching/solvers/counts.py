"""Sharing counts among the categories of Dirichlet learners.

With s counts in category k and n in all, one more changes the loss by
log((α_k + s) / π_k) − log(Σα + n). The second term is the same for every category and the first
rises with s, so the best n counts are the n lowest of all the levels (α_k + s) / π_k.

That is exact for any weighted mean of the pupils. For the worst pupil, the weights with the
greatest bound start a local search. Only counts whose weighted mean is below the best found could
beat it, and for one Dirichlet there are usually few enough to score them all.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import digamma, gammaln

from tutelage.teaching import checks
from tutelage.teaching.arrays import Array, blocks, earlier_totals, interleaved, whole_counts
from tutelage.teaching.problem import Problem, SolverResult, beats
from tutelage.teaching.solvers.numerics import Among, Goal, best_mixture, bisect, inverse_digamma

# Counts are listed out to about twice the best size, and so may outnumber a lesson's limit.
_OVERSHOOT = 3

_ROUNDS = 60
# The proof stops after about this many numbers for each pupil.
_PROOF_WORK = 2_000_000
# A move takes a count from one of this many categories, and gives it to one of as many.
_MOVABLE = 30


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
        checks.require_room(n, what=what)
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
        checks.require_room(listed / _OVERSHOOT, what=what)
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


def best_counts(problem: Problem, alphas: Array, target: Array, goal: Goal) -> SolverResult:
    """Category numbers, no more of each than any pool holds. `alphas` has a row for each pupil."""
    caps = np.full(len(target), np.inf)
    if problem.pool is not None:
        caps = np.bincount(problem.pool, minlength=len(target)) * 1.0
        caps[problem.repeats & (caps > 0)] = np.inf
    if not goal.worst:
        order, _ = Allocation(alphas, goal.weights, target, caps).best(problem.size, problem.cost)
        return as_solution(problem, order, proved=True)
    counts, bound = _Worst(problem, alphas, target, caps).best(goal.weights)
    return as_solution(problem, interleaved(counts), bound)


def real_class_counts(problem: Problem, alphas: Array, goal: Goal, n: float) -> tuple[Array, float]:
    """Step 1: the best real counts that sum to n, and the least of a weighted mean's tangent."""
    target, scale = problem.target, np.sqrt(n + 1)

    def losses(z: Array, among: Among) -> tuple[Array, Array]:
        # The counts are n z / Σz. The last term pins the scale of z, which is otherwise free.
        total = max(z.sum(), np.finfo(float).tiny)
        after = alphas[among] + n * z / total
        gradients = dirichlet_gradient(after, target)
        gradients = n * (gradients - gradients @ z[:, None] / total) / total
        return dirichlet_loss(after, target) + (total - scale) ** 2 / 2, gradients + total - scale

    z, weights = goal.minimise(problem, losses, scale * target, 0)
    s = n * z / z.sum()
    gradient = weights @ dirichlet_gradient(alphas + s, target)
    return s, weights @ dirichlet_loss(alphas + s, target) + n * gradient.min() - gradient @ s


class _Worst:
    def __init__(self, problem: Problem, alphas: Array, target: Array, caps: Array) -> None:
        self.problem, self.alphas, self.target, self.caps = problem, alphas, target, caps
        self.work = 0

    def best(self, weights: Array) -> tuple[Array, float]:
        """The best counts found, and a lower bound on the impedance."""
        mixture = best_mixture(self.problem, self._for_mean, weights, _ROUNDS)
        lessons = np.array(mixture.lessons)
        rounded = whole_counts(mixture.shares @ lessons)
        starts = [lessons[np.argmin(self._worst(lessons))]]
        if self.problem.size in (None, rounded.sum()) and np.all(rounded <= self.caps):
            starts.append(rounded)
        ends = np.array([self._descend(start, mixture.weights) for start in starts])
        return self._prove(ends[np.argmin(self._worst(ends))], mixture.weights)

    def _impedances(self, counts: Array) -> Array:
        effort = self.problem.cost * int(counts.sum())
        return dirichlet_loss(self.alphas + counts, self.target) + effort

    def _worst(self, lessons: Array) -> Array:
        worst = self.problem.cost * lessons.sum(axis=1)
        for block in blocks(len(lessons), self.alphas.size):
            worst[block] += dirichlet_loss(self.alphas + lessons[block, None], self.target).max(1)
        return np.asarray(worst)

    def _for_mean(self, weights: Array) -> tuple[Array, Array, float]:
        greedy = Allocation(self.alphas, weights, self.target, self.caps)
        order, _ = greedy.best(self.problem.size, self.problem.cost)
        counts = np.bincount(order, minlength=len(self.caps))
        each = self._impedances(counts)
        return counts, each, float(weights @ each)

    def _descend(self, counts: Array, weights: Array) -> Array:
        cost = self.problem.cost if self.problem.size is None else None
        moves = Moves(self.alphas[:, None], self.target, cost, weights)
        while not self.problem.out_of_time:
            scores = self._impedances(counts)
            if (moved := moves.best(counts[None], scores, counts > 0, counts < self.caps)) is None:
                break
            counts = moved[0]
        return counts

    def _prove(self, best: Array, weights: Array) -> tuple[Array, float]:
        """Try each size whose least weighted mean is below the best, lowest mean first."""
        problem, value = self.problem, float(self._impedances(best).max())
        of_nothing = weights @ dirichlet_loss(self.alphas, self.target)
        greedy = Allocation(self.alphas, weights, self.target, self.caps)
        if problem.size is None:
            order, changes = greedy.up_to(value - of_nothing, problem.cost)
        else:
            order, changes = greedy.first(problem.size)
        means = of_nothing + changes + problem.cost * np.arange(len(changes))
        for n in np.argsort(means) if problem.size is None else [problem.size]:
            if not beats(means[n], value):
                break
            centre = np.bincount(order[:n], minlength=len(best))
            if (rivals := self._rivals(centre, weights, value - means[n])) is None:
                return best, float(means[n])
            if (scores := self._worst(rivals)).min() < value:
                best, value = rivals[np.argmin(scores)], float(scores.min())
        return best, value

    def _rivals(self, centre: Array, weights: Array, slack: float) -> Array | None:
        """The counts of the same total whose weighted mean is within `slack` of the least.

        `centre` has the least. None if there are too many.
        """
        steps, excess = self._excess(centre, weights, slack)
        allowed = excess <= slack
        movable = np.flatnonzero(allowed.sum(axis=1) > 1)
        # How far the categories still to come can move the total, down and up.
        reach = np.array([steps[row][[0, -1]] for row in allowed[movable]]).reshape(-1, 2)
        later = reach.sum(axis=0) - np.cumsum(reach, axis=0)
        moves, spent = np.zeros((1, 0), np.intp), np.zeros(1)
        for k, (down, up) in zip(movable, later, strict=True):
            self.work += len(moves) * (len(steps) + moves.shape[1])
            if self.work > _PROOF_WORK or self.problem.out_of_time:
                return None
            total, costs = moves.sum(axis=1, keepdims=True) + steps, spent[:, None] + excess[k]
            old, step = np.nonzero((costs <= slack) & (total + down <= 0) & (total + up >= 0))
            moves, spent = np.c_[moves[old], steps[step]], costs[old, step]
        self.work += len(moves) * len(centre)
        if self.work > _PROOF_WORK:
            return None
        rivals = np.tile(centre, (len(moves), 1))
        rivals[:, movable] += moves
        return rivals

    def _excess(self, centre: Array, weights: Array, slack: float) -> tuple[Array, Array]:
        """Changes to a count, and what each adds to the mean beyond the multiplier of the total.

        None of those is negative, and changes that sum to zero add just their sum.
        """
        alphas, weights = self.alphas[weights > 0].T, weights[weights > 0]
        last = np.log(alphas + centre[:, None] - 1) @ weights - np.log(self.target)
        prices = np.log(self.target) + (last[centre > 0].max() if centre.any() else 0)
        width = 2
        while True:
            steps = np.arange(-width, width + 1)
            counts = centre[:, None] + steps
            values = gammaln(alphas[:, None] + counts[..., None]) @ weights
            excess = values - values[:, [width]] - prices[:, None] * steps
            excess[(counts < 0) | (counts > np.minimum(self.caps, centre.sum())[:, None])] = np.inf
            self.work += excess.size
            if np.all(excess[:, [0, -1]] > slack):
                return steps, excess
            width *= 2


@dataclass(frozen=True)
class Moves:
    """For one or more Dirichlets a pupil: `alphas` has shape (pupils, Dirichlets, categories).

    `cost` is that of a count, or None if their number is fixed. `weights` on the pupils pick the
    categories worth trying.
    """

    alphas: Array
    target: Array
    cost: float | None
    weights: Array

    def best(self, counts: Array, scores: Array, may_give: Array, may_take: Array) -> Array | None:
        """The counts with one moved, added or dropped; None if that cannot lower the top score."""
        after, cost, width = self.alphas + counts, self.cost or 0, counts.shape[1]
        totals = after.sum(axis=2, keepdims=True)
        givers, fewer = self._least(
            np.log(self.target * (totals - 1) / (after - 1)) - cost, may_give
        )
        takers, more = self._least(np.log(after / self.target / totals) + cost, may_take)
        # A move within one Dirichlet leaves its total as it was.
        within = givers[:, None] // width == takers // width
        correction = -np.log1p(-1 / totals[:, givers // width])
        changes = fewer[:, :, None] + more[:, None] + np.where(within, correction, 0)
        worst = (scores[:, None, None] + changes).max(axis=0)
        worst[givers[:, None] == takers] = np.inf
        if not beats(worst.min(initial=np.inf), scores.max()):
            return None
        giver, taker = np.unravel_index(np.argmin(worst), worst.shape)
        places = np.arange(counts.size).reshape(counts.shape)
        return np.asarray(counts + (places == takers[taker]) - (places == givers[giver]))

    def _least(self, changes: Array, possible: Array) -> tuple[Array, Array]:
        """The most promising places, and each pupil's change there. Place −1 changes nothing."""
        changes, places = changes.reshape(len(changes), -1), np.flatnonzero(possible)
        places = places[np.argsort(self.weights @ changes[:, places], kind="stable")[:_MOVABLE]]
        if self.cost is None:
            return places, changes[:, places]
        return np.append(places, -1), np.c_[changes[:, places], np.zeros(len(changes))]
