"""One sweep of expectation propagation, with the log evidence and its gradient.

The gradient holds the sites fixed, which is exact where they have converged.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from tutelage.gp.arrays import Array
from tutelage.gp.bases.base import Features
from tutelage.gp.inference.dispersion import Dispersions
from tutelage.gp.inference.ep import Sites, Sweep, propagate
from tutelage.gp.inference.multi_task import Joint, joint_posterior
from tutelage.gp.inference.task_covariance import TaskCovariance
from tutelage.gp.likelihoods.base import Likelihood
from tutelage.gp.observations import Observations
from tutelage.gp.task_rows import TaskRows


@dataclass(frozen=True)
class Evidence:
    log_evidence: float
    sweep: Sweep[list[Joint]]
    phi_gradient: Array  # (rows, basis)
    variance_gradients: Sequence[Array]  # for each latent, in the Kt_jj of each task's noise


def evidence(
    likelihood: Likelihood,
    observations: Observations,
    features: Features,
    rows: TaskRows,
    priors: Sequence[TaskCovariance],
    dispersions: Dispersions,
    sites: Sites,
) -> Evidence:
    phi_gradient = np.zeros_like(features.phi)
    model = partial(joint_posterior, features, rows, priors, dispersions, phi_gradient=phi_gradient)
    sweep = next(propagate(likelihood, observations, sites, model))
    log_evidence = sum(s.log_integral for s in sweep.posterior) + sweep.match.log_evidence.sum()

    # The noise ρ_i Kt_jj depends on both the basis and the task covariance.
    in_noises = observations.weights * sweep.match.tilt.variance_gradient
    in_unexplained = np.zeros(len(features))
    for prior, in_noise in zip(priors, in_noises, strict=True):
        in_unexplained += in_noise * prior.variances[rows.tasks]
    in_variances = [rows.totals(in_noise * features.unexplained) for in_noise in in_noises]
    # ρ = 1 − |φ|², over all features but the constant. Only a kernel's basis leaves any.
    if features.unexplained.any():
        doubled = (2 * in_unexplained).astype(phi_gradient.dtype)
        phi_gradient[:, :-1] -= doubled[:, None] * features.phi[:, :-1]
    return Evidence(float(log_evidence), sweep, phi_gradient, in_variances)
