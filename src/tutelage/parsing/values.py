"""One column's cells as numbers or as text, whatever type they came in."""

import re
from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, time
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from itertools import chain, pairwise
from typing import Any, Literal

import numpy as np
import pandas as pd

from tutelage._words import quoted
from tutelage.gp.arrays import Array, Indices, Mask
from tutelage.parsing.dates import (
    DURATION_UNITS,
    TIME_AND_ZONE,
    could_be_births,
    parse_dates,
    parse_seconds,
)
from tutelage.parsing.text import fold, looks_like_number, number_of, parse_numbers, units_of

Kind = Literal["number", "category", "date", "time"]

_WHOLE_NUMBER = re.compile(r"([+-]?\d+)\.0+")
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("floating", "integer", "mixed-integer-float", "decimal", "empty"), "number"),
    **dict.fromkeys(("timedelta64", "timedelta"), "number"),
    **dict.fromkeys(("datetime64", "datetime", "date", "period"), "date"),
    "time": "time",
}
# More distinct numbers than this beside some text make a measurement with a typo, not a category.
MOST_NUMBERED_LEVELS = 20
# Between these magnitudes, differences and their reciprocals stay finite. Smaller counts as zero.
SMALLEST, LARGEST = 1e-200, 1e300

_EPOCH = np.datetime64(0, "s")
_SECOND = np.timedelta64(1, "s")


@dataclass(frozen=True)
class Notation:
    """How a column's values were written at `fit`. None is what its cells did not show."""

    unit: str | None = None  # "%", a currency sign, or one of DURATION_UNITS
    decimal: str | None = None  # "." or ","
    date_order: str | None = None  # "day-first" or "month-first"
    zoned: bool | None = None  # whether its times had a zone


def kind_of(cells: pd.Series) -> Kind:
    """The kind that the cells' type implies. All text counts as categories."""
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


def declared_order(dtypes: Iterable[Any]) -> list[Any]:
    """The levels of a column whose parts each declare an order, or none if that leaves it open.

    So low < mid in one part, and mid < high in another, give low < mid < high.
    """
    orders = [dtype.categories.tolist() for dtype in dtypes if getattr(dtype, "ordered", False)]
    if not orders:
        return []
    levels = dict.fromkeys(chain.from_iterable(orders), ())
    steps, ranking = (
        {step for order in orders for step in pairwise(order)},
        TopologicalSorter(levels),
    )
    for lower, higher in steps:
        ranking.add(higher, lower)
    with suppress(CycleError):
        if set(pairwise(merged := list(ranking.static_order()))) <= steps:
            return merged
    return next((order for order in orders if len(order) == len(levels)), [])


def is_nested(cells: pd.Series) -> bool:
    """Whether the first cell that is filled holds a list or a record."""
    if not pd.api.types.is_object_dtype(cells):
        return False
    first = next((cell for cell in cells if pd.isna(cell) is not True), None)
    return not isinstance(first, Hashable)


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
    texts: dict[str, int] = {}
    merged = [texts.setdefault(t, len(texts)) if t else -1 for t in map(as_text, values.tolist())]
    return np.array([*merged, -1], dtype=np.intp)[codes], list(texts)


def as_numbers(cells: pd.Series, kind: Kind, notation: Notation) -> Array:
    """Finite float64 values, NaN where missing. Dates, times and durations count in seconds."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        cells = cells.astype(object)
    if (numbers := _stored_numbers(cells, kind)) is None:
        numbers = _parsed_numbers(cells, kind, notation)
    sizes = np.abs(numbers)
    refuse_cells(cells, np.isinf(numbers), "which is infinite. Give a finite number, or NaN")
    refuse_cells(cells, sizes > LARGEST, f"which is past {LARGEST:g}. If it marks a gap, give NaN")
    return np.where(sizes < SMALLEST, 0.0, numbers)


def required_numbers(cells: pd.Series, what: str) -> Array:
    """The values of a column that may have no gaps. `what` names one, as "a weight" does."""
    numbers: Array
    if kind_of(cells) == "number" or cells.dtype.kind in "biuf":
        numbers = _quantities(cells).to_numpy(dtype=float, na_value=np.nan, copy=True)
    else:
        text = cells.astype(object).map(lambda cell: int(cell) if isinstance(cell, bool) else cell)
        numbers = pd.to_numeric(text.map(str), errors="coerce").to_numpy(dtype=float, copy=True)
    refuse_cells(cells, cells.isna().to_numpy(), f"but every row needs {what}")
    refuse_cells(cells, np.isnan(numbers), f"but {what} must be a number")
    refuse_cells(cells, np.isinf(numbers), f"but {what} cannot be infinite")
    refuse_cells(cells, np.abs(numbers) > LARGEST, f"but {what} cannot be past {LARGEST:g}")
    return numbers


def filled_rows(values: Array) -> Mask | slice:
    """An index of the values that are not missing, which copies nothing if none is."""
    missing = np.isnan(values)
    return ~missing if missing.any() else slice(None)


def refuse_cells(cells: pd.Series, faulty: Mask, fault: str) -> None:
    """Raise an error that names the column and the first faulty row, if there is one."""
    if faulty.any():
        first = cells[faulty].head(1)
        (row,), (value,) = first.index.tolist(), first.tolist()
        raise ValueError(f"Column {cells.name!r}, row {row!r}, holds {quoted(value)}, {fault}.")


def seconds_since_1970(cells: pd.Series) -> pd.Series:
    """Dates, periods and ISO 8601 text as seconds, and anything else as NaN."""
    if isinstance(cells.dtype, pd.PeriodDtype):
        cells = cells.dt.to_timestamp()
    if kind_of(cells) == "number" or cells.dtype.kind == "b":
        return pd.Series(np.nan, cells.index)
    moments = pd.to_datetime(cells, errors="coerce", utc=True, format="ISO8601")
    return (moments - pd.Timestamp(0, unit="s", tz="UTC").as_unit("s")).dt.total_seconds()


def has_zone(cells: pd.Series) -> bool | None:
    """Whether the first date of the cells has a time zone, or None if it has no time of day."""
    first = next(iter(cells.dropna()), None)
    if isinstance(first, datetime):
        return first.tzinfo is not None if first.tzinfo or first.time() != time() else None
    found = re.search(TIME_AND_ZONE, first) if isinstance(first, str) else None
    return bool(found["zone"]) if found else None


def seconds_of(moments: Any) -> Array:
    """NumPy's dates as seconds since 1970."""
    return np.asarray((moments - _EPOCH) / _SECOND)


def _stored_numbers(cells: pd.Series, kind: Kind) -> Array | None:
    """The values of a NumPy column whose type is of this kind, which needs no parsing."""
    stored = cells.dtype.kind if isinstance(cells.dtype, np.dtype) else "O"
    if stored == "M" and kind == "date":
        return seconds_of(cells.to_numpy())
    if stored == "m" and kind != "date":
        return np.asarray(cells.to_numpy() / _SECOND)
    return np.asarray(cells, dtype=float) if stored in "iufb" and kind == "number" else None


def _parsed_numbers(cells: pd.Series, kind: Kind, notation: Notation) -> Array:
    if cells.dtype.kind == "O":
        cells = cells.map(lambda cell: cell.strip() or None if isinstance(cell, str) else cell)
    present = cells.notna().to_numpy()
    numbers = np.full(len(cells), np.nan)
    if not present.any():
        return numbers
    if kind != "time":
        plain = seconds_since_1970(cells) if kind == "date" else _quantities(cells)
        numbers[:] = plain.to_numpy(dtype=np.float64, na_value=np.nan)
    if notation.unit or notation.decimal == ",":  # then text is not a plain number
        numbers[np.array([isinstance(cell, str) for cell in cells])] = np.nan
    unread = np.isnan(numbers) & present
    if unread.any():
        text = cells[unread].astype(object).map(as_text).astype("string[pyarrow]")
        numbers[unread] = _parse_text(text, kind, notation)
    advice = f"which is not a {_describe(kind, notation)}. Correct it, or leave the cell empty"
    refuse_cells(cells, np.isnan(numbers) & present, advice)
    return numbers


def _quantities(cells: pd.Series) -> pd.Series:
    if pd.api.types.infer_dtype(cells).startswith("timedelta"):
        return pd.to_timedelta(cells).dt.total_seconds()
    if kind_of(cells) == "date":
        return pd.Series(np.nan, cells.index)
    return pd.to_numeric(cells, errors="coerce")


def _parse_text(cells: pd.Series, kind: Kind, notation: Notation) -> Array:
    """Text in the notation of `fit`, NaN where it is in another."""
    text = cells.reset_index(drop=True)
    if kind == "date":
        moments = parse_dates(text, notation.date_order)
        fault = "which could be in either of two centuries. Write years in full"
        refuse_cells(cells, could_be_births(text, moments).to_numpy(), fault)
        return seconds_of(moments.to_numpy())
    if kind == "time" or notation.unit in DURATION_UNITS:
        return parse_seconds(text, notation.unit)
    numbers, unit = np.full(len(text), np.nan), notation.unit or ""
    if unit or notation.decimal:
        mark = notation.decimal or "."
        units = units_of(text)
        same_unit = (units == unit) | ((units == "") & (unit != "%"))
        fits = (looks_like_number(text, mark) & same_unit).to_numpy(bool)
        numbers[fits] = parse_numbers(text[fits], mark, unit)
    return numbers


def _describe(kind: Kind, notation: Notation) -> str:
    if notation.unit in DURATION_UNITS:
        return "duration"
    marks = [f"the unit {notation.unit!r}"] if notation.unit else []
    marks += ["a decimal comma"] if notation.decimal == "," else []
    return f"{kind} with {' and '.join(marks)}, as at fit" if marks else kind


@lru_cache
def marked_numbers(markers: tuple[str, ...]) -> Array:
    """The numbers that the markers stand for, in double and in single precision."""
    numbers = np.array([n for n in map(number_of, markers) if n is not None], dtype=float)
    with np.errstate(over="ignore"):
        return np.append(numbers, numbers.astype(np.float32))


def are_markers(texts: Iterable[str], markers: Iterable[str]) -> Mask:
    """Whether each text spells one of the markers."""
    forms = set(map(fold, markers))
    return np.array([fold(text) in forms for text in texts], dtype=bool)


def without_markers(cells: pd.Series, markers: tuple[str, ...]) -> pd.Series:
    """The cells, missing wherever they hold a marker."""
    if not markers or cells.dtype.kind in "bmM":
        return cells
    if cells.dtype.kind in "iuf":
        marked = cells.isin(marked_numbers(markers)).to_numpy()
    else:
        codes, texts = text_codes(cells)
        marked = np.append(are_markers(texts, markers), False)[codes]
    return cells.mask(marked) if marked.any() else cells
