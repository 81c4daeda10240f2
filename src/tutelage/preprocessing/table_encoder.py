"""What a model knows of its training table, by which it turns later frames into arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tutelage._words import NO_ID_NAME, listed, quoted
from tutelage.gp.arrays import Array, Indices, require
from tutelage.preprocessing.encoding import Encoder
from tutelage.preprocessing.labels import Classes
from tutelage.preprocessing.outcomes.counts import Counts, read_log_exposures
from tutelage.preprocessing.outcomes.numbers import Numbers
from tutelage.preprocessing.schema import Schema
from tutelage.preprocessing.tasks import Batch, read_task_ids

Outcome = Classes | Numbers | Counts


@dataclass(frozen=True)
class TableEncoder:
    schema: Schema
    encoder: Encoder
    tasks: tuple[str, ...]
    outcome: Outcome
    ignores_task: bool = False  # true of a student, to which all rows are of its one task
    only_task: str | None = None  # that of a fixed model, or "" if its rows had no id

    def __post_init__(self) -> None:
        columns = self.encoder.columns
        require(0 <= columns.min() <= columns.max() < len(self.schema.columns), "no such column")
        require(len(self.sources) == len(self.tasks) > 0, "the tasks are not distinct")
        is_count = isinstance(self.outcome, Counts)
        require(self.schema.exposure is None or is_count, "only a count has an exposure")

    @cached_property
    def sources(self) -> dict[str | None, int]:
        return {task: position for position, task in enumerate(self.tasks)}

    def encode(self, frame: pd.DataFrame) -> Array:
        """The inputs of an aligned frame. One warning lists any cells unlike those at `fit`."""
        return self.encoder(self.schema.read(frame, warn=True))

    def offsets(self, frame: pd.DataFrame) -> Array:
        """What is added to the latent value of each row of an aligned frame."""
        offsets = np.full(
            len(frame), self.outcome.log_rate if isinstance(self.outcome, Counts) else 0.0
        )
        if self.schema.exposure is not None:
            offsets += read_log_exposures(frame[self.schema.exposure])
        return offsets

    def groups(self, frame: pd.DataFrame) -> list[tuple[str | None, Indices]]:
        column = None if self.ignores_task else self.schema.task
        if self.only_task is None:
            return read_task_ids(frame, column).groups()
        named = read_task_ids(frame, column).names if column in frame.columns else ()
        if others := [name for name in named if name != self.only_task]:
            raise ValueError(
                f"This model is fixed for the task {quoted(self.only_task or NO_ID_NAME)}, but "
                f"column {column!r} holds {listed(others)}. For other tasks, use the model that "
                "it came from."
            )
        return [(self.only_task or None, np.arange(len(frame)))] if len(frame) else []

    def batches(self, frame: pd.DataFrame) -> list[tuple[Indices, Batch]]:
        """The tasks of an aligned frame, each with the positions of its rows."""
        groups = self.groups(frame)
        inputs, offsets = self.encode(frame), self.offsets(frame)
        batches = []
        for task, rows in groups:
            own = rows if groups[1:] else slice(None)
            batches.append((rows, Batch(task, self.sources.get(task), inputs[own], offsets[own])))
        return batches
