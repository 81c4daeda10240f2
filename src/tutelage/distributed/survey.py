"""The first pass over a table in parts: the size of each task, and a weighted sample of the rows.

The sample holds each column's extremes, a gap if there is one, and every category. So what is
learned from it about columns, classes and tasks is what the whole table would teach. Codes are too
many for that, and are counted apart.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tutelage import _limits as limits
from tutelage._words import require
from tutelage.distributed.parts import Part, blamed_on
from tutelage.distributed.shards import Delayed, computed, later
from tutelage.gp.arrays import Array, Indices, Mask
from tutelage.outcomes.base import read_labels
from tutelage.parsing.values import declared_order, text_codes
from tutelage.preprocessing.columns import MOST_REMEMBERED, listed_levels
from tutelage.preprocessing.schema import Schema, find_task_columns
from tutelage.preprocessing.training import read_sources
from tutelage.preprocessing.weights import HEAVIEST, LIGHTEST

MOST_ROWS, LEAST_ROWS, MOST_CELLS = 50_000, 2_000, 2**22
SPARE = 3  # a part sends so many times its share, since parts differ in size
FAN_IN = 8
EXAMPLES = 2  # of each value, so that one that recurs is seen to
MOST_COUNTED = 2**20  # texts of one column; past that, the rarest so far are forgotten

LABEL = 0  # the label's column in a sample; the names of X's columns are all text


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
        threshold = np.partition(priorities, -size - 1)[-size - 1]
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
        with blamed_on(part.name):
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
