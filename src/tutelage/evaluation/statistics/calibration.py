"""Calibration in each task: whether predictions are right on average, and rightly spread."""

import numpy as np

from tutelage.evaluation.statistics.estimates import (
    LOG,
    NORMAL_QUANTILE,
    Estimates,
    student_quantile,
)
from tutelage.evaluation.statistics.families import BINOMIAL, POISSON, Family
from tutelage.evaluation.statistics.groups import Groups, ratio
from tutelage.gp.arrays import Array, Mask

NEWTON_STEPS, HALVINGS, TOLERANCE = 100, 30, 1e-8
# Predictions that differ by less than this share of their size differ only by rounding.
SAME = 1e-10
# In pooling, a task's residual variance is drawn towards that of all tasks as by so many rows.
# Otherwise a few rows that happen to agree would outweigh thousands.
PRIOR_FREEDOM = 4


def event_ratio(events: Mask, risks: Array, tasks: Groups) -> Estimates:
    """Observed over expected events, O/E. The variance of its log is (1 − O/n) / O."""
    observed, others = tasks.sum(events), tasks.sum(~events)
    observed = np.where((observed > 0) & (others > 0), observed, np.nan)
    value = ratio(observed, tasks.sum(risks))
    variance = np.where(np.isnan(value), np.nan, others / tasks.size / observed)
    return Estimates.normal(value, variance, LOG)


def event_slope(events: Mask, risks: Array, tasks: Groups) -> Estimates:
    """The slope of each task's logistic regression of the events on the logit of their risks."""
    x = BINOMIAL.link(risks)
    overlap = _overlap(tasks.range(x, events), tasks.range(x, ~events))
    slope, fitted = _regress(BINOMIAL, events.astype(float), x, np.zeros(len(x)), tasks, overlap)
    information = BINOMIAL.variance(fitted)
    return Estimates.normal(slope, _slope_variance(x, information, information, tasks, slope))


def count_ratio(counts: Array, means: Array, tasks: Groups) -> Estimates:
    """Observed over expected counts, with the variance of negative binomial ones."""
    observed = tasks.sum(counts)
    value = ratio(np.where(observed > 0, observed, np.nan), tasks.sum(means))
    fitted = means * value[tasks.codes]
    variance = tasks.sum(fitted + dispersion(counts, means, tasks) * fitted**2)
    return Estimates.normal(value, ratio(variance, observed**2), LOG)


def count_slope(counts: Array, means: Array, exposure: Array, tasks: Groups) -> Estimates:
    """The slope of each task's Poisson regression on the log rate, with a sandwich variance."""
    x = POISSON.link(means / exposure)
    overlap = _overlap(tasks.range(x, counts > 0), tasks.range(x))
    slope, fitted = _regress(POISSON, counts, x, np.log(exposure), tasks, overlap)
    variance = fitted + dispersion(counts, fitted, tasks, parameters=2) * fitted**2
    return Estimates.normal(slope, _slope_variance(x, fitted, variance, tasks, slope))


def dispersion(counts: Array, means: Array, tasks: Groups, parameters: int = 1) -> float:
    """The α of Var y = m + α m² within tasks, by the method of moments over all of them.

    The means are first scaled to each task's total. `parameters` is how many were fitted to a task.
    """
    fitted = means * ratio(tasks.sum(counts), tasks.sum(means))[tasks.codes]
    leverage = parameters * ratio(fitted, tasks.sum(fitted)[tasks.codes])
    free = np.maximum(1 - leverage, 0)
    excess = np.nansum(tasks.weights * ((counts - fitted) ** 2 - free * fitted))
    return float(np.fmax(ratio(excess, np.nansum(tasks.weights * free * fitted**2)), 0))


def mean_error(values: Array, means: Array, tasks: Groups) -> Estimates:
    """The mean of observed less predicted, with Student's interval."""
    errors = values - means
    squares = tasks.sum(tasks.centred(errors) ** 2)
    fallback = tasks.within_variance(errors)
    return _least_squares(tasks.mean(errors), squares, tasks.size - 1, tasks.size, fallback)


def linear_slope(values: Array, means: Array, tasks: Groups) -> Estimates:
    """The slope of each task's least-squares line of observed on predicted."""
    least, greatest = tasks.range(means)
    x, y = tasks.centred(means), tasks.centred(values)
    spread = np.where(greatest - least > SAME * np.abs(greatest), tasks.sum(x**2), np.nan)
    slope = ratio(tasks.sum(x * y), spread)
    squares = tasks.sum((y - slope[tasks.codes] * x) ** 2)
    used = np.isfinite(slope) & (tasks.size > 2)
    shared = float(ratio(squares[used].sum(), (tasks.size[used] - 2).sum()))
    return _least_squares(slope, squares, tasks.size - 2, spread, shared)


def coverage(covered: Mask, tasks: Groups) -> Estimates:
    """The share of outcomes inside their intervals, with Wilson's interval.

    Its variance for pooling comes from the share over all tasks. A task's own would be zero where
    every row is covered, and leaving those tasks out would lower the pool.
    """
    share, n, z = tasks.mean(covered), tasks.size, NORMAL_QUANTILE
    centre = (n * share + z**2 / 2) / (n + z**2)
    margin = z * np.sqrt(n * share * np.maximum(1 - share, 0) + z**2 / 4) / (n + z**2)
    overall = (tasks.sum(covered).sum() + 0.5) / (n.sum() + 1)
    low, high = np.clip([centre - margin, centre + margin], 0, 1)
    return Estimates(share, low, high, overall * (1 - overall) / n)


def _least_squares(
    value: Array, squares: Array, freedom: Array, information: Array, shared: float
) -> Estimates:
    margin = student_quantile(freedom) * np.sqrt(ratio(squares, freedom) / information)
    noise = (squares + PRIOR_FREEDOM * shared) / (np.maximum(freedom, 0) + PRIOR_FREEDOM)
    return Estimates(value, value - margin, value + margin, noise / information)


def _overlap(one: tuple[Array, Array], other: tuple[Array, Array]) -> Mask:
    """Where neither range lies wholly to one side of the other. Elsewhere no slope is finite."""
    return (one[0] + SAME < other[1]) & (other[0] + SAME < one[1])


def _regress(
    family: Family, y: Array, x: Array, offset: Array, tasks: Groups, possible: Mask
) -> tuple[Array, Array]:
    """Each possible task's slope and its rows' fitted means, by Newton's method with halving."""
    slope, fitted = np.full(len(tasks), np.nan), np.full(len(y), np.nan)
    rows = possible[tasks.codes]
    if not rows.any():
        return slope, fitted
    tasks, y, offset = Groups(tasks.codes[rows], tasks.weights[rows]), y[rows], offset[rows]
    x = tasks.centred(x[rows])
    x /= (unit := np.sqrt(tasks.mean(x**2)))[tasks.codes]

    def predictor(line: Array) -> Array:
        return np.asarray(offset + line[0][tasks.codes] + line[1][tasks.codes] * x)

    def log_likelihood(line: Array) -> Array:
        eta = predictor(line)
        return tasks.mean(y * eta - family.cumulant(eta))

    line = np.array([family.link(tasks.sum(y) / tasks.sum(np.exp(offset))), np.zeros(len(tasks))])
    for _ in range(NEWTON_STEPS):
        means = family.mean(predictor(line))
        step = _newton_step(y - means, family.variance(means), x, tasks)
        settled = (np.abs(step) <= TOLERANCE * (1 + np.abs(line))).all(axis=0)
        if (settled | np.isnan(step[1])).all():
            break
        step, before = np.nan_to_num(step), log_likelihood(line)
        for _ in range(HALVINGS):
            worse = log_likelihood(line + step) < before - SAME * np.abs(before)
            if not worse.any():
                break
            step[:, worse] /= 2
        line += step
    slope[possible], fitted[rows] = np.where(settled, line[1] / unit, np.nan), means
    return slope, fitted


def _newton_step(residual: Array, information: Array, x: Array, tasks: Groups) -> Array:
    """For intercept and slope. About the information-weighted mean of x the two separate."""
    total = tasks.sum(information)
    centre = ratio(tasks.sum(information * x), total)
    x = x - centre[tasks.codes]
    slope = ratio(tasks.sum(residual * x), tasks.sum(information * x**2))
    return np.array([ratio(tasks.sum(residual), total) - slope * centre, slope])


def _slope_variance(
    x: Array, information: Array, variance: Array, tasks: Groups, slope: Array
) -> Array:
    """The sandwich, which is the inverse information where that equals the rows' variance."""
    x = x - ratio(tasks.sum(information * x), tasks.sum(information))[tasks.codes]
    sandwich = ratio(tasks.sum(variance * x**2), tasks.sum(information * x**2) ** 2)
    return np.where(np.isnan(slope), np.nan, sandwich)
