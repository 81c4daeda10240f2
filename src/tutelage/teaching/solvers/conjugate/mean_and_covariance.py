"""The best statistics of n points for a Normal-inverse-Wishart learner.

Whiten by the target covariance, and measure from the prior's mean. With u the points' mean and S
their scatter, Λ = Λ0 + (κ0 n / κ) u uᵀ + S, and twice the loss is, up to a constant,

    κ |δ − n u / κ|² + Σ (λ − ν log λ), over the eigenvalues λ of Λ.

Given u, the best S of a given rank raises that many of the smallest eigenvalues toward ν. What is
left is a function of u alone, which is convex when the rank is full.
"""

import numpy as np
from scipy.linalg import solve_triangular

from tutelage.teaching.arrays import Array
from tutelage.teaching.problem import Problem
from tutelage.teaching.solvers.numerics import descend

_RANDOM_STARTS = 4


class StatisticsAtSize:
    """The problem at one size, in the variable v = n u / √κ: the first term is |√κ δ − v|²."""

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
        return float(value / 2), miss + self.mean_weight * vectors @ (
            (1 - 1 / ratios) * (v @ vectors)
        )
