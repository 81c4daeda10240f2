"""The predictive mixture: for each row, weighted Gaussians over its latent values."""

from dataclasses import dataclass

import numpy as np

from tutelage.gp.arrays import Array
from tutelage.gp.likelihoods.base import Likelihood


@dataclass(frozen=True)
class Components:
    """One member's part in the mixture."""

    likelihood: Likelihood
    weights: Array  # (components, rows)
    means: Array  # (latents, components, rows)
    variances: Array  # likewise
    dispersions: Array  # (components, 1)


@dataclass(frozen=True)
class PredictiveMixture:
    """Over all the parts, each row's weights sum to one."""

    parts: tuple[Components, ...]

    def expectation(self) -> Array:
        """Of shape (rows, outputs): each class's probability, or one column of means."""
        terms = [
            np.einsum(
                "cki,ki->ic", part.likelihood.expectation(part.means, part.variances), part.weights
            )
            for part in self.parts
        ]
        total: Array = sum(terms[1:], terms[0])
        return total
