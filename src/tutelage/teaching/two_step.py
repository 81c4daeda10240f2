"""Relax, then unpack: once, as Zhu (2013) does, or at every size that might be best."""

import math
from functools import partial
from itertools import combinations

import numpy as np

from tutelage.teaching import limits, relaxation, unpacking
from tutelage.teaching.arrays import Array
from tutelage.teaching.problem import Problem, Solution, beats
from tutelage.teaching.sizes import Attempt, best_over_sizes, least_size

_NO_BOUND = "An effort function may not be convex, so no lower bound is claimed."
# With a free size, the statistics of every size tried are enumerated if there are this few.
_FEW_LESSONS = 500


def as_published(problem: Problem) -> Solution:
    """Minimise over real n and s, round n, and find examples whose statistics are near s."""
    learner = problem.learner
    if problem.size == 0:
        return Solution(_nothing(problem), proved=True)
    width = learner.domain.width
    n = problem.size or least_size(lambda n: _relax(problem, n)[1] + problem.cost * n, width)
    limits.require_room(n, width)
    s, value = _relax(problem, n)
    s = learner.recounted(s, round(n) - n)
    examples = learner.unpack(problem, round(n), s) if round(n) else _nothing(problem)
    if problem.effort is not None:
        return Solution(examples, note=_NO_BOUND)
    bound = value + problem.cost * n
    # The least may lie at n = 0, which the search over n only approaches.
    if problem.size is None:
        bound = min(bound, learner.loss(problem.target))
    return Solution(examples, -math.inf if problem.late else bound)


def at_every_size(problem: Problem) -> Solution:
    """The best attainable statistics at each whole n that the relaxation does not rule out."""
    learner = problem.learner
    best = best_over_sizes(
        problem,
        lambda n: _relax(problem, n)[1],
        partial(learner.attain if problem.effort is None else attempt, problem),
        _nothing(problem),
        learner.domain.width,
    )
    if best.proved:
        return best
    published = as_published(problem)
    examples = min(best.examples, published.examples, key=problem.impedance_of)
    return Solution(examples, best.bound, note=published.note)


def attempt(problem: Problem, n: int) -> Attempt:
    """The general way at one size: enumerate a few lessons, or relax, unpack and polish."""
    learner = problem.learner
    most = _FEW_LESSONS if problem.size is None else limits.SUBSETS
    kinds = learner.domain.cardinality
    if kinds <= limits.STATISTICS and math.comb(n + int(kinds) - 1, int(kinds) - 1) <= most:
        return _enumerate(problem, n)
    s, bound = _relax(problem, n)
    examples = unpacking.polish(problem, learner.unpack(problem, n, s))
    value = relaxation.objective(problem, n, learner.total(examples))
    # Examples that score below the relaxation show that its optimiser stopped short.
    trusted = problem.effort is None and not beats(value, bound)
    return Attempt(value, bound if trusted else -math.inf, lambda: examples)


def _enumerate(problem: Problem, n: int) -> Attempt:
    """Each way to share n among the possible examples is a placing of bars among n stars."""
    values = problem.learner.domain.values()
    places = n + len(values) - 1
    bars = np.array(list(combinations(range(places), len(values) - 1)), dtype=int)
    counts = np.diff(bars, axis=1, prepend=-1, append=places) - 1
    scores = [
        relaxation.objective(problem, n, s) for s in counts @ problem.learner.features(values)
    ]
    best = counts[np.argmin(scores)]
    return Attempt(
        min(scores), min(scores), lambda: problem.rng().permutation(np.repeat(values, best, axis=0))
    )


def _relax(problem: Problem, n: float) -> tuple[Array, float]:
    relax = problem.learner.relax if problem.effort is None else relaxation.minimise
    return relax(problem, n)


def _nothing(problem: Problem) -> Array:
    return np.asarray(problem.learner.check_examples([], "examples"))
