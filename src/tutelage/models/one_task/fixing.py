"""Reading one task once, so that every later prediction depends on its own row alone."""

from dataclasses import replace

import pandas as pd

from tutelage._words import NO_ID_NAME, listed
from tutelage.gp.answers.simplified import pruned
from tutelage.gp.arrays import require
from tutelage.models.engines.meta import FixedTask, MetaEngine
from tutelage.preprocessing.table_encoder import TableEncoder

LOST_WEIGHT = 1e-9  # at any of the task's rows, by leaving out experts that labels have ruled out


def for_task(
    table: TableEncoder, engine: MetaEngine, frame: pd.DataFrame, gating: str
) -> tuple[TableEncoder, MetaEngine]:
    require(len(frame), "X has no rows. Give the task's rows, so that it can be read.")
    (_, batch), *others = batches = table.batches(frame)
    require(
        not others,
        "A model is fixed for one task, but the rows are of "
        f"{listed(other.task or NO_ID_NAME for _, other in batches)}. Give the rows of one.",
    )
    if engine.fixed is not None:
        return table, engine
    reading = pruned(engine.ensemble, engine.read(batch, gating), batch.inputs, LOST_WEIGHT)
    fixed = FixedTask(reading, engine.label_count(batch))
    return replace(table, only_task=batch.task or ""), replace(engine, adapted=(), fixed=fixed)
