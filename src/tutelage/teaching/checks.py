"""Checks of single arguments, and limits on a problem's size. Each message says what to give."""

import math
from typing import Any

import numpy as np

from tutelage.teaching.arrays import Array

MOST_EXAMPLES = 5_000_000
MOST_NUMBERS = 100_000_000  # in all the examples of a lesson
MOST_SUBSETS = 10_000  # more than this are searched, not enumerated
MOST_STATISTICS = 500  # for the optimiser that serves effort functions and users' families
MOST_DIMENSIONS = 1_000  # of a covariance matrix
MOST_CATEGORIES_WITHIN = 100  # under `within`, whose mass takes a convolution of them all
MOST_DRAWS = 1_000_000

# Beyond this, squares overflow.
_LARGEST = 1e100
# Beyond this, a float cannot hold every integer.
LARGEST_WHOLE = 2.0**53
_ROUNDING = 1e-6


def require_room(size: float, width: int = 1, what: str = "examples") -> None:
    """Refuse a lesson of `size` examples, each of `width` numbers, if it is too large to hold."""
    most = min(MOST_EXAMPLES, MOST_NUMBERS // width)
    if not size <= most:
        raise too_large(most, what)


def too_large(most: int, what: str = "examples") -> ValueError:
    return ValueError(
        f"The lesson would take more than {most:,} {what}, which is the limit here. "
        "Ask for fewer: a higher cost, a smaller size or a wider tolerance."
    )


def numbers(value: Any, name: str, ndim: int | None = None, *, infinite: bool = False) -> Array:
    """A copy of the value, as an array of floats."""
    shape = {0: "one number", 1: "a list of numbers", 2: "a table of numbers", None: "numbers"}
    try:
        array = np.array(value, dtype=float)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be {shape[ndim]}: {error}") from None
    if value is None or (ndim is not None and array.ndim != ndim):
        given = f"of shape {array.shape}" if array.ndim else repr(value)
        raise ValueError(f"{name} must be {shape[ndim]}, not {given}.")
    valid = (np.abs(array) <= _LARGEST) | (infinite & np.isinf(array))
    require(valid, array, name, f"be finite and within ±{_LARGEST:g}")
    return array


def require(valid: Any, values: Array, name: str, requirement: str) -> None:
    """Refuse the first of the values for which `valid` is false."""
    if not np.all(valid):
        place = np.unravel_index(np.argmin(valid), values.shape)
        where = f"{name}[{', '.join(map(str, place))}]" if place else "it"
        raise ValueError(f"{name} must {requirement}, but {where} is {exact(values[place])}.")


def exact(number: float) -> str:
    """A number for a message, with every digit that it takes to tell it from its neighbours."""
    return repr(float(number)).removesuffix(".0")


def positives(value: Any, name: str, ndim: int | None = None) -> Array:
    array = numbers(value, name, ndim)
    require(array > 0, array, name, "be above 0")
    return array


def positive(value: Any, name: str) -> float:
    return float(positives(value, name, 0))


def fraction(value: Any, name: str) -> float:
    array = numbers(value, name, 0)
    require((array > 0) & (array < 1), array, name, "lie strictly between 0 and 1")
    return float(array)


def wholes(value: Any, name: str, ndim: int | None = None, below: float = LARGEST_WHOLE) -> Array:
    """Integers from 0 up to, but not including, `below`."""
    array = numbers(value, name, ndim)
    require((array >= 0) & (array % 1 == 0), array, name, "be whole and not negative")
    require(array < below, array, name, f"be below {below:,.0f}")
    return array.astype(np.int64)


def shaped(value: Any, name: str, shape: tuple[int, ...]) -> Array:
    """An array of this shape; one that holds a single number may be given as that number."""
    array = numbers(value, name)
    if array.shape != shape and not array.size == np.prod(shape) == 1:
        raise ValueError(f"{name} must have shape {shape}, not {array.shape}.")
    return array.reshape(shape)


def vector(value: Any, name: str) -> Array:
    array = np.atleast_1d(numbers(value, name))
    if array.ndim != 1 or not array.size:
        raise ValueError(f"{name} must be a number or a list of them, not of shape {array.shape}.")
    return array


def probabilities(value: Any, name: str, shape: tuple[int, ...]) -> Array:
    """Distributions along the last axis."""
    array = shaped(value, name, shape)
    require(array > 0, array, name, "hold no zero or negative probability (give a small one)")
    totals = array.sum(axis=-1, keepdims=True)
    if np.any(wrong := np.abs(totals - 1) > _ROUNDING):
        raise ValueError(f"{name} must sum to 1, not {totals[wrong][0]:.12g}. Divide by the sum.")
    return np.asarray(array / totals)


def covariance(value: Any, name: str, dimension: int) -> Array:
    """A positive definite matrix; a number or a list stands for its diagonal."""
    if dimension > MOST_DIMENSIONS:
        raise ValueError(
            f"{name} would have {dimension:,} dimensions, and the limit is {MOST_DIMENSIONS:,}."
        )
    array = numbers(value, name)
    if array.shape in ((), (dimension,)):
        array = np.eye(dimension) * array
    if array.size != dimension**2:
        raise ValueError(
            f"{name} must be one number, a diagonal or a matrix, for a mean of length {dimension}; "
            f"its shape is {array.shape}."
        )
    array = shaped(array, name, (dimension, dimension))
    scale = np.sqrt(np.abs(np.diag(array)))
    if np.any(np.abs(array - array.T) > _ROUNDING * np.outer(scale, scale)):
        raise ValueError(f"{name} must be symmetric.")
    try:
        np.linalg.cholesky(array)
    except np.linalg.LinAlgError:
        raise ValueError(
            f"{name} must be positive definite: give every direction a variance above 0."
        ) from None
    return np.asarray((array + array.T) / 2)


def rows(value: Any, name: str, shape: tuple[int, ...]) -> Array:
    """Any number of examples, each of this shape."""
    array = numbers(value, name)
    single = np.prod(shape) == 1 and array.ndim > 0 and array.size == len(array)
    if array.shape == (0,) or single:
        return array.reshape(len(array), *shape)
    if array.ndim == 0 or array.shape[1:] != shape:
        wanted = ", ".join(["rows", *map(str, shape)])
        raise ValueError(f"{name} must have shape ({wanted}), not {array.shape}.")
    return array


def pair(value: Any, name: str, parts: str) -> tuple[Any, Any]:
    """The two parts of a value. An empty list is a pair of empty lists."""
    if not isinstance(value, tuple | list) or len(value) not in (0, 2):
        raise ValueError(f"{name} must be a pair: ({parts}).")
    return (value[0], value[1]) if value else ([], [])


def ends(bounds: Any, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """The lows and the highs of a `bounds` argument, each of this shape."""
    given = bounds.tolist() if isinstance(bounds, np.ndarray) else bounds
    low, high = (
        numbers(end, "bounds", infinite=True)
        for end in pair(given, "bounds", "all lows, all highs")
    )
    if any(end.shape not in ((), (1,), shape) for end in (low, high)):
        raise ValueError(f"Each end of bounds must be one number, or a list of {math.prod(shape)}.")
    return np.resize(low, shape), np.resize(high, shape)


def aligned(first: Any, second: Array, name: str) -> tuple[Any, Array]:
    """A pair of arrays with a row each for every example."""
    if first.shape[0] != len(second):
        raise ValueError(
            f"The two parts of {name} must be equally long, not {first.shape[0]} and {len(second)}."
        )
    return first, second
