"""Context: a row's measurements, seen relative to those of its own task."""

from dataclasses import dataclass

import numpy as np

from tutelage.gp.arrays import Array, Indices, require, require_shapes


@dataclass(frozen=True)
class Context:
    measured: Indices  # the inputs that are centred
    centres: Array  # (sources, measured)

    def require_sizes(self, inputs: int, tasks: int) -> None:
        require(np.isin(self.measured, np.arange(inputs)).all(), "the context has no such input")
        require_shapes((self.measured, "measured"), (self.centres, "tasks measured"), tasks=tasks)

    def extend(self, inputs: Array, centres: Array) -> Array:
        """The inputs, then the measured ones less their centres: one for all rows, or one each."""
        centred = inputs[:, self.measured] - centres.astype(inputs.dtype, copy=False)
        return np.hstack([inputs, centred])


def centre_of(measurements: Array, prior_rows: float, weights: Array | None = None) -> Array:
    """The median, shrunk toward zero."""
    if weights is None or np.ptp(weights) == 0:
        median = np.median(measurements, axis=0)
    else:
        median = np.quantile(measurements, 0.5, axis=0, weights=weights, method="inverted_cdf")
    rows = len(measurements) if weights is None else weights.sum()
    centre: Array = median * rows / (rows + prior_rows)
    return centre


def trust(rows: int, fading_rows: float) -> float:
    """How far the median of a batch can stand for its task's: 0 for one row, then toward 1."""
    return (rows - 1) / (rows - 1 + fading_rows)
