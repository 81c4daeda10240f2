"""A fitted set of experts: for each source task, a Gaussian over the weights of one basis."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tutelage.gp.arrays import Array, Indices, require, require_shapes
from tutelage.gp.bases.base import Basis
from tutelage.gp.inference.dispersion import Dispersions
from tutelage.gp.inference.gaussians import Gaussians
from tutelage.gp.inference.shared import SharedWeights
from tutelage.gp.inference.task_covariance import TaskCovariance
from tutelage.gp.likelihoods.base import Likelihood
from tutelage.gp.linalg import add_to_diagonal
from tutelage.gp.sampling import chunks

WHOLE = 0  # the rank of a task whose covariance is held whole
JITTER = 1e-14  # relative; less than this would be lost when added to a diagonal


@dataclass(frozen=True)
class Covariances:
    """A large task's is held whole. A small task's takes less room as a factor F of A = FᵀF.

    Then V = d S + S C S, where S = (I + d A)⁻¹ and C = Σ_kl B_k B_l Cov(u_k, u_l).
    """

    ranks: Indices  # (tasks,): the rows of each task's factor, or WHOLE
    whole: Array  # (large tasks, basis, basis)
    factors: Array  # (sum of the ranks, basis)
    shared_means: Array  # (rank, basis): ū
    shared: Array  # (rank², basis²): Cov(u_k, u_l). It has no rows if no task needs it

    def __post_init__(self) -> None:
        require(self.ranks.ndim == 1 and self.ranks.min(initial=0) >= 0, "a rank is negative")
        require_shapes(
            (self.whole, "large basis basis"),
            (self.factors, "rows basis"),
            large=int(np.count_nonzero(self.ranks == WHOLE)),
            rows=int(self.ranks.sum()),
        )

    @classmethod
    def all_whole(cls, whole: Array) -> "Covariances":
        size = whole.shape[-1]
        none = np.empty((0, size), whole.dtype), np.empty((0, size)), np.empty((0, size * size))
        return cls(np.full(len(whole), WHOLE), whole, *none)

    @classmethod
    def joined(cls, parts: "Sequence[Covariances]", order: Indices) -> "Covariances":
        """Of the tasks of all the parts, which `order` sorts."""
        ranks = np.concatenate([part.ranks for part in parts])
        places = np.argsort(order)
        large = places[ranks == WHOLE]
        whole = np.empty(
            (len(large), *parts[0].whole.shape[1:]), np.result_type(*(p.whole for p in parts))
        )
        slots = np.split(np.argsort(np.argsort(large)), np.cumsum([len(p.whole) for p in parts]))
        for part, own in zip(parts, slots, strict=False):
            whole[own] = part.whole
        factors = np.concatenate([part.factors for part in parts])
        factors = factors[np.argsort(np.repeat(places, ranks), kind="stable")]
        fullest = max(parts, key=lambda part: len(part.shared))
        return cls(ranks[order], whole, factors, fullest.shared_means, fullest.shared)

    @cached_property
    def places(self) -> Indices:
        """Each task's position in `whole`, or its first row in `factors`."""
        large = self.ranks == WHOLE
        return np.where(large, np.cumsum(large) - 1, np.cumsum(self.ranks) - self.ranks)


@dataclass(frozen=True)
class Posterior:
    """Each task's expert: w_j ~ N(μ_j, V_j)."""

    prior: TaskCovariance
    means: Array  # (tasks, basis)
    covariances: Covariances

    def __post_init__(self) -> None:
        held = self.covariances
        require_shapes(
            (self.prior.private, "tasks"),
            (self.means, "tasks basis"),
            (held.ranks, "tasks"),
            (held.factors, "rows basis"),
        )
        wanted = self.prior.loadings.shape[1] ** 2, self.means.shape[1] ** 2
        require(not held.ranks.any() or held.shared.shape == wanted, "a covariance is missing")

    @classmethod
    def joined(cls, parts: "Sequence[Posterior]", tasks: Indices) -> "Posterior":
        """`tasks` holds the position in the result of each task of each part in turn."""
        order = np.argsort(tasks)
        loadings = np.concatenate([part.prior.loadings for part in parts])
        doubts = np.concatenate([part.prior.doubts for part in parts])
        private = np.concatenate([part.prior.private for part in parts])
        return cls(
            TaskCovariance(loadings, doubts, private)[order],
            np.concatenate([part.means for part in parts])[order],
            Covariances.joined([part.covariances for part in parts], order),
        )

    def covariances_of(self, tasks: Indices) -> Array:
        """V_j, in double precision."""
        held, size = self.covariances, self.means.shape[1]
        large, result = held.ranks[tasks] == WHOLE, np.empty((len(tasks), size, size))
        result[large] = held.whole[held.places[tasks[large]]]
        if not large.all():
            result[~large] = self._from_factors(tasks[~large])
        return result

    def mean_covariance(self) -> Array:
        tasks, size = self.means.shape
        parts = (np.arange(tasks)[part] for part in chunks(tasks, size * size))
        mean: Array = np.sum([self.covariances_of(part).sum(axis=0) / tasks for part in parts], 0)
        return mean

    def _from_factors(self, tasks: Indices) -> Array:
        held = self.covariances
        rows = np.arange(held.ranks[tasks].max())
        present = rows < held.ranks[tasks, None]
        F = held.factors[(held.places[tasks, None] + rows) * present].astype(float)
        F *= present[..., None]
        d = self.prior.private[tasks, None, None]
        # S = I − Fᵀ G, where G = (I / d + F Fᵀ)⁻¹ F.
        inner = F @ F.mT
        add_to_diagonal(inner, np.maximum(1 / d[..., 0], JITTER * inner.diagonal(0, 1, 2)))
        G = np.linalg.solve(inner, F)
        prior = self.prior[tasks]
        V = SharedWeights(held.shared_means, held.shared).combined(prior.pairs, prior.doubts)
        V -= (V @ F.mT) @ G
        add_to_diagonal(V, d[..., 0])
        V -= F.mT @ (G @ V)
        return V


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
