"""A fitted set of experts: for each source task, a Gaussian over the weights of one basis."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tutelage.gp.arrays import Array, Indices, require, require_shapes
from tutelage.gp.inference.dispersion import Dispersions
from tutelage.gp.inference.gaussians import Gaussians
from tutelage.gp.inference.posterior import Posterior
from tutelage.gp.likelihoods.base import Likelihood
from tutelage.gp.prior.basis import Basis


@dataclass(frozen=True)
class Experts:
    basis: Basis
    likelihood: Likelihood
    posteriors: tuple[Posterior, ...]  # one for each latent function
    dispersions: Dispersions

    def require_sizes(self, inputs: int, tasks: int, latents: int) -> None:
        require(len(self.posteriors) == latents, "a latent function has no experts")
        self.basis.require_sizes(inputs, tasks, latents)
        require_shapes(
            (self.dispersions.logs, "tasks"),
            *((posterior.means, "tasks basis") for posterior in self.posteriors),
            tasks=tasks,
            basis=self.basis.size,
        )

    @property
    def sources(self) -> int:
        return len(self.posteriors[0].means)

    @cached_property
    def amplitudes(self) -> Array:
        """Kt_jj, of shape (latents, sources)."""
        return np.array([posterior.prior.variances for posterior in self.posteriors])

    def gaussians(self, sources: Indices, groups: Indices, averaged: list[Indices]) -> Gaussians:
        """Some experts. Those of group g share the mean covariance of the sources `averaged[g]`."""
        covariances = [
            [posterior.covariances_of(group).mean(axis=0) for group in averaged]
            for posterior in self.posteriors
        ]
        return self._with_covariances(sources, groups, np.array(covariances))

    def exactly(self, sources: Indices) -> Gaussians:
        covariances = [posterior.covariances_of(sources) for posterior in self.posteriors]
        return self._with_covariances(sources, np.arange(len(sources)), np.array(covariances))

    def _with_covariances(self, sources: Indices, groups: Indices, covariances: Array) -> Gaussians:
        means = np.array([posterior.means[sources] for posterior in self.posteriors])
        amplitudes, dispersions = self.amplitudes[:, sources], self.dispersions.values[sources]
        return Gaussians(means, covariances, groups, amplitudes, dispersions)
