"""A column of dates, times of day or durations. Day and month are never told apart by a guess."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from tutelage._words import counted, notice, quoted
from tutelage.gp.arrays import Array, Mask
from tutelage.io.columns.missing import cast_cells, is_missing_value
from tutelage.io.options import DateOrder
from tutelage.io.table import OBJECT, Parsed, Table
from tutelage.parsing.dates import (
    YEAR,
    YEAR_LAST,
    lacks_year,
    looks_like_date,
    parse_dates,
    without_weekday,
)
from tutelage.parsing.times import parse_seconds
from tutelage.parsing.values import Notation

# A two-digit year that is further ahead than this may be a year of birth.
MOST_YEARS_AHEAD = 10
# In a half-converted column, this share of the text may be dates that could have been converted.
MOST_UNCONVERTED = 0.1

Moments = NDArray[np.datetime64]

_FIRST_YEAR, _PAST_LAST_YEAR = np.array(["1000", "3000"], "datetime64[us]")
_ISO_DATE = f"{YEAR}-[0-9]{{2}}-[0-9]{{2}}"

LONGEST_SECONDS = 9e12  # that fit in 64 bits as microseconds


def read_dates(table: Table, name: str, advice: str = "", learned: str | None = None) -> Parsed:
    """A column as times in UTC, NaT where missing.

    `advice` ends the error for any other cell. `learned` is the order of day and month at `fit`.
    """
    if isinstance(dtype := table.dtypes[name], pd.PeriodDtype):
        return Parsed(table.cells[name].dt.to_timestamp().to_numpy("datetime64[us]"), Notation())
    plain = _stored_dates(table, name) if dtype.kind == "M" else plain_dates(table, name)
    if plain is not None:
        given = table.options.dates
        return Parsed(plain, Notation(date_order=given and str(given)))
    text = table.text(name)
    text = text[~is_missing_value(text, table.options)]
    leading = _leading_numbers(text)
    order = table.options.dates or _order(table, name, leading, learned)
    dates = parse_dates(text, order or DateOrder.MONTH_FIRST)
    yearless = lacks_year(text)
    if (wrong := dates.isna() | (yearless & (not yearless.all()))).any():
        problem = "is not a date. Write it like 2024-01-31, or use --missing if it marks a gap."
        raise table.fault(name, wrong, problem + advice)
    _check_short_years(table, name, text, dates)
    dates = _repair_half_converted(table, name, text, dates, leading)
    return Parsed(
        dates.reindex(table.cells.index).to_numpy(), Notation(date_order=order and str(order))
    )


def plain_dates(table: Table, name: str) -> Moments | None:
    """The dates, if all are written like 2024-01-31 14:35 and so leave nothing in doubt."""
    dates = table.once(cast_cells, name, pa.timestamp("us"))
    return None if dates is None or _are_far(dates).any() else dates


def _stored_dates(table: Table, name: str) -> Moments:
    dates: Moments = table.cells[name].to_numpy("datetime64[us]", copy=True)
    if table.options.missing:
        text = table.text(name)
        days = text.str.slice(0, len("2024-01-31"))
        marked = is_missing_value(text, table.options) | is_missing_value(days, table.options)
        dates[marked] = np.datetime64("NaT", "us")
    if (far := _are_far(dates)).any():
        day = np.datetime_as_string(dates[far][0], "D")
        notice(
            f"{table.path}, column {quoted(name)} holds the date {day}. If that stands for no "
            f"date, give --missing {day}."
        )
    return dates


def _are_far(dates: Moments) -> Mask:
    return np.asarray((dates < _FIRST_YEAR) | (dates >= _PAST_LAST_YEAR))


def _leading_numbers(text: pd.Series) -> pd.DataFrame:
    """The first two numbers of each date that ends in its year."""
    plain = without_weekday(text[looks_like_date(text)])
    plain = plain[plain.str.match(YEAR_LAST).astype(bool)]
    if plain.empty:
        return pd.DataFrame(np.empty((0, 2)))
    spellings = plain.drop_duplicates()
    numbers = spellings.str.extract(YEAR_LAST).astype(float).set_axis(spellings)
    return numbers.reindex(plain).set_axis(plain.index)


def _order(table: Table, name: str, leading: pd.DataFrame, learned: str | None) -> str | None:
    """The order that days after the twelfth reveal, or else that of `fit`."""
    first, second = leading[0], leading[1]
    day_first, month_first = (first > 12).sum(), (second > 12).sum()
    if day_first and month_first:
        raise table.fault(
            name,
            second > 12 if day_first >= month_first else first > 12,
            "has day and month in another order than the rest of the column. Use one order.",
        )
    if day_first or month_first:
        return DateOrder.DAY_FIRST if day_first else DateOrder.MONTH_FIRST
    if not (swappable := first != second).any():
        return None
    if learned is None:
        problem = "could have its day or its month first."
        raise table.fault(
            name, swappable, f"{problem} Give --dates day-first or --dates month-first."
        )
    notice(
        f"{table.path}, column {quoted(name)}: the dates are taken to be {learned}, as at fit. "
        "If they are not, give --dates."
    )
    return learned


def _check_short_years(table: Table, name: str, text: pd.Series, dates: pd.Series) -> None:
    short = ~text.str.contains(YEAR).astype(bool)
    if not short.any():
        return
    if (ahead := short & (dates.dt.year > pd.Timestamp.now().year + MOST_YEARS_AHEAD)).any():
        raise table.fault(name, ahead, "could be in either of two centuries. Write years in full.")
    partial = text[short][lambda cells: ~looks_like_date(cells)]
    if len(partial):  # the 24 of Mar-24 may be a year or a day
        first = dates.loc[partial.index[0]]
        reading = (
            f"day {first.day} of its month" if lacks_year(partial).all() else f"in {first.year}"
        )
        notice(
            f"{table.path}, column {quoted(name)}: {quoted(partial.iloc[0])} is read as {reading}. "
            "If that is wrong, write the years in full."
        )


def _repair_half_converted(
    table: Table, name: str, text: pd.Series, dates: pd.Series, leading: pd.DataFrame
) -> pd.Series:
    """Undo the work of a spreadsheet that expected the other order of day and month.

    It makes 5 December of 12/05/2023, and leaves 18/07/2023 as text, since there is no month 18.
    """
    if leading.empty:
        return dates
    converted = dates[text.str.match(_ISO_DATE).astype(bool)]
    swapped = converted[converted.dt.day != converted.dt.month]
    convertible = (leading <= 12).all(axis=1)
    if swapped.empty or (converted.dt.day > 12).any() or convertible.mean() > MOST_UNCONVERTED:
        return dates
    if table.options.dates is None:
        order = DateOrder.DAY_FIRST if (leading[0] > 12).any() else DateOrder.MONTH_FIRST
        raise table.fault(
            name,
            pd.Series(True, swapped.index),
            "seems to have its day and month swapped by a spreadsheet: only days up to the twelfth "
            f"became dates, and the rest, such as {quoted(text.loc[leading.index[0]])}, stayed "
            f"text. Give --dates {order} to swap them back, or write all as 2024-01-31.",
        )
    parts = {"year": swapped.dt.year, "month": swapped.dt.day, "day": swapped.dt.month}
    repaired = pd.to_datetime(pd.DataFrame(parts)) + (swapped - swapped.dt.normalize())
    notice(
        f"{table.path}, column {quoted(name)}: swapped day and month back in "
        f"{counted(len(swapped), 'date')} that a spreadsheet had converted."
    )
    return repaired.astype(dates.dtype).reindex(dates.index).fillna(dates)


def holds_durations(table: Table, name: str) -> bool:
    """Whether the file stores some of the cells as durations."""
    if table.dtypes[name] == OBJECT:
        return any(isinstance(cell, timedelta) for cell in table.cells[name])
    return bool(table.dtypes[name].kind == "m")


def read_seconds(table: Table, name: str, unit: str | None, advice: str = "") -> Array:
    """Durations in one of `DURATION_UNITS`, or else times of day. NaN is missing."""
    cells = table.cells[name]
    if cells.dtype.kind == "m":
        return np.asarray(cells.dt.total_seconds(), float)
    text = table.text(name)
    text = text[~is_missing_value(text, table.options)]
    seconds = pd.Series(parse_seconds(text, unit), text.index, name=name)
    if (wrong := ~(seconds.abs() < LONGEST_SECONDS)).any():
        what = "duration. Write it like 1h 30m" if unit else "time of day. Write it like 14:35"
        raise table.fault(
            name, wrong, f"is not a {what}, or use --missing if it marks a gap.{advice}"
        )
    return np.asarray(seconds.reindex(cells.index))
