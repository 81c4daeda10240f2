"""Curves over all held-out rows: smooth calibration, and net benefit."""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from tutelage.evaluation.statistics.estimates import NORMAL_QUANTILE, student_quantile
from tutelage.evaluation.statistics.families import BINOMIAL, Family
from tutelage.evaluation.statistics.groups import Groups, quantiles
from tutelage.gp.arrays import Array, Mask

POINTS = 100
SHOWN = (0.005, 0.995)  # the quantiles of the predictions between which the curve is drawn
FEW_ROWS = 100  # below which the spline has three knots, not five
# Pulls each knot towards perfect calibration, too weakly to matter unless the classes separate.
RIDGE = 0.05
NEWTON_STEPS, TOLERANCE = 200, 1e-8


class Curve(NamedTuple):
    predicted: Array
    observed: Array
    low: Array
    high: Array


def calibration_curve(family: Family, y: Array, predicted: Array, tasks: Groups) -> Curve:
    """The mean outcome at each prediction: a regression on a natural spline of its link.

    The band is pointwise. It is the wider of the one for independent rows and the one that takes
    tasks as the units, since rows of one task err together.
    """
    x, weights = family.link(predicted), tasks.weights
    levels = np.linspace(0.05, 0.95, 5) if weights.sum() >= FEW_ROWS else [0.1, 0.5, 0.9]
    knots = np.unique(quantiles(x, weights, levels))
    basis = _natural_spline(x, knots)
    coefficients, inverse = _fit(family, y, x, basis, weights)
    fitted = family.mean(x + basis @ coefficients)
    noise = 1.0
    if family is not BINOMIAL:
        noise = float(weights @ (y - fitted) ** 2 / (weights @ family.variance(fitted)))

    first, last = quantiles(x, weights, SHOWN)
    grid = np.linspace(first, last, POINTS)
    at_grid = _natural_spline(grid, knots)
    effects = at_grid @ inverse
    margin = NORMAL_QUANTILE * np.sqrt(noise * (effects * at_grid).sum(axis=1))
    if (k := len(tasks)) > 1:
        by_task = effects @ tasks.sum((y - fitted)[:, None] * basis).T
        clustered = np.sqrt(k / (k - 1) * (by_task**2).sum(axis=1))
        margin = np.maximum(margin, student_quantile(k - 1) * clustered)
    curve = grid + at_grid @ coefficients
    return Curve(*map(family.mean, (grid, curve, curve - margin, curve + margin)))


def net_benefit(events: Mask, risks: Array, weights: Array, thresholds: Array) -> Array:
    """TP/n − (FP/n) t/(1 − t), where the rows of risk t or more are treated."""
    order = np.argsort(risks)
    shares = (weights[:, None] * np.column_stack([events, ~events]))[order] / weights.sum()
    from_here_up = np.vstack([np.cumsum(shares[::-1], axis=0)[::-1], [0, 0]])
    true, false = from_here_up[np.searchsorted(risks[order], thresholds)].T
    return np.asarray(true - false * thresholds / (1 - thresholds))


def _natural_spline(x: Array, knots: Array) -> Array:
    """A column for each knot, which is one there and zero at the others; linear past the ends."""
    if len(knots) == 1:
        return np.ones((len(x), 1))
    spline = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
    inside = np.clip(x, knots[0], knots[-1])
    return np.asarray(spline(inside) + (x - inside)[:, None] * spline(inside, 1))


def _fit(
    family: Family, y: Array, offset: Array, basis: Array, weights: Array
) -> tuple[Array, Array]:
    """The coefficients, and the inverse of their information, by Newton's method with halving."""

    def objective(coefficients: Array) -> float:
        eta = offset + basis @ coefficients
        penalty = RIDGE / 2 * coefficients @ coefficients
        return float(weights @ (y * eta - family.cumulant(eta)) - penalty)

    coefficients = np.zeros(basis.shape[1])
    for _ in range(NEWTON_STEPS):
        means = family.mean(offset + basis @ coefficients)
        information = basis.T @ ((weights * family.variance(means))[:, None] * basis)
        inverse = np.linalg.inv(information + RIDGE * np.eye(len(coefficients)))
        step = inverse @ (basis.T @ (weights * (y - means)) - RIDGE * coefficients)
        before, negligible = objective(coefficients), TOLERANCE * np.abs(coefficients).max()
        while np.abs(step).max() > negligible and objective(coefficients + step) < before:
            step /= 2
        coefficients = coefficients + step
        if np.abs(step).max() <= negligible:
            break
    return coefficients, inverse
