"""−log of the mass that a belief has in an interval or a box. Arguments broadcast."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import fft
from scipy.special import betainc, betaln, gammainc, gammaincc, gammaln, log_ndtr, xlog1py, xlogy

from tutelage.teaching.arrays import Array, blocks

# The cells across a Dirichlet's box, and the least mass that their convolution resolves.
_CELLS = 256
_LEAST_MASS = 1e-12
# A Gamma variable has no mass to speak of beyond this many standard deviations, plus a margin.
_SPREADS, _MARGIN = 9, 40


def normal_loss(low: Array, high: Array) -> Array:
    """Of a standard normal. An interval in the upper tail is mirrored, for precision."""
    below, above = log_ndtr(np.minimum(low, -high)), log_ndtr(np.minimum(high, -low))
    return np.asarray(-above - np.log1p(-np.exp(below - above)))


def beta_loss(a: Any, b: Any, low: Any, high: Any) -> Array:
    low, high = np.maximum(low, 0), np.minimum(high, 1)
    upper = low > a / (a + b)
    p, q = np.where(upper, b, a), np.where(upper, a, b)
    ends = np.where(upper, 1 - high, low), np.where(upper, 1 - low, high)
    nearest = np.where(upper, low, high)
    return _loss(
        betainc(p, q, ends[1]) - betainc(p, q, ends[0]),
        lambda: betaln(a, b) - xlogy(a - 1, nearest) - xlog1py(b - 1, -nearest),
    )


def gamma_loss(shape: Any, rate: Any, low: float, high: float) -> Array:
    start, end = rate * max(low, 0), rate * high
    upper = start > shape
    of_upper = gammaincc(shape, start) - gammaincc(shape, end) if np.any(upper) else 0
    nearest = np.where(upper, start, end)
    return _loss(
        np.where(upper, of_upper, gammainc(shape, end) - gammainc(shape, start)),
        lambda: gammaln(shape) - xlogy(shape - 1, nearest) + nearest,
    )


def _loss(mass: Array, far: Callable[[], Array]) -> Array:
    """Where the mass underflows, the density at the nearer end stands in for it."""
    with np.errstate(all="ignore"):
        loss = 0 - np.log(mass)
        return np.asarray(
            loss if np.all(mass > 0) else np.where(mass > 0, loss, np.maximum(far(), 745))
        )


def marginal_losses(alpha: Array, target: Array, within: float) -> Array:
    """Of each category of a Dirichlet alone. None is above the loss of the whole box."""
    rest = alpha.sum(axis=-1, keepdims=True) - alpha
    return beta_loss(alpha, rest, target - within, target + within)


def dirichlet_box_loss(alpha: Array, target: Array, within: float) -> Array:
    """Of the probabilities that are all `within` of the target, along the last axis."""
    marginal = marginal_losses(alpha, target, within)
    least = marginal.max(axis=-1)
    if len(target) == 2:
        return np.asarray(least)
    rows, mass = alpha.reshape(-1, len(target)), np.zeros(least.size)
    resolved = np.flatnonzero(least < -np.log(_LEAST_MASS))
    for block in blocks(len(resolved), _CELLS * len(target) ** 2):
        mass[resolved[block]] = _box_mass(rows[resolved[block]], target - within, target + within)
    # Bonferroni's inequality bounds the mass from below, tightly where it is near 1.
    surely = np.maximum(1 + np.expm1(-marginal).sum(axis=-1), _LEAST_MASS)
    return np.asarray(np.maximum(-np.log(np.maximum(mass.reshape(least.shape), surely)), least))


def _box_mass(alpha: Array, low: Array, high: Array) -> Array:
    """A Dirichlet vector is independent Gamma(α_k, rate Σα) variables, given that they sum to 1.

    So the mass is the density at 1 of the sum of the variables cut to the box, over that of the
    uncut sum. The sum is a convolution on a grid, whose error falls with the square of the step;
    Richardson's extrapolation from two steps removes most of it.
    """
    total = alpha.sum(axis=1, keepdims=True)
    # In units of 1 / Σα, in which each variable has rate 1.
    reach = _SPREADS * np.sqrt(alpha)
    low = np.maximum(total * np.maximum(low, 0), alpha - reach)
    high = np.maximum(np.minimum(total * np.minimum(high, 1), alpha + reach + _MARGIN), low)
    step = (high - low).max(axis=1) / _CELLS
    nodes = low[..., None] + step[:, None, None] * np.arange(_CELLS + 1)
    edges, shape = np.minimum(nodes, high[..., None]), alpha[..., None]
    masses = np.diff(gammainc(shape, edges))
    # ∫ x p(x) dx = α P(α, x) − x^α exp(−x) / Γ(α)
    moments = (shape - nodes[..., :-1]) * masses
    moments -= np.diff(np.exp(xlogy(shape, edges) - edges - gammaln(shape)))
    # Each cell's mass is split between its two nodes so that its mean is kept.
    right, fine = moments / step[:, None, None], np.zeros(nodes.shape)
    fine[..., :-1] += masses - right
    fine[..., 1:] += right
    coarse = fine[..., ::2].copy()
    coarse[..., :-1] += fine[..., 1::2] / 2
    coarse[..., 1:] += fine[..., 1::2] / 2
    total, place = total[:, 0], (total[:, 0] - low.sum(axis=1)) / step
    density = (4 * _convolved(fine, place) - _convolved(coarse, place / 2) / 2) / (3 * step)
    return np.asarray(density / np.exp((total - 1) * np.log(total) - total - gammaln(total)))


def _convolved(weights: Array, places: Array) -> Array:
    """For each row, the convolution of its sequences, interpolated at one place."""
    length = weights.shape[1] * weights.shape[2]
    size = fft.next_fast_len(length, real=True)
    sums = fft.irfft(fft.rfft(weights, size).prod(axis=1), size)
    nodes = np.arange(size)
    return np.array([np.interp(x, nodes, row, 0, 0) for x, row in zip(places, sums, strict=True)])
