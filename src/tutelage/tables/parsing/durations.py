"""Lengths of time, as a workbook or a Parquet file stores them."""

from datetime import timedelta

import pandas as pd

from tutelage.gp.arrays import Array
from tutelage.tables.parsing.missing import is_missing_value
from tutelage.tables.table import Table


def holds_durations(cells: pd.Series) -> bool:
    if pd.api.types.is_object_dtype(cells):
        return any(isinstance(cell, timedelta) for cell in cells)
    return bool(cells.dtype.kind == "m")


def read_durations(table: Table, name: str) -> Array:
    """A column in seconds, NaN where missing."""
    cells = table.cells[name]
    stored = cells.map(lambda cell: isinstance(cell, timedelta))
    if (wrong := ~stored & ~is_missing_value(table.text(name), table.options)).any():
        raise table.fault(name, wrong, "is not a duration, as others in the column are. Fix it.")
    seconds: Array = pd.to_timedelta(cells.where(stored)).dt.total_seconds().to_numpy()
    return seconds
