"""The best documents for a naive Bayes learner.

The labels are one problem of sharing counts, and each class's words are another. Their only link
is that a class with words needs a document to hold them.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tutelage.teaching import capacity
from tutelage.teaching.arrays import Array, blocks
from tutelage.teaching.problem import Problem, SolverResult, beats
from tutelage.teaching.solvers.allocation import Allocation, dirichlet_loss
from tutelage.teaching.solvers.numerics import bisect


class Priors(NamedTuple):
    """One learner's counts, or those of several pupils, along the first axis; and their weights."""

    class_alphas: Array
    word_alphas: Array
    weights: Array


def best_documents(problem: Problem, priors: Priors) -> SolverResult:
    """For the weighted mean of the pupils' losses."""
    _, target = problem.target
    vocabularies = [
        Allocation(priors.word_alphas[:, label], priors.weights, words)
        for label, words in enumerate(target)
    ]
    if problem.words is not None:
        return _with_a_word_budget(problem, priors, vocabularies, problem.words)
    if not problem.word_cost:
        raise ValueError(
            "With free words there is no best lesson, since longer documents cost nothing. "
            "Give a word_cost above 0, or the number of words in all."
        )
    # A class's first document brings the gain of all its words, so greedy stays exact.
    words, changes = zip(
        *(v.best(None, problem.word_cost, "words") for v in vocabularies), strict=True
    )
    classes = Allocation(
        priors.class_alphas, priors.weights, problem.target[0], bonus=-np.array(changes)
    )
    labels, _ = classes.best(problem.size, problem.cost)
    return SolverResult(distribute(labels, words, target.shape[1]), proved=True)


def require_documents(size: int | None, words: int, vocabulary: int) -> None:
    if words and size == 0:
        raise ValueError("Words need a document to hold them. Give a size above 0.")
    capacity.require_room(size or 0, vocabulary, "documents")


def _with_a_word_budget(
    problem: Problem, priors: Priors, vocabularies: list[Allocation], budget: int
) -> SolverResult:
    """Solve labels and words apart. If a class then has words and no document, branch on it."""
    width = len(vocabularies[0].target)
    require_documents(problem.size, budget, width)
    capacity.require_room(budget, len(vocabularies), "words")
    orders, curves = map(np.array, zip(*(v.first(budget) for v in vocabularies), strict=True))
    classes = np.arange(len(vocabularies))
    best, lesson = math.inf, None
    # A branch has classes that must have a document, classes that may have words, and a bound.
    branches = [(classes < 0, classes >= 0, -math.inf)]
    while branches and not (problem.out_of_time and lesson):
        required, allowed, inherited = branches.pop()
        labels, of_labels = _labels(problem, priors, required)
        shares, of_words, exact = _share_words(problem, curves, allowed)
        bound = of_labels + of_words if exact else inherited
        if not beats(bound, best):
            continue
        without_document = np.setdiff1d(np.flatnonzero(shares), labels)
        if not len(without_document):
            if of_labels + of_words < best:
                best, lesson = of_labels + of_words, (labels, shares)
            if not exact:
                branches.append((required, allowed, bound))
            continue
        first = classes == without_document[np.argmax(shares[without_document])]
        if allowed.sum() > 1:
            branches.append((required, allowed & ~first, bound))
        if problem.size is None or required.sum() < problem.size:
            branches.append((required | first, allowed, bound))
    assert lesson is not None
    words = [order[:length] for order, length in zip(orders, lesson[1], strict=True)]
    least = min([best, *(bound for _, _, bound in branches)])
    of_prior = priors.weights @ dirichlet_loss(priors.word_alphas, problem.target[1]).sum(axis=1)
    bound = least + float(of_prior) + problem.word_cost * budget
    return SolverResult(distribute(lesson[0], words, width), bound, proved=not branches)


def _labels(problem: Problem, priors: Priors, required: Array) -> tuple[Array, float]:
    """The best labels that include the required classes, and their loss plus cost."""
    alpha, target, given = priors.class_alphas + required, problem.target[0], required.sum()
    size = None if problem.size is None else problem.size - given
    more, change = Allocation(alpha, priors.weights, target).best(size, problem.cost)
    value = priors.weights @ dirichlet_loss(alpha, target) + problem.cost * given + change
    return np.append(np.flatnonzero(required), more), float(value)


def distribute(labels: Array, words: Sequence[Array], vocabulary: int) -> tuple[Array, Array]:
    """Spread each class's words evenly over its documents."""
    capacity.require_room(len(labels), vocabulary, "documents")
    counts = np.zeros((len(labels), vocabulary), dtype=np.int64)
    for label in np.unique(labels):
        holders = np.resize(np.flatnonzero(labels == label), len(words[label]))
        np.add.at(counts, (holders, words[label]), 1)
    return counts, labels


def _share_words(problem: Problem, curves: Array, allowed: Array) -> tuple[Array, float, bool]:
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
