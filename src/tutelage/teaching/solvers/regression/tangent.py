"""A lower bound for regression that knows the priors' means and the bound on responses.

For any normal belief q, Jensen's inequality gives

    loss ≥ −KL(q ‖ prior) − log prior(w*) + Σ (E_q log p(y | x, w) − log p(y | x, w*)),

with equality where q is the posterior. With e = y − x·w*, an example's term, averaged over the
pupils, is e (a·x) − xᵀHx / 2. Its least over all examples makes the bound a line in their number.
"""

import math
from typing import NamedTuple

import numpy as np

from tutelage.teaching.arrays import Array
from tutelage.teaching.solvers.numerics import bisect
from tutelage.teaching.solvers.regression.ball import Ball
from tutelage.teaching.solvers.regression.box import Box


class Priors(NamedTuple):
    """Along the first axis: precisions P0, the products P0 (w* − m0), and noise variances."""

    precisions: Array
    prior_r: Array
    noise_vars: Array


class Line(NamedTuple):
    intercept: float
    slope: float


def lines(
    priors: Priors,
    weights: Array,
    misses: Array,
    covs: Array,
    target: Array,
    region: Ball | Box,
    max_response: float,
) -> list[Line]:
    """Bounds on the weighted mean loss, from beliefs q = N(w* + `misses`, `covs`)."""
    shares = weights / priors.noise_vars
    # Shifting every mean so that a = 0 gives a bound that holds for responses of any size.
    a = shares @ misses
    centred = misses - a / shares.sum()
    H = _second_moments(shares, centred, covs)
    found = [Line(_intercept(priors, weights, centred, covs), _least_of_concave(H, region))]
    if max_response < math.inf:
        B = -(_second_moments(shares, misses, covs) + np.outer(a, target) + np.outer(target, a)) / 2
        slope = _least_in_a_ball(B, max_response * a, region.radius)
        found.append(Line(_intercept(priors, weights, misses, covs), slope))
    return [line for line in found if np.isfinite(line).all()]


def _second_moments(shares: Array, misses: Array, covs: Array) -> Array:
    return np.asarray((misses.T * shares) @ misses + np.tensordot(shares, covs, 1))


def _intercept(priors: Priors, weights: Array, misses: Array, covs: Array) -> float:
    """The weighted mean of −KL(q ‖ prior) − log prior(w*)."""
    pulled = np.vecdot(priors.precisions, misses[:, None]) + 2 * priors.prior_r
    expected = np.vecdot(misses, pulled) + (priors.precisions * covs).sum(axis=(1, 2))
    return float(weights @ (np.linalg.slogdet(math.tau * math.e * covs)[1] - expected)) / 2


def _least_of_concave(H: Array, region: Ball | Box) -> float:
    """Of −xᵀHx / 2: along the top eigenvector of H, or at a corner."""
    most = region.radius**2 * np.linalg.eigvalsh(H)[-1]
    if isinstance(region, Box) and region.has_all_corners:
        most = min(most, np.vecdot(region.corners @ H, region.corners).max())
    return float(-most / 2)


def _least_in_a_ball(B: Array, b: Array, radius: float) -> float:
    """Of xᵀBx + b·x. For any λ ≥ 0 with B + λI > 0, it is at least −bᵀ(B + λI)⁻¹b / 4 − λ r²."""
    values, vectors = np.linalg.eigh(B)
    floor = max(-values[0], 0)
    values, squares = values + floor, (b @ vectors) ** 2 / 4
    extra = bisect(
        lambda t: np.sum(squares / (values + t) ** 2) <= radius**2, 0.0, np.linalg.norm(b) / radius
    )
    return float(-np.sum(squares / (values + extra)) - (floor + extra) * radius**2)
