"""The cells of a delimited file, a workbook or a Parquet file, with rows numbered from 1."""

import csv
import gzip
import io
import zlib
from collections.abc import Iterator
from itertools import islice, zip_longest
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from charset_normalizer import from_bytes
from clevercsv import Detector
from python_calamine import CalamineError, CalamineWorkbook

from tutelage import _limits as limits
from tutelage._words import listed, notice, quoted, suggestion
from tutelage.preprocessing.text_matching import match
from tutelage.tables.table import TEXT, Dialect, uncompressed

ENCODINGS = ("utf_8", "utf_16", "cp1252")
SEPARATORS = (",", ";", "\t", "|")
SNIFFED_CHARACTERS = 20_000
SHEET_ROWS, SHEET_COLUMNS, CELL_CHARACTERS = 1_048_576, 16_384, 32_767
# Rows pass through Python strings this many at a time, on their way to compact Arrow columns.
BATCH_ROWS = 20_000


def read_delimited(
    path: Path, encoding: str | None, header_row: int | None
) -> tuple[pd.DataFrame, Dialect]:
    """Every cell as text. A cell past the end of its row is NA; an empty one is ""."""
    raw = _read_bytes(path)
    encoding = encoding or _detect_encoding(raw, path)
    try:
        with io.TextIOWrapper(io.BytesIO(raw), encoding, newline="") as stream:
            start = 1 if stream.read(1) == "\ufeff" else 0
            lines = _rewound(stream, start).readlines(SNIFFED_CHARACTERS)
            separator = _detect_separator(lines[(header_row or 1) - 1 :] or lines)
            rows = _records(_rewound(stream, start), separator, path)
            batches = iter(lambda: list(islice(rows, BATCH_ROWS)), [])
            frames = [_padded(batch) for batch in batches]
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"{path} cannot be read as {encoding} ({error}). Name its encoding with --encoding, "
            "or save it as CSV UTF-8."
        ) from error
    grid = pd.concat(frames) if frames else pd.DataFrame()
    marked = "utf-8" if raw.isascii() or (encoding == "utf_8" and not start) else "utf-8-sig"
    return _numbered(grid), Dialect(separator, marked)


def read_workbook(path: Path, sheet: str | None) -> pd.DataFrame:
    """One sheet's cells, as text, numbers, dates and booleans."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(_read_bytes(path)))
        name = _choose_sheet(book.sheet_names, sheet, path)
        rows = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
    except CalamineError as error:
        raise ValueError(
            f"{path} is not a workbook that can be read ({error}). Save it again as xlsx or CSV, "
            "without a password."
        ) from error
    grid = _numbered(pd.DataFrame(rows, dtype=object))
    if sheet is None and len(book.sheet_names) > 1:
        others = f"choose one of {listed(book.sheet_names[1:])} with --sheet"
        if (grid.ne("").sum(axis=1) > 1).sum() < 2:
            raise ValueError(f"{path}: the first sheet, {quoted(name)}, holds no table; {others}.")
        notice(f"{path}: reading the first sheet, {quoted(name)}. For another, {others}.")
    return grid


def read_parquet(path: Path) -> pd.DataFrame:
    """The stored columns in their stored types, with a named index among them."""
    try:
        stored = pq.ParquetFile(io.BytesIO(_read_bytes(path))).read()
    except (pa.ArrowException, UnicodeError) as error:
        raise ValueError(f"{path} is not a readable Parquet file ({error}).") from error
    _check_width(stored.num_columns, path)
    kept = [not name.startswith("__index_level_") for name in stored.column_names]
    frame = stored.to_pandas(ignore_metadata=True, integer_object_nulls=True)
    return _numbered(frame.loc[:, kept])


def _check_width(columns: int, path: Path) -> None:
    if columns > SHEET_COLUMNS:
        advice = "A table has a row for each case and a column for each feature."
        limits.require_at_most(columns, SHEET_COLUMNS, f"columns in {path}", advice)


def _numbered(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))


def _read_bytes(path: Path) -> bytes:
    raw = path.read_bytes()
    try:
        return raw if uncompressed(path) == path else gzip.decompress(raw)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path} is not a whole gzip file ({error}).") from error


def _detect_encoding(raw: bytes, path: Path) -> str:
    # The limit on oddness is lifted, since a table is far from prose.
    matches = from_bytes(raw, cp_isolation=list(ENCODINGS), threshold=1e9)
    fitting = {name for found in matches for name in found.could_be_from_charset}
    encoding = next((name for name in ENCODINGS if name in fitting), "utf_8")
    if encoding == "cp1252":
        notice(f"{path} is read as Windows-1252. If letters come out wrong, give --encoding.")
    return encoding


def _detect_separator(lines: list[str]) -> str:
    sample = "\n".join(line.rstrip("\r\n") for line in lines).replace("\0", "").strip("\n")
    present = [separator for separator in SEPARATORS if separator in sample]
    dialect = Detector().detect(sample, delimiters=present) if len(present) > 1 else None
    return str((dialect and dialect.delimiter) or next(iter(present), ","))


def _rewound(stream: io.TextIOBase, start: int) -> io.TextIOBase:
    stream.seek(0)
    stream.read(start)
    return stream


def _records(stream: io.TextIOBase, separator: str, path: Path) -> Iterator[list[str]]:
    row = 1
    try:
        for record in csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=True):
            _check_width(len(record), path)
            yield record
            row += 1
    except csv.Error as error:
        raise ValueError(
            f"{path}, row {row}: a quote is not closed at the end of its cell ({error}). "
            'Close it, and write a quote inside quoted text twice ("").'
        ) from error


def _padded(rows: list[list[str]]) -> pd.DataFrame:
    columns = (pd.array(pa.array(cells, pa.string()), TEXT) for cells in zip_longest(*rows))
    return pd.DataFrame(dict(enumerate(columns)), index=range(len(rows)))


def _choose_sheet(names: list[str], wanted: str | None, path: Path) -> str:
    if wanted is None:
        return names[0]
    if found := match([wanted], names):
        return found[wanted]
    raise ValueError(f"{path} has no sheet {quoted(wanted)}. {suggestion(wanted, names)}")
