"""The probabilities of several categories, learned from draws."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from tutelage.teaching import checks
from tutelage.teaching.arrays import Array, earlier_totals
from tutelage.teaching.domain import Domain
from tutelage.teaching.learners.base import Marginal
from tutelage.teaching.learners.conjugate import Conjugate
from tutelage.teaching.problem import Problem, SolverResult
from tutelage.teaching.solvers.counts import (
    Allocation,
    choose_rows,
    dirichlet_gradient,
    dirichlet_loss,
    real_counts,
)
from tutelage.teaching.solvers.goal import ONE_LEARNER
from tutelage.teaching.solvers.masses import dirichlet_box_loss
from tutelage.teaching.solvers.within_categories import fewest_counts


class DirichletCategorical(Conjugate):
    """A Dirichlet(alpha) belief about K probabilities, the target.

    Examples are category numbers, from 0 to K − 1. Their statistics s are the K counts.
    `within` limits the largest error in any category.

    Parameters
    ----------
    alpha : array of shape (K,)
        The prior's count of each category, above 0.

    Attributes
    ----------
    alpha : ndarray of shape (K,)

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
        if problem.effort is not None:
            return super().solve(problem)
        order, _ = Allocation(self.alpha, problem.target).best(problem.size, problem.cost)
        return SolverResult(order, proved=True)

    def choose(self, problem: Problem) -> SolverResult:
        return choose_rows(problem, self.alpha, problem.target)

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
