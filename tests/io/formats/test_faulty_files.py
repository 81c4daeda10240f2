"""A file whose shape is in doubt is refused, with its cause and its place."""

import csv
import gzip
import io

import pandas as pd
import pytest

from tutelage.io import ReadOptions
from tutelage.io.reading import read_tables


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "a.csv is empty"),
        ("a.csv", " \n,,\n", "a.csv is empty"),
        ("a.csv", "x,y\n", "header but no rows"),
        ("a.csv", "x,y,x \n1,2,3\n", "columns 1 and 3 share the name 'x'"),
        ("a.csv", "63,1,?,2\n44,1,4,0\n", "no header: row 1 holds values.*--header-row 1"),
        ("a.csv", "north,1.5,yes\nnorth,2.5,no\nsouth,1,yes\n", "no header"),
        ("a.csv", "x,y\n1,2\n1,2,3\n4,5\n", r"row 3 has 3 cells, but the header \(row 1\) has 2"),
        ("a.csv", "x,y,z\n1,2,\n1,2,5,\n4,5,\n", "row 3 has 4 cells"),
        ("a.csv", "x,y\n1,2\n1,2,3,4,5,6\n4,5\n", "row 3 has 6 cells"),
        ("a.csv", 'x,y\n1,2\n"3,4\n5,6\n', "row 3: a quote is not closed"),
        ("a.csv", 'x,y\n"1,2\n"3",4\n5,6\n', "row 2: a quote is not closed"),
        ("a.csv", b"\xff\xfex", "cannot be read as.*--encoding"),
        ("a.xpt", "x,y\n1,2\n", "not a readable SAS file"),
        ("a.sas7bdat", "x,y\n1,2\n", "not a readable SAS file"),
        ("a.csv", "x," * 20_000 + "\n", "20,001 columns.*the limit is 16,384"),
        ("a.csv.gz", gzip.compress(b"x,y\n1,2\n", mtime=0)[:-6], "not a whole gzip file"),
        ("a.xlsx", "x,y\n1,2\n", "not a workbook"),
        ("a.dta", "x,y\n1,2\n", "not a readable Stata file"),
        ("a.sav", "x,y\n1,2\n", "not a readable SPSS file"),
        ("a.csv", "x,y\n1,2\n".encode("utf-16-le"), "no byte-order mark.*--encoding utf-16-le"),
        ("a.csv", "имя,y\nда,2\n".encode("utf-16-be"), "no byte-order mark.*--encoding utf-16-be"),
        ("a.parquet", "x,y\n1,2\n", "not a readable Parquet file"),
    ],
    ids=lambda value: repr(value[:24]),
)
def test_refusals(table, name, content, message):
    with pytest.raises(ValueError, match=message):
        table(content, name)


def test_header_row_settles_a_header_of_numbers_or_a_wide_title(table):
    assert table("1,2\n3,4\n", header_row=1).names == ["1", "2"]
    assert table("Made by,Ward 3\nx,y\n1,2\n", header_row=2).names == ["x", "y"]
    with pytest.raises(ValueError, match="row 9, which is empty"):
        table("x,y\n1,2\n", header_row=9)


def test_a_very_long_cell_is_read_whole(table):
    limit, essay = csv.field_size_limit(), "word; " * 25_000 + "end"
    assert table(f'x,y\n1,"{essay}"\n2,b\n').text("y").tolist() == [essay, "b"]
    assert csv.field_size_limit() == limit


def test_a_short_row_is_announced(table):
    with pytest.warns(UserWarning, match="row 4 has 2 of 3 cells"):
        assert table("x,y,z\n1,2,3\n4,5,6\n7,8").text("z").tolist() == ["3", "6", ""]


def test_a_task_called_total_is_not_a_row_of_totals(table):
    assert len(table("firm,x\nShell,1\nTotal,2\nTotal,3\n").cells) == 3


def test_a_cover_sheet_points_to_the_others(table):
    stream = io.BytesIO()
    with pd.ExcelWriter(stream, engine="openpyxl") as book:
        pd.DataFrame({"Annual report": ["Private"]}).to_excel(book, sheet_name="Cover", index=False)
        pd.DataFrame({"x": [1], "y": [2]}).to_excel(book, sheet_name="Data", index=False)
    with pytest.raises(ValueError, match=r"'Cover', holds no table.*'Data' with --sheet"):
        table(stream.getvalue(), "a.xlsx")
    with pytest.raises(ValueError, match="Did you mean 'Data'"):
        table(stream.getvalue(), "a.xlsx", sheet="Dtaa")
    assert table(stream.getvalue(), "a.xlsx", sheet="data").names == ["x", "y"]


def test_a_file_is_not_read_twice(tmp_path):
    with pytest.raises(ValueError, match="given twice"):
        read_tables([tmp_path / "a.csv", tmp_path / "b" / ".." / "a.csv"], ReadOptions())


def test_a_file_that_unpacks_past_the_limit_is_refused(table, sheet, monkeypatch):
    monkeypatch.setattr("tutelage.io.formats.FREELY_UNPACKED", 2**20)
    with pytest.raises(ValueError, match=r"a\.csv\.gz unpacks to over 1 MiB.*Unpack it"):
        table(gzip.compress(b"x,y\n" + b"1,2\n" * 2**19), "a.csv.gz")
    with pytest.raises(ValueError, match=r"a\.xlsx unpacks to over 1 MiB"):
        sheet([[f"{k}{'x' * 30_000}"] for k in range(200)])
