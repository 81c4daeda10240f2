"""The columns that a model was fitted on, and how a later table is matched to them."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from tutelage import _limits as limits
from tutelage._words import UnfamiliarValueWarning, listed, nearest, notice
from tutelage.gp.arrays import Array, require
from tutelage.preprocessing.features.columns import Column
from tutelage.preprocessing.features.familiar import Unfamiliar, unfamiliar_message
from tutelage.preprocessing.features.frame_reader import FrameReader
from tutelage.preprocessing.frames import as_frame, is_frame
from tutelage.preprocessing.values import text_codes


@dataclass(frozen=True)
class Schema:
    """The columns seen at `fit`."""

    names: tuple[str, ...]  # every column, the task's too, in order
    named: bool  # false where X was an array, and the names stand for positions
    task: str | None
    label: str | None
    columns: tuple[Column, ...]  # the features
    missing: tuple[str, ...] = ()  # what `tutelage fit` was told marks a missing cell
    exposure: str | None = None  # the column that multiplies an expected count
    measurements: tuple[Column, ...] = ()  # how `tutelage fit` read a numeric label and exposure

    def __post_init__(self) -> None:
        features = [name for name in self.names if name not in (self.task, self.exposure)]
        require(features == [column.name for column in self.columns], "the columns disagree")
        require(self.task is None or self.task in self.names, "the task column is not listed")
        others = [name for name in self.names if name != self.task]
        require(self.exposure in (None, *others), "the exposure column is not listed")

    @classmethod
    def learn(
        cls,
        frame: pd.DataFrame,
        weights: Array,
        named: bool,
        task: str | None,
        label: Any,
        exposure: str | None = None,
    ) -> "Schema":
        features = [name for name in frame.columns if name not in (task, exposure)]
        require(features, "X has no feature columns: it needs at least one beside the task.")
        limits.require_at_most(
            len(features), limits.FEATURES, "columns", "Select or compress them."
        )
        tasks = np.zeros(len(frame), dtype=np.intp) if task is None else text_codes(frame[task])[0]
        columns = tuple(Column.learn(frame[name], tasks, weights) for name in features)
        label = None if label is None else str(label)
        return cls(tuple(frame.columns), named, task, label, columns, exposure=exposure)

    def align(self, X: Any, owner: str, *, needs_task: bool = True) -> pd.DataFrame:
        """X as a frame with the columns of `fit`: by name if both have names, else by position."""
        frame = as_frame(X, least_rows=0)
        features = [name for name in self.names if name != self.task]  # and any exposure
        if self.named and is_frame(X):
            given = frame.columns.tolist()
            if needs_task and self.task is not None and self.task not in given:
                raise ValueError(
                    f"X has no task column {self.task!r}. Add one that says where each row comes "
                    f"from. If all are from one new task: X.assign(**{{{self.task!r}: 'new'}})."
                    + _renaming_hint(self.task, given)
                )
            require(
                self.exposure in (None, *given),
                f"X has no exposure column {self.exposure!r}. Add each row's exposure; with 1, "
                "the predictions are rates.",
            )
            _require_same_columns(features, [name for name in given if name != self.task])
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
            message = unfamiliar_message(found, [f"row {label!r}" for label in labels])
            notice(message, UnfamiliarValueWarning)
        return values

    def unfamiliar(self, frame: pd.DataFrame) -> list[Unfamiliar]:
        """The new categories of an aligned frame, and its numbers far outside those of `fit`."""
        return self._reader.read(frame, check=True)[1]

    @cached_property
    def _reader(self) -> FrameReader:
        return FrameReader(self.columns, self.missing)


def find_task_column(frame: pd.DataFrame, task: object) -> str | None:
    """The name of the column that `task` gives by name or by position."""
    return _find_column(frame, "task", task, " Add one that says where each row comes from.")


def find_exposure_column(frame: pd.DataFrame, exposure: object) -> str | None:
    return _find_column(frame, "exposure", exposure, "")


def _find_column(frame: pd.DataFrame, role: str, given: object, advice: str) -> str | None:
    names = list(frame.columns)
    if given is None:
        return None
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
