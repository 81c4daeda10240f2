"""Bases whose inputs are features already, so that only the intercept's scale is left to learn."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tutelage.gp.arrays import Array
from tutelage.gp.bases.base import Features

LOG_INTERCEPT, LOG_INTERCEPT_SD = np.log(2.0), 1.0  # the prior on the log of the constant feature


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
