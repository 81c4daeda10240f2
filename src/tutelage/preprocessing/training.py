"""Reading what `fit` is given. Validation ends here."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tutelage import _limits as limits
from tutelage._words import listed
from tutelage.gp.arrays import Array, Indices, require
from tutelage.preprocessing.encoding import Encoder
from tutelage.preprocessing.frames import as_frame, is_frame
from tutelage.preprocessing.labels import Classes, read_labels
from tutelage.preprocessing.schema import Schema, find_task_column
from tutelage.preprocessing.table_encoder import TableEncoder
from tutelage.preprocessing.tasks import NO_ID, read_task_ids


@dataclass(frozen=True)
class Training:
    """The training table as arrays, row for row."""

    table: TableEncoder
    values: Array  # (rows, columns), as the schema read them
    inputs: Array  # (rows, inputs), encoded
    tasks: Indices  # positions in table.tasks
    labels: Array  # as table.outcome encodes them
    weights: Array  # all positive; a weight of k stands for k copies of the row
    offsets: Array  # added to the latent value, as a log exposure is


def read_training(X: Any, y: Any, task: object) -> Training:
    frame = as_frame(X)
    classes = Classes.learn(read_labels(y, frame.index))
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
    table = TableEncoder(schema, encoder, ids.names, classes)
    labels, weights = classes.read(y, frame.index), np.ones(len(frame))
    return Training(table, values, encoder(values), ids.codes, labels, weights, 0 * weights)
