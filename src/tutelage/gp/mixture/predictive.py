"""The predictive mixture: for each row, weighted Gaussians over its latent values."""

from dataclasses import dataclass, replace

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
    dispersions: Array  # (components, rows), or one column for all


@dataclass(frozen=True)
class PredictiveMixture:
    """Over all the parts, each row's weights sum to one."""

    parts: tuple[Components, ...]

    def __len__(self) -> int:
        return int(self.parts[0].means.shape[-1])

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

    def dispersions(self) -> Array:
        """Each row's mean one."""
        means: Array = np.sum([(p.weights * p.dispersions).sum(axis=0) for p in self.parts], axis=0)
        return means

    def shifted(self, offsets: Array) -> "PredictiveMixture":
        """With an offset added to each row's latent values."""
        return PredictiveMixture(tuple(replace(p, means=p.means + offsets) for p in self.parts))

    def of_latent(self, latent: int) -> "PredictiveMixture":
        own = slice(latent, latent + 1)
        parts = (replace(p, means=p.means[own], variances=p.variances[own]) for p in self.parts)
        return PredictiveMixture(tuple(parts))

    def known_at(self, latent: Array) -> "PredictiveMixture":
        """As it would be if each row's one latent value were known to be this."""
        ones, noise = np.ones((1, len(self))), self.dispersions()[None]
        known = latent[None, None], np.zeros((1, 1, len(self)))
        return PredictiveMixture((Components(self.parts[0].likelihood, ones, *known, noise),))
