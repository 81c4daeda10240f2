"""Reading what `fit` is given. Validation ends here."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike, NDArray

from tutelage import _limits as limits
from tutelage._words import listed, notice
from tutelage.gp.arrays import Array, Indices, require
from tutelage.gp.sampling import chunks, fingerprints
from tutelage.preprocessing.encoding import Encoder
from tutelage.preprocessing.frames import as_frame, is_frame, require_aligned
from tutelage.preprocessing.labels import Classes, label_cells, read_labels
from tutelage.preprocessing.outcomes.counts import Counts
from tutelage.preprocessing.outcomes.numbers import Numbers
from tutelage.preprocessing.outcomes.skew import learn_numbers
from tutelage.preprocessing.schema import Schema, find_exposure_column, find_task_column
from tutelage.preprocessing.table_encoder import Outcome, TableEncoder
from tutelage.preprocessing.tasks import NO_ID, TaskIds, read_task_ids
from tutelage.preprocessing.weights import weighted_rows

BY_ROW = ("origins", "inputs", "tasks", "labels", "weights", "offsets")  # of a Training
LATENT_DECIMALS = 5  # far finer than the least noise
LIGHT_MEAN = 0.05  # weights with a mean below this were probably scaled to sum to one


@dataclass(frozen=True)
class Training:
    """The training table as arrays, row for row."""

    table: TableEncoder
    frame: pd.DataFrame  # as it came, and so in the caller's memory
    origins: Indices  # positions in the frame
    inputs: Array  # (rows, inputs), encoded
    tasks: Indices  # positions in table.tasks
    labels: Array  # as table.outcome encodes them
    weights: Array  # all positive; a weight of k stands for k copies of the row
    offsets: Array  # added to the latent value, as a log exposure is

    def values(self, rows: Indices) -> Array:
        """These rows as the schema reads them, of shape (rows, columns)."""
        return self.table.schema.read(self.frame.iloc[self.origins[rows]])

    def columns(self) -> Iterator[Array]:
        """The values of every row, one column at a time."""
        for column in self.table.schema.columns:
            yield column.read(self.frame[column.name])[0][self.origins]

    def merged(self) -> "Training":
        """With equal rows as one weighted row, sorted by task and then by what they hold.

        So neither the order of the rows matters, nor whether a row was repeated or weighted.
        """
        order, suspects = self._sorted()
        repeated = np.zeros(len(order), dtype=bool)
        for part in chunks(len(suspects), self.inputs.shape[1]):
            repeated[suspects[part]] = self._equal(order[suspects[part]], order[suspects[part] - 1])
        firsts = np.flatnonzero(~repeated)
        return replace(self.at(order[firsts]), weights=np.add.reduceat(self.weights[order], firsts))

    def at(self, rows: Indices) -> "Training":
        return replace(self, **{name: getattr(self, name).take(rows, axis=0) for name in BY_ROW})

    def _sorted(self) -> tuple[Indices, Indices]:
        """The order of the rows, and the places in it where a row may repeat the one before."""
        parts = chunks(*self.inputs.shape)
        prints = np.concatenate([fingerprints(self.inputs[part].astype(float)) for part in parts])
        order = np.argsort(prints)
        # NumPy sorts 16-bit integers in linear time.
        tasks = self.tasks.astype(np.min_scalar_type(len(self.table.tasks)))
        order = order[np.argsort(tasks[order], kind="stable")]
        follows = np.append(False, np.diff(prints[order]) == 0)
        tied = np.flatnonzero(follows | np.roll(follows, -1))
        rows = order[tied]
        outcomes = self.labels[rows] + np.sqrt(2) * self.offsets[rows]
        order[tied] = rows[np.lexsort((outcomes, prints[rows], tasks[rows]))]
        return order, np.flatnonzero(follows)

    def _equal(self, rows: Indices, others: Indices) -> Any:
        same = [part[rows] == part[others] for part in (self.tasks, self.labels, self.offsets)]
        return np.all(same, axis=0) & (self.inputs[rows] == self.inputs[others]).all(axis=1)


def read_training(
    X: Any, y: Any, task: object, sample_weight: Any = None, precision: DTypeLike = np.float32
) -> Training:
    """A table of classes, in its own order, without the rows of no weight."""
    given = _Given.read(X, y, sample_weight)
    labels = read_labels(given.labels, given.frame.index)
    classes = Classes.learn(labels)
    return given.encoded(classes, classes.encode(labels).astype(float), task, precision=precision)


def read_numbers(X: Any, y: Any, task: object, sample_weight: Any) -> Training:
    """A table of measurements, merged."""
    given = _Given.read(X, y, sample_weight)
    raw = given.encoded(Numbers(), Numbers.values(given.cells), task).merged()
    outcome = learn_numbers(raw.labels, raw.inputs, raw.tasks, raw.weights)
    return replace(
        raw, table=replace(raw.table, outcome=outcome), labels=rounded(outcome.encode(raw.labels))
    )


def read_counts(X: Any, y: Any, task: object, exposure: object, sample_weight: Any) -> Training:
    """A table of counts, merged."""
    given = _Given.read(X, y, sample_weight)
    raw = given.encoded(Counts(), Counts.values(given.cells), task, exposure).merged()
    outcome = Counts.learn(raw.labels, raw.offsets, raw.weights)
    offsets = rounded(raw.offsets + outcome.log_rate)
    return replace(raw, table=replace(raw.table, outcome=outcome), offsets=offsets)


def rounded(latent: Array) -> Array:
    """So that a change of units, which moves the last digits, cannot tip a tree's split."""
    return np.round(latent, LATENT_DECIMALS)


@dataclass(frozen=True)
class _Given:
    """The rows that have any weight, as they came."""

    frame: pd.DataFrame
    labels: NDArray[Any]
    weights: Array
    named: bool  # false where X was an array
    label_name: object

    @classmethod
    def read(cls, X: Any, y: Any, sample_weight: Any) -> "_Given":
        require_aligned(X, y=y, sample_weight=sample_weight)
        frame, labels, weights = weighted_rows(as_frame(X), y, sample_weight)
        _notice_light_weights(weights)
        return cls(frame, labels, weights, is_frame(X), getattr(y, "name", None) or None)

    @property
    def cells(self) -> pd.Series:
        return label_cells(self.labels, self.frame.index, self.label_name)

    def encoded(
        self,
        outcome: Outcome,
        labels: Array,
        task: object,
        exposure: object = None,
        precision: DTypeLike = np.float32,
    ) -> Training:
        frame, weights = self.frame, self.weights
        for role, name in (("task", task), ("exposure", exposure)):
            require(
                self.named or not isinstance(name, str),
                f"{role}={name!r} is a name, but X is an array. Give the column's position.",
            )
        task, exposure = find_task_column(frame, task), find_exposure_column(frame, exposure)
        require(task is None or task != exposure, f"{task!r} cannot be both task and exposure.")
        ids = read_sources(frame, task)
        schema = Schema.learn(frame, weights, self.named, task, self.label_name, exposure)
        values = schema.read(frame)
        table = TableEncoder(schema, Encoder.learn(schema, values, weights), ids.names, outcome)
        inputs, origins = table.encoder(values, precision), np.arange(len(frame))
        offsets = table.offsets(frame)
        return Training(table, frame, origins, inputs, ids.codes, labels, weights, offsets)


def read_sources(frame: pd.DataFrame, column: str | None) -> TaskIds:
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
