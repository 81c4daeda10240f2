"""Conditioning many Gaussians on the same few labelled rows at once, by EP."""

from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from tutelage.gp.arrays import Array
from tutelage.gp.inference.ep import propagate
from tutelage.gp.inference.gaussians import Gaussians
from tutelage.gp.inference.sites import Marginals, Sites
from tutelage.gp.likelihoods.base import Likelihood
from tutelage.gp.linalg import add_to_diagonal, invert_in_place, row_dots, times
from tutelage.gp.observations import Observations
from tutelage.gp.prior.basis import Features

LEAST_VARIANCE = 1e-6  # covariances are stored in single precision
TOLERANCE = 1e-3  # on the largest change to a site
MOST_SWEEPS = 50


@dataclass(frozen=True)
class Update:
    """What the rows did to each Gaussian: w = μ + G z, where z went from N(0, I) to N(z̄, C)."""

    before: Gaussians
    gains: Array  # G, (latents, components, basis, directions)
    shifts: Array  # z̄
    covariances: Array  # C
    log_evidence: Array  # (components,)
    cavities: tuple[Array, Array]  # each row's latent mean and variance, without its own label

    @property
    def means(self) -> Array:
        return self.before.means + times(self.gains, self.shifts)

    @property
    def shrinkage(self) -> Array:
        """I − C, so that the covariance of w falls by G (I − C) Gᵀ."""
        return np.eye(self.shifts.shape[-1]) - self.covariances

    @property
    def after(self) -> Gaussians:
        before, fall = self.before, self.gains @ self.shrinkage @ self.gains.mT
        covariances = before.covariances[:, before.groups] - fall
        return replace(
            before, means=self.means, covariances=covariances, groups=np.arange(len(before))
        )


def condition(
    likelihood: Likelihood,
    gaussians: Gaussians,
    features: Features,
    observations: Observations,
    tolerance: float = TOLERANCE,
    most_sweeps: int = MOST_SWEEPS,
) -> Update:
    # The rows see only Uᵀw, where Φᵀ = U R. Whiten that: Uᵀw = Uᵀμ + L z, with L Lᵀ = UᵀV U.
    U, R = np.linalg.qr(features.phi.T)
    VU = gaussians.covariances @ U
    variances, axes = np.linalg.eigh(U.T @ VU)
    # A direction with no variance left, or by rounding less, takes no part.
    roots = np.sqrt(np.where(variances > LEAST_VARIANCE, variances, np.inf))[..., None, :]
    whitener = axes / roots
    psi = (R.T @ (whitener * variances[..., None, :]))[:, gaussians.groups]
    starts = gaussians.means @ features.phi.T
    noise = gaussians.amplitudes[..., None] * features.unexplained
    dispersion = gaussians.dispersions[:, None]
    prior_mean = 0.0 if features.prior_means is None else features.prior_means[:, None]

    def posterior_of(sites: Sites) -> tuple[tuple[Array, Array, Array], Marginals]:
        tau, nu = sites.precision, sites.shift
        C = np.ascontiguousarray((psi.mT * tau[..., None, :]) @ psi)
        add_to_diagonal(C, 1.0)
        log_determinants = invert_in_place(C)
        b = times(psi.mT, nu - tau * starts)
        z = times(C, b)
        log_integral = row_dots(nu - 0.5 * tau * starts, starts)
        log_integral += 0.5 * (row_dots(b, z) - log_determinants)
        mean, variance = starts + times(psi, z), row_dots(psi @ C, psi)
        return (z, C, log_integral), Marginals(mean, variance, noise, dispersion, prior_mean)

    observations = observations.for_components()
    offsets = prior_mean + observations.offsets
    precision, shift = likelihood.first_site(
        observations.targets, starts + offsets, row_dots(psi, psi) + noise, dispersion
    )
    sites = Sites(precision, shift - precision * offsets)
    for sweep in islice(propagate(likelihood, observations, sites, posterior_of), most_sweeps):
        if sweep.match.sites.distance(sweep.sites) < tolerance:
            break

    z, C, log_integral = sweep.posterior
    log_evidence = (log_integral + sweep.match.log_evidence.sum(axis=-1)).sum(axis=0)
    cavities = sweep.match.cavity_mean, sweep.match.cavity_variance
    return Update(gaussians, (VU @ whitener)[:, gaussians.groups], z, C, log_evidence, cavities)
