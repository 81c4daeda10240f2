"""The probit likelihood under a Gaussian belief, and its expectation-propagation sites."""

from dataclasses import dataclass

import numpy as np
from scipy.special import erfcx, log_ndtr, ndtr, ndtri

from tutelage.gp.arrays import Array

# A site holds less than all of its row's precision; rounding must not say otherwise.
LEAST_CAVITY_SHARE = 1e-6
VAGUE_VARIANCE = 0.5


def probability(mean: Array, variance: Array) -> Array:
    """E cdf(f), for f ~ N(mean, variance)."""
    chance: Array = ndtr(mean / np.sqrt(1 + variance))
    return chance


def positive_share(signs: Array) -> float:
    """By Laplace's rule, so never 0 or 1."""
    return (np.count_nonzero(signs > 0) + 1) / (len(signs) + 2)


def log_cdf_and_hazard(z: Array) -> tuple[Array, Array]:
    """log cdf(z), and its slope pdf(z) / cdf(z), both stable far into the tails."""
    return log_ndtr(z), np.sqrt(2 / np.pi) / erfcx(-z / np.sqrt(2))


@dataclass(frozen=True)
class Tilt:
    """The log chance of a label, log E cdf(y f), and its derivatives in the belief's mean."""

    log_chance: Array
    slope: Array
    curvature: Array  # minus the second derivative, so never negative

    @property
    def variance_slope(self) -> Array:
        """The derivative in the belief's variance, by the heat equation."""
        return 0.5 * (self.slope * self.slope - self.curvature)


def tilt(signs: Array, mean: Array, variance: Array) -> Tilt:
    """Weigh the beliefs f ~ N(mean, variance) against labels of ±1."""
    spread = np.sqrt(1 + variance)
    z = signs * mean / spread
    log_chance, hazard = log_cdf_and_hazard(z)
    bend = np.clip(hazard * (z + hazard), 0.0, 1.0)  # its true range, which rounding can leave
    return Tilt(log_chance, signs * hazard / spread, bend / (1 + variance))


@dataclass(frozen=True)
class Sites:
    """The Gaussian factor exp(shift f − ½ precision f²) that stands in for each label."""

    precision: Array
    shift: Array

    @classmethod
    def initial(cls, signs: Array) -> "Sites":
        """About what a label says to a belief that is undecided."""
        return cls(np.full(signs.shape, 0.5), 0.8 * signs)

    @classmethod
    def at_base_rate(cls, signs: Array) -> "Sites":
        """What each label says to a belief that knows only how common its class is."""
        variance, nothing = np.full(len(signs), VAGUE_VARIANCE), np.zeros(len(signs))
        mean = ndtri(positive_share(signs)) * np.sqrt(1 + variance)
        return match_moments(signs, mean, variance, nothing, cls(nothing, nothing)).sites

    def distance(self, other: "Sites") -> float:
        changes = np.abs(self.precision - other.precision) + np.abs(self.shift - other.shift)
        return float(changes.max(initial=0.0))

    def toward(self, other: "Sites", step: float) -> "Sites":
        return Sites(
            self.precision + step * (other.precision - self.precision),
            self.shift + step * (other.shift - self.shift),
        )


@dataclass(frozen=True)
class Match:
    """New sites, and what each row adds to the log evidence under the old ones."""

    sites: Sites
    tilt: Tilt
    log_evidence: Array


def match_moments(signs: Array, mean: Array, variance: Array, noise: Array, old: Sites) -> Match:
    """One parallel EP update from the rows' marginals; `noise` is variance that no site informs."""
    # The cavity, written without 1 / variance so that a row known exactly is no special case.
    share = np.maximum(1 - old.precision * variance, LEAST_CAVITY_SHARE)
    cavity_variance = variance / share
    cavity_mean = (mean - variance * old.shift) / share
    tilted = tilt(signs, cavity_mean, cavity_variance + noise)
    shrink = 1 - tilted.curvature * cavity_variance
    sites = Sites(
        tilted.curvature / shrink, (tilted.slope + tilted.curvature * cavity_mean) / shrink
    )
    # m_c² / v_c − f² / v, with the variances cancelled.
    quadratic = (old.precision * mean**2 - 2 * old.shift * mean + variance * old.shift**2) / share
    return Match(sites, tilted, tilted.log_chance + 0.5 * (quadratic - np.log(share)))
