"""An evaluation's rows, and the folds that hold some out: tasks, parents, rows, or the future."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.model_selection import check_cv

from tutelage._words import counted, quoted, require
from tutelage.evaluation.statistics import Groups, quantiles
from tutelage.gp.arrays import Array, Indices
from tutelage.preprocessing.tasks import NO_ID, TaskIds, lineage

HOLD_OUTS = ("tasks", "parents", "rows", "future")
DEFAULT_FOLDS = 4
INNER_FOLDS = 3
FIRST_ORIGIN = 0.5  # the share of the rows that come before any is held out as the future


@dataclass(frozen=True)
class Design:
    """What is held out."""

    hold_out: str | None = "tasks"  # None where one fitted model is validated
    levels: tuple[str, ...] = ()  # the task's columns, outermost first
    order_by: str | None = None
    gap: float = 0.0  # before the held-out future, in which nothing is learned from

    @property
    def keeps_tasks(self) -> bool:
        """Whether the held-out rows are of tasks that are learned from."""
        return self.hold_out in ("rows", "future")

    @property
    def known_levels(self) -> tuple[str, ...]:
        """Those whose held-out groups are learned from too, so that a peer gains by seeing them."""
        if self.hold_out == "parents":
            return ()
        return self.levels if self.keeps_tasks else self.levels[:-1]

    @property
    def depth(self) -> int:
        """The level that the statistics are by."""
        return 0 if self.hold_out == "parents" else max(len(self.levels) - 1, 0)

    @property
    def unit(self) -> str:
        """What a group of that level is called."""
        return "parent" if self.hold_out == "parents" else "task"

    def path_at(self, depth: int, task: str) -> str:
        return lineage(task)[: depth + 1][-1] if depth < len(self.levels) - 1 else task

    def groups_at(self, depth: int, tasks: TaskIds) -> TaskIds:
        """The groups of that level which these tasks lie in."""
        codes, paths = pd.factorize(pd.Index([self.path_at(depth, task) for task in tasks.names]))
        return TaskIds(np.append(codes, NO_ID)[tasks.codes], tuple(paths))


@dataclass(frozen=True)
class Rows:
    """Some rows of X, and all that goes with them."""

    frame: pd.DataFrame
    positions: Indices  # in X
    tasks: Indices  # or parents, if those are held out
    targets: NDArray[Any]  # as the outcome encodes them
    weights: Array
    exposure: Array  # ones, unless the model has an exposure
    design: Design = Design()
    moments: Array | None = None  # the order in time, in days if dates, if the future is held out

    def __len__(self) -> int:
        return len(self.positions)

    def take(self, rows: Indices) -> "Rows":
        return Rows(
            self.frame.iloc[rows],
            self.positions[rows],
            self.tasks[rows],
            self.targets[rows],
            self.weights[rows],
            self.exposure[rows],
            self.design,
            None if self.moments is None else self.moments[rows],
        )

    def unlabelled(self) -> "Rows":
        return replace(self, targets=self.targets[:0])

    def by_task(self) -> Groups:
        return Groups(self.tasks, self.weights)

    @property
    def weighting(self) -> dict[str, Array]:
        """The argument of `fit` that passes the weights on, unless they are all one."""
        return {} if (self.weights == 1).all() else {"sample_weight": self.weights}


class Split(NamedTuple):
    """All that a method is given of one fold."""

    train: Rows
    labelled: Rows  # the few rows of each held-out task whose labels are given
    test: Rows  # with no targets, so that no method can read them

    @property
    def test_tasks(self) -> Indices:
        """Each test row's task, as a position among those of the labelled rows."""
        return np.searchsorted(np.unique(self.labelled.tasks), self.test.tasks)


class Fold(NamedTuple):
    """Row positions."""

    train: Indices
    test: Indices
    labelled: Indices = np.empty(0, dtype=np.intp)


def make_folds(
    cv: Any, rows: Rows, names: Sequence[str], parents: Indices | None = None, seed: int = 0
) -> list[Fold]:
    """Turn `cv` into folds, refusing any that would leak. Siblings go to different folds.

    No fold uses a row with no task id: it might belong to a held-out task.
    """
    design, named = rows.design, np.flatnonzero(rows.tasks != NO_ID)
    require(
        len(names) > 1 or design.keeps_tasks,
        f"Holding out whole {design.unit}s needs at least two, but the {design.unit} column has "
        f"{len(names)}. Check that it is the column that says where each row comes from.",
    )
    own = rows.take(named)
    if cv is None or isinstance(cv, Integral):
        count = _fold_count(cv, own, len(names))
        folds = _split(own, count, None if parents is None else parents[named], seed)
    elif hasattr(cv, "get_n_splits"):
        folds = _by_splitter(cv, own)
    else:
        every = np.arange(len(rows))
        folds = [
            Fold(*(np.flatnonzero(np.isin(named, every[part])) for part in pair))
            for pair in check_cv(cv).split()
        ]
    require(folds, "cv gave no folds. If it is a generator, it may have been used up.")
    for number, fold in enumerate(folds):
        _check(fold, number, own, names)
    if design.gap and own.moments is not None:
        folds = [_with_gap(fold, own.moments, design) for fold in folds]
    return [Fold(named[fold.train], named[fold.test]) for fold in folds]


def inner_folds(rows: Rows) -> list[Fold]:
    """Folds of a fold's training rows, on which a baseline is tuned and its errors are measured.

    They hold out what the evaluation does. Failing that they hold out rows, since an interval
    cannot do without held-out errors.
    """
    if rows.moments is not None and np.ptp(rows.moments):
        return _forward(rows.moments, rows.weights, INNER_FOLDS)
    return exchangeable_folds(rows, INNER_FOLDS)


def exchangeable_folds(rows: Rows, most: int) -> list[Fold]:
    """Folds that hold each row out once, and keep tasks whole if the evaluation does."""
    if rows.design.keeps_tasks:
        return _dealt(rows.tasks, min(most, len(rows)), 0) if len(rows) > 1 else []
    groups = rows.tasks if np.ptp(rows.tasks) else np.arange(len(rows))
    count = min(most, len(np.unique(groups)))
    return _balanced(groups, rows.weights, count) if count > 1 else []


def with_labels(folds: Sequence[Fold], rows: Rows, labels: int, seed: int) -> list[Fold]:
    """Move `labels` random rows of each held-out task from `test` to `labelled`.

    A row's chance goes by its weight, never by its label. A task with no row to spare is dropped.
    """
    used, unit = rows.weights > 0, rows.design.unit
    lots = np.full(len(rows), np.inf)
    lots[used] = np.random.default_rng(seed).exponential(size=used.sum()) / rows.weights[used]
    by_task = pd.Series(lots).groupby(rows.tasks)
    drawn = by_task.rank(method="first").to_numpy() <= labels
    sizes = by_task.transform("size").to_numpy()
    largest = max(sizes[fold.test].max() for fold in folds)
    require(
        largest > labels,
        f"With {counted(labels, 'label')} a {unit}, no row is left to score: the largest held-out "
        f"{unit} has {counted(largest, 'row')}. Give fewer labels.",
    )
    given = drawn & (sizes > labels)
    folds = [Fold(f.train, f.test[~drawn[f.test]], f.test[given[f.test]]) for f in folds]
    return [fold for fold in folds if len(fold.test)]


def origins(moments: Array, weights: Array, count: int) -> Array:
    """The last moment that each fold learns from. Rows of one moment are never parted."""
    shares = np.linspace(FIRST_ORIGIN, 1, count, endpoint=False)
    before_last = moments[moments < moments.max()].max()
    return np.unique(np.minimum(quantiles(moments, weights, shares), before_last))


def _fold_count(cv: Any, rows: Rows, tasks: int) -> int:
    most, noun = (len(rows), "row") if rows.design.keeps_tasks else (tasks, rows.design.unit)
    count = min(DEFAULT_FOLDS, most) if cv is None else int(cv)
    least = 2 if rows.moments is None else 1
    require(
        least <= count <= most,
        f"With {counted(most, noun)}, the number of folds must be from {least} to {most}, not "
        f"{count}.",
    )
    return count


def _split(rows: Rows, count: int, parents: Indices | None, seed: int) -> list[Fold]:
    if rows.moments is not None:
        return _forward(rows.moments, rows.weights, count)
    if rows.design.keeps_tasks:
        return _dealt(rows.tasks, count, seed)
    return _balanced(rows.tasks, rows.weights, count, parents)


def _by_splitter(cv: Any, rows: Rows) -> list[Fold]:
    """In time it splits the distinct moments, so that a gap or a window counts those."""
    if rows.moments is not None:
        distinct, ranks = np.unique(rows.moments, return_inverse=True)
        pairs = cv.split(distinct[:, None])
        return [Fold(*(np.flatnonzero(np.isin(ranks, part)) for part in pair)) for pair in pairs]
    groups = None if rows.design.keeps_tasks else rows.tasks
    return [Fold(*pair) for pair in cv.split(rows.positions[:, None], rows.targets, groups)]


def _balanced(
    groups: Indices, weights: Array, count: int, parents: Indices | None = None
) -> list[Fold]:
    """The folds of `GroupKFold`, which takes no weights: each group joins the lightest in turn.

    With parents, that is the lightest of the folds that have the fewest of its siblings.
    """
    _, first, codes = np.unique(groups, return_index=True, return_inverse=True)
    sizes, loads = np.bincount(codes, weights), np.zeros(count)
    families = np.arange(len(sizes)) if parents is None else parents[first]
    fold_of = np.full(len(sizes), -1)
    placed: dict[int, list[int]] = {}
    for group in np.argsort(sizes, kind="stable")[::-1]:
        taken = placed.setdefault(families[group], [])
        if len(taken) == count:
            taken.clear()
        fold_of[group] = np.where(np.isin(np.arange(count), taken), np.inf, loads).argmin()
        taken.append(fold_of[group])
        loads[fold_of[group]] += sizes[group]
    return _each_held_out(fold_of[codes], count)


def _dealt(tasks: Indices, count: int, seed: int) -> list[Fold]:
    """Each task's rows are shuffled, and dealt to the folds in turn."""
    order = np.lexsort([np.random.default_rng(seed).random(len(tasks)), tasks])
    return _each_held_out(np.argsort(order) % count, count)


def _each_held_out(fold_of: Indices, count: int) -> list[Fold]:
    return [Fold(np.flatnonzero(fold_of != k), np.flatnonzero(fold_of == k)) for k in range(count)]


def _forward(moments: Array, weights: Array, count: int) -> list[Fold]:
    """Each fold learns from all the rows up to its origin, and holds out those up to the next."""
    ends = origins(moments, weights, count)
    periods = np.searchsorted(ends, moments)
    return [
        Fold(np.flatnonzero(periods <= k), np.flatnonzero(periods == k + 1))
        for k in range(len(ends))
    ]


def _with_gap(fold: Fold, moments: Array, design: Design) -> Fold:
    before = moments[fold.test].min() - moments[fold.train]
    require(
        before.max() > design.gap,
        f"A gap of {design.gap:g} leaves no rows to learn from: by {quoted(design.order_by)}, the "
        f"earliest is {before.max():g} before those held out. Give a shorter one, in that "
        "column's unit, or in days for dates.",
    )
    return fold._replace(train=fold.train[before > design.gap])


def _check(fold: Fold, number: int, rows: Rows, names: Sequence[str]) -> None:
    require(
        len(fold.train) and len(fold.test),
        f"Fold {number} of cv has no rows to train on, or none to test.",
    )
    if rows.moments is not None:
        require(
            rows.moments[fold.train].max() < rows.moments[fold.test].min(),
            f"Fold {number} of cv trains on rows that are no earlier than those that it tests. "
            "Give a number of origins, or a splitter in time such as TimeSeriesSplit.",
        )
    elif rows.design.keeps_tasks:
        require(
            not np.isin(fold.test, fold.train).any(),
            f"Fold {number} of cv trains on rows that it tests.",
        )
    elif len(shared := np.intersect1d(rows.tasks[fold.train], rows.tasks[fold.test])):
        raise ValueError(
            f"cv splits {rows.design.unit} {names[shared[0]]!r} between training and testing, so "
            "it is not unseen. Give a number of folds, a splitter by groups such as GroupKFold, or "
            "hold_out='rows'."
        )
