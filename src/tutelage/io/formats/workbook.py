"""Workbooks: the cells of one sheet, and a frame as a sheet that holds no formula or link."""

import io
import warnings
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from itertools import chain, islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import fromstring
from zipfile import BadZipFile, ZipFile, is_zipfile

import numpy as np
import pandas as pd
import xlsxwriter
from openpyxl import load_workbook
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum
from xlsxwriter.utility import xl_rowcol_to_cell

from tutelage._words import counted, listed, notice, quoted, suggestion
from tutelage.io.formats import CELL_CHARACTERS, SHEET_COLUMNS, check_unpacked, read_bytes
from tutelage.io.formats.header import Grid, Span
from tutelage.io.numbers import EXACT_DIGITS
from tutelage.io.table import cell_text
from tutelage.parsing.text import match

# A sheet is held as a rectangle, which may have this many cells more than its file has bytes.
MOST_EMPTY_CELLS = 10_000_000
PREVIEWED_CELLS = 10_000
# Spreadsheets count days from 1900, and disagree on its first two months.
FIRST_DAY = date(1900, 3, 1)

_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_TIME_FORMATS = {
    datetime: "yyyy-mm-dd hh:mm:ss",
    date: "yyyy-mm-dd",
    time: "hh:mm:ss",
    timedelta: "[h]:mm:ss",
}


def read_workbook(path: Path, sheet: str | None) -> Grid:
    """A sheet's cells, as text, numbers, dates and booleans, and its merged ranges."""
    raw = read_bytes(path)
    file, most_cells = io.BytesIO(raw), MOST_EMPTY_CELLS + len(raw)
    try:
        members = (
            {m.filename: m.file_size for m in ZipFile(file).infolist()} if is_zipfile(file) else {}
        )
        check_unpacked(sum(members.values()), len(raw), path, "Save it as CSV.")
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        name, *others = _visible_sheets(book) if sheet is None else [_find(book, sheet, path)]
        preview = _preview(file, name, most_cells)
        _check_extent([(cell.row - 1, cell.column - 1) for cell in preview], most_cells, path)
        contents = book.get_sheet_by_name(name)
        _check_extent([contents.end or (0, 0)], most_cells, path)
        rows = contents.to_python(skip_empty_area=False)
    except (CalamineError, BadZipFile) as error:
        raise ValueError(
            f"{path} is not a workbook that can be read ({error}). Save it again as xlsx or CSV, "
            "without a password."
        ) from error
    spans = [
        Span(top + 1, bottom + 1, left, right)
        for (top, left), (bottom, right) in contents.merged_cell_ranges or ()
    ]
    if "content.xml" in members:
        spans += _merged_in_ods(file, name)
    cells = pd.Series(list(chain.from_iterable(rows)), dtype=object)
    grid = Grid(cells, np.array(list(map(len, rows))), spans)
    if others:
        advice = f"choose one of {listed(others)} with --sheet"
        if (grid.filled.sum(axis=1) > 1).sum() < 2:
            raise ValueError(f"{path}: the first sheet, {quoted(name)}, holds no table; {advice}.")
        notice(f"{path}: reading the first sheet, {quoted(name)}. For another, {advice}.")
    _note_uncalculated([cell for cell in preview if cell.data_type == "f"], grid, path)
    return grid


def _preview(file: io.BytesIO, name: str, most_cells: int) -> list[Any]:
    """The first filled cells of an xlsx sheet, or all if it says that it is too large.

    Calamine is ten times faster than openpyxl, but it shows no formulas, and takes the memory for
    a whole rectangle before it can say how large that is.
    """
    # What openpyxl cannot read, such as another format, is left to calamine.
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        sheet = load_workbook(file, read_only=True, keep_links=False)[name]
        is_large = (sheet.max_row or 0) * (sheet.max_column or 0) > most_cells
        sheet.reset_dimensions()
        filled = (cell for row in sheet.iter_rows() for cell in row if cell.value is not None)
        return list(islice(filled, None if is_large else PREVIEWED_CELLS))
    return []


def _check_extent(cells: list[tuple[int, int]], most_cells: int, path: Path) -> None:
    if cells and np.prod(np.max(cells, axis=0) + 1) > most_cells:
        furthest = max(cells, key=lambda cell: (cell[0] + 1) * (cell[1] + 1))
        raise ValueError(
            f"{path} reaches to cell {xl_rowcol_to_cell(*furthest)}, which leaves over "
            f"{MOST_EMPTY_CELLS:,} cells empty. Delete what lies outside the table, even a space."
        )


def _note_uncalculated(formulas: list[Any], grid: Grid, path: Path) -> None:
    """A program that writes formulas stores nothing for each, or else 0."""
    if not formulas:
        return
    inside = (f for f in formulas if f.row < len(grid.places) and f.column <= grid.places.shape[1])
    places = np.array([grid.places[cell.row, cell.column - 1] for cell in inside], dtype=np.intp)
    if (stored := set(grid.text(places)) or {""}) in ({""}, {"0"}):
        notice(
            f"{path} seems to have {counted(len(formulas), 'formula')} with no stored value, the "
            f"first in cell {formulas[0].coordinate}. They are read as {stored.pop() or 'empty'}. "
            "Open the file in a spreadsheet, recalculate it and save it again."
        )


def _merged_in_ods(file: io.BytesIO, name: str) -> Iterator[Span]:
    """Calamine gives the merged ranges of other formats only."""

    def count(element: Any, what: str) -> int:
        return int(element.get(f"{_ODS}number-{what}", 1))

    xml = ZipFile(file).read("content.xml")
    tables = fromstring(xml).iter(f"{_ODS}table") if b"-spanned" in xml else ()
    top = 1
    for row in (
        r for t in tables if t.get(f"{_ODS}name") == name for r in t.iter(f"{_ODS}table-row")
    ):
        left = 0
        for cell in row:
            height, width = count(cell, "rows-spanned"), count(cell, "columns-spanned")
            if height * width > 1:
                yield Span(top, top + height - 1, left, left + width - 1)
            left += count(cell, "columns-repeated")
        top += count(row, "rows-repeated")


def _visible_sheets(book: CalamineWorkbook) -> list[str]:
    names = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    return names or book.sheet_names


def _find(book: CalamineWorkbook, wanted: str, path: Path) -> str:
    if found := match([wanted], book.sheet_names):
        return found[wanted]
    advice = suggestion(wanted, book.sheet_names)
    raise ValueError(f"{path} has no sheet {quoted(wanted)}. {advice}")


def workbook_bytes(frame: pd.DataFrame, path: Path) -> bytes:
    packed = io.BytesIO()
    with xlsxwriter.Workbook(packed, {"in_memory": True, "remove_timezone": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        styles = {kind: book.add_format({"num_format": f}) for kind, f in _TIME_FORMATS.items()}
        for column, (name, cells) in enumerate(frame.items()):
            sheet.set_column(column, column, min(max(len(name) + 2, 12), 40))
            for row, value in enumerate([name, *cells.tolist()]):
                if _write_cell(sheet, row, column, value, styles):
                    raise ValueError(
                        f"{path}: row {row + 1} of column {quoted(name)} does not fit on a sheet, "
                        f"which has {SHEET_COLUMNS:,} columns and {CELL_CHARACTERS:,} characters "
                        "a cell. Write .csv or .parquet."
                    )
    return packed.getvalue()


def _write_cell(sheet: Any, row: int, column: int, value: Any, styles: dict[Any, Any]) -> int:
    """Write one cell, as text if a sheet cannot hold its value. Zero means that it fitted."""
    if pd.api.types.is_scalar(value) and (pd.isna(value) or value == ""):
        return 0
    if isinstance(value, bool):
        return int(sheet.write_boolean(row, column, value))
    limit = float("inf") if isinstance(value, float) else 10**EXACT_DIGITS
    if pd.api.types.is_number(value) and abs(value) < limit:
        return int(sheet.write_number(row, column, value))
    for kind, style in styles.items():
        if isinstance(value, kind) and not _is_too_early(value):
            return int(sheet.write_datetime(row, column, value, style))
    return int(sheet.write_string(row, column, cell_text(value)))


def _is_too_early(value: Any) -> bool:
    if isinstance(value, date):
        return (value.year, value.month) < (FIRST_DAY.year, FIRST_DAY.month)
    return isinstance(value, timedelta) and value < timedelta(0)
