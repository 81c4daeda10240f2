"""Step 1 for any conjugate learner and any effort: the best real statistics at a given n."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.optimize import Bounds, minimize

from tutelage.teaching import limits
from tutelage.teaching.arrays import Array
from tutelage.teaching.problem import Problem, beats

if TYPE_CHECKING:
    from tutelage.teaching.conjugate import Conjugate

# Draws from the target, which give the optimiser its start and its units.
_DRAWS = 200
_RESTARTS = 8
_PROBES = np.geomspace(1e-9, 1e9, 400)


def objective(problem: Problem, n: float, s: Array) -> float:
    """Loss plus the effort function; infinite where s gives no posterior."""
    loss = problem.learner.loss_after(problem.target, n, s)
    value = loss + problem.effort_at(n, s) if np.isfinite(loss) else np.inf
    return float(np.inf if np.isnan(value) else value)


def minimise(problem: Problem, n: float) -> tuple[Array, float]:
    """The best s that n examples might sum to, and its value; minus infinity if time ran out."""
    learner = problem.learner
    if learner.n_statistics > limits.STATISTICS:
        raise ValueError(
            f"There are {learner.n_statistics:,} statistics, and the general optimiser takes "
            f"{limits.STATISTICS:,}. Give a cost in place of an effort function, or a pool."
        )
    draws = learner.features(learner.sample(problem.target, _DRAWS, problem.rng()))
    if learner.n_statistics > 1 and learner.domain.cardinality <= limits.STATISTICS:
        # s is a mixture of the statistics of the few possible examples, with n in all.
        basis = learner.features(learner.domain.values())
        start, unit = np.full(len(basis), n / len(basis)), np.full(len(basis), np.sqrt(n))
        low, high, total = np.zeros(len(basis)), np.full(len(basis), n), n
    else:
        basis, spread = np.eye(learner.n_statistics), draws.std(axis=0)
        start, unit = n * draws.mean(axis=0), np.sqrt(n + 1) * np.where(spread > 0, spread, 1)
        (low, high), total = (n * end for end in learner.statistic_range()), None
    return _minimise(problem, n, basis, np.clip(start, low, high), unit, (low, high), total)


def _minimise(
    problem: Problem,
    n: float,
    basis: Array,
    start: Array,
    unit: Array,
    box: tuple[Array, Array],
    total: float | None,
) -> tuple[Array, float]:
    """Over s = z @ basis, with z in the box and, if a total is given, summing to it."""

    def value(steps: Array) -> float:
        if problem.late:
            raise TimeoutError
        return objective(problem, n, np.clip(z + unit * steps, *box) @ basis)

    z, best = start, objective(problem, n, start @ basis)
    kept = [] if total is None else [{"type": "eq", "fun": np.sum, "jac": np.ones_like}]
    with suppress(TimeoutError):
        for _ in range(_RESTARTS):
            result = minimize(
                value,
                np.zeros(len(z)),
                method="SLSQP",
                jac="3-point",
                bounds=Bounds((box[0] - z) / unit, (box[1] - z) / unit),
                constraints=kept,
                options={"ftol": 1e-12, "maxiter": 200},
            )
            settled = not beats(result.fun, best)
            if result.fun < best:
                z, best = np.clip(z + unit * result.x, *box), float(result.fun)
            if settled:
                return z @ basis, best
    return z @ basis, -np.inf


def probed_range(learner: "Conjugate") -> tuple[Array, Array]:
    """The range of each statistic, as far as trying examples can tell it.

    A small domain is tried whole. On a line, a statistic is bounded if it is at its extreme at an
    end of the domain, among examples of every magnitude.
    """
    domain, unbounded = learner.domain, np.full(learner.n_statistics, np.inf)
    if domain.cardinality <= limits.SUBSETS:
        values = learner.features(domain.values())
        return values.min(axis=0), values.max(axis=0)
    ends: Any = np.array([domain.low, domain.high])
    if domain.shape or not np.isfinite(ends).any():
        return -unbounded, unbounded
    ends = ends[np.isfinite(ends)]
    inside = np.append(ends[:, None] + [*_PROBES, *-_PROBES], np.linspace(ends[0], ends[-1], 400))
    at_ends, values = (learner.features(domain.clip(points)) for points in (ends, inside))
    low, high = at_ends.min(axis=0), at_ends.max(axis=0)
    return (
        np.where(low <= values.min(axis=0), low, -np.inf),
        np.where(high >= values.max(axis=0), high, np.inf),
    )
