"""A Dirichlet belief about categories, and the fewest counts that put enough of it in a box."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, stats
from scipy.special import gammainc, gammaln, xlogy

from tutelage.teaching import checks
from tutelage.teaching.arrays import Array, blocks, earlier_totals, interleaved
from tutelage.teaching.domain import Domain
from tutelage.teaching.learners import Marginal
from tutelage.teaching.learners.conjugate import Conjugate
from tutelage.teaching.problem import Problem, SolverResult, beats
from tutelage.teaching.solvers.counts import (
    Allocation,
    as_solution,
    best_counts,
    dirichlet_gradient,
    dirichlet_loss,
    real_counts,
)
from tutelage.teaching.solvers.numerics import ONE_LEARNER, Goal
from tutelage.teaching.solvers.within import (
    beta_loss,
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

# The cells across a Dirichlet's box, and the least mass that their convolution resolves.
_CELLS = 256
_LEAST_MASS = 1e-12
# A Gamma variable has no mass to speak of beyond this many standard deviations, plus a margin.
_SPREADS, _MARGIN = 9, 40


class DirichletCategorical(Conjugate):
    """A Dirichlet(alpha) belief about K probabilities, the target.

    Examples are category numbers, from 0 to K − 1. Their statistics s are the K counts.
    `within` limits the largest error in any category.

    Parameters
    ----------
    alpha : array of shape (K,)
        The prior's count of each category, above 0.

    Examples
    --------
    >>> from tutelage.teaching import DirichletCategorical, teach
    >>> teach(DirichletCategorical([6, 3, 1]), [0.1, 0.3, 0.6], size=4).examples
    array([2, 2, 2, 2])
    """

    options = Conjugate.options | {"within"}
    parameters = stackable = ("alpha",)

    def __init__(self, alpha: ArrayLike) -> None:
        self.alpha = checks.positives(alpha, "alpha", 1)
        if len(self.alpha) < 2:
            raise ValueError("alpha must have a number for each of at least two categories.")
        self.domain = Domain(0, len(self.alpha) - 1, integer=True)

    @property
    def n_statistics(self) -> int:
        return len(self.alpha)

    def dimensions(self) -> dict[str, Any]:
        return {"the number of categories": len(self.alpha)}

    def check_target(self, target: Any) -> Array:
        return checks.probabilities(target, "target", self.alpha.shape)

    def statistics(self, examples: Array) -> Array:
        return np.asarray(examples[:, None] == np.arange(len(self.alpha)))

    def total(self, examples: Array, weights: Array | None = None) -> Array:
        return np.bincount(examples, weights, len(self.alpha)).astype(float)

    def after(self, n: float, s: Array) -> Self:
        return self._with(alpha=self.alpha + s)

    def loss_at(self, target: Array, n: Array, s: Array) -> Array:
        return dirichlet_loss(self.alpha + s, target)

    def losses(self, target: Array, examples: Array) -> Array:
        seen = self.alpha[examples] + earlier_totals(examples, np.ones_like(examples))
        steps = np.log(seen / target[examples] / (self.alpha.sum() + np.arange(len(examples))))
        return np.asarray(self.loss(target) + np.cumsum(steps))

    def losses_if_added(self, target: Array, rows: Array) -> Array:
        return np.asarray(self.loss(target) + np.log(self.alpha / target / self.alpha.sum())[rows])

    def loss_gradient(self, target: Array, rows: Array) -> Array:
        return dirichlet_gradient(self.alpha, target)[rows]

    def loss_within(self, target: Array, within: float) -> float:
        return float(dirichlet_box_loss(self.alpha, target, within))

    def log_predictive(self, examples: Array) -> Array:
        return np.asarray(np.log(self.alpha / self.alpha.sum())[examples])

    def sample(self, target: ArrayLike, size: int, rng: np.random.Generator) -> Array:
        return rng.choice(len(self.alpha), size, p=np.asarray(target))

    def marginals(self, target: Array) -> list[Marginal]:
        return [dirichlet_marginal("probability", self.alpha, target)]

    def solve(self, problem: Problem) -> SolverResult:
        return self.choose(problem) if problem.effort is None else super().solve(problem)

    def choose(self, problem: Problem) -> SolverResult:
        return best_counts(problem, self.alpha[None], problem.target, ONE_LEARNER)

    def fewest(self, problem: Problem) -> SolverResult:
        return fewest_counts(problem, self.alpha[None], ONE_LEARNER)

    def relax(self, problem: Problem, n: float) -> tuple[Array, float]:
        s = real_counts(self.alpha, problem.target, n)
        return s, self.loss_after(problem.target, n, s)

    def unpack(self, problem: Problem, n: int, s: Array) -> Array:
        """Round the counts so that they sum to n, by their largest remainders."""
        counts = np.floor(s).astype(np.int64)
        counts[np.argsort(counts - s, kind="stable")[: n - counts.sum()]] += 1
        return problem.rng().permutation(np.repeat(np.arange(len(s)), counts))


def dirichlet_marginal(name: str, alpha: Array, target: Array) -> Marginal:
    """Each probability of a Dirichlet, along the last axis, has a Beta distribution."""
    return Marginal(name, target, stats.beta(alpha, alpha.sum(axis=-1, keepdims=True) - alpha))


def fewest_counts(problem: Problem, alphas: Array, goal: Goal) -> SolverResult:
    """For a Dirichlet belief in every category at once. `alphas` has a row for each pupil.

    The mass of that box takes a convolution, but each category's own mass is a Beta integral, and
    is never less. Those guide a local search, and rule out all but a few counts for the proof.
    """
    if alphas.shape[1] > checks.MOST_CATEGORIES_WITHIN:
        raise ValueError(
            f"within takes up to {checks.MOST_CATEGORIES_WITHIN} categories, and there are "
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
        return self.goal.combine(beta_loss(a, b, low, high))


class _CountSearch:
    def __init__(self, problem: Problem, alphas: Array, goal: Goal) -> None:
        self.problem, self.alphas, self.goal = problem, alphas, goal
        self.target, self.within = problem.target, float(problem.within or 0)
        self.required, width = required_loss(problem), alphas.shape[1]
        self.caps, self.most = np.full(width, checks.MOST_EXAMPLES), checks.MOST_EXAMPLES
        if problem.pool is not None:
            self.caps, self.most = np.bincount(problem.pool, minlength=width), len(problem.pool)
        self.scores: dict[bytes, float] = {}
        self.work = 0

    def losses(self, counts: Array) -> Array:
        after = self.alphas + counts[..., None, :]
        return self.goal.combine(dirichlet_box_loss(after, self.target, self.within))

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
                raise checks.too_large(self.most)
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
        return beta_loss(a, b, target - self.within, target + self.within)


def dirichlet_box_loss(alpha: Array, target: Array, within: float) -> Array:
    """Of the probabilities that are all `within` of the target, along the last axis."""
    # The loss of each category alone is never above that of the whole box.
    rest = alpha.sum(axis=-1, keepdims=True) - alpha
    marginal = beta_loss(alpha, rest, target - within, target + within)
    least = marginal.max(axis=-1)
    if len(target) == 2:
        return np.asarray(least)
    rows, mass = alpha.reshape(-1, len(target)), np.zeros(least.size)
    resolved = np.flatnonzero(least < -np.log(_LEAST_MASS))
    for block in blocks(len(resolved), _CELLS * len(target) ** 2):
        mass[resolved[block]] = _box_mass(rows[resolved[block]], target - within, target + within)
    # Bonferroni's inequality bounds the mass from below, tightly where it is near 1.
    surely = np.maximum(1 + np.expm1(-marginal).sum(axis=-1), _LEAST_MASS)
    return np.asarray(np.maximum(-np.log(np.maximum(mass.reshape(least.shape), surely)), least))


def _box_mass(alpha: Array, low: Array, high: Array) -> Array:
    """A Dirichlet vector is independent Gamma(α_k, rate Σα) variables, given that they sum to 1.

    So the mass is the density at 1 of the sum of the variables cut to the box, over that of the
    uncut sum. The sum is a convolution on a grid, whose error falls with the square of the step;
    Richardson's extrapolation from two steps removes most of it.
    """
    total = alpha.sum(axis=1, keepdims=True)
    # In units of 1 / Σα, in which each variable has rate 1.
    reach = _SPREADS * np.sqrt(alpha)
    low = np.maximum(total * np.maximum(low, 0), alpha - reach)
    high = np.maximum(np.minimum(total * np.minimum(high, 1), alpha + reach + _MARGIN), low)
    step = (high - low).max(axis=1) / _CELLS
    nodes = low[..., None] + step[:, None, None] * np.arange(_CELLS + 1)
    edges, shape = np.minimum(nodes, high[..., None]), alpha[..., None]
    masses = np.diff(gammainc(shape, edges))
    # ∫ x p(x) dx = α P(α, x) − x^α exp(−x) / Γ(α)
    moments = (shape - nodes[..., :-1]) * masses
    moments -= np.diff(np.exp(xlogy(shape, edges) - edges - gammaln(shape)))
    # Each cell's mass is split between its two nodes so that its mean is kept.
    right, fine = moments / step[:, None, None], np.zeros(nodes.shape)
    fine[..., :-1] += masses - right
    fine[..., 1:] += right
    coarse = fine[..., ::2].copy()
    coarse[..., :-1] += fine[..., 1::2] / 2
    coarse[..., 1:] += fine[..., 1::2] / 2
    total, place = total[:, 0], (total[:, 0] - low.sum(axis=1)) / step
    density = (4 * _convolved(fine, place) - _convolved(coarse, place / 2) / 2) / (3 * step)
    return np.asarray(density / np.exp((total - 1) * np.log(total) - total - gammaln(total)))


def _convolved(weights: Array, places: Array) -> Array:
    """For each row, the convolution of its sequences, interpolated at one place."""
    length = weights.shape[1] * weights.shape[2]
    size = fft.next_fast_len(length, real=True)
    sums = fft.irfft(fft.rfft(weights, size).prod(axis=1), size)
    nodes = np.arange(size)
    return np.array([np.interp(x, nodes, row, 0, 0) for x, row in zip(places, sums, strict=True)])
