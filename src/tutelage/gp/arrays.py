"""Array types, and the checks that a record makes of its own arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tutelage._words import require

Array = NDArray[np.floating[Any]]
Indices = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def require_shapes(*claims: tuple[NDArray[Any], str], **sizes: int) -> None:
    """Check arrays against named axes, such as "task basis": one name means one length."""
    for array, axes in claims:
        names = axes.split()
        require(array.ndim == len(names), f"an array of shape {array.shape} is not ({axes})")
        for name, length in zip(names, array.shape, strict=True):
            expected = sizes.setdefault(name, length)
            require(length == expected, f"an array has {length} along {name}, not {expected}")
