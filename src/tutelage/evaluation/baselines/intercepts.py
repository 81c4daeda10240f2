"""A random intercept for each held-out task, by which a baseline learns from its few labels.

The intercept has a normal prior. Its variance is how far the training tasks lay from the
baseline's predictions when they were held out.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit, logit

from tutelage.evaluation.baselines.spread import LEAST_DISPERSION, LEAST_MEAN, negative_binomial
from tutelage.evaluation.forecasts import LEVELS, Forecast
from tutelage.evaluation.rows import Rows, Split
from tutelage.evaluation.scores import PROBABILITY_FLOOR
from tutelage.evaluation.statistics.calibration import dispersion
from tutelage.evaluation.statistics.groups import Groups, quantiles
from tutelage.evaluation.statistics.pooling import between_variance
from tutelage.gp.arrays import Array, Indices

VARIANCES = (1e-4, 16.0)  # the range of the prior's, in log odds or log rate
NEWTON_STEPS, TOLERANCE = 60, 1e-6
LOGISTIC_TO_PROBIT = np.pi / 8

# From outcomes and their linear predictors to each row's log likelihood, gradient and curvature.
Likelihood = Callable[[Array, Array], tuple[Array, Array, Array]]
# From a pooled prediction and the prior's variance to the linear predictor at a typical task.
Conditional = Callable[[Array, float], Array]


class Means(NamedTuple):
    """A baseline's predictions for each part of a split."""

    held_out: Array
    labelled: Array
    test: Array


def update_classes(split: Split, means: Means) -> Array:
    """An intercept in the log odds of each class against the rest."""
    indicators = np.eye(means.test.shape[1])

    def conditional(probabilities: Array, variance: float) -> Array:
        odds = logit(np.clip(probabilities, PROBABILITY_FLOOR, 1 - PROBABILITY_FLOOR))
        return np.asarray(odds * np.sqrt(1 + LOGISTIC_TO_PROBIT * variance))

    def likelihood(labels: Array, eta: Array) -> tuple[Array, Array, Array]:
        y, p = indicators[labels.astype(np.intp)], expit(eta)
        return y * eta - np.logaddexp(0, eta), y - p, p * (1 - p)

    eta, variance = _laplace_update(split, means, conditional, likelihood)
    shares = expit(eta / np.sqrt(1 + LOGISTIC_TO_PROBIT * variance))
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))


def update_counts(split: Split, means: Means) -> Forecast:
    """An intercept in the log rate. Doubt about it adds to the dispersion within a task."""
    train = split.train
    within = dispersion(train.targets, means.held_out, Groups(train.tasks, train.weights))
    within = max(within, LEAST_DISPERSION)

    def conditional(counts: Array, variance: float) -> Array:
        return np.asarray(np.log(np.maximum(counts, LEAST_MEAN)) - variance / 2)

    def likelihood(y: Array, eta: Array) -> tuple[Array, Array, Array]:
        m = np.exp(eta)
        log = y * eta - (y + 1 / within) * np.log1p(within * m)
        return log, (y - m) / (1 + within * m), m * (1 + within * y) / (1 + within * m) ** 2

    eta, variance = _laplace_update(split, means, conditional, likelihood)
    return negative_binomial(np.exp(eta + variance / 2), (1 + within) * np.exp(variance) - 1)


def update_numbers(split: Split, means: Means) -> Forecast:
    """An intercept in the outcome's units. The held-out errors keep their shape, and narrow."""
    errors, sources = split.train.targets - means.held_out, _tasks(split.train)
    noise = sources.within_variance(errors)
    prior = between_variance(sources.mean(errors), noise / sources.size)
    tasks, own = _tasks(split.labelled), _task_of_test_rows(split)
    shrinkage = prior / (prior + noise / tasks.size) if prior else np.zeros(len(tasks))
    shift = shrinkage * tasks.mean(split.labelled.targets - means.labelled)
    narrowing = np.sqrt(1 - shrinkage * prior / (prior + noise)) if prior else np.ones(len(tasks))
    spread = quantiles(errors, sources.weights, LEVELS)
    bias = shrinkage * np.average(errors, weights=sources.weights)  # which the shift has taken up
    mean = means.test + shift[own]
    return Forecast(mean, mean[:, None] + (narrowing[:, None] * (spread - bias[:, None]))[own])


def _laplace_update(
    split: Split, means: Means, conditional: Conditional, likelihood: Likelihood
) -> tuple[Array, Array]:
    """The mean and variance of each test row's linear predictor, given its task's labels."""

    def loss(log_variance: float) -> float:
        prior = np.exp(log_variance)
        return -_posterior(split.train, conditional(means.held_out, prior), prior, likelihood)[2]

    prior = np.exp(minimize_scalar(loss, bounds=np.log(VARIANCES), options={"xatol": 0.05}).x)
    offset = conditional(means.labelled, prior)
    mode, variance, _ = _posterior(split.labelled, offset, prior, likelihood)
    own = _task_of_test_rows(split)
    return conditional(means.test, prior) + mode[own], variance[own]


def _posterior(
    rows: Rows, offset: Array, prior: float, likelihood: Likelihood
) -> tuple[Array, Array, float]:
    """Each task's intercept and its variance, and the log evidence, by Laplace's method."""
    tasks = _tasks(rows)
    mode = np.zeros((len(tasks), *offset.shape[1:]))
    for _ in range(NEWTON_STEPS):
        log, gradient, curvature = likelihood(rows.targets, offset + mode[tasks.codes])
        variance = 1 / (tasks.sum(curvature) + 1 / prior)
        step = variance * (tasks.sum(gradient) - mode / prior)
        if np.abs(step).max() < TOLERANCE:
            break
        mode += np.clip(step, -1, 1)  # over a longer step the curvature can change too much
    evidence = tasks.sum(log) - mode**2 / (2 * prior) + np.log(variance / prior) / 2
    return mode, variance, float(evidence.sum())


def _tasks(rows: Rows) -> Groups:
    return Groups(rows.tasks, rows.weights)


def _task_of_test_rows(split: Split) -> Indices:
    """Each test row's task, as a position among those of the labelled rows."""
    return np.searchsorted(np.unique(split.labelled.tasks), split.test.tasks)


UPDATES: dict[str, Callable[[Split, Means], Array | Forecast]] = {
    "classes": update_classes,
    "number": update_numbers,
    "count": update_counts,
}
