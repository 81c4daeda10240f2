"""Step 1 for any conjugate learner and any effort: the best real statistics at a given n."""

from contextlib import suppress

import numpy as np
from scipy.optimize import Bounds, minimize

from tutelage.teaching import capacity
from tutelage.teaching.arrays import Array
from tutelage.teaching.problem import Problem, beats

# Draws from the target, which give the optimiser its start and its units.
_DRAWS = 200
_RESTARTS = 8


def objective(problem: Problem, n: float, s: Array) -> float:
    """Loss plus the effort function; infinite where s gives no posterior."""
    loss = problem.learner.loss_after(problem.target, n, s)
    value = loss + problem.effort_at(n, s) if np.isfinite(loss) else np.inf
    return float(np.inf if np.isnan(value) else value)


def minimise(problem: Problem, n: float) -> tuple[Array, float]:
    """The best s that n examples might sum to, and its value; minus infinity if time ran out."""
    learner = problem.learner
    if learner.n_statistics > capacity.STATISTICS:
        raise ValueError(
            f"There are {learner.n_statistics:,} statistics, and the general optimiser takes "
            f"{capacity.STATISTICS:,}. Give a cost in place of an effort function, or a pool."
        )
    draws = learner.features(learner.sample(problem.target, _DRAWS, problem.rng()))
    if learner.n_statistics > 1 and learner.domain.cardinality <= capacity.STATISTICS:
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
        if problem.out_of_time:
            raise TimeoutError
        return objective(problem, n, np.clip(z + unit * steps, *box) @ basis)

    z, best = start, objective(problem, n, start @ basis)
    constraints = [] if total is None else [{"type": "eq", "fun": np.sum, "jac": np.ones_like}]
    with suppress(TimeoutError):
        for _ in range(_RESTARTS):
            result = minimize(
                value,
                np.zeros(len(z)),
                method="SLSQP",
                jac="3-point",
                bounds=Bounds((box[0] - z) / unit, (box[1] - z) / unit),
                constraints=constraints,
                options={"ftol": 1e-12, "maxiter": 200},
            )
            converged = not beats(result.fun, best)
            if result.fun < best:
                z, best = np.clip(z + unit * result.x, *box), float(result.fun)
            if converged:
                return z @ basis, best
    return z @ basis, -np.inf
