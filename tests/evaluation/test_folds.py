import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GroupKFold, KFold, LeaveOneGroupOut

from tutelage.evaluation.folds import whole_task_folds, with_labels
from tutelage.evaluation.outcomes.classes import Classes
from tutelage.evaluation.rows import Rows
from tutelage.preprocessing.tasks import NO_ID


def rows_of(tasks, labels=None, weights=None):
    every, ones = np.arange(len(tasks)), np.ones(len(tasks))
    labels = every % 2 if labels is None else np.array(labels)
    weights = ones if weights is None else np.array(weights, float)
    return Rows(pd.DataFrame(index=every), every, np.array(tasks), labels, weights, ones)


def folds_of(cv, tasks, **columns):
    names = "abcdefghijkl"[: max(tasks) + 1]
    return whole_task_folds(cv, rows_of(tasks, **columns), names, Classes(np.arange(2)))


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


def test_a_fold_left_with_one_class_names_the_task_that_took_the_other():
    with pytest.raises(ValueError, match="'c' held out"):
        folds_of(None, [0, 0, 1, 1, 2, 2], labels=[0, 0, 0, 0, 0, 1])
