"""Models saved in format 3, each with what its release made of some rows.

Users hold files like these, so neither the files nor the recorded answers may ever change. The rows
have gaps, new codes and later dates, and are of known, new and adapted tasks.
"""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tutelage import CMTMCClassifier, MetaGPRegressor, MetaGPSurvival

ADAPTED = ["classes", "three-classes", "ordered", "amounts", "counts", "times"]
OTHERS = ["nested-codes-dates", "fixed-nested", "fixed-times", "student", "published"]


def labels_of(model, y):
    is_time = isinstance(model, MetaGPSurvival)
    return pd.DataFrame(y.tolist(), y.index, ["time", "event"]) if is_time else y


def predictions(model, X):
    if isinstance(model, MetaGPSurvival):
        return model.predict_risk(X, [2, 10], cause="stroke")
    if isinstance(model, MetaGPRegressor):
        return np.column_stack([model.predict(X), model.predict_interval(X)])
    return model.predict_proba(X)


def answers(model, X, y):
    found = {"predictions": predictions(model, X), "relevance": model.feature_relevance_}
    if isinstance(model, CMTMCClassifier):
        return found
    found["explained"] = model.explain(X[:2], label=getattr(model, "classes_", [None])[0])
    if model.diagnose(X).shape[0] > 1:
        found["effects"], found["novelty"] = (
            model.task_effects_["effect"],
            model.diagnose(X)["novelty"],
        )
        found["read"] = predictions(model.adapt(X), X)
        found["labelled"] = predictions(model.adapt(X, labels_of(model, y), ids=X.index % 6), X)
    return found


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", [*ADAPTED, *OTHERS])
def test_it_answers_as_it_did(release, name):
    model, X, y, recorded = release(name, version=3)
    found = answers(model, X, y)
    assert {"rows", *found} == set(recorded)
    for key, values in found.items():
        assert_allclose(values, recorded[key], atol=1e-4, rtol=1e-4, err_msg=key)
