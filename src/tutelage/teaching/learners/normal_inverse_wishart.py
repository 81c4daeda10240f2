"""The mean and the covariance of a normal distribution."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from scipy.linalg import solve_triangular
from scipy.special import digamma, gammaln, multigammaln

from tutelage.teaching import capacity, checks
from tutelage.teaching.arrays import Array
from tutelage.teaching.domain import Domain
from tutelage.teaching.learners.base import Marginal
from tutelage.teaching.learners.conjugate import Conjugate
from tutelage.teaching.problem import Problem
from tutelage.teaching.solvers.gaussians import StatisticsAtSize
from tutelage.teaching.solvers.numerics import cosine_frame
from tutelage.teaching.solvers.sizes import SizeResult

Target = tuple[Array, Array]


class NormalInverseWishart(Conjugate):
    """A belief about a mean and a covariance; the target is that pair. Examples are points.

    The covariance is inverse-Wishart(dof, scale), and the mean is normal about `mean`, with the
    covariance over `kappa`. The statistics s are Σx, then Σxxᵀ flattened.

    Parameters
    ----------
    mean : array of shape (d,)
    kappa : float
        The number of points that the belief about the mean is worth.
    dof : float
        The degrees of freedom, above d − 1.
    scale : float, or array of shape (d,) or (d, d)
        A positive definite matrix, or its diagonal.

    Attributes
    ----------
    mean : ndarray of shape (d,)
    kappa, dof : float
    scale : ndarray of shape (d, d)

    Examples
    --------
    >>> from tutelage.teaching import NormalInverseWishart, teach
    >>> lesson = teach(NormalInverseWishart([0, 0], 1, 3, 1), ([1, 2], 4), size=10)
    >>> lesson.posterior.mean.round(6)
    array([1., 2.])
    """

    parameters = stackable = ("mean", "kappa", "dof", "scale")

    def __init__(self, mean: ArrayLike, kappa: float, dof: float, scale: ArrayLike) -> None:
        self.mean = checks.vector(mean, "mean")
        self.kappa, self.dof = checks.positive(kappa, "kappa"), checks.positive(dof, "dof")
        self.scale = checks.covariance(scale, "scale", len(self.mean))
        if self.dof <= len(self.mean) - 1:
            raise ValueError(f"dof must be above {len(self.mean) - 1}, the dimension less one.")
        self.domain = Domain(shape=self.mean.shape)

    @property
    def n_statistics(self) -> int:
        return len(self.mean) * (len(self.mean) + 1)

    def check_target(self, target: Any) -> Target:
        mean, cov = checks.pair(target, "target", "mean, cov")
        return (
            checks.shaped(mean, "target mean", self.mean.shape),
            checks.covariance(cov, "target cov", len(self.mean)),
        )

    def statistics(self, examples: Array) -> Array:
        """About the prior's mean, so that points far from zero lose no precision."""
        x = examples - self.mean
        return np.hstack([x, (x[:, :, None] * x[:, None]).reshape(len(x), -1)])

    def total(self, examples: Array, weights: Array | None = None) -> Array:
        x = examples - self.mean
        weighted = x if weights is None else weights[:, None] * x
        return np.append(weighted.sum(axis=0), weighted.T @ x)

    def plain_sums(self, n: float, s: Array) -> Array:
        return self._shifted(n, s, self.mean)

    def own_sums(self, n: Any, s: Array, other: Self) -> Array:
        return self._shifted(n, s, other.mean - self.mean)

    def recounted(self, s: Array, extra: float) -> Array:
        return s + extra * self.total(np.zeros((1, len(self.mean))))

    def after(self, n: float, s: Array) -> Self:
        mean, scale = self._updated(np.asarray(n), s)
        return self._with(mean=mean, kappa=self.kappa + n, dof=self.dof + n, scale=scale)

    def loss_at(self, target: Target, n: Array, s: Array) -> Array:
        means, scales = self._updated(n, s)
        try:
            log_dets = 2 * np.log(np.linalg.diagonal(np.linalg.cholesky(scales))).sum(axis=-1)
        except np.linalg.LinAlgError:
            return np.full(means.shape[:-1], np.inf)
        precision = np.linalg.inv(target[1])
        misses = _squares((means - target[0]).reshape(-1, len(precision)), target[1])
        traces = scales.reshape(*log_dets.shape, -1) @ precision.ravel()
        return self._loss(target, n, log_dets, traces, misses.reshape(log_dets.shape))

    def losses_if_added(self, target: Target, rows: Array) -> Array:
        # One point adds a x xᵀ to the scale, with x about the mean.
        x, a = rows - self.mean, self.kappa / (self.kappa + 1)
        log_dets = np.linalg.slogdet(self.scale)[1] + np.log1p(a * _squares(x, self.scale))
        traces = np.trace(np.linalg.solve(target[1], self.scale)) + a * _squares(x, target[1])
        misses = _squares(self.mean + x / (self.kappa + 1) - target[0], target[1])
        return self._loss(target, np.ones(1), log_dets, traces, misses)

    def loss_gradient(self, target: Target, rows: Array) -> Array:
        d = len(self.mean)
        # E[log |Σ⁻¹|] + log |Σ*|
        log_ratio = digamma((self.dof - np.arange(d)) / 2).sum()
        log_ratio += np.linalg.slogdet(target[1])[1] - np.linalg.slogdet(self.scale / 2)[1]
        expected = self.dof * _squares(rows - self.mean, self.scale) + d / self.kappa
        return np.asarray((log_ratio - expected + _squares(rows - target[0], target[1])) / 2)

    def log_predictive(self, examples: Array) -> Array:
        dof = self.dof - len(self.mean) + 1
        shape = self.scale * (self.kappa + 1) / (self.kappa * dof)
        # Student's t
        normaliser = gammaln((self.dof + 1) / 2) - gammaln(dof / 2)
        normaliser -= np.linalg.slogdet(np.pi * dof * shape)[1] / 2
        squares = _squares(examples - self.mean, shape)
        return np.asarray(normaliser - (self.dof + 1) / 2 * np.log1p(squares / dof))

    def sample(self, target: Any, size: int, rng: np.random.Generator) -> Array:
        capacity.require_room(size, len(self.mean))
        return rng.multivariate_normal(*self.check_target(target), size, method="cholesky")

    def marginals(self, target: Target) -> list[Marginal]:
        dof, scales = self.dof - len(self.mean) + 1, np.diag(self.scale)
        return [
            Marginal(
                "mean", target[0], stats.t(dof, self.mean, np.sqrt(scales / self.kappa / dof))
            ),
            Marginal("variance", np.diag(target[1]), stats.invgamma(dof / 2, scale=scales / 2)),
        ]

    def relax(self, problem: Problem, n: float) -> tuple[Array, float]:
        s, slack = StatisticsAtSize(problem, n, rank=len(self.mean)).best()
        return s, self.loss_after(problem.target, n, s) - slack

    def attain(self, problem: Problem, n: int) -> SizeResult:
        s, bound = self.relax(problem, n)
        if n <= len(self.mean):
            s, _ = StatisticsAtSize(problem, n, rank=n - 1).best()
        return SizeResult(
            self.loss_after(problem.target, n, s), bound, lambda: self.unpack(problem, n, s)
        )

    def unpack(self, problem: Problem, n: int, s: Array) -> Array:
        """A centred orthonormal frame, mapped through a root of the scatter.

        It is exact if n points can have these statistics; if not, it has the nearest scatter.
        """
        first, second = self._split(s)
        # Unit variances keep the precision of coordinates that are measured in small units.
        unit = np.sqrt(np.diag(problem.target[1]))
        scatter = (second + second.T) / 2 - np.outer(first, first) / n
        values, vectors = np.linalg.eigh(scatter / np.outer(unit, unit))
        kept = slice(max(len(values) - n + 1, 0), None)
        root = np.sqrt(np.maximum(values[kept], 0))[:, None] * vectors.T[kept] * unit
        return problem.rng().permutation(self.mean + first / n + cosine_frame(n, len(root)) @ root)

    def _split(self, s: Array) -> tuple[Array, Array]:
        d = self.mean.shape[-1]
        return s[..., :d], s[..., d:].reshape(*s.shape[:-1], d, d)

    def _shifted(self, n: Any, s: Array, shift: Array) -> Array:
        """The statistics of the same n points, each moved by `shift`."""
        (first, second), moved = self._split(s), np.asarray(n)[..., None] * shift
        cross = (first + moved / 2)[..., :, None] * shift[..., None, :]
        second = (second + cross + cross.mT).reshape(*cross.shape[:-2], -1)
        return np.concatenate([first + moved, second], axis=-1)

    def _updated(self, n: Array, s: Array) -> tuple[Array, Array]:
        first, second = self._split(s)
        shift = first / (self.kappa + n)[..., None]
        added = second - shift[..., :, None] * first[..., None, :]
        return self.mean + shift, self.scale + (added + added.mT) / 2

    def _loss(self, target: Target, n: Array, log_det: Array, trace: Array, miss: Array) -> Array:
        """From log |Λ|, tr(Λ Σ*⁻¹) and the posterior mean's squared distance from the target's."""
        d, kappa, dof = self.mean.shape[-1], self.kappa + n, self.dof + n
        of_mean = kappa * miss + d * np.log(2 * np.pi / kappa)
        of_cov = trace - dof * (log_det - d * np.log(2)) + 2 * multigammaln(dof / 2, d)
        return np.asarray((of_mean + of_cov + (dof + d + 2) * np.linalg.slogdet(target[1])[1]) / 2)


def _squares(rows: Array, cov: Array) -> Array:
    """x cov⁻¹ xᵀ for each row."""
    white = solve_triangular(np.linalg.cholesky(cov), rows.T, lower=True, check_finite=False)
    return np.asarray((white**2).sum(axis=0))
