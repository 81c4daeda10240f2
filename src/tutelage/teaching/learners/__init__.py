"""The `Learner` protocol, and the base class of the built-in learners.

Each of those holds a belief, updates it, and has any solver that is its alone.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np

from tutelage.teaching.arrays import Array, count
from tutelage.teaching.problem import Problem, SolverResult
from tutelage.teaching.solvers.numerics import ONE_LEARNER, Goal
from tutelage.teaching.solvers.pool import relax_rows


@runtime_checkable
class Learner(Protocol):
    """Whatever has these two methods can be taught from a pool. With `loss`, `update` is enough.

    The order of its examples is taken to matter, unless it has the attribute `exchangeable = True`.

    Examples
    --------
    >>> from tutelage.teaching import teach
    >>> class Total:
    ...     def __init__(self, seen=0):
    ...         self.seen = seen
    ...     def update(self, examples):
    ...         return Total(self.seen + sum(examples))
    ...     def log_density(self, target):
    ...         return -abs(target - self.seen)
    >>> teach(Total(), 10, pool=[9, 6, 4, 3], size=2).examples
    array([6, 4])
    """

    def update(self, examples: Any) -> "Learner":
        """The learner after these examples, which may be none. It may change this one."""
        ...

    def log_density(self, target: Any) -> float:
        """The log of the density, or of the probability, that this learner gives the target."""
        ...


class PointBelief(NamedTuple):
    """Numbers with no spread, in the form of a frozen SciPy distribution."""

    values: Array

    def mean(self) -> Array:
        return self.values

    def ppf(self, level: float) -> Array:
        return self.values


class Marginal(NamedTuple):
    """A part of a target, such as its mean, and the belief about each of its numbers.

    `belief` is a frozen SciPy distribution or a `PointBelief`, shaped as `target` is.
    """

    name: str
    target: Any
    belief: Any


class Teachable(ABC):
    """A learner with a solver and fast scores. It is immutable: `update` returns another.

    The arguments of its prior are its attributes.

    Only `update` and `log_density` check what they are given. Other methods take targets and
    examples as `check_target` and `check_examples` return them.
    """

    # What `teach` takes beside cost and size.
    options: frozenset[str] = frozenset()
    # The attributes that `repr` shows.
    parameters: tuple[str, ...] = ()
    # The attributes that differ between pupils, if `stacked` can make arrays of them.
    stackable: tuple[str, ...] = ()
    # How a note refers to it.
    described = "The learner"
    # A loss that it cannot go below, and whether finitely many made-up examples reach that.
    least_loss, reaches_target = -np.inf, False

    @property
    def has_solver(self) -> bool:
        """The formulas do not hold for a subclass that has its own `update`."""
        return type(self).update is Teachable.update

    @property
    def exchangeable(self) -> bool:
        return self.has_solver

    @property
    def kind(self) -> str:
        """What a message calls it."""
        return type(self).__name__

    def update(self, examples: Any) -> Self:
        """A new learner that has also seen these examples, in the form that its class describes."""
        checked = self.check_examples(examples, "examples")
        return self.absorb(checked, np.ones(count(checked)))

    def log_density(self, target: Any) -> float:
        """The log of the density, or of the probability, that this learner gives the target."""
        return -self.loss(self.check_target(target))

    def marginals(self, target: Any) -> list[Marginal]:
        """The belief about each part of the target."""
        return []

    @abstractmethod
    def sample(self, target: Any, size: int, rng: np.random.Generator) -> Any:
        """Examples drawn at random from the target, given that they lie within any bounds."""

    def random_examples(
        self, target: Any, size: int, rng: np.random.Generator, **words: int
    ) -> Any:
        """A checked sample, for the random baseline."""
        return self.check_examples(self.sample(target, size, rng, **words), "The sample")

    @abstractmethod
    def check_target(self, target: Any) -> Any:
        """The target in standard form, or a `ValueError`."""

    def check_possible(self, target: Any) -> None:
        """Refuse to teach a target that the learner has already ruled out."""
        if not self.loss(target) < np.inf:
            raise ValueError(
                "The learner gives the target no probability, and no example can help."
            )

    @abstractmethod
    def check_examples(self, examples: Any, name: str) -> Any:
        """The examples in standard form, or a `ValueError` that calls them `name`."""

    @abstractmethod
    def absorb(self, examples: Any, weights: Array) -> Self:
        """The posterior, with each example's likelihood raised to its weight."""

    @abstractmethod
    def loss(self, target: Any) -> float:
        """−log p(target)."""

    @abstractmethod
    def losses(self, target: Any, examples: Any) -> Array:
        """The loss after each example, in turn."""

    @abstractmethod
    def losses_if_added(self, target: Any, rows: Any) -> Array:
        """For each row, the loss after that row alone."""

    def loss_gradient(self, target: Any, rows: Any) -> Array | None:
        """The loss's derivative in each row's weight; None unless it is convex in the weights.

        It is E[log p(row | θ)] − log p(row | target), with θ drawn from this learner's belief.
        """
        return None

    def solve(self, problem: Problem) -> SolverResult:
        """The best lesson, where the teacher may make up any examples."""
        return self.solve_for(problem, [self], ONE_LEARNER)

    def solve_for(self, problem: Problem, pupils: Sequence[Self], goal: Goal) -> SolverResult:
        """The same for a class of this kind, of which this learner is the first."""
        kind = problem.learner.kind
        raise ValueError(f"{kind} has no solver of its own. Give a pool to choose from.")

    def choose(self, problem: Problem) -> SolverResult | None:
        """The best rows of a pool at one cost for all, if this learner has an exact way."""
        return None

    def relax_pool(self, problem: Problem, chosen: list[int], best: float) -> tuple[Array, float]:
        """A weight for each row of the pool, and a lower bound, from rows that score `best`."""
        return relax_rows(problem, chosen, best)

    def loss_within(self, target: Any, within: float) -> float:
        """−log of the mass near the target. With `fewest`, it serves the option `within`."""
        raise NotImplementedError

    def fewest(self, problem: Problem) -> SolverResult:
        """The fewest examples, made up or from the pool, that put enough mass near the target."""
        raise NotImplementedError

    def for_solvers(self) -> "Teachable":
        """A learner with the same losses, in the form that is fastest to teach."""
        return self

    def log_predictive(self, examples: Any) -> Array:
        """The log probability of each example alone, before it is seen.

        A term that is the same for all learners of this kind may be left out.
        """
        raise ValueError(f"{self.kind} has no distribution to guess from. Leave out the guesses.")

    def dimensions(self) -> dict[str, Any]:
        """What learners of this kind must share to be shown the same examples, by name."""
        return {}

    def stacked(self, pupils: Sequence[Self]) -> Self:
        """These learners as one, whose formulas broadcast over a leading axis of pupils."""
        return self._with(
            **{name: np.array([getattr(p, name) for p in pupils]) for name in self.stackable}
        )

    def _with(self, **changes: Any) -> Self:
        changed = copy.copy(self)
        vars(changed).update(changes)
        return changed

    def __repr__(self) -> str:
        with np.printoptions(precision=6, threshold=20):
            shown = (f"{name}={getattr(self, name)}" for name in self.parameters)
            return " ".join(f"{type(self).__name__}({', '.join(shown)})".split())
