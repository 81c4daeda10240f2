"""The cells of one sheet of a workbook."""

import io
from pathlib import Path

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from tutelage._words import counted, listed, notice, quoted, suggestion
from tutelage.preprocessing.text_matching import match
from tutelage.tables.io.grid import numbered, read_bytes
from tutelage.tables.io.sheet_xml import Span, scan_sheet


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
