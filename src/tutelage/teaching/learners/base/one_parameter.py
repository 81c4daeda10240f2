"""Families of one parameter whose statistic is the example itself."""

from abc import abstractmethod
from typing import Any

import numpy as np

from tutelage.teaching import checks
from tutelage.teaching.arrays import Array
from tutelage.teaching.learners.base.exponential_family import ExponentialFamily
from tutelage.teaching.problem import Problem, SolverResult
from tutelage.teaching.solvers import fewest_examples
from tutelage.teaching.solvers.sizes import SizeResult


class ScalarFamily(ExponentialFamily):
    """Any sum within the domain's range is attainable, so one closed form solves these exactly.

    Their A0 takes whole arrays.
    """

    options = ExponentialFamily.options | {"within"}
    support: tuple[float, float] = (0.0, np.inf)

    @abstractmethod
    def best_sum(self, target: float, n: Array) -> Array:
        """For each n, the attainable real s that gives this target the most density."""

    @abstractmethod
    def cdf_after(self, n: Array, s: Array, value: float) -> Array:
        """The posterior mass below a value."""

    def statistics(self, examples: Array) -> Array:
        return examples

    def check_target(self, target: Any) -> float:
        return checks.positive(target, "target")

    def solve(self, problem: Problem) -> SolverResult:
        return super().solve(problem) if problem.within is None else fewest_examples.fewest(problem)

    def relax(self, problem: Problem, n: float) -> tuple[Array, float]:
        s = self.best_sum(problem.target, np.array([n], dtype=float))
        return s, self.loss_after(problem.target, n, s)

    def attain(self, problem: Problem, n: int) -> SizeResult:
        s, loss = self.relax(problem, n)
        if self.domain.integer:  # the loss is convex in s
            loss, whole = min(
                (self.loss_after(problem.target, n, near), near[0])
                for near in (np.floor(s), np.ceil(s))
            )
            s = np.array([whole])
        return SizeResult(loss, loss, lambda: self.unpack(problem, n, s))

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
