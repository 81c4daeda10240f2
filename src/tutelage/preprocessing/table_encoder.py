"""What a model knows of its training table, by which it turns later frames into arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tutelage._words import NO_ID_NAME, listed, quoted, require
from tutelage.gp.arrays import Array, Indices
from tutelage.outcomes.base import Outcome
from tutelage.parsing.values import refuse_cells, required_numbers
from tutelage.preprocessing.encoding import Encoder
from tutelage.preprocessing.schema import Schema
from tutelage.preprocessing.tasks import Batch, Groups, read_paths, read_task_ids, split_path


@dataclass(frozen=True)
class TableEncoder:
    schema: Schema
    encoder: Encoder
    tasks: tuple[str, ...]
    outcome: Outcome
    ignores_task: bool = False  # true of a student, to which all rows are of its one task
    only_task: str | None = None  # that of a fixed model, or "" if its rows had no id

    def __post_init__(self) -> None:
        self.encoder.require_fits(self.schema, len(self.tasks))
        require(len(self.sources) == len(self.tasks) > 0, "the tasks are not distinct")
        has_none = self.schema.exposure is None
        require(has_none or self.outcome.takes_exposure, "classes have no exposure")

    @cached_property
    def sources(self) -> dict[str | None, int]:
        return {task: position for position, task in enumerate(self.tasks)}

    def names_of(self, inputs: Indices) -> list[str]:
        """Of the columns behind these inputs, in their order."""
        return [self.schema.columns[k].name for k in np.unique(self.encoder.columns[inputs])]

    def offsets(self, frame: pd.DataFrame) -> Array:
        """Each row's log exposure, plus the outcome's `log_rate`, for an aligned frame."""
        offsets = np.full(len(frame), self.outcome.log_rate)
        if self.schema.exposure is not None:
            offsets += read_log_exposures(frame[self.schema.exposure])
        return offsets

    def groups(self, frame: pd.DataFrame) -> list[tuple[str | None, Indices]]:
        levels = () if self.ignores_task else self.schema.levels
        if self.only_task is None:
            return read_task_ids(frame, levels).groups()
        path = split_path(self.only_task, len(levels))
        for column, own in zip(levels[::-1], path[::-1], strict=False):
            named = read_task_ids(frame, column).names if column in frame.columns else ()
            if others := [name for name in named if name != own]:
                raise ValueError(
                    f"This model is fixed for the task {quoted(self.only_task or NO_ID_NAME)}, "
                    f"but column {column!r} holds {listed(others)}. For other tasks, use the "
                    "model that it came from."
                )
        return [(self.only_task or None, np.arange(len(frame)))] if len(frame) else []

    def batches(self, frame: pd.DataFrame, *, by_parent: bool = True) -> Groups:
        """The tasks of an aligned frame. Nested rows with no id make a batch for each parent."""
        groups = [(task, rows, task) for task, rows in self.groups(frame)]
        is_nested = self.schema.parents and self.only_task is None and not self.ignores_task
        if by_parent and is_nested and groups and groups[-1][0] is None:
            rows = groups.pop()[1]
            paths = [ids.by_row() for ids in read_paths(frame.iloc[rows], self.schema.parents)]
            deepest = pd.DataFrame(np.transpose(paths)).ffill(axis=1).iloc[:, -1].fillna("")
            found = deepest.groupby(deepest).indices
            groups += [(None, rows[own], str(path) or None) for path, own in found.items()]
        values, offsets = self.schema.read(frame, warn=True), self.offsets(frame)
        inputs, marks = self.encoder(values), self.encoder.marks(values)
        batches = []
        for task, rows, path in groups:
            own, parent = rows if groups[1:] else slice(None), None if task else path
            source, doubts = self.sources.get(task), None if marks is None else marks[own]
            if (usual := self.encoder.usual_gaps(source)).size:
                doubts = self.encoder.marks(values[own], source)
            seen = self.encoder.at_source(inputs[own], source)
            batches.append((rows, Batch(task, source, seen, offsets[own], parent, doubts, usual)))
        return batches


def read_log_exposures(cells: pd.Series) -> Array:
    exposures = required_numbers(cells, "an exposure")
    refuse_cells(cells, exposures <= 0, "but an exposure must be positive")
    return np.log(exposures)
