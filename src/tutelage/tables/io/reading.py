"""From a path to a `Table`, in the format that its suffix names."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from tutelage._progress import track
from tutelage.tables.io.delimited import read_delimited
from tutelage.tables.io.header import distinct_names, under_header
from tutelage.tables.io.parquet import read_parquet
from tutelage.tables.io.statistical import read_statistical
from tutelage.tables.io.workbook import read_workbook
from tutelage.tables.options import ReadOptions
from tutelage.tables.table import Table, uncompressed

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
STATA, SPSS = (".dta",), (".sav", ".zsav")


def read_table(path: Path, options: ReadOptions | None = None) -> Table:
    """Read a workbook, a Parquet, Stata or SPSS file, or else delimited text."""
    table = _read(path, uncompressed(path).suffix.lower(), options or ReadOptions())
    if table.cells.empty:
        raise ValueError(f"{path} has a header but no rows beneath it.")
    return table


def read_tables(paths: Sequence[Path], options: ReadOptions) -> list[Table]:
    """Read several files, none of them twice."""
    for path, count in Counter(path.resolve() for path in paths).items():
        if count > 1:
            raise ValueError(f"{path} is given twice, which would count its rows twice.")
    return [read_table(path, options) for path in track(paths, "Reading files")]


def _read(path: Path, suffix: str, options: ReadOptions) -> Table:
    if suffix in PARQUET:
        cells = read_parquet(path)
        names = distinct_names([name.strip() for name in cells.columns], path)
        return Table(path, cells.set_axis(names, axis=1), options)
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
