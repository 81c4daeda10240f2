"""File formats, one to a module, and what all their readers share."""

import gzip
import io
import zlib
from pathlib import Path

import pandas as pd

from tutelage import _limits as limits
from tutelage.io.table import uncompressed

SHEET_ROWS, SHEET_COLUMNS, CELL_CHARACTERS = 1_048_576, 16_384, 32_767
# Tables pack by a factor of 5 to 50. A small file that packs far better could fill the memory.
FREELY_UNPACKED, MOST_PACKING = 256 * 2**20, 200


def read_bytes(path: Path) -> bytes:
    """The file's contents, decompressed if its name ends in `.gz`."""
    raw = path.read_bytes()
    if uncompressed(path) == path:
        return raw
    unpacked = io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(raw)) as packed:
            while unpacked.write(packed.read(2**24)):
                check_unpacked(unpacked.tell(), len(raw), path, "Unpack it, and give that file.")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path} is not a whole gzip file ({error}).") from error
    return unpacked.getvalue()


def check_unpacked(size: int, packed: int, path: Path, advice: str) -> None:
    if size > max(FREELY_UNPACKED, MOST_PACKING * packed):
        raise ValueError(
            f"{path} unpacks to over {FREELY_UNPACKED // 2**20} MiB and over {MOST_PACKING} times "
            f"its size, which is the limit. {advice}"
        )


def numbered(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))


def check_width(columns: int, path: Path) -> None:
    if columns > SHEET_COLUMNS:
        advice = "A table has a row for each case and a column for each feature."
        limits.require_at_most(columns, SHEET_COLUMNS, f"columns in {path}", advice)
