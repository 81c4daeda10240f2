"""The table of `task_effects_`."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import ndtri

from tutelage.gp.answers.source_effects import SourceLabels, source_effects
from tutelage.models.engines.meta import MetaEngine
from tutelage.models.one_task.scales import compared, information, unit
from tutelage.preprocessing.labels import Classes
from tutelage.preprocessing.table_encoder import TableEncoder

DEVIATIONS = float(ndtri(0.975))


def task_effects(table: TableEncoder, engine: MetaEngine) -> pd.DataFrame:
    outcome, scale = table.outcome, partial(compared, table.outcome)
    sizes = engine.source_sizes
    labels = SourceLabels(sizes, engine.source_offsets, partial(information, outcome))
    found = source_effects(engine.ensemble, engine.typical_sources, engine.reference, scale, labels)
    effects, deviations = (array.ravel() for array in found)
    index = pd.Index(table.tasks, dtype=object, name="task")
    if isinstance(outcome, Classes) and outcome.latents > 1:
        index = pd.MultiIndex.from_product([index, outcome.values], names=["task", "class"])
    columns = {
        "effect": effects,
        "low": effects - DEVIATIONS * deviations,
        "high": effects + DEVIATIONS * deviations,
        "rows": np.repeat(sizes, outcome.latents) if len(sizes) else np.nan,
    }
    frame = pd.DataFrame(columns, index)
    frame.attrs["unit"] = unit(outcome)
    return frame
