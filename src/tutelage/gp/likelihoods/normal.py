"""The normal likelihood, y ~ N(f, σ²), with heavy tails for wild labels. The dispersion is σ²."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from tutelage.gp.arrays import Array
from tutelage.gp.likelihoods.base import NumericLikelihood, Tilt
from tutelage.gp.observations import Observations


@dataclass(frozen=True)
class Normal(NumericLikelihood):
    """A label within `tail` predictive standard deviations has the exact site, (1/σ², y/σ²).

    Beyond that the log density falls with the log of the distance, not its square. So the farther
    a label lies, the less it moves the function, and it adds a bounded amount to the noise.
    """

    damping = 1.0
    dispersion_range = (1e-5, 100.0)

    tail: float = 4.0

    def tilt(self, targets: Array, mean: Array, variance: Array, dispersion: Array) -> Tilt:
        total, residual = variance + dispersion, targets - mean
        squared = residual * residual / total
        capped = np.minimum(squared, self.tail**2)
        excess = np.maximum(squared / self.tail**2, 1.0)
        log_normaliser = -0.5 * (np.log(2 * np.pi * total) + capped * (1 + np.log(excess)))
        curvature = 1 / (total * excess)
        in_variance = 0.5 * (capped - 1) / total
        information = 0.5 * (dispersion / total) ** 2
        return Tilt(
            log_normaliser,
            residual * curvature,
            curvature,
            in_variance,
            dispersion * in_variance,
            information,
        )

    def expectation(self, mean: Array, variance: Array) -> Array:
        return mean

    def baseline(self, observations: Observations, variance: float) -> Array:
        return np.zeros((1, 1))  # the labels come centred

    def noise(self, mean: Array, dispersion: Array) -> Array:
        return dispersion + np.zeros_like(mean)

    def cdf(self, values: Array, mean: Array, variance: Array, dispersion: Array) -> Array:
        below: Array = ndtr((values - mean) / np.sqrt(variance + dispersion))
        return below

    def bracket(self, mean: Array, variance: Array, dispersion: Array) -> tuple[Array, Array]:
        reach = 8 * np.sqrt(variance + dispersion)
        return mean - reach, mean + reach
