"""One column's cells as numbers or as text, whatever type they came in."""

import re
from datetime import datetime
from typing import Any, Literal

import numpy as np
import pandas as pd

from tutelage.gp.arrays import Array, Indices, Mask

Kind = Literal["number", "category", "date"]

_WHOLE_NUMBER = re.compile(r"([+-]?\d+)\.0+")
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("floating", "integer", "mixed-integer-float", "decimal", "empty"), "number"),
    **dict.fromkeys(("timedelta64", "timedelta"), "number"),
    **dict.fromkeys(("datetime64", "datetime", "date", "period"), "date"),
}
# More distinct numbers than this beside some text make a measurement with a typo, not a category.
MOST_NUMBERED_LEVELS = 20
# Between these magnitudes, differences and their reciprocals stay finite. Smaller counts as zero.
SMALLEST, LARGEST = 1e-200, 1e300


def kind_of(cells: pd.Series) -> Kind:
    inferred = pd.api.types.infer_dtype(cells, skipna=True)
    if inferred == "complex":
        raise ValueError(f"Complex data not supported: column {cells.name!r} holds some.")
    if inferred in ("mixed", "mixed-integer"):
        numeric = cells.map(lambda cell: isinstance(cell, int | float))
        if cells[numeric].nunique() > MOST_NUMBERED_LEVELS:
            return "number"
    return _KINDS.get(inferred, "category")


def is_converted(cells: pd.Series) -> bool:
    """Whether the cells are numbers or booleans, which may have been text before they were read."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        cells = cells.cat.categories.to_series()
    return kind_of(cells) == "number" or pd.api.types.infer_dtype(cells) == "boolean"


def as_text(value: Any) -> str:
    """The text by which ids and categories compare: trimmed, whole numbers without ".0"."""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime) and value.tzinfo is None:
        return str(value).removesuffix(" 00:00:00")
    text = str(value).strip()
    whole = _WHOLE_NUMBER.fullmatch(text)
    return whole[1] if whole else text


def text_codes(cells: pd.Series) -> tuple[Indices, list[str]]:
    """Each cell's position among the column's distinct texts, or −1 if missing or blank."""
    try:
        codes, values = pd.factorize(cells)
    except TypeError:  # lists and the like, which cannot be hashed
        codes, values = pd.factorize(cells.map(str, na_action="ignore"))
    merged, texts = pd.factorize(np.array([as_text(v) or None for v in values], dtype=object))
    return np.append(merged, -1)[codes], list(texts)


def as_numbers(cells: pd.Series, kind: Kind) -> Array:
    """Finite float64 values, NaN where missing. Dates and durations count in seconds."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        cells = cells.astype(object)
    if cells.dtype.kind == "O":
        cells = cells.map(lambda cell: cell.strip() or None if isinstance(cell, str) else cell)
    if cells.isna().all():
        return np.full(len(cells), np.nan)
    parsed = seconds_since_1970(cells) if kind == "date" else _quantities(cells)
    numbers: Array = parsed.to_numpy(dtype=np.float64, na_value=np.nan)
    unread = np.isnan(numbers) & cells.notna().to_numpy()
    refuse_cells(cells, unread, f"which is not a {kind}. Correct it, or leave the cell empty")
    refuse_cells(cells, np.isinf(numbers), "which is infinite. Give a finite number, or NaN")
    sizes = np.abs(numbers)
    refuse_cells(cells, sizes > LARGEST, f"which is past {LARGEST:g}. If it marks a gap, give NaN")
    return np.where(sizes < SMALLEST, 0.0, numbers)


def refuse_cells(cells: pd.Series, faulty: Mask, fault: str) -> None:
    """Raise an error that names the column and the first faulty row, if there is one."""
    if faulty.any():
        first = cells[faulty].head(1)
        (row,), (value,) = first.index.tolist(), first.tolist()
        raise ValueError(f"Column {cells.name!r}, row {row!r}, holds {value!r}, {fault}.")


def _quantities(cells: pd.Series) -> pd.Series:
    if pd.api.types.infer_dtype(cells).startswith("timedelta"):
        return pd.to_timedelta(cells).dt.total_seconds()
    if kind_of(cells) == "date":
        return pd.Series(np.nan, cells.index)
    return pd.to_numeric(cells, errors="coerce")


def seconds_since_1970(cells: pd.Series) -> pd.Series:
    if isinstance(cells.dtype, pd.PeriodDtype):
        cells = cells.dt.to_timestamp()
    if kind_of(cells) == "number" or cells.dtype.kind == "b":
        return pd.Series(np.nan, cells.index)
    moments = pd.to_datetime(cells, errors="coerce", utc=True, format="ISO8601")
    return (moments - pd.Timestamp(0, unit="s", tz="UTC").as_unit("s")).dt.total_seconds()
