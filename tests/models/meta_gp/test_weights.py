"""Weights, through the estimator."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from scipy.special import ndtr
from sklearn.linear_model import LinearRegression

from tutelage import MetaGPClassifier, MetaGPRegressor


def test_a_weight_is_so_many_copies_in_any_order(clinics, new):
    X, y = clinics(list("abcd"), 30, seed=0)
    rng = np.random.default_rng(0)
    weights = rng.integers(4, size=len(X))
    copies = rng.permutation(np.repeat(np.arange(len(X)), weights))
    weighted = MetaGPClassifier("site", random_state=0).fit(X, y, weights)
    repeated = MetaGPClassifier("site", random_state=0).fit(X.iloc[copies], y.iloc[copies])
    for rows in (X, new[0]):
        assert_array_equal(weighted.predict_proba(rows), repeated.predict_proba(rows))
    assert_frame_equal(weighted.diagnose(new[0]), repeated.diagnose(new[0]))


def test_a_row_of_no_weight_leaves_no_task_class_or_category(clinics):
    X, y = clinics(list("abc"), 20, seed=0)
    absent = X["site"] == "c"
    X, y = X.assign(ward=X["ward"].mask(absent, "south")), y.mask(absent, "gone")
    y[y.index[-1]] = None
    model = MetaGPClassifier("site", random_state=0).fit(X, y, sample_weight=~absent)
    assert (model.tasks_.tolist(), model.classes_.tolist()) == (["a", "b"], ["ill", "well"])
    assert model.schema_.columns[2].levels == ("east", "north", "west")


def test_weights_move_the_probability_to_the_weighted_share():
    X, y = pd.DataFrame({"x": [0, 0, 1, 1]}), [0, 1, 0, 1]
    model = MetaGPClassifier(random_state=0).fit(X, y, [300, 100, 50.5, 454.5])
    assert np.abs(model.predict_proba(X[1:3])[:, 1] - [0.25, 0.9]).max() < 0.02


def test_the_score_is_weighted(model, new):
    X, y = new
    weights = np.arange(len(X)) % 3
    kept = weights > 0
    right = model.predict(X[kept]) == y[kept]
    assert model.score(X, y, weights) == np.average(right, weights=weights[kept])


@pytest.mark.parametrize("seed", range(2))
def test_unequal_survey_weights_are_not_taken_for_signal(seed):
    """The oracle is weighted least squares with an intercept for each site."""
    rng, site = np.random.default_rng(seed), np.arange(12).repeat(60)
    X = pd.DataFrame({"site": site, "x": rng.normal(size=720), "z": rng.normal(size=720)})
    truth, weights = 0.7 * X["x"] + rng.normal(0, 0.3, 12)[site], rng.lognormal(0, 1.2, 720)
    y, weights, design = (
        rng.normal(truth),
        weights / weights.mean(),
        np.c_[X[["x", "z"]], np.eye(12)[site]],
    )
    line = LinearRegression().fit(design, y, weights).predict(design)
    model = MetaGPRegressor("site", random_state=0).fit(X, y, weights)
    assert np.std(model.predict(X) - truth) < 1.3 * np.std(line - truth)
    model = MetaGPClassifier("site", random_state=0).fit(X, y > 0, weights)
    assert np.std(model.predict_proba(X)[:, 1] - ndtr(truth)) < 0.13
