"""The usual ways to pick a few rows, which a lesson must beat: stratified draws, and medoids."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.pipeline import Pipeline

from tutelage.teaching.arrays import Array, earlier_totals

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
