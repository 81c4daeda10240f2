"""The squared-exponential kernel, on inputs already divided by their length scales."""

import numpy as np

from tutelage.gp.arrays import Array

# Below exp(-30) a covariance is negligible, and products of smaller numbers are denormal and slow.
LOWEST_EXPONENT = -30.0


def squared_exponential(a: Array, b: Array) -> Array:
    """k[i, j] = exp(−½ |a_i − b_j|²)."""
    exponent = a @ b.T
    exponent -= 0.5 * np.einsum("id,id->i", a, a)[:, None]
    exponent -= 0.5 * np.einsum("jd,jd->j", b, b)
    np.clip(exponent, LOWEST_EXPONENT, 0.0, out=exponent)
    np.exp(exponent, out=exponent)
    return exponent


def length_scale_gradient(in_kernel: Array, kernel: Array, a: Array, b: Array) -> Array:
    """Turn a gradient in `kernel = squared_exponential(a, b)` into one in each log length scale."""
    # ∂k_ij / ∂log l_d = k_ij (a_id − b_jd)², with the square expanded into matrix products.
    weights = in_kernel * kernel
    squares = weights.sum(axis=1) @ (a * a) + weights.sum(axis=0) @ (b * b)
    gradient: Array = squares - 2 * np.einsum("id,id->d", a, weights @ b)
    return gradient
