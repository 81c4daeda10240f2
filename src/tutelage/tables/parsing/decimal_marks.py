"""Whether 1,234 is a thousand or a decimal."""

from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from tutelage._words import notice, quoted
from tutelage.preprocessing.features.columns import Column
from tutelage.preprocessing.notation.numbers import looks_like_number, parse_numbers
from tutelage.tables.options import DecimalMark
from tutelage.tables.parsing.missing import is_missing_value
from tutelage.tables.table import Table, as_text, stacked

# A column that leaves its decimal mark open takes it from this many rows of the others.
SAMPLE_ROWS = 2_000

_SHOWN: WeakKeyDictionary[Table, DecimalMark | None] = WeakKeyDictionary()


def decimal_mark(table: Table) -> DecimalMark | None:
    """The mark that the user gave, or the one mark that the table's columns show."""
    if table.options.decimal:
        return table.options.decimal
    if table not in _SHOWN:
        _SHOWN[table] = _mark_shown(table)
    return _SHOWN[table]


def has_points(table: Table) -> bool:
    """Whether 1.234 is a fraction: by the user's word, or between commas unless "2,5" is there."""
    if table.options.decimal:
        return table.options.decimal == DecimalMark.POINT
    between_commas = table.dialect is not None and table.dialect.separator == ","
    return between_commas and decimal_mark(table) != DecimalMark.COMMA


def is_text(cells: pd.Series) -> np.ndarray:
    """False where the file stores a number, which has no decimal mark."""
    if pd.api.types.is_object_dtype(cells):
        stored = cells.map(lambda cell: pd.api.types.is_number(cell) and not isinstance(cell, bool))
        return ~np.asarray(stored, dtype=bool)
    return np.full(len(cells), cells.dtype.kind not in "iuf")


def marks_that_fit(text: pd.Series) -> pd.DataFrame:
    """For each cell and each mark, whether the cell is a number with that mark."""
    return pd.DataFrame({mark: looks_like_number(text, mark) for mark in DecimalMark})


def column_mark(
    table: Table, text: pd.Series, fits: pd.DataFrame, unit: str, learned: Column | None
) -> DecimalMark | None:
    """The mark of a column of numbers. None if it has no marks and the table shows none."""
    if table.options.decimal:
        return table.options.decimal
    if not fits.all(axis=None):
        return DecimalMark(fits.sum().idxmax())
    commas, points = (text.str.contains(mark, regex=False) for mark in ",.")
    if not commas.any() and not points.any():
        return decimal_mark(table)
    usual = _mark_by_context(table, commas.any())
    remembered = learned and learned.notation.decimal
    if learned and remembered and remembered != usual and decimal_mark(table) is None:
        values = parse_numbers(text, remembered, unit)
        if learned.range is None or learned.range.could_hold(values):
            notice(
                f"{table.path}, column {quoted(text.name)}: the decimal mark is taken to be "
                f"'{remembered}', as at fit. If it is not, give --decimal."
            )
            return DecimalMark(remembered)
    if usual is None:
        raise table.fault(
            text.name,
            commas if commas.any() else points,
            "may be a thousand or a decimal. Name the decimal mark with --decimal . or --decimal ,",
        )
    return usual


def _mark_shown(table: Table) -> DecimalMark | None:
    cells = stacked(table.cells.head(SAMPLE_ROWS))
    text = as_text(cells[is_text(cells)])
    fits = marks_that_fit(text[~is_missing_value(text, table.options)]).groupby(level=0).all()
    marks = fits[fits.sum(axis=1) == 1].idxmax(axis=1).unique()
    return DecimalMark(marks[0]) if len(marks) == 1 else None


def _mark_by_context(table: Table, has_commas: bool) -> DecimalMark | None:
    """Settle 1,234 or 1.234 by the other columns and the separator, if they can."""
    separator = table.dialect.separator if table.dialect else None
    if has_commas:
        return decimal_mark(table)
    if separator == ",":  # which suggests points, so "2,5" elsewhere only puts 1.234 in doubt
        return DecimalMark.POINT if has_points(table) else None
    return decimal_mark(table) or (None if separator == ";" else DecimalMark.POINT)
