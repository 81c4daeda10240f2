"""A frame as an xlsx file, with each cell in its own type and never as a formula or a link."""

import io
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any

import pandas as pd
import xlsxwriter

from tutelage._words import quoted
from tutelage.tables.io.grid import CELL_CHARACTERS, SHEET_COLUMNS
from tutelage.tables.parsing.numbers import EXACT_DIGITS
from tutelage.tables.table import cell_text

# Spreadsheets count days from 1900, and disagree on its first two months.
FIRST_DAY = date(1900, 3, 1)

_TIME_FORMATS = {
    datetime: "yyyy-mm-dd hh:mm:ss",
    date: "yyyy-mm-dd",
    time: "hh:mm:ss",
    timedelta: "[h]:mm:ss",
}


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
