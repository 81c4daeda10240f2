"""Users hold files like these, so the files and what they predicted stay as they are for good.

The model has three classes, every kind of column, steps, context, and two adapted tasks.
"""

from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tutelage import MetaGPClassifier, load

FILES = Path(__file__).parent / "files"


@pytest.fixture
def released():
    return load(FILES / "meta-gp-v1.tutelage")


@pytest.fixture
def expected():
    return pd.read_csv(FILES / "meta-gp-v1.csv", parse_dates=["seen"])


@pytest.fixture
def rows(released, expected):
    return expected[released.feature_names_in_]


@pytest.mark.parametrize("gating", MetaGPClassifier.gating_rules)
def test_a_version_1_file_predicts_as_it_did(released, rows, expected, gating):
    chances = released.set_params(gating=gating).predict_proba(rows)
    assert_allclose(chances[:, 1], expected[gating], atol=1e-6)


def test_a_version_1_file_opens_whole(released, rows, expected):
    assert released.classes_.tolist() == ["frail", "ill", "well"]
    assert released.tasks_.tolist() == ["007", "a", "b", "c"]
    same = MetaGPClassifier("site", reading="batch", n_basis=8, random_state=0)
    assert released.get_params() == same.get_params()
    diagnosis = released.diagnose(rows)
    assert diagnosis["labels"].to_dict() == {"a": 0, "few": 6, "new": 0, "primed": 0, None: 0}
    novelty = diagnosis["novelty"].to_dict()
    assert_allclose(
        [novelty[task] for task in expected["site"][:12]], expected["novelty"][:12], 1e-4
    )


def test_a_version_1_student_predicts_as_it_did(rows, expected):
    chances = load(FILES / "student-v1.tutelage").predict_proba(rows.drop(columns="site"))
    assert_allclose(chances[:, 1], expected["student"], atol=1e-6)
