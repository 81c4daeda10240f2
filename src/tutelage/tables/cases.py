"""Rows as `adapt` takes them: each with its task, and perhaps with an id and a label."""

from dataclasses import replace
from typing import Any

import pandas as pd

from tutelage._words import notice, quoted
from tutelage.preprocessing.text_matching import FORMULA_START
from tutelage.preprocessing.values import as_text
from tutelage.tables.parsing.missing import is_missing_name
from tutelage.tables.rows import Rows
from tutelage.tables.table import by_table, joined_text

UNNAMED_LABEL = "label"  # the column of a model whose labels had no name at fit


def label_column(rows: Rows, label: str | None) -> str:
    return label or rows.schema.label or UNNAMED_LABEL


def some_labels(rows: Rows, classes: Any, label: str | None) -> pd.Series:
    """The labels that there are, indexed as `rows.X`. A file may have none."""
    name, parts = label_column(rows, label), []
    for table, own in zip(
        rows.tables, by_table(rows.tables, rows.X.index.to_series()), strict=True
    ):
        if label or table.find(name):
            found = replace(rows, tables=[table]).labels(classes, name)
            parts.append(found.set_axis(own[found.index]))
        else:
            notice(
                f"{table.path} has no column {quoted(name)}, so its rows are taken without labels. "
                "If another column holds them, name it with --label."
            )
    return pd.concat(parts) if parts else pd.Series(dtype=object)


def require_tasks(rows: Rows) -> None:
    if rows.task is not None:
        blank = rows.X[rows.schema.task].isna()
        _refuse(rows, rows.task, blank, "is no task id. Say which task the row is from.")


def read_cases(rows: Rows, column: str) -> pd.Series:
    """Each row's id, which no other row of its task may have."""
    ids = joined_text([(table, table.require(column)) for table in rows.tables])
    blank = is_missing_name(ids, rows.tables[0].options)
    _refuse(rows, column, blank, "is an empty id. Give every case its own.")
    # A sheet that we wrote has an apostrophe before an id that looks like a formula.
    ids = ids.str.replace(f"^'({FORMULA_START})", r"\1", regex=True).map(as_text)
    tasks = rows.X[rows.schema.task] if rows.schema.task else ""
    repeated = pd.DataFrame({"task": tasks, "id": ids}).duplicated()
    _refuse(rows, column, repeated, "is a repeated id within its task. Keep one row for each case.")
    return ids


def _refuse(rows: Rows, column: str, wrong: pd.Series, problem: str) -> None:
    for table, own in zip(rows.tables, by_table(rows.tables, wrong), strict=True):
        if own.any():
            raise table.fault(table.require(column), pd.Series(own, table.cells.index), problem)
