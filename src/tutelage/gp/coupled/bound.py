"""The variational bound (15) once the E-step has converged, and its gradient (16)."""

from functools import partial
from typing import NamedTuple

import numpy as np

from tutelage.gp.arrays import Array, Indices
from tutelage.gp.bases.kernel import length_scale_gradient, squared_exponential
from tutelage.gp.coupled import multinomial
from tutelage.gp.coupled.e_step import LogLikelihood, Means, converge, noisy_precision
from tutelage.gp.coupled.hyperparameters import Gradient, Hyperparameters
from tutelage.gp.likelihoods.probit import log_cdf_and_hazard


class SignedRows(NamedTuple):
    """The labelled rows: inputs (row, feature), tasks from 0, and signs of ±1."""

    inputs: Array
    tasks: Indices
    signs: Array


class Bound(NamedTuple):
    """The bound and its gradient, with the means at which it is reached."""

    value: float
    gradient: Gradient
    experts: Means
    gate: Means


def converged_bound(
    sources: SignedRows, hyper: Hyperparameters, near: Bound | None = None
) -> Bound:
    """Run the E-step, from the means of `near` if given."""
    inputs, tasks, signs = sources
    members = np.eye(len(hyper.correlation))[tasks]
    scaled = inputs / hyper.length_scales
    kx = hyper.amplitude * squared_exponential(scaled, scaled)
    kt = hyper.correlation[tasks][:, tasks]
    h, H = (near.experts.noisy, near.gate.noisy) if near else (signs[:, None], members)

    experts, value, by_k = _share(kt * kx, h, partial(_probit, signs[:, None]))
    by_kt = members.T @ (by_k * kx) @ members
    by_kx = by_k * kt
    if members.shape[1] > 1:
        gate, gate_value, gate_by_kx = _share(kx, H, partial(multinomial.log_likelihood, tasks))
        value += gate_value
        by_kx += gate_by_kx
    else:  # A lone task wins for certain: there is nothing to bound.
        gate = Means(0 * members, 0 * members, 0.0, 0 * members)
    by_scales = length_scale_gradient(by_kx, kx, scaled, scaled)
    return Bound(value, Gradient(float(np.vdot(by_kx, kx)), by_scales, by_kt), experts, gate)


def _share(
    covariance: Array, start: Array, likelihood: LogLikelihood
) -> tuple[Means, float, Array]:
    """For GPs of one covariance K, a column each: their means, terms of the bound, and ∂/∂K."""
    precision, log_det = noisy_precision(covariance)
    means = converge(start, precision, likelihood)
    columns = start.shape[1]
    # ∂/∂K = ½ Σ (b bᵀ − (I + K)⁻¹), built in the precision's memory
    precision *= -columns / 2
    precision += means.weights @ (means.weights.T / 2)
    return means, means.value - columns * log_det / 2, precision


def _probit(signs: Array, latent: Array) -> tuple[float, Array]:
    log_cdf, hazard = log_cdf_and_hazard(signs * latent)
    return float(log_cdf.sum()), signs * hazard
