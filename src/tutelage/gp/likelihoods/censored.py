"""The likelihood of a latent time, z = f + noise, that is known to lie in an interval.

The noise's distribution is the *link* from a score to a risk. Each is held as a mixture of normals
with mean 0 and variance 1. It stays one under any Gaussian doubt in f, so the moments are exact.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from tutelage.gp.arrays import Array
from tutelage.gp.likelihoods.base import Tilt
from tutelage.gp.likelihoods.interval import (
    FARTHEST,
    LOG_ROOT,
    NARROWEST,
    NORMAL,
    Interval,
    Mixture,
    noise_information,
)
from tutelage.gp.rows import Observations

# By least squares on the normal scores of risks from 0.0005 to 0.9995. No risk is off by 0.005.
LINKS: dict[str, Mixture] = {
    "probit": NORMAL,
    "logit": ((0.705, 0.0, 0.781), (0.295, 0.0, 1.389)),  # proportional odds
    "cloglog": (  # proportional hazards
        (0.224, 0.943, 0.383),
        (0.484, 0.180, 0.541),
        (0.254, -0.840, 0.820),
        (0.038, -2.240, 1.360),
    ),
}
LEAST_CURVATURE = 1e-6  # over a normal's, since a mixture is not log-concave everywhere


@dataclass(frozen=True)
class Censored(Interval):
    link: str = "probit"

    @property
    def components(self) -> Mixture:
        return LINKS[self.link]

    def first_log_dispersion(self, observations: Observations) -> float:
        """The scores are such that a quick model's noise is one, so learning starts there.

        From less, the private functions of small tasks would take up the rest of the noise, and
        censored rows say too little to give it back.
        """
        return 0.0

    def tilt(self, targets: Array, mean: Array, variance: Array, dispersion: Array) -> Tilt:
        noise = dispersion * targets[-1]
        total = variance + noise
        deviation, share = np.sqrt(total), noise / total
        a, b = ((end - mean) / deviation for end in targets[:-1])
        # An interval in the heavy tails is scored where they begin, and then loses by its distance.
        distance = np.minimum(np.maximum(a, 0.0), b)
        beyond = np.maximum(np.abs(distance) / self.tail, 1.0)
        nearer = distance / beyond - distance
        a = np.maximum(a + nearer, -2 * FARTHEST)
        b = np.minimum(np.maximum(b + nearer, a + NARROWEST), 2 * FARTHEST)
        mass, slope, bend, stretch = self._moments(a, b, share)
        curvature = np.maximum(slope * slope - bend, LEAST_CURVATURE)
        return Tilt(
            np.log(mass) - self.tail * np.abs(slope) * np.log(beyond),
            slope / (deviation * beyond),
            curvature / (total * beyond * beyond),
            bend / (2 * total),
            stretch,
            noise_information(a, b, 1 - np.minimum(curvature, 1.0)) * share * share,
        )

    def _moments(self, a: Array, b: Array, share: Array) -> tuple[Array, Array, Array, Array]:
        """The mass Z between two standardised ends, where the noise has this share of the variance.

        Then, over Z: its first and second derivatives in the mean, and its first in the log noise.
        """
        # Reflected into the lower tail, where the CDF keeps its digits.
        side, root = np.where(a > 0, -1.0, 1.0), np.sqrt(share)
        mass, slope, bend, stretch = np.zeros((4, *a.shape))
        for weight, centre, deviation in self.components:
            own = share * deviation**2
            scale = 1 / np.sqrt(1 - share + own)
            low, high = ((end - centre * root) * scale for end in (a, b))
            at_low, at_high = (np.exp(-0.5 * end * end - LOG_ROOT) for end in (low, high))
            first = weight * scale * (at_low - at_high)
            second = weight * scale * scale * (low * at_low - high * at_high)
            mass += weight * side * (ndtr(side * high) - ndtr(side * low))
            slope += first
            bend += second
            stretch += centre * root * first + own * second
        return mass, slope / mass, bend / mass, stretch / (2 * mass)

    def cdf(self, values: Array, mean: Array, variance: Array, dispersion: Array) -> Array:
        root, normal = np.sqrt(dispersion), super().cdf
        terms = [
            weight * normal(values, mean + centre * root, variance, dispersion * deviation**2)
            for weight, centre, deviation in self.components
        ]
        return sum(terms[1:], terms[0])
