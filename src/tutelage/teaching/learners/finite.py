"""Learners that choose among finitely many hypotheses. The target is the number of one."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from tutelage.teaching import capacity, checks
from tutelage.teaching.arrays import Array, blocks, count, take
from tutelage.teaching.domain import Domain, draws_within
from tutelage.teaching.learners.base import Marginal, PointBelief, Teachable
from tutelage.teaching.problem import Problem, SolverResult
from tutelage.teaching.solvers import model_points, set_cover
from tutelage.teaching.solvers.numerics import log_share_loss

Items = tuple[Array, Array]


class FiniteLearner(Teachable):
    """`log_weights` holds the log of the belief in each hypothesis, up to a constant."""

    parameters = ("probabilities",)
    least_loss = 0.0
    log_weights: Array

    @abstractmethod
    def log_likelihoods(self, examples: Any) -> Array:
        """Shape (examples, hypotheses)."""

    @property
    def probabilities(self) -> Array:
        """The belief in each hypothesis; all zero if the examples have ruled out every one."""
        total = np.logaddexp.reduce(self.log_weights)
        return np.asarray(np.exp(self.log_weights - (total if total > -np.inf else 0)))

    def check_target(self, target: Any) -> int:
        return int(checks.wholes(target, "target", 0, len(self.log_weights)))

    def marginals(self, target: int) -> list[Marginal]:
        wanted = 1.0 * (np.arange(len(self.log_weights)) == target)
        return [Marginal("hypothesis", wanted, PointBelief(self.probabilities))]

    def absorb(self, examples: Any, weights: Array) -> Self:
        log_weights = self.log_weights.copy()
        for block in blocks(len(weights), len(log_weights)):
            log_weights += weights[block] @ self.log_likelihoods(take(examples, block))
        return self._with(log_weights=log_weights)

    def log_predictive(self, examples: Any) -> Array:
        joint = np.log(self.probabilities) + self.log_likelihoods(examples)
        return np.asarray(np.logaddexp.reduce(joint, axis=1))

    def loss(self, target: int) -> float:
        return float(log_share_loss(self.log_weights, target))

    def losses(self, target: int, examples: Any) -> Array:
        losses, running = np.empty(count(examples)), self.log_weights[None]
        for block in blocks(len(losses), len(self.log_weights)):
            running = running[-1] + np.cumsum(self.log_likelihoods(take(examples, block)), axis=0)
            losses[block] = log_share_loss(running, target)
        return losses

    def losses_if_added(self, target: int, rows: Any) -> Array:
        losses = np.empty(count(rows))
        for block in blocks(len(losses), len(self.log_weights)):
            after = self.log_weights + self.log_likelihoods(take(rows, block))
            losses[block] = log_share_loss(after, target)
        return losses


class ModelChoice(FiniteLearner):
    """A belief in each of several models. The target is the number of one; examples are points.

    Parameters
    ----------
    models : frozen SciPy distributions
        All continuous or all discrete, over numbers or over points of the same length.
    prior : array of shape (models,), optional
        Probabilities; equal by default.
    bounds : (low, high), optional
        The box in which made-up examples must lie. A pool needs none, and is taken as it is.

    Attributes
    ----------
    models : tuple
    probabilities : ndarray of shape (models,)
        The belief in each model.

    Examples
    --------
    >>> from tutelage.teaching import ModelChoice, teach
    >>> from scipy.stats import norm
    >>> teach(ModelChoice([norm(0), norm(1)], bounds=(-2, 2)), 1, size=2).examples
    array([2., 2.])
    """

    def __init__(
        self, models: Sequence[Any], prior: ArrayLike | None = None, bounds: Any = None
    ) -> None:
        self.models = tuple(models) if isinstance(models, Iterable) else (models,)
        kinds = {_kind_of_model(model, place) for place, model in enumerate(self.models)}
        if len(self.models) < 2 or len(kinds) > 1:
            raise ValueError(
                "models must be a list of two or more, all continuous or all discrete, and with "
                "the same number of dimensions."
            )
        discrete, shape = kinds.pop()
        self.domain = Domain.of(bounds, shape, integer=discrete)
        prior = np.full(len(self.models), 1 / len(self.models)) if prior is None else prior
        self.log_weights = np.log(checks.probabilities(prior, "prior", (len(self.models),)))

    def dimensions(self) -> dict[str, Any]:
        return {
            "the number of models": len(self.models),
            "the shape of an example": self.domain.shape,
            "whether they are discrete": self.domain.integer,
            "bounds": (self.domain.low.tolist(), self.domain.high.tolist()),
        }

    def check_examples(self, examples: Any, name: str) -> Array:
        return Domain(integer=self.domain.integer, shape=self.domain.shape).check(examples, name)

    def log_likelihoods(self, examples: Array) -> Array:
        if not len(examples):
            return np.empty((0, len(self.models)))
        densities = (m.logpmf if self.domain.integer else m.logpdf for m in self.models)
        return np.column_stack([np.reshape(density(examples), -1) for density in densities])

    def loss_gradient(self, target: int, rows: Array) -> Array:
        log_likelihoods = self.log_likelihoods(rows)
        return np.asarray(log_likelihoods @ self.probabilities - log_likelihoods[:, target])

    def sample(self, target: int, size: int, rng: np.random.Generator) -> Array:
        capacity.require_room(size, self.domain.width)
        return draws_within(self.models[target], self.domain, size, rng)

    def solve(self, problem: Problem) -> SolverResult:
        return model_points.best_points(problem, [self])


def _kind_of_model(model: Any, place: int) -> tuple[bool, tuple[int, ...]]:
    """Whether a model is discrete, and the shape of one draw."""
    discrete = hasattr(model, "logpmf")
    try:
        draw = model.rvs(size=2, random_state=0)
        density = model.logpmf if discrete else model.logpdf
        if callable(model) or np.size(density(draw[0])) != 1:
            raise TypeError("it is not frozen, or it is an array of distributions")
    except (AttributeError, TypeError, ValueError) as error:
        raise ValueError(
            f"models[{place}] must be one frozen SciPy distribution with valid parameters, such "
            "as scipy.stats.norm(0, 1)."
        ) from error
    return discrete, np.shape(draw)[1:]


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
    greedy = {row: len(set_cover.greedy(learner.rivals(row))[0]) for row in rows}
    largest = 0
    for row in sorted(rows, key=lambda row: -greedy[row]):
        if greedy[row] > largest:
            largest = set_cover.least_size(learner.rivals(row), at_least=largest)
    return largest
