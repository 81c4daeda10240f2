"""Conditioning many Gaussians on the same labelled rows at once, by EP."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np
from scipy.linalg import lapack

from tutelage.gp.arrays import Array, add_to_diagonal, invert_in_place, row_dots, times
from tutelage.gp.bases.base import Features
from tutelage.gp.inference.ep import Marginals, Sites, propagate
from tutelage.gp.inference.gaussians import Gaussians
from tutelage.gp.likelihoods.base import Likelihood
from tutelage.gp.rows import Observations

LEAST_VARIANCE = 1e-6  # covariances are stored in single precision
TOLERANCE = 1e-3  # on the largest change to a site
MOST_SWEEPS = 50
SHARED_SLACK = 30  # on the tolerance of a shared run, which an undamped step follows


@dataclass(frozen=True)
class Update:
    """What the rows did to each Gaussian: w = μ + G z, where z went from N(0, I) to N(z̄, C)."""

    before: Gaussians
    gains: Array  # G, (latents, components, basis, directions)
    shifts: Array  # z̄
    covariances: Array  # C
    log_evidence: Array  # (components,)
    cavities: tuple[Array, Array]  # each row's latent mean and variance, without its own label
    sites: Sites

    @property
    def means(self) -> Array:
        return self.before.means + times(self.gains, self.shifts)

    @property
    def shrinkage(self) -> Array:
        """I − C, so that the covariance of w falls by G (I − C) Gᵀ."""
        return np.eye(self.shifts.shape[-1]) - self.covariances

    @cached_property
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
    known: Sites | None = None,
) -> Update:
    """`known` holds the sites from which the first few rows start, to save sweeps."""
    gains, psi = _whitened(gaussians, features.phi)
    starts = gaussians.means @ features.phi.T
    noise = gaussians.amplitudes[..., None] * features.unexplained
    dispersion = gaussians.dispersions[:, None]
    prior_mean = 0.0 if features.prior_means is None else features.prior_means[:, None]

    def posterior_of(sites: Sites) -> tuple[tuple[Array, Array, Array], Marginals]:
        b = times(psi.mT, sites.shift - sites.precision * starts)
        z, C, log_integral = _solved(_gram(psi, sites.precision), b, sites, starts)
        mean, variance = starts + times(psi, z), row_dots(psi @ C, psi)
        return (z, C, log_integral), Marginals(mean, variance, noise, dispersion, prior_mean)

    observations = observations.for_components()
    offsets = prior_mean + observations.offsets
    precision, shift = likelihood.first_site(
        observations.targets, starts + offsets, row_dots(psi, psi) + noise, dispersion
    )
    sites = Sites(precision, shift - precision * offsets)
    if known is not None:
        first = np.s_[..., : known.shift.shape[-1]]
        sites.precision[first], sites.shift[first] = known.precision, known.shift
    for sweep in islice(propagate(likelihood, observations, sites, posterior_of), most_sweeps):
        if sweep.match.sites.distance(sweep.sites) < tolerance:
            break

    z, C, log_integral = sweep.posterior
    log_evidence = (log_integral + sweep.match.log_evidence.sum(axis=-1)).sum(axis=0)
    cavities = sweep.match.cavity_mean, sweep.match.cavity_variance
    return Update(gaussians, gains, z, C, log_evidence, cavities, sweep.sites)


def condition_together(
    likelihood: Likelihood,
    gaussians: Gaussians,
    features: Features,
    observations: Observations,
    tolerance: float = TOLERANCE,
    most_sweeps: int = MOST_SWEEPS,
) -> Update:
    """For rows enough to bring every component to nearly the same posterior.

    EP runs once, for a Gaussian that covers them all. Each then takes its sites from those
    cavities, under its own noise. The evidence is stationary in the cavities, so it errs least.
    """
    cover, phi = _covering(gaussians), features.phi
    limits = SHARED_SLACK * tolerance, most_sweeps
    whole, variance = condition(likelihood, cover, features, observations, *limits).cavities
    prior_mean = 0.0 if features.prior_means is None else features.prior_means[:, None]
    mean = whole - prior_mean - observations.for_components().offsets
    variance = variance - cover.amplitudes[..., None] * features.unexplained
    noisy = variance + gaussians.amplitudes[..., None] * features.unexplained
    cavities = np.broadcast_to(whole, noisy.shape), noisy
    targets, weights = observations.for_components().targets, observations.weights
    tilt = likelihood.tilt(targets, *cavities, gaussians.dispersions[:, None])
    own = Sites(*tilt.site(mean, variance))

    sites, starts = own.weighted(weights), gaussians.means @ phi.T
    G = _roots(gaussians.covariances)[:, gaussians.groups]
    A = np.array([[_gram(phi, tau) for tau in latent] for latent in sites.precision])
    b = times(G.mT, (sites.shift - sites.precision * starts) @ phi)
    z, C, log_integral = _solved(G.mT @ A @ G, b, sites, starts)
    # Each row adds its log Z, less the log integral of its site over its cavity.
    tau, nu, widening = own.precision, own.shift, 1 + own.precision * variance
    quadratic = (variance * nu**2 + 2 * nu * mean - tau * mean**2) / widening
    rows = tilt.log_normaliser - 0.5 * (quadratic - np.log(widening))
    return Update(gaussians, G, z, C, (log_integral + rows @ weights).sum(axis=0), cavities, own)


def _whitened(gaussians: Gaussians, phi: Array) -> tuple[Array, Array]:
    """G and Ψ = Φ G for each component, with no more directions than there are rows."""
    if len(phi) >= phi.shape[1]:
        roots = _roots(gaussians.covariances)
        return roots[:, gaussians.groups], (phi @ roots)[:, gaussians.groups]
    # The rows see only Uᵀw, where Φᵀ = U R. Whiten that: Uᵀw = Uᵀμ + L z, with L Lᵀ = UᵀV U.
    U, R = np.linalg.qr(phi.T)
    VU = gaussians.covariances @ U
    variances, axes = np.linalg.eigh(U.T @ VU)
    # A direction with no variance left, or by rounding less, takes no part.
    whitener = axes / np.sqrt(np.where(variances > LEAST_VARIANCE, variances, np.inf))[..., None, :]
    psi = R.T @ (whitener * variances[..., None, :])
    return (VU @ whitener)[:, gaussians.groups], psi[:, gaussians.groups]


def _roots(covariances: Array) -> Array:
    """G with G Gᵀ = V, by pivoted Cholesky, which stops where no variance is left."""
    roots = np.zeros(covariances.shape)
    for index in np.ndindex(covariances.shape[:-2]):
        factor, pivots, rank, _ = lapack.dpstrf(covariances[index], LEAST_VARIANCE, lower=True)
        roots[index][pivots - 1, :rank] = np.tril(factor)[:, :rank]
    return roots


def _gram(psi: Array, precisions: Array) -> Array:
    """Ψᵀ diag(τ) Ψ. As the product of a matrix with itself, it takes half the work."""
    scaled = psi * np.sqrt(precisions)[..., None]
    return scaled.mT @ scaled


def _solved(gram: Array, b: Array, sites: Sites, starts: Array) -> tuple[Array, Array, Array]:
    """z̄ and C = (I + gram)⁻¹, and the log integral of the sites. It overwrites `gram`."""
    C = np.ascontiguousarray(gram)
    add_to_diagonal(C, 1.0)
    log_determinants = invert_in_place(C)
    z = times(C, b)
    log_integral = row_dots(sites.shift - 0.5 * sites.precision * starts, starts)
    return z, C, log_integral + 0.5 * (row_dots(b, z) - log_determinants)


def _covering(gaussians: Gaussians) -> Gaussians:
    """The one Gaussian with the moments of their even blend."""
    mean = gaussians.means.mean(axis=1, keepdims=True)
    apart, shares = gaussians.means - mean, np.bincount(gaussians.groups) / len(gaussians)
    covariance = np.einsum("g,lgab->lab", shares, gaussians.covariances[:, : len(shares)])
    return Gaussians(
        mean,
        (covariance + apart.mT @ apart / len(gaussians))[:, None],
        np.zeros(1, dtype=np.intp),
        gaussians.amplitudes.mean(axis=1, keepdims=True),
        gaussians.dispersions.mean(keepdims=True),
    )
