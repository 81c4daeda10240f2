"""One sweep of expectation propagation, with the log evidence and its gradient.

The gradient holds the sites fixed, which is exact where they have converged.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tutelage.gp.arrays import Array
from tutelage.gp.basis import Basis
from tutelage.gp.posterior import Posterior, solve
from tutelage.gp.probit import Sites, Tilt
from tutelage.gp.propagation import Layout, gather, marginals, match
from tutelage.gp.task_prior import TaskPrior


@dataclass(frozen=True)
class ClassSweep:
    posterior: Posterior
    sites: Sites  # undamped
    tilt: Tilt
    loadings_slope: Array
    private_slope: Array


@dataclass(frozen=True)
class Sweep:
    log_evidence: float
    classes: list[ClassSweep]
    basis_slope: Array  # in the log length scales and, last, the log offset


def sweep(
    inputs: Array,
    layout: Layout,
    basis: Basis,
    classes: Sequence[tuple[Array, TaskPrior, Sites]],
) -> Sweep:
    """Sweep each class, given as its signs, prior and sites. They share the basis."""
    kernel = basis.kernel(inputs)
    features = basis.whiten(kernel)
    phi = features.phi
    slope, spread = np.zeros_like(phi), np.empty_like(phi)
    in_unexplained = np.zeros(len(phi))
    log_evidence, results = 0.0, []
    for signs, prior, sites in classes:
        solution = solve(prior, gather(phi, layout, sites))
        rows = marginals(features, layout, solution.posterior, spread)
        matched = match(signs, rows, sites)
        log_evidence += solution.log_integral + float(matched.log_evidence.sum())

        # ∂/∂φ_i = (ν_i − τ_i f_i) μ_j − τ_i V_j φ_i, at a fixed ρ_i.
        residual = (sites.shift - sites.precision * rows.mean).astype(phi.dtype)
        spread *= sites.precision.astype(phi.dtype)[:, None]
        slope -= spread
        slope += residual[:, None] * solution.posterior.means.astype(phi.dtype)[layout.tasks]

        # The noise ρ_i Kt_jj depends on both the basis and the prior.
        in_noise = matched.tilt.variance_slope
        in_unexplained += in_noise * prior.variances[layout.tasks]
        in_variances = layout.totals(in_noise * features.unexplained)
        results.append(
            ClassSweep(
                solution.posterior,
                matched.sites,
                matched.tilt,
                solution.loadings_slope + 2 * prior.loadings * in_variances[:, None],
                solution.private_slope + in_variances,
            )
        )
    slope[:, :-1] -= (2 * in_unexplained).astype(phi.dtype)[:, None] * phi[:, :-1]
    return Sweep(log_evidence, results, basis.pull_back(slope, inputs, kernel, phi))
