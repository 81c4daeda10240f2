"""A conjugate exponential family, given by its textbook parts."""

import math
from abc import abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from tutelage.teaching import checks
from tutelage.teaching.arrays import Array, blocks
from tutelage.teaching.domain import Domain
from tutelage.teaching.learners.base import truncation
from tutelage.teaching.learners.base.conjugate import Conjugate
from tutelage.teaching.solvers.numerics import gradient_by_differences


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
        sample = truncation.by_rejection(lambda n: self.sample(target, n, rng), self.domain, size)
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
