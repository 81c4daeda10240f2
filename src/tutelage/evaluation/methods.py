"""The plan that an evaluation's arguments make: its rows, its design and its methods."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from tutelage import _limits as limits
from tutelage._words import listed, quoted, require
from tutelage.evaluation.baselines import (
    Supplied,
    SuppliedScore,
    read_baselines,
)
from tutelage.evaluation.folds import Design, Rows, origins
from tutelage.evaluation.outcomes import Outcome, read_outcome
from tutelage.gp.arrays import Array
from tutelage.parsing.dates import DAY
from tutelage.parsing.values import refuse_cells
from tutelage.preprocessing.columns import Column
from tutelage.preprocessing.frames import as_frame, is_frame, require_aligned
from tutelage.preprocessing.schema import (
    find_column,
    find_exposure_column,
    find_task_columns,
)
from tutelage.preprocessing.table_encoder import read_log_exposures
from tutelage.preprocessing.tasks import NO_ID, TaskIds, levels_of, read_task_ids
from tutelage.preprocessing.weights import read_weights

POOLED_GP = "pooled GP"
# This rule draws from the gate's joint posterior over a batch, at a cost cubic in its rows.
COSTLY_RULE = "joint"
RULES = {
    "mixture": "takes a new task to be a blend of the source tasks, judged from all its rows",
    "batch": "takes a new task to be one of the source tasks, judged from all its rows",
    "pointwise": "weighs the source tasks' experts anew for each row",
    "map": "gives each row to the expert of its likeliest source task",
    "average": "gives every source task's expert the same weight",
    "joint": "weighs the experts by the gate's joint posterior over a task's rows",
}

Role = Literal["model", "gating", "reading", "pooled", "supplied"]


class Method(NamedTuple):
    name: str
    role: Role
    description: str


ALONE = Method(
    "each row alone",
    "reading",
    "The model before it has read the task's other rows, as on a site's first day.",
)


@dataclass(frozen=True)
class Plan:
    """What is to be compared, and on which tasks."""

    model: Any
    outcome: Outcome
    reading: str
    supplied: Mapping[str, Supplied]
    tasks: TaskIds  # of the rows of X, at the innermost level
    methods: tuple[Method, ...]  # the model first
    order: pd.Series | None = None  # the cells that put the rows in order of time

    def remarks(self, rows: Rows) -> Iterator[str]:
        """On how the arguments were read."""
        for name, baseline in self.supplied.items():
            if isinstance(baseline, SuppliedScore) and baseline.score.surprising:
                yield f"{quoted(name)} is read as {baseline.score.read_as}."
        if nameless := np.count_nonzero((rows.tasks == NO_ID) & (rows.weights > 0)):
            yield f"Rows with no task id are left out: {nameless:,}."
        if unscored := np.count_nonzero(~self.outcome.can_score(rows.targets)):
            yield f"Rows are not scored if {self.outcome.why_unscored}: {unscored:,} here."


def read_plan(
    model: Any,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    pos_label: Any = None,
    horizon: Any = None,
    hold_out: str = "tasks",
    order_by: Any = None,
    gap: float = 0.0,
    reading: str = "batch",
    baselines: Any = None,
) -> tuple[Rows, Plan]:
    """The arguments of `evaluate`."""
    require_aligned(X, y=y, sample_weight=sample_weight)
    # The copy knows its columns by name, since a position shifts when one is dropped.
    frame = as_frame(X)
    levels = find_task_columns(frame, model.task)
    model = clone(model).set_params(task=list(levels) if levels[1:] else levels[0])
    if (exposure := getattr(model, "exposure", None)) is not None:
        model.set_params(exposure=(exposure := find_exposure_column(frame, exposure)))
    order = None if order_by is None else _order_column(frame, X, order_by)
    design = Design(hold_out, levels, None if order is None else str(order.name), gap)
    rows, outcome, tasks = read_rows(
        model, frame, y, sample_weight, pos_label, horizon, design, exposure, order
    )
    require(
        np.isin(rows.weights, (0, 1)).all() or has_fit_parameter(model, "sample_weight"),
        f"{type(model).__name__} takes no weights. Use the default model, or leave them out.",
    )
    supplied = read_baselines(baselines, rows, outcome, as_array=not is_frame(X))
    # The rules and readings are ways to meet a new task, so known tasks need only one.
    others = [
        Method(rule, "gating", f"The same fit, with a rule that {RULES[rule]}.")
        for rule in model.gating_rules
        if rule not in (model.gating, COSTLY_RULE)
    ] + ([ALONE] if reading == "batch" and has_readings(model) else [])
    if design.keeps_tasks:
        others, reading = [], "single" if has_readings(model) else "batch"
    known = " and ".join(design.known_levels)
    told = f"no tasks, and {known} among its columns" if known else "no task column"
    methods = [
        own_method(model),
        *others,
        Method(POOLED_GP, "pooled", f"The same estimator, fitted with {told}."),
        *(
            Method(p.name, "pooled", p.description)
            for p in outcome.peers(rows.targets[rows.weights > 0])
        ),
    ]
    every = with_supplied(methods, supplied)
    return rows, Plan(model, outcome, reading, supplied, tasks, every, order)


def read_rows(
    model: Any,
    frame: pd.DataFrame,
    y: Any,
    sample_weight: Any,
    pos_label: Any,
    horizon: Any,
    design: Design,
    exposure: str | None,
    order: pd.Series | None = None,
) -> tuple[Rows, Outcome, TaskIds]:
    """A row of weight zero keeps its position, but belongs to no task."""
    weights = read_weights(sample_weight, frame.index)
    present = weights > 0
    ids = read_task_ids(frame[present], design.levels)
    advice = f"Is {listed(design.levels[-1:])} a row id?"
    limits.require_at_most(len(ids.names), limits.TASKS, "tasks", advice)
    moments, early = None, np.ones(present.sum(), dtype=bool)
    if order is not None:
        moments = np.zeros(len(frame))
        moments[present] = own = _read_moments(order[present], weights[present])
        start = own[own > origins(own, weights[present], 1)[0]].min()
        early = (start - own > design.gap) | (own == own.min())
    outcome, known = read_outcome(model, y, frame.index, weights, early, pos_label, horizon)
    codes, exposures = np.full(len(frame), NO_ID), np.ones(len(frame))
    targets = np.zeros((len(frame), *known.shape[1:]), dtype=known.dtype)
    codes[present], targets[present] = ids.codes, known
    if exposure is not None:
        exposures[present] = np.exp(read_log_exposures(frame[exposure][present]))
    tasks = TaskIds(codes, ids.names)
    units = design.groups_at(design.depth, tasks).codes
    rows = Rows(frame, np.arange(len(frame)), units, targets, weights, exposures, design, moments)
    return rows, outcome, tasks


def _order_column(frame: pd.DataFrame, X: Any, order_by: Any) -> pd.Series:
    """A column of X, or values that are given beside it."""
    if np.ndim(order_by) == 0:
        return frame[find_column(frame, "order_by", order_by)]
    require_aligned(X, order_by=order_by)
    require(
        np.shape(order_by) == (len(frame),),
        f"order_by must name one column, or hold a value for each of X's {len(frame):,} rows.",
    )
    cells = pd.Series(order_by).set_axis(frame.index)
    return cells.rename(cells.name or "order_by")


def _read_moments(cells: pd.Series, weights: Array) -> Array:
    """Numbers that are in the order of the cells, however a date is written. Time is in days."""
    column = Column.learn(cells, np.zeros(len(cells), dtype=np.intp), weights)
    require(
        column.kind != "category" or column.ordered or cells.isna().all(),
        f"The rows cannot be ordered by {quoted(cells.name)}, which holds categories with no "
        "order. It must hold dates or numbers.",
    )
    moments = column.read(cells)[0]
    refuse_cells(cells, np.isnan(moments), "but every row needs its place in time")
    require(np.ptp(moments), f"Every row has the same {quoted(cells.name)}, so none is later.")
    is_time = column.kind in ("date", "time") or cells.dtype.kind == "m"
    return moments / DAY if is_time else moments


def has_readings(model: Any) -> bool:
    """The published model has none: it always reads a task's rows together."""
    return "reading" in model.get_params()


def predict_as(reading: str, model: Any, X: pd.DataFrame, outcome: Outcome) -> Array:
    if has_readings(model):
        model = copy(model).set_params(reading=reading)
    elif reading == "single":
        X = X.assign(**dict.fromkeys(levels_of(model.task)))  # a row with no task id is read alone
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Each row of .* was predicted alone")
        return outcome.distribution(model, X)


def own_method(model: Any) -> Method:
    rule = RULES.get(str(model.gating))  # `fit` refuses an unknown one
    return Method(model.gating, "model", f"Tutelage, with its own gating rule, which {rule}.")


def with_supplied(
    methods: Sequence[Method], supplied: Mapping[str, Supplied]
) -> tuple[Method, ...]:
    for name, *_ in methods:
        require(
            name not in supplied,
            f"{quoted(name)} is the name of one of Tutelage's own methods. Rename that baseline.",
        )
    return *methods, *(Method(name, "supplied", b.description) for name, b in supplied.items())
