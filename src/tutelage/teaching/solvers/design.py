"""The best rows and responses for one regression learner, or for a class of them.

With P = P0 + XᵀX / σ² and r = P0 (w* − m0) + Xᵀ(X w* − y) / σ², twice the loss is
rᵀ P⁻¹ r − log |P / 2π|. A D-optimal X makes the second term least. If responses within their bound
can then make r zero, the lesson is proved; otherwise X and y descend together.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tutelage.teaching.arrays import Array
from tutelage.teaching.problem import Problem, SolverResult, beats
from tutelage.teaching.solvers.goal import EVERYONE, ONE_LEARNER, Among, Goal
from tutelage.teaching.solvers.numerics import bisect
from tutelage.teaching.solvers.regions import Ball, Box
from tutelage.teaching.solvers.sizes import SizeResult, best_over_sizes, least_size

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


def best_design(problem: Problem, pupils: Sequence[Any], goal: Goal = ONE_LEARNER) -> SolverResult:
    """`pupils` are `BayesianRegression` learners with the same bounds."""
    first = pupils[0]
    if first.region.radius == math.inf or (first.bounds is None and first.max_response == math.inf):
        raise ValueError(
            "Without bounds there may be no best lesson, since larger examples teach more at the "
            "same cost. Give the learner finite bounds, or both max_norm and max_response; or give "
            "a pool."
        )
    design, nothing = _Design(problem, pupils, goal), first.check_examples([], "examples")
    found = best_over_sizes(problem, design.relaxed, design.at_size, nothing, len(first.mean) + 1)
    if found.proved:
        return found
    examples, bound = found.examples, max(found.bound, design.bound_from_tangents())
    is_unproved = beats(bound, problem.impedance_of(examples))
    if is_unproved and _VERY_FEW_ROWS < len(examples[1]) <= _FEW_ROWS:
        examples = design.search(examples)
    return SolverResult(examples, max(bound, design.bound_from_tangents()))


class _Design:
    """The pupils' priors are stacked along the first axis."""

    def __init__(self, problem: Problem, pupils: Sequence[Any], goal: Goal) -> None:
        self.problem, self.goal = problem, goal
        self.region: Ball | Box = pupils[0].region
        self.max_response: float = pupils[0].max_response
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
