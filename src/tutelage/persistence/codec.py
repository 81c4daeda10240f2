"""Between a tree of plain data that holds arrays, and JSON with the arrays set apart.

In the JSON an array is {"array": its number}, or {"objects": [...]} if it holds Python objects.
"""

from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from math import isfinite
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tutelage._words import require

ReadArray = Callable[[Any], NDArray[Any]]

_LABEL_TYPES = (str, int, float, bool)
# Class labels may be Python objects. Those that JSON lacks are written as [type, *arguments].
_PARSERS: dict[str, Callable[..., Any]] = {
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "decimal": Decimal,
    "float": float,
    "interval": pd.Interval,
}


def encode(tree: Any, arrays: list[NDArray[Any]]) -> Any:
    """The tree as JSON can hold it. Its arrays are appended to `arrays`."""
    if isinstance(tree, dict):
        return {key: encode(value, arrays) for key, value in tree.items()}
    if isinstance(tree, list):
        return [encode(item, arrays) for item in tree]
    if not isinstance(tree, np.ndarray):
        return tree
    if tree.dtype == object:
        return {"objects": [_encode_label(item) for item in tree]}
    arrays.append(tree)
    return {"array": len(arrays) - 1}


def decode(tree: Any, read_array: ReadArray) -> Any:
    """The tree that `encode` was given."""
    if isinstance(tree, list):
        return [decode(item, read_array) for item in tree]
    if not isinstance(tree, dict):
        return tree
    if set(tree) == {"array"}:
        return read_array(tree["array"])
    if set(tree) == {"objects"}:
        return np.array([_decode_label(item) for item in tree["objects"]], dtype=object)
    return {key: decode(value, read_array) for key, value in tree.items()}


def _encode_label(item: Any) -> Any:
    item = item.item() if isinstance(item, np.generic) else item
    for name, kind in (("datetime", datetime), ("date", date), ("decimal", Decimal)):
        if isinstance(item, kind):
            return [name, str(item)]
    if isinstance(item, pd.Interval):  # as pandas.cut makes
        return ["interval", _encode_label(item.left), _encode_label(item.right), item.closed]
    if isinstance(item, float) and not isfinite(item):  # the open end of an interval
        return ["float", str(item)]
    require(
        type(item) in _LABEL_TYPES,
        f"A model file cannot hold the label {item!r}. Use text, numbers, booleans or dates.",
    )
    return item


def _decode_label(item: Any) -> Any:
    if isinstance(item, list):
        name, *arguments = map(_decode_label, item)
        return _PARSERS[name](*arguments)
    require(type(item) in _LABEL_TYPES, f"{item!r} is no label")
    return item
