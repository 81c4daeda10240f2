"""Parquet files that a cluster's workers read, by the rules of any other table.

A sample settles each column's type here, and the workers then read every row as that type.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tutelage import _limits as limits
from tutelage.distributed.parts import Part
from tutelage.distributed.shards import Delayed, computed, later
from tutelage.distributed.survey import Sample, Sampler, in_a_tree
from tutelage.io.columns.features import read_column
from tutelage.io.formats.parquet import PARQUET, check_alike, group_sizes, keys_of, parquet_files
from tutelage.io.options import OutcomeKind, ReadOptions
from tutelage.io.outcomes import EXPOSURE, ROLES, WEIGHT, known_labels, read_measurements
from tutelage.io.reading import check_distinct, read_parquet_table
from tutelage.io.table import Table
from tutelage.io.task_ids import read_tasks
from tutelage.io.training_set import DEFAULT_TASK, Roles, TrainingSet
from tutelage.preprocessing.columns import MOST_REMEMBERED, Column

PIECE_CELLS = 2**22  # a piece ends with the row group that takes it past this


@dataclass(frozen=True)
class Piece:
    path: Path  # absolute, since workers start in folders of their own
    keys: dict[str, str] = field(default_factory=dict)
    groups: range = range(0)

    def read(self, options: ReadOptions) -> Table:
        return read_parquet_table(self.path, options, self.keys, self.groups)


def find_pieces(data: Sequence[Path], options: ReadOptions) -> tuple[list[Piece], int]:
    """The pieces of these files and folders, and how many rows they hold."""
    files = [file for path in data for file in _files(path.absolute())]
    check_distinct([file.path for file in files])
    heads = computed([later(_head, file, options)() for file in files])
    check_alike([(file.path, names) for file, (names, _) in zip(files, heads, strict=True)])
    pieces = [piece for file, head in zip(files, heads, strict=True) for piece in _cut(file, *head)]
    if not pieces:
        raise ValueError(f"The files in {data[0]} have no rows.")
    return pieces, sum(sum(sizes) for _, sizes in heads)


def _files(path: Path) -> list[Piece]:
    if path.is_dir():
        return [Piece(file, keys_of(file, path)) for file in parquet_files(path)]
    path.stat()
    if path.suffix.lower() not in PARQUET:
        raise ValueError(
            f"With --scheduler, the workers read Parquet files, and {path.name} is not one. Give "
            "a folder of them, or leave out --scheduler."
        )
    return [Piece(path)]


def _head(file: Piece, options: ReadOptions) -> tuple[list[str], list[int]]:
    """The names of a file's columns, and the rows of each of its row groups."""
    if not file.path.exists():
        raise ValueError(
            f"A worker cannot see {file.path}. Put the files where every worker finds them under "
            "the same path."
        )
    return file.read(options).names, group_sizes(file.path)


def _cut(file: Piece, names: list[str], sizes: list[int]) -> list[Piece]:
    starts = np.cumsum([0, *sizes])
    _, firsts = np.unique(starts[:-1] * len(names) // PIECE_CELLS, return_index=True)
    spans = pairwise([*firsts.tolist(), len(sizes)])
    return [replace(file, groups=range(a, b)) for a, b in spans if starts[b] > starts[a]]


class PartedSet(NamedTuple):
    sample: TrainingSet
    parts: list[Delayed]
    rows: int  # in the files, with a label or not


def parted_set(data: Sequence[Path], options: ReadOptions, roles: Roles) -> PartedSet:
    pieces, rows = find_pieces(data, options)
    sampler = _PieceSampler(len(pieces), options, roles)
    samples = [later(sampler.of_piece, number, piece)() for number, piece in enumerate(pieces)]
    (sample,) = computed([in_a_tree(sampler.joined, samples)])
    if not sample.total:
        raise ValueError(
            f"No row in {data[0]} has a label{' and a weight' if roles.weight else ''}."
        )
    with warnings.catch_warnings():
        # It would count only the sample's rows.
        warnings.filterwarnings("ignore", ".*: left out .* with no label")
        training = roles.training_set(_tables(sample, pieces, options))
    reader = _Reader.of(training, options, roles.weight)
    return PartedSet(training, [later(reader, piece)() for piece in pieces], rows)


@dataclass(frozen=True)
class _PieceSampler:
    """Samples cells as they are stored."""

    pieces: int
    options: ReadOptions
    roles: Roles

    def of_piece(self, number: int, piece: Piece) -> Sample:
        cells = _counted(piece.read(self.options), self.roles.label, self.roles.weight).cells
        return self._sampler(cells).of_part(number, cells, np.ones(len(cells)))

    def joined(self, *samples: Sample) -> Sample:
        return self._sampler(samples[0].cells).joined(*samples)

    def _sampler(self, cells: pd.DataFrame) -> Sampler:
        roles, table = self.roles, Table(Path(), cells, self.options)
        listed = dict.fromkeys([roles.label, *roles.categories], MOST_REMEMBERED)
        listed[roles.task or DEFAULT_TASK] = limits.TASKS
        return Sampler(self.pieces, {table.find(name): most for name, most in listed.items()})


def _tables(sample: Sample, pieces: Sequence[Piece], options: ReadOptions) -> list[Table]:
    files = sample.cells.groupby([str(pieces[part].path) for part in sample.parts])
    return [Table(Path(path), cells, options) for path, cells in files]


def _counted(table: Table, label: str, weight: str | None) -> Table:
    """Without the rows whose label is null or whose weight is zero."""
    table = table.rows(table.column(table.require(label)).notna().to_numpy())
    if weight is None or table.cells.empty:
        return table
    return table.rows((read_measurements([table], weight, WEIGHT, gaps=True) != 0).to_numpy())


@dataclass(frozen=True)
class _Reader:
    """Reads a piece as `training_set` read the sample."""

    options: ReadOptions
    blank: pd.DataFrame  # X, with no rows
    task: str
    tasks: tuple[str, ...]
    columns: tuple[Column, ...]
    label: str
    outcome: OutcomeKind
    classes: Any
    exposure: str | None
    weight: str | None
    measurements: tuple[Column, ...]

    @classmethod
    def of(cls, sample: TrainingSet, options: ReadOptions, weight: str | None) -> "_Reader":
        X = sample.X
        columns = tuple(
            replace(column, levels=tuple(X[column.name].cat.categories))
            if column.kind == "category"
            else column
            for column in sample.columns
        )
        return cls(
            options=options,
            blank=X.iloc[:0].copy(),
            task=sample.task,
            tasks=tuple(X[sample.task].unique()),
            columns=columns,
            label=str(sample.y.name),
            outcome=sample.outcome,
            classes=sample.y.unique() if sample.outcome == OutcomeKind.CLASSES else None,
            exposure=sample.exposure,
            weight=weight,
            measurements=sample.measurements,
        )

    def __call__(self, piece: Piece) -> Part:
        table = _counted(piece.read(self.options), self.label, self.weight)
        y = pd.Series() if table.cells.empty else self._labels(table)
        if y.empty:
            return Part(str(piece.path), self.blank, y.rename(self.label), np.empty(0))
        table = table.rows(table.cells.index.isin(y.index))
        weights = np.ones(len(y))
        if self.weight:
            weights = read_measurements([table], self.weight, WEIGHT).to_numpy(float)
        return Part(str(piece.path), self._X(table), y.rename(self.label), weights)

    def _labels(self, table: Table) -> pd.Series:
        """Of the rows that have one."""
        if self.classes is None:
            role = ROLES[self.outcome].as_at_fit(self.label, self.measurements)
            values = read_measurements([table], self.label, role, gaps=True)
            return values.set_axis(table.cells.index).dropna()
        codes = known_labels(table, self.label, self.classes)[lambda codes: codes >= 0]
        return pd.Series(self.classes[codes], codes.index, dtype=self.classes.dtype)

    def _X(self, table: Table) -> pd.DataFrame:
        X = {self.task: read_tasks([table], self.task, self.tasks).astype("category")}
        for column in self.columns:
            X[column.name] = read_column([(table, column.name)], column)
            if column.kind == "category":
                dtype = self.blank[column.name].dtype
                X[column.name] = X[column.name].astype(dtype if dtype.ordered else "category")
        if self.exposure:
            role = EXPOSURE.as_at_fit(self.exposure, self.measurements)
            X[self.exposure] = read_measurements([table], self.exposure, role)
        return pd.DataFrame(X).set_axis(table.cells.index)
