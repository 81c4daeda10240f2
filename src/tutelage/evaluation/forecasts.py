"""A predicted number or count as a grid of quantiles, from which every method is scored alike."""

from typing import Any, NamedTuple

import numpy as np

from tutelage.gp.arrays import Array

COVERAGE = 0.9
# Steps of probability that narrow towards both ends, where a rare count or a skewed outcome is.
_EDGES = (1 - np.cos(np.linspace(0, np.pi, 41))) / 2
_MIDPOINTS = (_EDGES[:-1] + _EDGES[1:]) / 2
LEVELS = np.append(_MIDPOINTS, [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2])


class Forecast(NamedTuple):
    mean: Array  # (rows,)
    quantiles: Array  # (rows, levels)

    @property
    def interval(self) -> Array:
        """The lower and upper ends, of shape (2, rows)."""
        return self.quantiles[:, -2:].T


def forecast(regressor: Any, X: Any) -> Forecast:
    return Forecast(regressor.predict(X), regressor.predict_quantiles(X, LEVELS))


def crps(quantiles: Array, outcomes: Array) -> Array:
    """Each row's continuous ranked probability score: twice the integral of its pinball loss."""
    errors = outcomes[:, None] - quantiles[:, : len(_MIDPOINTS)]
    return np.asarray(2 * (errors * (_MIDPOINTS - (errors < 0))) @ np.diff(_EDGES))
