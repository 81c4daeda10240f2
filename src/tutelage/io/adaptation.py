"""The rows that a model adapts to: their labels, their tasks and the ids of their cases."""

from collections.abc import Collection, Sequence
from itertools import product

import pandas as pd

from tutelage._words import counted, listed, notice, quoted
from tutelage.io.columns.missing import is_missing_name
from tutelage.io.outcomes import Labels
from tutelage.io.rows import Rows, match_rows
from tutelage.io.table import Table, by_table, joined_text
from tutelage.io.task_ids import refuse_rows
from tutelage.parsing.text import FORMULA_START, match
from tutelage.parsing.values import as_text
from tutelage.preprocessing.tasks import case_digest, read_task_ids, split_path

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
    for name, ids in rows.ids.items():
        refuse_rows(rows.tables, name, ids.isna(), "is no task id. Say which task the row is from.")


def read_cases(rows: Rows, column: str) -> pd.Series:
    """Each row's id, which no other row of its task may have."""
    ids = joined_text([(table, table.require(column)) for table in rows.tables])
    blank = is_missing_name(ids, rows.tables[0].options)
    refuse_rows(rows.tables, column, blank, "is an empty id. Give every case its own.")
    # A sheet that we wrote has an apostrophe before an id that looks like a formula.
    ids = ids.str.replace(f"^'({FORMULA_START})", r"\1", regex=True).map(as_text)
    tasks = read_task_ids(rows.X, rows.schema.levels).by_row()
    match_case = rows.tables[0].options.match_case
    repeated = pd.DataFrame(
        {"task": tasks, "id": ids if match_case else ids.str.lower()}
    ).duplicated()
    advice = "Keep one row for each case, or give --match-case if letter case tells them apart."
    refuse_rows(rows.tables, column, repeated, f"is a repeated id within its task. {advice}")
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
    levels = data.schema.levels
    tasks = list(read_task_ids(data.X, levels).names) if levels else []
    given = data.levels if all(map(table.find, data.levels)) else None
    others = [*ignore, label] if label else ignore
    X, y = match_rows([table], data.schema, tasks, given, others).labelled(labels, label)
    if not levels:
        return X, y
    names = dict(zip(levels, given or levels, strict=True))
    if absent := [level for level in levels if not table.find(names[level])]:
        X = X.assign(**{level: _owner(table, tasks, levels, level) for level in absent})
    ids, column = pd.Series(read_task_ids(X, levels).by_row(), X.index), names[levels[-1]]
    belongs = ids.isin(tasks)
    strangers = listed(ids[~belongs].dropna().unique())
    if (nameless := ids.isna()).any():
        problem = (
            f"{table.path} has {counted(int(nameless.sum()), 'label')} with no task, the first at "
            f"row {table.cells.index[nameless.idxmax()]}. To use a label, fill in its "
            f"{quoted(column)}."
        )
        if nameless.all():
            raise ValueError(problem)
        notice(problem)
    if not belongs.any():
        raise ValueError(
            f"The labels in {table.path} are for {strangers}, but the rows to predict are of "
            f"{listed(tasks) or 'no task'}. Give both the same id in {quoted(column)}."
        )
    if strangers:
        notice(f"{table.path}: left out the labels of {strangers}, which has no rows to predict.")
    return X[belongs], y[belongs]


def _owner(table: Table, tasks: list[str], levels: Sequence[str], column: str) -> str:
    """The id of a file that lacks its column: the only one, or the one that it is named after."""
    ids = list(dict.fromkeys(split_path(task, len(levels))[levels.index(column)] for task in tasks))
    if len(ids) == 1:
        return ids[0]
    if named := match([table.stem], ids, table.options.match_case):
        return named[table.stem]
    raise ValueError(
        f"{table.path} has no column {quoted(column)}, and the rows to predict are of "
        f"{listed(tasks) or 'no task'}. Add that column, to say which task its labels are for."
    )
