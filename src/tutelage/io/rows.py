"""Rows for a fitted model: the columns, types and spellings that it learned at `fit`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from tutelage._progress import track
from tutelage._words import counted, listed, notice, quoted, require
from tutelage.io.columns.features import read_column
from tutelage.io.columns.numeric import decimal_mark, exact_numbers, has_codes
from tutelage.io.columns.temporal import holds_durations
from tutelage.io.outcomes import EXPOSURE, Labels, read_measurements
from tutelage.io.table import Table, by_table
from tutelage.io.task_ids import check_spelling, read_tasks
from tutelage.parsing.text import fold, match
from tutelage.preprocessing.domain import domain_message
from tutelage.preprocessing.schema import Schema
from tutelage.preprocessing.tasks import levels_of


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows of some files, and beside them, row for row, the frame that the model reads."""

    tables: Sequence[Table]
    X: pd.DataFrame
    schema: Schema
    levels: tuple[str, ...]  # what these files call the task's columns, outermost first
    cases: Mapping[str, Collection[int]] = field(default_factory=dict)  # each task's, as digests

    @property
    def ids(self) -> dict[str, pd.Series]:
        """Each level's ids, by what the files call it."""
        return {
            name: self.X[own] for name, own in zip(self.levels, self.schema.levels, strict=True)
        }

    def as_written(self, typed: bool = False) -> pd.DataFrame:
        """The users' own cells. If `typed`, number columns hold numbers and not their text."""
        spellings: dict[str, str] = {}
        frames = [
            table.cells.rename(columns=_names_like(table, spellings)) for table in self.tables
        ]
        frame = pd.concat(map(_ready_to_join, frames) if frames[1:] else frames, ignore_index=True)
        if typed:
            numbers = self._numbers(frame)
            frame = pd.DataFrame({name: numbers.get(name, cells) for name, cells in frame.items()})
        elif frames[1:] and len(set(map(decimal_mark, self.tables)) - {None}) > 1:
            notice("The files' decimal marks differ, and text keeps both. Write .xlsx for numbers.")
        for name, ids in reversed(self.ids.items()) if self.tables[1:] else ():
            self._name_the_tasks(frame, spellings.get(fold(name), name), ids)
        return frame

    def labelled(self, labels: Labels, label: str | None) -> tuple[pd.DataFrame, pd.Series]:
        """The rows of X that have a label, and those labels."""
        label = label or self.schema.label
        if label is None:
            raise ValueError("The model does not know the label's column. Name it with --label.")
        y = labels.read(self.tables, label)
        files = ", ".join(str(table.path) for table in self.tables)
        if y.empty:
            raise ValueError(f"No row of {files} has a label. Fill in some of {quoted(label)}.")
        if len(y) < len(self.X):
            notice(f"{files}: {len(y):,} of {counted(len(self.X), 'row')} have a label.")
        return self.X.loc[y.index], y

    def _numbers(self, frame: pd.DataFrame) -> dict[str, pd.Series]:
        """The model's number columns, and those others of text files that lose nothing by it."""
        first = self.tables[0]
        numbers = {}
        for column in (column for column in self.schema.columns if column.kind == "number"):
            cells = frame[first.require(column.name)]
            stored = cells.dtype.kind in "iuf" or any(
                holds_durations(table, table.require(column.name)) for table in self.tables
            )
            if not stored and self.X[column.name].dtype.kind == "f" and not has_codes(cells):
                numbers[cells.name] = self.X[column.name]
        if self.schema.exposure is not None:
            numbers[first.require(self.schema.exposure)] = self.X[self.schema.exposure]
        if all(table.dialect for table in self.tables):
            for name in first.beside([*self.schema.names, *self.levels]):
                if name in frame and (exact := exact_numbers(frame[name], first)) is not None:
                    numbers[name] = exact
        return numbers

    def _name_the_tasks(self, frame: pd.DataFrame, name: str, ids: pd.Series) -> None:
        """Rows from several files can be told apart only if each says which task it is."""
        if name not in frame:
            frame.insert(0, name, ids)
        elif not all(table.find(name) for table in self.tables):
            frame[name] = frame[name].astype(object).fillna(ids)


def match_rows(
    tables: Sequence[Table],
    schema: Schema,
    known_tasks: Collection[str],
    task: str | Sequence[str] | None = None,
    ignore: Sequence[str] = (),
) -> Rows:
    """Read the model's columns. `task` gives the task's, if these files call them otherwise."""
    features = [column.name for column in schema.columns]
    given = levels_of(task)
    for name in given:
        if not any(table.find(name) for table in tables):
            tables[0].require(name)
    require(
        not (given and schema.levels) or len(given) == len(schema.levels),
        f"The model reads its tasks from {listed(schema.levels)}. Give --task once for each, in "
        "that order.",
    )
    levels = (given or schema.levels) if schema.levels else ()
    if needed := match(ignore, features):
        notice(f"The model reads {listed(needed.values())} despite --ignore. Ignore it at fit.")
    for table in tables:
        others = [*ignore, *levels, *filter(None, [schema.label, schema.exposure])]
        _check_columns(table, features, levels, others)
    X = dict(zip(schema.levels, read_tasks(tables, levels, known_tasks), strict=True))
    for column in track(schema.columns, "Reading columns"):
        parts = [(table, table.require(column.name)) for table in tables]
        X[column.name] = read_column(parts, column)
    if schema.exposure is not None:
        role = EXPOSURE.as_at_fit(schema.exposure, schema.measurements)
        X[schema.exposure] = read_measurements(tables, schema.exposure, role)
    frame = pd.DataFrame(X)[list(schema.names)]
    _warn_of_blank_rows(tables, frame[features].isna().all(axis=1))
    _warn_outside_domain(tables, schema, frame)
    return Rows(tables, frame, schema, levels)


def _check_columns(
    table: Table, features: list[str], levels: Sequence[str], others: list[str]
) -> None:
    spare = table.beside([*features, *others])
    for name in features:
        table.require(name, spare)
    for name in levels:
        check_spelling(table, name, spare)


def _warn_outside_domain(tables: Sequence[Table], schema: Schema, frame: pd.DataFrame) -> None:
    """The model's own warning, with each row named by its file and its number there."""
    if found := schema.out_of_domain(frame):
        notice(domain_message(found, [_place(tables, item.rows[0]) for item in found]))


def _place(tables: Sequence[Table], position: int) -> str:
    for table in tables:
        if position < len(table.cells):
            break
        position -= len(table.cells)
    return f"row {table.cells.index[position]} of {table.path}"


def _warn_of_blank_rows(tables: Sequence[Table], blank: pd.Series) -> None:
    for table, rows in zip(tables, by_table(tables, blank), strict=True):
        if rows.any():
            notice(
                f"{table.path} has {counted(int(rows.sum()), 'row')} with every feature missing, "
                f"the first at row {table.cells.index[rows][0]}. Delete any that is not data."
            )


def _ready_to_join(cells: pd.DataFrame) -> pd.DataFrame:
    """Beside another file's gaps or fractions, whole numbers turn to floats, which merges ids."""
    whole = cells.select_dtypes(np.integer, exclude="timedelta")
    return cells.astype({name: object if has_codes(whole[name]) else "Int64" for name in whole})


def _names_like(table: Table, spellings: dict[str, str]) -> dict[str, str]:
    """Rename the columns as earlier files spell them, unless case tells two of them apart."""
    return {
        name: spellings.setdefault(fold(name), name)
        for name in table.names
        if table.find(fold(name)) == name
    }
