"""The likelihoods of classes: a probit for each against the rest, or a softmax of them all."""

from dataclasses import dataclass

import numpy as np
from scipy.special import erfcx, ndtr, ndtri

from tutelage.gp.arrays import Array, Indices
from tutelage.gp.likelihoods.base import Likelihood, Tilt
from tutelage.gp.rows import Observations

LEAST_PROBABILITY = 1e-12  # so that normalising never divides by zero, and no log loss is infinite
# About what a label says of a latent value that is undecided.
FIRST_PRECISION, FIRST_SHIFT = 0.5, 0.8
CERTAIN = 25.0
SHARPNESSES = 1.15 ** np.arange(9)


@dataclass(frozen=True)
class Probit(Likelihood):
    """p(y | f) = cdf(y f), for y = ±1."""

    damping = 0.7

    # With many classes, their probabilities are raised to this power before they are normalised.
    sharpness: float = 1.0

    def calibrations(self, latents: int) -> list[Likelihood]:
        return [Probit(float(power)) for power in SHARPNESSES] if latents > 1 else [self]

    def tilt(self, targets: Array, mean: Array, variance: Array, dispersion: Array) -> Tilt:
        deviation = np.sqrt(1 + variance)
        z = targets * mean / deviation
        log_cdf, hazard = log_cdf_and_hazard(z)
        gradient = targets * hazard / deviation
        # Rounding can take hazard × (z + hazard) out of its true range.
        curvature = np.clip(hazard * (z + hazard), 0.0, 1.0) / (1 + variance)
        return Tilt(log_cdf, gradient, curvature, 0.5 * (gradient * gradient - curvature))

    def expectation(self, mean: Array, variance: Array) -> Array:
        probabilities = probability(mean, variance)
        if len(probabilities) == 1:
            probabilities = np.concatenate([1 - probabilities, probabilities])
        elif self.sharpness != 1:
            probabilities = (probabilities / (probabilities.max(axis=0) + 1e-300)) ** self.sharpness
        np.maximum(probabilities, LEAST_PROBABILITY, out=probabilities)
        probabilities /= probabilities.sum(axis=0)
        return probabilities

    def baseline(self, observations: Observations, variance: float) -> Array:
        mean: Array = ndtri(positive_shares(observations)) * np.sqrt(1 + variance)
        return mean

    def log_density(self, targets: Array, mean: Array, variance: Array, dispersion: Array) -> Array:
        chosen = targets > 0 if len(targets) > 1 else np.concatenate([targets < 0, targets > 0])
        logs: Array = np.log((self.expectation(mean, variance) * chosen).sum(axis=0))
        return logs

    def first_site(
        self, targets: Array, mean: Array, variance: Array, dispersion: Array
    ) -> tuple[Array, Array]:
        return np.full(mean.shape, FIRST_PRECISION), FIRST_SHIFT * targets + np.zeros(mean.shape)


def signs_of(labels: Indices | Array, classes: int) -> Array:
    """±1 for each class against the rest, of shape (latents, rows). Two classes need one latent."""
    sides = np.arange(1 if classes == 2 else 0, classes)
    return np.where(labels == sides[:, None], 1.0, -1.0)


def positive_shares(observations: Observations) -> Array:
    """Of shape (latents, 1), by Laplace's rule, so never 0 or 1."""
    positive = (observations.targets > 0) @ observations.weights
    shares: Array = (positive[:, None] + 1) / (observations.weights.sum() + 2)
    return shares


def probability(mean: Array, variance: Array) -> Array:
    """E cdf(f), for f ~ N(mean, variance)."""
    expected: Array = ndtr(mean / np.sqrt(1 + variance))
    return expected


def log_cdf_and_hazard(z: Array) -> tuple[Array, Array]:
    """log cdf(z), and its derivative pdf(z) / cdf(z), both stable far into the tails."""
    near = np.clip(z, -CERTAIN, CERTAIN)  # above, the hazard and the log both round to 0
    cdf = ndtr(near)
    log_cdf, hazard = np.log(cdf), np.exp(-0.5 * near * near) / (np.sqrt(2 * np.pi) * cdf)
    if (far := z < near).any():
        # cdf(z) = ½ erfcx(−z / √2) exp(−z² / 2), which is three times slower.
        scaled = erfcx(z[far] * -np.sqrt(0.5))
        log_cdf[far] = np.log(0.5 * scaled) - 0.5 * z[far] ** 2
        hazard[far] = np.sqrt(2 / np.pi) / scaled
    return log_cdf, hazard


@dataclass(frozen=True)
class Softmax(Likelihood):
    """p(y | f) = exp(s f_y) / Σ_c exp(s f_c), which has no closed tilted moments.

    Each latent's site is one Newton step from its cavity, taken at the predicted probabilities.
    The posterior keeps no covariance between the latents.
    """

    damping = 0.8  # two rival classes each take the step, so at 1 they would swing for ever
    coupled = True

    scale: float = 1.6  # s, at which a latent value means about what a probit's does

    def tilt(self, targets: Array, mean: Array, variance: Array, dispersion: Array) -> Tilt:
        probabilities, chosen = self.expectation(mean, variance), targets > 0
        information = self.scale**2 * probabilities * (1 - probabilities)
        shrink = 1 + information * variance
        gradient, curvature = self.scale * (chosen - probabilities) / shrink, information / shrink
        log_normaliser = np.log(probabilities, where=chosen, out=np.zeros(gradient.shape))
        return Tilt(log_normaliser, gradient, curvature, 0.5 * (gradient * gradient - curvature))

    def expectation(self, mean: Array, variance: Array) -> Array:
        # MacKay's rule for a logistic, with the variance of the gap between two likely classes.
        mean = self.scale * mean
        if variance.any():
            typical = self.scale**2 * (_softmax(0.5 * mean) * variance).sum(axis=0)
            mean = mean / np.sqrt(1 + np.pi / 4 * typical)
        probabilities = _softmax(mean)
        return np.maximum(probabilities, LEAST_PROBABILITY, out=probabilities)

    def baseline(self, observations: Observations, variance: float) -> Array:
        logs = np.log(positive_shares(observations))
        mean: Array = (logs - logs.mean()) * np.sqrt(self.scale**-2 + np.pi / 4 * variance)
        return mean


def _softmax(scores: Array) -> Array:
    raised: Array = np.exp(scores - scores.max(axis=0))
    raised /= raised.sum(axis=0)
    return raised
