"""Trees of frozen dataclasses as JSON and arrays, and back, guided by their type annotations.

Nothing in a file chooses a type or a function: the reader is told which record to expect, and each
record checks its own arrays as it is built.
"""

import dataclasses
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from functools import cache
from math import isfinite
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import ConfigDict, TypeAdapter

from tutelage.gp.arrays import Array, Indices, Mask, require

# No fitted number comes near this, and below it no product that a prediction takes can overflow.
LARGEST = 1e9

# The characters by which NumPy names the types that each kind of array may have.
_ARRAY_TYPES: dict[Any, str] = {
    Array: "fd",
    Indices: "ilq",
    Mask: "?",
    NDArray[Any]: "?bhilqBHILQefdgUSMmO",
}
_LABEL_TYPES = (str, int, float, bool)
# Class labels may be Python objects. Those that JSON lacks travel as [type, *arguments].
_PARSERS: dict[str, Callable[..., Any]] = {
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "decimal": Decimal,
    "float": float,
    "interval": pd.Interval,
}


class InUsersUnits:
    """Marks a record whose numbers come from the user's table, and so may be of any size."""


def flatten(value: Any, arrays: list[NDArray[Any]]) -> Any:
    """The JSON form of a record. Its arrays join `arrays`, and appear as their positions there."""
    if dataclasses.is_dataclass(value):
        fields = dataclasses.fields(value)
        return {field.name: flatten(getattr(value, field.name), arrays) for field in fields}
    if isinstance(value, tuple):
        return [flatten(item, arrays) for item in value]
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return [_flatten_object(item) for item in value]
        arrays.append(value)
        return len(arrays) - 1
    return value.item() if isinstance(value, np.generic) else value


def rebuild(kind: Any, tree: Any, read_array: Callable[[int], NDArray[Any]]) -> Any:
    """The record of this type that `flatten` turned into the tree."""
    if kind in _ARRAY_TYPES:
        if isinstance(tree, list):
            array = np.array([_parse_object(item) for item in tree], dtype=object)
        else:
            array = read_array(_scalar(int).validate_python(tree))
        require(array.dtype.char in _ARRAY_TYPES[kind], f"an array has the type {array.dtype}")
        return array
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        hints = _field_types(kind)
        require(isinstance(tree, dict) and set(tree) == set(hints), f"{kind.__name__} is not whole")
        fields = {name: rebuild(hints[name], tree[name], read_array) for name in hints}
        for name, value in fields.items():
            _require_sound(name, value, any_size=issubclass(kind, InUsersUnits))
        return kind(**fields)
    if get_origin(kind) is tuple:
        require(isinstance(tree, list), "a list is missing")
        return tuple(rebuild(get_args(kind)[0], item, read_array) for item in tree)
    if get_origin(kind) in (Union, UnionType):
        (present,) = set(get_args(kind)) - {NoneType}
        return None if tree is None else rebuild(present, tree, read_array)
    return _scalar(kind).validate_python(tree)


def _require_sound(name: str, value: Any, *, any_size: bool) -> None:
    if isinstance(value, float | np.ndarray) and np.result_type(value).kind == "f":
        size = float(np.abs([np.min(value, initial=0), np.max(value, initial=0)]).max())
        require(isfinite(size), f"a number in {name} is not finite")
        vanishing = isinstance(value, float) and 0 < size < 1 / LARGEST  # it may be a divisor
        require(any_size or not (vanishing or size > LARGEST), f"a number in {name} is absurd")


@cache
def _field_types(kind: Any) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {field.name: hints[field.name] for field in dataclasses.fields(kind)}


@cache
def _scalar(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind, config=ConfigDict(strict=True, allow_inf_nan=False))


def _flatten_object(item: Any) -> Any:
    item = item.item() if isinstance(item, np.generic) else item
    for name, kind in (("datetime", datetime), ("date", date), ("decimal", Decimal)):
        if isinstance(item, kind):
            return [name, str(item)]
    if isinstance(item, pd.Interval):  # as pandas.cut makes
        return ["interval", _flatten_object(item.left), _flatten_object(item.right), item.closed]
    if isinstance(item, float) and not isfinite(item):  # the open end of an interval
        return ["float", str(item)]
    require(
        type(item) in _LABEL_TYPES,
        f"A model file cannot hold the label {item!r}. Use text, numbers, booleans or dates.",
    )
    return item


def _parse_object(item: Any) -> Any:
    if isinstance(item, list):
        name, *arguments = map(_parse_object, item)
        return _PARSERS[name](*arguments)
    require(type(item) in _LABEL_TYPES, f"{item!r} is no label")
    return item
