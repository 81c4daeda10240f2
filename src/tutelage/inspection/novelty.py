"""How unlike every source a batch is, set against what held-out sources score at its size.

There are two tests. The kernel distance to the nearest blend of sources sees a change in shape. The
widest gap between one column and the sources' range sees a large shift, even in one of many.

The kernel's embedding is the mean of the rows' random Fourier features (Rahimi and Recht 2007).
These favour no source, so a source that is held out scores as a new task would.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil, sqrt
from typing import Any

import numpy as np

from tutelage._words import require
from tutelage.gp.arrays import Array, Indices, Mask, require_shapes, row_dots
from tutelage.gp.bases.kernel import initial_log_scale
from tutelage.gp.sampling import add_by_run, chunks
from tutelage.gp.summaries import LEAST_ROWS, principal_axes, rounded, told_axes
from tutelage.parsing.values import filled_rows
from tutelage.preprocessing.columns import OTHER
from tutelage.preprocessing.table_encoder import TableEncoder
from tutelage.preprocessing.training import Training
from tutelage.preprocessing.weights import random_copies, spaced_copies, spaced_copies_by_task

FREQUENCIES = 96
STEPS = 40
FARTHEST = 2.0  # no two means of unit vectors are farther apart
EARLY = 2.0  # standard deviations before the mean date, past where evenly spread ones begin

SIZES = np.array([1, 4, 16, 64, 256])  # of batch, at which the limits are calibrated
MOST_HELD_OUT = 96
SCALE_ROWS = 20_000  # on which the embedding's length scale is set
AXES_ROWS = 4_000  # on which its principal axes are found
READ_CELLS = 2**21  # a call to pandas is dear, so this many values are read at once


FALSE_ALARMS = 0.05  # the rate aimed at; M sources can promise no less than 1 / (M + 1)
LEAST_SOURCES = 9  # for that promise to be a tenth
MARGIN, UNCALIBRATED_MARGIN = 1.2, 2.0
LEAST_DISTANCE = 0.05
LEAST_GAP = 3.0  # standard deviations, to which a small batch adds its sampling error
MOST_NAMED = 3  # sources and columns, in a diagnosis
NOTABLE = 0.5  # standard deviations, by which a column must differ to be named


def draw_frequencies(inputs: Array, rng: np.random.Generator) -> Array:
    return rng.normal(0.0, np.exp(-initial_log_scale(inputs)), (inputs.shape[1], FREQUENCIES))


def embed(inputs: Array, frequencies: Array) -> Array:
    """Unit vectors whose products approximate the squared-exponential kernel."""
    angles = (inputs @ frequencies).astype(np.float32)  # where sines are several times faster
    waves: Array = np.hstack([np.cos(angles), np.sin(angles)])
    waves /= sqrt(frequencies.shape[1])
    return waves


def distance_to_blends(points: Array, sources: Array, barred: Mask | bool = False) -> Array:
    """From each point to the convex hull of the sources not barred to it, by Frank and Wolfe."""
    penalty = np.where(barred, np.inf, 0.0).astype(points.dtype)
    nearest = (row_dots(sources, sources) - 2 * points @ sources.T + penalty).argmin(axis=1)
    blends = sources[nearest]
    for _ in range(STEPS):
        gaps = points - blends
        moves = sources[(gaps @ sources.T - penalty).argmax(axis=1)] - blends
        lengths = np.maximum(row_dots(moves, moves), np.finfo(moves.dtype).tiny)
        blends += (np.clip(row_dots(gaps, moves), 0.0, lengths) / lengths)[:, None] * moves
    distances: Array = np.linalg.norm(points - blends, axis=1)
    return distances


@dataclass(frozen=True)
class RowSummary:
    """Numbers stay unskewed here, since the skew transform would shrink a far value."""

    means: Array  # (columns,)
    inverse_deviations: Array  # (columns,); zero for categories and constants
    coded_columns: Indices  # with `codes`, each category whose share is compared
    codes: Indices
    dates: Indices  # the columns in which only an early value is unusual, since time moves on
    farthest: float = 12.0  # standard deviations, so that one wild cell cannot move a mean far
    share_height: float = 4.0  # a share that goes from none to all counts as this many deviations

    def __post_init__(self) -> None:
        require_shapes((self.means, "columns"), (self.inverse_deviations, "columns"))
        require_shapes((self.coded_columns, "codes"), (self.codes, "codes"))
        listed = np.append(self.coded_columns, self.dates)
        require(np.isin(listed, np.arange(len(self.means))).all(), "no such column")

    @classmethod
    def learn(cls, table: TableEncoder, columns: Iterable[Array], weights: Array) -> "RowSummary":
        """Of a coded column, only the levels that have an indicator."""
        schema, inputs = table.schema, table.encoder.inputs
        means, inverse_deviations = np.zeros((2, len(schema.columns)))
        coded: list[tuple[int, int]] = []
        for position, (column, values) in enumerate(zip(schema.columns, columns, strict=True)):
            filled = filled_rows(values)
            present, own = values[filled], weights[filled]
            if column.coded:
                levels = (one.level for one in inputs if one.column == position)
                coded += [(position, code) for code in levels if code not in (None, OTHER)]
            elif column.kind == "category":
                coded += [(position, code) for code in range(OTHER, len(column.levels))]
            elif present.size and present.min() < present.max():
                unit = np.abs(present).max()  # so that no square overflows or vanishes
                mean = np.average(present / unit, weights=own)
                variance = np.average((present / unit - mean) ** 2, weights=own)
                means[position] = unit * mean
                inverse_deviations[position] = 1 / unit / np.sqrt(variance)
        coded_columns, codes = np.array(coded, dtype=np.intp).reshape(-1, 2).T
        dates = np.flatnonzero([column.kind == "date" for column in schema.columns])
        return cls(means, inverse_deviations, coded_columns, codes, dates)

    @cached_property
    def columns(self) -> Indices:
        """The column behind each entry of a summary."""
        every = np.arange(len(self.means))
        return np.concatenate([every, every, self.coded_columns])

    @cached_property
    def _last(self) -> Indices:
        """For each code, the highest of its column. Any higher counts as some other."""
        last = np.full(len(self.means), OTHER)
        np.maximum.at(last, self.coded_columns, self.codes)
        return last[self.coded_columns]

    def __call__(self, values: Array) -> Array:
        """A summary of each row. A batch's is the mean of its rows'."""
        missing = np.isnan(values)
        with np.errstate(over="ignore"):
            scores = np.where(missing, 0.0, (values - self.means) * self.inverse_deviations)
        scores[:, self.dates] = np.minimum(scores[:, self.dates] + EARLY, 0.0)
        codes = values[:, self.coded_columns]
        shares = np.hstack([missing, np.where(codes > self._last, OTHER, codes) == self.codes])
        return np.hstack(
            [np.clip(scores, -self.farthest, self.farthest), self.share_height * shares]
        )


@dataclass(frozen=True)
class Profiles:
    """Of a run of sources. A profile is an embedding followed by a summary."""

    whole: Array  # (sources, entries)
    running: Array  # (held-out sources, sizes, entries): of a random batch of each size


@dataclass(frozen=True)
class Profiler:
    summary: RowSummary
    frequencies: Array
    pool: tuple[Array, Array, Array]  # the mean embedding, and its principal variances and axes
    held_out: Indices  # ascending
    seed: int

    @classmethod
    def learn(cls, training: Training, rng: np.random.Generator) -> "Profiler":
        table, weights = training.table, training.weights
        typical = training.inputs[spaced_copies(weights, SCALE_ROWS)].astype(float)
        # Time moves on, and a new task may have codes of its own. Neither makes it novel.
        compared = ~table.encoder.derived
        frequencies = draw_frequencies(typical * compared, rng) * compared[:, None]
        return cls(
            RowSummary.learn(table, training.columns(), weights),
            frequencies,
            principal_axes(embed(typical[:: 1 + len(typical) // AXES_ROWS], frequencies)),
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
        """The mean profile of each run of the rows, whose lengths `counts` gives."""
        runs = np.repeat(np.arange(len(counts)), counts)
        waves, frequencies = 2 * self.frequencies.shape[1], self.frequencies.astype(np.float32)
        sums = np.zeros((len(counts), waves + len(self.summary.columns)))
        for part in chunks(len(rows), waves):
            embedded = embed(training.inputs[rows[part]], frequencies)
            add_by_run(sums[:, :waves], runs[part], embedded)
        width = len(self.summary.columns)
        for part in chunks(len(rows), width, least=READ_CELLS // width):
            add_by_run(sums[:, waves:], runs[part], self.summary(training.values(rows[part])))
        return sums / counts[:, None]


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
