"""Beliefs about a normal distribution: its mean, or its mean and covariance.

After the learners come the best statistics of n points for them, alone or in a class.
"""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from scipy.linalg import eigh, solve_triangular
from scipy.special import digamma, gammaln, multigammaln

from tutelage.teaching import checks
from tutelage.teaching.arrays import Array
from tutelage.teaching.domain import Domain, normal_in_a_box
from tutelage.teaching.learners import Marginal
from tutelage.teaching.learners.conjugate import Conjugate
from tutelage.teaching.problem import Problem, SolverResult
from tutelage.teaching.solvers.numerics import (
    EVERYONE,
    Among,
    cosine_frame,
    descend,
    nearest_in_a_box,
)
from tutelage.teaching.solvers.two_step import SizeResult, unpacked
from tutelage.teaching.solvers.within import fewest_numbers, normal_loss

Target = tuple[Array, Array]

_RANDOM_STARTS = 4
# An eigenvalue this near 1 would be 1 at the exact optimum.
_NEARLY_ONE = 1 - 1e-4


class NormalMean(Conjugate):
    """A normal belief about a mean, the target. Examples are points: numbers, if `mean` is one.

    Parameters
    ----------
    mean : float or array of shape (d,)
    cov, noise_cov : float, or array of shape (d,) or (d, d)
        The covariance of the belief, and that of an example about the true mean.
    bounds : (low, high), optional
        The box in which made-up examples must lie. A pool's rows are taken as they are.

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
        checks.require_room(size, len(self._mean))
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
        variances = 1 + 1 / self._precisions
        misses = (self.features(examples) - self._mean) @ self._axes
        twice = (misses**2 / variances + np.log(variances)).sum(axis=1) + self._constant
        return np.asarray(-twice / 2)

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
        return unpacked(problem, n, *self.relax(problem, n))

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
        checks.require_room(size, len(self.mean))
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
        return unpacked(problem, n, s, bound)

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


class StatisticsAtSize:
    """The problem of one Normal-inverse-Wishart learner, at one size.

    Whiten by the target covariance, and measure from the prior's mean. With u the points' mean and
    S their scatter, Λ = Λ0 + (κ0 n / κ) u uᵀ + S, and twice the loss is, up to a constant,

        κ |δ − n u / κ|² + Σ (λ − ν log λ), over the eigenvalues λ of Λ.

    Given u, the best S of a given rank raises that many of the smallest eigenvalues toward ν. What
    is left is a function of v = n u / √κ alone, which is convex when the rank is full.
    """

    def __init__(self, problem: Problem, n: float, rank: int) -> None:
        prior, (mean, cov) = problem.learner, problem.target
        self.problem, self.n, self.rank = problem, n, rank
        self.kappa, self.dof, self.mean_weight = prior.kappa + n, prior.dof + n, prior.kappa / n
        self.root = np.linalg.cholesky(cov)
        whiten = solve_triangular(self.root, np.eye(len(mean)), lower=True)
        self.scale = whiten @ prior.scale @ whiten.T
        self.goal = np.sqrt(self.kappa) * whiten @ (mean - prior.mean)

    def best(self) -> tuple[Array, float]:
        """The statistics and, at full rank, how much lower than theirs the least loss might be."""
        ends = [descend(self.problem, self._objective, start) for start in self._starts()]
        v = min(ends, key=lambda end: self._objective(end)[0])
        values, raised, vectors = self._spectrum(v)
        root = self.root @ vectors * np.sqrt(raised - values)
        first = np.sqrt(self.kappa) * self.root @ v
        second = root @ root.T + np.outer(first, first) / self.n
        gradient = self._objective(v)[1]
        # The objective's curvature is at least one.
        return np.append(first, second), gradient @ gradient / 2

    def _starts(self) -> list[Array]:
        starts = [self.goal / (1 + self.mean_weight), self.goal]
        if self.rank == len(self.goal):
            return [min(starts, key=lambda start: self._objective(start)[0])]
        # A mean away from the prior's can supply a direction that the scatter lacks.
        thinnest = np.linalg.eigh(self.scale)[1].T[: self.rank + 1]
        random = self.problem.rng().standard_normal((_RANDOM_STARTS, len(self.goal)))
        reach = np.sqrt(self.dof / (1 + self.mean_weight))
        directions = [thinnest[0], thinnest[-1], -thinnest[-1], *random]
        return starts + [starts[0] + reach * d / np.linalg.norm(d) for d in directions]

    def _spectrum(self, v: Array) -> tuple[Array, Array, Array]:
        values, vectors = np.linalg.eigh(self.scale + self.mean_weight * np.outer(v, v))
        values = np.maximum(values, np.finfo(float).tiny)
        free = np.arange(len(values)) < self.rank
        return values, np.where(free, np.maximum(values, self.dof), values), vectors

    def _objective(self, v: Array) -> tuple[float, Array]:
        _, raised, vectors = self._spectrum(v)
        miss, ratios = v - self.goal, raised / self.dof
        value = miss @ miss + self.dof * np.sum(ratios - 1 - np.log(ratios))
        of_scale = self.mean_weight * vectors @ ((1 - 1 / ratios) * (v @ vectors))
        return float(value / 2), miss + of_scale


class ClassAtSize:
    """The same for a class of them, with pupils on axis 0.

    Measure from the target mean. The variables are the rows √n u and R, of which there are `rank`,
    where S = RᵀR. A pupil of prior mean m ends with Λ = Λ0 + (κ0 n / κ) (u − m)(u − m)ᵀ + S, and
    twice its loss is |κ0 m + n u|² / κ + tr Λ − ν log |Λ|, up to a constant.
    """

    def __init__(self, problem: Problem, n: float, rank: int) -> None:
        priors, (mean, cov) = problem.learner.stack, problem.target
        self.problem, self.n, self.rank, self.d = problem, n, rank, len(mean)
        self.kappa, self.dof = priors.kappa + n, priors.dof + n
        self.root = np.linalg.cholesky(cov)
        whiten = solve_triangular(self.root, np.eye(self.d), lower=True)
        self.scales, self.means = whiten @ priors.scale @ whiten.T, (priors.mean - mean) @ whiten.T
        self.pulls = priors.kappa[:, None] * self.means
        self.mean_weights = priors.kappa * n / self.kappa
        self.constants = (
            self.d * (np.log(2 * np.pi / self.kappa) + self.dof * np.log(2))
            + 2 * multigammaln(self.dof / 2, self.d)
            + (self.d + 2) * np.linalg.slogdet(cov)[1]
        )

    def best(self) -> tuple[Array, float]:
        """The statistics, about the first pupil's mean; and a bound for a scatter of any rank."""
        room = self.problem.learner
        ends = [room.goal.minimise(self.problem, self._losses, start) for start in self._starts()]
        z, weights = min(ends, key=lambda end: room.goal.combine(self._losses(end[0])[0]))
        centre = self.problem.target[0] - room.first.mean + self.root @ z[0] / np.sqrt(self.n)
        root = z[1:] @ self.root.T
        second = root.T @ root + self.n * np.outer(centre, centre)
        return np.append(self.n * centre, second), self._bound(z, weights)

    def _starts(self) -> list[Array]:
        """Raise the average Λ's thinnest directions toward ν. A row of zeros would not move."""
        weights, rng = self.problem.learner.goal.weights, self.problem.rng()
        start = np.zeros((1 + self.rank, self.d))
        start[0] = -np.sqrt(self.n) * (weights / self.kappa) @ self.pulls
        start[0] /= weights @ ((self.n**2 / self.kappa + self.mean_weights) / self.n)
        values, vectors = np.linalg.eigh(np.tensordot(weights, self._scales(start), 1))
        start[1:] = (vectors * np.sqrt(np.maximum(weights @ self.dof - values, 0.1))).T[: self.rank]
        if self.rank == self.d:
            return [start]
        # Without full rank the problem is not convex.
        return [start, *(start + rng.standard_normal((_RANDOM_STARTS, *start.shape)))]

    def _scales(self, z: Array, among: Among = EVERYONE) -> Array:
        offsets = z[0] / np.sqrt(self.n) - self.means[among]
        of_mean = self.mean_weights[among, None, None] * offsets[:, :, None] * offsets[:, None]
        return np.asarray(self.scales[among] + of_mean + z[1:].T @ z[1:])

    def _losses(self, z: Array, among: Among = EVERYONE) -> tuple[Array, Array]:
        u, scales = z[0] / np.sqrt(self.n), self._scales(z, among)
        misses, kappa, dof = self.pulls[among] + self.n * u, self.kappa[among], self.dof[among]
        twice = np.vecdot(misses, misses) / kappa + np.linalg.trace(scales)
        twice += self.constants[among] - dof * np.linalg.slogdet(scales)[1]
        G = np.eye(self.d) - dof[:, None, None] * np.linalg.inv(scales)
        of_u = self.n * misses / kappa[:, None]
        of_u += self.mean_weights[among, None] * np.vecdot(G, (u - self.means[among])[:, None])
        return twice / 2, np.concatenate([of_u[:, None] / np.sqrt(self.n), z[1:] @ G], axis=1)

    def _bound(self, z: Array, weights: Array) -> float:
        """For any Z > 0, −ν log |Λ| ≥ ν log |Z / ν| + ν d − tr ZΛ, with equality at Z = ν Λ⁻¹.

        If the weighted mean of the Z is at most I, no scatter can lower the weighted mean of these
        bounds, and what is left is a quadratic in u.
        """
        Z = self.dof[:, None, None] * np.linalg.inv(self._scales(z))
        values, vectors = np.linalg.eigh(np.tensordot(weights, Z, 1))
        correction = vectors * np.where(values > _NEARLY_ONE, values, 1) ** -0.5 @ vectors.T
        Z = correction @ Z @ correction
        G = np.eye(self.d) - Z
        of_mean = self.mean_weights[:, None, None] * G
        at_zero = (
            np.vecdot(self.pulls, self.pulls) / self.kappa
            + (G * self.scales + of_mean * self.means[:, None] * self.means[..., None]).sum((1, 2))
            + self.dof * (np.linalg.slogdet(Z)[1] + self.d * (1 - np.log(self.dof)))
            + self.constants
        )
        slope = self.n * self.pulls / self.kappa[:, None] - np.vecdot(of_mean, self.means[:, None])
        curvature = np.tensordot(weights, of_mean, 1)
        curvature += np.eye(self.d) * (weights @ (self.n**2 / self.kappa))
        values, vectors = np.linalg.eigh(curvature)
        if not values[0] > 0:
            return -np.inf
        return float(weights @ at_zero - np.sum((weights @ slope @ vectors) ** 2 / values)) / 2


def best_sum_for_class(problem: Problem, n: float) -> tuple[Array, float]:
    """Step 1 for `NormalMean` pupils, each of whose losses is |M (s − c)|² / 2 + k.

    The bound is the least of a weighted mean, which is a least-squares problem.
    """
    room = problem.learner
    centres, metrics = room.stack.quadratic(problem.target, n)
    low, high = (n * end for end in room.statistic_range())

    def losses(s: Array) -> Array:
        return np.asarray(room.pupil_losses(problem.target, np.array([n]), s[None])[0])

    def of_mean(weights: Array) -> tuple[Array, float]:
        origin, rows = weights @ centres, np.sqrt(weights)[:, None, None] * metrics
        Q, R = np.linalg.qr(np.vstack(rows))
        shift = np.linalg.solve(R, Q.T @ np.vecdot(rows, (centres - origin)[:, None]).ravel())
        s, converged = nearest_in_a_box(origin + shift, R, low, high)
        return s, float(weights @ losses(s)) if converged else -np.inf

    start, bound = of_mean(room.goal.weights)
    if not room.goal.worst:
        return start, bound
    unit = 1 / np.linalg.norm(metrics, axis=1).mean(axis=0)

    def scaled(z: Array, among: Among) -> tuple[Array, Array]:
        s, M = start + unit * z, metrics[among]
        misses = np.vecdot(M, (s - centres[among])[:, None])
        return losses(s)[among], unit * np.vecdot(M.mT, misses[:, None])

    box = (low - start) / unit, (high - start) / unit
    z, weights = room.goal.minimise(problem, scaled, np.zeros(len(start)), *box)
    return start + unit * z, max(bound, of_mean(weights)[1])
