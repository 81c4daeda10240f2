"""The labelled rows of users' files, as the X and y that `fit` and `evaluate` take."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from tutelage import _limits as limits
from tutelage._progress import track
from tutelage._words import counted, listed, notice, quoted, require, suggestion
from tutelage.io.features import Values, learn_column
from tutelage.io.formats import is_parquet
from tutelage.io.missing import is_missing_name
from tutelage.io.notes import (
    looks_like_id,
    note_features,
    note_leaks,
    note_similar_names,
    note_value_labels,
)
from tutelage.io.options import OutcomeKind
from tutelage.io.outcomes import (
    EXPOSURE,
    WEIGHT,
    Labels,
    learn_follow_up,
    learn_labels,
    learn_measurements,
    read_measurements,
)
from tutelage.io.rows import FILE, check_spelling, is_file_level, read_tasks
from tutelage.io.table import OBJECT, UNNAMED, Parts, Table, by_table
from tutelage.parsing.values import is_nested
from tutelage.preprocessing.columns import Column
from tutelage.preprocessing.tasks import levels_of, read_task_ids

DEFAULT_TASK = "task"


class TrainingSet(NamedTuple):
    X: pd.DataFrame
    y: pd.Series
    levels: tuple[str, ...]  # the names of X's task columns, outermost first
    columns: Sequence[Column]  # each feature's kind and notation, which X's types do not show
    tables: Sequence[Table]  # with only the rows that X has
    exposure: str | None  # the name of X's exposure column
    weights: pd.Series | None
    measurements: tuple[Column, ...]  # how a numeric label and the exposure were written
    labels: Labels
    censored: str | None = None  # the event that the user said marks a censored row

    @property
    def outcome(self) -> OutcomeKind:
        return self.labels.outcome

    @property
    def task(self) -> str | list[str]:
        """As an estimator takes it."""
        return list(self.levels) if self.levels[1:] else self.levels[0]


class Roles(NamedTuple):
    """What the user has said of the columns."""

    task: str | Sequence[str] | None
    label: str
    ignore: Sequence[str] = ()
    categories: Sequence[str] = ()
    outcome: OutcomeKind | None = None
    exposure: str | None = None
    weight: str | None = None
    classes: str | None = None  # in their order, with commas between
    event: str | None = None  # if the label is a time
    censored: str | None = None

    def with_follow_up(self, time: str | None, event: str | None, censored: str | None) -> "Roles":
        """With --time and --event, which are given in place of --label."""
        if not (time or event or censored):
            if not self.label:
                raise ValueError("Missing option --label, or --time with --event.")
            return self
        if not (time and event):
            raise ValueError("The time to an event needs both --time and --event.")
        others = {name: getattr(self, name) for name in ("label", "exposure", "classes")}
        others["outcome"] = self.outcome not in (None, OutcomeKind.TIME)
        if flag := next((name for name, given in others.items() if given), None):
            raise ValueError(f"--{flag} cannot go with --time and --event. Leave it out.")
        return self._replace(label=time, event=event, censored=censored)

    def training_set(self, tables: Sequence[Table]) -> TrainingSet:
        """Type the columns, but for `categories`, of the rows that have a label and any weight."""
        label, exposure, weight, event = self.label, self.exposure, self.weight, self.event
        given = levels_of(self.task)
        roles = {"label": label, "exposure": exposure, "weight": weight, "event": event}
        _check_roles(tables[0], [*(("task", level) for level in given), *roles.items()])
        tables = _weighted(tables, weight) if weight else tables
        if event:
            y, labels = learn_follow_up(tables, label, event, self.censored)
        else:
            y, labels = learn_labels(tables, label, self.outcome, bool(exposure), self.classes)
        tables, y = _labelled(tables, y.index, label), y.reset_index(drop=True)
        others = (*self.ignore, *filter(None, [exposure, weight, event]))
        ignored = [_spelt(tables, name) for name in others]
        levels = _task_names(tables, given, label, ignored)
        forced = {_spelt(tables, name) for name in self.categories}
        ids = pd.DataFrame({cells.name: cells.array for cells in read_tasks(tables, levels)})
        _check_tasks(tables, ids)
        for table in tables:
            note_similar_names(table, table.beside(ignored))
        features, columns = {}, []
        for parts in track(_features(tables, [*levels, label, *ignored]), "Reading columns"):
            values, column = _read_feature(parts, any(name in forced for _, name in parts))
            features[column.name] = values
            columns.append(column)
        note_features(features, forced)
        note_leaks(features, y.map(lambda cell: cell.cause is None).rename(event) if event else y)
        X, measured = pd.DataFrame({**ids, **features}), labels.measurements
        if exposure:
            exposures, written = learn_measurements(tables, exposure, EXPOSURE)
            X[written.name], exposure, measured = exposures, written.name, (*measured, written)
        weights = read_measurements(tables, weight, WEIGHT) if weight else None
        censored = self.censored and labels.censored
        return TrainingSet(
            X, y, levels, columns, tables, exposure, weights, measured, labels, censored
        )


def _check_roles(table: Table, names: Sequence[tuple[str, str | None]]) -> None:
    roles: dict[str, str] = {}
    for role, name in names:
        if column := name and table.find(name):
            both = f"both the {roles.get(column)} and the {role}"
            both = "two levels of the task" if roles.get(column) == role else both
            require(column not in roles, f"{quoted(column)} cannot be {both}.")
            roles[column] = role


def _check_tasks(tables: Sequence[Table], ids: pd.DataFrame) -> None:
    name, advice = ids.columns[-1], "Name the column of sites or groups with --task."
    tasks = read_task_ids(ids, list(ids))
    limits.require_at_most(len(tasks.names), limits.TASKS, f"tasks in {quoted(name)}", advice)
    if looks_like_id(pd.Categorical(tasks.codes), name):
        notice(f"Nearly every row has its own task in {quoted(name)}. {advice}")
    if len(ids.columns) == 1 and not any(is_parquet(table.path) for table in tables):
        homes = np.concatenate(list(map(np.unique, by_table(tables, pd.Series(tasks.codes)))))
        if shared := [tasks.names[code] for code in np.flatnonzero(np.bincount(homes) > 1)]:
            notice(
                f"Several files have {listed(shared, 3)} in {quoted(name)}, and each is taken as "
                f"one task. If every file numbers its own, give --task {FILE} --task {name}."
            )


def _weighted(tables: Sequence[Table], weight: str) -> list[Table]:
    """The tables without their rows of no weight."""
    present = by_table(tables, read_measurements(tables, weight, WEIGHT, gaps=True) != 0)
    kept = [table.rows(rows) for table, rows in zip(tables, present, strict=True) if rows.any()]
    if not kept:
        raise ValueError(f"Every weight in {quoted(weight)} is zero, which leaves no rows.")
    return kept


def _read_feature(parts: Parts, as_category: bool) -> tuple[Values, Column]:
    for table, name in parts:
        if not as_category and table.dtypes[name] == OBJECT and is_nested(table.cells[name]):
            raise ValueError(
                f"{table.place(name)} is nested: it holds lists or records. Give "
                f"each of their parts a column of its own, or give --ignore {quoted(name)}."
            )
    values, column = learn_column(parts, as_category)
    for table, name in parts:
        if column.kind == "number" and name in table.codes:
            note_value_labels(table, name)
    return values, column


def _labelled(tables: Sequence[Table], positions: pd.Index, label: str) -> list[Table]:
    kept, every = [], pd.RangeIndex(sum(len(table.cells) for table in tables))
    has_label = every.to_series().isin(positions)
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


def _task_names(
    tables: Sequence[Table], given: Sequence[str], label: str, ignored: list[str]
) -> tuple[str, ...]:
    """As the files spell them. A file that lacks a column stands for it by its name."""
    names = []
    for name in given or [DEFAULT_TASK]:
        columns = [table.find(name) for table in tables]
        is_optional = not given or is_file_level(name, given)
        for table, column in zip(tables, columns, strict=True):
            if column:
                _check_task_column(table, column, label)
            elif not is_optional:
                if len(tables) == 1:
                    table.require(name)
                check_spelling(table, name, table.beside([label, *given, *ignored]))
        if not (any(columns) or is_optional):
            raise ValueError(
                f"No file has the column {quoted(name)}. {suggestion(name, tables[0].names)} If "
                + (
                    f"each file is one such group, give --task {FILE} in its place."
                    if given[1:]
                    else "each file is one task, leave out --task."
                )
            )
        names.append(next(filter(None, columns), name))
    if not given and not any(columns):
        if len(tables) == 1:
            notice(f"With no --task, all rows are one task, {quoted(tables[0].stem)}.")
        elif is_parquet(tables[0].path):  # whose files are often parts of one table
            notice(f"With no --task, each file is a task: {listed(each.stem for each in tables)}.")
    return tuple(names)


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
