"""The likelihood of a label that is an interval of z = f + noise, or a point. The noise is normal.

An ordered class lies between two cuts, a zero below one, and a measurement at a point. This is the
cumulative probit, whose tilted moments are a truncated normal's. The dispersion is σ².
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, ndtr

from tutelage.gp.arrays import Array
from tutelage.gp.likelihoods.base import NumericLikelihood, Tilt
from tutelage.gp.rows import Observations

LOG_ROOT = 0.5 * float(np.log(2 * np.pi))
# In standard deviations. Digits would cancel in a narrower interval, or in one farther away.
NARROWEST, FARTHEST = 1e-5, 100.0

Mixture = tuple[tuple[float, float, float], ...]  # each normal's weight, mean and deviation
NORMAL: Mixture = ((1.0, 0.0, 1.0),)


def interval_targets(lower: Array, upper: Array) -> Array:
    """For rows with the usual noise. A point has equal ends."""
    return np.array([lower, upper, np.ones(len(lower))])[:, None]


def truncated(a: Array, b: Array) -> tuple[Array, Array, Array]:
    """log Z for Z = cdf(b) − cdf(a), then pdf(a) / Z and pdf(b) / Z. Stable far into the tails."""
    # Reflected into the lower tail, where log cdf keeps its digits.
    near, far = log_ndtr(np.minimum(b, -a)), log_ndtr(np.minimum(a, -b))
    log_mass = near + np.log(-np.expm1(far - near))
    at_a, at_b = (np.exp(-0.5 * end * end - LOG_ROOT - log_mass) for end in (a, b))
    return log_mass, at_a, at_b


def noise_information(a: Array, b: Array, spread: Array) -> Array:
    """About Fisher's, in the log variance. A label does not say what the other intervals were.

    So one that is open on a side is taken to have had points on the other, as a zero has.
    """
    t = np.clip(np.where(a < -FARTHEST, b, -a), -5.0, 8.0)
    density, inside = np.exp(-0.5 * t * t - LOG_ROOT), ndtr(t)
    censored = (t * density) ** 2 / inside + 2 * (1 - inside) + density * t * (t * t + 1)
    return np.where(b - a > FARTHEST, censored / 4, 0.5 * (1 - spread) ** 2)


@dataclass(frozen=True)
class Interval(NumericLikelihood):
    """The noise has heavy tails, from `tail` predictive standard deviations outward.

    There the log density falls with the log of the distance, not its square. So a wild label moves
    the function little. Its rank alone would not do: among precise rows, the highest rank at a low
    row is still many deviations out.
    """

    damping = 1.0
    dispersion_range = (1e-5, 100.0)

    tail: float = 4.0

    @property
    def components(self) -> Mixture:
        """Of the noise, at a dispersion of one."""
        return NORMAL

    def tilt(self, targets: Array, mean: Array, variance: Array, dispersion: Array) -> Tilt:
        lower, upper, scales = targets
        noise = dispersion * scales
        total = variance + noise
        deviation = np.sqrt(total)
        distance = (np.clip(mean, lower, upper) - mean) / deviation
        squared = distance * distance
        capped, excess = np.minimum(squared, self.tail**2), np.maximum(squared / self.tail**2, 1.0)
        # What an interval adds to the moments of its nearest point.
        first, second, spread = np.zeros((3, *distance.shape))
        log_mass, information = first - LOG_ROOT - np.log(deviation), first + 0.5
        if (wide := np.broadcast_to(upper > lower, distance.shape)).any():
            nearer = (np.clip(distance, -FARTHEST, FARTHEST) - distance)[wide]
            a, b = (((end - mean) / deviation)[wide] + nearer for end in (lower, upper))
            a, b = np.maximum(a, -2 * FARTHEST), np.clip(b, a + NARROWEST, 2 * FARTHEST)
            log_inside, at_a, at_b = truncated(a, b)
            near = distance[wide] + nearer
            log_mass[wide] = log_inside + 0.5 * near**2
            first[wide], second[wide] = at_a - at_b - near, 1 + a * at_a - b * at_b - near**2
            spread[wide] = np.clip(1 + a * at_a - b * at_b - (at_a - at_b) ** 2, 0.0, 1.0)
            information[wide] = noise_information(a, b, spread[wide])
        stretch = 0.5 * (second + capped - 1)  # the derivative in the log of the total variance
        return Tilt(
            log_mass - 0.5 * capped * (1 + np.log(excess)),
            (first + distance / excess) / deviation,
            (1 - spread) / (total * excess),
            stretch / total,
            stretch * noise / total,
            information * (noise / total) ** 2,
        )

    def expectation(self, mean: Array, variance: Array) -> Array:
        return mean

    def baseline(self, observations: Observations, variance: float) -> Array:
        return np.zeros((1, 1))  # the latent scale comes centred

    def noise(self, mean: Array, dispersion: Array) -> Array:
        return dispersion + np.zeros_like(mean)

    def cdf(self, values: Array, mean: Array, variance: Array, dispersion: Array) -> Array:
        below: Array = ndtr((values - mean) / np.sqrt(variance + dispersion))
        return below

    def bracket(self, mean: Array, variance: Array, dispersion: Array) -> tuple[Array, Array]:
        reach = 8 * np.sqrt(variance + dispersion)
        return mean - reach, mean + reach
