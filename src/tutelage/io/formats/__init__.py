"""File formats, one to a module; and what they share: a file's bytes, and a folder's files."""

import gzip
import io
import re
import zlib
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

import pandas as pd

from tutelage import _limits as limits
from tutelage._words import listed
from tutelage.io.table import uncompressed

SHEET_ROWS, SHEET_COLUMNS, CELL_CHARACTERS = 1_048_576, 16_384, 32_767
# Tables pack by a factor of 5 to 50. A small file that packs far better could fill the memory.
FREELY_UNPACKED, MOST_PACKING = 256 * 2**20, 200

NO_VALUE = "__HIVE_DEFAULT_PARTITION__"  # names the subfolder of the rows where a key is missing

# These keep removed rows in their files, and a log of which files count.
_LOGS = {"Delta": "_delta_log", "Hudi": ".hoodie", "Iceberg": "metadata/*.metadata.json"}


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


def is_parquet(path: Path) -> bool:
    """By its name or, since Hive gives its files no suffix, by its first bytes."""
    is_named = re.search(r"(?i)\.(parquet|pq)(\.gz|\.gzip|\.snappy)?$", path.name)
    return bool(is_named) or has_magic(path)


def has_magic(path: Path) -> bool:
    if not path.is_file():  # what is read from a pipe cannot be read again
        return False
    with path.open("rb") as stream:
        return stream.read(4) == b"PAR1"


def files_of(path: Path) -> list[Path]:
    """The file itself, or a folder's."""
    return parquet_files(path) if path.is_dir() else [path]


def parquet_files(folder: Path) -> list[Path]:
    """Those at any depth, but not the hidden files and the notes that writers leave beside them."""
    from pyarrow import fs

    entries = fs.LocalFileSystem().get_file_info(fs.FileSelector(str(folder), recursive=True))
    shown = [entry for entry in entries if not _is_hidden(Path(entry.path).relative_to(folder))]
    folders = [folder, *(Path(entry.path) for entry in shown if not entry.is_file)]
    _check_no_log([*folders, *folder.resolve().parents])
    # Arrow leaves out a link that leads nowhere, such as to a drive that is not mounted.
    for link in (path for own in folders for path in own.iterdir() if not path.exists()):
        if not _is_hidden(link.relative_to(folder)):
            raise ValueError(f"{link} is a link that leads nowhere. Mend it, or remove it.")
    filled = sorted(Path(entry.path) for entry in shown if entry.size)
    if found := list(filter(is_parquet, filled)):
        return found
    raise ValueError(f"{folder} holds no Parquet files. Give a folder of them, or name each file.")


def keys_of(path: Path, folder: Path) -> dict[str, str]:
    """The columns that a file's subfolders give, as in `site=north/part-0.parquet`."""
    pairs = (name.partition("=") for name in path.relative_to(folder).parts[:-1])
    return {
        unquote(key): "" if value == NO_VALUE else unquote(value)
        for key, equals, value in pairs
        if key and equals
    }


def check_alike(files: Sequence[tuple[Path, Sequence[str]]]) -> None:
    """Refuse files, each given with the names of its columns, that cannot be one table."""
    (first, expected), *others = files
    for path, names in others:
        lacking, extra = sorted({*expected} - {*names}), sorted({*names} - {*expected})
        faults = [f"lacks {listed(lacking)}"] if lacking else []
        faults += [f"also has {listed(extra)}"] if extra else []
        if faults:
            raise ValueError(
                f"The columns of {path} differ from those of {first}: it {', and '.join(faults)}. "
                "Give every file the same columns, or move this one away."
            )


def _is_hidden(path: Path) -> bool:
    return any(name.startswith((".", "_")) and "=" not in name for name in path.parts)


def _check_no_log(folders: Sequence[Path]) -> None:
    for kind, log in _LOGS.items():
        if table := next((folder for folder in folders if any(folder.glob(log))), None):
            raise ValueError(
                f"{table} holds a table in the {kind} format, whose files include rows that were "
                "removed. Export its current rows as plain Parquet."
            )
