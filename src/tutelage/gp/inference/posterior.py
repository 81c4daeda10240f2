"""The joint Gaussian posterior over every task's weights, in time linear in the tasks."""

from dataclasses import dataclass

import numpy as np

from tutelage.gp.arrays import Array, Indices, require_shapes
from tutelage.gp.linalg import add_to_diagonal, invert_in_place, row_dots, times
from tutelage.gp.prior.task_covariance import TaskCovariance
from tutelage.gp.sampling import chunks


@dataclass(frozen=True)
class SiteSums:
    """All that each task's sites say of its weights: exp(bᵀw − ½ wᵀA w)."""

    precisions: Array  # A_j = Φ_jᵀ diag(τ) Φ_j, (tasks, basis, basis)
    shifts: Array  # b_j = Φ_jᵀ ν, (tasks, basis)

    def __getitem__(self, tasks: Indices) -> "SiteSums":
        return SiteSums(self.precisions[tasks], self.shifts[tasks])


@dataclass(frozen=True)
class Posterior:
    """Each task's expert for one class: w_j ~ N(μ_j, V_j)."""

    prior: TaskCovariance
    means: Array  # (tasks, basis)
    covariances: Array  # (tasks, basis, basis)

    def __post_init__(self) -> None:
        require_shapes(
            (self.prior.private, "tasks"),
            (self.means, "tasks basis"),
            (self.covariances, "tasks basis basis"),
        )

    def __getitem__(self, tasks: Indices) -> "Posterior":
        return Posterior(self.prior[tasks], self.means[tasks], self.covariances[tasks])


@dataclass(frozen=True)
class SharedWeights:
    """The posterior of the weights u_k that all tasks share."""

    means: Array  # (rank, basis)
    blocks: Array  # (rank², basis²): Cov(u_k, u_l)

    def combined(self, pairs: Array) -> Array:
        """Σ_kl pairs_kl Cov(u_k, u_l), for each of some matrices of shape (rank, rank)."""
        size = self.means.shape[1]
        return (pairs.reshape(len(pairs), -1) @ self.blocks).reshape(-1, size, size)


@dataclass(frozen=True)
class Solution:
    """A posterior, with the log integral of the sites and its gradients in the prior."""

    posterior: Posterior
    shared: SharedWeights
    log_integral: float
    loadings_gradient: Array  # (tasks, rank)
    loadings_curvature: Array  # (tasks, rank, rank), with the shared weights' posterior held
    private_gradient: Array  # (tasks,)


def solve(prior: TaskCovariance, sums: SiteSums) -> Solution:
    """Integrate out each task's private weights e_j, and then solve for the shared u."""
    B, d, b = prior.loadings, prior.private, sums.shifts
    (tasks, size), rank = b.shape, B.shape[1]

    # S_j = (I + d_j A_j)⁻¹. Since Ã_j = A_j S_j = (I − S_j) / d_j, no Ã_j is ever formed.
    S = d[:, None, None] * sums.precisions
    add_to_diagonal(S, 1.0)
    log_determinant = float(invert_in_place(S).sum())
    flat_S = S.reshape(tasks, -1)

    # P = I + Σ_j (B_j B_jᵀ) ⊗ Ã_j and ū = P⁻¹ Σ_j B_j ⊗ (S_j b_j).
    pairs = (B[:, :, None] * B[:, None, :]).reshape(tasks, -1)
    weights = pairs / d[:, None]
    blocks = -(weights.T @ flat_S).reshape(-1, size, size)
    add_to_diagonal(blocks, weights.sum(axis=0)[:, None])
    P = blocks.reshape(rank, rank, size, size).swapaxes(1, 2).reshape(1, rank * size, -1).copy()
    add_to_diagonal(P, 1.0)
    log_determinant += float(invert_in_place(P).sum())
    shared = (P[0] @ (B.T @ times(S, b)).ravel()).reshape(rank, size)
    shared_blocks = P.reshape(rank, size, rank, size).swapaxes(1, 2).reshape(rank * rank, -1)

    # μ_j = S_j (c̄_j + d_j b_j), and α_j = b_j − A_j μ_j is also (μ_j − c̄_j) / d_j.
    common = B @ shared
    means = times(S, common + d[:, None] * b)
    alpha = (means - common) / d[:, None]

    # T_jkl = tr(Ã_j Cov(u_k, u_l)), and the curvature adds ū_kᵀ Ã_j ū_l.
    traces = shared_blocks[:, :: size + 1].sum(axis=1)
    T = ((traces - flat_S @ shared_blocks.T) / d[:, None]).reshape(tasks, rank, rank)
    curvature = T + (shared @ shared.T - shared @ (S @ shared.T)) / d[:, None, None]

    # V_j = d_j S_j + S_j C_j S_j, where C_j = Cov(c_j).
    covariances = np.empty(S.shape, sums.precisions.dtype)
    twice_shrunk = np.empty(tasks)  # tr(S_j C_j S_j)
    for j in chunks(tasks, size * size, least=1):
        CS = (pairs[j] @ shared_blocks).reshape(-1, size, size) @ S[j]
        twice_shrunk[j] = row_dots(flat_S[j], CS.reshape(len(CS), -1))
        add_to_diagonal(CS, d[j, None])
        covariances[j] = S[j] @ CS

    # ∂/∂d_j = ½ (|α_j|² − tr Ã_j + tr(Ã_j C_j Ã_j)).
    shrunk_trace = (size - flat_S[:, :: size + 1].sum(axis=1)) / d
    sandwich = (twice_shrunk - pairs @ traces) / d**2 + 2 * row_dots(B, times(T, B)) / d
    private_gradient = 0.5 * (row_dots(alpha, alpha) - shrunk_trace + sandwich)

    return Solution(
        Posterior(prior, means, covariances),
        SharedWeights(shared, shared_blocks),
        0.5 * (float(np.vdot(b, means)) - log_determinant),
        alpha @ shared.T - times(T, B),
        curvature,
        private_gradient,
    )
