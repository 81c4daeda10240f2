"""The predictive mixture: for each row, weighted Gaussians over its latent values."""

from collections.abc import Iterable, Iterator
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
    dispersions: Array  # (components, 1)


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


def with_offsets(
    mixtures: Iterable[PredictiveMixture], offsets: Array
) -> Iterator[PredictiveMixture]:
    """The mixtures of consecutive chunks of rows, with each row's offset added to its latents."""
    for mixture in mixtures:
        own, offsets = offsets[: len(mixture)], offsets[len(mixture) :]
        parts = (replace(part, means=part.means + own) for part in mixture.parts)
        yield PredictiveMixture(tuple(parts)) if own.any() else mixture
