"""The table that `diagnose` returns."""

import numpy as np
import pandas as pd

from tutelage.gp.arrays import Array
from tutelage.models.engines.meta import MetaEngine
from tutelage.preprocessing.table_encoder import TableEncoder
from tutelage.preprocessing.tasks import Batch

MOST_NAMED = 3
NOTABLE = 0.5  # standard deviations
COLUMNS = {
    "rows": int,
    "labels": int,
    "known": bool,
    "closest": object,
    "also_close": object,
    "novelty": float,
    "novel": bool,
    "calibrated": bool,
    "differs": object,
}


def diagnose(table: TableEncoder, engine: MetaEngine, frame: pd.DataFrame) -> pd.DataFrame:
    values = table.schema.read(frame)
    batches = table.batches(frame)
    records = [_describe(table, engine, batch, values[rows]) for rows, batch in batches]
    tasks = pd.Index([batch.task for _, batch in batches], dtype=object, name="task")
    return pd.DataFrame(records, tasks, list(COLUMNS)).astype(COLUMNS)


def _describe(
    table: TableEncoder, engine: MetaEngine, batch: Batch, values: Array
) -> dict[str, object]:
    finding = engine.novelty.examine(values, batch.inputs)
    weights = engine.source_weights(batch, "mixture")
    closest, *others = np.argsort(-weights, kind="stable")[:MOST_NAMED]
    novel = finding.novelty > 1
    differing = np.argsort(-finding.differences, kind="stable")[: MOST_NAMED if novel else 0]
    columns = table.schema.columns
    return {
        "rows": len(values),
        "labels": engine.label_count(batch),
        "known": batch.source is not None,
        "closest": table.tasks[closest],
        "also_close": tuple(table.tasks[j] for j in others if weights[j] > weights.mean()),
        "novelty": finding.novelty,
        "novel": novel,
        "calibrated": engine.novelty.calibrated,
        "differs": tuple(columns[c].name for c in differing if finding.differences[c] > NOTABLE),
    }
