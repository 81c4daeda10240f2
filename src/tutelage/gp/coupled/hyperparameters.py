"""What the M-step learns, as a vector free of constraints, and the priors on it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tutelage.gp.arrays import Array, Mask

_FIRST_CORRELATION = 0.5
_LOG_SD = 0.3  # of the normal priors on log amplitude and log length scales
_RANK_PRIOR = 0.5  # p(Kt) ∝ |Kt| to this power; the bound alone drives Kt to a low rank


class Hyperparameters(NamedTuple):
    """The covariance Kt[s, t] · amplitude · exp(−½ Σ (Δx / length scale)²)."""

    amplitude: float
    length_scales: Array
    correlation: Array


class Gradient(NamedTuple):
    """Derivatives in log amplitude, each log length scale and each entry of Kt."""

    log_amplitude: float
    log_length_scales: Array
    correlation: Array


@dataclass(frozen=True)
class Space:
    """The layout of the vector.

    First come the logs of the amplitude and of the length scales over √D: one for each feature if
    `ard`, or else one for all. The rest lie below the unit diagonal of a triangle. With its rows
    scaled to unit length, that triangle is the Cholesky factor of Kt.
    """

    n_features: int
    n_tasks: int
    ard: bool
    priors: bool

    @property
    def n_logs(self) -> int:
        return 1 + (self.n_features if self.ard else 1)

    def start(self) -> Array:
        correlation = np.where(np.eye(self.n_tasks), 1, _FIRST_CORRELATION)
        factor = np.linalg.cholesky(correlation)
        triangle = factor / factor.diagonal()[:, None]
        return np.concatenate([np.zeros(self.n_logs), triangle[self._below]])

    def unpack(self, vector: Array) -> Hyperparameters:
        amplitude, *stretches = np.exp(vector[: self.n_logs])
        length_scales = np.full(self.n_features, np.sqrt(self.n_features)) * stretches
        factor = self._factor(vector)
        return Hyperparameters(float(amplitude), length_scales, factor @ factor.T)

    def pull_back(self, vector: Array, gradient: Gradient) -> Array:
        """The gradient in the vector."""
        scales = gradient.log_length_scales if self.ard else [gradient.log_length_scales.sum()]
        factor = self._factor(vector)
        # Scaling a row to unit length removes its gradient along itself, and divides the rest by
        # the old length, which is one over the factor's diagonal.
        rows = 2 * gradient.correlation @ factor
        rows -= factor * np.sum(rows * factor, axis=1, keepdims=True)
        rows *= factor.diagonal()[:, None]
        return np.concatenate([[gradient.log_amplitude], scales, rows[self._below]])

    def log_prior(self, vector: Array) -> tuple[float, Array]:
        """The log prior up to a constant, and its gradient."""
        if not self.priors:
            return 0.0, np.zeros_like(vector)
        logs = vector[: self.n_logs]
        factor = self._factor(vector)
        log_det = 2 * np.log(factor.diagonal()).sum()
        rows = -2 * factor * factor.diagonal()[:, None]
        value = _RANK_PRIOR * log_det - logs @ logs / (2 * _LOG_SD**2)
        return float(value), np.concatenate([-logs / _LOG_SD**2, _RANK_PRIOR * rows[self._below]])

    @property
    def _below(self) -> Mask:
        return np.tri(self.n_tasks, k=-1, dtype=bool)

    def _factor(self, vector: Array) -> Array:
        triangle = np.eye(self.n_tasks)
        triangle[self._below] = vector[self.n_logs :]
        factor: Array = triangle / np.linalg.norm(triangle, axis=1, keepdims=True)
        return factor
