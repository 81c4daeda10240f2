"""Rows that repeat one *unit*, such as a patient, and what they are worth together.

Their labels agree by more than the inputs explain, and the evidence would take that for signal: the
kernel would learn each unit by heart, and fail at the next. No column need name the units. Their
rows show them, by agreeing exactly in inputs that stay fixed, such as age, height and weight.
"""

from dataclasses import dataclass, replace

import numpy as np

from tutelage._words import require
from tutelage.gp.arrays import Array, Indices
from tutelage.gp.rows import Observations
from tutelage.gp.sampling import fingerprints


@dataclass(frozen=True)
class Repeats:
    fixed: Indices  # the inputs in which a unit's rows agree
    correlation: float  # of their residuals

    def require_sizes(self, inputs: int) -> None:
        are_inputs = self.fixed.ndim == 1 and np.isin(self.fixed, range(inputs)).all()
        require(are_inputs, "no such input")

    def prints(self, inputs: Array) -> Array:
        return fingerprints(inputs[:, self.fixed].astype(float))

    def units(self, inputs: Array, tasks: Indices | int = 0) -> Indices:
        """Each row's."""
        return np.unique(tasks + 1j * self.prints(inputs), return_inverse=True)[1]

    def discounted(
        self, observations: Observations, inputs: Array, tasks: Indices | int = 0
    ) -> Observations:
        """With weights over the design effect, so that a unit's mean is as sure as it should be."""
        units, weights = self.units(inputs, tasks), observations.weights
        effects = 1 + self.correlation * np.maximum(np.bincount(units, weights) - 1, 0.0)
        return replace(observations, weights=weights / effects[units])
