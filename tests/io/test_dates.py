from datetime import date, datetime

import pandas as pd
import pytest

from tutelage.io.features import read_dates

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("cell", "options", "expected"),
    [
        ("01/02/2024", {"dates": "day-first"}, "2024-02-01"),
        ("01/02/2024", {"dates": "month-first"}, "2024-01-02"),
        ("03/03/2024", {}, "2024-03-03"),
        ("1/31/2024 2:05 PM", {}, "2024-01-31 14:05"),
        ("31JAN2024", {}, "2024-01-31"),
        ("18MAR2022:14:35:10", {}, "2022-03-18 14:35:10"),
        ("18MAR22:00:00:00.000", {}, "2022-03-18"),
        ("18mar2022 14:35:10", {}, "2022-03-18 14:35:10"),
        ("12/31/69", {}, "1969-12-31"),
        ("1st March 2024", {}, "2024-03-01"),
        ("Monday, August 26, 2024", {}, "2024-08-26"),
        ("Sat 13/01/2024", {}, "2024-01-13"),
        ("Jan-31-2024", {}, "2024-01-31"),
        ("2024-Jan-05", {}, "2024-01-05"),
        ("Feb-2024", {}, "2024-02-01"),
        ("Feb 2024", {}, "2024-02-01"),
    ],
)
def test_dates(column, cell, options, expected):
    assert column([cell], **options).tolist() == [pd.Timestamp(expected)]


def test_a_short_year_far_ahead_is_refused(column):
    year = pd.Timestamp.now().year + 2
    with pytest.raises(ValueError, match=r"row 3.* either of two centuries"):
        column(["12/31/24", f"12/31/{year % 100:02}"])
    assert column([f"12/31/{year}"]).dt.year.tolist() == [year]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2023-11", "2024/2", "2024-03-UN"], ["2023-11", "2024-02", "2024-03"]),
        (["11/2023", "2-2024", "UN-MAR-2024"], ["2023-11", "2024-02", "2024-03"]),
        (["11.2023", "02.2024"], ["2023-11", "2024-02"]),
        (["2023 Nov", "2024m2", "2024M03"], ["2023-11", "2024-02", "2024-03"]),
        (["Q4 2023", "2024Q1", "2024-Q2", "3Q2024"], ["2023-10", "2024-01", "2024-04", "2024-07"]),
        (["H2 2023", "2024H1"], ["2023-07", "2024-01"]),
        (["2020-W53", "2024-W05-3", "week 2, 2024"], ["2020-12-28", "2024-01-31", "2024-01-08"]),
        (["2022/23", "2023-24", "2024/2025"], ["2022", "2023", "2024"]),
        (["2022", "2023-05", "2024-05-06"], ["2022", "2023-05", "2024-05-06"]),
        (["2020", "2021", "2022", "2023-05"], ["2020", "2021", "2022", "2023-05"]),
    ],
    ids=str,
)
def test_a_partial_date_is_its_first_day(column, cells, expected):
    assert column(cells).tolist() == [pd.Timestamp(day) for day in expected]


@pytest.mark.parametrize(
    ("cell", "reading", "expected"),
    [
        ("Mar-24", "in 2024", "2024-03-01"),
        ("Mar-76", "in 1976", "1976-03-01"),
        ("29 Feb", "day 29 of its month", "2000-02-29"),
    ],
)
def test_two_digits_beside_a_month_are_read_aloud(column, cell, reading, expected):
    with pytest.warns(UserWarning, match=f"'{cell}' is read as {reading}"):
        assert column([cell]).tolist() == [pd.Timestamp(expected)]


def test_a_date_with_no_year_is_refused_among_those_that_have_one(column):
    with pytest.raises(ValueError, match=r"'3 May'.* is not a date"):
        column(["2024-05-01", "2024-05-02", "3 May"])


@pytest.mark.parametrize("cells", [["1990-1999", "2000-2009"], ["2345-7", "2160-0"]], ids=str)
def test_bands_and_codes_are_no_dates(column, cells):
    assert column(cells).tolist() == cells


@pytest.mark.parametrize(("text", "order"), [("18/07/23", "day-first"), ("7/18/23", "month-first")])
def test_half_converted_dates_are_swapped_back_once_the_order_is_confirmed(sheet, text, order):
    rows = [["seen"], [date(2023, 12, 5)], [text], [datetime(2023, 6, 7, 9)], [date(2023, 5, 5)]]
    with pytest.raises(ValueError, match=f"row 2.*swapped by a spreadsheet.*--dates {order}"):
        read_dates(sheet(rows), "seen")
    with pytest.warns(UserWarning, match="swapped day and month back in 2 dates"):
        repaired = read_dates(sheet(rows, dates=order), "seen").values
    expected = ["2023-05-12", "2023-07-18", "2023-07-06 09:00", "2023-05-05"]
    assert repaired.tolist() == [pd.Timestamp(day) for day in expected]


def test_stored_dates_past_the_twelfth_show_that_none_was_swapped(sheet):
    table = sheet([["seen"], [date(2023, 12, 5)], ["18/07/2023"], [date(2023, 6, 27)]])
    assert pd.DatetimeIndex(read_dates(table, "seen").values).month.tolist() == [12, 7, 6]
