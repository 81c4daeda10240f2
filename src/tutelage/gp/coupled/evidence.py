"""The E-step, and the log evidence that the M-step climbs, with its gradient.

The experts and the gate are GPs under unit noise, which differ in covariance K and likelihood. In
terms of the noisy values' means h, with b = (I + K)⁻¹h and f = K b = h − b, the E-step of each
maximises  log p(data | f) − ½ bᵀf.

The paper's bound (15) then subtracts ½ log|I + K|, as though every row gave f a curvature of 1. A
label gives about 0.6 at the boundary and next to nothing far from it, so that bound prefers a small
amplitude and a Kt of low rank. The experts therefore take Laplace's approximation, which has the
true curvatures. The gate, for which that needs an NM × NM determinant, keeps the bound, and has an
amplitude of its own so as not to hold the experts' down.
"""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from tutelage.gp.arrays import Array, Indices, add_to_diagonal, invert_in_place
from tutelage.gp.bases.kernel import length_scale_gradient, squared_exponential
from tutelage.gp.coupled import multinomial
from tutelage.gp.likelihoods.classes import log_cdf_and_hazard

LogLikelihood = Callable[[Array], tuple[float, Array]]
"""Maps f to the log likelihood and its gradient."""

# An error in the means moves the bound by its square, and Laplace's approximation in proportion.
_BOUND_TOLERANCE = 1e-3
_LAPLACE_TOLERANCE = _BOUND_TOLERANCE**2
_MEMORY = 8
_MAX_STEPS = 500


class SignedRows(NamedTuple):
    """The labelled rows: inputs (row, feature), tasks from 0, and signs of ±1."""

    inputs: Array
    tasks: Indices
    signs: Array


class Hyperparameters(NamedTuple):
    """With Kx = exp(−½ Σ (Δx / length scale)²), the experts' covariance is amplitude · Kt ⊗ Kx, and
    the gate's is gate_amplitude · Kx."""

    amplitude: float
    gate_amplitude: float
    length_scales: Array
    correlation: Array


class Gradient(NamedTuple):
    """Derivatives in the log of each amplitude and length scale, and in each entry of Kt."""

    log_amplitude: float
    log_gate_amplitude: float
    log_length_scales: Array
    correlation: Array


class Means(NamedTuple):
    """h, b, log p(data | f) − ½ bᵀf, and the change in h by one plain update (4, 6, 7)."""

    noisy: Array
    weights: Array
    value: float
    change: Array


class Term(NamedTuple):
    """The experts' or the gate's part of the log evidence, with its derivative in their K."""

    value: float
    by_covariance: Array
    means: Means


class Evidence(NamedTuple):
    """The log evidence and its gradient, with the means at which it is reached."""

    value: float
    gradient: Gradient
    experts: Means
    gate: Means


def laplace_term(covariance: Array, start: Array, signs: Array) -> Term:
    """Laplace's approximation for one probit GP. `start` and `signs` are columns."""
    precision, _ = noisy_precision(covariance)
    means = converge(start, precision, partial(probit, signs), _LAPLACE_TOLERANCE)
    b, z = means.weights, signs * (means.noisy - means.weights)
    hazard = log_cdf_and_hazard(z)[1]
    curvature = hazard * (z + hazard)
    # With the curvatures W, the term is the E-step's value − ½ log|B|, for B = I + √W K √W.
    roots = np.sqrt(curvature)
    precision, log_det = noisy_precision(roots * covariance * roots.T)
    log_curvature_slope = signs * ((1 - curvature) / (z + hazard) - z - hazard)
    by_mode = (precision.diagonal()[:, None] - 1) * log_curvature_slope / 2
    precision *= roots * roots.T  # now R = (K + W⁻¹)⁻¹
    # K moves the mode by (I − K R) dK b, and W with it. So ∂/∂K = ½ (bbᵀ − R + ubᵀ + buᵀ).
    u = by_mode - precision @ (covariance @ by_mode)
    precision -= np.hstack([b + u, b]) @ np.hstack([b, u]).T
    precision /= -2
    return Term(means.value - log_det / 2, precision, means)


def variational_term(covariance: Array, start: Array, likelihood: LogLikelihood) -> Term:
    """The bound (15) and its derivative (16), for GPs of one covariance, a column each."""
    precision, log_det = noisy_precision(covariance)
    means = converge(start, precision, likelihood, _BOUND_TOLERANCE)
    columns = start.shape[1]
    # ∂/∂K = ½ Σ (b bᵀ − (I + K)⁻¹), built in the precision's memory
    precision *= -columns / 2
    precision += means.weights @ (means.weights.T / 2)
    return Term(means.value - columns * log_det / 2, precision, means)


def log_evidence(
    sources: SignedRows,
    hyper: Hyperparameters,
    near: Evidence | None = None,
    experts_term: Callable[[Array, Array, Array], Term] = laplace_term,
) -> Evidence:
    """Run the E-step, from the means of `near` if given."""
    inputs, tasks, signs = sources
    members = np.eye(len(hyper.correlation))[tasks]
    scaled = inputs / hyper.length_scales
    kx = squared_exponential(scaled, scaled)
    kt = hyper.amplitude * hyper.correlation[tasks][:, tasks]
    h, H = (near.experts.noisy, near.gate.noisy) if near else (signs[:, None], members)

    value, by_kx, experts = experts_term(kt * kx, h, signs[:, None])
    by_kt = hyper.amplitude * (members.T @ (by_kx * kx) @ members)
    by_kx *= kt
    by_amplitude, by_gate_amplitude = float(np.vdot(by_kx, kx)), 0.0
    if members.shape[1] > 1:
        likelihood = partial(multinomial.log_likelihood, tasks)
        gate_value, by_gate, gate = variational_term(hyper.gate_amplitude * kx, H, likelihood)
        by_gate *= hyper.gate_amplitude
        by_gate_amplitude = float(np.vdot(by_gate, kx))
        value += gate_value
        by_kx += by_gate
    else:  # A lone task wins for certain: there is nothing to bound.
        gate = Means(0 * members, 0 * members, 0.0, 0 * members)
    by_scales = length_scale_gradient(by_kx, kx, scaled, scaled)
    gradient = Gradient(by_amplitude, by_gate_amplitude, by_scales, by_kt)
    return Evidence(value, gradient, experts, gate)


def probit(signs: Array, latent: Array) -> tuple[float, Array]:
    log_cdf, hazard = log_cdf_and_hazard(signs * latent)
    return float(log_cdf.sum()), signs * hazard


def noisy_precision(covariance: Array) -> tuple[Array, float]:
    """(I + K)⁻¹ and log|I + K|."""
    stack = covariance[None].copy()
    add_to_diagonal(stack, 1.0)
    (log_det,) = invert_in_place(stack)
    return stack[0], float(log_det)


def assess(noisy: Array, precision: Array, likelihood: LogLikelihood) -> Means:
    weights = precision @ noisy
    latent = noisy - weights
    log_likelihood, gradients = likelihood(latent)
    value = log_likelihood - float(np.vdot(weights, latent)) / 2
    return Means(noisy, weights, value, gradients - weights)


def converge(start: Array, precision: Array, likelihood: LogLikelihood, tolerance: float) -> Means:
    """The E-step: iterate the updates to their fixed point, which is the posterior mode.

    Anderson's extrapolation is kept where it raises the bound, as the plain update always does.
    """
    means = assess(start, precision, likelihood)
    recent = deque([means], maxlen=_MEMORY)
    for _ in range(_MAX_STEPS):
        if np.abs(means.change).max() < tolerance:
            break
        proposal = assess(_extrapolate(recent), precision, likelihood)
        if proposal.value < means.value:
            proposal = assess(means.noisy + means.change, precision, likelihood)
        means = proposal
        recent.append(means)
    return means


def _extrapolate(recent: deque[Means]) -> Array:
    """The blend of recent updates whose changes most nearly cancel."""
    changes = np.array([means.change.ravel() for means in recent])
    updates = np.array([means.noisy.ravel() for means in recent]) + changes
    blend = np.linalg.lstsq(np.diff(changes, axis=0).T, changes[-1])[0]
    proposal: Array = updates[-1] - blend @ np.diff(updates, axis=0)
    return proposal.reshape(recent[-1].noisy.shape)
