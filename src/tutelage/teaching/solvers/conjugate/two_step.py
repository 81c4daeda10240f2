"""Relax, then unpack: once, as Zhu (2013) does, or at every size that might be best."""

import math
from functools import partial
from itertools import combinations

import numpy as np

from tutelage.teaching import capacity
from tutelage.teaching.arrays import Array
from tutelage.teaching.problem import Problem, SolverResult, beats
from tutelage.teaching.solvers.conjugate import relaxation, unpacking
from tutelage.teaching.solvers.sizes import SizeResult, best_over_sizes, least_size

_NO_BOUND = "An effort function may not be convex, so no lower bound is claimed."
# With a free size, the statistics of every size tried are enumerated if there are this few.
_FEW_LESSONS = 500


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
    examples = unpacking.polish(problem, learner.unpack(problem, n, s))
    value = relaxation.objective(problem, n, learner.total(examples))
    # Examples that score below the relaxation show that its optimiser stopped short.
    trusted = problem.effort is None and not beats(value, bound)
    return SizeResult(value, bound if trusted else -math.inf, lambda: examples)


def attain_one_statistic(problem: Problem, n: int) -> SizeResult:
    """Exact where s is one number, and every real or whole number in its range is attainable."""
    learner = problem.learner
    s, loss = learner.relax(problem, n)
    if learner.domain.integer:  # the loss is convex in s
        nearest = (np.floor(s), np.ceil(s))
        loss, whole = min((learner.loss_after(problem.target, n, t), t[0]) for t in nearest)
        s = np.array([whole])
    return SizeResult(loss, loss, lambda: learner.unpack(problem, n, s))


def _enumerate(problem: Problem, n: int) -> SizeResult:
    """Score every way to share n among the possible examples, listed by stars and bars."""
    values = problem.learner.domain.values()
    places = n + len(values) - 1
    bars = np.array(list(combinations(range(places), len(values) - 1)), dtype=int)
    counts = np.diff(bars, axis=1, prepend=-1, append=places) - 1
    scores = [
        relaxation.objective(problem, n, s) for s in counts @ problem.learner.features(values)
    ]
    best = counts[np.argmin(scores)]
    return SizeResult(
        min(scores), min(scores), lambda: problem.rng().permutation(np.repeat(values, best, axis=0))
    )


def _relax(problem: Problem, n: float) -> tuple[Array, float]:
    relax = problem.learner.relax if problem.effort is None else relaxation.minimise
    return relax(problem, n)


def _no_examples(problem: Problem) -> Array:
    return np.asarray(problem.learner.check_examples([], "examples"))
