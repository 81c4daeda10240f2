"""What kind of column this is, and its values once that is known."""

import re
from collections.abc import Callable, Collection, Sequence

import pandas as pd

from tutelage._words import quoted
from tutelage.preprocessing.text_matching import match_levels
from tutelage.preprocessing.values import Kind
from tutelage.tables.parsing.dates import looks_like_date, read_dates
from tutelage.tables.parsing.missing import is_missing_category, is_missing_value
from tutelage.tables.parsing.numbers import PADDED, looks_like_number, plain_numbers, read_numbers
from tutelage.tables.parsing.spelling import unify
from tutelage.tables.table import Table

# One column of several files: each table, with its own spelling of the name.
Parts = Sequence[tuple[Table, str]]

# Words among numbers are slips below this share of the cells; above it they may be categories.
SLIP_SHARE = 0.05
# More distinct numbers than this are measurements, whatever stands among them.
MOST_CODES = 10
FEWEST_ROWS_FOR_AN_ID = 20

_ID_NAME = re.compile(r"(?i:(^|[^a-z])(id|index|key|no|nr|number|row|serial))$|[a-z]I[dD]$")
_NUMBER_WITH_UNIT = r"-?[0-9][0-9.,]* ?[^0-9]{1,12}"


def joined_text(parts: Parts) -> pd.Series:
    """The column's text through all the files, named as the first spells it."""
    return _joined(parts, Table.text)


def infer_kind(parts: Parts) -> Kind:
    """The kind that the column is meant to be, so that a typo is refused when it is read."""
    if all(table.cells[name].dtype.kind in "iuf" for table, name in parts):
        return "number"
    text = joined_text(parts)
    if all(plain_numbers(*part) is not None for part in parts):
        return "category" if _is_padded_code(text) else "number"
    text = text[~is_missing_value(text, parts[0][0].options)]
    if _is_meant(text, looks_like_number(text)):
        return "category" if _is_padded_code(text) else "number"
    return "date" if _is_meant(text, looks_like_date(text)) else "category"


def read_column(parts: Parts, kind: Kind, levels: Collection[str] | None = None) -> pd.Series:
    """The column's values through all the files. `levels` are those that a model has learned."""
    options = parts[0][0].options
    if kind == "category":
        text = joined_text(parts)
        missing = is_missing_category(text, options) & ~text.isin(list(levels or ()))
        text = text.mask(missing)
        stored = all(table.cells[name].dtype.kind in "iuf" for table, name in parts)
        texts = text.dropna().unique().tolist() if levels else []
        known = match_levels(texts, levels or (), options.match_case, converted=stored)
        return unify(text, options.match_case, known)
    read = read_numbers if kind == "number" else read_dates
    advice = f" The model learned this column as {kind}s."
    if levels is None:
        advice = f" If the column holds categories, give --category {quoted(parts[0][1])}."
    return _joined(parts, lambda table, name: read(table, name, advice))


def looks_like_id(values: pd.Series) -> bool:
    """Whether nearly every row has its own value, and those are names or serial numbers."""
    filled = values.dropna()
    if len(filled) < FEWEST_ROWS_FOR_AN_ID or values.dtype.kind == "M":
        return False
    if values.dtype.kind == "f" and (filled % 1 != 0).any():
        return False
    distinct = filled.nunique() > 0.9 * len(filled)
    if values.dtype.kind != "f" or (distinct and _ID_NAME.search(str(values.name))):
        return bool(distinct)
    dense = distinct and filled.max() - filled.min() < 1.1 * len(filled)
    return bool(dense or (filled.diff() == 1).mean() > 0.9)


def looks_like_measurement(values: pd.Series) -> bool:
    """Whether a column of categories is really numbers with their unit, such as `72 kg`."""
    if values.dtype.kind in "fM" or values.nunique() <= MOST_CODES:
        return False
    filled = values.dropna()
    measured = filled[filled.str.fullmatch(_NUMBER_WITH_UNIT)]
    units = measured.str.replace("^[-0-9., ]+", "", regex=True)
    return bool(units[units != ""].value_counts().head(1).sum() > 0.9 * len(filled))


def _joined(parts: Parts, read: Callable[[Table, str], pd.Series]) -> pd.Series:
    return pd.concat([read(*part) for part in parts], ignore_index=True).rename(parts[0][1])


def _is_meant(text: pd.Series, fits: pd.Series) -> bool:
    """Whether the cells that do not fit are slips, unlike the `3+` of `0, 1, 2, 3+`."""
    if fits.all():
        return True
    others = text[~fits]
    if fits.mean() > 0.5 and (len(others) < SLIP_SHARE * len(text) or others.is_unique):
        return True
    return bool(text[fits].nunique() > max(MOST_CODES, others.nunique() / 3))


def _is_padded_code(text: pd.Series) -> bool:
    """Whole numbers with leading zeros, like 007, name things and do not measure them.

    A stray 065 is a slip, and is read as 65.
    """
    common = text.str.match(PADDED).sum() > max(1, SLIP_SHARE * len(text))
    return bool(common and not text.str.contains("[.,]").any())
