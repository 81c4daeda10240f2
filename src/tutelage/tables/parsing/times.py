"""A column of times of day or of durations."""

from datetime import timedelta

import numpy as np
import pandas as pd

from tutelage.preprocessing.notation.times import parse_seconds
from tutelage.tables.parsing.missing import is_missing_value
from tutelage.tables.table import Table

LONGEST_SECONDS = 9e12  # that fit in 64 bits as microseconds


def holds_durations(cells: pd.Series) -> bool:
    """Whether the file stores some of the cells as durations."""
    if pd.api.types.is_object_dtype(cells):
        return any(isinstance(cell, timedelta) for cell in cells)
    return bool(cells.dtype.kind == "m")


def read_seconds(table: Table, name: str, unit: str | None, advice: str = "") -> pd.Series:
    """Durations in one of `DURATION_UNITS`, or else times of day. NaN is missing."""
    cells = table.column(name)
    if cells.dtype.kind == "m":
        return cells.dt.total_seconds().astype(float)
    text = table.text(name)
    text = text[~is_missing_value(text, table.options)]
    seconds = pd.Series(parse_seconds(text, unit), text.index, name=name)
    if (wrong := ~(seconds.abs() < LONGEST_SECONDS)).any():
        what = "duration. Write it like 1h 30m" if unit else "time of day. Write it like 14:35"
        raise table.fault(
            name, wrong, f"is not a {what}, or use --missing if it marks a gap.{advice}"
        )
    return seconds.reindex(cells.index)


def as_durations(seconds: pd.Series) -> pd.Series:
    """Seconds in the type by which a model knows them from other numbers."""
    microseconds = np.round(seconds.to_numpy(float) * 1e6).astype("timedelta64[us]")
    return pd.Series(microseconds, seconds.index, name=seconds.name)
