"""Integrating out each task's private weights, and solving for those that all tasks share.

A task's sites are exp(bᵀw − ½ wᵀA w), with A = Φᵀ diag(τ) Φ and b = Φᵀν. With S = (I + d A)⁻¹,
they leave the precision Ã = A S = (I − S) / d and the shift S b on the part that it shares. It then
enters only through sums. So tasks can be divided among workers, and those sums are all that travel.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tutelage.gp.arrays import Array, add_to_diagonal, invert_in_place, row_dots, times
from tutelage.gp.inference.ep import Sites
from tutelage.gp.rows import Piece, TaskGroup

SMALL_SHARE = 0.7  # of the basis; a task with no more rows is solved in terms of its rows
# Single precision does not do where the data is surer than the prior by these factors: a task's
# rows together, or one of them.
SHARP_TASK, SHARP_ROW = 3e5, 300.0
LEAST_PRECISION = 1e-20  # of a site or of padding, so that its root can be divided by

Products = Iterator[tuple[Piece, Array, Array]]  # φ and V φ, each of shape (tasks, rows, basis)


@dataclass(frozen=True)
class Eliminated(ABC):
    group: TaskGroup
    private: Array  # d, of shape (tasks, 1, 1), in the precision that the group needs
    shifts: Array  # S b
    log_determinants: Array  # of I + d A

    @abstractmethod
    def precisions(self, phi: Array) -> Array:
        """Ã."""

    @abstractmethod
    def pulls(self, phi: Array, weights: Array) -> Array:
        """Ã w, for each task's own w."""

    @abstractmethod
    def total_information(self, phi: Array) -> tuple[Array, Array]:
        """The sum of the tasks' A, and the last row of each, which is that of the intercept."""

    @abstractmethod
    def information_along(self, phi: Array, directions: Array) -> Array:
        """DᵀA D, for each task's own D."""

    @abstractmethod
    def substitute(self, phi: Array, common: Array) -> tuple[Products, Array]:
        """V φ for every row, and tr(Ã C Ã), given C, the covariance of each task's shared part.

        A task's weights have the covariance V = d S + S C S.
        """


@dataclass(frozen=True)
class LargeTasks(Eliminated):
    """A task costs n m² for its sums, and m³. Only `substitute` then needs its rows."""

    held: Array  # Ã
    total: tuple[Array, Array]

    @classmethod
    def of(cls, group: TaskGroup, phi: Array, sites: Sites, private: Array) -> "LargeTasks":
        tasks, size, dtype = len(group.tasks), phi.shape[1], private.dtype
        S, b = np.zeros((tasks, size, size)), np.zeros((tasks, size))
        for piece in group.pieces:
            own = piece.take(phi)
            weighted = own * np.sqrt(piece.take_masked(sites.precision), dtype=dtype)[..., None]
            S[piece.tasks] += weighted.mT @ weighted  # symmetric, so BLAS does half the work
            b[piece.tasks] += times(own.mT, piece.take_masked(sites.shift).astype(dtype))
        total = S.sum(axis=0), S[:, -1].copy()
        S *= private
        add_to_diagonal(S, 1.0)
        log_determinants = invert_in_place(S)
        shifts = times(S, b)
        add_to_diagonal(S, -1.0)
        held = np.divide(S, -private, dtype=dtype)
        return cls(group, private, shifts, log_determinants, held, total)

    def precisions(self, phi: Array) -> Array:
        return self.held

    def pulls(self, phi: Array, weights: Array) -> Array:
        return times(self.held, weights.astype(self.held.dtype))

    def total_information(self, phi: Array) -> tuple[Array, Array]:
        return self.total

    def information_along(self, phi: Array, directions: Array) -> Array:
        # A = (S⁻¹ − I) / d. Rounding in Ã may have taken a little from S, which is put back.
        A = -self.private.astype(float) * self.held
        add_to_diagonal(A, 1.0 + A.shape[-1] ** 0.5 * float(np.finfo(self.held.dtype).eps))
        invert_in_place(A)
        add_to_diagonal(A, -1.0)
        along: Array = directions.mT @ (A @ directions) / self.private
        return along

    def substitute(self, phi: Array, common: Array) -> tuple[Products, Array]:
        V, traces = self.covariances(common)
        taken = ((piece, piece.take(phi)) for piece in self.group.pieces)
        return ((piece, own, own @ V[piece.tasks]) for piece, own in taken), traces

    def covariances(self, common: Array) -> tuple[Array, Array]:
        """V, and tr(Ã C Ã)."""
        d, product = self.private, common @ self.held
        traces = np.einsum("jab,jab->j", self.held, product)
        product *= -d
        product += common
        add_to_diagonal(product, d[..., 0])
        S = -d * self.held
        add_to_diagonal(S, 1.0)
        return S @ product, traces


@dataclass(frozen=True)
class SmallTasks(Eliminated):
    """With Ψ = diag(√τ) Φ, S Ψᵀ = Ψᵀ (I + d Ψ Ψᵀ)⁻¹. A task of n rows costs n m², and no m³.

    S b and S φ are taken from that product. As differences they would cancel for precise labels.
    """

    roots: Array  # √τ, of shape (tasks, rows, 1)
    inverses: Array  # (I + d Ψ Ψᵀ)⁻¹

    @classmethod
    def of(cls, group: TaskGroup, phi: Array, sites: Sites, private: Array) -> "SmallTasks":
        (piece,), dtype = group.pieces, private.dtype
        precisions = np.maximum(piece.take_masked(sites.precision), LEAST_PRECISION)
        roots = np.sqrt(precisions, dtype=dtype)[..., None]
        psi = piece.take(phi) * roots
        inverses = (private * (psi @ psi.mT)).astype(float)
        add_to_diagonal(inverses, 1.0)
        log_determinants = invert_in_place(inverses)
        solved = times(inverses, piece.take_masked(sites.shift) / roots[..., 0])
        shifts = times(psi.mT, solved.astype(dtype)).astype(float)
        return cls(group, private, shifts, log_determinants, roots, inverses.astype(dtype))

    def factors(self, phi: Array) -> Array:
        """Ψ."""
        psi: Array = self.group.pieces[0].take(phi) * self.roots
        return psi

    def precisions(self, phi: Array) -> Array:
        psi = self.factors(phi)
        return psi.mT @ (self.inverses @ psi)

    def pulls(self, phi: Array, weights: Array) -> Array:
        psi = self.factors(phi)
        return times(psi.mT, times(self.inverses, times(psi, weights.astype(psi.dtype))))

    def total_information(self, phi: Array) -> tuple[Array, Array]:
        psi = self.factors(phi).astype(float)
        flat = psi.reshape(-1, phi.shape[1])
        return flat.T @ flat, times(psi.mT, psi[..., -1])

    def information_along(self, phi: Array, directions: Array) -> Array:
        scores = self.factors(phi) @ directions
        return scores.mT @ scores

    def substitute(self, phi: Array, common: Array) -> tuple[Products, Array]:
        (piece,), d = self.group.pieces, self.private
        own = piece.take(phi)
        psi = own * self.roots
        solved = self.inverses @ psi
        shrunk = solved / self.roots  # Φ S, which is Φ − d Φ Ã
        spread = shrunk @ common
        traces = row_dots(self.roots[..., 0] ** 2, row_dots(spread, own - shrunk)) / d[:, 0, 0]
        return iter([(piece, own, spread + d * (shrunk - (spread @ psi.mT) @ solved))]), traces


def eliminate(
    group: TaskGroup, phi: Array, sites: Sites, private: Array, information: Array
) -> Eliminated:
    """`information` is each task's total site precision, times the prior variance of a row."""
    sharp = information.max() > min(SHARP_TASK, SHARP_ROW * group.sizes.max())
    private = private.astype(np.float64 if sharp else phi.dtype)[:, None, None]
    padded = group.pieces[0].present is not None
    small = padded and group.sizes.max() <= SMALL_SHARE * phi.shape[1]
    return (SmallTasks if small else LargeTasks).of(group, phi, sites, private)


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

    @classmethod
    def known(cls, means: Array) -> "SharedWeights":
        return cls(means, np.zeros((len(means) ** 2, means.shape[1] ** 2)))

    def combined(self, pairs: Array, doubts: Array) -> Array:
        """The covariance of Σ_k B_k u_k, for each of some B with these E B Bᵀ and covariances."""
        size, flat = self.means.shape[1], np.hstack([pairs, doubts], dtype=pairs.dtype)
        total: Array = flat.reshape(len(pairs), -1) @ self.moments(pairs.dtype)
        return total.reshape(-1, size, size)

    def moments(self, dtype: np.dtype[Any]) -> Array:
        """The blocks, and beneath them each ū_k ū_lᵀ."""
        if dtype not in self._moments:
            (rank, size), means = self.means.shape, self.means.astype(dtype)
            both = np.empty((2, rank, rank, size, size), dtype)
            both[0] = self.blocks.reshape(both.shape[1:])
            np.multiply(means[:, None, :, None], means[:, None], out=both[1])
            self._moments[dtype] = both.reshape(-1, size * size)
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
