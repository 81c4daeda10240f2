"""Step 2 for any conjugate learner: move examples until a function of their statistics is least."""

from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np

from tutelage.teaching import capacity
from tutelage.teaching.arrays import Array
from tutelage.teaching.problem import Problem, beats
from tutelage.teaching.solvers.conjugate import relaxation
from tutelage.teaching.solvers.example_descent import DRAWS, descend_examples
from tutelage.teaching.solvers.numerics import gradient_by_differences

Objective = Callable[[Array], float]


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
