"""Taking in a few rows with no refit: they are kept, and read with their task's later batches."""

from dataclasses import replace
from typing import Any

import pandas as pd

from tutelage._words import counted, listed, notice, quoted
from tutelage.gp.arrays import Array, Indices
from tutelage.models.kept import Kept
from tutelage.models.meta_engine import MetaEngine
from tutelage.preprocessing.table_encoder import TableEncoder


def adapt(vocabulary: TableEncoder, engine: MetaEngine, frame: pd.DataFrame, y: Any) -> MetaEngine:
    labels = None if y is None else vocabulary.encode_labels(y, frame)
    kept = {entry.task: entry for entry in engine.kept}
    for rows, batch in vocabulary.batches(frame):
        if batch.task is None:
            raise ValueError(
                f"Column {vocabulary.schema.task!r} has no task id in rows "
                f"{listed(frame.index[rows].tolist())}. Say which task each row tells about."
            )
        if labels is not None:
            kept[batch.task] = _with_labels(engine.kept_of(batch), batch.inputs, labels[rows])
        elif batch.source is None:  # a known task has nothing to learn from rows alone
            kept[batch.task] = engine.kept_of(batch).with_unlabelled(batch.inputs)
    return replace(engine, kept=tuple(kept.values()))


def _with_labels(kept: Kept, inputs: Array, labels: Indices) -> Kept:
    kept, corrected = kept.with_labelled(inputs, labels)
    if corrected:
        notice(
            f"Replaced {counted(corrected, 'earlier label')} of task {quoted(kept.task)}, "
            "where a row came again with another. If different cases have equal features, give "
            "all their labels in one call."
        )
    return kept
