"""Cells that stand for what a model learned, though another reader has made them look different."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tutelage.gp.arrays import Array, Indices
from tutelage.preprocessing.values import kind_of, text_codes

TRUTHS = {"false": "0", "true": "1"}


def find_equivalents(cells: pd.Series, texts: Sequence[str], known: Sequence[str]) -> Indices:
    """For each of the cells' distinct texts, its one equivalent among those known, or −1.

    Text matches in any letter case, and 1 and 0 spell true and false. A reader that converts
    columns makes 7 of 007, so numbers and booleans match by value.
    """
    form = _values if _is_converted(cells) else _spellings
    forms = form(known).dropna().drop_duplicates(keep=False)
    positions = dict(zip(forms, forms.index, strict=True))
    return np.array([positions.get(value, -1) for value in form(texts)], dtype=np.intp)


def marked_numbers(markers: Sequence[str]) -> Array:
    """The numbers that markers of missing cells stand for, in double and in single precision."""
    texts = pd.Series(markers, dtype=object).str.replace(r",(\d\d?)$", r".\1", regex=True)
    numbers = pd.to_numeric(texts, errors="coerce").dropna().to_numpy(float)
    with np.errstate(over="ignore"):
        return np.append(numbers, numbers.astype(np.float32))


def without_markers(cells: pd.Series, markers: Sequence[str]) -> pd.Series:
    """The cells, missing wherever they hold a marker."""
    if not markers or cells.dtype.kind in "bmM":
        return cells
    if cells.dtype.kind in "iuf":
        return cells.mask(cells.isin(marked_numbers(markers)))
    codes, texts = text_codes(cells)
    return cells.mask(np.append(_folded(texts).isin(_folded(markers)), False)[codes])


def _is_converted(cells: pd.Series) -> bool:
    if isinstance(cells.dtype, pd.CategoricalDtype):
        cells = cells.cat.categories.to_series()
    return kind_of(cells) == "number" or pd.api.types.infer_dtype(cells) == "boolean"


def _folded(texts: Sequence[str]) -> pd.Series:
    return pd.Series([text.casefold() for text in texts], dtype=object)


def _spellings(texts: Sequence[str]) -> pd.Series:
    return _folded(texts).map(lambda text: TRUTHS.get(text, text))


def _values(texts: Sequence[str]) -> pd.Series:
    return pd.to_numeric(_spellings(texts), errors="coerce")
