"""Context: a row's measurements, seen relative to those of its own task."""

import numpy as np

from tutelage.gp.arrays import Array, Indices

MEDIAN_PRIOR_ROWS = 5.0  # a task's median is shrunk toward the population's, zero, by this many
FADING_ROWS = 10.0  # a batch with this many other rows gets half of the context's weight


def centre_of(measurements: Array) -> Array:
    rows = len(measurements)
    centre: Array = np.median(measurements, axis=0) * rows / (rows + MEDIAN_PRIOR_ROWS)
    return centre


def in_context(inputs: Array, measured: Indices, centres: Array) -> Array:
    """The inputs, then the measured ones less their centres: one for all rows, or one for each."""
    return np.hstack([inputs, inputs[:, measured] - centres.astype(inputs.dtype, copy=False)])


def trust(rows: int) -> float:
    """How far the median of a batch can stand for its task's: 0 for one row, then toward 1."""
    return (rows - 1) / (rows - 1 + FADING_ROWS)
