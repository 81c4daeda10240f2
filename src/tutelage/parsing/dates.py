"""Dates, times of day and durations. The last two are read as seconds.

A partial date, such as a month or a quarter, is its first day. pandas does the calendar's work, on
text that is first rewritten so that it has nothing to guess.
"""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import date, timedelta
from itertools import compress
from math import nan

import numpy as np
import pandas as pd

from tutelage._words import counted, notice, quoted
from tutelage.gp.arrays import Array, Mask
from tutelage.parsing.text import fullmatch, matching

FULL_YEAR = "[12][0-9]{3}"
# A date that ends in its year, and so may have its day or its month first.
_YEAR_LAST = r"^([0-9]{1,2})[-/.]([0-9]{1,2})[-/.]"
# A year of two digits lies in the century that starts here, as in POSIX.
FIRST_SHORT_YEAR = 1969

_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_WEEKDAY = r"(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?,? )?"
_ORDINAL = "(?:st|nd|rd|th)?"
_DAY = f"[0-9]{{1,2}}{_ORDINAL}"
_ANY_YEAR = f"(?:{FULL_YEAR}|[0-9]{{2}})"
_TIME = "[0-9]{1,2}:[0-9:.]+ ?(?:[ap]m)? ?(?:z|utc|gmt|[+-][0-9:]{2,5})?"
TIME_AND_ZONE = r"(?i)\d:\d\d[:\d.]* ?(?:[ap]m)? ?(?P<zone>z|utc|gmt|[+-]\d)?"
_WHOLE_SPELLINGS = (
    f"{FULL_YEAR}[-/.][0-9]{{1,2}}[-/.][0-9]{{1,2}}",  # 2024-01-31
    f"[0-9]{{1,2}}[-/][0-9]{{1,2}}[-/]{_ANY_YEAR}",  # 31/01/2024, 1/31/24
    rf"[0-9]{{1,2}}\.[0-9]{{1,2}}\.{FULL_YEAR}|[0-9]{{2}}\.[0-9]{{2}}\.[0-9]{{2}}",  # 31.01.2024
    f"{_DAY}[-. /]*{_MONTH}[-, /]*{_ANY_YEAR}",  # 31 Jan 2024, 31JAN24
    f"{_MONTH}[- /]{_DAY}(?:, ?|[- /]){FULL_YEAR}",  # January 31st, 2024
    f"{FULL_YEAR}[- /]{_MONTH}[- /]{_DAY}",  # 2024-Jan-31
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
    # A week, as pandas writes it: 2024-01-29/2024-02-04
    f"{_Y}-{_M}-(?P<d>[0-9]{{2}})/{FULL_YEAR}-[0-9-]{{5}}": "{y}-{m}-{d}",
}
YEAR_ALONE = f"(?i:{_Y}(?:-{_UNKNOWN}-{_UNKNOWN})?)"
_ANY_YEARLESS, _ANY_PARTIAL = (
    re.sub(r"\?P<\w+>", "?:", f"(?i:{'|'.join(spellings)})") for spellings in (_YEARLESS, _PARTIAL)
)

# A two-digit year that is further ahead than this may be a year of birth.
MOST_YEARS_AHEAD = 1
# In a half-converted column, this share of the text may be dates that could have been converted.
MOST_UNCONVERTED = 0.1

# From the cells that are wrong, and what is wrong with them, to the error that names the first.
Fault = Callable[[pd.Series, str], ValueError]
_ISO_DATE = f"{FULL_YEAR}-[0-9]{{2}}-[0-9]{{2}}"

# The units of a column of durations. Each says how 1:30 is read there.
HOURS_MINUTES, MINUTES_SECONDS = "h:mm", "m:ss"
DURATION_UNITS = (HOURS_MINUTES, MINUTES_SECONDS)
# Short forms such as 4w and 2d also name wards and rooms. More than this many are measurements.
MOST_CODES = 10

MINUTE, HOUR, DAY = 60, 3_600, 86_400
YEAR = 365.25 * DAY

_FLAGS = re.ASCII | re.IGNORECASE
_AMOUNT, _SIXTY = r"\d+(?:\.\d+|,\d\d?)?|\.\d+", r"[0-5]\d(?:[.,]\d+)?"
_TIME_OF_DAY = re.compile(
    rf"(?:1[0-2]|0?\d)(?:[:.][0-5]\d(?::{_SIXTY})?)? ?[ap]\.? ?m\.?"
    rf"|t?(?:[01]?\d|2[0-3]|24(?=[:0]+$))[:h][0-5]\d(?::{_SIXTY})?"
    r" ?(?:z|utc|gmt|uhr|h|hrs?|[+-]\d\d:?(?:[03]0|45))?|noon|midday|midnight",
    _FLAGS,
)
# Durations are not left to pandas, which refuses 1:30 and "2 hrs", and misreads "1,5 hours" as
# fifteen hours, P1M as a minute and PT1.5H as five hours.
_ELAPSED = re.compile(rf"(?:(-?\d+) ?(?:days?|d),? \+?)?(\d+):(?:([0-5]\d):)?({_SIXTY})", _FLAGS)
_UNITS = {
    YEAR: "y|yrs?|years?",
    YEAR / 12: "mos?|mths?|months?",
    7 * DAY: "w|wks?|weeks?",
    DAY: "d|days?",
    HOUR: "h|hrs?|hours?",
    MINUTE: "mn?|mins?|minutes?",
    1: "s|secs?|seconds?",
    0.001: "ms|msecs?|milliseconds?",
}
_TERM = rf"(?:({_AMOUNT}) ?(?:{{}})(?![a-z])\.?(?:,? and |, ?| ?\+ ?| ?))?"
_TERMS = re.compile("".join(map(_TERM.format, _UNITS.values())), _FLAGS)
_ISO_DURATION = re.compile(r"P(?=.)((?:[\d.]+[YMWD])*)(?:T((?:[\d.]+[HMS])+))?", re.ASCII)
_ONE_LETTER = re.compile(rf"-?(?:{_AMOUNT}) ?([a-z])", _FLAGS)


def looks_like_date(text: pd.Series) -> pd.Series:
    """Whether each text has the shape of a whole date, with or without a time."""
    return fullmatch(text, WHOLE)


def are_partial(texts: Sequence[str]) -> Mask:
    """Whether each text is a month, quarter, week or the like. A year alone is not counted."""
    fits = matching(texts, _ANY_PARTIAL)
    fits[fits] = [bool(_first_day(text)) for text in compress(texts, fits)]
    return fits


def parse_dates(text: pd.Series, order: str | None = None) -> pd.Series:
    """Each text as a time in UTC, or NaT. Without an order, no date like 01/02/2024 is read."""
    codes, distinct = pd.factorize(text)
    plain = pd.Series([_unambiguous(each, order) for each in distinct.tolist()], dtype=object)
    dates = pd.to_datetime(plain, format="mixed", errors="coerce", utc=True).dt.tz_localize(None)
    return dates.astype("datetime64[us]").reindex(codes).set_axis(text.index)


def _unambiguous(text: str, order: str | None) -> str:
    """Leave pandas nothing to guess: it would swap day and month, and take a century from today."""
    if not (found := re.fullmatch(WHOLE, text)):
        return _first_day(text)
    day, time = found.groups("")
    if not re.search(FULL_YEAR, day):
        day = f"{day[:-2]}{_full_year(day[-2:])}"
    if numbers := re.match(_YEAR_LAST, day):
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
            parts.setdefault("m", 3 * int(parts.get("q", 1)) - 2 + 6 * (parts.get("h") == "2"))
            is_band = not str(year + 1).endswith(parts.get("next", ""))  # as 1990-1999 is
            return "" if is_band else plain.format(y=year, **parts)
    return ""


def _full_year(digits: str) -> int:
    return int(digits) if digits[2:] else FIRST_SHORT_YEAR + (int(digits) - FIRST_SHORT_YEAR) % 100


def settle_dates(
    text: pd.Series, given: str | None, learned: str | None, place: str, fault: Fault, advice: str
) -> tuple[pd.Series, str | None]:
    """A whole column's dates, and its order of day and month, which is never a guess.

    The order is `given`, shown by the cells, or else `learned` at `fit`. `place` starts a note.
    """
    leading = _leading_numbers(text)
    order = given or _order(leading, learned, place, fault)
    dates, yearless = parse_dates(text, order or "month-first"), fullmatch(text, _ANY_YEARLESS)
    if (wrong := dates.isna() | (yearless & (not yearless.all()))).any():
        problem = "is not a date. Write it like 2024-01-31, or use --missing if it marks a gap."
        raise fault(wrong, problem + advice)
    _check_short_years(text, dates, place, fault)
    return _repair_half_converted(text, dates, leading, given, place, fault), order and str(order)


def _leading_numbers(text: pd.Series) -> pd.DataFrame:
    """The first two numbers of each date that ends in its year."""
    plain = text[looks_like_date(text)].str.replace(f"(?i)^{_WEEKDAY}", "", regex=True)
    plain = plain[plain.str.match(_YEAR_LAST).astype(bool)]
    if plain.empty:
        return pd.DataFrame(np.empty((0, 2)))
    spellings = plain.drop_duplicates()
    numbers = spellings.str.extract(_YEAR_LAST).astype(float).set_axis(spellings)
    return numbers.reindex(plain).set_axis(plain.index)


def _order(leading: pd.DataFrame, learned: str | None, place: str, fault: Fault) -> str | None:
    """The order that days after the twelfth reveal, or else that of `fit`."""
    first, second = leading[0], leading[1]
    day_first, month_first = (first > 12).sum(), (second > 12).sum()
    if day_first and month_first:
        raise fault(
            second > 12 if day_first >= month_first else first > 12,
            "has day and month in another order than the rest of the column. Use one order.",
        )
    if day_first or month_first:
        return "day-first" if day_first else "month-first"
    if not (swappable := first != second).any():
        return None
    if learned is None:
        problem = "could have its day or its month first."
        raise fault(swappable, f"{problem} Give --dates day-first or --dates month-first.")
    notice(f"{place}: the dates are taken to be {learned}, as at fit. If not, give --dates.")
    return learned


def could_be_births(text: pd.Series, dates: pd.Series) -> pd.Series:
    """Whether each date lies so far ahead that its two-digit year may be of the last century."""
    is_ahead = dates.dt.year > pd.Timestamp.now().year + MOST_YEARS_AHEAD
    return is_ahead & ~text.str.contains(FULL_YEAR).astype(bool)


def _check_short_years(text: pd.Series, dates: pd.Series, place: str, fault: Fault) -> None:
    short = ~text.str.contains(FULL_YEAR).astype(bool)
    if not short.any():
        return
    if (ahead := could_be_births(text, dates)).any():
        raise fault(ahead, "could be in either of two centuries. Write years in full.")
    # The 24 of Mar-24 may be a year or a day.
    if len(partial := text[short][lambda cells: ~looks_like_date(cells)]):
        first = dates.loc[partial.index[0]]
        is_day = fullmatch(partial, _ANY_YEARLESS).all()
        reading = f"day {first.day} of its month" if is_day else f"in {first.year}"
        notice(
            f"{place}: {quoted(partial.iloc[0])} is read as {reading}. "
            "If that is wrong, write the years in full."
        )


def _repair_half_converted(
    text: pd.Series,
    dates: pd.Series,
    leading: pd.DataFrame,
    given: str | None,
    place: str,
    fault: Fault,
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
    if given is None:
        order = "day-first" if (leading[0] > 12).any() else "month-first"
        raise fault(
            pd.Series(True, swapped.index),
            "seems to have its day and month swapped by a spreadsheet: only days up to the twelfth "
            f"became dates, and the rest, such as {quoted(text.loc[leading.index[0]])}, stayed "
            f"text. Give --dates {order} to swap them back, or write all as 2024-01-31.",
        )
    parts = {"year": swapped.dt.year, "month": swapped.dt.day, "day": swapped.dt.month}
    repaired = pd.to_datetime(pd.DataFrame(parts)) + (swapped - swapped.dt.normalize())
    notice(
        f"{place}: swapped day and month back in "
        f"{counted(len(swapped), 'date')} that a spreadsheet had converted."
    )
    return repaired.astype(dates.dtype).reindex(dates.index).fillna(dates)


def parse_seconds(text: pd.Series, unit: str | None = None) -> Array:
    """Each text as a duration in one of `DURATION_UNITS` or, by default, as a time of day."""
    codes, distinct = pd.factorize(text)
    texts = pd.Series([" ".join(spelling.split()) for spelling in distinct], dtype=object)
    if unit is None:
        texts = texts.str.replace(r"^([01]?\d|2[0-3])([0-5]\d)$", r"\1:\2", regex=True)
    seconds = np.array([_duration(each, unit or HOURS_MINUTES) for each in texts], dtype=float)
    if (clocks := np.isnan(seconds) & texts.map(is_time_of_day).to_numpy(bool)).any():
        plain = texts[clocks].str.replace(r"(?i)^t| ?(uhr|h|hrs?)$|(?<=[apm])[. ]+", "", regex=True)
        plain = plain.str.lower().replace({"noon": "12:00", "midday": "12:00", "midnight": "0:00"})
        plain = "2000-01-01 " + plain.str.replace(r"^(\d+)[.h]", r"\1:", regex=True).str.upper()
        moments = pd.to_datetime(plain, format="mixed", errors="coerce", utc=True)
        seconds[clocks] = (moments - moments.dt.normalize()).dt.total_seconds()
    return np.asarray(np.append(seconds, nan)[codes])


def is_time_of_day(text: str) -> bool:
    return bool(_TIME_OF_DAY.fullmatch(" ".join(text.split())))


def is_duration(text: str) -> bool:
    return _duration(" ".join(text.split()), HOURS_MINUTES) is not None


def are_military_times(texts: Collection[str]) -> bool:
    """Whether distinct texts such as 0935 and 1410 spread over the clock, as codes would not."""
    if len(texts) <= 2 * MOST_CODES or not all(re.fullmatch("[0-9]{4}", text) for text in texts):
        return False
    hours, minutes = np.divmod([int(text) for text in texts], 100)
    return bool(hours.max() < 24 and len(set(hours)) >= 6 and 30 <= minutes.max() < 60)


def duration_unit(texts: Collection[str]) -> str | None:
    """The unit of a column with these distinct durations, or None if they may be something else."""
    short = [_ONE_LETTER.fullmatch(text) for text in texts]
    if all(short):
        letters = {found[1] for found in short if found}
        if len(texts) <= MOST_CODES or letters == {"m"} or not "".join(letters).islower():
            return None  # 5m alone may be metres
    clocks = [found for found in map(_ELAPSED.fullmatch, texts) if found and not found[1]]
    pairs = [found for found in clocks if found[3] is None]
    hours = [found[2] for found in clocks if found[3] is not None]
    # A stopwatch leaves out the hours until there is one: 59:30, then 1:02:10.
    omits_hours = hours and not any(hour.startswith("0") for hour in hours)
    if pairs and omits_hours and max(int(found[2]) for found in pairs) < 60:
        return MINUTES_SECONDS
    return MINUTES_SECONDS if any(not found[4].isdigit() for found in pairs) else HOURS_MINUTES


def _duration(text: str, unit: str) -> float | None:
    if found := _ELAPSED.fullmatch(text):
        days, first, middle, last = found.groups()
        if middle is not None:
            return _total(found.groups(), (DAY, HOUR, MINUTE, 1))
        in_minutes = not last.isdigit() or (unit == MINUTES_SECONDS and days is None)
        return _total((days, first, last), (DAY, MINUTE, 1) if in_minutes else (DAY, HOUR, MINUTE))
    if text.startswith(("-", "−")):
        seconds = _duration(text.lstrip("-−"), unit)
        return None if seconds is None else -seconds
    if found := _ISO_DURATION.fullmatch(text):
        text = found[1].replace("M", "mo") + (found[2] or "")
    text = re.sub(r"(?i)(\d ?h[a-z]* ?[0-5]\d)$", r"\1m", text)  # 1h30
    text = re.sub(r"(?i)(\d ?y[a-z]*\W*[\d.,]+ ?m)(?![a-z])", r"\1o", text)  # 2y 3m
    found = _TERMS.fullmatch(text)
    return _total(found.groups(), _UNITS) if found and text else None


def _total(amounts: Iterable[str | None], units: Iterable[float]) -> float:
    terms = zip(amounts, units, strict=True)
    return sum(float(amount.replace(",", ".")) * unit for amount, unit in terms if amount)
