"""The sources' joint model as EP needs it: from sites to the posterior, and back to each row."""

from collections.abc import Sequence

import numpy as np

from tutelage.gp.arrays import Array
from tutelage.gp.inference.dispersion import Dispersions
from tutelage.gp.inference.posterior import Posterior, SiteSums, Solution, solve
from tutelage.gp.inference.sites import Marginals, Sites
from tutelage.gp.linalg import row_dots
from tutelage.gp.observations import TaskRows
from tutelage.gp.prior.basis import Features
from tutelage.gp.prior.task_covariance import TaskCovariance

# Past this precision of one site, or of a task's together, sums need double precision.
SHARP_SITE, SHARP_TASK = 100.0, 1e5


def joint_posterior(
    features: Features,
    rows: TaskRows,
    priors: Sequence[TaskCovariance],
    dispersions: Dispersions,
    sites: Sites,
    phi_gradient: Array | None = None,
) -> tuple[list[Solution], Marginals]:
    """Solve for each latent function under weighted sites.

    If given, `phi_gradient` has added to it the gradient in φ of the sites' log integral.
    """
    solutions, moments = [], []
    for latent, prior in enumerate(priors):
        own = sites.for_latents(latent)
        solutions.append(solve(prior, sum_sites(features.phi, rows, own)))
        moments.append(row_moments(features.phi, rows, solutions[-1].posterior, own, phi_gradient))
    mean, variance = np.swapaxes(moments, 0, 1)
    noise = features.unexplained * np.array([prior.variances[rows.tasks] for prior in priors])
    prior_mean = 0.0 if features.prior_means is None else features.prior_means
    return solutions, Marginals(mean, variance, noise, dispersions.values[rows.tasks], prior_mean)


def sum_sites(phi: Array, rows: TaskRows, sites: Sites) -> SiteSums:
    """Each task's A_j and b_j, in the precision of φ unless the sites need more."""
    size = phi.shape[1]
    sharp = sites.precision.max() > SHARP_SITE or rows.totals(sites.precision).max() > SHARP_TASK
    dtype = np.float64 if sharp else phi.dtype
    precisions, shifts = np.zeros((rows.count, size, size), dtype), np.zeros((rows.count, size))
    roots, nu = np.sqrt(sites.precision).astype(dtype), sites.shift.astype(dtype)
    for task, block in rows.blocks(size):
        weighted = phi[block] * roots[block, None]
        precisions[task] += weighted.T @ weighted  # symmetric, so BLAS does half the work
        shifts[task] += nu[block] @ phi[block]
    return SiteSums(precisions, shifts)


def row_moments(
    phi: Array,
    rows: TaskRows,
    posterior: Posterior,
    sites: Sites | None = None,
    phi_gradient: Array | None = None,
) -> tuple[Array, Array]:
    """φᵀμ_j and φᵀV_jφ, each row under its own task's expert."""
    mean, variance = np.empty(len(phi)), np.empty(len(phi))
    dtype = np.result_type(phi, posterior.covariances)
    means = posterior.means.astype(dtype)
    for task, block in rows.blocks(phi.shape[1]):
        product = phi[block] @ posterior.covariances[task]
        mean[block], variance[block] = phi[block] @ means[task], row_dots(product, phi[block])
        if phi_gradient is not None and sites is not None:
            # ∂/∂φ_i = (ν_i − τ_i f_i) μ_j − τ_i V_j φ_i, at a fixed ρ_i.
            tau = sites.precision[block]
            product *= tau.astype(dtype)[:, None]
            phi_gradient[block] -= product
            residual = (sites.shift[block] - tau * mean[block]).astype(dtype)
            phi_gradient[block] += residual[:, None] * means[task]
    return mean, np.maximum(variance, 0.0)
