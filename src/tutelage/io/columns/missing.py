"""Which texts stand for a missing cell. It depends on what the column could really hold."""

from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tutelage.io.options import ReadOptions
from tutelage.preprocessing.values import are_markers

_SPREADSHEET_ERRORS = {"#div/0!", "#n/a", "#name?", "#null!", "#num!", "#ref!", "#value!"}
# No task, class or category is called one of these.
_NEVER_A_NAME = frozenset({"", "?", "n/a", "<na>"}) | _SPREADSHEET_ERRORS
# These may be real tasks or classes: North America, no complication, a negative test.
_DOUBTFUL_WORDS = frozenset({"na", "nan", "null", "none"})
DOUBTFUL = _DOUBTFUL_WORDS | {"-", "--", "–", "—", ".", "n.a."}
_NEVER_A_NUMBER = _NEVER_A_NAME | DOUBTFUL


def is_missing_value(text: pd.Series, options: ReadOptions | None = None) -> pd.Series:
    """Missing among numbers or dates, where no word is a value."""
    return _among(text, _NEVER_A_NUMBER, options or ReadOptions())


def is_missing_category(text: pd.Series, options: ReadOptions) -> pd.Series:
    """Missing among a feature's categories, where `None` is an answer ("medication: None")."""
    usual = _NEVER_A_NAME | (_DOUBTFUL_WORDS - {"none"})
    return _among(text, {""} if is_literal(options) else usual, options)


def is_missing_name(text: pd.Series, options: ReadOptions) -> pd.Series:
    """Missing among task ids or labels, where `NA` and `None` are names."""
    return _among(text, {""} if is_literal(options) else _NEVER_A_NAME, options)


def is_literal(options: ReadOptions) -> bool:
    """Whether `--missing ''` has said that a word is missing only if it is declared so."""
    return "" in (options.missing or ())


def _among(text: pd.Series, usual: Collection[str], options: ReadOptions) -> pd.Series:
    found = pc.is_in(pc.utf8_lower(pa.array(text.array)), pa.array(list(usual)))
    missing = pd.Series(np.asarray(found), text.index)
    if options.missing:
        distinct = text.dropna().unique()
        missing |= text.isin(distinct[are_markers(distinct.tolist(), options.missing)])
    return missing
