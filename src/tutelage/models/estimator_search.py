"""The pool search for a scikit-learn estimator, where each lesson that is tried takes a fit.

It starts from the usual ways to pick a few rows, which it must beat: stratified draws, and medoids.
"""

import math
import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed, effective_n_jobs
from scipy.sparse import issparse
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.pipeline import Pipeline

from tutelage._words import counted
from tutelage.models.meta_gp.lessons import rows_at
from tutelage.teaching.arrays import Array, earlier_totals
from tutelage.teaching.solvers.pool import Rows, Search

_SHORTLIST, _FITS_PER_JOB = 8, 4
_RESTART_LESSONS = 20_000  # with no gain, after which the search ends
# The search's share of the time. The rest puts the rows in order, and scores the baselines.
_SEARCH_SHARE = 0.9
# On the way to the fewest rows, sizes grow by this factor and then shrink by this share.
_GROWTH, _SHRINKAGE = 1.5, 0.05


RANDOM_DRAWS = 11
_QUANTILES = 5  # the strata of a numeric label
_DIMENSIONS = 100  # to which sparse rows are reduced


@dataclass(frozen=True)
class Baselines:
    points: Array
    strata: Array
    seed: int

    @cached_property
    def orders(self) -> Array:
        """Shape (draws, rows): each prefix is a stratified random sample."""
        rng = np.random.default_rng(self.seed)
        return np.array([stratified_order(self.strata, rng) for _ in range(RANDOM_DRAWS)])

    def medoids(self, size: int) -> Array:
        """Within each stratum, the rows nearest to the centres that k-means finds."""
        wanted, chosen = self.strata[self.orders[0, :size]], np.full(size, -1)
        for stratum in np.unique(wanted):
            rows, places = np.flatnonzero(self.strata == stratum), np.flatnonzero(wanted == stratum)
            with warnings.catch_warnings(action="ignore"):  # that some rows are the same
                clusters = KMeans(len(places), random_state=self.seed).fit(self.points[rows])
            for place, distances in zip(
                places, clusters.transform(self.points[rows]).T, strict=True
            ):
                chosen[place] = rows[np.argmin(np.where(np.isin(rows, chosen), np.inf, distances))]
        return chosen


def strata_of(y: Array, *, classes: bool) -> Array:
    """A number for each row: its class, or its label's quintile. With several labels, 0."""
    if y.ndim > 1:
        return np.zeros(len(y), np.intp)
    if not classes:
        y = np.digitize(y, np.quantile(y, np.arange(1, _QUANTILES) / _QUANTILES))
    return np.asarray(pd.factorize(y, use_na_sentinel=False)[0])


def stratified_order(strata: Array, rng: np.random.Generator) -> Array:
    """All rows at random: one of each stratum, largest first, then each prefix in proportion."""
    rows = rng.permutation(len(strata))
    counts, earlier = (
        np.bincount(strata)[strata[rows]],
        earlier_totals(strata[rows], np.ones_like(rows)),
    )
    places = np.where(earlier == 0, -counts, (earlier + 0.5) / counts)
    return rows[np.argsort(places, kind="stable")]


def coordinates(estimator: Any, X: Any, y: Array) -> Array:
    """The rows as points: as a pipeline's last step sees them, with text as indicators."""
    if type(estimator) is Pipeline and len(estimator) > 1:
        X = clone(estimator[:-1]).fit_transform(X, y)
    if issparse(X):
        wide = min(X.shape) > _DIMENSIONS
        X = TruncatedSVD(_DIMENSIONS, random_state=0).fit_transform(X) if wide else X.toarray()
    if not isinstance(X, pd.DataFrame):
        X = pd.DataFrame(np.asarray(X).reshape(len(y), -1)).infer_objects()
    numeric = ["number", "bool"]
    numbers = X.select_dtypes(numeric).astype(float).replace([-np.inf, np.inf], np.nan)
    others = (
        pd.get_dummies(text.astype(str)) for _, text in X.select_dtypes(None, numeric).items()
    )
    return np.hstack([numbers.fillna(numbers.mean()).fillna(0), *others], dtype=float)


@dataclass(frozen=True)
class Trial:
    """Fits the estimator to some of the pool's rows, and finds its error."""

    estimator: Any
    scoring: Any
    pool: tuple[Any, Array]
    held_out: tuple[Any, Array]
    perfect: float = 0.0  # the score of no error
    least: float = 0.0  # an error that no fit can go below

    def fit(self, rows: Sequence[int] | Array) -> Any:
        return clone(self.estimator).fit(*(rows_at(part, np.asarray(rows)) for part in self.pool))

    def misses(self, model: Any, X: Any, y: Array) -> Array:
        """For each row, whether its class is missed, or its squared residual."""
        predicted = np.reshape(model.predict(X), y.shape)
        each = predicted != y if is_classifier(self.estimator) else (predicted - y) ** 2
        return np.asarray(each.reshape(len(y), -1).mean(axis=1))

    def error_of(self, model: Any, X: Any, y: Array) -> float:
        if self.scoring is not None:
            return float(self.perfect - self.scoring(model, X, y))
        mean = float(self.misses(model, X, y).mean())
        return mean if is_classifier(self.estimator) else math.sqrt(mean)

    def attempt(self, rows: Sequence[int] | Array, use: Callable[[Any], Any]) -> Any:
        """Something of the fitted estimator; infinity if it cannot take these rows."""
        try:
            with quietly(), config_context(skip_parameter_validation=True):
                return np.nan_to_num(use(self.fit(rows)), nan=np.inf, posinf=np.inf)
        except Exception:  # each library has its own, and the fit to all rows has shown any other
            return math.inf

    def errors(self, lessons: Iterable[Sequence[int] | Array], *, held_out: bool = False) -> Array:
        X, y = self.held_out if held_out else self.pool
        each = (self.attempt(rows, lambda model: self.error_of(model, X, y)) for rows in lessons)
        return np.array([*each] if len(y) else [math.nan for _ in lessons], dtype=float)


class Teacher:
    """The search's scorer, and the ways to use the search. Rows are positions in the pool."""

    def __init__(
        self,
        trial: Trial,
        baselines: Baselines,
        parallel: Parallel,
        advance: Callable[[], None],
        started: float,
        seconds: float,
    ) -> None:
        self.trial, self.baselines, self.parallel = trial, baselines, parallel
        self.advance, self.percent, self.started, self.seconds = advance, 0, started, seconds
        self.rng, self.rows = np.random.default_rng(baselines.seed), len(baselines.strata)
        self.known: dict[tuple[int, ...], float] = {}
        self.jobs = effective_n_jobs(parallel.n_jobs)
        shortlist = max(_SHORTLIST, _FITS_PER_JOB * self.jobs)
        self.search = Search(
            self,
            shortlist,
            max_rounds=_RESTART_LESSONS,
            patience=math.ceil(self.rows / shortlist),
            objectives=self.objectives,
        )

    def objective(self, chosen: Sequence[int]) -> float:
        if (key := tuple(chosen)) not in self.known:
            self.known[key] = float(self.trial.errors([chosen])[0])
        passed = time.monotonic() - self.started
        while self.percent < 100 and passed > self.seconds * (self.percent + 1) / 100:
            self.percent += 1
            self.advance()
        return self.known[key]

    def objectives(self, lessons: list[Rows]) -> Iterable[float]:
        new = [key for key in map(tuple, lessons) if key not in self.known]
        if (jobs := min(self.jobs, len(new))) > 1:
            shares = [new[job::jobs] for job in range(jobs)]
            errors = self.parallel(map(delayed(self.trial.errors), shares))
            for share, each in zip(shares, errors, strict=True):
                self.known.update(zip(share, each.tolist(), strict=True))
        return map(self.objective, lessons)

    def after_adding(self, chosen: Sequence[int]) -> Array:
        """At random, with two thirds of the chance going to the rows that are now missed."""
        misses = self.trial.attempt(
            chosen, lambda model: self.trial.misses(model, *self.trial.pool)
        )
        chances = misses + np.mean(misses) / 2 if 0 < np.mean(misses) < math.inf else 1
        return self.rng.exponential(size=self.rows) / chances

    def best(self, size: int) -> tuple[Rows, bool]:
        """The best rows found, and whether no others can be better."""
        floor = self._least_error(size)
        rows = self._improved(self._start(size), floor)
        if self.objective(rows) == math.inf:
            raise self._unfit(rows)
        return rows, self.objective(rows) <= floor

    def fewest(self, max_error: float) -> tuple[Rows, bool]:
        """Find rows that are enough. Then drop a few and mend the rest, while that works."""
        starts = [self._start(min(len(np.unique(self.baselines.strata)), self.rows))]
        while self.objective(starts[-1]) > max_error and len(starts[-1]) < self.rows:
            starts.append(self._start(min(math.ceil(_GROWTH * len(starts[-1])), self.rows)))
        rows = self._improved(min(starts, key=self.objective), max_error)
        if (error := self.objective(rows)) > max_error:
            raise ValueError(
                f"No rows were found with an error of at most {max_error:g}. The least was "
                f"{error:.3g}, with {len(rows):,} rows. Allow a larger error, or more time."
            )
        while len(rows) > 1 and self._least_error(len(rows) - 1) <= max_error:
            size = len(rows) - math.ceil(_SHRINKAGE * len(rows))
            rivals = [self.rng.choice(rows, size, False).tolist() for _ in range(_SHORTLIST)]
            fewer = self._improved(self._least(rivals), max_error)
            if self.objective(fewer) > max_error:
                return rows, False
            rows = fewer
        return rows, True

    def in_order(self, rows: Rows) -> Rows:
        """Most helpful first, if time allows and the estimator does no worse in that order."""
        deadline = self.started + self.seconds
        ordered = replace(self.search, deadline=deadline).in_teaching_order(rows)
        return min(ordered, rows, key=self.objective) if time.monotonic() < deadline else rows

    def _start(self, size: int) -> Rows:
        medoids = self.baselines.medoids(size).tolist()
        return self._least([medoids, *self.baselines.orders[:, :size].tolist()])

    def _least(self, lessons: list[Rows]) -> Rows:
        return lessons[int(np.argmin([*self.objectives(lessons)]))]

    def _improved(self, start: Rows, floor: float) -> Rows:
        # A slow estimator needs more time kept back: a fit for each row, and for each baseline.
        before = time.monotonic()
        self.trial.errors([start])
        pace = time.monotonic() - before
        left = max(self.seconds - pace * (len(start) + RANDOM_DRAWS), self.seconds / 2)
        self.search.deadline = self.started + min(left, _SEARCH_SHARE * self.seconds)
        search = replace(self.search, floor=floor)
        if len(start) == self.rows:
            return start
        return search.restart(search.improve(start), self.rng, _RESTART_LESSONS)

    def _least_error(self, size: int) -> float:
        """A classifier misses every row of a class that it has not seen."""
        if self.trial.scoring is not None or not is_classifier(self.trial.estimator):
            return self.trial.least
        return float(np.sort(np.bincount(self.baselines.strata))[:-size].sum() / self.rows)

    def _unfit(self, rows: Rows) -> ValueError:
        try:
            cause = f"Its error is {self.trial.error_of(self.trial.fit(rows), *self.trial.pool)}"
        except Exception as error:
            cause = str(error).strip().rstrip(".")
        return ValueError(
            f"The estimator could not learn from any {counted(len(rows), 'row')} tried. {cause}. "
            "Give a larger size."
        )


def quietly() -> "warnings.catch_warnings[None]":
    """Fits to a few rows warn of much, thousands of times."""
    return warnings.catch_warnings(action="ignore")
