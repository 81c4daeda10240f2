"""A basis for smooth additive functions: each input itself, and some soft steps in it."""

from dataclasses import dataclass

import numpy as np

from tutelage._words import require
from tutelage.gp.arrays import Array, Indices, require_shapes
from tutelage.gp.bases.base import Features
from tutelage.gp.bases.linear import LinearBasis
from tutelage.gp.sampling import chunks

LARGEST = 1e4  # far past any fitted mean or scale of a term


@dataclass(frozen=True)
class AdditiveTerms:
    """Functions of one input each: first some inputs as they are, then tanh((x − knot) / width)."""

    linear: Indices
    stepped: Indices  # (steps,): the input of each
    knots: Array
    widths: Array

    def __post_init__(self) -> None:
        steps = self.stepped, self.knots, self.widths
        require_shapes((self.linear, "linear"), *((array, "steps") for array in steps))
        require(np.all(self.widths > 1e-9), "a step has no width")

    @property
    def inputs(self) -> Indices:
        """The input behind each term."""
        return np.append(self.linear, self.stepped)

    def __call__(self, inputs: Array) -> Array:
        knots, widths = self.knots.astype(inputs.dtype), self.widths.astype(inputs.dtype)
        steps = np.tanh((inputs[:, self.stepped] - knots) / widths)
        return np.hstack([inputs[:, self.linear], steps])


@dataclass(frozen=True)
class AdditiveBasis:
    terms: AdditiveTerms
    means: Array  # (terms,)
    projection: Array  # (terms, basis − 1): each term's prior scale, then the main directions
    intercept_scale: float

    def require_sizes(self, inputs: int, tasks: int, latents: int) -> None:
        require(np.isin(self.terms.inputs, np.arange(inputs)).all(), "no such input")
        require_shapes(
            (self.terms.inputs, "terms"), (self.means, "terms"), (self.projection, "terms basis")
        )
        sizes = np.abs(np.append(self.means, self.projection))
        require(sizes.max(initial=0.0) <= LARGEST, "an additive term is out of range")

    @property
    def size(self) -> int:
        return int(self.projection.shape[1]) + 1

    def projected(self, inputs: Array) -> Array:
        """All the features but the constant."""
        means, projection = self.means.astype(inputs.dtype), self.projection.astype(inputs.dtype)
        parts = chunks(len(inputs), len(means))
        return np.concatenate([(self.terms(inputs[rows]) - means) @ projection for rows in parts])

    def features(self, inputs: Array) -> Features:
        return LinearBasis(self.intercept_scale).features(self.projected(inputs))
