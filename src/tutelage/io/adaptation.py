"""The rows that a model adapts to: their labels, their tasks and the ids of their cases."""

from collections.abc import Collection, Sequence
from itertools import product

import pandas as pd

from tutelage._words import counted, listed, notice, quoted
from tutelage.io.columns.missing import is_missing_name
from tutelage.io.outcomes import Labels
from tutelage.io.rows import Rows, match_rows
from tutelage.io.table import Table, by_table, joined_text
from tutelage.parsing.text import FORMULA_START, match
from tutelage.parsing.values import as_text
from tutelage.preprocessing.tasks import ONLY_TASK, case_digest

UNNAMED_LABEL = "label"  # the column of a model whose labels had no name at fit
MOST_LETTERS_TRIED = 6  # in every mix of cases; an id with more is tried in the three usual ones


def label_column(rows: Rows, label: str | None) -> str:
    return label or rows.schema.label or UNNAMED_LABEL


def some_labels(rows: Rows, labels: Labels, label: str | None) -> pd.Series:
    """The labels that there are, indexed as `rows.X`. A file may have none."""
    name, parts = label_column(rows, label), []
    for table, own in zip(
        rows.tables, by_table(rows.tables, rows.X.index.to_series()), strict=True
    ):
        if label or table.find(name):
            found = labels.read([table], name)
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
    tasks = rows.X[rows.schema.task] if rows.schema.task else pd.Series(ONLY_TASK, ids.index)
    match_case = rows.tables[0].options.match_case
    repeated = pd.DataFrame(
        {"task": tasks, "id": ids if match_case else ids.str.lower()}
    ).duplicated()
    advice = "Keep one row for each case, or give --match-case if letter case tells them apart."
    _refuse(rows, column, repeated, f"is a repeated id within its task. {advice}")
    if match_case:
        return ids
    return pd.Series([_as_known(i, rows.cases.get(t, ())) for i, t in zip(ids, tasks, strict=True)])


def _as_known(text: str, digests: Collection[int]) -> str:
    """The id in the letter case that the model knows. It keeps only digests, so each is tried."""
    if not digests:
        return text
    letters = [sorted({letter.lower(), letter.upper()}) for letter in text]
    is_short = sum(len(cases) - 1 for cases in letters) <= MOST_LETTERS_TRIED
    others = (
        map("".join, product(*letters)) if is_short else (text.upper(), text.lower(), text.title())
    )
    return next((each for each in (text, *others) if case_digest(each) in digests), text)


def _refuse(rows: Rows, column: str, wrong: pd.Series, problem: str) -> None:
    for table, own in zip(rows.tables, by_table(rows.tables, wrong), strict=True):
        if own.any():
            raise table.fault(table.require(column), pd.Series(own, table.cells.index), problem)


def labels_for(
    data: Rows, tables: Sequence[Table], labels: Labels, label: str | None, ignore: Sequence[str]
) -> tuple[pd.DataFrame, pd.Series]:
    """The rows of the tables that have a label and belong to a task of `data`."""
    parts = [_labels_in(table, data, labels, label, ignore) for table in tables]
    X, y = (pd.concat(side, ignore_index=True) for side in zip(*parts, strict=True))
    return X, y


def _labels_in(
    table: Table, data: Rows, labels: Labels, label: str | None, ignore: Sequence[str]
) -> tuple[pd.DataFrame, pd.Series]:
    column = data.schema.task
    tasks = list(data.X[column].dropna().unique()) if column else []
    task = data.task if data.task and table.find(data.task) else None
    others = [*ignore, label] if label else ignore
    X, y = match_rows([table], data.schema, tasks, task, others).labelled(labels, label)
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
