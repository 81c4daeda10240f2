"""`evaluate`: hold out whole tasks, predict them, score them and say what was found."""

from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from tutelage._progress import shown
from tutelage._words import counted, listed, require
from tutelage.evaluation.folds import Fold, whole_task_folds, with_labels
from tutelage.evaluation.methods import Plan, predict_folds, read_plan
from tutelage.evaluation.result import Evaluation, score_rows
from tutelage.evaluation.rows import Rows

READINGS = ("batch", "single")


def evaluate(
    model: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = None,
    pos_label: Any = None,
    horizon: float | None = None,
    n_jobs: int | None = None,
    sample_weight: Any = None,
    reading: str = "batch",
    labels: int = 0,
    baselines: Mapping[str, Any] | None = None,
) -> Evaluation:
    """Validate a model on tasks that it has not seen, beside baselines that pool the tasks.

    Parameters
    ----------
    model : MetaGPClassifier, MetaGPRegressor, MetaGPSurvival or CMTMCClassifier
        Its `task` says which column holds the task. Copies are fitted; it is not changed.
    X : pandas or polars frame, or array, of shape (rows, columns)
    y : array-like of shape (rows,)
    cv : int, splitter or iterable of (train, test) positions, optional
        By default four folds of whole tasks, or as many as there are tasks. A splitter gets the
        tasks as its groups. Folds that split a task are refused.
    pos_label : class, optional
        The class whose ranking and calibration are measured, against the rest. By default the
        rarer of two. With more classes and no `pos_label`, AUC and average precision are means
        over them all, and calibration is that of each row's likeliest class. For the time to an
        event it names a cause, and by default any event counts.
    horizon : float, optional
        The time by which a `MetaGPSurvival`'s risks are scored. By default its own `horizon`, or
        else the median time of the events.
    n_jobs : int, optional
        How many fits run at once, through joblib.
    sample_weight : array-like of shape (rows,), optional
        A row of weight k counts as k rows in every fit and score, and one of weight 0 is absent.
    reading : {"batch", "single"}, default="batch"
        Whether the model reads a held-out task's rows together, or each alone, as on a site's
        first day. The model's own `reading` is not used. With "batch", the summary also has the
        model with each row alone.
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
    _check_options(model, reading, labels)
    rows, plan = read_plan(model, X, y, sample_weight, pos_label, reading, baselines, horizon)
    scored = plan.outcome.can_score(rows.targets)
    given = whole_task_folds(cv, rows, plan.task_names, plan.outcome)
    whole = folds = [f._replace(test=f.test[scored[f.test]]) for f in given if scored[f.test].any()]
    require(folds, f"No held-out row can be scored, since {plan.outcome.why_unscored}.")
    if labels:
        seed = model.random_state if isinstance(model.random_state, Integral) else 0
        folds = with_labels(whole, rows, labels, int(seed))
    with shown(getattr(model, "verbose", False)):
        tables = predict_folds(plan, rows, folds, n_jobs)
    dropped = _count_tasks(rows, whole) - _count_tasks(rows, folds)
    remarks = [
        *plan.outcome.fold_notes([(rows.targets[f.train], rows.targets[f.test]) for f in folds]),
        *_design_notes(plan, labels, dropped),
    ]
    return score_rows(plan, rows, [fold.test for fold in folds], tables, remarks)


def _check_options(model: Any, reading: Any, labels: Any) -> None:
    name = type(model).__name__
    require(
        hasattr(model, "gating_rules") and not isinstance(model, type),
        "evaluate takes a MetaGPClassifier, a MetaGPRegressor, a MetaGPSurvival or a "
        f"CMTMCClassifier, not {name}. Give another estimator as one of the baselines.",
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


def _count_tasks(rows: Rows, folds: Sequence[Fold]) -> int:
    return len(np.unique(rows.tasks[np.concatenate([fold.test for fold in folds])]))


def _design_notes(plan: Plan, labels: int, dropped: int) -> Iterator[str]:
    """`dropped` counts the held-out tasks that had no row left to score."""
    if plan.reading == "single":
        company = "with only its task's labelled rows" if labels else "as on a task's first day"
        yield f"The model read each held-out row alone, {company}."
    if labels:
        yield (
            f"Each held-out task gave every method {counted(labels, 'labelled row')}, drawn at "
            "random and not scored. The model adapted to them, and each baseline learned an "
            "intercept for the task."
        )
    if dropped:
        yield f"Tasks of {counted(labels, 'row')} or fewer leave none to score: {dropped:,} here."
