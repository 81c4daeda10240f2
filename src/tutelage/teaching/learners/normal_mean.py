"""The mean of a normal distribution whose covariance is known."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from scipy.linalg import eigh

from tutelage.teaching import capacity, checks
from tutelage.teaching.arrays import Array
from tutelage.teaching.domain import Domain, normal_in_a_box
from tutelage.teaching.learners.base import Marginal
from tutelage.teaching.learners.conjugate import Conjugate
from tutelage.teaching.problem import Problem, SolverResult
from tutelage.teaching.solvers.masses import normal_loss
from tutelage.teaching.solvers.numerics import nearest_in_a_box
from tutelage.teaching.solvers.sizes import SizeResult
from tutelage.teaching.solvers.within import fewest_numbers


class NormalMean(Conjugate):
    """A normal belief about a mean, the target. Examples are points: numbers, if `mean` is one.

    Parameters
    ----------
    mean : float or array of shape (d,)
    cov, noise_cov : float, or array of shape (d,) or (d, d)
        The covariance of the belief, and that of an example about the true mean.
    bounds : (low, high), optional
        The box in which made-up examples must lie. A pool's rows are taken as they are.

    Attributes
    ----------
    mean : float or ndarray of shape (d,)
    cov, noise_cov : float or ndarray of shape (d, d)

    Examples
    --------
    >>> from tutelage.teaching import NormalMean, teach
    >>> teach(NormalMean(0, 1, 1), 2, size=2).examples
    array([3., 3.])
    """

    parameters = ("mean", "cov", "noise_cov")
    stackable = ("_mean", "_noise", "_axes", "_precisions", "_back", "_constant")
    support = (-np.inf, np.inf)

    def __init__(
        self, mean: ArrayLike, cov: ArrayLike, noise_cov: ArrayLike, bounds: Any = None
    ) -> None:
        self._mean = checks.vector(mean, "mean")
        if len(self._mean) == 1:
            self.options |= {"within"}
        self.domain = Domain.of(bounds, np.shape(mean))
        self._noise = checks.covariance(noise_cov, "noise_cov", len(self._mean))
        # In the coordinates x @ axes, the noise is white and the belief's precision is diagonal.
        variances, self._axes = eigh(checks.covariance(cov, "cov", len(self._mean)), self._noise)
        self._precisions = 1 / variances
        self._back = self._axes.T @ self._noise
        self._constant = np.linalg.slogdet(2 * np.pi * self._noise)[1]

    @property
    def mean(self) -> Any:
        return self._mean.reshape(self.domain.shape)[()]

    @property
    def cov(self) -> Any:
        return ((self._back.T / self._precisions) @ self._back).reshape(2 * self.domain.shape)[()]

    @property
    def noise_cov(self) -> Any:
        return self._noise.reshape(2 * self.domain.shape)[()]

    def check_target(self, target: Any) -> Array:
        return checks.shaped(target, "target", self._mean.shape)

    def check_examples(self, examples: Any, name: str) -> Array:
        return checks.rows(examples, name, self.domain.shape)

    def statistics(self, examples: Array) -> Array:
        return examples

    def plain_sums(self, n: float, s: Array) -> Any:
        return s.reshape(self.domain.shape)[()]

    def statistic_range(self) -> tuple[Array, Array]:
        return np.ravel(self.domain.low), np.ravel(self.domain.high)

    def after(self, n: float, s: Array) -> Self:
        precisions = self._precisions + n
        shift = ((s - n * self._mean) @ self._axes / precisions) @ self._back
        return self._with(_mean=self._mean + shift, _precisions=precisions)

    def loss_at(self, target: Array, n: Array, s: Array) -> Array:
        precisions = self._precisions + n[..., None]
        misses = _times(self._ideal(target, n[..., None]) - s, self._axes)
        return np.asarray(
            ((misses**2 / precisions - np.log(precisions)).sum(-1) + self._constant) / 2
        )

    def loss_gradient(self, target: Array, rows: Array) -> Array:
        # |x − target|² − |x − mean|², factored, in the white coordinates.
        nearer = (2 * self.features(rows) - target - self._mean) @ self._axes
        miss = (self._mean - target) @ self._axes
        return np.asarray((nearer @ miss - np.sum(1 / self._precisions)) / 2)

    def sample(self, target: ArrayLike, size: int, rng: np.random.Generator) -> Array:
        capacity.require_room(size, len(self._mean))
        points = np.ravel(target) + rng.standard_normal((size, len(self._mean))) @ self._back
        low, high = self.statistic_range()
        if (outside := ((points < low) | (points > high)).any(axis=1)).any():
            points[outside] = normal_in_a_box(
                np.ravel(target), self._noise, low, high, outside.sum(), rng
            )
        return np.asarray(points.reshape(size, *self.domain.shape))

    def marginals(self, target: Array) -> list[Marginal]:
        spread = np.sqrt(np.diag(np.atleast_2d(self.cov))).reshape(self.domain.shape)
        return [Marginal("mean", np.reshape(target, spread.shape), stats.norm(self.mean, spread))]

    def loss_within(self, target: Array, within: float) -> float:
        return float(self.interval_loss(target[0] - within, target[0] + within, 0, 0))

    def log_predictive(self, examples: Array) -> Array:
        variances, misses = (
            1 + 1 / self._precisions,
            (self.features(examples) - self._mean) @ self._axes,
        )
        return np.asarray(
            -((misses**2 / variances + np.log(variances)).sum(1) + self._constant) / 2
        )

    def fewest(self, problem: Problem) -> SolverResult:
        return fewest_numbers(problem)

    def quadratic(self, target: Array, n: float) -> tuple[Array, Array]:
        """c and M, where the loss after n examples is |M (s − c)|² / 2 plus a constant."""
        return self._ideal(target, n), self._axes.mT / np.sqrt(self._precisions + n)[..., None]

    def relax(self, problem: Problem, n: float) -> tuple[Array, float]:
        low, high = (n * end for end in self.statistic_range())
        s, converged = nearest_in_a_box(*self.quadratic(problem.target, n), low, high)
        return s, self.loss_after(problem.target, n, s) if converged else -np.inf

    def attain(self, problem: Problem, n: int) -> SizeResult:
        s, bound = self.relax(problem, n)
        loss = self.loss_after(problem.target, n, s)
        return SizeResult(loss, bound, lambda: self.unpack(problem, n, s))

    def unpack(self, problem: Problem, n: int, s: Array) -> Array:
        return self.domain.clip(np.tile(s / n, (n, 1)).reshape(n, *self.domain.shape))

    def best_sum(self, target: float, n: Array) -> Array:
        low, high = (np.where(n > 0, n * end, 0) for end in self.statistic_range())
        return np.asarray(np.clip(self._ideal_number(target, n), low, high))

    def interval_loss(self, low: float, high: float, n: Any, s: Any) -> Array:
        spread = np.sqrt(self._noise[..., 0, 0] * (self._precisions[..., 0] + n))
        return normal_loss(*((self._ideal_number(end, n) - s) / spread for end in (low, high)))

    def _ideal(self, target: Array, n: Any) -> Array:
        """The sum that puts the posterior mean on the target: n μ* + Σ Σ0⁻¹ (μ* − μ0)."""
        overshoot = _times(self._precisions * _times(target - self._mean, self._axes), self._back)
        return np.asarray(n * target + overshoot)

    def _ideal_number(self, target: float, n: Any) -> Array:
        """The same in one dimension, where n may have any shape."""
        return np.asarray(n * target + self._precisions[..., 0] * (target - self._mean[..., 0]))


def _times(rows: Array, matrix: Array) -> Array:
    """`rows @ matrix`, where a stack of pupils has a matrix each."""
    return np.asarray(
        rows @ matrix if matrix.ndim == 2 else (rows[..., None, :] @ matrix)[..., 0, :]
    )
