"""Intervals for a baseline that predicts only a mean, from its errors on held-out tasks."""

import numpy as np
from scipy import stats
from scipy.optimize import minimize_scalar

from tutelage.evaluation.forecasts import LEVELS, Forecast
from tutelage.evaluation.rows import Rows
from tutelage.evaluation.statistics.groups import quantiles
from tutelage.gp.arrays import Array

# Of α, in the variance m + α m². The least is as good as Poisson.
LEAST_DISPERSION, MOST_DISPERSION = 1e-8, 1e3
LEAST_MEAN = 1e-8


def number_forecast(train: Rows, held_out: Array, means: Array) -> Forecast:
    """The mean plus the quantiles of the held-out errors."""
    errors = quantiles(train.targets - held_out, train.weights, LEVELS)
    return Forecast(means, means[:, None] + errors)


def count_forecast(train: Rows, held_out: Array, means: Array) -> Forecast:
    """A negative binomial, with the dispersion that makes the held-out counts likeliest."""

    def loss(log_dispersion: float) -> float:
        parameters = _parameters(held_out, np.exp(log_dispersion))
        return float(-train.weights @ stats.nbinom.logpmf(train.targets, *parameters))

    best = minimize_scalar(loss, bounds=np.log([LEAST_DISPERSION, MOST_DISPERSION]))
    return negative_binomial(means, np.exp(best.x))


def negative_binomial(means: Array, dispersion: Array) -> Forecast:
    return Forecast(means, stats.nbinom.ppf(LEVELS[:, None], *_parameters(means, dispersion)).T)


def _parameters(means: Array, dispersion: Array) -> tuple[Array, Array]:
    """SciPy's n and p."""
    size = 1 / np.maximum(dispersion, LEAST_DISPERSION)
    return size, size / (size + np.maximum(means, LEAST_MEAN))


FORECASTS = {"number": number_forecast, "count": count_forecast}
