"""One row, a few and many are read by different routes, which must agree with `Column.read`."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from tutelage.outcomes.classes import Classes
from tutelage.parsing.values import without_markers
from tutelage.preprocessing.training import read_training

DAYS = pd.to_datetime(["2024-01-31 10:00", None, "1969-05-01 00:00", "2024-06-01 00:00"])
MIXED = {
    "site": list("abab"),
    "float": [0.5, np.nan, 1e-250, -999.0],
    "single": np.float32([0.1, 0.2, np.nan, -999]),
    "whole": [1, 2, 2**60 + 1, -999],
    "nullable": pd.array([1, None, 3, -999], "Int64"),
    "objects": pd.Series([1.5, None, 2, np.nan], dtype=object),
    "flag": [True, False, True, True],
    "text": ["u", " v ", None, "-999"],
    "codes": pd.Categorical([1.0, 2.5, None, -999]),
    "ranks": pd.Categorical(["lo", "hi", None, "lo"], ["lo", "mid", "hi"], ordered=True),
    "date": DAYS,
    "zoned": DAYS.tz_localize("Europe/Paris"),
    "stay": pd.to_timedelta([1, 2, None, 4], unit="h"),
}
# With no text beside them, pandas turns a row's whole numbers to floats.
NUMBERS = {"site": [1, 2, 1, 2], "ids": pd.Categorical(2**53 + np.arange(4)), "x": [0.5, 1, 2, 3]}


@pytest.mark.parametrize("markers", [(), ("-999",)])
@pytest.mark.parametrize("columns", [MIXED, NUMBERS], ids=["mixed", "numbers"])
@pytest.mark.parametrize("taken", [[], [0], [1], [2], [3], [0, 1, 2, 3], [0, 1, 2, 3] * 10])
def test_every_route_gives_the_same_values(columns, taken, markers):
    X = pd.DataFrame(columns)
    marked = X.apply(without_markers, markers=markers)
    schema = replace(
        read_training(Classes, marked, [0, 1, 1, 0], "site").table.schema, missing=markers
    )
    expected = np.column_stack([column.read(marked[column.name])[0] for column in schema.columns])
    assert_array_equal(schema.read(X.iloc[taken, ::-1]), expected[taken])


@pytest.mark.parametrize("count", [1, 3, 40])
@pytest.mark.parametrize(
    ("cell", "fault"), [(np.inf, "infinite"), (1e308, "past"), ("6o", "not a")]
)
def test_every_route_refuses_the_same_cells(learn, rows, count, cell, fault):
    with pytest.raises(ValueError, match=f"'x', row {count - 1}, .*{fault}"):
        learn([1.0, 2.0, 3.0]).batches(rows([2.0] * (count - 1) + [cell]))
