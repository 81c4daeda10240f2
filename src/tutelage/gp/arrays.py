"""Arrays: their types, the checks that a record makes of its own, and stacks of matrices."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tutelage._words import require

Array = NDArray[np.floating[Any]]
Indices = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

SMALL = 32  # the side of a matrix that is not worth halving


def require_shapes(*claims: tuple[NDArray[Any], str], **sizes: int) -> None:
    """Check arrays against named axes, such as "task basis": one name means one length."""
    for array, axes in claims:
        names = axes.split()
        require(array.ndim == len(names), f"an array of shape {array.shape} is not ({axes})")
        for name, length in zip(names, array.shape, strict=True):
            expected = sizes.setdefault(name, length)
            require(length == expected, f"an array has {length} along {name}, not {expected}")


def invert_in_place(stack: Array) -> Array:
    """Replace each positive definite matrix by its inverse; return the log determinants.

    SciPy's LAPACK would hold up other threads, and NumPy's own inverse takes twice as long.
    """
    roots = np.linalg.cholesky(stack)
    log_determinants: Array = 2 * np.log(roots.diagonal(0, -2, -1)).sum(axis=-1)
    _invert_lower(roots)
    np.matmul(roots.mT, roots, out=stack)
    return log_determinants


def _invert_lower(stack: Array) -> None:
    """In place, by halves, so that nearly all the work is in matrix products."""
    if stack.shape[-1] <= SMALL:
        stack[...] = np.linalg.inv(stack)
        return
    half = stack.shape[-1] // 2
    first, below, last = (
        stack[..., :half, :half],
        stack[..., half:, :half],
        stack[..., half:, half:],
    )
    _invert_lower(first)
    _invert_lower(last)
    np.matmul(-last, below @ first, out=below)


def add_to_diagonal(stack: Array, amount: float | Array) -> None:
    np.einsum("...ii->...i", stack)[...] += amount


def times(matrices: Array, vectors: Array) -> Array:
    """Each matrix of a stack times its own vector."""
    products: Array = (matrices @ vectors[..., None])[..., 0]
    return products


def row_dots(a: Array, b: Array) -> Array:
    dots: Array = np.einsum("...i,...i->...", a, b)
    return dots
