"""The columns of a Stata or SPSS file, with value labels in place of their codes."""

import io
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyreadstat

from tutelage.io.formats import check_width, numbered, read_bytes
from tutelage.io.options import ReadOptions
from tutelage.io.table import as_text
from tutelage.preprocessing.values import marked_numbers

_STATA_EPOCH, _SPSS_EPOCH = np.datetime64("1960-01-01", "us"), np.datetime64("1582-10-14", "us")
# Display formats that make a number a moment: the epoch, and the seconds in one step.
_MOMENTS = {
    "%-?t[cC]": (_STATA_EPOCH, 0.001),
    "%-?t?d": (_STATA_EPOCH, 86_400),
    "[AEJS]?DATE|MOYR|QYR|WKYR|YMDHMS": (_SPSS_EPOCH, 1),
}
# Formats that make it a time of day or a duration, and the seconds in one step.
_DURATIONS = {r"%-?t[cC][HhMSsaAmp:._]+$": 0.001, "[DM]?TIME": 1}
_MONTHS_IN_PERIOD = {"m": 1, "q": 3, "h": 6}


def read_statistical(
    path: Path, is_stata: bool, options: ReadOptions
) -> tuple[pd.DataFrame, dict[str, pd.Series]]:
    """The cells, missing where the file declares them so, and the codes of labelled numbers."""
    read: Any = pyreadstat.read_dta if is_stata else pyreadstat.read_sav
    try:
        # The library's own conversion misses most date formats, and wraps durations at 24 hours.
        frame, metadata = read(
            io.BytesIO(read_bytes(path)),
            encoding=options.encoding,
            disable_datetime_conversion=True,
        )
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise ValueError(
            f"{path} is not a readable {'Stata' if is_stata else 'SPSS'} file ({error}). Save it "
            "again or, if its text is at fault, give --encoding."
        ) from error
    check_width(frame.shape[1], path)
    columns, codes = {}, {}
    for name, cells in numbered(frame).items():
        stored = metadata.readstat_variable_types[name]
        if stored != "string":
            cells = pd.to_numeric(cells)
            cells = cells.astype(np.float32) if stored == "float" else cells
        labels = metadata.variable_value_labels.get(name)
        if (moments := _moments(cells, metadata.original_variable_types[name] or "")) is not None:
            cells = moments
        elif labels:
            if stored != "string":
                cells = cells.mask(cells.isin(marked_numbers(tuple(options.missing or ()))))
                codes[name] = cells
            cells = _labelled(cells, labels, metadata.variable_measure.get(name) == "ordinal")
        columns[name] = cells
    return pd.DataFrame(columns), codes


def _labelled(codes: pd.Series, labels: Mapping[Any, str], ordered: bool) -> pd.Series:
    """Categories in the order of their codes. A code with no label of its own shows its number."""
    is_text = codes.dtype.kind not in "iuf"
    # Stata also labels its missing values, .a to .z.
    declared = {code for code in labels if isinstance(code, str) == is_text}
    every = pd.Series(sorted({*declared, *codes.dropna().unique()}), dtype=codes.dtype)
    bare = as_text(every).tolist()
    texts = [labels.get(code, "").strip() or text for code, text in zip(every, bare, strict=True)]
    counts = Counter(texts)
    names = [t if counts[t] == 1 else f"{t} ({code})" for t, code in zip(texts, bare, strict=True)]
    positions = pd.Index(every).get_indexer(codes)
    return pd.Series(pd.Categorical.from_codes(positions, names, ordered), codes.index)


def _moments(cells: pd.Series, display: str) -> pd.Series | None:
    """The dates or durations that the numbers count, if their display format says so."""
    if cells.dtype.kind not in "iuf":
        return None
    for pattern, step in _DURATIONS.items():
        if re.match(pattern, display):
            return pd.Series(_microseconds(cells, step), cells.index)
    for pattern, (epoch, step) in _MOMENTS.items():
        if re.match(pattern, display):
            return pd.Series(epoch + _microseconds(cells, step), cells.index)
    if period := re.match("%-?t([wmqh])", display):
        if period[1] == "w":  # Stata gives each year 52 weeks
            months, days = cells // 52 * 12, cells % 52 * 7
        else:
            months, days = cells.astype(float) * _MONTHS_IN_PERIOD[period[1]], 0 * cells
        starts = _STATA_EPOCH.astype("datetime64[M]") + months.to_numpy(float).astype("m8[M]")
        return pd.Series(starts + _microseconds(days, 86_400), cells.index)
    return None


def _microseconds(counts: pd.Series, step: float) -> Any:
    return np.round(counts.to_numpy(float) * (step * 1e6)).astype("timedelta64[us]")
