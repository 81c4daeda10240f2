"""The weights of a linear model with known noise, and the best rows and responses to teach them.

With P = P0 + XᵀX / σ² and r = P0 (w* − m0) + Xᵀ(X w* − y) / σ², twice the loss is
rᵀ P⁻¹ r − log |P / 2π|. A D-optimal X makes the second term least. If responses within their bound
can then make r zero, the lesson is proved; otherwise X and y descend together.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from tutelage.teaching import checks
from tutelage.teaching.arrays import Array, blocks
from tutelage.teaching.domain import truncated_normal
from tutelage.teaching.learners import Marginal, Teachable
from tutelage.teaching.problem import Problem, SolverResult, beats
from tutelage.teaching.solvers.numerics import EVERYONE, Among, Goal, bisect
from tutelage.teaching.solvers.regions import Ball, Box
from tutelage.teaching.solvers.two_step import SizeResult, best_over_sizes, least_size

Rows = tuple[Array, Array]

# The D-optimal start is often a saddle. Each start moves its rows by one of these shares.
_JITTERS = (0.01, 0.3, 1.0, 1.0)
# With more rows than this, starts differ little in where they end, and one is enough.
_FEW_ROWS = 30
# Local minima are deepest with very few rows, so each such size is searched further. Of the other
# sizes only the best is.
_VERY_FEW_ROWS = 4
_CHANGES = 24
_RESTARTS = 8
_LEAST_GAIN = 1e-4
_ROUNDING = 1e-12


class BayesianRegression(Teachable):
    """A normal belief about the weights w, the target, of y = X w + noise. Examples are (X, y).

    Parameters
    ----------
    mean : array of shape (d,)
    cov : float, or array of shape (d,) or (d, d)
        The belief's covariance, or its diagonal.
    noise_var : float
        The variance of y about X w.
    max_norm, max_response : float
        The greatest length of a made-up row of X, and the greatest |y|.
    bounds : (low, high), optional
        The range of each feature of a made-up row. Each end is a number, or an array of shape
        (d,). Equal ends fix a feature, such as an intercept. Made-up examples need `bounds`, or
        both `max_norm` and `max_response`. A pool needs none, and its rows are taken as they are.

    Examples
    --------
    >>> from tutelage.teaching import BayesianRegression, teach
    >>> learner = BayesianRegression([0, 0], 1, 1, max_norm=2, max_response=20)
    >>> teach(learner, [3, -1], size=2).posterior.mean.round(6)
    array([ 3., -1.])

    An intercept, and a dose from 0 to 10:

    >>> learner = BayesianRegression([0, 0], 100, 4, bounds=([1, 0], [1, 10]))
    >>> X, y = teach(learner, [10, 2], size=4).examples
    >>> X.tolist()
    [[1.0, 0.0], [1.0, 0.0], [1.0, 10.0], [1.0, 10.0]]
    """

    parameters = ("mean", "cov", "noise_var")

    def __init__(
        self,
        mean: ArrayLike,
        cov: ArrayLike,
        noise_var: float,
        max_norm: float | None = None,
        max_response: float | None = None,
        *,
        bounds: Any = None,
    ) -> None:
        self.mean = checks.vector(mean, "mean")
        self.precision = np.linalg.inv(checks.covariance(cov, "cov", len(self.mean)))
        self.noise_var = checks.positive(noise_var, "noise_var")
        self.max_norm, self.max_response = (
            math.inf if bound is None else checks.positive(bound, name)
            for name, bound in {"max_norm": max_norm, "max_response": max_response}.items()
        )
        self.bounds = None if bounds is None else _checked_bounds(bounds, len(self.mean))
        self.region = _region(self.bounds, self.max_norm, len(self.mean))

    @property
    def cov(self) -> Array:
        return np.linalg.inv(self.precision)

    def dimensions(self) -> dict[str, Any]:
        return {
            "the number of features": len(self.mean),
            "max_norm": self.max_norm,
            "max_response": self.max_response,
            "bounds": self.bounds and tuple(end.tolist() for end in self.bounds),
        }

    def check_target(self, target: Any) -> Array:
        return checks.shaped(target, "target", self.mean.shape)

    def check_examples(self, examples: Any, name: str) -> Rows:
        X, y = checks.pair(examples, name, "X, y")
        X = checks.rows(X, f"{name} X", self.mean.shape)
        return checks.aligned(X, checks.rows(y, f"{name} y", ()), name)

    def absorb(self, examples: Rows, weights: Array) -> Self:
        X, y = examples
        weighted = X.T * (weights / self.noise_var)
        precision = self.precision + weighted @ X
        shift = np.linalg.solve(precision, weighted @ (y - X @ self.mean))
        return self._with(mean=self.mean + shift, precision=precision)

    def loss(self, target: Array) -> float:
        miss = target - self.mean
        twice = miss @ self.precision @ miss - np.linalg.slogdet(self.precision / math.tau)[1]
        return float(twice / 2)

    def losses(self, target: Array, examples: Rows) -> Array:
        # With r = P (w* − mean), twice the loss is rᵀ P⁻¹ r − log |P / 2π|; P and r are sums.
        X, y = (part / math.sqrt(self.noise_var) for part in examples)
        P, r = self.precision[None], (self.precision @ (target - self.mean))[None]
        losses = np.empty(len(y))
        for block in blocks(len(y), self.precision.size):
            x = X[block]
            P = P[-1] + np.cumsum(x[:, :, None] * x[:, None], axis=0)
            r = r[-1] + np.cumsum(x * (x @ target - y[block])[:, None], axis=0)
            squares = np.vecdot(r, np.linalg.solve(P, r[..., None])[..., 0])
            losses[block] = (squares - np.linalg.slogdet(P / math.tau)[1]) / 2
        return losses

    def losses_if_added(self, target: Array, rows: Rows) -> Array:
        # By Bayes' rule the loss changes by log p(y | x) − log p(y | x, target).
        of_target, of_mean, spread = self._residuals(target, rows)
        return np.asarray(
            self.loss(target) + (of_target - of_mean / (1 + spread) - np.log1p(spread)) / 2
        )

    def loss_gradient(self, target: Array, rows: Rows) -> Array:
        of_target, of_mean, spread = self._residuals(target, rows)
        return np.asarray((of_target - of_mean - spread) / 2)

    def log_predictive(self, examples: Rows) -> Array:
        _, of_mean, spread = self._residuals(self.mean, examples)
        return np.asarray(-(of_mean / (1 + spread) + np.log(self.noise_var * (1 + spread))) / 2)

    def sample(self, target: ArrayLike, size: int, rng: np.random.Generator) -> Rows:
        """Random rows at which the target's line is within `max_response`, and true responses."""
        checks.require_room(size, len(self.mean))
        weights, limit, spread = np.ravel(target), self.max_response, math.sqrt(self.noise_var)
        X = self._random_rows(weights, size, rng)
        y = rng.normal(X @ weights, spread)
        if (outside := np.abs(y) > limit).any():
            y[outside] = truncated_normal(X[outside] @ weights, spread, -limit, limit, rng)
        return X, y

    def marginals(self, target: Array) -> list[Marginal]:
        return [Marginal("weight", target, stats.norm(self.mean, np.sqrt(np.diag(self.cov))))]

    def solve_for(self, problem: Problem, pupils: Sequence[Self], goal: Goal) -> SolverResult:
        free_response = self.bounds is None and self.max_response == math.inf
        if self.region.radius == math.inf or free_response:
            raise ValueError(
                "Without bounds there may be no best lesson, since larger examples teach more at "
                "the same cost. Give the learner finite bounds, or both max_norm and max_response; "
                "or give a pool."
            )
        design, nothing = _Design(problem, pupils, goal), self.check_examples([], "examples")
        found = best_over_sizes(
            problem, design.relaxed, design.at_size, nothing, len(self.mean) + 1
        )
        if found.proved:
            return found
        examples, bound = found.examples, max(found.bound, design.bound_from_tangents())
        is_unproved = beats(bound, problem.impedance_of(examples))
        if is_unproved and _VERY_FEW_ROWS < len(examples[1]) <= _FEW_ROWS:
            examples = design.search(examples)
        return SolverResult(examples, max(bound, design.bound_from_tangents()))

    def _random_rows(self, weights: Array, size: int, rng: np.random.Generator) -> Array:
        """Rows where the line is out of bounds are drawn again or, if that fails, shortened."""
        X = self.region.random(size, rng)
        outside = np.flatnonzero(np.abs(X @ weights) > self.max_response)
        if len(outside):
            spare = self.region.random(min(20 * len(outside) + 200, size + 10_000), rng)
            spare = spare[np.abs(spare @ weights) <= self.max_response][: len(outside)]
            X[outside[: len(spare)]], rest = spare, outside[len(spare) :]
            shares = rng.random(len(rest)) * self.max_response / np.abs(X[rest] @ weights)
            X[rest] = self.region.nearest(X[rest] * shares[:, None])
        return X

    def _residuals(self, target: Array, rows: Rows) -> tuple[Array, Array, Array]:
        """Squared residuals under the target and the mean, and x cov xᵀ; all over the noise."""
        X, y = rows
        of_target, of_mean = ((y - X @ weights) ** 2 for weights in (target, self.mean))
        spread = np.vecdot(X @ self.cov, X)
        return of_target / self.noise_var, of_mean / self.noise_var, spread / self.noise_var


def _checked_bounds(bounds: Any, width: int) -> tuple[Array, Array]:
    low, high = checks.ends(bounds, (width,))
    if np.any(wrong := (low > high) | (low == np.inf) | (high == -np.inf)):
        k = int(np.argmax(wrong))
        raise ValueError(
            f"The bounds of feature {k} (counting from 0) run from {checks.exact(low[k])} to "
            f"{checks.exact(high[k])}. Give all the lows and then all the highs."
        )
    return low, high


def _region(bounds: tuple[Array, Array] | None, max_norm: float, width: int) -> Ball | Box:
    """Where made-up rows may lie."""
    if bounds is None:
        return Ball(max_norm, width)
    if not np.linalg.norm(np.clip(0, *bounds)) < max_norm:
        raise ValueError("No row within the bounds is shorter than max_norm. Raise max_norm.")
    low, high = np.clip(bounds, -max_norm, max_norm)
    if not np.isfinite([low, high]).all():
        raise ValueError("The bounds must be finite, unless max_norm limits the rows too.")
    if not (low.any() or high.any()):
        raise ValueError("The bounds fix every feature at 0, and such rows teach nothing.")
    return Box(low, high, max_norm)


class _Design:
    """The pupils' priors are stacked along the first axis."""

    def __init__(self, problem: Problem, pupils: Sequence[BayesianRegression], goal: Goal) -> None:
        self.problem, self.goal = problem, goal
        self.region, self.max_response = pupils[0].region, pupils[0].max_response
        self.precisions = np.array([pupil.precision for pupil in pupils])
        self.noise_vars = np.array([pupil.noise_var for pupil in pupils])
        self.prior_r = np.array([p.precision @ (problem.target - p.mean) for p in pupils])
        self.eigenvalues = np.linalg.eigvalsh(self.precisions)
        # The starts are those of the average pupil, whose bound holds only in a class of one.
        precision = np.tensordot(goal.weights, self.precisions, 1)
        self.average = precision, goal.weights @ self.noise_vars
        self.alone = len(pupils) == 1
        self.tangents: list[tuple[float, float]] = []

    def relaxed(self, n: float) -> float:
        """The least loss if r were zero and rows could be fractions."""
        bound = self._ball_bound(n, self.region.width)
        if isinstance(self.region, Box) and self.alone and self.region.has_all_corners:
            return max(bound, self.region.relax(self.problem, *self.average, n)[1])
        return bound

    def at_size(self, n: int) -> SizeResult:
        bound = self._ball_bound(n, min(n, self.region.width))
        if isinstance(self.region, Ball):
            X = self.region.d_optimal(*self.average, n)
        else:
            X, of_box = self.region.d_optimal(self.problem, *self.average, n)
            bound = max(bound, of_box) if self.alone else bound
        best, rng = self._with_responses(X), self.problem.rng()
        for jitter in _JITTERS if n <= _FEW_ROWS else _JITTERS[:1]:
            if beats(bound, self._loss(best)) and not self.problem.out_of_time:
                moved = self._within_response_bound(self._jittered(X, jitter, rng))
                best = min(best, self._descend(self._with_responses(moved)), key=self._loss)
        if beats(bound, self._loss(best)):
            best = self._polished(best)
        if beats(bound, self._loss(best)) and n <= _VERY_FEW_ROWS:
            best = self.search(best)
        return SizeResult(self._loss(best), bound, lambda: best)

    def bound_from_tangents(self) -> float:
        """On the impedance at any allowed size, from every lesson that has been polished."""
        problem = self.problem

        def bound(n: float) -> float:
            lines = (intercept + slope * n for intercept, slope in self.tangents)
            return max([self._ball_bound(n, self.region.width), *lines]) + problem.cost * n

        if problem.size is not None:
            return bound(problem.size)
        n = least_size(bound, self.region.width + 1)
        return min(bound(math.floor(n)), bound(math.ceil(n)))

    def search(self, best: Rows) -> Rows:
        """Escape a local minimum: descend from random lessons, and from changes to the best.

        Under a tight bound on responses, rows gather at a few points, and descent cannot move a
        row from one of them to another.
        """
        rng, n, given = self.problem.rng(), len(best[1]), best
        for _ in range(_RESTARTS):
            if not self.problem.out_of_time:
                best = min(best, self._descend(self._random(n, rng)), key=self._loss)
        changes = self._changes(best, rng)
        for _ in range(_CHANGES):
            if self.problem.out_of_time or (start := next(changes, None)) is None:
                break
            rival = self._descend(start)
            if self._loss(rival) < self._loss(best) - _LEAST_GAIN:
                best, changes = rival, self._changes(rival, rng)
        return best if best is given else self._polished(best)

    def _polished(self, lesson: Rows) -> Rows:
        return min(lesson, self._descend(lesson, rough=False), key=self._loss)

    def _changes(self, lesson: Rows, rng: np.random.Generator) -> Iterator[Rows]:
        """The lesson with one example replaced by a copy of another, or by a random one."""
        X, y = lesson
        # (x, y) and (−x, −y) teach the same.
        signed = np.c_[X / self.region.radius, y / (np.abs(y).max() or 1)]
        signed *= np.sign(signed @ rng.standard_normal(signed.shape[1]))[:, None]
        distinct = np.unique(signed.round(2), axis=0, return_index=True)[1]
        for old, new in rng.permutation([(old, new) for old in distinct for new in distinct]):
            changed = X.copy(), y.copy()
            replacement = self._random(1, rng) if old == new else (X[[new]], y[[new]])
            changed[0][[old]], changed[1][[old]] = replacement
            yield self._jittered(changed[0], _JITTERS[0], rng), changed[1]

    def _random(self, n: int, rng: np.random.Generator) -> Rows:
        X = self.region.nearest(self.region.random(n, rng) * rng.random((n, 1)))
        return X, np.clip(X @ self.problem.target, -self.max_response, self.max_response)

    def _jittered(self, X: Array, share: float, rng: np.random.Generator) -> Array:
        return np.asarray(X + rng.normal(0, share * self.region.scales(), X.shape))

    def _ball_bound(self, n: float, rank: int) -> float:
        ball = Ball(self.region.radius, self.region.width)
        return float(
            self.goal.combine(ball.least_losses(self.eigenvalues, self.noise_vars, n, rank))
        )

    def _within_response_bound(self, X: Array) -> Array:
        """The rows, moved along the target until its own responses are within their bound."""
        target, height = self.problem.target, self.max_response
        excess = X @ target - np.clip(X @ target, -height, height)
        return np.asarray(X - np.outer(excess, target / (target @ target or 1)))

    def _with_responses(self, X: Array) -> Rows:
        """The responses nearest the target's line that make the mean r least, clipped."""
        wanted = (self.goal.weights * self.noise_vars) @ self.prior_r
        y = X @ self.problem.target + np.linalg.lstsq(X.T, wanted)[0]
        return X, np.clip(y, -self.max_response, self.max_response)

    def _evened(self, X: Array, y: Array) -> Rows:
        """Only Xᵀy matters, so put the responses on a line if that keeps them within bounds."""
        even = X @ np.linalg.lstsq(X, y)[0]
        return X, even if np.abs(even).max() <= self.max_response else y

    def _loss(self, lesson: Rows) -> float:
        return float(self.goal.combine(self._losses(*lesson)[0]))

    def _posteriors(self, X: Array, y: Array, among: Among = EVERYONE) -> tuple[Array, Array]:
        """Each pupil's P and r."""
        noise, residuals = self.noise_vars[among, None], X @ self.problem.target - y
        P = self.precisions[among] + X.T @ X / noise[:, None]
        return P, self.prior_r[among] + X.T @ residuals / noise

    def _add_tangents(self, lesson: Rows, weights: Array) -> None:
        """Bounds on the weighted mean loss that know the priors' means and the responses' bound.

        For any normal belief q, here the posterior N(w* + misses, covs), Jensen's inequality gives

            loss ≥ −KL(q ‖ prior) − log prior(w*) + Σ (E_q log p(y | x, w) − log p(y | x, w*)).

        With e = y − x·w*, an example's term, averaged over the pupils, is e (a·x) − xᵀHx / 2. Its
        least over all examples makes the bound a line in their number.
        """
        P, r = self._posteriors(*lesson)
        covs, shares, target = np.linalg.inv(P), weights / self.noise_vars, self.problem.target
        misses = -np.vecdot(covs, r[:, None])

        def add(misses: Array, slope: float) -> None:
            pulled = np.vecdot(self.precisions, misses[:, None]) + 2 * self.prior_r
            expected = np.vecdot(misses, pulled) + (self.precisions * covs).sum(axis=(1, 2))
            intercept = weights @ (np.linalg.slogdet(math.tau * math.e * covs)[1] - expected) / 2
            if np.isfinite([intercept, slope]).all():
                self.tangents.append((float(intercept), slope))

        # Shifting every mean so that a = 0 gives a bound that holds for responses of any size.
        a = shares @ misses
        centred = misses - a / shares.sum()
        add(centred, _least_of_concave(_second_moments(shares, centred, covs), self.region))
        if self.max_response < math.inf:
            B = _second_moments(shares, misses, covs) + np.outer(a, target) + np.outer(target, a)
            add(misses, _least_in_a_ball(-B / 2, self.max_response * a, self.region.radius))

    def _losses(self, X: Array, y: Array, among: Among = EVERYONE) -> tuple[Array, Array, Array]:
        """Each pupil's loss, and its gradients in X and in y."""
        noise, target = self.noise_vars[among, None, None], self.problem.target
        (P, r), residuals = self._posteriors(X, y, among), X @ target - y
        cov = np.linalg.inv(P)
        miss = np.vecdot(cov, r[:, None])
        losses = (np.vecdot(r, miss) - np.linalg.slogdet(P / math.tau)[1]) / 2
        errors = (miss @ X.T)[..., None]
        of_X = (residuals[:, None] - errors) * miss[:, None] + errors * target - X @ cov
        return losses, of_X / noise, -errors / noise

    def _descend(self, lesson: Rows, *, rough: bool = True) -> Rows:
        """The variables are each row's response, in units of their bound, and the region's."""
        X, y = lesson
        unit = self.max_response
        if unit == math.inf:
            unit = max(np.abs(y).max(), math.sqrt(self.average[1]))

        def losses(z: Array, among: Among) -> tuple[Array, Array]:
            X, chain = self.region.rows(z[:, 1:])
            values, of_X, of_y = self._losses(X, unit * z[:, 0], among)
            return values, np.concatenate([unit * of_y, chain(of_X)], axis=-1)

        z, low, high = self.region.variables(X)
        limit = self.max_response / unit
        box = np.append(-limit, low), np.append(limit, high)
        z, weights = self.goal.minimise(self.problem, losses, np.c_[y / unit, z], *box, rough=rough)
        z = np.select([np.abs(z - end) < _ROUNDING for end in box], box, z)
        end = self._evened(self.region.rows(z[:, 1:])[0], unit * z[:, 0])
        if not rough:
            self._add_tangents(end, weights)
        return end


def _second_moments(shares: Array, misses: Array, covs: Array) -> Array:
    return np.asarray((misses.T * shares) @ misses + np.tensordot(shares, covs, 1))


def _least_of_concave(H: Array, region: Ball | Box) -> float:
    """Of −xᵀHx / 2: along the top eigenvector of H, or at a corner."""
    most = region.radius**2 * np.linalg.eigvalsh(H)[-1]
    if isinstance(region, Box) and region.has_all_corners:
        most = min(most, np.vecdot(region.corners @ H, region.corners).max())
    return float(-most / 2)


def _least_in_a_ball(B: Array, b: Array, radius: float) -> float:
    """Of xᵀBx + b·x. For any λ ≥ 0 with B + λI > 0, it is at least −bᵀ(B + λI)⁻¹b / 4 − λ r²."""
    values, vectors = np.linalg.eigh(B)
    floor = max(-values[0], 0)
    values, squares = values + floor, (b @ vectors) ** 2 / 4
    extra = bisect(
        lambda t: np.sum(squares / (values + t) ** 2) <= radius**2, 0.0, np.linalg.norm(b) / radius
    )
    return float(-np.sum(squares / (values + extra)) - (floor + extra) * radius**2)
