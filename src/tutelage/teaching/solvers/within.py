"""The option `within`: the fewest examples that put enough posterior mass near the target."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import betainc, betaln, gammainc, gammaincc, gammaln, log_ndtr, xlog1py, xlogy

from tutelage.teaching import checks
from tutelage.teaching.arrays import Array
from tutelage.teaching.problem import Problem, SolverResult, beats
from tutelage.teaching.solvers.numerics import minimise_unimodal

# An end of the interval that lies outside the parameter's range is brought this near its edge.
_EDGE = 1e-12
_LARGEST_BLOCK = 2**10
_SWAPS = 10


def fewest_numbers(problem: Problem) -> SolverResult:
    """For a learner of one number, whose statistic is the example itself, or a class of them.

    It has `support`, `best_sum` and `interval_loss`, as a `ScalarFamily` does.
    """
    return _made_up(problem) if problem.pool is None else _from_a_pool(problem)


def least_real_size(problem: Problem) -> int:
    """The least n at which a real s is enough.

    With real s the best mass never falls as n grows, since one more example can have the same
    likelihood at both ends of the interval, and so more inside it than outside.
    """

    def is_enough(size: int) -> bool:
        n = np.array([size])
        return bool(_loss(problem, n, _best_real(problem, n))[0] <= required_loss(problem))

    high = 1
    while not is_enough(high):
        checks.require_room(high)
        high *= 2
    return bisect_left(range(high), True, key=is_enough)


def _made_up(problem: Problem) -> SolverResult:
    """From the least n at which a real s is enough, go on to the least with an attainable s."""
    learner = problem.learner
    if np.any((problem.target < learner.domain.low) | (problem.target > learner.domain.high)):
        raise ValueError("within needs a target inside the bounds. Widen them.")
    for n in _size_blocks(least_real_size(problem), checks.MOST_EXAMPLES):
        s = _attainable(problem, n, _best_real(problem, n))
        if (enough := _loss(problem, n, s) <= required_loss(problem)).any():
            size, total = int(n[enough][0]), s[enough][:1]
            nothing = learner.check_examples([], "examples")
            examples = learner.unpack(problem, size, total) if size else nothing
            losses = _running_losses(problem, examples)
            return with_caution(problem, SolverResult(examples, proved=True, losses=losses))
    raise checks.too_large(checks.MOST_EXAMPLES)


def _from_a_pool(problem: Problem) -> SolverResult:
    """The sum of n rows lies between those of the n least and the n greatest.

    The best sum in that range rules out most sizes. At the others, rows are matched to it.
    """
    order = np.argsort(np.ravel(problem.pool), kind="stable")
    values = np.ravel(problem.pool)[order].astype(float)
    totals = np.append(0, np.cumsum(values))
    at_least, least, best = None, math.inf, math.inf
    for n in _size_blocks(0, len(values)):
        wanted = _attainable(
            problem, n, _best_real(problem, n, (totals[n], totals[-1] - totals[::-1][n]))
        )
        bounds = _loss(problem, n, wanted)
        for place in np.flatnonzero(bounds <= required_loss(problem)):
            size = int(n[place])
            rows, exhaustive = _rows_near(problem, values, totals, size, wanted[place])
            loss = bounds[place] = _loss(problem, size, values[rows].sum(keepdims=True))[0]
            best = min(best, loss)
            if loss <= required_loss(problem):
                ideal = not beats(_loss(problem, size, wanted[[place]])[0], loss)
                proved = at_least is None and (exhaustive or ideal)
                chosen = order[_in_teaching_order(problem, values, rows)]
                losses = _running_losses(problem, problem.pool[chosen])
                result = replace(problem.rows(chosen, proved=proved), losses=losses)
                return with_caution(problem, result, size if at_least is None else at_least)
            if at_least is None and not exhaustive:
                at_least = size
        least = min(least, bounds.min())
    raise not_enough(problem, least if at_least is None else best, proved=at_least is None)


def _rows_near(
    problem: Problem, values: Array, totals: Array, size: int, wanted: float
) -> tuple[Array, bool]:
    """Places in the sorted values whose sum is near `wanted`, and whether every set was tried."""
    if min(size, len(values) - size) < 16 and math.comb(len(values), size) <= checks.MOST_SUBSETS:
        subsets = np.array(list(combinations(range(len(values)), size)), dtype=np.intp)
        return subsets[np.argmin(_loss(problem, size, values[subsets].sum(axis=1)))], True
    # Start from the run of neighbours with the nearest sum, and swap one row at a time.
    start = int(np.argmin(np.abs(totals[size:] - totals[: len(totals) - size] - wanted)))
    rows = np.arange(start, start + size)
    for _ in range(_SWAPS):
        unused, gap = np.setdiff1d(np.arange(len(values)), rows), wanted - values[rows].sum()
        above = np.searchsorted(values[unused], values[rows] + gap)
        swaps = unused[np.clip([above - 1, above], 0, len(unused) - 1)]
        gaps = np.abs(values[rows] + gap - values[swaps])
        if not gaps.min() < abs(gap):
            break
        side, leaving = np.unravel_index(np.argmin(gaps), gaps.shape)
        rows[leaving] = swaps[side, leaving]
    return rows, False


def _in_teaching_order(problem: Problem, values: Array, rows: Array) -> Array:
    """Take rows from the low end or the high end, whichever helps more."""
    rows = np.sort(rows)
    if len(rows) > _LARGEST_BLOCK:
        return problem.rng().permutation(rows)
    ends, total, ordered = [0, len(rows) - 1], 0.0, np.empty_like(rows)
    for step in range(len(rows)):
        side = int(np.argmin(_loss(problem, step + 1, total + values[rows[ends]])))
        ordered[step] = rows[ends[side]]
        total += values[ordered[step]]
        ends[side] += 1 - 2 * side
    return ordered


def _size_blocks(first: int, last: int) -> Iterator[Array]:
    """The sizes from `first` to `last`, in blocks that grow."""
    block = 16
    while first <= last:
        yield np.arange(first, min(first + block, last + 1))
        first, block = first + block, min(2 * block, _LARGEST_BLOCK)


def _interval(problem: Problem) -> Array:
    target = np.ravel(problem.target)[0]
    ends = [target - problem.within, target + problem.within]
    return np.asarray(np.clip(ends, *problem.learner.support))


def _loss(problem: Problem, n: Any, s: Array) -> Array:
    return np.asarray(problem.learner.interval_loss(*_interval(problem), n, s))


def _running_losses(problem: Problem, examples: Array) -> Array:
    return _loss(problem, np.arange(len(examples)) + 1, np.cumsum(examples))


def _best_real(problem: Problem, n: Array, ends: tuple[Array, Array] | None = None) -> Array:
    """The loss is convex in s, and least between the sums that teach the interval's two ends."""
    if ends is None:
        targets = _interval(problem)
        targets += _EDGE * (np.ravel(problem.target) - targets)
        sums = np.column_stack([problem.learner.best_sum(target, n) for target in targets])
        ends = sums.min(axis=1) * (n > 0), sums.max(axis=1) * (n > 0)
    return minimise_unimodal(lambda s: _loss(problem, n, s), *ends)


def _attainable(problem: Problem, n: Array, s: Array) -> Array:
    if not problem.learner.domain.integer:
        return s
    down, up = np.floor(s), np.ceil(s)
    return np.where(_loss(problem, n, down) <= _loss(problem, n, up), down, up)


def required_loss(problem: Problem) -> float:
    """The loss at which the posterior has just enough mass near the target."""
    return -math.log(problem.confidence)


def with_caution(
    problem: Problem, result: SolverResult, at_least: int | None = None
) -> SolverResult:
    """Add the note. `at_least` is the fewest examples that are not ruled out, if unproved."""
    mass = math.exp(-problem.loss_of(problem.posterior(result.examples)))
    note = (
        f"{problem.learner.described} ends with {_percent(mass)} of its belief within "
        f"{checks.exact(problem.within or 0)} of the target. The examples were chosen, not "
        "sampled, so their number is a best case and never a sample size."
    )
    if at_least is not None and not result.proved:
        note += f" It is proved that no lesson of fewer than {at_least:,} is enough."
    return replace(result, note=note)


def not_enough(problem: Problem, least_loss: float, *, proved: bool) -> ValueError:
    """The error for a search that reached no lesson with the required mass."""
    verdict = "No rows of the pool put" if proved else "No lesson was found that puts"
    reached = _percent(math.exp(-least_loss))
    most = f"None puts more than {reached}" if proved else f"The best found puts {reached}"
    advice = "more time" if problem.out_of_time else "a larger pool"
    return ValueError(
        f"{verdict} {_percent(problem.confidence)} of the belief within "
        f"{checks.exact(problem.within or 0)} of the target. {most} there. Give {advice}, a wider "
        "tolerance or a lower confidence."
    )


def _percent(share: float) -> str:
    """Four digits, or as many more as tell it from 100%."""
    nines = -math.log10(1 - share) if share < 1 else 0
    return f"{100 * share:.{max(4, min(math.ceil(nines) + 1, 12))}g}%"


def normal_loss(low: Array, high: Array) -> Array:
    """Of a standard normal. An interval in the upper tail is mirrored, for precision."""
    below, above = log_ndtr(np.minimum(low, -high)), log_ndtr(np.minimum(high, -low))
    return np.asarray(-above - np.log1p(-np.exp(below - above)))


def beta_loss(a: Any, b: Any, low: Any, high: Any) -> Array:
    low, high = np.maximum(low, 0), np.minimum(high, 1)
    upper = low > a / (a + b)
    p, q = np.where(upper, b, a), np.where(upper, a, b)
    ends = np.where(upper, 1 - high, low), np.where(upper, 1 - low, high)
    nearest = np.where(upper, low, high)
    return _minus_log(
        betainc(p, q, ends[1]) - betainc(p, q, ends[0]),
        lambda: betaln(a, b) - xlogy(a - 1, nearest) - xlog1py(b - 1, -nearest),
    )


def gamma_loss(shape: Any, rate: Any, low: float, high: float) -> Array:
    start, end = rate * max(low, 0), rate * high
    upper = start > shape
    of_upper = gammaincc(shape, start) - gammaincc(shape, end) if np.any(upper) else 0
    nearest = np.where(upper, start, end)
    return _minus_log(
        np.where(upper, of_upper, gammainc(shape, end) - gammainc(shape, start)),
        lambda: gammaln(shape) - xlogy(shape - 1, nearest) + nearest,
    )


def _minus_log(mass: Array, far: Callable[[], Array]) -> Array:
    """Where the mass underflows, the density at the nearer end stands in for it."""
    with np.errstate(all="ignore"):
        loss = 0 - np.log(mass)
        return np.asarray(
            loss if np.all(mass > 0) else np.where(mass > 0, loss, np.maximum(far(), 745))
        )
