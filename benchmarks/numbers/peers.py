"""Pooled regressors, each with a spread from its errors on held-out training tasks."""

from pathlib import Path

import numpy as np
from lightgbm import LGBMRegressor
from scipy.optimize import minimize_scalar
from scipy.stats import nbinom
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import PoissonRegressor, RidgeCV
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_predict

from benchmarks.folds import Fold
from benchmarks.numbers.tables import COUNTS, LEVELS, features_and_exposures, folds_of
from benchmarks.peers import preparation

INNER_FOLDS = 3
LEAST_MEAN = 1e-3


def pooled_regressors(counts: bool) -> dict:
    poisson = GridSearchCV(PoissonRegressor(solver="newton-cholesky"), {"alpha": [1e-3, 0.1, 1]})
    return {
        "linear": poisson if counts else RidgeCV(np.logspace(-2, 4, 13)),
        "LightGBM": LGBMRegressor(
            objective="poisson" if counts else "regression",
            n_estimators=400 if counts else 200,  # its Poisson steps are half as long
            learning_rate=0.03,
            num_leaves=15,
            n_jobs=1,
            verbose=-1,
        ),
        "extra trees": ExtraTreesRegressor(
            100, min_samples_leaf=5, max_features=0.5, random_state=0
        ),
    }


def peer_quantiles(data: Path, name: str, seed: int) -> list[dict[str, np.ndarray]]:
    """For each fold, by peer."""
    return [
        {
            key: _forecast(peer, name, fold)
            for key, peer in pooled_regressors(name in COUNTS).items()
        }
        for fold in folds_of(data, name, seed)
    ]


def _forecast(peer, name: str, fold: Fold) -> np.ndarray:
    """A count is learned as a rate, weighted by its exposure."""
    train, exposures = features_and_exposures(name, fold.X)
    test, test_exposures = features_and_exposures(name, fold.X_test)
    prepare, y = preparation(), fold.y.to_numpy()
    train, test = prepare.fit_transform(train), prepare.transform(test)
    weights = {"sample_weight": exposures}
    inner = {"groups": fold.X["task"], "cv": GroupKFold(INNER_FOLDS), "params": weights}
    held_out = exposures * cross_val_predict(peer, train, y / exposures, **inner)
    means = test_exposures * peer.fit(train, y / exposures, **weights).predict(test)
    if name not in COUNTS:
        return means[:, None] + np.quantile(y - held_out, LEVELS)
    best = minimize_scalar(
        lambda log: -_counts(held_out, np.exp(log)).logpmf(y).sum(), bounds=(-4, 12)
    )
    return _counts(means[:, None], np.exp(best.x)).ppf(LEVELS)


def _counts(means: np.ndarray, size: float):
    return nbinom(size, size / (size + np.maximum(means, LEAST_MEAN)))
