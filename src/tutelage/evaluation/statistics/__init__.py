"""The statistics of a validation, from arrays. They know no kind of outcome.

Here are the weighted sums that they share, over the rows of every task at once. A weight of k
counts as k rows.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from tutelage.gp.arrays import Array, Mask


class Groups:
    """Rows with weights, grouped by the sorted distinct values of `keys`."""

    def __init__(self, keys: NDArray[Any], weights: Array) -> None:
        self.keys, self.codes = np.unique(keys, return_inverse=True)
        self.weights = weights
        self._members = csr_array((weights, (self.codes, np.arange(len(keys)))))
        self.size = self.sum(np.ones(len(keys)))

    def __len__(self) -> int:
        return len(self.keys)

    def sum(self, values: NDArray[Any]) -> Array:
        return np.asarray(self._members @ values)

    def mean(self, values: NDArray[Any]) -> Array:
        return self.sum(values) / self.size

    def centred(self, values: NDArray[Any]) -> Array:
        """Each row's value less its group's mean."""
        return np.asarray(values - self.mean(values)[self.codes])

    def variance(self, values: NDArray[Any]) -> Array:
        """The mean square about each group's mean."""
        return self.mean(self.centred(values) ** 2)

    def range(self, values: Array, where: Mask | None = None) -> tuple[Array, Array]:
        """The least and greatest value among the chosen rows; (∞, −∞) for a group with none."""
        rows = slice(None) if where is None else where
        least, greatest = np.full(len(self), np.inf), np.full(len(self), -np.inf)
        np.minimum.at(least, self.codes[rows], values[rows])
        np.maximum.at(greatest, self.codes[rows], values[rows])
        return least, greatest


def shared_variance(variances: Any, sizes: Any, parameters: int = 1) -> float:
    """A row's variance, from the mean squared residuals of groups that each fitted `parameters`."""
    known = np.isfinite(variances)
    squares, sizes = (sizes * variances)[known].sum(), sizes[known]
    freedom = np.maximum(sizes - parameters, 0).sum()
    return float(ratio(squares, freedom if freedom >= 1 else sizes.sum()))


def ratio(numerator: Any, denominator: Any) -> Array:
    """The quotient, which is missing wherever the denominator is not positive."""
    return np.asarray(numerator / np.where(denominator > 0, denominator, np.nan))


def quantiles(values: Array, weights: Array, levels: Any) -> Array:
    """The quantiles of the values, each repeated as often as its weight."""
    return np.asarray(np.quantile(values, levels, weights=weights, method="inverted_cdf"))
