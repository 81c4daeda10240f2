"""What a column is meant to hold, so that a typo is refused and does not make it categories."""

import re
from itertools import compress
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from tutelage.gp.arrays import Indices, Mask
from tutelage.io.columns.missing import missing_values
from tutelage.io.columns.numeric import PADDED, plain_numbers
from tutelage.io.columns.temporal import holds_durations, plain_dates
from tutelage.io.table import Parts, Table, factorized
from tutelage.parsing import dates, times
from tutelage.parsing.numbers import NUMBER
from tutelage.parsing.text import matching
from tutelage.parsing.values import Kind

# Words among numbers are typos below this share of the cells; above it they may be categories.
TYPO_SHARE = 0.05
# More distinct numbers than this are measurements, whatever stands among them.
MOST_CODES = 10
# If none of this many distinct texts is a time or a duration, the rest are not tried.
SAMPLE_TEXTS = 100

_PADDED = pc.MatchSubstringOptions(f"^{PADDED}")
_MONTH_POINT_YEAR = r"(?:0[1-9]|1[0-2])\.(?:19|20)[0-9]{2}"


class _Spellings(NamedTuple):
    """The distinct texts of a column that are not missing, and how many cells hold each."""

    texts: list[str]
    counts: Indices

    @classmethod
    def of(cls, parts: Parts) -> "_Spellings":
        codes, texts = factorized(parts)
        missing = missing_values(texts, parts[0][0].options)
        present = [text not in missing for text in texts]
        return cls(list(compress(texts, present)), np.bincount(codes)[present])

    def are_meant(self, fits: Mask) -> bool:
        """Whether the cells that do not fit are typos, unlike the `3+` of `0, 1, 2, 3+`."""
        others = self.counts[~fits]
        share = others.sum() / max(self.counts.sum(), 1)
        if share < TYPO_SHARE or (share < 0.5 and others.max() == 1):
            return True
        return bool(fits.sum() > max(MOST_CODES, len(others) / 3))


def infer_kind(parts: Parts) -> Kind | Literal["duration"]:
    """The kind of a column, from its cells in all the files."""
    if stored := _stored_kind(parts):
        return stored
    if all(_are_plainly_numbers(*part) for part in parts):
        return "number"
    if all(plain_dates(*part) is not None for part in parts):
        return "date"
    cells = _Spellings.of(parts)
    if cells.texts and not re.search("[0-9]", "".join(cells.texts)):
        return "category"
    is_number = matching(cells.texts, NUMBER)
    if cells.are_meant(is_number):
        # Dates among numbers are mostly years alone.
        return "date" if not is_number.all() and _are_dates(cells) else _kind_of_digits(cells)
    return _kind_of_text(cells)


def _stored_kind(parts: Parts) -> Kind | Literal["duration"] | None:
    dtypes = [table.dtypes[name] for table, name in parts]
    if all(dtype.kind in "iuf" for dtype in dtypes):
        return "number"
    if all(dtype.kind == "M" or isinstance(dtype, pd.PeriodDtype) for dtype in dtypes):
        return "date"
    if any(holds_durations(*part) for part in parts):
        return "duration"
    if labelled := [part for part in parts if part[1] in part[0].codes]:
        return "category" if all(_is_mostly_labelled(*part) for part in labelled) else "number"
    return "category" if all(getattr(dtype, "ordered", False) for dtype in dtypes) else None


def _is_mostly_labelled(table: Table, name: str) -> bool:
    """A measurement may have labels for a few values, such as the ends of a scale."""
    shown = table.text(name)[lambda text: text != ""].drop_duplicates()
    codes = table.codes[name].loc[shown.index]
    return bool((pd.to_numeric(shown, errors="coerce").astype(float) == codes).mean() < 0.5)


def _are_plainly_numbers(table: Table, name: str) -> bool:
    if (numbers := plain_numbers(table, name)) is None:
        return False
    # Only whole numbers can be codes such as 007, and only those from 1 to 13 months like 02.2024.
    if (np.floor(numbers) < numbers).any() and ((numbers < 1) | (numbers > 13)).any():
        return True
    return not pc.match_substring_regex(table.strings(name), options=_PADDED).true_count


def _kind_of_digits(cells: _Spellings) -> Kind:
    """Whole numbers with leading zeros, like 007, are codes. A stray 065 is read as 65."""
    texts, counts = cells
    if counts[matching(texts, f"{PADDED}.*")].sum() <= max(1, TYPO_SHARE * counts.sum()):
        return "number"
    if matching(texts, _MONTH_POINT_YEAR).all():
        return "date"
    if times.are_military_times(texts):
        return "time"
    return "number" if matching(texts, ".*[.,].*").any() else "category"


def _kind_of_text(cells: _Spellings) -> Kind | Literal["duration"]:
    if _are_dates(cells):
        return "date"
    if not any(times.is_time_of_day(t) or times.is_duration(t) for t in cells.texts[:SAMPLE_TEXTS]):
        return "category"
    is_time = np.array([times.is_time_of_day(text) for text in cells.texts])
    is_duration = np.array([times.is_duration(text) for text in cells.texts])
    if not _are_surely_meant(is_time | is_duration):
        return "category"
    if not (is_duration & ~is_time).any():
        return "time"
    return (
        "duration" if times.duration_unit(list(compress(cells.texts, is_duration))) else "category"
    )


def _are_dates(cells: _Spellings) -> bool:
    whole = matching(cells.texts, dates.WHOLE)
    if cells.are_meant(whole):
        return True
    fits = whole | dates.are_partial(cells.texts)
    return bool(fits.any()) and _are_surely_meant(fits | matching(cells.texts, dates.YEAR_ALONE))


def _are_surely_meant(fits: Mask) -> bool:
    """As `are_meant`, for shapes that categories also have: the ratio 1:40, or `2 days, never`."""
    return bool(fits.all() or fits.sum() > max(MOST_CODES, 3 * (~fits).sum()))
