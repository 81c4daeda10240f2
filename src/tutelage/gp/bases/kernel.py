"""The squared-exponential kernel, its hyperpriors, and a finite basis for it.

φ(x)ᵀφ(x′) ≈ k(x, x′) + c², exactly so at the inducing points.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg import cholesky, solve_triangular

from tutelage._words import require
from tutelage.gp.arrays import Array, Indices, add_to_diagonal, require_shapes, row_dots
from tutelage.gp.bases.base import Features
from tutelage.gp.sampling import chunks
from tutelage.gp.summaries import stand_ins

# Below exp(-30) a covariance is negligible, and products of smaller numbers are denormal and slow.
LOWEST_EXPONENT = -30.0

# Added to the inducing points' kernel matrix, so that single precision survives its inverse root.
JITTER = 1e-5
CANDIDATES = 2_500  # rows among which inducing points are chosen

LOG_SCALE_LIMIT = 12.0

# Centres and standard deviations, of logarithms unless said otherwise.
INTERCEPT, INTERCEPT_SD = np.log(0.5), 0.7
COMMON_SCALE_SD = 1.0
# One length scale about their mean follows Student's t: most stay close, and a few may go far.
SCALE_SD, SCALE_FREEDOM = 0.5, 8.0


def squared_exponential(a: Array, b: Array) -> Array:
    """k[i, j] = exp(−½ |a_i − b_j|²)."""
    # One product gives a·b − ½|a|² − ½|b|², which spares two passes over the result.
    left = np.column_stack([a, -0.5 * row_dots(a, a), np.ones(len(a), a.dtype)])
    exponent = left @ np.column_stack([b, np.ones(len(b), b.dtype), -0.5 * row_dots(b, b)]).T
    np.clip(exponent, LOWEST_EXPONENT, 0.0, out=exponent)
    np.exp(exponent, out=exponent)
    return exponent


def length_scale_gradient(in_kernel: Array, kernel: Array, a: Array, b: Array) -> Array:
    """Turn a gradient in `kernel = squared_exponential(a, b)` into one in each log length scale."""
    # ∂k_ij / ∂log l_d = k_ij (a_id − b_jd)², with the square expanded into matrix products.
    weights = in_kernel * kernel
    ones = np.ones(max(weights.shape), weights.dtype)  # BLAS sums several times faster than NumPy
    squares = weights @ ones[: len(b)] @ (a * a) + ones[: len(a)] @ weights @ (b * b)
    gradient: Array = squares - 2 * np.einsum("id,id->d", a, weights @ b)
    return gradient


@dataclass(frozen=True)
class Thresholds:
    inputs: Indices
    cuts: Array
    height: float = 2.0  # the distance between the two values

    def __post_init__(self) -> None:
        require_shapes((self.inputs, "thresholds"), (self.cuts, "thresholds"))

    @classmethod
    def none(cls) -> "Thresholds":
        return cls(np.empty(0, dtype=np.intp), np.empty(0))

    def __len__(self) -> int:
        return len(self.cuts)

    def __add__(self, other: "Thresholds") -> "Thresholds":
        inputs, cuts = np.append(self.inputs, other.inputs), np.append(self.cuts, other.cuts)
        return replace(self, inputs=inputs, cuts=cuts)

    def extend(self, inputs: Array) -> Array:
        """The inputs, followed by a column for each threshold."""
        if not len(self):
            return inputs
        above = (inputs[:, self.inputs] > self.cuts).astype(inputs.dtype)
        return np.hstack([inputs, self.height * (above - 0.5)])


@dataclass(frozen=True)
class KernelBasis:
    """The kernel sees each row's inputs followed by its thresholds' columns."""

    inducing_points: Array  # (basis − 1, inputs + thresholds)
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

    @property
    def freedom(self) -> float:
        """About how many hyperparameters the labels set: the cuts, and the scales that moved."""
        squares = ((self.log_scales - self.log_scales.mean()) / SCALE_SD) ** 2
        return len(self.thresholds) + float(np.sum(squares / (1 + squares)))

    def with_parameters(self, parameters: Array) -> "KernelBasis":
        return replace(
            self, log_scales=parameters[:-1], intercept_scale=float(np.exp(parameters[-1]))
        )

    def moved_off(self, extended: Array, rng: np.random.Generator) -> "KernelBasis":
        """With stand-ins for the inducing points, which are some of these rows."""
        points = stand_ins(self.inducing_points, extended, np.exp(-self.log_scales), rng)
        return replace(self, inducing_points=points)

    def log_prior_gradient(self, inputs: Array) -> Array:
        centre = initial_log_scale(self.thresholds.extend(inputs))
        return kernel_log_prior(self.parameters, centre)[1]

    def features(self, inputs: Array) -> Features:
        """φ = (L⁻¹ k(Z, x), c), in the precision of the inputs."""
        phi = np.empty((len(inputs), self.size), inputs.dtype)
        unexplained = np.empty(len(inputs))
        for rows in chunks(len(inputs), self.size):
            kernel = self._kernel(self.thresholds.extend(inputs[rows]))
            unexplained[rows] = self._whiten(kernel, phi[rows]).unexplained
        return Features(phi, unexplained)

    def differentiate(self, inputs: Array) -> tuple[Features, Callable[[Array], Array]]:
        extended = self.thresholds.extend(inputs)
        kernel = self._kernel(extended)
        features = self._whiten(kernel, np.empty((len(kernel), self.size), kernel.dtype))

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

    def _whiten(self, kernel: Array, phi: Array) -> Features:
        """It fills `phi`. The whitener is triangular, so a quarter of it is skipped."""
        whitener, half = self._whitener.T.astype(kernel.dtype, copy=False), self.size // 2
        np.matmul(kernel[:, :half], whitener[:half, :half], out=phi[:, :half])
        np.matmul(kernel, whitener[:, half:], out=phi[:, half:-1])
        phi[:, -1], explained = self.intercept_scale, phi[:, :-1]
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


def initial_log_scale(inputs: Array) -> float:
    """The length at which two typical rows have a covariance of 1 / e."""
    return 0.5 * float(np.log(max(float(inputs.var(axis=0).sum()), 1.0)))


def kernel_log_prior(vector: Array, centre: float) -> tuple[float, Array]:
    """The log prior of the log length scales and, last, log c; and its gradient."""
    scales, log_intercept = vector[:-1], vector[-1]
    apart = (scales - scales.mean()) / SCALE_SD
    common = (scales.mean() - centre) / COMMON_SCALE_SD
    intercept = (log_intercept - INTERCEPT) / INTERCEPT_SD
    scores = (SCALE_FREEDOM + 1) * apart / (SCALE_FREEDOM + apart**2) / SCALE_SD
    gradient = scores.mean() - scores - common / (COMMON_SCALE_SD * len(scales))
    spread = (SCALE_FREEDOM + 1) * np.log1p(apart**2 / SCALE_FREEDOM).sum()
    value = -0.5 * (spread + common**2 + intercept**2)
    return float(value), np.append(gradient, -intercept / INTERCEPT_SD)
