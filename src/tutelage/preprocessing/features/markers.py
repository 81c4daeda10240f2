"""The markers of missing cells that a user declares, such as -999 or "unknown"."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import pandas as pd

from tutelage.gp.arrays import Array, Mask
from tutelage.preprocessing.text_matching import fold, number_of
from tutelage.preprocessing.values import text_codes


@lru_cache
def marked_numbers(markers: tuple[str, ...]) -> Array:
    """The numbers that the markers stand for, in double and in single precision."""
    numbers = np.array([n for n in map(number_of, markers) if n is not None], dtype=float)
    with np.errstate(over="ignore"):
        return np.append(numbers, numbers.astype(np.float32))


def are_markers(texts: Iterable[str], markers: Iterable[str]) -> Mask:
    """Whether each text spells one of the markers."""
    forms = set(map(fold, markers))
    return np.array([fold(text) in forms for text in texts], dtype=bool)


def without_markers(cells: pd.Series, markers: tuple[str, ...]) -> pd.Series:
    """The cells, missing wherever they hold a marker."""
    if not markers or cells.dtype.kind in "bmM":
        return cells
    if cells.dtype.kind in "iuf":
        marked = cells.isin(marked_numbers(markers)).to_numpy()
    else:
        codes, texts = text_codes(cells)
        marked = np.append(are_markers(texts, markers), False)[codes]
    return cells.mask(marked) if marked.any() else cells
