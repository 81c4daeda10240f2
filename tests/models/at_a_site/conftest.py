"""One small study, with an outcome of each kind. Only dose, ward and the site are causes."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pytest

from tutelage import MetaGPClassifier, MetaGPRegressor, MetaGPSurvival

INTERCEPTS = {f"s{k}": level for k, level in enumerate(np.linspace(-1.5, 1.5, 8))} | {"new": 1.0}


class Study(NamedTuple):
    model: Any
    X: pd.DataFrame  # of a new site
    y: pd.Series
    intercepts: pd.Series  # of the sources


@cache
def _study(kind):
    rng, site = np.random.default_rng(0), np.repeat(list(INTERCEPTS), 80)
    ward = rng.choice(["east", "north", "west"], len(site))
    X = pd.DataFrame(rng.normal(size=(len(site), 2)), columns=["dose", "noise"])
    X = X.assign(site=site, ward=ward).set_axis(1_000 + X.index)
    latent = 1.5 * X["dose"] + (X["ward"] == "east") + X["site"].map(INTERCEPTS)
    if kind == "count":
        X["years"] = rng.uniform(1, 5, len(X))
        y = pd.Series(rng.poisson(X["years"] * np.exp(latent / 2)), X.index)
        model = MetaGPRegressor(family="count", exposure="years")
    elif kind == "number":
        y, model = 100 + 10 * (latent + rng.normal(size=len(X))), MetaGPRegressor()
    elif kind == "time":
        ends = rng.exponential([np.exp(-latent / 2), *np.full((2, len(X)), 3)])
        y = pd.DataFrame({"time": ends.min(axis=0), "event": 2 - ends.argmin(axis=0)}, X.index)
        model = MetaGPSurvival()
    else:
        cuts = [0.0] if kind == "two" else [-0.7, 1.3]
        grades = np.digitize(latent + rng.logistic(size=len(X)), cuts)
        y, model = pd.Series(np.array(list("abc"))[grades], X.index), MetaGPClassifier()
        if kind == "ordered":
            y = y.astype(pd.CategoricalDtype(list("abc"), ordered=True))
    new = X["site"] == "new"
    model.set_params(task="site", random_state=0).fit(X[~new], y[~new])
    return Study(model, X[new], y[new], pd.Series(INTERCEPTS).drop("new"))


@pytest.fixture
def study_of():
    return _study


@pytest.fixture(params=["two", "three", "number", "count"])
def study(request):
    return _study(request.param)


@pytest.fixture
def predicted():
    return lambda model, X: getattr(model, "predict_proba", model.predict)(X)
