import numpy as np
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tutelage import MetaGPClassifier
from tutelage.evaluation.methods import read_plan

RISK = np.linspace(0.3, 0.99, 90)
X = pd.DataFrame({"task": np.arange(90) % 3, "x": RISK})
COMMON = np.random.default_rng(0).random(90) < RISK
Y, WEIGHTS = np.where(COMMON, "well", "ill"), np.arange(90) % 4 + 1.0


def study(baseline, y=Y, weights=None, pos_label=None, name="ours"):
    model = MetaGPClassifier(task="task")
    return read_plan(
        model, X, y, sample_weight=weights, pos_label=pos_label, baselines={name: baseline}
    )


def predicted(*arguments, **options):
    rows, plan = study(*arguments, **options)
    return plan.supplied["ours"].fit(rows.take(np.arange(60)), plan.outcome).predict(rows)


def test_a_pipeline_is_fitted_with_the_weights_and_without_the_task():
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    found = predicted(pipeline, weights=WEIGHTS)
    assert not hasattr(pipeline[-1], "coef_")
    pipeline.fit(X[["x"]][:60], Y[:60], logisticregression__sample_weight=WEIGHTS[:60])
    np.testing.assert_allclose(found, pipeline.predict_proba(X[["x"]]))


def test_a_search_over_a_pipeline_is_fitted_with_the_weights():
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    found = predicted(GridSearchCV(pipeline, {"logisticregression__C": [1.0]}), weights=WEIGHTS)
    np.testing.assert_allclose(found, predicted(pipeline, weights=WEIGHTS))
    assert np.abs(found - predicted(pipeline)).max() > 0.01


def test_a_frozen_estimator_is_scored_as_it_stands():
    in_use = LogisticRegression().fit(X[["x"]][50:], Y[50:])
    found = predicted(FrozenEstimator(in_use), weights=WEIGHTS)
    np.testing.assert_array_equal(found, in_use.predict_proba(X[["x"]]))


@pytest.mark.parametrize(
    ("score", "options"),
    [
        (1 - RISK, {}),
        (RISK, {"pos_label": "well"}),
        (pd.DataFrame({"well": RISK, "ill": 1 - RISK}), {}),
        (RISK, {"y": COMMON}),
        (1 - RISK, {"y": COMMON * 1, "pos_label": 0}),
    ],
)
def test_a_score_is_read_as_the_probability_of_the_right_class(score, options):
    np.testing.assert_allclose(predicted(score, **options), np.column_stack([1 - RISK, RISK]))


def test_a_score_of_the_class_that_is_not_positive_is_noted():
    rows, plan = study(RISK, y=COMMON * 1)
    assert [*plan.remarks(rows)] == ["'ours' is read as the probability of class 1."]


@pytest.mark.parametrize(
    ("baseline", "options", "message"),
    [
        (RISK, {}, "probability of 'ill', but it is higher for rows of 'well'"),
        (100 * RISK, {}, "is not a probability"),
        (RISK[1:], {}, "X has 90 rows, but 'ours' has 89"),
        (np.append(np.nan, RISK[1:]), {}, "no prediction in 1 row: 0"),
        (np.column_stack([RISK, RISK]), {}, "does not sum to one"),
        (Y, {}, "predictions as numbers"),
        (LinearRegression(), {}, "a classifier with predict_proba"),
        (KNeighborsClassifier(), {"weights": WEIGHTS}, "takes no sample_weight"),
        (GridSearchCV(make_pipeline(KNeighborsClassifier()), {}), {"weights": WEIGHTS}, "takes no"),
        (LogisticRegression(C=-1), {}, "'ours' could not be fitted"),
        (1 - RISK, {"name": "pooled GP"}, "Rename that baseline"),
    ],
)
def test_an_unusable_baseline_is_refused(baseline, options, message):
    with pytest.raises(ValueError, match=message):
        predicted(baseline, **options)
