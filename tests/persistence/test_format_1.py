"""Models saved by the first release, each with what that release made of some rows.

Users hold files like these, so neither the files nor the recorded answers may ever change.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose

DEFAULT_MODELS = [
    *("adapted", "forty-adapted", "forty-sources", "many-classes", "many-sources"),
    *("one-task", "population-student"),
]
TOLERANCE = {"atol": 1e-5, "rtol": 0}


@pytest.mark.parametrize("name", [*DEFAULT_MODELS, "published"])
def test_it_predicts_as_it_did(release, name):
    model, X, _, recorded = release(name, version=1)
    assert_allclose(model.feature_relevance_, recorded["relevance"], **TOLERANCE)
    assert_allclose(model.task_correlation_.iloc[:3, :3], recorded["correlation"], **TOLERANCE)
    weights = model.responsibilities(X).iloc[:, :40]
    assert_allclose(weights, recorded["responsibilities"], **TOLERANCE)
    for gating, expected in recorded["probabilities"].items():
        assert_allclose(model.set_params(gating=gating).predict_proba(X), expected, **TOLERANCE)


@pytest.mark.parametrize("name", DEFAULT_MODELS)
def test_it_diagnoses_as_it_did(release, name):
    model, X, _, recorded = release(name, version=1)
    diagnosis = model.diagnose(X)
    assert_allclose(diagnosis["novelty"], recorded["novelty"], rtol=1e-4)
    assert diagnosis["closest"].tolist() == recorded["closest"]
    assert diagnosis["labels"].tolist() == recorded["labels"]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", DEFAULT_MODELS)
def test_it_adapts_and_teaches_as_it_did(release, name):
    model, X, y, recorded = release(name, version=1)
    more = X["site"].notna() & (np.arange(len(X)) % 2 == 0)
    stream = X[X["site"] == "new"].assign(dose=lambda rows: rows["dose"] + 1)
    adapted = model.adapt(X[more], y[more]).adapt(stream)
    assert_allclose(adapted.predict_proba(X), recorded["adapted"], **TOLERANCE)
    for start in ("blank", "population"):
        student = model.student(X[more], y[more], start=start)
        assert_allclose(student.predict_proba(X), recorded[f"student from {start}"], **TOLERANCE)
