"""Relax, then unpack: once, as Zhu (2013) does, or at every size that might be best.

Step 1 finds the best real statistics s at a given n. Step 2 moves examples until theirs match.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import combinations, product

import numpy as np
from scipy.optimize import Bounds, minimize

from tutelage.teaching import capacity
from tutelage.teaching.arrays import Array
from tutelage.teaching.problem import Problem, SolverResult, beats
from tutelage.teaching.solvers.goal import Among
from tutelage.teaching.solvers.numerics import (
    DIFFERENCE_STEP,
    DRAWS,
    descend_examples,
    gradient_by_differences,
)
from tutelage.teaching.solvers.sizes import SizeResult, best_over_sizes, least_size

_NO_BOUND = "An effort function may not be convex, so no lower bound is claimed."
# With a free size, the statistics of every size tried are enumerated if there are this few.
_FEW_LESSONS = 500
# Draws from the target, which give the optimiser its start and its units.
_DRAWS = 200
_RESTARTS = 8
Objective = Callable[[Array], float]


def published_method(problem: Problem) -> SolverResult:
    """Minimise over real n and s, round n, and find examples whose statistics are near s."""
    learner = problem.learner
    if problem.size == 0:
        return SolverResult(_no_examples(problem), proved=True)
    width = learner.domain.width
    n = problem.size or least_size(lambda n: _relax(problem, n)[1] + problem.cost * n, width)
    capacity.require_room(n, width)
    s, value = _relax(problem, n)
    s = learner.recounted(s, round(n) - n)
    examples = learner.unpack(problem, round(n), s) if round(n) else _no_examples(problem)
    if problem.effort is not None:
        return SolverResult(examples, note=_NO_BOUND)
    bound = value + problem.cost * n
    # The least may lie at n = 0, which the search over n only approaches.
    if problem.size is None:
        bound = min(bound, learner.loss(problem.target))
    return SolverResult(examples, -math.inf if problem.out_of_time else bound)


def at_every_size(problem: Problem) -> SolverResult:
    """The best attainable statistics at each whole n that the relaxation does not rule out."""
    learner = problem.learner
    best = best_over_sizes(
        problem,
        lambda n: _relax(problem, n)[1],
        partial(learner.attain if problem.effort is None else attempt, problem),
        _no_examples(problem),
        learner.domain.width,
    )
    if best.proved:
        return best
    published = published_method(problem)
    examples = min(best.examples, published.examples, key=problem.impedance_of)
    return SolverResult(examples, best.bound, note=published.note)


def attempt(problem: Problem, n: int) -> SizeResult:
    """The general method at one size: enumerate a few lessons, or relax, unpack and polish."""
    learner = problem.learner
    most = _FEW_LESSONS if problem.size is None else capacity.SUBSETS
    kinds = learner.domain.cardinality
    if kinds <= capacity.STATISTICS and math.comb(n + int(kinds) - 1, int(kinds) - 1) <= most:
        return _enumerate(problem, n)
    s, bound = _relax(problem, n)
    examples = _polished(problem, learner.unpack(problem, n, s))
    value = _value(problem, n, learner.total(examples))
    # Examples that score below the relaxation show that its optimiser stopped short.
    trusted = problem.effort is None and not beats(value, bound)
    return SizeResult(value, bound if trusted else -math.inf, lambda: examples)


def unpacked(problem: Problem, n: int, s: Array, bound: float) -> SizeResult:
    """For statistics that n examples can have exactly."""
    loss = problem.learner.loss_after(problem.target, n, s)
    return SizeResult(loss, bound, lambda: problem.learner.unpack(problem, n, s))


def attain_one_statistic(problem: Problem, n: int) -> SizeResult:
    """Exact where s is one number, and every real or whole number in its range is attainable."""
    learner = problem.learner
    s, loss = learner.relax(problem, n)
    if learner.domain.integer:  # the loss is convex in s
        nearest = (np.floor(s), np.ceil(s))
        loss, whole = min((learner.loss_after(problem.target, n, t), t[0]) for t in nearest)
        s = np.array([whole])
    return unpacked(problem, n, s, loss)


def _enumerate(problem: Problem, n: int) -> SizeResult:
    """Score every way to share n among the possible examples, listed by stars and bars."""
    values = problem.learner.domain.values()
    places = n + len(values) - 1
    bars = np.array(list(combinations(range(places), len(values) - 1)), dtype=int)
    counts = np.diff(bars, axis=1, prepend=-1, append=places) - 1
    scores = [_value(problem, n, s) for s in counts @ problem.learner.features(values)]
    best = counts[np.argmin(scores)]
    return SizeResult(
        min(scores), min(scores), lambda: problem.rng().permutation(np.repeat(values, best, axis=0))
    )


def _relax(problem: Problem, n: float) -> tuple[Array, float]:
    relax = problem.learner.relax if problem.effort is None else best_statistics
    return relax(problem, n)


def _no_examples(problem: Problem) -> Array:
    return np.asarray(problem.learner.check_examples([], "examples"))


def _value(problem: Problem, n: float, s: Array) -> float:
    """Loss plus the effort function; infinite where s gives no posterior."""
    loss = problem.learner.loss_after(problem.target, n, s)
    value = loss + problem.effort_at(n, s) if np.isfinite(loss) else np.inf
    return float(np.inf if np.isnan(value) else value)


def best_statistics(problem: Problem, n: float) -> tuple[Array, float]:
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
    return _minimise_in_a_box(
        problem, n, basis, np.clip(start, low, high), unit, (low, high), total
    )


def _minimise_in_a_box(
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
        return _value(problem, n, np.clip(z + unit * steps, *box) @ basis)

    z, best = start, _value(problem, n, start @ basis)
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


def best_statistics_for_worst(problem: Problem, n: float) -> tuple[Array, float]:
    """The best real s, and a bound.

    The general optimiser can stop at a kink, where two pupils tie. So the bound is that of the
    weighted mean that is least at the same s, which is smooth.
    """
    room = problem.learner

    def of_mean(weights: Array) -> tuple[Array, float]:
        return best_statistics(replace(problem, learner=room.mean_under(weights)), n)

    start, _ = of_mean(room.goal.weights)
    unit, axes = np.sqrt(np.abs(start) + 1), np.eye(len(start))
    low, high = (n * end / unit for end in room.statistic_range())

    def losses(z: Array, among: Among) -> tuple[Array, Array]:
        step = DIFFERENCE_STEP * (1 + np.abs(z))
        up, down = np.minimum(z + step * axes, high), np.maximum(z - step * axes, low)
        points = unit * np.vstack([z, up, down])
        values = room.pupil_losses(problem.target, np.full(len(points), n), points)[:, among]
        rises = (values[1 : len(z) + 1] - values[len(z) + 1 :]).T / np.diag(up - down)
        return values[0], np.nan_to_num(rises, posinf=0, neginf=0)

    _, weights = room.goal.minimise(problem, losses, start / unit, low, high)
    s, bound = of_mean(weights)
    return min(s, start, key=lambda sums: room.loss_after(problem.target, n, sums)), bound


def matching_examples(problem: Problem, n: int, s: Array) -> Array:
    """Minimise |s − Σ T(x)|² over n examples, from a sample of the target."""
    learner = problem.learner
    sample = np.reshape(
        learner.sample(problem.target, n, problem.rng()), (n, *learner.domain.shape)
    )
    return _improve(problem, learner.domain.clip(sample), lambda t: float(np.sum((t - s) ** 2)))


def _polished(problem: Problem, examples: Array) -> Array:
    """Minimise the impedance itself, from these examples."""
    return _improve(problem, examples, partial(_value, problem, len(examples)))


def _improve(problem: Problem, examples: Array, objective: Objective) -> Array:
    move = _step_whole_numbers if problem.learner.domain.integer else _descend
    return move(problem, examples, objective)


def _descend(problem: Problem, examples: Array, objective: Objective) -> Array:
    def with_gradient(s: Array) -> tuple[float, Array]:
        return objective(s), gradient_by_differences(objective, s)

    draws = problem.learner.sample(problem.target, DRAWS, problem.rng())
    return descend_examples(
        problem, examples, np.ones(len(examples)), draws, problem.learner.features, with_gradient
    )


def _step_whole_numbers(problem: Problem, examples: Array, objective: Objective) -> Array:
    """Make the best change to one example, and to its copies while that helps; then again."""
    learner, examples = problem.learner, examples.copy()
    s = learner.total(examples)
    value = objective(s)
    while not problem.out_of_time:
        old, new = _changes(problem, np.unique(examples, axis=0))
        shifts = learner.features(new) - learner.features(old)
        distinct = np.unique(shifts, axis=0, return_index=True)[1]
        best = min(distinct, key=lambda change: objective(s + shifts[change]))
        before = value
        for row in np.flatnonzero((examples == old[best]).reshape(len(examples), -1).all(axis=1)):
            if not beats(trial := objective(s + shifts[best]), value):
                break
            examples[row], s, value = new[best], s + shifts[best], trial
        if value == before:
            break
    return examples


def _changes(problem: Problem, present: Array) -> tuple[Array, Array]:
    """Pairs of an example and what it might become: any other, or one a power of two away."""
    domain = problem.learner.domain
    if domain.cardinality <= capacity.STATISTICS:
        values = domain.values()
        old, new = np.indices((len(present), len(values))).reshape(2, -1)
        return present[old], values[new]
    strides = 2 ** np.arange(int(np.abs(present).max()).bit_length() + 2)
    axes = np.eye(domain.width).reshape(domain.width, *domain.shape)
    steps = np.array([stride * axis for stride, axis in product([*strides, *-strides], axes)])
    old, step = np.indices((len(present), len(steps))).reshape(2, -1)
    return present[old], domain.clip(present[old] + steps[step])
