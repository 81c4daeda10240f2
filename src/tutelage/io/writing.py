"""Writing a table whole or not at all, so that users' text stays text."""

import gzip
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime
from itertools import chain, count
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from tutelage._files import replacing
from tutelage._words import counted, listed, notice, quoted
from tutelage.io import DecimalMark
from tutelage.io.formats import SHEET_ROWS
from tutelage.io.numbers import decimal_mark
from tutelage.io.table import TEXT, Dialect, Table, column_text, uncompressed
from tutelage.parsing.text import FORMULA_START, looks_like_number

TEXT_FORMATS = (".csv", ".tsv", ".txt")
TYPED_FORMATS = (".xlsx", ".parquet")
# Each chunk of a text file costs a little for every column, so wide tables need large ones.
CHUNK_CELLS = 2_000_000


def check_format(path: Path, rows: int = 0) -> None:
    """Refuse a path whose suffix names no format that can hold this many rows."""
    if not names_a_table(path):
        raise ValueError(f"{path} must end in .csv, .tsv (either may add .gz), .xlsx or .parquet.")
    if path.suffix.lower() == ".xlsx" and rows >= SHEET_ROWS:
        raise ValueError(f"{path}: {rows:,} rows do not fit on a sheet. Write .csv or .parquet.")


def names_a_table(path: Path) -> bool:
    """Whether the suffix is that of a format that can be written."""
    return is_typed(path) or uncompressed(path).suffix.lower() in TEXT_FORMATS


def is_typed(path: Path) -> bool:
    """Whether the format tells numbers from text."""
    return path.suffix.lower() in TYPED_FORMATS


def with_columns(frame: pd.DataFrame, added: Mapping[str, Any]) -> pd.DataFrame:
    """Append columns, under numbered names if the user's own columns have those names."""
    endings = chain([""], (f"_{number}" for number in count(2)))
    ending = next(e for e in endings if not any(name + e in frame for name in added))
    if ending:
        taken = listed(name for name in added if name in frame)
        notice(f"The input already has {taken}, so the new columns end in {quoted(ending)}.")
    return pd.concat([frame, pd.DataFrame(added, index=frame.index).add_suffix(ending)], axis=1)


def write_table(
    frame: pd.DataFrame, path: Path, *, escape: bool = True, like: Table | None = None
) -> None:
    """Write in the format that the suffix names; a text file follows the dialect of `like`."""
    check_format(path, len(frame))
    frame = frame.rename(columns=str)
    with replacing(path) as stream:
        if path.suffix.lower() == ".xlsx":
            from tutelage.io.formats.workbook import workbook_bytes

            stream.write(workbook_bytes(frame, path))
        elif path.suffix.lower() == ".parquet":
            frame.apply(_one_type).to_parquet(stream, index=False)
        elif uncompressed(path) == path:
            _write_text(frame, stream, path, escape, like)
        else:
            with gzip.GzipFile("", "wb", compresslevel=6, fileobj=stream, mtime=0) as packed:
                _write_text(frame, packed, path, escape, like)


def csv_bytes(frame: pd.DataFrame) -> bytes:
    """The frame as a CSV file that a spreadsheet opens as UTF-8, and in which it runs nothing."""
    safe, _ = _escaped(frame.rename(columns=str).apply(_text_unless_numbers))
    return str(safe.to_csv(index=False, lineterminator="\r\n")).encode("utf-8-sig", "replace")


def _write_text(
    frame: pd.DataFrame,
    stream: BinaryIO | gzip.GzipFile,
    path: Path,
    escape: bool,
    like: Table | None,
) -> None:
    dialect = like.dialect if like and like.dialect else Dialect()
    separator = "," if dialect.separator == "\t" else dialect.separator
    if uncompressed(path).suffix.lower() == ".tsv":
        separator = "\t"
    decimal = (like and like.dialect and decimal_mark(like)) or DecimalMark.POINT
    frame = frame.apply(_text_unless_numbers)
    frame, found = _escaped(frame) if escape else (frame, [])
    if found:
        notice(
            f"{path}: put an apostrophe before {counted(len(found), 'cell')} that a spreadsheet "
            f"would run as a formula, such as {quoted(found[0])}. --no-escape turns this off."
        )
    frame.to_csv(
        stream,
        index=False,
        sep=separator,
        decimal=decimal.value,
        encoding=dialect.encoding,
        chunksize=CHUNK_CELLS // frame.shape[1] + 1,
        # The csv module quotes a carriage return only if the line end has one.
        lineterminator="\r\n",
    )


def _text_unless_numbers(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "iuf":
        return column
    if pd.api.types.is_object_dtype(column):
        return column_text(column).mask(column.map(lambda cell: isinstance(cell, str)), column)
    return column.astype(TEXT)


def _escaped(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The frame with an apostrophe before each text that a spreadsheet would run, and those."""
    safe = frame.set_axis(range(frame.shape[1]), axis=1)
    texts = safe.select_dtypes(exclude="number")
    header = pd.Series(frame.columns, dtype=TEXT)
    found = header[_would_run(header)].tolist()
    if not texts.empty:
        # One operation on all the cells costs far less than one on each column of a wide table.
        cells = pd.concat([column for _, column in texts.items()], ignore_index=True)
        cells = cells.set_axis(np.arange(texts.shape[1]).repeat(len(texts)))
        running = cells[_would_run(cells)]
        found += running.tolist()
        for position in texts.columns[running.index.unique()]:
            safe[position] = _with_apostrophes(safe[position])
    return safe.set_axis(_with_apostrophes(header), axis=1), found


def _with_apostrophes(text: pd.Series) -> pd.Series:
    return text.mask(_would_run(text), "'" + text)


def _would_run(text: pd.Series) -> NDArray[np.bool_]:
    starts = np.array(text.str.match(f" *{FORMULA_START}.|[\t\r]").fillna(False), dtype=bool)
    starts[starts] = ~looks_like_number(text[starts].str.strip()).to_numpy()
    return starts


def _one_type(column: pd.Series) -> pd.Series:
    """Parquet cannot hold a column in which a sheet mixed numbers and text."""
    if not pd.api.types.is_object_dtype(column):
        return column
    column = column.mask(column.map(lambda cell: isinstance(cell, str) and not cell))
    if {date, datetime} <= set(map(type, column)):  # a sheet gives midnight as a plain date
        column = column.map(lambda cell: pd.Timestamp(cell) if type(cell) is date else cell)
    if pd.api.types.infer_dtype(column) not in ("mixed", "mixed-integer"):
        with suppress(pa.ArrowException, OverflowError):  # as from long ids beside fractions
            pa.array(column, from_pandas=True)
            return column
    return _text_unless_numbers(column).mask(column.isna())
