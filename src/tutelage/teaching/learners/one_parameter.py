"""A probability or a rate: families of one parameter, whose statistic is the example itself."""

from abc import abstractmethod
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import betaln, digamma, gammaln, logit

from tutelage.teaching import checks
from tutelage.teaching.arrays import Array
from tutelage.teaching.domain import Domain
from tutelage.teaching.learners import Marginal
from tutelage.teaching.learners.conjugate import ExponentialFamily
from tutelage.teaching.problem import Problem, SolverResult
from tutelage.teaching.solvers import two_step
from tutelage.teaching.solvers.counts import best_counts
from tutelage.teaching.solvers.numerics import ONE_LEARNER, bisect, inverse_digamma
from tutelage.teaching.solvers.two_step import SizeResult
from tutelage.teaching.solvers.within import beta_loss, fewest_numbers, gamma_loss


class ScalarFamily(ExponentialFamily):
    """Any sum within the domain's range is attainable, so one closed form solves these exactly.

    Their A0 takes whole arrays.
    """

    options = ExponentialFamily.options | {"within"}
    support: tuple[float, float] = (0.0, np.inf)
    stackable = ("lambda1", "lambda2")

    @abstractmethod
    def best_sum(self, target: float, n: Array) -> Array:
        """For each n, the attainable real s that gives this target the most density."""

    @abstractmethod
    def interval_loss(self, low: float, high: float, n: Any, s: Any) -> Array:
        """−log of the posterior mass from `low` to `high`. n and s broadcast."""

    def statistics(self, examples: Array) -> Array:
        return examples

    def check_target(self, target: Any) -> float:
        return checks.positive(target, "target")

    def loss_at(self, target: float, n: Array, s: Array) -> Array:
        theta, lambda1, lambda2 = self.natural(target), self.lambda1 + s[..., 0], self.lambda2 + n
        linear = self.log_partition(theta) * lambda2 - lambda1 * theta
        constant = self.log_base(theta) + self.log_jacobian(target)
        return np.asarray(linear + self.prior_log_partition(lambda1, lambda2) - constant)

    def loss_within(self, target: float, within: float) -> float:
        return float(self.interval_loss(target - within, target + within, 0, 0))

    def fewest(self, problem: Problem) -> SolverResult:
        return fewest_numbers(problem)

    def relax(self, problem: Problem, n: float) -> tuple[Array, float]:
        s = self.best_sum(problem.target, np.array([n], dtype=float))
        return s, self.loss_after(problem.target, n, s)

    def attain(self, problem: Problem, n: int) -> SizeResult:
        return two_step.attain_one_statistic(problem, n)

    def unpack(self, problem: Problem, n: int, s: Array) -> Array:
        """Equal shares of s or, of whole numbers, shares as even as can be all along the way."""
        if not self.domain.integer:
            return self.domain.clip(np.full(n, s[0] / n))
        if not s[0] < checks.LARGEST_WHOLE:
            raise ValueError("The lesson's counts would sum to more than 2^53. Use larger units.")
        each, spare = divmod(round(s[0]), n)
        return self.domain.clip(each + np.diff((np.arange(n + 1) * spare + n // 2) // n))

    def _prior_log_partitions(self, lambda1: Array, lambda2: Array) -> Array:
        return np.asarray(self.prior_log_partition(lambda1[:, 0], lambda2))


class BetaBernoulli(ScalarFamily):
    """A Beta(a, b) belief about a probability. The target is p, and examples are 0 or 1.

    Parameters
    ----------
    a, b : float
        The prior's counts of ones and of zeros, each above 0.

    Examples
    --------
    >>> from tutelage.teaching import BetaBernoulli, teach
    >>> teach(BetaBernoulli(2, 8), 0.5, size=10).posterior
    BetaBernoulli(a=10.0, b=10.0)
    """

    parameters = ("a", "b")
    support = (0.0, 1.0)

    def __init__(self, a: float, b: float) -> None:
        a, b = checks.positive(a, "a"), checks.positive(b, "b")
        if a + b == a:
            raise ValueError(
                f"b is lost in rounding when added to a = {checks.exact(a)}. Give a larger b."
            )
        super().__init__(a, a + b, Domain(0, 1, integer=True))

    @property
    def a(self) -> float:
        return float(self.lambda1)

    @property
    def b(self) -> float:
        return self.lambda2 - self.a

    def check_target(self, target: Any) -> float:
        return checks.fraction(target, "target")

    def natural(self, target: float) -> Any:
        return logit(target)

    def log_jacobian(self, target: float) -> float:
        return float(-np.log(target) - np.log1p(-target))

    def log_partition(self, theta: float) -> Any:
        return np.logaddexp(0, theta)

    def prior_log_partition(self, lambda1: Any, lambda2: Any) -> Any:
        return betaln(lambda1, lambda2 - lambda1)

    def sample(self, target: float, size: int, rng: np.random.Generator) -> Array:
        return rng.binomial(1, target, size)

    def marginals(self, target: float) -> list[Marginal]:
        return [Marginal("probability", target, stats.beta(self.a, self.b))]

    def best_sum(self, target: float, n: Array) -> Array:
        a, b, theta = self.lambda1, self.lambda2 - self.lambda1, logit(target)
        return np.asarray(
            bisect(lambda s: digamma(a + s) - digamma(b + (n - s)) >= theta, 0 * n, n)
        )

    def interval_loss(self, low: float, high: float, n: Any, s: Any) -> Array:
        return beta_loss(self.lambda1 + s, self.lambda2 - self.lambda1 + (n - s), low, high)

    def choose(self, problem: Problem) -> SolverResult:
        p = problem.target
        return best_counts(problem, np.array([[self.b, self.a]]), np.array([1 - p, p]), ONE_LEARNER)


class _GammaBelief(ScalarFamily):
    """The two learners differ in which of n and s adds to the shape, and which to the rate."""

    parameters = ("shape", "rate")
    counts_events: bool

    def __init__(self, shape: float, rate: float) -> None:
        lambdas = self._swapped(checks.positive(shape, "shape"), checks.positive(rate, "rate"))
        super().__init__(*lambdas, Domain(0, integer=self.counts_events))

    @property
    def shape(self) -> float:
        return float(self._swapped(self.lambda1, self.lambda2)[0])

    @property
    def rate(self) -> float:
        return float(self._swapped(self.lambda1, self.lambda2)[1])

    def log_jacobian(self, target: float) -> float:
        # Either the change from log rate to rate, or h0 = 1 / rate: the two come to the same.
        return float(-np.log(target))

    def prior_log_partition(self, lambda1: Any, lambda2: Any) -> Any:
        shape, rate = self._swapped(lambda1, lambda2)
        return gammaln(shape) - shape * np.log(rate)

    def marginals(self, target: float) -> list[Marginal]:
        return [Marginal("rate", target, stats.gamma(self.shape, scale=1 / self.rate))]

    def interval_loss(self, low: float, high: float, n: Any, s: Any) -> Array:
        return gamma_loss(*self._swapped(self.lambda1 + s, self.lambda2 + n), low, high)

    def _swapped(self, one: Any, other: Any) -> tuple[Any, Any]:
        """(shape, rate) from (λ1, λ2), and the reverse."""
        return (one, other) if self.counts_events else (other, one)


class GammaPoisson(_GammaBelief):
    """A Gamma(shape, rate) belief about a Poisson rate, the target. Examples are counts.

    Parameters
    ----------
    shape, rate : float
        The prior's number of events and number of intervals, each above 0.

    Examples
    --------
    >>> from tutelage.teaching import GammaPoisson, teach
    >>> teach(GammaPoisson(1, 1), 3, size=2).examples
    array([5, 4])
    """

    counts_events = True

    def natural(self, target: float) -> Any:
        return np.log(target)

    def log_partition(self, theta: float) -> Any:
        return np.exp(theta)

    def sample(self, target: float, size: int, rng: np.random.Generator) -> Array:
        return rng.poisson(target, size)

    def best_sum(self, target: float, n: Array) -> Array:
        shape = inverse_digamma(np.log(target * (self.lambda2 + n)))
        return np.asarray(np.maximum(shape - self.lambda1, 0))


class GammaExponential(_GammaBelief):
    """A Gamma(shape, rate) belief about an exponential rate, the target. Examples are waits ≥ 0.

    Parameters
    ----------
    shape, rate : float
        The prior's number of waits and their total length, each above 0.

    Examples
    --------
    >>> from tutelage.teaching import GammaExponential, teach
    >>> teach(GammaExponential(1, 1), 0.5, size=2).examples
    array([2.5, 2.5])
    """

    counts_events = False

    def natural(self, target: float) -> float:
        return -target

    def log_partition(self, theta: float) -> Any:
        return -np.log(-theta)

    def sample(self, target: float, size: int, rng: np.random.Generator) -> Array:
        return rng.exponential(1 / target, size)

    def best_sum(self, target: float, n: Array) -> Array:
        return np.asarray(np.maximum((self.lambda2 + n) / target - self.lambda1, 0))
