"""A predicted number or count as a grid of quantiles, from which every method is scored alike."""

from typing import Any, NamedTuple

import numpy as np

from tutelage.gp.arrays import Array

COVERAGE = 0.9
# The midpoints of equal steps. The ends of the 90% interval are among them.
LEVELS = (np.arange(50) + 0.5) / 50
LOWER, UPPER = (int(np.abs(LEVELS - (1 + side * COVERAGE) / 2).argmin()) for side in (-1, 1))


class Forecast(NamedTuple):
    mean: Array  # (rows,)
    quantiles: Array  # (rows, levels)


def forecast(regressor: Any, X: Any) -> Forecast:
    return Forecast(regressor.predict(X), regressor.predict_quantiles(X, LEVELS))


def crps(quantiles: Array, outcomes: Array) -> Array:
    """Each row's continuous ranked probability score: twice its mean pinball loss over levels."""
    errors = outcomes[:, None] - quantiles
    return np.asarray(2 * np.mean(errors * (LEVELS - (errors < 0)), axis=1))
