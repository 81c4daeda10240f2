"""A teaching problem, how any examples score on it, what a solver returns, and the lesson."""

import copy
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import issparse
from scipy.spatial import KDTree

from tutelage.teaching import checks
from tutelage.teaching.arrays import Array, count, take

CONFIDENCE = 0.95
# Impedances this close are equal as far as rounding can tell.
_ABSOLUTE, _RELATIVE = 1e-9, 1e-11


@dataclass(frozen=True, eq=False, kw_only=True)
class Lesson:
    """Examples chosen for a learner, scored by showing them to it.

    Attributes
    ----------
    examples : array of shape (size, ...), or a pair of them
        What to show, in order.
    indices : ndarray of shape (size,), or None
        The examples' positions in the pool, if there was one.
    size : int
        The number of examples.
    loss : float
        How far from the target the learner ends.
    losses : ndarray of shape (size,)
        The loss after each example.
    effort : float
        What the examples cost.
    impedance : float
        Loss plus effort, which the teacher minimises.
    posterior : object
        The learner once it has seen the examples.
    lower_bound : float or None
        No lesson allowed by the same options has a lower impedance. None if no bound is known.
    optimal : bool
        True only when that is proved; the bound then equals the impedance.
    note : str
        A caution, such as that the time limit was reached; empty if there is none.

    Examples
    --------
    >>> from tutelage.teaching import BetaBernoulli, teach
    >>> lesson = teach(BetaBernoulli(1, 3), 0.5, size=2)
    >>> lesson.examples, lesson.posterior, lesson.optimal
    (array([1, 1]), BetaBernoulli(a=3.0, b=3.0), True)
    """

    examples: Any = field(repr=False)
    indices: Array | None = field(default=None, repr=False)
    size: int = field(init=False)
    loss: float
    losses: Array = field(repr=False)
    effort: float = 0.0
    impedance: float = field(init=False)
    posterior: Any = field(repr=False)
    lower_bound: float | None = None
    optimal: bool = False
    note: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", len(self.losses))
        object.__setattr__(self, "impedance", self.loss + self.effort)


def beats(value: float, other: float) -> bool:
    """Whether one impedance is below another by more than rounding."""
    return value < other and not math.isclose(value, other, rel_tol=_RELATIVE, abs_tol=_ABSOLUTE)


def has_solver(learner: Any) -> bool:
    """Whether the learner has formulas that the solvers can use, and not only `update`."""
    return bool(getattr(learner, "has_solver", False))


def is_exchangeable(thing: Any) -> bool:
    """Whether a learner or an effort says that the order of the examples does not matter to it."""
    return bool(getattr(thing, "exchangeable", False))


def updated(learner: Any, examples: Any) -> Any:
    """A copy is updated, since a user's `update` may change its learner and return nothing."""
    own = learner if has_solver(learner) else copy.deepcopy(learner)
    posterior = own.update(examples)
    return own if posterior is None else posterior


@dataclass(frozen=True)
class SolverResult:
    """A solver's examples, a lower bound on the impedance, and whether they are proved best.

    `losses`, the loss after each example, saves a replay of them one at a time.
    """

    examples: Any
    bound: float = -math.inf
    proved: bool = False
    indices: Array | None = None
    note: str = ""
    losses: Array | None = None


@dataclass(frozen=True, kw_only=True)
class Problem:
    """The checked arguments of `teach`. A `cost` that differs by row is in `row_costs`."""

    learner: Any
    target: Any
    size: int | None = None
    cost: float = 0.0
    row_costs: Array | None = None
    effort: Callable[..., Any] | None = None
    effort_takes_sums: bool = False
    loss: Callable[[Any], Any] | None = None
    within: float | None = None
    confidence: float = CONFIDENCE
    word_cost: float = 0.0
    words: int | None = None
    pool: Any = None
    repeats: bool = False
    method: str = "auto"
    time_limit: float = math.inf
    deadline: float = math.inf
    seed: int = 0

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() >= self.deadline

    @property
    def default_loss(self) -> bool:
        """Whether the loss is the one that the learner's own fast methods compute."""
        return has_solver(self.learner) and self.loss is None and self.within is None

    @property
    def is_linear(self) -> bool:
        """Whether that loss has only a price for each example added to it."""
        return self.default_loss and self.effort is None

    @property
    def least_loss(self) -> float:
        """Of the loss plus any effort function; minus infinity if that is not known."""
        return self.learner.least_loss if self.is_linear else -math.inf

    @property
    def ordered(self) -> bool:
        """Whether the same examples in another order might score differently."""
        of_effort = self.effort is None or self.effort_takes_sums or is_exchangeable(self.effort)
        return not (of_effort and is_exchangeable(self.learner))

    @cached_property
    def pool_costs(self) -> Array:
        """What each row of the pool costs, leaving aside an effort function."""
        prices = np.full(count(self.pool), self.cost) if self.row_costs is None else self.row_costs
        return prices + self.word_cost * self.pool[0].sum(axis=1) if self.word_cost else prices

    def rng(self) -> np.random.Generator:
        """A fresh generator, so that one solver's draws do not depend on another's."""
        return np.random.default_rng(self.seed)

    def posterior(self, examples: Any) -> Any:
        if has_solver(self.learner):
            return self.learner.absorb(examples, np.ones(count(examples)))
        return updated(self.learner, examples)

    def loss_of(self, posterior: Any) -> float:
        if self.loss is not None:
            return _number(self.loss(posterior), "loss")
        if self.within is not None:
            return float(posterior.loss_within(self.target, self.within))
        if self.default_loss:
            return float(posterior.loss(self.target))
        return -_number(posterior.log_density(self.target), "log_density")

    def effort_of(self, examples: Any, indices: Any = None) -> float:
        effort = self.cost * count(examples)
        if self.row_costs is not None:
            effort += self.row_costs[indices].sum()
        if self.word_cost:
            effort += self.word_cost * examples[0].sum()
        if self.effort is None:
            return float(effort)
        if not self.effort_takes_sums:
            return float(effort) + _number(self.effort(examples), "effort")
        return float(effort) + self.effort_at(count(examples), self.learner.total(examples))

    def effort_at(self, n: float, s: Array) -> float:
        """The user's function of the number of examples and the sum of their statistics."""
        if self.effort is None:
            return 0.0
        return _number(self.effort(n, self.learner.plain_sums(n, s)), "effort")

    def impedance_of(self, examples: Any, indices: Any = None) -> float:
        value = self.loss_of(self.posterior(examples)) + self.effort_of(examples, indices)
        return math.inf if math.isnan(value) else value

    def impedance_of_rows(self, rows: Sequence[int] | Array) -> float:
        indices = np.asarray(rows, dtype=np.intp)
        return self._or_infinity(lambda: self.impedance_of(take(self.pool, indices), indices))

    def rows(self, indices: Any, bound: float = -math.inf, proved: bool = False) -> SolverResult:
        """These rows of the pool, as a solution."""
        indices = np.asarray(indices, dtype=np.intp)
        return SolverResult(take(self.pool, indices), bound, proved, indices)

    @np.errstate(all="ignore")
    def replay(self, solution: SolverResult) -> Lesson:
        """Show the examples to the learner, and record what happens."""
        examples = solution.examples
        posterior = self.posterior(examples)
        loss, effort = self.loss_of(posterior), self.effort_of(examples, solution.indices)
        if not loss + effort < math.inf:
            raise ValueError(
                f"No lesson was found with a finite impedance: the best has loss {loss:g} and "
                f"effort {effort:g}. Check that the examples on offer can agree with the target."
            )
        losses = self._losses(examples) if solution.losses is None else solution.losses
        losses[-1:] = loss
        optimal = solution.proved or not beats(solution.bound, loss + effort)
        bound = loss + effort if optimal else float(solution.bound)
        note = solution.note
        if self.out_of_time and not optimal:
            note = (
                f"The time limit was reached: this is the best lesson found by then. {note}".strip()
            )
        return Lesson(
            examples=examples,
            indices=solution.indices,
            loss=loss,
            losses=losses,
            effort=effort,
            posterior=posterior,
            lower_bound=bound if bound > -math.inf or optimal else None,
            optimal=optimal,
            note=note,
        )

    def _losses(self, examples: Any) -> Array:
        if self.default_loss:
            return np.array(self.learner.losses(self.target, examples), dtype=float)

        def after(n: int) -> float:
            return self._or_infinity(lambda: self.loss_of(self.posterior(take(examples, range(n)))))

        return np.array([after(n + 1) for n in range(count(examples))])

    def _or_infinity(self, score: Callable[[], float]) -> float:
        """A user's learner or loss may refuse some rows, as too few or as all of one class."""
        try:
            return score()
        except (ValueError, ArithmeticError, LookupError):
            if self.default_loss:
                raise
            return math.inf


def _number(value: Any, source: str) -> float:
    try:
        return float(np.asarray(value).item())
    except (TypeError, ValueError):
        raise ValueError(f"{source} must return one number, not {value!r}.") from None


@dataclass(frozen=True)
class Separation:
    """Examples are hard to tell apart: the effort is `c` over the smallest gap between two.

    The gap is the Euclidean distance, leaving labels aside. Fewer than two examples have no gap,
    and an infinite effort.

    Parameters
    ----------
    c : float
        The gap at which the effort is 1.

    Examples
    --------
    >>> from tutelage.teaching import Separation
    >>> Separation(0.1)([0.0, 0.5, 2.0])
    0.2
    """

    c: float
    exchangeable = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "c", checks.positive(self.c, "Separation's c"))

    def __call__(self, examples: Any) -> float:
        points = _points(examples)
        gap = _smallest_gap(points) if len(points) > 1 else 0.0
        return self.c / gap if gap else math.inf

    def if_added(self, examples: Any, rows: Any) -> Array:
        """The effort with each of the rows added; zero for the first, which any row may be."""
        points, rivals = _points(examples), _points(rows)
        if not len(points):
            return np.zeros(len(rivals))
        gaps = np.minimum(KDTree(points).query(rivals)[0], _smallest_gap(points))
        return np.asarray(self.c / gaps)


def _points(examples: Any) -> Array:
    inputs = examples[0] if isinstance(examples, tuple) else examples
    points = np.asarray(inputs.toarray() if issparse(inputs) else inputs, dtype=float)
    return points.reshape(len(points), math.prod(points.shape[1:]))


def _smallest_gap(points: Array) -> float:
    return float(KDTree(points).query(points, k=2)[0][:, 1].min())
