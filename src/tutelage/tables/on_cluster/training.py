"""The labelled rows of Parquet files, as lazy parts that `fit` takes."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tutelage import _limits as limits
from tutelage.cluster.parts import Part
from tutelage.cluster.sampling import Sample, Sampler, in_a_tree
from tutelage.cluster.shards import Delayed, computed, later
from tutelage.preprocessing.features.columns import MOST_REMEMBERED, Column
from tutelage.tables.labels import ROLES, known_labels
from tutelage.tables.measurements import EXPOSURE, WEIGHT, read_measurements
from tutelage.tables.on_cluster.pieces import Piece, find_pieces
from tutelage.tables.options import OutcomeKind, ReadOptions
from tutelage.tables.parsing.columns import read_column
from tutelage.tables.table import Table
from tutelage.tables.tasks import read_tasks
from tutelage.tables.training import DEFAULT_TASK, Roles, TrainingSet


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
