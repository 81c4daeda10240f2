"""How unlike every source a batch is, set against what held-out sources score at its size.

There are two tests. The kernel distance to the nearest blend of sources sees a change in shape. The
widest gap between one column and the sources' range sees a large shift, even in one of many.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np

from tutelage._words import require
from tutelage.gp.arrays import Array, Indices, require_shapes
from tutelage.gp.sampling import chunks
from tutelage.gp.summaries import LEAST_ROWS, rounded, told_axes
from tutelage.inspection.profiles import (
    FARTHEST,
    SIZES,
    Profiler,
    Profiles,
    RowSummary,
    distance_to_blends,
    embed,
)
from tutelage.preprocessing.table_encoder import TableEncoder
from tutelage.preprocessing.training import Training

FALSE_ALARMS = 0.05  # the rate aimed at; M sources can promise no less than 1 / (M + 1)
LEAST_SOURCES = 9  # for that promise to be a tenth
MARGIN, UNCALIBRATED_MARGIN = 1.2, 2.0
LEAST_DISTANCE = 0.05
LEAST_GAP = 3.0  # standard deviations, to which a small batch adds its sampling error
MOST_NAMED = 3  # sources and columns, in a diagnosis
NOTABLE = 0.5  # standard deviations, by which a column must differ to be named


@dataclass(frozen=True)
class Finding:
    novelty: float  # above 1 is novel
    differences: Array  # (columns,): from the typical source, in standard deviations


@dataclass(frozen=True)
class NoveltyTest:
    """What the sources look like, and how far a task may lie from them."""

    summary: RowSummary
    frequencies: Array  # (inputs, frequencies)
    embeddings: Array  # (sources, 2 frequencies)
    ranges: Array  # (3, entries): the lowest, mean and highest of the sources' mean summaries
    sizes: Indices  # of batch, at which the limits were set
    limits: Array  # (2, sizes): on the distance and on the gap

    def __post_init__(self) -> None:
        require_shapes(
            (self.frequencies, "inputs frequencies"),
            (self.embeddings, "sources waves"),
            (self.ranges, "three entries"),
            (self.sizes, "sizes"),
            (self.limits, "two sizes"),
            two=2,
            three=3,
            entries=len(self.summary.columns),
        )
        require(
            self.embeddings.shape[1] == 2 * self.frequencies.shape[1],
            "sines and cosines are unpaired",
        )
        require(len(self.sizes) and self.sizes.min() > 0, "a size of batch is not positive")
        require(self.embeddings.size, "there are no sources to compare with")
        require(np.all(self.limits > np.finfo(float).eps), "a limit on novelty is not positive")

    @classmethod
    def learn(cls, training: Training, rng: np.random.Generator, sizes: Array) -> "NoveltyTest":
        """`training` is sorted by task."""
        profiler = Profiler.learn(training, rng)
        return cls.of(profiler, [profiler(training)], sizes)

    @classmethod
    def of(cls, profiler: Profiler, parts: Sequence[Profiles], sizes: Array) -> "NoveltyTest":
        """From the profiles of all the sources, in their order, and the rows of each."""
        whole = np.concatenate([part.whole for part in parts])
        running = np.concatenate([part.running for part in parts])
        waves = 2 * profiler.frequencies.shape[1]
        embeddings, summaries = np.split(whole, [waves], axis=1)
        centre, variances, axes = profiler.pool
        offsets = (embeddings - centre) @ axes
        # Only axes on which the sources differ by more than a source's own error are worth keeping.
        rows = np.minimum(sizes, SIZES[-1])
        between = (rows @ (offsets**2 / np.maximum(variances, 1e-9)) - len(rows)) / rows.sum()
        told = told_axes(rows, len(axes)) & (rows[:, None] * between >= 1)
        embeddings = (centre + (told * offsets) @ axes.T).astype(np.float32)
        summaries[sizes < LEAST_ROWS] = np.average(summaries, axis=0, weights=sizes)
        ranges = np.array([summaries.min(axis=0), summaries.mean(axis=0), summaries.max(axis=0)])
        limits = _calibrate(embeddings, summaries, profiler.held_out, running)
        return cls(profiler.summary, profiler.frequencies, embeddings, ranges, SIZES, limits)

    @property
    def calibrated(self) -> bool:
        return len(self.embeddings) >= LEAST_SOURCES

    def examine(self, values: Array, inputs: Array) -> Finding:
        """Judge one batch, given as the schema read it and as it was encoded."""
        rows = len(values)
        parts = list(chunks(rows, self.ranges.shape[1] + self.embeddings.shape[1]))
        waves = (embed(inputs[p], self.frequencies) for p in parts)
        point = sum(part.sum(axis=0, dtype=float) for part in waves) / rows
        mean = sum(self.summary(values[p]).sum(axis=0) for p in parts) / rows
        low, typical, high = self.ranges
        scores = (
            distance_to_blends(np.atleast_2d(point), self.embeddings)[0],
            np.maximum(low - mean, mean - high).max(),
        )
        limits = [
            np.exp(np.interp(np.log(rows), np.log(self.sizes), np.log(at))) for at in self.limits
        ]
        differences = np.zeros(len(self.summary.means))
        np.maximum.at(differences, self.summary.columns, np.abs(mean - typical))
        return Finding(float(np.divide(scores, limits).max()), differences)


def diagnosis(
    table: TableEncoder, test: NoveltyTest, values: Array, inputs: Array, weights: Array
) -> dict[str, Any]:
    """What `diagnose` says of one task's rows, given each source's weight for them."""
    finding = test.examine(values, inputs)
    closest, *others = np.argsort(-weights, kind="stable")[:MOST_NAMED]
    novel = finding.novelty > 1
    differing = np.argsort(-finding.differences, kind="stable")[: MOST_NAMED if novel else 0]
    columns = table.schema.columns
    return {
        "closest": table.tasks[closest],
        "also_close": tuple(table.tasks[j] for j in others if weights[j] > weights.mean()),
        "novelty": finding.novelty,
        "novel": novel,
        "calibrated": test.calibrated,
        "differs": tuple(columns[c].name for c in differing if finding.differences[c] > NOTABLE),
    }


def _calibrate(embeddings: Array, summaries: Array, held_out: Indices, running: Array) -> Array:
    """The limits, from the sources' means and the running means of those held out."""
    least = np.array([np.full(len(SIZES), LEAST_DISTANCE), LEAST_GAP * (1 + 1 / np.sqrt(SIZES))])
    sources, count = len(embeddings), len(held_out)
    if sources == 1:
        return np.array([np.full(len(SIZES), FARTHEST), least[1]])

    barred = np.repeat(held_out, len(SIZES))[:, None] == np.arange(sources)
    points, batches = np.split(running, [embeddings.shape[1]], axis=2)
    points, hull = points.reshape(len(barred), -1).astype(np.float32), embeddings.astype(np.float32)
    distances = distance_to_blends(points, hull, barred)

    # Without the source that is most extreme, the range ends at the next.
    ranked, own = np.sort(summaries, axis=0), summaries[held_out, None]
    low = np.where(own == ranked[0], ranked[1], ranked[0])
    high = np.where(own == ranked[-1], ranked[-2], ranked[-1])
    gaps = np.maximum(low - batches, batches - high).max(axis=2)

    # The conformal rank: a new task that is like the sources passes it at the rate aimed at.
    rank = min(ceil((1 - FALSE_ALARMS) * (count + 1)), count) - 1
    scores = np.sort([distances.reshape(count, -1), gaps], axis=1)[:, rank]
    margin = MARGIN if sources >= LEAST_SOURCES else UNCALIBRATED_MARGIN
    limits = np.maximum(np.array([[margin], [MARGIN]]) * scores, least)
    return rounded(limits, limits / 32)  # a batch of one is somebody's row
