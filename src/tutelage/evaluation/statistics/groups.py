"""Weighted sums over the rows of every task at once. A weight of k counts as k rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from tutelage.gp.arrays import Array, Indices, Mask


class Groups:
    """Rows with weights, grouped by the sorted distinct values of `keys`."""

    def __init__(self, keys: Indices, weights: Array) -> None:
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

    def range(self, values: Array, where: Mask | None = None) -> tuple[Array, Array]:
        """The least and greatest value among the chosen rows; (∞, −∞) for a group with none."""
        rows = slice(None) if where is None else where
        least, greatest = np.full(len(self), np.inf), np.full(len(self), -np.inf)
        np.minimum.at(least, self.codes[rows], values[rows])
        np.maximum.at(greatest, self.codes[rows], values[rows])
        return least, greatest

    def within_variance(self, values: Array) -> float:
        """The variance of a row about its group's mean, estimated from all groups together.

        Groups of one row each cannot show it, and then the variance over all rows stands in.
        """
        freedom = np.maximum(self.size - 1, 0)
        if freedom.sum() < 1:
            return float(np.cov(values, aweights=self.weights, ddof=0))
        return float(self.sum(self.centred(values) ** 2)[freedom > 0].sum() / freedom.sum())


def ratio(numerator: Any, denominator: Any) -> Array:
    """The quotient, which is missing wherever the denominator is not positive."""
    return np.asarray(numerator / np.where(denominator > 0, denominator, np.nan))


def quantiles(values: Array, weights: Array, levels: Any) -> Array:
    """The quantiles of the values, each repeated as often as its weight."""
    return np.asarray(np.quantile(values, levels, weights=weights, method="inverted_cdf"))
