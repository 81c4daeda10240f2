"""A column of numbers."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

from tutelage._words import quoted
from tutelage.preprocessing.features.columns import Column
from tutelage.preprocessing.features.markers import are_markers, marked_numbers
from tutelage.preprocessing.notation.numbers import parse_numbers, to_floats, units_of
from tutelage.preprocessing.notation.times import HOURS_MINUTES
from tutelage.preprocessing.values import LARGEST, Notation
from tutelage.tables.options import DecimalMark
from tutelage.tables.parsing.decimal_marks import (
    column_mark,
    decimal_mark,
    has_points,
    is_text,
    marks_that_fit,
)
from tutelage.tables.parsing.missing import is_missing_value
from tutelage.tables.parsing.parsed import Parsed
from tutelage.tables.parsing.times import holds_durations, read_seconds
from tutelage.tables.table import Table, as_text

# The leading zero of a code such as 007.
PADDED = "0[0-9]"
# A spreadsheet keeps this many digits of a number.
EXACT_DIGITS = 15

_MIXED_UNITS = "differs in its unit from the rest of the column. Use one unit throughout."


def read_numbers(table: Table, name: str, advice: str = "") -> pd.Series:
    """A column as floats, NaN where missing. `advice` ends the error for a cell that is a word."""
    return parse_number_column(table, name, advice).values


def parse_number_column(
    table: Table, name: str, advice: str = "", learned: Column | None = None
) -> Parsed:
    """As `read_numbers`, with the notation. `learned` may settle a decimal mark that is open."""
    cells, markers = table.column(name), tuple(table.options.missing or ())
    if holds_durations(cells):
        return Parsed(read_seconds(table, name, HOURS_MINUTES), Notation(HOURS_MINUTES))
    had_commas = learned is not None and learned.notation.decimal == DecimalMark.COMMA
    if name in table.codes:
        marked = table.text(name).isin(_marked_labels(cells, markers))
        numbers, notation = (
            table.codes[name].loc[cells.index].mask(marked).to_numpy(float),
            Notation(),
        )
    elif not had_commas and (plain := plain_numbers(table, name)) is not None:
        numbers = plain
        mark = None if cells.dtype.kind in "iuf" else decimal_mark(table)
        notation = Notation(decimal=mark and str(mark))
    else:
        numbers, notation = _parse_cells(table, name, advice, learned)
    if markers:
        numbers = np.where(np.isin(numbers, marked_numbers(markers)), np.nan, numbers)
    values = pd.Series(numbers, cells.index, name=name)
    if np.isinf(numbers).any():
        raise table.fault(name, np.isinf(values), "is infinite. Correct the cell or empty it.")
    if (np.abs(numbers) > LARGEST).any():
        problem = f"is past {LARGEST:g}. Correct it, or use --missing if it marks a gap."
        raise table.fault(name, values.abs() > LARGEST, problem)
    return Parsed(values, notation)


def plain_numbers(table: Table, name: str) -> np.ndarray | None:
    """The values of a column of stored or plainly written numbers; None if it needs more care."""
    cells = table.column(name)
    if table.options.missing:
        return None
    if cells.dtype.kind in "iuf":
        return np.asarray(cells, dtype=float)
    if has_points(table):
        with suppress(pa.ArrowInvalid):
            return to_floats(table.text(name))
    return None


def has_codes(cells: pd.Series) -> bool:
    """Whether some whole number would lose a leading zero, or its last digits, as a number."""
    code = f"{PADDED}+|-?[0-9]{{{EXACT_DIGITS + 1},}}(?:[.,]0*)?"
    return bool(as_text(cells).str.fullmatch(code).any())


def exact_numbers(cells: pd.Series, table: Table) -> pd.Series | None:
    """The cells as numbers, if each is written just as its number would be."""
    text = as_text(cells).replace("", None)
    whole = "0|-?[1-9][0-9]*"
    fraction = rf"(?:-0|{whole})\.(?:0|[0-9]*[1-9])"
    filled = text.dropna()
    if filled.empty or filled.str.len().max() > EXACT_DIGITS:
        return None
    if filled.str.fullmatch(f"(?:{whole})").all():
        return text.astype("Int64")
    if has_points(table) and filled.str.fullmatch(f"(?:{whole}|{fraction})").all():
        return pd.Series(to_floats(text), cells.index)
    return None


def _marked_labels(cells: pd.Series, markers: tuple[str, ...]) -> pd.Index:
    labels = cells.cat.categories
    return labels[are_markers(labels, markers)]


def _parse_cells(
    table: Table, name: str, advice: str, learned: Column | None
) -> tuple[np.ndarray, Notation]:
    """Parse a column in which a workbook may store some cells as numbers and some as text."""
    text = table.text(name)
    present = ~is_missing_value(text, table.options).to_numpy(bool)
    written = present & is_text(table.column(name))
    stored = present & ~written
    numbers, notation = np.full(len(text), np.nan), Notation()
    numbers[stored] = to_floats(text[stored])
    if written.any():
        numbers[written], notation = _parse_text(table, text[written], advice, learned)
    if notation.unit == "%":  # beside the text 52%, a stored 0.48 is right and a stored 48 is not
        too_large = stored & (np.abs(numbers) > 2 * max(np.abs(numbers[written]).max(), 0.5))
        if too_large.any():
            raise table.fault(name, pd.Series(too_large, text.index), _MIXED_UNITS)
    return numbers, notation


def _parse_text(
    table: Table, text: pd.Series, advice: str, learned: Column | None
) -> tuple[np.ndarray, Notation]:
    fits = marks_that_fit(text)
    if (words := ~fits.any(axis=1)).any():
        raise table.fault(
            text.name,
            words,
            f"is not a number. Correct it, or give --missing {quoted(text[words].iloc[0])} if it "
            f"marks a missing value.{advice}",
        )
    unit = _one_unit(table, text)
    mark = column_mark(table, text, fits, unit, learned)
    if mark and not fits[mark].all():
        problem = f"does not have the decimal mark '{mark}'. Use one mark in the whole column."
        raise table.fault(text.name, ~fits[mark], problem)
    numbers = parse_numbers(text, mark or DecimalMark.POINT, unit)
    return numbers, Notation(unit or None, mark and str(mark))


def _one_unit(table: Table, text: pd.Series) -> str:
    if not text.str.contains("[^0-9.,eE-]").any():
        return ""
    units = units_of(text)
    usual = str(units.mode().iloc[0])
    if (units != usual).any():
        raise table.fault(text.name, units != usual, _MIXED_UNITS)
    return usual
