"""Several learners as one, scored a pupil at a time. It serves learners of any kind."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, Self

import numpy as np

from tutelage.teaching.arrays import Array, take
from tutelage.teaching.learner import Teachable
from tutelage.teaching.problem import Problem, SolverResult
from tutelage.teaching.solvers.classes.pool import relax_for_worst
from tutelage.teaching.solvers.goal import Goal


class Pupils(Teachable):
    """The loss is the weighted mean of the pupils' losses or, if `worst`, the largest.

    The weights sum to 1, and a pupil of weight 0 counts for nothing. What the pupils share, such
    as the form of an example, is read from the first.
    """

    def __init__(self, learners: Sequence[Any], weights: Array, worst: bool) -> None:
        self.learners, self.weights, self.worst = tuple(learners), weights, worst
        self.options = self.first.options
        self.described = "The worst pupil" if worst else "The average pupil, by geometric mean,"

    @property
    def first(self) -> Any:
        return self.learners[0]

    @property
    def kind(self) -> str:
        return f"A class of {self.first.kind}"

    def as_goal(self) -> Goal:
        return Goal(self.weights, self.worst)

    def mean_under(self, weights: Array) -> Self:
        """The class whose loss is the mean under these weights."""
        present = np.flatnonzero(weights)
        learners = tuple(self.learners[place] for place in present)
        return self._with(learners=learners, weights=weights[present], worst=False)

    def check_target(self, target: Any) -> Any:
        return self.first.check_target(target)

    def check_examples(self, examples: Any, name: str) -> Any:
        return self.first.check_examples(examples, name)

    def dimensions(self) -> dict[str, Any]:
        return dict(self.first.dimensions())

    def sample(self, target: Any, size: int, rng: np.random.Generator, **words: int) -> Any:
        return self.first.random_examples(target, size, rng, **words)

    def total(self, examples: Array) -> Any:
        return self.first.total(examples)

    def plain_sums(self, n: float, s: Array) -> Any:
        return self.first.plain_sums(n, s)

    def absorb(self, examples: Any, weights: Array) -> Self:
        return self._with(learners=tuple(p.absorb(examples, weights) for p in self.learners))

    def loss(self, target: Any) -> float:
        return float(self._combined(lambda pupil: pupil.loss(target)))

    def loss_within(self, target: Any, within: float) -> float:
        return float(self._combined(lambda pupil: pupil.loss_within(target, within)))

    def losses(self, target: Any, examples: Any) -> Array:
        return self._combined(lambda pupil: pupil.losses(target, examples))

    def losses_if_added(self, target: Any, rows: Any) -> Array:
        return self._combined(lambda pupil: pupil.losses_if_added(target, rows))

    def loss_gradient(self, target: Any, rows: Any) -> Array | None:
        """Of the largest loss, it is the gradient of the pupil who has that loss."""
        if self.first.loss_gradient(target, take(rows, [])) is None:
            return None
        if self.worst:
            worst = max(self.learners, key=lambda pupil: pupil.loss(target))
            return np.asarray(worst.loss_gradient(target, rows))
        return self._combined(lambda pupil: pupil.loss_gradient(target, rows))

    def log_predictive(self, examples: Any) -> Array:
        each = [pupil.log_predictive(examples) for pupil in self.learners]
        return np.asarray(np.logaddexp.reduce(np.log(self.weights)[:, None] + each))

    def relax_pool(self, problem: Problem, chosen: list[int], best: float) -> tuple[Array, float]:
        if self.worst:
            return relax_for_worst(problem, self, chosen, best)
        return super().relax_pool(problem, chosen, best)

    def solve(self, problem: Problem) -> SolverResult:
        raise ValueError(f"{self.kind} has no solver of its own. Give a pool to choose from.")

    def _combined(self, score: Callable[[Any], Any]) -> Array:
        """One pupil's scores are held at a time."""
        present = (pair for pair in zip(self.weights, self.learners, strict=True) if pair[0])
        if self.worst:
            return np.asarray(reduce(np.maximum, (score(pupil) for _, pupil in present)))
        return np.asarray(sum(weight * score(pupil) for weight, pupil in present))
