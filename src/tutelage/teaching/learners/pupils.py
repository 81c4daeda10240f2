"""Several learners as one, in the form that the solvers take for each kind.

A class of conjugate learners is a conjugate learner. Each pupil's loss is convex in (n, s), so the
mean and the largest are too, and the solvers for one learner apply.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import attrgetter
from typing import Any, Self

import numpy as np

from tutelage.teaching.arrays import Array, blocks, earlier_totals, take
from tutelage.teaching.learners import Teachable
from tutelage.teaching.learners.categorical import (
    DirichletCategorical,
    dirichlet_box_loss,
    fewest_counts,
)
from tutelage.teaching.learners.conjugate import Conjugate
from tutelage.teaching.learners.normal import (
    ClassAtSize,
    NormalInverseWishart,
    NormalMean,
    best_sum_for_class,
)
from tutelage.teaching.learners.one_parameter import BetaBernoulli, ScalarFamily
from tutelage.teaching.learners.threshold import Threshold
from tutelage.teaching.problem import Problem, Separation, SolverResult, beats, has_solver
from tutelage.teaching.solvers import two_step
from tutelage.teaching.solvers.counts import best_counts, dirichlet_loss, real_class_counts
from tutelage.teaching.solvers.numerics import Goal, minimise_unimodal
from tutelage.teaching.solvers.pool import relax_for_worst
from tutelage.teaching.solvers.two_step import SizeResult
from tutelage.teaching.solvers.within import fewest_numbers

# A lesson has at most about (a + b) / cost examples. Up to this, listing them is the faster way.
_SHORT_LESSON = 10_000


def _shared(name: str) -> Any:
    """A method or an attribute that is the same for all pupils, and is read from the first."""
    return property(attrgetter(f"first.{name}"))


class Pupils(Teachable):
    """The loss is the weighted mean of the pupils' losses or, if `worst`, the largest.

    The weights sum to 1, and a pupil of weight 0 counts for nothing.
    """

    check_examples = _shared("check_examples")
    total, plain_sums = _shared("total"), _shared("plain_sums")

    def __init__(self, learners: Sequence[Any], weights: Array, worst: bool) -> None:
        self.learners, self.weights, self.worst = tuple(learners), weights, worst
        if has_solver(self.first):
            self.options, self.least_loss = self.first.options, self.first.least_loss
        self.described = "The worst pupil" if worst else "The average pupil, by geometric mean,"

    @property
    def first(self) -> Any:
        return self.learners[0]

    @property
    def kind(self) -> str:
        return f"A class of {type(self.first).__name__}"

    def as_goal(self) -> Goal:
        return Goal(self.weights, self.worst)

    def mean_under(self, weights: Array) -> Self:
        """The class whose loss is the mean under these weights."""
        present = np.flatnonzero(weights)
        learners = tuple(self.learners[place] for place in present)
        return self._with(learners=learners, weights=weights[present], worst=False)

    def check_target(self, target: Any) -> Any:
        return self.first.check_target(target)

    def sample(self, target: Any, size: int, rng: np.random.Generator, **words: int) -> Any:
        return self.first.random_examples(target, size, rng, **words)

    def absorb(self, examples: Any, weights: Array) -> Self:
        return self._with(learners=tuple(p.absorb(examples, weights) for p in self.learners))

    def loss(self, target: Any) -> float:
        return float(self._combined(lambda pupil: pupil.loss(target)))

    def loss_within(self, target: Any, within: float) -> float:
        return float(self._combined(lambda pupil: pupil.loss_within(target, within)))

    def losses(self, target: Any, examples: Any) -> Array:
        return self._combined(lambda pupil: pupil.losses(target, examples))

    def losses_if_added(self, target: Any, rows: Any) -> Array:
        return self._combined(lambda pupil: pupil.losses_if_added(target, rows))

    def loss_gradient(self, target: Any, rows: Any) -> Array | None:
        """Of the largest loss, it is the gradient of the pupil who has that loss."""
        if self.first.loss_gradient(target, take(rows, [])) is None:
            return None
        if self.worst:
            worst = max(self.learners, key=lambda pupil: pupil.loss(target))
            return np.asarray(worst.loss_gradient(target, rows))
        return self._combined(lambda pupil: pupil.loss_gradient(target, rows))

    def relax_pool(self, problem: Problem, chosen: list[int], best: float) -> tuple[Array, float]:
        if self.worst:
            return relax_for_worst(problem, self, chosen, best)
        return super().relax_pool(problem, chosen, best)

    def solve(self, problem: Problem) -> SolverResult:
        first: Teachable = self.first
        return first.solve_for(problem, self.learners, self.as_goal())

    def _combined(self, score: Callable[[Any], Any]) -> Array:
        """One pupil's scores are held at a time."""
        present = (pair for pair in zip(self.weights, self.learners, strict=True) if pair[0])
        if self.worst:
            return np.asarray(reduce(np.maximum, (score(pupil) for _, pupil in present)))
        return np.asarray(sum(weight * score(pupil) for weight, pupil in present))


class ThresholdClass(Pupils):
    """One learner over all the pupils' ranges lists the lessons, and the class scores them."""

    def solve(self, problem: Problem) -> SolverResult:
        found = self._widest().solve(problem)
        if not isinstance(problem.effort, Separation):
            return found
        # The best gap depends on the ends of the range, which differ between pupils.
        own = [pupil.solve(problem).examples for pupil in self.learners]
        return SolverResult(min(found.examples, *own, key=problem.impedance_of))

    def choose(self, problem: Problem) -> SolverResult | None:
        return self._widest().choose(problem)

    def fewest(self, problem: Problem) -> SolverResult:
        return self._widest().fewest(problem)

    def _widest(self) -> Threshold:
        return Threshold(min(p.low for p in self.learners), max(p.high for p in self.learners))


class ConjugateClass(Conjugate):
    """The pupils' priors stay as they are, and `seen` holds the n and s that they have seen since.

    The statistics are the first pupil's. Built-in pupils are scored all at once, as a `stack`.
    """

    check_target, check_examples = _shared("check_target"), _shared("check_examples")
    sample, unpack = _shared("random_examples"), _shared("unpack")
    statistics, n_statistics = _shared("statistics"), _shared("n_statistics")
    total, plain_sums = _shared("total"), _shared("plain_sums")
    recounted, statistic_range = _shared("recounted"), _shared("statistic_range")

    def __init__(self, learners: Sequence[Any], weights: Array, worst: bool) -> None:
        self.priors, self.first = Pupils(learners, weights, worst), learners[0]
        self.goal, self.described = self.priors.as_goal(), self.priors.described
        self.stack = self.first.stacked(learners) if self.first.stackable else None
        self.domain, self.seen = self.first.domain, (0.0, np.zeros(self.n_statistics))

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

    def relax_pool(self, problem: Problem, chosen: list[int], best: float) -> tuple[Array, float]:
        if self.goal.worst:
            return self.priors.relax_pool(problem, chosen, best)
        return super().relax_pool(problem, chosen, best)

    def relax(self, problem: Problem, n: float) -> tuple[Array, float]:
        return (
            two_step.best_statistics_for_worst(problem, n)
            if self.goal.worst
            else super().relax(problem, n)
        )

    def mean_under(self, weights: Array) -> Self:
        mean = self.priors.mean_under(weights)
        return type(self)(mean.learners, mean.weights, worst=False)


class ScalarClass(ConjugateClass):
    """With one statistic, the best s lies between the least and the greatest of the pupils' own."""

    stack: Any
    support = _shared("support")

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
        return fewest_numbers(problem)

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
            found = self.choose(problem)
            if found.proved or not beats(found.bound, problem.impedance_of(found.examples)):
                return found
        return super().solve(problem)

    def choose(self, problem: Problem) -> SolverResult:
        alphas = np.array([[pupil.b, pupil.a] for pupil in self.priors.learners])
        target = np.array([1 - problem.target, problem.target])
        return best_counts(problem, alphas, target, self.goal)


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
        return fewest_counts(problem, self.stack.alpha, self.goal)

    def solve(self, problem: Problem) -> SolverResult:
        return self.choose(problem) if problem.effort is None else super().solve(problem)

    def choose(self, problem: Problem) -> SolverResult:
        return best_counts(problem, self.stack.alpha, problem.target, self.goal)

    def relax(self, problem: Problem, n: float) -> tuple[Array, float]:
        return real_class_counts(problem, self.stack.alpha, self.goal, n)


class NormalMeanClass(ConjugateClass):
    def relax(self, problem: Problem, n: float) -> tuple[Array, float]:
        return best_sum_for_class(problem, n)

    def attain(self, problem: Problem, n: int) -> SizeResult:
        return two_step.unpacked(problem, n, *self.relax(problem, n))


class GaussianClass(ConjugateClass):
    def relax(self, problem: Problem, n: float) -> tuple[Array, float]:
        return ClassAtSize(problem, n, rank=self.domain.width).best()

    def attain(self, problem: Problem, n: int) -> SizeResult:
        s, bound = self.relax(problem, n)
        if n <= self.domain.width:
            s, _ = ClassAtSize(problem, n, rank=n - 1).best()
        return two_step.unpacked(problem, n, s, bound)


# The first that fits is taken.
_FORMS: dict[type, type[Pupils | ConjugateClass]] = {
    BetaBernoulli: BernoulliClass,
    ScalarFamily: ScalarClass,
    DirichletCategorical: CategoricalClass,
    NormalMean: NormalMeanClass,
    NormalInverseWishart: GaussianClass,
    Conjugate: ConjugateClass,
    Threshold: ThresholdClass,
    Teachable: Pupils,
}


def fastest_form(learners: Sequence[Teachable], weights: Array, worst: bool) -> Teachable:
    """A learner with the losses of these pupils, who all differ and all have some weight."""
    first = learners[0]
    if len(learners) == 1:
        return first
    if isinstance(first, NormalMean) and first.n_statistics == 1:
        return ScalarClass(learners, weights, worst)
    form = next(form for kind, form in _FORMS.items() if isinstance(first, kind))
    return form(learners, weights, worst)
