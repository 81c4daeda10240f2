"""Rows of bounded length, for which a D-optimal design has a closed form."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tutelage.teaching.arrays import Array


@dataclass(frozen=True)
class Ball:
    """The rows of `width` numbers that are no longer than `radius`."""

    radius: float
    width: int

    def random(self, size: int, rng: np.random.Generator) -> Array:
        """Rows of the greatest length in random directions; standard normal if there is none."""
        X = rng.standard_normal((size, self.width))
        return X * self.radius / _norms(X) if self.radius < math.inf else X

    def nearest(self, X: Array) -> Array:
        return np.asarray(X / np.maximum(_norms(X) / self.radius, 1))

    def scales(self) -> Array:
        """The typical size of each feature."""
        return np.full(self.width, self.radius / math.sqrt(self.width))

    def least_losses(self, precisions: Array, noise_vars: Array, n: float, rank: int) -> Array:
        """For each pupil, the least −log |P / 2π| / 2 after n rows that span `rank` directions.

        `precisions` holds the eigenvalues of each pupil's prior precision, in rising order.
        """
        added = self._water_filling(precisions, noise_vars, n, rank)
        return np.asarray(-np.log((precisions + added) / math.tau).sum(axis=-1) / 2)

    def d_optimal(self, precision: Array, noise_var: float, n: int) -> Array:
        """The n rows that make |P| greatest."""
        (values, axes), rank = np.linalg.eigh(precision), min(n, self.width)
        (added,) = self._water_filling(values[None], np.array([noise_var]), n, rank)
        return np.asarray(_equal_rows(added[:rank] * noise_var, n) @ axes.T[:rank])

    def variables(self, X: Array) -> tuple[Array, Array, Array]:
        """The rows as variables in a box, with its ends: a length and a free direction."""
        limit, norms = np.append(1, np.full(self.width, np.inf)), _norms(X)
        directions = np.where(norms > 0, X, 1)
        return (
            np.c_[np.minimum(norms / self.radius, 1), directions / _norms(directions)],
            -limit,
            limit,
        )

    def rows(self, z: Array) -> tuple[Array, Callable[[Array], Array]]:
        """The rows of these variables, and the map from a gradient in the rows to one in them."""
        lengths, norms = self.radius * z[:, :1], _norms(z[:, 1:])
        units = z[:, 1:] / norms

        def chain(gradient: Array) -> Array:
            along = np.vecdot(gradient, units)[..., None]
            across = lengths / norms * (gradient - along * units)
            return np.concatenate([self.radius * along, across], axis=-1)

        return lengths * units, chain

    def _water_filling(self, precisions: Array, noise_vars: Array, n: float, rank: int) -> Array:
        """The precision that n rows add along each axis, which levels the `rank` lowest."""
        total = n * self.radius**2 / noise_vars[:, None]
        heights = precisions[:, :rank] - precisions[:, :1]
        levels = (total + np.cumsum(heights, axis=1)) / np.arange(1, rank + 1)
        added = np.maximum(levels.min(axis=1, keepdims=True) - heights, 0)
        return np.pad(added, [(0, 0), (0, self.width - rank)])


def _norms(X: Array) -> Array:
    return np.asarray(np.linalg.norm(X, axis=1, keepdims=True))


def _equal_rows(spectrum: Array, n: int) -> Array:
    """n rows of equal length, with ZᵀZ = diag(spectrum). Long ones repeat a square block."""
    rank = len(spectrum)
    copies, last = n // rank - 1, rank + n % rank
    square, rest = (_equalised(spectrum * rows / n, rows) for rows in (rank, last))
    return np.vstack([np.tile(square, (copies, 1)), rest])


def _equalised(spectrum: Array, n: int) -> Array:
    """Rotate the longest row with the shortest until it has the mean length; ZᵀZ never changes."""
    Z, mean = np.eye(n, len(spectrum)) * np.sqrt(spectrum), spectrum.sum() / n
    for _ in range(n - 1):
        squares = np.vecdot(Z, Z)
        pair = [np.argmax(squares), np.argmin(squares)]
        (long, short), inner = squares[pair], Z[pair[0]] @ Z[pair[1]]
        if long == short:
            break
        swing = complex((long - short) / 2, inner)
        turn = (
            np.angle(swing) + np.arccos(np.clip((mean - (long + short) / 2) / abs(swing), -1, 1))
        ) / 2
        Z[pair] = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]]) @ Z[pair]
    return Z
