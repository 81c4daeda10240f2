"""The parts of a training table, each of which one worker reads."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd
from dask.dataframe import Series

from tutelage._words import counted, listed
from tutelage.distributed.shards import Delayed, later
from tutelage.gp.arrays import Array, Indices, Mask, require
from tutelage.preprocessing.frames import as_frame
from tutelage.preprocessing.weights import checked_weights


@dataclass(frozen=True)
class Part:
    """Rows that have any weight, indexed as the user knows them."""

    name: str  # such as "partition 3"
    X: pd.DataFrame
    y: pd.Series
    weights: Array

    def __getitem__(self, rows: Indices | Mask) -> "Part":
        return Part(self.name, self.X.iloc[rows], self.y.iloc[rows], self.weights[rows])


@contextmanager
def blamed_on(name: str) -> Iterator[None]:
    """Say in which part a fault lies, since the rows of each may be numbered from zero."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"In {name}: {error}") from error


def partitions(X: Any, y: Any, sample_weight: Any) -> list[Delayed]:
    """A lazy `Part` for each partition of a Dask frame."""
    columns = as_frame(pd.DataFrame(columns=X.columns), least_rows=0).columns.tolist()
    # Optimised apart, X and y could come out in different partitions.
    frames, labels = X.to_delayed(optimize_graph=False), _beside(X, y, "y")
    weights = repeat(None) if sample_weight is None else _beside(X, sample_weight, "sample_weight")
    return [
        later(_read_partition, f"partition {number}", columns)(*own)
        for number, own in enumerate(zip(frames, labels, weights, strict=False))
    ]


def _beside(X: Any, series: Any, name: str) -> list[Delayed]:
    require(
        isinstance(series, Series),
        f"X is a Dask frame, so {name} must be a Dask series with the same partitions, such as a "
        "column of the frame that X came from. To fit in this process, give X.compute().",
    )
    require(
        series.npartitions == X.npartitions,
        f"X has {counted(X.npartitions, 'partition')}, but {name} has {series.npartitions:,}. "
        "Take both from one frame.",
    )
    return list(series.to_delayed(optimize_graph=False))


def _read_partition(
    name: str, columns: list[str], X: pd.DataFrame, y: pd.Series, weights: pd.Series | None
) -> Part:
    with blamed_on(name):
        frame = as_frame(X, least_rows=0)
        unlike = sorted(set(columns) ^ set(frame.columns))
        require(not unlike, f"The columns differ from the frame's, by {listed(unlike)}.")
        for series, role in ((y, "y"), (weights, "sample_weight")):
            require(
                series is None or series.index.equals(frame.index),
                f"X and {role} hold different rows. Take both from one frame.",
            )
        own = np.ones(len(y)) if weights is None else checked_weights(weights)
    part = Part(name, frame[columns], y, own)
    return part if own.all() else part[own > 0]
