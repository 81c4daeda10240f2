"""Learners that see examples only through their number n and the sum s of their statistics."""

import math
from abc import abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from tutelage.teaching import checks
from tutelage.teaching.arrays import Array, blocks
from tutelage.teaching.domain import Domain, by_rejection
from tutelage.teaching.learners import Teachable
from tutelage.teaching.problem import Problem, SolverResult
from tutelage.teaching.solvers import two_step
from tutelage.teaching.solvers.numerics import gradient_by_differences
from tutelage.teaching.solvers.two_step import SizeResult

_PROBES = np.geomspace(1e-9, 1e9, 400)


class Conjugate(Teachable):
    """`relax`, `unpack` and `attain` are general. A learner with closed forms replaces them."""

    options = frozenset({"effort", "two_step"})
    domain: Domain

    @abstractmethod
    def statistics(self, examples: Array) -> Array:
        """T(x) for each example: shape (examples,) or (examples, statistics)."""

    @abstractmethod
    def after(self, n: float, s: Array) -> Self:
        """The posterior."""

    @abstractmethod
    def loss_at(self, target: Any, n: Array, s: Array) -> Array:
        """The loss after each of many lessons: n has shape (lessons,), s (lessons, statistics)."""

    @property
    def n_statistics(self) -> int:
        return self.domain.width

    def features(self, examples: Array) -> Array:
        """The statistics, always of shape (examples, statistics)."""
        values: Any = self.statistics(examples) if len(examples) else []
        return np.asarray(values, dtype=float).reshape(len(examples), self.n_statistics)

    def total(self, examples: Array, weights: Array | None = None) -> Array:
        """s, the weighted sum of the examples' statistics."""
        weights = np.ones(len(examples)) if weights is None else weights
        s = np.zeros(self.n_statistics)
        for block in blocks(len(examples), self.n_statistics):
            s += weights[block] @ self.features(examples[block])
        return s

    def plain_sums(self, n: float, s: Array) -> Any:
        """s as a user's effort function expects it: unshifted, and a number where T(x) is one."""
        return s

    def recounted(self, s: Array, extra: float) -> Array:
        """The s that has the same `plain_sums` when n is larger by `extra`."""
        return s

    def own_sums(self, n: Any, s: Array, other: Self) -> Array:
        """This learner's s for examples that gave `other`, a learner of the same kind, this s."""
        return s

    def statistic_range(self) -> tuple[Array, Array]:
        """A box that holds the statistics of any one example, found by evaluating examples.

        A small domain is enumerated. On a line, a statistic counts as bounded if its extreme over
        examples of every magnitude lies at an end of the domain.
        """
        domain, unbounded = self.domain, np.full(self.n_statistics, np.inf)
        if domain.cardinality <= checks.MOST_SUBSETS:
            values = self.features(domain.values())
            return values.min(axis=0), values.max(axis=0)
        ends: Any = np.array([domain.low, domain.high])
        if domain.shape or not np.isfinite(ends).any():
            return -unbounded, unbounded
        ends = ends[np.isfinite(ends)]
        inside = np.append(
            ends[:, None] + [*_PROBES, *-_PROBES], np.linspace(ends[0], ends[-1], 400)
        )
        at_ends, values = (self.features(domain.clip(points)) for points in (ends, inside))
        low, high = at_ends.min(axis=0), at_ends.max(axis=0)
        return (
            np.where(low <= values.min(axis=0), low, -np.inf),
            np.where(high >= values.max(axis=0), high, np.inf),
        )

    def dimensions(self) -> dict[str, Any]:
        return {
            "the shape of an example": self.domain.shape,
            "the number of statistics": self.n_statistics,
            "bounds": (self.domain.low.tolist(), self.domain.high.tolist()),
        }

    def check_examples(self, examples: Any, name: str) -> Array:
        return self.domain.check(examples, name)

    def absorb(self, examples: Array, weights: Array) -> Self:
        return self.after(float(weights.sum()), self.total(examples, weights))

    def loss_after(self, target: Any, n: float, s: Array) -> float:
        return float(self.loss_at(target, np.array([n], dtype=float), s[None])[0])

    def loss(self, target: Any) -> float:
        return self.loss_after(target, 0, np.zeros(self.n_statistics))

    def losses(self, target: Any, examples: Array) -> Array:
        losses, s = np.empty(len(examples)), np.zeros((1, self.n_statistics))
        for block in blocks(len(examples), self.n_statistics):
            s = s[-1] + np.cumsum(self.features(examples[block]), axis=0)
            losses[block] = self.loss_at(target, np.arange(block.start, block.stop) + 1.0, s)
        return losses

    def losses_if_added(self, target: Any, rows: Array) -> Array:
        losses = np.ones(len(rows))
        for block in blocks(len(rows), self.n_statistics):
            losses[block] = self.loss_at(target, losses[block], self.features(rows[block]))
        return losses

    def solve(self, problem: Problem) -> SolverResult:
        return two_step.at_every_size(problem)

    def relax(self, problem: Problem, n: float) -> tuple[Array, float]:
        """Step 1 at a real n > 0: the best real s, and a loss that no n examples can go below."""
        return two_step.best_statistics(problem, n)

    def unpack(self, problem: Problem, n: int, s: Array) -> Array:
        """Step 2: n > 0 examples whose statistics sum as nearly as they can to s."""
        return two_step.matching_examples(problem, n, s)

    def attain(self, problem: Problem, n: int) -> SizeResult:
        """The least loss of n > 0 examples."""
        return two_step.attempt(problem, n)


class ExponentialFamily(Conjugate):
    """Subclass this to teach a family of your own, by either method or from a pool.

    The likelihood is h(x) exp(θᵀT(x) − A(θ)), and the prior is
    h0(θ) exp(λ1ᵀθ − λ2 A(θ) − A0(λ1, λ2)). Write `statistics` (T), `log_partition` (A),
    `prior_log_partition` (A0), `natural` and `sample`; write `log_base` (log h0) and
    `log_jacobian` too unless they are zero.

    Parameters
    ----------
    lambda1 : float or array of shape (statistics,)
        Examples add the sum of their statistics to it.
    lambda2 : float
        Examples add their number to it.
    domain : Domain
        Where examples lie. The default is the real line.

    Attributes
    ----------
    lambda1, lambda2
        In a posterior, λ1 + ΣT(x) and λ2 + n.

    Examples
    --------
    The mean of a normal distribution of variance 1:

    >>> import numpy as np
    >>> from tutelage.teaching import ExponentialFamily, teach
    >>> class Mean(ExponentialFamily):
    ...     def statistics(self, examples):
    ...         return examples
    ...     def natural(self, target):
    ...         return target
    ...     def log_partition(self, theta):
    ...         return theta**2 / 2
    ...     def prior_log_partition(self, lambda1, lambda2):
    ...         return (lambda1**2 / lambda2 + np.log(2 * np.pi / lambda2)) / 2
    ...     def sample(self, target, size, rng):
    ...         return rng.normal(target, 1, size)
    >>> teach(Mean(0, 1), 2, size=1).examples.round(3)
    array([4.])
    """

    parameters = ("lambda1", "lambda2")

    def __init__(self, lambda1: ArrayLike, lambda2: float, domain: Domain | None = None) -> None:
        self.lambda1: Any = checks.vector(lambda1, "lambda1").reshape(np.shape(lambda1))[()]
        self.lambda2 = float(checks.numbers(lambda2, "lambda2", 0))
        self.domain = domain or Domain()

    @abstractmethod
    def natural(self, target: Any) -> Any:
        """θ, the natural parameters of a target, shaped as λ1 is."""

    @abstractmethod
    def log_partition(self, theta: Any) -> Any:
        """A(θ)."""

    @abstractmethod
    def prior_log_partition(self, lambda1: Any, lambda2: Any) -> Any:
        """A0(λ1, λ2). Where the prior cannot be normalised, return infinity."""

    def log_base(self, theta: Any) -> float:
        """log h0(θ)."""
        return 0.0

    def log_jacobian(self, target: Any) -> float:
        """log |dθ / d target|, which turns a density over θ into one over targets."""
        return 0.0

    @property
    def n_statistics(self) -> int:
        return int(np.size(self.lambda1))

    def check_target(self, target: Any) -> Any:
        try:
            with np.errstate(all="ignore"):
                possible = math.isfinite(self.loss(target))
        except (ArithmeticError, ValueError) as error:
            raise ValueError(f"target {target!r} does not suit this family: {error}") from error
        if not possible:
            raise ValueError(
                f"The prior gives target {target!r} no finite density. Give a target inside the "
                "family, and a prior that can be normalised."
            )
        return target

    def random_examples(
        self, target: Any, size: int, rng: np.random.Generator, **words: int
    ) -> Any:
        """A user's sampler may know nothing of the domain, so draws outside it are replaced."""
        sample = by_rejection(lambda n: self.sample(target, n, rng), self.domain, size)
        return self.check_examples(sample, "The sample")

    def after(self, n: float, s: Array) -> Self:
        return self._with(lambda1=self.lambda1 + self._shaped(s), lambda2=self.lambda2 + n)

    def plain_sums(self, n: float, s: Array) -> Any:
        return self._shaped(s)

    def loss_at(self, target: Any, n: Array, s: Array) -> Array:
        # −θᵀ(λ1 + s) + A(θ)(λ2 + n) + A0(λ1 + s, λ2 + n) − log h0(θ) − log |dθ / d target|
        theta, lambda1, lambda2 = self.natural(target), self.lambda1 + s, self.lambda2 + n
        linear = self.log_partition(theta) * lambda2 - lambda1 @ np.ravel(theta)
        constant = self.log_base(theta) + self.log_jacobian(target)
        return np.asarray(linear + self._prior_log_partitions(lambda1, lambda2) - constant)

    def loss_gradient(self, target: Any, rows: Array) -> Array:
        theta, of_prior = self.natural(target), self._prior_log_partition_gradient()
        gradient = np.full(len(rows), of_prior[-1] + self.log_partition(theta))
        for block in blocks(len(rows), self.n_statistics):
            gradient[block] += self.features(rows[block]) @ (of_prior[:-1] - np.ravel(theta))
        return gradient

    def log_predictive(self, examples: Array) -> Array:
        # A0(λ1 + T(x), λ2 + 1) − A0(λ1, λ2), without log h(x)
        added = np.vstack([self.features(examples), np.zeros(self.n_statistics)])
        seen = np.append(np.ones(len(examples)), 0)
        values = self._prior_log_partitions(self.lambda1 + added, self.lambda2 + seen)
        return np.asarray(values[:-1] - values[-1])

    def _prior_log_partitions(self, lambda1: Array, lambda2: Array) -> Array:
        """A0 for each row of λ1 and entry of λ2. A user's A0 need take only one at a time."""
        return np.array([self._packed(row) for row in np.column_stack([lambda1, lambda2])])

    def _prior_log_partition_gradient(self) -> Array:
        """∇A0 = (E[θ], −E[A(θ)])."""
        return gradient_by_differences(self._packed, np.append(self.lambda1, self.lambda2))

    def _shaped(self, s: Array) -> Any:
        """As λ1 is: a number, or an array."""
        return s.reshape(np.shape(self.lambda1))[()]

    def _packed(self, lambdas: Array) -> float:
        try:
            value = self.prior_log_partition(self._shaped(lambdas[:-1]), lambdas[-1])
        except (ArithmeticError, ValueError):  # how `math` and LAPACK say "outside the domain"
            return math.inf
        return float(np.asarray(value).item())
