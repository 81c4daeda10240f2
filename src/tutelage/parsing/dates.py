"""Dates, whole or partial. A partial date, such as a month or a quarter, is its first day."""

import re
from collections.abc import Sequence
from datetime import date, timedelta
from itertools import compress

import pandas as pd

from tutelage.gp.arrays import Mask
from tutelage.parsing.text import fullmatch, matching

YEAR = "[12][0-9]{3}"
# A date that ends in its year, and so may have its day or its month first.
YEAR_LAST = r"^([0-9]{1,2})[-/.]([0-9]{1,2})[-/.]"
# A year of two digits lies in the century that starts here, as in POSIX.
FIRST_SHORT_YEAR = 1969

_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_WEEKDAY = r"(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?,? )?"
_ORDINAL = "(?:st|nd|rd|th)?"
_DAY = f"[0-9]{{1,2}}{_ORDINAL}"
_ANY_YEAR = f"(?:{YEAR}|[0-9]{{2}})"
_TIME = "[0-9]{1,2}:[0-9:.]+ ?(?:[ap]m)? ?(?:z|utc|gmt|[+-][0-9:]{2,5})?"
_WHOLE_SPELLINGS = (
    f"{YEAR}[-/.][0-9]{{1,2}}[-/.][0-9]{{1,2}}",  # 2024-01-31
    f"[0-9]{{1,2}}[-/][0-9]{{1,2}}[-/]{_ANY_YEAR}",  # 31/01/2024, 1/31/24
    rf"[0-9]{{1,2}}\.[0-9]{{1,2}}\.{YEAR}|[0-9]{{2}}\.[0-9]{{2}}\.[0-9]{{2}}",  # 31.01.2024
    f"{_DAY}[-. /]*{_MONTH}[-, /]*{_ANY_YEAR}",  # 31 Jan 2024, 31JAN24
    f"{_MONTH}[- /]{_DAY}(?:, ?|[- /]){YEAR}",  # January 31st, 2024
    f"{YEAR}[- /]{_MONTH}[- /]{_DAY}",  # 2024-Jan-31
)
WHOLE = f"(?i:{_WEEKDAY}({'|'.join(_WHOLE_SPELLINGS)})(?:(?:t|:|,? +)({_TIME}))?)"

_Y, _SHORT_Y = "(?P<y>(?:1[89]|2[01])[0-9]{2})", "(?P<y>[0-9]{2})"
_M, _NAME, _Q = "(?P<m>0?[1-9]|1[0-2])", f"(?P<m>{_MONTH})", "(?P<q>[1-4])"
_WEEK = "(?:w|wk|week|cw|kw) ?(?P<week>[0-4]?[0-9]|5[0-3])"
_UNKNOWN, _GAP = r"(?:unk?|uk|xx|00|--|\?\?)", "[-/, ]{0,2}"
# Each spelling, and how to write it for pandas. Dates with no year go in a leap year.
_YEARLESS = {
    f"(?P<d>[0-9]{{1,2}}){_ORDINAL}[-. /]*{_NAME}": "{d} {m} 2000",  # 24 March
    f"{_NAME} (?P<d>[0-9]{{1,2}}){_ORDINAL}": "{d} {m} 2000",  # March 24
}
_PARTIAL = _YEARLESS | {
    f"{_Y}(?:[-/.]| ?m){_M}(?:-{_UNKNOWN})?": "{y}-{m}-1",  # 2024-03, 2024m3, 2024-03-UN
    f"(?:{_UNKNOWN}[-/.])?{_M}[-/.]{_Y}": "{y}-{m}-1",  # 03/2024
    f"(?:{_UNKNOWN}{_GAP})?{_NAME}{_GAP}{_Y}": "1 {m} {y}",  # March 2024, UN-MAR-2024
    f"{_Y}{_GAP}{_NAME}": "1 {m} {y}",  # 2024-Mar
    f"{_NAME}(?:[-/]| ?['’]|){_SHORT_Y}": "1 {m} {y}",  # Mar-24, as spreadsheets show a month
    f"{_Y}{_GAP}q(?:tr ?)?{_Q}": "{y}-{m}-1",  # 2024Q1
    f"q(?:tr ?)?{_Q}{_GAP}{_Y}": "{y}-{m}-1",  # Q1 2024
    f"q{_Q}(?:[-/ ]| ?['’]){_SHORT_Y}": "{y}-{m}-1",  # Q1-24
    f"{_Q}q{_GAP}{_Y}": "{y}-{m}-1",  # 1Q2024
    f"{_Y}{_GAP}h(?P<h>[12])": "{y}-{m}-1",  # 2024H1
    f"h(?P<h>[12]){_GAP}{_Y}": "{y}-{m}-1",  # H1 2024
    f"{_Y}{_GAP}{_WEEK}(?:-(?P<d>[1-7]))?": "",  # 2024-W05, by ISO 8601
    f"{_WEEK}[-/, ]{{1,2}}{_Y}": "",  # week 5, 2024
    f"{_Y}[-/–](?P<next>{_ANY_YEAR})": "{y}-01-01",  # 2023/24
    f"{_Y}-{_M}-(?P<d>[0-9]{{2}})/{YEAR}-[0-9-]{{5}}": "{y}-{m}-{d}",  # a week, as pandas writes it
}
YEAR_ALONE = f"(?i:{_Y}(?:-{_UNKNOWN}-{_UNKNOWN})?)"
_ANY_YEARLESS, _ANY_PARTIAL = (
    re.sub(r"\?P<\w+>", "?:", f"(?i:{'|'.join(spellings)})") for spellings in (_YEARLESS, _PARTIAL)
)


def looks_like_date(text: pd.Series) -> pd.Series:
    """Whether each text has the shape of a whole date, with or without a time."""
    return fullmatch(text, WHOLE)


def are_partial(texts: Sequence[str]) -> Mask:
    """Whether each text is a month, quarter, week or the like. A year alone is not counted."""
    fits = matching(texts, _ANY_PARTIAL)
    fits[fits] = [bool(_first_day(text)) for text in compress(texts, fits)]
    return fits


def lacks_year(text: pd.Series) -> pd.Series:
    """Whether each text is a day and a month alone."""
    return fullmatch(text, _ANY_YEARLESS)


def without_weekday(text: pd.Series) -> pd.Series:
    return text.str.replace(f"(?i)^{_WEEKDAY}", "", regex=True)


def parse_dates(text: pd.Series, order: str | None = None) -> pd.Series:
    """Each text as a time in UTC, or NaT. Without an order, no date like 01/02/2024 is read."""
    codes, distinct = pd.factorize(text)
    plain = pd.Series(
        [_unambiguous(spelling, order) for spelling in distinct.tolist()], dtype=object
    )
    dates = pd.to_datetime(plain, format="mixed", errors="coerce", utc=True).dt.tz_localize(None)
    return dates.astype("datetime64[us]").reindex(codes).set_axis(text.index)


def _unambiguous(text: str, order: str | None) -> str:
    """Leave pandas nothing to guess: it would swap day and month, and take a century from today."""
    if not (found := re.fullmatch(WHOLE, text)):
        return _first_day(text)
    day, time = found.groups("")
    if not re.search(YEAR, day):
        day = f"{day[:-2]}{_full_year(day[-2:])}"
    if numbers := re.match(YEAR_LAST, day):
        month, of_month = numbers.group(2, 1) if order == "day-first" else numbers.group(1, 2)
        if order is None or int(month) > 12:
            return ""
        day = f"{month}/{of_month}/{day[numbers.end() :]}"
    return f"{day} {time}".strip()


def _first_day(text: str) -> str:
    for spelling, plain in (*_PARTIAL.items(), (YEAR_ALONE, "{y}-01-01")):
        if found := re.fullmatch(spelling, text, re.IGNORECASE):
            parts = found.groupdict()
            year = _full_year(parts.pop("y", "00"))
            if "week" in parts:  # some calendars have a week 0 or 53 in every year
                days = timedelta(weeks=int(parts["week"]) - 1, days=int(parts.get("d") or 1) - 1)
                return str(date.fromisocalendar(year, 1, 1) + days)
            parts.setdefault(
                "m", 1 + 3 * (int(parts.get("q", 1)) - 1) + 6 * (parts.get("h") == "2")
            )
            is_band = not str(year + 1).endswith(parts.get("next", ""))  # as 1990-1999 is
            return "" if is_band else plain.format(y=year, **parts)
    return ""


def _full_year(digits: str) -> int:
    return int(digits) if digits[2:] else FIRST_SHORT_YEAR + (int(digits) - FIRST_SHORT_YEAR) % 100
