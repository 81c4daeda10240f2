"""The softmax likelihood, p(y | f) = exp(s f_y) / Σ_c exp(s f_c), for three or more classes.

It has no closed tilted moments. Each latent's site is one Newton step from its cavity, taken at the
predicted probabilities, and the posterior keeps no covariance between the latents.
"""

from dataclasses import dataclass

import numpy as np

from tutelage.gp.arrays import Array
from tutelage.gp.likelihoods.base import Likelihood, Tilt
from tutelage.gp.likelihoods.probit import LEAST_PROBABILITY, positive_shares
from tutelage.gp.observations import Observations


@dataclass(frozen=True)
class Softmax(Likelihood):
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
