import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import logit

from tutelage import MetaGPRegressor


def test_a_row_sums_to_its_prediction_and_the_noise_gets_least(study):
    model, X = study.model, study.X.assign(site=np.resize(["new", "s0", None], len(study.X)))[:30]
    if hasattr(model, "classes_"):
        label = "c" if len(model.classes_) > 2 else None
        found, expected = model.explain(X, label=label), logit(model.predict_proba(X)[:, -1])
    else:
        found, expected = model.explain(X), model.predict(X)
    assert found.columns.tolist() == ["dose", "noise", "ward", "task", "baseline"]
    assert found.index.equals(X.index)
    assert_allclose(found.sum(axis=1), expected, atol=1e-6)
    assert found.iloc[:, :3].abs().mean().sort_values().index.tolist() == ["noise", "ward", "dose"]
    assert (found["task"][X["site"] == "s0"] < 0).all()


def test_each_row_may_have_its_own_class(study_of):
    model, X, *_ = study_of("three")
    found = model.explain(X[:12], label=model.predict(X[:12])).sum(axis=1)
    assert_allclose(found, logit(model.predict_proba(X[:12]).max(axis=1)))


def test_a_fixed_site_explains_a_row_as_the_model_that_read_it_does(study_of):
    model, X, y, _ = study_of("two")
    model = model.adapt(X[:20], y[:20])
    assert_allclose(model.for_task(X).explain(X[:1]), model.adapt(X).explain(X[:1]), atol=1e-6)


def test_many_columns_get_their_true_parts_and_keep_their_names():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 10)), columns=["baseline", "task", *"abcdefgh"])
    X["constant"] = 1.0
    slopes = np.array([3, -2, 1, *8 * [0]])
    model = MetaGPRegressor(random_state=0).fit(X, X @ slopes + rng.normal(0, 0.3, len(X)))
    found = model.explain(X[:20])
    assert found.columns.tolist() == [*X.columns, "task_", "baseline_"]
    assert_allclose(found.sum(axis=1), model.predict(X[:20]), atol=1e-6)
    assert_allclose(found[X.columns], ((X - X.mean()) * slopes)[:20], atol=0.4)
    assert model.explain(X[:0]).shape == (0, 13)


@pytest.mark.parametrize(
    ("kind", "label", "fault"),
    [
        ("three", None, "label= one of 'a', 'b', 'c'"),
        ("two", "z", "one of the classes, 'a', 'b', not 'z'"),
        ("number", "a", "a regressor has none"),
    ],
)
def test_a_label_that_names_no_class(study_of, kind, label, fault):
    with pytest.raises(ValueError, match=fault):
        study_of(kind).model.explain(study_of(kind).X, label=label)
