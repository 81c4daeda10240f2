"""What calamine does not report: formulas with no stored value, and merged ranges in ods."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError, fromstring, iterparse
from zipfile import BadZipFile, ZipFile

from xlsxwriter.utility import xl_rowcol_to_cell

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"
_FORMULA_TAG = re.compile(rb"[<:]f[ >/]")


class Span(NamedTuple):
    """A merged range with both ends included. Rows count from 1 and columns from 0."""

    top: int
    bottom: int
    left: int
    right: int


@dataclass
class SheetScan:
    uncalculated: list[str] = field(default_factory=list)  # cells, such as "C2"
    read_as: str = "empty"
    merged: list[Span] = field(default_factory=list)


def scan_sheet(raw: bytes, name: str) -> SheetScan:
    """Look through a sheet of an xlsx or ods file. The binary xls and xlsb give nothing."""
    with suppress(BadZipFile, KeyError, ParseError), ZipFile(io.BytesIO(raw)) as archive:
        is_ods = "content.xml" in archive.namelist()
        return _scan_ods(archive, name) if is_ods else _scan_xlsx(archive, name)
    return SheetScan()


def _scan_xlsx(archive: ZipFile, name: str) -> SheetScan:
    book = fromstring(archive.read("xl/workbook.xml"))
    xml = archive.read(_sheet_member(archive, book, name))
    if not _FORMULA_TAG.search(xml):
        return SheetScan()
    values = dict(_formula_values(xml))
    # XlsxWriter stores 0 for every formula, and asks the spreadsheet to calculate on opening.
    if set(values.values()) == {"0"} and book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None:
        return SheetScan(list(values), read_as="0")
    return SheetScan([cell for cell, value in values.items() if value is None])


def _sheet_member(archive: ZipFile, book: Element, name: str) -> str:
    sheet = {sheet.get("name"): sheet for sheet in book.iterfind(".//{*}sheet")}[name]
    attributes = {key.rpartition("}")[2]: value for key, value in sheet.items()}
    links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = {link.get("Id"): link.attrib["Target"] for link in links}[attributes["id"]]
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _formula_values(xml: bytes) -> Iterator[tuple[str, str | None]]:
    """Each formula's cell and stored value. Only a formula of text may store an empty one."""
    for _, row in iterparse(io.BytesIO(xml)):
        if row.tag.endswith("}row"):
            for cell in (cell for cell in row if cell.find("{*}f") is not None):
                value = cell.findtext("{*}v", cell.findtext("{*}is"))
                yield cell.get("r", "?"), value if cell.get("t", "n") != "n" else value or None
            row.clear()


def _scan_ods(archive: ZipFile, name: str) -> SheetScan:
    xml, found = archive.read("content.xml"), SheetScan()
    if b"-spanned" not in xml and b":formula" not in xml:
        return found
    tables = {table.get(f"{_TABLE}name"): table for table in fromstring(xml).iter(f"{_TABLE}table")}
    top = 1
    for row in tables[name].iter(f"{_TABLE}table-row"):
        left = 0
        for cell in row:
            height, width = _count(cell, "rows-spanned"), _count(cell, "columns-spanned")
            if height * width > 1:
                found.merged.append(Span(top, top + height - 1, left, left + width - 1))
            if cell.get(f"{_TABLE}formula") and not cell.get(_VALUE_TYPE) and not len(cell):
                found.uncalculated.append(xl_rowcol_to_cell(top - 1, left))
            left += _count(cell, "columns-repeated")
        top += _count(row, "rows-repeated")
    return found


def _count(element: Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))
