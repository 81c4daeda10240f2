"""A teaching problem, how any examples score on it, and what a solver returns."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import issparse
from scipy.spatial import KDTree

from tutelage.teaching import checks
from tutelage.teaching.arrays import Array, count, take
from tutelage.teaching.lesson import Lesson

CONFIDENCE = 0.95
# Impedances this close are equal as far as rounding can tell.
_ABSOLUTE, _RELATIVE = 1e-9, 1e-11


def beats(value: float, other: float) -> bool:
    """Whether one impedance is below another by more than rounding."""
    return value < other and not math.isclose(value, other, rel_tol=_RELATIVE, abs_tol=_ABSOLUTE)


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
    teachable: bool  # whether the learner is a `Teachable`, and not only a `Learner`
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
    time_limit: float = math.inf
    deadline: float = math.inf
    seed: int = 0

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() >= self.deadline

    @property
    def default_loss(self) -> bool:
        """Whether the loss is the one that the learner's own fast methods compute."""
        return self.teachable and self.loss is None and self.within is None

    @cached_property
    def pool_costs(self) -> Array:
        """What each row of the pool costs, leaving aside an effort function."""
        prices = np.full(count(self.pool), self.cost) if self.row_costs is None else self.row_costs
        return prices + self.word_cost * self.pool[0].sum(axis=1) if self.word_cost else prices

    def rng(self) -> np.random.Generator:
        """A fresh generator, so that one solver's draws do not depend on another's."""
        return np.random.default_rng(self.seed)

    def posterior(self, examples: Any) -> Any:
        if self.teachable:
            return self.learner.absorb(examples, np.ones(count(examples)))
        return self.learner.update(examples)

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
        losses, learner = np.empty(count(examples)), self.learner
        for row in range(len(losses)):
            learner = learner.update(take(examples, [row]))
            losses[row] = self.loss_of(learner)
        return losses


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
