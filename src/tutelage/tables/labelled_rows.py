"""The labelled rows that go with the rows to be predicted."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from tutelage._words import counted, listed, notice, quoted
from tutelage.preprocessing.text_matching import match
from tutelage.tables.rows import Rows, match_rows
from tutelage.tables.table import Table


def labels_for(
    data: Rows, tables: Sequence[Table], classes: Any, label: str | None, ignore: Sequence[str]
) -> tuple[pd.DataFrame, pd.Series]:
    """The rows of the tables that have a label and belong to a task of `data`."""
    parts = [_labels_in(table, data, classes, label, ignore) for table in tables]
    X, y = (pd.concat(side, ignore_index=True) for side in zip(*parts, strict=True))
    return X, y


def _labels_in(
    table: Table, data: Rows, classes: Any, label: str | None, ignore: Sequence[str]
) -> tuple[pd.DataFrame, pd.Series]:
    column = data.schema.task
    tasks = list(data.X[column].dropna().unique()) if column else []
    task = data.task if data.task and table.find(data.task) else None
    others = [*ignore, label] if label else ignore
    X, y = match_rows([table], data.schema, tasks, task, others).labelled(classes, label)
    if column is None:
        return X, y
    if table.find(task or column) is None:
        return X.assign(**{column: _owner(table, tasks, column)}), y
    belongs = X[column].isin(tasks)
    strangers = listed(X[column][~belongs].dropna().unique())
    if (nameless := X[column].isna()).any():
        problem = (
            f"{table.path} has {counted(int(nameless.sum()), 'label')} with no task, the first at "
            f"row {table.cells.index[nameless.idxmax()]}. To use a label, fill in its "
            f"{quoted(task or column)}."
        )
        if nameless.all():
            raise ValueError(problem)
        notice(problem)
    if not belongs.any():
        raise ValueError(
            f"The labels in {table.path} are for {strangers}, but the rows to predict are of "
            f"{listed(tasks) or 'no task'}. Give both the same id in {quoted(task or column)}."
        )
    if strangers:
        notice(f"{table.path}: left out the labels of {strangers}, which has no rows to predict.")
    return X[belongs], y[belongs]


def _owner(table: Table, tasks: list[str], column: str) -> str:
    """The task of a file with no task column: the only one, or the one that it is named after."""
    if len(tasks) == 1:
        return tasks[0]
    if named := match([table.stem], tasks, table.options.match_case):
        return named[table.stem]
    raise ValueError(
        f"{table.path} has no column {quoted(column)}, and the rows to predict are of "
        f"{listed(tasks) or 'no task'}. Add that column, to say which task its labels are for."
    )
