"""The best statistics of n points for learners of a normal distribution, alone or in a class."""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import multigammaln

from tutelage.teaching.arrays import Array
from tutelage.teaching.problem import Problem
from tutelage.teaching.solvers.numerics import EVERYONE, Among, descend, nearest_in_a_box

_RANDOM_STARTS = 4
# An eigenvalue this near 1 would be 1 at the exact optimum.
_NEARLY_ONE = 1 - 1e-4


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
