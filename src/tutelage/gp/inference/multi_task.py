"""The sources' joint model as EP needs it, and its evidence, in time linear in the tasks.

Each task's private weights are integrated out, the shared weights are solved for, and the result
is substituted back into each task and row.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from tutelage.gp.arrays import Array, Indices, Mask, row_dots, times
from tutelage.gp.bases.base import Features
from tutelage.gp.inference.dispersion import Dispersions
from tutelage.gp.inference.elimination import (
    Eliminated,
    SharedSums,
    SharedWeights,
    SmallTasks,
    eliminate,
)
from tutelage.gp.inference.ep import Marginals, Sites, Sweep, propagate
from tutelage.gp.inference.experts import Covariances, Posterior
from tutelage.gp.inference.task_covariance import TaskCovariance
from tutelage.gp.likelihoods.base import Likelihood
from tutelage.gp.rows import Observations, TaskRows


@dataclass(frozen=True)
class Solution:
    """One latent function's posterior at the rows, and the evidence's gradients in its prior."""

    mean: Array  # (rows,): φᵀμ_j, each row under its own task's expert
    variance: Array  # φᵀV_jφ
    means: Array  # (tasks, basis): μ_j
    loadings_gradient: Array  # (tasks, rank)
    loadings_curvature: Array  # (tasks, rank, rank), with the shared weights' posterior held
    private_gradient: Array  # (tasks,)


@dataclass(frozen=True)
class TaskSystem:
    """One latent function of some tasks, with their private weights integrated out."""

    prior: TaskCovariance
    parts: tuple[Eliminated, ...]

    @classmethod
    def of(cls, phi: Array, rows: TaskRows, prior: TaskCovariance, sites: Sites) -> "TaskSystem":
        """From weighted sites."""
        information = rows.totals(sites.precision) * prior.variances * (1 + float(phi[0, -1]) ** 2)
        parts = (
            eliminate(group, phi, sites, prior.private[group.tasks], information[group.tasks])
            for group in rows.groups(phi.shape[1])
        )
        return cls(prior, tuple(parts))

    @property
    def needs_rows(self) -> bool:
        """Whether φ is needed for its means and its information."""
        return any(isinstance(part, SmallTasks) for part in self.parts)

    def sums(self, phi: Array, included: Mask | None = None) -> SharedSums:
        """Of all the tasks, or as if only those included had been seen."""
        loadings, all_pairs, size = self.prior.loadings, self.prior.pairs, phi.shape[1]
        counted = np.ones(len(loadings)) if included is None else included
        precision = np.zeros((loadings.shape[1] ** 2, size * size))
        shift, log_determinant = np.zeros((loadings.shape[1], size)), 0.0
        for part in self.parts:
            tasks, A = part.group.tasks, part.precisions(phi)
            B = loadings[tasks] * counted[tasks, None]
            pairs = all_pairs[tasks].reshape(len(B), -1) * counted[tasks, None]
            precision += pairs.astype(A.dtype).T @ A.reshape(len(B), -1)
            shift += B.T @ part.shifts
            log_determinant += float(counted[tasks] @ part.log_determinants)
        return SharedSums(precision, shift, log_determinant)

    def solution(
        self,
        phi: Array,
        shared: SharedWeights,
        gradient: tuple[Sites, Array] | None = None,
        *,
        learning: bool = True,
    ) -> Solution:
        """Unless `learning`, the gradients in the prior are left at zero.

        If given, the array has added to it the gradient in φ of those sites' log integral.
        """
        (tasks, rank), u = self.prior.loadings.shape, shared.means
        mean, variance = np.empty(len(phi)), np.empty(len(phi))
        found = Solution(
            mean,
            variance,
            np.empty((tasks, phi.shape[1])),
            np.zeros((tasks, rank)),
            np.zeros((tasks, rank, rank)),
            np.zeros(tasks),
        )
        for part, alpha, means in self._substituted(phi, shared):
            at, dtype = part.group.tasks, part.private.dtype
            found.means[at] = means
            products, sandwich = part.substitute(phi, self._common(part, shared))
            for piece, own, product in products:
                own_means = means[piece.tasks].astype(dtype)
                piece.put(mean, times(own, own_means))
                piece.put(variance, np.maximum(row_dots(product, own), 0.0))
                if gradient is not None:
                    # ∂/∂φ_i = (ν_i − τ_i f_i) μ_j − τ_i V_j φ_i, at a fixed ρ_i.
                    sites, total = gradient
                    tau = piece.take(sites.precision)
                    residual = (piece.take(sites.shift) - tau * piece.take(mean)).astype(dtype)
                    product *= -tau.astype(dtype)[..., None]
                    product += residual[..., None] * own_means[:, None]
                    product += piece.take(total)
                    piece.put(total, product)
            if not learning:
                continue

            # T_jkl = tr(Ã_j Cov(u_k, u_l)), and the curvature adds ū_kᵀ Ã_j ū_l.
            A = part.precisions(phi)
            traces = A.reshape(len(at), -1) @ shared.moments(dtype).T
            T, along_means = traces.reshape(-1, 2, rank, rank).swapaxes(0, 1)
            found.loadings_gradient[at] = alpha @ u.T - times(T, self.prior.loadings[at])
            found.loadings_curvature[at] = T + along_means
            # ∂/∂d_j = ½ (|α_j|² − tr Ã_j + tr(Ã_j C_j Ã_j)).
            trace = np.einsum("jaa->j", A, dtype=float)
            found.private_gradient[at] = 0.5 * (row_dots(alpha, alpha) - trace + sandwich)
        return found

    def means(self, phi: Array, shared: SharedWeights) -> Array:
        """μ_j, of shape (tasks, basis)."""
        means = np.empty((len(self.prior.private), shared.means.shape[1]))
        for part, _, own in self._substituted(phi, shared):
            means[part.group.tasks] = own
        return means

    def posterior(
        self, phi: Array, shared: SharedWeights, tasks: Indices | None = None
    ) -> Posterior:
        """The exact experts of these tasks, or of all: V = d S + S C S, where S = I − d Ã."""
        tasks, size = np.arange(len(self.prior.private)) if tasks is None else tasks, phi.shape[1]
        means, covariances = np.empty((len(tasks), size)), np.empty((len(tasks), size, size))
        for part, _, own in self._substituted(phi, shared):
            _, ours, places = np.intersect1d(part.group.tasks, tasks, return_indices=True)
            if not len(ours):
                continue
            A, C = part.precisions(phi), self._common(part, shared)
            S = np.eye(size) - part.private[ours] * A[ours]
            means[places], covariances[places] = own[ours], part.private[ours] * S + S @ C[ours] @ S
        held = Covariances.all_whole(covariances, len(shared.means))
        return Posterior(self.prior[tasks], means, held)

    def _substituted(
        self, phi: Array, shared: SharedWeights
    ) -> Iterator[tuple[Eliminated, Array, Array]]:
        """Each part with its α = S b − Ã c̄ and μ = c̄ + d α, where c = Σ_k B_k u_k is shared."""
        for part in self.parts:
            common = self.prior.loadings[part.group.tasks] @ shared.means
            alpha = part.shifts - part.pulls(phi, common)
            yield part, alpha, common + part.private[..., 0] * alpha

    def _common(self, part: Eliminated, shared: SharedWeights) -> Array:
        """C, the covariance of each task's c."""
        tasks = part.group.tasks
        pairs = self.prior.pairs[tasks].astype(part.private.dtype)
        return shared.combined(pairs, self.prior.doubts[tasks])


def marginals(
    features: Features,
    rows: TaskRows,
    priors: Sequence[TaskCovariance],
    dispersions: Dispersions,
    solutions: Sequence[Solution],
) -> Marginals:
    return Marginals(
        np.array([solution.mean for solution in solutions]),
        np.array([solution.variance for solution in solutions]),
        features.unexplained * np.array([prior.variances[rows.tasks] for prior in priors]),
        dispersions.values[rows.tasks],
        0.0 if features.prior_means is None else features.prior_means,
    )


@dataclass(frozen=True)
class Joint:
    """One latent function, solved for all the tasks at once."""

    system: TaskSystem
    shared: Array  # ū
    solution: Solution
    log_integral: float  # of the sites, under the prior


def joint_posterior(
    features: Features,
    rows: TaskRows,
    priors: Sequence[TaskCovariance],
    dispersions: Dispersions,
    sites: Sites,
    phi_gradient: Array | None = None,
) -> tuple[list[Joint], Marginals]:
    """Solve for each latent function under weighted sites.

    If given, `phi_gradient` has added to it the gradient in φ of the sites' log integral.
    """
    phi, joints = features.phi, []
    for latent, prior in enumerate(priors):
        own = sites.for_latents(latent)
        system = TaskSystem.of(phi, rows, prior, own)
        shared = system.sums(phi).solve()
        solution = system.solution(
            phi, shared, None if phi_gradient is None else (own, phi_gradient)
        )
        log_integral = 0.5 * (float(own.shift @ solution.mean) - shared.log_determinant)
        joints.append(Joint(system, shared.means, solution, log_integral))
    return joints, marginals(features, rows, priors, dispersions, [j.solution for j in joints])


@dataclass(frozen=True)
class Evidence:
    log_evidences: Array  # (latents,)
    sweep: Sweep[list[Joint]]
    phi_gradient: Array  # (rows, basis)
    variance_gradients: Sequence[Array]  # for each latent, in the Kt_jj of each task's noise

    @property
    def left_out_total(self) -> float:
        """Of each label's log density, given all the others."""
        return float(np.sum(self.sweep.match.tilt.log_normaliser @ self.sweep.observations.weights))


def evidence(
    likelihood: Likelihood,
    observations: Observations,
    features: Features,
    rows: TaskRows,
    priors: Sequence[TaskCovariance],
    dispersions: Dispersions,
    sites: Sites,
) -> Evidence:
    """One sweep of EP. The gradients hold the sites fixed, which is exact once they converge."""
    phi_gradient = np.zeros_like(features.phi)
    model = partial(joint_posterior, features, rows, priors, dispersions, phi_gradient=phi_gradient)
    sweep = next(propagate(likelihood, observations, sites, model))
    logs = sweep.match.log_evidence.sum(axis=1) + [joint.log_integral for joint in sweep.posterior]

    # The noise ρ_i Kt_jj depends on both the basis and the task covariance.
    in_noises = observations.weights * sweep.match.tilt.variance_gradient
    in_unexplained = np.zeros(len(features))
    for prior, in_noise in zip(priors, in_noises, strict=True):
        in_unexplained += in_noise * prior.variances[rows.tasks]
    in_variances = [rows.totals(in_noise * features.unexplained) for in_noise in in_noises]
    # ρ = 1 − |φ|², over all features but the constant. Only a kernel's basis leaves any.
    if features.unexplained.any():
        doubled = (2 * in_unexplained).astype(phi_gradient.dtype)
        phi_gradient[:, :-1] -= doubled[:, None] * features.phi[:, :-1]
    return Evidence(logs, sweep, phi_gradient, in_variances)
