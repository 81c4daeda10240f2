import io
import warnings
from zipfile import ZipFile

import pandas as pd
import pytest

pytestmark = pytest.mark.filterwarnings("error")

ODS = """<?xml version="1.0"?>
<office:document-content xmlns:office="urn:oasis:names:tc:opendocument:xmlns:office:1.0"
 xmlns:table="urn:oasis:names:tc:opendocument:xmlns:table:1.0"
 xmlns:text="urn:oasis:names:tc:opendocument:xmlns:text:1.0"><office:body><office:spreadsheet>
<table:table table:name="Data">{}</table:table>
</office:spreadsheet></office:body></office:document-content>"""


def columns(table):
    return {name: table.text(name).tolist() for name in table.names}


def test_each_cell_of_a_merged_range_has_its_value_but_a_title_and_a_footnote_do_not(sheet):
    rows = [["Ward report"], ["site", "a", "b"], ["n", 1, 2], [None, 3, 4], ["s", "x"], ["Source"]]
    with pytest.warns(UserWarning, match="2 merged ranges"):
        table = sheet(rows, merged=["A1:C1", "A3:A4", "B5:C5", "A6:C6"])
    assert columns(table) == {
        "site": ["n", "n", "s", "Source"],
        "a": ["1", "3", "x", ""],
        "b": ["2", "4", "x", ""],
    }


def test_a_header_of_two_rows_is_joined(sheet):
    rows = [["site", "age", "BP", None], [None, None, "high", "low"], ["n", 60, 120, 80]]
    table = sheet(rows, merged=["A1:A2", "B1:B2", "C1:D1"])
    assert columns(table) == {"site": ["n"], "age": ["60"], "BP high": ["120"], "BP low": ["80"]}


def test_merged_cells_in_ods(table):
    def cell(text, more=""):
        value = f'office:value-type="string" {more}><text:p>{text}</text:p>'
        return f"<table:table-cell {value}</table:table-cell>"

    rows = [
        cell("x") + cell("ward"),
        cell("p") + cell("day", 'table:number-rows-spanned="2"'),
        cell("q") + "<table:covered-table-cell/>",
    ]
    stream = io.BytesIO()
    with ZipFile(stream, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        xml = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
        archive.writestr("content.xml", ODS.format(xml))
    with pytest.warns(UserWarning, match="1 merged range"):
        assert columns(table(stream.getvalue(), "a.ods"))["ward"] == ["day", "day"]


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_read_only_by_name(sheet, state):
    def hide_one_in_front(book):
        hidden = book.create_sheet("Lists", 0)
        hidden.append(["old"])
        hidden.append([1])
        hidden.sheet_state, book.active = state, 1

    assert sheet([["x"], [1]], change=hide_one_in_front).names == ["x"]
    assert sheet([["x"], [1]], change=hide_one_in_front, sheet="lists").names == ["old"]


@pytest.mark.parametrize(("engine", "reading"), [("openpyxl", "empty"), ("xlsxwriter", "0")])
def test_formulas_that_were_never_calculated_are_noted(table, engine, reading):
    stream = io.BytesIO()
    frame = pd.DataFrame({"x": [1, 2], "y": [3, 4], "twice": ["=2*A2", "=2*A3"]})
    frame.to_excel(stream, index=False, engine=engine)
    with pytest.warns(UserWarning, match=f"2 formulas with no stored value.*C2.*as {reading}"):
        table(stream.getvalue(), "a.xlsx")


def test_formulas_with_their_values_are_not(table):
    stream = io.BytesIO()
    with pd.ExcelWriter(stream, engine="xlsxwriter") as book:
        pd.DataFrame({"x": [0, 2], "twice": 0}).to_excel(book, index=False)
        book.sheets["Sheet1"].write_formula("B2", "=2*A2", None, 0)
        book.sheets["Sheet1"].write_formula("B3", "=2*A3", None, 4)
    assert columns(table(stream.getvalue(), "a.xlsx"))["twice"] == ["0", "4"]


@pytest.mark.parametrize("header_row", [None, 1])
@pytest.mark.parametrize("boxes", [["D1:E3"], ["D1:E2", "D4:E5"]], ids=str)
def test_a_boxed_note_beside_the_header_takes_no_row(sheet, header_row, boxes):
    rows = [
        ["site", "x", None, "Checked"],
        ["n", 1],
        ["n", 2],
        ["s", 3, None, "Ask" if boxes[1:] else None],
        ["s", 4],
    ]
    with warnings.catch_warnings(action="ignore"):
        table = sheet(rows, merged=boxes, header_row=header_row)
    assert table.text("x").tolist() == ["1", "2", "3", "4"]


@pytest.mark.parametrize("cell", ["CA1048576", "XFD1048576"])
def test_a_stray_cell_far_from_the_table_is_named(sheet, cell):
    with pytest.raises(ValueError, match=f"reaches to cell {cell}"):
        sheet([["x", "y"], [1, 2]], change=lambda book: book.active.__setitem__(cell, " "))


def test_a_far_cell_that_is_only_formatted_is_no_part_of_the_table(sheet):
    def format_it(book):
        book.active["CA200000"].number_format = "0.0"

    assert columns(sheet([["x"], [1]], change=format_it)) == {"x": ["1"]}


def test_a_new_kind_of_error_is_a_missing_cell(sheet):
    def spill(book):
        book.active["B2"].data_type = "e"

    assert columns(sheet([["x", "y"], [1, "#SPILL!"]], change=spill)) == {"x": ["1"], "y": [""]}
