"""Where a learner's examples may lie."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tutelage.teaching import checks
from tutelage.teaching.arrays import Array


class Domain:
    """A box of real or whole numbers, ends included.

    Parameters
    ----------
    low, high : float or array
        The least and the greatest value, of every coordinate or of each.
    integer : bool
        Whether examples are whole numbers.
    shape : tuple of int
        The shape of one example; the default is a single number.

    Attributes
    ----------
    low, high : ndarray, shaped as one example
    integer : bool
    shape : tuple of int

    Examples
    --------
    >>> from tutelage.teaching import Domain
    >>> Domain(1, 6, integer=True).values()
    array([1, 2, 3, 4, 5, 6])
    """

    def __init__(
        self,
        low: ArrayLike = -math.inf,
        high: ArrayLike = math.inf,
        *,
        integer: bool = False,
        shape: tuple[int, ...] = (),
    ) -> None:
        ends = [checks.numbers(end, "bounds", infinite=True) for end in (low, high)]
        if any(end.shape not in ((), (1,), shape) for end in ends):
            raise ValueError(f"Each end of the bounds must be one number or have shape {shape}.")
        self.low, self.high = (np.resize(end, shape) for end in ends)
        if not np.all(self.low < self.high):
            raise ValueError(
                "The bounds must be (low, high), with low below high in every coordinate. In "
                "several dimensions, give all the lows and then all the highs."
            )
        if integer:
            self.low, self.high = np.ceil(self.low), np.floor(self.high)
        self.integer, self.shape = integer, shape

    @classmethod
    def of(cls, bounds: Any, shape: tuple[int, ...], *, integer: bool = False) -> "Domain":
        """The domain of a `bounds` argument: None or (low, high)."""
        ends = bounds.tolist() if isinstance(bounds, np.ndarray) else bounds
        ends = () if ends is None else checks.pair(ends, "bounds", "all lows, all highs")
        return cls(*ends, integer=integer, shape=shape)

    @property
    def width(self) -> int:
        """The number of numbers in one example."""
        return math.prod(self.shape)

    @property
    def cardinality(self) -> float:
        """The number of different examples."""
        return float(np.prod(self.high - self.low + 1)) if self.integer else math.inf

    def values(self) -> Array:
        """Every example of a finite domain."""
        sides = np.ravel(self.high - self.low + 1).astype(int)
        offsets = np.indices(tuple(sides)).reshape(self.width, -1).T
        return self.clip(self.low + offsets.reshape(len(offsets), *self.shape))

    def clip(self, examples: Array) -> Array:
        """The nearest examples in the domain."""
        inside = np.clip(examples, self.low, self.high)
        return np.asarray(np.rint(inside).astype(np.int64) if self.integer else inside)

    def check(self, examples: Any, name: str) -> Array:
        array = checks.rows(examples, name, self.shape)
        inside = (array >= self.low) & (array <= self.high)
        if not inside.all():
            place = np.unravel_index(np.argmin(inside), array.shape)[1:]
            low, high = checks.exact(self.low[place]), checks.exact(self.high[place])
            checks.require(inside, array, name, f"lie from {low} to {high}")
        if self.integer:
            whole = (array % 1 == 0) & (np.abs(array) < checks.LARGEST_WHOLE)
            checks.require(whole, array, name, "be whole numbers below 2^53")
        return self.clip(array)
