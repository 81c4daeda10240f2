"""The columns that a model was fitted on, and how a later frame is matched to them and read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from tutelage import _limits as limits
from tutelage._words import UnfamiliarValueWarning, listed, nearest, notice, require
from tutelage.gp.arrays import Array, Mask
from tutelage.parsing.values import (
    LARGEST,
    SMALLEST,
    marked_numbers,
    without_markers,
)
from tutelage.preprocessing.columns import Column, OutOfDomain, domain_message
from tutelage.preprocessing.frames import as_frame, is_frame
from tutelage.preprocessing.tasks import levels_of, read_task_ids

# A frame of at most this many rows is taken out of pandas whole, as Python objects.
FEW_ROWS = 16
# Longer frames are read this many cells at a time, so that temporary arrays stay small.
CHUNK_CELLS = 2**20


@dataclass(frozen=True)
class Schema:
    """The columns seen at `fit`."""

    names: tuple[str, ...]  # every column, the task's too, in order
    named: bool  # false where X was an array, and the names stand for positions
    task: str | None  # the innermost level
    label: str | None
    columns: tuple[Column, ...]  # the features
    missing: tuple[str, ...] = ()  # what `tutelage fit` was told marks a missing cell
    exposure: str | None = None  # the column that multiplies an expected count
    measurements: tuple[Column, ...] = ()  # how `tutelage fit` read a numeric label and exposure
    parents: tuple[str, ...] = ()  # the outer levels of nested tasks, outermost first

    def __post_init__(self) -> None:
        features = [name for name in self.names if name not in (*self.levels, self.exposure)]
        require(features == [column.name for column in self.columns], "the columns disagree")
        require(set(self.levels) <= set(self.names), "the task column is not listed")
        others = [name for name in self.names if name not in self.levels]
        require(self.exposure in (None, *others), "the exposure column is not listed")

    @property
    def levels(self) -> tuple[str, ...]:
        """The task's columns, outermost first."""
        return () if self.task is None else (*self.parents, self.task)

    @property
    def coded(self) -> list[int]:
        """The positions of the features that are columns of codes."""
        return [position for position, column in enumerate(self.columns) if column.coded]

    @classmethod
    def learn(
        cls,
        frame: pd.DataFrame,
        weights: Array,
        named: bool,
        levels: Sequence[str],
        label: Any,
        exposure: str | None = None,
    ) -> "Schema":
        features = [name for name in frame.columns if name not in (*levels, exposure)]
        require(features, "X has no feature columns: it needs at least one beside the task.")
        limits.require_at_most(
            len(features), limits.FEATURES, "columns", "Select or compress them."
        )
        tasks = read_task_ids(frame, levels).codes
        columns = tuple(Column.learn(frame[name], tasks, weights) for name in features)
        label = None if label is None else str(label)
        names, task, outer = tuple(frame.columns), levels[-1] if levels else None, (*levels[:-1],)
        return cls(names, named, task, label, columns, exposure=exposure, parents=outer)

    def align(self, X: Any, owner: str, *, needs_task: bool = True) -> pd.DataFrame:
        """X as a frame with the columns of `fit`: by name if both have names, else by position."""
        frame = as_frame(X, least_rows=0)
        features = [name for name in self.names if name not in self.levels]  # and any exposure
        if self.named and is_frame(X):
            given = frame.columns.tolist()
            if needs_task and (absent := [name for name in self.levels if name not in given]):
                raise ValueError(
                    f"X has no task column {absent[0]!r}. Add one that says where each row comes "
                    f"from. If all are from one new task: X.assign(**{{{absent[0]!r}: 'new'}})."
                    + _renaming_hint(absent[0], given)
                )
            require(
                self.exposure in (None, *given),
                f"X has no exposure column {self.exposure!r}. Add each row's exposure; with 1, "
                "the predictions are rates.",
            )
            _require_same_columns(features, [name for name in given if name not in self.levels])
            return frame
        width = frame.shape[1]
        names = features if width == len(features) and not needs_task else self.names
        if width != len(names):
            hint = f" Column {self.names.index(self.task)} is the task id." if self.task else ""
            raise ValueError(
                f"X has {width} features, but {owner} is expecting {len(names)} features "
                f"as input.{hint}"
            )
        return frame.set_axis(list(names), axis=1)

    def read(self, frame: pd.DataFrame, *, warn: bool = False) -> Array:
        """The features of an aligned frame, of shape (rows, columns).

        With `warn`, one warning lists the cells that are unlike any at `fit`.
        """
        values, found = self._reader.read(frame, check=warn)
        if found:
            labels = frame.index[[item.rows[0] for item in found]].tolist()
            message = domain_message(found, [f"row {label!r}" for label in labels])
            notice(message, UnfamiliarValueWarning)
        return values

    def hiding_other_tasks(self, frame: pd.DataFrame) -> "Schema":
        """For the one task of an aligned frame, where a feature restates which task a row is of."""
        columns = tuple(column.hiding_other_tasks(frame[column.name]) for column in self.columns)
        return replace(self, columns=columns)

    def out_of_domain(self, frame: pd.DataFrame) -> list[OutOfDomain]:
        """The new categories of an aligned frame, and its numbers far outside those of `fit`."""
        return self._reader.read(frame, check=True)[1]

    @cached_property
    def _reader(self) -> "FrameReader":
        return FrameReader(self.columns, self.missing)


def find_task_columns(frame: pd.DataFrame, task: object) -> tuple[str, ...]:
    """The names of the columns that `task` gives by name or by position, outermost first."""
    advice = " Add one that says where each row comes from."
    names = tuple(find_column(frame, "task", level, advice) for level in levels_of(task))
    require(len(set(names)) == len(names), f"task gives a column twice: {listed(names)}.")
    return names


def find_exposure_column(frame: pd.DataFrame, exposure: object) -> str | None:
    return None if exposure is None else find_column(frame, "exposure", exposure)


def find_column(frame: pd.DataFrame, role: str, given: object, advice: str = "") -> str:
    names = list(frame.columns)
    if isinstance(given, Integral) and not isinstance(given, bool):
        position = int(given)
        require(
            -len(names) <= position < len(names),
            f"{role}={position} is a position, but X has only {len(names)} columns.",
        )
        return str(names[position])
    if not isinstance(given, str):
        raise ValueError(f"{role} must be a column's name or position, or None, not {given!r}.")
    if given not in names:
        advice = _renaming_hint(given, names, role) or _suggestion(given, names) or advice
        raise ValueError(f"X has no {role} column {given!r}; it has {listed(names)}.{advice}")
    return given


def _require_same_columns(expected: list[str], given: list[str]) -> None:
    if not (differing := set(expected) ^ set(given)):
        return
    missing = [name for name in expected if name in differing]
    extra = [name for name in given if name in differing]
    faults = [f"It lacks {listed(missing)}.{_suggestion(missing[0], extra)}"] if missing else []
    faults += (
        [f"It also has {listed(extra)}, which fit never saw: drop or rename."] if extra else []
    )
    raise ValueError(" ".join(["The columns of X differ from those at fit.", *faults]))


def _renaming_hint(column: str, names: list[str], role: str = "task") -> str:
    """A ColumnTransformer puts its step's name and two underscores before each column's."""
    renamed = next((name for name in names if name.endswith(f"__{column}")), None)
    if renamed is None:
        return ""
    return (
        f" A ColumnTransformer seems to have renamed it {renamed!r}: give the transformer "
        f"verbose_feature_names_out=False, or the model {role}={renamed!r}."
    )


def _suggestion(name: str, candidates: list[str]) -> str:
    near = nearest(name, candidates)
    return f" Is {near!r} meant for {name!r}?" if near else ""


class FrameReader:
    """All the feature columns of a frame as one array.

    A call to pandas costs tens of microseconds, so plain cells and columns are read together. Any
    other column goes to `Column.read`, which gives the same values and words the errors.
    """

    def __init__(self, columns: Sequence[Column], markers: tuple[str, ...]) -> None:
        self.columns, self.markers = columns, markers
        self.names = [column.name for column in columns]
        usual = [
            (c.range.low - c.range.margin, c.range.high + c.range.margin)
            if c.range
            else (-np.inf, np.inf)
            for c in columns
        ]
        self.floors, self.ceilings = np.array(usual).reshape(-1, 2).T

    def read(self, frame: pd.DataFrame, *, check: bool) -> tuple[Array, list[OutOfDomain]]:
        """Values of shape (rows, columns) and, if `check`, the cells unlike any at `fit`."""
        values = np.empty((len(frame), len(self.columns)), order="F")
        marked: dict[int, Mask] = {}
        read_plain = self._read_cells if len(frame) <= FEW_ROWS else self._read_blocks
        for j in read_plain(frame, values):
            cells = without_markers(frame[self.names[j]], self.markers)
            values[:, j], new = self.columns[j].read(cells)
            if new is not None:
                marked[j] = new
        if not check or not len(frame):
            return values, []
        far = (np.fmin.reduce(values) < self.floors) | (np.fmax.reduce(values) > self.ceilings)
        for j in np.flatnonzero(far).tolist():
            marked[j] = (values[:, j] < self.floors[j]) | (values[:, j] > self.ceilings[j])
        return values, [
            self.columns[j].out_of_domain(frame[self.names[j]], marked[j]) for j in sorted(marked)
        ]

    def _read_cells(self, frame: pd.DataFrame, values: Array) -> list[int]:
        """Fill in the columns whose cells need no parsing, and return the others' positions."""
        rows = [frame.iloc[0].tolist()] if len(frame) == 1 else frame.to_numpy(object).tolist()
        places, markers = self._places(frame), marked_numbers(self.markers).tolist()
        read = [
            [
                c.plain_value(row[place], markers)
                for place, c in zip(places, self.columns, strict=True)
            ]
            for row in rows
        ]
        values[:] = np.array(read, dtype=float).reshape(values.shape)
        return sorted({j for row in read for j, value in enumerate(row) if value is None})

    def _read_blocks(self, frame: pd.DataFrame, values: Array) -> list[int]:
        """Fill in the columns of stored numbers, and return the others' positions."""
        places, dtypes = self._places(frame), frame.dtypes.tolist()
        is_stored = np.array([_is_numeric(dtypes[place]) for place in places])
        is_plain = is_stored & [column.kind == "number" for column in self.columns]
        plain, step = np.flatnonzero(is_plain), CHUNK_CELLS // len(frame) + 1
        for chunk in np.split(plain, range(step, len(plain), step)):
            numbers = frame.iloc[:, np.take(places, chunk)].to_numpy(float, copy=True)
            numbers[np.isin(numbers, marked_numbers(self.markers))] = np.nan
            sizes = np.abs(numbers)
            numbers[sizes < SMALLEST] = 0.0
            values[:, chunk] = numbers
            is_plain[chunk] = ~(sizes > LARGEST).any(axis=0)
        return [j for j, done in enumerate(is_plain) if not done]

    def _places(self, frame: pd.DataFrame) -> list[int]:
        """Each feature's position in the frame."""
        places = {name: place for place, name in enumerate(frame.columns.tolist())}
        return [places[name] for name in self.names]


def _is_numeric(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "iuf"
