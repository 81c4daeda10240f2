import numpy as np
import pytest
from sklearn.model_selection import KFold, LeaveOneGroupOut

from tutelage.evaluation.folds import whole_task_folds
from tutelage.preprocessing.tasks import NO_ID, TaskIds


def folds_of(cv, tasks, labels=None):
    codes = np.array(tasks)
    labels = np.arange(len(codes)) % 2 if labels is None else np.array(labels)
    return whole_task_folds(cv, labels, TaskIds(codes, tuple("abcdefg"[: codes.max() + 1])))


@pytest.mark.parametrize(
    ("cv", "n_tasks", "n_folds"),
    [(None, 7, 4), (None, 2, 2), (np.int64(3), 7, 3), (LeaveOneGroupOut(), 5, 5)],
)
def test_each_task_is_held_out_once_and_whole(cv, n_tasks, n_folds):
    tasks = np.repeat(np.arange(n_tasks), 4)
    folds = folds_of(cv, tasks)
    assert len(folds) == n_folds
    assert sorted(row for _, test in folds for row in test) == list(range(len(tasks)))
    for train, test in folds:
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
    train, test = folds_of(cv, [NO_ID, 0, 0, NO_ID, 1, 1])[0]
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
