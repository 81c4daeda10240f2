"""The columns of a Stata, SPSS or SAS file, with value labels in place of their codes."""

import codecs
import io
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyreadstat
from ftfy import guess_bytes

from tutelage.io import ReadOptions
from tutelage.io.formats import check_width, numbered, read_bytes
from tutelage.io.table import column_text
from tutelage.parsing.dates import DAY
from tutelage.parsing.values import marked_numbers

_1960, _1582 = np.datetime64("1960-01-01", "us"), np.datetime64("1582-10-14", "us")
# Display formats that make a number a moment: the epoch, and the seconds in one step. With no
# epoch, it is a time of day or a duration. The first that fits counts.
_CLOCKS: dict[str, dict[str, tuple[np.datetime64 | None, float]]] = {
    "Stata": {
        "%-?t[cC][HhMSsaAmp:._]+$": (None, 0.001),
        "%-?t[cC]": (_1960, 0.001),
        "%-?t?d": (_1960, DAY),
    },
    "SPSS": {"[DM]?TIME": (None, 1), "[AEJS]?DATE|MOYR|QYR|WKYR|YMDHMS": (_1582, 1)},
    "SAS": {
        r"(TIME(AMPM)?|TOD|HHMM|MMSS|(E|B|IS)8601TM)[\d.]*$": (None, 1),
        r"(DATETIME|(DATE|MDY)AMPM|DTDATE|NLDATM|(E|B|IS)8601D[TNZ])[\d.]*$": (_1960, 1),
        r"((NL|WEEK|WORD)?DAT[EX]|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQ)[BCDNPS]?|MONYY|YYMON|JULIAN"
        r"|(E|B|IS)8601DA)[\d.]*$": (_1960, DAY),
    },
}
_MONTHS_IN_PERIOD = {"m": 1, "q": 3, "h": 6}
_READERS: dict[str, tuple[str, Any]] = {
    ".dta": ("Stata", pyreadstat.read_dta),
    ".sav": ("SPSS", pyreadstat.read_sav),
    ".zsav": ("SPSS", pyreadstat.read_sav),
    ".sas7bdat": ("SAS", pyreadstat.read_sas7bdat),
    ".xpt": ("SAS", pyreadstat.read_xport),
}
_NEW_STATA = re.compile(rb"<stata_dta><header><release>(?!117)")
_FAULTS = (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, LookupError)


def read_statistical(
    path: Path, suffix: str, options: ReadOptions
) -> tuple[pd.DataFrame, dict[str, pd.Series]]:
    """The cells, missing where the file declares them so, and the codes of labelled numbers."""
    program, _ = _READERS[suffix]
    frame, metadata = _read(path, suffix, options.encoding)
    check_width(frame.shape[1], path)
    columns, codes = {}, {}
    for name, cells in numbered(frame).items():
        stored = metadata.readstat_variable_types[name]
        if stored != "string":
            cells = pd.to_numeric(cells)
            cells = cells.astype(np.float32) if stored == "float" else cells
        labels = metadata.variable_value_labels.get(name)
        display = metadata.original_variable_types[name] or ""
        if stored != "string" and (moments := _moments(cells, display, program)) is not None:
            cells = moments
        elif labels:
            if stored != "string":
                cells = cells.mask(cells.isin(marked_numbers(tuple(options.missing or ()))))
                codes[name] = cells
            cells = _labelled(cells, labels, metadata.variable_measure.get(name) == "ordinal")
        columns[name] = cells
    return pd.DataFrame(columns), codes


def _read(path: Path, suffix: str, encoding: str | None) -> tuple[pd.DataFrame, Any]:
    (program, reader), raw = _READERS[suffix], read_bytes(path)

    def read(name: str | None) -> Any:
        spelt = name and codecs.lookup(name).name.replace("_", "-")  # as iconv knows it
        # The library's own conversion misses most date formats, and wraps durations at 24 hours.
        return reader(io.BytesIO(raw), encoding=spelt, disable_datetime_conversion=True)

    # Transport files, and Stata's before version 14, do not say how their text is encoded.
    is_silent = suffix == ".xpt" or (suffix == ".dta" and not _NEW_STATA.match(raw))
    try:
        frame, metadata = read(encoding or ("latin-1" if is_silent else None))
        if is_silent and not encoding and not (text := _all_text(frame, metadata)).isascii():
            is_utf8 = guess_bytes(text.encode("latin-1"))[1].startswith("utf-8")
            frame, metadata = read("utf-8" if is_utf8 else "cp1252")
    except _FAULTS as error:
        advice = f"try another encoding than {encoding}" if encoding else "give --encoding"
        raise ValueError(
            f"{path} is not a readable {program} file ({error}). Save it again or, if its text is "
            f"at fault, {advice}."
        ) from error
    return frame, metadata


def _all_text(frame: pd.DataFrame, metadata: Any) -> str:
    labels = (label for own in metadata.variable_value_labels.values() for label in own.values())
    written = [name for name, kind in metadata.readstat_variable_types.items() if kind == "string"]
    cells = (cell for name in written for cell in frame[name].dropna().unique())
    return "\n".join([*frame.columns, *labels, *cells, ""])


def _labelled(codes: pd.Series, labels: Mapping[Any, str], ordered: bool) -> pd.Series:
    """Categories in the order of their codes. A code with no label of its own shows its number."""
    is_text = codes.dtype.kind not in "iuf"
    declared: dict[Any, list[str]] = defaultdict(list)
    for code, label in labels.items():
        if isinstance(code, str) == is_text:  # Stata also labels its missing values, .a to .z
            # In single precision, 99999998 and 99999999 are one number.
            declared[float(np.float32(code)) if codes.dtype == np.float32 else code] += [label]
    every = pd.Series(sorted({*declared, *codes.dropna().unique().tolist()}), dtype=codes.dtype)
    bare = column_text(every).tolist()
    texts = [" or ".join(declared[c]).strip() or text for c, text in zip(every, bare, strict=True)]
    counts = Counter(texts)
    names = [t if counts[t] == 1 else f"{t} ({code})" for t, code in zip(texts, bare, strict=True)]
    positions = pd.Index(every).get_indexer(codes)
    return pd.Series(pd.Categorical.from_codes(positions, names, ordered), codes.index)


def _moments(cells: pd.Series, display: str, program: str) -> pd.Series | None:
    """The dates or durations that the numbers count, if their display format says so."""
    for pattern, (epoch, step) in _CLOCKS[program].items():
        if re.match(pattern, display):
            elapsed = _microseconds(cells, step)
            return pd.Series(elapsed if epoch is None else epoch + elapsed, cells.index)
    if period := re.match("%-?t([wmqh])", display):
        if period[1] == "w":  # Stata gives each year 52 weeks
            months, days = cells // 52 * 12, cells % 52 * 7
        else:
            months, days = cells.astype(float) * _MONTHS_IN_PERIOD[period[1]], 0 * cells
        starts = _1960.astype("datetime64[M]") + months.to_numpy(float).astype("m8[M]")
        return pd.Series(starts + _microseconds(days, DAY), cells.index)
    return None


def _microseconds(counts: pd.Series, step: float) -> Any:
    return np.round(counts.to_numpy(float) * (step * 1e6)).astype("timedelta64[us]")
