"""Rows that repeat one *unit*, such as a patient, and what they are worth together.

Their labels agree by more than the inputs explain, and the evidence would take that for signal: the
kernel would learn each unit by heart, and fail at the next. No column need name the units. Their
rows show them, by agreeing exactly in inputs that stay fixed, such as age, height and weight.
"""

from dataclasses import dataclass, replace

import numpy as np

from tutelage._words import require
from tutelage.gp.arrays import Array, Indices, require_shapes
from tutelage.gp.rows import Observations
from tutelage.gp.sampling import fingerprints


def with_gaps(measurements: Array) -> Array:
    """A gap is encoded as exactly zero. As NaN, it agrees with nothing."""
    return np.where(measurements == 0, np.nan, measurements)


@dataclass(frozen=True)
class Repeats:
    measured: Indices  # the measurements in which a unit's rows agree
    indicators: Indices  # likewise
    correlation: float  # of their residuals

    @property
    def fixed(self) -> Indices:
        return np.append(self.measured, self.indicators)

    def require_sizes(self, inputs: int) -> None:
        require_shapes((self.measured, "measured"), (self.indicators, "indicators"))
        require(len(self.measured) and np.isin(self.fixed, range(inputs)).all(), "no such input")

    def prints(self, inputs: Array) -> Array:
        return fingerprints(inputs[:, self.fixed].astype(float))

    def units(self, inputs: Array, tasks: Indices | int = 0) -> Indices:
        """The unit of each row.

        A gap is filled from a row that agrees in all the rest. A row that lacks half of the
        measurements is a unit by itself.
        """

        def groups(measurements: Array) -> Indices:
            table = np.hstack([np.nan_to_num(measurements), inputs[:, self.indicators]])
            return np.unique(tasks + 1j * fingerprints(table), return_inverse=True)[1]

        values = with_gaps(inputs[:, self.measured].astype(float))
        gaps = np.isnan(values)
        for k in np.flatnonzero(gaps.any(axis=0)).tolist():
            fellows, known = groups(np.delete(values, k, axis=1)), np.full(len(values), np.nan)
            np.fmax.at(known, fellows, values[:, k])
            values[gaps[:, k], k] = known[fellows[gaps[:, k]]]
        units = np.where(gaps.mean(axis=1) < 0.5, groups(values), -1 - np.arange(len(values)))
        return np.unique(units, return_inverse=True)[1]

    def discounted(
        self, observations: Observations, inputs: Array, tasks: Indices | int = 0
    ) -> Observations:
        """With weights over the design effect, so that a unit's mean is as sure as it should be."""
        units, weights = self.units(inputs, tasks), observations.weights
        effects = 1 + self.correlation * np.maximum(np.bincount(units, weights) - 1, 0.0)
        return replace(observations, weights=weights / effects[units])
