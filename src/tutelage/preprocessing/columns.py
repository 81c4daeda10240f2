"""One feature column: the kind and categories that `fit` finds, and the reading of later cells."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tutelage._words import notice
from tutelage.gp.arrays import Array
from tutelage.preprocessing.text_matching import match_levels
from tutelage.preprocessing.values import (
    MOST_NUMBERED_LEVELS,
    Kind,
    as_numbers,
    is_converted,
    kind_of,
    seconds_since_1970,
    text_codes,
)

# A column's commonest categories get an indicator each. The rest read as "some other".
MOST_LEVELS = 64
OTHER = -1

_ISO_DATE = r"\d{4}-\d\d-\d\d([T ]\d\d:.*)?"
# What text may really hold: its shape, and the function of pandas that converts it.
_MEASUREMENTS = {
    "numbers": (r"[+-]?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?", "to_numeric"),
    "dates": (r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}([T ].*)?", "to_datetime"),
}


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    levels: tuple[str, ...] = ()

    @classmethod
    def learn(cls, cells: pd.Series) -> "Column":
        # An empty column has no type to go by, and a category without levels can read any cell.
        kind = kind_of(cells) if cells.notna().any() else "category"
        if kind != "category":
            return cls(cells.name, kind)
        codes, texts = text_codes(cells)
        if texts and not isinstance(cells.dtype, pd.CategoricalDtype):
            if _are_iso_dates(pd.Series(texts)):
                return cls(cells.name, "date")
            _warn_of_measurements(pd.Series(texts, name=cells.name))
        counts = np.bincount(codes[codes >= 0], minlength=len(texts))
        # Past the limit, a text that comes once is an id or a remark, and can teach nothing.
        least = 1 if len(texts) <= MOST_LEVELS else 2
        ranked = sorted((-n, text) for n, text in zip(counts, texts, strict=True) if n >= least)
        return cls(cells.name, kind, tuple(sorted(text for _, text in ranked[:MOST_LEVELS])))

    def read(self, cells: pd.Series) -> Array:
        """Numbers, or positions in `levels`; NaN where a cell is missing."""
        if self.kind != "category":
            return as_numbers(cells, self.kind)
        codes, texts = text_codes(cells)
        positions = {level: position for position, level in enumerate(self.levels)}
        pairs = match_levels(texts, self.levels, converted=is_converted(cells))
        found = [positions[pairs[text]] if text in pairs else OTHER for text in texts]
        return np.append(found, np.nan)[codes]


def _are_iso_dates(texts: pd.Series) -> bool:
    return bool(texts.str.fullmatch(_ISO_DATE).all() and seconds_since_1970(texts).notna().all())


def _warn_of_measurements(texts: pd.Series) -> None:
    """One typo or "?" makes a reader take a measurement for text, which is read as categories."""
    if len(texts) <= MOST_NUMBERED_LEVELS or texts.str.isdigit().all():
        return
    for what, (shape, function) in _MEASUREMENTS.items():
        fits = texts.str.fullmatch(shape)
        if fits.sum() > max(MOST_NUMBERED_LEVELS, 0.9 * len(texts)):
            stray = "" if fits.all() else f", but for such as {texts[~fits].iloc[0]!r}"
            notice(
                f"Column {texts.name!r} is text, and so is read as categories, yet it holds "
                f"{what}{stray}. Convert it with pandas.{function}, or give it a categorical type."
            )
