"""Dates, whole or partial. A partial date, such as a month or a quarter, is its first day."""

import re
from contextlib import suppress
from datetime import date
from functools import cache

import pandas as pd

from tutelage.parsing.text import fullmatch

YEAR = "[12][0-9]{3}"
# A date that ends in its year, and so may have its day or its month first.
YEAR_LAST = r"^([0-9]{1,2})[-/.]([0-9]{1,2})[-/.]"
# Dates with no year are placed in a leap year, so that they keep their order.
STAND_IN_YEAR = 2000

_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_MONTH_NAMES = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_WEEKDAY = r"(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?,? )?"
_ORDINAL = "(?:st|nd|rd|th)?"
_DAY = f"[0-9]{{1,2}}{_ORDINAL}"
_ANY_YEAR = f"(?:{YEAR}|[0-9]{{2}})"
_TIME = r"(?:(?:t|,? +)[0-9]{1,2}:[0-9:.]+ ?(?:[ap]m)? ?(?:z|utc|gmt|[+-][0-9:]{2,5})?)?"
_WHOLE_SPELLINGS = (
    f"{YEAR}[-/.][0-9]{{1,2}}[-/.][0-9]{{1,2}}",  # 2024-01-31
    f"[0-9]{{1,2}}[-/][0-9]{{1,2}}[-/]{_ANY_YEAR}",  # 31/01/2024, 1/31/24
    rf"[0-9]{{1,2}}\.[0-9]{{1,2}}\.{YEAR}|[0-9]{{2}}\.[0-9]{{2}}\.[0-9]{{2}}",  # 31.01.2024
    f"{_DAY}[-. /]*{_MONTH}[-, /]*{_ANY_YEAR}",  # 31 Jan 2024, 31JAN24
    f"{_MONTH}[- /]{_DAY}(?:, ?|[- /]){YEAR}",  # January 31st, 2024
    f"{YEAR}[- /]{_MONTH}[- /]{_DAY}",  # 2024-Jan-31
)
_WHOLE = f"{_WEEKDAY}(?:{'|'.join(_WHOLE_SPELLINGS)}){_TIME}"

_Y = "(?P<year>(?:1[89]|2[01])[0-9]{2})"
_SHORT_Y = "(?P<year>[0-9]{2})"
_M = "(?P<month>0?[1-9]|1[0-2])"
_NAME = f"(?P<name>{_MONTH})"
_WEEK = "(?:w|wk|week|cw|kw) ?(?P<week>[0-9]{1,2})"
_UNKNOWN = r"(?:unk?|uk|xx|00|--|\?\?)"
_GAP = "[-/, ]{0,2}"
_PARTIAL_SPELLINGS = (
    f"{_Y}(?:[-/.]| ?m){_M}(?:-{_UNKNOWN})?",  # 2024-03, 2024m3, 2024-03-UN
    f"(?:{_UNKNOWN}[-/.])?{_M}[-/.]{_Y}",  # 03/2024
    f"(?:{_UNKNOWN}{_GAP})?{_NAME}{_GAP}{_Y}",  # March 2024, UN-MAR-2024
    f"{_Y}{_GAP}{_NAME}",  # 2024-Mar
    f"{_NAME}(?:[-/]| ?['’]|){_SHORT_Y}",  # Mar-24, as spreadsheets show a month
    f"{_Y}{_GAP}(?:q|qtr ?)(?P<quarter>[1-4])",  # 2024Q1
    f"(?:q|qtr ?)(?P<quarter>[1-4]){_GAP}{_Y}",  # Q1 2024
    f"q(?P<quarter>[1-4])(?:[-/ ]| ?['’]){_SHORT_Y}",  # Q1-24
    f"(?P<quarter>[1-4])q{_GAP}{_Y}",  # 1Q2024
    f"{_Y}{_GAP}h(?P<half>[12])",  # 2024H1
    f"h(?P<half>[12]){_GAP}{_Y}",  # H1 2024
    f"{_Y}{_GAP}{_WEEK}(?:-(?P<weekday>[1-7]))?",  # 2024-W05, by ISO 8601
    f"{_WEEK}[-/, ]{{1,2}}{_Y}",  # week 5, 2024
    f"{_Y}[-/–](?P<next_year>{_ANY_YEAR})",  # 2023/24
    f"{_Y}-{_M}-(?P<day>[0-9]{{2}})/{YEAR}-[0-9]{{2}}-[0-9]{{2}}",  # a week, as pandas writes it
)
_YEARLESS_SPELLINGS = (
    f"(?P<day>[0-9]{{1,2}}){_ORDINAL}[-. /]*{_NAME}",  # 24 March
    f"{_NAME} (?P<day>[0-9]{{1,2}}){_ORDINAL}",  # March 24
)
_YEAR_ALONE = f"{_Y}(?:-{_UNKNOWN}-{_UNKNOWN})?"
_PARTIAL = [
    re.compile(spelling, re.IGNORECASE)
    for spelling in (*_PARTIAL_SPELLINGS, *_YEARLESS_SPELLINGS, _YEAR_ALONE)
]


def _fits(text: pd.Series, *spellings: str) -> pd.Series:
    return fullmatch(text, _any_of(spellings))


@cache
def _any_of(spellings: tuple[str, ...]) -> str:
    unnamed = re.sub(r"\?P<\w+>", "?:", "|".join(spellings))
    return f"(?i:{unnamed})"


def looks_like_date(text: pd.Series) -> pd.Series:
    """Whether each text has the shape of a whole date, with or without a time."""
    return _fits(text, _WHOLE)


def looks_like_partial_date(text: pd.Series) -> pd.Series:
    """Whether each text is a month, quarter, week or the like. A year alone is not counted."""
    fits = _fits(text, *_PARTIAL_SPELLINGS, *_YEARLESS_SPELLINGS)
    if not fits.any():
        return fits
    real = [spelling for spelling in text[fits].unique() if _first_day(spelling)]
    return text.isin(real)


def looks_like_year(text: pd.Series) -> pd.Series:
    return _fits(text, _YEAR_ALONE)


def lacks_year(text: pd.Series) -> pd.Series:
    """Whether each text is a day and a month alone."""
    return _fits(text, *_YEARLESS_SPELLINGS)


def without_weekday(text: pd.Series) -> pd.Series:
    return text.str.replace(f"(?i)^{_WEEKDAY}", "", regex=True)


def parse_dates(text: pd.Series, order: str | None = None) -> pd.Series:
    """Each text as a time in UTC, or NaT. Without an order, no date like 01/02/2024 is read."""
    codes, distinct = pd.factorize(text)
    spellings = pd.Series(distinct, dtype=text.dtype)
    whole = _month_first(without_weekday(spellings[looks_like_date(spellings)]), order)
    parsed = pd.to_datetime(whole, format="mixed", errors="coerce", utc=True).dt.tz_localize(None)
    dates = parsed.astype("datetime64[us]").reindex(spellings.index)
    if (rest := dates.isna()).any():
        dates[rest] = pd.Series(map(_first_day, spellings[rest]), dtype="datetime64[us]").to_numpy()
    return dates.reindex(codes).set_axis(text.index)


def _month_first(text: pd.Series, order: str | None) -> pd.Series:
    """Rewrite dates that end in their year as month/day/year, and blank the impossible."""
    year_last = text.str.match(YEAR_LAST).astype(bool)
    if order is None or not year_last.any():
        return text.mask(year_last, "")
    swapped = text.str.replace(
        YEAR_LAST, r"\2/\1/" if order == "day-first" else r"\1/\2/", regex=True
    )
    return swapped.mask(swapped.str.extract(YEAR_LAST)[0].astype(float) > 12, "")


def _first_day(text: str) -> date | None:
    found = next(filter(None, (spelling.fullmatch(text) for spelling in _PARTIAL)), None)
    if found is None:
        return None
    words = found.groupdict()
    parts = {part: int(word) for part, word in words.items() if word and word.isdigit()}
    year = parts.get("year", STAND_IN_YEAR)
    if year < 100:
        earliest = date.today().year - 50
        year = earliest + (year - earliest) % 100
    if "next_year" in parts and parts["next_year"] not in (year + 1, (year + 1) % 100):
        return None
    if "name" in words:
        parts["month"] = _MONTH_NAMES.index(words["name"][:3].casefold()) + 1
    month = parts.get("month", 3 * parts.get("quarter", 1) + 6 * parts.get("half", 1) - 8)
    with suppress(ValueError):
        if "week" in parts:  # some calendars have a week 0 or 53 in every year
            days = 7 * (parts["week"] - 1) + parts.get("weekday", 1) - 1
            first = date.fromisocalendar(year, 1, 1).toordinal()
            return date.fromordinal(first + days) if parts["week"] <= 53 else None
        return date(year, month, parts.get("day", 1))
    return None
