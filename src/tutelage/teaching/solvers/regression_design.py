"""The best rows and responses for a linear regression.

With P = P0 + XᵀX / σ² and r = P0 (w* − m0) + Xᵀ(X w* − y) / σ², twice the loss is
rᵀ P⁻¹ r − log |P / 2π|. A D-optimal X makes the second term least. If responses within their bound
can then make r zero, the lesson is proved; otherwise X and y descend together.
"""

import math

import numpy as np

from tutelage.teaching.arrays import Array
from tutelage.teaching.problem import Problem, beats
from tutelage.teaching.solvers.numerics import descend
from tutelage.teaching.solvers.sizes import SizeResult

# The D-optimal start is often a saddle. Each start moves its rows by one of these shares.
_JITTERS = (0.01, 0.3, 1.0, 1.0)
# With more rows than this, starts differ little in where they end, and one is enough.
_FEW_ROWS = 30


class Design:
    """A problem's lessons of each size, built along the axes of the prior's precision."""

    def __init__(self, problem: Problem) -> None:
        self.prior = prior = problem.learner
        self.problem = problem
        self.precisions, self.axes = np.linalg.eigh(prior.precision)
        self.pull = prior.precision @ (problem.target - prior.mean)

    def relaxed(self, n: float) -> float:
        """The least loss if r were zero and n rows could span every direction."""
        return self._least_loss(self._fill(n, len(self.precisions)))

    def attempt(self, n: int) -> SizeResult:
        prior, rank = self.prior, min(n, len(self.precisions))
        fill = self._fill(n, rank)
        X = _equal_rows(fill[:rank] * prior.noise_var, n) @ self.axes.T[:rank]
        best, bound = self._with_responses(X), self._least_loss(fill)
        rng = self.problem.rng()
        for jitter in _JITTERS if n <= _FEW_ROWS else _JITTERS[:1]:
            if beats(bound, self._loss(*best)[0]) and not self.problem.out_of_time:
                noise = rng.normal(0, jitter * prior.max_norm / math.sqrt(X.shape[1]), X.shape)
                rival = self._descend(*self._with_responses(self._within_response_bound(X + noise)))
                best = min(best, rival, key=lambda rows: self._loss(*rows)[0])
        return SizeResult(self._loss(*best)[0], bound, lambda: best)

    def _fill(self, n: float, rank: int) -> Array:
        """The precision that n rows add along each axis: water-filling of the `rank` lowest."""
        volume = n * self.prior.max_norm**2 / self.prior.noise_var
        depths = self.precisions[:rank] - self.precisions[0]
        level = np.min((volume + np.cumsum(depths)) / np.arange(1, rank + 1))
        return np.pad(np.maximum(level - depths, 0), (0, len(self.precisions) - rank))

    def _least_loss(self, fill: Array) -> float:
        return float(-np.log((self.precisions + fill) / math.tau).sum() / 2)

    def _within_response_bound(self, X: Array) -> Array:
        """The rows, moved along the target until its own responses are within their bound."""
        target, height = self.problem.target, self.prior.max_response
        excess = X @ target - np.clip(X @ target, -height, height)
        return np.asarray(X - np.outer(excess, target / (target @ target or 1)))

    def _with_responses(self, X: Array) -> tuple[Array, Array]:
        """The responses nearest the target's line that make r least, cut to their bound."""
        prior = self.prior
        y = X @ self.problem.target + np.linalg.lstsq(X.T, prior.noise_var * self.pull)[0]
        return X, np.clip(y, -prior.max_response, prior.max_response)

    def _loss(self, X: Array, y: Array) -> tuple[float, Array, Array]:
        """The loss, and its gradients in X and in y."""
        noise, target = self.prior.noise_var, self.problem.target
        P, residuals = self.prior.precision + X.T @ X / noise, X @ target - y
        r = self.pull + X.T @ residuals / noise
        cov = np.linalg.inv(P)
        miss = cov @ r
        loss = (r @ miss - np.linalg.slogdet(P / math.tau)[1]) / 2
        of_X = np.outer(residuals - X @ miss, miss) + np.outer(X @ miss, target) - X @ cov
        return float(loss), of_X / noise, -X @ miss / noise

    def _descend(self, X: Array, y: Array) -> tuple[Array, Array]:
        """Each row is a free direction, a length and a response, so that the bounds are a box."""
        radius, height = self.prior.max_norm, self.prior.max_response

        def rows(z: Array) -> tuple[Array, Array, Array, Array]:
            norms = np.linalg.norm(z[:, 2:], axis=1, keepdims=True)
            units = z[:, 2:] / norms
            return radius * z[:, 1:2] * units, height * z[:, 0], units, norms

        def objective(z: Array) -> tuple[float, Array]:
            X, y, units, norms = rows(z)
            loss, of_X, of_y = self._loss(X, y)
            along = np.vecdot(of_X, units)[:, None]
            across = radius * z[:, 1:2] / norms * (of_X - along * units)
            return loss, np.column_stack([height * of_y, radius * along, across])

        norms = np.linalg.norm(X, axis=1)
        start = np.column_stack([y / height, np.minimum(norms / radius, 1), X / norms[:, None]])
        limit = np.append([1, 1], np.full(X.shape[1], np.inf))
        return rows(descend(self.problem, objective, start, -limit, limit))[:2]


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
