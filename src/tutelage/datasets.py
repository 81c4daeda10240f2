"""Small tables of related tasks, to try things on. None needs a download.

The two toy problems are those of Skolidis and Sanguinetti (2012). The paper does not print its
generators, so the constants here are fitted to the points that it plots.
"""

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.utils import check_random_state, check_scalar

from tutelage.gp.arrays import Array, Mask

__all__ = ["load_digit_pairs", "make_toy_one", "make_toy_two"]

# Each even digit meets the next three odd ones, so every digit serves three tasks.
_PAIRS = [(even, (even + gap) % 10) for even in range(0, 10, 2) for gap in (1, 3, 5)]

Recipe = TypeVar("Recipe")
Seed = int | np.random.RandomState | None

HOSPITALS, CLINICS, PATIENTS = 12, 8, 50


def load_digit_pairs() -> tuple[pd.DataFrame, pd.Series]:
    """Load fifteen tasks, each to tell one even handwritten digit from one odd.

    Every digit serves three tasks, so a task that is held out has relatives among the rest. No
    image is in two tasks. The images are those of `sklearn.datasets.load_digits`: the Optical
    Recognition of Handwritten Digits data of E. Alpaydin and C. Kaynak.

    Returns
    -------
    X : DataFrame of shape (1797, 65)
        The column ``task``, such as ``"4 or 7"``, then 8 × 8 pixels from 0 to 16.
    y : Series of shape (1797,)
        Named ``label``: ``"even"`` or ``"odd"``.

    Examples
    --------
    >>> from tutelage.datasets import load_digit_pairs
    >>> X, y = load_digit_pairs()
    >>> X.shape, X["task"].nunique()
    ((1797, 65), 15)
    """
    pixels, digits = load_digits(return_X_y=True, as_frame=True)
    tasks = np.empty(len(digits), dtype=object)
    for digit in range(10):
        names = [f"{even} or {odd}" for even, odd in _PAIRS if digit in (even, odd)]
        rows = np.flatnonzero(digits == digit)
        tasks[rows] = np.resize(names, len(rows))
    X = pixels.astype(int)
    X.insert(0, "task", tasks)
    return X, pd.Series(np.where(digits % 2, "odd", "even"), name="label")


class _Blob(NamedTuple):
    share: float
    centre: tuple[float, float]
    covariance: tuple[tuple[float, float], tuple[float, float]]


class _Cluster(NamedTuple):
    positive: tuple[_Blob, ...]
    negative: tuple[_Blob, ...]


_ROUND = ((0.5, 0.0), (0.0, 0.5))
_ARCH = _Cluster(
    positive=(
        _Blob(0.31, (1.06, 1.23), ((0.27, 0.68), (0.68, 2.72))),
        _Blob(0.26, (2.41, 2.91), ((2.06, 0.0), (0.0, 0.19))),
        _Blob(0.43, (5.21, 4.92), ((1.69, -0.15), (-0.15, 0.62))),
    ),
    negative=(_Blob(1.0, (2.5, 1.5), _ROUND),),
)
_BOWL = _Cluster(
    positive=(
        _Blob(0.30, (0.43, 0.35), ((2.02, -0.14), (-0.14, 0.25))),
        _Blob(0.32, (3.00, 1.87), ((2.24, 0.05), (0.05, 0.64))),
        _Blob(0.38, (5.00, 4.96), ((0.30, 0.65), (0.65, 2.36))),
    ),
    negative=(_Blob(1.0, (2.0, 3.0), _ROUND),),
)
_STEEP, _SHALLOW = (0.85, 0.52), (0.30, 0.95)


def make_toy_one(
    *, rows_per_task: int = 600, random_state: Seed = None
) -> tuple[pd.DataFrame, pd.Series]:
    """Draw Toy I: six tasks in two clusters, which unlabelled rows can tell apart.

    In each task, class 0 is one Gaussian and class 1 is three that curl around it. Tasks 1 to 3
    put class 0 where tasks 4 to 6 have class 1, and the reverse, so pooling them does badly.

    Parameters
    ----------
    rows_per_task : int, default=600
        Half of them are in each class.
    random_state : int, RandomState or None, default=None

    Returns
    -------
    X : DataFrame of shape (6 * rows_per_task, 3)
        The columns ``task`` (1 to 6), ``x1`` and ``x2``. A task's rows are in random order.
    y : Series of shape (6 * rows_per_task,)
        Named ``label``: 0 or 1.

    Examples
    --------
    >>> from tutelage.datasets import make_toy_one
    >>> X, y = make_toy_one(rows_per_task=50, random_state=0)
    >>> X.shape, X["task"].nunique()
    ((300, 3), 6)
    """
    return _table(_draw_blobs, 3 * [_ARCH] + 3 * [_BOWL], rows_per_task, random_state)


def make_toy_two(
    *, rows_per_task: int = 600, random_state: Seed = None
) -> tuple[pd.DataFrame, pd.Series]:
    """Draw Toy II: four tasks in two clusters, which only labels can tell apart.

    Every task's inputs are uniform on the same square, and a line through its centre divides the
    classes. Tasks 1 and 2 share one line, and tasks 3 and 4 another.

    Parameters
    ----------
    rows_per_task : int, default=600
        Half of them are in each class.
    random_state : int, RandomState or None, default=None

    Returns
    -------
    X : DataFrame of shape (4 * rows_per_task, 3)
        The columns ``task`` (1 to 4), ``x1`` and ``x2``. A task's rows are in random order.
    y : Series of shape (4 * rows_per_task,)
        Named ``label``: 0 or 1.

    Examples
    --------
    >>> from tutelage.datasets import make_toy_two
    >>> X, y = make_toy_two(rows_per_task=50, random_state=0)
    >>> X.shape, X["task"].nunique()
    ((200, 3), 4)
    """
    return _table(_draw_square, 2 * [_STEEP] + 2 * [_SHALLOW], rows_per_task, random_state)


def _table(
    draw: Callable[[Recipe, Mask, np.random.RandomState], Array],
    recipes: Sequence[Recipe],
    rows_per_task: int,
    random_state: Seed,
) -> tuple[pd.DataFrame, pd.Series]:
    check_scalar(rows_per_task, "rows_per_task", Integral, min_val=1)
    rng = check_random_state(random_state)
    positive = [rng.permutation(rows_per_task) % 2 == 0 for _ in recipes]
    points = [draw(recipe, mask, rng) for recipe, mask in zip(recipes, positive, strict=True)]
    X = pd.DataFrame(np.vstack(points), columns=["x1", "x2"])
    X.insert(0, "task", np.repeat(np.arange(len(recipes)) + 1, rows_per_task))
    return X, pd.Series(np.concatenate(positive).astype(int), name="label")


def _draw_blobs(cluster: _Cluster, positive: Mask, rng: np.random.RandomState) -> Array:
    points = np.empty((len(positive), 2))
    for blobs, rows in ((cluster.positive, positive), (cluster.negative, ~positive)):
        counts = rng.multinomial(rows.sum(), [blob.share for blob in blobs])
        draws = [
            rng.standard_normal((count, 2)) @ np.linalg.cholesky(blob.covariance).T + blob.centre
            for blob, count in zip(blobs, counts, strict=True)
        ]
        points[rows] = rng.permutation(np.vstack(draws))
    return points


def _draw_square(normal: tuple[float, float], positive: Mask, rng: np.random.RandomState) -> Array:
    # Reflecting through the centre carries one class's half of the square onto the other's.
    points = rng.uniform(-1, 1, (len(positive), 2))
    points[(points @ normal > 0) != positive] *= -1
    return points


def demo_stays() -> tuple[pd.DataFrame, pd.Series]:
    """Log-normal stays, with a level and an effect of severity that differ between hospitals."""
    rng, rows = np.random.default_rng(0), HOSPITALS * PATIENTS
    hospital = np.arange(rows) // PATIENTS
    X = pd.DataFrame(
        {
            "task": hospital + 1,
            "age": rng.integers(18, 95, rows),
            "severity": rng.uniform(0, 10, rows).round(1),
            "admission": rng.choice(["planned", "emergency"], rows),
        }
    )
    levels, slopes = rng.normal([[0.8], [0.12]], [[0.2], [0.02]], (2, HOSPITALS))[:, hospital]
    logs = levels + slopes * X["severity"] + 0.3 * (X["admission"] == "emergency")
    logs += 0.015 * np.maximum(X["age"] - 60, 0) + rng.normal(0, 0.3, rows)
    return X, np.exp(logs).round(2).rename("label")


def demo_relapses() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Months to a relapse, whose rate differs between clinics. Follow-up ends within five years."""
    rng, rows = np.random.default_rng(0), CLINICS * PATIENTS
    clinic = np.arange(rows) // PATIENTS
    age, stage = rng.integers(30, 90, rows), rng.integers(1, 5, rows)
    logs = rng.normal(0, 0.3, CLINICS)[clinic] - 0.7 * stage - 0.03 * np.abs(age - 55)
    relapse, left = np.exp(5.5 + logs) * rng.weibull(1.5, rows), rng.uniform(12, 60, rows)
    y = pd.DataFrame({"time": np.minimum(relapse, left).round(1), "event": 1 * (relapse < left)})
    return pd.DataFrame({"task": clinic + 1, "age": age, "stage": stage}), y
