"""A learner of concepts, and ruling out its rivals with few items: exact set cover and coverage.

`rivals[r, i]` is true if item i rules out rival r. With m rivals left, the loss is log(1 + m).
"""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from tutelage.teaching import checks
from tutelage.teaching.arrays import Array, blocks, take
from tutelage.teaching.learners.model_choice import FiniteLearner
from tutelage.teaching.problem import Problem, SolverResult, beats
from tutelage.teaching.solvers.numerics import Goal
from tutelage.teaching.solvers.pool import choose

Items = tuple[Array, Array]

Node = tuple[list[int], Array, Array]


class ConceptClass(FiniteLearner):
    """An even belief in the concepts that agree with every example so far.

    The target is a row number of the table, and examples are (item numbers, labels).

    Parameters
    ----------
    table : array of shape (concepts, items)
        The label that each concept gives each item: booleans or whole numbers.

    Attributes
    ----------
    table : ndarray of shape (concepts, items)
    probabilities : ndarray of shape (concepts,)
        The belief in each concept.

    Examples
    --------
    >>> from tutelage.teaching import ConceptClass, teach
    >>> teach(ConceptClass([[0, 0], [1, 0], [0, 1]]), 2, cost=0.1).examples
    (array([1]), array([1]))
    """

    def __init__(self, table: ArrayLike) -> None:
        labels = checks.numbers(table, "table", 2)
        whole = (labels % 1 == 0) & (np.abs(labels) < checks.LARGEST_WHOLE)
        checks.require(whole, labels, "table", "hold booleans or whole numbers")
        if not labels.size:
            raise ValueError("table must have at least one concept and one item.")
        self.table = labels.astype(np.int64)
        self.log_weights = np.zeros(len(labels))
        seen: dict[bytes, int] = {}
        for row, concept in enumerate(self.table):
            if (first := seen.setdefault(concept.tobytes(), row)) != row:
                raise ValueError(
                    f"Rows {first} and {row} of table are duplicates (counting from 0), so no "
                    "example can tell them apart. Keep one."
                )

    def dimensions(self) -> dict[str, Any]:
        return {"their table": self.table.tolist()}

    def check_examples(self, examples: Any, name: str) -> Items:
        items, labels = checks.pair(examples, name, "items, labels")
        items = checks.wholes(items, f"{name} items", 1, self.table.shape[1])
        labels = checks.rows(labels, f"{name} labels", ())
        checks.require(labels % 1 == 0, labels, f"{name} labels", "be booleans or whole numbers")
        return checks.aligned(items, labels.astype(np.int64), name)

    def log_likelihoods(self, examples: Items) -> Array:
        items, labels = examples
        return np.where(self.table[:, items] == labels, 0.0, -np.inf).T

    def sample(self, target: int, size: int, rng: np.random.Generator) -> Items:
        items = rng.integers(self.table.shape[1], size=size)
        return items, self.table[target, items]

    def solve(self, problem: Problem) -> SolverResult:
        chosen, bound = _best_items(self.rivals(problem.target), problem)
        # A size beyond what is needed is made up with other items, and then with repeats.
        others = np.setdiff1d(np.arange(self.table.shape[1]), chosen)
        items = np.resize(np.append(chosen, others), problem.size or len(chosen))
        return SolverResult((items, self.table[problem.target, items]), bound)

    def solve_for(self, problem: Problem, pupils: Sequence[Self], goal: Goal) -> SolverResult:
        """Every item, with the target's label, is a pool. A larger size is made up with repeats."""
        labels = self.table[problem.target]
        pool = np.arange(len(labels)), labels
        if problem.size is not None and problem.size >= len(labels):
            return SolverResult(take(pool, np.resize(pool[0], problem.size)), proved=True)
        return replace(choose(replace(problem, pool=pool)), indices=None)

    def choose(self, problem: Problem) -> SolverResult | None:
        items, labels = problem.pool
        agreeing = np.flatnonzero(self.table[problem.target, items] == labels)
        if len(agreeing) < max(problem.size or 0, 1):
            return None
        offered, first = np.unique(items[agreeing], return_index=True)
        chosen, bound = _best_items(self.rivals(problem.target)[:, offered], problem)
        rows = agreeing[first[chosen]]
        rows = np.append(rows, np.setdiff1d(agreeing, rows))[: problem.size or len(rows)]
        return problem.rows(rows, bound)

    def rivals(self, target: int) -> Array:
        """For each other concept still believed in, the items that it labels differently."""
        believed = np.isfinite(self.log_weights)
        believed[target] = False
        return np.asarray(self.table[believed] != self.table[target])


def teaching_dimension(table: ArrayLike, concept: int | None = None) -> int:
    """The fewest labelled items that rule out every concept but one.

    The answer is exact, so there is no time limit, and the work can grow exponentially. `teach`
    takes a limit.

    Parameters
    ----------
    table : array of shape (concepts, items)
        As for `ConceptClass`.
    concept : int, optional
        A row number. Without one, the result is the largest over all the rows.

    Examples
    --------
    >>> from tutelage.teaching import teaching_dimension
    >>> table = [[0, 0], [1, 0], [0, 1]]
    >>> teaching_dimension(table, 1), teaching_dimension(table)
    (1, 2)
    """
    learner = ConceptClass(table)
    rows = list(range(len(learner.table)))
    if concept is not None:
        rows = [int(checks.wholes(concept, "concept", 0, len(rows)))]
    greedy = {row: len(_greedy(learner.rivals(row))[0]) for row in rows}
    largest = 0
    for row in sorted(rows, key=lambda row: -greedy[row]):
        if greedy[row] > largest:
            largest = _least_size(learner.rivals(row), at_least=largest)
    return largest


def _greedy(rivals: Array) -> tuple[list[int], list[int]]:
    """Items that each rule out the most, and the rivals left after 0, 1, 2, ... of them."""
    items, left = [], [len(rivals)]
    gains, alive = rivals.sum(axis=0), np.ones(len(rivals), dtype=bool)
    while gains.any():
        items.append(int(np.argmax(gains)))
        gone = alive & rivals[:, items[-1]]
        gains, alive = gains - rivals[gone].sum(axis=0), alive & ~gone
        left.append(int(alive.sum()))
    return items, left


def _best_items(rivals: Array, problem: Problem) -> tuple[Array, float]:
    """The best items found, most helpful first, and a lower bound on the impedance.

    With a fixed size there may be fewer, if more would rule out nothing.
    """
    items, left = _greedy(rivals)
    unavoidable, cost = left[-1], problem.cost
    search = _Search(rivals, problem.deadline)
    if problem.size is not None:
        best, least = items[: problem.size], left[min(problem.size, len(items))]
        if least > unavoidable and (found := search.fewer_left(problem.size, least)):
            best, least = found
        bound = math.log1p(unavoidable if search.cut_short else least) + cost * problem.size
    else:
        bound, size = min((math.log1p(m) + cost * k, k) for k, m in enumerate(left))
        best, k = items[:size], 2  # greedy is exact for one item
        while beats(floor := math.log1p(unavoidable) + cost * k, bound) and k < len(items):
            # To win, k items must leave fewer than this many.
            ceiling = math.ceil(math.expm1(bound - cost * k) * (1 - 1e-12))
            if found := search.fewer_left(k, ceiling):
                best, bound = found[0], math.log1p(found[1]) + cost * len(found[0])
            if search.cut_short:
                bound = min(bound, floor)
                break
            k += 1
    chosen = np.array(best, dtype=np.intp)
    return chosen[_greedy(rivals[:, chosen])[0]], bound


def _least_size(rivals: Array, at_least: int) -> int:
    """The size of the smallest full cover, or `at_least` if that is larger."""
    search, size = _Search(rivals, math.inf), len(_greedy(rivals)[0])
    while size > at_least and (found := search.fewer_left(size - 1, 1)):
        size = len(found[0])
    return max(size, at_least)


class _Search:
    """Depth first, branching on the rival that the fewest items rule out.

    Either one of its items is chosen, or none is and it stays. An item that has been tried is
    barred from later branches, and the last two items are chosen together by one matrix product.
    """

    def __init__(self, rivals: Array, deadline: float) -> None:
        self.hits, self.deadline, self.cut_short = rivals.astype(np.float32), deadline, False
        self.ceiling = 0
        self.best: list[int] | None = None

    def fewer_left(self, size: int, ceiling: int) -> tuple[list[int], int] | None:
        """Up to `size` items that leave the fewest rivals, if that is fewer than `ceiling`."""
        self.ceiling, self.best = ceiling, None
        rivals, items = self.hits.shape
        stack: list[Iterator[Node]] = [iter([([], np.arange(rivals), np.ones(items, np.float32))])]
        while stack and self.ceiling:
            if time.monotonic() >= self.deadline:
                self.cut_short = True
                break
            if (node := next(stack[-1], None)) is None:
                stack.pop()
                continue
            chosen, alive, allowed = node
            self._offer(chosen, len(alive))
            if size - len(chosen) > 2:
                stack.append(self._branches(chosen, alive, allowed.copy(), size - len(chosen)))
            elif size > len(chosen):
                self._finish(chosen, self.hits[alive], allowed, size - len(chosen))
        return None if self.best is None else (self.best, self.ceiling)

    def _offer(self, chosen: list[int], left: int) -> None:
        if left < self.ceiling:
            self.best, self.ceiling = chosen, left

    def _branches(
        self, chosen: list[int], alive: Array, allowed: Array, more: int
    ) -> Iterator[Node]:
        hits = self.hits[alive]
        gains = hits.sum(axis=0) * allowed
        while True:
            ways = hits @ allowed
            if np.count_nonzero(ways == 0) >= self.ceiling or not ways.any():
                return
            items = np.flatnonzero(hits[np.argmin(np.where(ways > 0, ways, np.inf))] * allowed)
            for item in items[np.argsort(-gains[items], kind="stable")]:
                if len(alive) - np.sort(gains)[-more:].sum() >= self.ceiling:
                    return
                allowed[item] = gains[item] = 0
                yield [*chosen, int(item)], alive[hits[:, item] == 0], allowed

    def _finish(self, chosen: list[int], hits: Array, allowed: Array, more: int) -> None:
        gains = np.ones(len(hits), np.float32) @ hits
        if more == 1:
            self._offer([*chosen, int(np.argmax(gains))], len(hits) - int(gains.max()))
            return
        # The better of the two must do half of the work.
        firsts = np.flatnonzero(2 * gains * allowed > len(hits) - self.ceiling)
        for block in blocks(len(firsts), len(gains)):
            both = gains[firsts[block], None] + gains - hits[:, firsts[block]].T @ hits
            first, second = divmod(int(both.argmax()), len(gains))
            pair = [int(firsts[block][first]), second]
            self._offer([*chosen, *pair], len(hits) - int(both[first, second]))
