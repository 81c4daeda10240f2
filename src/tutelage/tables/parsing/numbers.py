"""Numbers, with either decimal mark and with thousands grouped."""

from contextlib import suppress
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
import pyarrow as pa

from tutelage._words import quoted
from tutelage.preprocessing.markers import marked_numbers
from tutelage.tables.options import Decimal
from tutelage.tables.parsing.durations import holds_durations, read_durations
from tutelage.tables.parsing.missing import is_missing_value
from tutelage.tables.table import Table, as_text, stacked

# A column that leaves its decimal mark open takes it from this many rows of the others.
WITNESS_ROWS = 2_000
# The leading zero of a code such as 007.
PADDED = "0[0-9]"
# A spreadsheet keeps this many digits of a number.
EXACT_DIGITS = 15

_GROUPING = "' ’\xa0\u2009\u202f"
_CURRENCY = "$€£¥₹"
_UNIT = f"[{_CURRENCY}%]"


def _grammar(mark: str, thousands: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands}{_GROUPING}][0-9]{{3}})+)"
    digits = rf"(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?"
    amount = rf"(?:[{_CURRENCY}] ?-?)?{digits}(?:[{_GROUPING}]?{_UNIT})?"
    return rf"[+−-]?(?:{amount}|(?i:inf|infinity))"


_GRAMMAR = {Decimal.POINT: _grammar(".", ","), Decimal.COMMA: _grammar(",", ".")}
_OTHER_MARK = {Decimal.POINT: ",", Decimal.COMMA: "."}
_WITNESSED: WeakKeyDictionary[Table, Decimal | None] = WeakKeyDictionary()


def looks_like_number(text: pd.Series) -> pd.Series:
    """Whether each text is a number under one decimal mark or the other."""
    return text.str.fullmatch(f"(?:{'|'.join(_GRAMMAR.values())})").astype(bool)


def plain_numbers(table: Table, name: str) -> np.ndarray | None:
    """The values of a column of stored or plainly written numbers; None if it needs more care."""
    cells, options = table.cells[name], table.options
    if holds_durations(cells):
        return read_durations(table, name)
    if options.missing:
        return None
    if cells.dtype.kind in "iuf":
        return np.asarray(cells, dtype=float)
    if _has_points(table):
        with suppress(pa.ArrowInvalid):
            return _cast(table.text(name).replace("", None))
    return None


def read_numbers(table: Table, name: str, advice: str = "") -> pd.Series:
    """A column as floats, NaN where missing. `advice` ends the error for a cell that is a word."""
    plain = plain_numbers(table, name)
    values = pd.Series(np.nan if plain is None else plain, table.cells.index, name=name)
    if plain is None:
        text = table.text(name)
        text = text[~is_missing_value(text, table.options)]
        typed = _is_typed_text(table.cells[name].loc[text.index])
        values.loc[text.index[typed]] = _parse(table, text[typed], advice)
        values.loc[text.index[~typed]] = _cast(text[~typed])
    if np.isinf(values).any():
        raise table.fault(name, np.isinf(values), "is infinite. Correct the cell or empty it.")
    markers = table.options.missing
    return values.mask(values.isin(marked_numbers(tuple(markers)))) if markers else values


def has_codes(cells: pd.Series) -> bool:
    """Whether some whole number would lose a leading zero, or its last digits, as a number."""
    code = f"{PADDED}+|[0-9]{{{EXACT_DIGITS + 1},}}"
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
    if _has_points(table) and filled.str.fullmatch(f"(?:{whole}|{fraction})").all():
        return pd.Series(_cast(text), cells.index)
    return None


def decimal_mark(table: Table) -> Decimal | None:
    """The mark that the user gave, or that all of a table's telling columns use."""
    if table.options.decimal:
        return table.options.decimal
    if table not in _WITNESSED:
        _WITNESSED[table] = _witnessed_mark(table)
    return _WITNESSED[table]


def _witnessed_mark(table: Table) -> Decimal | None:
    cells = stacked(table.cells.head(WITNESS_ROWS))
    text = as_text(cells[_is_typed_text(cells)])
    fits = _fits(text[~is_missing_value(text, table.options)]).groupby(level=0).all()
    marks = fits[fits.sum(axis=1) == 1].idxmax(axis=1).unique()
    return Decimal(marks[0]) if len(marks) == 1 else None


def _has_points(table: Table) -> bool:
    """Whether 1.234 is a fraction: by the user's word, or between commas unless "2,5" is there."""
    if table.options.decimal:
        return table.options.decimal == Decimal.POINT
    between_commas = table.dialect is not None and table.dialect.separator == ","
    return between_commas and decimal_mark(table) != Decimal.COMMA


def _is_typed_text(cells: pd.Series) -> np.ndarray:
    """False where a workbook or Parquet file stores a number, which has no decimal mark."""
    if pd.api.types.is_object_dtype(cells):
        stored = cells.map(lambda cell: pd.api.types.is_number(cell) and not isinstance(cell, bool))
        return ~np.asarray(stored, dtype=bool)
    return np.full(len(cells), cells.dtype.kind not in "iuf")


def _parse(table: Table, text: pd.Series, advice: str) -> np.ndarray:
    fits = _fits(text)
    if (words := ~fits.any(axis=1)).any():
        raise table.fault(
            text.name,
            words,
            f"is not a number. Correct it, or give --missing {quoted(text[words].iloc[0])} if it "
            f"marks a missing value.{advice}",
        )
    mark = table.options.decimal or _mark_shown(fits) or _mark_by_context(table, text)
    if not fits[mark].all():
        problem = f"does not have the decimal mark '{mark}'. Use one mark in the whole column."
        raise table.fault(text.name, ~fits[mark], problem)
    if text.str.contains("[^0-9.eE-]").any() or mark == Decimal.COMMA:
        return np.asarray(_cast(_plain(text, mark)) / _divisor(table, text))
    return _cast(text)


def _fits(text: pd.Series) -> pd.DataFrame:
    return pd.DataFrame({m: text.str.fullmatch(g).astype(bool) for m, g in _GRAMMAR.items()})


def _mark_shown(fits: pd.DataFrame) -> Decimal | None:
    """The mark under which more cells are numbers; None if they all fit both, as 1,234 does."""
    counts = fits.sum()
    return None if fits.all(axis=None) else Decimal(counts.idxmax())


def _mark_by_context(table: Table, text: pd.Series) -> Decimal:
    """Settle 1,234 and 1.234 by the other columns, or refuse."""
    commas, points = (text.str.contains(mark, regex=False) for mark in ",.")
    separator = table.dialect.separator if table.dialect else None
    if not commas.any() and (_has_points(table) or not points.any()):
        return Decimal.POINT
    # Commas between the cells speak for points, so "2,5" elsewhere only puts 1.234 in doubt.
    disputed = separator == "," and not commas.any()
    if not disputed and (mark := decimal_mark(table)):
        return mark
    if not commas.any() and separator not in (",", ";"):
        return Decimal.POINT
    raise table.fault(
        text.name,
        commas if commas.any() else points,
        "may be a thousand or a decimal. Name the decimal mark with --decimal . or --decimal ,",
    )


def _plain(text: pd.Series, mark: Decimal) -> pd.Series:
    bare = text.str.replace(f"[{_OTHER_MARK[mark]}{_GROUPING}{_CURRENCY}%+]", "", regex=True)
    return bare.str.replace(",", ".").str.replace("−", "-").str.replace("--", "")


def _divisor(table: Table, text: pd.Series) -> float:
    """100 for percentages, as a spreadsheet stores them. A column must keep to one unit."""
    units = text.str.replace(f"[^{_CURRENCY}%]", "", regex=True)
    usual = units.mode().iloc[0]
    if (units != usual).any():
        problem = "differs in its unit from the rest of the column. Use one unit throughout."
        raise table.fault(text.name, units != usual, problem)
    return 100 if "%" in usual else 1


def _cast(text: pd.Series) -> np.ndarray:
    return np.asarray(pa.array(text).cast(pa.float64()))
