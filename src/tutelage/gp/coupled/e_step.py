"""The E-step of one GP under unit noise, for any likelihood of the noisy values.

The experts and the gate differ only in covariance K and likelihood. In terms of the noisy values'
means h, with b = (I + K)⁻¹h and f = K b = h − b, both climb  log p(data | f) − ½ bᵀf.
"""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tutelage.gp.arrays import Array
from tutelage.gp.linalg import add_to_diagonal, invert_in_place

Likelihood = Callable[[Array], tuple[float, Array]]
"""Maps f to the log likelihood and its gradient."""

_TOLERANCE = 1e-3
_MEMORY = 8
_MAX_STEPS = 500


class Means(NamedTuple):
    """Means h, what they are worth, and the change that one plain update (4, 6, 7) would make."""

    noisy: Array
    weights: Array
    value: float
    change: Array


def noisy_precision(covariance: Array) -> tuple[Array, float]:
    """(I + K)⁻¹ and log|I + K|."""
    stack = covariance[None].copy()
    add_to_diagonal(stack, 1.0)
    (log_det,) = invert_in_place(stack)
    return stack[0], float(log_det)


def assess(noisy: Array, precision: Array, likelihood: Likelihood) -> Means:
    weights = precision @ noisy
    latent = noisy - weights
    log_likelihood, slopes = likelihood(latent)
    value = log_likelihood - float(np.vdot(weights, latent)) / 2
    return Means(noisy, weights, value, slopes - weights)


def settle(start: Array, precision: Array, likelihood: Likelihood) -> Means:
    """Iterate the updates to their fixed point.

    Anderson's extrapolation is kept where it climbs. The plain update always does.
    """
    means = assess(start, precision, likelihood)
    recent = deque([means], maxlen=_MEMORY)
    for _ in range(_MAX_STEPS):
        if np.abs(means.change).max() < _TOLERANCE:
            break
        leap = assess(_extrapolate(recent), precision, likelihood)
        if leap.value < means.value:
            leap = assess(means.noisy + means.change, precision, likelihood)
        means = leap
        recent.append(means)
    return means


def _extrapolate(recent: deque[Means]) -> Array:
    """The blend of recent updates whose changes most nearly cancel."""
    changes = np.array([means.change.ravel() for means in recent])
    updates = np.array([means.noisy.ravel() for means in recent]) + changes
    blend = np.linalg.lstsq(np.diff(changes, axis=0).T, changes[-1])[0]
    leap: Array = updates[-1] - blend @ np.diff(updates, axis=0)
    return leap.reshape(recent[-1].noisy.shape)
