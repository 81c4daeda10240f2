import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

from tutelage.datasets import load_digit_pairs, make_toy_one, make_toy_two

toys = pytest.mark.parametrize(("make", "tasks"), [(make_toy_one, 6), (make_toy_two, 4)])


@toys
def test_each_toy_task_has_half_its_rows_in_each_class(make, tasks):
    X, y = make(random_state=0)
    assert [*X.columns, y.name] == ["task", "x1", "x2", "label"]
    np.testing.assert_array_equal(pd.crosstab(X["task"], y), np.full((tasks, 2), 300))


@toys
def test_the_seed_decides_the_rows(make, tasks):
    first, again, other = (make(rows_per_task=5, random_state=seed)[0] for seed in (0, 0, 1))
    assert first.equals(again)
    assert not first.equals(other)


@toys
def test_a_task_may_have_one_row_but_not_none(make, tasks):
    assert len(make(rows_per_task=1)[0]) == tasks
    with pytest.raises(ValueError, match="rows_per_task"):
        make(rows_per_task=0)


def test_toy_one_has_two_clusters_of_three_tasks():
    X, y = make_toy_one(rows_per_task=8000, random_state=0)
    negatives = X[y == 0].groupby("task")
    np.testing.assert_allclose(negatives.mean(), 3 * [[2.5, 1.5]] + 3 * [[2, 3]], atol=0.05)
    np.testing.assert_allclose(negatives.var(), 0.5, atol=0.05)
    centres = X[y == 1].groupby("task").mean()
    np.testing.assert_allclose(centres, 3 * [[3.20, 3.25]] + 3 * [[2.99, 2.59]], atol=0.12)


def test_toy_two_tasks_share_their_inputs_and_differ_in_their_labels():
    X, y = make_toy_two(rows_per_task=4000, random_state=0)
    margin = np.where(X["task"] <= 2, X.eval("0.85*x1 + 0.52*x2"), X.eval("0.3*x1 + 0.95*x2"))
    np.testing.assert_array_equal(y, margin > 0)
    np.testing.assert_allclose(X.groupby("task").mean(), 0, atol=0.03)
    np.testing.assert_allclose(X.groupby("task").var(), 1 / 3, atol=0.02)


def test_digit_pairs_deal_each_image_to_one_task_that_names_its_digit():
    X, y = load_digit_pairs()
    pixels, digits = load_digits(return_X_y=True)
    np.testing.assert_array_equal(X.drop(columns="task"), pixels)
    np.testing.assert_array_equal(y == "odd", digits % 2 == 1)
    assert all(str(digit) in task for digit, task in zip(digits, X["task"], strict=True))
    counts = pd.crosstab(X["task"], y)
    assert counts.shape == (15, 2)
    assert counts.min(axis=None) > 55
