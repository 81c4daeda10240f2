"""Models saved in format 2, each with what its release made of some rows.

Users hold files like these, so neither the files nor the recorded answers may ever change.
"""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import is_classifier
from typer.testing import CliRunner

from tutelage.cli.app import app

FILES = Path(__file__).parent / "files"
ADAPTABLE = ["two-classes", "three-classes", "numbers", "counts", "forty-sources"]
OTHERS = ["fixed-classes", "fixed-counts", "student", "published"]
SMALL_OR_ADAPTED = [
    *("small-tasks", "many-small-tasks", "fixed-source", "fixed-skewed"),
    *("adapted-numbers", "adapted-skewed", "adapted-counts"),
]
TOLERANCE = {"atol": 1e-6, "rtol": 1e-4}


def predictions(model, X):
    if is_classifier(model):
        return model.predict_proba(X)
    return pd.DataFrame(model.predict_interval(X)).assign(mean=model.predict(X)).to_numpy()


@pytest.mark.parametrize("name", [*ADAPTABLE, *OTHERS, *SMALL_OR_ADAPTED])
def test_it_predicts_as_it_did(release, name):
    model, X, _, recorded = release(name, version=2)
    for gating, expected in recorded["predictions"].items():
        assert_allclose(predictions(model.set_params(gating=gating), X), expected, **TOLERANCE)


@pytest.mark.parametrize("name", ADAPTABLE)
def test_it_describes_tasks_as_it_did(release, name):
    model, X, _, recorded = release(name, version=2)
    diagnosis = model.diagnose(X)
    assert_allclose(diagnosis["novelty"], recorded["novelty"], rtol=1e-4)
    assert diagnosis["labels"].tolist() == recorded["labels"]
    assert_allclose(model.task_effects_["effect"], recorded["effects"], **TOLERANCE)
    assert_allclose(model.feature_relevance_, recorded["relevance"], **TOLERANCE)


@pytest.mark.parametrize("name", ADAPTABLE)
def test_it_still_knows_its_cases_by_their_ids(release, name):
    """The file has labels for the first six of these ten cases, and they are now corrected."""
    model, X, y, recorded = release(name, version=2)
    cases = X.index[X["site"] == "few"]
    adapted = model.adapt(X.loc[cases], y[cases[::-1]].to_numpy(), ids=range(10))
    assert adapted.diagnose(X.loc[cases])["labels"].item() == 10
    assert_allclose(predictions(adapted, X), recorded["adapted"], **TOLERANCE)


def test_a_model_from_the_command_reads_files_as_it_did(tmp_path, monkeypatch):
    """Its table had decimal commas, units, day-first dates and -99 for a missing cell."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(FILES / "command-v2.tutelage", "m.tutelage")
    shutil.copy(FILES / "command-v2.csv", "rows.csv")
    line = "predict m.tutelage rows.csv --labelled rows.csv -o out.parquet"
    result = CliRunner().invoke(app, line)
    assert result.exit_code == 0, result.output
    expected = json.loads((FILES / "command-v2.json").read_text())
    assert_allclose(pd.read_parquet("out.parquet")["prediction"], expected, **TOLERANCE)


@pytest.mark.parametrize("name", SMALL_OR_ADAPTED)
def test_it_explains_and_doubts_as_it_did(release, name):
    model, X, _, recorded = release(name, version=2)
    assert_allclose(model.explain(X[:3]), recorded["explained"], atol=1e-4)
    if is_classifier(model):
        intervals = model.predict_proba_interval(X)[:, 1]
        assert_allclose(intervals, recorded["risk intervals"], **TOLERANCE)
