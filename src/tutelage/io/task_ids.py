"""Each row's task: from a column, or else from the name of its file."""

from collections.abc import Collection, Sequence
from itertools import pairwise

import pandas as pd

from tutelage._words import nearest, quoted
from tutelage.io.columns.missing import is_missing_name
from tutelage.io.table import TEXT, Table, by_table
from tutelage.parsing.text import fold, match, unify
from tutelage.preprocessing.tasks import split_path

# A spare column whose name is this like the task's is taken for a misspelling of it.
MISSPELLING_LIKENESS = 0.7


def read_tasks(
    tables: Sequence[Table], levels: Sequence[str], known: Collection[str] = ()
) -> list[pd.Series]:
    """For each level, the ids of all the rows, spelt as in the known tasks; NA where empty."""
    paths = [split_path(task, len(levels)) for task in known]
    paths = [path for path in paths if len(path) == len(levels)]  # a fixed model's others are not
    ids = [
        _read_level(tables, name, dict.fromkeys(path[depth] for path in paths))
        for depth, name in enumerate(levels)
    ]
    for outer, inner in pairwise(ids):
        problem = f"is empty, but {quoted(inner.name)} is not. A task is its whole path."
        refuse_rows(tables, str(outer.name), outer.isna() & inner.notna(), problem)
    return ids


def refuse_rows(tables: Sequence[Table], column: str, wrong: pd.Series, problem: str) -> None:
    """Name the first wrong cell of a column that runs through all the tables."""
    for table, own in zip(tables, by_table(tables, wrong), strict=True):
        if own.any():
            raise table.fault(table.require(column), pd.Series(own, table.cells.index), problem)


def _read_level(tables: Sequence[Table], name: str, known: Collection[str]) -> pd.Series:
    _check_stems([table for table in tables if table.find(name) is None], name)
    ids = pd.concat([_ids(table, name) for table in tables], ignore_index=True).rename(name)
    options = tables[0].options
    missing = is_missing_name(ids, options) & ~ids.isin(list(known))
    ids = ids.mask(missing)
    return unify(ids, options.match_case, match(ids.dropna().unique(), known, options.match_case))


def check_spelling(table: Table, name: str, spare: Sequence[str]) -> None:
    """Before a file counts as one task, make sure that its task column is not just misspelt."""
    if table.find(name) is not None:
        return
    longer = (column for column in spare if fold(name) in fold(column).replace("_", " ").split())
    if close := nearest(name, spare, MISSPELLING_LIKENESS) or next(longer, None):
        raise ValueError(
            f"{table.path} has no column {quoted(name)}. Did you mean {quoted(close)}? Give "
            f"--task {quoted(close)} if so, or --ignore {quoted(close)} if the file is one task."
        )


def _ids(table: Table, name: str) -> pd.Series:
    column = table.find(name)
    return table.text(column) if column else pd.Series(table.stem, table.cells.index, dtype=TEXT)


def _check_stems(tables: Sequence[Table], name: str) -> None:
    seen: dict[str, Table] = {}
    for table in tables:
        first = seen.setdefault(fold(table.stem, table.options.match_case), table)
        if first is not table:
            raise ValueError(
                f"{first.path} and {table.path} have no column {quoted(name)}, so both would be "
                f"the task {quoted(table.stem)}. Rename one, or add the column."
            )
