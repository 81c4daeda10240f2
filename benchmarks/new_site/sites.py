"""What the parts share: each fold's one fitted model, and the tasks that it has not seen."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from time import process_time
from typing import NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.folds import Fold, arguments, folds, read_table
from benchmarks.peers import preparation
from tutelage import MetaGPClassifier

SETS = ("landmine", "arrhythmia_fft", "heart", "defects")
FEWEST_TEST_ROWS = 20


class Rows(NamedTuple):
    X: pd.DataFrame
    y: pd.Series

    def take(self, positions) -> "Rows":
        return Rows(self.X.iloc[positions], self.y.iloc[positions])

    def split(self, count: int, rng: np.random.Generator) -> tuple["Rows", "Rows"]:
        """So many rows at random, and the rest."""
        order = rng.permutation(len(self.y))
        return self.take(order[:count]), self.take(order[count:])


@dataclass(frozen=True)
class Fitted:
    fold: Fold
    model: MetaGPClassifier
    seconds: float

    def inputs(self, X: pd.DataFrame) -> np.ndarray:
        """The features as the peers read them."""
        return self._preparation.transform(X.drop(columns="task"))

    @cached_property
    def _preparation(self):
        return preparation().fit(self.fold.X.drop(columns="task"))


def timed(function, *given):
    """A call's result, and its CPU seconds."""
    start = process_time()
    return function(*given), process_time() - start


def fit_folds(table: pd.DataFrame, seed: int) -> list[Fitted]:
    return [
        Fitted(
            fold,
            *timed(
                MetaGPClassifier(task="task", reading="batch", random_state=seed).fit,
                fold.X,
                fold.y,
            ),
        )
        for fold in folds(table, seed)
    ]


@cache
def fitted_folds(folder: Path, name: str, seed: int) -> list[Fitted]:
    return fit_folds(read_table(folder, name), seed)


def new_sites(fits: list[Fitted], set_aside: int = 0) -> Iterator[tuple[Fitted, Rows]]:
    """Each held-out task that still has rows to test on once so many are set aside."""
    for fitted in fits:
        for X, y in fitted.fold.test_tasks():
            if len(y) >= set_aside + FEWEST_TEST_ROWS:
                yield fitted, Rows(X, y)


def by_set(measure, given, *options) -> pd.DataFrame:
    """A row for each data set, of the figures that `measure` takes from its fitted folds."""
    figures = {
        name: measure(fitted_folds(given.data, name, given.seed), given.seed, *options)
        for name in given.sets
    }
    return pd.DataFrame.from_dict(figures, orient="index")


def run(*reports) -> None:
    given = arguments("A new site: few labels, novelty and lessons.", SETS)
    with threadpool_limits(1):
        for report in reports:
            report(given)
