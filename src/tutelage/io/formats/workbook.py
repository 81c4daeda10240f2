"""Workbooks: the cells of one sheet, and a frame as a sheet that holds no formula or link."""

import io
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any

import pandas as pd
import xlsxwriter
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from tutelage._words import counted, listed, notice, quoted, suggestion
from tutelage.io.columns.numeric import EXACT_DIGITS
from tutelage.io.formats import CELL_CHARACTERS, SHEET_COLUMNS, numbered, read_bytes
from tutelage.io.formats.sheet_xml import Span, scan_sheet
from tutelage.io.table import cell_text
from tutelage.parsing.text import match

# Spreadsheets count days from 1900, and disagree on its first two months.
FIRST_DAY = date(1900, 3, 1)

_TIME_FORMATS = {
    datetime: "yyyy-mm-dd hh:mm:ss",
    date: "yyyy-mm-dd",
    time: "hh:mm:ss",
    timedelta: "[h]:mm:ss",
}


def read_workbook(path: Path, sheet: str | None) -> tuple[pd.DataFrame, list[Span]]:
    """A sheet's cells, as text, numbers, dates and booleans, and its merged ranges."""
    raw = read_bytes(path)
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        name, *others = _visible_sheets(book) if sheet is None else [_find(book, sheet, path)]
        contents = book.get_sheet_by_name(name)
        grid = numbered(pd.DataFrame(contents.to_python(skip_empty_area=False), dtype=object))
        merged = contents.merged_cell_ranges or []
    except CalamineError as error:
        raise ValueError(
            f"{path} is not a workbook that can be read ({error}). Save it again as xlsx or CSV, "
            "without a password."
        ) from error
    if others:
        advice = f"choose one of {listed(others)} with --sheet"
        if (grid.ne("").sum(axis=1) > 1).sum() < 2:
            raise ValueError(f"{path}: the first sheet, {quoted(name)}, holds no table; {advice}.")
        notice(f"{path}: reading the first sheet, {quoted(name)}. For another, {advice}.")
    found = scan_sheet(raw, name)
    if found.uncalculated:
        notice(
            f"{path} has {counted(len(found.uncalculated), 'formula')} with no stored value, the "
            f"first in cell {found.uncalculated[0]}. They are read as {found.read_as}. Open the "
            "file in a spreadsheet, recalculate it and save it again."
        )
    spans = [Span(top + 1, bottom + 1, left, right) for (top, left), (bottom, right) in merged]
    return grid, spans or found.merged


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
