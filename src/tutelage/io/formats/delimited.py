"""The cells of a CSV or TSV file."""

import csv
import io
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
from ftfy import guess_bytes

from tutelage._words import notice
from tutelage.io.formats import check_width, read_bytes
from tutelage.io.formats.header import Grid
from tutelage.io.table import TEXT, Dialect

SEPARATORS = (",", ";", "\t", "|")
SNIFFED_CHARACTERS = 20_000
# Rows pass through Python strings this many at a time, on their way to compact Arrow arrays.
BATCH_ROWS = 20_000
LONGEST_CELL = 2**31 - 1

_GUESSES = {"sloppy-windows-1252": "Windows-1252", "macroman": "Mac Roman"}
_ROWS = pa.large_list(pa.large_string())


def read_delimited(
    path: Path, encoding: str | None, header_row: int | None
) -> tuple[Grid, Dialect]:
    """Every cell as text."""
    raw = read_bytes(path)
    utf8 = _as_utf8(raw, encoding, path)
    stream = io.TextIOWrapper(io.BytesIO(utf8), "utf-8", newline="")
    lines = stream.readlines(SNIFFED_CHARACTERS)
    if lines and "\0" in lines[0].strip("\0\r\n"):
        raise ValueError(
            f"{path} starts with NUL bytes. If it is UTF-16 with no byte-order mark, give "
            "--encoding utf-16-le or --encoding utf-16-be. If it is not text, give it the suffix "
            "of its format, such as .xlsx."
        )
    separator = _detect_separator(lines[(header_row or 1) - 1 :] or lines)
    stream.seek(0)
    records = _records(stream, separator, path)
    batches = iter(lambda: list(islice(records, BATCH_ROWS)), [])
    rows = pa.chunked_array([pa.array(batch, _ROWS) for batch in batches], _ROWS)
    rows = rows.combine_chunks()
    grid = Grid(pd.Series(rows.flatten(), dtype=TEXT), rows.value_lengths().to_numpy())
    return grid, Dialect(separator, "utf-8" if utf8 == raw else "utf-8-sig")


def _as_utf8(raw: bytes, encoding: str | None, path: Path) -> bytes:
    try:
        text, used = (raw.decode(encoding), "") if encoding else guess_bytes(raw)
        utf8 = text.removeprefix("\ufeff").encode()
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"{path} cannot be read as {encoding or 'text'} ({error}). Name its encoding with "
            "--encoding, or save it as CSV UTF-8."
        ) from error
    if used in _GUESSES:
        notice(f"{path} is read as {_GUESSES[used]}. If letters come out wrong, give --encoding.")
    return utf8


def _detect_separator(lines: list[str]) -> str:
    sample = "\n".join(line.rstrip("\r\n") for line in lines).replace("\0", "").strip("\n")
    present = [separator for separator in SEPARATORS if separator in sample] or [","]
    if len(present) == 1:
        return present[0]
    from clevercsv import Detector

    if len(sample) > 2 * SNIFFED_CHARACTERS and "\n" in sample:  # the last line is very long
        sample = sample.rpartition("\n")[0]
    dialect = Detector().detect(sample, delimiters=present)
    return str((dialect and dialect.delimiter) or present[0])


def _records(stream: io.TextIOBase, separator: str, path: Path) -> Iterator[list[str]]:
    # The limit on a cell is a global setting, so it is put back afterwards.
    row, limit = 1, csv.field_size_limit(LONGEST_CELL)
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
    finally:
        csv.field_size_limit(limit)
