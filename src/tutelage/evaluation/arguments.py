"""The arguments of `evaluate`, checked and turned into rows, folds and a plan of fits."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone, is_regressor

from tutelage._words import listed, quoted
from tutelage.evaluation.baselines.supplied import SuppliedScore, check_direction, read_baselines
from tutelage.evaluation.predictions import Plan
from tutelage.evaluation.rows import Outcome, Rows
from tutelage.gp.arrays import Array, Indices, require
from tutelage.preprocessing.frames import as_frame, is_frame
from tutelage.preprocessing.labels import Classes, read_labels
from tutelage.preprocessing.schema import find_task_column
from tutelage.preprocessing.tasks import NO_ID, read_task_ids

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
    weights = np.ones(len(frame)) if sample_weight is None else np.asarray(sample_weight, float)
    present = weights > 0
    model = clone(model).set_params(task=find_task_column(frame, model.task))
    ids = read_task_ids(frame[present], model.task)
    tasks = np.full(len(frame), NO_ID)
    tasks[present] = ids.codes
    exposure = np.ones(len(frame))
    if is_regressor(model):
        require(pos_label is None, "pos_label names a class, but the model predicts numbers.")
        outcome = Outcome("count" if model.family == "count" else "number")
        targets = np.asarray(y, dtype=float)
    else:
        outcome, targets = _read_classes(y, frame.index, weights, pos_label)
    rows = Rows(frame, np.arange(len(frame)), tasks, targets, weights, exposure)

    supplied = read_baselines(baselines, rows, outcome, model.task, as_array=not is_frame(X))
    plan = Plan(model, outcome, reading, supplied)
    for name, baseline in supplied.items():
        require(
            name not in (*plan.rules, *plan.pooled),
            f"{quoted(name)} is the name of one of evaluate's own methods. Rename that baseline.",
        )
        if isinstance(baseline, SuppliedScore) and pos_label is None:
            check_direction(name, baseline, rows, outcome)
    return Study(rows, ids.names, plan)


def _read_classes(
    y: Any, index: pd.Index, weights: Array, pos_label: Any
) -> tuple[Outcome, Indices]:
    given, present = read_labels(y, index), weights > 0
    learned = Classes.learn(given[present])
    classes, labels = pd.Index(learned.values).tolist(), np.zeros(len(given), dtype=np.intp)
    labels[present] = learned.encode(given[present])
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
