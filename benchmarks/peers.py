"""Pooled classifiers to compare with, and the inputs that they get."""

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PowerTransformer, SplineTransformer, StandardScaler

from benchmarks.business import table_of
from benchmarks.folds import folds


def peer_probabilities(data, name: str, seed: int, centred: bool) -> list[dict[str, np.ndarray]]:
    """For each fold, by peer. With `centred`, they also see each row relative to its task."""
    results = []
    for fold in folds(table_of(data, name, seed), seed):
        prepare = preparation()
        train = prepare.fit_transform(fold.X.drop(columns="task"))
        test = prepare.transform(fold.X_test.drop(columns="task"))
        if centred:
            train = with_task_centring(train, fold.X["task"])
            test = with_task_centring(test, fold.X_test["task"])
        peers = pooled_peers().items()
        results.append({key: peer.fit(train, fold.y).predict_proba(test) for key, peer in peers})
    return results


def pooled_peers() -> dict:
    return {
        "logistic": LogisticRegression(max_iter=2000),
        "splines": make_pipeline(
            splines(),
            LogisticRegressionCV(Cs=[0.03, 0.3, 3], cv=3, scoring="neg_log_loss", max_iter=500),
        ),
        "LightGBM": LGBMClassifier(
            n_estimators=200, learning_rate=0.03, num_leaves=15, n_jobs=1, verbose=-1
        ),
        "extra trees": ExtraTreesClassifier(200, min_samples_leaf=2, random_state=0),
        "CatBoost": CatBoostClassifier(thread_count=1, verbose=False, allow_writing_files=False),
    }


def splines() -> ColumnTransformer:
    """Cubic splines of every input with more than a few values, beside the inputs themselves."""

    def graded(inputs):
        return [
            column for column in range(inputs.shape[1]) if len(np.unique(inputs[:, column])) > 5
        ]

    return ColumnTransformer(
        [
            ("linear", "passthrough", slice(0, None)),
            ("smooth", SplineTransformer(n_knots=6), graded),
        ]
    )


def preparation() -> ColumnTransformer:
    """Standardised Yeo-Johnson numbers with gaps filled and marked, and one-hot categories."""
    numbers = make_pipeline(
        StandardScaler(),
        PowerTransformer(),
        SimpleImputer(strategy="constant", fill_value=0, add_indicator=True),
    )
    categories = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return ColumnTransformer(
        [
            ("numbers", numbers, make_column_selector(dtype_include="number")),
            ("categories", categories, make_column_selector(dtype_exclude="number")),
        ]
    )


def with_task_centring(inputs, tasks: pd.Series):
    """The inputs, joined with their distance from their task's shrunk median."""
    frame = pd.DataFrame(inputs)
    groups = frame.groupby(tasks.to_numpy())
    rows = groups.transform("size").to_numpy()[:, None]
    centred = frame - groups.transform("median") * rows / (rows + 5)
    return pd.concat([frame, centred], axis=1).to_numpy()


def full_rank(train: np.ndarray, test: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centred, and rotated to drop the collinear directions."""
    centre = train.mean(axis=0)
    _, sizes, axes = np.linalg.svd(train - centre, full_matrices=False)
    axes = axes[sizes > 0.05 * np.sqrt(len(train))].T
    return (train - centre) @ axes, (test - centre) @ axes
