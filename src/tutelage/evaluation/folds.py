"""Folds that keep each task whole, and the few rows of a held-out task that get labels."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import check_cv

from tutelage._words import counted, listed, require
from tutelage.evaluation.outcomes import Outcome
from tutelage.evaluation.rows import Rows
from tutelage.gp.arrays import Array, Indices
from tutelage.preprocessing.tasks import NO_ID

DEFAULT_FOLDS = 4
INNER_FOLDS = 3


class Fold(NamedTuple):
    """Row positions."""

    train: Indices
    test: Indices
    labelled: Indices = np.empty(0, dtype=np.intp)


def whole_task_folds(cv: Any, rows: Rows, names: Sequence[str], outcome: Outcome) -> list[Fold]:
    """Turn `cv` into folds, refusing any that would leak or leave nothing to learn from.

    No fold uses a row with no task id: it might belong to a held-out task.
    """
    require(
        len(names) > 1,
        f"Holding out whole tasks needs at least two, but the task column has {len(names)}. "
        "Check that it is the column that says where each row comes from.",
    )
    folds = _split(cv, rows, len(names))
    require(folds, "cv gave no folds. If it is a generator, it may have been used up.")
    for number, fold in enumerate(folds):
        _check(fold, number, rows, names, outcome)
    return folds


def inner_folds(rows: Rows, outcome: Outcome) -> list[Fold]:
    """Folds of a fold's training rows, on which a baseline is tuned and its errors are measured.

    A lone task is split by rows, since an interval cannot do without held-out errors.
    """
    groups = rows.tasks if np.ptp(rows.tasks) else np.arange(len(rows))
    count = min(INNER_FOLDS, len(np.unique(groups)))
    folds = _balanced(groups, rows.weights, count) if count > 1 else []
    return [fold for fold in folds if outcome.can_learn(rows.targets[fold.train])]


def with_labels(folds: Sequence[Fold], rows: Rows, labels: int, seed: int) -> list[Fold]:
    """Move `labels` random rows of each held-out task from `test` to `labelled`.

    A row's chance goes by its weight, never by its label. A task with no row to spare is dropped.
    """
    used = rows.weights > 0
    lots = np.full(len(rows), np.inf)
    lots[used] = np.random.default_rng(seed).exponential(size=used.sum()) / rows.weights[used]
    by_task = pd.Series(lots).groupby(rows.tasks)
    drawn = by_task.rank(method="first").to_numpy() <= labels
    sizes = by_task.transform("size").to_numpy()
    largest = max(sizes[fold.test].max() for fold in folds)
    require(
        largest > labels,
        f"With {counted(labels, 'label')} a task, no row is left to score: the largest held-out "
        f"task has {counted(largest, 'row')}. Give fewer labels.",
    )
    given = drawn & (sizes > labels)
    folds = [Fold(f.train, f.test[~drawn[f.test]], f.test[given[f.test]]) for f in folds]
    return [fold for fold in folds if len(fold.test)]


def _split(cv: Any, rows: Rows, n_tasks: int) -> list[Fold]:
    named = np.flatnonzero(rows.tasks != NO_ID)
    if cv is None:
        cv = min(DEFAULT_FOLDS, n_tasks)
    if isinstance(cv, Integral):
        require(
            2 <= int(cv) <= n_tasks,
            f"With {n_tasks} tasks, the number of folds must be from 2 to {n_tasks}, not {cv}.",
        )
        folds = _balanced(rows.tasks[named], rows.weights[named], int(cv))
        return [Fold(named[fold.train], named[fold.test]) for fold in folds]
    if hasattr(cv, "get_n_splits"):
        splits = cv.split(named[:, None], rows.targets[named], rows.tasks[named])
        return [Fold(named[train], named[test]) for train, test in splits]
    every = np.arange(len(rows))
    return [
        Fold(np.intersect1d(every[train], named), np.intersect1d(every[test], named))
        for train, test in check_cv(cv).split()
    ]


def _balanced(groups: Indices, weights: Array, count: int) -> list[Fold]:
    """The folds of `GroupKFold`, which takes no weights: each group joins the lightest in turn."""
    codes = np.unique(groups, return_inverse=True)[1]
    sizes, loads = np.bincount(codes, weights), np.zeros(count)
    fold_of = np.empty(len(sizes), dtype=np.intp)
    for group in np.argsort(sizes, kind="stable")[::-1]:
        fold_of[group] = loads.argmin()
        loads[fold_of[group]] += sizes[group]
    held_out = (fold_of[codes] == number for number in range(count))
    return [Fold(np.flatnonzero(~test), np.flatnonzero(test)) for test in held_out]


def _check(fold: Fold, number: int, rows: Rows, names: Sequence[str], outcome: Outcome) -> None:
    require(
        len(fold.train) and len(fold.test),
        f"Fold {number} of cv has no rows to train on, or none to test.",
    )
    shared = np.intersect1d(rows.tasks[fold.train], rows.tasks[fold.test])
    if len(shared):
        raise ValueError(
            f"cv splits task {names[shared[0]]!r} between training and testing, so it is not "
            "unseen. Give a number of folds, or a splitter by groups such as GroupKFold."
        )
    if not outcome.can_learn(rows.targets[fold.train]):
        held_out = listed(names[task] for task in np.unique(rows.tasks[fold.test]))
        raise ValueError(
            f"With tasks {held_out} held out, those left to train on have one {outcome.noun} "
            f"only. Evaluating needs a second {outcome.noun} in more of the tasks."
        )
