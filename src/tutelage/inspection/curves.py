"""Partial dependence: what a task is predicted to give as one column changes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from tutelage._words import quoted, require, suggestion
from tutelage.gp.arrays import Array, Indices
from tutelage.gp.mixture.draws import draw_counts
from tutelage.gp.mixture.predictive import PredictiveMixture
from tutelage.gp.sampling import spread_sample
from tutelage.outcomes.base import Outcome
from tutelage.preprocessing.columns import Column
from tutelage.preprocessing.encoding import Scaling
from tutelage.preprocessing.table_encoder import TableEncoder
from tutelage.preprocessing.tasks import Batch

POINTS, MOST_LEVELS = 30, 12
ROWS = 32  # of a task, over which its curve is averaged
ENDS = (0.02, 0.98)  # the quantiles of the column between which a curve runs
COVERAGE = 0.9


@dataclass(frozen=True)
class Curves:
    """They are for an exposure of one. The bands are the means of the rows' intervals."""

    column: Column
    values: Array  # (points,): numbers, seconds, or positions among the column's levels
    tasks: list[str | None]
    means: Array  # (tasks, points, outputs)
    bands: Array  # (tasks, points, outputs, 2)
    left_out: int  # tasks


def curves(
    table: TableEncoder,
    reference: Array,
    sizes: Indices,
    frame: pd.DataFrame | None,
    name: str,
    predict: Callable[[Batch, Array], Iterator[PredictiveMixture]],
    most: int,
) -> Curves:
    """For the largest tasks of the frame. With none, for the model's own, on the reference rows.

    `predict` reads a batch's task, and predicts other marked inputs from that.
    """
    names = [column.name for column in table.schema.columns]
    require(name in names, f"The model has no feature {quoted(name)}. {suggestion(name, names)}")
    require(frame is None or len(frame), "X has no rows.")
    position = names.index(name)
    values = _grid(table, reference, frame, position)
    made_up = np.full((len(values), len(names)), np.nan)
    made_up[:, position] = values
    own = table.encoder.columns == position

    def averaged(batch: Batch) -> tuple[Array, Array]:
        changed = table.encoder.marked(made_up, batch.source)[:, None]
        inputs = np.where(own, changed, spread_sample(batch.marked, ROWS))
        return _averaged(table.outcome, partial(predict, batch), inputs)

    batches = (
        _own_tasks(table, reference, sizes)
        if frame is None
        else [b for _, b in table.batches(frame)]
    )
    largest = sorted(batches, key=lambda batch: -len(batch.inputs))[:most]
    means, bands = (np.array(part) for part in zip(*map(averaged, largest), strict=True))
    tasks, column = [batch.task for batch in largest], table.schema.columns[position]
    return Curves(column, values, tasks, means, bands, len(batches) - len(largest))


def _averaged(
    outcome: Outcome, predict: Callable[[Array], Iterator[PredictiveMixture]], inputs: Array
) -> tuple[Array, Array]:
    """`inputs` is of shape (points, rows, inputs)."""
    flat = inputs.reshape(-1, inputs.shape[-1])
    order = np.argsort(draw_counts(flat), kind="stable")
    mixtures, rate = list(predict(flat[order])), np.exp(outcome.log_rate)
    means = rate * np.concatenate([outcome.expectation(mixture) for mixture in mixtures])
    ends = rate * np.concatenate([outcome.interval(mixture, COVERAGE) for mixture in mixtures])
    shape, means, ends = inputs.shape[:2], means[np.argsort(order)], ends[np.argsort(order)]
    return means.reshape(*shape, -1).mean(axis=1), ends.reshape(*shape, -1, 2).mean(axis=1)


def _own_tasks(table: TableEncoder, reference: Array, sizes: Indices) -> list[Batch]:
    """The sources, largest first, or the one task of a fixed model."""
    order = np.argsort(-sizes, kind="stable") if len(sizes) else None
    tasks = table.tasks if order is None else [table.tasks[source] for source in order]
    rows = reference, np.zeros(len(reference))
    wanted = tasks if table.only_task is None else [table.only_task or None]
    return [Batch(task, table.sources.get(task), *rows) for task in wanted]


def _grid(
    table: TableEncoder, reference: Array, frame: pd.DataFrame | None, position: int
) -> Array:
    """Over the frame's values of the column or, if they do not vary, over the reference rows'."""
    column = table.schema.columns[position]
    if column.levels:
        return np.arange(min(len(column.levels), MOST_LEVELS), dtype=float)
    seen = np.empty(0) if frame is None else table.schema.read(frame)[:, position]
    seen = seen[~np.isnan(seen)]
    if not seen.size or not np.ptp(seen):
        inputs = enumerate(table.encoder.inputs)
        scaled = [(k, one.scaling) for k, one in inputs if one.column == position and one.scaling]
        require(scaled, f"Column {quoted(column.name)} did not vary at fit, and has no effect.")
        seen = _unscaled(scaled[0][1], reference[:, scaled[0][0]])
    distinct, ends = np.unique(seen), np.quantile(seen, ENDS)
    if len(distinct) <= 2 or ends[0] == ends[1]:
        return distinct[[0, -1]]
    return np.linspace(ends[0], ends[1], POINTS)


def _unscaled(scaling: Scaling, scores: Array) -> Array:
    """By interpolation, on a grid that is fine near the column's centre and reaches far."""
    values = scaling.centre + scaling.spread * np.sinh(np.linspace(-14, 14, 4_001))
    return np.interp(scores, scaling(values), values)
