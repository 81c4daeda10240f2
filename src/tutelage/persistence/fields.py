"""The values that a model file holds: the checks that loading makes, and their form in JSON.

In the JSON an array is {"array": its number}, or {"objects": [...]} if it holds Python objects.
"""

from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from math import isfinite
from typing import Annotated, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PlainValidator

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

# No fitted number comes near this, and below it no product that a prediction takes can overflow.
LARGEST = 1e9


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


class Record(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False, frozen=True)


def _array_of(types: str, largest: float = np.inf) -> Callable[[Any], NDArray[Any]]:
    """`types` holds the characters by which NumPy names those that are allowed."""

    def check(array: Any) -> NDArray[Any]:
        if not isinstance(array, np.ndarray):
            raise ValueError("an array is missing")
        if array.dtype.char not in types:
            raise ValueError(f"an array has the type {array.dtype}")
        if array.dtype.kind == "f":
            size = float(np.abs([np.min(array, initial=0), np.max(array, initial=0)]).max())
            if not isfinite(size) or size > largest:
                raise ValueError("a number in an array is out of range")
        return array

    return check


def _moderate(number: float) -> float:
    if number and not 1 / LARGEST <= abs(number) <= LARGEST:  # it may be a divisor
        raise ValueError("a number is out of range")
    return number


Floats = Annotated[Any, PlainValidator(_array_of("fd", LARGEST))]
Inputs = Annotated[Any, PlainValidator(_array_of("fd", 1_000))]  # encoded rows, which are clipped
Integers = Annotated[Any, PlainValidator(_array_of("ilq"))]
Number = Annotated[float, AfterValidator(_moderate)]
Positive = Annotated[Number, Field(gt=0)]
InterceptScale = Annotated[Positive, Field(le=1e6)]  # a fit keeps it below e¹²
Logarithm = Annotated[float, Field(ge=-1e3, le=1e3)]
Share = Annotated[float, Field(ge=0, le=1)]
Position = Annotated[int, Field(ge=0, le=LARGEST)]
Count = Annotated[int, Field(ge=1, le=LARGEST)]
Steps = Annotated[int, Field(ge=1, le=1_000)]  # of an iteration, which must end

# These come from the user's table, and so may be of any size.
UserFloats = Annotated[Any, PlainValidator(_array_of("fd"))]
UserLabels = Annotated[Any, PlainValidator(_array_of("?bhilqBHILQefdgUSMmO"))]
