"""Each row's task: from a column, or else from the name of its file."""

from collections.abc import Collection, Sequence

import pandas as pd

from tutelage._words import nearest, quoted
from tutelage.io.columns.missing import is_missing_name
from tutelage.io.table import TEXT, Table
from tutelage.parsing.text import fold, match, unify

# A spare column whose name is this like the task's is taken for a misspelling of it.
MISSPELLING_LIKENESS = 0.7


def read_tasks(tables: Sequence[Table], name: str, known: Collection[str] = ()) -> pd.Series:
    """The task ids of all the rows, NA where a cell is empty."""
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
