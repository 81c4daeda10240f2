"""The best statistics of n points for a class of Normal-inverse-Wishart learners.

Whiten by the target covariance, and measure from the target mean. With u the points' mean and RᵀR
their scatter, a pupil of prior mean m ends with Λ = Λ0 + (κ0 n / κ) (u − m)(u − m)ᵀ + RᵀR, and
twice its loss is, up to a constant,

    |κ0 m + n u|² / κ + tr Λ − ν log |Λ|.
"""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import multigammaln

from tutelage.teaching.arrays import Array
from tutelage.teaching.problem import Problem
from tutelage.teaching.solvers.goal import EVERYONE, Among

_RANDOM_STARTS = 4
# An eigenvalue this near 1 would be 1 at the exact optimum.
_NEARLY_ONE = 1 - 1e-4


class ClassAtSize:
    """The variables are the rows √n u and R, of which there are `rank`. Pupils are on axis 0."""

    def __init__(self, problem: Problem, n: float, rank: int) -> None:
        priors, (mean, cov) = problem.learner.stack, problem.target
        self.problem, self.n, self.rank, self.d = problem, n, rank, len(mean)
        self.kappa, self.dof = priors.kappa + n, priors.dof + n
        self.root = np.linalg.cholesky(cov)
        whiten = solve_triangular(self.root, np.eye(self.d), lower=True)
        self.scales, self.means = whiten @ priors.scale @ whiten.T, (priors.mean - mean) @ whiten.T
        self.pulls, self.mean_weights = (
            priors.kappa[:, None] * self.means,
            priors.kappa * n / self.kappa,
        )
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
