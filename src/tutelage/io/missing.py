"""Which texts stand for a missing cell, by what the column could hold; and casting the others."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tutelage.gp.arrays import Mask
from tutelage.io.options import ReadOptions
from tutelage.io.table import Table
from tutelage.parsing.values import are_markers

_SPREADSHEET_ERRORS = {"#n/a", "#name?"} | {
    f"#{error}!" for error in ("calc", "div/0", "null", "num", "ref", "spill", "value")
}
# No task, class or category is called one of these.
_NEVER_A_NAME = frozenset({"", "?", "n/a", "<na>"}) | _SPREADSHEET_ERRORS
# Among a feature's categories, `None` is an answer ("medication: None").
_NEVER_A_CATEGORY = _NEVER_A_NAME | {"na", "nan", "null"}
# These may be real tasks or classes: North America, no complication, a negative test.
DOUBTFUL = frozenset({"na", "nan", "null", "none", "-", "--", "–", "—", ".", "n.a."})
# What surveys and clinical records (by HL7's null flavours) write where a label is not known.
NO_ANSWER = frozenset(
    {"unk", "nask", "asku", "nav", "navu", "ni", "msk", "dk", "nk", "n/k", "nd", "n/d", "tbd"}
    | {"unknown", "missing", "refused", "declined", "no answer", "don't know", "do not know"}
    | {f"not {word}" for word in ("applicable", "asked", "available", "done", "known", "recorded")}
)
_NEVER_A_NUMBER = _NEVER_A_NAME | DOUBTFUL
_EMPTY = frozenset({""})
_NO_TEXT = pa.scalar(None, pa.large_string())


def is_missing_value(text: pd.Series, options: ReadOptions | None = None) -> pd.Series:
    """Missing among numbers or dates, where no word is a value."""
    missing = _among(pa.array(text.array), _NEVER_A_NUMBER, options or ReadOptions())
    return pd.Series(missing, text.index)


def is_missing_name(text: pd.Series, options: ReadOptions) -> pd.Series:
    """Missing among task ids or labels, where `NA` and `None` are names."""
    usual = _EMPTY if is_literal(options) else _NEVER_A_NAME
    return pd.Series(_among(pa.array(text.array), usual, options), text.index)


def present_text(table: Table, name: str) -> pd.Series:
    """The cells of a column of numbers or dates that are not missing."""
    text = table.text(name)
    return text[~is_missing_value(text, table.options)]


def missing_values(texts: Sequence[str], options: ReadOptions) -> set[str]:
    """Those of some distinct texts for which `is_missing_value` holds."""
    return _those_among(texts, _NEVER_A_NUMBER, options)


def missing_categories(texts: Sequence[str], options: ReadOptions) -> set[str]:
    return _those_among(texts, _EMPTY if is_literal(options) else _NEVER_A_CATEGORY, options)


def is_literal(options: ReadOptions) -> bool:
    """Whether `--missing ''` has said that a word is missing only if it is declared so."""
    return "" in (options.missing or ())


def starts_with_word(table: Table, name: str) -> bool:
    """Whether the first cell shows that a column is not all numbers, nor all dates in digits."""
    first = table.strings(name)[0].as_py().lower()
    is_word = first[:1].isalpha() and first not in ("inf", "infinity")
    return is_word and not missing_values([first], table.options)


def cast_cells(table: Table, name: str, kind: pa.DataType) -> NDArray[Any] | None:
    """A column's text as numbers or dates, if Arrow can read every cell that is not missing."""
    if table.once(starts_with_word, name):
        return None
    strings = table.strings(name)
    if not table.options.missing and (values := _cast(strings, kind)) is not None:
        return values
    missing = _among(strings, _NEVER_A_NUMBER, table.options)
    has_gaps = missing.any() or table.options.missing
    return _cast(pc.if_else(missing, _NO_TEXT, strings), kind) if has_gaps else None


def _cast(strings: pa.Array, kind: pa.DataType) -> NDArray[Any] | None:
    options = pc.CastOptions(kind)
    with suppress(pa.ArrowInvalid):
        pc.cast(strings.slice(0, 1), options=options)  # Arrow words an error for every bad cell
        return np.asarray(pc.cast(strings, options=options).to_numpy(zero_copy_only=False))
    return None


def _those_among(texts: Sequence[str], usual: frozenset[str], options: ReadOptions) -> set[str]:
    marked = compress(texts, are_markers(texts, options.missing)) if options.missing else ()
    return {*marked, *(text for text in texts if text.lower() in usual)}


def _among(strings: pa.Array, usual: frozenset[str], options: ReadOptions) -> Mask:
    """As `_those_among`, for every cell of a column."""
    if options.missing:
        texts = _those_among(strings.drop_null().unique().to_pylist(), usual, options)
        found = pc.is_in(strings, pa.array(list(texts), pa.large_string()))
    else:
        found = pc.is_in(pc.ascii_lower(strings), options=_lookup(usual))
    return np.asarray(found.to_numpy(zero_copy_only=False))


@cache
def _lookup(words: frozenset[str]) -> pc.SetLookupOptions:
    return pc.SetLookupOptions(pa.array(list(words), pa.large_string()))
