"""The parts of a training table, each of which one worker reads."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from dask.dataframe import Series
from dask.optimization import cull

from tutelage._words import counted, listed, require
from tutelage.distributed.shards import Delayed, later
from tutelage.gp.arrays import Array, Indices, Mask
from tutelage.preprocessing.frames import as_frame
from tutelage.preprocessing.weights import checked_weights

_APART = (
    "X, y and any weights are computed apart, and no index tells which rows go together. Take all "
    "from one frame; to persist them, persist that frame first."
)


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
    beside = {"y": y} if sample_weight is None else {"y": y, "sample_weight": sample_weight}
    for name, series in beside.items():
        _check_series(X, series, name)
    together = X.map_partitions(
        _together,
        *beside.values(),
        meta=(None, object),
        align_dataframes=False,
        enforce_metadata=False,
        transform_divisions=False,
    )
    # The optimiser reads only the columns that are used, but may compute X and y apart.
    plans = (together.optimize(fuse=False), together)
    plan = next((plan for plan in plans if _has_one_source(plan)), None)
    if plan is None:
        require(all(each.known_divisions for each in (X, *beside.values())), _APART)
    read = partial(_read_partition, columns, plan is None)
    lazy = (together if plan is None else plan).to_delayed(optimize_graph=False)
    return [later(read, f"partition {number}")(own) for number, own in enumerate(lazy)]


def _check_series(X: Any, series: Any, name: str) -> None:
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


def _together(*parts: Any) -> tuple[Any, ...]:
    return parts


def _has_one_source(together: Any) -> bool:
    """Whether the arguments of `_together` are all made, partition by partition, from one frame.

    A merge or a shuffle that runs twice gives its rows in two orders, and may number both from 0.
    """
    first = together.to_delayed(optimize_graph=False)[0]
    _, needs = cull(dict(first.__dask_graph__()), [first.key])

    def lineage(key: Any) -> set[Any]:
        found, newest = set(), {key}
        while newest:
            found |= newest
            newest = {earlier for own in newest for earlier in needs[own] if earlier[1:] == (0,)}
        return found

    return bool(set.intersection(*map(lineage, needs[first.key])))


def _read_partition(columns: list[str], by_index: bool, name: str, given: tuple[Any, ...]) -> Part:
    X, y, *weights = given
    with blamed_on(name):
        frame = as_frame(X, least_rows=0)
        unlike = sorted(set(columns) ^ set(frame.columns))
        require(not unlike, f"The columns differ from the frame's, by {listed(unlike)}.")
        require(not by_index or frame.index.is_unique, _APART)
        for series, role in zip((y, *weights), ("y", "sample_weight"), strict=False):
            require(
                series.index.equals(frame.index),
                f"X and {role} hold different rows. Take both from one frame.",
            )
        own = checked_weights(weights[0]) if weights else np.ones(len(y))
    part = Part(name, frame[columns], y, own)
    return part if own.all() else part[own > 0]
