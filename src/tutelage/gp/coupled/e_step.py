"""The E-step of one GP under unit noise, for any likelihood of the noisy values.

The experts and the gate differ only in covariance K and likelihood. In terms of the noisy values'
means h, with b = (I + K)⁻¹h and f = K b = h − b, both maximise  log p(data | f) − ½ bᵀf.
"""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tutelage.gp.arrays import Array
from tutelage.gp.linalg import add_to_diagonal, invert_in_place

LogLikelihood = Callable[[Array], tuple[float, Array]]
"""Maps f to the log likelihood and its gradient."""

_TOLERANCE = 1e-3
_MEMORY = 8
_MAX_STEPS = 500


class Means(NamedTuple):
    """Means h, their term of the bound, and the change by one plain update (4, 6, 7)."""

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


def assess(noisy: Array, precision: Array, likelihood: LogLikelihood) -> Means:
    weights = precision @ noisy
    latent = noisy - weights
    log_likelihood, gradients = likelihood(latent)
    value = log_likelihood - float(np.vdot(weights, latent)) / 2
    return Means(noisy, weights, value, gradients - weights)


def converge(start: Array, precision: Array, likelihood: LogLikelihood) -> Means:
    """Iterate the updates to their fixed point.

    Anderson's extrapolation is kept where it raises the bound, as the plain update always does.
    """
    means = assess(start, precision, likelihood)
    recent = deque([means], maxlen=_MEMORY)
    for _ in range(_MAX_STEPS):
        if np.abs(means.change).max() < _TOLERANCE:
            break
        proposal = assess(_extrapolate(recent), precision, likelihood)
        if proposal.value < means.value:
            proposal = assess(means.noisy + means.change, precision, likelihood)
        means = proposal
        recent.append(means)
    return means


def _extrapolate(recent: deque[Means]) -> Array:
    """The blend of recent updates whose changes most nearly cancel."""
    changes = np.array([means.change.ravel() for means in recent])
    updates = np.array([means.noisy.ravel() for means in recent]) + changes
    blend = np.linalg.lstsq(np.diff(changes, axis=0).T, changes[-1])[0]
    proposal: Array = updates[-1] - blend @ np.diff(updates, axis=0)
    return proposal.reshape(recent[-1].noisy.shape)
