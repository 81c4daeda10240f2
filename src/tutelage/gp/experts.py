"""A set of experts, one for each task and class, and what they predict."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tutelage.gp.arrays import Array, Indices, require, require_shapes
from tutelage.gp.basis import Basis, Features
from tutelage.gp.posterior import Posterior
from tutelage.gp.steps import Steps

LEAST_CHANCE = 1e-12  # so that normalising never divides by zero, and no log loss is infinite


def signs_of(labels: Indices, classes: int) -> Array:
    """±1 for each class against the rest, of shape (latents, rows). Two classes need one latent."""
    sides = np.arange(1 if classes == 2 else 0, classes)
    return np.where(labels == sides[:, None], 1.0, -1.0)


def class_probabilities(chances: Array) -> Array:
    """From each latent's chance against the rest to each class's, both along the first axis."""
    if len(chances) == 1:
        chances = np.concatenate([1 - chances, chances])
    chances = np.maximum(chances, LEAST_CHANCE)
    probabilities: Array = chances / chances.sum(axis=0)
    return probabilities


@dataclass(frozen=True)
class Experts:
    steps: Steps
    basis: Basis
    posteriors: tuple[Posterior, ...]  # one for each latent

    def require_sizes(self, inputs: int, tasks: int, classes: int) -> None:
        require(len(self.posteriors) == (1 if classes == 2 else classes), "a class has no experts")
        require(np.all(np.isin(self.steps.inputs, np.arange(inputs))), "a step has no input")
        require_shapes(
            (self.basis.log_scales, "inputs"),
            *((posterior.means, "tasks basis") for posterior in self.posteriors),
            inputs=inputs + len(self.steps),
            tasks=tasks,
            basis=self.basis.size,
        )

    @property
    def sources(self) -> int:
        return len(self.posteriors[0].means)

    @property
    def classes(self) -> int:
        return max(2, len(self.posteriors))

    @cached_property
    def amplitudes(self) -> Array:
        """Kt_jj, of shape (latents, sources)."""
        return np.array([posterior.prior.variances for posterior in self.posteriors])

    def features(self, inputs: Array) -> Features:
        return self.basis.features(self.steps.extend(inputs))
