"""Taking in a few rows with no refit: they are kept, and read with their task's later batches."""

from dataclasses import replace
from typing import Any

import pandas as pd

from tutelage._words import counted, listed, notice, quoted
from tutelage.gp.arrays import Array, require
from tutelage.models.engines.adaptation_data import AdaptationData
from tutelage.models.engines.meta import MetaEngine
from tutelage.preprocessing.table_encoder import TableEncoder
from tutelage.preprocessing.tasks import Batch, read_case_ids


def adapt(
    table: TableEncoder, engine: MetaEngine, frame: pd.DataFrame, y: Any, ids: Any
) -> MetaEngine:
    require(
        engine.fixed is None,
        "This model is fixed for one task, and takes in no more rows. Adapt the model that it came "
        "from, and fix that again.",
    )
    labels = None if y is None else table.outcome.read(y, frame.index)
    batches, most = table.batches(frame), engine.ensemble.settings.most_unlabelled
    cases = None if ids is None else read_case_ids(ids, frame.index, [rows for rows, _ in batches])
    kept = {entry.task: entry for entry in engine.adapted}
    for rows, batch in batches:
        if batch.task is None:
            raise ValueError(
                f"Column {table.schema.task!r} has no task id in rows "
                f"{listed(frame.index[rows].tolist())}. Say which task each row is from."
            )
        data, inputs = engine.data_of(batch), batch.inputs
        # A known task has nothing to learn from rows alone.
        room = most if batch.source is None else 0
        if labels is not None and cases is not None:
            data = data.with_cases(cases[rows], inputs, labels[rows], batch.offsets)
        elif labels is not None:
            data = _with_labels(data, batch, labels[rows])
        elif cases is not None:
            data = data.with_unlabelled_cases(cases[rows], inputs, batch.offsets, room)
        else:
            data = data.with_unlabelled(inputs, room)
        if len(data.labelled) + len(data.unlabelled):
            kept[batch.task] = data
    return replace(engine, adapted=tuple(kept.values()))


def _with_labels(kept: AdaptationData, batch: Batch, labels: Array) -> AdaptationData:
    kept, repeats = kept.with_labelled(batch.inputs, labels, batch.offsets)
    task, advice = quoted(kept.task), "If different cases have equal features, give their ids."
    if repeats.corrected:
        notice(
            f"Replaced {counted(repeats.corrected, 'earlier label')} of task {task}, "
            f"where a row came again with another. {advice}"
        )
    if repeats.same:
        notice(
            f"Dropped {counted(repeats.same, 'labelled row')} of task {task} as a repeat: "
            f"the same features and label came before. {advice}"
        )
    return kept
