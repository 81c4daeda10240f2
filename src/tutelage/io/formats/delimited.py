"""The cells of a CSV or TSV file."""

import codecs
import csv
import io
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice, zip_longest
from pathlib import Path

import pandas as pd
import pyarrow as pa
from charset_normalizer import from_bytes
from clevercsv import Detector

from tutelage._words import notice
from tutelage.io.formats import check_width, numbered, read_bytes
from tutelage.io.table import TEXT, Dialect

ENCODINGS = ("utf_8", "utf_16", "cp1252")
SEPARATORS = (",", ";", "\t", "|")
SNIFFED_CHARACTERS = 20_000
# Rows pass through Python strings this many at a time, on their way to compact Arrow columns.
BATCH_ROWS = 20_000
LONGEST_CELL = 2**31 - 1
# Some exports leave a stray NUL. A file with a larger share than this is not 8-bit text.
MOST_NULS = 0.05


def read_delimited(
    path: Path, encoding: str | None, header_row: int | None
) -> tuple[pd.DataFrame, Dialect]:
    """Every cell as text. A cell past the end of its row is NA; an empty one is ""."""
    raw = read_bytes(path)
    if encoding is None:
        _check_is_text(raw, path)
        encoding = _detect_encoding(raw, path)
    try:
        with io.TextIOWrapper(io.BytesIO(raw), encoding, newline="") as stream, _long_cells():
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
    return numbered(grid), Dialect(separator, marked)


def _check_is_text(raw: bytes, path: Path) -> None:
    """UTF-16 with no byte-order mark would pass for UTF-8, with a NUL beside each letter."""
    start = raw[:SNIFFED_CHARACTERS].rstrip(b"\0")
    is_marked = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if not is_marked and start.count(0) > max(2, MOST_NULS * len(start)):
        order = "be" if start[::2].count(0) > start[1::2].count(0) else "le"
        raise ValueError(
            f"{path} is full of NUL bytes. If it is UTF-16 with no byte-order mark, give "
            f"--encoding utf-16-{order}, or save it as CSV UTF-8. If it is not text, give it the "
            "suffix of its format, such as .xlsx."
        )


def _detect_encoding(raw: bytes, path: Path) -> str:
    # The detector's threshold suits prose, and would reject many tables.
    matches = from_bytes(raw, cp_isolation=list(ENCODINGS), threshold=1e9)
    fitting = {name for found in matches for name in found.could_be_from_charset}
    encoding = next((name for name in ENCODINGS if name in fitting), "utf_8")
    if encoding == "cp1252":
        notice(f"{path} is read as Windows-1252. If letters come out wrong, give --encoding.")
    return encoding


def _detect_separator(lines: list[str]) -> str:
    sample = "\n".join(line.rstrip("\r\n") for line in lines).replace("\0", "").strip("\n")
    present = [separator for separator in SEPARATORS if separator in sample]
    if len(sample) > 2 * SNIFFED_CHARACTERS and "\n" in sample:  # the last line is very long
        sample = sample.rpartition("\n")[0]
    dialect = Detector().detect(sample, delimiters=present) if len(present) > 1 else None
    return str((dialect and dialect.delimiter) or next(iter(present), ","))


def _rewound(stream: io.TextIOBase, start: int) -> io.TextIOBase:
    stream.seek(0)
    stream.read(start)
    return stream


@contextmanager
def _long_cells() -> Iterator[None]:
    """The csv module's limit on a cell is a global setting, so it is put back afterwards."""
    previous = csv.field_size_limit(LONGEST_CELL)
    try:
        yield
    finally:
        csv.field_size_limit(previous)


def _records(stream: io.TextIOBase, separator: str, path: Path) -> Iterator[list[str]]:
    row = 1
    try:
        for record in csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=True):
            check_width(len(record), path)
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
