"""Sharing a fixed number of words among classes, exactly."""

import numpy as np

from tutelage.teaching.arrays import Array, blocks
from tutelage.teaching.problem import Problem
from tutelage.teaching.solvers.numerics import bisect


def share_words(problem: Problem, curves: Array, allowed: Array) -> tuple[Array, float, bool]:
    """Words for each class, their change in loss, and whether time allowed the best to be found.

    `curves[c, w]` is the change from w words of class c, and is not quite convex. Given the
    Lagrange multiplier of the budget, only shares near each class's own best can be in the optimum.
    Dynamic programming searches those.
    """
    budget, curves = curves.shape[1] - 1, curves[allowed]
    amounts, rows = np.arange(budget + 1), np.arange(len(curves))
    steepest = np.abs(np.diff(curves)).max(initial=0) + 1
    multiplier = bisect(
        lambda p: np.argmin(curves + p * amounts, axis=1).sum() <= budget, -steepest, steepest
    )
    regrets = curves + multiplier * amounts
    regrets -= regrets.min(axis=1, keepdims=True)
    found = np.argmin(regrets, axis=1)
    spare = budget - found.sum()
    found[np.argmin(regrets[rows, found + spare])] += spare
    near = regrets <= regrets[rows, found].sum()
    best = _knapsack(problem, curves, [np.flatnonzero(row) for row in near], budget)
    shares = np.zeros(len(allowed), dtype=np.intp)
    shares[allowed] = found if best is None else best
    return shares, float(curves[rows, shares[allowed]].sum()), best is not None


def _knapsack(problem: Problem, curves: Array, choices: list[Array], budget: int) -> Array | None:
    """One choice for each curve, summing to the budget, at the least total; None on timeout."""
    totals, least, steps = np.zeros(1, dtype=np.intp), np.zeros(1), []
    for place, (curve, shares) in enumerate(zip(curves, choices, strict=True)):
        later = choices[place + 1 :]
        low = max(totals[0] + shares[0], budget - sum(other[-1] for other in later))
        high = min(totals[-1] + shares[-1], budget - sum(other[0] for other in later))
        before, start = np.append(least, np.inf), totals[0]
        totals = np.arange(low, high + 1)
        least, taken = np.empty(len(totals)), np.empty_like(totals)
        for block in blocks(len(totals), len(shares)):
            if problem.out_of_time:
                return None
            rest = np.clip(totals[block, None] - shares - start, -1, len(before) - 1)
            values = before[rest] + curve[shares]
            least[block], taken[block] = values.min(axis=1), shares[values.argmin(axis=1)]
        steps.append((low, taken))
    best: list[int] = []
    for low, taken in reversed(steps):
        best.append(taken[budget - sum(best) - low])
    return np.array(best[::-1])
