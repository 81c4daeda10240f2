"""The labelled rows of the sources, and the sample that hyperparameters are learned on."""

from dataclasses import dataclass
from itertools import pairwise
from math import ceil

import numpy as np

from tutelage.gp.arrays import Array, Indices
from tutelage.gp.observations import Observations
from tutelage.gp.sampling import even_sample
from tutelage.gp.task_rows import TaskRows

# The sample is a twentieth of the rows, within these bounds.
LEAST_SAMPLE, SAMPLE_SHARE, MOST_SAMPLE = 10_000, 0.05, 30_000
# It holds so many tasks. A small one costs less and counts by its rows, down to the least share.
MOST_TASKS, SMALL_ROWS, LEAST_SHARE = 160, 64, 1 / 6
# Rows are cut into about so many shards, each within these bounds unless one task is larger.
SHARDS, LEAST_SHARD, MOST_SHARD = 16, 2**14, 2**17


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

    def sample(self, rng: np.random.Generator) -> "Sources":
        of_row, sizes = self.rows.tasks, self.rows.sizes
        size = int(np.clip(SAMPLE_SHARE * len(of_row), LEAST_SAMPLE, MOST_SAMPLE))
        # Where only some tasks can be had, those with more rows have more to tell.
        drawn = np.argsort(rng.exponential(size=len(sizes)) / sizes)
        costs = np.cumsum(np.clip(sizes[drawn] / SMALL_ROWS, LEAST_SHARE, 1.0))
        tasks = np.sort(drawn[costs <= MOST_TASKS])
        chosen = np.flatnonzero(np.isin(of_row, tasks))
        chosen = chosen[even_sample(of_row[chosen], size, rng)]
        rows = TaskRows(np.searchsorted(tasks, of_row[chosen]), len(tasks))
        return Sources(self.inputs[chosen], rows, self.observations[chosen], tasks, chosen)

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
