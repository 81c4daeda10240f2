from datetime import time, timedelta

import pandas as pd
import pytest

from tutelage.io.training_set import Roles

pytestmark = pytest.mark.filterwarnings("error")


def spans(texts):
    return [pd.Timedelta(text) for text in texts]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["9:05", "14:35", "14:35:10.5", "24:00"], ["545min", "875min", "52510.5s", "24h"]),
        (
            ["12:10 AM", "9am", "12 p.m.", "2.35 pm", "noon"],
            ["10min", "9h", "12h", "875min", "12h"],
        ),
        (["9h05", "14:35 Uhr", "00:30+01:00", "10:00Z"], ["545min", "875min", "1410min", "10h"]),
        (["0:45", "36:15", "-1:30"], ["45min", "2175min", "-90min"]),
        (["59:30", "1:02:10"], ["3570s", "3730s"]),
        (["1:23.4", "2:05"], ["83.4s", "125s"]),
        (["1h 30m", "45m", "2 h", "1,5 hours"], ["90min", "45min", "2h", "90min"]),
        (["1 hour and 5 minutes", "90 secs", "250 ms"], ["65min", "90s", "250ms"]),
        (["3 days", "2 Weeks", "32w+3d"], ["3D", "14D", "227D"]),
        (["6 months", "2y 6m"], ["4383h", "21915h"]),
        (["PT1H30M", "P1DT2H", "P1M"], ["90min", "26h", "730.5h"]),
        (["1 day, 2:03:00", "-1 days +23:00:00", "0 days 00:00:05"], ["1563min", "-1h", "5s"]),
    ],
    ids=str,
)
def test_times_and_durations_are_ordered_values(column, cells, expected):
    assert column(cells).tolist() == spans(expected)


def test_four_digits_that_go_round_the_clock_are_times(column):
    cells = [f"{hour:02}{2 * hour:02}" for hour in range(24)]
    assert column(cells).tolist() == spans(f"{62 * hour}min" for hour in range(24))


@pytest.mark.parametrize(
    "cells",
    [
        ["1:10", "1:20", "1:40", "1:80"],
        ["4W", "5S", "2D"],
        [f"{metres}m" for metres in range(5)],
        ["1 day", "2 days", "never"],
        [f"{code:04}" for code in range(40)],
    ],
    ids=["ratios", "wards", "metres", "answers", "codes"],
)
def test_categories_of_a_like_shape_stay_categories(column, cells):
    assert column(cells).tolist() == cells


def test_a_typo_among_times_is_refused(column):
    with pytest.raises(ValueError, match=r"row 22.*'14:75'.* is not a time of day"):
        column([*(f"{hour}:30" for hour in range(20)), "14:75"])


def test_a_sheet_may_store_some_and_spell_others(sheet):
    cells = [time(9, 5), "2:35 PM", None, time(23)], [timedelta(hours=30), time(1), "90 min", "NA"]
    table = sheet([["task", "y", "at", "stay"], *zip("aaaa", "uvuv", *cells, strict=True)])
    read = Roles("task", "y").training_set([table])
    assert read.X["at"].dropna().tolist() == spans(["545min", "875min", "23h"])
    assert read.X["stay"].dropna().tolist() == spans(["30h", "1h", "90min"])
    assert [column.kind for column in read.columns] == ["time", "number"]
