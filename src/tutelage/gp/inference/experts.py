"""A fitted set of experts: for each source task, a Gaussian over the weights of one basis."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tutelage._words import require
from tutelage.gp.arrays import Array, Indices, add_to_diagonal, require_shapes
from tutelage.gp.bases.base import Basis
from tutelage.gp.inference.dispersion import Dispersions
from tutelage.gp.inference.elimination import SharedWeights
from tutelage.gp.inference.gaussians import Gaussians
from tutelage.gp.inference.task_covariance import TaskCovariance
from tutelage.gp.likelihoods.base import Likelihood
from tutelage.gp.sampling import chunks

WHOLE = 0  # the rank of a task whose covariance is held whole
AVERAGED = 16  # tasks that stand for all
MOST_KEPT_CELLS = 2**22  # of the covariances that one set of experts keeps for later calls
JITTER = 1e-14  # relative; less than this would be lost when added to a diagonal


@dataclass(frozen=True)
class Covariances:
    """A task's is held whole, or by a factor F of its information A = amount × FᵀF.

    Then V = d S + S C S, where S = (I + d A)⁻¹ and C is the covariance of Σ_k B_k u_k. A fit gives
    all its tasks one factor. Files before format 3 have one for each, and a student's is whole.
    """

    ranks: Indices  # (tasks,): the rows of each task's factor, or WHOLE
    firsts: Indices  # (tasks,): its position in `whole`, or its first row in `factors`
    amounts: Array  # (tasks,)
    whole: Array  # (any, basis, basis)
    factors: Array  # (any, basis)
    shared_means: Array  # (rank, basis): ū
    shared_factor: Array  # (any, rank × basis): W, where Cov(u) = I − WᵀW

    def __post_init__(self) -> None:
        require_shapes(
            *((array, "tasks") for array in (self.ranks, self.firsts, self.amounts)),
            (self.whole, "large basis basis"),
            (self.factors, "rows basis"),
            (self.shared_means, "rank basis"),
            (self.shared_factor, "directions weights"),
            weights=self.shared_means.size,
        )
        require(
            min(self.ranks.min(), self.firsts.min(), self.amounts.min()) >= 0, "a rank is negative"
        )
        ends = np.where(self.ranks == WHOLE, len(self.whole), len(self.factors))
        require((np.maximum(self.ranks, 1) <= ends - self.firsts).all(), "a covariance is missing")

    @classmethod
    def all_whole(cls, whole: Array, rank: int = 1) -> "Covariances":
        tasks, size = whole.shape[:2]
        none = np.empty((0, size)), np.zeros((rank, size)), np.empty((0, rank * size))
        return cls(np.full(tasks, WHOLE), np.arange(tasks), np.ones(tasks), whole, *none)

    @classmethod
    def of_one_factor(
        cls, factor: Array, amounts: Array, shared_means: Array, shared_factor: Array
    ) -> "Covariances":
        ranks, firsts = np.full(len(amounts), len(factor)), np.zeros(len(amounts), np.intp)
        none = np.empty((0, factor.shape[1], factor.shape[1]))
        return cls(ranks, firsts, amounts, none, factor, shared_means, shared_factor)

    def __getitem__(self, tasks: Indices) -> "Covariances":
        by_task = {name: getattr(self, name)[tasks] for name in ("ranks", "firsts", "amounts")}
        return replace(self, **by_task)

    @cached_property
    def shared(self) -> SharedWeights:
        return SharedWeights.from_factor(self.shared_means, self.shared_factor)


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
            (self.prior.loadings, "tasks rank"),
            (held.shared_means, "rank basis"),
        )

    def __getitem__(self, tasks: Indices) -> "Posterior":
        return Posterior(self.prior[tasks], self.means[tasks], self.covariances[tasks])

    def covariances_of(self, tasks: Indices) -> Array:
        """V_j, in double precision."""
        held, size = self.covariances, self.means.shape[1]
        large, result = held.ranks[tasks] == WHOLE, np.empty((len(tasks), size, size))
        result[large] = held.whole[held.firsts[tasks[large]]]
        if not large.all():
            result[~large] = self._from_factors(tasks[~large])
        return result

    def blurred(self, task: int | None) -> "Posterior":
        """With one covariance, their mean, for all the tasks but this one."""
        tasks, rank = self.prior.loadings.shape
        some = self.covariances_of(np.arange(0, tasks, 1 + tasks // AVERAGED)).mean(axis=0)
        own = self.covariances_of(np.array([task or 0]))[: task is not None]
        held = Covariances.all_whole(np.vstack([some[None], own], dtype=np.float32), rank)
        return replace(self, covariances=held[(np.arange(tasks) == task).astype(np.intp)])

    def mean_covariance(self) -> Array:
        tasks, size = self.means.shape
        parts = (np.arange(tasks)[part] for part in chunks(tasks, size * size))
        mean: Array = np.sum([self.covariances_of(part).sum(axis=0) / tasks for part in parts], 0)
        return mean

    def _from_factors(self, tasks: Indices) -> Array:
        held = self.covariances
        rows = np.arange(held.ranks[tasks].max())
        present = rows < held.ranks[tasks, None]
        F = held.factors[(held.firsts[tasks, None] + rows) * present].astype(float)
        F *= (present * np.sqrt(held.amounts[tasks, None]))[..., None]
        d = self.prior.private[tasks, None, None]
        # S = I − Fᵀ G, where G = (I / d + F Fᵀ)⁻¹ F.
        inner = F @ F.mT
        add_to_diagonal(inner, np.maximum(1 / d[..., 0], JITTER * inner.diagonal(0, 1, 2)))
        G = np.linalg.solve(inner, F)
        prior = self.prior[tasks]
        V = held.shared.combined(prior.pairs, prior.doubts)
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

    def __getitem__(self, sources: Indices) -> "Experts":
        posteriors = tuple(posterior[sources] for posterior in self.posteriors)
        return replace(self, posteriors=posteriors, dispersions=self.dispersions[sources])

    def raised(self, levels: Array) -> "Experts":
        """With an amount added to each latent function of each source."""
        posteriors = tuple(replace(own, means=own.means.copy()) for own in self.posteriors)
        for posterior, level in zip(posteriors, levels, strict=True):
            posterior.means[:, -1] += level / self.basis.intercept_scale
        return replace(self, posteriors=posteriors)

    @property
    def sources(self) -> int:
        return len(self.posteriors[0].means)

    @cached_property
    def amplitudes(self) -> Array:
        """Kt_jj, of shape (latents, sources)."""
        return np.array([posterior.prior.variances for posterior in self.posteriors])

    def gaussians(self, sources: Indices, groups: Indices, averaged: list[Indices]) -> Gaussians:
        """Some experts. Those of group g share the mean covariance of the sources `averaged[g]`."""
        means = [np.mean([*map(self._covariances, own.tolist())], axis=0) for own in averaged]
        return self._with_covariances(sources, groups, np.stack(means, axis=1))

    def with_mean_covariance(self) -> Gaussians:
        """Every expert, with its own mean."""
        every = np.arange(self.sources)
        covariances = np.array([[posterior.mean_covariance()] for posterior in self.posteriors])
        return self._with_covariances(every, 0 * every, covariances)

    def exactly(self, sources: Indices) -> Gaussians:
        covariances = [posterior.covariances_of(sources) for posterior in self.posteriors]
        return self._with_covariances(sources, np.arange(len(sources)), np.array(covariances))

    def _covariances(self, source: int) -> Array:
        """For each latent. They are kept while there is room, as every new task may ask again."""
        if (found := self._kept.get(source)) is None:
            found = np.vstack([own.covariances_of(np.array([source])) for own in self.posteriors])
            if (len(self._kept) + 1) * found.size <= MOST_KEPT_CELLS:
                self._kept[source] = found
        return found

    @cached_property
    def _kept(self) -> dict[int, Array]:
        return {}

    def _with_covariances(self, sources: Indices, groups: Indices, covariances: Array) -> Gaussians:
        means = np.array([posterior.means[sources] for posterior in self.posteriors])
        amplitudes, dispersions = self.amplitudes[:, sources], self.dispersions.values[sources]
        return Gaussians(means, covariances, groups, amplitudes, dispersions)
