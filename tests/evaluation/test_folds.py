from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GroupKFold, KFold, LeaveOneGroupOut, TimeSeriesSplit

from tutelage.evaluation.folds import Design, Rows, make_folds, with_labels
from tutelage.preprocessing.tasks import NO_ID


def rows_of(tasks, labels=None, weights=None):
    every, ones = np.arange(len(tasks)), np.ones(len(tasks))
    labels = every % 2 if labels is None else np.array(labels)
    weights = ones if weights is None else np.array(weights, float)
    return Rows(pd.DataFrame(index=every), every, np.array(tasks), labels, weights, ones)


def folds_of(cv, tasks, **columns):
    names = "abcdefghijkl"[: max(tasks) + 1]
    return make_folds(cv, rows_of(tasks, **columns), names)


def test_weighted_folds_are_those_of_group_k_fold_on_the_copies():
    rng = np.random.default_rng(0)
    tasks, weights = rng.integers(12, size=60), rng.integers(1, 99, 60)
    copies = tasks.repeat(weights)
    assert len(set(np.bincount(copies))) == 12, "versions of scikit-learn break ties differently"
    expected = [set(copies[test]) for _, test in GroupKFold(4).split(copies, groups=copies)]
    assert [set(tasks[fold.test]) for fold in folds_of(None, tasks, weights=weights)] == expected


def test_each_task_with_rows_to_spare_gives_that_many_labels_whatever_they_are():
    tasks = np.repeat([0, 1, 2, 3], [9, 4, 3, 1])
    folds = folds_of(2, tasks)
    drawn = with_labels(folds, rows_of(tasks), 3, seed=0)
    labelled, test = (
        np.concatenate([getattr(f, part) for f in drawn]) for part in ("labelled", "test")
    )
    assert list(np.bincount(tasks[labelled])) == [3, 3]
    assert sorted([*labelled, *test]) == list(range(13))
    again = with_labels(folds, rows_of(tasks, labels=np.zeros(17)), 3, seed=0)
    np.testing.assert_equal(again, drawn)
    assert list(with_labels(folds, rows_of(tasks), 3, seed=1)[0].labelled) != list(
        drawn[0].labelled
    )
    with pytest.raises(ValueError, match="the largest held-out task has 9 rows"):
        with_labels(folds, rows_of(tasks), 9, seed=0)


@pytest.mark.parametrize(
    ("cv", "n_tasks", "n_folds"),
    [(None, 7, 4), (None, 2, 2), (np.int64(3), 7, 3), (LeaveOneGroupOut(), 5, 5)],
)
def test_each_task_is_held_out_once_and_whole(cv, n_tasks, n_folds):
    tasks = np.repeat(np.arange(n_tasks), 4)
    folds = folds_of(cv, tasks)
    assert len(folds) == n_folds
    assert sorted(row for fold in folds for row in fold.test) == list(range(len(tasks)))
    for train, test, _ in folds:
        assert list(train) == [row for row, task in enumerate(tasks) if task not in tasks[test]]


@pytest.mark.parametrize(
    "cv",
    [
        LeaveOneGroupOut(),
        [([0, 4, 5], [1, 2, 3])],
        iter([(np.arange(6) > 2, np.arange(6) <= 2)]),
    ],
)
def test_rows_with_no_id_are_in_no_fold_and_shift_no_position(cv):
    train, test, _ = folds_of(cv, [NO_ID, 0, 0, NO_ID, 1, 1])[0]
    assert (list(train), list(test)) == ([4, 5], [1, 2])


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
@pytest.mark.parametrize(
    ("cv", "message"),
    [
        (KFold(2), "splits task 'b'"),
        (4, "from 2 to 3, not 4"),
        (1, "from 2 to 3, not 1"),
        (iter([]), "no folds"),
        ([([0, 1], [])], "none to test"),
        ("four", "cv"),
    ],
)
def test_unusable_folds_are_refused(cv, message):
    with pytest.raises(ValueError, match=message):
        folds_of(cv, [0, 0, 1, 1, 2, 2])


def test_one_task_is_refused():
    with pytest.raises(ValueError, match="at least two"):
        folds_of(None, [0, 0])


def test_siblings_go_to_different_folds():
    tasks = np.arange(12).repeat([9, 1, 8, 2, 7, 3, 6, 4, 5, 5, 30, 30])
    for train, test, _ in make_folds(3, rows_of(tasks), "abcdefghijkl", tasks // 2):
        assert set(tasks[test] // 2) <= set(tasks[train] // 2)


def test_every_task_gives_each_fold_its_share_of_rows():
    tasks = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [40, 8, 4]))
    rows = replace(rows_of(tasks), design=Design("rows"))
    folds = make_folds(None, rows, "abc")
    assert [list(np.bincount(tasks[fold.test])) for fold in folds] == [[10, 2, 1]] * 4
    assert sorted(row for fold in folds for row in fold.test) == list(range(52))
    assert all(len({*train, *test}) == len(train) + len(test) == 52 for train, test, _ in folds)
    with pytest.raises(ValueError, match="trains on rows that it tests"):
        make_folds([([0, 1], [1, 2])], rows, "abc")


@pytest.mark.parametrize(
    ("cv", "periods"),
    [
        (1, [(4, 5, 9)]),
        (2, [(4, 5, 7), (7, 8, 9)]),
        (20, [(k, k + 1, k + 1) for k in range(4, 9)]),
        (TimeSeriesSplit(2, test_size=2, gap=1), [(4, 6, 7), (6, 8, 9)]),
    ],
)
def test_the_future_comes_after_all_that_is_learned_from(cv, periods):
    days = np.random.default_rng(0).permutation(np.arange(10.0).repeat(3))
    rows = replace(rows_of(np.zeros(30, int)), design=Design("future"), moments=days)
    for fold, (origin, first, last) in zip(make_folds(cv, rows, "a"), periods, strict=True):
        assert list(fold.train) == list(np.flatnonzero(days <= origin))
        assert list(fold.test) == list(np.flatnonzero((first <= days) & (days <= last)))
    with pytest.raises(ValueError, match="no earlier than"):
        make_folds(KFold(2), rows, "a")
