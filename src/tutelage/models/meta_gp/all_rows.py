"""Every training row as the engine reaches it: in this process, or with a cluster's workers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import methodcaller

import numpy as np

from tutelage.gp.arrays import Array, Indices
from tutelage.gp.bases.kernel import KernelBasis
from tutelage.gp.mixture.gate import mean_features
from tutelage.gp.rows import Observations, TaskRows
from tutelage.gp.training.sources import Shards, Sources, sample_rows
from tutelage.inspection.novelty import NoveltyTest
from tutelage.preprocessing.training import Training

LATENT_DECIMALS = 5  # far finer than the least noise


@dataclass(frozen=True)
class AllRows:
    shards: Shards[Sources]  # runs of whole tasks, in order
    sizes: Indices  # (sources,): the rows of each


@dataclass(frozen=True)
class RemoteRows(AllRows):
    """Rows that only workers hold, and so what must be asked of the workers."""

    novelty: Callable[[Array], NoveltyTest]

    def sample(self, rng: np.random.Generator) -> Sources:
        fetch = methodcaller("at", sample_rows(self.sizes, rng))
        return Sources.joined(list(self.shards.collect(fetch)))

    def mean_features(self, basis: KernelBasis) -> Array:
        return np.concatenate(list(self.shards.collect(partial(_mean_features, basis))))


@dataclass(frozen=True)
class Sampled:
    """The sample that members are learned on, and the rows that their experts then see."""

    sample: Sources
    everything: AllRows

    def changed(self, change: Callable[[Sources], Sources]) -> "Sampled":
        shards = self.everything.shards.map(change)
        return Sampled(change(self.sample), replace(self.everything, shards=shards))


def sources_of(training: Training) -> Sources:
    """From the rows of a run of sources, sorted by task."""
    first, last = training.tasks[[0, -1]]
    rows = TaskRows(training.tasks - first if first else training.tasks, int(last - first + 1))
    found = training.table.outcome.observations(training.labels, training.offsets, training.weights)
    # Rounded, so that a change of units, which moves the last digits, cannot tip a tree's split.
    targets, offsets = (np.round(part, LATENT_DECIMALS) for part in (found.targets, found.offsets))
    observations = Observations(targets, found.weights, offsets)
    return Sources(training.inputs, rows, observations, np.arange(first, last + 1), slice(None))


def _mean_features(basis: KernelBasis, sources: Sources) -> Array:
    return mean_features(basis, sources.inputs, sources.rows, sources.observations.weights)
