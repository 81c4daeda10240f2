"""A class of conjugate learners is a conjugate learner: it sees examples only through n and s.

Each pupil's loss is convex in (n, s), so the mean and the largest are too, and the solvers for one
learner apply. Each kind of class supplies the best s at a given n.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from tutelage.teaching.arrays import Array, blocks, earlier_totals
from tutelage.teaching.classroom.pupils import Pupils
from tutelage.teaching.learners.base.conjugate import Conjugate
from tutelage.teaching.problem import Problem, SolverResult, beats
from tutelage.teaching.solvers.classes import counts, families, gaussians, normal_means
from tutelage.teaching.solvers.conjugate import two_step
from tutelage.teaching.solvers.conjugate.category_counts import dirichlet_loss, rows_of_categories
from tutelage.teaching.solvers.fewest import categories, one_parameter
from tutelage.teaching.solvers.fewest.masses import dirichlet_box_loss
from tutelage.teaching.solvers.numerics import minimise_unimodal
from tutelage.teaching.solvers.sizes import SizeResult

# A lesson has at most about (a + b) / cost examples. Up to this, listing them is the faster way.
_SHORT_LESSON = 10_000


class ConjugateClass(Conjugate):
    """The pupils' priors stay as they are, and `seen` holds the n and s that they have seen since.

    The statistics are the first pupil's. Built-in pupils are scored all at once, as a `stack`.
    """

    def __init__(self, learners: Sequence[Any], weights: Array, worst: bool) -> None:
        self.priors, self.first = Pupils(learners, weights, worst), learners[0]
        self.goal, self.described = self.priors.as_goal(), self.priors.described
        self.stack = self.first.stacked(learners) if self.first.stackable else None
        self.domain, self.seen = self.first.domain, (0.0, np.zeros(self.n_statistics))

    @property
    def n_statistics(self) -> int:
        return int(self.first.n_statistics)

    def check_target(self, target: Any) -> Any:
        return self.priors.check_target(target)

    def check_examples(self, examples: Any, name: str) -> Any:
        return self.priors.check_examples(examples, name)

    def sample(self, target: Any, size: int, rng: np.random.Generator) -> Any:
        return self.priors.sample(target, size, rng)

    def statistics(self, examples: Array) -> Any:
        return self.first.statistics(examples)

    def total(self, examples: Array, weights: Array | None = None) -> Any:
        return self.first.total(examples, weights)

    def plain_sums(self, n: float, s: Array) -> Any:
        return self.first.plain_sums(n, s)

    def recounted(self, s: Array, extra: float) -> Any:
        return self.first.recounted(s, extra)

    def statistic_range(self) -> Any:
        return self.first.statistic_range()

    def unpack(self, problem: Problem, n: int, s: Array) -> Any:
        return self.first.unpack(problem, n, s)

    def after(self, n: float, s: Array) -> Self:
        return self._with(seen=(self.seen[0] + n, self.seen[1] + s))

    def pupils(self) -> Pupils:
        """As they are now."""
        n, s = self.seen
        learners = [p.after(n, p.own_sums(n, s, self.first)) for p in self.priors.learners]
        return Pupils(learners, self.goal.weights, self.goal.worst)

    def pupil_losses(self, target: Any, n: Array, s: Array) -> Array:
        """As `loss_at`, with a last axis of pupils."""
        n, s = n + self.seen[0], s + self.seen[1]
        if self.stack is None:
            return np.column_stack([pupil.loss_at(target, n, s) for pupil in self.priors.learners])
        sums = self.stack.own_sums(n[:, None], s[:, None], self.first)
        return np.asarray(self.stack.loss_at(target, n[:, None], sums))

    def loss_at(self, target: Any, n: Array, s: Array) -> Array:
        losses = np.empty(len(n))
        for block in blocks(len(n), len(self.goal.weights) * self.n_statistics):
            losses[block] = self.goal.combine(self.pupil_losses(target, n[block], s[block]))
        return losses

    def losses_if_added(self, target: Any, rows: Array) -> Array:
        return self.pupils().losses_if_added(target, rows)

    def loss_gradient(self, target: Any, rows: Array) -> Array | None:
        return self.pupils().loss_gradient(target, rows)

    def log_predictive(self, examples: Array) -> Array:
        return self.pupils().log_predictive(examples)

    def relax_pool(self, problem: Problem, chosen: list[int], best: float) -> tuple[Array, float]:
        if self.goal.worst:
            return self.priors.relax_pool(problem, chosen, best)
        return super().relax_pool(problem, chosen, best)

    def relax(self, problem: Problem, n: float) -> tuple[Array, float]:
        return families.relax(problem, n) if self.goal.worst else super().relax(problem, n)

    def mean_under(self, weights: Array) -> Self:
        mean = self.priors.mean_under(weights)
        return type(self)(mean.learners, mean.weights, worst=False)


class ScalarClass(ConjugateClass):
    """With one statistic, the best s lies between the least and the greatest of the pupils' own."""

    stack: Any

    @property
    def support(self) -> Any:
        return self.first.support

    def best_sum(self, target: Any, n: Array) -> Array:
        return np.asarray(self.stack.best_sum(target, n[:, None]))

    def interval_loss(self, low: float, high: float, n: Any, s: Any) -> Array:
        n, s = np.broadcast_arrays(n + self.seen[0], s + self.seen[1][0])
        sizes, sums, losses = n.reshape(-1, 1), s.reshape(-1, 1), np.empty(n.size)
        for block in blocks(n.size, len(self.goal.weights)):
            each = self.stack.interval_loss(low, high, sizes[block], sums[block])
            losses[block] = self.goal.combine(each)
        return losses.reshape(n.shape)

    def loss_within(self, target: Any, within: float) -> float:
        centre = np.ravel(target)[0]
        return float(self.interval_loss(centre - within, centre + within, 0, 0))

    def fewest(self, problem: Problem) -> SolverResult:
        return one_parameter.fewest(problem)

    def relax(self, problem: Problem, n: float) -> tuple[Array, float]:
        def losses(sums: Array) -> Array:
            return self.loss_at(problem.target, np.full(len(sums), n), sums)[:, None]

        own = self.best_sum(problem.target, np.array([n], dtype=float))
        s = minimise_unimodal(losses, own.min(axis=1), own.max(axis=1))
        return s, self.loss_after(problem.target, n, s)

    def attain(self, problem: Problem, n: int) -> SizeResult:
        return two_step.attain_one_statistic(problem, n)


class BernoulliClass(ScalarClass):
    """As two categories, it takes a pool exactly, and a free size faster."""

    def solve(self, problem: Problem) -> SolverResult:
        short = self.stack.lambda2.max() + 2 < _SHORT_LESSON * problem.cost
        if short and problem.effort is None and problem.size is None:
            found = self._as_categories(problem)
            if found.proved or not beats(found.bound, problem.impedance_of(found.examples)):
                return found
        return super().solve(problem)

    def choose(self, problem: Problem) -> SolverResult:
        found = self._as_categories(problem)
        return rows_of_categories(problem, found.examples, found.bound, found.proved)

    def _as_categories(self, problem: Problem) -> SolverResult:
        alphas = np.array([[pupil.b, pupil.a] for pupil in self.priors.learners])
        target = np.array([1 - problem.target, problem.target])
        return counts.best_counts(problem, alphas, target, self.goal)


class CategoricalClass(ConjugateClass):
    stack: Any

    def losses(self, target: Array, examples: Array) -> Array:
        """Each count changes one category, so the others need not be scored again."""
        alphas = (self.stack.alpha + self.seen[1]).T
        earlier = earlier_totals(examples, np.ones_like(examples))
        running, losses = dirichlet_loss(alphas.T, target)[None], np.empty(len(examples))
        for block in blocks(len(examples), alphas.shape[1]):
            shown, totals = examples[block], np.arange(block.start, block.stop)[:, None]
            shares = (alphas[shown] + earlier[block, None]) / (alphas.sum(axis=0) + totals)
            running = running[-1] + np.cumsum(np.log(shares / target[shown, None]), axis=0)
            losses[block] = self.goal.combine(running)
        return losses

    def loss_within(self, target: Array, within: float) -> float:
        each = dirichlet_box_loss(self.stack.alpha + self.seen[1], target, within)
        return float(self.goal.combine(each))

    def fewest(self, problem: Problem) -> SolverResult:
        return categories.fewest(problem, self.stack.alpha, self.goal)

    def solve(self, problem: Problem) -> SolverResult:
        if problem.effort is not None:
            return super().solve(problem)
        return counts.best_counts(problem, self.stack.alpha, problem.target, self.goal)

    def choose(self, problem: Problem) -> SolverResult:
        found = self.solve(problem)
        return rows_of_categories(problem, found.examples, found.bound, found.proved)

    def relax(self, problem: Problem, n: float) -> tuple[Array, float]:
        return counts.real_counts(problem, self.stack.alpha, self.goal, n)


class NormalMeanClass(ConjugateClass):
    def relax(self, problem: Problem, n: float) -> tuple[Array, float]:
        return normal_means.relax(problem, n)

    def attain(self, problem: Problem, n: int) -> SizeResult:
        s, bound = self.relax(problem, n)
        loss = self.loss_after(problem.target, n, s)
        return SizeResult(loss, bound, lambda: self.unpack(problem, n, s))


class GaussianClass(ConjugateClass):
    def relax(self, problem: Problem, n: float) -> tuple[Array, float]:
        return gaussians.ClassAtSize(problem, n, rank=self.domain.width).best()

    def attain(self, problem: Problem, n: int) -> SizeResult:
        s, bound = self.relax(problem, n)
        if n <= self.domain.width:
            s, _ = gaussians.ClassAtSize(problem, n, rank=n - 1).best()
        loss = self.loss_after(problem.target, n, s)
        return SizeResult(loss, bound, lambda: self.unpack(problem, n, s))
