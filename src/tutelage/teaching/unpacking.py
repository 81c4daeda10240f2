"""Step 2 for any conjugate learner: move examples until a function of their statistics is least."""

from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np

from tutelage.teaching import limits, relaxation
from tutelage.teaching.arrays import Array
from tutelage.teaching.numerics import descend, gradient_by_differences
from tutelage.teaching.problem import Problem, beats

Objective = Callable[[Array], float]

_DIFFERENCE_STEP = 1e-6


def match(problem: Problem, n: int, s: Array) -> Array:
    """Minimise |s − Σ T(x)|² over n examples, from a sample of the target."""
    learner = problem.learner
    sample = np.reshape(
        learner.sample(problem.target, n, problem.rng()), (n, *learner.domain.shape)
    )
    return _improve(problem, learner.domain.clip(sample), lambda t: float(np.sum((t - s) ** 2)))


def polish(problem: Problem, examples: Array) -> Array:
    """Minimise the impedance itself, from these examples."""
    return _improve(problem, examples, partial(relaxation.objective, problem, len(examples)))


def _improve(problem: Problem, examples: Array, objective: Objective) -> Array:
    move = _step_whole_numbers if problem.learner.domain.integer else _slide
    return move(problem, examples, objective)


def _slide(problem: Problem, examples: Array, objective: Objective) -> Array:
    """Descend by the chain rule. T acts on each example alone, so all are nudged at once."""
    learner, domain = problem.learner, problem.learner.domain
    unit = float(examples.std() or np.abs(examples).max() or 1)

    def value_and_gradient(scaled: Array) -> tuple[float, Array]:
        x = domain.clip(unit * scaled)
        s = learner.total(x)
        by_statistic, gradient = gradient_by_differences(objective, s), np.zeros(x.shape)
        for axis in np.ndindex(domain.shape):
            column, step = (slice(None), *axis), np.zeros(x.shape)
            step[column] = _DIFFERENCE_STEP * np.maximum(np.abs(x[column]), 1e-3 * unit)
            up, down = domain.clip(x + step), domain.clip(x - step)
            rise = (learner.features(up) - learner.features(down)) @ by_statistic
            gradient[column] = rise / (up - down)[column]
        # L-BFGS-B backs away from a high value, but gives up at an infinite one.
        return min(objective(s), ceiling), np.nan_to_num(unit * gradient, posinf=0, neginf=0)

    ceiling = 10 * abs(objective(learner.total(examples))) + 10
    moved = descend(
        problem, value_and_gradient, examples / unit, domain.low / unit, domain.high / unit
    )
    return np.asarray(domain.clip(unit * moved))


def _step_whole_numbers(problem: Problem, examples: Array, objective: Objective) -> Array:
    """Make the best change to one example, and to its copies while that helps; then again."""
    learner, examples = problem.learner, examples.copy()
    s = learner.total(examples)
    value = objective(s)
    while not problem.late:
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
    if domain.cardinality <= limits.STATISTICS:
        values = domain.values()
        old, new = np.indices((len(present), len(values))).reshape(2, -1)
        return present[old], values[new]
    strides = 2 ** np.arange(int(np.abs(present).max()).bit_length() + 2)
    axes = np.eye(domain.width).reshape(domain.width, *domain.shape)
    steps = np.array([stride * axis for stride, axis in product([*strides, *-strides], axes)])
    old, step = np.indices((len(present), len(steps))).reshape(2, -1)
    return present[old], domain.clip(present[old] + steps[step])
