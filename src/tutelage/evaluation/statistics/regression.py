"""Generalised linear models, one for each task at once: slopes, intercepts and smooth curves."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import expit, logit

from tutelage.evaluation.statistics import Groups, quantiles
from tutelage.evaluation.statistics.pooling import NORMAL_QUANTILE, student_quantile
from tutelage.gp.arrays import Array, Indices, Mask

NEWTON_STEPS, HALVINGS, TOLERANCE = 100, 40, 1e-8
# Keeps a predicted probability of 0 or 1, or a predicted count of 0, finite on the link's scale.
LINK_FLOOR = 1e-12
LARGEST_EXPONENT = 300.0
# Numbers that differ by less than this share of their size differ only by rounding.
SAME = 1e-10

BINS, CURVE_POINTS = 10, 100
SHOWN = (0.005, 0.995)  # the quantiles of the predictions between which a curve is drawn
FEW_ROWS = 100  # below which the spline has three knots, not five
# Pulls each knot towards perfect calibration, too weakly to matter unless the classes separate.
SPLINE_RIDGE = 0.05

# From outcomes and linear predictors to each row's log likelihood, gradient and curvature.
Terms = Callable[[Array, Array], tuple[Array, Array, Array]]


class Family(NamedTuple):
    link: Callable[[Array], Array]
    mean: Callable[[Array], Array]
    terms: Terms


def _logit(p: Array) -> Array:
    return np.asarray(logit(np.clip(p, LINK_FLOOR, 1 - LINK_FLOOR)))


def _log(mean: Array) -> Array:
    return np.log(np.maximum(mean, LINK_FLOOR))


def _exp(exponent: Array) -> Array:
    return np.exp(np.minimum(exponent, LARGEST_EXPONENT))


def _binomial(y: Array, eta: Array) -> tuple[Array, Array, Array]:
    p = expit(eta)
    return y * eta - np.logaddexp(0, eta), y - p, p * (1 - p)


def _normal(y: Array, eta: Array) -> tuple[Array, Array, Array]:
    return -((y - eta) ** 2) / 2, y - eta, np.ones_like(eta)


def count_terms(y: Array, eta: Array, dispersion: float) -> tuple[Array, Array, Array]:
    """Of a negative binomial, whose variance is m + dispersion m². Zero gives the Poisson."""
    m = _exp(eta)
    excess = 1 + dispersion * m
    cumulant = (y + 1 / dispersion) * np.log1p(dispersion * m) if dispersion else m
    return y * eta - cumulant, (y - m) / excess, m / excess * (1 + dispersion * y) / excess


BINOMIAL = Family(_logit, expit, _binomial)
POISSON = Family(_log, _exp, partial(count_terms, dispersion=0.0))
NORMAL = Family(np.asarray, np.asarray, _normal)


class Fit(NamedTuple):
    coefficients: Array  # (tasks, columns)
    covariance: Array  # (tasks, columns, columns): the inverse of the information
    objective: Array  # each task's log likelihood, less its penalty
    predictor: Array  # of each row
    settled: Mask  # of each task


def fit_glm(
    terms: Terms, y: Array, design: Array, offset: Array, tasks: Groups, ridge: float = 0.0
) -> Fit:
    """Each task's coefficients, by Newton's method with halving."""
    columns = design.shape[1]
    products = np.einsum("ni,nj->nij", design, design).reshape(len(y), -1)

    def at(coefficients: Array) -> tuple[Fit, Array]:
        eta = offset + np.einsum("ni,ni->n", design, coefficients[tasks.codes])
        log, gradient, curvature = terms(y, eta)
        information = tasks.sum(curvature[:, None] * products).reshape(-1, columns, columns)
        covariance = np.linalg.pinv(information + ridge * np.eye(columns), hermitian=True)
        score = tasks.sum(gradient[:, None] * design) - ridge * coefficients
        step = np.einsum("tij,tj->ti", covariance, score)
        settled = np.abs(step).max(axis=1) <= TOLERANCE * (1 + np.abs(coefficients).max(axis=1))
        objective = tasks.sum(log) - ridge / 2 * (coefficients**2).sum(axis=1)
        return Fit(coefficients, covariance, objective, eta, settled), step

    fit, step = at(np.zeros((len(tasks), columns)))
    for _ in range(NEWTON_STEPS):
        for _ in range(HALVINGS):
            tried, onward = at(fit.coefficients + step)
            worse = tried.objective < fit.objective - SAME * np.abs(fit.objective)
            if not worse.any():
                break
            step[worse] /= 2
        fit, step = tried, onward
        if fit.settled.all():
            break
    return fit


def fit_slopes(
    family: Family, y: Array, x: Array, offset: Array, tasks: Groups, possible: Mask
) -> tuple[Array, Array, Array]:
    """Each possible task's slope of y on x, its variance at unit dispersion, and fitted means."""
    slopes, variances = np.full((2, len(tasks)), np.nan)
    fitted, rows = np.full(len(y), np.nan), possible[tasks.codes]
    if rows.any():
        tasks, y, offset = Groups(tasks.codes[rows], tasks.weights[rows]), y[rows], offset[rows]
        unit = np.sqrt(tasks.variance(x[rows]))
        design = np.column_stack([np.ones(len(y)), tasks.centred(x[rows]) / unit[tasks.codes]])
        level = family.link(tasks.sum(y) / tasks.sum(np.exp(offset)))
        fit = fit_glm(family.terms, y, design, offset + level[tasks.codes], tasks)
        unit = np.where(fit.settled, unit, np.nan)
        slopes[possible] = fit.coefficients[:, 1] / unit
        variances[possible] = fit.covariance[:, 1, 1] / unit**2
        fitted[rows] = family.mean(fit.predictor)
    return slopes, variances, fitted


def logistic_slopes(events: Array, risks: Array, tasks: Groups) -> tuple[Array, Array]:
    """Each task's slope of its events on the log odds of their risks, and its variance."""
    x = BINOMIAL.link(risks)
    possible = overlap(tasks.range(x, events > 0), tasks.range(x, events == 0))
    return fit_slopes(BINOMIAL, events, x, np.zeros(len(x)), tasks, possible)[:2]


def overlap(one: tuple[Array, Array], other: tuple[Array, Array]) -> Mask:
    """Where neither range lies wholly to one side of the other. Elsewhere no slope is finite."""
    return (one[0] + SAME < other[1]) & (other[0] + SAME < one[1])


class Points(NamedTuple):
    """What curves are drawn from: rows, or the means of bins of rows."""

    observed: Array
    predicted: Array
    weights: Array
    tasks: Indices
    rows: Array
    scatter: Array  # the variance of the outcomes within each

    @classmethod
    def of_rows(cls, observed: Array, predicted: Array, weights: Array, tasks: Indices) -> "Points":
        return cls(observed, predicted, weights, tasks, np.ones(len(tasks)), np.zeros(len(tasks)))

    @classmethod
    def joined(cls, parts: Sequence["Points"]) -> "Points":
        """Each part becomes one task."""
        numbered = (p._replace(tasks=np.full(len(p.tasks), k)) for k, p in enumerate(parts))
        return cls._make(np.concatenate(field) for field in zip(*numbered, strict=True))

    def binned(self, fewest_rows: int) -> "Points":
        """In tenths by prediction, or in fewer bins if one would have too few rows."""
        for count in range(BINS, 0, -1):
            edges = quantiles(self.predicted, self.weights, np.arange(1, count) / count)
            bins = Groups(np.searchsorted(edges, self.predicted), self.weights)
            if (rows := np.bincount(bins.codes, self.rows).astype(float)).min() >= fewest_rows:
                break
        means = bins.mean(self.observed), bins.mean(self.predicted)
        scatter = bins.mean(self.scatter) + bins.variance(self.observed)
        return Points(*means, bins.size, np.zeros(len(bins), dtype=np.intp), rows, scatter)


class Curve(NamedTuple):
    predicted: Array
    observed: Array
    low: Array
    high: Array


def calibration_curve(family: Family, points: Points) -> Curve:
    """The mean outcome at each prediction: a regression on a natural spline of its link.

    The band is pointwise. It is the wider of the one for independent rows and the one that takes
    tasks as the units, since rows of one task err together.
    """
    y, x, weights = points.observed, family.link(points.predicted), points.weights
    levels = np.linspace(0.05, 0.95, 5) if weights.sum() >= FEW_ROWS else [0.1, 0.5, 0.9]
    knots = np.unique(quantiles(x, weights, levels))
    basis = _natural_spline(x, knots)
    fit = fit_glm(family.terms, y, basis, x, Groups(np.zeros(len(y)), weights), SPLINE_RIDGE)
    _, residuals, variances = family.terms(y, fit.predictor)
    squares = weights @ (residuals**2 + points.scatter)
    noise = 1.0 if family is BINOMIAL else squares / (weights @ variances)

    first, last = quantiles(x, weights, SHOWN)
    grid = np.linspace(first, last, CURVE_POINTS)
    at_grid = _natural_spline(grid, knots)
    effects = at_grid @ fit.covariance[0]
    margin = NORMAL_QUANTILE * np.sqrt(noise * (effects * at_grid).sum(axis=1))
    tasks = Groups(points.tasks, weights)
    if (k := len(tasks)) > 1:
        by_task = effects @ tasks.sum(residuals[:, None] * basis).T
        clustered = np.sqrt(k / (k - 1) * (by_task**2).sum(axis=1))
        margin = np.maximum(margin, student_quantile(k - 1) * clustered)
    curve = grid + at_grid @ fit.coefficients[0]
    return Curve(*map(family.mean, (grid, curve, curve - margin, curve + margin)))


def _natural_spline(x: Array, knots: Array) -> Array:
    """A column for each knot, which is one there and zero at the others; linear past the ends."""
    if len(knots) == 1:
        return np.ones((len(x), 1))
    spline = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
    inside = np.clip(x, knots[0], knots[-1])
    return np.asarray(spline(inside) + (x - inside)[:, None] * spline(inside, 1))
