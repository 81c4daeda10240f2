"""What a model knows of its training table: columns, tasks and classes. Validation ends here."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from tutelage import _limits as limits
from tutelage._words import listed
from tutelage.gp.arrays import Array, Indices, require
from tutelage.preprocessing.encoding import Encoder
from tutelage.preprocessing.frames import as_frame, is_frame
from tutelage.preprocessing.labels import Classes, read_labels
from tutelage.preprocessing.schema import Schema, find_task_column
from tutelage.preprocessing.tasks import NO_ID, Batch, read_task_ids


@dataclass(frozen=True)
class TableEncoder:
    schema: Schema
    encoder: Encoder
    tasks: tuple[str, ...]
    classes: Classes
    ignores_task: bool = False  # true of a student, to which all rows are of its one task

    def __post_init__(self) -> None:
        columns = self.encoder.columns
        require(0 <= columns.min() <= columns.max() < len(self.schema.columns), "no such column")
        require(len(self.sources) == len(self.tasks) > 0, "the tasks are not distinct")

    @cached_property
    def sources(self) -> dict[str | None, int]:
        return {task: position for position, task in enumerate(self.tasks)}

    def encode(self, frame: pd.DataFrame) -> Array:
        return self.encoder(self.schema.read(frame))

    def encode_labels(self, y: Any, frame: pd.DataFrame) -> Indices:
        return self.classes.encode(read_labels(y, frame.index))

    def groups(self, frame: pd.DataFrame) -> list[tuple[str | None, Indices]]:
        return read_task_ids(frame, None if self.ignores_task else self.schema.task).groups()

    def batches(self, frame: pd.DataFrame) -> list[tuple[Indices, Batch]]:
        """The tasks of an aligned frame, each with the positions of its rows."""
        groups = self.groups(frame)
        inputs = self.encode(frame)
        return [
            (rows, Batch(task, self.sources.get(task), inputs[rows] if groups[1:] else inputs))
            for task, rows in groups
        ]


@dataclass(frozen=True)
class Training:
    """The training table as arrays, row for row."""

    vocabulary: TableEncoder
    values: Array  # (rows, columns), as the schema read them
    inputs: Array  # (rows, inputs), encoded
    tasks: Indices  # positions in vocabulary.tasks
    labels: Indices  # positions in vocabulary.classes


def read_training(X: Any, y: Any, task: object) -> Training:
    frame = as_frame(X)
    labels = read_labels(y, frame.index)
    classes = Classes.learn(labels)
    if isinstance(task, str) and not is_frame(X):
        raise ValueError(f"task={task!r} is a name, but X is an array. Give the column's position.")
    column = find_task_column(frame, task)
    ids = read_task_ids(frame, column)
    require(
        NO_ID not in ids.codes,
        f"Column {column!r} has no task id in rows {listed(frame.index[ids.codes < 0].tolist())}. "
        "Every training row needs one: fill them in, or drop those rows.",
    )
    limits.require_at_most(len(ids.names), limits.TASKS, "tasks", f"Is {column!r} a row id?")
    schema = Schema.learn(frame, is_frame(X), column, getattr(y, "name", None) or None)
    values = schema.read(frame)
    encoder = Encoder.learn(schema, values)
    vocabulary = TableEncoder(schema, encoder, ids.names, classes)
    return Training(vocabulary, values, encoder(values), ids.codes, classes.encode(labels))
