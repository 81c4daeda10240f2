"""All the feature columns of a frame as one array.

A call to pandas costs tens of microseconds, so plain cells and columns are read together. Any
other column goes to `Column.read`, which gives the same values and words the errors.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from tutelage.gp.arrays import Array, Mask
from tutelage.preprocessing.features.columns import Column
from tutelage.preprocessing.features.familiar import Unfamiliar
from tutelage.preprocessing.features.markers import marked_numbers, without_markers
from tutelage.preprocessing.values import LARGEST, SMALLEST

# A frame of at most this many rows is taken out of pandas whole, as Python objects.
FEW_ROWS = 16
# Longer frames are read this many cells at a time, so that temporary arrays stay small.
CHUNK_CELLS = 2**20


class FrameReader:
    def __init__(self, columns: Sequence[Column], markers: tuple[str, ...]) -> None:
        self.columns, self.markers = columns, markers
        self.names = [column.name for column in columns]
        usual = [
            (c.range.low - c.range.margin, c.range.high + c.range.margin)
            if c.range
            else (-np.inf, np.inf)
            for c in columns
        ]
        self.floors, self.ceilings = np.array(usual).reshape(-1, 2).T

    def read(self, frame: pd.DataFrame, *, check: bool) -> tuple[Array, list[Unfamiliar]]:
        """Values of shape (rows, columns) and, if `check`, the cells unlike any at `fit`."""
        values = np.empty((len(frame), len(self.columns)), order="F")
        marked: dict[int, Mask] = {}
        read_plain = self._read_cells if len(frame) <= FEW_ROWS else self._read_blocks
        for j in read_plain(frame, values):
            cells = without_markers(frame[self.names[j]], self.markers)
            values[:, j], new = self.columns[j].read(cells)
            if new is not None:
                marked[j] = new
        if not check or not len(frame):
            return values, []
        far = (np.fmin.reduce(values) < self.floors) | (np.fmax.reduce(values) > self.ceilings)
        for j in np.flatnonzero(far).tolist():
            marked[j] = (values[:, j] < self.floors[j]) | (values[:, j] > self.ceilings[j])
        return values, [
            self.columns[j].unfamiliar(frame[self.names[j]], marked[j]) for j in sorted(marked)
        ]

    def _read_cells(self, frame: pd.DataFrame, values: Array) -> list[int]:
        """Fill in the columns whose cells need no parsing, and return the others' positions."""
        rows = [frame.iloc[0].tolist()] if len(frame) == 1 else frame.to_numpy(object).tolist()
        places, markers = self._places(frame), marked_numbers(self.markers).tolist()
        read = [
            [
                c.plain_value(row[place], markers)
                for place, c in zip(places, self.columns, strict=True)
            ]
            for row in rows
        ]
        values[:] = np.array(read, dtype=float).reshape(values.shape)
        return sorted({j for row in read for j, value in enumerate(row) if value is None})

    def _read_blocks(self, frame: pd.DataFrame, values: Array) -> list[int]:
        """Fill in the columns of stored numbers, and return the others' positions."""
        places, dtypes = self._places(frame), frame.dtypes.tolist()
        is_stored = np.array([_is_numeric(dtypes[place]) for place in places])
        is_plain = is_stored & [column.kind == "number" for column in self.columns]
        plain, step = np.flatnonzero(is_plain), CHUNK_CELLS // len(frame) + 1
        for chunk in np.split(plain, range(step, len(plain), step)):
            numbers = frame.iloc[:, np.take(places, chunk)].to_numpy(float, copy=True)
            numbers[np.isin(numbers, marked_numbers(self.markers))] = np.nan
            sizes = np.abs(numbers)
            numbers[sizes < SMALLEST] = 0.0
            values[:, chunk] = numbers
            is_plain[chunk] = ~(sizes > LARGEST).any(axis=0)
        return [j for j, done in enumerate(is_plain) if not done]

    def _places(self, frame: pd.DataFrame) -> list[int]:
        """Each feature's position in the frame."""
        places = {name: place for place, name in enumerate(frame.columns.tolist())}
        return [places[name] for name in self.names]


def _is_numeric(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "iuf"
