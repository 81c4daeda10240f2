"""Reading what `fit` is given. Validation ends here."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tutelage import _limits as limits
from tutelage._words import listed, notice
from tutelage.gp.arrays import Array, Indices, require
from tutelage.gp.sampling import chunks, fingerprints
from tutelage.preprocessing.encoding import Encoder
from tutelage.preprocessing.frames import as_frame, is_frame
from tutelage.preprocessing.labels import Classes, read_labels
from tutelage.preprocessing.schema import Schema, find_task_column
from tutelage.preprocessing.table_encoder import TableEncoder
from tutelage.preprocessing.tasks import NO_ID, TaskIds, read_task_ids
from tutelage.preprocessing.weights import weighted_rows

LIGHT_MEAN = 0.05  # weights with a mean below this were probably scaled to sum to one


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

    def merged(self) -> "Training":
        """With equal rows as one weighted row, sorted by task and then by what they hold.

        So neither the order of the rows matters, nor whether a row was repeated or weighted.
        """
        keys = fingerprints(self.inputs) + 1j * (self.labels + np.sqrt(2) * self.offsets)
        order = np.argsort(keys)
        order = order[np.argsort(self.tasks[order], kind="stable")]
        repeated = np.append(False, keys[order[1:]] == keys[order[:-1]])
        suspects = np.flatnonzero(repeated)
        for part in chunks(len(suspects), self.inputs.shape[1]):
            repeated[suspects[part]] = self._equal(order[suspects[part]], order[suspects[part] - 1])
        firsts = np.flatnonzero(~repeated)
        rows = order[firsts]
        return replace(
            self,
            values=self.values[rows],
            inputs=self.inputs[rows],
            tasks=self.tasks[rows],
            labels=self.labels[rows],
            weights=np.add.reduceat(self.weights[order], firsts),
            offsets=self.offsets[rows],
        )

    def _equal(self, rows: Indices, others: Indices) -> Any:
        same = [part[rows] == part[others] for part in (self.tasks, self.labels, self.offsets)]
        return np.all(same, axis=0) & (self.inputs[rows] == self.inputs[others]).all(axis=1)


def read_training(X: Any, y: Any, task: object, sample_weight: Any = None) -> Training:
    """Rows of no weight are left out."""
    frame, labels, weights = weighted_rows(as_frame(X), y, sample_weight)
    _notice_light_weights(weights)
    classes = Classes.learn(read_labels(labels, frame.index))
    if isinstance(task, str) and not is_frame(X):
        raise ValueError(f"task={task!r} is a name, but X is an array. Give the column's position.")
    column = find_task_column(frame, task)
    ids = _read_sources(frame, column)
    schema = Schema.learn(frame, weights, is_frame(X), column, getattr(y, "name", None) or None)
    values = schema.read(frame)
    encoder = Encoder.learn(schema, values, weights)
    table = TableEncoder(schema, encoder, ids.names, classes)
    labels = classes.read(labels, frame.index)
    return Training(
        table, values, encoder(values), ids.codes, labels, weights, table.offsets(frame)
    )


def _read_sources(frame: pd.DataFrame, column: str | None) -> TaskIds:
    ids = read_task_ids(frame, column)
    require(
        NO_ID not in ids.codes,
        f"Column {column!r} has no task id in rows {listed(frame.index[ids.codes < 0].tolist())}. "
        "Every training row needs one: fill them in, or drop those rows.",
    )
    limits.require_at_most(len(ids.names), limits.TASKS, "tasks", f"Is {column!r} a row id?")
    return ids


def _notice_light_weights(weights: Array) -> None:
    if weights.mean() < LIGHT_MEAN:
        notice(
            f"The weights of {len(weights):,} rows sum to {weights.sum():.3g}, and the model "
            "learns as much as from that many rows. If they are shares, scale them to a mean of 1."
        )
