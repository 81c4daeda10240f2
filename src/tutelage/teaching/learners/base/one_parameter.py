"""Families of one parameter whose statistic is the example itself."""

from abc import abstractmethod
from typing import Any

import numpy as np

from tutelage.teaching import checks
from tutelage.teaching.arrays import Array
from tutelage.teaching.learners.base.exponential_family import ExponentialFamily
from tutelage.teaching.problem import Problem, SolverResult
from tutelage.teaching.solvers.conjugate import two_step
from tutelage.teaching.solvers.fewest import one_parameter
from tutelage.teaching.solvers.sizes import SizeResult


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
        return one_parameter.fewest(problem)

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
