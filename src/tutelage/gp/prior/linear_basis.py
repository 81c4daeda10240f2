"""Bases whose inputs are features already, so that only the intercept's scale is left to learn."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tutelage.gp.arrays import Array
from tutelage.gp.prior.basis import Features

INTERCEPT, INTERCEPT_SD = np.log(2.0), 1.0  # the prior on the log of the constant feature
SCORE_SCALE = 0.2  # of the feature that lets a task stretch a pooled score


@dataclass(frozen=True)
class LinearBasis:
    intercept_scale: float = float(np.exp(INTERCEPT))

    def features(self, inputs: Array) -> Features:
        constant = np.full((len(inputs), 1), self.intercept_scale, inputs.dtype)
        return Features(np.hstack([inputs, constant]), np.zeros(len(inputs)))

    @property
    def parameters(self) -> Array:
        return np.log([self.intercept_scale])

    def with_parameters(self, parameters: Array) -> Self:
        return replace(self, intercept_scale=float(np.exp(parameters[0])))

    def log_prior_gradient(self, inputs: Array) -> Array:
        gradient: Array = (INTERCEPT - self.parameters) / INTERCEPT_SD**2
        return gradient

    def differentiate(self, inputs: Array) -> tuple[Features, Callable[[Array], Array]]:
        def pull_back(gradient: Array) -> Array:
            return np.array([self.intercept_scale * gradient[:, -1].sum(dtype=np.float64)])

        return self.features(inputs), pull_back


@dataclass(frozen=True)
class ScoreBasis(LinearBasis):
    """The inputs are a pooled model's scores, one for each latent, and act as the prior mean.

    Each task has its own intercept and, where there is one score, its own slope on it.
    """

    score_scale: float = SCORE_SCALE

    def features(self, inputs: Array) -> Features:
        slopes = self.score_scale * inputs if inputs.shape[1] == 1 else inputs[:, :0]
        return replace(super().features(slopes), prior_means=inputs.T.astype(float))
