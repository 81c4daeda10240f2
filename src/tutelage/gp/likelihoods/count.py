"""The negative binomial likelihood, with mean μ = exp f and variance μ + α μ².

The dispersion is α, and the Poisson is its limit at zero. The likelihood is log-concave in f.
"""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import betainc, digamma, expit, gammaln, ndtr, xlogy

from tutelage.gp.arrays import Array
from tutelage.gp.likelihoods.base import NumericLikelihood, Tilt
from tutelage.gp.rows import Observations

NODES, WEIGHTS = hermegauss(16)
WEIGHTS /= WEIGHTS.sum()
FEW_NODES, FEW_WEIGHTS = hermegauss(3)
FEW_WEIGHTS /= FEW_WEIGHTS.sum()
# The trapezium rule in t for the points sinh t, which reach into exponential tails.
_ANGLES = np.linspace(-2.1, 2.1, 21)
NOISE_GRID, NOISE_SPACING = 2.6 * np.sinh(_ANGLES), np.cosh(_ANGLES)
LEAST_VARIANCE = 1e-10
FIRST_ROWS = 2_000  # that choose where the dispersion starts
LARGEST_LOG = 40.0  # of a mean; past any real count, and its square is still finite
MODE_STEPS, MODE_TOLERANCE, LONGEST_STEP = 30, 1e-2, 2.0  # the tolerance is in standard deviations


@dataclass(frozen=True)
class Count(NumericLikelihood):
    """A count whose deviance is within `tail`² has the exact site.

    Beyond that the log probability falls with the log of the deviance, so that one wild count
    moves the function little. Its gradient in the dispersion is scaled down once more: near the
    Poisson the other rows say so little of the dispersion that even a bounded pull would prevail.
    """

    damping = 0.8
    dispersion_range = (1e-6, 1e3)
    discrete = True

    tail: float = 6.0

    def at_point(self, targets: Array, latent: Array, dispersion: Array) -> Tilt:
        targets, size = targets[0], 1 / (dispersion * targets[1])
        log_density, gradient, curvature = _kernel(targets, latent, size)
        exact = Tilt(log_density, gradient, curvature, 0.5 * (gradient * gradient - curvature))
        return self._with_tails(exact, targets, size)

    def tilt(self, targets: Array, mean: Array, variance: Array, dispersion: Array) -> Tilt:
        targets, dispersion = targets[0], dispersion * targets[1]
        size, variance = 1 / dispersion, np.maximum(variance, LEAST_VARIANCE)
        # Quadrature about the tilted mode: a large count is far narrower than its cavity.
        mode, deviation = _tilted_mode(targets, mean, variance, size)
        nodes = NODES.reshape(-1, *(1,) * mode.ndim)
        latent = mode + deviation * nodes
        log_density, gradient, _ = _kernel(targets, latent, size)
        logs = log_density + 0.5 * (nodes**2 - (latent - mean) ** 2 / variance)
        top = logs.max(axis=0)
        masses = WEIGHTS.reshape(nodes.shape) * np.exp(logs - top)
        total = masses.sum(axis=0)
        masses /= total
        log_normaliser = top + np.log(total * deviation / np.sqrt(variance))

        shift = (masses * nodes).sum(axis=0)
        spread = np.maximum((masses * nodes**2).sum(axis=0) - shift**2, LEAST_VARIANCE)
        tilted_variance = deviation**2 * spread
        first = (mode + deviation * shift - mean) / variance
        # The precision, by Stein's identity. Unlike 1 / tilted − 1 / cavity, it never cancels.
        covariance = deviation * (masses * (nodes - shift) * gradient).sum(axis=0)
        precision = np.maximum(-covariance, 0.0) / tilted_variance
        second = precision / (1 + precision * variance)

        # With r = 1 / α, the kernel's derivative in log α is r log(1 + μ / r) plus that in f.
        log_odds = np.logaddexp(0.0, latent - np.log(size))
        in_dispersion = (masses * (size * log_odds + gradient)).sum(axis=0)
        information = 0.5 * (dispersion / (self.noise(mean, dispersion) + variance)) ** 2
        in_variance = 0.5 * (first * first - second)
        exact = Tilt(log_normaliser, first, second, in_variance, in_dispersion, information)
        return self._with_tails(exact, targets, size)

    def _with_tails(self, exact: Tilt, targets: Array, size: Array) -> Tilt:
        """From the tilt of `_kernel`, that of the whole likelihood."""
        # The kernel's peak, at μ = y, and the derivative of that in log α.
        peak_gradient = size * np.log1p(targets / size)
        peak = xlogy(targets, targets / (targets + size)) - peak_gradient
        deviance = 2 * (peak - exact.log_normaliser)
        excess = np.maximum(deviance / self.tail**2, 1.0)
        softened = peak - 0.5 * np.minimum(deviance, self.tail**2) * (1 + np.log(excess))
        in_dispersion = peak_gradient + (exact.dispersion_gradient - peak_gradient) / excess
        in_dispersion = in_dispersion - size * (digamma(targets + size) - digamma(size))
        return Tilt(
            softened + _log_coefficient(targets, size),
            exact.gradient / excess,
            exact.curvature / excess,
            exact.variance_gradient / excess,
            in_dispersion / excess,
            exact.dispersion_information,
        )

    def expectation(self, mean: Array, variance: Array) -> Array:
        return np.exp(np.minimum(mean + 0.5 * variance, LARGEST_LOG))

    def baseline(self, observations: Observations, variance: float) -> Array:
        return np.zeros((1, 1))  # the offsets come with the typical log rate in them

    def first_log_dispersion(self, observations: Observations) -> float:
        """The likeliest for latent values of unit variance, if that is more than the usual.

        From far too little, the latent values would take up the noise and keep it.
        """
        rows = observations[:: 1 + len(observations) // FIRST_ROWS]
        logs = super().first_log_dispersion(rows) + np.arange(8.0)
        given = rows.targets, rows.offsets + np.zeros(rows.shape), np.ones(1)
        fits = [self.log_density(*given, np.exp([log])) @ rows.weights for log in logs]
        return float(logs[np.argmax(fits)])

    def noise(self, mean: Array, dispersion: Array) -> Array:
        return dispersion + np.exp(-np.clip(mean, -LARGEST_LOG, LARGEST_LOG))

    def bracket(self, mean: Array, variance: Array, dispersion: Array) -> tuple[Array, Array]:
        """The count's mean, its gamma factor and its Poisson noise, each at its farthest."""
        most = np.exp(np.minimum(mean + 7 * np.sqrt(variance), LARGEST_LOG))
        most *= 1 + 7 * np.sqrt(dispersion) + 25 * dispersion
        return np.full(most.shape, -1.0), np.minimum(
            np.ceil(most + 7 * np.sqrt(most) + 10), 2.0**52
        )

    def cdf(self, values: Array, mean: Array, variance: Array, dispersion: Array) -> Array:
        """y ≤ k just when f + log(G / r) < log T, for gamma variables G of shape r and T of k + 1.

        Quadrature is accurate over the narrower of f and log(T r / G), with the other's CDF exact.
        """
        given = np.array(np.broadcast_arrays(values + 1, 1 / dispersion, mean, np.sqrt(variance)))
        shape, size, _, deviation = given
        # Under a shape of one, a gamma's log is wide only on one side.
        narrow = deviation < 0.6 * np.sqrt(1 / shape + 1 / np.maximum(size, 1.0))
        below = np.empty(shape.shape)
        below[narrow] = _cdf_over_latent(*given[:, narrow])
        below[~narrow] = _cdf_over_noise(*given[:, ~narrow])
        return below


def _cdf_over_latent(shape: Array, size: Array, mean: Array, deviation: Array) -> Array:
    latent = mean + deviation * FEW_NODES[:, None]
    below: Array = FEW_WEIGHTS @ betainc(size, shape, expit(np.log(size) - latent))
    return below


def _cdf_over_noise(shape: Array, size: Array, mean: Array, deviation: Array) -> Array:
    """The density of log(T r / G) is proportional to the likelihood of the count k + 1 there."""
    steps = np.sqrt(1 / shape + 1 / size) * NOISE_GRID[:, None]
    # Swapping the shapes reflects the density. With the lesser one in front, nothing cancels.
    total, lesser = shape + size, np.minimum(shape, size)
    masses = np.exp(lesser * steps - total * np.log1p(lesser / total * np.expm1(steps)))
    steps *= np.where(shape <= size, 1.0, -1.0)
    masses *= NOISE_SPACING[:, None]
    exact = ndtr((steps + (np.log(shape) - mean)) / deviation)
    below: Array = (masses * exact).sum(axis=0) / masses.sum(axis=0)
    return below


def _kernel(targets: Array, latent: Array, size: Array) -> tuple[Array, Array, Array]:
    """The part of log p(y | f) that depends on f, its gradient, and minus its second derivative."""
    log_odds = latent - np.log(size)
    softplus = np.logaddexp(0.0, log_odds)
    share, total = np.exp(log_odds - softplus), targets + size
    return (
        targets * log_odds - total * softplus,
        targets - total * share,
        total * share * (1 - share),
    )


def _log_coefficient(targets: Array, size: Array) -> Array:
    coefficient: Array = gammaln(targets + size) - gammaln(size) - gammaln(targets + 1)
    return coefficient


def _tilted_mode(targets: Array, mean: Array, variance: Array, size: Array) -> tuple[Array, Array]:
    """The mode of p(y | f) N(f), by Newton's method, and the standard deviation there."""
    # The start treats log(y + ½) as a normal measurement of f.
    precision = 1 / (1 / (targets + 0.5) + 1 / size)
    mode = (mean + variance * precision * np.log(targets + 0.5)) / (1 + variance * precision)
    for _ in range(MODE_STEPS):
        _, gradient, curvature = _kernel(targets, mode, size)
        deviation = 1 / np.sqrt(curvature + 1 / variance)
        step = (gradient - (mode - mean) / variance) * deviation**2
        # A converged row stays put, so that no row's result depends on the others.
        moving = np.abs(step) > MODE_TOLERANCE * deviation
        if not moving.any():
            break
        mode = mode + moving * np.clip(step, -LONGEST_STEP, LONGEST_STEP)
    return mode, deviation
