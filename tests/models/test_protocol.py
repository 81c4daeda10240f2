"""MetaGPClassifier among scikit-learn's tools."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from tutelage import MetaGPClassifier
from tutelage.datasets import make_toy_one


@parametrize_with_checks([MetaGPClassifier()])
def test_scikit_learn_accepts_it(estimator, check):
    check(estimator)


def test_cross_val_predict_equals_a_loop(small):
    (X, y), model, folds = small, MetaGPClassifier("task", random_state=0), GroupKFold(3)
    expected = np.empty((len(X), 2))
    for train, test in folds.split(X, y, X["task"]):
        fitted = MetaGPClassifier("task", random_state=0).fit(X.iloc[train], y.iloc[train])
        expected[test] = fitted.predict_proba(X.iloc[test])
    found = cross_val_predict(model, X, y, groups=X["task"], cv=folds, method="predict_proba")
    assert_array_equal(found, expected)


def test_a_grid_search_sees_the_task_column():
    X, y = make_toy_one(rows_per_task=60, random_state=0)
    model = MetaGPClassifier("task", context=False, random_state=0)
    search = GridSearchCV(model, {"gating": ["average", "batch"]}, scoring="neg_log_loss")
    search.set_params(cv=[(np.flatnonzero(X["task"] % 3), np.flatnonzero(X["task"] % 3 == 0))])
    assert search.fit(X, y).best_params_ == {"gating": "batch"}


def test_a_pipeline_that_passes_the_task_through_changes_nothing(small):
    X, y = small
    scale = make_column_transformer((StandardScaler(), ["x1", "x2"]), remainder="passthrough")
    piped = make_pipeline(scale, MetaGPClassifier(-1, random_state=0)).fit(X, y)
    plain = MetaGPClassifier("task", random_state=0).fit(X, y)
    rows = X.replace({"task": {6: 7}})
    assert_allclose(piped.predict_proba(rows), plain.predict_proba(rows), atol=0.01)


def test_a_pipeline_that_scales_the_task_is_refused(small):
    with pytest.raises(ValueError, match=r"'x0', row 0.*no task id.*unscaled"):
        make_pipeline(StandardScaler(), MetaGPClassifier(0)).fit(*small)


def test_a_pickle_predicts_the_same(model, new):
    X, y = new
    adapted = model.adapt(X[:10], y[:10])
    assert_array_equal(
        pickle.loads(pickle.dumps(adapted)).predict_proba(X), adapted.predict_proba(X)
    )


def test_the_seed_alone_decides_the_fit(sources, model, new):
    again = clone(model).set_params(n_jobs=2, verbose=True).fit(*sources)
    other = clone(model).set_params(random_state=1).fit(*sources)
    expected = model.predict_proba(new[0])
    assert_array_equal(again.predict_proba(new[0]), expected)
    assert 0 < np.abs(other.predict_proba(new[0]) - expected).mean() < 0.03


def test_fitting_leaves_the_table_alone(clinics):
    X, y = clinics(["a", "b"], 20, seed=0)
    before = X.copy(), y.copy()
    MetaGPClassifier("site").fit(X, y).predict(X)
    assert X.equals(before[0])
    assert y.equals(before[1])


def test_a_refused_fit_leaves_the_earlier_model(model, new):
    X, y = new
    expected = model.predict_proba(X)
    with pytest.raises(ValueError, match="infinite"):
        model.fit(X.assign(dose=np.inf), y)
    assert_array_equal(model.predict_proba(X), expected)


def test_the_fitted_attributes_describe_the_table(model, sources):
    assert model.classes_.tolist() == ["ill", "well"]
    assert model.tasks_.tolist() == [f"s{number}" for number in range(1, 13)]
    assert model.feature_names_in_.tolist() == sources[0].columns.tolist()
    assert (model.schema_.task, model.schema_.label) == ("site", "outcome")
    kinds = [column.kind for column in model.schema_.columns]
    assert kinds == ["number", "number", "category", "category", "date"]
    assert model.converged_
    assert 1 <= model.n_iter_ <= model.max_iter


def test_stopping_early_is_reported(small):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = MetaGPClassifier("task", max_iter=1).fit(*small)
    assert (model.converged_, model.n_iter_) == (False, 1)


@pytest.mark.parametrize("method", ["responsibilities", "diagnose", "adapt", "lesson", "student"])
def test_an_unfitted_model_says_so(method, small):
    arguments = small[:1] if method in ("responsibilities", "diagnose") else small
    with pytest.raises(NotFittedError):
        getattr(MetaGPClassifier("task"), method)(*arguments)


@pytest.mark.parametrize(
    "wrong",
    [
        {"task": 1.0},
        {"task": True},
        {"gating": "joint"},
        {"context": "yes"},
        {"n_basis": 0},
        {"n_basis": 2.5},
        {"task_rank": True},
        {"max_iter": -1},
        {"n_jobs": 0},
    ],
    ids=str,
)
def test_a_wrong_parameter_is_named(wrong, small):
    with pytest.raises(ValueError, match=f"{next(iter(wrong))} must be"):
        MetaGPClassifier(**wrong).fit(*small)


def test_a_wrong_rule_set_after_fitting_is_named(model, new):
    with pytest.raises(ValueError, match=r"gating must be one of 'mixture'.*not 'best'"):
        model.set_params(gating="best").predict(new[0])
