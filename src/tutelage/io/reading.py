"""From a path to a `Table`, in the format that its suffix names.

Each format's libraries are imported only when a file needs them.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from tutelage._progress import track
from tutelage.io import ReadOptions
from tutelage.io.formats import check_alike, files_of, is_parquet, keys_of
from tutelage.io.formats.header import distinct_names, under_header
from tutelage.io.table import Table, uncompressed

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
STATISTICAL = (".dta", ".sav", ".zsav", ".sas7bdat", ".xpt")


def read_table(path: Path, options: ReadOptions | None = None) -> Table:
    """Read a workbook, a Parquet, Stata, SPSS or SAS file, or else delimited text."""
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
    path: Path,
    options: ReadOptions,
    keys: Mapping[str, str],
    groups: range | None = None,
    unread: Collection[str] = (),
) -> Table:
    """`keys` are the columns that its subfolders give, unless it holds them itself."""
    from tutelage.io.formats.parquet import read_parquet

    cells = read_parquet(path, groups, unread)
    names = distinct_names([name.strip() for name in cells.columns], path)
    given = {key: value for key, value in keys.items() if key not in names}
    return Table(path, cells.set_axis(names, axis=1).assign(**given), options)


def _read_folder(folder: Path, options: ReadOptions) -> list[Table]:
    files = track(files_of(folder), "Reading a folder")
    tables = [read_parquet_table(file, options, keys_of(file, folder)) for file in files]
    check_alike([(table.path, table.names) for table in tables])
    if filled := [table for table in tables if not table.cells.empty]:
        return filled
    raise ValueError(f"The files in {folder} have no rows.")


def _read(path: Path, suffix: str, options: ReadOptions) -> Table:
    if is_parquet(path):
        return read_parquet_table(path, options, {})
    if suffix in STATISTICAL:
        from tutelage.io.formats.statistical import read_statistical

        cells, codes = read_statistical(path, suffix, options)
        return Table(path, cells, options, codes=codes)
    if suffix in WORKBOOKS:
        from tutelage.io.formats.workbook import read_workbook

        return under_header(read_workbook(path, options.sheet), path, options)
    from tutelage.io.formats.delimited import read_delimited

    grid, dialect = read_delimited(path, options.encoding, options.header_row)
    return under_header(grid, path, options, dialect)
