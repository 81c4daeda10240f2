"""The weights of a linear model with known noise."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from tutelage.teaching import capacity, checks
from tutelage.teaching.arrays import Array, blocks
from tutelage.teaching.learner import Marginal, Teachable
from tutelage.teaching.problem import Problem, SolverResult
from tutelage.teaching.solvers.regression_design import Design
from tutelage.teaching.solvers.sizes import best_over_sizes

Rows = tuple[Array, Array]


class BayesianRegression(Teachable):
    """A normal belief about the weights w, the target, of y = X w + noise. Examples are (X, y).

    Parameters
    ----------
    mean : array of shape (d,)
    cov : float, or array of shape (d,) or (d, d)
        The belief's covariance, or its diagonal.
    noise_var : float
        The variance of y about X w.
    max_norm, max_response : float
        The greatest length of a made-up row of X, and the greatest |y|. A pool needs neither, and
        its rows are taken as they are.

    Attributes
    ----------
    mean : ndarray of shape (d,)
    cov : ndarray of shape (d, d)
    noise_var : float

    Examples
    --------
    >>> from tutelage.teaching import BayesianRegression, teach
    >>> learner = BayesianRegression([0, 0], 1, 1, max_norm=2, max_response=20)
    >>> teach(learner, [3, -1], size=2).posterior.mean.round(6)
    array([ 3., -1.])
    """

    parameters = ("mean", "cov", "noise_var")

    def __init__(
        self,
        mean: ArrayLike,
        cov: ArrayLike,
        noise_var: float,
        max_norm: float | None = None,
        max_response: float | None = None,
    ) -> None:
        self.mean = checks.vector(mean, "mean")
        self.precision = np.linalg.inv(checks.covariance(cov, "cov", len(self.mean)))
        self.noise_var = checks.positive(noise_var, "noise_var")
        self.max_norm, self.max_response = (
            math.inf if bound is None else checks.positive(bound, name)
            for name, bound in {"max_norm": max_norm, "max_response": max_response}.items()
        )

    @property
    def cov(self) -> Array:
        return np.linalg.inv(self.precision)

    def check_target(self, target: Any) -> Array:
        return checks.shaped(target, "target", self.mean.shape)

    def check_examples(self, examples: Any, name: str) -> Rows:
        X, y = checks.pair(examples, name, "X, y")
        X = checks.rows(X, f"{name} X", self.mean.shape)
        return checks.aligned(X, checks.rows(y, f"{name} y", ()), name)

    def absorb(self, examples: Rows, weights: Array) -> Self:
        X, y = examples
        weighted = X.T * (weights / self.noise_var)
        precision = self.precision + weighted @ X
        shift = np.linalg.solve(precision, weighted @ (y - X @ self.mean))
        return self._with(mean=self.mean + shift, precision=precision)

    def loss(self, target: Array) -> float:
        miss = target - self.mean
        return (
            float(miss @ self.precision @ miss - np.linalg.slogdet(self.precision / math.tau)[1])
            / 2
        )

    def losses(self, target: Array, examples: Rows) -> Array:
        # With r = P (w* − mean), twice the loss is rᵀ P⁻¹ r − log |P / 2π|; P and r are sums.
        X, y = (part / math.sqrt(self.noise_var) for part in examples)
        P, r = self.precision[None], (self.precision @ (target - self.mean))[None]
        losses = np.empty(len(y))
        for block in blocks(len(y), self.precision.size):
            x = X[block]
            P = P[-1] + np.cumsum(x[:, :, None] * x[:, None], axis=0)
            r = r[-1] + np.cumsum(x * (x @ target - y[block])[:, None], axis=0)
            squares = np.vecdot(r, np.linalg.solve(P, r[..., None])[..., 0])
            losses[block] = (squares - np.linalg.slogdet(P / math.tau)[1]) / 2
        return losses

    def losses_if_added(self, target: Array, rows: Rows) -> Array:
        # By Bayes' rule the loss changes by log p(y | x) − log p(y | x, target).
        of_target, of_mean, spread = self._residuals(target, rows)
        return np.asarray(
            self.loss(target) + (of_target - of_mean / (1 + spread) - np.log1p(spread)) / 2
        )

    def loss_gradient(self, target: Array, rows: Rows) -> Array:
        of_target, of_mean, spread = self._residuals(target, rows)
        return np.asarray((of_target - of_mean - spread) / 2)

    def sample(self, target: ArrayLike, size: int, rng: np.random.Generator) -> Rows:
        """Rows of the greatest length in random directions; standard normal if there is none."""
        capacity.require_room(size, len(self.mean))
        X = rng.standard_normal((size, len(self.mean)))
        if self.max_norm < math.inf:
            X *= self.max_norm / np.linalg.norm(X, axis=1, keepdims=True)
        y = rng.normal(X @ np.ravel(target), math.sqrt(self.noise_var))
        return X, np.clip(y, -self.max_response, self.max_response)

    def marginals(self, target: Array) -> list[Marginal]:
        return [Marginal("weight", target, stats.norm(self.mean, np.sqrt(np.diag(self.cov))))]

    def solve(self, problem: Problem) -> SolverResult:
        if math.inf in (self.max_norm, self.max_response):
            raise ValueError(
                "Without bounds there may be no best lesson, since larger examples teach more at "
                "the same cost. Give the learner both max_norm and max_response, or give a pool."
            )
        design, nothing = Design(problem), self.check_examples([], "examples")
        return best_over_sizes(problem, design.relaxed, design.attempt, nothing, len(self.mean) + 1)

    def _residuals(self, target: Array, rows: Rows) -> tuple[Array, Array, Array]:
        """Squared residuals under the target and the mean, and x cov xᵀ; all over the noise."""
        X, y = rows
        of_target, of_mean = ((y - X @ weights) ** 2 for weights in (target, self.mean))
        spread = np.vecdot(X @ self.cov, X)
        return of_target / self.noise_var, of_mean / self.noise_var, spread / self.noise_var
