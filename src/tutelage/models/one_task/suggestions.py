"""The rows that `suggest` picks from each task."""

from typing import Any

import numpy as np
import pandas as pd

from tutelage import _limits as limits
from tutelage._progress import track
from tutelage._words import counted, listed, notice, quoted
from tutelage.gp.answers.worth_labelling import worth_labelling
from tutelage.gp.arrays import Indices, require
from tutelage.models.engines.meta import MetaEngine
from tutelage.preprocessing.table_encoder import TableEncoder
from tutelage.preprocessing.tasks import read_case_ids


def suggest(
    table: TableEncoder, engine: MetaEngine, frame: pd.DataFrame, size: int, ids: Any, gating: str
) -> Indices:
    limits.require_count("size", size, limits.SUGGESTED_ROWS)
    require(len(frame), "X has no rows to choose from.")
    batches = table.batches(frame)
    cases = None if ids is None else read_case_ids(ids, frame.index, [rows for rows, _ in batches])
    if engine.fixed is not None and engine.fixed.labels:
        notice(
            f"A fixed model keeps no rows, so it cannot skip the {engine.fixed.labels:,} that have "
            "labels. Leave them out, or ask the model that it came from."
        )
    chosen, short = [], {}
    for rows, batch in track(batches, "Choosing for tasks"):
        if batch.task is None:
            raise ValueError(
                f"Column {table.schema.task!r} has no task id in rows "
                f"{listed(frame.index[rows].tolist())}. Say which task each row is from."
            )
        data = engine.data_of(batch)
        free = ~data.has_labels(batch.inputs, None if cases is None else cases[rows])
        count = min(size, int(free.sum()))
        if count < size:
            short[batch.task] = count
        if count:
            given = engine.ensemble, engine.read(batch, gating), batch.inputs, batch.offsets
            chosen += rows[
                list(track(worth_labelling(*given, free, count), "Rows", count))
            ].tolist()
    if short:
        found = ", ".join(
            f"{quoted(task)} has {count:,}" for task, count in list(short.items())[:5]
        )
        notice(
            f"{counted(len(short), 'task')} had fewer than {counted(size, 'row')} without a label, "
            f"and all of those are suggested: {found}."
        )
    return np.array(chosen, dtype=np.intp)
