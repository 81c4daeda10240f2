"""Whether a new task is one of the sources again, judged by its rows' inputs.

The members are weighed on sources that are held out, each a stranger to the rest. A twin of a
source is the other case, and is best predicted as that source is. The test compares a batch's mean
features with each source's, along the pool's leading axes, scaled so that a row has unit variance.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_softmax, logsumexp

from tutelage._words import require
from tutelage.gp.arrays import Array, Mask, require_shapes

AXES = 16
MOST_HELD_OUT = 64


@dataclass(frozen=True)
class Twins:
    axes: Array  # (basis, axes): from the gate's features, whose last is 1, to centred scores
    spreads: Array  # (axes,): the variance of a stranger's mean score
    means: Array  # (sources, axes): the posterior of each source's mean score
    variances: Array  # likewise
    alike: float  # the share of the sources that look like a twin of another

    def __post_init__(self) -> None:
        by_source = (self.means, "sources axes"), (self.variances, "sources axes")
        require_shapes((self.axes, "basis axes"), (self.spreads, "axes"), *by_source)
        least = min(self.spreads.min(initial=0), self.variances.min(initial=0))
        require(least >= 0, "a variance is negative")

    @classmethod
    def learn(
        cls,
        axes: Array,
        variances: Array,
        offsets: Array,
        counts: Array,
        told: Mask,
        amplitude: float,
    ) -> "Twins":
        """From the pool's principal axes, and each source's mean offsets, where `told`, along them.

        A stranger differs as the sources do, and by a tilt from the gate's prior of this amplitude.
        """
        leading = np.flatnonzero(variances > 1e-6)[:AXES]
        deviations, told, counts = np.sqrt(variances[leading]), told[:, leading], counts[:, None]
        scores = offsets[:, leading] / deviations
        between = np.mean(scores**2, axis=0)
        spreads = between + (amplitude * deviations) ** 2
        doubts = spreads / (1 + counts * spreads)
        own = told * counts * doubts * scores, np.where(told, doubts, between)
        found = axes[:, leading] / deviations, spreads, *own
        test, chances = cls(*found, alike=0.0), []
        for source in range(0, len(scores), 1 + len(scores) // MOST_HELD_OUT):
            factors = np.delete(test._log_factors(scores[source], counts[source, 0]), source)
            chances.append(expit(logsumexp(factors) - np.log(len(factors))))
        return cls(*found, alike=float(np.mean(chances)))

    @property
    def prior(self) -> float:
        """The chance of a twin, by Laplace's rule, after this many sources that were not."""
        return 1 / (len(self.means) + 1)

    def read(self, features: Array, rows: float) -> tuple[float, Array]:
        """The chance that a batch with these mean features is a twin, and log weights on whose.

        Where sources look like each other's twins, holding them out has covered that case, and
        looking like one is no evidence.
        """
        factors = self._log_factors(features @ self.axes, rows)
        odds = np.exp(np.clip(logsumexp(factors) - np.log(len(factors)), -50, 50))
        twin, stranger = self.prior * odds, (1 - self.prior) * (1 - self.alike + self.alike * odds)
        return float(twin / (twin + stranger)), log_softmax(factors)

    def _log_factors(self, scores: Array, rows: float) -> Array:
        """Bayes factors for each source against a stranger."""
        own, stranger = self.variances + 1 / rows, self.spreads + 1 / rows
        terms = scores**2 / stranger - (scores - self.means) ** 2 / own + np.log(stranger / own)
        factors: Array = 0.5 * terms.sum(axis=1)
        return factors
