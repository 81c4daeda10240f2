"""Numbers, with either decimal mark, grouped thousands, and a currency or percent sign."""

import numpy as np
import pandas as pd
import pyarrow as pa

from tutelage.gp.arrays import Array
from tutelage.parsing.text import fullmatch

_GROUPING = "' ’\xa0\u2009\u202f"
_CURRENCY = "$€£¥₹"
_UNIT = f"[{_CURRENCY}%]"
_THOUSANDS = {".": ",", ",": "."}


def _grammar(mark: str, thousands: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands}{_GROUPING}][0-9]{{3}})+)"
    digits = rf"(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?"
    amount = rf"(?:[{_CURRENCY}] ?-?)?{digits}(?:[{_GROUPING}]?{_UNIT})?"
    return rf"[+−-]?(?:{amount}|(?i:inf|infinity))"


_GRAMMARS = {mark: _grammar(mark, thousands) for mark, thousands in _THOUSANDS.items()}
NUMBER = "|".join(_GRAMMARS.values())


def looks_like_number(text: pd.Series, mark: str | None = None) -> pd.Series:
    """Whether each text is a number with this decimal mark or, by default, with either."""
    return fullmatch(text, _GRAMMARS[mark] if mark else NUMBER)


def units_of(text: pd.Series) -> pd.Series:
    """Each number's currency or percent sign, or "" if it has none."""
    return text.str.replace(f"[^{_CURRENCY}%]", "", regex=True)


def parse_numbers(text: pd.Series, mark: str, unit: str = "") -> Array:
    """The values of texts that look like numbers. 52% is 0.52, as a spreadsheet stores it."""
    if mark == "," or text.str.contains("[^0-9.eE-]").any():
        text = text.str.replace(f"[{_THOUSANDS[mark]}{_GROUPING}{_CURRENCY}%+]", "", regex=True)
        text = text.str.replace(",", ".").str.replace("−", "-").str.replace("--", "")
    return to_floats(text) / (100 if "%" in unit else 1)


def to_floats(text: pd.Series) -> Array:
    """Plainly written numbers, and NaN where there is no text."""
    return np.asarray(pa.array(text.array).cast(pa.float64()))
