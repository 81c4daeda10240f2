"""The columns that a model was fitted on, and how a later table is matched to them."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from tutelage._words import listed, nearest
from tutelage.gp.arrays import Array, require
from tutelage.models import limits
from tutelage.models.cells import Kind, as_numbers, kind_of, text_codes, warn_of_numbers_as_text

# A column's commonest categories get an indicator each. The rest read as "some other".
MOST_LEVELS = 64
OTHER = -1


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    levels: tuple[str, ...] = ()

    @classmethod
    def learn(cls, cells: pd.Series) -> "Column":
        # An empty column has no type to go by, and a category without levels can read any cell.
        kind = kind_of(cells) if cells.notna().any() else "category"
        if kind != "category":
            return cls(cells.name, kind)
        codes, texts = text_codes(cells)
        warn_of_numbers_as_text(cells, texts)
        counts = np.bincount(codes[codes >= 0], minlength=len(texts))
        # Past the limit, a text that comes once is an id or a remark, and can teach nothing.
        least = 1 if len(texts) <= MOST_LEVELS else 2
        ranked = sorted((-n, text) for n, text in zip(counts, texts, strict=True) if n >= least)
        return cls(cells.name, kind, tuple(sorted(text for _, text in ranked[:MOST_LEVELS])))

    def read(self, cells: pd.Series) -> Array:
        """Numbers, or positions in `levels`; NaN where a cell is missing."""
        if self.kind != "category":
            return as_numbers(cells, self.kind)
        codes, texts = text_codes(cells)
        positions = {level: position for position, level in enumerate(self.levels)}
        if self.levels == ("False", "True"):
            positions |= {"0": 0, "1": 1}  # what a missing cell does to a column of booleans
        return np.array([*(positions.get(text, OTHER) for text in texts), np.nan])[codes]


@dataclass(frozen=True)
class Schema:
    """The columns seen at `fit`."""

    names: tuple[str, ...]  # every column, the task's too, in order
    named: bool  # false where X was an array, and the names stand for positions
    task: str | None
    label: str | None
    columns: tuple[Column, ...]  # the features

    def __post_init__(self) -> None:
        features = [name for name in self.names if name != self.task]
        require(features == [column.name for column in self.columns], "the columns disagree")
        require(self.task is None or self.task in self.names, "the task column is not listed")

    @classmethod
    def learn(cls, frame: pd.DataFrame, named: bool, task: str | None, label: Any) -> "Schema":
        features = [name for name in frame.columns if name != task]
        require(features, "X has no feature columns: it needs at least one beside the task.")
        limits.require_at_most(
            len(features), limits.FEATURES, "columns", "Select or compress them."
        )
        columns = tuple(Column.learn(frame[name]) for name in features)
        return cls(
            tuple(frame.columns), named, task, None if label is None else str(label), columns
        )

    def align(self, X: Any, owner: str, *, needs_task: bool = True) -> pd.DataFrame:
        """X as a frame with the columns of `fit`: by name if both have names, else by position."""
        frame = as_frame(X, least_rows=0)
        features = [column.name for column in self.columns]
        if self.named and is_frame(X):
            if needs_task and self.task is not None and self.task not in frame:
                raise ValueError(
                    f"X has no task column {self.task!r}. Add one that says where each row comes "
                    f"from. If all are from one new task: X.assign(**{{{self.task!r}: 'new'}})."
                )
            _require_same_columns(features, [name for name in frame if name != self.task])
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

    def read(self, frame: pd.DataFrame) -> Array:
        """The features of an aligned frame, of shape (rows, columns)."""
        values = np.empty((len(frame), len(self.columns)), order="F")
        for position, column in enumerate(self.columns):
            values[:, position] = column.read(frame[column.name])
        return values


def is_frame(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) or (hasattr(X, "columns") and hasattr(X, "to_pandas"))


def as_frame(X: Any, *, least_rows: int = 1) -> pd.DataFrame:
    """A pandas frame with distinct text names, from a pandas or polars frame or an array."""
    if not is_frame(X):
        return _frame_from_array(X, least_rows)
    # Whole numbers with a gap would otherwise turn into floats, which merges long ids.
    frame = X if isinstance(X, pd.DataFrame) else X.to_pandas(integer_object_nulls=True)
    frame = frame.set_axis([str(name) for name in frame.columns], axis=1)
    twice = frame.columns[frame.columns.duplicated()].unique()
    require(twice.empty, f"X has more than one column called {listed(twice)}. Rename or drop one.")
    require(len(frame) >= least_rows, "X has no rows.")
    return frame


def find_task_column(frame: pd.DataFrame, task: object) -> str | None:
    """The name of the column that `task` gives by name or by position."""
    names = list(frame.columns)
    if task is None:
        return None
    if isinstance(task, Integral) and not isinstance(task, bool):
        position = int(task)
        require(
            -len(names) <= position < len(names),
            f"task={position} is a position, but X has only {len(names)} columns.",
        )
        return str(names[position])
    if not isinstance(task, str):
        raise ValueError(f"task must be a column's name or position, or None, not {task!r}.")
    if task not in names:
        advice = _suggestion(task, names) or " Add one that says where each row comes from."
        raise ValueError(f"X has no task column {task!r}; it has {listed(names)}.{advice}")
    return task


def _frame_from_array(X: Any, least_rows: int) -> pd.DataFrame:
    array = check_array(
        np.array(X, dtype=object) if isinstance(X, list | tuple) else X,
        dtype=None,
        ensure_all_finite=False,
        ensure_min_samples=least_rows,
    )
    frame = pd.DataFrame(array, columns=[f"x{i}" for i in range(array.shape[1])], copy=False)
    return frame.apply(_restore_numbers) if array.dtype.kind == "U" else frame.infer_objects()


def _restore_numbers(cells: pd.Series) -> pd.Series:
    """Stacking text ids beside numbers makes text of the numbers too. Ids such as 007 stay text."""
    numbers = pd.to_numeric(cells, errors="coerce")
    numeric = (numbers.notna() | (cells == "nan")) & ~cells.str.match(r"0\d")
    return numbers if numeric.all() else cells


def _require_same_columns(expected: list[str], given: list[str]) -> None:
    differing = set(expected) ^ set(given)
    missing = [name for name in expected if name in differing]
    extra = [name for name in given if name in differing]
    faults = [f"It lacks {listed(missing)}.{_suggestion(missing[0], extra)}"] if missing else []
    faults += (
        [f"It also has {listed(extra)}, which fit never saw: drop or rename."] if extra else []
    )
    require(not faults, " ".join(["The columns of X differ from those at fit.", *faults]))


def _suggestion(name: str, candidates: list[str]) -> str:
    near = nearest(name, candidates)
    return f" Is {near!r} meant for {name!r}?" if near else ""
