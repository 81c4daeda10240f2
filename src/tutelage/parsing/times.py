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

_WORDS = {
    0.001: "ms msec msecs millisecond milliseconds",
    1: "s sec secs second seconds",
    MINUTE: "m mn min mins minute minutes",
    HOUR: "h hr hrs hour hours",
    DAY: "d day days",
    7 * DAY: "w wk wks week weeks",
    MONTH: "mo mos mth mths month months",
    YEAR: "y yr yrs year years",
}
_SECONDS_IN = {word: seconds for seconds, words in _WORDS.items() for word in words.split()}
_NAMED_TIMES = {"noon": 12 * HOUR, "midday": 12 * HOUR, "midnight": 0}

_FLAGS = re.ASCII | re.IGNORECASE
_AMOUNT = r"\d+(?:\.\d+|,\d\d?)?|\.\d+"
_SIXTY = r"[0-5]\d(?:[.,]\d+)?"
_TWELVE_HOUR = re.compile(
    rf"(1[0-2]|0?\d)(?:[:.]([0-5]\d)(?::({_SIXTY}))?)? ?([ap])\.? ?m\.?", _FLAGS
)
_ZONE = r"(?: ?(?:z|utc|gmt|uhr|h|hrs?)| ?([+-]\d\d)(?::?([03]0|45)))?"
_TWENTY_FOUR_HOUR = re.compile(
    rf"t?([01]?\d|2[0-3]|24(?=[:0]+$))[:h]([0-5]\d)(?::({_SIXTY}))?{_ZONE}", _FLAGS
)
_MILITARY = re.compile(r"([01]?\d|2[0-3])([0-5]\d)", _FLAGS)
_ELAPSED = re.compile(rf"(?:(-?\d+) ?(?:days?|d),? \+?)?(\d+):(?:([0-5]\d):)?({_SIXTY})", _FLAGS)
_TERM = re.compile(rf"({_AMOUNT}) ?([a-z]+)\.?(?:,? and |, ?| ?\+ ?| ?)", _FLAGS)
_ISO_DURATION = re.compile(r"P(?=.)((?:[\d.]+[YMWD])*)(?:T((?:[\d.]+[HMS])+))?", re.ASCII)
_ONE_LETTER = re.compile(rf"-?(?:{_AMOUNT}) ?([a-z])", _FLAGS)


def parse_seconds(text: pd.Series, unit: str | None = None) -> Array:
    """Each text as a duration in one of `DURATION_UNITS` or, by default, as a time of day."""
    codes, distinct = pd.factorize(text)
    seconds = [_seconds(" ".join(spelling.split()), unit) for spelling in distinct]
    return np.asarray(np.take([*seconds, nan], codes))


def is_time_of_day(text: str) -> bool:
    return _time_of_day(" ".join(text.split())) is not None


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


def _seconds(text: str, unit: str | None) -> float:
    if unit is None and (found := _MILITARY.fullmatch(text)):
        return _total(found.groups(), (HOUR, MINUTE))
    readings = (_duration(text, unit or HOURS_MINUTES), _time_of_day(text))
    return next((seconds for seconds in readings if seconds is not None), nan)


def _time_of_day(text: str) -> float | None:
    if found := _TWENTY_FOUR_HOUR.fullmatch(text):
        seconds = _total(found.groups()[:3], (HOUR, MINUTE, 1))
        if found[4] is None:
            return seconds
        offset = _total((found[4][1:], found[5]), (HOUR, MINUTE))
        return (seconds - offset if found[4][0] == "+" else seconds + offset) % DAY
    if found := _TWELVE_HOUR.fullmatch(text):
        seconds = _total(found.groups()[:3], (HOUR, MINUTE, 1)) % (12 * HOUR)
        return seconds + 12 * HOUR * (found[4].lower() == "p")
    return _NAMED_TIMES.get(text.lower())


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
    return _sum_of_terms(text)


def _sum_of_terms(text: str) -> float | None:
    """Amounts in units that get smaller, as in 1h 30m, 2y 3m or 1h30."""
    amounts: list[str] = []
    units: list[float] = []
    position = 0
    while found := _TERM.match(text, position):
        word = found[2].lower()
        seconds = MONTH if word == "m" and units[-1:] == [YEAR] else _SECONDS_IN.get(word)
        if seconds is None or (units and seconds >= units[-1]):
            return None
        amounts.append(found[1])
        units.append(seconds)
        position = found.end()
    if rest := text[position:]:
        if units[-1:] != [HOUR] or not re.fullmatch("[0-5][0-9]", rest):
            return None
        amounts.append(rest)
        units.append(MINUTE)
    return _total(amounts, units) if units else None


def _total(amounts: Iterable[str | None], units: Iterable[float]) -> float:
    terms = zip(amounts, units, strict=True)
    return sum(float(amount.replace(",", ".")) * unit for amount, unit in terms if amount)
