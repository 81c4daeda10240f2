"""What is written is what was read, and text stays text."""

import csv
import gzip
from datetime import date, datetime, timedelta
from decimal import Decimal

import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tutelage.io.writing import check_format, write_table

pytestmark = pytest.mark.filterwarnings("error")

FORMULAS = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", "\t=1", " =1", "=A1\n+1"]
HARMLESS = ["-1.5", "+3", "-1,5", "-5%", "-", "a=b", "007", "http://example.org", "{=1}"]


def csv_rows(path):
    with path.open(newline="", encoding="utf-8") as stream:
        return list(csv.reader(stream))


def test_formulas_in_csv_get_an_apostrophe(tmp_path):
    frame = pd.DataFrame({"=name": FORMULAS + HARMLESS, "p": -0.5})
    with pytest.warns(UserWarning, match="before 8 cells.*--no-escape"):
        write_table(frame, tmp_path / "a.csv")
    expected = ["'=name", *(f"'{text}" for text in FORMULAS), *HARMLESS]
    assert [row[0] for row in csv_rows(tmp_path / "a.csv")] == expected


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text(st.sampled_from("=-\"',;\r\n\t aé1")), min_size=1, max_size=4))
def test_without_escaping_any_text_is_kept(tmp_path, texts):
    write_table(pd.DataFrame({"text": texts, "n": 1}), tmp_path / "a.csv", escape=False)
    assert csv_rows(tmp_path / "a.csv")[1:] == [[text, "1"] for text in texts]


def test_a_sheet_holds_each_cell_in_its_own_type(tmp_path):
    others = [1.5, True, datetime(2024, 1, 2, 3), None]
    frame = pd.DataFrame({"=a": [*FORMULAS, *HARMLESS, *others, 2**60]}, dtype=object)
    write_table(frame, tmp_path / "a.xlsx")
    (cells,) = openpyxl.load_workbook(tmp_path / "a.xlsx").active.columns
    assert [cell.value for cell in cells] == ["=a", *FORMULAS, *HARMLESS, *others, str(2**60)]
    assert not any(cell.data_type == "f" or cell.hyperlink for cell in cells)


def test_what_a_sheet_would_change_is_written_as_text(tmp_path):
    expected = {
        Decimal("12345678901234567891"): "12345678901234567891",
        Decimal("-1.2345678901234567892E+19"): "-12345678901234567892",
        Decimal("2.5"): 2.5,
        date(1899, 12, 31): "1899-12-31",
        datetime(1850, 3, 4, 5, 6): "1850-03-04 05:06:00",
        datetime(1900, 1, 1): "1900-01-01",
        date(1900, 3, 1): datetime(1900, 3, 1),
        timedelta(days=100): timedelta(days=100),
    }
    write_table(pd.DataFrame({"a": list(expected)}, dtype=object), tmp_path / "a.xlsx")
    (cells,) = openpyxl.load_workbook(tmp_path / "a.xlsx").active.columns
    assert [cell.value for cell in cells[1:]] == list(expected.values())


def test_output_follows_the_dialect_of_the_input(table, tmp_path):
    source = table("a;b\r\nZürich;1,5\r\n".encode("utf-16"))
    write_table(source.cells.assign(p=0.25), tmp_path / "out.csv", like=source)
    assert (tmp_path / "out.csv").read_bytes() == "a;b;p\r\nZürich;1,5;0,25\r\n".encode("utf-8-sig")


def test_tabs_gzip_and_parquet(tmp_path):
    frame = pd.DataFrame({"id": ["007", 8.0], "x": [1.5, ""]}, dtype=object)
    write_table(frame, tmp_path / "a.tsv.gz")
    assert gzip.decompress((tmp_path / "a.tsv.gz").read_bytes()) == b"id\tx\r\n007\t1.5\r\n8\t\r\n"
    write_table(frame, tmp_path / "a.parquet")
    stored = pd.read_parquet(tmp_path / "a.parquet")
    assert stored.fillna({"x": 0}).to_dict("list") == {"id": ["007", "8"], "x": [1.5, 0]}


def test_what_a_format_cannot_hold_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"must end in \.csv"):
        check_format(tmp_path / "a.json")
    with pytest.raises(ValueError, match="do not fit on a sheet"):
        check_format(tmp_path / "a.xlsx", rows=2**20)
    with pytest.raises(ValueError, match="row 2 of column 'a' does not fit"):
        write_table(pd.DataFrame({"a": ["x" * 40_000]}), tmp_path / "a.xlsx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("step", [1, -1])
def test_parquet_keeps_the_times_in_a_column_that_also_has_plain_dates(tmp_path, step):
    cells = pd.Series([date(2024, 1, 31), datetime(2024, 2, 1, 5, 30)][::step], dtype=object)
    write_table(cells.to_frame("x"), tmp_path / "a.parquet")
    written = pd.read_parquet(tmp_path / "a.parquet")["x"].tolist()
    assert written[::step] == [datetime(2024, 1, 31), datetime(2024, 2, 1, 5, 30)]


def test_text_shaped_like_a_sheets_own_markup_stays_text(tmp_path):
    write_table(pd.DataFrame({"x": ["<r>a & b</r>"]}), tmp_path / "a.xlsx")
    assert pd.read_excel(tmp_path / "a.xlsx", engine="openpyxl")["x"].tolist() == ["<r>a & b</r>"]
