"""The multinomial probit: add unit noise to each task's score, and the largest wins."""

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import log_ndtr, log_softmax, logsumexp

from tutelage.gp.arrays import Array, Indices

_CENTRE, _SPREAD = 0.8, 0.7  # of the winner's noise, roughly, given that it won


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
