"""The columns of a Parquet file."""

import io
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from tutelage.io.formats import check_width, has_magic, numbered, read_bytes
from tutelage.preprocessing.frames import from_arrow

# What pandas and Dask call an index that had no name.
_UNNAMED_INDEXES = ("__index_level_", "__null_dask_index__")


def read_parquet(
    path: Path, groups: range | None = None, unread: Collection[str] = ()
) -> pd.DataFrame:
    """The stored columns in their stored types, with a named pandas index among them.

    The rows of some row `groups` keep the numbers that they have in the whole file.
    """
    with _opened(path) as file:
        names = [name for name in file.schema_arrow.names if name not in unread] if unread else None
        stored = file.read(names) if groups is None else file.read_row_groups(groups, names)
        total, skipped = file.metadata.num_rows, sum(_sizes(file)[: groups.start if groups else 0])
    check_width(stored.num_columns, path)
    metadata = stored.schema.pandas_metadata or {}
    types = {item.get("field_name"): item["numpy_type"] for item in metadata.get("columns", ())}
    columns = [
        _column(cells, str(types.get(name))).rename(name)
        for name, cells in zip(stored.column_names, stored.columns, strict=True)
        if not name.startswith(_UNNAMED_INDEXES)
    ]
    # pandas stores a range of whole numbers by its ends, and not as a column.
    taken = (None, *_UNNAMED_INDEXES, *stored.column_names)
    for index in metadata.get("index_columns", ()):
        if isinstance(index, dict) and index["name"] not in taken:
            values = pd.RangeIndex(index["start"], index["stop"], index["step"])
            if len(values) == total:
                own = values[skipped:][: stored.num_rows]
                columns.insert(0, pd.Series(own, name=str(index["name"])))
    cells = numbered(pd.concat(columns, axis=1) if columns else pd.DataFrame())
    return cells.set_axis(cells.index + skipped)


def group_sizes(path: Path) -> list[int]:
    """The rows in each row group, from the file's footer alone."""
    with _opened(path) as file:
        return _sizes(file)


def _sizes(file: pq.ParquetFile) -> list[int]:
    return [file.metadata.row_group(k).num_rows for k in range(file.num_row_groups)]


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    source = path if has_magic(path) else io.BytesIO(read_bytes(path))
    try:
        # In nanoseconds, Spark's timestamps would wrap around outside the years 1677 to 2262.
        with pq.ParquetFile(
            source, coerce_int96_timestamp_unit="us", page_checksum_verification=True
        ) as file:
            yield file
    except (pa.ArrowException, OSError, UnicodeError) as error:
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
