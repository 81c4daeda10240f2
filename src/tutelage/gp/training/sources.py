"""The labelled rows of the sources, and the sample that hyperparameters are learned on."""

from dataclasses import dataclass

import numpy as np

from tutelage.gp.arrays import Array, Indices
from tutelage.gp.observations import Observations, TaskRows
from tutelage.gp.sampling import even_sample

# The sample is a twentieth of the rows, within these bounds.
LEAST_SAMPLE, SAMPLE_SHARE, MOST_SAMPLE = 10_000, 0.05, 30_000
MOST_SAMPLED_TASKS = 160


@dataclass(frozen=True)
class Sources:
    """Row for row, sorted by task."""

    inputs: Array
    rows: TaskRows
    observations: Observations


@dataclass(frozen=True)
class Sample(Sources):
    tasks: Indices  # the position of each of its tasks among all the sources
    positions: Indices  # likewise, of its rows

    @classmethod
    def draw(cls, sources: Sources, rng: np.random.Generator) -> "Sample":
        of_row, count = sources.rows.tasks, sources.rows.count
        size = int(np.clip(SAMPLE_SHARE * len(of_row), LEAST_SAMPLE, MOST_SAMPLE))
        # Where only some tasks can be had, those with more rows have more to tell.
        counts = np.bincount(of_row)
        most = min(count, MOST_SAMPLED_TASKS)
        tasks = np.sort(rng.choice(count, most, replace=False, p=counts / counts.sum()))
        chosen = np.flatnonzero(np.isin(of_row, tasks))
        chosen = chosen[even_sample(of_row[chosen], size, rng)]
        rows = TaskRows(np.searchsorted(tasks, of_row[chosen]), len(tasks))
        return cls(sources.inputs[chosen], rows, sources.observations[chosen], tasks, chosen)
