"""However a table was saved, the model gets the same rows."""

import gzip
import io
from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from tutelage.io.training_set import Roles

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CLEAN = """\
site,age,dose,colour,seen,outcome
Zürich,31,1.5,café,2024-01-03,yes
Zürich,42,1200.25,blue,2024-02-13,no
Zürich,,-0.75,café,2024-03-04,yes
007,58,3.125,,2024-11-25,no
007,60,2,café,,yes
"""
X = pd.DataFrame(
    {
        "site": ["Zürich", "Zürich", "Zürich", "007", "007"],
        "age": [31, 42, np.nan, 58, 60],
        "dose": [1.5, 1200.25, -0.75, 3.125, 2],
        "colour": ["café", "blue", "café", None, "café"],
        "seen": pd.to_datetime(["2024-01-03", "2024-02-13", "2024-03-04", "2024-11-25", None]),
    }
)
Y = ["yes", "no", "yes", "no", "yes"]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
HEADER, *LINES = CLEAN.splitlines(keepends=True)


def with_dates(pattern):
    text = CLEAN
    for day in X["seen"].dropna():
        text = text.replace(f"{day:%Y-%m-%d}", f'"{day.strftime(pattern)}"')
    return text


def workbook(**where):
    stream = io.BytesIO()
    with pd.ExcelWriter(stream, engine="openpyxl") as book:
        X.assign(outcome=Y).to_excel(book, index=False, **where)
        if where:
            book.sheets["Sheet1"]["A1"] = "Patients, 2024"
    return stream.getvalue()


FORMS = {
    "clean.csv": CLEAN,
    "capitals.CSV": CLEAN,
    "semicolons.csv": CLEAN.replace(",", ";"),
    "decimal-commas.csv": EUROPEAN,
    "thousands-points.csv": EUROPEAN.replace("1200", "1.200"),
    "thousands-spaces.csv": EUROPEAN.replace("1200", "1\xa0200"),
    "thousands-commas.csv": CLEAN.replace("1200.25", '"1,200.25"'),
    "tabs.tsv": CLEAN.replace(",", "\t"),
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "bom-then-quote.csv": CLEAN.replace("site", '"site"').encode("utf-8-sig"),
    "utf-16.txt": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16-big-endian.csv": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "windows.csv": EUROPEAN.encode("cp1252"),
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "title.csv": "Patients; all sites\n\n" + CLEAN,
    "title-with-comma.csv": "Patients, 2024;;;;;\n;;;;;\n" + EUROPEAN,
    "empty-rows.csv": "\n\n" + CLEAN + ",,,,,\n  \n\n",
    "trailing-separator.csv": CLEAN.replace("\n", ",\n"),
    "trailing-separator-below-header.csv": HEADER + "".join(LINES).replace("\n", ",\n"),
    "pandas-index.csv": X.assign(outcome=Y).to_csv(),
    "totals.csv": CLEAN + "Total,191,1206.125,,,5\n",
    "joined.csv": "".join([HEADER, *LINES[:2], HEADER, *LINES[2:]]),
    "unlabelled-note.csv": CLEAN + "Source: the ward books,,,,,\n",
    "spaces.csv": CLEAN.replace(",", " , "),
    "case.csv": CLEAN.replace("Zürich,42", "ZÜRICH,42").replace("café,,yes", "Café,,YES"),
    "decomposed-accent.csv": CLEAN.replace("Zürich,42", "Zu\u0308rich,42"),
    "exponents.csv": CLEAN.replace("1.5", "+1.5E+00").replace("-0.75", "−7.5e-1"),
    **{f"missing-{i}.csv": CLEAN.replace(",,", f",{m},") for i, m in enumerate(["NA", "N/A", "?"])},
    "day-first.csv": with_dates("%d/%m/%Y"),
    "month-first.csv": with_dates("%m/%d/%y"),
    "dots.csv": with_dates("%d.%m.%Y"),
    "year-slashes.csv": with_dates("%Y/%m/%d"),
    "short-month.csv": with_dates("%d-%b-%y"),
    "long-month.csv": with_dates("%B %d, %Y"),
    "zone.csv": with_dates("%Y-%m-%dT01:00:00+01:00"),
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "book.xlsx": workbook(),
    "book-with-title.xlsx": workbook(startrow=3, startcol=1),
    "stored.parquet": X.assign(outcome=Y).to_parquet(),
    "site-as-index.parquet": X.assign(outcome=Y).set_index("site").to_parquet(),
    "shuffled-index.parquet": X.assign(outcome=Y).set_axis([5, 2, 9, 1, 0]).to_parquet(),
}


def cells(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("list")


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_the_clean_rows(table, name):
    read = Roles("site", "outcome").training_set([table(FORMS[name], name)])
    assert cells(read.X.assign(seen=read.X["seen"].dt.tz_localize(None))) == cells(X)
    assert read.y.tolist() == Y


def test_column_names_match_in_any_case(table):
    read = Roles(" Site", "outcome").training_set([table(CLEAN.replace(HEADER, HEADER.upper()))])
    assert (read.task, read.y.name) == ("SITE", "OUTCOME")


def test_an_encoding_can_be_named(table):
    assert table("имя,b\nда,1\n".encode("cp1251"), encoding="cp1251").names == ["имя", "b"]


def test_windows_1252_is_announced_since_any_bytes_would_pass_for_it(table):
    with pytest.warns(UserWarning, match="Windows-1252.*--encoding"):
        table(CLEAN.encode("cp1252"))


def test_numbers_stored_in_a_sheet_ignore_the_decimal_mark(table):
    stream = io.BytesIO()
    frame = {"label": list("uvuv"), "x": [1.234, "2,5", "NA", 7], "on": datetime(2024, 1, 2)}
    pd.DataFrame(frame).to_excel(stream, index=False, engine="openpyxl")
    read = Roles(None, "label").training_set([table(stream.getvalue(), "a.xlsx", decimal=",")])
    np.testing.assert_array_equal(read.X["x"], [1.234, 2.5, np.nan, 7])
    assert read.X["on"].tolist() == [pd.Timestamp("2024-01-02")] * 4


def test_rows_are_numbered_as_in_a_spreadsheet_across_batches(table, monkeypatch):
    monkeypatch.setattr("tutelage.io.formats.delimited.BATCH_ROWS", 2)
    read = table('Title\n\n\n\na,b,c\n"two\nlines",1,2\n\nz,3,4\n')
    assert read.cells["a"].to_dict() == {6: "two\nlines", 8: "z"}


def test_a_title_above_the_named_header_row_has_no_say_in_the_separator(table):
    read = table("Export, March 2024\n\nsite;dose\na;0,6\n", header_row=3)
    assert read.cells.to_dict("list") == {"site": ["a"], "dose": ["0,6"]}
