"""The weights of a linear model with known noise."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from tutelage.teaching import capacity, checks
from tutelage.teaching.arrays import Array, blocks
from tutelage.teaching.domain import truncated_normal
from tutelage.teaching.learners.base import Marginal, Teachable
from tutelage.teaching.problem import Problem, SolverResult
from tutelage.teaching.solvers.design import best_design
from tutelage.teaching.solvers.regions import Ball, Box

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
        The greatest length of a made-up row of X, and the greatest |y|.
    bounds : (low, high), optional
        The range of each feature of a made-up row. Each end is a number, or an array of shape
        (d,). Equal ends fix a feature, such as an intercept. Made-up examples need `bounds`, or
        both `max_norm` and `max_response`. A pool needs none, and its rows are taken as they are.

    Examples
    --------
    >>> from tutelage.teaching import BayesianRegression, teach
    >>> learner = BayesianRegression([0, 0], 1, 1, max_norm=2, max_response=20)
    >>> teach(learner, [3, -1], size=2).posterior.mean.round(6)
    array([ 3., -1.])

    An intercept, and a dose from 0 to 10:

    >>> learner = BayesianRegression([0, 0], 100, 4, bounds=([1, 0], [1, 10]))
    >>> X, y = teach(learner, [10, 2], size=4).examples
    >>> X.tolist()
    [[1.0, 0.0], [1.0, 0.0], [1.0, 10.0], [1.0, 10.0]]
    """

    parameters = ("mean", "cov", "noise_var")

    def __init__(
        self,
        mean: ArrayLike,
        cov: ArrayLike,
        noise_var: float,
        max_norm: float | None = None,
        max_response: float | None = None,
        *,
        bounds: Any = None,
    ) -> None:
        self.mean = checks.vector(mean, "mean")
        self.precision = np.linalg.inv(checks.covariance(cov, "cov", len(self.mean)))
        self.noise_var = checks.positive(noise_var, "noise_var")
        self.max_norm, self.max_response = (
            math.inf if bound is None else checks.positive(bound, name)
            for name, bound in {"max_norm": max_norm, "max_response": max_response}.items()
        )
        self.bounds = None if bounds is None else _checked_bounds(bounds, len(self.mean))
        self.region = _region(self.bounds, self.max_norm, len(self.mean))

    @property
    def cov(self) -> Array:
        return np.linalg.inv(self.precision)

    def dimensions(self) -> dict[str, Any]:
        return {
            "the number of features": len(self.mean),
            "max_norm": self.max_norm,
            "max_response": self.max_response,
            "bounds": self.bounds and tuple(end.tolist() for end in self.bounds),
        }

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
        twice = miss @ self.precision @ miss - np.linalg.slogdet(self.precision / math.tau)[1]
        return float(twice / 2)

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

    def log_predictive(self, examples: Rows) -> Array:
        _, of_mean, spread = self._residuals(self.mean, examples)
        return np.asarray(-(of_mean / (1 + spread) + np.log(self.noise_var * (1 + spread))) / 2)

    def sample(self, target: ArrayLike, size: int, rng: np.random.Generator) -> Rows:
        """Random rows at which the target's line is within `max_response`, and true responses."""
        capacity.require_room(size, len(self.mean))
        weights, limit, spread = np.ravel(target), self.max_response, math.sqrt(self.noise_var)
        X = self._random_rows(weights, size, rng)
        y = rng.normal(X @ weights, spread)
        if (outside := np.abs(y) > limit).any():
            y[outside] = truncated_normal(X[outside] @ weights, spread, -limit, limit, rng)
        return X, y

    def marginals(self, target: Array) -> list[Marginal]:
        return [Marginal("weight", target, stats.norm(self.mean, np.sqrt(np.diag(self.cov))))]

    def solve(self, problem: Problem) -> SolverResult:
        return best_design(problem, [self])

    def _random_rows(self, weights: Array, size: int, rng: np.random.Generator) -> Array:
        """Rows where the line is out of bounds are drawn again or, if that fails, shortened."""
        X = self.region.random(size, rng)
        outside = np.flatnonzero(np.abs(X @ weights) > self.max_response)
        if len(outside):
            spare = self.region.random(min(20 * len(outside) + 200, size + 10_000), rng)
            spare = spare[np.abs(spare @ weights) <= self.max_response][: len(outside)]
            X[outside[: len(spare)]], rest = spare, outside[len(spare) :]
            shares = rng.random(len(rest)) * self.max_response / np.abs(X[rest] @ weights)
            X[rest] = self.region.nearest(X[rest] * shares[:, None])
        return X

    def _residuals(self, target: Array, rows: Rows) -> tuple[Array, Array, Array]:
        """Squared residuals under the target and the mean, and x cov xᵀ; all over the noise."""
        X, y = rows
        of_target, of_mean = ((y - X @ weights) ** 2 for weights in (target, self.mean))
        spread = np.vecdot(X @ self.cov, X)
        return of_target / self.noise_var, of_mean / self.noise_var, spread / self.noise_var


def _checked_bounds(bounds: Any, width: int) -> tuple[Array, Array]:
    low, high = checks.ends(bounds, (width,))
    if np.any(wrong := (low > high) | (low == np.inf) | (high == -np.inf)):
        k = int(np.argmax(wrong))
        raise ValueError(
            f"The bounds of feature {k} (counting from 0) run from {checks.exact(low[k])} to "
            f"{checks.exact(high[k])}. Give all the lows and then all the highs."
        )
    return low, high


def _region(bounds: tuple[Array, Array] | None, max_norm: float, width: int) -> Ball | Box:
    """Where made-up rows may lie."""
    if bounds is None:
        return Ball(max_norm, width)
    if not np.linalg.norm(np.clip(0, *bounds)) < max_norm:
        raise ValueError("No row within the bounds is shorter than max_norm. Raise max_norm.")
    low, high = np.clip(bounds, -max_norm, max_norm)
    if not np.isfinite([low, high]).all():
        raise ValueError("The bounds must be finite, unless max_norm limits the rows too.")
    if not (low.any() or high.any()):
        raise ValueError("The bounds fix every feature at 0, and such rows teach nothing.")
    return Box(low, high, max_norm)
