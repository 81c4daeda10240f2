"""Times of day and durations, both as seconds."""

import re
from collections.abc import Collection, Iterable
from math import nan

import numpy as np
import pandas as pd

from tutelage.gp.arrays import Array

# The units of a column of durations. Each says how 1:30 is read there.
HOURS_MINUTES, MINUTES_SECONDS = "h:mm", "m:ss"
DURATION_UNITS = (HOURS_MINUTES, MINUTES_SECONDS)
# Short forms such as 4w and 2d also name wards and rooms. More than this many are measurements.
MOST_CODES = 10

MINUTE, HOUR, DAY = 60, 3_600, 86_400
YEAR = 365.25 * DAY
MONTH = YEAR / 12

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
    MONTH: "mos?|mths?|months?",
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
