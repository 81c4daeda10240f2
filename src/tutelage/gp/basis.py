"""A finite basis for the kernel: φ(x)ᵀφ(x′) ≈ k(x, x′) + offset², exactly so on the pivots."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg import cholesky, solve_triangular

from tutelage.gp.arrays import Array, Indices, require, require_shapes
from tutelage.gp.kernel import length_scale_gradient, squared_exponential
from tutelage.gp.linalg import add_to_diagonal, row_dots
from tutelage.gp.sampling import chunks

# Added to the pivots' kernel matrix, so that single precision survives its inverse root.
JITTER = 1e-5
LOG_SCALE_LIMIT = 12.0


@dataclass(frozen=True)
class Features:
    """Rows in the basis."""

    phi: Array  # (rows, basis)
    unexplained: Array  # (rows,): ρ, the share of the kernel's variance that the basis misses

    def __getitem__(self, rows: slice | Indices) -> "Features":
        return Features(self.phi[rows], self.unexplained[rows])

    def __len__(self) -> int:
        return len(self.phi)


@dataclass(frozen=True)
class Basis:
    pivots: Array  # (basis − 1, inputs): training rows
    log_scales: Array  # (inputs,)
    offset: float  # the last feature, a constant: it carries each task's intercept

    def __post_init__(self) -> None:
        require_shapes((self.pivots, "pivots inputs"), (self.log_scales, "inputs"))
        require(self.pivots.size and self.offset > 0, "the basis is empty")
        logs = np.append(self.log_scales, np.log(self.offset))
        require(np.all(np.abs(logs) <= LOG_SCALE_LIMIT), "a scale is absurd")

    @property
    def size(self) -> int:
        return len(self.pivots) + 1

    def features(self, inputs: Array) -> Features:
        """φ = (L⁻¹ k(Z, x), offset), in the precision of the inputs."""
        phi = np.empty((len(inputs), self.size), inputs.dtype)
        unexplained = np.empty(len(inputs))
        for rows in chunks(len(inputs), self.size):
            part = self.whiten(self.kernel(inputs[rows]))
            phi[rows], unexplained[rows] = part.phi, part.unexplained
        return Features(phi, unexplained)

    def kernel(self, inputs: Array) -> Array:
        return squared_exponential(*self._scaled(inputs, inputs.dtype))

    def whiten(self, kernel: Array) -> Features:
        phi = np.empty((len(kernel), self.size), kernel.dtype)
        explained = np.matmul(kernel, self._whitener.T.astype(kernel.dtype), out=phi[:, :-1])
        phi[:, -1] = self.offset
        return Features(phi, np.maximum(1 - row_dots(explained, explained), 0, dtype=np.float64))

    def pull_back(self, slope: Array, inputs: Array, kernel: Array, phi: Array) -> Array:
        """Turn a slope in φ into one in the log length scales and, last, the log offset."""
        whitener, in_kernel = self._whitener, slope[:, :-1]
        # ∂/∂K_xz = G L⁻¹ and ∂/∂K_zz = −½ L⁻ᵀ (ΦᵀG) L⁻¹.
        rows_slope = in_kernel @ whitener.astype(slope.dtype)
        pivots_slope = -0.5 * whitener.T @ (phi[:, :-1].T @ in_kernel) @ whitener
        pivots = self.pivots * np.exp(-self.log_scales)
        scales = length_scale_gradient(rows_slope, kernel, *self._scaled(inputs, slope.dtype))
        scales = scales + length_scale_gradient(pivots_slope, self._gram, pivots, pivots)
        return np.append(scales, self.offset * slope[:, -1].sum(dtype=np.float64))

    def input_slopes(self, inputs: Array, kernel: Array, weights: Array) -> Array:
        """The slope of φ(x)ᵀ weights in each input, at each row; each may have its own weights."""
        pulls = kernel * (weights[..., :-1] @ self._whitener)
        toward = pulls @ self.pivots - pulls.sum(axis=1, keepdims=True) * inputs
        slopes: Array = toward * np.exp(-2 * self.log_scales)
        return slopes

    def _scaled(self, inputs: Array, dtype: DTypeLike) -> tuple[Array, Array]:
        inverse = np.exp(-self.log_scales)
        return inputs * inverse.astype(dtype), (self.pivots * inverse).astype(dtype)

    @cached_property
    def _gram(self) -> Array:
        return squared_exponential(*self._scaled(self.pivots, np.float64))

    @cached_property
    def _whitener(self) -> Array:
        """L⁻¹, where L Lᵀ is the pivots' kernel matrix."""
        gram = self._gram.copy()
        add_to_diagonal(gram, JITTER)
        root = cholesky(gram, lower=True, check_finite=False)
        inverse: Array = solve_triangular(root, np.eye(len(root)), lower=True, check_finite=False)
        return inverse


def choose_pivots(
    inputs: Array,
    log_scales: Array,
    most: int,
    rng: np.random.Generator,
    weights: Array | None = None,
    tolerance: float = 0.0,
) -> Array:
    """Rows by randomly pivoted Cholesky: each is drawn in proportion to its unexplained variance.

    Duplicates are never drawn. It stops once the weighted sum of that variance is `tolerance`.
    """
    scaled = inputs * np.exp(-log_scales)
    halves = 0.5 * row_dots(scaled, scaled)
    factor = np.empty((min(most, len(inputs)), len(inputs)))
    unexplained = np.ones(len(inputs))
    chosen: list[int] = []
    for rank, column in enumerate(factor):
        mass = np.cumsum(unexplained if weights is None else unexplained * weights)
        if chosen and mass[-1] <= tolerance:
            break
        pivot = int(np.searchsorted(mass, (1 - rng.random()) * mass[-1]))
        chosen.append(pivot)
        kernel = np.exp(scaled @ scaled[pivot] - halves - halves[pivot])
        column[:] = (kernel - factor[:rank, pivot] @ factor[:rank]) / np.sqrt(unexplained[pivot])
        unexplained -= column * column
        unexplained[unexplained < JITTER] = 0.0
    return inputs[chosen].astype(np.float64)
