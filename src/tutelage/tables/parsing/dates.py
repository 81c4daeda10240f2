"""Dates, however they are spelt, without ever guessing between day and month."""

import pandas as pd

from tutelage.tables.options import DateOrder
from tutelage.tables.parsing.missing import is_missing_value
from tutelage.tables.table import Table

# A two-digit year takes the nearest century. Further ahead than this, it may be a year of birth.
MOST_YEARS_AHEAD = 10

_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_WEEKDAY = r"(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?,? )?"
_DAY = "[0-9]{1,2}(?:st|nd|rd|th)?"
_YEAR = "[12][0-9]{3}"
_ANY_YEAR = f"(?:{_YEAR}|[0-9]{{2}})"
_TIME = r"(?:(?:t|,? +)[0-9]{1,2}:[0-9:.]+ ?(?:[ap]m)? ?(?:z|utc|gmt|[+-][0-9:]{2,5})?)?"
_SPELLINGS = (
    f"{_YEAR}[-/.][0-9]{{1,2}}[-/.][0-9]{{1,2}}",  # 2024-01-31
    f"[0-9]{{1,2}}[-/][0-9]{{1,2}}[-/]{_ANY_YEAR}",  # 31/01/2024, 1/31/24
    rf"[0-9]{{1,2}}\.[0-9]{{1,2}}\.{_YEAR}|[0-9]{{2}}\.[0-9]{{2}}\.[0-9]{{2}}",  # 31.01.2024
    f"{_DAY}[-. /]*{_MONTH}[-, /]*{_ANY_YEAR}",  # 31 Jan 2024, 31JAN24
    f"{_MONTH}[- /](?:{_DAY}(?:, ?|[- /]))?{_YEAR}",  # January 31st, 2024; Jan-2024
    f"{_YEAR}[- /]{_MONTH}[- /]{_DAY}",  # 2024-Jan-31
)
_DATE = f"(?i){_WEEKDAY}(?:{'|'.join(_SPELLINGS)}){_TIME}"
_YEAR_LAST = r"^([0-9]{1,2})[-/.]([0-9]{1,2})[-/.]"


def looks_like_date(text: pd.Series) -> pd.Series:
    """Whether each text has the shape of a date, with or without a time."""
    return text.str.fullmatch(_DATE).astype(bool)


def read_dates(table: Table, name: str, advice: str = "") -> pd.Series:
    """A column as times in UTC, NaT where missing. `advice` ends the error for any other cell."""
    text = table.text(name)
    text = text[~is_missing_value(text, table.options)]
    shaped = text[looks_like_date(text)]
    spellings = shaped.drop_duplicates()
    plain = _month_first(table, spellings.str.replace(f"(?i)^{_WEEKDAY}", "", regex=True))
    parsed = pd.to_datetime(plain, format="mixed", errors="coerce", utc=True).dt.tz_localize(None)
    dates = parsed.set_axis(spellings).reindex(shaped).set_axis(shaped.index)
    if (wrong := dates.reindex(text.index).isna()).any():
        problem = "is not a date. Write it like 2024-01-31, or use --missing if it marks a gap."
        raise table.fault(name, wrong, problem + advice)
    ahead = shaped[dates.dt.year > pd.Timestamp.now().year + MOST_YEARS_AHEAD]
    if (short := ~ahead.str.contains(_YEAR)).any():
        raise table.fault(name, short, "could be in either of two centuries. Write years in full.")
    return dates.reindex(table.cells.index).astype("datetime64[us]")


def _month_first(table: Table, text: pd.Series) -> pd.Series:
    """Rewrite dates that end in their year as month/day/year, and blank the impossible."""
    parts = text.str.extract(_YEAR_LAST).astype(float)
    first, second = parts[0], parts[1]
    if first.isna().all():
        return text
    day_first = (table.options.dates or _order(table, first, second, text.name)) == "day-first"
    month = second if day_first else first
    swapped = text.str.replace(_YEAR_LAST, r"\2/\1/" if day_first else r"\1/\2/", regex=True)
    return swapped.mask(month > 12, "")


def _order(table: Table, first: pd.Series, second: pd.Series, name: str) -> DateOrder:
    """The order that days after the twelfth reveal."""
    day_first, month_first = (first > 12).sum(), (second > 12).sum()
    swappable = first.notna() & (first != second)
    if not day_first and not month_first and swappable.any():
        raise table.fault(
            name,
            swappable,
            "could have its day or its month first. Give --dates day-first or --dates month-first.",
        )
    if day_first and month_first:
        raise table.fault(
            name,
            second > 12 if day_first >= month_first else first > 12,
            "has day and month in another order than the rest of the column. Use one order.",
        )
    return DateOrder.DAY_FIRST if day_first else DateOrder.MONTH_FIRST
