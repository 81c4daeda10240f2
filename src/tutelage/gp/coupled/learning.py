"""The M-step: L-BFGS moves the hyperparameters, around a warm-started E-step."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from tutelage.gp.arrays import Array, Mask
from tutelage.gp.coupled.evidence import (
    Evidence,
    Gradient,
    Hyperparameters,
    SignedRows,
    log_evidence,
)
from tutelage.gp.coupled.posterior import CoupledPosterior

LogEvidence = Callable[[SignedRows, Hyperparameters, Evidence | None], Evidence]

_FIRST_CORRELATION = 0.5
_LOG_SD = 0.3  # of the normal priors on the log amplitudes and log length scales
_RANK_PRIOR = 0.5  # p(Kt) ∝ |Kt| to this power; the evidence alone drives Kt to a low rank
_TOLERANCE = 1e-6  # the relative gain of a step at which it stops
_LOG_LIMIT = 10.0  # Without priors, a useless feature's length scale would grow for ever.


@dataclass(frozen=True)
class Space:
    """The hyperparameters as a vector free of constraints, and the priors on it.

    First come the logs of the two amplitudes and of the length scales over √D: one for each feature
    if `ard`, or else one for all. The rest lie below the unit diagonal of a triangle. With its rows
    scaled to unit length, that triangle is the Cholesky factor of Kt.
    """

    n_features: int
    n_tasks: int
    ard: bool
    priors: bool

    @property
    def n_logs(self) -> int:
        return 2 + (self.n_features if self.ard else 1)

    def start(self) -> Array:
        correlation = np.where(np.eye(self.n_tasks), 1, _FIRST_CORRELATION)
        factor = np.linalg.cholesky(correlation)
        triangle = factor / factor.diagonal()[:, None]
        return np.concatenate([np.zeros(self.n_logs), triangle[self._below]])

    def unpack(self, vector: Array) -> Hyperparameters:
        amplitude, gate_amplitude, *stretches = np.exp(vector[: self.n_logs]).tolist()
        length_scales = np.full(self.n_features, np.sqrt(self.n_features)) * stretches
        factor = self._factor(vector)
        return Hyperparameters(amplitude, gate_amplitude, length_scales, factor @ factor.T)

    def pull_back(self, vector: Array, gradient: Gradient) -> Array:
        """The gradient in the vector."""
        scales = gradient.log_length_scales if self.ard else [gradient.log_length_scales.sum()]
        factor = self._factor(vector)
        # Scaling a row to unit length removes its gradient along itself, and divides the rest by
        # the old length, which is one over the factor's diagonal.
        rows = 2 * gradient.correlation @ factor
        rows -= factor * np.sum(rows * factor, axis=1, keepdims=True)
        rows *= factor.diagonal()[:, None]
        amplitudes = [gradient.log_amplitude, gradient.log_gate_amplitude]
        return np.concatenate([amplitudes, scales, rows[self._below]])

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


class History(NamedTuple):
    """The log evidence plus the log prior after each step, and whether it stopped rising."""

    values: Array
    converged: bool


class Objective:
    """Minus the log evidence and log prior, and its gradient. Each E-step resumes the last."""

    def __init__(self, sources: SignedRows, space: Space, evidence: LogEvidence) -> None:
        self.sources, self.space, self.evidence = sources, space, evidence
        self.last: Evidence | None = None

    def __call__(self, vector: Array) -> tuple[float, Array]:
        self.last = found = self.evidence(self.sources, self.space.unpack(vector), self.last)
        log_prior, gradient = self.space.log_prior(vector)
        return -found.value - log_prior, -self.space.pull_back(vector, found.gradient) - gradient


def learn(
    sources: SignedRows, space: Space, max_steps: int, evidence: LogEvidence = log_evidence
) -> tuple[CoupledPosterior, History]:
    order = np.argsort(sources.tasks, kind="stable")
    sources = SignedRows(sources.inputs[order], sources.tasks[order], sources.signs[order])
    objective, start, values = Objective(sources, space, evidence), space.start(), []

    def record(intermediate_result: OptimizeResult) -> None:
        values.append(-intermediate_result.fun)

    limits = np.where(np.arange(len(start)) < space.n_logs, _LOG_LIMIT, np.inf)
    result = minimize(
        objective,
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=np.column_stack([-limits, limits]),
        callback=record,
        options={"maxiter": max_steps, "ftol": _TOLERANCE, "maxcor": 30},
    )
    hyper = space.unpack(result.x)
    found = evidence(sources, hyper, objective.last)
    posterior = CoupledPosterior(
        sources.inputs, sources.tasks, *hyper, found.experts.weights[:, 0], found.gate.weights
    )
    return posterior, History(np.array(values), bool(result.success))
