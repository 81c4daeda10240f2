"""The labelled rows of users' files, as the X and y that `fit` and `evaluate` take."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from tutelage import _limits as limits
from tutelage._progress import track
from tutelage._words import counted, listed, notice, quoted
from tutelage.tables.labels import learn_labels
from tutelage.tables.parsing.columns import (
    Parts,
    infer_kind,
    looks_like_id,
    looks_like_measurement,
    read_column,
)
from tutelage.tables.parsing.missing import is_missing_name
from tutelage.tables.table import UNNAMED, Table, by_table
from tutelage.tables.tasks import check_spelling, read_tasks

DEFAULT_TASK = "task"


class TrainingSet(NamedTuple):
    X: pd.DataFrame
    y: pd.Series
    task: str  # the name of X's task column


def training_set(
    tables: Sequence[Table],
    task: str | None,
    label: str,
    ignore: Sequence[str] = (),
    categories: Sequence[str] = (),
) -> TrainingSet:
    """Type the columns of the rows that have a label. `categories` are not to be inferred."""
    labels = learn_labels([(table, table.require(label)) for table in tables])
    tables = _labelled(tables, labels.notna(), label)
    ignored = [_spelt(tables, name) for name in ignore]
    task = _task_name(tables, task, label, ignored)
    forced = {_spelt(tables, name) for name in categories}
    X = {task: read_tasks(tables, task)}
    advice = "Name the column of sites or groups with --task."
    limits.require_at_most(X[task].nunique(), limits.TASKS, f"tasks in {quoted(task)}", advice)
    if looks_like_id(X[task]):
        notice(f"Nearly every row has its own task in {quoted(task)}. {advice}")
    for parts in track(_features(tables, [task, label, *ignored]), "Reading columns"):
        is_forced = any(name in forced for _, name in parts)
        kind = "category" if is_forced else infer_kind(parts)
        values = read_column(parts, kind)
        _warn_of_doubts(values, is_forced)
        # The type tells the model that codes are meant as categories, however numeric they look.
        X[values.name] = values.astype("category") if kind == "category" else values
    y = labels.dropna().reset_index(drop=True)
    return TrainingSet(pd.DataFrame(X), y.astype(int if y.dtype.kind == "i" else object), task)


def _labelled(tables: Sequence[Table], has_label: pd.Series, label: str) -> list[Table]:
    kept = []
    for table, rows in zip(tables, by_table(tables, has_label), strict=True):
        if not rows.all():
            notice(
                f"{table.path}: left out {counted(int((~rows).sum()), 'row')} with no label in "
                f"{quoted(label)}, the first at row {table.cells.index[~rows][0]}."
            )
        if rows.any():
            kept.append(table.rows(rows))
    return kept


def _spelt(tables: Sequence[Table], name: str) -> str:
    """The name as the first file that has the column spells it."""
    found = filter(None, (table.find(name) for table in tables))
    return next(found, None) or tables[0].require(name)


def _task_name(tables: Sequence[Table], task: str | None, label: str, ignored: list[str]) -> str:
    if task is not None and len(tables) == 1:
        tables[0].require(task)
    name = task or DEFAULT_TASK
    for table in tables:
        if column := table.find(name):
            _check_task_column(table, column, label)
        elif task is not None:
            check_spelling(table, name, table.beside([label, *ignored]))
    if found := next(filter(None, (table.find(name) for table in tables)), None):
        return found
    if len(tables) == 1:
        notice(f"With no --task, all rows are one task, {quoted(tables[0].stem)}.")
    return name


def _check_task_column(table: Table, column: str, label: str) -> None:
    if column == table.find(label):
        raise ValueError(f"{quoted(column)} cannot be both the task and the label.")
    missing = is_missing_name(table.text(column), table.options)
    if missing.any():
        problem = "names no task. Each labelled row needs one: fill it in, or delete the row."
        raise table.fault(column, missing, problem)


def _features(tables: Sequence[Table], others: list[str]) -> list[Parts]:
    """The feature columns, which every file must have."""
    spare = [table.beside(others) for table in tables]
    if nameless := sorted({n for names in spare for n in names if n.startswith(UNNAMED)}):
        notice(f"Left out {counted(len(nameless), 'column')} with no name ({listed(nameless)}).")
    first, *rest = ([n for n in names if n not in nameless] for names in spare)
    if not first:
        raise ValueError(f"{tables[0].path} has no feature columns beside {listed(others)}.")
    limits.require_at_most(len(first), limits.FEATURES, "columns", "Keep those that matter.")
    for name in (name for names in rest for name in names):
        tables[0].require(name)
    return [[(table, table.require(name)) for table in tables] for name in first]


def _warn_of_doubts(values: pd.Series, is_forced: bool) -> None:
    name = quoted(values.name)
    if not is_forced and looks_like_measurement(values):
        notice(
            f"Column {name} is read as categories, such as {quoted(values.dropna().iloc[0])}. If "
            "it is a measurement, move the unit from its cells to its name."
        )
    elif looks_like_id(values):
        notice(f"Column {name} looks like a row id. If it is, leave it out with --ignore {name}.")
