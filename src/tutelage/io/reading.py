"""From a path to a `Table`, in the format that its suffix names."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from tutelage._progress import track
from tutelage.io.formats.delimited import read_delimited
from tutelage.io.formats.header import distinct_names, under_header
from tutelage.io.formats.parquet import (
    PARQUET,
    check_alike,
    files_of,
    keys_of,
    parquet_files,
    read_parquet,
)
from tutelage.io.formats.statistical import read_statistical
from tutelage.io.formats.workbook import read_workbook
from tutelage.io.options import ReadOptions
from tutelage.io.table import Table, uncompressed

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
STATA, SPSS = (".dta",), (".sav", ".zsav")


def read_table(path: Path, options: ReadOptions | None = None) -> Table:
    """Read a workbook, a Parquet, Stata or SPSS file, or else delimited text."""
    table = _read(path, uncompressed(path).suffix.lower(), options or ReadOptions())
    if table.cells.empty:
        raise ValueError(f"{path} has a header but no rows beneath it.")
    return table


def read_tables(paths: Sequence[Path], options: ReadOptions) -> list[Table]:
    """Read several files, or folders of Parquet files, none of them twice."""
    check_distinct([file for path in paths for file in files_of(path)])
    tables = []
    for path in track(paths, "Reading files"):
        tables += _read_folder(path, options) if path.is_dir() else [read_table(path, options)]
    return tables


def check_distinct(files: Sequence[Path]) -> None:
    for path, count in Counter(path.resolve() for path in files).items():
        if count > 1:
            raise ValueError(f"{path} is given twice, which would count its rows twice.")


def read_parquet_table(
    path: Path, options: ReadOptions, keys: Mapping[str, str], groups: range | None = None
) -> Table:
    """`keys` are the columns that its subfolders give, unless it holds them itself."""
    cells = read_parquet(path, groups)
    names = distinct_names([name.strip() for name in cells.columns], path)
    given = {key: value for key, value in keys.items() if key not in names}
    return Table(path, cells.set_axis(names, axis=1).assign(**given), options)


def _read_folder(folder: Path, options: ReadOptions) -> list[Table]:
    files = track(parquet_files(folder), "Reading a folder")
    tables = [read_parquet_table(file, options, keys_of(file, folder)) for file in files]
    check_alike([(table.path, table.names) for table in tables])
    if filled := [table for table in tables if not table.cells.empty]:
        return filled
    raise ValueError(f"The files in {folder} have no rows.")


def _read(path: Path, suffix: str, options: ReadOptions) -> Table:
    if suffix in PARQUET:
        return read_parquet_table(path, options, {})
    if suffix in STATA + SPSS:
        cells, codes = read_statistical(path, suffix in STATA, options)
        return Table(path, cells, options, codes=codes)
    if suffix in WORKBOOKS:
        grid, merged = read_workbook(path, options.sheet)
        header_row, cells = under_header(grid, path, options.header_row, merged)
        return Table(path, cells, options, header_row)
    grid, dialect = read_delimited(path, options.encoding, options.header_row)
    header_row, cells = under_header(grid, path, options.header_row)
    return Table(path, cells, options, header_row, dialect)
