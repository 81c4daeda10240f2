"""The weights that all tasks share: the one system that ties the tasks together.

Once a task's private weights are integrated out, it enters only through sums. So the tasks can be
divided among workers in any way, and these sums are all that need travel.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tutelage.gp.arrays import Array
from tutelage.gp.linalg import add_to_diagonal, invert_in_place


@dataclass(frozen=True)
class SharedWeights:
    """The posterior of the shared weights u_k."""

    means: Array  # (rank, basis)
    blocks: Array  # (rank², basis²): Cov(u_k, u_l)
    log_determinant: float = 0.0  # of I + K A, over all the tasks' weights

    @classmethod
    def from_factor(cls, means: Array, factor: Array) -> "SharedWeights":
        """With Cov(u) = I − WᵀW, for this W."""
        W = factor.astype(float)
        return cls(means, _blocks(np.eye(means.size) - W.T @ W, *means.shape))

    def combined(self, pairs: Array, doubts: Array) -> Array:
        """The covariance of Σ_k B_k u_k, for each of some B with these E B Bᵀ and covariances."""
        size, flat = self.means.shape[1], np.hstack([pairs, doubts], dtype=pairs.dtype)
        total: Array = flat.reshape(len(pairs), -1) @ self.moments(pairs.dtype)
        return total.reshape(-1, size, size)

    def moments(self, dtype: np.dtype[Any]) -> Array:
        """The blocks, and beneath them each ū_k ū_lᵀ."""
        if dtype not in self._moments:
            products = _blocks(np.outer(self.means, self.means), *self.means.shape)
            self._moments[dtype] = np.vstack([self.blocks, products], dtype=dtype)
        return self._moments[dtype]

    @cached_property
    def _moments(self) -> dict[np.dtype[Any], Array]:
        return {}


@dataclass(frozen=True)
class SharedSums:
    precision: Array  # (rank², basis²): Σ_j E[B_jk B_jl] Ã_j
    shift: Array  # (rank, basis): Σ_j B_jk S_j b_j
    log_determinant: float  # Σ_j log |I + d_j A_j|

    def __add__(self, other: "SharedSums") -> "SharedSums":
        return SharedSums(
            self.precision + other.precision,
            self.shift + other.shift,
            self.log_determinant + other.log_determinant,
        )

    def solve(self) -> SharedWeights:
        """P = I + Σ_j E[B_j B_jᵀ] ⊗ Ã_j, and ū = P⁻¹ Σ_j B_j ⊗ (S_j b_j)."""
        rank, size = self.shift.shape
        grid = self.precision.reshape(rank, rank, size, size).swapaxes(1, 2)
        P = grid.flatten().reshape(1, rank * size, -1)
        add_to_diagonal(P, 1.0)
        log_determinant = self.log_determinant + float(invert_in_place(P)[0])
        means = (P[0] @ self.shift.ravel()).reshape(rank, size)
        return SharedWeights(means, _blocks(P, rank, size), log_determinant)


def _blocks(covariance: Array, rank: int, size: int) -> Array:
    return covariance.reshape(rank, size, rank, size).swapaxes(1, 2).reshape(rank * rank, -1)
