"""Generated tables with a random intercept, whose true distributions are known."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from tutelage import MetaGPRegressor


@dataclass(frozen=True)
class Study:
    """Thirty sites of thirty rows, a model of them, and sixty rows of another site."""

    X: pd.DataFrame
    y: pd.Series
    model: MetaGPRegressor
    X_new: pd.DataFrame
    y_new: pd.Series
    levels: np.ndarray  # each site's intercept in units of their spread, the new site's last


def _study(outcome, seed, **parameters):
    rng = np.random.default_rng(seed)
    sites = np.minimum(np.arange(960) // 30, 30)
    levels = rng.normal(size=30)
    levels = np.append((levels - levels.mean()) / levels.std(), 1.5)
    X = pd.DataFrame(
        {
            "site": sites,
            "dose": rng.uniform(0, 10, 960),
            "weight": np.where(rng.random(960) < 0.1, np.nan, rng.normal(70, 10, 960)),
            "ward": rng.choice(["east", "west"], 960),
        }
    )
    X, y = outcome(X, levels[sites], rng)
    model = MetaGPRegressor("site", random_state=0, **parameters).fit(X[:900], y[:900])
    return Study(X[:900], y[:900], model, X[900:], y[900:], levels)


def _score(X, levels, rng):
    """Sites spread by 4, and noise of 2."""
    mean = 50 + 1.5 * X["dose"] + 3 * (X["ward"] == "east") + 4 * levels
    return X, rng.normal(mean, 2) + pd.Series(0.0, X.index, name="score")


def _falls(X, levels, rng):
    """Poisson, with log rates that sites spread by 0.4."""
    X = X.assign(years=rng.uniform(0.5, 5, len(X)))
    rates = np.exp(0.3 + 0.1 * X["dose"] + 0.4 * levels)
    return X, pd.Series(rng.poisson(X["years"] * rates), X.index, name="falls")


@pytest.fixture(scope="session")
def scores():
    return _study(_score, 0)


@pytest.fixture(scope="session")
def falls():
    return _study(_falls, 1, family="count", exposure="years")


@pytest.fixture(params=["scores", "falls"])
def study(request):
    return request.getfixturevalue(request.param)
