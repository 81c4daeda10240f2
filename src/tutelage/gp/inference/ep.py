"""Parallel expectation propagation (EP), for any likelihood and any Gaussian model.

Each label is replaced by a Gaussian factor, which EP calls its site, found by matching moments.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from tutelage.gp.arrays import Array, Indices
from tutelage.gp.likelihoods.base import Likelihood, Tilt
from tutelage.gp.rows import Observations

# A site holds less than all of its row's precision. Rounding could say otherwise.
LEAST_CAVITY_SHARE = 1e-6
BASELINE_VARIANCE = 0.5

P = TypeVar("P")


@dataclass(frozen=True)
class Sites:
    """The factor exp(shift f − ½ precision f²) for each latent and row."""

    precision: Array
    shift: Array

    @classmethod
    def at_baseline(
        cls,
        likelihood: Likelihood,
        observations: Observations,
        dispersion: Array,
        typical: Observations | None = None,
    ) -> "Sites":
        """What each label says to a model that knows only the average of `typical`, or its own."""
        variance = np.full(observations.shape, BASELINE_VARIANCE)
        baseline = likelihood.baseline(typical or observations, BASELINE_VARIANCE)
        mean = baseline + np.zeros_like(variance)
        tilt = likelihood.tilt(
            observations.targets, mean + observations.offsets, variance, dispersion
        )
        return cls(*tilt.site(mean, variance))

    def for_latents(self, latents: slice | Indices | int) -> "Sites":
        return Sites(self.precision[latents], self.shift[latents])

    def at(self, rows: Indices | slice) -> "Sites":
        return Sites(self.precision[..., rows], self.shift[..., rows])

    def with_rows(self, rows: Indices, new: "Sites") -> "Sites":
        precision, shift = self.precision.copy(), self.shift.copy()
        precision[..., rows], shift[..., rows] = new.precision, new.shift
        return Sites(precision, shift)

    def weighted(self, weights: Array) -> "Sites":
        return Sites(self.precision * weights, self.shift * weights)

    def distance(self, other: "Sites") -> float:
        """The largest change to a site, relative to its precision where that is over one."""
        changes = np.abs(self.precision - other.precision) + np.abs(self.shift - other.shift)
        return float((changes / np.maximum(self.precision, 1.0)).max(initial=0.0))

    def toward(self, other: "Sites", step: float) -> "Sites":
        return Sites(
            self.precision + step * (other.precision - self.precision),
            self.shift + step * (other.shift - self.shift),
        )


@dataclass(frozen=True)
class Marginals:
    """The posterior of each row's φᵀw, and the rest of what its likelihood needs."""

    mean: Array
    variance: Array
    noise: Array  # ρ Kt_jj, the variance that no site informs
    dispersion: Array
    prior_mean: Array | float = 0.0


@dataclass(frozen=True)
class Match:
    """New sites, from each row's cavity: its marginal without its own label."""

    sites: Sites
    tilt: Tilt
    cavity_mean: Array  # of the whole latent value, with its prior mean and offset
    cavity_variance: Array  # likewise, with the noise
    log_evidence: Array  # what each row adds to it, under the old sites


def match_moments(
    likelihood: Likelihood, observations: Observations, rows: Marginals, old: Sites
) -> Match:
    """One parallel EP update.

    A row of weight k stands for k copies, so its cavity removes its site once. Below a weight of
    one it removes that share of the site, as in power EP.
    """
    removed = np.minimum(observations.weights, 1.0)
    tau, nu = old.precision * removed, old.shift * removed
    # The cavity, written without 1 / variance so that a row known exactly is no special case.
    share = np.maximum(1 - tau * rows.variance, LEAST_CAVITY_SHARE)
    mean, variance = (rows.mean - rows.variance * nu) / share, rows.variance / share
    whole = mean + rows.prior_mean + observations.offsets, variance + rows.noise
    tilt = likelihood.tilt(observations.targets, *whole, rows.dispersion)
    # m_c² / v_c − m² / v, with the variances cancelled.
    quadratic = (tau * rows.mean**2 - 2 * nu * rows.mean + rows.variance * nu**2) / share
    log_evidence = tilt.log_normaliser + 0.5 * (quadratic - np.log(share)) / removed
    return Match(
        Sites(*tilt.site(mean, variance)), tilt, *whole, observations.weights * log_evidence
    )


@dataclass(frozen=True)
class Sweep(Generic[P]):
    """The posterior under some sites, and the sites that it leads to."""

    likelihood: Likelihood
    observations: Observations
    sites: Sites
    posterior: P
    marginals: Marginals
    step: float

    @cached_property
    def match(self) -> Match:
        return match_moments(self.likelihood, self.observations, self.marginals, self.sites)

    @cached_property
    def next_sites(self) -> Sites:
        return self.sites.toward(self.match.sites, self.step)


def propagate(
    likelihood: Likelihood,
    observations: Observations,
    sites: Sites,
    posterior_of: Callable[[Sites], tuple[P, Marginals]],
) -> Iterator[Sweep[P]]:
    """Sweeps without end: the caller says when they have converged.

    `posterior_of` solves the model under sites that are already weighted.
    """
    while True:
        solved = posterior_of(sites.weighted(observations.weights))
        sweep = Sweep(likelihood, observations, sites, *solved, likelihood.damping)
        yield sweep
        sites = sweep.next_sites
