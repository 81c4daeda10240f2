"""Reading what `fit` is given. Validation ends here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike

from tutelage import _limits as limits
from tutelage._words import listed, notice, require
from tutelage.gp.arrays import Array, Indices
from tutelage.gp.sampling import chunks, fingerprints
from tutelage.outcomes.base import LabelledRows, Outcome
from tutelage.preprocessing.columns import GAP
from tutelage.preprocessing.encoding import Encoder
from tutelage.preprocessing.frames import as_frame, is_frame, require_aligned
from tutelage.preprocessing.schema import Schema, find_exposure_column, find_task_columns
from tutelage.preprocessing.table_encoder import TableEncoder
from tutelage.preprocessing.tasks import NO_ID, TaskIds, levels_of, read_task_ids
from tutelage.preprocessing.weights import weighted_rows

BY_ROW = ("origins", "inputs", "tasks", "labels", "weights", "offsets", "codes")
USUAL_MEANS = 0.2, 5.0  # of the weights; others were probably not meant as copies


@dataclass(frozen=True)
class Training:
    """The training table as arrays, row for row."""

    table: TableEncoder
    frame: pd.DataFrame  # as it came, and so in the caller's memory
    origins: Indices  # positions in the frame
    inputs: Array  # (rows, inputs), encoded
    tasks: Indices  # positions in table.tasks
    labels: Array  # as table.outcome reads them
    weights: Array  # all positive; a weight of k stands for k copies of the row
    offsets: Array  # as table.offsets gives them
    codes: Indices  # (rows, coded columns), until those have their inputs

    def values(self, rows: Indices) -> Array:
        """These rows as the schema reads them, of shape (rows, columns)."""
        return self.table.schema.read(self.frame.iloc[self.origins[rows]])

    def columns(self) -> Iterator[Array]:
        """The values of every row, one column at a time."""
        for column in self.table.schema.columns:
            yield column.read(self.frame[column.name])[0][self.origins]

    def learned(self) -> "Training":
        """Merged, and with an outcome that has learned its scale from the rows."""
        rows = self.merged()
        given = rows.inputs, rows.tasks, rows.labels, rows.weights, rows.offsets
        outcome = self.table.outcome.learned(LabelledRows(*given))
        table = replace(self.table, outcome=outcome)
        return replace(rows, table=table, offsets=rows.offsets + outcome.log_rate)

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
        if self.codes.size:
            prints += fingerprints(np.sqrt(self.codes - GAP, dtype=float))
        order = np.argsort(prints)
        # NumPy sorts 16-bit integers in linear time.
        tasks = self.tasks.astype(np.min_scalar_type(len(self.table.tasks)))
        order = order[np.argsort(tasks[order], kind="stable")]
        follows = np.append(False, np.diff(prints[order]) == 0)
        tied = np.flatnonzero(follows | np.roll(follows, -1))
        rows = order[tied]
        order[tied] = rows[
            np.lexsort((self.offsets[rows], self.labels[rows], prints[rows], tasks[rows]))
        ]
        return order, np.flatnonzero(follows)

    def _equal(self, rows: Indices, others: Indices) -> Any:
        same = [part[rows] == part[others] for part in (self.tasks, self.labels, self.offsets)]
        same += [(part[rows] == part[others]).all(axis=1) for part in (self.inputs, self.codes)]
        return np.all(same, axis=0)


def codes_of(schema: Schema, values: Array) -> Indices:
    return np.nan_to_num(values[:, schema.coded], nan=GAP).astype(np.int32)


def read_training(
    kind: type[Outcome],
    X: Any,
    y: Any,
    task: object,
    sample_weight: Any = None,
    exposure: object = None,
    precision: DTypeLike = np.float32,
    leaves_codes: bool = True,
) -> Training:
    """The table in its own order, without the rows of no weight.

    If it `leaves_codes`, their inputs are for `with_codes` to add.
    """
    require_aligned(X, y=y, sample_weight=sample_weight)
    frame, cells, weights = weighted_rows(as_frame(X), y, sample_weight)
    _notice_weights(weights)
    outcome, labels = kind.of(cells, weights)
    named, label = is_frame(X), getattr(y, "name", None) or None
    for role, name in (*(("task", level) for level in levels_of(task)), ("exposure", exposure)):
        require(
            named or not isinstance(name, str),
            f"{role}={name!r} is a name, but X is an array. Give the column's position.",
        )
    levels, exposure = find_task_columns(frame, task), find_exposure_column(frame, exposure)
    require(exposure not in levels, f"{exposure!r} cannot be both task and exposure.")
    ids = read_sources(frame, levels)
    schema = Schema.learn(frame, weights, named, levels, label, exposure)
    values = schema.read(frame)
    encoder = Encoder.learn(schema, values, weights, ids.codes, leaves_codes=leaves_codes)
    table = TableEncoder(schema, encoder, ids.names, outcome)
    by_row = encoder(values, precision), ids.codes, labels, weights, table.offsets(frame)
    return Training(table, frame, np.arange(len(frame)), *by_row, codes_of(schema, values))


def read_sources(frame: pd.DataFrame, levels: Sequence[str]) -> TaskIds:
    ids, column = read_task_ids(frame, levels), levels[-1] if levels else None
    require(
        NO_ID not in ids.codes,
        f"Column {column!r} has no task id in rows {listed(frame.index[ids.codes < 0].tolist())}. "
        "Every training row needs one: fill them in, or drop those rows.",
    )
    limits.require_at_most(len(ids.names), limits.TASKS, "tasks", f"Is {column!r} a row id?")
    return ids


def _notice_weights(weights: Array) -> None:
    if not USUAL_MEANS[0] <= weights.mean() <= USUAL_MEANS[1]:
        notice(
            f"The weights of {len(weights):,} rows sum to {weights.sum():.3g}. They count as "
            "copies, so the model learns as much as from that many rows. If they are relative, "
            "as shares and survey weights are, scale them to a mean of 1."
        )
