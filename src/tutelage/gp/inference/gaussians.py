"""Gaussians over the weights of one basis: the experts that a task draws on, or the population."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tutelage._words import require
from tutelage.gp.arrays import Array, Indices, add_to_diagonal, require_shapes, row_dots
from tutelage.gp.bases.base import Features
from tutelage.gp.inference.dispersion import Dispersions
from tutelage.gp.inference.elimination import SharedWeights
from tutelage.gp.inference.nesting import Belief
from tutelage.gp.inference.task_covariance import TaskCovariance


@dataclass(frozen=True)
class Gaussians:
    """Each component has a Gaussian for every latent function. Some may share a covariance."""

    means: Array  # (latents, components, basis)
    covariances: Array  # (latents, groups, basis, basis)
    groups: Indices  # (components,): which of the covariances each has
    amplitudes: Array  # (latents, components): Kt_jj, the prior variance of what the basis misses
    dispersions: Array  # (components,)

    def require_sizes(self, latents: int, basis: int) -> None:
        require_shapes(
            (self.means, "latents components basis"),
            (self.covariances, "latents groups basis basis"),
            (self.groups, "components"),
            (self.amplitudes, "latents components"),
            (self.dispersions, "components"),
            latents=latents,
            basis=basis,
        )
        require(
            len(self) and np.isin(self.groups, range(self.covariances.shape[1])).all(),
            "no such covariance",
        )
        require(
            min(self.amplitudes.min(), self.dispersions.min()) > 0, "a variance is not positive"
        )

    @classmethod
    def joined(cls, *parts: "Gaussians") -> "Gaussians":
        firsts = np.cumsum([0, *(part.covariances.shape[1] for part in parts[:-1])])
        return cls(
            np.concatenate([part.means for part in parts], axis=1),
            np.concatenate([part.covariances for part in parts], axis=1),
            np.concatenate([part.groups + k for part, k in zip(parts, firsts, strict=True)]),
            np.concatenate([part.amplitudes for part in parts], axis=1),
            np.concatenate([part.dispersions for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.groups)

    def __getitem__(self, components: Indices) -> "Gaussians":
        used, groups = np.unique(self.groups[components], return_inverse=True)
        return Gaussians(
            self.means[:, components],
            self.covariances[:, used],
            groups,
            self.amplitudes[:, components],
            self.dispersions[components],
        )

    def for_latents(self, latents: slice) -> "Gaussians":
        return replace(
            self,
            means=self.means[latents],
            covariances=self.covariances[latents],
            amplitudes=self.amplitudes[latents],
        )

    def raised(self, level: Belief, intercept_scale: float) -> "Gaussians":
        """With an uncertain amount added to each latent function."""
        means, covariances = self.means.copy(), self.covariances.copy()
        means[..., -1] += level.mean[:, None] / intercept_scale
        covariances[..., -1, -1] += level.variance[:, None] / intercept_scale**2
        return replace(self, means=means, covariances=covariances)

    def at(self, features: Features) -> tuple[Array, Array]:
        """Latent means and variances, each of shape (latents, components, rows)."""
        phi = features.phi
        means = self.means @ phi.T
        if features.prior_means is not None:
            means += features.prior_means[:, None]
        variances = self.amplitudes[..., None] * features.unexplained
        variances += np.maximum(self.explained(phi), 0.0)[:, self.groups]
        return means, variances

    def explained(self, phi: Array) -> Array:
        """φᵀV φ, of shape (latents, groups, rows)."""
        return np.array([[row_dots(phi @ V, phi) for V in Vs] for Vs in self.covariances])


@dataclass(frozen=True)
class Population:
    """One Gaussian over a fresh task's weights, at each of a few values of its dispersion."""

    gaussians: Gaussians
    log_weights: Array  # (components,)

    def require_sizes(self, latents: int, basis: int) -> None:
        self.gaussians.require_sizes(latents, basis)
        require_shapes((self.log_weights, "components"), components=len(self.gaussians))


@dataclass(frozen=True)
class FreshTask:
    """The moments of w = Σ_k B_k u_k + √d e, where B and d are like those of the sources."""

    means: Array  # (latents, basis)
    doubts: Array  # (latents, basis, basis): the covariance of the typical task's weights
    spreads: Array  # likewise: the covariance of tasks about the typical one
    amplitudes: Array  # (latents,)

    @classmethod
    def of(cls, priors: Sequence[TaskCovariance], shared: Iterable[SharedWeights]) -> "FreshTask":
        moments = [_moments(*pair) for pair in zip(priors, shared, strict=True)]
        means, doubts, spreads = (np.array(part) for part in zip(*moments, strict=True))
        return cls(means, doubts, spreads, np.array([prior.variances.mean() for prior in priors]))

    def population(self, dispersions: Dispersions, widening: float) -> Population:
        """With the spread of the tasks multiplied by `widening`."""
        values, weights = dispersions.of_new_task()
        gaussians = Gaussians(
            np.repeat(self.means[:, None], len(values), axis=1),
            (self.doubts + widening * self.spreads)[:, None],
            np.zeros(len(values), dtype=np.intp),
            np.repeat(self.amplitudes[:, None], len(values), axis=1),
            values,
        )
        return Population(gaussians, np.log(weights))


def _moments(prior: TaskCovariance, shared: SharedWeights) -> tuple[Array, Array, Array]:
    typical = prior.loadings.mean(axis=0)
    apart = prior.loadings - typical
    scatter = apart.T @ apart / len(apart) + prior.doubts.mean(axis=0)
    pairs = np.array([np.outer(typical, typical), scatter])
    doubt, spread = shared.combined(pairs, np.array([0 * scatter, scatter]))
    add_to_diagonal(spread, float(prior.private.mean()))
    return typical @ shared.means, doubt, spread
