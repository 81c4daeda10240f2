"""Which texts stand for a missing cell. It depends on what the column could really hold."""

from collections.abc import Collection

import pandas as pd

from tutelage.tables.options import ReadOptions

# No task, class or category is called one of these.
_NEVER_A_NAME = frozenset({"", "?", "n/a", "#n/a", "<na>"})
# These may be real tasks or classes: North America, no complication, a negative test.
_DOUBTFUL_WORDS = frozenset({"na", "nan", "null", "none"})
DOUBTFUL = _DOUBTFUL_WORDS | {"-", "--", "–", "—", ".", "n.a."}
_SPREADSHEET_ERRORS = frozenset({"#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!"})
_NEVER_A_NUMBER = _NEVER_A_NAME | DOUBTFUL | _SPREADSHEET_ERRORS


def is_missing_value(text: pd.Series, options: ReadOptions | None = None) -> pd.Series:
    """Missing among numbers or dates, where no word is a value."""
    return _among(text, _NEVER_A_NUMBER | _declared(options or ReadOptions()))


def is_missing_category(text: pd.Series, options: ReadOptions) -> pd.Series:
    """Missing among a feature's categories, where `None` is an answer ("medication: None")."""
    usual = _NEVER_A_NAME | _SPREADSHEET_ERRORS | (_DOUBTFUL_WORDS - {"none"})
    return _among(text, _declared(options) if options.missing else usual)


def is_missing_name(text: pd.Series, options: ReadOptions) -> pd.Series:
    """Missing among task ids or labels, where `NA` and `None` are names."""
    usual = _NEVER_A_NAME | _SPREADSHEET_ERRORS
    return _among(text, _declared(options) if options.missing else usual)


def _declared(options: ReadOptions) -> set[str]:
    return {"", *(marker.strip().lower() for marker in options.missing or ())}


def _among(text: pd.Series, markers: Collection[str]) -> pd.Series:
    return text.str.lower().isin(list(markers))
