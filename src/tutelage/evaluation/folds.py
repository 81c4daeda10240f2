"""Folds that keep each task whole."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import GroupKFold, check_cv

from tutelage._words import listed
from tutelage.gp.arrays import Indices, require
from tutelage.preprocessing.tasks import NO_ID, TaskIds

DEFAULT_FOLDS = 4


class Fold(NamedTuple):
    """Row positions."""

    train: Indices
    test: Indices


def whole_task_folds(cv: Any, labels: Indices, ids: TaskIds) -> list[Fold]:
    """Turn `cv` into folds, refusing any that would leak or leave nothing to learn from.

    No fold uses a row with no task id: it might belong to a held-out task.
    """
    require(
        len(ids.names) > 1,
        f"Holding out whole tasks needs at least two, but the task column has {len(ids.names)}. "
        "Check that it is the column that says where each row comes from.",
    )
    folds = _split(cv, labels, ids.codes, len(ids.names))
    require(folds, "cv gave no folds. If it is a generator, it may have been used up.")
    for number, fold in enumerate(folds):
        _check(fold, number, labels, ids)
    return folds


def _split(cv: Any, labels: Indices, tasks: Indices, n_tasks: int) -> list[Fold]:
    if cv is None:
        cv = min(DEFAULT_FOLDS, n_tasks)
    if isinstance(cv, Integral):
        require(
            2 <= int(cv) <= n_tasks,
            f"With {n_tasks} tasks, the number of folds must be from 2 to {n_tasks}, not {cv}.",
        )
        cv = GroupKFold(cv)
    named = np.flatnonzero(tasks != NO_ID)
    if hasattr(cv, "get_n_splits"):
        splits = cv.split(named[:, None], labels[named], tasks[named])
        return [Fold(named[train], named[test]) for train, test in splits]
    rows = np.arange(len(tasks))
    return [
        Fold(np.intersect1d(rows[train], named), np.intersect1d(rows[test], named))
        for train, test in check_cv(cv).split()
    ]


def _check(fold: Fold, number: int, labels: Indices, ids: TaskIds) -> None:
    tasks, names = ids.codes, ids.names
    require(all(map(len, fold)), f"Fold {number} of cv has no rows to train on, or none to test.")
    shared = np.intersect1d(tasks[fold.train], tasks[fold.test])
    if len(shared):
        raise ValueError(
            f"cv splits task {names[shared[0]]!r} between training and testing, so it is not "
            "unseen. Give a number of folds, or a splitter by groups such as GroupKFold."
        )
    if np.ptp(labels[fold.train]) == 0:
        held_out = listed(names[task] for task in np.unique(tasks[fold.test]))
        raise ValueError(
            f"With tasks {held_out} held out, those left to train on have one class only. "
            "Evaluating needs a second class in more of the tasks."
        )
