"""The labelled rows of users' files, as the X and y that `fit` and `evaluate` take.

A column that is read as it stands, but may not be what the user meant, gets a note.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from tutelage import _limits as limits
from tutelage._progress import track
from tutelage._words import counted, listed, notice, quoted, require, suggestion
from tutelage.gp.arrays import Array, Indices
from tutelage.io import OutcomeKind
from tutelage.io.features import MOST_CODES, Values, learn_column
from tutelage.io.formats import is_parquet
from tutelage.io.numbers import note_value_labels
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
from tutelage.io.table import (
    OBJECT,
    UNNAMED,
    Parts,
    Table,
    by_table,
    is_missing_name,
    only_rows,
    parts_of,
)
from tutelage.parsing.text import fold
from tutelage.parsing.values import is_nested
from tutelage.preprocessing.columns import Column
from tutelage.preprocessing.tasks import levels_of, read_task_ids

DEFAULT_TASK = "task"

FEWEST_ROWS_FOR_AN_ID = 20
# Distinct whole numbers that all have one length, of at least this many digits, are ids.
FEWEST_ID_DIGITS = 6
# So are those that rise from row to row by less than this on average.
MOST_ID_STEP = 100
# A column restates the label if it leaves this share of the label's variation, in this many rows.
LEAK_SHARE, LEAK_ROWS = 0.03, 5_000
# That is judged only where rows in random order vary this many times as much as sorted ones.
LEAST_CONTRAST = 10
PACKED_DATES = (1800_01_01, 2199_12_31)

_ID_WORDS = "id|uid|pid|mrn|ssn|(?:patient|subject|record|case|user|sample)(?:id|no)"
_ID_NAME = re.compile(rf"(?i:(^|[^a-z])({_ID_WORDS})($|[^a-z]))|[a-z]I[dD]$")
_COUNTER_NAME = re.compile(
    r"(?i)(^|[^a-z])(index|key|no|nr|num|number|row|serial|code|patient|subject|record|case)$"
)
_NUMBER_WITH_UNIT = re.compile(r"-?[0-9][-0-9., ]*?([^-0-9., ][^0-9]{0,11})")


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
            _note_similar_names(table, table.beside(ignored))
        features, columns = {}, []
        for parts in track(_features(tables, [*levels, label, *ignored]), "Reading columns"):
            values, column = _read_feature(parts, any(name in forced for _, name in parts))
            features[column.name] = values
            columns.append(column)
        _note_features(features, forced)
        _note_leaks(features, y.map(lambda cell: cell.cause is None).rename(event) if event else y)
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
    kept = only_rows(tables, read_measurements(tables, weight, WEIGHT, gaps=True) != 0)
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
    has_label = pd.Series(range(sum(len(table.cells) for table in tables))).isin(positions)
    for table, rows in zip(tables, by_table(tables, has_label), strict=True):
        if not rows.all():
            notice(
                f"{table.path}: left out {counted(int((~rows).sum()), 'row')} with no label in "
                f"{quoted(label)}, the first at row {table.cells.index[~rows][0]}."
            )
    return only_rows(tables, has_label)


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
    return [parts_of(tables, name) for name in first]


def _note_features(features: Mapping[str, Values], declared_categories: Collection[str]) -> None:
    """Note the columns that are empty, constant, ids, or taken for another kind."""
    empty, constant = [], []
    for name, values in features.items():
        numbers = _as_numbers(values)
        if np.isnan(numbers).all():
            empty.append(name)
        elif numbers.min() == numbers.max():
            constant.append(name)
        elif name not in declared_categories and _looks_like_measurement(values):
            notice(
                f"Column {quoted(name)} is read as categories, such as "
                f"{quoted(values[~np.isnan(numbers)][0])}. If it is a measurement, move the unit "
                "from its cells to its name."
            )
        elif values.dtype.kind == "f" and (day := _packed_date(numbers)):
            notice(
                f"Column {quoted(name)} is read as numbers, but all of them are dates, such as "
                f"{day:%Y%m%d}. As numbers they jump at the end of each month, and have no weekday "
                f"or season. If they are dates, write them like {day:%Y-%m-%d}."
            )
        elif looks_like_id(values, name):
            notice(
                f"Column {quoted(name)} looks like a row id. If it is, leave it out with "
                f"--ignore {quoted(name)}."
            )
    for names, fault in ((empty, "empty"), (constant, "constant")):
        if names:
            columns = counted(len(names), f"{fault} column")
            notice(f"The model learns nothing from {columns}: {listed(names)}.")


def _note_leaks(features: Mapping[str, Values], y: pd.Series) -> None:
    """Note the columns that restate the label, as a date of death restates "died".

    Sorted by such a column, with its gaps last, neighbouring rows have nearly the same labels.
    """
    rows = np.random.default_rng(0).permutation(len(y))[:LEAK_ROWS]
    labels = pd.factorize(y.iloc[rows], sort=True)[0]
    by_chance, least = _steps(labels), _steps(np.sort(labels))
    if by_chance < LEAST_CONTRAST * least or not least:
        return
    most = 2 * least + LEAK_SHARE * by_chance
    orders = ((name, np.argsort(_as_numbers(x)[rows])) for name, x in features.items())
    if leaks := [name for name, order in orders if _steps(labels[order]) <= most]:
        notice(
            f"The label {quoted(y.name)} can be read off {listed(leaks)}. If a column is not known "
            "before the outcome, leave it out with --ignore."
        )


def _note_similar_names(table: Table, names: Collection[str]) -> None:
    """Note the columns whose names differ only in case or spacing, which may be copies."""
    spellings = defaultdict(list)
    for name in names:
        spellings[fold(name)].append(name)
    for alike in (alike for alike in spellings.values() if len(alike) > 1):
        notice(
            f"{table.path} has the columns {listed(alike)}, whose names differ only in case or "
            "spacing. If one is a copy, leave it out with --ignore."
        )


def looks_like_id(values: Values, name: str) -> bool:
    """Whether the values name or count the rows, and measure nothing."""
    if values.dtype.kind in "mM":
        return False
    numbers = _as_numbers(values)
    filled = numbers[~np.isnan(numbers)]
    if len(filled) < FEWEST_ROWS_FOR_AN_ID:
        return False
    if values.dtype.kind == "f":
        return _are_serial_numbers(filled, name)
    return bool(np.count_nonzero(np.bincount(filled.astype(int))) > 0.9 * len(filled))


def _as_numbers(values: Values) -> Array:
    """Numbers that are equal where the values are, and NaN where those are missing."""
    if isinstance(values, np.ndarray):
        return (
            values
            if values.dtype.kind == "f"
            else np.where(np.isnat(values), np.nan, values.view("i8"))
        )
    codes = values.codes if isinstance(values, pd.Categorical) else values.factorize()[0]
    return np.where(codes < 0, np.nan, codes)


def _packed_date(numbers: Array) -> pd.Timestamp | None:
    """The earliest, if every number is a date written as YYYYMMDD."""
    filled, (first, last) = numbers[~np.isnan(numbers)], PACKED_DATES
    if filled.min() < first or filled.max() > last or (filled % 1).any():
        return None
    days = pd.to_datetime(
        np.unique(filled).astype(int).astype(str), format="%Y%m%d", errors="coerce"
    )
    return None if days.hasnans else days[0]


def _steps(labels: Indices) -> float:
    return float(np.abs(labels[1:] - labels[:-1]).sum())


def _are_serial_numbers(filled: Array, name: str) -> bool:
    if (filled != np.floor(filled)).any():
        return False
    count, steps = len(np.unique(filled)), np.diff(filled)
    low, high = filled.min(), filled.max()
    # A count of rows may start again in each task. So do a panel's years, but not from 0 or 1.
    counts_rows = low in (0, 1) and count >= FEWEST_ROWS_FOR_AN_ID and (steps == 1).mean() > 0.9
    if counts_rows or (count > MOST_CODES and _ID_NAME.search(name)):
        return True
    is_dense = high - low < 1.1 * len(filled)
    has_one_length = low >= 10 ** (FEWEST_ID_DIGITS - 1) and len(f"{low:.0f}") == len(f"{high:.0f}")
    is_rising = steps.min() >= 0 and high - low < MOST_ID_STEP * len(filled)
    is_serial = is_dense or is_rising or (has_one_length and (filled % 10 != 0).mean() > 0.5)
    return bool(count > 0.9 * len(filled) and (is_serial or _COUNTER_NAME.search(name)))


def _looks_like_measurement(values: Values) -> bool:
    """Whether a column of categories is really numbers with their unit, such as `72 kg`."""
    if not isinstance(values, pd.Categorical) or len(values.categories) <= MOST_CODES:
        return False
    units: Counter[str] = Counter()
    counts = np.bincount(values.codes + 1, minlength=len(values.categories) + 1)[1:]
    for text, count in zip(values.categories.tolist(), counts.tolist(), strict=True):
        if found := _NUMBER_WITH_UNIT.fullmatch(text):
            units[found[1]] += count
    return bool(max(units.values(), default=0) > 0.9 * counts.sum())
