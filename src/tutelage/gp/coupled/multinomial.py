"""The multinomial probit: add unit noise to each task's score, and the largest wins.

Here are the chances that a task wins one row, and that it wins every row of a batch.
"""

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import log_ndtr, log_softmax, logsumexp, ndtri, ndtri_exp

from tutelage.gp.arrays import Array, Indices

_CENTRE, _SPREAD = 0.8, 0.7  # of the winner's noise, roughly, given that it won
_PARTICLES = 1024
_BLOCK = 16  # rows drawn between updates of all the later ones


def _quadrature(count: int) -> tuple[Array, Array]:
    """Gauss-Hermite nodes and log weights for u ~ N(0, 1), moved to where a winner's u lies.

    Moving them halves the number that a given accuracy needs.
    """
    standard, weights = hermegauss(count)
    nodes = _CENTRE + _SPREAD * standard
    return nodes, np.log(_SPREAD * weights / weights.sum()) + (standard**2 - nodes**2) / 2


# The E-step spends its time here. Up to ten tasks, the coarse rule gives log z to about 1e-4.
_COARSE, _FINE, _FEW_TASKS = _quadrature(16), _quadrature(48), 10


def log_chances(scores: Array) -> Array:
    """The log chance that each task wins (11), from scores of shape (row, task)."""
    # r_k = ∫ pdf(v − s_k) Π_{j≠k} cdf(v − s_j) dv. One set of nodes, v = u + max s, serves every
    # k, which makes the cost linear in tasks.
    nodes, log_weights = _FINE
    gaps = (scores.max(axis=1, keepdims=True) - scores)[..., None] + nodes
    log_cdf = log_ndtr(gaps)
    log_rivals = log_cdf.sum(axis=1, keepdims=True) - log_cdf
    terms = log_weights + (nodes**2 - gaps**2) / 2 + log_rivals
    chances: Array = log_softmax(logsumexp(terms, axis=2), axis=1)
    return chances


def log_likelihood(winners: Indices, scores: Array) -> tuple[float, Array]:
    """Σ log z (5) for these winners, and its gradient in the scores, which is H̃ − G̃."""
    nodes, log_weights = _COARSE if scores.shape[1] <= _FEW_TASKS else _FINE
    won = winners[:, None] == np.arange(scores.shape[1])
    leads = (scores[won][:, None] - scores[~won].reshape(len(scores), -1))[..., None] + nodes
    log_cdf = log_ndtr(leads)
    terms = log_weights + log_cdf.sum(axis=1)
    log_z = np.logaddexp.reduce(terms, axis=1, keepdims=True)
    # E[pdf(lead_k) Π_{j≠k} cdf(lead_j)] / z, for each rival k
    pulls = np.exp((terms - log_z)[:, None] - log_cdf - leads**2 / 2).sum(axis=2)
    pulls /= np.sqrt(2 * np.pi)
    gradients = np.empty_like(scores)
    gradients[won], gradients[~won] = pulls.sum(axis=1), -pulls.ravel()
    return float(log_z.sum()), gradients


def log_joint_chances(means: Array, covariance: Array, rng: np.random.Generator) -> Array:
    """For each task, the log chance that its score is the largest in every row (12, 13).

    The columns of scores are independent Gaussians with these means, of shape (row, task), and one
    covariance, of shape (row, row).

    Plain draws almost never show one task winning a hundred rows. So this is sequential Monte
    Carlo: each particle is made to, one row at a time, and is weighted by the chance that it would
    have done so unaided.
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
