"""Rows for a fitted model: the columns, types and spellings that it learned at `fit`.

A row's task comes from a column, or else from the name of its file. Rows to adapt to also have
labels, and may have ids.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, product

import numpy as np
import pandas as pd

from tutelage._progress import track
from tutelage._words import counted, listed, nearest, notice, quoted, require
from tutelage.io.features import read_column
from tutelage.io.numbers import decimal_mark, exact_numbers, has_codes, holds_durations
from tutelage.io.outcomes import EXPOSURE, Labels, read_measurements
from tutelage.io.table import TEXT, Table, by_table, is_missing_name, joined_text, parts_of
from tutelage.parsing.text import FORMULA_START, fold, match, unify
from tutelage.parsing.values import as_text
from tutelage.preprocessing.columns import domain_message
from tutelage.preprocessing.schema import Schema
from tutelage.preprocessing.tasks import case_digest, levels_of, read_task_ids, split_path

# A spare column whose name is this like the task's is taken for a misspelling of it.
MISSPELLING_LIKENESS = 0.7

FILE = "file"  # a level of nested tasks that is each file's name
UNNAMED_LABEL = "label"  # the column of a model whose labels had no name at fit
MOST_LETTERS_TRIED = 6  # in every mix of cases; an id with more is tried in the three usual ones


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
        if not (is_file_level(name, given) or any(table.find(name) for table in tables)):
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
        X[column.name] = read_column(parts_of(tables, column.name), column)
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
        if not is_file_level(name, levels):
            check_spelling(table, name, spare)


def is_file_level(name: str, levels: Sequence[str]) -> bool:
    return name == FILE and len(levels) > 1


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
            fault = "have the same name" if name == FILE else f"have no column {quoted(name)}"
            raise ValueError(
                f"{first.path} and {table.path} {fault}, so both would be the task "
                f"{quoted(table.stem)}. Rename one{'' if name == FILE else ', or add the column'}."
            )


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
    ids = joined_text(parts_of(rows.tables, column))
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
    require(
        not is_file_level(column, levels),
        f"The rows to predict are of {listed(ids)}, by their files' names. Name {table.path} after "
        "the one that its labels are for.",
    )
    raise ValueError(
        f"{table.path} has no column {quoted(column)}, and the rows to predict are of "
        f"{listed(tasks) or 'no task'}. Add that column, to say which task its labels are for."
    )
