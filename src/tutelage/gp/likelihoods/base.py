"""What inference needs of a likelihood."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from tutelage.gp.arrays import Array
from tutelage.gp.rows import Observations


@dataclass(frozen=True)
class Tilt:
    """log Z = log E p(y | f) for f ~ N(mean, variance), and its derivatives.

    They give the moments of the tilted distribution, which is proportional to p(y | f) N(f).
    """

    log_normaliser: Array
    gradient: Array  # in the mean
    curvature: Array  # minus the second derivative in the mean; never negative
    variance_gradient: Array
    dispersion_gradient: Array | float = 0.0  # in the log of the dispersion
    dispersion_information: Array | float = 0.0  # Fisher's, likewise

    def site(self, mean: Array, variance: Array) -> tuple[Array, Array]:
        """The precision and shift of the factor that gives N(mean, variance) those moments."""
        shrink = 1 - self.curvature * variance
        return self.curvature / shrink, (self.gradient + self.curvature * mean) / shrink


class Likelihood(ABC):
    """p(y | f). Arrays have the latent functions along their first axis, and rows along their last.

    A likelihood may have one parameter of its own, the dispersion, which differs between tasks.
    """

    damping: ClassVar[float]  # the share of each site's EP update that is taken
    coupled: ClassVar[bool] = False  # whether a label ties the latent functions together
    dispersion_range: ClassVar[tuple[float, float] | None] = None  # None if it has no dispersion

    @abstractmethod
    def tilt(self, targets: Array, mean: Array, variance: Array, dispersion: Array) -> Tilt: ...

    @abstractmethod
    def expectation(self, mean: Array, variance: Array) -> Array:
        """The predictive mean for f ~ N(mean, variance). For classes, each one's probability."""

    @abstractmethod
    def baseline(self, observations: Observations, variance: float) -> Array:
        """The constant mean, of shape (latents, 1), that suits the labels under this variance."""

    def at_point(self, targets: Array, latent: Array, dispersion: Array) -> Tilt:
        """log p(y | f) and its derivatives, for a latent value that is known."""
        return self.tilt(targets, latent, np.zeros(1), dispersion)

    def log_density(self, targets: Array, mean: Array, variance: Array, dispersion: Array) -> Array:
        """The log predictive probability or density of each label. The latents' axis is gone."""
        total: Array = self.tilt(targets, mean, variance, dispersion).log_normaliser.sum(axis=0)
        return total

    def first_log_dispersion(self, observations: Observations) -> float:
        """From which it is learned."""
        return float(np.log(0.3))

    def first_site(
        self, targets: Array, mean: Array, variance: Array, dispersion: Array
    ) -> tuple[Array, Array]:
        """Where EP starts, for a row whose prior is N(mean, variance)."""
        return self.tilt(targets, mean, variance, dispersion).site(mean, variance)

    def calibrations(self, latents: int) -> "list[Likelihood]":
        """Versions that infer alike, and predict ever more boldly. The first is this one."""
        return [self]

    def splits_classes(self, latents: int) -> bool:
        """Whether each latent function sets one of several classes against the rest."""
        return latents > 1

    def blocks(self, latents: int) -> list[slice]:
        """The sets of latent functions that can be inferred apart."""
        return [slice(None)] if self.coupled else [slice(k, k + 1) for k in range(latents)]


class NumericLikelihood(Likelihood):
    """One whose outcomes are ordered, and each come from a single latent function.

    Its targets have a first axis of fields. The last field multiplies the row's dispersion.
    """

    discrete: ClassVar[bool] = False  # whether outcomes are whole numbers

    def splits_classes(self, latents: int) -> bool:
        return False

    @abstractmethod
    def cdf(self, values: Array, mean: Array, variance: Array, dispersion: Array) -> Array:
        """The probability of an outcome up to each value, for f ~ N(mean, variance)."""

    @abstractmethod
    def bracket(self, mean: Array, variance: Array, dispersion: Array) -> tuple[Array, Array]:
        """Two values with all but a billionth of the outcomes above one and up to the other."""

    @abstractmethod
    def noise(self, mean: Array, dispersion: Array) -> Array:
        """The variance of one outcome, seen as a measurement of its latent value."""
