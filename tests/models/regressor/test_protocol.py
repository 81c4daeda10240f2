"""MetaGPRegressor among scikit-learn's tools, in its file, and with wrong input."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import r2_score
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.utils.estimator_checks import parametrize_with_checks

from tutelage import MetaGPRegressor, load


@parametrize_with_checks([MetaGPRegressor()])
def test_scikit_learn_accepts_it(estimator, check):
    check(estimator)


def test_cross_validation_carries_the_exposure(falls):
    X, y, folds = falls.X[:120], falls.y[:120], GroupKFold(2)
    found = cross_val_predict(falls.model, X, y, groups=X["site"], cv=folds)
    train, test = next(folds.split(X, y, X["site"]))
    fitted = clone(falls.model).fit(X.iloc[train], y.iloc[train])
    assert_array_equal(found[test], fitted.predict(X.iloc[test]))


def test_an_array_names_its_exposure_by_position(falls):
    X, y = falls.X[:90].drop(columns="ward"), falls.y[:90]
    named = clone(falls.model).fit(X, y)
    placed = clone(falls.model).set_params(task=0, exposure=-1).fit(X.to_numpy(), y)
    assert_array_equal(placed.predict(X.to_numpy()), named.predict(X))
    assert named.feature_relevance_.index.tolist() == ["dose", "weight"]
    assert named.n_features_in_ == 4


def test_a_weight_is_so_many_copies(study):
    X, y, weights = study.X[:90], study.y[:90], np.arange(90) % 3
    copies = np.repeat(np.arange(90), weights)[::-1]
    weighted = clone(study.model).fit(X, y, weights)
    repeated = clone(study.model).fit(X.iloc[copies], y.iloc[copies])
    assert_array_equal(weighted.predict(study.X_new), repeated.predict(study.X_new))
    assert weighted.score(X, y, weights) == pytest.approx(
        r2_score(y.iloc[copies], weighted.predict(X.iloc[copies])), abs=1e-6
    )


def test_a_saved_model_predicts_and_adapts_the_same(study, tmp_path):
    X, y = study.X_new, study.y_new
    model = study.model.adapt(X[:5], y[:5])
    model.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.get_params() == model.get_params()
    assert_array_equal(loaded.predict_interval(X), model.predict_interval(X))
    assert_allclose(*(one.adapt(X[5:9], y[5:9]).predict(X) for one in (loaded, model)))


def with_cell(values, cell):
    values = values.astype(object if isinstance(cell, str) else float)
    values[7] = cell
    return values


@pytest.mark.parametrize(
    ("cell", "fault"),
    [
        (-1, "a count cannot be negative"),
        (2.5, "a count must be whole"),
        (np.inf, "a count cannot be infinite"),
        (np.nan, "every row needs a count"),
        ("few", "a count must be a number"),
        (1e10, "past the largest count"),
    ],
)
def test_a_wrong_count_is_named(falls, cell, fault):
    for call in (clone(falls.model).fit, falls.model.adapt):
        with pytest.raises(ValueError, match=f"Column 'falls', row 7, holds .*{fault}"):
            call(falls.X, with_cell(falls.y, cell))


@pytest.mark.parametrize("cell", [np.inf, np.nan, "high"])
def test_a_wrong_number_is_named(scores, cell):
    for call in (clone(scores.model).fit, scores.model.adapt, scores.model.score):
        with pytest.raises(ValueError, match=r"Column 'score', row 7, holds .*an outcome"):
            call(scores.X, with_cell(scores.y, cell))


@pytest.mark.parametrize("cell", [0, -2, np.nan, np.inf, "long"])
def test_a_wrong_exposure_is_named(falls, cell):
    X = falls.X.assign(years=with_cell(falls.X["years"], cell))
    with pytest.raises(ValueError, match=r"Column 'years', row 7, holds .*an exposure"):
        clone(falls.model).fit(X, falls.y)
    with pytest.raises(ValueError, match=r"Column 'years', row 7"):
        falls.model.predict(X)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"family": "poisson"}, "family must be one of 'normal', 'count'"),
        ({"exposure": "year"}, "no exposure column 'year'.*Is 'years' meant"),
        ({"exposure": "site"}, "cannot be both task and exposure"),
        ({"exposure": 1.5}, "exposure must be a column's name or position"),
    ],
)
def test_a_wrong_parameter_is_named(falls, wrong, message):
    with pytest.raises(ValueError, match=message):
        clone(falls.model).set_params(**wrong).fit(falls.X, falls.y)


def test_rows_need_their_exposure(falls):
    with pytest.raises(ValueError, match="no exposure column 'years'"):
        falls.model.predict(falls.X_new.drop(columns="years"))


@pytest.mark.parametrize("level", [0, 1, 90, -0.1, np.nan, "0.9", None])
def test_a_level_outside_0_and_1_is_refused(scores, level):
    with pytest.raises(ValueError, match="coverage must lie strictly between 0 and 1"):
        scores.model.predict_interval(scores.X_new, coverage=level)
    with pytest.raises(ValueError, match="quantiles must be a list of numbers strictly between"):
        scores.model.predict_quantiles(scores.X_new, [0.5, level])


def test_no_rows_give_no_predictions(study):
    assert study.model.predict(study.X[:0]).shape == (0,)
    assert study.model.predict_interval(study.X[:0]).shape == (0, 2)


def test_dates_are_no_outcome(scores):
    with pytest.raises(ValueError, match="an outcome must be a number"):
        clone(scores.model).fit(scores.X, pd.date_range("2024", periods=900))
