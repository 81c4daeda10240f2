"""The tables of numbers and counts, and how a forecast of one is scored."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.folds import Fold, folds, read_table
from tutelage import MetaGPRegressor

NUMBERS = ("parkinsons", "school_ilea", "radon", "king_county", "wages", "sleepstudy", "crime")
COUNTS = ("hospital_stay", "melanoma", "bikeshare")
EXPOSURES = {"melanoma": "expected"}

# A forecast is its quantiles at these levels, which are the midpoints of equal steps.
LEVELS = (np.arange(50) + 0.5) / 50
LOWER, UPPER = 2, 47  # the positions of 0.05 and 0.95


def folds_of(data: Path, name: str, seed: int) -> list[Fold]:
    return list(folds(read_table(data, name), seed))


def model_for(name: str, seed: int) -> MetaGPRegressor:
    family = "count" if name in COUNTS else "normal"
    options = {"family": family, "exposure": EXPOSURES.get(name), "reading": "batch"}
    return MetaGPRegressor("task", **options, random_state=seed)


@cache
def fitted_folds(data: Path, name: str, seed: int) -> list[tuple[Fold, MetaGPRegressor]]:
    return [
        (fold, model_for(name, seed).fit(fold.X, fold.y)) for fold in folds_of(data, name, seed)
    ]


def features_and_exposures(name: str, X: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    if name not in EXPOSURES:
        return X.drop(columns="task"), np.ones(len(X))
    return X.drop(columns=["task", EXPOSURES[name]]), X[EXPOSURES[name]].to_numpy()


def scores_by_task(quantiles: np.ndarray, X: pd.DataFrame, y: pd.Series) -> pd.DataFrame:
    """The CRPS, which is twice the pinball loss averaged over levels, and the 90% coverage."""
    errors = y.to_numpy()[:, None] - quantiles
    crps = 2 * np.maximum(LEVELS * errors, (LEVELS - 1) * errors).mean(axis=1)
    covered = (errors[:, LOWER] >= 0) & (errors[:, UPPER] <= 0)
    return pd.DataFrame({"crps": crps, "coverage": covered}).groupby(X["task"].to_numpy()).mean()
