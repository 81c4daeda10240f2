"""All the feature columns of a frame as one array.

A call to pandas costs tens of microseconds, so plain columns are read together. Any other column
goes to `Column.read`, which gives the same values and words the errors.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from tutelage.gp.arrays import Array, Mask
from tutelage.preprocessing.columns import Column
from tutelage.preprocessing.familiar import Unfamiliar
from tutelage.preprocessing.markers import marked_numbers, without_markers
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
        for j in self._read_plain(frame, values):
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

    def _read_plain(self, frame: pd.DataFrame, values: Array) -> list[int]:
        """Fill in the columns that need no parsing, and return the positions of the others."""
        places = {name: place for place, name in enumerate(frame.columns.tolist())}
        dtypes = frame.dtypes.tolist()
        objects = frame.to_numpy(object) if len(frame) <= FEW_ROWS else None
        numeric, others = [], []
        for j, column in enumerate(self.columns):
            place = places[column.name]
            if column.kind == "number" and self._is_plain(dtypes[place]):
                numeric.append(j)
            elif objects is not None and (codes := self._look_up(column, objects[:, place])):
                values[:, j] = codes
            else:
                others.append(j)
        step = CHUNK_CELLS // max(len(frame), 1) + 1
        for chunk in (numeric[start : start + step] for start in range(0, len(numeric), step)):
            taken = [places[self.names[j]] for j in chunk]
            block = frame.iloc[:, taken].to_numpy() if objects is None else objects[:, taken]
            numbers = block.astype(float)
            if self.markers:
                numbers[np.isin(numbers, marked_numbers(self.markers))] = np.nan
            sizes = np.abs(numbers)
            numbers[sizes < SMALLEST] = 0.0
            values[:, chunk] = numbers
            others += [chunk[k] for k in np.flatnonzero((sizes > LARGEST).any(axis=0))]
        return sorted(others)

    @staticmethod
    def _is_plain(dtype: Any) -> bool:
        return isinstance(dtype, np.dtype) and dtype.kind in "iuf"

    def _look_up(self, column: Column, cells: Any) -> list[float] | None:
        """Positions among a column's levels, if each cell is missing or is spelt as at `fit`.

        None of the levels is a marker of missing cells, since those were taken out at `fit`.
        """
        codes: list[float] = []
        for cell in cells:
            if cell is None or cell is pd.NA or (isinstance(cell, float) and cell != cell):
                codes.append(np.nan)
            elif isinstance(cell, str | int) and str(cell) in column.positions:
                codes.append(column.positions[str(cell)])
            else:
                return None
        return codes
