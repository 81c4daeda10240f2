"""One concept of a finite class, learned from labelled items."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tutelage.teaching import checks
from tutelage.teaching.arrays import Array
from tutelage.teaching.learners.base.finite import FiniteLearner
from tutelage.teaching.problem import Problem, SolverResult
from tutelage.teaching.solvers import set_cover

Items = tuple[Array, Array]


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
        chosen, bound = set_cover.best_items(self.rivals(problem.target), problem)
        # A size beyond what is needed is made up with other items, and then with repeats.
        others = np.setdiff1d(np.arange(self.table.shape[1]), chosen)
        items = np.resize(np.append(chosen, others), problem.size or len(chosen))
        return SolverResult((items, self.table[problem.target, items]), bound)

    def choose(self, problem: Problem) -> SolverResult | None:
        items, labels = problem.pool
        agreeing = np.flatnonzero(self.table[problem.target, items] == labels)
        if len(agreeing) < max(problem.size or 0, 1):
            return None
        offered, first = np.unique(items[agreeing], return_index=True)
        chosen, bound = set_cover.best_items(self.rivals(problem.target)[:, offered], problem)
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

    Returns
    -------
    int

    Examples
    --------
    >>> from tutelage.teaching import teaching_dimension
    >>> table = [[0, 0], [1, 0], [0, 1]]
    >>> teaching_dimension(table, 1), teaching_dimension(table)
    (1, 2)
    """
    learner = ConceptClass(table)
    concepts = len(learner.table)
    rows = (
        range(concepts)
        if concept is None
        else [int(checks.wholes(concept, "concept", 0, concepts))]
    )
    greedy = {row: len(set_cover.greedy(learner.rivals(row))[0]) for row in rows}
    largest = 0
    for row in sorted(rows, key=lambda row: -greedy[row]):
        if greedy[row] > largest:
            largest = set_cover.least_size(learner.rivals(row), at_least=largest)
    return largest
