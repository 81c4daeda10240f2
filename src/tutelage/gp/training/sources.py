"""The labelled rows of the sources: their sample, and their division among workers."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise
from math import ceil
from typing import Protocol, TypeVar

import numpy as np

from tutelage.gp.arrays import Array, Indices
from tutelage.gp.inference.dispersion import Noise
from tutelage.gp.inference.repeats import Repeats
from tutelage.gp.rows import Observations, TaskRows
from tutelage.gp.sampling import even_sample, fingerprints, spaced_rows

# The sample is a twentieth of the rows, within these bounds.
LEAST_SAMPLE, SAMPLE_SHARE, MOST_SAMPLE = 10_000, 0.05, 30_000
# It holds this many tasks. A small one costs less and counts by its rows, down to the least share.
MOST_TASKS, SMALL_ROWS, LEAST_SHARE = 160, 64, 1 / 6
LEAST_DISTINCT, DISTINCT_SHARE = 30, 0.95
# Rows are cut into about this many shards, each within these bounds unless one task is larger.
SHARDS, LEAST_SHARD, MOST_SHARD = 32, 2**14, 2**17

T = TypeVar("T")
S = TypeVar("S", covariant=True)


@dataclass(frozen=True)
class Sources:
    """Rows of some or all of the sources, sorted by task."""

    inputs: Array
    rows: TaskRows
    observations: Observations
    tasks: Indices  # the position of each of its tasks among all the sources
    positions: Indices | slice  # likewise, of its rows

    @classmethod
    def of_all(cls, inputs: Array, rows: TaskRows, observations: Observations) -> "Sources":
        return cls(inputs, rows, observations, np.arange(rows.count), slice(None))

    @property
    def row_sources(self) -> Indices:
        """The position of each row's task among all the sources."""
        return self.tasks[self.rows.tasks]

    def discounted(self, repeats: Repeats) -> "Sources":
        observations = repeats.discounted(self.observations, self.inputs, self.rows.tasks)
        return replace(self, observations=observations)

    def with_noise(self, noise: Noise) -> "Sources":
        return replace(self, observations=noise.scaled(self.observations, self.inputs))

    def raised(self, levels: Array) -> "Sources":
        """With an offset for each latent and source."""
        return replace(self, observations=self.observations.raised(levels[:, self.row_sources]))

    @property
    def is_aggregated(self) -> bool:
        """Whether weights may count people, as they do where many rows have equal inputs."""
        distinct = len(np.unique(fingerprints(self.inputs)))
        return distinct < max(LEAST_DISTINCT, DISTINCT_SHARE * len(self.inputs))

    def tempered(self) -> "Sources":
        """With no weight above one, unless the rows are aggregated.

        Copies of a row agree exactly, so the evidence would take all its noise for signal.
        """
        weights = self.observations.weights
        if weights.max() <= 1 or self.is_aggregated:
            return self
        lighter = np.minimum(weights / max(weights.mean(), 1.0), 1.0)
        return replace(self, observations=replace(self.observations, weights=lighter))

    def sample(self, rng: np.random.Generator) -> "Sources":
        return self.at(sample_rows(self.rows.sizes, rng))

    def at(self, positions: Indices) -> "Sources":
        """Those of our rows, which must be a run, that are at these ascending positions."""
        assert isinstance(self.positions, slice)
        own = positions - (self.positions.start or 0)
        is_ours = (own >= 0) & (own < len(self.inputs))
        own = own[is_ours]
        tasks, of_row = np.unique(self.row_sources[own], return_inverse=True)
        rows = TaskRows(of_row, len(tasks))
        return Sources(self.inputs[own], rows, self.observations[own], tasks, positions[is_ours])

    @classmethod
    def joined(cls, parts: "Sequence[Sources]") -> "Sources":
        """Parts that `at` gave, end to end."""
        tasks, of_row = np.unique(
            np.concatenate([p.row_sources for p in parts]), return_inverse=True
        )
        return cls(
            np.concatenate([part.inputs for part in parts]),
            TaskRows(of_row, len(tasks)),
            Observations.joined([part.observations for part in parts]),
            tasks,
            np.concatenate([np.asarray(part.positions) for part in parts]),
        )

    def shards(self) -> tuple["Sources", ...]:
        """Runs of whole tasks, with about equally many rows. They share our memory."""
        starts, rows = self.rows.starts, len(self.inputs)
        count = ceil(rows / np.clip(rows / SHARDS, LEAST_SHARD, MOST_SHARD))
        cuts = np.unique(np.searchsorted(starts, np.linspace(0, starts[-1], count + 1))).tolist()
        return tuple(self._run(first, last) for first, last in pairwise(cuts))

    def _run(self, first: int, last: int) -> "Sources":
        own = slice(self.rows.starts[first], self.rows.starts[last])
        rows = TaskRows(self.rows.tasks[own] - first, last - first)
        return Sources(self.inputs[own], rows, self.observations[own], self.tasks[first:last], own)


def sample_rows(sizes: Indices, rng: np.random.Generator) -> Indices:
    """The positions of the sample's rows, among those of sources of these sizes."""
    size = int(np.clip(SAMPLE_SHARE * sizes.sum(), LEAST_SAMPLE, MOST_SAMPLE))
    # Where only some tasks can be had, those with more rows have more to tell.
    drawn = np.argsort(rng.exponential(size=len(sizes)) / sizes)
    costs = np.cumsum(np.clip(sizes[drawn] / SMALL_ROWS, LEAST_SHARE, 1.0))
    is_drawn = np.isin(np.arange(len(sizes)), drawn[costs <= MOST_TASKS])
    counts = np.minimum(sizes, size) * is_drawn
    of_row = np.repeat(np.arange(len(sizes)), counts)
    return spaced_rows(sizes, counts)[even_sample(of_row, size, rng)]


class Shards(Protocol[S]):
    """The functions must be pure, and able to be pickled: a cluster may run one again."""

    def map(self, function: Callable[[S], T]) -> "Shards[T]":
        """The results stay with the workers."""

    def advance(self, function: Callable[[S], T]) -> "Shards[T]":
        """Likewise, for a caller who is done with these, so that each can be let go in turn."""
        return self.map(function)

    def collect(self, function: Callable[[S], T]) -> Iterator[T]:
        """The results come to the caller, in the order of the shards."""

    def reduce(self, function: Callable[[S], T], combine: Callable[[T, T], T]) -> T:
        """The results, combined in their order. Workers may combine their own first."""
        return reduce(combine, self.collect(function))


@dataclass
class LocalShards(Shards[S]):
    items: Sequence[S]
    threads: Executor | None = None

    def map(self, function: Callable[[S], T]) -> Shards[T]:
        return LocalShards(list(self.collect(function)), self.threads)

    def advance(self, function: Callable[[S], T]) -> Shards[T]:
        held = dict(enumerate(self.items))
        self.items = ()
        return LocalShards(list(held), self.threads).map(lambda k: function(held.pop(k)))

    def collect(self, function: Callable[[S], T]) -> Iterator[T]:
        if self.threads is None or len(self.items) == 1:
            return map(function, self.items)
        return self.threads.map(function, self.items)
