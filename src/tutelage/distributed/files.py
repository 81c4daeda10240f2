"""Parquet files that a cluster's workers read, by the rules of any other table.

A sample settles each column's type here, and the workers then read every row as that type.
"""

import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from tutelage.distributed.parts import Part, Sample, Sampler, in_a_tree
from tutelage.distributed.shards import Delayed, computed, later
from tutelage.io import ReadOptions
from tutelage.io.features import read_column
from tutelage.io.formats import check_alike, is_parquet, keys_of, parquet_files
from tutelage.io.formats.parquet import group_sizes
from tutelage.io.outcomes import EXPOSURE, WEIGHT, read_measurements
from tutelage.io.reading import check_distinct, read_parquet_table
from tutelage.io.rows import read_tasks
from tutelage.io.table import Table
from tutelage.io.training_set import DEFAULT_TASK, Roles, TrainingSet
from tutelage.preprocessing.columns import MOST_REMEMBERED
from tutelage.preprocessing.tasks import levels_of, read_task_ids

PIECE_CELLS = 2**22  # a piece ends with the row group that takes it past this


@dataclass(frozen=True)
class Piece:
    path: Path  # absolute, since workers start in folders of their own
    keys: dict[str, str] = field(default_factory=dict)
    groups: range = range(0)

    def read(self, options: ReadOptions, unread: Collection[str] = ()) -> Table:
        return read_parquet_table(self.path, options, self.keys, self.groups, unread)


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
    if not is_parquet(path):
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
    X, y = training.X, training.y
    blank = training._replace(X=X[:0].copy(), y=y[:0].copy(), tables=(), weights=None)
    read = partial(_read_piece, blank, read_task_ids(X, training.task).names, roles, options)
    return PartedSet(training, [later(read, piece)() for piece in pieces], rows)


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
        listed = dict.fromkeys([roles.event or roles.label, *roles.categories], MOST_REMEMBERED)
        levels = filter(None, map(table.find, levels_of(roles.task) or [DEFAULT_TASK]))
        return Sampler(
            self.pieces, {table.find(name): most for name, most in listed.items()}, tuple(levels)
        )


def _tables(sample: Sample, pieces: Sequence[Piece], options: ReadOptions) -> list[Table]:
    files = sample.cells.groupby([str(pieces[part].path) for part in sample.parts])
    return [Table(Path(path), cells, options) for path, cells in files]


def _counted(table: Table, label: str, weight: str | None) -> Table:
    """Without the rows whose label is null or whose weight is zero."""
    table = table.rows(table.cells[table.require(label)].notna().to_numpy())
    if weight is None or table.cells.empty:
        return table
    return table.rows((read_measurements([table], weight, WEIGHT, gaps=True) != 0).to_numpy())


def _read_piece(
    like: TrainingSet, known_tasks: Sequence[str], roles: Roles, options: ReadOptions, piece: Piece
) -> Part:
    """Read a piece as `training_set` read the sample, which is given without its rows."""
    unread = set(roles.ignore) - {*like.X.columns, like.y.name, roles.weight, roles.event}
    table = _counted(piece.read(options, unread), str(like.y.name), roles.weight)
    if table.cells.empty or (y := like.labels.read([table], str(like.y.name))).empty:
        return Part(str(piece.path), like.X, like.y, np.empty(0))
    table = table.rows(np.isin(np.arange(len(table.cells)), y.index))
    ids = read_tasks([table], like.levels, known_tasks)
    X = {name: cells.astype("category") for name, cells in zip(like.levels, ids, strict=True)}
    for column in like.columns:
        if column.kind == "category":
            dtype = like.X[column.name].dtype
            values = read_column(
                [(table, column.name)], replace(column, levels=tuple(dtype.categories))
            )
            X[column.name] = values.astype(dtype if dtype.ordered else "category")
        else:
            X[column.name] = read_column([(table, column.name)], column)
    if like.exposure:
        role = EXPOSURE.as_at_fit(like.exposure, like.measurements)
        X[like.exposure] = read_measurements([table], like.exposure, role)
    weights = read_measurements([table], roles.weight, WEIGHT) if roles.weight else np.ones(len(y))
    rows = table.cells.index
    return Part(
        str(piece.path), pd.DataFrame(X).set_axis(rows), y.set_axis(rows), np.asarray(weights)
    )
