"""The arguments of `evaluate`, checked and turned into rows, folds and a plan of fits."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone, is_regressor
from sklearn.utils.validation import has_fit_parameter

from tutelage._words import listed, quoted
from tutelage.evaluation.baselines.supplied import read_baselines
from tutelage.evaluation.predictions import Plan
from tutelage.evaluation.rows import Outcome, Rows
from tutelage.gp.arrays import Array, Indices, Mask, require
from tutelage.preprocessing.frames import as_frame, is_frame
from tutelage.preprocessing.labels import Classes, as_labels, label_cells, read_labels
from tutelage.preprocessing.outcomes.counts import Counts, read_log_exposures
from tutelage.preprocessing.outcomes.numbers import Numbers
from tutelage.preprocessing.schema import find_exposure_column, find_task_column
from tutelage.preprocessing.tasks import NO_ID, read_task_ids
from tutelage.preprocessing.weights import read_weights

READINGS = ("batch", "single")


class Study(NamedTuple):
    """A row of weight zero keeps its position, but belongs to no task."""

    rows: Rows
    task_names: tuple[str, ...]
    plan: Plan


def check_options(model: Any, reading: Any, labels: Any) -> None:
    name = type(model).__name__
    require(
        hasattr(model, "gating_rules") and not isinstance(model, type),
        "evaluate takes a MetaGPClassifier, a MetaGPRegressor or a CMTMCClassifier, not "
        f"{name}. Give another estimator as one of the baselines.",
    )
    require(
        model.task is not None,
        "evaluate holds out whole tasks, so the model must know their column: "
        f"{name}(task='site').",
    )
    require(
        isinstance(reading, str) and reading in READINGS,
        f"reading must be one of {listed(READINGS)}, not {reading!r}.",
    )
    if not isinstance(labels, Integral) or isinstance(labels, bool) or int(labels) < 0:
        given = repr(labels) if np.ndim(labels) == 0 else f"a {type(labels).__name__}"
        raise ValueError(f"labels must be how many rows of a task get labels, not {given}.")
    require(
        not labels or hasattr(model, "adapt"),
        f"{name} cannot take in labels at a new task. Leave out labels, or use the default model.",
    )


def read_study(
    model: Any, X: Any, y: Any, sample_weight: Any, pos_label: Any, reading: str, baselines: Any
) -> Study:
    frame = as_frame(X)
    weights = read_weights(sample_weight, frame.index)
    present = weights > 0
    require(
        np.isin(weights, (0, 1)).all() or has_fit_parameter(model, "sample_weight"),
        f"{type(model).__name__} takes no weights. Use the default model, or leave them out.",
    )
    model = _with_named_columns(model, frame)
    ids = read_task_ids(frame[present], model.task)
    cells = label_cells(y, frame.index)[present]
    targets: NDArray[Any]
    if is_regressor(model):
        outcome, targets = _read_numbers(cells, model.family, pos_label)
    else:
        labels = read_labels(as_labels(y, len(frame))[present], cells.index)
        outcome, targets = _read_classes(labels, weights[present], pos_label)
    exposure = np.ones(len(frame))
    if getattr(model, "exposure", None) is not None:
        exposure[present] = np.exp(read_log_exposures(frame[model.exposure][present]))
    tasks, targets = _expand(ids.codes, present, NO_ID), _expand(targets, present, 0)
    rows = Rows(frame, np.arange(len(frame)), tasks, targets, weights, exposure)

    supplied = read_baselines(
        baselines, rows, outcome, model.task, as_array=not is_frame(X), named=pos_label is not None
    )
    plan = Plan(model, outcome, reading, supplied)
    for name in supplied:
        require(
            name not in (*plan.rules, *plan.pooled),
            f"{quoted(name)} is the name of one of evaluate's own methods. Rename that baseline.",
        )
    return Study(rows, ids.names, plan)


def _with_named_columns(model: Any, frame: pd.DataFrame) -> Any:
    """A copy that knows its columns by name, since a position shifts when one is dropped."""
    columns = {"task": find_task_column(frame, model.task)}
    if is_regressor(model):
        columns["exposure"] = find_exposure_column(frame, model.exposure)
    return clone(model).set_params(**columns)


def _expand(values: NDArray[Any], present: Mask, absent: int) -> NDArray[Any]:
    every = np.full(len(present), absent, dtype=values.dtype)
    every[present] = values
    return every


def _read_numbers(cells: pd.Series, family: str, pos_label: Any) -> tuple[Outcome, Array]:
    require(pos_label is None, "pos_label names a class, but the model predicts numbers.")
    if family == "count":
        return Outcome("count"), Counts.values(cells)
    return Outcome("number"), Numbers.values(cells)


def _read_classes(given: NDArray[Any], weights: Array, pos_label: Any) -> tuple[Outcome, Indices]:
    learned = Classes.learn(given)
    classes, labels = pd.Index(learned.values).tolist(), learned.encode(given)
    if pos_label is None:
        counts = np.bincount(labels, weights)
        positive = int(counts[1] <= counts[0]) if len(classes) == 2 else None
    else:
        require(
            pos_label in classes,
            f"The positive class {pos_label!r} is not among the labels, which are "
            f"{listed(classes)}.",
        )
        positive = classes.index(pos_label)
    return Outcome("classes", tuple(classes), positive, learned.values), labels
