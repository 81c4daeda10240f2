"""How a column of each type is read in Python."""

from datetime import time
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from tutelage.preprocessing.frames import as_frame

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def test_a_declared_level_that_fit_never_saw_lies_between_its_neighbours(learn, rows):
    grades = ["low", "medium", "high", "extreme"]
    table = learn(pd.Categorical(["low", "high", "extreme"], grades, ordered=True))
    (scores,) = table.encoder(table.schema.read(rows(grades))).T
    assert (np.diff(scores) > 0).all()


@pytest.mark.parametrize(
    "later",
    [
        [1, 2, 10],
        np.array([1, 2, 10], dtype=np.float32),
        pd.array([1, 2, 10], dtype="Int8"),
        pd.Categorical([1, 2, 10], [10, 2, 1]),
        [Decimal("1.00"), Decimal("2.0"), Decimal("1E+1")],
        ["1", "2.0", "1e1"],
    ],
)
@pytest.mark.parametrize("ordered", [False, True])
def test_a_category_of_numbers_matches_by_value(learn, rows, later, ordered):
    table = learn(pd.Categorical([0.1, 1.0, 2.0, 10.0] * 5, ordered=ordered))
    (column,) = table.schema.columns
    codes = table.schema.read(rows(later), warn=True)[:, 0].astype(int)
    assert [column.levels[code] for code in codes] == ["1", "2", "10"]


def test_a_fraction_matches_its_category_in_single_precision(learn, rows):
    table = learn(pd.Categorical([0.1, 0.2] * 5))
    assert_array_equal(table.schema.read(rows(np.float32([0.2, 0.1])), warn=True), [[1], [0]])


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        ([time(9, 5), time(14, 35, 10)], [32_700, 52_510]),
        (["9:05", "14:35:10"], [32_700, 52_510]),
        (["9:05 am", "2:35 PM"], [32_700, 52_500]),
        (["1h 30m", "2 days"], [5_400, 172_800]),
        (pd.to_timedelta([90, 2], unit="min"), [5_400, 120]),
        (["1970-02", "March 1970"], [31 * 86_400, 59 * 86_400]),
        (pd.PeriodIndex(["1970Q1", "1970Q2"], freq="Q"), [0, 90 * 86_400]),
    ],
)
def test_times_durations_and_partial_dates_are_seconds(learn, rows, cells, seconds):
    assert_array_equal(learn(cells).schema.read(rows(cells))[:, 0], seconds)


@pytest.mark.parametrize("dtype", [float, int, "U3"])
def test_a_masked_cell_is_missing(dtype):
    masked = np.ma.masked_array(np.array([[1, 2], [999, 4]], dtype), [[0, 0], [1, 0]])
    assert_array_equal(as_frame(masked).to_numpy(float), [[1, 2], [np.nan, 4]])


def test_polars_times_and_very_long_integers():
    X = pl.DataFrame({"at": [time(14, 35)], "id": pl.Series([2**63 + 1], dtype=pl.Int128)})
    assert as_frame(X).iloc[0].tolist() == [time(14, 35), 2**63 + 1]
