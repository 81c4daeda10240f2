"""A rate, learned from counts of events or from the waits between them."""

from typing import Any

import numpy as np
from scipy import stats
from scipy.special import gammaln

from tutelage.teaching import checks
from tutelage.teaching.arrays import Array
from tutelage.teaching.domain import Domain
from tutelage.teaching.learner import Marginal
from tutelage.teaching.learners.base.one_parameter import ScalarFamily
from tutelage.teaching.solvers.fewest.masses import gamma_loss
from tutelage.teaching.solvers.numerics import inverse_digamma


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

    Attributes
    ----------
    shape, rate : float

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

    Attributes
    ----------
    shape, rate : float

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
