"""Taking in a few rows with no refit: they are kept, and read with their task's later batches."""

from dataclasses import replace
from typing import Any

import pandas as pd

from tutelage._words import counted, listed, notice, quoted
from tutelage.gp.arrays import Array
from tutelage.models.engines.adaptation_data import AdaptationData
from tutelage.models.engines.meta import MetaEngine
from tutelage.preprocessing.table_encoder import TableEncoder
from tutelage.preprocessing.tasks import Batch


def adapt(table: TableEncoder, engine: MetaEngine, frame: pd.DataFrame, y: Any) -> MetaEngine:
    labels = None if y is None else table.outcome.read(y, frame.index)
    kept = {entry.task: entry for entry in engine.adapted}
    for rows, batch in table.batches(frame):
        if batch.task is None:
            raise ValueError(
                f"Column {table.schema.task!r} has no task id in rows "
                f"{listed(frame.index[rows].tolist())}. Say which task each row tells about."
            )
        if labels is not None:
            kept[batch.task] = _with_labels(engine.data_of(batch), batch, labels[rows])
        elif batch.source is None:  # a known task has nothing to learn from rows alone
            kept[batch.task] = engine.data_of(batch).with_unlabelled(
                batch.inputs, engine.ensemble.settings.most_unlabelled
            )
    return replace(engine, adapted=tuple(kept.values()))


def _with_labels(kept: AdaptationData, batch: Batch, labels: Array) -> AdaptationData:
    kept, corrected = kept.with_labelled(batch.inputs, labels, batch.offsets)
    if corrected:
        notice(
            f"Replaced {counted(corrected, 'earlier label')} of task {quoted(kept.task)}, "
            "where a row came again with another. If different cases have equal features, give "
            "all their labels in one call."
        )
    return kept
