"""The mean of a normal distribution whose covariance is known."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from scipy.linalg import eigh
from scipy.optimize import lsq_linear
from scipy.special import ndtr

from tutelage.teaching import capacity, checks
from tutelage.teaching.arrays import Array
from tutelage.teaching.domain import Domain
from tutelage.teaching.learner import Marginal
from tutelage.teaching.learners.base import truncation
from tutelage.teaching.learners.base.conjugate import Conjugate
from tutelage.teaching.problem import Problem, SolverResult
from tutelage.teaching.solvers import fewest_examples
from tutelage.teaching.solvers.sizes import SizeResult

# SciPy's default of one step a dimension can stop short of the least, when coordinates correlate.
_STEPS_PER_DIMENSION = 100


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
        precisions = self._precisions + n[:, None]
        misses = (self._ideal(target, n[:, None]) - s) @ self._axes
        return np.asarray(
            ((misses**2 / precisions - np.log(precisions)).sum(1) + self._constant) / 2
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
            points[outside] = truncation.normal_in_a_box(
                np.ravel(target), self._noise, low, high, outside.sum(), rng
            )
        return np.asarray(points.reshape(size, *self.domain.shape))

    def marginals(self, target: Array) -> list[Marginal]:
        spread = np.sqrt(np.diag(np.atleast_2d(self.cov))).reshape(self.domain.shape)
        return [Marginal("mean", np.reshape(target, spread.shape), stats.norm(self.mean, spread))]

    def solve(self, problem: Problem) -> SolverResult:
        if problem.within is None:
            return super().solve(problem)
        if np.any(self.domain.clip(problem.target) != problem.target):
            raise ValueError("within needs a target inside the bounds. Widen them.")
        return fewest_examples.fewest(problem)

    def relax(self, problem: Problem, n: float) -> tuple[Array, float]:
        s = self._ideal(problem.target, n)
        low, high = (n * end for end in self.statistic_range())
        if np.any((s < low) | (s > high)):
            metric = (self._axes / np.sqrt(self._precisions + n)).T
            # Columns of unit length make the solver's tolerance independent of the units.
            unit = np.linalg.norm(metric, axis=0)
            box = unit * (low - s), unit * (high - s)
            steps = _STEPS_PER_DIMENSION * len(s)
            fit = lsq_linear(metric / unit, np.zeros(len(s)), box, "bvls", 1e-14, max_iter=steps)
            s = s + fit.x / unit
            if not fit.success:
                return s, -np.inf
        return s, self.loss_after(problem.target, n, s)

    def attain(self, problem: Problem, n: int) -> SizeResult:
        s, bound = self.relax(problem, n)
        loss = self.loss_after(problem.target, n, s)
        return SizeResult(loss, bound, lambda: self.unpack(problem, n, s))

    def unpack(self, problem: Problem, n: int, s: Array) -> Array:
        return self.domain.clip(np.tile(s / n, (n, 1)).reshape(n, *self.domain.shape))

    def best_sum(self, target: float, n: Array) -> Array:
        low, high = (np.where(n > 0, n * end, 0) for end in self.statistic_range())
        return np.asarray(np.clip(self._ideal(np.array([target]), n), low, high))

    def cdf_after(self, n: Array, s: Array, value: float) -> Array:
        beyond = self._ideal(np.array([value]), n) - s
        return np.asarray(ndtr(beyond / np.sqrt(self._noise[0] * (self._precisions + n))))

    def _ideal(self, target: Array, n: Any) -> Array:
        """The sum that puts the posterior mean on the target: n μ* + Σ Σ0⁻¹ (μ* − μ0)."""
        overshoot = (self._precisions * ((target - self._mean) @ self._axes)) @ self._back
        return np.asarray(n * target + overshoot)
