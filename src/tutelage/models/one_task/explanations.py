"""The table that `explain` returns."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from tutelage._progress import track
from tutelage._words import listed
from tutelage.gp.answers.shapley import Shapley
from tutelage.gp.answers.simplified import pooled, pruned
from tutelage.gp.arrays import Array, Indices, require
from tutelage.gp.mixture.reading import Reading
from tutelage.gp.sampling import chunks
from tutelage.models.engines.meta import MetaEngine
from tutelage.models.one_task.scales import explained
from tutelage.preprocessing.labels import Classes, read_labels
from tutelage.preprocessing.table_encoder import Outcome, TableEncoder

LOST_WEIGHT = 0.01  # by the stand-in for made-up rows, at any reference row
STEP_COST = 16  # with this, a step of the progress bar is some 16,000 made-up rows


def explain(
    table: TableEncoder, engine: MetaEngine, frame: pd.DataFrame, label: Any, gating: str
) -> pd.DataFrame:
    outputs, scale = (
        outputs_of(table.outcome, label, frame.index),
        partial(explained, table.outcome),
    )
    baselines = engine.typical_sources.levels(scale).mean(axis=0)
    used, owners = np.unique(table.encoder.columns, return_inverse=True)
    values = np.zeros((len(frame), len(table.schema.columns) + 2))

    def predicted(reading: Reading, dtype: type, output: int, inputs: Array) -> Array:
        mixtures = engine.ensemble.predict(reading, inputs.astype(dtype, copy=False))
        return np.concatenate([scale(mixture)[:, output] for mixture in mixtures])

    for rows, batch in track(table.batches(frame), "Explaining tasks"):
        reading = engine.read(batch, gating)
        stand_in = _stand_in(engine, reading)
        for output in np.unique(outputs[rows]).tolist():
            own = np.flatnonzero(outputs[rows] == output)
            exact = partial(predicted, reading, float, output)
            quick = partial(predicted, stand_in, np.float32, output)
            shapley = Shapley(exact, quick, engine.reference, owners)
            steps = list(chunks(len(own), STEP_COST * shapley.cost, least=1))
            for part in track(steps, "Explaining rows"):
                values[rows[own[part], None], used] = shapley.values(batch.inputs[own[part]])
            values[rows[own], -2:] = shapley.base - baselines[output], baselines[output]
        values[rows] *= np.exp(batch.offsets)[:, None]  # a count is its rate times its exposure
    names = [column.name for column in table.schema.columns]
    added = [_unused(name, names) for name in ("task", "baseline")]
    return pd.DataFrame(values, frame.index, [*names, *added])


def outputs_of(outcome: Outcome, label: Any, rows: pd.Index) -> Indices:
    """For each row, which of the model's outputs `label` names."""
    if not isinstance(outcome, Classes):
        require(label is None, "label chooses a class, and a regressor has none. Leave it out.")
        return np.zeros(len(rows), dtype=np.intp)
    classes = listed(outcome.values.tolist())
    if label is None:
        require(len(outcome.values) == 2, f"Say which class is meant: label= one of {classes}.")
        return np.ones(len(rows), dtype=np.intp)
    if np.ndim(label):
        return outcome.encode(read_labels(label, rows))
    try:
        return outcome.encode(read_labels([label], pd.RangeIndex(1))).repeat(len(rows))
    except ValueError:
        raise ValueError(f"label must be one of the classes, {classes}, not {label!r}.") from None


def _stand_in(engine: MetaEngine, reading: Reading) -> Reading:
    light = pruned(engine.ensemble, reading, engine.reference, LOST_WEIGHT)
    return replace(light, active=tuple(pooled(active, np.float32) for active in light.active))


def _unused(name: str, taken: list[str]) -> str:
    return _unused(f"{name}_", taken) if name in taken else name
