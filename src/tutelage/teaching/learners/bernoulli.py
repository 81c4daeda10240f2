"""A probability, learned from successes and failures."""

from typing import Any

import numpy as np
from scipy import stats
from scipy.special import betaln, digamma, logit

from tutelage.teaching import checks
from tutelage.teaching.arrays import Array
from tutelage.teaching.domain import Domain
from tutelage.teaching.learner import Marginal
from tutelage.teaching.learners.base.one_parameter import ScalarFamily
from tutelage.teaching.problem import Problem, SolverResult
from tutelage.teaching.solvers.conjugate.category_counts import choose_rows
from tutelage.teaching.solvers.fewest.masses import beta_loss
from tutelage.teaching.solvers.numerics import bisect


class BetaBernoulli(ScalarFamily):
    """A Beta(a, b) belief about a probability. The target is p, and examples are 0 or 1.

    Parameters
    ----------
    a, b : float
        The prior's counts of ones and of zeros, each above 0.

    Attributes
    ----------
    a, b : float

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
        return choose_rows(problem, np.array([self.b, self.a]), np.array([1 - p, p]))
