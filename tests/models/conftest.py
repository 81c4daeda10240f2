from copy import copy

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

from tutelage import MetaGPClassifier
from tutelage.datasets import make_toy_one


def _clinics(sites, rows, seed, classes=("ill", "well")):
    rng = np.random.default_rng(seed)
    size = len(sites) * rows
    X = pd.DataFrame(
        {
            "dose": rng.normal(size=size) + np.repeat(0.3 * rng.normal(size=len(sites)), rows),
            "site": np.repeat(sites, rows),
            "weight": np.where(rng.random(size) < 0.1, np.nan, rng.lognormal(4, 0.3, size)),
            "ward": rng.choice(["east", "north", "west", None], size, p=[0.3, 0.3, 0.3, 0.1]),
            "smoker": rng.random(size) < 0.3,
            "seen": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(365, size=size), "D"),
        }
    )
    score = 2 * X["dose"] + 2 * (X["ward"] == "east") + 0.5 * rng.normal(size=size)
    cuts = np.quantile(score, np.arange(1, len(classes)) / len(classes))
    return X, pd.Series(np.array(classes)[np.digitize(score, cuts)], name="outcome")


@pytest.fixture(scope="session")
def clinics():
    """Draws a table with a column of every kind, in which dose and ward decide the outcome."""
    return _clinics


@pytest.fixture(scope="session")
def sources():
    return _clinics([f"s{number}" for number in range(1, 13)], 40, seed=0)


@pytest.fixture(scope="session")
def fitted(sources):
    return MetaGPClassifier("site", random_state=0).fit(*sources)


@pytest.fixture
def model(fitted):
    return copy(fitted)


@pytest.fixture(params=MetaGPClassifier.gating_rules)
def ruled(model, request):
    """The model under each gating rule."""
    return model.set_params(gating=request.param)


@pytest.fixture
def new():
    """Labelled rows of a site that the model has not seen."""
    return _clinics(["new"], 120, seed=1)


@pytest.fixture(scope="session")
def graded():
    """A model of three classes, and labelled rows of a new site."""
    grades = ("a", "b", "c")
    model = MetaGPClassifier("site", random_state=0).fit(*_clinics(list("pqrs"), 60, 2, grades))
    return model, *_clinics(["new"], 120, 3, grades)


@pytest.fixture(scope="session")
def toy():
    """A model of Toy I, whose tasks 1 to 3 are alike, as are 4 to 6."""
    X, y = make_toy_one(rows_per_task=100, random_state=0)
    return MetaGPClassifier("task", random_state=0).fit(X, y)


@pytest.fixture
def small():
    return make_toy_one(rows_per_task=20, random_state=0)


@pytest.fixture(scope="session")
def loss():
    return lambda model, X, y: log_loss(y, model.predict_proba(X), labels=model.classes_)
