"""The members of the model, each a set of experts, and the weight that each has."""

from dataclasses import dataclass

import numpy as np

from tutelage.gp.arrays import Array, require, require_shapes
from tutelage.gp.inference.experts import Experts
from tutelage.gp.mixture.context import Context
from tutelage.gp.prior.basis import Features


@dataclass(frozen=True)
class Member:
    experts: Experts
    context: Context | None = None  # if the experts see each row relative to its task too

    def require_sizes(self, inputs: int, tasks: int, latents: int) -> None:
        if self.context is not None:
            self.context.require_sizes(inputs, tasks)
            inputs += len(self.context.measured)
        self.experts.require_sizes(inputs, tasks, latents)

    def features(self, inputs: Array, centre: Array) -> Features:
        seen = inputs if self.context is None else self.context.extend(inputs, centre)
        return self.experts.basis.features(seen)


@dataclass(frozen=True)
class MemberWeights:
    """Each member's weight, for each kind of task."""

    known: Array  # (members,): for a source
    batch: Array  # for a new task with many rows
    alone: Array  # for one row of a new task, which has no context

    def __post_init__(self) -> None:
        require_shapes((self.known, "members"), (self.batch, "members"), (self.alone, "members"))
        for weights in (self.known, self.batch, self.alone):
            require(np.isclose(weights.sum(), 1) and weights.min() >= 0, "a weight is no share")

    def of_new_task(self, trust: float) -> Array:
        return trust * self.batch + (1 - trust) * self.alone
