"""`evaluate`: hold out whole tasks, predict them, score them and say what was found."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from tutelage._progress import shown
from tutelage.evaluation.arguments import Study, check_options, read_study
from tutelage.evaluation.conclusion import conclude
from tutelage.evaluation.findings import notes
from tutelage.evaluation.folds import Fold, whole_task_folds, with_labels
from tutelage.evaluation.predictions import predict_folds
from tutelage.evaluation.result import Evaluation


def evaluate(
    model: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = None,
    pos_label: Any = None,
    n_jobs: int | None = None,
    sample_weight: Any = None,
    reading: str = "batch",
    labels: int = 0,
    baselines: Mapping[str, Any] | None = None,
) -> Evaluation:
    """Validate a model on tasks that it has not seen, beside baselines that pool the tasks.

    Parameters
    ----------
    model : MetaGPClassifier, MetaGPRegressor or CMTMCClassifier
        Its `task` says which column holds the task. Copies are fitted; it is not changed.
    X : pandas or polars frame, or array, of shape (rows, columns)
    y : array-like of shape (rows,)
    cv : int, splitter or iterable of (train, test) positions, optional
        By default four folds of whole tasks, or as many as there are tasks. A splitter gets the
        tasks as its groups. Folds that split a task are refused.
    pos_label : class, optional
        The class whose ranking and calibration are measured, against the rest. By default the
        rarer of two. With more classes and no `pos_label`, AUC and average precision are means
        over them all, and calibration is that of each row's likeliest class.
    n_jobs : int, optional
        How many fits run at once, through joblib.
    sample_weight : array-like of shape (rows,), optional
        A row of weight k counts as k rows in every fit and score, and one of weight 0 is absent.
    reading : {"batch", "single"}, default="batch"
        Whether the model reads a held-out task's rows together, or each alone, as on a site's
        first day.
    labels : int, default=0
        How many random rows of each held-out task are labelled, and so not scored. The model
        adapts to them, and every baseline learns an intercept for the task from them. The model's
        `random_state` seeds the draw.
    baselines : dict, optional
        More methods to compare, by name. An estimator is cloned and fitted in each fold, to X
        without the task column; wrap one that is already fitted in
        `sklearn.frozen.FrozenEstimator`. An array holds an existing score's prediction for each
        row of X: a mean, a column of probabilities for each class, or one column. That is of
        `pos_label` if there is one, else of 1 rather than 0, else of the rarer class.

    Returns
    -------
    Evaluation
        With `findings`, `summary`, `by_task`, `heterogeneity` and every held-out prediction.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from tutelage import MetaGPClassifier, evaluate
    >>> from tutelage.datasets import make_toy_one
    >>> X, y = make_toy_one(rows_per_task=40, random_state=0)
    >>> model = MetaGPClassifier(task="task", random_state=0)
    >>> result = evaluate(model, X, y, cv=3, baselines={"in use": GaussianNB()})
    >>> bool(result.summary.loc["in use", "difference"] > 0)
    True
    """
    labels = 0 if labels is None else labels
    check_options(model, reading, labels)
    study = read_study(model, X, y, sample_weight, pos_label, reading, baselines)
    rows, names, plan = study
    folds = whole_task_folds(cv, rows, names, plan.outcome)
    held_out = _count_tasks(study, folds)
    if labels:
        seed = model.random_state if isinstance(model.random_state, Integral) else 0
        folds = with_labels(folds, rows, labels, int(seed))
    with shown(getattr(model, "verbose", False)):
        predictions = predict_folds(plan, rows, folds, n_jobs)
    preface = [
        *notes.positive_note(plan.outcome, rows, named=pos_label is not None),
        *notes.score_notes(plan.outcome, plan.supplied),
        *notes.design_notes(reading, labels, dropped=held_out - _count_tasks(study, folds)),
    ]
    return conclude(study, folds, predictions, preface)


def _count_tasks(study: Study, folds: Sequence[Fold]) -> int:
    return len(np.unique(study.rows.tasks[np.concatenate([fold.test for fold in folds])]))
