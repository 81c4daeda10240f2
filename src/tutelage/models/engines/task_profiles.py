"""Each source's mean embedding and summary, from which the novelty test is calibrated."""

from dataclasses import dataclass

import numpy as np

from tutelage.gp import embedding
from tutelage.gp.arrays import Array, Indices
from tutelage.gp.sampling import add_by_run, chunks
from tutelage.models.engines.task_summaries import RowSummary
from tutelage.preprocessing.training import Training
from tutelage.preprocessing.weights import random_copies, spaced_copies, spaced_copies_by_task

SIZES = np.array([1, 4, 16, 64, 256])  # of batch, at which the limits are calibrated
MOST_HELD_OUT = 96
SCALE_ROWS = 20_000  # on which the embedding's length scale is set
READ_CELLS = 2**21  # a call to pandas is dear, so this many values are read at once


@dataclass(frozen=True)
class Profiles:
    """Of a run of sources. A profile is an embedding followed by a summary."""

    whole: Array  # (sources, entries)
    running: Array  # (held-out sources, sizes, entries): of a random batch of each size


@dataclass(frozen=True)
class Profiler:
    summary: RowSummary
    frequencies: Array
    held_out: Indices  # ascending
    seed: int

    @classmethod
    def learn(cls, training: Training, rng: np.random.Generator) -> "Profiler":
        table, weights = training.table, training.weights
        typical = training.inputs[spaced_copies(weights, SCALE_ROWS)].astype(float)
        return cls(
            RowSummary.learn(table.schema, training.columns(), weights),
            embedding.draw_frequencies(typical, rng),
            np.sort(rng.permutation(len(table.tasks))[:MOST_HELD_OUT]),
            int(rng.integers(2**32)),
        )

    def __call__(self, training: Training) -> Profiles:
        """From every row of a run of sources, sorted by task."""
        first, last = training.tasks[[0, -1]]
        starts = np.searchsorted(training.tasks, np.arange(first, last + 2))
        whole = self._means(training, *spaced_copies_by_task(training.weights, starts, SIZES[-1]))
        batches = []
        for task in self.held_out[(first <= self.held_out) & (self.held_out <= last)]:
            start, stop = starts[task - first :][:2]
            rng = np.random.default_rng([self.seed, task])
            drawn = start + random_copies(training.weights[start:stop], SIZES[-1], rng)
            batches += [drawn[:size] for size in SIZES]
        running = whole[:0]
        if batches:
            counts = np.array([len(batch) for batch in batches])
            running = self._means(training, np.concatenate(batches), counts)
        return Profiles(whole, running.reshape(-1, len(SIZES), whole.shape[1]))

    def _means(self, training: Training, rows: Indices, counts: Indices) -> Array:
        """The mean profile of each run of so many of the rows."""
        runs = np.repeat(np.arange(len(counts)), counts)
        waves, frequencies = 2 * self.frequencies.shape[1], self.frequencies.astype(np.float32)
        sums = np.zeros((len(counts), waves + len(self.summary.columns)))
        for part in chunks(len(rows), waves):
            embedded = embedding.embed(training.inputs[rows[part]], frequencies)
            add_by_run(sums[:, :waves], runs[part], embedded)
        width = len(self.summary.columns)
        for part in chunks(len(rows), width, least=READ_CELLS // width):
            add_by_run(sums[:, waves:], runs[part], self.summary(training.values(rows[part])))
        return sums / counts[:, None]
