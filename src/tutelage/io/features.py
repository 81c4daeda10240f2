"""One feature column through all the files: as `fit` finds it, or as a model has learned it.

Its kind is what it is meant to hold, so that a typo is refused and does not make it categories.
"""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache, partial
from itertools import compress
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tutelage._words import notice, quoted
from tutelage.gp.arrays import Array, Indices, Mask
from tutelage.io.numbers import (
    PADDED,
    check_unit,
    check_units_agree,
    holds_durations,
    parse_number_column,
    plain_numbers,
    read_seconds,
)
from tutelage.io.table import (
    TEXT,
    Parsed,
    Parts,
    Table,
    cast_cells,
    column_text,
    factorized,
    is_missing_value,
    joined,
    joined_text,
    missing_categories,
    missing_values,
    present_text,
)
from tutelage.parsing import dates
from tutelage.parsing.text import (
    NUMBER,
    looks_like_number,
    match,
    match_levels,
    matching,
    one_spelling,
)
from tutelage.parsing.values import Kind, Notation, declared_order, has_zone
from tutelage.preprocessing.columns import Column

Values = Any  # an array of NumPy's or of pandas'

# Words among numbers are typos below this share of the cells; above it they may be categories.
TYPO_SHARE = 0.05
# More distinct numbers than this are measurements, whatever stands among them.
MOST_CODES = 10
# If none of this many distinct texts is a time or a duration, the rest are not tried.
SAMPLE_TEXTS = 100

_PADDED = pc.MatchSubstringOptions(f"^{PADDED}")
_MONTH_POINT_YEAR = r"(?:0[1-9]|1[0-2])\.(?:19|20)[0-9]{2}"

Moments = NDArray[np.datetime64]

_FIRST_YEAR, _PAST_LAST_YEAR = np.array(["1000", "3000"], "datetime64[us]")


def learn_column(parts: Parts, as_category: bool = False) -> tuple[Values, Column]:
    """The column's values, in a type that a model takes, and its kind and notation."""
    name = parts[0][1]
    kind = "category" if as_category else infer_kind(parts)
    if kind == "category":
        return _as_categorical(parts, *_read_categories(parts)), Column(name, kind)
    if kind == "duration":
        unit = dates.duration_unit(joined_text(parts).unique().tolist()) or dates.HOURS_MINUTES
        column = Column(name, "number", notation=Notation(unit))
    else:
        column = Column(name, kind)
    advice = f" If the column holds categories, give --category {quoted(name)}."
    parsed = [_parse(*part, column, advice) for part in parts]
    if column.kind == "number":
        check_units_agree(parts, parsed)
    values, notation = joined(parsed)
    column = Column(name, column.kind, notation=notation)
    return _typed(values, column), column


def read_column(parts: Parts, column: Column) -> Values:
    """The values of a column that a model has learned."""
    if column.kind == "category":
        codes, texts = _read_categories(parts, column.positions)
        return pd.array(texts, TEXT).take(codes)
    what = "duration" if _is_duration(column.notation) else column.kind
    parsed = [
        _parse(*part, column, f" The model learned this column as {what}s.") for part in parts
    ]
    if column.kind == "number":
        for (table, name), part in zip(parts, parsed, strict=True):
            check_unit(table, name, part, column, "at fit")
    values, notation = joined(parsed)
    return _typed(values, replace(column, notation=replace(column.notation, zoned=notation.zoned)))


def _parse(table: Table, name: str, column: Column, advice: str) -> Parsed:
    if column.kind == "date":
        return read_dates(table, name, advice, column.notation.date_order)
    if column.kind == "time":
        return Parsed(read_seconds(table, name, None, advice), Notation())
    if _is_duration(column.notation) and not _holds_plain_numbers(table, name):
        return Parsed(read_seconds(table, name, column.notation.unit, advice), column.notation)
    return parse_number_column(table, name, advice, column)


def _is_duration(notation: Notation) -> bool:
    return notation.unit in dates.DURATION_UNITS


def _holds_plain_numbers(table: Table, name: str) -> bool:
    text = table.text(name)
    return bool((looks_like_number(text) | is_missing_value(text, table.options)).all())


def _typed(values: Array, column: Column) -> Values:
    """Seconds get the type by which a model knows them from other numbers."""
    if column.kind == "time" or _is_duration(column.notation):
        return np.round(values * 1e6).astype("timedelta64[us]")
    return pd.DatetimeIndex(values, tz="UTC").array if column.notation.zoned else values


def _read_categories(parts: Parts, levels: Collection[str] = ()) -> tuple[Indices, list[Any]]:
    """Each cell's position in a list of categories, which may repeat one or hold None."""
    (first, name), match_case = parts[0], parts[0][0].options.match_case
    codes, texts = factorized([(_as_learned(table, name, levels), name) for table, name in parts])
    missing = {text for text in missing_categories(texts, first.options) if text not in levels}
    counted = zip(texts, np.bincount(codes).tolist(), strict=True)
    counts = {text: count for text, count in counted if text not in missing}
    stored = all(table.dtypes[name].kind in "iuf" for table, name in parts)
    known = match_levels(counts, levels, match_case, converted=stored) if levels else {}
    return codes, list(map(one_spelling(counts, name, match_case, known).get, texts))


def _as_learned(table: Table, name: str, levels: Collection[str]) -> Table:
    """A model that learned the codes of a Stata or SPSS column gets those, and not their labels."""
    if levels and name in table.codes:
        codes = column_text(table.codes[name].loc[table.cells.index])
        if len(match(codes.unique(), levels)) > len(match(table.text(name).unique(), levels)):
            return Table(table.path, codes.to_frame(name), table.options)
    return table


def _as_categorical(parts: Parts, codes: Indices, texts: list[Any]) -> pd.Categorical:
    """The type tells the model that codes are categories, and keeps a declared order."""
    present = set(texts) - {None}
    if declared := declared_order(table.dtypes[name] for table, name in parts):
        declared = column_text(pd.Series(declared)).drop_duplicates().tolist()
    is_ordered = bool(declared) and present <= set(declared)
    levels = declared if is_ordered else sorted(present)
    ranks = {level: rank for rank, level in enumerate(levels)}
    positions = np.array([ranks.get(text, -1) for text in texts])[codes]
    return pd.Categorical.from_codes(
        positions, dtype=_dtype(tuple(levels), is_ordered), validate=False
    )


@lru_cache(64)
def _dtype(levels: tuple[str, ...], ordered: bool) -> pd.CategoricalDtype:
    """The columns of a questionnaire share a few sets of answers."""
    return pd.CategoricalDtype(pd.Index(levels, dtype=object), ordered)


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
    if dates.are_military_times(texts):
        return "time"
    return "number" if matching(texts, ".*[.,].*").any() else "category"


def _kind_of_text(cells: _Spellings) -> Kind | Literal["duration"]:
    if _are_dates(cells):
        return "date"
    if not any(dates.is_time_of_day(t) or dates.is_duration(t) for t in cells.texts[:SAMPLE_TEXTS]):
        return "category"
    is_time = np.array([dates.is_time_of_day(text) for text in cells.texts])
    is_duration = np.array([dates.is_duration(text) for text in cells.texts])
    if not _are_surely_meant(is_time | is_duration):
        return "category"
    if not (is_duration & ~is_time).any():
        return "time"
    return (
        "duration" if dates.duration_unit(list(compress(cells.texts, is_duration))) else "category"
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


def read_dates(table: Table, name: str, advice: str = "", learned: str | None = None) -> Parsed:
    """A column as times in UTC, NaT where missing.

    `advice` ends the error for any other cell. `learned` is the order of day and month at `fit`.
    """
    if isinstance(dtype := table.dtypes[name], pd.PeriodDtype):
        return Parsed(table.cells[name].dt.to_timestamp().to_numpy("datetime64[us]"), Notation())
    plain = _stored_dates(table, name) if dtype.kind == "M" else plain_dates(table, name)
    zoned = has_zone(table.cells[name])
    if plain is not None:
        given = table.options.dates
        return Parsed(plain, Notation(date_order=given and str(given), zoned=zoned))
    text, fault = present_text(table, name), partial(table.fault, name)
    moments, order = dates.settle_dates(
        text, table.options.dates, learned, table.place(name), fault, advice
    )
    notation = Notation(date_order=order, zoned=zoned)
    return Parsed(moments.reindex(table.cells.index).to_numpy(), notation)


def plain_dates(table: Table, name: str) -> Moments | None:
    """The dates, if all are written like 2024-01-31 14:35 and so leave nothing in doubt."""
    moments = table.once(cast_cells, name, pa.timestamp("us"))
    return None if moments is None or _are_far(moments).any() else moments


def _stored_dates(table: Table, name: str) -> Moments:
    moments: Moments = table.cells[name].to_numpy("datetime64[us]", copy=True)
    if table.options.missing:
        text = table.text(name)
        days = text.str.slice(0, len("2024-01-31"))
        marked = is_missing_value(text, table.options) | is_missing_value(days, table.options)
        moments[marked] = np.datetime64("NaT", "us")
    if (far := _are_far(moments)).any():
        day = np.datetime_as_string(moments[far][0], "D")
        notice(
            f"{table.place(name)} holds the date {day}. If that stands for no date, give "
            f"--missing {day}."
        )
    return moments


def _are_far(moments: Moments) -> Mask:
    return np.asarray((moments < _FIRST_YEAR) | (moments >= _PAST_LAST_YEAR))
