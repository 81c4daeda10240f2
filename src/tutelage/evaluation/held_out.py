"""`evaluate`: hold out whole tasks, predict them, score them and say what was found."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from tutelage._progress import shown
from tutelage._words import listed
from tutelage.evaluation.folds import Fold, whole_task_folds
from tutelage.evaluation.notes import data_notes, positive_note
from tutelage.evaluation.predictions import predict_folds
from tutelage.evaluation.result import Evaluation
from tutelage.evaluation.scores import summarise, task_scores
from tutelage.evaluation.verdict import better_rule, judge
from tutelage.gp.arrays import Array, Indices, require
from tutelage.models.classifier import TaskClassifier
from tutelage.preprocessing.frames import as_frame
from tutelage.preprocessing.labels import Classes, read_labels
from tutelage.preprocessing.schema import find_task_column
from tutelage.preprocessing.tasks import TaskIds, read_task_ids


def evaluate(
    model: TaskClassifier[Any],
    X: Any,
    y: Any,
    *,
    cv: Any = None,
    pos_label: Any = None,
    n_jobs: int | None = None,
) -> Evaluation:
    """Score a model on tasks that it has not seen, beside baselines that pool the tasks.

    Parameters
    ----------
    model : MetaGPClassifier or CMTMCClassifier
        Its `task` says which column holds the task. Copies are fitted; it is not changed.
    X : pandas or polars frame, or array, of shape (rows, columns)
    y : array-like of shape (rows,)
    cv : int, splitter or iterable of (train, test) positions, optional
        By default four folds of whole tasks, or as many as there are tasks. A splitter gets the
        tasks as its groups. Folds that split a task are refused.
    pos_label : class, optional
        The class that AUC and average precision rank against the rest. By default the rarer of
        two; with more classes, the scores are averaged over them all.
    n_jobs : int, optional
        How many fits run at once, through joblib.

    Returns
    -------
    Evaluation
        With `summary`, `by_task`, `verdict` and `notes`.
    """
    _check_model(model)
    frame = as_frame(X)
    given = read_labels(y, frame.index)
    learned = Classes.learn(given)
    classes, labels = pd.Index(learned.values).tolist(), learned.encode(given)
    positive = _positive_class(classes, labels, pos_label)
    column = find_task_column(frame, model.task)
    ids = read_task_ids(frame, column)
    folds = whole_task_folds(cv, labels, ids)

    with shown(getattr(model, "verbose", False)):
        by_name = clone(model).set_params(task=column)
        predictions = predict_folds(by_name, frame, labels, folds, n_jobs)

    held_out = _held_out_index(folds, ids)
    rows = held_out.get_level_values("row")
    by_task = _score(predictions, labels[rows], held_out, positive)
    summary = summarise(by_task, model.gating)
    auc = by_task["auc"].xs(model.gating, level="method")
    winner, verdict = judge(summary, model.gating, len(auc))
    return Evaluation(
        summary=summary,
        by_task=by_task,
        verdict=verdict,
        winner=winner,
        notes=(
            positive_note(classes, labels, positive),
            *data_notes(classes, labels, ids, folds, unranked=auc.isna().sum()),
            *better_rule(summary, model.gating, len(auc)),
        ),
        gating=model.gating,
        pos_label=None if positive is None else classes[positive],
        labels=pd.Series(given[rows], held_out, name="label"),
        probabilities={name: pd.DataFrame(p, held_out, classes) for name, p in predictions.items()},
    )


def _check_model(model: object) -> None:
    if not isinstance(model, TaskClassifier):
        raise ValueError(
            f"evaluate takes a MetaGPClassifier or a CMTMCClassifier, not {type(model).__name__}. "
            "For another estimator, use scikit-learn's cross_validate with GroupKFold."
        )
    require(
        model.task is not None,
        "evaluate holds out whole tasks, so the model must know their column: "
        f"{type(model).__name__}(task='site').",
    )


def _positive_class(classes: list[Any], labels: Indices, pos_label: Any) -> int | None:
    if pos_label is None:
        counts = np.bincount(labels)
        return int(counts[1] <= counts[0]) if len(classes) == 2 else None
    require(
        pos_label in classes,
        f"The positive class {pos_label!r} is not among the labels, which are {listed(classes)}.",
    )
    return classes.index(pos_label)


def _held_out_index(folds: Sequence[Fold], ids: TaskIds) -> pd.MultiIndex:
    rows = np.concatenate([fold.test for fold in folds])
    numbers = np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds])
    levels = [range(len(folds)), ids.names, range(len(ids.codes))]
    return pd.MultiIndex(levels, [numbers, ids.codes[rows], rows], names=["fold", "task", "row"])


def _score(
    predictions: dict[str, Array], labels: Indices, held_out: pd.MultiIndex, positive: int | None
) -> pd.DataFrame:
    """Scores by task and method. A task that several folds hold out gets the mean of theirs."""
    names, (folds, tasks, _) = held_out.levels[1], held_out.codes
    trials = folds.astype(np.intp) * len(names) + tasks
    by_trial = {
        method: task_scores(probabilities, labels, trials, positive)
        for method, probabilities in predictions.items()
    }
    scores = pd.concat({m: s.groupby(s.index % len(names)).mean() for m, s in by_trial.items()})
    by_task = scores.swaplevel().sort_index(level=0, sort_remaining=False)
    by_task = by_task.rename(index=dict(enumerate(names)), level=0).rename_axis(["task", "method"])
    return by_task.astype({"rows": int})
