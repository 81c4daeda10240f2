"""A finite basis for the kernel: φ(x)ᵀφ(x′) ≈ k(x, x′) + c², exactly so at the inducing points."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg import cholesky, solve_triangular

from tutelage.gp.arrays import Array, require, require_shapes
from tutelage.gp.linalg import add_to_diagonal, row_dots
from tutelage.gp.prior.basis import Features
from tutelage.gp.prior.hyperpriors import LOG_SCALE_LIMIT, initial_log_scale, kernel_log_prior
from tutelage.gp.prior.kernel import length_scale_gradient, squared_exponential
from tutelage.gp.prior.thresholds import Thresholds
from tutelage.gp.sampling import chunks

# Added to the inducing points' kernel matrix, so that single precision survives its inverse root.
JITTER = 1e-5
CANDIDATES = 2_500  # rows among which inducing points are chosen


@dataclass(frozen=True)
class KernelBasis:
    """The kernel sees each row's inputs followed by its thresholds' columns."""

    inducing_points: Array  # (basis − 1, inputs + thresholds): training rows
    log_scales: Array  # (inputs + thresholds,)
    intercept_scale: float  # c
    thresholds: Thresholds = field(default_factory=Thresholds.none)
    jitter: float = JITTER

    def __post_init__(self) -> None:
        require_shapes((self.inducing_points, "points inputs"), (self.log_scales, "inputs"))
        require(self.inducing_points.size and self.intercept_scale > 0, "the basis is empty")
        require(np.all(np.abs(self.parameters) <= LOG_SCALE_LIMIT), "a scale is out of range")

    def require_sizes(self, inputs: int, tasks: int, latents: int) -> None:
        require(np.isin(self.thresholds.inputs, np.arange(inputs)).all(), "no such input")
        require_shapes((self.log_scales, "inputs"), inputs=inputs + len(self.thresholds))

    @property
    def size(self) -> int:
        return len(self.inducing_points) + 1

    @property
    def parameters(self) -> Array:
        """The log length scales and, last, log c."""
        return np.append(self.log_scales, np.log(self.intercept_scale))

    def with_parameters(self, parameters: Array) -> "KernelBasis":
        return replace(
            self, log_scales=parameters[:-1], intercept_scale=float(np.exp(parameters[-1]))
        )

    def log_prior_gradient(self, inputs: Array) -> Array:
        centre = initial_log_scale(self.thresholds.extend(inputs))
        return kernel_log_prior(self.parameters, centre)[1]

    def features(self, inputs: Array) -> Features:
        """φ = (L⁻¹ k(Z, x), c), in the precision of the inputs."""
        phi = np.empty((len(inputs), self.size), inputs.dtype)
        unexplained = np.empty(len(inputs))
        for rows in chunks(len(inputs), self.size):
            part = self._whiten(self._kernel(self.thresholds.extend(inputs[rows])))
            phi[rows], unexplained[rows] = part.phi, part.unexplained
        return Features(phi, unexplained)

    def differentiate(self, inputs: Array) -> tuple[Features, Callable[[Array], Array]]:
        extended = self.thresholds.extend(inputs)
        kernel = self._kernel(extended)
        features = self._whiten(kernel)

        def pull_back(gradient: Array) -> Array:
            whitener, G = self._whitener, gradient[:, :-1]
            # ∂/∂K_xz = G L⁻¹ and ∂/∂K_zz = −½ L⁻ᵀ (ΦᵀG) L⁻¹.
            in_rows = G @ whitener.astype(G.dtype)
            in_gram = -0.5 * whitener.T @ (features.phi[:, :-1].T @ G) @ whitener
            points = self.inducing_points * np.exp(-self.log_scales)
            scales = length_scale_gradient(in_rows, kernel, *self._scaled(extended, G.dtype))
            scales = scales + length_scale_gradient(in_gram, self._gram, points, points)
            return np.append(scales, self.intercept_scale * gradient[:, -1].sum(dtype=np.float64))

        return features, pull_back

    def input_gradients(self, inputs: Array, weights: Array) -> Array:
        """The gradient of φ(x)ᵀ weights at each row. Each row may have its own weights."""
        extended = self.thresholds.extend(inputs)
        terms = self._kernel(extended) * (weights[..., :-1] @ self._whitener)
        toward = terms @ self.inducing_points - terms.sum(axis=1, keepdims=True) * extended
        gradients: Array = toward * np.exp(-2 * self.log_scales)
        return gradients

    def _kernel(self, extended: Array) -> Array:
        return squared_exponential(*self._scaled(extended, extended.dtype))

    def _whiten(self, kernel: Array) -> Features:
        phi = np.empty((len(kernel), self.size), kernel.dtype)
        whitener = self._whitener.T.astype(kernel.dtype, copy=False)
        explained = np.matmul(kernel, whitener, out=phi[:, :-1])
        phi[:, -1] = self.intercept_scale
        return Features(phi, np.maximum(1 - row_dots(explained, explained), 0, dtype=np.float64))

    def _scaled(self, extended: Array, dtype: DTypeLike) -> tuple[Array, Array]:
        inverse = np.exp(-self.log_scales)
        return extended * inverse.astype(dtype), (self.inducing_points * inverse).astype(dtype)

    @cached_property
    def _gram(self) -> Array:
        return squared_exponential(*self._scaled(self.inducing_points, np.float64))

    @cached_property
    def _whitener(self) -> Array:
        """L⁻¹, where L Lᵀ is the inducing points' kernel matrix."""
        gram = self._gram.copy()
        add_to_diagonal(gram, self.jitter)
        root = cholesky(gram, lower=True, check_finite=False)
        inverse: Array = solve_triangular(root, np.eye(len(root)), lower=True, check_finite=False)
        return inverse


def choose_inducing_points(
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
    if len(inputs) > (wanted := max(CANDIDATES, 4 * most)):
        # A systematic sample by weight, in which each row stands for those that it displaced.
        mass = np.cumsum(np.ones(len(inputs)) if weights is None else weights)
        drawn = np.searchsorted(mass, (np.arange(wanted) + rng.random()) / wanted * mass[-1])
        drawn, counts = np.unique(drawn, return_counts=True)
        inputs, weights = inputs[drawn], counts * mass[-1] / wanted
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
