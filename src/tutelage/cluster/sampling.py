"""A small weighted sample of a table in parts, which loses nothing that is rare.

It holds each column's extremes, a gap if there is one, and every category. So what is learned from
it about columns, classes and tasks is what the whole table would teach.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tutelage.cluster.shards import Delayed, later
from tutelage.gp.arrays import Array, Indices, Mask
from tutelage.preprocessing.features.columns import MOST_REMEMBERED
from tutelage.preprocessing.values import text_codes

MOST_ROWS, LEAST_ROWS, MOST_CELLS = 50_000, 2_000, 2**22
SPARE = 3  # a part sends so many times its share, since parts differ in size
FAN_IN = 8
EXAMPLES = 2  # of each value, so that one that recurs is seen to


@dataclass(frozen=True)
class Sample:
    cells: pd.DataFrame  # indexed as in their parts
    weights: Array  # each also counts the rows left out that it stands for
    parts: Indices  # the part that each row is from
    total: int  # the rows that were sampled from

    def __getitem__(self, rows: Mask) -> "Sample":
        return Sample(self.cells[rows], self.weights[rows], self.parts[rows], self.total)


@dataclass(frozen=True)
class Sampler:
    parts: int
    listed: Mapping[Hashable, int]  # columns of any type, and the most values to keep of each

    def of_part(self, number: int, cells: pd.DataFrame, weights: Array) -> Sample:
        whole = Sample(cells, weights, np.full(len(cells), number), len(cells))
        most = _most_rows(cells)
        return self._thinned(whole, np.clip(SPARE * most // self.parts, LEAST_ROWS, most))

    def joined(self, *samples: Sample) -> Sample:
        filled = [sample for sample in samples if sample.total] or samples[:1]
        whole = Sample(
            stacked([sample.cells for sample in filled]),
            np.concatenate([sample.weights for sample in filled]),
            np.concatenate([sample.parts for sample in filled]),
            sum(sample.total for sample in filled),
        )
        return self._thinned(whole, _most_rows(whole.cells))

    def _thinned(self, sample: Sample, size: int) -> Sample:
        """Priority sampling: keep the rows whose weight over a uniform draw is highest.

        Raising their weights to the priority of the first row left out keeps all sums unbiased.
        """
        if len(sample.weights) <= size:
            return sample
        is_rare = self._rare_rows(sample.cells)
        rng = np.random.default_rng([sample.parts[0], sample.total, len(sample.weights)])
        priorities = np.where(is_rare, 0.0, sample.weights / (1 - rng.random(len(is_rare))))
        threshold = np.partition(priorities, -size - 1)[-size - 1]
        weights = np.where(is_rare, sample.weights, np.maximum(sample.weights, threshold))
        return replace(sample, weights=weights)[is_rare | (priorities > threshold)]

    def _rare_rows(self, cells: pd.DataFrame) -> Mask:
        is_rare = np.zeros(len(cells), dtype=bool)
        for name, column in cells.reset_index(drop=True).items():
            is_ordered, missing = column.dtype.kind in "iufmM", column.isna().to_numpy()
            is_rare[np.flatnonzero(missing)[:EXAMPLES]] = True
            if is_ordered and not missing.all():
                is_rare[[column.argmin(), column.argmax()]] = True
            if name in self.listed or not is_ordered:
                codes = pd.factorize(column)[0] if is_ordered else text_codes(column)[0]
                rows = np.flatnonzero(codes <= self.listed.get(name, MOST_REMEMBERED))
                is_rare[pd.Series(rows).groupby(codes[rows]).head(EXAMPLES)] = True
        return is_rare


def in_a_tree(join: Callable[..., Any], values: Sequence[Delayed]) -> Delayed:
    """The values joined a few at a time, so that no worker holds them all."""
    joined = [later(join)(*values[k : k + FAN_IN]) for k in range(0, len(values), FAN_IN)]
    return in_a_tree(join, joined) if joined[1:] else joined[0]


def stacked(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Frames end to end. A categorical column stays so, though their categories differ."""
    declared = frames[0].select_dtypes("category").columns
    whole = pd.concat(frames)
    return whole.astype(dict.fromkeys(declared, "category"))


def _most_rows(cells: pd.DataFrame) -> int:
    return int(np.clip(MOST_CELLS // cells.shape[1], LEAST_ROWS, MOST_ROWS))
