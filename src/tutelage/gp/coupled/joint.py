"""The chance that one task wins every row of a batch (12, 13), by sequential Monte Carlo.

Plain draws almost never show one task winning a hundred rows. So each particle is made to, one row
at a time, and is weighted by the chance that it would have done so unaided.
"""

import numpy as np
from scipy.special import log_ndtr, ndtri, ndtri_exp

from tutelage.gp.arrays import Array, Indices

_PARTICLES = 1024
_BLOCK = 16  # rows drawn between updates of all the later ones


def log_joint_chances(means: Array, covariance: Array, rng: np.random.Generator) -> Array:
    """For each task, the log chance that its score is the largest in every row.

    The columns of scores are independent Gaussians with these means, of shape (row, task), and one
    covariance, of shape (row, row).
    """
    factor = np.linalg.cholesky(covariance)
    return np.array([_log_joint(means, factor, winner, rng) for winner in range(means.shape[1])])


def _log_joint(means: Array, factor: Array, winner: int, rng: np.random.Generator) -> float:
    # Each particle's mean for the rows still to come, given its draws: (row, particle, task).
    ahead = np.repeat(means[:, None], _PARTICLES, axis=1)
    log_chance = 0.0
    for first in range(0, len(means), _BLOCK):
        block = factor[first:, first : first + _BLOCK]
        size = block.shape[1]
        noise = np.zeros_like(ahead[:size])
        ancestors = np.arange(_PARTICLES)
        for row, loadings in enumerate(block[:size]):
            centres = ahead[row, ancestors] + np.tensordot(loadings, noise, axes=1)
            noise[row], log_weights = _force_win(centres / loadings[row], winner, rng)
            log_mean, survivors = _resample(log_weights, rng)
            log_chance += log_mean
            noise, ancestors = noise[:, survivors], ancestors[survivors]
        ahead = ahead[size:, ancestors] + np.tensordot(block[size:], noise, axes=1)
    return log_chance


def _force_win(centres: Array, winner: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Unit noise under which the winner has the top score, and the log weight of each draw."""
    # The winner's noise takes one evenly spaced quantile for each particle.
    own = ndtri((rng.permutation(_PARTICLES) + 0.5) / _PARTICLES)
    log_room = log_ndtr((centres[:, winner] + own)[:, None] - centres)
    log_room[:, winner] = 0
    noise = ndtri_exp(log_room - rng.standard_exponential(centres.shape))
    noise[:, winner] = own
    return noise, log_room.sum(axis=1)


def _resample(log_weights: Array, rng: np.random.Generator) -> tuple[float, Indices]:
    """The log mean weight, and a systematic sample of the particles in proportion to weight."""
    top = log_weights.max()
    running = np.cumsum(np.exp(log_weights - top))
    mean = running[-1] / _PARTICLES
    marks = (np.arange(_PARTICLES) + rng.random()) * mean
    return float(top + np.log(mean)), np.searchsorted(running[:-1], marks)
