"""A later file is read as the first was, or is refused with the cause."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tutelage.io.features import learn_column, read_column
from tutelage.preprocessing.columns import Column

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def part(table):
    def save(cells, name="a.csv", separator=";", **options):
        text = f"x{separator}y\n" + "".join(f"{cell}{separator}u\n" for cell in cells)
        return table(text, name, header_row=1, **options), "x"

    return save


@pytest.fixture
def learned(part):
    def learn(cells, **options):
        values, read = learn_column([part(cells, **options)])
        column = Column.learn(
            pd.Series(values, name="x"), np.zeros(len(values), dtype=int), np.ones(len(values))
        )
        return replace(column, kind=read.kind, notation=read.notation)

    return learn


@pytest.mark.parametrize(
    ("first", "later", "message"),
    [
        (["20%", "90%"], ["52", "7"], r"holds plain numbers, but held percentages \(%\) at fit"),
        (["20", "90"], ["52%"], r"holds percentages \(%\), but held plain numbers"),
        (["0", "90"], ["52%"], "holds percentages"),
        (["$20", "$90"], ["€52"], r"amounts in €, but held amounts in \$"),
        (["$20", "$90"], ["52%"], "holds percentages"),
        (["20 min", "3 h"], ["90"], "plain numbers, but held durations.*90 min"),
        (["0 min", "3 h"], ["90"], "plain numbers, but held durations"),
    ],
)
def test_a_changed_unit_is_refused(part, learned, first, later, message):
    with pytest.raises(ValueError, match=f"b.csv, row 2, column 'x'.*{message}"):
        read_column([part(later, "b.csv")], learned(first))


@pytest.mark.parametrize(("first", "later"), [(["20%", "90%"], "0,52"), (["0,2", "0,9"], "52%")])
def test_fractions_and_percentages_of_one_size_agree_aloud(part, learned, first, later):
    with pytest.warns(UserWarning, match=r"52% is 0\.52"):
        assert read_column([part([later])], learned(first)).tolist() == [0.52]


def test_stored_fractions_and_a_dropped_currency_sign_need_no_note(table, part, learned):
    stored = table(pd.DataFrame({"x": [0.52]}).to_parquet(), "b.parquet"), "x"
    assert read_column([stored], learned(["20%", "90%"])).tolist() == [0.52]
    assert read_column([part(["52"])], learned(["$20", "$90"])).tolist() == [52]


def test_the_files_of_one_fit_must_agree(part):
    with pytest.raises(ValueError, match=r"b\.csv.*held percentages \(%\) in .*a\.csv"):
        learn_column([part(["20%", "90%"]), part(["52", "7"], "b.csv")])


def test_a_sheet_that_lost_some_signs_is_refused(table):
    stream = io.BytesIO()
    pd.DataFrame({"x": ["52%", 0.4, 48]}).to_excel(stream, index=False)
    with pytest.raises(ValueError, match=r"row 4.*'48' differs in its unit"):
        learn_column([(table(stream.getvalue(), "a.xlsx"), "x")])


@pytest.mark.parametrize(
    ("first", "later", "separator", "expected"),
    [
        (["0,5", "2,5"], "1,234", ";", 1.234),
        (["900,5", "2.000,5"], "1.234", ";", 1234),
        (["900,5", "2.000,5"], "1.234", "\t", 1234),
        (["900.5", "2,000.5"], "1,234", ";", 1234),
    ],
)
def test_an_open_decimal_mark_is_that_of_fit(part, learned, first, later, separator, expected):
    column = learned(first)
    with pytest.warns(UserWarning, match="decimal mark is taken to be .* as at fit"):
        assert read_column([part([later], separator=separator)], column).tolist() == [expected]


def test_a_file_with_its_own_decimal_mark_keeps_it(part, learned):
    column = learned(["0,5", "2,5"])
    assert read_column([part(["1.5"])], column).tolist() == [1.5]
    assert read_column([part(["1.234"], separator=",")], column).tolist() == [1.234]


@pytest.mark.parametrize(
    ("first", "options", "month"),
    [("31/01/2024", {}, 2), ("1/31/2024", {}, 1), ("2024-01-31", {"dates": "day-first"}, 2)],
)
def test_an_open_date_order_is_that_of_fit(part, learned, first, options, month):
    column = learned([first], **options)
    with pytest.warns(UserWarning, match="as at fit"):
        assert pd.DatetimeIndex(read_column([part(["01/02/2024"])], column)).month.tolist() == [
            month
        ]
    assert pd.DatetimeIndex(
        read_column([part(["01/02/2024"], dates="day-first")], column)
    ).month.tolist() == [2]


def test_minutes_and_seconds_stay_so(part, learned):
    later = read_column([part(["45:10"])], learned(["59:30", "1:02:10"]))
    assert later.tolist() == [pd.Timedelta(minutes=45, seconds=10)]
