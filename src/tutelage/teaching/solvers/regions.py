"""Where a regression's made-up rows may lie, and the D-optimal designs there."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement, product

import numpy as np

from tutelage.teaching import checks
from tutelage.teaching.arrays import Array, blocks, whole_counts
from tutelage.teaching.problem import Problem
from tutelage.teaching.solvers.numerics import descend

# With more corners than this, a sample of them starts the search, and they give no bound.
_CORNERS = 1_024
_EXCHANGES = 200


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
        z = np.c_[np.minimum(norms / self.radius, 1), directions / _norms(directions)]
        return z, -limit, limit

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


@dataclass(frozen=True, eq=False)
class Box:
    """The rows from `low` to `high` that are no longer than `max_norm`.

    |P| is a convex function of any one row, so some D-optimal design lies on the corners.
    """

    low: Array
    high: Array
    max_norm: float = math.inf

    @property
    def width(self) -> int:
        return len(self.low)

    @property
    def radius(self) -> float:
        """The greatest length of a row."""
        return min(self.max_norm, float(np.linalg.norm(np.maximum(-self.low, self.high))))

    @property
    def has_all_corners(self) -> bool:
        return bool(2 ** int((self.low < self.high).sum()) <= _CORNERS)

    @cached_property
    def corners(self) -> Array:
        if self.has_all_corners:
            return np.array(list(product(*map(np.unique, zip(self.low, self.high, strict=True)))))
        sides = np.random.default_rng(0).random((_CORNERS, self.width)) < 0.5
        return np.where(sides, self.low, self.high)

    def random(self, size: int, rng: np.random.Generator) -> Array:
        """Uniform in the box; any that are too long are shortened."""
        return self.nearest(rng.uniform(self.low, self.high, (size, self.width)))

    def nearest(self, X: Array) -> Array:
        return self.rows(self.variables(X)[0])[0]

    def scales(self) -> Array:
        """The typical range of each feature."""
        return np.asarray((self.high - self.low) / 2)

    def relax(
        self, problem: Problem, precision: Array, noise_var: float, n: float
    ) -> tuple[Array, float]:
        """The real copies of each corner that make |P| greatest, and a bound on −log |P / 2π| / 2.

        The bound is the least of that convex function's tangent.
        """
        corners = self.corners / math.sqrt(noise_var)

        def loss_and_gradient(copies: Array) -> tuple[float, Array]:
            P = precision + (corners.T * copies) @ corners
            return float(_loss(P)), -np.vecdot(corners @ np.linalg.inv(P), corners) / 2

        def of_shares(z: Array) -> tuple[float, Array]:
            # Shares are z / Σz. The second term pins the scale of z, which is otherwise free.
            total = max(z.sum(), np.finfo(float).tiny)
            loss, gradient = loss_and_gradient(n * z / total)
            gradient = n * (gradient - gradient @ z / total) / total
            return loss + (total - 1) ** 2 / 2, gradient + total - 1

        z = descend(problem, of_shares, np.full(len(corners), 1 / len(corners)), 0)
        copies = n * z / z.sum()
        loss, gradient = loss_and_gradient(copies)
        bound = loss + n * gradient.min() - gradient @ copies
        return copies, float(bound) if self.has_all_corners else -math.inf

    def d_optimal(
        self, problem: Problem, precision: Array, noise_var: float, n: int
    ) -> tuple[Array, float]:
        """The best n corners found, and a bound on −log |P / 2π| / 2 for any n rows."""
        corners = self.corners / math.sqrt(noise_var)
        designs = math.comb(n + len(corners) - 1, min(n, len(corners) - 1))
        if self.has_all_corners and designs * n <= 20 * checks.MOST_SUBSETS:
            picks = np.array(list(combinations_with_replacement(range(len(corners)), n)))
            chosen = (corners[picks[block]] for block in blocks(designs, n * self.width))
            losses = np.concatenate([_loss(precision + X.mT @ X) for X in chosen])
            return self.nearest(self.corners[picks[np.argmin(losses)]]), float(losses.min())
        real, bound = self.relax(problem, precision, noise_var, n)
        copies = _exchange(precision, corners, whole_counts(real))
        return self.nearest(np.repeat(self.corners, copies, axis=0)), bound

    def variables(self, X: Array) -> tuple[Array, Array, Array]:
        """The rows as variables in a box, with its ends: each feature's share of its range."""
        spans = self.high - self.low
        shares = np.clip((X - self.low) / np.where(spans > 0, spans, 1), 0, 1)
        return shares, np.zeros(self.width), np.ones(self.width)

    def rows(self, z: Array) -> tuple[Array, Callable[[Array], Array]]:
        """The rows of these variables, and the map from a gradient in the rows to one in them."""
        spans = self.high - self.low
        X = np.clip(self.low * (1 - z) + self.high * z, self.low, self.high)
        long = np.vecdot(X, X) > self.max_norm**2
        if not long.any():
            return X, lambda gradient: gradient * spans
        # A long row x moves to c + t (x − c) on the sphere, where c is the box's shortest row.
        shortest = np.clip(0, self.low, self.high)
        rays = X[long] - shortest
        a, b, room = np.vecdot(rays, rays), rays @ shortest, self.max_norm**2 - shortest @ shortest
        t = (room / (b + np.sqrt(b**2 + a * room)))[:, None]
        X[long] = shortest + t * rays
        normals = X[long] / np.vecdot(X[long], rays)[:, None]

        def chain(gradient: Array) -> Array:
            gradient, of_long = gradient.copy(), gradient[..., long, :]
            gradient[..., long, :] = t * (of_long - np.vecdot(of_long, rays)[..., None] * normals)
            return np.asarray(gradient * spans)

        return X, chain


def _loss(precision: Array) -> Array:
    return np.asarray(-np.linalg.slogdet(precision / math.tau)[1] / 2)


def _exchange(precision: Array, corners: Array, copies: Array) -> Array:
    """Swap one row for another while that raises the determinant."""
    for _ in range(_EXCHANGES):
        used = np.flatnonzero(copies)
        solved = corners @ np.linalg.inv(precision + (corners.T * copies) @ corners)
        leverages = np.vecdot(solved, corners)
        # Dropping u and adding v multiplies |P| by (1 − uᵀP⁻¹u)(1 + vᵀP⁻¹v) + (uᵀP⁻¹v)².
        ratios = np.outer(1 - leverages[used], 1 + leverages) + (solved[used] @ corners.T) ** 2
        if ratios.max() <= 1 + 1e-12:
            break
        dropped, added = np.unravel_index(np.argmax(ratios), ratios.shape)
        copies[used[dropped]] -= 1
        copies[added] += 1
    return copies
