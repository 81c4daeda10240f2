import numpy as np
import pytest
from numpy.testing import assert_allclose


@pytest.mark.parametrize(
    ("kind", "unit"), [("two", 1), ("three", 1), ("number", 10), ("count", 0.5)]
)
def test_the_effects_are_the_true_intercepts_in_their_unit(study_of, kind, unit):
    model, *_, intercepts = study_of(kind)
    effects = model.task_effects_
    if kind == "three":
        assert effects.index.names == ["task", "class"]
        effects = effects.xs("c", level="class")
    truth = unit * intercepts[effects.index]
    assert effects["rows"].tolist() == 8 * [80]
    assert np.abs(effects["effect"] - truth).mean() < 0.35 * unit
    assert truth.between(effects["low"], effects["high"]).sum() >= 6
    assert effects.loc["s0", "high"] < 0 < effects.loc["s7", "low"]


def test_an_explanation_gives_a_source_its_effect(study_of):
    model, X, *_ = study_of("two")
    found = model.explain(X[:8].assign(site=model.tasks_))["task"]
    assert_allclose(found, model.task_effects_["effect"], atol=1e-6)


@pytest.mark.parametrize("kind", ["two", "three"])
def test_a_risk_s_interval_is_wide_at_a_new_task_and_narrows_with_labels(study_of, kind):
    model, X, y, _ = study_of(kind)
    new, adapted = model.predict_proba_interval(X), model.adapt(X, y).predict_proba_interval(X)
    assert new.shape == (len(X), len(model.classes_), 2)
    assert (new[..., 0] <= model.predict_proba(X)).all()
    assert (model.predict_proba(X) <= new[..., 1]).all()
    assert np.diff(adapted).mean() < 0.7 * np.diff(new).mean()
    assert np.diff(model.predict_proba_interval(X, 0.5)).mean() < 0.7 * np.diff(new).mean()
    with pytest.raises(ValueError, match="strictly between 0 and 1"):
        model.predict_proba_interval(X, 90)
