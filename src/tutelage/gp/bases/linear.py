"""Bases with no kernel: given features, a pooled model's scores, or each input and steps in it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tutelage._words import require
from tutelage.gp.arrays import Array, Indices, require_shapes
from tutelage.gp.bases.base import Features
from tutelage.gp.sampling import chunks

LOG_INTERCEPT, LOG_INTERCEPT_SD = np.log(2.0), 1.0  # the prior on the log of the constant feature

LARGEST = 1e4  # far past any fitted mean or scale of a term


@dataclass(frozen=True)
class LinearBasis:
    intercept_scale: float = float(np.exp(LOG_INTERCEPT))

    def features(self, inputs: Array) -> Features:
        constant = np.full((len(inputs), 1), self.intercept_scale, inputs.dtype)
        return Features(np.hstack([inputs, constant]), np.zeros(len(inputs)))

    @property
    def parameters(self) -> Array:
        return np.log([self.intercept_scale])

    def with_parameters(self, parameters: Array) -> Self:
        return replace(self, intercept_scale=float(np.exp(parameters[0])))

    def log_prior_gradient(self, inputs: Array) -> Array:
        gradient: Array = (LOG_INTERCEPT - self.parameters) / LOG_INTERCEPT_SD**2
        return gradient

    def differentiate(self, inputs: Array) -> tuple[Features, Callable[[Array], Array]]:
        def pull_back(gradient: Array) -> Array:
            return np.array([self.intercept_scale * gradient[:, -1].sum(dtype=np.float64)])

        return self.features(inputs), pull_back


@dataclass(frozen=True)
class ScoreBasis(LinearBasis):
    """The inputs are a pooled model's scores, one for each latent, and act as the prior mean.

    Each task has its own intercept. A slope of its own, learned on scores that never saw the task,
    would not suit those that have, so only files before format 3 have one.
    """

    score_scale: float = 0.0  # of the slope's feature

    def features(self, inputs: Array) -> Features:
        has_slope = self.score_scale and inputs.shape[1] == 1
        slopes = self.score_scale * inputs if has_slope else inputs[:, :0]
        return replace(super().features(slopes), prior_means=inputs.T.astype(float))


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
