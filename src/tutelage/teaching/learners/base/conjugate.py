"""Learners that see examples only through their number n and the sum s of their statistics."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np

from tutelage.teaching import capacity
from tutelage.teaching.arrays import Array, blocks
from tutelage.teaching.domain import Domain
from tutelage.teaching.learner import Teachable
from tutelage.teaching.problem import Problem, SolverResult
from tutelage.teaching.solvers.conjugate import relaxation, two_step, unpacking
from tutelage.teaching.solvers.sizes import SizeResult

_PROBES = np.geomspace(1e-9, 1e9, 400)


class Conjugate(Teachable):
    """`relax`, `unpack` and `attain` are general. A learner with closed forms replaces them."""

    options = frozenset({"effort", "two_step"})
    domain: Domain

    @abstractmethod
    def statistics(self, examples: Array) -> Array:
        """T(x) for each example: shape (examples,) or (examples, statistics)."""

    @abstractmethod
    def after(self, n: float, s: Array) -> Self:
        """The posterior."""

    @abstractmethod
    def loss_at(self, target: Any, n: Array, s: Array) -> Array:
        """The loss after each of many lessons: n has shape (lessons,), s (lessons, statistics)."""

    @property
    def n_statistics(self) -> int:
        return self.domain.width

    def features(self, examples: Array) -> Array:
        """The statistics, always of shape (examples, statistics)."""
        values: Any = self.statistics(examples) if len(examples) else []
        return np.asarray(values, dtype=float).reshape(len(examples), self.n_statistics)

    def total(self, examples: Array, weights: Array | None = None) -> Array:
        """s, the weighted sum of the examples' statistics."""
        weights = np.ones(len(examples)) if weights is None else weights
        s = np.zeros(self.n_statistics)
        for block in blocks(len(examples), self.n_statistics):
            s += weights[block] @ self.features(examples[block])
        return s

    def plain_sums(self, n: float, s: Array) -> Any:
        """s as a user's effort function expects it: unshifted, and a number where T(x) is one."""
        return s

    def recounted(self, s: Array, extra: float) -> Array:
        """The s that has the same `plain_sums` when n is larger by `extra`."""
        return s

    def own_sums(self, n: Any, s: Array, other: Self) -> Array:
        """This learner's s for examples that gave `other`, a learner of the same kind, this s."""
        return s

    def statistic_range(self) -> tuple[Array, Array]:
        """A box that holds the statistics of any one example, found by evaluating examples.

        A small domain is enumerated. On a line, a statistic counts as bounded if its extreme over
        examples of every magnitude lies at an end of the domain.
        """
        domain, unbounded = self.domain, np.full(self.n_statistics, np.inf)
        if domain.cardinality <= capacity.SUBSETS:
            values = self.features(domain.values())
            return values.min(axis=0), values.max(axis=0)
        ends: Any = np.array([domain.low, domain.high])
        if domain.shape or not np.isfinite(ends).any():
            return -unbounded, unbounded
        ends = ends[np.isfinite(ends)]
        inside = np.append(
            ends[:, None] + [*_PROBES, *-_PROBES], np.linspace(ends[0], ends[-1], 400)
        )
        at_ends, values = (self.features(domain.clip(points)) for points in (ends, inside))
        low, high = at_ends.min(axis=0), at_ends.max(axis=0)
        return (
            np.where(low <= values.min(axis=0), low, -np.inf),
            np.where(high >= values.max(axis=0), high, np.inf),
        )

    def dimensions(self) -> dict[str, Any]:
        return {
            "the shape of an example": self.domain.shape,
            "the number of statistics": self.n_statistics,
            "bounds": (self.domain.low.tolist(), self.domain.high.tolist()),
        }

    def check_examples(self, examples: Any, name: str) -> Array:
        return self.domain.check(examples, name)

    def absorb(self, examples: Array, weights: Array) -> Self:
        return self.after(float(weights.sum()), self.total(examples, weights))

    def loss_after(self, target: Any, n: float, s: Array) -> float:
        return float(self.loss_at(target, np.array([n], dtype=float), s[None])[0])

    def loss(self, target: Any) -> float:
        return self.loss_after(target, 0, np.zeros(self.n_statistics))

    def losses(self, target: Any, examples: Array) -> Array:
        losses, s = np.empty(len(examples)), np.zeros((1, self.n_statistics))
        for block in blocks(len(examples), self.n_statistics):
            s = s[-1] + np.cumsum(self.features(examples[block]), axis=0)
            losses[block] = self.loss_at(target, np.arange(block.start, block.stop) + 1.0, s)
        return losses

    def losses_if_added(self, target: Any, rows: Array) -> Array:
        losses = np.ones(len(rows))
        for block in blocks(len(rows), self.n_statistics):
            losses[block] = self.loss_at(target, losses[block], self.features(rows[block]))
        return losses

    def solve(self, problem: Problem) -> SolverResult:
        return two_step.at_every_size(problem)

    def relax(self, problem: Problem, n: float) -> tuple[Array, float]:
        """Step 1 at a real n > 0: the best real s, and a loss that no n examples can go below."""
        return relaxation.minimise(problem, n)

    def unpack(self, problem: Problem, n: int, s: Array) -> Array:
        """Step 2: n > 0 examples whose statistics sum as nearly as they can to s."""
        return unpacking.match(problem, n, s)

    def attain(self, problem: Problem, n: int) -> SizeResult:
        """The least loss of n > 0 examples."""
        return two_step.attempt(problem, n)
