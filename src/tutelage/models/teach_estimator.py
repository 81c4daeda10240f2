"""The few rows that best teach a scikit-learn estimator, and how they compare with others."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.decomposition import PCA
from sklearn.metrics import check_scoring
from sklearn.utils import get_tags, indexable

from tutelage import _limits as limits
from tutelage._progress import shown, stages
from tutelage._threads import one_blas_thread
from tutelage.models.estimator_search import (
    Baselines,
    Teacher,
    Trial,
    coordinates,
    quietly,
    strata_of,
    stratified_order,
)
from tutelage.models.meta_gp.lessons import rows_at
from tutelage.preprocessing.frames import require_aligned
from tutelage.teaching import Lesson, checks
from tutelage.teaching.api import seconds_of, seed_of
from tutelage.teaching.arrays import Array
from tutelage.teaching.solvers.pool import Rows

MOST_ROWS = 3_000  # searched, and held out: a larger table is sampled
CURVE_POINTS = 20
_UNBOUNDED = ("mutual_info_score", "positive_likelihood_ratio")  # named scores that can pass 1


@dataclass(frozen=True, eq=False, kw_only=True)
class EstimatorLesson(Lesson):
    """A `Lesson` for an estimator. `loss` is its error on the rows that the search scored.

    That flatters it, so judge it by `errors`.

    Attributes
    ----------
    errors : Series
        The error on the held-out rows after fitting to the "chosen" rows, to as many "stratified
        random" ones (the median of 11 draws), to as many "medoids", and to "all rows" searched.
    searched, held_out : ndarray
        The positions in X of the rows that the search chose from and scored, and of those that it
        never saw.
    metric : str
        What the error is.
    curves : DataFrame
        The held-out errors at up to 20 sizes, with a column for each random draw. They are fitted
        when first read.
    projection : DataFrame
        The searched rows' first two principal components, `x` and `y`, and their `label`.
    """

    errors: pd.Series = field(repr=False)
    searched: Array = field(repr=False)
    held_out: Array = field(repr=False)
    metric: str
    _trial: Trial = field(repr=False)
    _baselines: Baselines = field(repr=False)

    @cached_property
    def curves(self) -> pd.DataFrame:
        sizes = np.unique(np.linspace(1, self.size, CURVE_POINTS).round().astype(int))
        chosen = np.searchsorted(self.searched, np.asarray(self.indices))
        orders = {f"random {n}": order for n, order in enumerate(self._baselines.orders, 1)}
        lessons = {
            name: [order[:size] for size in sizes]
            for name, order in {"chosen": chosen, **orders}.items()
        } | {"medoids": list(map(self._baselines.medoids, sizes))}
        errors = {name: self._trial.errors(each, held_out=True) for name, each in lessons.items()}
        return pd.DataFrame(errors, pd.Index(sizes, name="size"))

    @cached_property
    def projection(self) -> pd.DataFrame:
        points, (_, labels) = self._baselines.points, self._trial.pool
        with quietly():
            plane = PCA(min(2, *points.shape), random_state=0).fit_transform(points)
        label = labels if labels.ndim == 1 else labels[:, 0]
        label = pd.Categorical(label) if is_classifier(self.posterior) else label
        x, y = np.pad(plane, [(0, 0), (0, 2 - plane.shape[1])]).T
        return pd.DataFrame({"x": x, "y": y, "label": label}, self.searched)


def teach_estimator(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    size: int | None = None,
    max_error: float | None = None,
    scoring: str | Callable[..., float] | None = None,
    held_out: float = 0.25,
    time_limit: float | None = 60.0,
    n_jobs: int | None = None,
    verbose: bool = True,
    random_state: int | np.random.Generator | None = 0,
) -> EstimatorLesson:
    """The rows of X and y that give an estimator its lowest error, when it is fitted to them alone.

    Parameters
    ----------
    estimator : a scikit-learn classifier or regressor
        It is cloned. Any `random_state` of its that is None is given a seed.
    X, y
        Labelled rows, in any form that the estimator takes.
    size : int
        Choose exactly this many rows.
    max_error : float
        Instead, choose the fewest rows found whose error on the searched rows is at most this.
    scoring : str or scorer, optional
        As in scikit-learn. The error is then 1 − score or, for a negated loss, that loss. By
        default it is the share of rows misclassified, or the root mean squared error.
    held_out : float
        The share of rows that the search never sees, on which `errors` are measured. It may be 0.
    time_limit : float or None
        Seconds after which the best lesson so far returns.
    n_jobs : int, optional
        Processes that fit at once; -1 for all cores.
    verbose : bool
        Whether to draw a progress bar, in a terminal or a notebook.
    random_state : int, Generator or None

    Returns
    -------
    EstimatorLesson
        `indices` are positions in X, `examples` is the pair (X, y) of those rows, and `posterior`
        is the estimator fitted to them.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from tutelage import teach_estimator
    >>> X, y = load_iris(return_X_y=True)
    >>> teach_estimator(KNeighborsClassifier(1), X, y, max_error=0.08).size
    3
    """
    started, seconds, seed = time.monotonic(), seconds_of(time_limit), seed_of(random_state) % 2**32
    if (size is None) == (max_error is None):
        raise ValueError("Give either size, or max_error to find the fewest rows that reach it.")
    if max_error is not None:
        max_error = float(checks.numbers(max_error, "max_error", 0))
    require_aligned(X, y=y)
    estimator, (X, y) = _seeded(estimator, seed), indexable(X, y)
    labels = _labels(y, classes=is_classifier(estimator))
    strata = strata_of(labels, classes=is_classifier(estimator))
    searched, unseen = _split(strata, size, held_out, seed)
    scorer = None if scoring is None else check_scoring(estimator, scoring)
    parts = ((rows_at(X, rows), labels[rows]) for rows in (searched, unseen))
    with one_blas_thread(), shown(verbose):
        trial, whole = _checked(Trial(estimator, scorer, next(parts), next(parts)), scoring)
        with quietly():
            points = coordinates(estimator, *trial.pool)
        baselines = Baselines(points, strata[searched], seed)
        steps = 100 if seconds < math.inf else None
        with Parallel(n_jobs) as parallel, stages("Choosing rows", steps) as advance:
            teacher = Teacher(trial, baselines, parallel, advance, started, seconds)
            rows, optimal = teacher.best(size) if size else teacher.fewest(max_error or 0)
            late = time.monotonic() >= teacher.search.deadline and not optimal
            rows = teacher.in_order(rows)
            losses = np.array([*teacher.objectives([rows[: n + 1] for n in range(len(rows))])])
        errors = _held_out_errors(trial, baselines, rows, whole)
        examples = rows_at(X, searched[rows]), rows_at(y, searched[rows])
        posterior = clone(estimator).fit(*examples)
    notes = ["The time limit was reached: this is the best lesson found by then."] * late
    if max_error is not None and errors["chosen"] > max_error:
        notes.append(
            f"On the held-out rows its error is {errors['chosen']:.3g}, above {max_error:g}."
        )
    return EstimatorLesson(
        examples=examples,
        indices=searched[rows],
        loss=float(losses[-1]),
        losses=losses,
        posterior=posterior,
        lower_bound=float(losses[-1]) if optimal else None,
        optimal=optimal,
        note=" ".join(notes),
        errors=errors,
        searched=searched,
        held_out=unseen,
        metric=_metric(trial, scoring),
        _trial=trial,
        _baselines=baselines,
    )


def _seeded(estimator: Any, seed: int) -> Any:
    """A clone that fits the same rows in the same way each time."""
    is_estimator = hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type)
    if not (is_estimator and (is_classifier(estimator) or is_regressor(estimator))):
        raise ValueError("estimator must be a scikit-learn classifier or regressor, such as SVC().")
    if get_tags(estimator).input_tags.pairwise:
        raise ValueError("A precomputed kernel or distance cannot be taught. Give the features.")
    unset = [name for name, value in estimator.get_params().items() if value is None]
    seeds = {name: seed for name in unset if name.split("__")[-1] == "random_state"}
    return clone(estimator).set_params(**seeds)


def _labels(y: Any, *, classes: bool) -> Array:
    labels = np.asarray(y)
    if not (labels.ndim and len(labels)):
        raise ValueError("y must hold a label for each row of X, and there must be some rows.")
    if (missing := pd.isna(labels).reshape(len(labels), -1).any(axis=1)).any():
        raise ValueError(f"y has no label at position {missing.argmax():,}. Leave such rows out.")
    labels = labels.ravel() if labels.size == len(labels) else labels
    return labels if classes else checks.numbers(labels, "y")


def _split(strata: Array, size: int | None, held_out: float, seed: int) -> tuple[Array, Array]:
    """The positions of the rows to search, which have every stratum, and of those to hold out."""
    if size is not None:
        limits.require_count("size", size)
    share = checks.numbers(held_out, "held_out", 0)
    checks.require(0 <= share < 1, share, "held_out", "be a share from 0 up to, but not, 1")
    order = stratified_order(strata, np.random.default_rng(seed))
    kept = max(len(order) - int(share * len(order)), len(np.unique(strata)))
    if size is not None and size > kept:
        raise ValueError(
            f"size is {size:,}, but there are {kept:,} rows to choose from once "
            f"{len(order) - kept:,} are held out. Give a smaller size, or hold out fewer."
        )
    most = max(MOST_ROWS, 2 * (size or 0))
    return np.sort(order[:kept][:most]), np.sort(order[kept:][:MOST_ROWS])


def _checked(trial: Trial, scoring: Any) -> tuple[Trial, Any]:
    """Fit all rows, which lets the estimator raise its own errors, and shows a score's sign."""
    with quietly():
        whole = trial.fit(np.arange(len(trial.pool[1])))
        error = trial.error_of(whole, *trial.pool)
    is_loss = scoring.startswith("neg_") if isinstance(scoring, str) else error >= 0
    is_bounded = scoring is None or (isinstance(scoring, str) and scoring not in _UNBOUNDED)
    return replace(trial, perfect=float(not is_loss), least=0.0 if is_bounded else -math.inf), whole


def _held_out_errors(trial: Trial, baselines: Baselines, rows: Rows, whole: Any) -> pd.Series:
    lessons = [np.array(rows), baselines.medoids(len(rows)), *baselines.orders[:, : len(rows)]]
    chosen, medoids, *random = trial.errors(lessons, held_out=True)
    with quietly():
        of_all = trial.error_of(whole, *trial.held_out) if np.isfinite(chosen) else math.nan
    names = ["chosen", "stratified random", "medoids", "all rows"]
    return pd.Series([chosen, np.median(random), medoids, of_all], names, name="held-out error")


def _metric(trial: Trial, scoring: Any) -> str:
    if scoring is None:
        return "error rate" if is_classifier(trial.estimator) else "root mean squared error"
    name = scoring if isinstance(scoring, str) else "score"
    return f"1 − {name}" if trial.perfect else name.removeprefix("neg_").replace("score", "loss")
