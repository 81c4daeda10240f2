"""Arrays: their types, the checks that a record makes of its own, and stacks of matrices."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from tutelage._words import require

Array = NDArray[np.floating[Any]]
Indices = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


SMALL = 20


def require_shapes(*claims: tuple[NDArray[Any], str], **sizes: int) -> None:
    """Check arrays against named axes, such as "task basis": one name means one length."""
    for array, axes in claims:
        names = axes.split()
        require(array.ndim == len(names), f"an array of shape {array.shape} is not ({axes})")
        for name, length in zip(names, array.shape, strict=True):
            expected = sizes.setdefault(name, length)
            require(length == expected, f"an array has {length} along {name}, not {expected}")


def invert_in_place(stack: Array) -> Array:
    """Replace each float64 matrix of a C-ordered stack by its inverse; return the log determinants.

    NumPy's batched inverse knows nothing of symmetry, so it is faster only for small matrices.
    """
    if stack.shape[-1] <= SMALL:
        roots = np.linalg.cholesky(stack).diagonal(axis1=-2, axis2=-1)
        stack[...] = np.linalg.inv(stack)
        return np.asarray(2 * np.log(roots).sum(axis=-1))
    diagonals = np.empty(stack.shape[:-1])
    upper = np.triu(np.ones(stack.shape[-2:], dtype=bool), 1)
    for index in np.ndindex(stack.shape[:-2]):
        matrix = stack[index]
        # The transpose is in Fortran order, so LAPACK works in the matrix's own memory.
        factor, failed = lapack.dpotrf(matrix.T, overwrite_a=True, clean=False)
        if failed:
            raise np.linalg.LinAlgError("A covariance matrix is not positive definite.")
        diagonals[index] = factor.diagonal()
        lapack.dpotri(factor, overwrite_c=True)
        np.copyto(matrix, matrix.T, where=upper)
    log_determinants: Array = 2 * np.log(diagonals).sum(axis=-1)
    return log_determinants


def add_to_diagonal(stack: Array, amount: float | Array) -> None:
    np.einsum("...ii->...i", stack)[...] += amount


def times(matrices: Array, vectors: Array) -> Array:
    """Each matrix of a stack times its own vector."""
    products: Array = (matrices @ vectors[..., None])[..., 0]
    return products


def row_dots(a: Array, b: Array) -> Array:
    dots: Array = np.einsum("...i,...i->...", a, b)
    return dots
