"""Showing the same few labelled rows to many Gaussian beliefs at once, by EP."""

from dataclasses import dataclass

import numpy as np

from tutelage.gp.arrays import Array
from tutelage.gp.basis import Features
from tutelage.gp.linalg import add_to_diagonal, invert_in_place, row_dots, times
from tutelage.gp.probit import Sites, match_moments
from tutelage.gp.propagation import DAMPING

LEAST_VARIANCE = 1e-6  # covariances are stored in single precision
TOLERANCE = 1e-3  # on the largest change to a site
MOST_SWEEPS = 50


@dataclass(frozen=True)
class Beliefs:
    """Separate Gaussians over the weights of one basis."""

    means: Array  # (beliefs, basis)
    covariances: Array  # (beliefs, basis, basis)
    amplitudes: Array  # (beliefs,): the prior variance of what the basis misses


@dataclass(frozen=True)
class Update:
    """What the rows did to each belief: w = μ + G z, where z went from N(0, I) to N(z̄, C)."""

    before: Beliefs
    gains: Array  # G, (beliefs, basis, directions)
    shifts: Array  # z̄
    covariances: Array  # C
    log_evidence: Array  # (beliefs,)

    @property
    def means(self) -> Array:
        return self.before.means + times(self.gains, self.shifts)

    @property
    def shrinkage(self) -> Array:
        """I − C, so that the covariance of w falls by G (I − C) Gᵀ."""
        return np.eye(self.shifts.shape[1]) - self.covariances

    @property
    def after(self) -> Beliefs:
        fall = self.gains @ self.shrinkage @ self.gains.mT
        return Beliefs(self.means, self.before.covariances - fall, self.before.amplitudes)


def condition(beliefs: Beliefs, features: Features, signs: Array) -> Update:
    """`signs` has the shape (rows,), or (beliefs, rows) where they differ between beliefs."""
    # The rows see only Uᵀw, where Φᵀ = U R. Whiten that: Uᵀw = Uᵀμ + L z, with L Lᵀ = UᵀV U.
    U, R = np.linalg.qr(features.phi.T)
    spread = beliefs.covariances @ U
    variances, axes = np.linalg.eigh(U.T @ spread)
    # A direction with no variance left, or by rounding less, takes no part.
    roots = np.sqrt(np.where(variances > LEAST_VARIANCE, variances, np.inf))[:, None, :]
    whitener = axes / roots
    L = whitener * variances[:, None, :]
    psi, offsets = R.T @ L, beliefs.means @ features.phi.T
    noise = beliefs.amplitudes[:, None] * features.unexplained

    sites = Sites.initial(np.broadcast_to(signs, offsets.shape))
    for _ in range(MOST_SWEEPS):
        tau, nu = sites.precision, sites.shift
        C = (psi.mT * tau[:, None, :]) @ psi
        add_to_diagonal(C, 1.0)
        log_determinants = invert_in_place(C)
        pull = times(psi.mT, nu - tau * offsets)
        z = times(C, pull)
        matched = match_moments(
            signs, offsets + times(psi, z), row_dots(psi @ C, psi), noise, sites
        )
        if matched.sites.distance(sites) < TOLERANCE:
            break
        sites = sites.toward(matched.sites, DAMPING)

    at_offsets = row_dots(nu - 0.5 * tau * offsets, offsets)
    log_integral = at_offsets + 0.5 * (row_dots(pull, z) - log_determinants)
    gains = spread @ whitener
    return Update(beliefs, gains, z, C, log_integral + matched.log_evidence.sum(axis=1))
