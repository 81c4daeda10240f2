import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal


def test_each_task_gets_distinct_rows_that_have_no_label(study):
    X = study.X.assign(site=np.resize(["new", "s1"], len(study.X)))
    first = study.model.suggest(X, 5)
    second = study.model.adapt(X.iloc[first], study.y.iloc[first]).suggest(X, 35)
    assert X["site"].iloc[first].tolist() == 5 * ["new"] + 5 * ["s1"]
    assert sorted([*first, *second]) == list(range(len(X)))
    assert_array_equal(study.model.suggest(X, 2), first[[0, 1, 5, 6]])


def test_it_chooses_the_set_and_not_copies_of_the_best_row(study_of):
    model, X, *_ = study_of("number")
    copies = pd.concat(10 * [X[:20]])
    assert len(copies.iloc[model.suggest(copies, 8)].drop_duplicates()) >= 4


def test_rows_whose_label_is_sure_are_passed_over(study_of):
    model, X, *_ = study_of("two")
    doubt = model.predict_proba(X).min(axis=1)
    assert doubt[model.suggest(X, 10)].mean() > 1.3 * doubt.mean()


def test_ids_tell_apart_cases_with_equal_features(study_of):
    model, X, y, _ = study_of("two")
    same, ids = X.iloc[6 * [0]], list("uvwxyz")
    adapted = model.adapt(same[2:], y[:4], ids=ids[2:])
    with pytest.warns(UserWarning, match="fewer than 3 rows without a label.*'new' has 2"):
        assert sorted(adapted.suggest(same, 3, ids=ids)) == [0, 1]


@pytest.mark.parametrize(
    ("site", "size", "fault"),
    [("new", 0, "size must be a whole number"), ("new", 2.5, "size"), (None, 2, "no task id")],
)
def test_what_cannot_be_suggested(model, new, site, size, fault):
    with pytest.raises(ValueError, match=fault):
        model.suggest(new[0].assign(site=site), size)
