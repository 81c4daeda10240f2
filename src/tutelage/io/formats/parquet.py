"""Parquet files, and folders of them that together are one table."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from tutelage._words import listed
from tutelage.io.formats import check_width, numbered, read_bytes
from tutelage.preprocessing.frames import from_arrow

PARQUET = (".parquet", ".pq")
NO_VALUE = "__HIVE_DEFAULT_PARTITION__"  # names the subfolder of the rows where a key is missing


def read_parquet(path: Path, groups: range | None = None) -> pd.DataFrame:
    """The stored columns in their stored types, with a named pandas index among them.

    The rows of some row `groups` keep the numbers that they have in the whole file.
    """
    with _opened(path, io.BytesIO(read_bytes(path)) if groups is None else path) as file:
        stored = file.read() if groups is None else file.read_row_groups(groups)
        total, skipped = file.metadata.num_rows, sum(_sizes(file)[: groups.start if groups else 0])
    check_width(stored.num_columns, path)
    metadata = stored.schema.pandas_metadata or {}
    types = {item.get("field_name"): item["numpy_type"] for item in metadata.get("columns", ())}
    columns = [
        _column(cells, str(types.get(name))).rename(name)
        for name, cells in zip(stored.column_names, stored.columns, strict=True)
        if not name.startswith("__index_level_")
    ]
    # pandas stores a range of whole numbers by its ends, and not as a column.
    for index in metadata.get("index_columns", ()):
        if isinstance(index, dict) and index["name"] not in (None, *stored.column_names):
            values = pd.RangeIndex(index["start"], index["stop"], index["step"])
            if len(values) == total:
                own = values[skipped:][: stored.num_rows]
                columns.insert(0, pd.Series(own, name=str(index["name"])))
    cells = numbered(pd.concat(columns, axis=1) if columns else pd.DataFrame())
    return cells.set_axis(cells.index + skipped)


def group_sizes(path: Path) -> list[int]:
    """The rows in each row group, from the file's footer alone."""
    with _opened(path, path) as file:
        return _sizes(file)


def _sizes(file: pq.ParquetFile) -> list[int]:
    return [file.metadata.row_group(k).num_rows for k in range(file.num_row_groups)]


@contextmanager
def _opened(path: Path, source: Path | io.BytesIO) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(source) as file:
            yield file
    except (pa.ArrowException, UnicodeError) as error:
        if "more than 64 bits" in str(error):
            raise ValueError(
                f"{path} has a column of 128-bit integers (Int128), which cannot be read. Save "
                "it as Int64, or as text if it holds ids."
            ) from error
        raise ValueError(f"{path} is not a readable Parquet file ({error}).") from error


def _column(cells: pa.ChunkedArray, pandas_type: str) -> pd.Series:
    """Periods are stored as counts from 1970 and intervals as pairs, with their type apart."""
    if pandas_type.startswith(("period[", "interval[")):
        return pd.Series(pd.api.types.pandas_dtype(pandas_type).__from_arrow__(cells))
    return from_arrow(cells)


def files_of(path: Path) -> list[Path]:
    """The file itself, or a folder's."""
    return parquet_files(path) if path.is_dir() else [path]


def parquet_files(folder: Path) -> list[Path]:
    """Those at any depth, but not the hidden files and the notes that writers leave beside them."""
    found = [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in PARQUET
        and not any(map(_is_hidden, path.relative_to(folder).parts))
        and not path.is_dir()
    ]
    if not found:
        raise ValueError(
            f"{folder} holds no Parquet files (.parquet or .pq). Give a folder of them, or name "
            "each file."
        )
    return found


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


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "_")) and "=" not in name
