"""Numbers, dates and categories: read rightly, or refused."""

from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tutelage.io import DecimalMark, ReadOptions
from tutelage.io.numbers import read_numbers
from tutelage.io.outcomes import learn_labels
from tutelage.io.table import Table
from tutelage.io.training_set import Roles

pytestmark = pytest.mark.filterwarnings("error")

AGES = [str(age) for age in range(20, 80, 2)]


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1,234", "5"], {"decimal": ","}, [1.234, 5]),
        (["1,234", "5"], {"decimal": "."}, [1234, 5]),
        (["1,234", "0,5"], {}, [1.234, 0.5]),
        (["1,234", "1,234,567"], {}, [1234, 1234567]),
        (["0,234", "5"], {}, [0.234, 5]),
        (["1.234", "5"], {}, [1.234, 5]),
        (["1'234.5", ".5", "5."], {}, [1234.5, 0.5, 5]),
        (["$1,200.50", "-$3", "$-4"], {}, [1200.5, -3, -4]),
        (["12,5 %", "50 %"], {}, [0.125, 0.5]),
        (["1", "#DIV/0!", "-", "None", "nan"], {}, [1, *[np.nan] * 4]),
        (["1", "-999", "Unknown", "NA"], {"missing": ["-999", "unknown"]}, [1, *[np.nan] * 3]),
        (["1.5", "-999.0", "-9990"], {"missing": ["-999"]}, [1.5, np.nan, -9990]),
        (["1,5", "-999,00", "-999"], {"missing": ["-999.0"]}, [1.5, np.nan, np.nan]),
        ([*AGES, "065"], {}, [*range(20, 80, 2), 65]),
        (["", ""], {}, [np.nan, np.nan]),
    ],
)
def test_numbers(column, cells, options, expected):
    np.testing.assert_array_equal(column(cells, **options), expected)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=10)
@given(st.lists(st.floats(-1e300, 1e300), min_size=1, max_size=4))
def test_floats_come_back_exactly_under_either_mark(column, values):
    for mark, separator in [".,", ",;"]:
        cells = [repr(value).replace(".", mark) for value in [0.5, *values]]
        assert column(cells, separator).tolist() == [0.5, *values]


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        ([*AGES, "6o"], {}, "row 32, column 'x': '6o'.* is not a number.*--category 'x'"),
        ([*"01" * 15, "o"], {}, "'o'.* is not a number"),
        ([*AGES, *["<5"] * 40], {}, "'<5'.* is not a number.*--missing '<5'"),
        (["5", "1,234"], {}, "row 3, column 'x': '1,234'.* thousand or a decimal.*--decimal"),
        (["5", "1.234"], {"separator": ";"}, "'1.234'.* thousand or a decimal"),
        (["1.5", "2.5", "3,5"], {}, "'3,5'.* does not have the decimal mark '.'"),
        (["1.5"], {"decimal": ","}, "'1.5'.* does not have the decimal mark ','"),
        (["5%", "6%", "7"], {}, "'7'.* differs in its unit"),
        (["1", "1e999"], {"separator": ","}, "'1e999'.* is infinite"),
        (["1", "1e308"], {"separator": ","}, r"data.csv, row 3, column 'x': '1e308'.* is past"),
        (["1", "2", "-inf"], {}, "'-inf'.* is infinite"),
        (["01/02/2024", "03/04/2024"], {}, "day or its month first.*--dates day-first"),
        (["13/02/2024", "14/02/2024", "02/15/2024"], {}, "'02/15/2024'.* another order"),
        (["13/02/2024"], {"dates": "month-first"}, "'13/02/2024'.* is not a date"),
        (["2024-01-02", "2024-02-30"], {}, "'2024-02-30'.* is not a date"),
        (["2024-01-02", "2024-13-01"], {}, "'2024-13-01'.* is not a date"),
        ([*["2024-01-02"] * 30, "soon"], {}, "'soon'.* is not a date"),
    ],
)
def test_doubtful_cells_are_refused(column, cells, options, message):
    with pytest.raises(ValueError, match=message):
        column(cells, **options)


@pytest.mark.parametrize(("witness", "expected"), [("0.5", 1234), ("0,5", 1.234)])
def test_other_columns_settle_the_decimal_mark(table, witness, expected):
    read = Roles(None, "label").training_set(
        [table("task;label;x;w\n" + f"a;u;1,234;{witness}\na;v;5;1\n" * 2)]
    )
    assert read.X["x"].iloc[0] == expected


@pytest.mark.parametrize(
    "cells",
    [["0", "1", "2", "3+"], ["007", "7", "120"], ["None", "mild"], ["1.2.10", "1.3.1"], ["+", "-"]],
    ids=str,
)
def test_categories_stay_as_typed(column, cells):
    assert column(cells).tolist() == cells


def test_a_column_can_be_declared_categories(column):
    assert column([*AGES, "6o"], categories=["X"]).tolist() == [*AGES, "6o"]


def test_declared_markers_add_to_the_usual_ones_unless_one_is_empty(column):
    assert column(["EU", "NA", "x"]).isna().tolist() == [False, True, False]
    assert column(["EU", "NA", "x"], missing=["x"]).isna().tolist() == [False, True, True]
    assert column(["EU", "NA", "x"], missing=["x", ""]).isna().tolist() == [False, False, True]


def test_the_commonest_spelling_is_kept_unless_case_matters(column):
    cells = ["RED", "red", "red", "red.", "dark  blue", "dark blue", "dark blue"]
    with pytest.warns(UserWarning, match="'RED' is read as 'red'.*--match-case"):
        assert column(cells).tolist() == ["red"] * 4 + ["dark blue"] * 3
    assert column(["hid", "hId"], match_case=True).tolist() == ["hid", "hId"]


def test_a_thousand_is_no_spelling_of_one(column):
    assert column(["1", "1,000"], categories=["x"]).tolist() == ["1", "1,000"]


def test_decimal_commas_in_quotes_put_points_between_commas_in_doubt(table):
    text = 'income,bmi\n1.234,"22,5"\n950,"30,1"\n'
    with pytest.raises(ValueError, match=r"'1\.234' may be a thousand or a decimal"):
        read_numbers(table(text), "income")
    assert read_numbers(table(text, decimal=DecimalMark.COMMA), "income").tolist() == [1234, 950]
    assert read_numbers(table(text, decimal=DecimalMark.POINT), "income").tolist() == [1.234, 950]


@pytest.mark.parametrize("marker", ["-99.9", "-99,9"])
@pytest.mark.parametrize("cell", ["-99.900", "-99,9", "-9.99e+01"])
def test_a_marker_covers_every_spelling_of_its_number(column, marker, cell):
    assert column([cell, "5"], missing=[marker]).isna().tolist() == [True, False]


def test_one_and_zero_among_true_and_false_are_the_same_two_labels(table):
    read = table("x,y\n1,TRUE\n2,1\n3,1\n4,0\n5,FALSE\n6,0\n")
    with pytest.warns(UserWarning, match="'1' is read as 'TRUE'"):
        labels, _ = learn_labels([read], "y", None)
    assert labels.tolist() == 3 * ["TRUE"] + 3 * ["FALSE"]


def test_a_word_among_durations_is_missing_or_is_named():
    def read(word):
        cells = pd.DataFrame({"stay": [timedelta(minutes=2), word]}, [2, 3])
        return read_numbers(Table(Path("a.xlsx"), cells, ReadOptions()), "stay")

    np.testing.assert_array_equal(read("NA"), [120, np.nan])
    with pytest.raises(ValueError, match=r"row 3.*'long' is not a duration"):
        read("long")
