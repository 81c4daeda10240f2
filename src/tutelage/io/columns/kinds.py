"""What a column is meant to hold, so that a typo is refused and does not make it categories."""

from collections.abc import Callable
from typing import Literal

import pandas as pd

from tutelage.io.columns.missing import is_missing_value
from tutelage.io.columns.numeric import PADDED, plain_numbers
from tutelage.io.columns.temporal import holds_durations
from tutelage.io.table import Parts, Table, joined_text
from tutelage.parsing import dates, times
from tutelage.parsing.numbers import looks_like_number
from tutelage.parsing.text import count_matches, fullmatch
from tutelage.preprocessing.values import Kind

# Words among numbers are typos below this share of the cells; above it they may be categories.
TYPO_SHARE = 0.05
# More distinct numbers than this are measurements, whatever stands among them.
MOST_CODES = 10
# If none of this many distinct texts is a time or a duration, the rest are not tried.
SAMPLE_TEXTS = 100

_MONTH_POINT_YEAR = r"(?:0[1-9]|1[0-2])\.(?:19|20)[0-9]{2}"


def infer_kind(parts: Parts) -> Kind | Literal["duration"]:
    """The kind of a column, from its cells in all the files."""
    if stored := _stored_kind(parts):
        return stored
    text = joined_text(parts)
    if all(plain_numbers(*part) is not None for part in parts):
        return _kind_of_digits(text)
    text = text[~is_missing_value(text, parts[0][0].options).to_numpy()]
    is_number = looks_like_number(text)
    if len(text) and not is_number.any() and not count_matches(text, "[0-9]"):
        return "category"
    if not _is_meant(text, is_number):
        return _kind_of_text(text)
    if not is_number.all() and _are_dates(text):  # mostly years alone
        return "date"
    return _kind_of_digits(text)


def _stored_kind(parts: Parts) -> Kind | Literal["duration"] | None:
    dtypes = [table.column(name).dtype for table, name in parts]
    if all(dtype.kind in "iuf" for dtype in dtypes):
        return "number"
    if all(isinstance(dtype, pd.PeriodDtype) for dtype in dtypes):
        return "date"
    if any(holds_durations(table.column(name)) for table, name in parts):
        return "duration"
    if labelled := [part for part in parts if part[1] in part[0].codes]:
        return "category" if all(_is_mostly_labelled(*part) for part in labelled) else "number"
    return "category" if all(getattr(dtype, "ordered", False) for dtype in dtypes) else None


def _is_mostly_labelled(table: Table, name: str) -> bool:
    """A measurement may have labels for a few values, such as the ends of a scale."""
    shown = table.text(name)[lambda text: text != ""].drop_duplicates()
    codes = table.codes[name].loc[shown.index]
    return bool((pd.to_numeric(shown, errors="coerce").astype(float) == codes).mean() < 0.5)


def _kind_of_digits(text: pd.Series) -> Kind:
    """Whole numbers with leading zeros, like 007, are codes. A stray 065 is read as 65."""
    if count_matches(text, f"^{PADDED}") <= max(1, TYPO_SHARE * len(text)):
        return "number"
    text = text[text != ""]
    if fullmatch(text, _MONTH_POINT_YEAR).all():
        return "date"
    if times.are_military_times(text.unique().tolist()):
        return "time"
    return "number" if text.str.contains("[.,]").any() else "category"


def _kind_of_text(text: pd.Series) -> Kind | Literal["duration"]:
    if _are_dates(text):
        return "date"
    distinct = text.unique().tolist()
    if not any(times.is_time_of_day(t) or times.is_duration(t) for t in distinct[:SAMPLE_TEXTS]):
        return "category"
    is_time, is_duration = (
        _where(text, test) for test in (times.is_time_of_day, times.is_duration)
    )
    if not _is_surely_meant(text, is_time | is_duration):
        return "category"
    if not (is_duration & ~is_time).any():
        return "time"
    return "duration" if times.duration_unit(text[is_duration].unique().tolist()) else "category"


def _are_dates(text: pd.Series) -> bool:
    whole = dates.looks_like_date(text)
    if _is_meant(text, whole):
        return True
    fits = whole | dates.looks_like_partial_date(text)
    return bool(fits.any()) and _is_surely_meant(text, fits | dates.looks_like_year(text))


def _where(text: pd.Series, test: Callable[[str], bool]) -> pd.Series:
    return text.isin(list(filter(test, text.unique().tolist())))


def _is_meant(text: pd.Series, fits: pd.Series) -> bool:
    """Whether the cells that do not fit are typos, unlike the `3+` of `0, 1, 2, 3+`."""
    if fits.all():
        return True
    others = text[~fits]
    if fits.mean() > 0.5 and (len(others) < TYPO_SHARE * len(text) or others.is_unique):
        return True
    return bool(text[fits].nunique() > max(MOST_CODES, others.nunique() / 3))


def _is_surely_meant(text: pd.Series, fits: pd.Series) -> bool:
    """As `_is_meant`, for shapes that categories also have: the ratio 1:40, or `2 days, never`."""
    return bool(fits.all() or (text[fits].nunique() > max(MOST_CODES, 3 * text[~fits].nunique())))
