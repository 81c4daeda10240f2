"""The members of the model, each a set of experts, and the weight that each has."""

from dataclasses import dataclass

import numpy as np

from tutelage.gp.arrays import Array, require, require_shapes
from tutelage.gp.inference.experts import Experts
from tutelage.gp.inference.population import Population
from tutelage.gp.mixture.context import Context
from tutelage.gp.prior.basis import Features

# A member predicts a new task in two ways: by its sources' experts, or as a fresh task.
GATED, POPULATION = 0, 1


@dataclass(frozen=True)
class Member:
    experts: Experts
    context: Context | None = None  # if the experts see each row relative to its task too
    population: Population | None = None  # None if it has no weight

    def require_sizes(self, inputs: int, tasks: int, latents: int) -> None:
        if self.context is not None:
            self.context.require_sizes(inputs, tasks)
            inputs += len(self.context.measured)
        self.experts.require_sizes(inputs, tasks, latents)
        if self.population is not None:
            self.population.require_sizes(latents, self.experts.basis.size)

    def features(self, inputs: Array, centre: Array) -> Features:
        seen = inputs if self.context is None else self.context.extend(inputs, centre)
        return self.experts.basis.features(seen)


@dataclass(frozen=True)
class MemberWeights:
    """Each member's weight, for each kind of task."""

    known: Array  # (members,): for a source
    batch: Array  # (members, 2), gated and population: for a new task with many rows
    alone: Array  # likewise, for one row of a new task, which has no context

    def __post_init__(self) -> None:
        new = (self.batch, "members ways"), (self.alone, "members ways")
        require_shapes((self.known, "members"), *new, ways=2)
        for weights in (self.known, self.batch, self.alone):
            require(np.isclose(weights.sum(), 1) and weights.min() >= 0, "a weight is no share")
        gated = self.batch[:, GATED].any() and self.alone[:, GATED].any()
        require(gated, "no source's expert has any weight")

    @classmethod
    def of_one(cls) -> "MemberWeights":
        return cls(np.ones(1), as_gated(np.ones(1)), as_gated(np.ones(1)))

    @property
    def has_population(self) -> Array:
        weights: Array = self.batch[:, POPULATION] + self.alone[:, POPULATION]
        return weights


def as_gated(weights: Array) -> Array:
    """Weights of shape (members, 2) that give the populations none."""
    return np.column_stack([weights, np.zeros(len(weights))])
