"""A column of dates, times of day or durations. Day and month are never told apart by a guess."""

from datetime import timedelta

import numpy as np
import pandas as pd

from tutelage._words import counted, notice, quoted
from tutelage.io.columns.missing import is_missing_value
from tutelage.io.options import DateOrder
from tutelage.io.table import Parsed, Table
from tutelage.parsing.dates import (
    YEAR,
    YEAR_LAST,
    lacks_year,
    looks_like_date,
    parse_dates,
    without_weekday,
)
from tutelage.parsing.text import fullmatch
from tutelage.parsing.times import parse_seconds
from tutelage.preprocessing.values import Notation

# A two-digit year takes the nearest century. Further ahead than this, it may be a year of birth.
MOST_YEARS_AHEAD = 10
# In a half-converted column, this share of the text may be dates that could have been converted.
MOST_UNCONVERTED = 0.1

_ISO_DATE = f"{YEAR}-[0-9]{{2}}-[0-9]{{2}}"

LONGEST_SECONDS = 9e12  # that fit in 64 bits as microseconds


def read_dates(table: Table, name: str, advice: str = "", learned: str | None = None) -> Parsed:
    """A column as times in UTC, NaT where missing.

    `advice` ends the error for any other cell. `learned` is the order of day and month at `fit`.
    """
    cells = table.column(name)
    if isinstance(cells.dtype, pd.PeriodDtype):
        return Parsed(cells.dt.to_timestamp().astype("datetime64[us]"), Notation())
    text = table.text(name)
    text = text[~is_missing_value(text, table.options)]
    if (plain := _plain_dates(text)) is not None:
        given = table.options.dates
        return Parsed(plain.reindex(cells.index), Notation(date_order=given and str(given)))
    leading = _leading_numbers(text)
    order = table.options.dates or _order(table, name, leading, learned)
    dates = parse_dates(text, order or DateOrder.MONTH_FIRST)
    yearless = lacks_year(text)
    if (wrong := dates.isna() | (yearless & (not yearless.all()))).any():
        problem = "is not a date. Write it like 2024-01-31, or use --missing if it marks a gap."
        raise table.fault(name, wrong, problem + advice)
    _check_short_years(table, name, text, dates)
    dates = _repair_half_converted(table, name, text, dates, leading)
    notation = Notation(date_order=order and str(order))
    return Parsed(dates.reindex(cells.index).rename(name), notation)


def _plain_dates(text: pd.Series) -> pd.Series | None:
    """The dates, if all are written like 2024-01-31 and so leave nothing in doubt."""
    if not fullmatch(text, _ISO_DATE).all():
        return None
    dates = pd.to_datetime(text, format="%Y-%m-%d", errors="coerce").astype("datetime64[us]")
    return None if dates.hasnans else dates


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
