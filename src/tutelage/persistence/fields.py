"""The kinds of field that the schema is declared in, each with the checks that loading makes."""

from collections.abc import Callable
from math import isfinite
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PlainValidator

# No fitted number comes near this, and below it no product that a prediction takes can overflow.
LARGEST = 1e9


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
