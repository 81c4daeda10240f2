"""What a basis is: a map from rows to features, in which each latent function is linear."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self

from tutelage.gp.arrays import Array, Indices


@dataclass(frozen=True)
class Features:
    """Rows in a basis. A latent value is prior mean + φᵀw + noise of variance ρ Kt_jj."""

    phi: Array  # (rows, basis); the last feature is a constant, which carries the intercept
    unexplained: Array  # (rows,): ρ, the share of the kernel's variance that the basis misses
    prior_means: Array | None = None  # (latents, rows); None for zero

    def __getitem__(self, rows: slice | Indices) -> "Features":
        means = None if self.prior_means is None else self.prior_means[:, rows]
        return Features(self.phi[rows], self.unexplained[rows], means)

    def __len__(self) -> int:
        return len(self.phi)

    def for_latents(self, latents: slice | Indices) -> "Features":
        means = None if self.prior_means is None else self.prior_means[latents]
        return Features(self.phi, self.unexplained, means)


class Basis(Protocol):
    @property
    def size(self) -> int: ...

    @property
    def intercept_scale(self) -> float:
        """The value of the constant feature."""

    def features(self, inputs: Array) -> Features: ...

    def require_sizes(self, inputs: int, tasks: int, latents: int) -> None:
        """Raise a ValueError unless the basis suits a model of this size."""


class TrainableBasis(Protocol):
    """A basis whose hyperparameters the optimiser can learn."""

    @property
    def parameters(self) -> Array: ...

    def with_parameters(self, parameters: Array) -> Self: ...

    def log_prior_gradient(self, inputs: Array) -> Array: ...

    def differentiate(self, inputs: Array) -> tuple[Features, Callable[[Array], Array]]:
        """The features, and the function from a gradient in φ to one in the parameters."""
