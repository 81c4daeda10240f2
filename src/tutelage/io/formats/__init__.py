"""File formats, one to a module, and what all their readers share."""

import gzip
import zlib
from pathlib import Path

import pandas as pd

from tutelage import _limits as limits
from tutelage.io.table import uncompressed

SHEET_ROWS, SHEET_COLUMNS, CELL_CHARACTERS = 1_048_576, 16_384, 32_767


def read_bytes(path: Path) -> bytes:
    """The file's contents, decompressed if its name ends in `.gz`."""
    raw = path.read_bytes()
    try:
        return raw if uncompressed(path) == path else gzip.decompress(raw)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path} is not a whole gzip file ({error}).") from error


def numbered(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))


def check_width(columns: int, path: Path) -> None:
    if columns > SHEET_COLUMNS:
        advice = "A table has a row for each case and a column for each feature."
        limits.require_at_most(columns, SHEET_COLUMNS, f"columns in {path}", advice)
