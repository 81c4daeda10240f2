"""A training table in parts, each of which one worker reads, and the two passes over it.

The survey finds the size of each task, and a weighted sample of the rows. The sample holds each
column's extremes, a gap if there is one, and every category. So what is learned from it about
columns, classes and tasks is what the whole table would teach.

The exchange then sends each row to the worker that will keep its task, and encodes it there.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from operator import getitem
from typing import Any

import numpy as np
import pandas as pd
from dask.dataframe import Series
from dask.optimization import cull
from dask.sizeof import sizeof

from tutelage import _limits as limits
from tutelage._words import counted, listed, prefixing_errors, require
from tutelage.distributed.shards import (
    Delayed,
    as_shards,
    bytes_in,
    computed,
    kept,
    later,
    worker_threads,
)
from tutelage.gp.arrays import Array, Indices, Mask
from tutelage.outcomes.base import read_labels
from tutelage.parsing.values import declared_order, text_codes
from tutelage.preprocessing.codes import Coder
from tutelage.preprocessing.columns import MOST_REMEMBERED, listed_levels
from tutelage.preprocessing.frames import as_frame
from tutelage.preprocessing.schema import Schema, find_task_columns
from tutelage.preprocessing.table_encoder import TableEncoder
from tutelage.preprocessing.tasks import read_task_ids
from tutelage.preprocessing.training import BY_ROW, Training, codes_of, read_sources
from tutelage.preprocessing.weights import HEAVIEST, LIGHTEST, checked_weights

_APART = (
    "X, y and any weights are computed apart, and no index tells which rows go together. Take all "
    "from one frame; to persist them, persist that frame first."
)

MOST_ROWS, LEAST_ROWS, MOST_CELLS = 50_000, 2_000, 2**22
SPARE = 3  # the multiple of its share that a part sends, since parts differ in size
FAN_IN = 8
EXAMPLES = 2  # of each value, so that one that recurs is seen to
MOST_COUNTED = 2**20  # texts of one column; past that, the rarest so far are forgotten

LABEL = 0  # the label's column in a sample; the names of X's columns are all text

# A worker needs room for a few copies of one run. A row also carries about six other numbers.
RUN_CELLS, OTHER_CELLS = 2**24, 6

_CHANGED = (
    "The rows changed between two readings. If they are drawn at random or still being written, "
    "save them first."
)


@dataclass(frozen=True)
class Part:
    """Rows that have any weight, indexed as the user knows them."""

    name: str  # such as "partition 3". Errors give it, since every part may number rows from zero
    X: pd.DataFrame
    y: pd.Series
    weights: Array

    def __getitem__(self, rows: Indices | Mask) -> "Part":
        return Part(self.name, self.X.iloc[rows], self.y.iloc[rows], self.weights[rows])


def partitions(X: Any, y: Any, sample_weight: Any) -> list[Delayed]:
    """A lazy `Part` for each partition of a Dask frame."""
    columns = as_frame(pd.DataFrame(columns=X.columns), least_rows=0).columns.tolist()
    beside = {"y": y} if sample_weight is None else {"y": y, "sample_weight": sample_weight}
    for name, series in beside.items():
        _check_series(X, series, name)
    together = X.map_partitions(
        _together,
        *beside.values(),
        meta=(None, object),
        align_dataframes=False,
        enforce_metadata=False,
        transform_divisions=False,
    )
    # The optimiser reads only the columns that are used, but may compute X and y apart.
    plans = (together.optimize(fuse=False), together)
    plan = next((plan for plan in plans if _has_one_source(plan)), None)
    if plan is None:
        require(all(each.known_divisions for each in (X, *beside.values())), _APART)
    read = partial(_read_partition, columns, plan is None)
    lazy = (together if plan is None else plan).to_delayed(optimize_graph=False)
    return [later(read, f"partition {number}")(own) for number, own in enumerate(lazy)]


def _check_series(X: Any, series: Any, name: str) -> None:
    require(
        isinstance(series, Series),
        f"X is a Dask frame, so {name} must be a Dask series with the same partitions, such as a "
        "column of the frame that X came from. To fit in this process, give X.compute().",
    )
    require(
        series.npartitions == X.npartitions,
        f"X has {counted(X.npartitions, 'partition')}, but {name} has {series.npartitions:,}. "
        "Take both from one frame.",
    )


def _together(*parts: Any) -> tuple[Any, ...]:
    return parts


def _has_one_source(together: Any) -> bool:
    """Whether the arguments of `_together` are all made, partition by partition, from one frame.

    A merge or a shuffle that runs twice gives its rows in two orders, and may number both from 0.
    """
    first = together.to_delayed(optimize_graph=False)[0]
    _, needs = cull(dict(first.__dask_graph__()), [first.key])

    def lineage(key: Any) -> set[Any]:
        found, newest = set(), {key}
        while newest:
            found |= newest
            newest = {earlier for own in newest for earlier in needs[own] if earlier[1:] == (0,)}
        return found

    return bool(set.intersection(*map(lineage, needs[first.key])))


def _read_partition(columns: list[str], by_index: bool, name: str, given: tuple[Any, ...]) -> Part:
    X, y, *weights = given
    with prefixing_errors(f"In {name}"):
        frame = as_frame(X, least_rows=0)
        unlike = sorted(set(columns) ^ set(frame.columns))
        require(not unlike, f"The columns differ from the frame's, by {listed(unlike)}.")
        require(not by_index or frame.index.is_unique, _APART)
        for series, role in zip((y, *weights), ("y", "sample_weight"), strict=False):
            require(
                series.index.equals(frame.index),
                f"X and {role} hold different rows. Take both from one frame.",
            )
        own = checked_weights(weights[0]) if weights else np.ones(len(y))
    part = Part(name, frame[columns], y, own)
    return part if own.all() else part[own > 0]


@dataclass(frozen=True)
class Sample:
    cells: pd.DataFrame  # indexed as in their parts
    weights: Array  # each also counts the rows left out that it stands for
    parts: Indices  # the part that each row is from
    total: int  # the rows that were sampled from

    def __getitem__(self, rows: Mask) -> "Sample":
        return Sample(self.cells[rows], self.weights[rows], self.parts[rows], self.total)


@dataclass(frozen=True)
class Sampler:
    parts: int
    listed: Mapping[Hashable, int]  # columns of any type, and the most values to keep of each
    levels: tuple[str, ...] = ()  # the task's columns. Every task is kept

    def of_part(self, number: int, cells: pd.DataFrame, weights: Array) -> Sample:
        whole = Sample(cells, weights, np.full(len(cells), number), len(cells))
        most = _most_rows(cells)
        return self._thinned(whole, np.clip(SPARE * most // self.parts, LEAST_ROWS, most))

    def joined(self, *samples: Sample) -> Sample:
        filled = [sample for sample in samples if sample.total] or samples[:1]
        whole = Sample(
            stacked([sample.cells for sample in filled]),
            np.concatenate([sample.weights for sample in filled]),
            np.concatenate([sample.parts for sample in filled]),
            sum(sample.total for sample in filled),
        )
        return self._thinned(whole, _most_rows(whole.cells))

    def _thinned(self, sample: Sample, size: int) -> Sample:
        """Priority sampling: keep the rows whose weight over a uniform draw is highest.

        Raising their weights to the priority of the first row left out keeps all sums unbiased.
        """
        if len(sample.weights) <= size:
            return sample
        is_rare = self._rare_rows(sample.cells)
        rng = np.random.default_rng([sample.parts[0], sample.total, len(sample.weights)])
        priorities = np.where(is_rare, 0.0, sample.weights / (1 - rng.random(len(is_rare))))
        threshold = np.ceil(np.partition(priorities, -size - 1)[-size - 1])  # so it counts people
        weights = np.where(is_rare, sample.weights, np.maximum(sample.weights, threshold))
        return replace(sample, weights=weights)[is_rare | (priorities > threshold)]

    def _rare_rows(self, cells: pd.DataFrame) -> Mask:
        is_rare = np.zeros(len(cells), dtype=bool)
        for name, column in cells.reset_index(drop=True).items():
            is_ordered, missing = column.dtype.kind in "iufmM", column.isna().to_numpy()
            is_rare[np.flatnonzero(missing)[:EXAMPLES]] = True
            if is_ordered and not missing.all():
                is_rare[[column.argmin(), column.argmax()]] = True
            if name in self.listed or not is_ordered:
                codes = pd.factorize(column)[0] if is_ordered else text_codes(column)[0]
                rows = np.flatnonzero(codes <= self.listed.get(name, MOST_REMEMBERED))
                is_rare[pd.Series(rows).groupby(codes[rows]).head(EXAMPLES)] = True
        tasks = np.zeros(len(cells), dtype=np.intp)
        for level in self.levels:
            tasks = pd.factorize(tasks * (len(cells) + 1) + pd.factorize(cells[level])[0])[0]
        rows = np.flatnonzero(tasks <= limits.TASKS)
        is_rare[pd.Series(rows).groupby(tasks[rows]).head(EXAMPLES)] = True
        return is_rare


def in_a_tree(join: Callable[..., Any], values: Sequence[Delayed]) -> Delayed:
    """The values joined a few at a time, so that no worker holds them all."""
    joined = [later(join)(*values[k : k + FAN_IN]) for k in range(0, len(values), FAN_IN)]
    return in_a_tree(join, joined) if joined[1:] else joined[0]


def stacked(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Frames end to end. A categorical column keeps its type and order, though levels differ."""
    whole = pd.concat(frames)
    for name in frames[0].select_dtypes("category"):
        levels = declared_order(frame[name].dtype for frame in frames)
        is_ordered = levels and whole[name].dropna().isin(levels).all()
        whole[name] = whole[name].astype(
            pd.CategoricalDtype(levels, True) if is_ordered else "category"
        )
    return whole


def _most_rows(cells: pd.DataFrame) -> int:
    return int(np.clip(MOST_CELLS // cells.shape[1], LEAST_ROWS, MOST_ROWS))


@dataclass(frozen=True)
class Place:
    """A row's label in a message."""

    row: Hashable
    part: str

    def __repr__(self) -> str:
        return f"{self.row!r} of {self.part}"


@dataclass(frozen=True)
class Survey:
    sample: Sample
    sizes: pd.Series  # the rows of each task, by its name
    spans: tuple[tuple[str, ...], ...]  # each part's first and last task, if it has rows
    names: tuple[str, ...]  # of the parts
    label: Hashable

    def as_arguments(self) -> tuple[pd.DataFrame, pd.Series, Array]:
        """The sample as `fit` takes it. Its weights have the mean of the table's."""
        sample = self.sample
        rows = zip(sample.cells.index.tolist(), sample.parts.tolist(), strict=True)
        cells = sample.cells.set_axis([Place(row, self.names[part]) for row, part in rows])
        weights = np.clip(sample.weights * (len(cells) / sample.total), LIGHTEST, HEAVIEST)
        return cells.drop(columns=LABEL), cells[LABEL].rename(self.label), weights


def survey(parts: Sequence[Delayed], task: object, *, has_classes: bool) -> Survey:
    surveyor = _Surveyor(len(parts), task, has_classes)
    surveys = [later(surveyor.of_part, number)(part) for number, part in enumerate(parts)]
    found: Survey = computed([in_a_tree(surveyor.joined, surveys)])[0]
    require(found.sample.total, "X has no rows, or none with any weight.")
    return found


def with_every_code(parts: Sequence[Delayed], schema: Schema) -> Schema:
    """With the levels of its coded columns counted in all the rows, and not in a sample."""
    columns, names = list(schema.columns), [schema.columns[k].name for k in schema.coded]
    (counts,) = computed([in_a_tree(_summed, [later(_counted, names)(part) for part in parts])])
    for position, own in zip(schema.coded, counts, strict=True):
        levels = listed_levels(own.index.tolist(), own.to_numpy())
        columns[position] = replace(columns[position], levels=levels)
    return replace(schema, columns=tuple(columns))


def _counted(names: list[str], part: Part) -> list[pd.Series]:
    weights, read = np.maximum(part.weights, 1.0), (text_codes(part.X[name]) for name in names)
    return [
        pd.Series(np.bincount(codes + 1, weights, len(texts) + 1)[1:], texts, dtype=float)
        for codes, texts in read
    ]


def _summed(*parts: list[pd.Series]) -> list[pd.Series]:
    totals = (pd.concat(own).groupby(level=0).sum() for own in zip(*parts, strict=True))
    return [own.nlargest(MOST_COUNTED) for own in totals]


@dataclass(frozen=True)
class _Surveyor:
    parts: int
    task: object
    has_classes: bool

    def of_part(self, number: int, part: Part) -> Survey:
        levels = find_task_columns(part.X, self.task)
        with prefixing_errors(f"In {part.name}"):
            ids = read_sources(part.X, levels)
            if self.has_classes:
                read_labels(part.y, part.X.index)
        cells = part.X.copy(deep=False)
        cells[LABEL] = part.y.array
        return Survey(
            self._sampler(cells).of_part(number, cells, part.weights),
            pd.Series(np.bincount(ids.codes, minlength=len(ids.names)), ids.names),
            ((ids.names[0], ids.names[-1]) if len(cells) else (),),
            (part.name,),
            part.y.name,
        )

    def joined(self, *surveys: Survey) -> Survey:
        sizes = pd.concat([each.sizes for each in surveys]).groupby(level=0).sum()
        limits.require_at_most(len(sizes), limits.TASKS, "tasks", f"Is {self.task!r} a row id?")
        return Survey(
            self._sampler(surveys[0].sample.cells).joined(*(each.sample for each in surveys)),
            sizes,
            tuple(span for each in surveys for span in each.spans),
            tuple(name for each in surveys for name in each.names),
            surveys[0].label,
        )

    def _sampler(self, cells: pd.DataFrame) -> Sampler:
        levels = find_task_columns(cells.drop(columns=LABEL), self.task)
        classes: dict[Hashable, int] = {LABEL: limits.CLASSES} if self.has_classes else {}
        return Sampler(self.parts, classes, levels)


sizeof.register((Part, Training), bytes_in)


def coded_runs(
    parts: Sequence[Delayed], found: Survey, sample: Training
) -> tuple[Training, list[Delayed]]:
    """The survey's sample and the lazy runs, both with the effects of any codes in all the rows."""
    if not sample.table.schema.coded:
        return sample, runs_of_tasks(parts, found, sample.table)
    schema = with_every_code(parts, sample.table.schema)
    codes = codes_of(schema, schema.read(sample.frame))[sample.origins]
    sample = replace(sample, table=replace(sample.table, schema=schema), codes=codes)
    runs = kept(runs_of_tasks(parts, found, sample.table))
    coder = Coder.learn(sample, as_shards(runs)).rescaled(sample)
    return coder(sample), [later(coder)(run) for run in runs]


def runs_of_tasks(parts: Sequence[Delayed], found: Survey, table: TableEncoder) -> list[Delayed]:
    """A lazy, merged `Training` for each run of whole tasks, in the order of the tasks."""
    sizes = found.sizes[list(table.tasks)].to_numpy()
    cuts = _cuts(sizes, len(table.encoder.inputs))
    pieces: list[list[Delayed]] = [[] for _ in cuts[1:]]
    for part, span in zip(parts, found.spans, strict=True):
        if span:
            first, last = np.searchsorted(cuts, [table.sources[t] for t in span], "right") - 1
            split = later(_split, table, cuts[first : last + 2])(part)
            for k, run in enumerate(pieces[first : last + 1]):
                run.append(later(getitem)(split, k))
    expected = np.split(sizes, cuts[1:-1])
    return [later(_run, table, own)(*run) for own, run in zip(expected, pieces, strict=True)]


def joined(trainings: Sequence[Training]) -> Training:
    arrays = {name: [getattr(each, name) for each in trainings] for name in BY_ROW}
    starts = np.cumsum([0, *(len(each.frame) for each in trainings)])
    arrays["origins"] = [each.origins + starts[k] for k, each in enumerate(trainings)]
    frame = stacked([each.frame for each in trainings])
    return Training(
        trainings[0].table, frame, **{n: np.concatenate(own) for n, own in arrays.items()}
    )


def _cuts(sizes: Indices, inputs: int) -> Indices:
    """Where the runs start and, last, end. Every worker thread gets equally many."""
    threads, starts = worker_threads(), np.append(0, np.cumsum(sizes))
    count = threads * ceil(starts[-1] * (inputs + OTHER_CELLS) / RUN_CELLS / threads)
    return np.unique(np.searchsorted(starts, np.linspace(0, starts[-1], count + 1)))


def _tasks(table: TableEncoder, part: Part) -> Indices:
    ids = read_task_ids(part.X, table.schema.levels)
    return np.array([*(table.sources.get(name, -1) for name in ids.names), -1])[ids.codes]


def _split(table: TableEncoder, cuts: Indices, part: Part) -> list[Part]:
    runs = np.searchsorted(cuts, _tasks(table, part), "right") - 1
    require(np.all((runs >= 0) & (runs < len(cuts) - 1)), _CHANGED)
    return [part[runs == run] for run in range(len(cuts) - 1)] if cuts[2:].size else [part]


def _run(table: TableEncoder, sizes: Indices, *parts: Part) -> Training:
    require(sum(len(part.X) for part in parts) == sizes.sum(), _CHANGED)
    whole = joined([_encoded(table, part) for part in parts if len(part.X)])
    require(np.array_equal(np.bincount(whole.tasks - whole.tasks.min()), sizes), _CHANGED)
    return whole.merged()


def _encoded(table: TableEncoder, part: Part) -> Training:
    X, rows = part.X, np.arange(len(part.X))
    with prefixing_errors(f"In {part.name}"):
        values = table.schema.read(X)
        labels, offsets = table.outcome.read(part.y, X.index), table.offsets(X)
    by_row = table.encoder(values, np.float32), _tasks(table, part), labels, part.weights, offsets
    return Training(table, X, rows, *by_row, codes_of(table.schema, values))
