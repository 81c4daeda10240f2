"""Linear models that minimise a summed loss plus penalty × |w|² / 2, and have no density.

After J. Liu and X. Zhu, "The Teaching Dimension of Linear Learners", JMLR 17, 2016. Made-up
examples lie along w, placed so that the objective's gradient vanishes at the target.
"""

import math
from abc import abstractmethod
from typing import Any, Self

import numpy as np
from scipy.special import expit, lambertw, logit

from tutelage.teaching import checks
from tutelage.teaching.arrays import Array, blocks
from tutelage.teaching.learners import Marginal, PointBelief, Teachable
from tutelage.teaching.problem import Problem, SolverResult
from tutelage.teaching.solvers.numerics import bisect, minimise_unimodal

Rows = tuple[Array, Array]

_NEWTON_STEPS, _HALVINGS = 100, 60
_ROUNDING = 1e-13
# Added to the Hessian's diagonal, and as a share of it: the loss may be flat in the intercept.
_JITTER = 1e-14


class LinearLearner(Teachable):
    """The loss is the distance from its parameters to the target: weights, then any intercept."""

    parameters = ("penalty", "coef", "intercept")
    least_loss, reaches_target, boundary = 0.0, True, False

    def __init__(self, penalty: float = 1.0, *, fit_intercept: bool = False) -> None:
        self.penalty, self.fit_intercept = checks.positive(penalty, "penalty"), bool(fit_intercept)
        self.seen: Rows = np.empty((0, 0)), np.empty(0)
        self.theta = np.zeros(int(self.fit_intercept))

    @property
    def coef(self) -> Array:
        return self.theta[:-1] if self.fit_intercept else self.theta

    @property
    def intercept(self) -> float:
        return float(self.theta[-1]) if self.fit_intercept else 0.0

    @abstractmethod
    def _sizes(self, length: float, cost: float) -> list[int]:
        """The sizes that may be best for weights of this length; with no cost, the least."""

    @abstractmethod
    def _on_a_line(self, length: float, b: float, n: int) -> Rows:
        """The places along w, and the responses, of the best n > 0 examples."""

    @abstractmethod
    def _minimise(self, Z: Array, y: Array, copies: Array, penalties: Array) -> Array:
        """The parameters after each of many lessons. Z has shape (lessons, rows, parameters)."""

    def dimensions(self) -> dict[str, Any]:
        return {"fit_intercept": self.fit_intercept}

    def check_target(self, target: Any) -> Array:
        theta = checks.vector(np.hstack(target) if isinstance(target, tuple) else target, "target")
        if len(theta) == self.fit_intercept:
            raise ValueError(
                "With fit_intercept, target must be the weights and then the intercept."
            )
        return theta

    def check_examples(self, examples: Any, name: str) -> Rows:
        X, y = checks.pair(examples, name, "X, y")
        X = checks.numbers(X, f"{name} X")
        X = checks.rows(X, f"{name} X", X.shape[1:2] or (1,))
        return checks.aligned(X, checks.rows(y, f"{name} y", ()), name)

    def check_possible(self, target: Array) -> None:
        """Any target can be learned."""

    def absorb(self, examples: Rows, weights: Array) -> Self:
        X, y = self._after_those_seen(examples)
        if not len(y):
            return self
        rows, copies = np.unique(np.c_[X, y], axis=0, return_counts=True)
        theta = self._fit(rows[None, :, :-1], rows[None, :, -1], copies[None])[0]
        return self._with(seen=(X, y), theta=theta)

    def loss(self, target: Array) -> float:
        return float(self._distances(self.theta if len(self.seen[1]) else 0 * target, target))

    def losses(self, target: Array, examples: Rows) -> Array:
        # A made-up lesson is long, but has few distinct rows.
        rows, which = np.unique(
            np.c_[self._after_those_seen(examples)], axis=0, return_inverse=True
        )
        losses, which, copies = np.empty(len(which)), which.ravel(), np.zeros((1, len(rows)))
        for block in blocks(len(which), rows.size or 1):
            copies = copies[-1] + np.cumsum(which[block, None] == np.arange(len(rows)), axis=0)
            theta = self._fit(rows[None, :, :-1], rows[None, :, -1], copies)
            losses[block] = self._distances(theta, target)
        return losses[len(self.seen[1]) :]

    def losses_if_added(self, target: Array, rows: Rows) -> Array:
        added, losses = np.c_[rows], np.empty(len(rows[1]))
        seen = np.c_[self.seen].reshape(-1, added.shape[1])
        for block in blocks(len(added), seen.size + added.shape[1]):
            each = np.tile(np.vstack([seen, added[:1]]), (len(added[block]), 1, 1))
            each[:, -1] = added[block]
            theta = self._fit(each[..., :-1], each[..., -1], np.ones(each.shape[:2]))
            losses[block] = self._distances(theta, target)
        return losses

    def sample(self, target: Any, size: int, rng: np.random.Generator) -> Rows:
        """Standard normal inputs, with the target's own responses."""
        w, b = self._split(self.check_target(target))
        checks.require_room(size, len(w))
        return (X := rng.standard_normal((size, len(w)))), X @ w + b

    def marginals(self, target: Array) -> list[Marginal]:
        theta = self.theta if len(self.seen[1]) else 0 * target
        if self.boundary and theta.any():
            theta = theta * np.linalg.norm(target) / np.linalg.norm(theta)
        return [Marginal("weight", target, PointBelief(theta))]

    def solve(self, problem: Problem) -> SolverResult:
        if len(self.seen[1]):
            raise ValueError(f"This {self.kind} has seen examples already. Give a pool.")
        w, b = self._split(problem.target)
        length = float(np.linalg.norm(w))

        def lesson(n: int) -> Rows:
            checks.require_room(n, len(w))
            places, y = self._on_a_line(length, b, n) if n else (np.empty(0), np.empty(0))
            return np.outer(places, w / (length or 1)), y

        sizes = self._sizes(length, problem.cost) if problem.size is None else [problem.size]
        return SolverResult(min(map(lesson, sizes), key=problem.impedance_of), proved=True)

    def _split(self, target: Array) -> tuple[Array, float]:
        return (target[:-1], target[-1]) if self.fit_intercept else (target, 0.0)

    def _after_those_seen(self, examples: Rows) -> Rows:
        if not len(self.seen[1]):
            return examples
        X, y = examples
        return np.vstack([self.seen[0], *X]), np.append(self.seen[1], y)

    def _fit(self, X: Array, y: Array, copies: Array) -> Array:
        """The weights lie in the span of the rows, so with few rows the fit is made there."""
        span, R = np.linalg.qr(X.mT)
        penalties = np.append(np.full(R.shape[1], self.penalty), np.zeros(int(self.fit_intercept)))
        Z = np.concatenate([R.mT, np.ones((*y.shape, int(self.fit_intercept)))], axis=-1)
        w, b = np.split(self._minimise(Z, y, copies, penalties), [R.shape[1]], axis=1)
        return np.hstack([np.vecdot(span, w[:, None]), b])

    def _distances(self, theta: Array, target: Array) -> Array:
        if theta.shape[-1] != len(target):
            raise ValueError(
                f"target must hold {theta.shape[-1]} numbers, not {len(target)}: a weight for each "
                "column of X and, with fit_intercept, the intercept."
            )
        distances = np.linalg.norm(theta - target, axis=-1)
        if self.boundary:  # by the half angle, which stays precise where it is small
            u = theta / np.maximum(np.linalg.norm(theta, axis=-1, keepdims=True), math.ulp(0))
            v = target / np.linalg.norm(target)
            distances = np.arctan2(*np.linalg.norm([u - v, u + v], axis=-1)) * 2 / np.pi
        return np.where(np.isnan(distances), np.inf, distances)


class RidgeLearner(LinearLearner):
    """Least squares, as scikit-learn's `Ridge(alpha=penalty)`. Examples are (X, y).

    Parameters
    ----------
    penalty : float
    fit_intercept : bool
        Whether there is an intercept, which has no penalty. It comes last in the target.

    Examples
    --------
    >>> from tutelage.teaching import RidgeLearner, teach
    >>> teach(RidgeLearner(), [3, 4]).examples
    (array([[0.6, 0.8]]), array([10.]))
    """

    def _sizes(self, length: float, cost: float) -> list[int]:
        most = 1 + self.fit_intercept
        return [*range(most + 1)] if cost or not length else [most]

    def _on_a_line(self, length: float, b: float, n: int) -> Rows:
        x = np.resize([1.0, -1.0], n)
        x -= x.mean() * self.fit_intercept
        return x, b + length * x * (1 + self.penalty / (x @ x or 1))

    def _minimise(self, Z: Array, y: Array, copies: Array, penalties: Array) -> Array:
        weighted = Z.mT * copies[:, None]
        return _solved(weighted @ Z + np.diag(penalties), np.vecdot(weighted, y[:, None]))


class _Classifier(LinearLearner):
    """An example of margin t = y (x·w + b) has the loss T log(1 + exp((h − t) / T)).

    Its pull g is minus the slope of that loss. If each class's examples pull with G in all, the
    gradient vanishes where penalty × |w|² = G (t₊ + t₋).
    """

    hinge: float  # h
    temperatures: tuple[float, ...]  # T, for one fit after another
    reach: float  # the greatest g t: how much of penalty × |w|² one example can hold

    def __init__(
        self, penalty: float = 1.0, *, fit_intercept: bool = False, boundary: bool = False
    ) -> None:
        super().__init__(penalty, fit_intercept=fit_intercept)
        self.boundary = bool(boundary)

    @abstractmethod
    def _margins(self, pulls: Array) -> Array:
        """The greatest t at which an example can pull with g."""

    def check_target(self, target: Any) -> Array:
        if not self._split(theta := super().check_target(target))[0].any():
            raise ValueError("The target's weights are all 0, which gives no boundary.")
        return theta

    def check_examples(self, examples: Any, name: str) -> Rows:
        X, y = super().check_examples(examples, name)
        checks.require(np.abs(y) == 1, y, f"{name} y", "be −1 or +1")
        return X, y.astype(np.int64)

    def sample(self, target: Any, size: int, rng: np.random.Generator) -> Rows:
        X, y = super().sample(target, size, rng)
        return X, np.where(y >= 0, 1, -1)

    def _sizes(self, length: float, cost: float) -> list[int]:
        step = 1 + self.fit_intercept
        steps = self.penalty * length**2 / self.reach / step * (1 - _ROUNDING)
        enough = step * (1 if self.boundary else math.ceil(steps))
        if not cost:
            return [enough]
        # n examples teach a length of √(reach n / penalty), whose slope equals the cost here.
        best = int(min(self.reach / (4 * self.penalty) / cost / cost, enough))
        return [0, *range(max(best - 2, step), min(best + 3, enough) + 1)]

    def _on_a_line(self, length: float, b: float, n: int) -> Rows:
        if self.fit_intercept and n == 1:
            raise ValueError("An intercept needs an example of each class. Give a size above 1.")
        # With no intercept, (x, +1) and (−x, −1) teach the same, so any n splits evenly.
        counts = np.array([n - n // 2, n // 2] if self.fit_intercept else [n / 2, n / 2])

        def held(G: Array) -> Array:
            return np.asarray(G * self._margins(G[..., None] / counts).sum(axis=-1))

        most = minimise_unimodal(lambda G: -held(G), _ROUNDING * counts[1:], counts[1:])
        taught = min(length, math.sqrt(held(most)[0] / self.penalty))
        wanted, tiniest = self.penalty * taught**2, math.log(np.finfo(float).tiny)
        G = np.exp(bisect(lambda log_G: held(np.exp(log_G)) >= wanted, tiniest, np.log(most)))
        b *= taught / length if self.boundary else 1
        y = np.resize([1, -1], n)
        return (y * np.resize(self._margins(G / counts), n) - b) / taught, y

    def _minimise(self, Z: Array, y: Array, copies: Array, penalties: Array) -> Array:
        """With one class, an intercept has no best value, and the parameters are NaN."""
        unfit = self.fit_intercept & (np.abs(np.vecdot(copies, y)) == copies.sum(axis=1))
        theta, copies = np.zeros((len(copies), len(penalties))), copies * ~unfit[:, None]
        for T in self.temperatures:
            theta = _newton(theta, Z * y[..., None], copies, penalties, self.hinge, T)
        return np.where(unfit[:, None], np.nan, theta)


class LogisticLearner(_Classifier):
    """As scikit-learn's `LogisticRegression(C=1 / penalty)`. Examples are (X, y), with y = ±1.

    Parameters
    ----------
    penalty, fit_intercept
        As for `RidgeLearner`.
    boundary : bool
        Teach only the target's direction. The loss is then the angle to it, over π.

    Examples
    --------
    >>> from tutelage.teaching import LogisticLearner, teach
    >>> lesson = teach(LogisticLearner(penalty=1.0), [1, -2, 0.5])
    >>> lesson.size, lesson.posterior.coef.round(9)
    (19, array([ 1. , -2. ,  0.5]))
    """

    hinge, temperatures, reach = 0.0, (1.0,), float(lambertw(1 / math.e).real)

    def _margins(self, pulls: Array) -> Array:
        return np.asarray(-logit(pulls))


class SVMLearner(_Classifier):
    """As scikit-learn's `SVC(kernel="linear", C=1 / penalty)`. Examples are (X, y), with y = ±1.

    Parameters
    ----------
    penalty, fit_intercept, boundary
        As for `LogisticLearner`.

    Examples
    --------
    >>> from tutelage.teaching import SVMLearner, teach
    >>> teach(SVMLearner(fit_intercept=True), [1, -3]).examples
    (array([[4.],
           [2.]]), array([ 1, -1]))
    """

    # The hinge loss is the limit as T falls, and the parameters' error falls in proportion.
    hinge, temperatures, reach = 1.0, tuple(0.1 ** np.arange(10)), 1.0

    def _margins(self, pulls: Array) -> Array:
        return np.ones_like(pulls)


def _newton(theta: Array, Z: Array, copies: Array, penalties: Array, h: float, T: float) -> Array:
    """Newton's method with backtracking, for many lessons at once. The margins are Z θ."""

    def objective(theta: Array) -> Array:
        each = T * np.logaddexp(0, (h - np.vecdot(Z, theta[:, None])) / T)
        return np.asarray(np.vecdot(copies, each) + theta**2 @ penalties / 2)

    moving = np.ones(len(theta), bool)
    for _ in range(_NEWTON_STEPS):
        value, margins = objective(theta), np.vecdot(Z, theta[:, None])
        pulls = expit((h - margins) / T)
        gradient = penalties * theta - np.vecdot(Z.mT, (copies * pulls)[:, None])
        curved = Z.mT * (copies * pulls * (1 - pulls) / T)[:, None]
        step = _solved(curved @ Z + np.diag(penalties), gradient) * moving[:, None]
        moving = np.vecdot(gradient, step) > _ROUNDING * value
        # Where the loss is straight the step is vast, so the margins may at most double.
        stretch = np.abs(np.vecdot(Z, step[:, None])).max(axis=1)
        step /= np.maximum(stretch / (1 + np.abs(margins).max(axis=1)), 1)[:, None]
        for _ in range(_HALVINGS):
            if not (rises := objective(theta - step) > value * (1 + _ROUNDING)).any():
                break
            step[rises] /= 2
        theta = theta - step
        if not moving.any():
            break
    return theta


def _solved(hessians: Array, gradients: Array) -> Array:
    jitter = _JITTER * np.eye(gradients.shape[-1]) * (1 + hessians)
    return np.asarray(np.linalg.solve(hessians + jitter, gradients[..., None])[..., 0])
