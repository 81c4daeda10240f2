"""The squared-exponential kernel, on inputs already divided by their length scales."""

import numpy as np

from tutelage.gp.arrays import Array
from tutelage.gp.linalg import row_dots

# Below exp(-30) a covariance is negligible, and products of smaller numbers are denormal and slow.
LOWEST_EXPONENT = -30.0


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
