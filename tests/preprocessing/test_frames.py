import numpy as np
import pandas as pd
import pytest

from tutelage import MetaGPRegressor, evaluate, teach_estimator, validate
from tutelage.outcomes.classes import Classes
from tutelage.preprocessing.training import read_training

X = pd.DataFrame({"task": list("aabbcc") * 2, "x": np.arange(12.0)})
Y = X["x"] % 2


@pytest.mark.parametrize(
    "index",
    [range(12), list("aabbccddeeff"), pd.MultiIndex.from_product([range(6), ["a", "b"]])],
    ids=["numbers", "repeats", "levels"],
)
def test_the_same_labels_in_another_order_are_refused(index):
    rows, y = X.set_axis(index), Y.set_axis(index)
    with pytest.raises(ValueError, match="indexes of X and y hold the same labels"):
        read_training(Classes, rows, y[::-1], "task")
    with pytest.raises(ValueError, match="indexes of X and sample_weight"):
        read_training(Classes, rows, y, "task", y[::-1] + 1)


def test_rows_with_no_index_or_an_unrelated_one_are_paired_by_position():
    for rows in (X.to_numpy(), X.set_axis(X.index + 100)):
        assert read_training(Classes, rows, Y[::-1], 0).labels.tolist() == [1, 0] * 6


def test_all_that_take_labels_refuse_them_too():
    model = MetaGPRegressor("task", random_state=0).fit(X, Y)
    for call in (
        lambda: model.adapt(X, Y[::-1]),
        lambda: model.adapt(X, Y, ids=X["x"][::-1]),
        lambda: model.score(X, Y[::-1]),
        lambda: model.student(X, Y[::-1]),
        lambda: model.lesson(X, Y[::-1], 2),
        lambda: model.suggest(X, 2, ids=X["x"][::-1]),
        lambda: evaluate(model, X, Y[::-1]),
        lambda: validate(model, X, Y[::-1]),
        lambda: teach_estimator(model, X, Y[::-1], size=2),
    ):
        with pytest.raises(ValueError, match="same labels in different orders"):
            call()
